"""On graphs small enough to work out by hand."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

onnx = pytest.importorskip("onnx", reason="export needs the train extra")

from onnx import TensorProto, helper, numpy_helper
from onnx.reference import ReferenceEvaluator

from edgeosr.bundle.file import open_bundle, shipped_bundles
from edgeosr.export.lint import faults
from edgeosr.export.narrow import narrowable_layers, narrowed
from edgeosr.export.peaks import find_peaks
from edgeosr.export.precisions import narrow_all
from edgeosr.export.tile_sets import Labelled
from edgeosr.recognition.backends.cpu_front_end import CpuFrontEnd
from edgeosr.recognition.backends.interface import Backend, pooled
from edgeosr.recognition.backends.onnx_network import open_session
from edgeosr.recognition.recogniser import Recogniser
from edgeosr.recognition.self_test import self_test

EYE = np.eye(4)


def chain(first=EYE, second=EYE, third=EYE):
    """A tile of four values through three layers, the second with a skip. Values 0 and 1 are the evidence for two
    classes, and 2 and 3 their strangeness."""
    nodes = [
        helper.make_node("Flatten", ["tiles"], ["flat"]),
        helper.make_node("MatMul", ["flat", "w1"], ["one"], "first"),
        helper.make_node("MatMul", ["one", "w2"], ["two"], "second"),
        helper.make_node("Add", ["one", "two"], ["sum"], "skip"),
        helper.make_node("MatMul", ["sum", "w3"], ["embedding"], "last"),
        helper.make_node("Split", ["embedding"], ["evidence", "strangeness"], axis=1, num_outputs=2),
    ]
    weights = [numpy_helper.from_array(np.float32(each), f"w{n}") for n, each in enumerate((first, second, third), 1)]
    shapes = {"tiles": [1, 4], "evidence": [2], "strangeness": [2], "embedding": [4]}
    source, *outputs = (
        helper.make_tensor_value_info(name, TensorProto.FLOAT, ["n", *shape]) for name, shape in shapes.items()
    )
    graph = helper.make_graph(nodes, "chain", [source], outputs, weights)
    return helper.make_model(graph, ir_version=10, opset_imports=[helper.make_opsetid("", 20)])


def tiles(*rows):
    return np.float32(rows).reshape(-1, 1, 4)


def embedding(graph, values):
    return open_session(graph).run(["embedding"], {"tiles": values})[0]


def pulses(seed):
    """Two classes a unit apart, and distorted pulses that are a unit stranger, all in noise."""
    rng = np.random.default_rng(seed)
    classes = rng.integers(3, size=3000)
    values = np.array([[1, 0, 0, 0], [0, 1, 0, 0], [0, 0, 1, 1]])[classes] + 0.2 * rng.standard_normal((3000, 4))
    return Labelled(tiles(*values), classes)


def quantised(model, **more):
    graphs, (_, fp16, int8) = narrow_all(
        model.SerializeToString(), {"known": pulses(0).tiles, **more}, pulses(1), pulses(2)
    )
    return graphs, fp16, int8


def test_int8_rounds_a_layers_input_to_127_steps_and_leaves_the_skip_in_float():
    model = chain()
    graph = narrowed(model, find_peaks(model, {"known": tiles([127, 0, 0, 0])}), [], ["second"])
    values = [10.4, -10.6, 300, 0.49]
    assert embedding(graph, tiles(values))[0] == pytest.approx(np.add(values, [10, -11, 127, 0]), abs=1e-3)


@given(st.integers(0, 2**32))
def test_each_weight_is_within_half_a_step_of_its_own_outputs_largest(seed):
    rng = np.random.default_rng(seed)
    weights = rng.standard_normal((4, 4)) * 10.0 ** rng.integers(-3, 2, size=4)
    model = chain(weights, 0 * EYE)
    graph = narrowed(model, find_peaks(model, {"known": tiles(*EYE)}), [], ["first"])
    assert (np.abs(embedding(graph, tiles(*EYE)) - weights) <= np.abs(weights).max(axis=0) / 254 * 1.001).all()


def test_the_rarest_kind_of_tile_still_sets_the_range():
    kinds = {"known": tiles(*[[1, 0, 0, 0]] * 9000), "distorted": tiles([0, -50, 0, 0])}
    assert find_peaks(chain(), kinds)["two"] == 50


def test_what_would_overflow_fp16_stays_in_fp32():
    model = chain(1e3 * EYE, 1e3 * EYE, 1e-6 * EYE)
    graph = narrowed(model, find_peaks(model, {"known": tiles([1, 1, 1, 1])}), narrowable_layers(model))
    assert narrowable_layers(model) == ["first", "second"]
    assert b"w1/float16" in graph
    assert ReferenceEvaluator(graph).run(["embedding"], {"tiles": tiles([1, 1, 1, 1])})[0] == pytest.approx(1.001)


def test_a_sensitive_layer_is_left_in_float():
    """One value is a thousand times the others between two layers, so INT8 there rounds the others to nothing."""
    stretch = np.diag([1, 1, 1, 1000.0])
    graphs, _, int8 = quantised(chain(stretch, 99 * EYE, np.linalg.inv(stretch) / 100))
    assert (int8.float_layers, int8.left_out_because, [*graphs]) == (["second"], None, ["fp32", "fp16", "int8"])
    assert quantised(chain())[2].float_layers == []


def test_a_precision_that_cannot_be_saved_is_left_out_with_the_reason():
    """The calibration set makes every layer's step larger than any real pulse."""
    swap = EYE[[1, 0, 2, 3]]
    graphs, _, int8 = quantised(chain(swap, 99 * swap), noise=tiles([1000, 0, 0, 0]))
    assert "int8" not in graphs
    assert "points of accuracy" in int8.left_out_because
    assert "fp16" in graphs


def test_int8_has_fp32_between_its_layers_where_onnx_runtime_would_misjudge_fp16(monkeypatch):
    monkeypatch.setattr("edgeosr.export.precisions.QUANTISES_HALF", False)
    graphs, _, int8 = quantised(chain())
    assert (b"/float16" in graphs["int8"], int8.uses_half) == (False, False)


def _constant(name, value):
    def plant(model):
        (old,) = (each for each in model.graph.initializer if each.name == name)
        old.CopyFrom(numpy_helper.from_array(value, name))

    return plant


def _node(name):
    return lambda model: next(each for each in model.graph.node if each.name == name)


@pytest.mark.parametrize(
    ("plant", "named"),
    [
        (_constant("first/input/zero", np.array(3, np.int8)), "not symmetric"),
        (_constant("first/input/zero", np.array(0, np.uint8)), "not symmetric"),
        (_constant("first/input/scale", np.array(0, np.float16)), "positive scale"),
        (lambda model: setattr(_node("first/weights")(model).attribute[0], "i", 0), "along its layer's outputs"),
        (lambda model: setattr(_node("first")(model), "op_type", "Add"), "quantised constant"),
        (lambda model: setattr(_node("skip")(model), "op_type", "STFT"), "not supported"),
        (lambda model: setattr(model.graph.initializer[0], "data_location", TensorProto.EXTERNAL), "another file"),
        (lambda model: setattr(model, "ir_version", 11), "newer than"),
        (lambda model: setattr(model.opset_import[0], "version", 18), "float16"),
    ],
)
def test_the_lint_catches_a_planted_fault(plant, named):
    model = chain()
    model = onnx.load_from_string(narrowed(model, find_peaks(model, {"known": tiles(*EYE)}), ["first"], ["first"]))
    assert not [*faults(model)]
    plant(model)
    assert named in " ".join(faults(model))


@pytest.mark.parametrize("name", shipped_bundles())
@pytest.mark.parametrize("precision", ["fp16", "int8"])
def test_shipped_graphs_pass_their_test_vectors_in_true_half_arithmetic(name, precision):
    """ONNX Runtime's CPU kernels widen FP16 to FP32. ONNX's reference rounds every result, as a GPU does."""
    bundle = open_bundle(name)
    model = onnx.load_from_string(bundle.graphs[precision])
    assert not [*faults(model)]

    class Reference:
        def infer(self, batch):
            return pooled(ReferenceEvaluator(model).run(None, {"tiles": batch.values}), batch.counts, [])

    self_test(
        Recogniser(bundle, backend=Backend("reference", precision, CpuFrontEnd(bundle.manifest.front_end), Reference()))
    )
