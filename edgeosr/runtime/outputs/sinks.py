"""Writing records to one destination."""

import os
import select
import socket
import sys
from collections.abc import Callable
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from typing import Protocol

from edgeosr.errors import InputError
from edgeosr.runtime.address import FRAMES_SUFFIX, Address
from edgeosr.runtime.links import SerialLinks
from edgeosr.wire.frames import stuff
from edgeosr.wire.record_frames import to_frame
from edgeosr.wire.records import Record, to_lines

_UDP_HEADER_BYTES = 28
_SUFFIXES = (".jsonl", ".ndjson", ".json", FRAMES_SUFFIX)


class Sink(Protocol):
    def write(self, records: list[Record]) -> int:
        """Returns the bytes that they took. It may block, and raises OSError when it fails."""

    def refused(self) -> int:
        """How many records, of those written before, it has learnt did not arrive since it was last asked."""


def _write_all(descriptor: int, data: bytes) -> None:
    # Not through a buffered file, whose lock would hang the exit while a pipe is stalled.
    view = memoryview(data)
    while view:
        try:
            view = view[os.write(descriptor, view) :]
        except BlockingIOError:
            select.select([], [descriptor], [])


def _open_file(address: Address, stack: ExitStack) -> int:
    path = Path(address.place)
    if path.suffix.lower() not in _SUFFIXES:
        raise InputError(f"{path}: a report file's name ends in {', '.join(_SUFFIXES)}; - is standard output")
    file = stack.enter_context(path.open("a+b", buffering=0))
    # A power cut may have left half a line, which must not spoil the next one.
    size = path.stat().st_size
    if size and not address.frames and os.pread(file.fileno(), 1, size - 1) != b"\n":
        file.write(b"\n")
    return file.fileno()


class _Bytes:
    """A file, a pipe or a serial line."""

    def __init__(self, write: Callable[[bytes], None], frames: bool) -> None:
        self._write, self._frames = write, frames

    def write(self, records: list[Record]) -> int:
        self._write(data := stuff(list(map(to_frame, records))) if self._frames else to_lines(records))
        return len(data)

    def refused(self) -> int:
        return 0


class _Datagrams:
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
        return _Bytes(links.open(address).write, address.frames)
    descriptor = _open_file(address, stack) if address.kind == "file" else sys.stdout.fileno()
    return _Bytes(partial(_write_all, descriptor), address.frames)
