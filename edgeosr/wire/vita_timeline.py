"""Where each data packet of a VITA 49 stream belongs. Its count wraps at 16, so its timestamp has the first word."""

from collections import deque
from typing import NamedTuple

import numpy as np

from edgeosr.wire.sequence import SWAPPED_WITHIN, Sequence, Tally
from edgeosr.wire.vita import COUNTS, FREE_RUNNING, PICOSECONDS, REAL_TIME, Data

HEAD_BYTES = 28
# A longer jump is the sender's clock being set: the first if whole packets explain the jump, and else the second.
_LONGEST_LOSS_S, _LONGEST_PAUSE_S = 86_400, 0.5
_ROUNDING_S = 2e-6


class Step(NamedTuple):
    """What lies before a packet: samples that never came, or a break of unknown length."""

    lost: int = 0
    broken: bool = False


class Timeline:
    """Unless it is `timed`, it goes by the count alone. `leaps` counts jumps in time that no lost packets explain."""

    def __init__(self, tally: Tally, timed: bool = True) -> None:
        self._sequence, self._timed = Sequence(tally), timed
        self._recent: deque[Data] = deque(maxlen=SWAPPED_WITHIN)
        self._first_ps: int | None = None
        self._last_ps: int | None = None
        self._samples, self._rate = 0, 1.0
        self.leaps = 0

    @property
    def last(self) -> Data | None:
        return self._recent[-1] if self._recent else None

    def place(
        self, first: Data, samples: int, rate: float, count: int = 1, tail: list[Data] | None = None, dropped: int = 0
    ) -> Step | None:
        """`count` packets that follow on, each of `samples`; `tail` has the last few. None if the first is stale.

        `dropped` packets are known to be missing before them.
        """
        ahead, step, stamp = 0, Step(), first.stamp_ps(rate) if self._timed else None
        if self._recent:
            ahead = (first.number - self._recent[-1].number - 1) % COUNTS
            # Some senders have room for a time, and never fill it in.
            if stamp is None or self._last_ps is None or (stamp == self._last_ps and first != self._recent[-1]):
                ahead = self._by_count(first, ahead, dropped)
                step = Step(max(ahead, 0) * self._samples)
            else:
                ahead, step = self._by_time((stamp - self._last_ps) * self._rate / PICOSECONDS, ahead, samples)
        fate = self._sequence.admit(ahead, count, restarted=ahead < -SWAPPED_WITHIN and stamp == self._first_ps)
        if fate == "stale":
            return None
        if fate == "restart" or not self._recent:
            self._first_ps, step = stamp, Step(broken=bool(self._recent))
        self._recent += tail or [first]
        self._last_ps = self._recent[-1].stamp_ps(rate) if self._timed else None
        self._samples, self._rate = samples, rate
        return step

    def _by_count(self, data: Data, skipped: int, dropped: int) -> int:
        behind = skipped - COUNTS
        if dropped:
            return skipped + COUNTS * max(0, round((dropped - skipped) / COUNTS))
        stale = behind >= -SWAPPED_WITHIN and (data in self._recent or self._sequence.is_missing(behind))
        return behind if stale else skipped

    def _by_time(self, since_last: float, skipped: int, samples: int) -> tuple[int, Step]:
        size, missing = self._samples, since_last - self._samples
        packets, rounding = round(missing / size), max(2, _ROUNDING_S * self._rate)
        if abs(missing) <= (min(rounding, size / 2) if skipped else size / 2):
            return 0, Step()
        whole = packets % COUNTS == skipped and (samples == size or abs(missing - packets * size) <= rounding)
        if missing < 0 and (whole or skipped):
            return min(packets, -1), Step()
        if whole and missing < _LONGEST_LOSS_S * self._rate:
            return packets, Step(packets * size if abs(missing - packets * size) <= rounding else round(missing))
        self.leaps += not skipped
        if 0 < missing < (_LONGEST_LOSS_S if skipped else _LONGEST_PAUSE_S) * self._rate:
            return skipped, Step(round(missing))
        return skipped, Step(skipped * size, broken=True)

    def following(self, heads: np.ndarray) -> np.ndarray:
        """Which packets are like the one before them, and plainly come next. `heads` has their first words."""
        if not (last := self.last):
            return np.zeros(len(heads) - 1, bool)
        words = heads.astype(np.int64)
        seconds_at = last.start // 4 - 2 * bool(last.fraction_kind) - bool(last.seconds_kind)
        steps = words[1:] - words[:-1]
        follows = (steps[:, 0] == 1 << 16) | (steps[:, 0] == -(COUNTS - 1) << 16)
        follows &= ~steps[:, 1:seconds_at].any(axis=1)
        if self._timed and last.fraction_kind:
            at = seconds_at + bool(last.seconds_kind)
            since = steps[:, at] * float(1 << 32) + steps[:, at + 1]
            since *= self._rate / PICOSECONDS if last.fraction_kind == REAL_TIME else 1
            if last.seconds_kind and last.fraction_kind != FREE_RUNNING:
                since += steps[:, seconds_at] * self._rate
            follows &= (np.abs(since - self._samples) <= self._samples / 2) | (since == 0)
        return follows
