"""Reading bytes from a pipe or a serial port."""

import os
import select
import time
from collections.abc import Callable
from typing import Protocol

from edgeosr.dsp.inputs import Input
from edgeosr.runtime.counters import Counters
from edgeosr.runtime.links import SerialLink, serial_cause

# One read gathers up to this much, so that batches grow with the load.
GATHER_BYTES = 1 << 20
WAIT_S, _GATHER_S = 0.1, 0.002


class Decoder(Protocol):
    """It gathers what is added, until that is taken in large pieces."""

    def add(self, data: bytes) -> None: ...

    def interrupt(self) -> None:
        """The link was lost here, for an unknown time."""

    def take(self, ending: bool = False) -> list[Input]: ...


class Transport(Protocol):
    @property
    def trouble(self) -> str | None: ...

    def read(self) -> bool:
        """Give its decoder what arrives within about WAIT_S. Returns False at the end of the input."""


class Pace:
    """Keeps reads apart, so that batches grow with the load. Waking for each packet costs more than reading it."""

    def __init__(self) -> None:
        self._due = 0.0

    def wait(self) -> None:
        if (seconds := self._due - time.monotonic()) > 0:
            time.sleep(seconds)

    def note(self, full: bool) -> None:
        """After a read. A full one may have left more behind."""
        self._due = 0.0 if full else time.monotonic() + _GATHER_S


class Outage:
    """A link that fails now and then. Each failure is counted once, however long it lasts."""

    def __init__(self, interrupt: Callable[[], None], counters: Counters) -> None:
        self._interrupt, self._counters = interrupt, counters
        self.trouble: str | None = None

    def _fail(self, cause: str) -> None:
        if not self.trouble:
            self._counters.input_errors += 1
            self._interrupt()
            self.trouble = f"{cause}; trying again until it returns"


class PipeTransport:
    """Standard input, or a file that is read from start to end."""

    trouble = None

    def __init__(self, descriptor: int, decoder: Decoder) -> None:
        self._descriptor, self._decoder = descriptor, decoder

    def read(self) -> bool:
        room, wait = GATHER_BYTES, WAIT_S
        while room > 0 and select.select([self._descriptor], [], [], wait)[0]:
            if not (data := os.read(self._descriptor, room)):
                return False
            self._decoder.add(data)
            room, wait = room - len(data), 0
        return True


class SerialTransport(Outage):
    def __init__(self, link: SerialLink, decoder: Decoder, counters: Counters) -> None:
        super().__init__(decoder.interrupt, counters)
        self._link, self._decoder = link, decoder

    def read(self) -> bool:
        try:
            data = self._link.read(WAIT_S)
        except OSError as error:
            self._fail(f"the serial port {self._link.name} cannot be read ({serial_cause(error)})")
            time.sleep(WAIT_S)
            return True
        self.trouble = None
        if data:
            self._decoder.add(data)
        return True
