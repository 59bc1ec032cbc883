"""The two halves of the GPU backend, joined."""

import math
from contextlib import ExitStack

from edgeosr.bundle.manifest import Manifest, Precision
from edgeosr.recognition.backends.gpu.front_end import CudaFrontEnd
from edgeosr.recognition.backends.gpu.network import TensorRtNetwork
from edgeosr.recognition.backends.gpu.thread import GpuThread
from edgeosr.recognition.backends.interface import MAX_PULSES, Backend

_USUAL_TILE_VALUES, _FEWEST = 2560, 16


def engine_batch(manifest: Manifest) -> int:
    """The most tiles that the engine is built for: what a batch of pulses can make, or fewer if they are images."""
    view = manifest.front_end.view
    as_many_values = manifest.target.max_batch * _USUAL_TILE_VALUES // math.prod(view.shape)
    return min(manifest.target.max_batch, MAX_PULSES * view.max_tiles, max(as_many_values, view.max_tiles, _FEWEST))


def gpu_backend(
    gpu: GpuThread, manifest: Manifest, precision: Precision, cubin: bytes, plan: bytes, mapped: bool
) -> Backend:
    with ExitStack() as stack:
        front_end = CudaFrontEnd(gpu, manifest.front_end, cubin, mapped)
        stack.callback(front_end.close)
        network = TensorRtNetwork(
            gpu, front_end.viewing, plan, manifest.front_end.view.shape, engine_batch(manifest), mapped
        )
        stack.callback(network.close)
        return Backend("tensorrt", precision, front_end, network, stack.pop_all().close)
