"""Power in 64 sub-bands, for every 64 samples.

Many short transforms run side by side, one in each vector lane. That is over twice as fast as a library's
FFT, which works within one transform and so has little to fill its vectors with.
"""

import numpy as np

from edgeosr.dsp.compiled import aligned_zeros, compiled_in_place, inlined
from edgeosr.dsp.ring import Samples, unpack

BANDS = 64
# A frame sums two half-overlapped transforms, so it reads 96 samples and stands for the middle 64.
FRAME = 64
FRAME_READS = 96
FRAME_DELAY = 16

# Its square sums to one at half overlap, so no part of a pulse is weighted down; its skirts fall fast.
WINDOW = (np.sin(np.pi / 2 * np.sin(np.pi * (np.arange(BANDS) + 0.5) / BANDS) ** 2) / np.sqrt(BANDS)).astype(np.float32)
_TWIDDLES = np.exp(-2j * np.pi * np.arange(BANDS) / BANDS).astype(np.complex64)
_DIGITS_REVERSED = np.arange(BANDS).reshape(4, 4, 4).T.ravel()

# The work array has a row for each point: the real parts of every lane, then the imaginary parts.
# The first half of the lanes are the early transforms of _FRAMES frames, and the second half their late ones.
_FRAMES = 32
_LANES = 2 * _FRAMES
_ROW = 2 * _LANES + 16
_HALF = BANDS // 2


@inlined
def _load(values: np.ndarray, offset: complex, work: np.ndarray) -> None:
    offsets = np.float32(offset.real), np.float32(offset.imag)
    for point in range(_HALF):
        low, high = point * _ROW, (point + _HALF) * _ROW
        rising, falling = WINDOW[point], WINDOW[point + _HALF]
        for frame in range(_FRAMES):
            for part in range(2):
                at, lane = 2 * (frame * FRAME + point) + part, part * _LANES + frame
                early, middle = values[at] - offsets[part], values[at + 2 * _HALF] - offsets[part]
                work[low + lane], work[high + lane] = early * rising, middle * falling
                work[low + lane + _FRAMES] = middle * rising
                work[high + lane + _FRAMES] = (values[at + 4 * _HALF] - offsets[part]) * falling


@inlined
def _turn_and_store(work: np.ndarray, at: int, real: float, imag: float, twiddle: complex) -> None:
    work[at] = real * twiddle.real - imag * twiddle.imag
    work[at + _LANES] = real * twiddle.imag + imag * twiddle.real


@inlined
def _butterflies(work: np.ndarray, stride: int) -> None:
    """One radix-4 stage, decimating in frequency."""
    step = stride * _ROW
    for index in range(BANDS // 4):
        turn = index % stride * (BANDS // 4 // stride)
        first, second, third = _TWIDDLES[turn], _TWIDDLES[2 * turn], _TWIDDLES[3 * turn]
        rows = work[(index // stride * 4 * stride + index % stride) * _ROW :]
        for a in range(_LANES):
            b, c, d = a + step, a + 2 * step, a + 3 * step
            even_re, even_im = rows[a] + rows[c], rows[a + _LANES] + rows[c + _LANES]
            odd_re, odd_im = rows[b] + rows[d], rows[b + _LANES] + rows[d + _LANES]
            near_re, near_im = rows[a] - rows[c], rows[a + _LANES] - rows[c + _LANES]
            far_re, far_im = rows[b] - rows[d], rows[b + _LANES] - rows[d + _LANES]
            rows[a], rows[a + _LANES] = even_re + odd_re, even_im + odd_im
            _turn_and_store(rows, b, near_re + far_im, near_im - far_re, first)
            _turn_and_store(rows, c, even_re - odd_re, even_im - odd_im, second)
            _turn_and_store(rows, d, near_re - far_im, near_im + far_re, third)


@compiled_in_place
def _channelise(
    samples: Samples, start: int, offset: complex, values: np.ndarray, work: np.ndarray, powers: np.ndarray
) -> None:
    for first in range(0, len(powers), _FRAMES):
        count = min(_FRAMES, len(powers) - first)
        unpack(samples, start + first * FRAME, values[: 2 * ((count - 1) * FRAME + FRAME_READS)])
        _load(values, offset, work)
        _butterflies(work, 16)
        _butterflies(work, 4)
        _butterflies(work, 1)
        for point in range(BANDS):
            row = work[point * _ROW :]
            for frame in range(_FRAMES):
                early = row[frame] ** 2 + row[frame + _LANES] ** 2
                row[frame] = early + (row[frame + _FRAMES] ** 2 + row[frame + _FRAMES + _LANES] ** 2)
        for frame in range(count):
            power = powers[first + frame]
            for band in range(BANDS):
                power[band] = work[np.uint64(_DIGITS_REVERSED[band] * _ROW + frame)]


def whole_frames(start: int, end: int) -> int:
    return max(0, (end - start - FRAME_READS) // FRAME + 1)


class Channeliser:
    def __init__(self) -> None:
        self._values = np.zeros(2 * (_FRAMES * FRAME + FRAME_READS), np.float32)
        self._work = aligned_zeros(BANDS * _ROW)

    def band_powers(self, samples: Samples, start: int, end: int, offset: complex = 0j) -> np.ndarray:
        """[frames, BANDS] for each whole frame from `start` to `end`, less `offset`. White noise of power 1 gives 1."""
        powers = np.empty((whole_frames(start, end), BANDS), np.float32)
        _channelise(samples, start, offset, self._values, self._work, powers)
        return powers
