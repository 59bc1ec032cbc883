"""The tiles that set the INT8 ranges, and those on which the precisions are compared."""

import glob
import hashlib
import itertools
import logging
from collections.abc import Iterator
from pathlib import Path
from typing import Annotated, NamedTuple

import msgspec
import numpy as np
from msgspec import Meta, Struct

from edgeosr.bundle.manifest import CalibrationSet
from edgeosr.dsp.scene import Scene
from edgeosr.dsp.settings import FrontEnd, View
from edgeosr.errors import InputError
from edgeosr.files import read_named, shipped_documents
from edgeosr.labels.data import open_data
from edgeosr.labels.finding import with_snippets
from edgeosr.labels.reading import Reading
from edgeosr.recognition.backends.cpu_front_end import CpuFrontEnd
from edgeosr.recognition.cutter import Cutter
from edgeosr.recognition.scenes import cut_scene
from edgeosr.recordings.recording import Recording
from edgeosr.signals.receiver import white_noise
from edgeosr.signals.recipe import PulseRanges, load_recipe, shipped_recipes
from edgeosr.signals.waveforms import Rng
from edgeosr.training.corpus import Corpus
from edgeosr.training.feed import detected_share, labelled_tiles
from edgeosr.training.run import Plan
from edgeosr.training.simulated import SimulatedCorpus

log = logging.getLogger(__name__)

_MOST_RECORDED = 4000
Count = Annotated[int, Meta(ge=1, le=50_000)]


class SetRecipe(Struct, frozen=True, forbid_unknown_fields=True):
    """Tiles of each kind. The classes are always the run's known ones; `pulse` replaces a simulated run's ranges."""

    known: Count
    distorted: Count
    noise: Count
    pulse: PulseRanges | None = None


class Labelled(NamedTuple):
    """Distorted pulses are the last class."""

    tiles: np.ndarray
    classes: np.ndarray
    view: View | None = None


def affordable_share(plan: Plan) -> float:
    """The papers' models are 25 to 8,000 times slower than the compact one, so export shows them fewer pulses."""
    return 1 if plan.design.model == "compact" else 0.25 if plan.design.size == "small" else 0.1


def draw(scenes: Iterator[Scene], plan: Plan, known: int, distorted: int, rng: Rng) -> Labelled:
    """The first tiles of each kind, some with given bounds and some detected."""
    cutter, last = Cutter(plan.front_end, CpuFrontEnd(plan.front_end)), len(plan.labels)
    parts, wanted = [], np.array([known, distorted])
    while wanted.any():
        tiles, classes = labelled_tiles(
            cutter, next(scenes), plan.labels, rng.random() < detected_share(plan.front_end)
        )
        for kind, rows in enumerate((np.flatnonzero(classes < last), np.flatnonzero(classes == last))):
            parts.append((tiles[rows[: wanted[kind]]], classes[rows[: wanted[kind]]]))
            wanted[kind] -= len(parts[-1][1])
    tiles, classes = map(np.concatenate, zip(*parts, strict=True))
    return Labelled(tiles, classes, plan.front_end.view)


def _noise_tiles(front_end: FrontEnd, count: int, rng: Rng) -> np.ndarray:
    """Stretches of noise, as a false alarm or an empty annotation gives."""
    view = front_end.view
    rate, longest = (view.points / view.tile_s, view.points) if view.tile_s else (1.0, 8 * view.length)
    counts = np.geomspace(16, min(longest, 1 << 14), count).astype(np.int64)
    samples = white_noise(2 * int(counts.max()), 1e-4, rng)
    scene = Scene(samples, rate, np.sort(rng.integers(counts.max(), size=count)), counts, [], np.zeros(0))
    return np.concatenate(
        [batch.tiles.values for batch in cut_scene(Cutter(front_end, CpuFrontEnd(front_end)), scene, False)]
    )


def _tiles_in(recording: Recording, plan: Plan) -> Iterator[np.ndarray]:
    """Of the annotated pulses or, if there are none, of those that the detector finds."""
    cutter = Cutter(plan.front_end, CpuFrontEnd(plan.front_end))
    known = np.array([*(label in plan.labels for label in recording.labels), True])[recording.pulses["label"]]
    if not known.all():
        log.warning("%s: left out %d pulses of classes that the model lacks", recording.path, (~known).sum())
    usable = iter(known) if len(known) else itertools.repeat(True)
    for batch in cutter.cut_all(recording.annotated() if len(known) else recording.chunks()):
        kept = np.repeat(list(itertools.islice(usable, len(batch.pulses))), batch.tiles.counts)
        yield batch.tiles.values[kept & np.isfinite(batch.tiles.values).all(axis=(1, 2))]


def _recorded_tiles(names: list[str], reading: Reading | None, plan: Plan, rng: Rng) -> np.ndarray:
    """An even draw from all the recordings, in bounded memory."""
    most = round(_MOST_RECORDED * affordable_share(plan))
    tiles, tickets = np.zeros((0, 0, 0), np.float32), np.zeros(0)
    for recording in with_snippets(open_data(names, reading, lone_folders=False).values()):
        for more in _tiles_in(recording, plan):
            tiles, tickets = (
                np.concatenate([tiles, more]) if len(tiles) else more,
                np.append(tickets, rng.random(len(more))),
            )
            if len(tiles) > most:
                kept = np.argsort(tickets)[:most]
                tiles, tickets = tiles[kept], tickets[kept]
    if not len(tiles):
        raise InputError(f"--calibration {names[0]} has no pulses, or only those of classes that the model lacks")
    return tiles


def calibration_set(
    names: list[str], reading: Reading | None, plan: Plan, corpus: Corpus, rng: Rng
) -> tuple[CalibrationSet, dict[str, np.ndarray]]:
    """Tiles by kind. `names` holds at most one recipe, and any recordings, which add to it."""
    shipped = shipped_documents("calibration")
    recipes = [name for name in names if name in shipped or name.lower().endswith(".toml")]
    recordings = [name for name in names if name not in recipes]
    if len(recipes) > 1:
        raise InputError(f"--calibration takes one recipe and any recordings, but got {' and '.join(recipes)}")
    for name in recordings:
        if not any(Path(name).parent.glob(f"{glob.escape(Path(name).name)}*")):
            raise InputError(
                f"there is no calibration set {name}; give recordings, a TOML file or one of {', '.join(shipped)}"
            )
    family = plan.data.name.partition("-")[0]
    as_shipped = plan.data.name in shipped_recipes() and plan.data.recipe == load_recipe(plan.data.name)
    name = recipes[0] if recipes else family if as_shipped and family in shipped else "default"
    recipe = read_named(name, "calibration", SetRecipe, "calibration set")
    if recipe.pulse:
        if not isinstance(corpus, SimulatedCorpus):
            raise InputError(
                f"calibration set {name} has [pulse] ranges, which only a simulated run can follow; use default"
            )
        try:
            corpus = SimulatedCorpus(msgspec.structs.replace(corpus.recipe, pulse=recipe.pulse), [])
        except ValueError as error:
            raise InputError(f"{name} is not a valid calibration set: {error}") from None
    kinds = {"recorded": _recorded_tiles(recordings, reading, plan, rng)} if recordings else {}
    share = affordable_share(plan) if name in shipped else 1
    known, distorted, noise = (round(share * count) for count in (recipe.known, recipe.distorted, recipe.noise))
    tiles, classes, _ = draw(corpus.training_scenes(plan.front_end, rng), plan, known, distorted, rng)
    kinds |= {"known": tiles[classes < len(plan.labels)], "distorted": tiles[classes == len(plan.labels)]}
    kinds["noise"] = _noise_tiles(plan.front_end, noise, rng)
    digest = hashlib.sha256(b"".join(each.tobytes() for each in kinds.values())).hexdigest()
    title = " + ".join(
        Path(each).name if each in shipped else Path(each).resolve().name for each in (name, *recordings)
    )
    return CalibrationSet(title, {kind: len(each) for kind, each in kinds.items()}, digest), kinds
