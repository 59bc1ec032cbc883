"""Signals that go on and on. They become part of the floor, so that they hide no pulse."""

import math

import numpy as np

from edgeosr.dsp.channeliser import BANDS
from edgeosr.dsp.compiled import compiled
from edgeosr.dsp.floor import FRAMES, POWER
from edgeosr.dsp.outline import History, mean_spectrum

ONSET_FRAMES = 3
# A change of the DC offset is told from a pulse after this long, and spreads over this many bands each way.
OFFSET_FRAMES, OFFSET_BANDS = 19, 4
_STEADY_FRAMES = 8


@compiled
def is_at_centre(spectrum: np.ndarray) -> bool:
    """Whether the strongest signal is a tone at the very centre of the band."""
    for k in range(1, BANDS):
        if 2 * spectrum[k] > spectrum[0] + 1:
            return False
    return abs(spectrum[1] - spectrum[-1]) < 0.1 * spectrum[0] + 0.5


@compiled
def offset_has_stepped(history: History, first: int, last: int, offset_power: float) -> bool:
    """Whether what came on at `first` is no more than the DC offset would gain as the noise rose or fell."""
    spectrum, wrap = mean_spectrum(history, first + ONSET_FRAMES, last, False), len(history.levels) - 1
    if not is_at_centre(spectrum):
        return False
    level = elsewhere = 0.0
    for frame in range(first + ONSET_FRAMES, last + 1):
        level += history.levels[frame & wrap] / (last + 1 - first - ONSET_FRAMES)
    for k in range(OFFSET_BANDS + 1, BANDS - OFFSET_BANDS):
        elsewhere += (1 + spectrum[k]) / (BANDS - 2 * OFFSET_BANDS - 1)
    gain = math.sqrt(level * elsewhere / history.levels[(first - ONSET_FRAMES) & wrap])
    return spectrum[0] * level < 2 * BANDS * offset_power * (abs(gain - 1) + 0.05) ** 2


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
