"""Scoring held-out pulses with the exported graph, as the daemon will."""

from collections.abc import Callable, Iterable
from typing import NamedTuple

import numpy as np

from edgeosr.bundle.manifest import BOUNDS, Ranges
from edgeosr.dsp.scene import Scene
from edgeosr.dsp.settings import FrontEnd
from edgeosr.openset.decision import nearest_and_score
from edgeosr.openset.table import ScoreTable, fit_table
from edgeosr.recognition.backends.interface import Backend
from edgeosr.recognition.cutter import Cutter
from edgeosr.recognition.scenes import cut_scene, truth_of

_SCORED = np.dtype(
    [
        *((name, "i8") for name in ("truth", "nearest", "samples")),
        *((name, "f8") for name in ("score", "en0_db", "width_s", "weight")),
    ]
)


class Calibration(NamedTuple):
    """`accuracy` and `found` are shares of the held-out pulses; `embeddings` is each class's mean."""

    tables: dict[str, ScoreTable]
    ranges: Ranges
    embeddings: np.ndarray
    accuracy: dict[str, float]
    found: float


def calibrate(
    backend: Backend,
    front_end: FrontEnd,
    labels: list[str],
    scenes: Iterable[tuple[Scene, float]],
    advance: Callable[[float], None],
) -> Calibration:
    cutter = Cutter(front_end, backend.front_end)
    numbers = {label: number for number, label in enumerate(labels)}
    parts: dict[str, list[np.ndarray]] = {bounds: [np.zeros(0, _SCORED)] for bounds in BOUNDS}
    sums = np.zeros(0)
    for scene, weight in scenes:
        classes = np.array([numbers[label] for label in scene.labels])
        for bounds in BOUNDS:
            for batch in cut_scene(cutter, scene, detect=bounds == "detected"):
                outputs, truth = backend.network.infer(batch.tiles), truth_of(scene, batch.pulses)
                scored = np.empty(len(truth), _SCORED)
                scored["nearest"], scored["score"] = nearest_and_score(outputs.evidence, outputs.strangeness)
                scored["truth"], scored["weight"] = classes[truth], weight
                for name in ("samples", "en0_db", "width_s"):
                    scored[name] = batch.pulses[name]
                usable = (truth >= 0) & np.isfinite(scored["score"])
                parts[bounds].append(scored[usable])
                if bounds == "given":
                    sums = sums if sums.size else np.zeros((len(labels), outputs.embedding.shape[1]))
                    np.add.at(sums, scored["truth"][usable], outputs.embedding[usable])
        advance(weight * len(classes))
    given, detected = (np.concatenate(parts[bounds]) for bounds in BOUNDS)
    found = float(detected["weight"].sum() / given["weight"].sum())
    # Recordings cut too tightly for the detector to work on leave only their given bounds to go by.
    used = dict(zip(BOUNDS, (given, detected if found >= 0.25 else given), strict=True))
    return Calibration(
        tables={
            bounds: fit_table(each["score"], each["nearest"], each["en0_db"], each["weight"], len(labels))
            for bounds, each in used.items()
        },
        ranges=Ranges(
            samples=(int(given["samples"].min()), int(given["samples"].max())),
            width_s=(float(given["width_s"].min()), float(given["width_s"].max())),
            min_en0_db=round(float(np.quantile(given["en0_db"], 0.01)), 1),
        ),
        embeddings=(sums / np.maximum(np.linalg.norm(sums, axis=1, keepdims=True), 1e-12)).astype(np.float32),
        accuracy={
            bounds: float(np.average(each["nearest"] == each["truth"], weights=each["weight"]))
            for bounds, each in used.items()
        },
        found=found,
    )
