"""Narrowing a graph as far as held-out pulses allow."""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import onnx

from edgeosr.bundle.manifest import Comparison, Precision
from edgeosr.dsp.views import Tiles
from edgeosr.export.narrow import narrowable_layers, narrowed
from edgeosr.export.peaks import find_peaks
from edgeosr.export.tile_sets import Labelled
from edgeosr.openset.decision import nearest_and_score
from edgeosr.recognition.backends.onnx_network import QUANTISES_HALF, OnnxNetwork

# The points that a precision may lose.
_LIMITS = {"accuracy": 0.5, "rejection of distorted pulses": 1.0}
# The search stops this far inside them, since real strangers are harder than distorted pulses.
_SEARCH_SHARE = 0.5
_FALSE_REJECT = 0.05
_RANKED_ON_EVERY = 16


class _Result(NamedTuple):
    """`successes` has, for each of the limits, which pulses came out right. A verdict of -1 is unknown."""

    scores: np.ndarray
    verdicts: np.ndarray
    successes: tuple[np.ndarray, np.ndarray]


def _try(graph: bytes, pulses: Labelled) -> _Result:
    outputs = OnnxNetwork(graph).infer(Tiles(pulses.tiles, np.ones(len(pulses.tiles), np.int64), pulses.view))
    nearest, scores = nearest_and_score(outputs.evidence, outputs.strangeness)
    known = pulses.classes < outputs.evidence.shape[1]
    rejected = scores > np.quantile(scores[known], 1 - _FALSE_REJECT)
    return _Result(scores, np.where(rejected, -1, nearest), ((nearest == pulses.classes)[known], rejected[~known]))


def _shortfall(result: _Result, reference: _Result, share: float, deviations: float) -> str | None:
    """A loss counts if it is past this share of its limit, and this many deviations from chance (McNemar's test)."""
    if not np.isfinite(result.scores).all():
        return "some of its scores are not finite"
    for (measure, limit), ours, theirs in zip(_LIMITS.items(), result.successes, reference.successes, strict=True):
        lost = int(theirs.sum()) - int(ours.sum())
        if 100 * lost / len(ours) > share * limit and lost > deviations * math.sqrt((ours != theirs).sum()):
            return f"it loses {100 * lost / len(ours):.1f} points of {measure}, and the limit is {limit:g}"
    return None


def _bearable_layers(
    layers: list[str], build: Callable[[list[str]], bytes], pulses: Labelled, reference: _Result
) -> list[str]:
    """All the layers, less as few as need be of those that alone move the scores most. One always stays."""

    def error(layer: str) -> float:
        moved = _try(build([layer]), few).scores - reference.scores[rows]
        return float(np.nan_to_num(np.std(moved), nan=np.inf))

    rows = np.arange(0, len(pulses.classes), _RANKED_ON_EVERY)
    few, kept, step = Labelled(pulses.tiles[rows], pulses.classes[rows], pulses.view), layers, 1.0
    while len(kept) > 1 and _shortfall(_try(build(kept), pulses), reference, _SEARCH_SHARE, deviations=1):
        kept = (sorted(layers, key=error) if kept is layers else kept)[: max(1, len(kept) - int(step))]
        step *= 1.5  # A transformer has a hundred layers.
    return kept


def narrow_all(
    fp32: bytes, kinds: dict[str, np.ndarray], search: Labelled, check: Labelled
) -> tuple[dict[Precision, bytes], list[Comparison]]:
    """The graphs worth keeping, and how each did. Layers are chosen on `search`, and the result judged on `check`."""
    model = onnx.load_from_string(fp32)
    peaks, layers = find_peaks(model, kinds, search.view), narrowable_layers(model)
    guide, reference = _try(fp32, search), _try(fp32, check)
    graphs: dict[Precision, bytes] = {"fp32": fp32}
    comparisons = []

    def record(precision: Precision, result: _Result, kept: list[str], uses_half: bool, reason: str | None) -> None:
        shares = (100 * float(each.mean()) for each in (*result.successes, result.verdicts != reference.verdicts))
        accuracy, rejection, changed = (round(each, 2) for each in shares)
        in_float = [name for name in layers if name not in kept]
        comparisons.append(Comparison(precision, accuracy, rejection, changed, uses_half, in_float, reason))

    def judge(precision: Precision, graph: bytes, kept: list[str], uses_half: bool) -> None:
        result = _try(graph, check)
        reason = _shortfall(result, reference, share=1, deviations=2) if kept else "it has no layer to narrow"
        record(precision, result, kept, uses_half, reason)
        if not reason:
            graphs[precision] = graph

    record("fp32", reference, layers, uses_half=False, reason=None)
    half = _bearable_layers(layers, lambda some: narrowed(model, peaks, some), search, guide)
    judge("fp16", narrowed(model, peaks, half), half, uses_half=True)
    half = half if "fp16" in graphs and QUANTISES_HALF else []
    int8 = _bearable_layers(layers, lambda some: narrowed(model, peaks, half, some), search, guide)
    judge("int8", narrowed(model, peaks, half, int8), int8, uses_half=bool(half))
    return graphs, comparisons
