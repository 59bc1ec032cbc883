"""The network in TensorRT."""

import math

import numpy as np
import tensorrt as trt
from pycuda import driver

from edgeosr.dsp.settings import Shape
from edgeosr.errors import GpuFault, StaleEngine
from edgeosr.recognition.backends.gpu.building import INPUT, LOGGER
from edgeosr.recognition.backends.gpu.front_end import PlannedTiles
from edgeosr.recognition.backends.gpu.memory import Exchange
from edgeosr.recognition.backends.gpu.stages import Layout, Viewing
from edgeosr.recognition.backends.gpu.thread import GpuThread, Job
from edgeosr.recognition.backends.interface import Outputs, pooled


def _require(succeeded: object, action: str) -> None:
    if not succeeded:
        raise GpuFault(f"TensorRT could not {action}")


class _Engine:
    """It lives in the GPU's thread. Its attributes are freed in this order, the runtime last."""

    def __init__(self, plan: bytes, tile_shape: Shape, max_batch: int, mapped: bool) -> None:
        runtime = trt.Runtime(LOGGER)
        engine = runtime.deserialize_cuda_engine(plan)
        if engine is None:
            raise StaleEngine("TensorRT cannot load the cached engine")
        self._context = engine.create_execution_context()
        self._engine, self._runtime, self._tile_shape = engine, runtime, tile_shape
        _require(self._context is not None, "make an execution context, most likely for lack of memory")
        _require(self._context.set_input_shape(INPUT, (max_batch, *tile_shape)), "take its largest batch")
        self._stream = driver.Stream()
        self._tiles = driver.mem_alloc(max_batch * math.prod(tile_shape) * 4)
        self._outputs = [
            Exchange(tuple(self._context.get_tensor_shape(name)), np.float32, mapped) for name in Outputs._fields
        ]
        addresses = (int(self._tiles), *(each.address for each in self._outputs))
        for name, address in zip((INPUT, *Outputs._fields), addresses, strict=True):
            _require(engine.get_tensor_dtype(name) == trt.DataType.FLOAT, f"give {name} as float32")
            _require(self._context.set_tensor_address(name, address), f"take the address of {name}")
        self._batch = max_batch

    def run(self, viewing: Viewing, layout: Layout, sketches: np.ndarray) -> Job[Outputs]:
        batch = int(sketches["tiles"].sum())
        viewing.draw(layout, sketches, int(self._tiles), self._stream)
        if batch != self._batch:
            _require(self._context.set_input_shape(INPUT, (batch, *self._tile_shape)), f"take a batch of {batch}")
            self._batch = batch
        _require(self._context.execute_async_v3(self._stream.handle), "run the engine")
        for output in self._outputs:
            output.fetch(batch, self._stream)
        yield self._stream
        return pooled([output.take(batch) for output in self._outputs], sketches["tiles"], viewing.blank(len(sketches)))


class TensorRtNetwork:
    def __init__(
        self, gpu: GpuThread, viewing: Viewing, plan: bytes, tile_shape: Shape, max_batch: int, mapped: bool
    ) -> None:
        self._gpu, self._viewing, self._max_batch = gpu, viewing, max_batch
        self._engine = gpu.make(lambda: _Engine(plan, tile_shape, max_batch, mapped))

    def close(self) -> None:
        self._gpu.free(self._engine)

    def infer(self, tiles: PlannedTiles) -> Outputs:
        layout = tiles.held.layout
        parts = [self._gpu.run(self._engine.run(self._viewing, layout, run)) for run in tiles.runs(self._max_batch)]
        tiles.held.release()
        return parts[0] if len(parts) == 1 else Outputs(*map(np.concatenate, zip(*parts, strict=True)))
