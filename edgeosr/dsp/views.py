"""Views: from measured pulses to the tiles that a network takes."""

import math
from typing import NamedTuple

import numpy as np

from edgeosr.dsp.compiled import Row, compiled, compiled_briefly
from edgeosr.dsp.normalise import LOW_PASS, STOP_WIDTH, resample, to_baseband
from edgeosr.dsp.ring import Samples
from edgeosr.dsp.settings import FrontEnd, KeyingView, StftView, View
from edgeosr.dsp.stft import images, transform

# From this E/N0 up, as a ratio, a measured carrier can be trusted.
_SURE_EN0 = 160
# What a view needs to know of a pulse. `pass_width` is the band to keep round its carrier.
SKETCH = np.dtype(
    [
        *((name, "i8") for name in ("start", "count", "first_tile", "tiles")),
        *((name, "f8") for name in ("carrier", "pass_width", "tile_samples")),
        ("dc", "c16"),
    ]
)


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
    return images(view, values, transform(view)) if isinstance(view, StftView) else values


@compiled
def _baseband_tiles(samples: Samples, sketches: np.ndarray, low_pass: np.ndarray, tiles: np.ndarray) -> None:
    """I and Q of slices spread evenly over each pulse, scaled together to unit power."""
    length, first = tiles.shape[2], 0
    for pulse in sketches:
        own = tiles[first : first + pulse["tiles"]]
        span = min(pulse["count"], math.ceil(pulse["tile_samples"]))
        for index in range(len(own)):
            start = pulse["start"] + (pulse["count"] - span) * index // max(len(own) - 1, 1)
            baseband = to_baseband(samples, start, span, pulse["dc"], pulse["carrier"])
            resample(baseband, pulse["tile_samples"] / length, pulse["pass_width"], low_pass, own[index])
        values, energy = own.reshape(-1), 0.0
        for i in range(len(values)):
            energy += np.float64(values[i]) ** 2
        gain = np.float32(math.sqrt(len(own) * length * span / pulse["tile_samples"] / energy))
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
def _keying_tiles(samples: Samples, pulse: Row, per_step: int, low_pass: np.ndarray, tiles: np.ndarray) -> None:
    """Tiles spread evenly over one burst, scaled together so that its marks have an amplitude near 1."""
    count, length = len(tiles), tiles.shape[2]
    step_samples = pulse["tile_samples"] / length
    span = min(pulse["count"], math.ceil(length * step_samples))
    steps = min(length, math.ceil(span / step_samples))
    points = np.empty((2, steps * per_step), np.float32)
    squares = fourths = 0.0
    for index in range(count):
        start = pulse["start"] + (pulse["count"] - span) * index // max(count - 1, 1)
        baseband = to_baseband(samples, start, span, pulse["dc"], pulse["carrier"])
        resample(baseband, step_samples / per_step, pulse["pass_width"], low_pass, points)
        _keying_steps(points, per_step, tiles[index])
        for step in range(steps):
            squares += np.float64(tiles[index, 0, step]) ** 2
            fourths += np.float64(tiles[index, 0, step]) ** 4
    values = tiles.reshape(-1)
    gain = np.float32(math.sqrt(squares / fourths))
    for i in range(len(values)):
        values[i] *= gain


@compiled_briefly
def _sketch_all(
    cuts: np.ndarray,
    measurements: np.ndarray,
    tile_s: float,
    max_tiles: int,
    low_hz: float,
    high_hz: float,
    sketches: np.ndarray,
) -> None:
    for row in range(len(cuts)):
        cut, pulse, sketch = cuts[row], measurements[row], sketches[row]
        carrier, low, high = pulse["carrier"], low_hz / cut["rate"], high_hz / cut["rate"]
        # The network searches the expected carriers from their middle. Only a strong pulse can show another.
        if low <= high and (low <= carrier <= high or pulse["power"] * pulse["count"] < _SURE_EN0 * pulse["noise"]):
            carrier = (low + high) / 2
        sketch["start"], sketch["count"], sketch["dc"] = pulse["start"], pulse["count"], pulse["dc"]
        sketch["carrier"], sketch["first_tile"], sketch["pass_width"] = carrier, 0, 1
        sketch["tile_samples"] = tile_s * cut["rate"] if tile_s else pulse["count"]
        sketch["tiles"] = max(1, min(math.ceil(pulse["count"] / sketch["tile_samples"]), max_tiles))
        if cut["clear_width"] < 1:
            room = cut["clear_width"] - 2 * abs((carrier - cut["clear_centre"] + 0.5) % 1 - 0.5)
            sketch["pass_width"] = max(room / STOP_WIDTH, pulse["bandwidth"])


def sketch(settings: FrontEnd, cuts: np.ndarray, measurements: np.ndarray) -> np.ndarray:
    view, sketches = settings.view, np.empty(len(cuts), SKETCH)
    low_hz, high_hz = settings.expected.carrier_hz if settings.expected else (np.nan, np.nan)
    _sketch_all(cuts, measurements, float(view.tile_s or 0), view.max_tiles, float(low_hz), float(high_hz), sketches)
    return sketches


def make_tiles(settings: FrontEnd, samples: Samples, cuts: np.ndarray, measurements: np.ndarray) -> Tiles:
    view, sketches = settings.view, sketch(settings, cuts, measurements)
    counts = sketches["tiles"].copy()
    if not isinstance(view, KeyingView):
        values = np.empty((counts.sum(), 2, view.length), np.float32)
        _baseband_tiles(samples, sketches, LOW_PASS, values)
        return Tiles(values, counts, view)
    values = np.zeros((counts.sum(), *view.shape), np.float32)
    for row, tiles in enumerate(np.split(values, np.cumsum(counts))[:-1]):
        _keying_tiles(samples, sketches[row], view.points_per_step, LOW_PASS, tiles)
    return Tiles(values, counts, view)
