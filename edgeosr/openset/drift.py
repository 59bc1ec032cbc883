"""Noticing that known pulses no longer score as they did in calibration.

While a calibration holds, the p-values of known pulses are spread evenly. When the site changes they crowd into the
low end. Strangers score past nearly every calibration pulse, and those are not counted, so no number of them is drift.
"""

import numpy as np

from edgeosr.openset.policy import Policy

# The p-value up to which a pulse may be a stranger, and the width of the low end above that.
_STRANGERS, _LOW_END = 0.004, 0.05
_WINDOW = 500
# The shares of a window that raise the alarm, for one class and for all together, and that end it.
# One class may be one emitter, or rest on few pulses, and so is allowed more.
_ONE_CLASS, _ALL_CLASSES, _SETTLED = 0.25, 0.12, 0.09
# It ends only after so many in a row, so that a site on the edge is told once.
_CALM_WINDOWS = 10


class DriftWatch:
    def __init__(self, policy: Policy) -> None:
        self.policy = policy
        counts = np.array([each.n for each in policy.summary() if each.source != "enrolled"])
        self._floors = np.maximum(1 / (1 + counts), _STRANGERS)
        # A column for each class, and a last one for all.
        self._seen, self._near, self._calm = np.zeros((3, len(counts) + 1), np.int64)
        self._alarm_shares = np.append(np.full(len(counts), _ONE_CLASS), _ALL_CLASSES)
        self._drifted: dict[int, float] = {}
        # Small batches are counted together, which costs far less.
        self._waiting: list[tuple[np.ndarray, np.ndarray]] = []
        self._waiting_pulses = 0

    @property
    def warning(self) -> str | None:
        if not (drifted := self._drifted):
            return None
        names = [*self.policy.labels[: len(self._floors)], "all classes"]
        shares = ", ".join(f"{share:.0%} of {names[column]}" for column, share in sorted(drifted.items())[-5:])
        return (
            f"the site has drifted from its calibration: {shares} score as strange as only "
            f"{_LOW_END:.0%} should; confirm some pulses and calibrate"
        )

    def observe(self, nearest: np.ndarray, p_values: np.ndarray) -> bool:
        """Count pulses that the tables decided. Returns True when drift begins."""
        self._waiting.append((nearest, p_values))
        self._waiting_pulses += len(nearest)
        if self._waiting_pulses < _WINDOW // 5 and len(self._waiting) < _WINDOW:
            return False
        nearest, p_values = map(np.concatenate, zip(*self._waiting, strict=True))
        self._waiting, self._waiting_pulses = [], 0
        floors = self._floors[nearest]
        counted = p_values > floors
        nearest, near = nearest[counted], nearest[counted & (p_values <= floors + _LOW_END * (1 - floors))]
        for totals, classes in ((self._seen, nearest), (self._near, near)):
            totals += np.bincount(classes, minlength=len(totals))
            totals[-1] += len(classes)
        if self._seen.max() < _WINDOW:
            return False
        before, drifted = self._drifted, dict(self._drifted)
        for column in np.flatnonzero(self._seen >= _WINDOW).tolist():
            share = float(self._near[column] / self._seen[column])
            self._seen[column] = self._near[column] = 0
            self._calm[column] = 0 if share > _SETTLED else self._calm[column] + 1
            if share > self._alarm_shares[column]:
                drifted[column] = share
            elif self._calm[column] >= _CALM_WINDOWS:
                drifted.pop(column, None)
        self._drifted = drifted
        return bool(drifted) and not before
