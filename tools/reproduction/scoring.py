"""A run's outputs on test pulses, straight from PyTorch, and the measures of them."""

import itertools
import math
from collections.abc import Iterable, Iterator

import msgspec
import numpy as np
import torch
from qualifying.bursts import changed_bursts

from edgeosr.dsp.scene import Scene
from edgeosr.evaluation.measures import measure
from edgeosr.evaluation.outcomes import OUTCOME
from edgeosr.export.torch_network import TorchNetwork
from edgeosr.recognition.backends.cpu_front_end import CpuFrontEnd
from edgeosr.recognition.cutter import Cutter
from edgeosr.recognition.scenes import cut_scene
from edgeosr.signals.recipe import Recipe, with_snr
from edgeosr.signals.scenes import random_pulses, scenes
from edgeosr.training.run import Run

from .grid import Split

FITTING = "fitting"
_TEST_STREAM = 200


def _conditions(run: Run, split: Split, per_class: int) -> Iterator[tuple[str, Iterable[Scene]]]:
    """Known pulses that fit the thresholds and the baselines, and then each test."""
    rng = np.random.default_rng(_TEST_STREAM)
    yield FITTING, (scene for scene, _ in run.corpus().calibration_scenes(run.plan.front_end, rng, 2 * per_class))
    if not isinstance(split.source, Recipe):
        for name in ("whole", "cropped"):
            yield name, changed_bursts(split.source, name == "cropped", _TEST_STREAM)
    for snr_db in split.snrs_db:
        recipe = with_snr(split.source, snr_db)
        count = per_class * len((*recipe.known, *recipe.unknown))
        yield f"{snr_db:g} dB", scenes(recipe, itertools.islice(random_pulses(recipe, rng), count), rng)


def outputs_of(run: Run, split: Split, per_class: int) -> dict[str, np.ndarray]:
    """For each condition, "condition/truth" and the network's three outputs. A truth of -1 is unknown."""
    network = TorchNetwork(run.trained_model(), torch.device("cuda" if torch.cuda.is_available() else "cpu"))
    cutter, labels, arrays = Cutter(run.plan.front_end, CpuFrontEnd(run.plan.front_end)), run.plan.labels, {}
    for condition, drawn in _conditions(run, split, per_class):
        truth, parts = [], []
        for scene in drawn:
            truth += [labels.index(label) if label in labels else -1 for label in scene.labels]
            parts += [network.infer(batch.tiles) for batch in cut_scene(cutter, scene, detect=False)]
        arrays[f"{condition}/truth"] = np.array(truth)
        arrays |= {
            f"{condition}/{name}": np.concatenate([getattr(each, name) for each in parts]) for name in parts[0]._fields
        }
    return arrays


def ninety_ninth(scores: np.ndarray) -> float:
    """The CIR paper's threshold: lines 28 to 30 of its algorithm 1."""
    return float(np.sort(scores)[math.ceil(0.99 * len(scores)) - 1])


def measures_of(arrays: dict[str, np.ndarray], scores: dict[str, np.ndarray] | None = None) -> dict[str, dict]:
    """With a baseline's `scores` for each condition, in place of the network's own strangeness."""

    def score(condition: str, classes: np.ndarray) -> np.ndarray:
        return scores[condition] if scores else arrays[f"{condition}/strangeness"][np.arange(len(classes)), classes]

    threshold, results = ninety_ninth(score(FITTING, arrays[f"{FITTING}/truth"])), {}
    for condition in dict.fromkeys(name.partition("/")[0] for name in arrays if not name.startswith(FITTING)):
        evidence = arrays[f"{condition}/evidence"]
        rows = np.zeros(len(evidence), OUTCOME)
        rows["truth"], rows["nearest"], rows["found"], rows["reports"] = (
            arrays[f"{condition}/truth"],
            evidence.argmax(1),
            True,
            1,
        )
        rows["score"] = score(condition, rows["nearest"])
        rows["known"] = rows["score"] < threshold
        results[condition] = msgspec.to_builtins(measure(rows, evidence.shape[1]))
    return results
