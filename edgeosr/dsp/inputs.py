"""What a source delivers: a chunk of a stream, or pulses that are already cut."""

from dataclasses import dataclass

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


def later(time_ns: int | np.ndarray, samples: int | np.ndarray, rate: float | np.ndarray) -> np.ndarray:
    """The time `samples` after `time_ns`, which may be NO_TIME."""
    return np.where(time_ns == NO_TIME, NO_TIME, time_ns + np.rint(samples * 1e9 / rate).astype(np.int64))
