"""One destination with its own backlog, so that it can hold up nothing but itself."""

import logging
import threading
import time
from collections import Counter

from edgeosr.errors import InputError
from edgeosr.runtime.address import Address
from edgeosr.runtime.outputs.backlog import Backlog
from edgeosr.runtime.outputs.holdover import Holdover
from edgeosr.runtime.outputs.sinks import Sink
from edgeosr.wire.records import Heartbeat, Record, kind_of
from edgeosr.wire.status import OutputStatus

log = logging.getLogger(__name__)

_QUEUED_RECORDS, _PER_WRITE = 20_000, 256
# With a budget, only this many seconds of pulses wait, since older ones are of less use than new ones.
_QUEUE_S = 10
_RECORD_BYTES = {False: 360, True: 110}
# Records keep their order while all that wait can go within the first time. Sending runs ahead by the second.
_IN_ORDER_S, _AHEAD_S = 0.15, 0.02
# A little of a serial line is left free, so that its driver's buffer empties and an event never waits behind it.
_LINE_SHARE = 0.97
_TEND_S = 0.1


class Output:
    """A `lossless` output makes its feeder wait and fails aloud. Any other sends what fits, the most urgent first."""

    def __init__(self, address: Address, sink: Sink, lossless: bool, holdover: Holdover | None = None) -> None:
        self.name, self._kinds = address.text, address.reports
        self._sink, self._lossless = sink, lossless
        self._budget = address.budget or (0 if lossless else _LINE_SHARE * address.baud / 10)
        per_s = self._budget / _RECORD_BYTES[address.frames]
        self._in_order = _IN_ORDER_S * per_s if self._budget and not lossless else _QUEUED_RECORDS / 2
        most_pulses = min(max(int(_QUEUE_S * per_s), 1), _QUEUED_RECORDS) if self._budget else _QUEUED_RECORDS
        self._backlog = Backlog(2 * _QUEUED_RECORDS if lossless else most_pulses)
        self._holdover = Holdover(None, 0) if holdover is None else holdover
        self._changed, self._closed = threading.Condition(), False
        self._offered, self._sent, self._free_at = len(self._holdover), 0, 0.0
        self._failing: str | None = None
        self._warned = False

    @property
    def trouble(self) -> str | None:
        """Why reports are not arriving, if they are not."""
        return self._failing

    def status(self) -> OutputStatus:
        with self._changed:
            left_out = self._left_out()
            return OutputStatus(self.name, self._sent, left_out.total(), dict(left_out), len(self._holdover))

    def offer(self, records: list[Record]) -> None:
        if self._kinds:
            records = [each for each in records if kind_of(each) in self._kinds]
        with self._changed:
            if self._lossless:
                self._changed.wait_for(lambda: len(self._backlog) < _QUEUED_RECORDS / 2 or self._closed)
            self._offered += len(records)
            self._backlog.add(records, self._short_of_room)
            self._changed.notify_all()
        if self._backlog.left_out and not self._warned:
            log.warning("%s cannot take every report, so it gets the most urgent; the rest are counted", self.name)
            self._warned = True

    def deliver(self) -> None:
        """Write until it is closed and nothing waits."""
        while (records := self._next()) is not None:
            try:
                size = self._sink.write(records) if records else 0
            except OSError as error:
                self._fail(records, error)
                continue
            with self._changed:
                self._sent += len(records)
                self._holdover.sent(records)
                if (refused := self._sink.refused()) and not self._lossless:
                    self._take_back(refused)
            self._failing = None if records else self._failing
            if self._budget and size:
                self._free_at = max(self._free_at, time.monotonic()) + size / self._budget
                time.sleep(max(0, self._free_at - _AHEAD_S - time.monotonic()))

    def close(self) -> None:
        with self._changed:
            self._closed = True
            self._changed.notify_all()

    def abandon(self) -> None:
        """Events and summaries that are unsent are held for the next start. Whatever else is unsent is counted."""
        with self._changed:
            self._holdover.hold(self._backlog.take_all_but_pulses())
            self._holdover.save()
            self._backlog.left_out["pulse"] += (
                self._offered - self._sent - self._left_out().total() - len(self._holdover)
            )

    @property
    def _short_of_room(self) -> bool:
        return len(self._backlog) > self._in_order and not self._lossless

    def _left_out(self) -> Counter[str]:
        return self._backlog.left_out + self._holdover.left_out

    def _next(self) -> list[Record] | None:
        """An empty list means that it is time to ask the link whether it has lost anything."""
        with self._changed:
            self._changed.wait_for(lambda: self._backlog or self._closed, _TEND_S if self._holdover.busy else None)
            if self._holdover.busy:
                self._backlog.add(self._holdover.tend(), short_of_room=False)
            if not self._backlog:
                return None if self._closed else []
            if self._short_of_room:
                records = self._backlog.take_most_urgent()
            else:
                records = self._backlog.take_in_order(1 if self._budget else _PER_WRITE)
            self._changed.notify_all()
            return [each.with_left_out(self._left_out()) if type(each) is Heartbeat else each for each in records]

    def _take_back(self, refused: int) -> None:
        """Nobody was listening for that many of the records that were counted as sent."""
        doubtful = self._holdover.failed()
        lost = min(max(refused - doubtful, 0), self._sent - doubtful)
        self._sent -= doubtful + lost
        self._backlog.left_out["pulse"] += lost

    def _fail(self, records: list[Record], error: OSError) -> None:
        if self._lossless and isinstance(error, BrokenPipeError):
            raise error
        if self._lossless:
            raise InputError(f"cannot write to {self.name}: {error.strerror or error}") from None
        if not self._failing:
            log.warning("cannot write to %s (%s); events and summaries wait, and the rest is counted", self.name, error)
        self._failing = f"cannot write to {self.name}: {error.strerror or error}"
        with self._changed:
            self._take_back(0)
            self._holdover.hold(records)
