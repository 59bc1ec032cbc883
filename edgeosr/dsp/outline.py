"""Drawing a box round one pulse in the recent band powers.

Bands are circular: one is a lowest bin and a width, and may wrap. Frames run from `first` to `last` inclusive.
"""

import math
from typing import NamedTuple

import numpy as np

from edgeosr.dsp.channeliser import BANDS
from edgeosr.dsp.compiled import compiled
from edgeosr.dsp.floor import GROUP, QUIET_LEVEL_OF_NOISE, quiet_level

# A pulse this many deviations above the noise in one frame can be followed frame by frame.
DISTINCT = 25.0
_LONG_BOX = 128
_BIN = BANDS - 1


class History(NamedTuple):
    """Rings indexed by frame number: power over noise in each band, and the noise level it was divided by.

    `floor` begins with the noise in each band, as it is now.
    """

    ratios: np.ndarray
    levels: np.ndarray
    floor: np.ndarray


@compiled
def mean_spectrum(history: History, first: int, last: int, weighted: bool) -> np.ndarray:
    """The mean excess over noise. `weighted` undoes each frame's own level, which strong pulses raise."""
    spectrum = np.zeros(BANDS, np.float32)
    wrap = len(history.levels) - 1
    lowest = history.levels[first & wrap]
    for frame in range(first, last + 1):
        lowest = min(lowest, history.levels[frame & wrap])
    for frame in range(first, last + 1):
        ratios = history.ratios[frame & wrap]
        gain = min(history.levels[frame & wrap] / lowest, 1e12) if weighted else 1.0
        weight = np.float32(gain / (last - first + 1))
        for k in range(BANDS):
            spectrum[k] += (ratios[k] - np.float32(1)) * weight
    return spectrum


@compiled
def likeliest_band(history: History, first: int, last: int, within: int, span: int) -> tuple[int, int, float]:
    """The band, inside the given one, that stands out most from the rest of the spectrum; and by how many nats."""
    spectrum = mean_spectrum(history, first, last, False)
    # The quieter half of noise lies under its mean, and the further the fewer frames are averaged.
    shortfall = (1 - QUIET_LEVEL_OF_NOISE) / math.sqrt(last - first + 1)
    background = max(1.0, (1 + quiet_level(spectrum, np.empty(BANDS // GROUP, np.float32))) / (1 - shortfall))
    totals = np.zeros(2 * BANDS + 1)
    for k in range(2 * BANDS):
        totals[k + 1] = totals[k] + (1 + spectrum[(within + k) & _BIN]) / background
    best_low, best_width, best = within, span, 0.0
    for width in range(2, span + 1):
        low, highest = 0, 0.0
        for k in range(BANDS if span == BANDS else span - width + 1):
            if totals[k + width] - totals[k] > highest:
                low, highest = k, totals[k + width] - totals[k]
        ratio = max(highest / width, 1.0)
        nats = width * (last - first + 1) * (ratio - 1 - math.log(ratio))
        if nats > best:
            best_low, best_width, best = (within + low) & _BIN, width, nats
    best_low, best_width = _with_skirts(best_low, best_width, within, span)
    # Where the whole band has risen, that alone may have raised the alarm, so the contrast must be plainer.
    risen = background > 1.1 and last - first >= 8
    return best_low, best_width, best / 2 if risen else best


@compiled
def _with_skirts(low: int, width: int, within: int, span: int) -> tuple[int, int]:
    """A band widened inside another. The likeliest band leaves out the weak ends, which carry a sweep's edges."""
    skirt = width // 8 + 1
    if span == BANDS:
        return (low - skirt) & _BIN, min(width + 2 * skirt, BANDS)
    begin = (low - within) & _BIN
    begin, end = max(begin - skirt, 0), min(begin + width + skirt, span)
    return (within + begin) & _BIN, end - begin


@compiled
def band_profile(history: History, first: int, last: int, low: int, width: int) -> np.ndarray:
    """The power above the noise in one band, for each frame."""
    profile = np.empty(last - first + 1)
    wrap = len(history.levels) - 1
    for frame in range(first, last + 1):
        total = 0.0
        for k in range(low, low + width):
            total += history.ratios[frame & wrap, k & _BIN] - 1
        profile[frame - first] = total * history.levels[frame & wrap]
    return profile


@compiled
def _follow(
    profile: np.ndarray,
    origin: int,
    direction: int,
    sounding: float,
    resumed: float,
    gap: int,
    patience: float,
) -> int:
    """The last frame of the pulse at `origin`. It outlasts dips that sum to `patience`, and silences to `gap`."""
    edge, frame, deficit = origin, origin + direction, 0.0
    while 0 <= frame < len(profile) and (deficit < patience or abs(frame - edge) <= gap + 1):
        if deficit < patience:
            deficit += sounding - profile[frame]
        if deficit <= 0 or profile[frame] > resumed:
            edge, deficit = frame, 0.0
        frame += direction
    return edge


@compiled
def _background(profile: np.ndarray, peak: float) -> float:
    """The level of a weaker signal that sounds through a long box, such as a new carrier; else about 0."""
    if len(profile) < _LONG_BOX:
        return 0.0
    level, background = peak / 5, 0.0
    while level > peak / 300:
        below = 0
        for value in profile:
            below += value < level
        if below < len(profile) // 4:
            break
        level, background = level / 1.3, level
    return background


@compiled
def strongest_run(
    history: History, first: int, last: int, low: int, width: int, gap: int, min_snr: float
) -> tuple[int, int, float, bool]:
    """The frames of the strongest pulse, its peak power, and whether it was distinct enough to be trimmed."""
    profile = band_profile(history, first, last, low, width)
    wrap = len(history.levels) - 1
    top, noise = 0, history.levels[(first - 1) & wrap]
    for frame in range(len(profile)):
        noise = min(noise, history.levels[(first + frame) & wrap])
        if profile[frame] > profile[top]:
            top = frame
    peak, deviation = profile[top], noise * math.sqrt(width)
    if peak < DISTINCT * deviation:
        return first, last, peak, False
    sounding = max(peak / 100, 2 * deviation, BANDS * min_snr * noise, min(3 * _background(profile, peak), peak / 3))
    resumed = max(peak / 16, min(2 * sounding, peak / 2))
    return (
        first + _follow(profile, top, -1, sounding, resumed, gap, 4 * deviation),
        first + _follow(profile, top, 1, sounding, resumed, gap, 4 * deviation),
        peak,
        True,
    )


@compiled
def _deepest_valleys(spectrum: np.ndarray, least_peak: float) -> tuple[int, int]:
    """The band round the highest peak, if wide, deep valleys part it from a second peak; else width 0."""
    smooth = np.empty(BANDS)
    top = 0
    for k in range(BANDS):
        smooth[k] = (spectrum[k - 2] + spectrum[k - 1] + spectrum[k] + spectrum[(k + 1) & _BIN]) / 4
        if smooth[k] > smooth[top]:
            top = k
    above = np.ones(BANDS, np.int64)
    for step in range(2, BANDS):
        lower = smooth[(top + step) & _BIN] < smooth[(top + above[step - 1]) & _BIN]
        above[step] = step if lower else above[step - 1]
    below, best, low, width = BANDS - 1, least_peak, 0, 0
    for step in range(BANDS - 2, 1, -1):
        peak = smooth[(top + step) & _BIN]
        if peak < smooth[(top + below) & _BIN]:
            below = step
        if peak > best and 20 * max(smooth[(top + above[step]) & _BIN], smooth[(top + below) & _BIN]) < peak:
            best, low, width = peak, (top + below) & _BIN, BANDS - below + above[step]
    return low, width


@compiled
def _bridge_stop_band(spectrum: np.ndarray, floor: np.ndarray) -> None:
    """A filter's stop band is no valley: in resampled input, a pulse's skirts go on at its far side."""
    top = 0
    for k in range(BANDS):
        top = k if spectrum[k] > spectrum[top] else top
    low = high = top
    while high - low < BANDS - 1 and 100 * floor[(high + 1) & _BIN] > floor[top]:
        high += 1
    while high - low < BANDS - 1 and 100 * floor[(low - 1) & _BIN] > floor[top]:
        low -= 1
    for k in range(high + 1, low + BANDS):
        spectrum[k & _BIN] = max(spectrum[k & _BIN], min(spectrum[high & _BIN], spectrum[low & _BIN]))


@compiled
def _are_two_pulses(ours: np.ndarray, theirs: np.ndarray, deviation: float) -> bool:
    """Whether two bands' profiles come from two emitters, not from one that hops or has harmonics."""
    our_peak = their_peak = 0.0
    for frame in range(len(ours)):
        our_peak, their_peak = max(our_peak, ours[frame]), max(their_peak, theirs[frame])
    count = sum_a = sum_b = sum_ab = sum_aa = sum_bb = differing = together = 0.0
    for frame in range(1, len(ours) - 1):
        a, b = ours[frame] / our_peak, theirs[frame] / their_peak
        if a + b > 0.25:
            count += 1
            sum_a, sum_b = sum_a + a, sum_b + b
            sum_ab, sum_aa, sum_bb = sum_ab + a * b, sum_aa + a * a, sum_bb + b * b
            differing += min(a, b) < 0.05 * max(a, b)
            together += min(a, b) > 0.65
    weaker = min(our_peak, their_peak) / max(our_peak, their_peak)
    distinct = min(our_peak, their_peak) > 8 * deviation
    if distinct and weaker > 1 / 6 and together >= 2 and differing >= 2:
        return True  # Each is at full strength both alone and with the other, however briefly they overlap.
    if distinct and weaker > 1 / 6 and len(ours) <= 5:
        return True  # Too short to show which was on when, and nothing so short hops so far.
    if count < 2 or sum_ab * count < 0.5 * sum_a * sum_b:
        return False  # Never on together: hops.
    spread = (sum_aa * count - sum_a**2) * (sum_bb * count - sum_b**2)
    if count > 8 and sum_ab * count - sum_a * sum_b < -0.75 * math.sqrt(max(spread, 0.0)):
        return False  # One rises as the other falls: hops shorter than a frame.
    # A harmonic or an image is weak and is keyed with its parent.
    if not distinct:
        return min(sum_a * our_peak, sum_b * their_peak) > max(sum_a * our_peak, sum_b * their_peak) / 6
    return weaker > 1 / 6 or (weaker > 1 / 50 and differing >= max(2, 0.15 * count))


@compiled
def own_side(history: History, first: int, last: int, low: int, width: int) -> tuple[int, int]:
    """The part of the given band that belongs to the strongest pulse, if a second sounds in the rest."""
    spectrum = mean_spectrum(history, first, last, True)
    _bridge_stop_band(spectrum, history.floor)
    for k in range(low + width, low + BANDS):
        spectrum[k & _BIN] = 0
    side, side_width = _deepest_valleys(spectrum, 5 / math.sqrt(last - first + 1))
    if side_width == 0:
        return low, width
    # Keep only what lies inside the given band.
    begin = (side - low) & _BIN
    if width < BANDS:
        begin = begin - BANDS if begin >= width else begin
        side, side_width = (low + max(begin, 0)) & _BIN, min(begin + side_width, width) - max(begin, 0)
    if not 2 <= side_width < width:
        return low, width
    ours, theirs = (
        band_profile(history, first, last, side, side_width),
        band_profile(history, first, last, low, width),
    )
    for frame in range(len(ours)):
        theirs[frame] -= ours[frame]
    deviation = history.levels[last & (len(history.levels) - 1)] * math.sqrt(width - side_width)
    return (side, side_width) if _are_two_pulses(ours, theirs, deviation) else (low, width)


@compiled
def erase(history: History, first: int, last: int, low: int, width: int) -> bool:
    """Replace a box with plain noise. Returns whether there was anything above the noise to erase."""
    wrap = len(history.levels) - 1
    changed = False
    for frame in range(first, last + 1):
        for k in range(low, low + width):
            changed |= history.ratios[frame & wrap, k & _BIN] > 1
            history.ratios[frame & wrap, k & _BIN] = 1
    return changed
