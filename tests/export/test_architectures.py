"""The papers' networks, untrained, from PyTorch to an engine."""

import numpy as np
import pytest
import stand_in
from helpers import refusal_here

torch = pytest.importorskip("torch", reason="training needs the train extra")

import onnx

from edgeosr.bundle.target import load_target
from edgeosr.dsp.settings import PulseView
from edgeosr.export.graph import to_onnx
from edgeosr.export.narrow import narrowable_layers, narrowed
from edgeosr.export.peaks import find_peaks
from edgeosr.models.design import Design
from edgeosr.models.registry import new_network, view_for


@pytest.mark.parametrize("model", ["cir", "ossg"])
def test_each_architecture_exports_in_every_precision_and_builds(model):
    torch.manual_seed(0)
    view = view_for(Design(model), PulseView(128))
    fp32 = to_onnx(new_network(Design(model), view, 3), view.shape, load_target("jetson-orin"))
    graph = onnx.load_from_string(fp32)
    peaks = find_peaks(graph, {"noise": np.random.default_rng(0).standard_normal((4, 2, 128), np.float32)}, view)
    layers = narrowable_layers(graph)
    graphs = {"fp32": fp32, "fp16": narrowed(graph, peaks, layers), "int8": narrowed(graph, peaks, layers, layers)}
    stand_in.require_bindings()
    assert stand_in.real_builds({name: (each, view.shape) for name, each in graphs.items()}) == dict.fromkeys(
        graphs, True
    )


@pytest.mark.parametrize(
    ("options", "named"),
    [
        (["--model=vit"], "compact, cir, ossg"),
        (["--size=paper"], "no size paper"),
        (["--model=cir", "--variant=arpl"], "n-denoise"),
    ],
)
def test_a_model_that_does_not_exist_is_refused(options, named):
    assert named in refusal_here("train", *options)
