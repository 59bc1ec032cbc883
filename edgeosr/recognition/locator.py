"""Where the pulses lie in each input: by the detector, or as the input says."""

from bisect import bisect_right
from collections import deque
from collections.abc import Callable, Iterator
from itertools import takewhile
from operator import itemgetter
from typing import Any, NamedTuple

import numpy as np

from edgeosr.dsp.analytic import Downconverter
from edgeosr.dsp.channeliser import FRAME
from edgeosr.dsp.compiled import compiled_briefly
from edgeosr.dsp.cuts import CUT, MARGIN, Flag, make_cuts, reach
from edgeosr.dsp.detector import Detector
from edgeosr.dsp.formats import COMPLEX_FLOAT, SampleFormat
from edgeosr.dsp.inputs import NO_TIME, Chunk, CutPulses, Input, later
from edgeosr.dsp.merging import joined
from edgeosr.dsp.offset import OffsetTracker
from edgeosr.dsp.settings import Detection
from edgeosr.recognition.backends.interface import MAX_PULSES, MAX_SAMPLES, FrontEndBackend

_CLOCK_SLACK_NS = 10


class Raw(NamedTuple):
    """The host's own arrays of some complex samples, each with the number of its first. They are in order."""

    pieces: list[tuple[int, np.ndarray]]
    format: SampleFormat

    def read(self, first: int, last: int) -> bytes:
        low, high = (bisect_right(self.pieces, each, key=itemgetter(0)) for each in (first, last - 1))
        parts = (values[2 * max(first - at, 0) : 2 * (last - at)] for at, values in self.pieces[max(low - 1, 0) : high])
        return b"".join(part.astype(self.format.dtype, copy=False).tobytes() for part in parts)


class Located(NamedTuple):
    """Cuts of `held`, and where each starts in the input. Real input has two samples for each complex one.

    `raw` is the same samples, for keeping a pulse once its verdict is known.
    """

    held: Any
    raw: Raw
    cuts: np.ndarray
    samples: np.ndarray
    times_ns: np.ndarray
    frequencies: np.ndarray
    decimation: int


@compiled_briefly
def _first_batch(starts: np.ndarray, ends: np.ndarray) -> tuple[int, int, int]:
    """How many of these spans of samples go together, and the span of them all."""
    low, high = starts[0], ends[0]
    for row in range(1, len(starts)):
        if row == MAX_PULSES or max(high, ends[row]) - min(low, starts[row]) > MAX_SAMPLES:
            return row, low, high
        low, high = min(low, starts[row]), max(high, ends[row])
    return len(starts), low, high


@compiled_briefly
def _release(cuts: np.ndarray, stored: int, ending: bool) -> int:
    """How many may go. A cut waits for its far margin, and later ones behind it, so that chunk sizes change nothing."""
    for row in range(len(cuts)):
        cut = cuts[row]
        if cut["start"] + cut["count"] + cut["slack"] + MARGIN > stored and not ending:
            return row
        cut["last"] = stored
    return len(cuts)


def _batches(handle: Callable[[int, int], tuple[Any, Raw]], decimation: int, *columns: np.ndarray) -> Iterator[Located]:
    """`columns` are those of `Located`. `handle` is given the span of samples that each batch may read."""
    first, (starts, ends) = 0, reach(columns[0])
    while first < len(starts):
        count, low, high = _first_batch(starts[first:], ends[first:])
        cuts, samples, times_ns, frequencies = (column[first : first + count] for column in columns)
        yield Located(*handle(low, high), cuts, samples, times_ns, frequencies, decimation)
        first += count


def held_batches(backend: FrontEndBackend, whole: Raw, decimation: int, *columns: np.ndarray) -> Iterator[Located]:
    """Cuts of one array, which need no detection."""
    ((_, values),) = whole.pieces

    def hold(first: int, last: int) -> tuple[Any, Raw]:
        return backend.hold(values[2 * first : 2 * last], whole.format, first), whole

    return _batches(hold, decimation, *columns)


def _decimation(sample_format: SampleFormat) -> int:
    return 1 if sample_format.is_complex else 2


def _held_format(sample_format: SampleFormat) -> SampleFormat:
    return sample_format if sample_format.is_complex else COMPLEX_FLOAT


def _tuning(chunk: Chunk) -> tuple[SampleFormat, float, float]:
    return chunk.format, chunk.rate, chunk.frequency


class _Stretch:
    """Unbroken samples of one tuning."""

    def __init__(self, first: Chunk, detector: Detector, offset: OffsetTracker, backend: FrontEndBackend) -> None:
        self._format, self._rate, self._frequency = _tuning(first)
        self._detector, self._offset, self._backend = detector, offset, backend
        self._origin = self.next_sample = first.sample
        self._clock = (first.sample, first.time_ns)
        self._stored, self._history = 0, Detector.history_samples(detector.settings)
        self._recent: deque[tuple[int, np.ndarray]] = deque()
        self._waiting = np.zeros(0, CUT)
        self._downconverter = None if first.format.is_complex else Downconverter()
        backend.restart(_held_format(first.format))

    def add(self, chunk: Chunk) -> Iterator[Located]:
        self.next_sample += chunk.count
        # The clock moves only when it has drifted, so that rounding does not make times depend on chunk sizes.
        drift_ns = chunk.time_ns - self._clock[1] - (chunk.sample - self._clock[0]) * 1e9 / self._rate
        if chunk.time_ns != NO_TIME and abs(drift_ns) > _CLOCK_SLACK_NS:
            self._clock = (chunk.sample, chunk.time_ns)
        step = MAX_SAMPLES * chunk.format.values_per_sample
        for first in range(0, len(chunk.values), step):
            yield from self._detect(chunk.values[first : first + step], ending=False)

    def end(self) -> Iterator[Located]:
        return self._detect(np.zeros(0, self._format.dtype), ending=True)

    def _detect(self, values: np.ndarray, ending: bool) -> Iterator[Located]:
        if self._downconverter:
            values = self._downconverter.convert(self._format.to_float(values), ending)
        for piece in self._offset.pieces(values, ending):
            yield from self._search(*piece)

    def _search(self, values: np.ndarray, offset: complex, ending: bool) -> Iterator[Located]:
        while len(self._recent) > 1 and self._recent[1][0] <= self._stored - self._history:
            self._recent.popleft()
        self._recent.append((self._stored, values))
        self._stored += len(values) // 2
        found = self._detector.feed(self._backend.push(values, offset), ending, offset)
        cuts = joined([self._waiting, found]) if len(self._waiting) else found
        if not len(cuts):
            return
        ready = _release(cuts, self._stored, ending)
        cuts, self._waiting = cuts[:ready], cuts[ready:]
        decimation = _decimation(self._format)
        samples = self._origin + cuts["start"] * decimation
        frequencies = np.full(ready, self._frequency)
        columns = cuts, samples, later(self._clock[1], samples - self._clock[0], self._rate), frequencies
        yield from _batches(self._keep, decimation, *columns)

    def _keep(self, first: int, last: int) -> tuple[Any, Raw]:
        pieces = takewhile(lambda piece: piece[0] + len(piece[1]) // 2 > first, reversed(self._recent))
        return self._backend.keep(first), Raw(list(pieces)[::-1], _held_format(self._format))


class Locator:
    def __init__(self, settings: Detection, backend: FrontEndBackend) -> None:
        self._settings, self._backend = settings, backend
        self._stretch: _Stretch | None = None
        # The noise floor and the offset outlive a gap, but not a retune.
        self._detector: Detector | None = None
        self._tuning: tuple[SampleFormat, float, float] | None = None

    @property
    def noise_dbfs(self) -> float | None:
        power = self._detector.noise_power if self._detector else None
        return None if power is None else round(10 * float(np.log10(power)), 1)

    def locate(self, item: Input) -> Iterator[Located]:
        """The pulses that this input completes."""
        if isinstance(item, CutPulses):
            yield from self.flush()
            yield from self._given(item)
            return
        retuned = _tuning(item) != self._tuning
        if self._stretch and (item.gap or retuned or item.sample != self._stretch.next_sample):
            yield from self.flush()
        if retuned or not self._detector:
            self._tuning, self._detector = _tuning(item), Detector(self._settings, item.rate / _decimation(item.format))
            self._offset = OffsetTracker(_held_format(item.format), self._settings.max_samples)
        self._stretch = self._stretch or _Stretch(item, self._detector, self._offset, self._backend)
        yield from self._stretch.add(item)

    def flush(self) -> Iterator[Located]:
        """Break the stream here, and give up the pulses still in hand."""
        stretch, self._stretch = self._stretch, None
        return stretch.end() if stretch else iter(())

    def forget_floor(self) -> None:
        self._detector = None

    def _given(self, pulses: CutPulses) -> Iterator[Located]:
        places, decimation = pulses.places, _decimation(pulses.format)
        values = pulses.values
        if not pulses.format.is_complex:
            values = Downconverter().convert(pulses.format.to_float(values), ending=True)
        counts, longest = np.maximum(places["count"] // decimation, 1), self._settings.max_samples
        cuts = make_cuts(places["start"] // decimation, np.minimum(counts, longest), places["rate"] / decimation)
        cuts["first"], cuts["last"] = places["first"] // decimation, -(-places["last"] // decimation)
        cuts["slack"] = np.where(places["exact"], 0, FRAME // 2)
        cuts["noise"] = places["noise"] * decimation
        cuts["flags"] = np.where(counts > longest, Flag.TRUNCATED, 0) | np.where(
            places["overlapped"], Flag.OVERLAPPED, 0
        )
        columns = cuts, places["sample"].copy(), places["time_ns"].copy(), places["frequency"].copy()
        return held_batches(self._backend, Raw([(0, values)], _held_format(pulses.format)), decimation, *columns)
