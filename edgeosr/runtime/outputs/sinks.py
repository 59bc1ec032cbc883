"""Writing records to one destination: what every sink does, and those for streams and datagrams."""

import os
import select
import socket
import sys
from abc import ABC, abstractmethod
from collections.abc import Callable
from contextlib import ExitStack
from functools import partial

from edgeosr.errors import InputError
from edgeosr.runtime.address import Address
from edgeosr.runtime.links import SerialLinks
from edgeosr.wire.frames import stuff
from edgeosr.wire.record_frames import to_frame
from edgeosr.wire.records import Record, to_lines

_UDP_HEADER_BYTES = 28


class Sink(ABC):
    """One thread uses it. Its methods may block, and raise OSError when they fail."""

    # Whether records have arrived for certain once `write` returns.
    certain = False
    # Whether records that come fast may wait to be written together. A write costs far more than a record.
    gathers = False

    @abstractmethod
    def write(self, records: list[Record]) -> int:
        """Returns the bytes that they took."""

    def refused(self) -> int:
        """How many records, of those written before, it has learnt did not arrive since it was last asked."""
        return 0

    def tend(self) -> None:  # noqa: B027
        """Called about once a second while there is nothing to write."""

    def finish(self) -> None:  # noqa: B027
        """Called after the last write."""


def to_stuffed_frames(records: list[Record]) -> bytes:
    return stuff(list(map(to_frame, records)))


def write_all(descriptor: int, data: bytes) -> None:
    # Not through a buffered file, whose lock would hang the exit while a pipe is stalled.
    view = memoryview(data)
    while view:
        try:
            view = view[os.write(descriptor, view) :]
        except BlockingIOError:
            select.select([], [descriptor], [])


class _Stream(Sink):
    """Standard output or a serial line."""

    def __init__(self, write: Callable[[bytes], None], frames: bool) -> None:
        self._write, self._encode = write, to_stuffed_frames if frames else to_lines

    def write(self, records: list[Record]) -> int:
        self._write(data := self._encode(records))
        return len(data)


class _Datagrams(Sink):
    """Its socket is connected, since only then does the kernel pass on that nobody was listening."""

    def __init__(self, address: Address, stack: ExitStack) -> None:
        if not address.port:
            raise InputError(f"{address.text}: reports cannot be sent to port 0")
        self._socket, self._where = address.udp_socket()
        self._frames, self._connected, self._refused = address.frames, False, 0
        stack.callback(lambda: self._socket.close())

    def write(self, records: list[Record]) -> int:
        size = 0
        try:
            if not self._connected:
                self._socket.connect(self._where)
                self._connected = True
            for record in records:
                size += self._send(to_frame(record) if self._frames else to_lines([record])) + _UDP_HEADER_BYTES
        except OSError:  # This machine's address may have changed, and a socket keeps the one that it first had.
            self._socket.close()
            self._socket, self._connected = socket.socket(self._socket.family, socket.SOCK_DGRAM), False
            raise
        return size

    def _send(self, data: bytes) -> int:
        while True:
            try:
                return self._socket.send(data)
            except ConnectionRefusedError:  # That was an earlier datagram, and this one has not gone.
                self._refused += 1

    def refused(self) -> int:
        count, self._refused = self._refused, 0
        return count + bool(self._socket.getsockopt(socket.SOL_SOCKET, socket.SO_ERROR))


def open_sink(address: Address, links: SerialLinks, stack: ExitStack) -> Sink:
    if address.kind == "udp":
        return _Datagrams(address, stack)
    if address.kind == "serial":
        return _Stream(links.open(address).write, address.frames)
    if sys.stdout is None:
        raise InputError("standard output is closed, so reports would be lost; give --output a file")
    return _Stream(partial(write_all, sys.stdout.fileno()), address.frames)
