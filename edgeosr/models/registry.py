"""Each model's network, and the view that it takes."""

from typing import Literal

from torch import nn

from edgeosr.dsp.settings import StftView, View
from edgeosr.models.cir.model import Cir
from edgeosr.models.compact import CompactModel
from edgeosr.models.design import Design
from edgeosr.models.ossg.model import Ossg

# The side of each paper's image, and its channels.
_IMAGES: dict[str, tuple[int, Literal[1, 3]]] = {"cir": (80, 1), "ossg": (224, 3)}
_SLICE_POINTS, _MOST_SLICES = 2240, 4


def view_for(design: Design, compact: View) -> View:
    """An image covers what the compact model's tile would: the whole pulse, or a slice of a burst."""
    if design.model not in _IMAGES:
        return compact
    size, channels = _IMAGES[design.model]
    if compact.tile_s is None:
        return StftView(size, channels, compact.length, min(compact.length // 4, size))
    return StftView(size, channels, _SLICE_POINTS, 2 * _SLICE_POINTS // size, compact.tile_s, _MOST_SLICES)


def new_network(design: Design, view: View, classes: int) -> nn.Module:
    if not isinstance(view, StftView):
        return CompactModel(view, classes)
    return Cir(view, classes, design) if design.model == "cir" else Ossg(view, classes, design)
