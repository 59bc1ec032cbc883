"""A stand-in receiver: sends inputs to a daemon as a real front end would."""

import sys
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path

from edgeosr.dsp.inputs import Chunk, Input
from edgeosr.runtime.address import Address
from edgeosr.runtime.links import SerialLink
from edgeosr.wire.frames import MAX_FRAME, stuff
from edgeosr.wire.samples import SampleFramer
from edgeosr.wire.vita_sending import DifiPacker

# The payload of an ordinary Ethernet frame, and of a jumbo one.
_DATAGRAM, _JUMBO = 1472, 8972
_SHORTEST_SLEEP_S = 0.0005


def _writer(address: Address, framed: bool, stack: ExitStack) -> tuple[Callable[[bytes], object], int]:
    """How to send one message, and how large it may be."""
    if address.kind == "udp":
        sender, where = replace(address, protocol=None).udp_socket()
        stack.enter_context(sender)
        return lambda data: sender.sendto(data, where), _JUMBO if where[0].startswith("127.") else _DATAGRAM
    write: Callable[[bytes], object]
    if address.kind == "serial":
        link = SerialLink(address)
        stack.callback(link.close)
        write = link.write
    else:
        write = stack.enter_context(Path(address.place).open("wb")).write if address.place else sys.stdout.buffer.write
    return (lambda frame: write(stuff([frame])) if framed else write(frame)), _DATAGRAM if address.live else MAX_FRAME


def _bare(chunk: Input, size: int) -> Iterator[bytes]:
    data, size = chunk.values.tobytes(), size - size % chunk.format.sample_bytes
    return (data[first : first + size] for first in range(0, len(data), size))


def _span_s(item: Input) -> tuple[float, float]:
    if isinstance(item, Chunk):
        return item.sample / item.rate, (item.sample + item.count) / item.rate
    first, last = item.places[0], item.places[-1]
    return first["sample"] / first["rate"], (last["sample"] + last["count"]) / last["rate"]


def send(inputs: Iterable[Input], address: Address, framed: bool, speed: float) -> None:
    """Send frames, bare samples or, to its address, DIFI. On a link, keep to `speed` times real time at most."""
    with ExitStack() as stack:
        write, size = _writer(address, framed, stack)
        framer, packer = SampleFramer(size), DifiPacker(size, time.time_ns())
        origin: float | None = None
        for item in inputs:
            if address.protocol == "vita49" and isinstance(item, Chunk):
                messages = list(packer.packets(item))
            else:
                messages = list(framer.frames(item) if framed else _bare(item, size))
            begin, end = (seconds / speed for seconds in _span_s(item))
            # A sender that has fallen behind carries on from there; catching up would be a burst.
            behind = time.monotonic() - begin - 0.05
            origin = behind + 0.05 if origin is None else max(origin, behind)
            for index, message in enumerate(messages):
                wait = origin + begin + (end - begin) * index / len(messages) - time.monotonic()
                if address.live and wait > _SHORTEST_SLEEP_S:
                    time.sleep(wait)
                write(message)
