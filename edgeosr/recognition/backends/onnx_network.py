"""The network in ONNX Runtime, on the CPU."""

import os
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import onnxruntime
from onnxruntime.capi.onnxruntime_pybind11_state import Fail, InvalidArgument, RuntimeException
from packaging.version import Version

from edgeosr.dsp.settings import StftView, View
from edgeosr.dsp.views import Tiles
from edgeosr.errors import InputError
from edgeosr.recognition.backends.interface import Outputs, pooled

# Tiles per call: enough to fill the matrix units, few enough to stay in the cache.
_BATCH, _IMAGE_BATCH = 32, 2
# Earlier versions truncate where they should round, in a QuantizeLinear whose input is FP16.
QUANTISES_HALF = Version(onnxruntime.__version__) >= Version("1.30")


def batch_size(view: View | None) -> int:
    return _IMAGE_BATCH if isinstance(view, StftView) else _BATCH


def open_session(graph: bytes) -> onnxruntime.InferenceSession:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    options.log_severity_level = 4
    options.enable_mem_pattern = False  # It would keep a plan, and a block of memory, for each size of batch.
    # Its integer kernels overflow on some processors. Without them, INT8 means the same everywhere.
    options.add_session_config_entry("session.disable_quant_qdq", "1")
    try:
        return onnxruntime.InferenceSession(graph, options, providers=["CPUExecutionProvider"])
    except Exception as error:  # ONNX Runtime's errors share no narrower base.
        raise InputError(f"ONNX Runtime cannot load the bundle's graph ({error}); export it again") from None


class OnnxNetwork:
    """A large batch is shared among the cores in whole calls, since these layers are too small to split."""

    def __init__(self, graph: bytes) -> None:
        self._pool = ThreadPoolExecutor(len(os.sched_getaffinity(0)), "network")
        self._session = open_session(graph)

    def infer(self, tiles: Tiles) -> Outputs:
        def run(first: int) -> list[np.ndarray]:
            drawn = tiles.drawn(slice(first, first + size))
            try:
                return self._session.run(Outputs._fields, {"tiles": drawn})
            except (Fail, InvalidArgument, RuntimeException) as error:
                raise InputError(f"ONNX Runtime cannot run the bundle's graph ({error}); export it again") from None

        size = batch_size(tiles.view)
        firsts = range(0, len(tiles.values), size)
        parts = (self._pool.map if len(firsts) > 2 else map)(run, firsts)
        outputs = [np.concatenate(output) for output in zip(*parts, strict=True)]
        return pooled(outputs, tiles.counts, tiles.blank)
