"""Finding a pulse's edges to the sample, from its envelope."""

import math

import numpy as np

from edgeosr.dsp.compiled import compiled_in_place, variable

# In a keyed burst, the first and last marks must last about this many samples.
_SHORTEST_MARK = 12


@compiled_in_place
def _heaviest_run(envelope: np.ndarray, threshold: float) -> tuple[int, int]:
    """The run with the greatest sum above the threshold: the likeliest place for one steady pulse."""
    total = best = 0.0
    begin = start = end = 0
    for i in range(len(envelope)):
        total += envelope[i] - threshold
        if total <= 0:
            total, begin = 0.0, i + 1
        elif total > best:
            best, start, end = total, begin, i + 1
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
    for value in envelope:
        total += value if value >= least else 0.0
        count += value >= least
    return total / max(count, 1)


@compiled_in_place
def find_edges(envelope: np.ndarray, start: int, end: int, noise: float, keyed: bool) -> tuple[int, int]:
    """Move rough bounds to where the envelope is halfway between the noise and the pulse."""
    quiet = math.sqrt(noise * math.pi) / 2
    level = _mean_above(envelope[start:end], 0.0)
    if keyed:
        for _ in range(3):
            level = _mean_above(envelope[start:end], (level + quiet) / 2)
        threshold, needed = (level + quiet) / 2, _SHORTEST_MARK * (level - quiet) / 2
        first = _first_mark(envelope, variable(0), variable(1), threshold, needed)
        last = _first_mark(envelope, len(envelope) - 1, variable(-1), threshold, needed) + 1
        return (first, last) if last > first else (start, end)
    for _ in range(3):
        first, last = _heaviest_run(envelope, (level + quiet) / 2)
        if last - first < 4:
            break
        start, end = first, last
        level = _mean_above(envelope[start:end], 0.0)
    return start, end
