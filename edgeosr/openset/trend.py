"""How the scores of known pulses fall as they grow stronger. Taking that off keeps the rate the same at every SNR."""

import numpy as np

_PULSES_PER_KNOT, _MOST_KNOTS = 2500, 32
_RATES = (0.01, 0.05)
_ROUNDS, _STEP = 16, 0.7


def _ranks_in_cells(scores: np.ndarray, cells: np.ndarray) -> np.ndarray:
    """The share of each pulse's cell that scored at least as high."""
    order, sizes = np.lexsort((-scores, cells)), np.bincount(cells)
    shares = np.empty(len(scores))
    shares[order] = (np.arange(1, len(scores) + 1) - (np.cumsum(sizes) - sizes)[cells[order]]) / sizes[cells[order]]
    return shares


def fit_trend(
    scores: np.ndarray, cells: np.ndarray, en0_db: np.ndarray, true_db: np.ndarray, pulses: float
) -> np.ndarray:
    """[2, knots]: measured E/N0, and what to take off the score there.

    It starts as a high quantile of the scores. But the weakest pulses often measure as stronger ones, and would be
    rejected too often among those; so it is then bent until pulses of each true E/N0 are rejected alike.
    """
    count = int(min(pulses // _PULSES_PER_KNOT, _MOST_KNOTS))
    knots = np.unique(np.quantile(en0_db, np.linspace(0.01, 0.99, count))) if count > 1 else np.zeros(1)
    near = np.searchsorted((knots[1:] + knots[:-1]) / 2, en0_db)
    if len(knots) < 2 or np.bincount(near, minlength=len(knots)).min() < _PULSES_PER_KNOT // 10:
        return np.zeros((2, 1))
    # One e-fold of the rate lies between these two.
    levels, lower = np.array([np.quantile(scores[near == knot], (0.975, 0.932)) for knot in range(len(knots))]).T
    scales = levels - lower
    groups = np.searchsorted(np.quantile(true_db, np.arange(1, count) / count), true_db, "right")
    for _ in range(_ROUNDS):
        shares = _ranks_in_cells(scores - np.interp(en0_db, knots, levels), cells)
        rejected = np.mean([(shares <= rate) / rate for rate in _RATES], axis=0)
        excess = np.log((np.bincount(groups, rejected) + 10) / (np.bincount(groups) + 10))
        tail = shares <= 2 * max(_RATES)
        levels = levels + _STEP * scales * np.bincount(near, excess[groups] * tail) / (np.bincount(near, tail) + 1)
    return np.array([knots, levels])
