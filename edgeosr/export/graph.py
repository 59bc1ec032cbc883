"""A trained network as an ONNX graph."""

import logging
import warnings
from typing import Any

import numpy as np
import onnxscript.optimizer
import torch

from edgeosr.bundle.target import Target
from edgeosr.dsp.settings import Shape
from edgeosr.dsp.views import Tiles
from edgeosr.export.lint import NEWEST_IR, checked
from edgeosr.export.torch_network import TorchNetwork
from edgeosr.recognition.backends.interface import Outputs
from edgeosr.recognition.backends.onnx_network import OnnxNetwork

_FOLDED_VALUES = 1 << 24


def to_onnx(model: torch.nn.Module, tile_shape: Shape, target: Target) -> bytes:
    """The graph, checked to give what the model gives. Only its batch axis is dynamic."""
    model.eval()
    example = torch.randn(5, *tile_shape, generator=torch.Generator().manual_seed(0))
    logging.getLogger("torch.onnx").setLevel(logging.ERROR)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        program = torch.onnx.export(
            model,
            (example[:2],),
            input_names=["tiles"],
            output_names=Outputs._fields,
            opset_version=target.opset,
            dynamic_shapes=({0: torch.export.Dim("n", min=1, max=target.max_batch)},),
            verbose=False,
        )
    assert program
    # Weights that are worked out from other weights become plain ones, which can be quantised.
    onnxscript.optimizer.optimize(program.model, input_size_limit=_FOLDED_VALUES, output_size_limit=_FOLDED_VALUES)
    proto = program.model_proto
    proto.ir_version = NEWEST_IR
    # The exporter notes each node's source lines, with paths on the workstation.
    body = proto.graph
    annotated: list[Any] = [proto, body, *body.node, *body.input, *body.output, *body.value_info]
    for part in annotated:
        del part.metadata_props[:]
    graph = checked(proto)
    tiles = Tiles(example.numpy(), np.ones(len(example), np.int64))
    for ours, theirs in zip(OnnxNetwork(graph).infer(tiles), TorchNetwork(model).infer(tiles), strict=True):
        np.testing.assert_allclose(ours, theirs, rtol=1e-3, atol=1e-3 * max(1, np.abs(theirs).max()))
    return graph
