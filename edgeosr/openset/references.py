"""A few embeddings of each class that a bundle knows. Whatever is taught later competes with these."""

from functools import cached_property

import numpy as np

from edgeosr.openset.cloud import Cloud, fit_cloud, held_out_distances

PER_CLASS, MAX_EMBEDDING = 48, 4096
# A group of unknown pulses may spread as far as this share of a known class does.
_GROUP_SHARE = 0.75
_NARROWEST_GROUP, _WIDEST_GROUP = 0.1, 0.45
# Past this, squared distances would overflow.
_LARGEST_SCALE = 1e9


def unit(rows: np.ndarray) -> np.ndarray:
    return rows / np.maximum(np.linalg.norm(rows, axis=-1, keepdims=True), np.float32(1e-12))


class References:
    """`arrays` is what the bundle stores: a byte for each value, and a scale for each embedding."""

    def __init__(self, arrays: dict[str, np.ndarray]) -> None:
        self.arrays = arrays
        self.classes, self.en0_db = arrays["classes"], arrays["en0_db"]
        self._clouds: dict[int, Cloud] = {}
        self._own_distances: dict[int, np.ndarray] = {}

    @classmethod
    def of(cls, embeddings: np.ndarray, classes: np.ndarray, en0_db: np.ndarray) -> "References":
        scales = np.maximum(np.abs(embeddings).max(axis=1), 1e-12).astype(np.float32) / 127
        rounded = np.rint(embeddings / scales[:, None]).astype(np.int8)
        return cls({"embeddings": rounded, "scales": scales, "classes": classes, "en0_db": en0_db.astype(np.float32)})

    @cached_property
    def embeddings(self) -> np.ndarray:
        return self.arrays["embeddings"] * self.arrays["scales"][:, None]

    def fits(self, classes: int) -> bool:
        """Whether arrays from a file are fit to use."""
        rounded, scales = self.arrays["embeddings"], self.arrays["scales"]
        columns = rounded, scales, self.en0_db, self.classes
        if [each.dtype for each in columns] != ["i1", "f4", "f4", "i8"] or rounded.ndim != 2:
            return False
        if any(each.shape != rounded.shape[:1] for each in columns[1:]) or not 0 < rounded.shape[1] <= MAX_EMBEDDING:
            return False
        present, counts = np.unique(self.classes, return_counts=True)
        finite = (np.abs(scales) < _LARGEST_SCALE).all() and np.isfinite(self.en0_db).all()
        return np.array_equal(present, np.arange(classes)) and counts.max() <= PER_CLASS and bool(finite)

    def distances(self, embeddings: np.ndarray, classes: np.ndarray) -> np.ndarray:
        """Of each pulse from the class given for it."""
        distances = np.empty(len(classes))
        for number in np.unique(classes).tolist():
            if number not in self._clouds:
                self._clouds[number] = fit_cloud(self.embeddings[self.classes == number])
            distances[classes == number] = self._clouds[number].distances(embeddings[classes == number])
        return distances

    def own_distances(self, number: int) -> np.ndarray:
        """What `distances` would give for new pulses like this class's references."""
        if number not in self._own_distances:
            own = self.embeddings[self.classes == number]
            self._own_distances[number] = held_out_distances(own, np.arange(len(own)))
        return self._own_distances[number]

    @cached_property
    def group_width(self) -> float:
        """In cosine distance from a group's centre."""
        rows = unit(self.embeddings)
        centres = np.zeros((self.classes.max() + 1, rows.shape[1]), np.float32)
        np.add.at(centres, self.classes, rows)
        spread = np.quantile(1 - (rows * unit(centres)[self.classes]).sum(axis=1), _GROUP_SHARE)
        return float(np.clip(spread, _NARROWEST_GROUP, _WIDEST_GROUP))
