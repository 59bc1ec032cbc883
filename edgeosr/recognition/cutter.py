"""From inputs to measured, viewed pulses. Training, calibration and the daemon all cut pulses here."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from edgeosr.dsp.analytic import Downconverter
from edgeosr.dsp.channeliser import FRAME
from edgeosr.dsp.cuts import CUT, MARGIN, Flag, make_cuts
from edgeosr.dsp.detector import Detector
from edgeosr.dsp.formats import COMPLEX_FLOAT, SampleFormat
from edgeosr.dsp.inputs import NO_TIME, Chunk, CutPulses, Input, later
from edgeosr.dsp.settings import FrontEnd
from edgeosr.recognition.backends.interface import FrontEndBackend

MAX_BATCH = 256
_PUSH_SAMPLES = 1 << 20
_CLOCK_SLACK_NS = 10
_NO_CUTS = np.zeros(0, CUT)

# A pulse as the user sees it: in input samples, seconds and hertz.
DESCRIPTION = np.dtype(
    [
        *((name, "i8") for name in ("sample", "samples", "time_ns", "flags")),
        *((name, "f8") for name in ("width_s", "frequency_hz", "bandwidth_hz", "snr_db", "en0_db", "power_dbfs")),
        ("detected", "?"),  # Its edges were found here, not given.
    ]
)


@dataclass(frozen=True, slots=True)
class Prepared:
    """A batch that is ready for the network."""

    pulses: np.ndarray
    tiles: Any


def _decimation(sample_format: SampleFormat) -> int:
    return 1 if sample_format.is_complex else 2


class Cutter:
    def __init__(self, settings: FrontEnd, backend: FrontEndBackend) -> None:
        self._detection = settings.detection
        self._backend = backend
        self._detector: Detector | None = None
        self._tuning: tuple[SampleFormat, float, float] | None = None
        self._open = False

    @property
    def noise_dbfs(self) -> float | None:
        power = self._detector.noise_power if self._detector else None
        return None if power is None else round(10 * float(np.log10(power)), 1)

    def cut(self, item: Input) -> Iterator[Prepared]:
        """The pulses that this input completes."""
        if isinstance(item, CutPulses):
            yield from self.flush()
            yield from self._cut_given(item)
            return
        tuning = (item.format, item.rate, item.frequency)
        if not self._open or item.gap or tuning != self._tuning or item.sample != self._next_sample:
            yield from self.flush()
            self._begin(item, tuning)
        self._next_sample = item.sample + item.count
        # The clock moves only when it has drifted, so that rounding does not make times depend on chunk sizes.
        if item.time_ns != NO_TIME and abs(item.time_ns - int(self._time_of(item.sample))) > _CLOCK_SLACK_NS:
            self._clock = (item.sample, item.time_ns)
        step = _PUSH_SAMPLES * item.format.values_per_sample
        for first in range(0, len(item.values), step):
            yield from self._detect(item.values[first : first + step], ending=False)

    def flush(self) -> Iterator[Prepared]:
        """End the stream here, and give up the pulses still in hand."""
        if self._open:
            assert self._tuning
            self._open = False
            yield from self._detect(np.zeros(0, self._tuning[0].dtype), ending=True)

    def cut_all(self, inputs: Iterable[Input]) -> Iterator[Prepared]:
        """Every pulse in a whole stream. Its noise floor is forgotten afterwards."""
        for item in inputs:
            yield from self.cut(item)
        yield from self.flush()
        self._tuning = self._detector = None

    def _begin(self, chunk: Chunk, tuning: tuple[SampleFormat, float, float]) -> None:
        if tuning != self._tuning:
            self._detector = Detector(self._detection, chunk.rate / _decimation(chunk.format))
        self._tuning, self._open = tuning, True
        self._origin, self._stored, self._waiting = chunk.sample, 0, _NO_CUTS
        self._clock = (chunk.sample, chunk.time_ns)
        self._downconverter = None if chunk.format.is_complex else Downconverter()
        self._backend.restart(chunk.format if chunk.format.is_complex else COMPLEX_FLOAT)

    def _time_of(self, samples: int | np.ndarray) -> np.ndarray:
        assert self._tuning
        return later(self._clock[1], samples - self._clock[0], self._tuning[1])

    def _detect(self, values: np.ndarray, ending: bool) -> Iterator[Prepared]:
        assert self._detector and self._tuning
        sample_format, _, frequency = self._tuning
        if self._downconverter:
            values = self._downconverter.convert(sample_format.to_float(values), ending)
        self._stored += len(values) // 2
        found = self._detector.feed(self._backend.push(values), ending)
        cuts = np.concatenate([self._waiting, found]) if len(self._waiting) else found
        if not len(cuts):
            return
        # A cut waits for its far margin, and later ones wait behind it, so that chunk sizes change nothing.
        needed = np.maximum.accumulate(cuts["start"] + cuts["count"] + cuts["slack"] + MARGIN)
        ready = len(cuts) if ending else int(np.searchsorted(needed, self._stored, side="right"))
        cuts, self._waiting = cuts[:ready], cuts[ready:]
        cuts["last"] = self._stored
        decimation = _decimation(sample_format)
        for first in range(0, ready, MAX_BATCH):
            batch = cuts[first : first + MAX_BATCH]
            samples = self._origin + batch["start"] * decimation
            yield self._prepare(batch, samples, self._time_of(samples), frequency, decimation)

    def _cut_given(self, pulses: CutPulses) -> Iterator[Prepared]:
        places, decimation = pulses.places, _decimation(pulses.format)
        if pulses.format.is_complex:
            self._backend.restart(pulses.format)
            self._backend.store(pulses.values)
        else:
            self._backend.restart(COMPLEX_FLOAT)
            self._backend.store(Downconverter().convert(pulses.format.to_float(pulses.values), ending=True))
        counts = np.maximum(places["count"] // decimation, 1)
        longest = self._detection.max_samples
        cuts = make_cuts(places["start"] // decimation, np.minimum(counts, longest), places["rate"] / decimation)
        cuts["first"], cuts["last"] = places["first"] // decimation, -(-places["last"] // decimation)
        cuts["slack"] = np.where(places["exact"], 0, FRAME // 2)
        cuts["noise"] = places["noise"] * decimation
        cuts["flags"] = np.where(counts > longest, Flag.TRUNCATED, 0)
        for first in range(0, len(cuts), MAX_BATCH):
            rows = slice(first, first + MAX_BATCH)
            yield self._prepare(
                cuts[rows],
                places["sample"][rows],
                places["time_ns"][rows],
                places["frequency"][rows],
                decimation,
            )

    def _prepare(
        self,
        cuts: np.ndarray,
        samples: np.ndarray,
        times: np.ndarray,
        frequency: float | np.ndarray,
        decimation: int,
    ) -> Prepared:
        """`samples` and `times` are those of each cut's start."""
        measured, tiles = self._backend.prepare(cuts)
        moved, rate = measured["start"] - cuts["start"], cuts["rate"]
        pulses = np.empty(len(cuts), DESCRIPTION)
        pulses["sample"], pulses["samples"] = samples + moved * decimation, measured["count"] * decimation
        pulses["time_ns"], pulses["width_s"] = later(times, moved, rate), measured["count"] / rate
        pulses["frequency_hz"] = frequency + (measured["carrier"] + (decimation - 1) / 2) * rate
        pulses["bandwidth_hz"] = measured["bandwidth"] * rate
        pulses["power_dbfs"] = 10 * np.log10(measured["power"])
        pulses["snr_db"] = pulses["power_dbfs"] - 10 * np.log10(measured["noise"])
        pulses["en0_db"] = pulses["snr_db"] + 10 * np.log10(measured["count"])
        pulses["flags"], pulses["detected"] = measured["flags"], cuts["slack"] > 0
        return Prepared(pulses, tiles)
