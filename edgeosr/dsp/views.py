"""Views: from measured pulses to the tiles that a network takes."""

import math
from typing import NamedTuple

import numpy as np

from edgeosr.dsp.compiled import Row, compiled
from edgeosr.dsp.normalise import LOW_PASS, resample, to_baseband
from edgeosr.dsp.ring import Samples
from edgeosr.dsp.settings import KeyingView, StftView, View
from edgeosr.dsp.stft import images


class Tiles(NamedTuple):
    """Float32 tiles, pulse after pulse, and how many each pulse has. A pulse with no energy gives NaN.

    Images are large, so `values` has only the points behind them, and `drawn` makes a few at a time.
    """

    values: np.ndarray
    counts: np.ndarray
    view: View | None = None

    @property
    def blank(self) -> np.ndarray:
        return ~np.isfinite(self.values.reshape(len(self.values), -1)[np.cumsum(self.counts) - 1, 0])

    def drawn(self, rows: slice = slice(None)) -> np.ndarray:
        return finished(self.view, self.values[rows])


def finished(view: View | None, values: np.ndarray) -> np.ndarray:
    return images(view, values) if isinstance(view, StftView) else values


@compiled
def _baseband_tiles(
    samples: Samples,
    cuts: np.ndarray,
    measurements: np.ndarray,
    spans: np.ndarray,
    counts: np.ndarray,
    low_pass: np.ndarray,
    tiles: np.ndarray,
) -> None:
    """I and Q of slices spread evenly over each pulse, scaled together to unit power."""
    length, first = tiles.shape[2], 0
    for row in range(len(cuts)):
        pulse, own = measurements[row], tiles[first : first + counts[row]]
        span = min(pulse["count"], math.ceil(spans[row]))
        for index in range(len(own)):
            start = pulse["start"] + (pulse["count"] - span) * index // max(len(own) - 1, 1)
            baseband = to_baseband(samples, start, span, pulse["dc"], pulse["carrier"])
            resample(baseband, spans[row] / length, cuts[row]["clear_width"], low_pass, own[index])
        values, energy = own.reshape(-1), 0.0
        for value in values:
            energy += np.float64(value) ** 2
        gain = np.float32(math.sqrt(len(own) * length * span / spans[row] / energy))
        for i in range(len(values)):
            values[i] *= gain
        first += len(own)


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


def layout(view: View, cuts: np.ndarray, measurements: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """For each pulse, the samples that one tile spans, and the number of tiles."""
    if view.tile_s is None:
        return measurements["count"].astype(np.float64), np.ones(len(cuts), np.int64)
    spans = view.tile_s * cuts["rate"]
    return spans, np.ceil(measurements["count"] / spans).clip(1, view.max_tiles).astype(np.int64)


def make_tiles(view: View, samples: Samples, cuts: np.ndarray, measurements: np.ndarray) -> Tiles:
    spans, counts = layout(view, cuts, measurements)
    if not isinstance(view, KeyingView):
        values = np.empty((counts.sum(), 2, view.length), np.float32)
        _baseband_tiles(samples, cuts, measurements, spans, counts, LOW_PASS, values)
        return Tiles(values, counts, view)
    values = np.zeros((counts.sum(), *view.shape), np.float32)
    for row, tiles in enumerate(np.split(values, np.cumsum(counts))[:-1]):
        step_samples = spans[row] / view.length
        _keying_tiles(samples, cuts[row], measurements[row], step_samples, view.points_per_step, LOW_PASS, tiles)
    return Tiles(values, counts, view)
