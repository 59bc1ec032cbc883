"""The operator's end of a link: frames out, and answers back."""

import contextlib
import select
from collections.abc import Callable
from contextlib import ExitStack
from typing import Any, Protocol

from edgeosr.errors import InputError
from edgeosr.runtime.address import Address
from edgeosr.runtime.links import SerialLink
from edgeosr.wire.control import Answer, read_answer
from edgeosr.wire.frames import MAGIC, BadFrame, Splitter, stuff, unstuff
from edgeosr.wire.record_frames import from_frame
from edgeosr.wire.records import from_line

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
    """The sensor's reports come down the same line, as frames or as JSON lines between frames."""

    def __init__(self, address: Address, on_report: OnReport, stack: ExitStack) -> None:
        self._link, self._on_report = SerialLink(address), on_report
        self._pieces, self._lines = Splitter(b"\0"), Splitter(b"\n")
        self.byte_s = 10 / address.baud
        stack.callback(self._link.close)
        stack.callback(self._sort, b"\0")

    def send(self, frame: bytes) -> None:
        self._link.write(stuff([frame]))

    def receive(self, wait_s: float) -> list[Answer]:
        return self._sort(self._link.read(wait_s))

    def _sort(self, data: bytes) -> list[Answer]:
        answers = []
        for piece in self._pieces.split(data):
            if (frame := unstuff(piece)).startswith(MAGIC):
                try:
                    answers.append(read_answer(frame))
                except BadFrame:
                    self._report(from_frame, frame)
            else:
                for line in self._lines.split(piece):
                    self._report(from_line, line[max(line.rfind(b'{"type"'), 0) :])
        return answers

    def _report(self, decode: Callable[[bytes], dict[str, Any]], piece: bytes) -> None:
        with contextlib.suppress(BadFrame):  # The gap in `seq` tells of it.
            self._on_report(decode(piece))


def open_channel(address: Address, on_report: OnReport, stack: ExitStack) -> Channel:
    if not address.live:
        raise InputError(f"--to {address.text} is not a link; give udp://HOST:PORT or serial:///dev/ttyX?baud=N")
    return _Udp(address, stack) if address.kind == "udp" else _Serial(address, on_report, stack)
