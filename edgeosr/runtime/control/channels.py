"""The operator's end of a link: frames out, and answers back."""

import contextlib
import queue
import select
import threading
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from typing import Any, Protocol

from edgeosr.errors import InputError
from edgeosr.runtime.address import Address
from edgeosr.runtime.links import SerialLink
from edgeosr.wire.control import Answer, read_answer
from edgeosr.wire.frames import MAGIC, BadFrame, Splitter, stuff, unstuff
from edgeosr.wire.record_frames import from_frame
from edgeosr.wire.records import from_line

_READ_S = 0.05
OnReport = Callable[[dict[str, Any]], None]


class Channel(Protocol):
    """`byte_s` is the time that a byte takes on it, if that is known."""

    byte_s: float

    def send(self, frame: bytes) -> None: ...

    def receive(self, wait_s: float) -> list[Answer]: ...


class _Udp:
    byte_s = 0.0

    def __init__(self, address: Address, stack: ExitStack) -> None:
        self._socket, where = address.udp_socket()
        stack.enter_context(self._socket)
        self._where = where

    def send(self, frame: bytes) -> None:
        self._socket.sendto(frame, self._where)

    def receive(self, wait_s: float) -> list[Answer]:
        with contextlib.suppress(BadFrame):
            if select.select([self._socket], [], [], wait_s)[0]:
                return [read_answer(self._socket.recv(1 << 16))]
        return []


class _Serial:
    """The sensor's reports come down the same line, as frames or as JSON lines between frames.

    A thread reads all the time, since a write may wait for seconds and the driver would drop what came meanwhile.
    """

    def __init__(self, address: Address, on_report: OnReport, stack: ExitStack) -> None:
        self._link, self._on_report = SerialLink(address), on_report
        self._pieces, self._lines = Splitter(b"\0"), Splitter(b"\n")
        self.byte_s = 10 / address.baud
        self._answers, self._closing = queue.SimpleQueue[Answer](), threading.Event()
        stack.callback(self._link.close)
        self._reading = stack.enter_context(ThreadPoolExecutor(1)).submit(self._read)
        stack.callback(self._closing.set)

    def send(self, frame: bytes) -> None:
        self._link.write(stuff([frame]))

    def receive(self, wait_s: float) -> list[Answer]:
        if self._reading.done():
            self._reading.result()
        with contextlib.suppress(queue.Empty):
            return [self._answers.get(timeout=wait_s)]
        return []

    def _read(self) -> None:
        while not self._closing.is_set():
            self._sort(self._link.read(_READ_S))
        self._sort(b"\0")

    def _sort(self, data: bytes) -> None:
        for piece in self._pieces.split(data):
            if (frame := unstuff(piece)).startswith(MAGIC):
                try:
                    self._answers.put(read_answer(frame))
                except BadFrame:
                    self._report(from_frame, frame)
            else:
                for line in self._lines.split(piece):
                    self._report(from_line, line[max(line.rfind(b'{"type"'), 0) :])

    def _report(self, decode: Callable[[bytes], dict[str, Any]], piece: bytes) -> None:
        with contextlib.suppress(BadFrame):  # The gap in `seq` tells of it.
            self._on_report(decode(piece))


def open_channel(address: Address, on_report: OnReport, stack: ExitStack) -> Channel:
    if not address.live:
        raise InputError(f"--to {address.text} is not a link; give udp://HOST:PORT or serial:///dev/ttyX?baud=N")
    return _Udp(address, stack) if address.kind == "udp" else _Serial(address, on_report, stack)
