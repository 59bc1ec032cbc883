"""Keeping a pulse's measurement and view clear of steady carriers and uneven noise."""

from collections.abc import Callable

import numpy as np

from edgeosr.dsp.channeliser import BANDS, FRAME_READS
from edgeosr.dsp.compiled import Row, compiled_in_place
from edgeosr.dsp.cuts import MARGIN, Flag
from edgeosr.dsp.floor import SILENCE, band_noise, mask_leakage
from edgeosr.dsp.outline import History, likeliest_band, mean_spectrum
from edgeosr.dsp.page_tests import SUSPECT

BandPowers = Callable[[int, int, complex], np.ndarray]
# Where a pulse lies, and the band round it that holds nothing else: each a lowest bin and a width.
BANDS_OF_PULSE = [*((name, "i8") for name in ("low", "width", "clear_low", "clear_width", "flags")), ("noise", "f8")]
_OVERLAPPED = int(Flag.OVERLAPPED)


@compiled_in_place
def keep_off(box: Row, low: int, width: int) -> None:
    """Narrow the box's clear band, and its own skirts, so that they stop short of another signal's band."""
    skirt = min(box["width"] // 10 + 1, (box["width"] - 1) // 2)
    inner_low, inner_width = box["low"] + skirt, box["width"] - 2 * skirt
    above, below = (low - inner_low) % BANDS - inner_width, (inner_low - low) % BANDS - width
    if above < 0 or below < 0:
        box["flags"] |= _OVERLAPPED
        return
    if box["clear_width"] < BANDS:
        had_below = (inner_low - box["clear_low"]) % BANDS
        above, below = min(above, box["clear_width"] - had_below - inner_width), min(below, had_below)
    box["clear_low"], box["clear_width"] = (inner_low - below) % BANDS, below + inner_width + above
    below, above = min(skirt, max(below - 1, 0)), min(skirt, max(above - 1, 0))
    box["low"], box["width"] = (inner_low - below) % BANDS, below + inner_width + above


@compiled_in_place
def keep_off_carriers(box: Row, floor: np.ndarray, spectrum: np.ndarray) -> None:
    """Of those that would show beside the pulse, whose power over noise, less one, is `spectrum`."""
    power = 0.0
    for k in range(box["low"], box["low"] + box["width"]):
        power += spectrum[k % BANDS] * box["noise"]
    strong = max(10 * box["noise"], power / 200)
    for k in range(BANDS):
        beside = max(floor[(k - 3) % BANDS], floor[(k + 3) % BANDS])
        # DC is left out, since measurement takes it off.
        if k and floor[k] > max(strong, floor[k - 1], floor[(k + 1) % BANDS], min(3 * beside, 10 * strong)):
            keep_off(box, k, 1)


@compiled_in_place
def set_bands(cut: Row, box: Row) -> None:
    cut["band_centre"], cut["band_width"] = (box["low"] + (box["width"] - 1) / 2) / BANDS, box["width"] / BANDS
    cut["clear_centre"] = (box["clear_low"] + (box["clear_width"] - 1) / 2) / BANDS
    cut["clear_width"], cut["noise"] = box["clear_width"] / BANDS, box["noise"]
    cut["flags"] |= box["flags"]


def measure_clear(cuts: np.ndarray, measure: Callable[[np.ndarray], np.ndarray], band_powers: BandPowers) -> np.ndarray:
    """Measure the cuts. One with no band of its own is given one if its margins hold more than white noise."""
    measurements = measure(cuts)
    uneven = (cuts["band_width"] == 1) & (measurements["in_margins"] > 1.5 * measurements["noise"])
    if uneven.any():
        for row in np.flatnonzero(uneven):
            _narrow_to_pulse(cuts[row : row + 1], measurements["dc"][row], band_powers)
        measurements[uneven] = measure(cuts[uneven])
    return measurements


def _narrow_to_pulse(cuts: np.ndarray, offset: complex, band_powers: BandPowers) -> None:
    """Give one cut that came without detection the band in which it rises above its margins, and the noise there."""
    first, start, count, last = cuts[["first", "start", "count", "last"]].item()
    sides = ((max(first, start - MARGIN), start), (start + count, min(last, start + count + MARGIN)))
    margins = [band_powers(*side, offset).mean(axis=0) for side in sides if side[1] - side[0] >= FRAME_READS]
    inside = band_powers(start, start + count, offset)
    if not margins or not len(inside):
        return
    # So few frames give a rough floor. A side that is much the louder holds another pulse.
    floor = np.where(margins[0] > 3 * margins[-1], margins[-1], (margins[0] + margins[-1]) / 2)
    floor = np.where(margins[-1] > 3 * margins[0], margins[0], floor)
    floor = np.maximum(floor, np.partition(floor, BANDS // 2)[BANDS // 2]) + np.float32(SILENCE)
    history = History(np.ones((2, BANDS), np.float32), np.ones(2, np.float32), floor)
    mask_leakage(floor, inside.mean(axis=0), history.ratios[0])
    low, width, nats = likeliest_band(history, 0, 0, 0, BANDS)
    spectrum = mean_spectrum(history, 0, 0, False)
    if nats * len(inside) > SUSPECT:
        boxes = np.array([(low, width, 0, BANDS, 0, band_noise(floor, spectrum, low, width))], BANDS_OF_PULSE)
        keep_off_carriers(boxes[0], floor, spectrum)
        set_bands(cuts[0], boxes[0])
    else:  # Nothing is there that is not in the margins too. If that is a carrier, the tile will be of it.
        cuts["noise"] = floor.max()
        cuts["flags"] |= _OVERLAPPED if floor.max() > 10 * np.sort(floor)[-5] else 0
