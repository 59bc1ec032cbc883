"""Times for live inputs that carry none."""

import dataclasses
import time

import numpy as np

from edgeosr.dsp.inputs import NO_TIME, Chunk, Input
from edgeosr.runtime.sources.sample_clock import SampleClock

_MOST_DRIFT_NS = 250_000_000
# No batch of pulses really spans a day, but a sender's counter may say anything.
_LONGEST_BATCH_NS = 86_400e9


class HostClock:
    """Counts samples from a reading of the host's clock, so that intervals between pulses stay exact.

    It reads the clock again after a break of unknown length, and when the count has strayed from it.
    """

    def __init__(self) -> None:
        self._clock: SampleClock | None = None

    def stamp(self, item: Input) -> Input:
        """The input with times, taking its last sample to have just arrived."""
        if isinstance(item, Chunk):
            self._clock = None if item.gap else self._clock
            clock = self._checked(item.sample, item.sample + item.count, float(item.rate))
            return dataclasses.replace(item, time_ns=clock.time_of(item.sample))
        places = item.places
        while len(untimed := np.flatnonzero(places["time_ns"] == NO_TIME)):
            rate = float(places["rate"][untimed[0]])
            rows = untimed[places["rate"][untimed] == rate]
            samples = places["sample"][rows]
            newest = int(samples[-1])
            before_ns = np.clip((newest - samples) * (1e9 / rate), -_LONGEST_BATCH_NS, _LONGEST_BATCH_NS)
            newest_ns = self._checked(int(samples[0]), newest, rate).time_of(newest)
            places["time_ns"][rows] = newest_ns - np.rint(before_ns).astype(np.int64)
        return item

    def _checked(self, first: int, newest: int, rate: float) -> SampleClock:
        now, clock = time.time_ns(), self._clock and self._clock.continued(first, rate)
        if not clock or abs(clock.time_of(newest) - now) > _MOST_DRIFT_NS:
            clock = SampleClock(newest, now, rate)
        self._clock = clock
        return clock
