"""Reading the plan of an ONNX graph, without the onnx package and without copying its weights.

Only the fields that plain arithmetic needs are allowed. So a graph that is read has no weights in other files, no
functions, no subgraphs, no operators from a library and no settings for the runtime.
"""

import math
import struct
from collections import defaultdict
from collections.abc import Collection
from typing import Any, NamedTuple

from edgeosr.bundle.target import OPSETS
from edgeosr.dsp.settings import Shape

MAX_NODES, MAX_RANK = 5000, 8
# Of all but the weights' values: the runtime unpacks these into far more memory.
_MAX_PLAN_BYTES, _MAX_FIELDS = 4 << 20, 150_000
# Longer lists of integers are never shapes.
LONGEST_KNOWN = 64
# ONNX's numbers for float32 and float16; and the sizes of those, int8, int32 and int64.
FLOATS, _INT64 = (1, 10), 7
_ITEM_BYTES = {1: 4, 10: 2, 3: 1, 6: 4, _INT64: 8}
Fields = dict[int, list[Any]]


class BadGraph(ValueError):
    """Its message ends a sentence about the graph."""


class Tensor(NamedTuple):
    """`values` are known if they are a few integers that depend on nothing but the size of the batch."""

    shape: Shape
    values: tuple[int, ...] | None = None
    integer: bool = False


class Node(NamedTuple):
    """Of its attributes, only those with integers are kept; and `auto_pad`."""

    operator: str
    inputs: list[str]
    outputs: list[str]
    attributes: dict[str, Any]


class Graph(NamedTuple):
    """`declared` is the shapes that it claims for its tensors, with 0 for a size that is left open."""

    nodes: list[Node]
    weights: dict[str, Tensor]
    inputs: list[str]
    outputs: list[str]
    declared: list[tuple[str, Shape]]


def _varint(data: memoryview, at: int) -> tuple[int, int]:
    """Its value, and where the next thing starts."""
    value = 0
    for shift in range(0, 70, 7):
        value |= (data[at] & 127) << shift
        at += 1
        if data[at - 1] < 128:
            return (value + (1 << 63)) % (1 << 64) - (1 << 63), at
    raise BadGraph("has a number without end")


def _text(values: list[memoryview]) -> str:
    return str(values[-1], "utf-8") if values else ""


class _Reader:
    """The field numbers are those of onnx.proto."""

    def __init__(self) -> None:
        self._fields_left, self.weight_bytes = _MAX_FIELDS, 0

    def fields(self, data: memoryview, allowed: Collection[int], otherwise: str = "") -> Fields:
        """A field of the wrong kind, which the runtime would pass over, gives a value that cannot be used."""
        found: Fields = defaultdict(list)
        at, end = 0, len(data)
        while at < end:
            tag, at = (data[at], at + 1) if data[at] < 128 else _varint(data, at)
            if tag >> 3 not in allowed or tag & 7 not in (0, 2, 5):
                raise BadGraph(otherwise or "has parts that edgeosr never writes")
            value: Any = None
            if tag & 7 == 5:
                at += 4
            else:
                value, at = (data[at], at + 1) if data[at] < 128 else _varint(data, at)
            if tag & 7 == 2:
                if not 0 <= value <= end - at:
                    raise BadGraph("is cut short")
                value, at = data[at : at + value], at + value
            found[tag >> 3].append(value)
            self._fields_left -= 1
            if not self._fields_left:
                raise BadGraph(f"has over {_MAX_FIELDS:,} parts")
        return found

    def tensor(self, data: memoryview) -> tuple[str, Tensor]:
        fields = self.fields(data, (1, 2, 8, 9, 12, 16), "has weights in another file, or not as plain bytes")
        shape, (kind,), raw = _integers(fields[1]), fields[2], (fields[9] or [b""])[-1]
        if len(shape) > MAX_RANK or min(shape, default=0) < 0 or math.prod(shape) * _ITEM_BYTES[kind] != len(raw):
            raise BadGraph("has weights that do not fill their shape")
        self.weight_bytes += len(raw)
        known = kind == _INT64 and len(raw) <= 8 * LONGEST_KNOWN
        values = struct.unpack(f"<{len(raw) // 8}q", raw) if known else None
        return _text(fields[8]), Tensor(shape, values, kind not in FLOATS)

    def node(self, data: memoryview) -> Node:
        fields, attributes = self.fields(data, (1, 2, 3, 4, 5, 6, 7)), dict[str, Any]()
        operator = _text(fields[4])
        if _text(fields[7]):
            raise BadGraph(f"uses {operator[:40]!r} from a library outside ONNX")
        for each in fields[5]:
            parts = self.fields(each, (1, 2, 3, 4, 8, 20), f"has a subgraph or a tensor inside {operator[:40]!r}")
            if (name := _text(parts[1])) in attributes:
                raise BadGraph("gives an attribute twice")
            # A lone zero may be left out.
            attributes[name] = _text(parts[4]) if parts[4] else _integers(parts[8] or parts[3][-1:] or [0])
        inputs, outputs = ([str(each, "utf-8") for each in fields[number]] for number in (1, 2))
        return Node(operator, inputs, outputs, attributes)

    def value(self, data: memoryview) -> tuple[str, Shape]:
        fields = self.fields(data, (1, 2))
        (kind,) = fields[2]
        (tensor,) = self.fields(kind, (1,))[1]
        (shape,) = self.fields(tensor, (1, 2))[2]
        sizes = (self.fields(each, (1, 2))[1] or [0] for each in self.fields(shape, (1,))[1])
        return _text(fields[1]), _integers([size for (size,) in sizes])


def _integers(values: list[Any]) -> Shape:
    if not all(isinstance(each, int) for each in values):
        raise TypeError("not integers")
    return tuple(values)


def read_graph(content: bytes) -> Graph:
    """Raises BadGraph; or, if it is not ONNX at all, ValueError, TypeError or LookupError."""
    if content[4:8] == b"ORTM":
        raise BadGraph("would be taken for ONNX Runtime's own format")
    reader = _Reader()
    model = reader.fields(memoryview(content), range(1, 9), "has functions, or settings for the runtime")
    (body,), sets = model[7], [reader.fields(each, (1, 2)) for each in model[8]]
    versions = {version for each in sets if _text(each[1]) in ("", "ai.onnx") for version in each[2] or [0]}
    if not versions or not versions <= set(OPSETS):
        raise BadGraph(f"is not of opset {OPSETS[0]} or {OPSETS[1]}")
    fields = reader.fields(body, (1, 2, 5, 10, 11, 12, 13))
    if len(fields[1]) > MAX_NODES:
        raise BadGraph(f"has over {MAX_NODES:,} operations")
    weights = dict(map(reader.tensor, fields[5]))
    if len(weights) < len(fields[5]):
        raise BadGraph("gives two weights one name")
    if len(content) - reader.weight_bytes > _MAX_PLAN_BYTES:
        raise BadGraph(f"has over {_MAX_PLAN_BYTES >> 20} MB besides its weights")
    inputs, outputs, inner = (list(map(reader.value, fields[number])) for number in (11, 12, 13))
    return Graph(
        list(map(reader.node, fields[1])), weights, [*dict(inputs)], [*dict(outputs)], inputs + outputs + inner
    )
