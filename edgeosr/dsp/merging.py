"""Making one input of several, so that a batch grows with the load."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from edgeosr.dsp.inputs import NO_TIME, Chunk, Input


def joined(tables: list[np.ndarray]) -> np.ndarray:
    """Structured arrays of one type, end to end. NumPy's own way compares their fields in Python."""
    return np.frombuffer(bytearray().join(each.tobytes() for each in tables), tables[0].dtype)


def merged(items: list[Input]) -> Iterator[Input]:
    """The same inputs, with those that follow on from each other made into one."""
    first = 0
    for end in range(1, len(items) + 1):
        if end == len(items) or not _follows(items[end - 1], items[end]):
            yield items[first] if end == first + 1 else _as_one(items[first:end])
            first = end


def _follows(before: Input, after: Input) -> bool:
    if not (isinstance(before, Chunk) and isinstance(after, Chunk)):
        # Real pulses are made complex as one array, in which a neighbour's length would move their samples.
        return type(before) is type(after) and before.format is after.format and after.format.is_complex
    untimed = before.time_ns == after.time_ns == NO_TIME
    return (
        (before.format, before.rate, before.frequency) == (after.format, after.rate, after.frequency)
        and (after.sample, after.gap) == (before.sample + before.count, False)
        and (untimed or abs(after.time_ns - before.time_ns - before.count * 1e9 / before.rate) <= 1)
    )


def _as_one(items: list[Any]) -> Input:
    values = np.concatenate([each.values for each in items], dtype=items[0].values.dtype)
    if isinstance(items[0], Chunk):
        return replace(items[0], values=values)
    places = joined([each.places for each in items])
    lengths = [len(each.values) // 2 for each in items]
    offsets = np.repeat(np.cumsum(lengths) - lengths, [len(each.places) for each in items])
    for column in ("first", "start", "last"):
        places[column] += offsets
    return replace(items[0], values=values, places=places)
