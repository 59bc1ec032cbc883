"""The noise floor of each band: its shape follows slowly, its overall level quickly."""

from typing import NamedTuple

import numpy as np

from edgeosr.dsp.channeliser import BANDS
from edgeosr.dsp.compiled import compiled_in_place

WARM_UP_FRAMES = 256
SILENCE = 1e-24
GROUP = 8
_SHAPE_FRAMES = 4096
_LEVEL_FRAMES = 32
_RECENT_FRAMES = 16
# What `quiet_level` gives for one frame of unit noise.
_QUIET_LEVEL_OF_NOISE = 0.768
# Noise alone seldom takes a frame's level outside this range.
_USUAL_LEVELS = (0.5, 1.75)
_STEP_FRAMES = 4


class Floor(NamedTuple):
    power: np.ndarray
    frames: np.ndarray  # How many frames each band's estimate rests on.
    recent: np.ndarray  # A short average of power over floor.
    step: np.ndarray  # The number and summed level of the unusual frames in a row.
    groups: np.ndarray


def first_floor(powers: np.ndarray) -> Floor:
    """An estimate from the quietest stretches of the first frames, which may already hold pulses."""
    sounding = powers[powers.any(axis=1)]
    if len(sounding) < max(1, 0.1 * len(powers)) or len(powers) - len(sounding) > 2 * GROUP:
        power, frames = np.full(BANDS, SILENCE), 1
    else:
        stretches = np.array([part.mean(axis=0) for part in np.array_split(sounding, -(-len(sounding) // 4))])
        loudness = (stretches / (np.quantile(stretches, 0.1, axis=0) + SILENCE)).mean(axis=1)
        quiet = stretches[loudness <= 1.3 * np.quantile(loudness, 0.05)]
        power, frames = quiet.mean(axis=0) + SILENCE, 4 * len(quiet)
    return Floor(
        power.astype(np.float32),
        np.full(BANDS, max(frames, 4), np.float32),
        np.ones(BANDS, np.float32),
        np.zeros(2),
        np.zeros(BANDS // GROUP, np.float32),
    )


@compiled_in_place
def quiet_level(ratios: np.ndarray, groups: np.ndarray) -> float:
    """The mean of the quieter half of the spectrum, which a signal narrower than the other half leaves alone."""
    for group in range(BANDS // GROUP):
        total = np.float32(0)
        for k in range(GROUP):
            total += ratios[group * GROUP + k]
        groups[group] = total
    quiet = np.float32(0)
    for group in range(BANDS // GROUP):
        rank = 0
        for other in range(BANDS // GROUP):
            rank += (groups[other] < groups[group]) | ((groups[other] == groups[group]) & (other < group))
        quiet += groups[group] * np.float32(rank < BANDS // GROUP // 2)
    return quiet / (BANDS // 2)


@compiled_in_place
def _learn_shape(floor: Floor, ratios: np.ndarray) -> None:
    power, frames, recent = floor.power, floor.frames, floor.recent
    one = np.float32(1)
    for k in range(BANDS):
        count = min(frames[k] + one, np.float32(_SHAPE_FRAMES))
        # This frame may be the first of a pulse, which no test has seen yet.
        ratio = min(ratios[k], np.float32(6))
        average = recent[k] + (ratio - recent[k]) * np.float32(1 / _RECENT_FRAMES)
        # A carrier that stops must not leave its band deaf for the whole of the slow average.
        fallen = average < np.float32(0.3)
        factor = (np.float32(0.5) if ratio > np.float32(1e-3) else np.float32(0.05)) if fallen else one + (ratio - one) / count
        power[k] = max(power[k] * factor, np.float32(SILENCE))
        frames[k] = np.float32(_RECENT_FRAMES) if fallen else count
        recent[k] = average + average if fallen else average


@compiled_in_place
def whiten(floor: Floor, powers: np.ndarray, idle: bool, ratios: np.ndarray) -> float:
    """Write one frame's power over noise to `ratios`, learn from it, and return the noise level used.

    The floor's shape is learnt only while `idle`. A frame that is loud across the whole band is measured
    against its own level, so a gain step or a spike is not a pulse.
    """
    power, frames, step = floor.power, floor.frames, floor.step
    total = filled = np.float32(0)
    for k in range(BANDS):
        ratios[k] = min(powers[k] / power[k], np.float32(1e30))
        total += power[k]
        filled += min(ratios[k], np.float32(2))
    level = quiet_level(ratios, floor.groups) / _QUIET_LEVEL_OF_NOISE
    if 0 < 3 * level < filled / BANDS:
        level = 1.0  # Only some bands have fallen: a carrier has stopped, and the gain is as it was.
    divisor = change = 1.0
    if _USUAL_LEVELS[0] < level < _USUAL_LEVELS[1]:
        step[0] = step[1] = 0
        change += (level - 1) / _LEVEL_FRAMES
        if idle:
            _learn_shape(floor, ratios)
    elif level > 0:
        divisor = 1.25 * level if level > 1 else 1.0
        if not idle or (step[1] > step[0]) != (level > 1):
            step[0] = step[1] = 0
        step[0] += 1
        step[1] += level
        if step[0] == _STEP_FRAMES:
            change = step[1] / _STEP_FRAMES
            step[0] = step[1] = 0
    for k in range(BANDS):
        doubt = np.float32(1) + np.float32(1) / np.sqrt(frames[k])
        ratios[k] = min(ratios[k] / (np.float32(divisor) * doubt), np.float32(1e12))
        power[k] = max(power[k] * np.float32(change), np.float32(SILENCE))
    return total / BANDS * divisor
