"""Building a TensorRT engine, in the one way that every version from 10.3 to 11 accepts."""

import sys
from typing import NamedTuple

import tensorrt as trt

from edgeosr.dsp.settings import Shape

INPUT = "tiles"
_USUAL_BATCH = 64
# It must outlive every TensorRT object.
LOGGER = trt.Logger(trt.Logger.WARNING)


class NotBuilt(Exception):
    """TensorRT has written its reasons to standard error."""


class Built(NamedTuple):
    plan: bytes
    timings: bytes


def build_engine(graph: bytes, tile_shape: Shape, max_batch: int, workspace_mb: int, timings: bytes) -> Built:
    """`timings` are an earlier build's, or empty. Precision comes from the graph alone."""
    builder = trt.Builder(LOGGER)
    # The flag's number differs between 10 and 11.
    network = builder.create_network(1 << int(trt.NetworkDefinitionCreationFlag.STRONGLY_TYPED))
    parser = trt.OnnxParser(network, LOGGER)
    if not parser.parse(graph):
        errors = [str(parser.get_error(index)) for index in range(parser.num_errors)]
        print(*errors, sep="\n", file=sys.stderr)
        raise NotBuilt(f"TensorRT cannot parse the graph: {' '.join(errors[:1])}")
    config = builder.create_builder_config()
    config.set_memory_pool_limit(trt.MemoryPoolType.WORKSPACE, workspace_mb << 20)
    profile = builder.create_optimization_profile()
    profile.set_shape(INPUT, *((batch, *tile_shape) for batch in (1, min(_USUAL_BATCH, max_batch), max_batch)))
    config.add_optimization_profile(profile)
    # Timings from another device or version are refused.
    for saved in (timings, b""):
        cache = config.create_timing_cache(saved)
        if cache is not None and config.set_timing_cache(cache, False):
            break
    plan = builder.build_serialized_network(network, config)
    if plan is None:
        raise NotBuilt("TensorRT cannot build an engine from the graph")
    measured = cache.serialize() if cache is not None else None
    return Built(bytes(plan), b"" if measured is None else bytes(measured))
