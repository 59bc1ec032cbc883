"""Times for live inputs that carry none."""

import dataclasses
import time

import numpy as np

from edgeosr.dsp.inputs import NO_TIME, Chunk, Input

_MOST_DRIFT_NS = 250_000_000


class HostClock:
    """Counts samples from a reading of the host's clock, so that intervals between pulses stay exact."""

    def __init__(self) -> None:
        self._anchor = (0, 0)

    def stamp(self, item: Input) -> Input:
        """The input with times, taking its last sample to have just arrived."""
        if isinstance(item, Chunk):
            return dataclasses.replace(item, time_ns=self._time_of(item.sample, item.sample + item.count, item.rate))
        for row in np.flatnonzero(item.places["time_ns"] == NO_TIME):
            sample, rate = int(item.places["sample"][row]), float(item.places["rate"][row])
            item.places["time_ns"][row] = self._time_of(sample, sample, rate)
        return item

    def _time_of(self, sample: int, newest: int, rate: float) -> int:
        now = time.time_ns()
        if abs(self._anchor[1] + (newest - self._anchor[0]) * 1e9 / rate - now) > _MOST_DRIFT_NS:
            self._anchor = (newest, now)
        return self._anchor[1] + round((sample - self._anchor[0]) * 1e9 / rate)
