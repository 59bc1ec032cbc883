"""Writing records to one destination. A sink may block, and raises OSError when it fails."""

import os
import select
import sys
from collections.abc import Callable
from contextlib import ExitStack
from functools import partial
from pathlib import Path

from edgeosr.errors import InputError
from edgeosr.runtime.address import FRAMES_SUFFIX, Address
from edgeosr.runtime.links import SerialLinks
from edgeosr.wire.frames import stuff
from edgeosr.wire.records import Record, to_frame, to_lines

Sink = Callable[[list[Record]], None]
_SUFFIXES = (".jsonl", ".ndjson", ".json", FRAMES_SUFFIX)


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


def open_sink(address: Address, links: SerialLinks, stack: ExitStack) -> Sink:
    if address.kind == "udp":
        sender, where = address.udp_socket()
        stack.enter_context(sender)
        if not address.port:
            raise InputError(f"{address.text}: reports cannot be sent to port 0")

        def send(records: list[Record]) -> None:
            for record in records:
                sender.sendto(to_frame(record) if address.frames else to_lines([record]), where)

        return send
    write: Callable[[bytes], None]
    if address.kind == "serial":
        write = links.open(address).write
    else:
        write = partial(_write_all, _open_file(address, stack) if address.kind == "file" else sys.stdout.fileno())
    return lambda records: write(stuff(list(map(to_frame, records))) if address.frames else to_lines(records))
