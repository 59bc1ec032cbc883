"""Captures of DIFI and other VITA 49 traffic, as tcpdump and Wireshark save them."""

import logging
import os
from array import array
from bisect import bisect_left, bisect_right
from collections.abc import Iterator
from dataclasses import astuple, dataclass
from itertools import groupby
from pathlib import Path

import numpy as np

from edgeosr.dsp.formats import sample_format
from edgeosr.errors import InputError
from edgeosr.recordings.pcap import udp_payloads
from edgeosr.recordings.recording import Capture, Recording
from edgeosr.wire.frames import BadFrame
from edgeosr.wire.vita import PAYLOAD, Context, Data, read_packet
from edgeosr.wire.vita_payload import Payload, payload_of
from edgeosr.wire.vita_timeline import Timeline

log = logging.getLogger(__name__)

# A sample's number must fit 64 bits.
_MOST_LOST = 1 << 61


@dataclass
class _Tally:
    packets_lost: int = 0
    packets_late: int = 0
    packets_repeated: int = 0


class _Packets:
    """A store of samples that stay in the file. It knows only where each packet's lie."""

    def __init__(self, path: Path, payload: Payload) -> None:
        self._path, self.payload = path, payload
        self._offsets, self._starts, self._inverted = array("q"), array("q", [0]), array("b")

    @property
    def count(self) -> int:
        return self._starts[-1]

    def add(self, offset: int, samples: int, inverted: bool) -> None:
        self._offsets.append(offset)
        self._starts.append(self.count + samples)
        self._inverted.append(inverted)

    def read(self, start: int, end: int) -> np.ndarray:
        starts, format = self._starts, self.payload.format
        first, last = bisect_right(starts, start) - 1, bisect_left(starts, end)
        pieces = [np.zeros(0, format.dtype)]
        with self._path.open("rb") as file:
            alike = groupby(range(first, last), lambda row: (starts[row + 1] - starts[row], self._inverted[row]))
            for (samples, inverted), group in alike:
                rows, size = list(group), self.payload.bytes_of(samples)
                stored = [memoryview(os.pread(file.fileno(), size, self._offsets[row])) for row in rows]
                if len(stored[-1]) < size:
                    raise InputError(f"{self._path} became shorter while it was being read")
                values = format.values(b"".join(self.payload.unpacked(stored, samples)))
                pieces.append(format.inverted(values, starts[rows[0]]) if inverted else values)
        skipped, each = start - starts[first], format.values_per_sample
        return np.concatenate(pieces, dtype=format.dtype)[skipped * each : (skipped + end - start) * each]


def _packets(path: Path) -> Iterator[tuple[int, Data | Context]]:
    """Each with its place in the file. Other traffic is passed over."""
    for offset, datagram in udp_payloads(path):
        try:
            if packet := read_packet(datagram):
                yield offset, packet
        except BadFrame:
            continue


def _first_context(path: Path, channel: int | None) -> Context:
    """What the stream's contexts say by the time that they have given a format and a rate. Data may come earlier."""
    contexts: dict[int, Context] = {}
    for _, packet in _packets(path):
        if isinstance(packet, Data):
            channel = packet.stream if channel is None else channel
        else:
            contexts[packet.stream] = contexts.get(packet.stream, packet).updated(packet)
        found = contexts.get(packet.stream or 0) if channel is None else contexts.get(channel)
        if found and found.rate and PAYLOAD in found.fields and (channel is not None or isinstance(packet, Data)):
            return found
    return contexts.get(channel or 0, Context(channel or 0, {}))


def read_difi(
    path: Path, channel: int | None = None, format: str | None = None, rate: float | None = None
) -> Recording:
    """`channel` is a stream's id. `format` and `rate` override the contexts, or stand in for them."""
    context, streams = _first_context(path, channel), set[int]()

    def described() -> tuple[Payload, float]:
        if not (found_rate := rate or context.rate) or not (format or PAYLOAD in context.fields):
            raise InputError(f"{path} has no context packet that describes its samples; give --format and --rate")
        try:
            return Payload.plain(sample_format(format)) if format else payload_of(context.fields[PAYLOAD]), found_rate
        except BadFrame as error:
            raise InputError(f"{path}: {error}; if they are plain, give --format") from None

    store, tally, captures, lost = None, _Tally(), list[Capture](), 0
    timeline = Timeline(tally)
    for offset, packet in _packets(path):
        if isinstance(packet, Context):
            context = context.updated(packet) if packet.stream == context.stream else context
            continue
        streams.add(stream := packet.stream or 0)
        if len(streams) > 1 if channel is None else stream != channel:
            continue
        if not store:
            payload, stream_rate = described()
            store = _Packets(path, payload)
        elif described() != (payload, stream_rate):
            raise InputError(
                f"{path} changes its rate or format after {store.count:,} samples; split the capture there"
            )
        samples = packet.bits // payload.sample_bits
        if samples and (step := timeline.place(packet, samples, stream_rate)):
            if (lost := lost + step.lost) > _MOST_LOST:
                raise InputError(f"{path} has times that leap too far to be a stream's; check what was captured")
            if not captures or step.lost or step.broken or context.frequency != captures[-1].frequency:
                captures.append(Capture(store.count, context.frequency, packet.time_ns(stream_rate), lost))
            store.add(offset + packet.start, samples, context.inverted)
    if not streams:
        raise InputError(f"{path} holds no whole DIFI or VITA 49 data packets over UDP; check what was captured")
    if not store or (channel is None and len(streams) > 1):
        raise InputError(f"{path} holds streams {', '.join(map(str, sorted(streams)[:20]))}; choose one with --channel")
    if tally != _Tally():
        log.warning("%s: %d packets are missing, %d came late and %d are repeats", path, *astuple(tally))
    return Recording(path, payload.format, stream_rate, captures or [Capture(0)], store=store)
