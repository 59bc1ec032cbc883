"""The front end on the CPU: the reference for every other backend."""

from functools import partial

import numpy as np

from edgeosr.dsp.carriers import measure_clear
from edgeosr.dsp.channeliser import FRAME, Channeliser
from edgeosr.dsp.detector import Detector
from edgeosr.dsp.formats import SampleFormat
from edgeosr.dsp.measure import measure
from edgeosr.dsp.ring import Ring, Samples, as_samples
from edgeosr.dsp.settings import FrontEnd
from edgeosr.dsp.views import Tiles, make_tiles


class CpuFrontEnd:
    def __init__(self, settings: FrontEnd) -> None:
        self._settings = settings
        self._channeliser, self._margin_channeliser = Channeliser(), Channeliser()

    def restart(self, sample_format: SampleFormat) -> None:
        self._ring = Ring(sample_format, Detector.history_samples(self._settings.detection))
        self._next_frame = 0

    def push(self, values: np.ndarray, offset: complex = 0j) -> np.ndarray:
        self._ring.write(values)
        powers = self._channeliser.band_powers(self._ring.samples, self._next_frame, self._ring.end, offset)
        self._next_frame += len(powers) * FRAME
        return powers

    def keep(self, first: int) -> Samples:
        return self._ring.samples

    def hold(self, values: np.ndarray, sample_format: SampleFormat, first: int) -> Samples:
        return as_samples(values, sample_format, first)

    def prepare(self, held: Samples, cuts: np.ndarray) -> tuple[np.ndarray, Tiles]:
        measured = partial(measure, held, keyed=self._settings.detection.keyed)
        measurements = measure_clear(cuts, measured, partial(self._margin_channeliser.band_powers, held))
        return measurements, make_tiles(self._settings, held, cuts, measurements)
