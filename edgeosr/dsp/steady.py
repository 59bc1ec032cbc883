"""Signals that go on and on. They become part of the floor, so that they hide no pulse."""

import math

import numpy as np

from edgeosr.dsp.channeliser import BANDS
from edgeosr.dsp.compiled import compiled, variable
from edgeosr.dsp.floor import FRAMES, POWER
from edgeosr.dsp.outline import History, erase, mean_spectrum

ONSET_FRAMES = 3
# A change of the DC offset is told from a pulse after this long, and spreads over this many bands each way.
OFFSET_FRAMES, _OFFSET_BANDS = 19, 4
_GAIN_ERROR = 0.04
_STEADY_FRAMES = 8


@compiled
def is_at_centre(spectrum: np.ndarray) -> bool:
    """Whether the strongest signal is a tone at the very centre of the band."""
    for k in range(1, BANDS):
        if 2 * spectrum[k] > spectrum[0] + 1:
            return False
    return abs(spectrum[1] - spectrum[-1]) < 0.1 * spectrum[0] + 0.5


@compiled
def absorb(history: History, first: int, last: int, whitened: int, low: int, width: int) -> bool:
    """Make whatever never paused from `first` to `last` part of the floor. Returns whether there was any."""
    ratios, floor, wrap = history.ratios, history.floor, len(history.levels) - 1
    stretches = (last - first + 1) // _STEADY_FRAMES
    found = False
    for band in range(low, low + width):
        k = band % BANDS
        means = np.zeros(stretches)
        lowest = np.inf
        for stretch in range(stretches):
            for frame in range(first + stretch * _STEADY_FRAMES, first + (stretch + 1) * _STEADY_FRAMES):
                means[stretch] += ratios[frame & wrap, k] / _STEADY_FRAMES
            lowest = min(lowest, means[stretch])
        total = count = 0.0
        for mean in means:
            if mean <= 8 * lowest:  # Anything louder is a pulse on top.
                total, count = total + mean, count + 1
        if count > stretches / 2 and total > 1.15 * count:
            found = True
            floor[POWER + k] *= total / count
            floor[FRAMES + k] = count
            for frame in range(first, whitened):
                ratios[frame & wrap, k] /= total / count
    return found


@compiled
def absorb_offset(history: History, first: int, last: int, whitened: int, offset_power: float) -> bool:
    """If what came on at `first` is what the DC offset would gain as the noise rose or fell, absorb it and say so."""
    settled, wrap = first + ONSET_FRAMES, len(history.levels) - 1
    spectrum = mean_spectrum(history, settled, last, False)
    if not is_at_centre(spectrum):
        return False
    level = elsewhere = 0.0
    for frame in range(settled, last + 1):
        level += history.levels[frame & wrap] / (last + 1 - settled)
    for k in range(_OFFSET_BANDS + 1, BANDS - _OFFSET_BANDS):
        elsewhere += (1 + spectrum[k]) / (BANDS - 2 * _OFFSET_BANDS - 1)
    gain = math.sqrt(level * elsewhere / history.levels[(first - ONSET_FRAMES) & wrap])
    if not spectrum[0] * level < 4 * BANDS * offset_power * max(abs(gain - 1) - _GAIN_ERROR, 0.0) ** 2:
        return False
    low, width = variable(-_OFFSET_BANDS), variable(2 * _OFFSET_BANDS + 1)
    absorb(history, settled, last, whitened, low, width)
    for k in range(low, low + width):  # The whole floor has yet to follow a fall, and these bands must not.
        history.floor[POWER + k % BANDS] /= min(max(elsewhere, 1e-6), 1.0)
    return erase(history, first, whitened - 1, low, width)
