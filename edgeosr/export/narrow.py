"""FP16 and INT8 graphs from the FP32 one. TensorRT takes every type from the graph, so each is spelt out.

Each quantised layer reads its own Q/DQ pair, so the other readers of its input, a skip connection among them,
keep the float. ONNX Runtime's quantiser does not allow that.
"""

from collections.abc import Collection

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper

from edgeosr.export.lint import LAYERS, checked, output_axis
from edgeosr.export.peaks import float_tensors

# Anything else, such as a sum, a norm or a division, stays FP32.
_SAFE_IN_HALF = LAYERS | {
    *("Add", "Sub", "Mul", "Neg", "Sqrt", "Relu", "ReduceMax", "Identity"),
    *("Concat", "Flatten", "Gather", "Reshape", "Slice", "Split", "Squeeze", "Transpose", "Unsqueeze"),
}
# Leaves room for pulses that are stranger than any in the calibration set.
_LARGEST_HALF = float(np.finfo(np.float16).max) / 16
_STEPS = 127


def narrowable_layers(model: onnx.ModelProto) -> list[str]:
    """Those with weights, and a further layer after them: the last ones make the scores, and cost little."""
    weights = {each.name for each in model.graph.initializer}
    before_a_layer: set[str] = set()
    found = []
    for node in reversed(model.graph.node):
        inner = not before_a_layer.isdisjoint(node.output)
        if inner or node.op_type in LAYERS:
            before_a_layer.update(node.input)
        if inner and node.op_type in LAYERS and node.input[1] in weights:
            found.append(node.name)
    return found[::-1]


class _Rewriter:
    def __init__(self, model: onnx.ModelProto, peaks: dict[str, float]) -> None:
        self._peaks, self._floats = peaks, set(float_tensors(model))
        self._weights = {each.name: numpy_helper.to_array(each) for each in model.graph.initializer}
        self._outputs = {each.name for each in model.graph.output}
        self.nodes: list[onnx.NodeProto] = []
        self.constants: dict[str, np.ndarray] = {}
        # The name of each tensor in each type that it has so far.
        self._copies: dict[tuple[str, type], str] = {(each.name, np.float32): each.name for each in model.graph.input}
        self._kept_float: set[str] = set()

    def type_for(self, node: onnx.NodeProto, narrowable: bool) -> type:
        """A run of FP32 goes on until the next layer, so that a norm is FP32 from end to end."""
        constants = [np.abs(self._weights[name]).max(initial=0) for name in node.input if self._is_weight(name)]
        peak = max([*constants, *(self._peaks.get(name, 0) for name in (*node.input, *node.output))])
        wanted = narrowable if node.op_type in LAYERS else self._kept_float.isdisjoint(node.input)
        if wanted and node.op_type in _SAFE_IN_HALF and peak < _LARGEST_HALF and self._outputs.isdisjoint(node.output):
            return np.float16
        self._kept_float.update(self._floats.intersection(node.output))
        return np.float32

    def add(self, node: onnx.NodeProto, kind: type, quantised: bool) -> None:
        copy = onnx.NodeProto()
        copy.CopyFrom(node)
        for index, name in enumerate(node.input):
            copy.input[index] = self._int8_weights(node, kind) if quantised and index == 1 else self._as(name, kind)
        if quantised:
            scale = self._scale(f"{node.name}/input", np.array(self._peaks[node.input[0]]), kind)
            steps = self._emit("QuantizeLinear", [copy.input[0], *scale], f"{node.name}/input/int8")
            copy.input[0] = self._emit("DequantizeLinear", [steps, *scale], f"{node.name}/input")
        self._copies |= {(name, kind): name for name in node.output}
        self.nodes.append(copy)

    def _is_weight(self, name: str) -> bool:
        return name in self._weights and self._weights[name].dtype == np.float32

    def _emit(self, operator: str, inputs: list[str], output: str, **attributes: int) -> str:
        self.nodes.append(helper.make_node(operator, inputs, [output], output, None, None, None, **attributes))
        return output

    def _constant(self, name: str, value: np.ndarray) -> str:
        self.constants[name] = value
        return name

    def _as(self, name: str, kind: type) -> str:
        typed = f"{name}/{kind.__name__}"
        if self._is_weight(name):
            return self._constant(typed, self._weights[name].astype(kind))
        if name in self._weights:
            return self._constant(name, self._weights[name])
        if name in self._floats and (name, kind) not in self._copies:
            to = TensorProto.FLOAT16 if kind is np.float16 else TensorProto.FLOAT
            self._copies[name, kind] = self._emit("Cast", [name], typed, to=to)
        return self._copies.get((name, kind), name)

    def _scale(self, name: str, peak: np.ndarray, kind: type) -> list[str]:
        """Rounded up, so that the peak still fits and no scale is zero."""
        scale = np.nextafter(np.asarray(np.maximum(peak / _STEPS, 1e-12), kind), kind(np.inf))
        zero = np.zeros(peak.shape, np.int8)
        return [self._constant(f"{name}/scale", np.asarray(scale)), self._constant(f"{name}/zero", zero)]

    def _int8_weights(self, layer: onnx.NodeProto, kind: type) -> str:
        weights, name = self._weights[layer.input[1]], f"{layer.name}/weights"
        axis = output_axis(layer, weights.ndim)
        last = np.moveaxis(weights, axis, -1)
        scale = self._scale(name, np.abs(last).reshape(-1, last.shape[-1]).max(axis=0), kind)
        steps = np.moveaxis(np.rint(last / self.constants[scale[0]]).astype(np.int8), -1, axis)
        return self._emit("DequantizeLinear", [self._constant(f"{name}/int8", steps), *scale], name, axis=axis)


def narrowed(
    model: onnx.ModelProto, peaks: dict[str, float], half: Collection[str], int8: Collection[str] = ()
) -> bytes:
    """The graph with the named layers in FP16 or INT8. With any in FP16, so is what lies between, where safe."""
    rewriter = _Rewriter(model, peaks)
    for node in model.graph.node:
        kind = rewriter.type_for(node, node.name in half) if half else np.float32
        rewriter.add(node, kind, node.name in int8)
    constants = [numpy_helper.from_array(value, name) for name, value in rewriter.constants.items()]
    graph = helper.make_graph(rewriter.nodes, model.graph.name, model.graph.input, model.graph.output, constants)
    return checked(helper.make_model(graph, ir_version=model.ir_version, opset_imports=model.opset_import))
