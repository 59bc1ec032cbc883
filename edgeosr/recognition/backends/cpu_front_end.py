"""The front end on the CPU: the reference for every other backend."""

import numpy as np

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
        self._channeliser = Channeliser()

    def restart(self, sample_format: SampleFormat) -> None:
        self._ring = Ring(sample_format, Detector.history_samples(self._settings.detection))
        self._next_frame = 0

    def push(self, values: np.ndarray) -> tuple[np.ndarray, Samples]:
        self._ring.write(values)
        samples = self._ring.samples
        powers = self._channeliser.band_powers(samples, self._next_frame, self._ring.end)
        self._next_frame += len(powers) * FRAME
        return powers, samples

    def hold(self, values: np.ndarray, sample_format: SampleFormat) -> Samples:
        return as_samples(values, sample_format)

    def prepare(self, held: Samples, cuts: np.ndarray) -> tuple[np.ndarray, Tiles]:
        measurements = measure(held, cuts, self._settings.detection.max_gap_s > 0)
        return measurements, make_tiles(self._settings.view, held, cuts, measurements)
