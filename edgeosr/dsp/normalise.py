"""Moving a pulse to baseband and to the view's own sample rate."""

import cmath
import math

import numpy as np

from edgeosr.dsp.compiled import compiled, compiled_in_place
from edgeosr.dsp.measure import read_pulse
from edgeosr.dsp.ring import Samples

# A Kaiser-windowed sinc, tabulated finely enough that the nearest entry will do.
LOBES = 4
ENTRIES_PER_LOBE = 512
_POSITIONS = np.linspace(-LOBES, LOBES, 2 * LOBES * ENTRIES_PER_LOBE + 1)
LOW_PASS = np.append(np.sinc(_POSITIONS) * np.kaiser(len(_POSITIONS), 5.0), 0).astype(np.float32)
# At full width a point's taps are a lobe apart. Here they lie side by side, for one vector load.
_BY_PHASE = LOW_PASS[np.arange(ENTRIES_PER_LOBE + 1)[:, None] + ENTRIES_PER_LOBE * np.arange(2 * LOBES)]
# It stops what lies this many times as far out as its cut-off.
STOP_WIDTH = 1.35
_RUN, _ONE = 64, 1 << 32


@compiled
def to_baseband(samples: Samples, start: int, count: int, dc: complex, carrier: float) -> np.ndarray:
    """[2, count]: I and Q with the carrier at zero."""
    values = np.empty(2 * count, np.float32)
    read_pulse(samples, start, dc, values)
    # Two short tables of phasors instead of a sine per sample.
    turn, phasor = cmath.exp(-2j * math.pi * carrier), 1 + 0j
    fine = np.empty((2, _RUN), np.float32)
    for i in range(_RUN):
        fine[0, i], fine[1, i] = phasor.real, phasor.imag
        phasor *= turn
    turn, phasor = phasor, 1 + 0j
    baseband = np.empty((2, count), np.float32)
    for first in range(0, count, _RUN):
        real, imag = np.float32(phasor.real), np.float32(phasor.imag)
        source, in_phase, quadrature = values[2 * first :], baseband[0, first:], baseband[1, first:]
        for i in range(min(_RUN, count - first)):
            cos, sin = real * fine[0, i] - imag * fine[1, i], real * fine[1, i] + imag * fine[0, i]
            in_phase[i] = source[2 * i] * cos - source[2 * i + 1] * sin
            quadrature[i] = source[2 * i] * sin + source[2 * i + 1] * cos
        phasor *= turn
    return baseband


@compiled_in_place
def _interpolate(baseband: np.ndarray, spacing: float, first: int, end: int, out: np.ndarray) -> None:
    """Those points, at full width. All of their taps must lie within the pulse."""
    # The centre, in 32.32 fixed point.
    centre, step = int(((first + 0.5) * spacing - 0.5) * _ONE), int(spacing * _ONE + 0.5)
    for point in range(np.uint64(first), np.uint64(end)):
        weights = _BY_PHASE[np.uint64(((_ONE - centre % _ONE) * ENTRIES_PER_LOBE + _ONE // 2) >> 32)]
        real = imag = np.float32(0)
        for tap in range(2 * LOBES):
            at = np.uint64((centre >> 32) + 1 - LOBES + tap)
            real, imag = real + weights[tap] * baseband[0, at], imag + weights[tap] * baseband[1, at]
        out[0, point], out[1, point], centre = real, imag, centre + step


@compiled
def resample(baseband: np.ndarray, spacing: float, pass_width: float, low_pass: np.ndarray, out: np.ndarray) -> None:
    """Fill `out` [2, n] with points `spacing` samples apart, low-passed to their own rate or `pass_width`."""
    count = baseband.shape[1]
    in_phase, quadrature = baseband[0], baseband[1]
    width = min(1 / spacing, pass_width)
    reach, stride = LOBES / width, width * ENTRIES_PER_LOBE
    inner = beyond = 0
    if width == spacing == 1:
        beyond = min(count, out.shape[1])
        for point in range(beyond):
            out[0, point], out[1, point] = in_phase[point], quadrature[point]
    elif width == 1:
        inner = min(math.ceil(LOBES / spacing), out.shape[1])
        beyond = max(inner, min(int((count - LOBES) / spacing), out.shape[1]))
        _interpolate(baseband, spacing, inner, beyond, out)
    for other in range(out.shape[1] - (beyond - inner)):
        point = other if other < inner else other + beyond - inner
        centre = (point + 0.5) * spacing - 0.5
        first, end = max(0, math.ceil(centre - reach)), min(count, math.floor(centre + reach) + 1)
        # The table position in 16.16 fixed point saves a conversion per tap.
        entry, step = int(((first - centre + reach) * stride + 0.5) * 65536), int(stride * 65536)
        real = imag = np.float32(0)
        for i in range(first, end):
            weight = low_pass[np.uint64(entry >> 16)]
            real += weight * in_phase[np.uint64(i)]
            imag += weight * quadrature[np.uint64(i)]
            entry += step
        out[0, point], out[1, point] = real * width, imag * width
