"""Measuring a batch of cuts: edges, noise, carrier, bandwidth and power."""

import math
from collections.abc import Iterator

import numpy as np
import scipy.fft

from edgeosr.dsp.compiled import Row, compiled, compiled_in_place
from edgeosr.dsp.cuts import MARGIN, MEASUREMENT, Flag
from edgeosr.dsp.edges import ROUGHNESS, at_usual_width, find_edges, search_bounds, spills, tighten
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
PADDING, SHORTEST_TRANSFORM = 32, 64
# Samples transformed at once, so that the work stays in the cache and memory stays bounded.
_PASS = 1 << 16


@compiled
def _read_margins(samples: Samples, cuts: np.ndarray, measurements: np.ndarray) -> None:
    """Set the DC offset and the noise from the samples on each side. Noise is NaN if there are too few."""
    values = np.empty(2 * MARGIN, np.float32)
    for row in range(len(cuts)):
        cut, measurement = cuts[row], measurements[row]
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
def _tighten_given(samples: Samples, cuts: np.ndarray, measurements: np.ndarray) -> None:
    for row in range(len(cuts)):
        cut, measurement = cuts[row], measurements[row]
        if cut["slack"] or cut["flags"]:
            continue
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
def _gather(
    samples: Samples, measurements: np.ndarray, rows: np.ndarray, tapers: np.ndarray, block: np.ndarray
) -> None:
    for slot in range(len(rows)):
        measurement = measurements[rows[slot]]
        values = block[slot, : 2 * measurement["count"]]
        measurement["flags"] &= ~_CLIPPED
        if unpack(samples, measurement["start"], values):
            measurement["flags"] |= _TRUNCATED
        if _is_clipped(values, samples.scale, measurement["noise"]):
            measurement["flags"] |= _CLIPPED
        _subtract(values, measurement["dc"])
        taper = tapers[rows[slot]]
        for i in range(min(2 * taper, len(values) // 2)):
            weight = np.float32(math.sin(math.pi / 2 * (i // 2 + 0.5) / taper) ** 2)
            values[i] *= weight
            values[len(values) - 1 - i] *= weight


@compiled
def _periodogram(spectrum: np.ndarray, count: int, power: np.ndarray) -> None:
    for k in range(len(power)):
        power[k] = (float(spectrum[k].real) ** 2 + float(spectrum[k].imag) ** 2) / count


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
def _keep_band(spectra: np.ndarray, cuts: np.ndarray, measurements: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """Zero what lies outside each cut's band. Returns the noise power that is left."""
    size = spectra.shape[1]
    power, noise = np.empty(size), np.empty(len(rows))
    for slot in range(len(rows)):
        cut, measurement = cuts[rows[slot]], measurements[rows[slot]]
        _periodogram(spectra[slot], measurement["count"], power)
        noise[slot] = _noise(cut, measurement, power) * cut["band_width"]
        k = int((cut["band_centre"] + cut["band_width"] / 2) * size + 1) % size
        for _ in range(int((1 - cut["band_width"]) * size)):
            spectra[slot, k] = 0
            k = k + 1 if k + 1 < size else 0
    return noise


@compiled
def _set_edges(
    envelopes: np.ndarray,
    noise: np.ndarray,
    cuts: np.ndarray,
    measurements: np.ndarray,
    rows: np.ndarray,
    keyed: bool,
) -> None:
    for slot in range(len(rows)):
        cut, measurement = cuts[rows[slot]], measurements[rows[slot]]
        rough = cut["start"] - measurement["start"]
        envelope = envelopes[slot, : measurement["count"]]
        start, end = find_edges(envelope, rough, rough + cut["count"], noise[slot], keyed)
        if not keyed:
            band = cut["band_width"]
            start, end = at_usual_width(envelope, start, end, cut["usual_count"], noise[slot], band)
            if spills(envelope, rough, rough + cut["count"], start, end, noise[slot], band):
                measurement["flags"] |= _OVERLAPPED
        measurement["start"] += start
        measurement["count"] = end - start


@compiled
def _describe_all(spectra: np.ndarray, cuts: np.ndarray, measurements: np.ndarray, rows: np.ndarray) -> None:
    power = np.empty(spectra.shape[1])
    for slot in range(len(rows)):
        cut, measurement = cuts[rows[slot]], measurements[rows[slot]]
        _periodogram(spectra[slot], measurement["count"], power)
        noise = _noise(cut, measurement, power)
        carrier, bandwidth, level = describe(power, measurement["count"], noise, cut["band_centre"], cut["band_width"])
        measurement["carrier"], measurement["bandwidth"] = carrier, bandwidth
        measurement["power"], measurement["noise"] = level, noise


def transform_sizes(counts: np.ndarray) -> np.ndarray:
    """The least powers of two, or three quarters of one, that leave some padding."""
    padded = np.maximum(counts + PADDING, SHORTEST_TRANSFORM)
    sizes = 1 << np.ceil(np.log2(padded)).astype(np.int64)
    return np.where(3 * sizes // 4 >= padded, 3 * sizes // 4, sizes)


def _spectra(
    samples: Samples, measurements: np.ndarray, rows: np.ndarray, tapers: np.ndarray
) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """The given rows in groups of like length, each group with its zero-padded spectra."""
    sizes = transform_sizes(measurements["count"][rows])
    for size in set(sizes.tolist()):
        alike = rows[sizes == size]
        step = max(1, _PASS // size)
        for first in range(0, len(alike), step):
            group = alike[first : first + step]
            block = np.zeros((len(group), size), np.complex64)
            _gather(samples, measurements, group, tapers, block.view(np.float32))
            yield group, scipy.fft.fft(block, overwrite_x=True)


def measure(samples: Samples, cuts: np.ndarray, keyed: bool) -> np.ndarray:
    """One measurement per cut. `keyed` says that a pulse may have silences in it."""
    measurements = np.zeros(len(cuts), MEASUREMENT)
    _read_margins(samples, cuts, measurements)
    search_bounds(samples, cuts, np.empty(2 * ROUGHNESS, np.float32), measurements)
    if not keyed:
        _tighten_given(samples, cuts, measurements)
    for rows, spectra in _spectra(samples, measurements, np.flatnonzero(cuts["slack"]), np.full(len(cuts), TAPER)):
        noise = _keep_band(spectra, cuts, measurements, rows)
        _set_edges(np.abs(scipy.fft.ifft(spectra, overwrite_x=True)), noise, cuts, measurements, rows, keyed)
    for rows, spectra in _spectra(samples, measurements, np.arange(len(cuts)), TAPER * (cuts["clear_width"] < 1)):
        _describe_all(spectra, cuts, measurements, rows)
    room = np.minimum(
        measurements["start"] - cuts["first"], cuts["last"] - measurements["start"] - measurements["count"]
    )
    measurements["flags"] |= cuts["flags"] | np.where((cuts["slack"] > 0) & (room < TAPER), _TRUNCATED, 0)
    return measurements
