"""The two halves of the GPU backend, joined."""

from contextlib import ExitStack

from edgeosr.bundle.manifest import Manifest, Precision
from edgeosr.dsp.settings import KeyingView
from edgeosr.recognition.backends.gpu.front_end import CudaFrontEnd
from edgeosr.recognition.backends.gpu.network import TensorRtNetwork
from edgeosr.recognition.backends.gpu.thread import GpuThread
from edgeosr.recognition.backends.interface import MAX_PULSES, Backend


def engine_batch(manifest: Manifest) -> int:
    """The most tiles that the engine is built for. No more than a batch of pulses can make."""
    view = manifest.front_end.view
    return min(manifest.target.max_batch, MAX_PULSES * (view.max_tiles if isinstance(view, KeyingView) else 1))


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
