"""The front end on the CPU: the reference for every other backend."""

import numpy as np

from edgeosr.dsp.channeliser import FRAME, Channeliser
from edgeosr.dsp.detector import Detector
from edgeosr.dsp.formats import COMPLEX_FLOAT, SampleFormat
from edgeosr.dsp.measure import measure
from edgeosr.dsp.ring import Ring
from edgeosr.dsp.settings import FrontEnd
from edgeosr.dsp.views import Tiles, make_tiles


class CpuFrontEnd:
    def __init__(self, settings: FrontEnd) -> None:
        self._settings = settings
        self._channeliser = Channeliser()
        self._ring = Ring(Detector.history_samples(settings.detection))
        self.restart(COMPLEX_FLOAT)

    def restart(self, sample_format: SampleFormat) -> None:
        self._ring.restart(sample_format)
        self._next_frame = 0

    def store(self, values: np.ndarray) -> None:
        self._ring.write(values)

    def push(self, values: np.ndarray) -> np.ndarray:
        self._ring.write(values)
        powers = self._channeliser.band_powers(self._ring.samples, self._next_frame, self._ring.end)
        self._next_frame += len(powers) * FRAME
        return powers

    def prepare(self, cuts: np.ndarray) -> tuple[np.ndarray, Tiles]:
        samples = self._ring.samples
        measurements = measure(samples, cuts, self._settings.detection.max_gap_s > 0)
        return measurements, make_tiles(self._settings.view, samples, cuts, measurements)
