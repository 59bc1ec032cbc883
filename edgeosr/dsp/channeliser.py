"""Power in 64 sub-bands, for every 64 samples."""

import numpy as np
import scipy.fft

from edgeosr.dsp.compiled import compiled_in_place
from edgeosr.dsp.ring import Samples, unpack

BANDS = 64
# A frame sums two half-overlapped transforms, so it reads 96 samples and stands for the middle 64.
FRAME = 64
FRAME_READS = 96
FRAME_DELAY = 16
# Frames per pass, so that the work stays in the cache.
_PASS = 512

# Its square sums to one at half overlap, so no part of a pulse is weighted down; its skirts fall fast.
_WINDOW = np.sin(np.pi / 2 * np.sin(np.pi * (np.arange(BANDS) + 0.5) / BANDS) ** 2)
_PAIRED_WINDOW = np.repeat(_WINDOW / np.sqrt(BANDS), 2).astype(np.float32)


@compiled_in_place
def _apply_window(values: np.ndarray, window: np.ndarray, rows: np.ndarray) -> None:
    for row in range(len(rows)):
        source, target = values[row * BANDS :], rows[row]
        for i in range(2 * BANDS):
            target[i] = source[i] * window[i]


@compiled_in_place
def _sum_powers(spectra: np.ndarray, powers: np.ndarray) -> None:
    for frame in range(len(powers)):
        early, late, power = spectra[2 * frame], spectra[2 * frame + 1], powers[frame]
        for k in range(BANDS):
            i, q = 2 * k, 2 * k + 1
            power[k] = early[i] * early[i] + early[q] * early[q] + late[i] * late[i] + late[q] * late[q]


class Channeliser:
    def __init__(self) -> None:
        self._values = np.empty(2 * (_PASS * FRAME + FRAME_READS), np.float32)
        self._rows = np.empty((2 * _PASS, 2 * BANDS), np.float32)

    def band_powers(self, samples: Samples, start: int, end: int) -> np.ndarray:
        """[frames, BANDS] for each whole frame from `start` to `end`. White noise of power 1 gives 1."""
        frames = max(0, (end - start - FRAME_READS) // FRAME + 1)
        powers = np.empty((frames, BANDS), np.float32)
        for first in range(0, frames, _PASS):
            count = min(_PASS, frames - first)
            rows = self._rows[: 2 * count]
            unpack(samples, start + first * FRAME, self._values[: 2 * ((count - 1) * FRAME + FRAME_READS)])
            _apply_window(self._values, _PAIRED_WINDOW, rows)
            spectra = scipy.fft.fft(rows.view(np.complex64), overwrite_x=True)
            _sum_powers(spectra.view(np.float32), powers[first : first + count])
        return powers
