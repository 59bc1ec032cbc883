"""Tiles brought back to the host. The daemon never does this; checks of the kernels do."""

import numpy as np
from pycuda import driver

from edgeosr.dsp.settings import Shape
from edgeosr.dsp.views import Tiles
from edgeosr.recognition.backends.gpu.front_end import PlannedTiles
from edgeosr.recognition.backends.gpu.memory import Exchange
from edgeosr.recognition.backends.gpu.stages import Viewing
from edgeosr.recognition.backends.gpu.thread import Job


class Readback:
    """It takes an engine's place. Make it with `GpuThread.make`, and give its jobs to `GpuThread.run`."""

    def __init__(self, viewing: Viewing, most_tiles: int, tile_shape: Shape) -> None:
        self._viewing, self._stream = viewing, driver.Stream()
        self._tiles = Exchange((most_tiles, *tile_shape), np.float32, mapped=False)

    def draw(self, planned: PlannedTiles, fetch: bool = True) -> Job[Tiles | None]:
        parts = []
        for run in planned.runs(len(self._tiles.rows)):
            self._viewing.draw(planned.held.layout, run, self._tiles.address, self._stream)
            if fetch:
                self._tiles.fetch(run["tiles"].sum(), self._stream)
            yield self._stream
            if fetch:
                parts.append(self._tiles.take(run["tiles"].sum()))
        planned.held.release()
        return Tiles(np.concatenate(parts), planned.sketches["tiles"]) if fetch else None
