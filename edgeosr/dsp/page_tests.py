"""A bank of Page's sequential tests, one for each band, bandwidth and signal strength.

Each sums the log-likelihood ratio of "a signal of this strength" against noise, and starts again whenever
the sum falls to zero. So it integrates over whatever length a pulse has, and marks its first and last frame.
"""

from typing import NamedTuple

import numpy as np

from edgeosr.dsp.channeliser import BANDS
from edgeosr.dsp.compiled import compiled_in_place

# In nats. Noise takes one test this high about once in e^ALARM frames.
ALARM = 20.0
SUSPECT = ALARM / 2
# A test that has lost this much since its peak takes the signal to have ended.
ENDED = 8.0
WIDTHS = (2, 4, 8, 16, 32)
# The strengths tested for, as nats gained per frame. The last grade is for strong signals of any width.
_NATS_PER_FRAME = (0.3, 2.0, 12.0)
_STRONG_SNR = 30.0
GRADES = len(_NATS_PER_FRAME) + 1
# Windows of each width overlap by half. The row is padded to a whole number of vectors.
_WINDOWS = [(low, width) for width in WIDTHS for low in range(0, BANDS, width // 2)]
ROW = 2 * BANDS


class Bank(NamedTuple):
    """Arrays of GRADES * ROW tests. `age` and `since_peak` count frames back from the latest."""

    weight: np.ndarray
    cost: np.ndarray
    peak: np.ndarray
    drop: np.ndarray
    age: np.ndarray
    since_peak: np.ndarray
    sums: np.ndarray
    blocks: np.ndarray


def make_bank(min_snr: float) -> Bank:
    """`min_snr` is the power, over the noise in the whole band, below which a signal gains nothing."""
    widths = np.array([width for _, width in _WINDOWS])
    candidates = np.geomspace(0.01, _STRONG_SNR, 500)
    nats_per_band = candidates - np.log1p(candidates)
    snrs = [np.interp(nats / widths, nats_per_band, candidates) for nats in _NATS_PER_FRAME]
    snr = np.array([*snrs, np.full(len(widths), _STRONG_SNR)])
    weight, cost = np.zeros((GRADES, ROW), np.float32), np.ones((GRADES, ROW), np.float32)
    weight[:, : len(widths)] = snr / (1 + snr)
    cost[:, : len(widths)] = np.maximum(widths * np.log1p(snr), (widths + BANDS * min_snr) * snr / (1 + snr))
    peak, drop, age, since_peak = np.zeros((4, GRADES * ROW), np.float32)
    sums, blocks = np.zeros((2, ROW), np.float32)
    return Bank(weight.ravel(), cost.ravel(), peak, drop, age, since_peak, sums, blocks)


@compiled_in_place
def reset(bank: Bank) -> None:
    for test in range(GRADES * ROW):
        bank.peak[test] = bank.drop[test] = bank.age[test] = bank.since_peak[test] = 0


@compiled_in_place
def _sum_windows(ratios: np.ndarray, blocks: np.ndarray, sums: np.ndarray) -> None:
    for k in range(BANDS - 1):
        sums[k] = ratios[k] + ratios[k + 1]
    sums[BANDS - 1] = ratios[BANDS - 1] + ratios[0]
    source, count = 0, BANDS
    for _ in range(len(WIDTHS) - 1):
        # Every second window of one width tiles the band; neighbouring tiles make the next width.
        half = count // 2
        for k in range(half):
            blocks[k] = sums[np.uint64(source + 2 * k)]
        blocks[half] = blocks[0]
        for k in range(half):
            sums[np.uint64(source + count + k)] = blocks[k] + blocks[k + 1]
        source, count = source + count, half


@compiled_in_place
def advance(bank: Bank, ratios: np.ndarray) -> tuple[bool, bool]:
    """Take in one frame. Returns whether any test is suspicious, and whether any has raised the alarm."""
    weight, cost, peak, drop, age, since_peak, sums, blocks = bank
    _sum_windows(ratios, blocks, sums)
    zero, one, alarm = np.float32(0), np.float32(1), np.float32(ALARM)
    # Short loops over few arrays, because those are the ones that the compiler turns into vector code.
    for grade in range(GRADES):
        for window in range(ROW):
            test = np.uint64(grade * ROW + window)
            drop[test] += cost[test] - weight[test] * sums[window]
    for test in range(GRADES * ROW):
        # The sum is kept as its peak and its drop since, which stay exact beside a very strong pulse.
        fall = drop[test]
        top = peak[test] + max(-fall, zero)
        alive = np.float32((top > alarm) | (top > fall))
        peak[test], drop[test] = top * alive, min(max(fall, zero), alarm) * alive
    for test in range(GRADES * ROW):
        age[test] = (age[test] + one) * np.float32(peak[test] > zero)
    for test in range(GRADES * ROW):
        since_peak[test] = (since_peak[test] + one) * np.float32(drop[test] > zero)
    suspicious = alarmed = False
    for test in range(GRADES * ROW):
        suspicious |= peak[test] > np.float32(SUSPECT)
        alarmed |= peak[test] > alarm
    return suspicious, alarmed


@compiled_in_place
def strongest(bank: Bank) -> int:
    peak = bank.peak
    best, highest = 0, peak[0]
    for test in range(GRADES * ROW):
        if peak[test] > highest:
            best, highest = test, peak[test]
    return best


@compiled_in_place
def has_ended(bank: Bank, best: int, gap: int) -> bool:
    """Whether all is quiet at the strength of test `best`, in any band: a hop or a sweep may have moved on."""
    for test in range(best // ROW * ROW, GRADES * ROW):
        if bank.peak[test] > SUSPECT and (bank.drop[test] < ENDED or bank.since_peak[test] < gap + 2):
            return False
    return True


@compiled_in_place
def extent(bank: Bank, best: int, gap: int) -> tuple[int, int, int]:
    """In frames before the latest: the start and end of the strongest signal, and the start of any signal.

    Pieces of like strength that touch it in time are part of it.
    """
    peak, age, since_peak = bank.peak, bank.age, bank.since_peak
    oldest = first = age[best] - 1
    last = since_peak[best]
    least_rate = peak[best] / (first - last + 1) / 3
    grown = True
    while grown:
        grown = False
        for test in range(GRADES * ROW):
            if peak[test] <= SUSPECT:
                continue
            start, end = age[test] - 1, since_peak[test]
            oldest = max(oldest, start)
            alike = test // ROW >= best // ROW and peak[test] / (start - end + 1) > least_rate
            if alike and end <= first + gap + 2 and start >= last - gap - 2 and (start > first or end < last):
                first, last, grown = max(first, start), min(last, end), True
    return int(first), int(last), int(oldest)
