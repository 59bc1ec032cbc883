"""Power in 64 sub-bands, for every 64 samples."""

import numpy as np

from edgeosr.dsp.compiled import aligned_zeros, compiled_in_place, inlined
from edgeosr.dsp.lanes import LANES, POINTS, ROW, ROW_OF, transform_lanes
from edgeosr.dsp.ring import Samples, unpack

BANDS = POINTS
# A frame sums two half-overlapped transforms, so it reads 96 samples and stands for the middle 64.
FRAME = 64
FRAME_READS = 96
FRAME_DELAY = 16

# Its square sums to one at half overlap, so no part of a pulse is weighted down; its skirts fall fast.
WINDOW = (np.sin(np.pi / 2 * np.sin(np.pi * (np.arange(BANDS) + 0.5) / BANDS) ** 2) / np.sqrt(BANDS)).astype(np.float32)

# The first half of the lanes are the early transforms of _FRAMES frames, and the second half their late ones.
_FRAMES = LANES // 2
_HALF = BANDS // 2


@inlined
def _load(values: np.ndarray, offset: complex, work: np.ndarray) -> None:
    offsets = np.float32(offset.real), np.float32(offset.imag)
    for point in range(_HALF):
        low, high = point * ROW, (point + _HALF) * ROW
        rising, falling = WINDOW[point], WINDOW[point + _HALF]
        for frame in range(_FRAMES):
            for part in range(2):
                at, lane = 2 * (frame * FRAME + point) + part, part * LANES + frame
                early, middle = values[at] - offsets[part], values[at + 2 * _HALF] - offsets[part]
                work[low + lane], work[high + lane] = early * rising, middle * falling
                work[low + lane + _FRAMES] = middle * rising
                work[high + lane + _FRAMES] = (values[at + 4 * _HALF] - offsets[part]) * falling


@compiled_in_place
def _channelise(
    samples: Samples, start: int, offset: complex, values: np.ndarray, work: np.ndarray, powers: np.ndarray
) -> None:
    for first in range(0, len(powers), _FRAMES):
        count = min(_FRAMES, len(powers) - first)
        unpack(samples, start + first * FRAME, values[: 2 * ((count - 1) * FRAME + FRAME_READS)])
        _load(values, offset, work)
        transform_lanes(work)
        for point in range(BANDS):
            row = work[point * ROW :]
            for frame in range(_FRAMES):
                early = row[frame] ** 2 + row[frame + LANES] ** 2
                row[frame] = early + (row[frame + _FRAMES] ** 2 + row[frame + _FRAMES + LANES] ** 2)
        for frame in range(count):
            power = powers[first + frame]
            for band in range(0, BANDS, 16):  # In runs short enough to be unrolled, with their rows known.
                row = work[ROW_OF[band] * ROW + frame :]
                for step in range(16):
                    power[band + step] = row[ROW_OF[step] * ROW]


def whole_frames(start: int, end: int) -> int:
    return max(0, (end - start - FRAME_READS) // FRAME + 1)


class Channeliser:
    def __init__(self) -> None:
        self._values = np.zeros(2 * (_FRAMES * FRAME + FRAME_READS), np.float32)
        self._work = aligned_zeros(BANDS * ROW)

    def band_powers(self, samples: Samples, start: int, end: int, offset: complex = 0j) -> np.ndarray:
        """[frames, BANDS] for each whole frame from `start` to `end`, less `offset`. White noise of power 1 gives 1."""
        powers = np.empty((whole_frames(start, end), BANDS), np.float32)
        _channelise(samples, start, offset, self._values, self._work, powers)
        return powers
