"""Gathering a stream's samples into chunks, each in its right place."""

from collections.abc import Iterable

from edgeosr.dsp.formats import SampleFormat
from edgeosr.dsp.inputs import NO_TIME, Chunk, Input
from edgeosr.runtime.counters import Counters
from edgeosr.runtime.sources.dial import Dial
from edgeosr.runtime.sources.sample_clock import SampleClock

# Timestamps are rounded, so the count of samples is trusted until they disagree with it by more than either of these.
_SLACK_SAMPLES, _SLACK_NS = 2, 2000
# Only absurd packets could take a stream so far, and its counter must fit 64 bits.
_MOST_BYTES = 1 << 61


class SampleStream:
    """Takes bare bytes. A sample may be split between two reads or datagrams."""

    def __init__(self, sample_format: SampleFormat, dial: Dial, counters: Counters, inverted: bool = False) -> None:
        self.format, self._inverted, self._dial, self._counters = sample_format, inverted, dial, counters
        self._tuning = dial.tuning
        self._parts: list[bytes | bytearray | memoryview] = []
        self._ready: list[Input] = []
        self._position = 0  # In bytes, of the first part.
        self._clock: SampleClock | None = None
        self._broken = False

    def add(self, data: bytes | memoryview) -> None:
        self.extend([data])

    def extend(self, parts: Iterable[bytes | memoryview]) -> None:
        self._follow_dial()
        self._parts += parts

    def add_datagrams(self, datagrams: list[memoryview], dropped: int) -> None:
        if dropped:
            self.lose(dropped * max(map(len, datagrams)))
        self.extend(datagrams)

    def lose(self, count: int) -> None:
        """This many bytes went missing here."""
        if self._position + count > _MOST_BYTES:
            self.interrupt()
            return
        self._gather()
        size = self.format.sample_bytes
        resumed = self._position + sum(map(len, self._parts)) + count
        self._counters.samples_lost += -(-resumed // size) + -self._position // size
        self._position, self._parts = resumed, []

    def interrupt(self) -> None:
        """A break of unknown length, after which the next byte begins a sample."""
        self._gather()
        self._counters.bytes_skipped += sum(map(len, self._parts))
        self._position += -self._position % self.format.sample_bytes
        self._parts, self._clock, self._broken = [], None, True

    def skip(self, count: int) -> None:
        """At the start or after a break: this many bytes come before the next sample."""
        self._position -= count
        self._counters.bytes_skipped += count

    def describe(self, sample_format: SampleFormat, inverted: bool) -> None:
        """The samples from here on."""
        if sample_format is not self.format or inverted != self._inverted:
            self.interrupt()
            self._position = self._position // self.format.sample_bytes * sample_format.sample_bytes
            self.format, self._inverted = sample_format, inverted

    def set_time(self, time_ns: int) -> None:
        """That of the next sample."""
        if not self._clock or self.samples_until(time_ns):
            self._follow_dial()
            self._gather()
            self._clock = SampleClock(self._next_sample(), time_ns, self._rate)

    def samples_until(self, time_ns: int) -> int:
        """How many more samples would bring the stream to this time; 0 if it is about there, or has no clock."""
        self._follow_dial()
        ahead_ns = time_ns - self._clock.time_of(self._next_sample()) if self._clock else 0
        samples = round(ahead_ns * self._rate / 1e9)
        return samples if abs(samples) > _SLACK_SAMPLES and abs(ahead_ns) > _SLACK_NS else 0

    def take(self, ending: bool = False) -> list[Input]:
        self.interrupt() if ending else self._gather()
        ready, self._ready = self._ready, []
        return ready

    @property
    def _rate(self) -> float:
        assert self._tuning.rate, "samples are added only once their rate is known"
        return float(self._tuning.rate)

    def _next_sample(self) -> int:
        return (self._position + sum(map(len, self._parts))) // self.format.sample_bytes

    def _follow_dial(self) -> None:
        if (tuning := self._dial.tuning) != self._tuning:
            self._gather()
            self._tuning = tuning
            self._clock = self._clock and self._clock.continued(self._next_sample(), self._rate)

    def _gather(self) -> None:
        data, size = bytearray().join(self._parts), self.format.sample_bytes
        start = min(-self._position % size, len(data))
        end = start + (len(data) - start) // size * size
        if end > start:
            values = self.format.values(data[start:end] if start else memoryview(data)[:end])
            sample = (self._position + start) // size
            values = self.format.inverted(values, sample) if self._inverted else values
            time_ns = self._clock.time_of(sample) if self._clock else NO_TIME
            frequency = self._tuning.frequency or 0.0
            self._ready.append(Chunk(values, self.format, sample, self._rate, frequency, time_ns, self._broken))
            self._broken = False
        self._position, self._parts = self._position + end, [data[end:]] if end < len(data) else []
