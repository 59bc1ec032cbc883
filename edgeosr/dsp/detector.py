"""Finding pulses in a stream of band powers. The result does not depend on where the stream is cut.

Frames go through the bank of tests. When the strongest signal has ended, it is outlined and erased from the
history, and the tests go over those frames again to find whatever it was hiding.
"""

import math
from typing import NamedTuple

import numpy as np

from edgeosr.dsp import outline, page_tests, steady
from edgeosr.dsp.carriers import BANDS_OF_PULSE, keep_off, keep_off_carriers, set_bands
from edgeosr.dsp.channeliser import BANDS, FRAME, FRAME_DELAY
from edgeosr.dsp.compiled import Row, compiled, compiled_briefly, compiled_in_place, variable
from edgeosr.dsp.cuts import CUT, MARGIN, Flag
from edgeosr.dsp.floor import FRAMES, POWER, WARM_UP_FRAMES, band_noise, first_floor, whiten
from edgeosr.dsp.outline import History
from edgeosr.dsp.settings import Detection

_BOX = np.dtype([*((name, "i8") for name in ("first", "last", "distinct")), *BANDS_OF_PULSE])
_SHADOW = np.dtype([*((name, "i8") for name in ("first", "last", "low", "width", "shared")), ("peak", "f8")])
_PROGRESS = np.dtype(
    [*((name, "i8") for name in ("origin", "whitened", "tested", "idle", "shadows", "boxes")), ("offset_power", "f8")]
)
_TRUNCATED, _OVERLAPPED = int(Flag.TRUNCATED), int(Flag.OVERLAPPED)
_SHORTEST_TRIMMED = 4
_USED_UP, _ENDED, _OVERLONG, _MAYBE_OFFSET = range(4)


class _Limits(NamedTuple):
    gap: int
    longest: int
    min_snr: float


@compiled
def _is_hidden(shadows: np.ndarray, box: Row, peak: float, gap: int) -> bool:
    """Whether the box is only the skirt, echo or tail of a far stronger pulse. Marks it if it overlaps one."""
    for shadow in shadows:
        reach = 3 + gap + (shadow["last"] - shadow["first"]) // 16
        if shadow["first"] - reach <= box["first"] and box["last"] <= shadow["last"] + reach:
            frames = box["last"] - box["first"] + 1 if shadow["shared"] else 1
            if 30 * peak * frames < shadow["peak"]:
                return True
        # What the erasing of a keyed burst has left of a weaker signal that went on through it.
        if (
            gap
            and 6 * peak < shadow["peak"]
            and box["first"] <= shadow["last"] + 3
            and shadow["first"] - 3 <= box["last"]
        ):
            return True
        if shadow["peak"] > 0 and box["first"] <= shadow["last"] + 2 and shadow["first"] - 2 <= box["last"]:
            box["flags"] |= _OVERLAPPED
    return False


@compiled
def _outline(history: History, first: int, last: int, limits: _Limits, box: Row) -> tuple[float, float]:
    """Fill `box` with the strongest pulse between two frames. Returns its peak power and its nats."""
    side, side_width = variable(0), variable(BANDS)
    while True:
        low, width, nats = outline.likeliest_band(history, first, last, side, side_width)
        start, end, peak, distinct = outline.strongest_run(history, first, last, low, width, limits.gap, limits.min_snr)
        # Trimmed once only: a narrower band would trim a sweep again, and so on until one frame is left.
        if end - start < last - first and last - first >= _SHORTEST_TRIMMED:
            first, last = start, end
            low, width, nats = outline.likeliest_band(history, first, last, side, side_width)
        narrower, narrower_width = outline.own_side(history, first, last, side, side_width)
        if narrower_width == side_width:
            break
        side, side_width = narrower, narrower_width
    box["first"], box["last"], box["low"], box["width"] = first, last, low, width
    box["clear_low"], box["clear_width"], box["distinct"] = side, side_width, distinct
    box["flags"] = _OVERLAPPED if side_width < BANDS else 0
    return peak, nats


@compiled
def _spectrum_and_noise(history: History, box: Row) -> np.ndarray:
    spectrum = outline.mean_spectrum(history, box["first"], box["last"], False)
    box["noise"] = band_noise(history.floor, spectrum, box["low"], box["width"])
    return spectrum


@compiled
def _take_pulse(
    history: History,
    shadows: np.ndarray,
    progress: Row,
    first: int,
    last: int,
    overlong: bool,
    limits: _Limits,
    box: Row,
) -> bool:
    """Outline one pulse and erase it from the history. Returns whether it is worth reporting."""
    peak, nats = _outline(history, first, last, limits, box)
    newest = progress["whitened"] - 1
    spectrum = _spectrum_and_noise(history, box)
    if overlong:
        if steady.absorb(history, first + steady.ONSET_FRAMES, last, newest + 1, variable(0), variable(BANDS)):
            outline.erase(history, first, first + steady.ONSET_FRAMES - 1, variable(0), variable(BANDS))
            box["flags"] |= _TRUNCATED
            # A steady signal that lies under stronger pulses is background, not a pulse of its own.
            background = 2 * (box["last"] - box["first"]) <= last - first
            return nats > page_tests.SUSPECT and not background and not steady.is_at_centre(spectrum)
        if box["last"] + limits.gap + 2 > progress["tested"] - 1:
            if box["first"] > first + 2:  # It is still sounding, so deal with what came before it.
                last = box["first"] - 2
                peak, nats = _outline(history, first, last, limits, box)
                spectrum = _spectrum_and_noise(history, box)
            else:
                box["flags"] |= _TRUNCATED
    start, end = max(box["first"] - 1, progress["origin"]), min(box["last"] + 1, newest)
    if not outline.erase(history, start, end, box["clear_low"], box["clear_width"]):
        outline.erase(history, first, last, variable(0), variable(BANDS))
        return False
    if nats < page_tests.SUSPECT or _is_hidden(shadows, box, peak, limits.gap):
        return False
    shadow = shadows[progress["shadows"] % len(shadows)]
    shared = box["clear_width"] < BANDS
    for other in shadows:
        if 50 * other["peak"] > peak and box["first"] <= other["last"] + 1 and other["first"] - 1 <= box["last"]:
            keep_off(box, other["low"], other["width"])
    keep_off_carriers(box, history.floor, spectrum)
    shadow["first"], shadow["last"], shadow["peak"], shadow["shared"] = box["first"], box["last"], peak, shared
    shadow["low"], shadow["width"] = box["low"], box["width"]
    progress["shadows"] += 1
    return True


@compiled_in_place
def _test_until_due(
    powers: np.ndarray, history: History, bank: np.ndarray, progress: Row, limits: _Limits
) -> tuple[int, int]:
    """Test old frames and then new ones. Returns the new frames used, and why it stopped."""
    used, wrap = 0, len(history.levels) - 1
    while True:
        slot = progress["tested"] & wrap
        if progress["tested"] == progress["whitened"]:
            if used == len(powers):
                return used, _USED_UP
            history.levels[slot] = whiten(history.floor, powers[used], progress["idle"] != 0, history.ratios[slot])
            progress["whitened"] += 1
            used += 1
        highest = page_tests.advance(bank, history.ratios[slot])
        progress["idle"] = highest <= page_tests.SUSPECT
        progress["tested"] += 1
        if highest > page_tests.ALARM:
            best = page_tests.strongest(bank)
            if page_tests.has_ended(bank, best, limits.gap):
                return used, _ENDED
            age = int(bank[page_tests.AGE + best])
            if age > limits.longest:
                return used, _OVERLONG
            if age == steady.OFFSET_FRAMES:
                return used, _MAYBE_OFFSET


@compiled
def _scan(
    powers: np.ndarray,
    ending: bool,
    history: History,
    bank: np.ndarray,
    shadows: np.ndarray,
    progresses: np.ndarray,
    limits: _Limits,
    boxes: np.ndarray,
) -> int:
    """Work through `powers` until they are used up or `boxes` is full. Returns how many frames were used."""
    progress = progresses[0]
    progress["boxes"] = used = 0
    while progress["boxes"] < len(boxes):
        count, why = _test_until_due(powers[used:], history, bank, progress, limits)
        used, latest = used + count, progress["tested"] - 1
        if why == _MAYBE_OFFSET:
            onset = progress["tested"] - steady.OFFSET_FRAMES
            if steady.absorb_offset(history, onset, latest, progress["whitened"], progress["offset_power"]):
                progress["tested"] = onset
                page_tests.reset(bank)
            continue
        best = page_tests.strongest(bank)
        if why == _USED_UP and not (ending and bank[page_tests.PEAK + best] > page_tests.ALARM):
            break
        remembered = max(progress["origin"], progress["whitened"] - 2 * limits.longest)
        first, last, oldest = page_tests.extent(bank, best, limits.gap)
        first, last = max(latest - first, remembered), max(latest - last, remembered)
        box = boxes[progress["boxes"]]
        progress["boxes"] += _take_pulse(history, shadows, progress, first, last, why == _OVERLONG, limits, box)
        progress["tested"] = max(latest - oldest, remembered)
        page_tests.reset(bank)
    return used


@compiled_briefly
def _place_cuts(boxes: np.ndarray, progresses: np.ndarray, rate: float, cuts: np.ndarray) -> None:
    for row in range(len(cuts)):
        cut, box = cuts[row], boxes[row]
        cut["start"] = (box["first"] - progresses[0]["origin"]) * FRAME + FRAME_DELAY
        cut["count"], cut["rate"] = (box["last"] - box["first"] + 1) * FRAME, rate
        cut["slack"] = FRAME + (0 if box["distinct"] else min(cut["count"] // 4, MARGIN - FRAME))
        set_bands(cut, box)


class Detector:
    """Turns the band powers of one tuning into cuts, whose edges are right to about a frame."""

    def __init__(self, settings: Detection, rate: float) -> None:
        self.settings, self._rate = settings, rate
        gap = min(math.ceil(settings.max_gap_s * rate / FRAME), settings.max_samples // FRAME)
        min_snr = 0.0 if settings.min_snr_db is None else 10 ** (settings.min_snr_db / 10)
        self._limits = _Limits(gap, settings.max_samples // FRAME + gap, min_snr)
        size = 1 << (2 * self._limits.longest + 2).bit_length()
        self._history = History(
            np.ones((size, BANDS), np.float32), np.full(size, np.inf, np.float32), np.zeros(0, np.float32)
        )
        self._bank = page_tests.make_bank(min_snr)
        self._warming: list[np.ndarray] = []
        self._shadows = np.zeros(16, _SHADOW)
        self._progress = np.zeros(1, _PROGRESS)
        self._boxes = np.zeros(256, _BOX)

    @staticmethod
    def longest_cut(settings: Detection) -> int:
        """Twice the longest pulse with the longest silence after it."""
        return (4 if settings.keyed else 2) * settings.max_samples + FRAME

    @staticmethod
    def history_samples(settings: Detection) -> int:
        """How far before the newest chunk a cut may need to read."""
        return 5 * settings.max_samples + WARM_UP_FRAMES * FRAME + 4 * MARGIN

    @property
    def noise_power(self) -> float | None:
        return float(np.median(self._history.floor[POWER:FRAMES])) if len(self._history.floor) else None

    def feed(self, powers: np.ndarray, ending: bool = False, offset: complex = 0j) -> np.ndarray:
        """Cuts for the pulses that have ended, counting samples from the start of the unbroken stream.

        `ending` says that the stream breaks here: pulses in progress are closed, and counting starts again.
        `offset` is the DC offset that was taken out of these frames.
        """
        if not len(self._history.floor):
            self._warming.append(powers.copy())
            if sum(map(len, self._warming)) < (1 if ending else WARM_UP_FRAMES):
                return self._cuts(0)
            powers, self._warming = np.concatenate(self._warming), []
            self._history = self._history._replace(floor=first_floor(powers[:WARM_UP_FRAMES]))
        self._progress["offset_power"] = abs(offset) ** 2
        state = (self._history, self._bank, self._shadows, self._progress, self._limits)
        found: list[np.ndarray] = []
        while not found or len(found[-1]) == len(self._boxes):
            powers = powers[_scan(powers, ending, *state, self._boxes) :]
            found.append(self._cuts(self._progress["boxes"][0]))
        if ending:
            page_tests.reset(self._bank)
            self._shadows[:] = 0
            self._progress["origin"] = self._progress["whitened"]
        return found[0] if len(found) == 1 else np.concatenate(found)

    def _cuts(self, count: int) -> np.ndarray:
        cuts = np.zeros(count, CUT)
        if count:
            _place_cuts(self._boxes, self._progress, float(self._rate), cuts)
        return cuts
