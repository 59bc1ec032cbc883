"""One destination with its own queue, so that it can hold up nothing but itself."""

import logging

from edgeosr.errors import InputError
from edgeosr.runtime.address import Address
from edgeosr.runtime.mailbox import Mailbox
from edgeosr.runtime.outputs.sinks import Sink
from edgeosr.wire.records import Record

log = logging.getLogger(__name__)

_QUEUED_RECORDS = 20_000
# A serial line queues only this many seconds of reports, since older ones are of less use than new ones.
_SERIAL_QUEUE_S = 10
_BITS_PER_RECORD = {False: 3600, True: 1100}


class Output:
    """A `lossless` output makes its feeder wait and fails aloud; any other drops what it cannot send."""

    def __init__(self, address: Address, sink: Sink, lossless: bool) -> None:
        self.name = address.text
        self._sink, self._lossless = sink, lossless
        self._per_write = 1 if address.kind == "serial" else 256
        line_capacity = _SERIAL_QUEUE_S * address.baud // _BITS_PER_RECORD[address.frames]
        self._queue: Mailbox[list[Record]] = Mailbox(min(line_capacity or _QUEUED_RECORDS, _QUEUED_RECORDS))
        self.offered = self.sent = self._refused = self._failed = 0

    @property
    def dropped(self) -> int:
        return self._refused + self._failed

    def offer(self, records: list[Record]) -> None:
        self.offered += len(records)
        for first in range(0, len(records), self._per_write):
            part = records[first : first + self._per_write]
            if not self._queue.put(part, len(part), wait=self._lossless):
                if not self._refused and not self._lossless:
                    log.warning("%s cannot keep up, so reports for it are dropped and counted", self.name)
                self._refused += len(part)

    def deliver(self) -> None:
        """Write until the queue is closed and empty."""
        failing = False
        while (records := self._queue.get()) is not None:
            try:
                self._sink(records)
            except OSError as error:
                self._failed += len(records)
                if self._lossless and isinstance(error, BrokenPipeError):
                    raise
                if self._lossless:
                    raise InputError(f"cannot write to {self.name}: {error.strerror or error}") from None
                if not failing:
                    log.warning("cannot write to %s (%s); its reports are dropped and counted", self.name, error)
                failing = True
            else:
                self.sent += len(records)
                failing = False

    def close(self) -> None:
        self._queue.close()

    def abandon(self) -> None:
        """Count whatever is still unsent as dropped."""
        self._refused = self.offered - self.sent - self._failed
