"""Where a class's examples lie in the embedding, and how far a pulse is from them."""

from typing import NamedTuple

import numpy as np

_MOST_DIRECTIONS, _FOLDS = 48, 10
# A direction counts half when the examples spread along it by this share of one example's squared distance.
_SHRINKAGE = 0.3


class Cloud(NamedTuple):
    """A family varies along a few directions, such as its bandwidth. Moving along those costs little."""

    centre: np.ndarray
    directions: np.ndarray

    def distances(self, embeddings: np.ndarray) -> np.ndarray:
        """Squared: what is left of each offset from the centre after a ridge regression on the examples'."""
        offsets = embeddings - self.centre
        along = offsets @ self.directions
        return np.maximum(np.einsum("ij,ij->i", offsets, offsets) - np.einsum("ij,ij->i", along, along), 1e-6)


def fit_cloud(embeddings: np.ndarray) -> Cloud:
    centre = embeddings.mean(axis=0)
    offsets = (embeddings - centre).astype(np.float64)
    spreads, mixes = np.linalg.eigh(offsets @ offsets.T)
    weights = 1 / np.sqrt(np.maximum(spreads, 0) + _SHRINKAGE * spreads.mean() + 1e-12)
    return Cloud(centre, (offsets.T @ (mixes * weights)[:, -_MOST_DIRECTIONS:]).astype(np.float32, order="C"))


def held_out_distances(embeddings: np.ndarray, sources: np.ndarray) -> np.ndarray:
    """Each example's distance from a cloud of others. Those of one source are left out together."""
    folds, distances = np.unique(sources, return_inverse=True)[1] % _FOLDS, np.full(len(sources), np.inf)
    for fold in np.unique(folds) if folds.any() else ():
        distances[folds == fold] = fit_cloud(embeddings[folds != fold]).distances(embeddings[folds == fold])
    return distances
