"""The noise floor of each band: its shape follows slowly, its overall level quickly."""

import numpy as np

from edgeosr.dsp.channeliser import BANDS
from edgeosr.dsp.compiled import aligned_zeros, compiled_in_place, inlined

WARM_UP_FRAMES = 256
SILENCE = 1e-24
GROUP = 8
_SHAPE_FRAMES = 4096
_LEVEL_FRAMES = 32
_RECENT_FRAMES = 16
# What `quiet_level` gives for one frame of unit noise.
QUIET_LEVEL_OF_NOISE = 0.768
# Noise alone seldom takes a frame's level outside this range.
_USUAL_LEVELS = (0.5, 1.75)
_STEP_FRAMES = 4
_DELAY = 4
# A band that holds this share of what sounds in a far noisier one holds only its image or leakage.
# Beside that one, it is more: this share for each band between them.
_LEAKAGE, _SKIRT = 1e-4, 0.4
# The floor is one array with each field at a fixed offset, which lets the compiler make vector code.
# Per band: the power; how many frames it rests on; a short average of the ratio to it; the latest ratio.
# Then the latest frames; the number and summed level of the unusual frames in a row; the share of quiet frames
# that had leakage masked; and a count of idle ones.
POWER, FRAMES, _RECENT, _RATIO, _GROUPS, _DELAYED = range(0, 6 * BANDS, BANDS)
_STEP_COUNT, _STEP_SUM, _MASKED_SHARE, _IDLE_FRAMES = (_DELAYED + _DELAY * BANDS + field for field in range(4))


def first_floor(powers: np.ndarray) -> np.ndarray:
    """An estimate from the quietest stretches of the first frames, which may already hold pulses."""
    sounding = powers[powers.any(axis=1)]
    if len(sounding) < max(1, 0.1 * len(powers)) or len(powers) - len(sounding) > 2 * GROUP:
        power, frames = np.full(BANDS, SILENCE), 1
    else:
        stretches = np.array([part.mean(axis=0) for part in np.array_split(sounding, -(-len(sounding) // 4))])
        loudness = (stretches / (np.quantile(stretches, 0.1, axis=0) + SILENCE)).mean(axis=1)
        quiet = stretches[loudness <= 1.3 * np.quantile(loudness, 0.05)]
        power, frames = quiet.mean(axis=0) + SILENCE, 4 * len(quiet)
    floor = aligned_zeros(_IDLE_FRAMES + 1)
    floor[_MASKED_SHARE] = 1
    floor[POWER:FRAMES], floor[FRAMES:_RECENT], floor[_RECENT:_RATIO] = power, max(frames, 4), 1
    return floor


@inlined
def quiet_level(ratios: np.ndarray, groups: np.ndarray) -> float:
    """The mean of the quieter half of the spectrum, which a signal narrower than the other half leaves alone."""
    for group in range(BANDS // GROUP):
        total = np.float32(0)
        for k in range(GROUP):
            total += ratios[group * GROUP + k]
        groups[group] = total
    a, b, c, d = _sorted_four(groups[0], groups[1], groups[2], groups[3])
    e, f, g, h = _sorted_four(groups[4], groups[5], groups[6], groups[7])
    return (min(a, h) + min(b, g) + min(c, f) + min(d, e)) / (BANDS // 2)


@compiled_in_place
def _sorted_four(a: float, b: float, c: float, d: float) -> tuple[float, float, float, float]:
    a, b, c, d = min(a, b), max(a, b), min(c, d), max(c, d)
    a, b, c, d = min(a, c), min(b, d), max(a, c), max(b, d)
    return a, min(b, c), max(b, c), d


@compiled_in_place
def mask_leakage(floor: np.ndarray, powers: np.ndarray, ratios: np.ndarray) -> bool:
    """Write power over noise to `ratios`. Returns whether many bands were measured against leakage instead.

    Past a receiver's filter, the floor is so low that every pulse's leakage would be a pulse of its own.
    """
    risen = np.float32(SILENCE)
    their_floor = masked = np.float32(0)
    for k in range(BANDS):
        ratios[k] = max(powers[k] - np.float32(1.5) * floor[k], np.float32(0))
        risen += ratios[k]
    for k in range(BANDS):
        their_floor += ratios[k] / risen * floor[k]
    for k in range(BANDS):
        masked += np.float32(4 * floor[k] < their_floor)
    if not masked:
        for k in range(BANDS):
            ratios[k] = min(powers[k] / floor[k], np.float32(1e30))
        return False
    for direction in (1, -1):
        for k in range(0, direction * (BANDS + 8), direction):
            ratios[k % BANDS] = max(ratios[k % BANDS], np.float32(_SKIRT) * ratios[(k - direction) % BANDS])
    masked = np.float32(0)
    for k in range(BANDS):
        mask = min(max(np.float32(_LEAKAGE) * risen, ratios[k]), their_floor / np.float32(4))
        ratios[k] = min(np.float32(1) + (powers[k] - floor[k]) / max(floor[k], mask), np.float32(1e30))
        masked += np.float32(floor[k] < mask)
    return bool(masked > BANDS / 8)


@compiled_in_place
def band_noise(floor: np.ndarray, spectrum: np.ndarray, low: int, width: int) -> float:
    """The floor under a signal, whose power over noise, less one, is `spectrum`."""
    total = weights = 0.0
    for k in range(low, low + width):
        weight = max(spectrum[k % BANDS], 1e-3)
        total, weights = total + weight * floor[k % BANDS], weights + weight
    return total / weights


@compiled_in_place
def _noisy_bands(floor: np.ndarray, total: float) -> float:
    squares = 0.0
    for k in range(BANDS):
        squares += (floor[POWER + k] / total) ** 2
    return 1 / squares


@compiled_in_place
def _share_risen(floor: np.ndarray, level: float) -> float:
    total = 0.0
    for k in range(BANDS):
        total += floor[POWER + k] * min(floor[_RATIO + k] / level, 1.0)
    return total


@inlined
def _learn_shape(floor: np.ndarray, powers: np.ndarray) -> None:
    """The average takes each frame late, since it may be the start of a pulse that no test has seen yet."""
    one, idle_frames = np.float32(1), int(floor[_IDLE_FRAMES])
    delayed, weight = floor[_DELAYED + idle_frames % _DELAY * BANDS :], np.float32(idle_frames >= _DELAY)
    floor[_IDLE_FRAMES] = idle_frames + 1 if idle_frames + 1 < 2 * _DELAY else _DELAY
    for k in range(BANDS):
        count = min(floor[FRAMES + k] + weight, np.float32(_SHAPE_FRAMES))
        ratio = min(floor[_RATIO + k], np.float32(6))
        recent = floor[_RECENT + k] + (ratio - floor[_RECENT + k]) * np.float32(1 / _RECENT_FRAMES)
        # A carrier that stops must not leave its band deaf for the whole of the slow average.
        fallen = recent < np.float32(0.3)
        fall = np.float32(0.5) if ratio > np.float32(1e-3) else np.float32(0.05)
        settled = min(delayed[k] / floor[POWER + k], np.float32(6))
        floor[POWER + k] *= fall if fallen else one + weight * (settled - one) / count
        floor[FRAMES + k] = np.float32(_RECENT_FRAMES) if fallen else count
        floor[_RECENT + k] = recent + recent if fallen else recent
        delayed[k] = powers[k]


@compiled_in_place
def whiten(floor: np.ndarray, powers: np.ndarray, idle: bool, ratios: np.ndarray) -> float:
    """Write one frame's power over noise to `ratios`, learn from it, and return the noise level used.

    The floor's shape is learnt only while `idle`. A frame that is loud across the whole band is measured
    against its own level, so a gain step or a spike is not a pulse.
    """
    total = filled = loudness = np.float32(0)
    bits, lowest, highest = floor.view(np.int32), np.int32(0x7FFFFFFF), np.int32(0)
    for k in range(BANDS):  # Floats sort as their bits do, and a maximum of integers makes vector code.
        lowest, highest = min(lowest, bits[POWER + k]), max(highest, bits[POWER + k])
    for k in range(BANDS):
        ratio = min(powers[k] / floor[POWER + k], np.float32(1e30))
        floor[_RATIO + k] = ratios[k] = ratio
        total += floor[POWER + k]
        filled += min(ratio, np.float32(2))
        loudness += ratio
    level = quiet_level(floor[_RATIO:], floor[_GROUPS:]) / QUIET_LEVEL_OF_NOISE
    if 0 < 3 * level < filled / BANDS:
        level = 1.0  # Only some bands have fallen: a carrier has stopped, and the gain is as it was.
    uneven = 4 * np.int32(lowest).view(np.float32) < np.int32(highest).view(np.float32)
    masked = uneven and mask_leakage(floor, powers, ratios)
    if idle and level < _USUAL_LEVELS[1]:
        floor[_MASKED_SHARE] += (masked - floor[_MASKED_SHARE]) / min(floor[FRAMES], _LEVEL_FRAMES)
    if floor[_MASKED_SHARE] > 0.1 and _noisy_bands(floor, float(total)) < BANDS / 4:
        level = 1.0  # The noise fills so few bands that a pulse cannot be told from a change of gain.
    elif masked and level >= _USUAL_LEVELS[1] and _share_risen(floor, level) < 0.6 * total:
        level = 1.0  # The quiet bands have risen by leakage, and most of the noise is as it was.
    divisor = change = 1.0
    usual = _USUAL_LEVELS[0] < level < _USUAL_LEVELS[1]
    if usual:
        floor[_STEP_COUNT] = floor[_STEP_SUM] = 0
        # A strong signal's skirts would raise the level.
        change += (level - 1) / _LEVEL_FRAMES if loudness < 4 * BANDS else 0
    elif level > 0:
        divisor = 1.25 * level if level > 1 else 1.0
        if not idle or (floor[_STEP_SUM] > floor[_STEP_COUNT]) != (level > 1):
            floor[_STEP_COUNT] = floor[_STEP_SUM] = 0
        floor[_STEP_COUNT] += 1
        floor[_STEP_SUM] += level
        if floor[_STEP_COUNT] == _STEP_FRAMES:
            change = floor[_STEP_SUM] / _STEP_FRAMES
            floor[_STEP_COUNT] = floor[_STEP_SUM] = 0
    if usual and idle:
        _learn_shape(floor, powers)
    else:
        floor[_IDLE_FRAMES] = 0
    for k in range(BANDS):
        # A floor that rests on few frames is taken to be one deviation higher.
        root = np.sqrt(floor[FRAMES + k])
        ratios[k] = min(ratios[k] * root / (np.float32(divisor) * (root + np.float32(1))), np.float32(1e12))
    for k in range(BANDS):
        floor[POWER + k] = max(floor[POWER + k] * np.float32(change), np.float32(SILENCE))
    return float(total / BANDS * divisor)
