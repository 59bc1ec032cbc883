"""Sample formats, by their SigMF names."""

import re
from dataclasses import dataclass
from functools import cache

import numpy as np

from edgeosr.errors import InputError

# Beyond this, a power would overflow float32. Larger values count as invalid, like NaN.
LARGEST_VALUE = 1e12
_NAME = re.compile(r"([cr])(?:([iu]8)(?:_[lb]e)?|(f32|f64|i16|u16|i32|u32)_([lb])e)")


@dataclass(frozen=True)
class SampleFormat:
    """A stored value v means (v - offset) * scale, where full scale is 1."""

    name: str
    dtype: np.dtype
    is_complex: bool

    @property
    def values_per_sample(self) -> int:
        return 2 if self.is_complex else 1

    @property
    def sample_bytes(self) -> int:
        return self.dtype.itemsize * self.values_per_sample

    @property
    def scale(self) -> float:
        return 1.0 if self.dtype.kind == "f" else 2.0 ** (1 - 8 * self.dtype.itemsize)

    @property
    def offset(self) -> float:
        return 1 / self.scale if self.dtype.kind == "u" else 0.0

    def values(self, data: bytes | bytearray | memoryview) -> np.ndarray:
        return np.frombuffer(data, self.dtype)

    def to_float(self, values: np.ndarray) -> np.ndarray:
        """Complex64 or float32 samples."""
        with np.errstate(over="ignore", invalid="ignore"):
            scaled = values.astype(np.float32, order="C")
        if self.offset:
            scaled -= np.float32(self.offset)
        if self.scale != 1:
            scaled *= np.float32(self.scale)
        return scaled.view(np.complex64) if self.is_complex else scaled

    def to_valid_float(self, values: np.ndarray) -> np.ndarray:
        """The same, with 0 for each invalid sample."""
        samples = self.to_float(values)
        if self.count_invalid(values):
            samples[self._invalid(values)] = 0
        return samples

    def from_float(self, samples: np.ndarray) -> np.ndarray:
        """Stored values for complex64 samples, clipped to the format. A real format keeps I alone."""
        values = samples.view(np.float32) if self.is_complex else samples.real
        if self.dtype.kind == "f":
            return values.astype(self.dtype)
        limits = np.iinfo(self.dtype)
        precise = values.astype(np.float64) if self.dtype.itemsize > 2 else values
        return np.rint(precise / self.scale + self.offset).clip(limits.min, limits.max).astype(self.dtype)

    def inverted(self, values: np.ndarray, first_sample: int) -> np.ndarray:
        """The same samples with their spectrum mirrored: I and Q change places, or odd real samples change sign."""
        if self.is_complex:
            return np.stack([values[1::2], values[::2]], -1, dtype=values.dtype).ravel()
        mirrored = values.copy()
        odd = mirrored[1 - first_sample % 2 :: 2]
        odd[:] = self.from_float(-self.to_float(odd))
        return mirrored

    def count_invalid(self, values: np.ndarray) -> int:
        """How many samples hold NaN, infinity or an absurd value."""
        if self.dtype.kind != "f" or not len(values):
            return 0
        with np.errstate(invalid="ignore"):  # Garbage holds signalling NaNs.
            return 0 if max(values.max(), -values.min()) < LARGEST_VALUE else int(self._invalid(values).sum())

    def _invalid(self, values: np.ndarray) -> np.ndarray:
        return (~(np.abs(values) < LARGEST_VALUE)).reshape(-1, self.values_per_sample).any(axis=1)


@cache
def sample_format(name: str) -> SampleFormat:
    match = _NAME.fullmatch(name.lower())
    if not match:
        raise InputError(f"{name!r} is not a sample format; use a SigMF name such as ci16_le, cu8 or cf32_le")
    kind, narrow, wide, order = match.groups()
    value = narrow or wide
    dtype = np.dtype(f"{'>' if order == 'b' else '<'}{value[0]}{int(value[1:]) // 8}")
    return SampleFormat(f"{kind}{narrow}" if narrow else name.lower(), dtype, kind == "c")


def format_of(dtype: np.dtype, is_complex: bool) -> SampleFormat:
    """The format whose values have this type."""
    order = "be" if dtype.str.startswith(">") else "le"
    return sample_format(f"{'c' if is_complex else 'r'}{dtype.kind}{8 * dtype.itemsize}_{order}")


COMPLEX_FLOAT = sample_format("cf32_le")
