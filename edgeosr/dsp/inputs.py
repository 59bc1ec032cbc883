"""What a source delivers: a chunk of a stream, or pulses that are already cut."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from edgeosr.dsp.cuts import MARGIN
from edgeosr.dsp.formats import SampleFormat

NO_TIME = np.iinfo(np.int64).min
RATES = (1.0, 1e12)


@dataclass(frozen=True, slots=True)
class Chunk:
    """Consecutive samples. `sample` and `time_ns` are those of the first; `gap` marks a break before it.

    A jump in `sample`, or a new format, rate or frequency, is a break too.
    """

    values: np.ndarray
    format: SampleFormat
    sample: int
    rate: float
    frequency: float = 0.0
    time_ns: int = NO_TIME
    gap: bool = False

    @property
    def count(self) -> int:
        return len(self.values) // self.format.values_per_sample


# `first`, `start` and `last` are positions in `CutPulses.values`; the margins run from first to last.
# `sample` and `time_ns` place the pulse's start in its stream.
PULSE_PLACE = np.dtype(
    [
        *((name, "i8") for name in ("first", "start", "count", "last", "sample", "time_ns")),
        *((name, "f8") for name in ("rate", "frequency", "noise")),
        ("exact", "?"),
        ("overlapped", "?"),
    ]
)


@dataclass(frozen=True, slots=True)
class CutPulses:
    values: np.ndarray
    format: SampleFormat
    places: np.ndarray


Input = Chunk | CutPulses


def annotated_places(starts: np.ndarray, counts: np.ndarray, first: int, last: int, rate: float) -> np.ndarray:
    """Exact places for pulses in time order, with margins that stop at their neighbours and at the limits."""
    places = np.zeros(len(starts), PULSE_PLACE)
    ends = starts + counts
    places["start"], places["count"], places["sample"] = starts, counts, starts
    previous_ends = np.maximum.accumulate(np.append(first, ends[:-1]))
    places["first"] = np.clip(previous_ends, starts - MARGIN, starts)
    places["last"] = np.clip(np.append(starts[1:], last), ends, np.minimum(ends + MARGIN, np.maximum(ends, last)))
    places["overlapped"] = (previous_ends > starts) | (np.append(starts[1:], ends[-1]) < ends)
    places["time_ns"], places["rate"], places["noise"], places["exact"] = NO_TIME, rate, np.nan, True
    return places


def joined(tables: list[np.ndarray]) -> np.ndarray:
    """Structured arrays of one type, end to end. NumPy's own way compares their fields in Python."""
    return np.frombuffer(bytearray().join(each.tobytes() for each in tables), tables[0].dtype)


def merged(items: list[Input]) -> Iterator[Input]:
    """The same inputs, with those that follow on from each other made into one."""
    first = 0
    for end in range(1, len(items) + 1):
        if end == len(items) or not _follows(items[end - 1], items[end]):
            yield items[first] if end == first + 1 else _as_one(items[first:end])
            first = end


def _follows(before: Input, after: Input) -> bool:
    if not (isinstance(before, Chunk) and isinstance(after, Chunk)):
        # Real pulses are made complex as one array, in which a neighbour's length would move their samples.
        return type(before) is type(after) and before.format is after.format and after.format.is_complex
    untimed = before.time_ns == after.time_ns == NO_TIME
    return (
        (before.format, before.rate, before.frequency) == (after.format, after.rate, after.frequency)
        and (after.sample, after.gap) == (before.sample + before.count, False)
        and (untimed or abs(after.time_ns - before.time_ns - before.count * 1e9 / before.rate) <= 1)
    )


def _as_one(items: list[Any]) -> Input:
    values = np.concatenate([each.values for each in items], dtype=items[0].values.dtype)
    if isinstance(items[0], Chunk):
        return replace(items[0], values=values)
    places = joined([each.places for each in items])
    lengths = [len(each.values) // 2 for each in items]
    offsets = np.repeat(np.cumsum(lengths) - lengths, [len(each.places) for each in items])
    for column in ("first", "start", "last"):
        places[column] += offsets
    return replace(items[0], values=values, places=places)


def later(time_ns: int | np.ndarray, samples: int | np.ndarray, rate: float | np.ndarray) -> np.ndarray:
    """The time `samples` after `time_ns`, which may be NO_TIME."""
    return np.where(time_ns == NO_TIME, NO_TIME, time_ns + np.rint(samples * 1e9 / rate).astype(np.int64))
