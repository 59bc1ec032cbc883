"""Telling a slow stream of records from a fast one."""

import time


class Allowance:
    """It grows by `per_s` each second, up to `most`, and starts full."""

    def __init__(self, per_s: float, most: float) -> None:
        self._per_s, self._most = per_s, most
        self._left, self._at = most, time.monotonic()

    def spend(self, amount: float) -> bool:
        """Whether that much was left. If not, what was left is gone too."""
        now = time.monotonic()
        left = min(self._left + (now - self._at) * self._per_s, self._most) - amount
        self._left, self._at = max(left, 0), now
        return left >= 0
