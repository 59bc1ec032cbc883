"""What the decoders of numbered datagrams share."""

from collections.abc import Callable
from typing import Protocol

import numpy as np

from edgeosr.runtime.counters import Counters


class DatagramDecoder(Protocol):
    def add_datagrams(self, datagrams: list[memoryview], dropped: int) -> None:
        """The kernel dropped that many just before these. The next read overwrites them."""


class PacketDecoder:
    """`trouble` tells of a packet that could not be read, until one can."""

    def __init__(self, counters: Counters) -> None:
        self._counters = counters
        self._flaw: str | None = None

    @property
    def trouble(self) -> str | None:
        return self._flaw

    def _refuse(self, reason: object) -> None:
        self._counters.packets_bad += 1
        self._flaw = f"the last packet was skipped, because {reason}"


def heads_of(datagrams: list[memoryview], size: int, word: str | np.dtype) -> np.ndarray:
    """The first bytes of each, as a row of words. Short datagrams are filled out with zeros."""
    joined = b"".join([each[:size] for each in datagrams])
    if len(joined) < size * len(datagrams):
        joined = b"".join([bytes(each[:size]).ljust(size, b"\0") for each in datagrams])
    return np.frombuffer(joined, word).reshape(len(datagrams), -1)


def sizes_of(datagrams: list[memoryview]) -> np.ndarray:
    return np.fromiter(map(len, datagrams), np.int64, len(datagrams))


def in_runs(follows: np.ndarray, take: Callable[[slice], int]) -> None:
    """Offers `take` each run of datagrams that follow on, so that Python looks at few. It says how many it took."""
    row = 0
    for end in (*((~follows).nonzero()[0] + 1).tolist(), len(follows) + 1):
        while row < end:
            row += take(slice(row, end))
