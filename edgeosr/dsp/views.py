"""Views: from measured pulses to the tiles that a network takes."""

import math
from typing import NamedTuple

import numpy as np

from edgeosr.dsp.compiled import Row, compiled
from edgeosr.dsp.normalise import LOW_PASS, resample, to_baseband
from edgeosr.dsp.ring import Samples
from edgeosr.dsp.settings import PulseView, View


class Tiles(NamedTuple):
    """Float32 tiles, pulse after pulse, and how many each pulse has. A pulse with no energy gives NaN."""

    values: np.ndarray
    counts: np.ndarray


@compiled
def _pulse_tiles(
    samples: Samples, cuts: np.ndarray, measurements: np.ndarray, low_pass: np.ndarray, tiles: np.ndarray
) -> None:
    length = tiles.shape[2]
    for row in range(len(cuts)):
        pulse, tile = measurements[row], tiles[row]
        baseband = to_baseband(samples, pulse["start"], pulse["count"], pulse["dc"], pulse["carrier"])
        resample(baseband, pulse["count"] / length, cuts[row]["clear_width"], low_pass, tile)
        energy = 0.0
        for i in range(length):
            energy += np.float64(tile[0, i]) ** 2 + np.float64(tile[1, i]) ** 2
        gain = np.float32(math.sqrt(length / energy))
        for i in range(length):
            tile[0, i] *= gain
            tile[1, i] *= gain


@compiled
def _keying_steps(points: np.ndarray, per_step: int, tile: np.ndarray) -> None:
    """Rows: amplitude; the phase turned per point, as two parts; the same per step. All scale as amplitude."""
    previous_mean = previous = 0j
    for step in range(points.shape[1] // per_step):
        amplitude, mean, turn = 0.0, 0j, 0j
        for i in range(step * per_step, (step + 1) * per_step):
            point = complex(points[0, i], points[1, i])
            amplitude += math.sqrt(point.real**2 + point.imag**2) / per_step
            mean += point * (1 / per_step)
            turn += point * previous.conjugate() * (1 / per_step)
            previous = point
        slow_turn, previous_mean = mean * previous_mean.conjugate(), mean
        fast = 1 / math.sqrt(math.sqrt(turn.real**2 + turn.imag**2) + 1e-60)
        slow = 1 / math.sqrt(math.sqrt(slow_turn.real**2 + slow_turn.imag**2) + 1e-60)
        tile[0, step] = amplitude
        tile[1, step], tile[2, step] = turn.real * fast, turn.imag * fast
        tile[3, step], tile[4, step] = slow_turn.real * slow, slow_turn.imag * slow


@compiled
def _keying_tiles(
    samples: Samples,
    cut: Row,
    pulse: Row,
    step_samples: float,
    per_step: int,
    low_pass: np.ndarray,
    tiles: np.ndarray,
) -> None:
    """Tiles spread evenly over one burst, scaled together so that its marks have an amplitude near 1."""
    count, length = len(tiles), tiles.shape[2]
    span = min(pulse["count"], math.ceil(length * step_samples))
    steps = min(length, math.ceil(span / step_samples))
    points = np.empty((2, steps * per_step), np.float32)
    squares = fourths = 0.0
    for index in range(count):
        start = pulse["start"] + (pulse["count"] - span) * index // max(count - 1, 1)
        baseband = to_baseband(samples, start, span, pulse["dc"], pulse["carrier"])
        resample(baseband, step_samples / per_step, cut["clear_width"], low_pass, points)
        _keying_steps(points, per_step, tiles[index])
        for step in range(steps):
            squares += np.float64(tiles[index, 0, step]) ** 2
            fourths += np.float64(tiles[index, 0, step]) ** 4
    values = tiles.reshape(-1)
    gain = np.float32(math.sqrt(squares / fourths))
    for i in range(len(values)):
        values[i] *= gain


def tile_counts(view: View, cuts: np.ndarray, measurements: np.ndarray) -> np.ndarray:
    if isinstance(view, PulseView):
        return np.ones(len(cuts), np.int64)
    tile_samples = view.length * (view.step_s * cuts["rate"])
    return np.ceil(measurements["count"] / tile_samples).clip(1, view.max_tiles).astype(np.int64)


def make_tiles(view: View, samples: Samples, cuts: np.ndarray, measurements: np.ndarray) -> Tiles:
    counts = tile_counts(view, cuts, measurements)
    if isinstance(view, PulseView):
        values = np.empty((len(cuts), *view.shape), np.float32)
        _pulse_tiles(samples, cuts, measurements, LOW_PASS, values)
        return Tiles(values, counts)
    step_samples = view.step_s * cuts["rate"]
    values = np.zeros((counts.sum(), *view.shape), np.float32)
    for row, tiles in enumerate(np.split(values, np.cumsum(counts))[:-1]):
        _keying_tiles(samples, cuts[row], measurements[row], step_samples[row], view.points_per_step, LOW_PASS, tiles)
    return Tiles(values, counts)
