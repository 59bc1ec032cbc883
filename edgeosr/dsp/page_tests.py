"""A bank of Page's sequential tests, one for each band, bandwidth and signal strength.

Each sums the log-likelihood ratio of "a signal of this strength" against noise, and starts again whenever
the sum falls to zero. So it integrates over whatever length a pulse has, and marks its first and last frame.
"""

import numpy as np

from edgeosr.dsp.channeliser import BANDS
from edgeosr.dsp.compiled import aligned_zeros, compiled_in_place, inlined

# In nats. Noise takes one of the tests this high about twice in a thousand million samples.
ALARM = 16.4
SUSPECT = 10.0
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
TESTS = GRADES * ROW
# The bank is one array with each field at a fixed offset. The compiler can then see that the fields do not
# overlap, and makes vector code. The last two count frames back from the latest.
_WEIGHT, _COST, PEAK, _DROP, AGE, _SINCE_PEAK, _SUMS = (field * (TESTS + 16) for field in range(7))


def make_bank(min_snr: float) -> np.ndarray:
    """`min_snr` is the power, over the noise in the whole band, below which a signal gains nothing."""
    widths = np.array([width for _, width in _WINDOWS])
    candidates = np.geomspace(0.01, _STRONG_SNR, 500)
    nats_per_band = candidates - np.log1p(candidates)
    snrs = [np.interp(nats / widths, nats_per_band, candidates) for nats in _NATS_PER_FRAME]
    snr = np.array([*snrs, np.full(len(widths), _STRONG_SNR)])
    bank = aligned_zeros(_SUMS + ROW)
    weight, cost = (bank[field : field + TESTS].reshape(GRADES, ROW) for field in (_WEIGHT, _COST))
    cost[:] = 1
    weight[:, : len(widths)] = snr / (1 + snr)
    cost[:, : len(widths)] = np.maximum(widths * np.log1p(snr), (widths + BANDS * min_snr) * snr / (1 + snr))
    return bank


@compiled_in_place
def reset(bank: np.ndarray) -> None:
    for place in range(PEAK, _SUMS):
        bank[place] = 0


@inlined
def _widen(bank: np.ndarray, source: int, count: int) -> None:
    """Every second window of one width tiles the band; neighbouring tiles make the next width."""
    for k in range(count // 2 - 1):
        bank[source + count + k] = bank[source + 2 * k] + bank[source + 2 * k + 2]
    bank[source + count + count // 2 - 1] = bank[source + count - 2] + bank[source]


@compiled_in_place
def advance(bank: np.ndarray, ratios: np.ndarray) -> float:
    """Take in one frame. Returns the highest peak."""
    for k in range(BANDS - 1):
        bank[_SUMS + k] = ratios[k] + ratios[k + 1]
    bank[_SUMS + BANDS - 1] = ratios[BANDS - 1] + ratios[0]
    _widen(bank, _SUMS, 64)
    _widen(bank, _SUMS + 64, 32)
    _widen(bank, _SUMS + 96, 16)
    _widen(bank, _SUMS + 112, 8)
    zero, one, alarm, highest = np.float32(0), np.float32(1), np.float32(ALARM), np.int32(0)
    for grade in range(GRADES):
        for window in range(ROW):
            test = grade * ROW + window
            # The sum is kept as its peak and its drop since, which stay exact beside a very strong pulse.
            fall = bank[_DROP + test] + bank[_COST + test] - bank[_WEIGHT + test] * bank[_SUMS + window]
            drop = max(fall, zero)
            peak = bank[PEAK + test] + (drop - fall)
            drop = min(drop, alarm)
            alive, age, since_peak = peak > drop, bank[AGE + test] + one, bank[_SINCE_PEAK + test] + one
            bank[PEAK + test] = peak = peak if alive else zero
            bank[_DROP + test], bank[AGE + test] = drop if alive else zero, age if alive else zero
            bank[_SINCE_PEAK + test] = since_peak if alive & (fall > zero) else zero
            # Floats that are not negative sort as their bits do, and a maximum of integers makes vector code.
            highest = max(highest, np.float32(peak).view(np.int32))
    return float(np.int32(highest).view(np.float32))


@compiled_in_place
def strongest(bank: np.ndarray) -> int:
    bits, highest, best = bank.view(np.int32), np.int32(0), np.int32(TESTS - 1)
    for test in range(TESTS):
        highest = max(highest, bits[PEAK + test])
    for test in range(TESTS):
        best = min(best, np.int32(test if bits[PEAK + test] == highest else TESTS))
    return int(best)


@compiled_in_place
def has_ended(bank: np.ndarray, best: int, gap: int) -> bool:
    """Whether all is quiet at the strength of test `best`, in any band: a hop or a sweep may have moved on."""
    for test in range(best // ROW * ROW, TESTS):
        if bank[PEAK + test] > SUSPECT and (bank[_DROP + test] < ENDED or bank[_SINCE_PEAK + test] < gap + 2):
            return False
    return True


@compiled_in_place
def extent(bank: np.ndarray, best: int, gap: int) -> tuple[int, int, int]:
    """In frames before the latest: the start and end of the strongest signal, and the start of any signal.

    Pieces of like strength that touch it in time are part of it.
    """
    peak, age, since_peak = bank[PEAK:], bank[AGE:], bank[_SINCE_PEAK:]
    oldest = first = age[best] - 1
    last = since_peak[best]
    least_rate = peak[best] / (first - last + 1) / 5
    grown = True
    while grown:
        grown = False
        for test in range(TESTS):
            if peak[test] <= SUSPECT:
                continue
            start, end = age[test] - 1, since_peak[test]
            oldest = max(oldest, start)
            alike = test // ROW >= best // ROW - 1 and peak[test] / (start - end + 1) > least_rate
            if alike and end <= first + gap + 2 and start >= last - gap - 2 and (start > first or end < last):
                first, last, grown = max(first, start), min(last, end), True
    return int(first), int(last), int(oldest)
