"""The front end's buffers and launches. All of this runs in the GPU's thread, and allocates only when it is made.

Each stage that works for a different thread of the daemon has a stream of its own.
"""

import ctypes
import os
from concurrent.futures import ThreadPoolExecutor
from functools import lru_cache
from typing import NamedTuple

import numpy as np
from pycuda import driver

from edgeosr.dsp.channeliser import BANDS, FRAME, WINDOW
from edgeosr.dsp.cuts import CUT, MARGIN, MEASUREMENT
from edgeosr.dsp.fft import transform_size
from edgeosr.dsp.kernels.source import ON_CHIP_POINTS, PARAMETERS, THREADS
from edgeosr.dsp.measure import LEEWAY
from edgeosr.dsp.normalise import LOW_PASS
from edgeosr.dsp.settings import KeyingView, StftView, View
from edgeosr.dsp.stft import basis
from edgeosr.dsp.views import SKETCH
from edgeosr.recognition.backends.gpu.memory import Exchange
from edgeosr.recognition.backends.gpu.thread import Job

# The origin, kind, offset and scale of the kernels' `Samples`.
Layout = tuple[int, int, float, float]
_STAGING_BYTES, _PIECE_BYTES = 8 << 20, 1 << 20
_COPIERS = 4
_SCRATCH_POINTS, _POINT_BYTES = 4 << 20, 8
# Each warp of the channeliser works its twiddles out once, so it is given several frames.
_FRAMES_PER_BLOCK = 32


class Limits(NamedTuple):
    ring_bytes: int
    pulses: int
    longest: int
    mapped: bool


class Kernels:
    """The module, and the ring that all its kernels read."""

    def __init__(self, cubin: bytes, ring_bytes: int) -> None:
        self._module = driver.module_from_buffer(cubin)
        self._functions = {
            name: self._module.get_function(name).prepare(types.replace(" ", "")) for name, types in PARAMETERS.items()
        }
        self.ring, self.ring_bytes = driver.mem_alloc(ring_bytes), ring_bytes
        self.window, self.low_pass = driver.to_device(WINDOW), driver.to_device(LOW_PASS)

    def launch(self, name: str, blocks: int, stream: driver.Stream, layout: Layout | None, *arguments: float) -> None:
        samples = (int(self.ring), self.ring_bytes - 1, *layout) if layout else ()
        self._functions[name].prepared_async_call((blocks, 1), (THREADS, 1, 1), stream, *samples, *arguments)


class Channelising:
    def __init__(self, kernels: Kernels, frames: int, mapped: bool) -> None:
        self._kernels, self.stream = kernels, driver.Stream()
        self._powers = Exchange((frames, BANDS), np.float32, mapped)

    def band_powers(self, layout: Layout, start: int, frames: int, offset: complex) -> Job[np.ndarray]:
        """They are good until the next call, since a copy would cost as much as the rest of it."""
        earlier, count, room = [], 0, len(self._powers.rows)
        for first in range(0, frames, room):
            earlier += [self._powers.take(count)] if first else []
            count = min(frames - first, room)
            arguments = (start + first * FRAME, count, offset.real, offset.imag, int(self._kernels.window))
            blocks = -(-count // _FRAMES_PER_BLOCK)
            self._kernels.launch("channelise", blocks, self.stream, layout, *arguments, self._powers.address)
            self._powers.fetch(count, self.stream)
            yield self.stream
        return np.concatenate([*earlier, self._powers.rows[:count]]) if earlier else self._powers.rows[:count]


class Uploading(Channelising):
    def __init__(self, kernels: Kernels, frames: int, mapped: bool) -> None:
        super().__init__(kernels, frames, mapped)
        self._staging = driver.pagelocked_empty(_STAGING_BYTES, np.uint8)
        # The same memory without its owner, so that nothing of CUDA's can be freed in a copier's thread.
        self._plain = np.asarray((ctypes.c_ubyte * _STAGING_BYTES).from_address(self._staging.ctypes.data))
        # One core copies more slowly than the bus carries.
        self._copiers = ThreadPoolExecutor(min(_COPIERS, len(os.sched_getaffinity(0))), "staging")

    def upload(
        self, data: np.ndarray, position: int, layout: Layout, start: int = 0, frames: int = 0, offset: complex = 0j
    ) -> Job[np.ndarray]:
        """Write to the ring, each piece crossing while later ones are staged; then channelise any frames."""
        ring, size = int(self._kernels.ring), self._kernels.ring_bytes
        while len(data):
            count = min(len(data), _STAGING_BYTES, size - position % size)
            pieces = [slice(first, min(first + _PIECE_BYTES, count)) for first in range(0, count, _PIECE_BYTES)]
            copies = (self._copiers.map if len(pieces) > 1 else map)(
                np.copyto, [self._plain[piece] for piece in pieces], [data[piece] for piece in pieces]
            )
            for piece, _ in zip(pieces, copies, strict=True):
                driver.memcpy_htod_async(ring + position % size + piece.start, self._staging[piece], self.stream)
            data, position = data[count:], position + count
            if len(data) or not frames:
                yield self.stream
        return (yield from self.band_powers(layout, start, frames, offset))


class _Scratch:
    """Room for pulses too long for shared memory. The longer they are, the fewer blocks can share it."""

    def __init__(self, most_points: int) -> None:
        self._points = max(most_points, _SCRATCH_POINTS)
        self._memory = driver.mem_alloc(self._points * _POINT_BYTES)

    def share(self, pulses: int, points: int) -> tuple[int, int, int]:
        """The blocks to launch, the address, and the points that each block has."""
        return pulses if points <= ON_CHIP_POINTS else min(pulses, self._points // points), int(self._memory), points


@lru_cache(maxsize=4096)
def _measuring_points(count: int) -> int:
    return 2 * transform_size(count)


class Measuring:
    def __init__(self, kernels: Kernels, limits: Limits, keyed: bool) -> None:
        self._kernels, self._keyed, self._stream = kernels, keyed, driver.Stream()
        self._cuts = Exchange((limits.pulses,), CUT, limits.mapped)
        self._measurements = Exchange((limits.pulses,), MEASUREMENT, limits.mapped)
        self._scratch = _Scratch(_measuring_points(limits.longest))

    def measure(self, layout: Layout, cuts: np.ndarray) -> Job[np.ndarray]:
        count = int(cuts["count"].max())
        longest = count + 2 * max(int(cuts["slack"].max()), min(count // LEEWAY, MARGIN))
        blocks, *scratch = self._scratch.share(len(cuts), _measuring_points(longest))
        self._cuts.send(cuts, self._stream)
        arguments = (self._cuts.address, len(cuts), self._keyed, *scratch, self._measurements.address)
        self._kernels.launch("measure", blocks, self._stream, layout, *arguments)
        self._measurements.fetch(len(cuts), self._stream)
        yield self._stream
        return self._measurements.take(len(cuts))


class Viewing:
    """It draws on its caller's stream, into its caller's memory: the engine's own."""

    def __init__(self, kernels: Kernels, limits: Limits, view: View) -> None:
        self._kernels, self._view, keying = kernels, view, isinstance(view, KeyingView)
        self._name = "keying_view" if keying else "baseband_view"
        self._sizes = (view.length, view.points // view.length) if keying else (view.length,)
        self._resampled = view.points if keying else 0
        self._sketches = Exchange((limits.pulses,), SKETCH, limits.mapped)
        self._gains = Exchange((limits.pulses,), np.float32, limits.mapped)
        self._scratch = _Scratch(limits.longest + self._resampled)
        if isinstance(view, StftView):
            self._points = driver.mem_alloc(limits.pulses * view.max_tiles * view.length * _POINT_BYTES)
            self._basis = driver.to_device(basis(view.size, view.window))

    def draw(self, layout: Layout, sketches: np.ndarray, tiles: int, stream: driver.Stream) -> None:
        view, launch = self._view, self._kernels.launch
        blocks, *scratch = self._scratch.share(len(sketches), int(sketches["count"].max()) + self._resampled)
        self._sketches.send(sketches, stream)
        inputs = (self._sketches.address, len(sketches), int(self._kernels.low_pass), *scratch)
        points = int(self._points) if isinstance(view, StftView) else tiles
        launch(self._name, blocks, stream, layout, *inputs, points, self._gains.address, *self._sizes)
        if isinstance(view, StftView):
            sizes = view.length, view.window, view.size, view.channels
            launch(
                "stft", int(sketches["tiles"].sum()) * view.size, stream, None, points, int(self._basis), tiles, *sizes
            )
        self._gains.fetch(len(sketches), stream)

    def blank(self, count: int) -> np.ndarray:
        """Which of the pulses last drawn had no energy, once the stream has been waited for."""
        return ~np.isfinite(self._gains.rows[:count])
