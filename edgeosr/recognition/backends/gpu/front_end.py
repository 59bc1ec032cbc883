"""The front end on the GPU. Samples cross once, and tiles never do."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from edgeosr.dsp.carriers import measure_clear
from edgeosr.dsp.channeliser import FRAME, whole_frames
from edgeosr.dsp.cuts import MARGIN
from edgeosr.dsp.detector import Detector
from edgeosr.dsp.formats import SampleFormat
from edgeosr.dsp.ring import as_samples
from edgeosr.dsp.settings import FrontEnd
from edgeosr.dsp.views import sketch
from edgeosr.recognition.backends.gpu.ring_space import Held, RingSpace
from edgeosr.recognition.backends.gpu.stages import Channelising, Kernels, Layout, Limits, Measuring, Uploading, Viewing
from edgeosr.recognition.backends.gpu.thread import GpuThread
from edgeosr.recognition.backends.interface import MAX_PULSES, MAX_SAMPLES

_WIDEST_SAMPLE_BYTES = 8
_MARGIN_FRAMES = 1024


class PlannedTiles(NamedTuple):
    """Tiles that are drawn only when the engine is ready for them, straight into its input."""

    held: Held
    sketches: np.ndarray

    def runs(self, most_tiles: int) -> Iterator[np.ndarray]:
        """The sketches in groups that fit one run, each numbering its tiles from zero."""
        rest = self.sketches
        while len(rest):
            ends = np.cumsum(rest["tiles"])
            count = int(np.searchsorted(ends, most_tiles, side="right"))
            run, rest = rest[:count], rest[count:]
            run["first_tile"] = ends[:count] - run["tiles"]
            yield run


class CudaFrontEnd:
    def __init__(
        self, gpu: GpuThread, settings: FrontEnd, cubin: bytes, mapped: bool, pulses: int = MAX_PULSES
    ) -> None:
        self._gpu, self._settings = gpu, settings
        history = Detector.history_samples(settings.detection)
        # Twice the newest samples, so that one push can cross while pulses in the last are measured.
        self._space = RingSpace(1 << ((history + 2 * MAX_SAMPLES) * _WIDEST_SAMPLE_BYTES).bit_length())
        limits = Limits(self._space.size, pulses, Detector.longest_cut(settings.detection) + 2 * MARGIN, mapped)
        self._kernels = kernels = gpu.make(lambda: Kernels(cubin, limits.ring_bytes))
        self._uploading = gpu.make(lambda: Uploading(kernels, MAX_SAMPLES // FRAME + 1, mapped))
        self._margins = gpu.make(lambda: Channelising(kernels, _MARGIN_FRAMES, mapped))
        self._measuring = gpu.make(lambda: Measuring(kernels, limits, settings.detection.keyed))
        self.viewing = gpu.make(lambda: Viewing(kernels, limits, settings.view))

    def close(self) -> None:
        self._gpu.free(self.viewing, self._measuring, self._margins, self._uploading, self._kernels)

    def restart(self, sample_format: SampleFormat, first: int = 0) -> None:
        pair = as_samples(np.zeros(2, sample_format.dtype), sample_format)
        self._format, self._sample_bytes = sample_format, len(pair.data)
        self._origin = self._space.align(_WIDEST_SAMPLE_BYTES) - first * self._sample_bytes
        self._layout: Layout = (self._origin, pair.kind, pair.offset, pair.scale)
        self._next_frame = 0

    def push(self, values: np.ndarray, offset: complex = 0j) -> np.ndarray:
        data = as_samples(values, self._format).data
        position, start = self._space.claim(len(data)), self._next_frame
        frames = whole_frames(start, (self._space.end - self._origin) // self._sample_bytes)
        self._next_frame += frames * FRAME
        return self._gpu.run(self._uploading.upload(data, position, self._layout, start, frames, offset))

    def keep(self, first: int) -> Held:
        return Held(self._space, self._origin + first * self._sample_bytes, self._layout)

    def hold(self, values: np.ndarray, sample_format: SampleFormat, first: int) -> Held:
        self.restart(sample_format, first)
        data = as_samples(values, sample_format).data
        self._gpu.run(self._uploading.upload(data, self._space.claim(len(data)), self._layout))
        return self.keep(first)

    def prepare(self, held: Held, cuts: np.ndarray) -> tuple[np.ndarray, PlannedTiles]:
        measurements = measure_clear(
            cuts,
            lambda some: self._gpu.run(self._measuring.measure(held.layout, some)),
            lambda start, end, offset: self._gpu.run(
                self._margins.band_powers(held.layout, start, whole_frames(start, end), offset)
            ),
        )
        return measurements, PlannedTiles(held, sketch(self._settings, cuts, measurements))
