"""The pattern in a train's times of arrival, some of whose pulses are missing."""

from typing import NamedTuple

import numpy as np

from edgeosr.dsp.compiled import compiled
from edgeosr.wire.emitters import PatternName

MOST_POSITIONS = 16
# A gap of more intervals than this is a silence, which says nothing of the interval.
_MOST_MISSED = 4
_FITTING, _REPEATING, _FEWEST_REPEATS = 0.85, 0.6, 8


class Pattern(NamedTuple):
    """The mean interval is `span_s / intervals`. `jitter` is their deviation over it."""

    name: PatternName
    span_s: float
    intervals: int
    jitter: float = 0.0
    stagger_s: tuple[float, ...] = ()


@compiled
def _frame(times: np.ndarray, tolerance: float) -> float:
    """The shortest time after which most pulses have another; or 0."""
    for positions in range(2, min(MOST_POSITIONS, len(times) // 3) + 1):
        spans = np.sort(times[positions:] - times[:-positions])
        first = best_first = best_count = 0
        for last in range(len(spans)):
            while spans[last] - spans[first] > 2 * tolerance:
                first += 1
            if last - first >= best_count:
                best_first, best_count = first, last - first + 1
        frame = spans[best_first + best_count // 2]
        if frame < 4 * tolerance:
            continue
        later = tried = repeats = 0
        total = 0.0
        for time in times:
            if time + frame > times[-1] + tolerance:
                break
            while later + 1 < len(times) and times[later] < time + frame - tolerance:
                later += 1
            tried += 1
            if times[later] < time + frame + tolerance:
                repeats, total = repeats + 1, total + times[later] - time
        if repeats >= max(_REPEATING * tried, _FEWEST_REPEATS):
            return total / repeats
    return 0.0


def _stagger(times: np.ndarray, frame: float, tolerance: float) -> np.ndarray:
    """The intervals of one frame, from the shortest on. The latest pulses are folded onto it."""
    recent = times[times > times[-1] - 12 * frame]
    phases = np.sort((recent - recent[-1]) % frame)
    gaps = np.diff(phases, append=phases[0] + frame)
    # Turned so that no cluster lies across the ends.
    phases = np.sort((phases - phases[gaps.argmax()] - gaps.max() / 2) % frame)
    clusters = np.cumsum(np.diff(phases, prepend=phases[0]) > 2 * tolerance)
    counts = np.bincount(clusters)
    positions = (np.bincount(clusters, phases) / counts)[3 * counts >= counts.max()]
    intervals = np.diff(positions, append=positions[0] + frame)
    return np.roll(intervals, -intervals.argmin())


def pattern_of(times: np.ndarray, timing_error_s: float) -> Pattern:
    """Of two or more times, in order. Each may be wrong by about `timing_error_s`."""
    gaps = np.diff(times)
    ordered = np.sort(gaps)
    # Short gaps have no pulse missing. Those within a half of the lower quartile are taken for single intervals.
    low = ordered[len(ordered) // 4]
    single = ordered[np.searchsorted(ordered, 0.6 * low) : np.searchsorted(ordered, 1.55 * low, "right")]
    if not low > 0:
        return Pattern("irregular", float(times[-1] - times[0]), len(gaps))
    base, tolerance = single[len(single) // 2], float(np.clip(4 * timing_error_s, 0.002 * low, 0.1 * low))
    multiples = np.rint(gaps / base)
    heard = multiples <= _MOST_MISSED
    exact = heard & (multiples > 0) & (np.abs(gaps - multiples * base) < tolerance)
    if exact.sum() >= _FITTING * heard.sum():
        return Pattern("constant", float(gaps[exact].sum()), int(multiples[exact].sum()))
    if frame := _frame(times, tolerance):
        stagger = _stagger(times, frame, tolerance)
        if 1 < len(stagger) <= MOST_POSITIONS:
            frames = max(1, len(gaps) // len(stagger))
            return Pattern("staggered", frames * frame, frames * len(stagger), 0.0, tuple(stagger.tolist()))
    multiples = np.rint(gaps / (base := single.mean()))
    heard = multiples <= _MOST_MISSED
    if (multiples == 0).sum() > (1 - _FITTING) / 2 * len(gaps) or 2 * heard.sum() < len(gaps):
        return Pattern("irregular", float(gaps.sum()), len(gaps), float(gaps.std() / gaps.mean()))
    return Pattern("jittered", float(gaps[heard].sum()), int(multiples[heard].sum()), float(single.std() / base))
