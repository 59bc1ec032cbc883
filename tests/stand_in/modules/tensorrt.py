"""A stand-in for TensorRT, which runs graphs in ONNX Runtime on the stand-in driver's memory and streams.

It has only the names that edgeosr calls, and a test checks each against the real bindings. It refuses wrong
shapes, types, addresses and threads. STAND_IN_TENSORRT is its version. STAND_IN_ENGINES plants faults, as in
"int8=killed,fp16=nan"; each is one of unbuilt, killed, aborted, nan, wrong or slow.
"""

import ctypes
import enum
import os
import signal
import time
import weakref

import numpy as np
import onnxruntime

__version__ = os.environ.get("STAND_IN_TENSORRT", "10.3.0")
_driver = ctypes.CDLL("libcuda.so.1")
_driver.stand_in_has_context.restype = _driver.stand_in_on_device.restype = ctypes.c_bool
_SLOW_S_PER_TILE = 0.01


def _planted(graph):
    precision = "int8" if b"QuantizeLinear" in graph else "fp16" if b"/float16" in graph else "fp32"
    return dict(each.split("=") for each in os.environ.get("STAND_IN_ENGINES", "").split(",") if each).get(precision)


def _session(graph):
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = 1, 4
    options.add_session_config_entry("session.disable_quant_qdq", "1")
    return onnxruntime.InferenceSession(graph, options, providers=["CPUExecutionProvider"])


def _identity():
    return f"{__version__} {os.environ.get('STAND_IN_NAME')} {os.environ.get('STAND_IN_SM')}".encode()


def _needs_context():
    assert _driver.stand_in_has_context(), "TensorRT was called from a thread without the context"


class NetworkDefinitionCreationFlag(enum.IntEnum):
    STRONGLY_TYPED = int(__version__.startswith("10"))


class MemoryPoolType(enum.IntEnum):
    WORKSPACE = 0


class DataType(enum.IntEnum):
    FLOAT = 0


class Logger:
    WARNING = 2

    def __init__(self, min_severity):
        pass


class INetworkDefinition:
    _graph = None


class OnnxParser:
    num_errors = 0

    def __init__(self, network, logger):
        self._network = network

    def parse(self, model):
        try:
            _session(model)
            self._network._graph = model
        except Exception as error:
            self.num_errors, self._error = 1, error
        return not self.num_errors

    def get_error(self, index):
        return self._error


class IOptimizationProfile:
    def set_shape(self, input, min, opt, max):
        assert all(low <= usual <= high for low, usual, high in zip(min, opt, max, strict=True))
        self._name, self._lowest, self._highest = input, min, max


class ITimingCache:
    def serialize(self):
        return memoryview(_identity())


class IBuilderConfig:
    _profile = _workspace = None

    def set_memory_pool_limit(self, pool, pool_size):
        self._workspace = {MemoryPoolType.WORKSPACE: pool_size}[pool]

    def add_optimization_profile(self, profile):
        self._profile = profile

    def create_timing_cache(self, serialized_timing_cache):
        cache = ITimingCache()
        cache._saved = serialized_timing_cache
        return cache

    def set_timing_cache(self, cache, ignore_mismatch):
        return cache._saved in (b"", _identity())


class Builder:
    def __init__(self, logger):
        _needs_context()

    def create_network(self, flags):
        assert flags == 1 << NetworkDefinitionCreationFlag.STRONGLY_TYPED
        return INetworkDefinition()

    def create_builder_config(self):
        return IBuilderConfig()

    def create_optimization_profile(self):
        return IOptimizationProfile()

    def build_serialized_network(self, network, config):
        planted, profile, (source,) = _planted(network._graph), config._profile, _session(network._graph).get_inputs()
        if planted in ("killed", "aborted"):
            os.kill(os.getpid(), signal.SIGKILL if planted == "killed" else signal.SIGABRT)
        if planted == "unbuilt" or not (profile and config._workspace):
            return None
        if (profile._name, [*profile._highest[1:]]) != (source.name, source.shape[1:]):
            return None
        sizes = b"%d %d %d" % (profile._lowest[0], profile._highest[0], len(network._graph))
        return memoryview(b"\n".join([_identity(), sizes, network._graph]))


class Runtime:
    def __init__(self, logger):
        _needs_context()

    def deserialize_cuda_engine(self, serialized_engine):
        _needs_context()
        identity, _, rest = serialized_engine.partition(b"\n")
        if identity != _identity():
            return None
        sizes, _, graph = rest.partition(b"\n")
        lowest, highest, size = map(int, sizes.split())
        return ICudaEngine(graph, range(lowest, highest + 1)) if size == len(graph) else None


class ICudaEngine:
    def __init__(self, graph, batches):
        self._session, self._batches, self._planted = _session(graph), batches, _planted(graph)
        self._tensors = {each.name: each for each in (*self._session.get_inputs(), *self._session.get_outputs())}

    def __del__(self):
        _needs_context()

    def get_tensor_dtype(self, name):
        return DataType.FLOAT if self._tensors[name].type == "tensor(float)" else None

    def create_execution_context(self):
        _needs_context()
        return IExecutionContext(self)


class IExecutionContext:
    def __init__(self, engine):
        self._engine, self._batch, self._addresses, self._queued = engine, -1, {}, None

    def set_input_shape(self, name, shape):
        _needs_context()
        assert not self._queued, "the shape was changed during a run"
        (source,) = self._engine._session.get_inputs()
        if name != source.name or [*shape[1:]] != source.shape[1:] or shape[0] not in self._engine._batches:
            return False
        self._batch = shape[0]
        return True

    def get_tensor_shape(self, name):
        return (self._batch, *self._engine._tensors[name].shape[1:])

    def set_tensor_address(self, name, memory):
        _needs_context()
        assert type(memory) is int
        self._addresses[name] = memory
        return name in self._engine._tensors and memory % 16 == 0

    def execute_async_v3(self, stream_handle):
        _needs_context()
        arrays = {}
        for name in self._engine._tensors:
            shape, address = self.get_tensor_shape(name), self._addresses.get(name, 0)
            size = ctypes.c_size_t(4 * int(np.prod(shape)))
            if self._batch < 0 or not _driver.stand_in_on_device(ctypes.c_size_t(address), size):
                return False
            arrays[name] = np.ctypeslib.as_array(ctypes.cast(address, ctypes.POINTER(ctypes.c_float)), shape)
        self._queued = self._callback = ctypes.CFUNCTYPE(None)(self._runner(arrays))
        return not _driver.stand_in_enqueue(ctypes.c_void_p(stream_handle), self._queued)

    def _runner(self, arrays):
        # A weak reference, so that this context is freed when its owner drops it, and in that thread.
        this = weakref.proxy(self)

        def run():
            (source, *outputs), planted = arrays, this._engine._planted
            for name, values in zip(outputs, this._engine._session.run(outputs, {source: arrays[source]}), strict=True):
                arrays[name][:] = values * {"nan": np.nan, "wrong": 0.8}.get(planted, 1)
            time.sleep(_SLOW_S_PER_TILE * this._batch if planted == "slow" else 0)
            this._queued = None

        return run
