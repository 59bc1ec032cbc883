"""The recent samples, in their wire type."""

from functools import cache
from typing import NamedTuple

import numpy as np

from edgeosr.dsp.compiled import compiled_in_place
from edgeosr.dsp.formats import LARGEST_VALUE, SampleFormat

# The types that are held as they come. Any other is rare, and is held as float32.
_HELD = [np.dtype(kind) for kind in (np.int16, np.uint8, np.int8, np.float32)]
INT16, UINT8, INT8, FLOAT32 = range(len(_HELD))


class Samples(NamedTuple):
    """The bytes of interleaved I and Q values, from sample number `base` on.

    They are bytes, with their type beside them, so that each loop is compiled once for every format.
    """

    data: np.ndarray
    kind: int
    base: int
    offset: float
    scale: float


@cache
def held_kind(sample_format: SampleFormat) -> int:
    native = sample_format.dtype.newbyteorder("=")
    return _HELD.index(native) if native in _HELD else FLOAT32


def as_samples(values: np.ndarray, sample_format: SampleFormat, base: int = 0) -> Samples:
    kind = held_kind(sample_format)
    if values.dtype != _HELD[kind] or not values.flags.carray:
        with np.errstate(over="ignore", invalid="ignore"):
            values = np.array(values, _HELD[kind], order="C")
    return Samples(values.view(np.uint8), kind, base, sample_format.offset, sample_format.scale)


class Ring:
    """Keeps at least `history` samples before the latest write, in one piece so that loops need not wrap.

    Nothing is overwritten, so another thread may go on reading an earlier `samples`.
    """

    def __init__(self, sample_format: SampleFormat, history: int) -> None:
        self._format, self._history = sample_format, history
        self._values = np.empty(0, _HELD[held_kind(sample_format)])
        self._base = self.end = 0
        self.samples = as_samples(self._values, sample_format)

    def write(self, values: np.ndarray) -> None:
        used = 2 * (self.end - self._base)
        if used + len(values) > len(self._values):
            kept = self._values[max(0, used - 2 * self._history) : used]
            used = len(kept)
            # Room for more writes before the history has to move again.
            self._values = np.empty(2 * (used + len(values)), self._values.dtype)
            self._values[:used] = kept
            self._base = self.end - used // 2
        with np.errstate(over="ignore", invalid="ignore"):
            self._values[used : used + len(values)] = values
        self.end += len(values) // 2
        self.samples = as_samples(self._values[: used + len(values)], self._format, self._base)


@compiled_in_place
def unpack(samples: Samples, start: int, out: np.ndarray) -> int:
    """Fill `out` with float I and Q from sample `start` on. Invalid values become 0; returns their number."""
    first, data = 2 * (start - samples.base), samples.data
    offset, scale = np.float32(samples.offset), np.float32(samples.scale)
    invalid = 0
    if samples.kind == INT16:
        words = data[2 * first :].view(np.int16)
        for i in range(len(out)):
            out[i] = np.float32(words[i]) * scale
    elif samples.kind == FLOAT32:
        floats = data[4 * first :].view(np.float32)
        for i in range(len(out)):
            value = (floats[i] - offset) * scale
            valid = abs(value) < np.float32(LARGEST_VALUE)
            out[i] = value if valid else np.float32(0)
            invalid += not valid
    else:
        # Flipping the top bit turns a signed byte into an unsigned one.
        octets, flip = data[first:], np.uint8(128 if samples.kind == INT8 else 0)
        for i in range(len(out)):
            out[i] = (np.float32(np.uint8(octets[i] ^ flip)) - np.float32(128)) * scale
    return invalid
