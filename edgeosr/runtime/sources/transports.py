"""Reading bytes from a pipe or a serial port."""

import os
import select
import time
from typing import Protocol

from edgeosr.dsp.inputs import Input
from edgeosr.runtime.counters import Counters
from edgeosr.runtime.links import SerialLink, serial_cause

# One read gathers up to this much, so that batches grow with the load.
GATHER_BYTES = 1 << 20
WAIT_S, RETRY_S = 0.1, 0.5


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


class Outage:
    """A link that fails now and then. Each failure is counted once, however long it lasts."""

    def __init__(self, decoder: Decoder, counters: Counters) -> None:
        self._decoder, self._counters = decoder, counters
        self.trouble: str | None = None

    def _fail(self, cause: str) -> None:
        if not self.trouble:
            self._counters.input_errors += 1
            self._decoder.interrupt()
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
        super().__init__(decoder, counters)
        self._link = link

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
