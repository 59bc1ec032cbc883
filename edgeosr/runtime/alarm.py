"""A trouble that comes and goes, told once when it begins and once when it has ended."""

from collections.abc import Callable

# It has ended only after this long without it, so that one on the edge is not told again and again.
_CLEAR_S = 2.0


class Alarm:
    def __init__(self, trouble: Callable[[], str | None], all_clear: str) -> None:
        self._trouble, self._all_clear, self._seen_at = trouble, all_clear, 0.0
        self.warning: str | None = None

    def news(self, now: float) -> str | None:
        before = self.warning
        if trouble := self._trouble():
            self.warning, self._seen_at = trouble, now
            return None if before else trouble
        if before and now - self._seen_at > _CLEAR_S:
            self.warning = None
            return self._all_clear
        return None
