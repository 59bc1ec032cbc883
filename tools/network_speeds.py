"""Each network's weights, and its tiles a second in ONNX Runtime on this CPU. Speed needs no training."""

import time

import numpy as np

from edgeosr.bundle.target import load_target
from edgeosr.dsp.settings import KeyingView, PulseView
from edgeosr.dsp.views import Tiles
from edgeosr.export.graph import to_onnx
from edgeosr.models.design import Design
from edgeosr.models.registry import new_network, view_for
from edgeosr.recognition.backends.onnx_network import OnnxNetwork, batch_size

# The views and classes of lpi11-d1, and of ten ISM devices.
for teacher, compact_view, classes in (("cir", PulseView(128), 7), ("ossg", KeyingView(4e-5, 10), 10)):
    for design in (Design(teacher, "paper"), Design(teacher), Design()):
        view = view_for(design, compact_view)
        model = new_network(design, view, classes)
        network = OnnxNetwork(to_onnx(model, view.shape, load_target("cpu")))
        shape = view.shape if design.model == "compact" else (2, view.length)
        values = np.random.default_rng(0).standard_normal((8 * batch_size(view), *shape), np.float32)
        times = []
        while sum(times) < 2 or len(times) < 2:
            started = time.perf_counter()
            network.infer(Tiles(values, np.ones(len(values), np.int64), view))
            times.append(time.perf_counter() - started)
        weights = sum(each.numel() for each in model.parameters())
        print(
            f"{design}, for {teacher}'s data: {weights:,} weights, {len(values) / min(times):,.1f} tiles/s", flush=True
        )
