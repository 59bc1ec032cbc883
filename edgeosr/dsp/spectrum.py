"""Noise, carrier, bandwidth and power from a pulse's periodogram."""

import math

import numpy as np

from edgeosr.dsp.compiled import compiled, compiled_in_place

NOISE_BANDS = 16
# What lies this far under the pulse's typical level does not pull the carrier: images, echoes, far sidelobes.
DYNAMIC_RANGE = 30.0
WIDTH_PRIOR = 2.0
USUAL_CYCLES = 36.0


@compiled
def spectral_noise(power: np.ndarray, count: int) -> float:
    """Noise power from the quieter half of the spectrum. A strong pulse's sidelobes make it an upper bound."""
    size = len(power) // NOISE_BANDS
    means = np.zeros(NOISE_BANDS)
    for band in range(NOISE_BANDS):
        own, total = power[band * size :], 0.0
        for k in range(size):
            total += own[k]
        means[band] = total
    total = 0.0
    for band in range(NOISE_BANDS):
        rank = 0
        for other in range(NOISE_BANDS):
            rank += (means[other] < means[band]) | ((means[other] == means[band]) & (other < band))
        total += means[band] / (size * NOISE_BANDS // 2) if rank < NOISE_BANDS // 2 else 0.0
    # The lower half of a normal distribution lies 0.8 deviations under its mean.
    return total / max(0.5, 1 - 0.75 * math.sqrt(NOISE_BANDS / count))


@compiled_in_place
def _highest_rise(totals: np.ndarray, width: int, places: int, step: int) -> float:
    """Or 0. Floats that are not negative sort as their bits do, and a maximum of integers makes vector code."""
    ends, bits, highest = totals[width:], np.int64(0), 0.0
    if step == 1:
        for k in range(places):
            bits = max(bits, np.float64(ends[k] - totals[k]).view(np.int64))
        return float(np.int64(bits).view(np.float64))
    for k in range(0, places, step):
        highest = max(highest, ends[np.uint64(k)] - totals[np.uint64(k)])
    return highest


@compiled
def _likeliest_window(
    totals: np.ndarray, span: int, circular: bool, background: float, independent: float
) -> tuple[int, int]:
    best_width, best_rise, best = span, 0.0, 0.0
    width = 3
    while width <= (span * 3 // 5 if circular else span):
        highest = _highest_rise(totals, width, span if circular else span - width + 1, max(1, width // 8))
        ratio = 1 + highest / (width * background)
        # Narrow windows are many, so noise alone makes one of them look good: they must win by more.
        nats = independent * width * (ratio - 1 - math.log(ratio)) + WIDTH_PRIOR * math.log(
            min(independent * width, USUAL_CYCLES)
        )
        if nats > best:
            best_width, best_rise, best = width, highest, nats
        width += max(1, width // 4)
    low = 0
    while best_rise and totals[low + best_width] - totals[low] < best_rise:
        low += max(1, best_width // 8)
    return low, best_width


@compiled
def describe(power: np.ndarray, count: int, noise: float, centre: float, width: float) -> tuple[float, float, float]:
    """The carrier, the bandwidth that holds 90% of the main lobe, and the power, within the given band."""
    size = len(power)
    span = min(size, max(8, int(width * size)))
    origin = math.floor(centre * size - span / 2 + 0.5) % size
    totals = np.zeros(2 * span + 1)
    whole = squares = 0.0
    for k in range(span):
        excess = power[np.uint64(origin + k - size if origin + k >= size else origin + k)] - noise
        totals[k + 1] = whole = whole + excess
        squares += excess * excess
    again = totals[span:]
    for k in range(span):
        again[k + 1] = whole + totals[k + 1]
    typical = squares / (abs(whole) + span * noise)
    low, bins = _likeliest_window(totals, span, span == size, noise + typical / DYNAMIC_RANGE, count / size)
    skirt = min(bins // 6 + 1, (span - bins) // 2)
    low, high = low - skirt, low + bins + skirt
    if span < size:
        low, high = max(low, 0), min(high, span)
    elif low < 0:
        low, high = low + span, high + span
    high = min(high, 2 * span)
    inside = totals[high] - totals[low]
    least = noise / count  # An E/N0 of 0 dB: nothing weaker can be told from no pulse at all.
    if inside <= 0:
        return (centre + 0.5) % 1 - 0.5, span / size, least
    moment, lower, upper = 0.0, 0, 0
    for k in range(low, high):
        moment += (totals[k + 1] - totals[k]) * k
        lower += totals[k + 1] - totals[low] < 0.05 * inside
        upper += totals[high] - totals[k] < 0.05 * inside
    carrier = (origin + min(max(moment / inside, low), high)) / size
    # Sidelobes count towards the power only when they stand clear of the noise that comes with them.
    others = span - (high - low)
    doubt = noise * (3 * math.sqrt(others * size / count) + 0.1 * others)
    total = whole if whole - inside > doubt else inside
    return (carrier + 0.5) % 1 - 0.5, max(high - low - lower - upper, 1) / size, max(total / size, least)
