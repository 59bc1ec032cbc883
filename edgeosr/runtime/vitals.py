"""The last few seconds of a live daemon: how fast samples came, how many were clipped, and how late reports were."""

import time
from collections import deque

import numpy as np

from edgeosr.dsp.inputs import Input
from edgeosr.wire.status import Health

_WINDOW_S = 10.0
# Clipping is estimated from the start of one input in each stretch of time.
_LOOK_EVERY_S, _LOOKED_AT_VALUES = 0.02, 1 << 13
# Converters of 8 bits, and of 12 in 16, stop this close to full scale.
_FULL_SCALE = {True: 0.99, False: 0.999}


def _recent(rows: deque[tuple], columns: int) -> np.ndarray:
    table = np.array(rows.copy(), float).reshape(-1, columns)
    return table[table[:, 0] > time.monotonic() - _WINDOW_S]


class Vitals:
    """One thread notes inputs and one notes reports. Any may read."""

    def __init__(self) -> None:
        self._samples, self._next_look = 0, 0.0
        self._looks: deque[tuple] = deque(maxlen=round(_WINDOW_S / _LOOK_EVERY_S) + 1)
        self._batches: deque[tuple] = deque(maxlen=2000)

    def note_input(self, item: Input, samples: int, now: float) -> None:
        self._samples += samples
        if now >= self._next_look:
            values = item.format.to_float(item.values[:_LOOKED_AT_VALUES]).view(np.float32)
            loud = np.abs(values) >= _FULL_SCALE[item.format.dtype.itemsize == 1]
            # Floats may pass 1 unharmed.
            clipped = np.count_nonzero(loud) if np.abs(values).max(initial=0) <= 1.00001 else 0
            self._looks.append((now, self._samples, clipped, len(values)))
            self._next_look = now + _LOOK_EVERY_S

    def note_reports(self, count: int, arrived: float) -> None:
        now = time.monotonic()
        self._batches.append((now, now - arrived, count))

    def health(self) -> Health:
        times, samples, clipped, looked_at = _recent(self._looks, 4).T
        _, delays, counts = _recent(self._batches, 3).T
        rate = (self._samples - samples[0]) / max(time.monotonic() - times[0], _LOOK_EVERY_S) if len(times) else 0
        latency = None
        if counts.sum():
            order = np.argsort(delays)
            latency = round(1e3 * float(delays[order][np.cumsum(counts[order]) >= 0.99 * counts.sum()][0]), 2)
        return Health(float(f"{rate:.4g}"), float(f"{clipped.sum() / max(looked_at.sum(), 1):.3g}"), latency)
