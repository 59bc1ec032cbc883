"""Measuring a batch of cuts: edges, noise, carrier, bandwidth and power."""

import math

import numpy as np

from edgeosr.dsp.compiled import Row, compiled, compiled_in_place, variable
from edgeosr.dsp.cuts import MARGIN, MEASUREMENT, Flag
from edgeosr.dsp.edges import ROUGHNESS, at_usual_width, find_edges, search_bounds, spills, tighten
from edgeosr.dsp.fft import transform, transform_size
from edgeosr.dsp.floor import SILENCE
from edgeosr.dsp.ring import Samples, unpack
from edgeosr.dsp.spectrum import describe, spectral_noise

_CLIPPED, _TRUNCATED, _OVERLAPPED = int(Flag.CLIPPED), int(Flag.TRUNCATED), int(Flag.OVERLAPPED)
SHORTEST_MARGIN = 24
CLIPPED_SHARE, PINNED_SHARE = 0.01, 0.1
# Given bounds may move out by a pulse's width over this.
LEEWAY = 8
# The ends are faded in and out, so that a strong carrier elsewhere does not splash into the pulse's band.
TAPER = 12
_FADE = (np.sin(np.pi / 2 * (np.arange(TAPER) + 0.5) / TAPER) ** 2).astype(np.float32)


@compiled
def _read_margins(samples: Samples, cut: Row, measurement: Row) -> None:
    """Set the DC offset and the noise from the samples on each side. Noise is NaN if there are too few."""
    values = np.empty(2 * MARGIN, np.float32)
    before, after = cut["start"] - cut["slack"], cut["start"] + cut["count"] + cut["slack"]
    noise, dc, used = np.nan, 0j, 0
    for start, end in (
        (max(before - MARGIN, cut["first"]), before),
        (after, min(after + MARGIN, cut["last"])),
    ):
        count = end - start
        if count < SHORTEST_MARGIN:
            continue
        unpack(samples, start, values[: 2 * count])
        real = imag = power = 0.0
        for i in range(count):
            real, imag = real + values[2 * i], imag + values[2 * i + 1]
            power += float(values[2 * i]) ** 2 + float(values[2 * i + 1]) ** 2
        mean = complex(real, imag) / count
        variance = max(power / count - abs(mean) ** 2, 0.0)
        # A side that is much the louder holds an echo or another pulse.
        if used == 0 or 1.5 * variance < noise:
            noise, dc, used = variance, mean, count
        elif variance < 1.5 * noise:
            share = count / (used + count)
            noise, dc, used = noise + share * (variance - noise), dc + share * (mean - dc), used + count
    measurement["dc"] = dc if abs(dc) ** 2 * used > 6 * noise else 0j
    measurement["in_margins"] = noise
    measurement["noise"] = noise if math.isnan(cut["noise"]) else cut["noise"]


@compiled
def read_pulse(samples: Samples, start: int, dc: complex, values: np.ndarray) -> None:
    """Fill `values` with I and Q less the DC offset."""
    unpack(samples, start, values)
    _subtract(values, dc)


@compiled_in_place
def _subtract(values: np.ndarray, dc: complex) -> None:
    real, imag = np.float32(dc.real), np.float32(dc.imag)
    for i in range(len(values) // 2):
        values[2 * i] -= real
        values[2 * i + 1] -= imag


@compiled_in_place
def _is_clipped(values: np.ndarray, step: float, noise: float) -> bool:
    """Whether many raw values lie at the converter's limit, or at a lower one that noise would have blurred."""
    bits, highest = values.view(np.int32), np.int32(0)
    for i in range(len(values)):  # Floats sort as their bits do, and a maximum of integers makes vector code.
        highest = max(highest, np.int32(bits[i] & np.int32(0x7FFFFFFF)))
    peak = np.int32(highest).view(np.float32)
    # Converters of 12 or 14 bits stop a few steps short of a 16-bit limit. Floats may pass 1 unharmed.
    limit = np.float32(min(1 - 1.5 * step, 0.999) if step < 1 else 0.99999)
    full_scale = limit <= peak <= 1.00001
    limit, shoulder = limit if full_scale else np.float32(peak * (1 - 1e-6)), np.float32(0.7 * peak)
    at_limit = high = 0
    for i in range(len(values)):
        at_limit += abs(values[i]) >= limit
        high += abs(values[i]) >= shoulder
    if full_scale:
        return at_limit > CLIPPED_SHARE * len(values)
    pinned = at_limit > max(PINNED_SHARE * len(values), high / 2, SHORTEST_MARGIN)
    return bool(pinned and 1e-9 < noise / peak / peak < 0.08)


@compiled
def _tighten_given(samples: Samples, cut: Row, measurement: Row) -> None:
    leeway, end = cut["count"] // LEEWAY, cut["start"] + cut["count"]
    before, after = min(leeway, MARGIN, cut["start"] - cut["first"]), min(leeway, MARGIN, cut["last"] - end)
    count = before + cut["count"] + after
    values, envelope = np.empty(2 * count, np.float32), np.empty(count, np.float32)
    read_pulse(samples, cut["start"] - before, measurement["dc"], values)
    for i in range(count):
        envelope[i] = np.sqrt(values[2 * i] * values[2 * i] + values[2 * i + 1] * values[2 * i + 1])
    noise = measurement["in_margins"] if measurement["in_margins"] > 0 else 0.0
    first, last = tighten(envelope, before, before + cut["count"], noise)
    if (first == 0 and before >= TAPER) or (last == count and after >= TAPER):
        measurement["flags"] |= _TRUNCATED
    else:
        measurement["start"], measurement["count"] = cut["start"] - before + first, last - first


@compiled
def _spectrum(samples: Samples, measurement: Row, taper: int) -> np.ndarray:
    """Of the pulse, padded with zeros. It is flagged if it is clipped or holds invalid samples."""
    padded = np.zeros(transform_size(measurement["count"]), np.complex64)
    values = padded.view(np.float32)[: 2 * measurement["count"]]
    measurement["flags"] &= ~_CLIPPED
    if unpack(samples, measurement["start"], values):
        measurement["flags"] |= _TRUNCATED
    if _is_clipped(values, samples.scale, measurement["noise"]):
        measurement["flags"] |= _CLIPPED
    _subtract(values, measurement["dc"])
    for i in range(min(2 * taper, len(values) // 2)):
        values[i] *= _FADE[i // 2]
        values[len(values) - 1 - i] *= _FADE[i // 2]
    return transform(padded)


@compiled
def _periodogram(spectrum: np.ndarray, count: int) -> np.ndarray:
    power = np.empty(len(spectrum))
    for k in range(len(power)):
        power[k] = (float(spectrum[k].real) ** 2 + float(spectrum[k].imag) ** 2) / count
    return power


@compiled
def _noise(cut: Row, measurement: Row, power: np.ndarray) -> float:
    """The noise as given, else the margins' unless they are missing, plainly hold a signal, or are less exact."""
    noise = measurement["noise"]
    if math.isnan(cut["noise"]):
        bound = spectral_noise(power, measurement["count"])
        if not noise < 1.5 * bound or (measurement["count"] > 2 * MARGIN and bound < 1.12 * noise < 1.25 * bound):
            noise = bound
    return max(noise, SILENCE)


@compiled
def _envelope_in_band(spectrum: np.ndarray, cut: Row, count: int) -> np.ndarray:
    size = len(spectrum)
    k = int((cut["band_centre"] + cut["band_width"] / 2) * size + 1) % size
    for _ in range(int((1 - cut["band_width"]) * size)):
        spectrum[k] = 0
        k = k + 1 if k + 1 < size else 0
    for k in range(size):  # The inverse transform, but for a phase.
        spectrum[k] = spectrum[k].conjugate()
    filtered, envelope = transform(spectrum), np.empty(count, np.float32)
    for i in range(count):
        envelope[i] = math.sqrt(float(filtered[i].real) ** 2 + float(filtered[i].imag) ** 2) / size
    return envelope


@compiled
def _set_edges(samples: Samples, cut: Row, measurement: Row, keyed: bool) -> None:
    spectrum, band = _spectrum(samples, measurement, variable(TAPER)), cut["band_width"]
    noise = _noise(cut, measurement, _periodogram(spectrum, measurement["count"])) * band
    envelope, rough = _envelope_in_band(spectrum, cut, measurement["count"]), cut["start"] - measurement["start"]
    start, end = find_edges(envelope, rough, rough + cut["count"], noise, keyed)
    if not keyed:
        start, end = at_usual_width(envelope, start, end, cut["usual_count"], noise, band)
        if spills(envelope, rough, rough + cut["count"], start, end, noise, band):
            measurement["flags"] |= _OVERLAPPED
    measurement["start"] += start
    measurement["count"] = end - start


@compiled
def _measure_all(samples: Samples, cuts: np.ndarray, keyed: bool, measurements: np.ndarray) -> None:
    search_bounds(samples, cuts, np.empty(2 * ROUGHNESS, np.float32), measurements)
    for row in range(len(cuts)):
        cut, measurement = cuts[row], measurements[row]
        _read_margins(samples, cut, measurement)
        if cut["slack"]:
            _set_edges(samples, cut, measurement, keyed)
        elif not keyed and not cut["flags"]:
            _tighten_given(samples, cut, measurement)
        start, count = measurement["start"], measurement["count"]
        power = _periodogram(_spectrum(samples, measurement, TAPER * (cut["clear_width"] < 1)), count)
        measurement["noise"] = noise = _noise(cut, measurement, power)
        carrier, bandwidth, level = describe(power, count, noise, cut["band_centre"], cut["band_width"])
        measurement["carrier"], measurement["bandwidth"], measurement["power"] = carrier, bandwidth, level
        at_an_end = cut["slack"] > 0 and min(start - cut["first"], cut["last"] - start - count) < TAPER
        measurement["flags"] |= cut["flags"] | _TRUNCATED * at_an_end


def measure(samples: Samples, cuts: np.ndarray, keyed: bool) -> np.ndarray:
    """One measurement per cut. `keyed` says that a pulse may have silences in it."""
    measurements = np.zeros(len(cuts), MEASUREMENT)
    _measure_all(samples, cuts, keyed, measurements)
    return measurements
