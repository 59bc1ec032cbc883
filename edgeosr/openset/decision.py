"""Scores to p-values and verdicts, alike for every model and backend."""

from typing import NamedTuple

import numpy as np

from edgeosr.openset.table import ScoreTable
from edgeosr.openset.trend import levelled

# A cell is used when at least this many of its pulses would be rejected; with fewer, cells are pooled.
_TAIL_PULSES = 3
# A class may score so evenly that its threshold parts pulses which differ by nothing that matters, such as flawless
# ones from the rest. So a pulse under the bundle's `plain_score` gets at least this, and passes at the usual rates.
_PLAIN_P_VALUE = 0.025


class Support(NamedTuple):
    """For each [class, bin]: the cell that decides, its size, and the rate that it can honour."""

    rows: np.ndarray
    columns: np.ndarray
    counts: np.ndarray
    rates: np.ndarray


def support(counts: np.ndarray, rates: list[float]) -> Support:
    """Take the narrowest cell with enough pulses: its own, its class's, its bin's, or everything."""
    classes, bins = counts.shape[0] - 1, counts.shape[1] - 1
    asked = np.array(rates)[:, None]
    own_rows, own_columns = np.indices((classes, bins))
    pooled_rows, pooled_columns = np.full_like(own_rows, classes), np.full_like(own_columns, bins)
    rows, columns = pooled_rows, pooled_columns
    for narrower in ((pooled_rows, own_columns), (own_rows, pooled_columns), (own_rows, own_columns)):
        enough = (counts[narrower] + 1) * asked >= _TAIL_PULSES
        rows, columns = np.where(enough, narrower[0], rows), np.where(enough, narrower[1], columns)
    used = counts[rows, columns]
    return Support(rows, columns, used, np.maximum(asked, 1 / (1 + used)))


def pulses_to_calibrate(rate: float) -> int:
    """The least n for which 1 / (1 + n) is no more than the rate."""
    return int(np.ceil(1 / rate - 1e-9)) - 1


def nearest_and_score(evidence: np.ndarray, strangeness: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    nearest = evidence.argmax(axis=1)
    scores = strangeness[np.arange(len(nearest)), nearest]
    return nearest, np.where(np.isfinite(evidence).all(axis=1), scores, np.nan)


class Decider:
    def __init__(self, table: ScoreTable, rates: list[float], plain_score: float | None = None) -> None:
        self._table, self._plain_score = table, -np.inf if plain_score is None else plain_score
        self.support = support(table.counts, rates)

    def decide(self, nearest: np.ndarray, scores: np.ndarray, en0_db: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Each pulse's p-value, and whether it is known."""
        plain = np.isfinite(scores) & (scores < self._plain_score)
        scores = levelled(self._table.trend, scores, en0_db)
        own = nearest, self._table.bin_edges.searchsorted(en0_db)
        cell = self.support.rows[own], self.support.columns[own]
        tails, ranks = self._table.scores[cell], self._table.ranks[cell]
        reached = (tails >= np.where(np.isfinite(scores), scores, np.inf)[:, None]).sum(axis=1)
        pulse = np.arange(len(scores))
        above, below = (pulse, np.maximum(reached - 1, 0)), (pulse, np.minimum(reached, tails.shape[1] - 1))
        with np.errstate(invalid="ignore", divide="ignore"):
            between = np.minimum(np.fmax((tails[above] - scores) / (tails[above] - tails[below]), 0), 1 - 1e-6)
        as_strange = np.where(reached > 0, ranks[above] + np.floor(between * (ranks[below] - ranks[above])), 0)
        p_values = np.maximum((1 + as_strange) / (1 + self.support.counts[own]), plain * _PLAIN_P_VALUE)
        return p_values, p_values > self.support.rates[own]
