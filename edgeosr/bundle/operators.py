"""The operators that a graph may use, and the shape that each gives.

A rule need be right only where the operation is valid, since the runtime refuses the rest.
"""

import math
import operator
from collections.abc import Callable
from itertools import zip_longest
from typing import Any

from edgeosr.bundle.graph import FLOATS, LONGEST_KNOWN, BadGraph, Node, Tensor
from edgeosr.dsp.settings import Shape

# A node's outputs, and how many products go into each of their values. A rule is given the node and its inputs.
Made = tuple[list[Tensor], int]
Rule = Callable[..., Made]


def _known(tensor: Tensor) -> tuple[int, ...]:
    if tensor.values is None:
        raise BadGraph("has a shape that depends on the samples")
    return tensor.values


def _number(node: Node, name: str, default: int) -> int:
    (value,) = node.attributes.get(name, (default,))
    return operator.index(value)


def _with(shape: Shape, axis: int, *sizes: int) -> Shape:
    """These in the place of one axis."""
    return shape[: axis % len(shape)] + sizes + shape[axis % len(shape) + 1 :]


def _broadcast(*shapes: Shape) -> Shape:
    if any(size < 1 for shape in shapes for size in shape):
        raise BadGraph("broadcasts to an empty shape")
    return tuple(map(max, zip_longest((), *map(reversed, shapes), fillvalue=1)))[::-1]


def _alike(node: Node, first: Tensor, *_: Any) -> Made:
    return [Tensor(first.shape)], 1


def _elementwise(node: Node, *inputs: Tensor) -> Made:
    factors = [each.values[0] for each in inputs if each.values and len(each.values) == 1]
    product = math.prod(factors) if node.operator == "Mul" and len(factors) == len(inputs) == 2 else math.inf
    values = (int(product),) if abs(product) < 1 << 63 else None
    return [Tensor(_broadcast(*(each.shape for each in inputs)), values)], len(inputs) - 1


def _shape(node: Node, data: Tensor) -> Made:
    sizes = data.shape[_number(node, "start", 0) : _number(node, "end", len(data.shape))]
    return [Tensor((len(sizes),), sizes)], 1


def _reshape(node: Node, data: Tensor, wanted: Tensor) -> Made:
    copies = not _number(node, "allowzero", 0)
    sizes = [data.shape[axis] if copies and not size else size for axis, size in enumerate(_known(wanted))]
    rest = math.prod(data.shape) // -math.prod(sizes)
    return [Tensor(tuple(rest if size == -1 else size for size in sizes), data.values)], 1


def _flatten(node: Node, data: Tensor) -> Made:
    axis = _number(node, "axis", 1)
    return [Tensor((math.prod(data.shape[:axis]), math.prod(data.shape[axis:])))], 1


def _squeeze(node: Node, data: Tensor, axes: Tensor | None = None) -> Made:
    gone = {axis % len(data.shape) for axis in (axes and _known(axes)) or range(len(data.shape))}
    return [Tensor(tuple(size for at, size in enumerate(data.shape) if size > 1 or at not in gone), data.values)], 1


def _unsqueeze(node: Node, data: Tensor, axes: Tensor) -> Made:
    rank, sizes = len(data.shape) + len(_known(axes)), iter(data.shape)
    new = {axis % rank for axis in _known(axes)}
    return [Tensor(tuple(1 if axis in new else next(sizes, 0) for axis in range(rank)), data.values)], 1


def _transpose(node: Node, data: Tensor) -> Made:
    order = node.attributes.get("perm", range(len(data.shape))[::-1])
    return [Tensor(tuple(data.shape[axis] for axis, _ in zip(order, data.shape, strict=True)))], 1


def _expand(node: Node, data: Tensor, wanted: Tensor) -> Made:
    return [Tensor(_broadcast(data.shape, _known(wanted)))], 1


def _concat(node: Node, *parts: Tensor) -> Made:
    axis = _number(node, "axis", 0)
    shape = _with(parts[0].shape, axis, sum(each.shape[axis] for each in parts))
    known = len(shape) == 1 and shape[0] <= LONGEST_KNOWN and all(each.values for each in parts)
    return [Tensor(shape, sum(map(_known, parts), ()) if known else None)], 1


def _split(node: Node, data: Tensor, given: Tensor | None = None) -> Made:
    whole = data.shape[axis := _number(node, "axis", 0)]
    step = -(-whole // len(node.outputs))
    sizes = _known(given) if given else [min(step, whole - first) for first in range(0, whole, step)]
    return [Tensor(_with(data.shape, axis, size)) for size in sizes], 1


def _slice(
    node: Node, data: Tensor, starts: Tensor, ends: Tensor, axes: Tensor | None = None, steps: Tensor | None = None
) -> Made:
    shape, count = data.shape, len(_known(starts))
    columns = _known(axes) if axes else range(count), _known(starts), _known(ends)
    for axis, *span in zip(*columns, _known(steps) if steps else [1] * count, strict=True):
        if span[2] < 0 <= span[1] - shape[axis]:
            raise BadGraph("has a slice that runtimes read in different ways")
        shape = _with(shape, axis, len(range(shape[axis])[slice(*span)]))
    return [Tensor(shape)], 1


def _gather(node: Node, data: Tensor, places: Tensor) -> Made:
    return [Tensor(_with(data.shape, _number(node, "axis", 0), *places.shape))], 1


def _reduce(node: Node, data: Tensor, axes: Tensor | None = None) -> Made:
    every = () if _number(node, "noop_with_empty_axes", 0) else range(len(data.shape))
    gone = {axis % len(data.shape) for axis in (axes and _known(axes)) or every}
    keeps = _number(node, "keepdims", 1)
    shape = tuple(1 if axis in gone else size for axis, size in enumerate(data.shape) if keeps or axis not in gone)
    return [Tensor(shape)], math.prod(data.shape[axis] for axis in gone)


def _matmul(node: Node, left: Tensor, right: Tensor) -> Made:
    own = left.shape[-2:-1] + right.shape[1:][-1:]
    return [Tensor(_broadcast(left.shape[:-2], right.shape[:-2]) + own)], left.shape[-1]


def _gemm(node: Node, left: Tensor, right: Tensor, *_: Any) -> Made:
    rows, inner = left.shape[:: -1 if _number(node, "transA", 0) else 1]
    return [Tensor((rows, right.shape[0 if _number(node, "transB", 0) else 1]))], inner


def _conv(node: Node, data: Tensor, kernels: Tensor, *_: Any) -> Made:
    rank, given = len(data.shape) - 2, node.attributes
    pads = given.get("pads", [0] * 2 * rank)
    strides, gaps = given.get("strides", [1] * rank), given.get("dilations", [1] * rank)
    usual = all(0 <= each < 1 << 16 for each in (*pads, *(step - 1 for step in (*strides, *gaps))))
    if not usual or given.get("auto_pad", "NOTSET") != "NOTSET":
        raise BadGraph("has a convolution whose padding or steps are unusual")
    axes = zip(data.shape[2:], kernels.shape[2:], pads[:rank], pads[rank:], strides, gaps, strict=True)
    sizes = ((size + low + high - gap * (taps - 1) - 1) // stride + 1 for size, taps, low, high, stride, gap in axes)
    return [Tensor((data.shape[0], kernels.shape[0], *sizes))], math.prod(kernels.shape[1:])


def _shuffle(node: Node, data: Tensor) -> Made:
    (batch, depth, height, width), side = data.shape, _number(node, "blocksize", 0)
    if node.operator == "SpaceToDepth":
        return [Tensor((batch, depth * side**2, height // side, width // side))], 1
    return [Tensor((batch, depth // side**2, height * side, width * side))], 1


_OPERATORS: dict[Rule, str] = {
    _alike: "Abs Neg Sqrt Reciprocal Exp Log Erf Sin Cos Clip Relu Gelu Sigmoid Tanh Softplus Softmax LogSoftmax "
    "Identity BatchNormalization LayerNormalization Cast QuantizeLinear DequantizeLinear",
    _elementwise: "Add Sub Mul Div Pow Min Max",
    _reduce: "ReduceSum ReduceMean ReduceMin ReduceMax ReduceL2 ReduceLogSumExp",
    _shuffle: "DepthToSpace SpaceToDepth",
    _shape: "Shape", _reshape: "Reshape", _flatten: "Flatten", _squeeze: "Squeeze", _unsqueeze: "Unsqueeze",
    _transpose: "Transpose", _expand: "Expand", _concat: "Concat", _split: "Split", _slice: "Slice",
    _gather: "Gather", _matmul: "MatMul", _gemm: "Gemm", _conv: "Conv",
}  # fmt: skip
_RULES = {name: rule for rule, names in _OPERATORS.items() for name in names.split()}


def outcome(node: Node, inputs: list[Any]) -> Made:
    """An input that is left out is None."""
    name, integer = node.operator, any(each.integer for each in inputs[:1])
    if name not in _RULES:
        raise BadGraph(f"uses the operator {name[:40]!r}, which a bundle may not")
    # So no index depends on the samples, and no integer is divided by zero, which would end the process.
    if (name == "Div" and integer) or (name == "Cast" and _number(node, "to", 0) not in FLOATS):
        raise BadGraph("makes or divides integers")
    integer = name in ("Shape", "QuantizeLinear") or (integer and name not in ("Cast", "DequantizeLinear"))
    made, products = _RULES[name](node, *inputs)
    return [Tensor(each.shape, each.values, integer) for each in made], products
