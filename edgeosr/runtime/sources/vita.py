"""VITA 49.2 and DIFI over UDP."""

import logging
from collections import deque

import numpy as np

from edgeosr.dsp.formats import COMPLEX_FLOAT, sample_format
from edgeosr.dsp.inputs import NO_TIME
from edgeosr.recordings.opening import Stated
from edgeosr.runtime.counters import Counters
from edgeosr.runtime.sources.dial import Dial
from edgeosr.runtime.sources.packets import PacketDecoder, heads_of, in_runs, sizes_of
from edgeosr.runtime.sources.stream import SampleStream
from edgeosr.wire.frames import BadFrame
from edgeosr.wire.sequence import SWAPPED_WITHIN
from edgeosr.wire.vita import CONTEXT, DATA, PAYLOAD, Context, Data, read_packet
from edgeosr.wire.vita_payload import Payload, payload_of
from edgeosr.wire.vita_timeline import HEAD_BYTES, Timeline

log = logging.getLogger(__name__)

# Data waits for its first context in this much memory. A datagram takes some beyond its own bytes.
_HELD_BYTES, _DATAGRAM_BYTES = 32 << 20, 400
_NAMED_STREAMS, _LEAPS_TO_WARN = 8, 10


class VitaPackets(PacketDecoder):
    """Reads one stream: the channel stated, or else the first to be heard. A stated format overrides the context's."""

    def __init__(self, stated: Stated, timed: bool, dial: Dial, counters: Counters) -> None:
        super().__init__(counters)
        self._stated, self._timed, self._dial = stated, timed, dial
        self.stream = SampleStream(COMPLEX_FLOAT, dial, counters)
        self._id, self._others, self._heard = stated.channel, list[int](), False
        self._timeline, self._context = Timeline(counters, timed), Context(0, {})
        self._held: deque[list[memoryview]] = deque()
        self._held_bytes = self._dropped = 0
        self._warned = False

    @property
    def trouble(self) -> str | None:
        if self._others and (self._stated.channel is None or not self._heard):
            others = ", ".join(map(str, self._others))
            return f"stream {self._id} is being read, and packets of {others} are skipped; choose with --channel"
        if self._held and not self._flaw:
            return "no context packet has given the samples' format and rate; if none will, give --format and --rate"
        return self._flaw

    def add_datagrams(self, datagrams: list[memoryview], dropped: int) -> None:
        if not (datagrams := self._of_our_stream(datagrams)):
            return
        self._heard, self._dropped = True, 0 if self._others else dropped
        if not self._described and not (datagrams := self._hold(datagrams)):
            return
        while self._held:
            self._add(self._held.popleft())
        self._add(datagrams)

    @property
    def _described(self) -> bool:
        return bool(self._dial.tuning.rate and (self._stated.format or PAYLOAD in self._context.fields))

    def _of_our_stream(self, datagrams: list[memoryview]) -> list[memoryview]:
        heads = heads_of(datagrams, 8, ">u4")
        ids = heads[:, 1]
        if self._id is not None and (ids == self._id).all():
            return datagrams
        kinds = heads[:, 0] >> 28
        named = ((kinds == DATA) | (kinds == CONTEXT)) & (4 * (heads[:, 0] & 0xFFFF) == sizes_of(datagrams))
        if self._id is None and named.any():
            self._id = int(ids[named][0])
        others = named & (ids != self._id)
        self._counters.packets_skipped += int(others.sum())
        self._others = sorted({*self._others, *ids[others].tolist()})[:_NAMED_STREAMS]
        return [datagrams[row] for row in np.flatnonzero(~others).tolist()]

    def _hold(self, datagrams: list[memoryview]) -> list[memoryview]:
        """Keeps data until a context describes it, and returns the datagrams after that one."""
        self._held.append(kept := [])
        for row, datagram in enumerate(datagrams):
            if isinstance(packet := self._read(datagram), Data):
                kept.append(memoryview(bytes(datagram)))
                self._held_bytes += len(datagram) + _DATAGRAM_BYTES
                self._flaw = None
            elif packet and self._described:
                return datagrams[row:]
        if not kept:
            self._held.pop()
        while self._held_bytes > _HELD_BYTES:
            oldest = self._held.popleft()
            self._held_bytes -= sum(map(len, oldest)) + _DATAGRAM_BYTES * len(oldest)
            self._counters.packets_skipped += len(oldest)
        return []

    def _read(self, datagram: memoryview) -> Data | Context | None:
        try:
            packet = read_packet(datagram)
        except BadFrame as error:
            self._refuse(error)
            return None
        if isinstance(packet, Context):
            self._context = self._context.updated(packet)
            self._dial.announce(rate=self._context.rate, frequency=self._context.frequency)
        return packet

    def _add(self, datagrams: list[memoryview]) -> None:
        if datagrams:
            sizes = sizes_of(datagrams)
            follows = self._timeline.following(heads_of(datagrams, HEAD_BYTES, ">u4")) & (sizes[1:] == sizes[:-1])
            in_runs(follows, lambda rows: self._add_run(datagrams[rows]))

    def _add_run(self, run: list[memoryview]) -> int:
        if not isinstance(first := self._read(run[0]), Data):
            return 1
        try:
            stated = self._stated.format
            payload = Payload.plain(sample_format(stated)) if stated else payload_of(self._context.fields[PAYLOAD])
        except BadFrame as error:
            self._refuse(f"{error}; if they are plain, give --format")
            return 1
        rate, samples = float(self._dial.tuning.rate or 0), first.bits // payload.sample_bits
        if not samples:
            return 1
        tail = [each for each in map(read_packet, run[1:][-SWAPPED_WITHIN:]) if isinstance(each, Data)]
        step = self._timeline.place(first, samples, rate, len(run), tail, self._dropped)
        self._dropped, self._flaw = 0, None
        if not step:
            return 1
        self.stream.describe(payload.format, self._stated.inverted != self._context.inverted)
        if step.lost:
            self.stream.lose(step.lost * payload.format.sample_bytes)
        if step.broken:
            self.stream.interrupt()
        if self._timeline.leaps >= _LEAPS_TO_WARN and not self._warned:
            self._warned = True
            log.warning("the packets' times keep jumping, which breaks the stream; if they are rough, add ?clock=host")
        if self._timed and (time_ns := first.time_ns(rate)) != NO_TIME:
            self.stream.set_time(time_ns)
        start, end = first.start, first.start + payload.bytes_of(samples)
        self.stream.extend(payload.unpacked([each[start:end] for each in run], samples))
        return len(run)
