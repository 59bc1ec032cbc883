"""Finding a pulse's edges to the sample, from its envelope."""

import math

import numpy as np

from edgeosr.dsp.compiled import compiled_in_place, variable
from edgeosr.dsp.ring import Samples, unpack

# In a keyed burst, the first and last marks must last about this many samples.
SHORTEST_MARK = 12
# This close to the rough bounds, anything loud is the pulse itself.
ROUGHNESS = 64
# Edges that are expected or given give way to the envelope's only when those are likelier by this many nats.
PLAINLY = 8.0
# What lies within a pulse's bounds but outside its edges may have this share of its energy: its ramps and echo.
SPILT_SHARE = 0.04


@compiled_in_place
def _block_power(samples: Samples, start: int, values: np.ndarray) -> float:
    unpack(samples, start, values)
    total = 0.0
    for i in range(len(values)):
        total += float(values[i]) ** 2
    return total


@compiled_in_place
def search_bounds(samples: Samples, cuts: np.ndarray, values: np.ndarray, measurements: np.ndarray) -> None:
    """Set where each pulse's edges will be sought: within its slack, but short of any far stronger neighbour.

    Filtering would smear such a neighbour over the pulse. `values` has room for ROUGHNESS samples.
    """
    for row in range(len(cuts)):
        cut = cuts[row]
        start, end = cut["start"], cut["start"] + cut["count"]
        first, last = max(start - cut["slack"], cut["first"]), min(end + cut["slack"], cut["last"])
        if cut["slack"] > ROUGHNESS:
            loud = 2 * (_block_power(samples, start, values) + _block_power(samples, end - ROUGHNESS, values))
            for at in range(start - 2 * ROUGHNESS, first - ROUGHNESS, -ROUGHNESS):
                if _block_power(samples, max(at, first), values) > loud:
                    first = at + ROUGHNESS
                    break
            for at in range(end + ROUGHNESS, last, ROUGHNESS):
                if _block_power(samples, min(at, last - ROUGHNESS), values) > loud:
                    last = at
                    break
        measurements[row]["start"], measurements[row]["count"] = first, last - first


@compiled_in_place
def _heaviest_run(envelope: np.ndarray, threshold: float) -> tuple[int, int]:
    """The run with the greatest sum above the threshold: the likeliest place for one steady pulse."""
    total = lowest = best = 0.0
    start = end = 0
    # In two passes, since noise would make one pass's branches unpredictable.
    for i in range(len(envelope)):
        total += envelope[i] - threshold
        lowest = min(lowest, total)
        end, best = i + 1 if total - lowest > best else end, max(best, total - lowest)
    total = lowest = 0.0
    for i in range(end):
        total += envelope[i] - threshold
        start, lowest = i + 1 if total <= lowest else start, min(lowest, total)
    return start, end


@compiled_in_place
def _first_mark(envelope: np.ndarray, origin: int, direction: int, threshold: float, needed: float) -> int:
    total, begin = 0.0, origin
    for step in range(len(envelope)):
        i = origin + direction * step
        total += envelope[i] - threshold
        if total <= 0:
            total, begin = 0.0, i + direction
        elif total > needed:
            return begin
    return origin


@compiled_in_place
def _mean_above(envelope: np.ndarray, least: float) -> float:
    total, count = 0.0, 0
    for i in range(len(envelope)):
        total += envelope[i] if envelope[i] >= least else 0.0
        count += envelope[i] >= least
    return total / max(count, 1)


@compiled_in_place
def find_edges(envelope: np.ndarray, start: int, end: int, noise: float, keyed: bool) -> tuple[int, int]:
    """Move rough bounds to where the envelope is halfway between the noise and the pulse."""
    quiet = math.sqrt(noise * math.pi) / 2
    level = _mean_above(envelope[start:end], 0.0)
    if keyed:
        for _ in range(3):
            level = _mean_above(envelope[start:end], (level + quiet) / 2)
        threshold, needed = (level + quiet) / 2, SHORTEST_MARK * (level - quiet) / 2
        first = _first_mark(envelope, variable(0), variable(1), threshold, needed)
        last = _first_mark(envelope, len(envelope) - 1, variable(-1), threshold, needed) + 1
        return (first, last) if last > first else (start, end)
    # Past the rough bounds, something far louder than this pulse is its neighbour, and ends the search.
    loud = 2 * level + 2.5 * quiet
    low, high = max(start, 0), min(end, len(envelope))
    while low > 0 and envelope[low - 1] < loud:
        low -= 1
    while high < len(envelope) and envelope[high] < loud:
        high += 1
    low = low + (start - low) // 2 if low > 0 and start - low > ROUGHNESS else 0
    high = high - (high - end) // 2 if high < len(envelope) and high - end > ROUGHNESS else len(envelope)
    for _ in range(3):
        first, last = _heaviest_run(envelope[low:high], (level + quiet) / 2)
        if last - first < 4:
            break
        start, end = low + first, low + last
        level = _mean_above(envelope[start:end], 0.0)
    return start, end


@compiled_in_place
def _sums(envelope: np.ndarray, start: int, end: int) -> tuple[float, float]:
    """Of the values and of their squares."""
    values, total, squares = envelope[max(start, 0) : max(end, 0)], 0.0, 0.0
    for i in range(len(values)):
        total, squares = total + values[i], squares + np.float64(values[i]) ** 2
    return total, squares


@compiled_in_place
def at_usual_width(
    envelope: np.ndarray, start: int, end: int, usual: int, noise: float, band: float
) -> tuple[int, int]:
    """The likeliest place for a pulse of the usual width, unless this one plainly has another."""
    if not 0 < usual <= len(envelope):
        return start, end
    total = best = _sums(envelope, 0, usual)[0]
    place = 0
    for i in range(len(envelope) - usual):
        total += np.float64(envelope[i + usual]) - envelope[i]
        if total > best:
            best, place = total, i + 1
    quiet, free = math.sqrt(noise * math.pi) / 2, _sums(envelope, start, end)[0]
    level = free / (end - start)
    lost = free - best - (end - start - usual) * (level + quiet) / 2
    # A strong pulse is spared an error of a sample or so, which is no sign of another width.
    nats = (lost - level) * (level - quiet) * band / (noise / 2)
    return (place, place + usual) if nats < PLAINLY else (start, end)


@compiled_in_place
def spills(envelope: np.ndarray, low: int, high: int, start: int, end: int, noise: float, band: float) -> bool:
    """Whether more lies from `low` to `high`, outside the edges, than one pulse would leave there."""
    outside = max(start - max(low, 0), 0) + max(min(high, len(envelope)) - end, 0)
    spilt = _sums(envelope, low, start)[1] + _sums(envelope, end, high)[1] - outside * noise
    return spilt > SPILT_SHARE * _sums(envelope, start, end)[1] + 5 * noise * math.sqrt(outside / band)


@compiled_in_place
def tighten(envelope: np.ndarray, start: int, end: int, noise: float) -> tuple[int, int]:
    """Move given bounds to the half-amplitude points, if those are plain. A trigger's take in ramps and echoes."""
    total, squares = _sums(envelope, start, end)
    level, quiet = total / (end - start), math.sqrt(noise * math.pi) / 2
    if not level > 2 * quiet:
        return start, end
    first, last = _heaviest_run(envelope, (level + quiet) / 2)
    gained = _sums(envelope, first, last)[0] - total - (last - first - end + start) * (level + quiet) / 2
    variance = max(squares / (end - start) - level**2, 1e-3 * level**2)
    if gained * (level - quiet) < PLAINLY * variance or spills(envelope, start, end, first, last, noise, 1.0):
        return start, end
    return first, last
