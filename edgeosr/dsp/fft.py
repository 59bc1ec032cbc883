"""A transform of 2^k or 3 * 2^k points, in Stockham's order.

Compiled code cannot call a library's. With this one a batch is measured in a single call, whatever its pulses' lengths.
"""

import cmath
import math
from typing import Any

import numpy as np

from edgeosr.dsp.compiled import compiled, compiled_in_place, inlined
from edgeosr.dsp.lanes import LANES, POINTS, ROW, ROW_OF, transform_lanes, turn_and_store

PADDING, SHORTEST_TRANSFORM = 32, 64
_WORTH_LANES, _WORTH_A_LOOP = 1536, 16
# A quarter turn, in steps that suit every transform too short for lanes.
_TURNS = np.exp(-1j * np.pi * np.arange(_WORTH_LANES // 2) / _WORTH_LANES).astype(np.complex64)


@compiled_in_place
def transform_size(count: int) -> int:
    """The least power of two, or three quarters of one, that leaves some padding."""
    padded, size = max(count + PADDING, SHORTEST_TRANSFORM), SHORTEST_TRANSFORM
    while size < padded:
        size *= 2
    return size // 4 * 3 if size // 4 * 3 >= padded else size


@compiled_in_place
def _quarter_turned(value: np.complex64) -> np.complex64:
    return np.complex64(complex(value.imag, -value.real))


@inlined
def _butterfly(values: np.ndarray, out: np.ndarray, at: Any, to: Any, run: Any, once: np.complex64) -> None:
    """The places are unsigned, which spares each a test for a negative index."""
    apart, twice = np.uint64(len(values) // 4), once * once
    a, b, c, d = values[at], values[at + apart], values[at + apart + apart], values[at + apart + apart + apart]
    side = _quarter_turned(b - d)
    out[to], out[to + run] = (a + c) + (b + d), (a - c + side) * once
    out[to + run + run], out[to + run + run + run] = (a + c - (b + d)) * twice, (a - c - side) * (once * twice)


@compiled_in_place
def _split_in_four(values: np.ndarray, out: np.ndarray, count: int) -> None:
    """Turn `count` interleaved transforms into four times as many, each a quarter as long."""
    quarter, run = len(values) // 4, np.uint64(count)
    if count < _WORTH_A_LOOP:
        spacing = len(_TURNS) // quarter
        for at in range(quarter):
            first = at & -count
            _butterfly(values, out, np.uint64(at), np.uint64(at + 3 * first), run, _TURNS[np.uint64(first * spacing)])
        return
    step, turn = cmath.exp(-2j * math.pi * count / len(values)), 1 + 0j
    for first in range(0, quarter, count):
        once, turn = np.complex64(turn), turn * step
        for at in range(np.uint64(first), np.uint64(first + count)):
            _butterfly(values, out, at, at + np.uint64(3 * first), run, once)


@compiled_in_place
def _store_lanes(work: np.ndarray, parts: np.ndarray, lanes: int, count: int) -> None:
    """In the order of memory. `count` is a power of 64, so either a lane's points lie together or a point's lanes."""
    if count == 1:
        for lane in range(lanes):
            for point in range(0, POINTS, 16):  # In runs short enough to be unrolled, with their rows known.
                row, to = work[ROW_OF[point] * ROW + lane :], parts[2 * (lane * POINTS + point) :]
                for step in range(16):
                    to[2 * step], to[2 * step + 1] = row[ROW_OF[step] * ROW], row[ROW_OF[step] * ROW + LANES]
        return
    for point in range(POINTS):
        row, to = work[ROW_OF[point] * ROW :], parts[2 * point * count :]
        for lane in range(lanes):
            to[2 * lane], to[2 * lane + 1] = row[lane], row[LANES + lane]


@compiled
def _split_in_lanes(values: np.ndarray, out: np.ndarray, count: int) -> None:
    """The same, into 64 times as many. Each lane has a twiddle, and its running power, in two last rows of `work`."""
    memory, apart, parts = np.zeros((POINTS + 3) * ROW, np.float32), len(values) // POINTS, values.view(np.float32)
    work = memory[-memory.ctypes.data % 64 // 4 :]
    turns = work[POINTS * ROW :]
    step, turn = cmath.exp(-2j * math.pi * count / len(values)), 1 + 0j
    for first in range(0, apart, LANES):
        lanes = min(LANES, apart - first)
        for lane in range(lanes):
            turns[lane], turns[LANES + lane], turns[ROW + lane], turns[ROW + LANES + lane] = turn.real, turn.imag, 1, 0
            turn = turn * step if (first + lane + 1) & (count - 1) == 0 else turn
        for point in range(POINTS):
            row, source = work[point * ROW :], parts[2 * (first + point * apart) :]
            for lane in range(lanes):
                row[lane], row[LANES + lane] = source[2 * lane], source[2 * lane + 1]
        transform_lanes(work)
        for point in range(POINTS):
            row = work[ROW_OF[point] * ROW :]
            for lane in range(LANES):
                cos, sin = turns[ROW + lane], turns[ROW + LANES + lane]
                turn_and_store(row, lane, row[lane], row[LANES + lane], cos, sin)
                turn_and_store(turns, ROW + lane, cos, sin, turns[lane], turns[LANES + lane])
        _store_lanes(work, out.view(np.float32)[2 * (POINTS * (first & -count) + first % count) :], lanes, count)


@compiled_in_place
def _split_in_two(values: np.ndarray, out: np.ndarray, count: int) -> None:
    step, turn = cmath.exp(-2j * math.pi * count / len(values)), 1 + 0j
    for first in range(0, len(values) // 2, count):
        early, late, to = values[first:], values[first + len(values) // 2 :], out[2 * first :]
        for i in range(count):
            to[i], to[np.uint64(count + i)] = early[i] + late[i], (early[i] - late[i]) * np.complex64(turn)
        turn *= step


@compiled_in_place
def _finish_threes(values: np.ndarray) -> None:
    third = len(values) // 3
    a, b, c = values[:third], values[third:], values[2 * third :]
    for i in range(third):
        middle, side = a[i] - (b[i] + c[i]) * np.float32(0.5), _quarter_turned(b[i] - c[i]) * np.float32(0.75**0.5)
        a[i], b[i], c[i] = a[i] + b[i] + c[i], middle + side, middle - side


@compiled
def transform(values: np.ndarray) -> np.ndarray:
    """The spectrum of complex64 `values`, which are overwritten."""
    spare, length = np.empty(len(values), np.complex64), len(values)
    while length % 2 == 0:
        count = len(values) // length
        if length % POINTS == 0 and len(values) >= _WORTH_LANES:
            _split_in_lanes(values, spare, count)
            length //= POINTS
        elif length % 4 == 0:
            _split_in_four(values, spare, count)
            length //= 4
        else:
            _split_in_two(values, spare, count)
            length //= 2
        values, spare = spare, values
    if length == 3:
        _finish_threes(values)
    return values
