"""How the scores of known pulses fall as they grow stronger. Allowing for that keeps the rate the same at every SNR."""

import numpy as np

_PULSES_PER_KNOT, MOST_KNOTS = 2500, 32
_RATES = np.array([0.05, 0.01])
_ROUNDS, _STEP = 24, 0.9


def _ranks_in_cells(scores: np.ndarray, cells: np.ndarray) -> np.ndarray:
    """The share of each pulse's cell that scored at least as high."""
    order, sizes = np.lexsort((-scores, cells)), np.bincount(cells)
    shares = np.empty(len(scores))
    shares[order] = (np.arange(1, len(scores) + 1) - (np.cumsum(sizes) - sizes)[cells[order]]) / sizes[cells[order]]
    return shares


def levelled(trend: np.ndarray, scores: np.ndarray, en0_db: np.ndarray) -> np.ndarray:
    """Scores on a scale whose 0 and 1 are the trend's two levels."""
    knots, low, high = trend
    return ((scores - np.interp(en0_db, knots, low)) / np.interp(en0_db, knots, high - low)).astype(np.float32)


def fit_trend(
    scores: np.ndarray, cells: np.ndarray, en0_db: np.ndarray, true_db: np.ndarray, pulses: float
) -> np.ndarray:
    """[3, knots]: measured E/N0, and the scores that reject at each of two rates there.

    They start as quantiles. But the weakest pulses often measure as stronger ones, and would be rejected too often
    among those; so the levels are then bent until pulses of each true E/N0 are rejected alike.
    """
    count = int(min(pulses // _PULSES_PER_KNOT, MOST_KNOTS))
    knots = np.unique(np.quantile(en0_db, np.linspace(0.01, 0.99, count))) if count > 1 else np.zeros(1)
    near = np.searchsorted((knots[1:] + knots[:-1]) / 2, en0_db)
    if len(knots) < 2 or np.bincount(near, minlength=len(knots)).min() < _PULSES_PER_KNOT // 10:
        return np.array([[0.0], [0.0], [1.0]])
    levels = np.array([np.quantile(scores[near == knot], 1 - _RATES) for knot in range(len(knots))]).T
    per_fold = np.maximum(levels[1] - levels[0], 1e-6) / np.log(_RATES[0] / _RATES[1])
    groups = np.searchsorted(np.quantile(true_db, np.arange(1, count) / count), true_db, "right")
    for _ in range(_ROUNDS):
        levels[1] = np.maximum(levels[1], levels[0] + per_fold / 2)
        trend = np.vstack([knots, levels])
        shares = _ranks_in_cells(levelled(trend, scores, en0_db), cells)
        for level, rate in zip(levels, _RATES, strict=True):
            excess = np.log((np.bincount(groups, shares <= rate) + 3) / (np.bincount(groups) * rate + 3))
            tail = shares <= 2 * rate
            level += _STEP * per_fold * np.bincount(near, excess[groups] * tail) / (np.bincount(near, tail) + 1)
    return trend
