"""What a graph would cost to run, worked out from its shapes before anything is allocated."""

import math
from typing import NamedTuple

from edgeosr.bundle.graph import MAX_RANK, BadGraph, Graph, Tensor, read_graph
from edgeosr.bundle.manifest import Manifest
from edgeosr.bundle.operators import outcome
from edgeosr.dsp.settings import Shape, StftView

_OUTPUTS = "evidence", "strangeness", "embedding"


class Cost(NamedTuple):
    """The values in the largest tensor and in all of them together, and the products that make them."""

    largest: int
    values: int
    products: int


# For each tile. The first is for the compact model's views, and the second leaves room for the papers' full sizes.
MOST_FOR_ROWS, MOST_FOR_IMAGES = Cost(1 << 20, 1 << 23, 1 << 28), Cost(1 << 23, 1 << 30, 1 << 35)
_EXCESS = "a tensor of {:,} values", "{:,} values in all", "{:,} products"


def shapes_of(graph: Graph, tiles: Shape, most: Cost) -> dict[str, Shape]:
    """Of every tensor, for this batch. It stops as soon as the cost is too high."""
    tensors, values, products = {**graph.weights, "tiles": Tensor(tiles)}, 0, 0
    for node in graph.nodes:
        made, each_takes = outcome(node, [tensors[name] if name else None for name in node.inputs])
        for name, tensor in zip(node.outputs, made, strict=True):
            if name in tensors or len(tensor.shape) > MAX_RANK or min(tensor.shape, default=1) < 1:
                raise BadGraph("has a tensor that is empty, made twice, or of too many axes")
            tensors[name], size = tensor, math.prod(tensor.shape)
            values, products = values + size, products + size * each_takes
            for excess, spent, limit in zip(_EXCESS, (size, values, products), most, strict=True):
                if spent > limit:
                    raise BadGraph(
                        f"needs {excess.format(spent)} for a batch of {tiles[0]}, over the {limit:,} allowed"
                    )
    return {name: tensor.shape for name, tensor in tensors.items()}


def _check_batch(graph: Graph, manifest: Manifest, embedding: int, batch: int) -> None:
    view, classes = manifest.front_end.view, len(manifest.labels)
    # A narrow graph widens its weights, once for any batch.
    weights = sum(math.prod(each.shape) for each in graph.weights.values())
    most = MOST_FOR_IMAGES if isinstance(view, StftView) else MOST_FOR_ROWS
    shapes = shapes_of(graph, (batch, *view.shape), Cost(*(batch * each + weights for each in most)))
    # The runtime believes what a graph claims.
    for name, claimed in graph.declared:
        if any(one not in (0, actual) for one, actual in zip(claimed, shapes.get(name, claimed), strict=True)):
            raise BadGraph(f"claims a wrong shape for {name[:40]!r}")
    if [shapes[name] for name in _OUTPUTS] != [(batch, size) for size in (classes, classes, embedding)]:
        raise BadGraph("does not give the bundle's classes and embedding")


def check_graph(name: str, content: bytes, manifest: Manifest, embedding: int) -> None:
    """Raises ValueError unless it is plain arithmetic, of bounded cost, from the bundle's tiles to its outputs."""
    try:
        graph = read_graph(content)
        if graph.inputs != ["tiles"] or "tiles" in graph.weights or tuple(graph.outputs) != _OUTPUTS:
            raise BadGraph(f"does not go from tiles to {', '.join(_OUTPUTS)}")
        for batch in (1, manifest.target.max_batch):
            _check_batch(graph, manifest, embedding, batch)
    except BadGraph as error:
        raise ValueError(f"{name} {error}") from None
    except (ValueError, TypeError, LookupError, AttributeError, ArithmeticError):
        raise ValueError(f"{name} is not a valid graph") from None
