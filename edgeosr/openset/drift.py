"""Noticing that known pulses no longer score as they did in calibration.

While a calibration holds, the p-values of known pulses are even between the rate and 1. When the site changes they
crowd towards the threshold. Strangers fall past it, so no number of them looks like drift.
"""

import numpy as np

from edgeosr.openset.policy import Policy

# The part of the range of p-values that counts as near the threshold.
NEAR = 0.1
_WINDOW = 400
# The shares of a window that raise the alarm, for one class and for all together, and that end it.
# One class may be one emitter, or rest on few pulses, and so is allowed more.
_ONE_CLASS, _ALL_CLASSES, _SETTLED = 0.3, 0.2, 0.15


class DriftWatch:
    def __init__(self, policy: Policy) -> None:
        self.policy = policy
        supported = {each.label: each.supported for each in reversed(policy.summary())}
        rates = np.array([supported[label] for label in policy.labels])
        self._near_below = rates + NEAR * (1 - rates)
        # A column for each class, and a last one for all.
        self._seen, self._near = np.zeros((2, len(rates) + 1), np.int64)
        self._alarm_shares = np.append(np.full(len(rates), _ONE_CLASS), _ALL_CLASSES)
        self._drifted: dict[int, float] = {}

    @property
    def warning(self) -> str | None:
        if not (drifted := self._drifted):
            return None
        names = [*self.policy.labels, "all classes"]
        shares = ", ".join(f"{share:.0%} of {names[column]}" for column, share in sorted(drifted.items())[-5:])
        return (
            f"the site has drifted from its calibration: of known pulses, {shares} lie near the threshold, "
            f"where {NEAR:.0%} should; confirm some pulses and calibrate"
        )

    def observe(self, nearest: np.ndarray, p_values: np.ndarray) -> bool:
        """Count pulses that the tables called known. Returns True when drift begins."""
        near = nearest[p_values <= self._near_below[nearest]]
        for totals, classes in ((self._seen, nearest), (self._near, near)):
            totals += np.bincount(classes, minlength=len(totals))
            totals[-1] += len(classes)
        if self._seen.max() < _WINDOW:
            return False
        before, drifted = self._drifted, dict(self._drifted)
        for column in np.flatnonzero(self._seen >= _WINDOW).tolist():
            share = float(self._near[column] / self._seen[column])
            self._seen[column] = self._near[column] = 0
            if share > (_SETTLED if drifted.pop(column, None) else self._alarm_shares[column]):
                drifted[column] = share
        self._drifted = drifted
        return bool(drifted) and not before
