"""Real samples to complex ones at half the rate, centred on a quarter of it."""

import numpy as np

from edgeosr.dsp.formats import LARGEST_VALUE

_REACH = 16
# The odd taps of a half-band low-pass. Its even taps are zero but for the middle one.
_TAPS = (np.sinc(np.arange(-_REACH, _REACH) + 0.5) * np.kaiser(2 * _REACH, 6.0)).astype(np.float32)


class Downconverter:
    """Output sample m stands for input sample 2m, and a real sine becomes a tone of the same amplitude."""

    def __init__(self) -> None:
        self._held = np.zeros(2 * _REACH, np.float32)
        self._made = 0

    def convert(self, samples: np.ndarray, ending: bool = False) -> np.ndarray:
        """Interleaved I and Q. The last few outputs wait for more input unless it is `ending`."""
        valid = np.where(np.abs(samples) < LARGEST_VALUE, samples, np.float32(np.nan))
        held = np.concatenate([self._held, valid, np.zeros(2 * _REACH if ending else 0, np.float32)])
        count = max(0, (len(held) - 4 * _REACH + 1) // 2)
        values = np.empty(2 * count, np.float32)
        if count:
            signs = (1 - 2 * ((self._made + np.arange(count + 2 * _REACH - 1)) & 1)).astype(np.float32)
            values[0::2] = held[2 * _REACH :: 2][:count] * signs[:count]
            values[1::2] = -np.convolve(held[1::2][: len(signs)] * signs, _TAPS, "valid")
        self._held, self._made = held[2 * count :], self._made + count
        return values
