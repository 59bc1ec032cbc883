"""What a graph must be for TensorRT 10.3 to read it. Newer parsers let some of these faults through."""

from collections.abc import Iterator

import onnx
from onnx import TensorProto, numpy_helper

_NEWEST_OPSET = 20
# The newest that ONNX Runtime 1.23, the last for JetPack 6, is sure to load.
NEWEST_IR = 10
_UNSUPPORTED = {"DFT", "STFT", "QLinearConv", "QLinearMatMul", "ConvInteger", "MatMulInteger", "DynamicQuantizeLinear"}
LAYERS = {"Conv", "Gemm", "MatMul"}


def attribute(node: onnx.NodeProto, name: str, default: int) -> int:
    return next((each.i for each in node.attribute if each.name == name), default)


def output_axis(layer: onnx.NodeProto, weight_rank: int) -> int:
    """The axis of a layer's weights that runs over its outputs."""
    return 0 if layer.op_type == "Conv" or attribute(layer, "transB", 0) else weight_rank - 1


def _quantisation_faults(node: onnx.NodeProto, graph: onnx.GraphProto) -> Iterator[str]:
    constants = {each.name: each for each in graph.initializer}
    zero = constants.get(node.input[2]) if len(node.input) > 2 else None
    if zero is None or zero.data_type != TensorProto.INT8 or numpy_helper.to_array(zero).any():
        yield f"{node.name} is not symmetric INT8"
    scale = constants.get(node.input[1])
    if scale is None or not all(0 < each < float("inf") for each in numpy_helper.to_array(scale).ravel()):
        yield f"{node.name} has no constant, positive scale"
    elif weights := constants.get(node.input[0]):
        for reader in (each for each in graph.node if node.output[0] in each.input):
            if reader.op_type not in LAYERS:
                yield f"{node.name} feeds a quantised constant to {reader.op_type}"
            elif scale.dims and attribute(node, "axis", 1) != output_axis(reader, len(weights.dims)):
                yield f"{node.name} does not scale along its layer's outputs"


def faults(model: onnx.ModelProto) -> Iterator[str]:
    graph = model.graph
    if model.ir_version > NEWEST_IR or any(each.version > _NEWEST_OPSET for each in model.opset_import):
        yield f"it is newer than IR {NEWEST_IR} or opset {_NEWEST_OPSET}"
    if any(each.data_location == TensorProto.EXTERNAL for each in graph.initializer):
        yield "its weights are in another file"
        return
    for value in (*graph.input, *graph.output):
        tensor = value.type.tensor_type
        if tensor.elem_type != TensorProto.FLOAT or not all(each.dim_value for each in tensor.shape.dim[1:]):
            yield f"{value.name} is not float32 with a fixed shape after the batch"
    for node in graph.node:
        if node.domain or node.op_type in _UNSUPPORTED:
            yield f"{node.op_type} is not supported"
        if node.op_type in ("QuantizeLinear", "DequantizeLinear"):
            yield from _quantisation_faults(node, graph)
    try:
        onnx.checker.check_model(model, full_check=True)
    except (onnx.checker.ValidationError, onnx.shape_inference.InferenceError) as error:
        yield str(error)


def checked(model: onnx.ModelProto) -> bytes:
    if found := list(faults(model)):
        raise ValueError(f"the exported graph would not build on a board: {'; '.join(found)}")
    return model.SerializeToString()
