"""How strange the known pulses scored, by nearest class and by E/N0."""

from typing import NamedTuple

import numpy as np

from edgeosr.openset.trend import MOST_KNOTS, fit_trend, levelled

# With fewer of the pulses detected than this, their given bounds stand in for the detector's.
LEAST_DETECTED_SHARE = 0.25
_RANKS = 160
_MOST_BINS = 3
_PULSES_PER_CELL = 1000


class ScoreTable(NamedTuple):
    """Cells are [class, bin]. The last class and the last bin pool all the others.

    `scores[c, b, j]` is the score that `ranks[c, b, j]` of the cell's `counts[c, b]` pulses reached or passed.
    The first ranks are consecutive, so the tail that sets a threshold is exact. Scores are levelled by the `trend`.
    """

    trend: np.ndarray
    bin_edges: np.ndarray
    counts: np.ndarray
    ranks: np.ndarray
    scores: np.ndarray

    def fits(self, classes: int) -> bool:
        """Whether arrays from a file are fit to use."""
        bins, knots = min(self.bin_edges.size + 1, _MOST_BINS), min(max(self.trend.size // 3, 1), MOST_KNOTS)
        cells = classes + 1, bins + 1
        shapes = [(3, knots), (bins - 1,), cells, (*cells, _RANKS), (*cells, _RANKS)]
        if [each.shape for each in self] != shapes or [each.dtype for each in self] != ["f8", "f8", "i8", "i8", "f4"]:
            return False
        counted = (
            self.ranks.min() >= 0 and (self.ranks.max(axis=2) <= self.counts).all() and self.counts.max() < 1 << 40
        )
        return bool(counted and np.isfinite(self.trend).all() and (self.trend[2] >= self.trend[1]).all())


def _tail(scores: np.ndarray, weights: np.ndarray) -> tuple[int, np.ndarray, np.ndarray]:
    count = int(weights.sum() + 1e-6)
    if not count:
        return 0, np.zeros(_RANKS), np.full(_RANKS, -np.inf)
    ranks = np.clip(np.rint(np.geomspace(1, count, _RANKS)), np.arange(1, _RANKS + 1), None).clip(None, count)
    order = np.argsort(-scores)
    return count, ranks, scores[order][np.searchsorted(np.cumsum(weights[order]), ranks - 1e-6)]


def fit_table(
    scores: np.ndarray,
    nearest: np.ndarray,
    en0_db: np.ndarray,
    weights: np.ndarray,
    classes: int,
    true_db: np.ndarray | None = None,
    trend: np.ndarray | None = None,
) -> ScoreTable:
    """`weights` is what each pulse counts for: the augmented copies of one pulse share a weight of 1.

    `true_db` is the true E/N0, where that is known. A `trend` from more pulses serves instead of these ones' own.
    """
    scores = np.nan_to_num(scores.astype(np.float32))
    bins = int(np.clip(weights.sum() // (classes * _PULSES_PER_CELL), 1, _MOST_BINS))
    edges = np.quantile(en0_db, np.arange(1, bins) / bins) if bins > 1 else np.zeros(0)
    bin_of = np.searchsorted(edges, en0_db)
    true_db = en0_db if true_db is None else np.where(np.isfinite(true_db), true_db, en0_db)
    if trend is None:
        trend = fit_trend(scores, nearest * bins + bin_of, en0_db, true_db, weights.sum())
    scores, cells = levelled(trend, scores, en0_db), []
    for label in range(classes + 1):
        rows = np.flatnonzero((nearest == label) | (label == classes))
        for column in range(bins + 1):
            chosen = rows[(bin_of[rows] == column) | (column == bins)]
            cells.append(_tail(scores[chosen], weights[chosen]))
    counts, ranks, tails = (np.array(column) for column in zip(*cells, strict=True))
    shape = (classes + 1, bins + 1, _RANKS)
    return ScoreTable(
        trend,
        edges,
        counts.reshape(shape[:2]).astype(np.int64),
        ranks.reshape(shape).astype(np.int64),
        tails.reshape(shape).astype(np.float32),
    )
