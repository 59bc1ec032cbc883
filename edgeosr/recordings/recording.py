"""A file of samples, with whatever is known about them."""

import logging
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

import numpy as np

from edgeosr.dsp.formats import SampleFormat
from edgeosr.dsp.inputs import NO_TIME, RATES, Chunk, CutPulses, annotated_places, later
from edgeosr.dsp.settings import MAX_PULSE_SAMPLES
from edgeosr.errors import InputError
from edgeosr.recordings.stores import FileRuns, Store, spare_bytes_of

log = logging.getLogger(__name__)

CHUNK_SAMPLES, _CHUNK_BYTES = 1 << 19, 2 << 20
_PULSES_PER_READ = 1024

# `label` indexes the recording's labels, or is -1.
ANNOTATION = np.dtype([("start", "i8"), ("count", "i8"), ("label", "i4"), ("snr_db", "f4")])


class Capture(NamedTuple):
    """A stretch with one tuning and one clock. `gap` says that it does not follow on from the one before.

    `lost` counts all the stream's samples before it that the file lacks, where reports are to count them too.
    """

    start: int
    frequency: float | None = None
    time_ns: int = NO_TIME
    lost: int = 0
    gap: bool = False


def rate_of_interval(seconds: float) -> float | None:
    """None if it is no sample rate. The rounding undoes that of the interval, so that 2e-7 gives 5e6."""
    return float(f"{1 / seconds:.15g}") if 1 / RATES[1] <= seconds <= 1 / RATES[0] else None


@dataclass(frozen=True)
class Recording:
    """Samples are read a piece at a time, so a file may be larger than memory. `path` is the file that holds them."""

    path: Path
    format: SampleFormat
    rate: float | None
    captures: list[Capture]
    annotations: np.ndarray = field(default_factory=lambda: np.zeros(0, ANNOTATION))
    labels: list[str] = field(default_factory=list)
    store: Store = field(kw_only=True)

    @cached_property
    def sample_count(self) -> int:
        if spare := self.spare_bytes:
            log.warning("%s is cut short: skipped its last %d bytes, which are not a whole sample", self.path, spare)
        return self.store.count

    @property
    def spare_bytes(self) -> int:
        """Those that are left over after the last whole sample."""
        return spare_bytes_of(self.store)

    @property
    def byte_offset(self) -> int | None:
        """Where the samples begin in `path`, if they lie there as one plain run of `format`."""
        return self.store.byte_offset if isinstance(self.store, FileRuns) else None

    @cached_property
    def pulses(self) -> np.ndarray:
        """The annotations that lie whole within the samples, in time order."""
        every = self.annotations
        usable = every[(every["count"] > 0) & (every["start"] + every["count"] <= self.sample_count)]
        if skipped := len(every) - len(usable):
            log.warning(
                "%s: skipped %d of %d annotations that are empty or reach past its last sample; is it cut short?",
                *(self.path, skipped, len(every)),
            )
        return usable[np.argsort(usable["start"], kind="stable")]

    def required_rate(self) -> float:
        if self.rate is None:
            raise InputError(f"{self.path} does not state its sample rate; give --rate, such as 50e6")
        return self.rate

    def read(self, start: int, end: int) -> np.ndarray:
        """The stored values of these samples."""
        return self.store.read(int(start), int(end))

    def stretches(self) -> Iterator[tuple[Capture, int]]:
        """Each capture that holds samples, with its end."""
        ends = [*(capture.start for capture in self.captures[1:]), self.sample_count]
        for capture, end in zip(self.captures, ends, strict=True):
            if capture.start < min(end, self.sample_count):
                yield capture, min(end, self.sample_count)

    def chunks(self) -> Iterator[Chunk]:
        rate, size = self.required_rate(), min(CHUNK_SAMPLES, _CHUNK_BYTES // self.format.sample_bytes)
        for capture, end in self.stretches():
            for start in range(capture.start, end, size):
                values = self.read(start, min(start + size, end))
                time_ns = int(later(capture.time_ns, start - capture.start, rate))
                # A capture with a time of its own need not follow on from the one before.
                gap = start == capture.start and (capture.gap or capture.time_ns != NO_TIME)
                yield Chunk(values, self.format, start + capture.lost, rate, capture.frequency or 0.0, time_ns, gap)

    def annotated(self) -> Iterator[CutPulses]:
        """The annotated pulses with their margins, in the order of `pulses`."""
        rate = self.required_rate()
        if not len(self.pulses):
            return
        # An annotation may span a whole file. Any model truncates a pulse well before this.
        counts = np.minimum(self.pulses["count"], 2 * MAX_PULSE_SAMPLES + 2)
        places = annotated_places(self.pulses["start"], counts, 0, self.sample_count, rate)
        starts, frequencies, times, lost, _ = (np.array(column) for column in zip(*self.captures, strict=True))
        capture = np.searchsorted(starts, places["start"], side="right") - 1
        places["sample"] += lost[capture]
        places["frequency"] = np.nan_to_num(frequencies.astype(float))[capture]
        places["time_ns"] = later(times[capture], places["start"] - starts[capture], rate)
        while len(places):
            first = places["first"][0]
            count = max(1, int(np.searchsorted(places["start"][:_PULSES_PER_READ], first + CHUNK_SAMPLES)))
            batch, places = places[:count].copy(), places[count:]
            first = batch["first"].min()
            values = self.read(first, batch["last"].max())
            for column in ("first", "start", "last"):
                batch[column] -= first
            yield CutPulses(values, self.format, batch)
