"""Keeping a pulse's measurement and view clear of steady carriers elsewhere in the band."""

from collections.abc import Callable

import numpy as np

from edgeosr.dsp.channeliser import BANDS, FRAME_READS
from edgeosr.dsp.compiled import Row, compiled_in_place
from edgeosr.dsp.cuts import MARGIN
from edgeosr.dsp.floor import SILENCE
from edgeosr.dsp.outline import History, likeliest_band
from edgeosr.dsp.page_tests import SUSPECT

BandPowers = Callable[[int, int], np.ndarray]


@compiled_in_place
def clear_width(floor: np.ndarray, low: int, width: int, room: int, peak: float) -> int:
    """How wide a band round the pulse's own, up to `room` more each side, holds no carrier that matters.

    `peak` is the pulse's power over the floor, summed over its band, times the floor's mean.
    """
    own = mean = 0.0
    for k in range(BANDS):
        mean += floor[k] / BANDS
        own += floor[(low + k) % BANDS] / width if k < width else 0.0
    strong = max(10 * own, peak * own / mean / 50)
    for step in range(min(room, (BANDS - width) // 2 + 1)):
        for k in ((low - 1 - step) % BANDS, (low + width + step) % BANDS):
            # DC is left out, since measurement takes it off.
            if k and floor[k] > max(strong, floor[k - 1], floor[(k + 1) % BANDS]):
                room = min(room, step // 2)
    return min(width + 2 * room, BANDS)


def measure_clear(cuts: np.ndarray, measure: Callable[[np.ndarray], np.ndarray], band_powers: BandPowers) -> np.ndarray:
    """Measure the cuts. One with no band of its own is given one if its margins show a signal going on through it."""
    measurements = measure(cuts)
    other = measurements["in_margins"] - measurements["noise"]
    crowded = (cuts["band_width"] == 1) & (other > 2 * measurements["noise"]) & (other > measurements["power"] / 50)
    if crowded.any():
        for row in np.flatnonzero(crowded):
            _narrow_to_pulse(cuts[row], band_powers)
        measurements[crowded] = measure(cuts[crowded])
    return measurements


def _narrow_to_pulse(cut: Row, band_powers: BandPowers) -> None:
    """Give a cut that came without detection the band in which it rises above its margins."""
    start, end = int(cut["start"]), int(cut["start"] + cut["count"])
    sides = ((max(int(cut["first"]), start - MARGIN), start), (end, min(int(cut["last"]), end + MARGIN)))
    margins = [band_powers(*side) for side in sides if side[1] - side[0] >= FRAME_READS]
    inside = band_powers(start, end)
    if not margins or not len(inside):
        return
    floor = np.min([margin.mean(axis=0) for margin in margins], axis=0) + np.float32(SILENCE)
    # So few frames give a rough floor, and only its carriers need be kept.
    floor = np.maximum(floor, np.median(np.concatenate(margins).mean(axis=0)))
    ratios = np.ones((1 << len(inside).bit_length(), BANDS), np.float32)
    ratios[: len(inside)] = inside / floor
    low, width, nats = likeliest_band(History(ratios, np.ones(len(ratios), np.float32)), 0, len(inside) - 1, 0, BANDS)
    if nats > SUSPECT:
        rise = np.roll(ratios[: len(inside)].mean(axis=0) - 1, -low)[:width].sum()
        cut["band_centre"], cut["band_width"] = (low + (width - 1) / 2) / BANDS, width / BANDS
        cut["clear_width"] = clear_width(floor, low, width, BANDS, float(rise * floor.mean())) / BANDS
