"""The recent samples, in their wire type."""

from typing import NamedTuple

import numpy as np

from edgeosr.dsp.compiled import compiled_in_place
from edgeosr.dsp.formats import COMPLEX_FLOAT, LARGEST_VALUE, SampleFormat


class Samples(NamedTuple):
    """Interleaved I and Q values; the first pair is sample number `base`."""

    values: np.ndarray
    base: int
    offset: float
    scale: float


class Ring:
    """Keeps at least `history` samples before the latest write, in one piece so that loops need not wrap."""

    def __init__(self, history: int) -> None:
        self._history = history
        self._values = np.empty(0, np.float32)
        self.restart(COMPLEX_FLOAT)

    def restart(self, sample_format: SampleFormat) -> None:
        self.format = sample_format
        # Compiled loops read only native byte order, and float32 is all the precision that they keep.
        native = sample_format.dtype.newbyteorder("=")
        if (dtype := np.dtype(np.float32) if native.kind == "f" else native) != self._values.dtype:
            self._values = np.empty(0, dtype)
        self._base = self.end = 0

    def write(self, values: np.ndarray) -> None:
        used = 2 * (self.end - self._base)
        if used + len(values) > len(self._values):
            kept = self._values[max(0, used - 2 * self._history) : used]
            if (needed := 2 * self._history + len(values)) > len(self._values) // 2:
                self._values = np.empty(2 * needed, self._values.dtype)
            used = len(kept)
            self._values[:used] = kept
            self._base = self.end - used // 2
        with np.errstate(over="ignore", invalid="ignore"):
            self._values[used : used + len(values)] = values
        self.end += len(values) // 2

    @property
    def samples(self) -> Samples:
        held = self._values[: 2 * (self.end - self._base)]
        return Samples(held, self._base, self.format.offset, self.format.scale)


@compiled_in_place
def unpack(samples: Samples, start: int, out: np.ndarray) -> int:
    """Fill `out` with float I and Q from sample `start` on. Invalid values become 0; returns their number."""
    source = samples.values[2 * (start - samples.base) :]
    offset, scale = np.float32(samples.offset), np.float32(samples.scale)
    invalid = 0
    for i in range(len(out)):
        value = (np.float32(source[i]) - offset) * scale
        valid = abs(value) < np.float32(LARGEST_VALUE)
        out[i] = value if valid else np.float32(0)
        invalid += not valid
    return invalid
