"""A class learnt from a few pulses: their cloud, and how far from it others of their kind should fall."""

from typing import NamedTuple

import numpy as np
import scipy.special

from edgeosr.openset.cloud import Cloud, fit_cloud, held_out_distances

FEWEST_PULSES = 3
# The deviation of log distances that is assumed, and the number of pulses that this is worth.
_USUAL_SPREAD, _USUAL_WEIGHT = 0.3, 4
_OUTLIER_DEVIATIONS, _MOST_OUTLIERS = 3.5, 0.2
# A fitted tail is trusted this many times as far out as the pulses themselves reach.
_TAIL_REACH = 10


def _growth(en0_db: np.ndarray, knee_db: float | np.ndarray) -> np.ndarray:
    """Noise adds to a squared distance in step with its power, and doubles it at the knee."""
    return np.log1p(10 ** ((knee_db - en0_db) / 10))


class Prototype(NamedTuple):
    """The log distances of held-out pulses are taken to be normal, about a level that grows with the noise."""

    cloud: Cloud
    level: float
    spread: float
    knee_db: float
    en0_range: tuple[float, float]
    pulses: int

    def as_arrays(self) -> dict[str, np.ndarray]:
        numbers = np.array([self.level, self.spread, self.knee_db, *self.en0_range, self.pulses])
        return {
            "centre": self.cloud.centre,
            "directions": np.ascontiguousarray(self.cloud.directions),
            "numbers": numbers,
        }

    @classmethod
    def from_arrays(cls, arrays: dict[str, np.ndarray]) -> "Prototype":
        level, spread, knee_db, weakest, strongest, pulses = arrays["numbers"].tolist()
        cloud = Cloud(arrays["centre"], arrays["directions"])
        return cls(cloud, level, spread, knee_db, (weakest, strongest), int(pulses))

    @property
    def lowest_rate(self) -> float:
        return 1 / (_TAIL_REACH * (self.pulses + 1))

    def p_values(self, distances: np.ndarray, en0_db: np.ndarray) -> np.ndarray:
        """By Student's t, which allows for how few the pulses were."""
        usual = self.level + _growth(np.clip(en0_db, *self.en0_range), self.knee_db)
        deviations = (np.log(distances) - usual) / (self.spread * np.sqrt(1 + 1 / self.pulses))
        return scipy.special.stdtr(self.pulses - 1 + _USUAL_WEIGHT, -deviations)


def pulses_to_enrol(rate: float) -> int:
    return int(np.ceil(1 / (_TAIL_REACH * rate) - 1e-9)) - 1


def _fit_levels(embeddings: np.ndarray, en0_db: np.ndarray, sources: np.ndarray) -> tuple[float, float, np.ndarray]:
    """The level, the knee, and what each example's log distance has over them."""
    logs = np.log(held_out_distances(embeddings, sources))
    knees = np.linspace(en0_db.min() - 20, en0_db.max() + 10, 40)
    rests = logs - _growth(en0_db, knees[:, None])
    best = int(rests.var(axis=1).argmin())
    return float(rests[best].mean()), float(knees[best]), rests[best] - rests[best].mean()


def _without_outliers(embeddings: np.ndarray, en0_db: np.ndarray, sources: np.ndarray) -> np.ndarray:
    """A stray among the pulses would widen the class until it took in anything."""
    rests = _fit_levels(embeddings, en0_db, sources)[2]
    numbers = np.unique(sources, return_inverse=True)[1]
    excess = np.bincount(numbers, rests) / np.bincount(numbers)
    excess -= np.median(excess)
    limit = _OUTLIER_DEVIATIONS * max(1.48 * float(np.median(np.abs(excess))), _USUAL_SPREAD)
    return excess[numbers] <= max(limit, np.quantile(excess, 1 - _MOST_OUTLIERS, method="higher"))


def fit_prototype(embeddings: np.ndarray, en0_db: np.ndarray, sources: np.ndarray) -> Prototype:
    """Rows with one `source` are versions of one pulse, such as copies with more noise. There must be two rows."""
    count = len(np.unique(sources))
    if count < FEWEST_PULSES:  # Only a pulse's own noisy copies can say how far its like would fall.
        sources = np.arange(len(sources))
    else:
        kept = _without_outliers(embeddings, en0_db, sources)
        embeddings, en0_db, sources = embeddings[kept], en0_db[kept], sources[kept]
        count = len(np.unique(sources))
    level, knee_db, rests = _fit_levels(embeddings, en0_db, sources)
    spread = np.sqrt((count * rests.var() + _USUAL_WEIGHT * _USUAL_SPREAD**2) / (count - 1 + _USUAL_WEIGHT))
    return Prototype(fit_cloud(embeddings), level, float(spread), knee_db, (en0_db.min(), en0_db.max()), count)
