"""One destination with its own backlog, so that it can hold up nothing but itself."""

import logging
import sys
import threading
import time
from collections import Counter, deque

from edgeosr.errors import InputError
from edgeosr.runtime.address import Address
from edgeosr.runtime.outputs.allowance import Allowance
from edgeosr.runtime.outputs.backlog import Backlog
from edgeosr.runtime.outputs.holdover import Holdover
from edgeosr.runtime.outputs.sinks import Sink
from edgeosr.runtime.outputs.trouble import Trouble
from edgeosr.wire.records import RECORD_TYPES, Heartbeat, Record
from edgeosr.wire.status import OutputStatus

log = logging.getLogger(__name__)

_QUEUED_RECORDS, _PER_WRITE = 20_000, 2048
# With a budget, only this many seconds of pulses wait, since older ones are of less use than new ones.
_QUEUE_S = 10
_RECORD_BYTES = {False: 360, True: 110}
# Records keep their order while all that wait can go within the first time. Sending runs ahead by the second.
_IN_ORDER_S, _AHEAD_S = 0.15, 0.02
# A little of a serial line is left free, so that its driver's buffer empties and an event never waits behind it.
_LINE_SHARE = 0.97
_TEND_S, _IDLE_S = 0.1, 1.0
# Records are gathered for this long between writes, but only while they come faster than this.
_GATHER_S, _SLOW_PER_S = 0.25, 50


class Output:
    """A `lossless` output makes its feeder wait and fails aloud. Any other sends what fits, the most urgent first.

    A closed pipe never mends, so it ends the daemon if this output is `alone`.
    """

    def __init__(
        self, address: Address, sink: Sink, lossless: bool, holdover: Holdover | None = None, alone: bool = False
    ) -> None:
        self.name, self._types = address.text, {RECORD_TYPES[kind] for kind in address.reports}
        self._sink, self._lossless, self._vital = sink, lossless, alone and address.kind == "stdio"
        self._budget = address.budget or (0 if lossless else _LINE_SHARE * address.baud / 10)
        per_s = self._budget / _RECORD_BYTES[address.frames]
        self._in_order = _IN_ORDER_S * per_s if self._budget and not lossless else _QUEUED_RECORDS / 2
        most_pulses = min(max(int(_QUEUE_S * per_s), 1), _QUEUED_RECORDS) if self._budget else _QUEUED_RECORDS
        self._backlog = Backlog(sys.maxsize if lossless else most_pulses)
        self._holdover = Holdover(None, 0) if holdover is None else holdover
        self._changed, self._closed, self._abandoned = threading.Condition(), threading.Event(), False
        self._offered, self._gathering = deque[list[Record]](), False
        self._in_hand: list[Record] = []
        self._sent, self._free_at = 0, 0.0
        self._slow, self._trouble, self._warned = Allowance(_SLOW_PER_S, _SLOW_PER_S), Trouble(self.name), False

    @property
    def trouble(self) -> str | None:
        """Why reports are not arriving, if they are not. Any thread may ask."""
        return self._trouble.sentence

    def status(self) -> OutputStatus:
        with self._changed:
            left_out = self._left_out()
            return OutputStatus(self.name, self._sent, left_out.total(), dict(left_out), len(self._holdover))

    def offer(self, records: list[Record]) -> None:
        self._offered.append(records)
        # In this order, so that the thread either finds these when it wakes or is seen to be awake.
        if self._gathering:
            return
        with self._changed:
            if self._take_in():
                self._changed.notify_all()
            if self._lossless:
                self._changed.wait_for(lambda: len(self._backlog) < _QUEUED_RECORDS / 2 or self._closed.is_set())
        if self._backlog.left_out and not self._warned:
            log.warning("%s cannot take every report, so it gets the most urgent; the rest are counted", self.name)
            self._warned = True

    def deliver(self) -> None:
        """Write until it is closed and nothing waits."""
        while (records := self._next()) is not None:
            size = 0
            try:
                with self._trouble.watching():
                    if records:
                        size = self._sink.write(records)
                    else:
                        self._sink.tend()
                self._count_as_sent()
            except OSError as error:
                self._fail(error)
            self._pause(len(records), size)
        try:
            self._sink.finish()
        except OSError as error:
            self._fail(error)

    def close(self) -> None:
        with self._changed:
            self._closed.set()
            self._changed.notify_all()

    def abandon(self) -> None:
        """Events and summaries that are unsent are held for the next start. Whatever else is unsent is counted."""
        with self._changed:
            self._abandoned = True
            self._take_in()
            self._holdover.hold([*self._let_go(), *self._backlog.take_all()])
            self._holdover.save()

    @property
    def _short_of_room(self) -> bool:
        return not self._lossless and len(self._backlog) > self._in_order

    def _left_out(self) -> Counter[str]:
        return self._backlog.left_out + self._holdover.left_out

    def _take_in(self) -> bool:
        """Move what has been offered to the backlog. Returns whether any of it was wanted."""
        records: list[Record] = []
        while self._offered:
            records += self._offered.popleft()
        if types := self._types:
            records = [each for each in records if type(each) in types]
        self._backlog.add(records, self._short_of_room)
        return bool(records)

    def _let_go(self) -> list[Record]:
        records, self._in_hand = self._in_hand, []
        return records

    def _next(self) -> list[Record] | None:
        """An empty list means that it is time to tend the link, and to ask whether it has lost anything."""
        with self._changed:
            self._take_in()
            wait_s = _TEND_S if self._holdover.busy else _IDLE_S
            self._changed.wait_for(lambda: self._backlog or self._closed.is_set(), wait_s)
            if self._abandoned:
                return None
            if self._holdover.busy:
                self._backlog.add(self._holdover.tend(), short_of_room=False)
            if not self._backlog:
                return None if self._closed.is_set() else []
            most_pulses = 1 if self._budget else _PER_WRITE
            take = self._backlog.take_most_urgent if self._short_of_room else self._backlog.take_in_order
            self._in_hand = [
                each.with_left_out(self._left_out()) if type(each) is Heartbeat else each for each in take(most_pulses)
            ]
            self._changed.notify_all()
            return self._in_hand

    def _count_as_sent(self) -> None:
        refused = self._sink.refused()
        with self._changed:
            records = self._let_go()
            self._sent += len(records)
            self._holdover.sent(records, self._sink.certain)
            if refused and not self._abandoned:
                self._take_back(refused)
        if refused:
            self._trouble.began("nobody is listening there")
        else:
            self._trouble.went_well(bool(records), self._sink.certain)

    def _pause(self, count: int, size: int) -> None:
        if self._budget and size:
            self._free_at = max(self._free_at, time.monotonic()) + size / self._budget
            time.sleep(max(0, self._free_at - _AHEAD_S - time.monotonic()))
        elif self._sink.gathers and not self._slow.spend(count) and count < _PER_WRITE and not self._short_of_room:
            self._gathering = True
            self._closed.wait(_GATHER_S)
            self._gathering = False

    def _take_back(self, refused: int) -> None:
        """Nobody was listening for that many of the records that were counted as sent."""
        doubtful = self._holdover.failed()
        lost = min(max(refused - doubtful, 0), self._sent - doubtful)
        self._sent -= doubtful + lost
        self._holdover.left_out["pulse"] += lost

    def _fail(self, error: OSError) -> None:
        cause = str(error.strerror or error)
        if isinstance(error, BrokenPipeError) and self._lossless:
            raise error
        if isinstance(error, BrokenPipeError) and self._vital:
            raise InputError("standard output was closed, and there is no other output") from None
        if self._lossless:
            raise InputError(f"cannot write to {self.name}: {cause}") from None
        with self._changed:
            if not self._abandoned:
                self._take_back(0)
                self._holdover.hold(self._let_go())
                self._trouble.began(cause)
