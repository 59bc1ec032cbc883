"""Telling lost, late and repeated packets apart, however they are numbered."""

from collections import deque
from typing import Literal, Protocol

# A packet further behind than the first, or this many behind in a row, is from a sender that has begun again.
_LATE_WITHIN, _LATE_IN_A_ROW = 1024, 64
# Neighbours change places on a network, so a packet that looks like a stream's first may be merely late.
SWAPPED_WITHIN = 4


class Tally(Protocol):
    packets_lost: int
    packets_late: int
    packets_repeated: int


class Sequence:
    """A packet is counted lost when a later one comes, and late as well if it comes after all."""

    def __init__(self, tally: Tally) -> None:
        self._tally = tally
        self._next = self._stale_in_a_row = 0
        self._missing: deque[range] = deque(maxlen=_LATE_IN_A_ROW)

    def is_missing(self, ahead: int) -> bool:
        number = self._next + ahead
        return number < 0 or any(number in gap for gap in self._missing)

    def admit(self, ahead: int, count: int = 1, restarted: bool = False) -> Literal["next", "stale", "restart"]:
        """`count` packets in order, of which the first is `ahead` of the one due. Only the first can be stale."""
        if restarted or ahead < -_LATE_WITHIN or (ahead < 0 and self._stale_in_a_row == _LATE_IN_A_ROW):
            self._next, self._stale_in_a_row = count, 0
            self._missing.clear()
            return "restart"
        if ahead < 0:
            late = self.is_missing(ahead)
            self._tally.packets_late += late
            self._tally.packets_repeated += not late
            self._stale_in_a_row += 1
            return "stale"
        if ahead:
            self._tally.packets_lost += ahead
            self._missing.append(range(self._next, self._next + ahead))
        self._next, self._stale_in_a_row = self._next + ahead + count, 0
        return "next"
