"""The recent samples, in their wire type."""

from typing import NamedTuple

import numpy as np

from edgeosr.dsp.compiled import compiled_in_place
from edgeosr.dsp.formats import COMPLEX_FLOAT, LARGEST_VALUE, SampleFormat

# The types that are held as they come. Any other is rare, and is held as float32.
_HELD = [np.dtype(kind) for kind in (np.int16, np.uint8, np.int8, np.float32)]
_INT16, _UINT8, _INT8, _FLOAT32 = range(len(_HELD))


class Samples(NamedTuple):
    """The bytes of interleaved I and Q values, from sample number `base` on.

    They are bytes, with their type beside them, so that each loop is compiled once for every format.
    """

    data: np.ndarray
    kind: int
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
        self._format = sample_format
        native = sample_format.dtype.newbyteorder("=")
        self._kind = _HELD.index(native) if native in _HELD else _FLOAT32
        if self._values.dtype != _HELD[self._kind]:
            self._values = np.empty(0, _HELD[self._kind])
        self._base = self.end = 0

    def write(self, values: np.ndarray) -> None:
        used = 2 * (self.end - self._base)
        if used + len(values) > len(self._values):
            kept = self._values[max(0, used - 2 * self._history) : used]
            # Room for several writes between one move of the history and the next.
            if (needed := 2 * self._history + len(values)) > len(self._values) // 2:
                self._values = np.empty(3 * needed, self._values.dtype)
            used = len(kept)
            self._values[:used] = kept
            self._base = self.end - used // 2
        with np.errstate(over="ignore", invalid="ignore"):
            self._values[used : used + len(values)] = values
        self.end += len(values) // 2

    @property
    def samples(self) -> Samples:
        held = self._values[: 2 * (self.end - self._base)].view(np.uint8)
        return Samples(held, self._kind, self._base, self._format.offset, self._format.scale)


@compiled_in_place
def unpack(samples: Samples, start: int, out: np.ndarray) -> int:
    """Fill `out` with float I and Q from sample `start` on. Invalid values become 0; returns their number."""
    first, data = 2 * (start - samples.base), samples.data
    offset, scale = np.float32(samples.offset), np.float32(samples.scale)
    invalid = 0
    if samples.kind == _INT16:
        words = data[2 * first :].view(np.int16)
        for i in range(len(out)):
            out[i] = np.float32(words[i]) * scale
    elif samples.kind == _FLOAT32:
        floats = data[4 * first :].view(np.float32)
        for i in range(len(out)):
            value = (floats[i] - offset) * scale
            valid = abs(value) < np.float32(LARGEST_VALUE)
            out[i] = value if valid else np.float32(0)
            invalid += not valid
    else:
        # Flipping the top bit turns a signed byte into an unsigned one.
        octets, flip = data[first:], np.uint8(128 if samples.kind == _INT8 else 0)
        for i in range(len(out)):
            out[i] = (np.float32(np.uint8(octets[i] ^ flip)) - np.float32(128)) * scale
    return invalid
