"""Scoring held-out pulses with the exported graph, as the daemon will."""

import bisect
from collections.abc import Callable, Iterable
from typing import NamedTuple

import numpy as np

from edgeosr.bundle.manifest import BOUNDS, Precision, Ranges
from edgeosr.dsp.scene import Scene
from edgeosr.dsp.settings import FrontEnd
from edgeosr.openset.decision import nearest_and_score
from edgeosr.openset.references import PER_CLASS, References
from edgeosr.openset.table import LEAST_DETECTED_SHARE, ScoreTable, fit_table
from edgeosr.recognition.backends.cpu_front_end import CpuFrontEnd
from edgeosr.recognition.backends.onnx_network import OnnxNetwork
from edgeosr.recognition.cutter import Cutter, Prepared
from edgeosr.recognition.scenes import cut_scene, truth_of

_SCORED = np.dtype(
    [
        *((name, "i8") for name in ("truth", "nearest", "samples")),
        *((name, "f8") for name in ("score", "en0_db", "true_db", "width_s", "weight")),
    ]
)


_STEP_DB, _FEWEST = 5, 30


class Step(NamedTuple):
    """Held-out pulses from `en0_db` up to the next step: their number, and shares of them."""

    en0_db: int
    pulses: int
    accuracy: float
    found: float


class Calibration(NamedTuple):
    """`accuracy` and `found` are shares of the held-out pulses."""

    tables: dict[str, ScoreTable]
    ranges: Ranges
    references: References
    accuracy: dict[str, float]
    found: float
    steps: list[Step]


class _Scorer:
    def __init__(self, graph: bytes, classes: int) -> None:
        self._network = OnnxNetwork(graph)
        self.parts: dict[str, list[np.ndarray]] = {bounds: [np.zeros(0, _SCORED)] for bounds in BOUNDS}
        # Each class's pulses that drew the lowest lots: a fair sample, in bounded memory.
        self._drawn: list[list[tuple[float, float, np.ndarray]]] = [[] for _ in range(classes)]
        self._rng = np.random.default_rng(0)

    def add(self, batch: Prepared, truth: np.ndarray, true_db: np.ndarray, weight: float, bounds: str) -> None:
        outputs, scored = self._network.infer(batch.tiles), np.empty(len(truth), _SCORED)
        scored["nearest"], scored["score"] = nearest_and_score(outputs.evidence, outputs.strangeness)
        scored["truth"], scored["true_db"], scored["weight"] = truth, true_db, weight
        for name in ("samples", "en0_db", "width_s"):
            scored[name] = batch.pulses[name]
        usable = (truth >= 0) & np.isfinite(scored["score"])
        self.parts[bounds].append(scored[usable])
        if bounds == "given":
            for row, lot in zip(np.flatnonzero(usable), self._rng.random(usable.sum()).tolist(), strict=True):
                drawn = self._drawn[truth[row]]
                if len(drawn) < PER_CLASS or lot < drawn[-1][0]:
                    bisect.insort(drawn, (lot, scored["en0_db"][row], outputs.embedding[row].copy()))
                    del drawn[PER_CLASS:]

    def references(self) -> References:
        rows = ((embedding, number, db) for number, drawn in enumerate(self._drawn) for _, db, embedding in drawn)
        return References.of(*map(np.array, zip(*rows, strict=True)))


def calibrate(
    graphs: dict[Precision, bytes],
    front_end: FrontEnd,
    labels: list[str],
    scenes: Iterable[tuple[Scene, float]],
    advance: Callable[[float], None],
) -> dict[Precision, Calibration]:
    """Every graph scores the same pulses, which are cut once."""
    cutter = Cutter(front_end, CpuFrontEnd(front_end))
    numbers = {label: number for number, label in enumerate(labels)}
    scorers = {precision: _Scorer(graph, len(labels)) for precision, graph in graphs.items()}
    for scene, weight in scenes:
        classes = np.array([numbers[label] for label in scene.labels])
        true_db = scene.snr_db + 10 * np.log10(scene.counts)
        for bounds in BOUNDS:
            for batch in cut_scene(cutter, scene, detect=bounds == "detected"):
                truth = truth_of(scene, batch.pulses)
                for scorer in scorers.values():
                    scorer.add(batch, np.where(truth >= 0, classes[truth], -1), true_db[truth], weight, bounds)
        advance(weight * len(classes))
    return {precision: _fit(scorer, len(labels)) for precision, scorer in scorers.items()}


def _steps(given: np.ndarray, detected: np.ndarray) -> list[Step]:
    """By the true E/N0, so there are none for recordings."""
    steps = []
    for low in np.unique(given["true_db"][np.isfinite(given["true_db"])] // _STEP_DB):
        own, found = (each[each["true_db"] // _STEP_DB == low] for each in (given, detected))
        if len(own) >= _FEWEST:
            accuracy = float(np.mean(own["nearest"] == own["truth"]))
            steps.append(Step(int(low * _STEP_DB), len(own), accuracy, min(len(found) / len(own), 1)))
    return steps


def _fit(scorer: _Scorer, classes: int) -> Calibration:
    given, detected = (np.concatenate(scorer.parts[bounds]) for bounds in BOUNDS)
    found = float(detected["weight"].sum() / given["weight"].sum())
    # Recordings cut too tightly for the detector to work on leave only their given bounds to go by.
    used = dict(zip(BOUNDS, (given, detected if found >= LEAST_DETECTED_SHARE else given), strict=True))
    return Calibration(
        tables={
            bounds: fit_table(each["score"], each["nearest"], each["en0_db"], each["weight"], classes, each["true_db"])
            for bounds, each in used.items()
        },
        ranges=Ranges(
            samples=(int(given["samples"].min()), int(given["samples"].max())),
            width_s=(float(given["width_s"].min()), float(given["width_s"].max())),
            min_en0_db=round(float(np.quantile(given["en0_db"], 0.01)), 1),
        ),
        references=scorer.references(),
        accuracy={
            bounds: float(np.average(each["nearest"] == each["truth"], weights=each["weight"]))
            for bounds, each in used.items()
        },
        found=found,
        steps=_steps(given, detected),
    )
