"""Tiles for the training loop, cut by the daemon's own front end."""

import dataclasses
import signal
from collections.abc import Iterable, Iterator

import numpy as np
import scipy.fft
import torch
from msgspec.structs import replace
from torch.utils.data import DataLoader, IterableDataset, get_worker_info

from edgeosr.dsp.cuts import Flag
from edgeosr.dsp.formats import COMPLEX_FLOAT
from edgeosr.dsp.ring import Samples, as_samples
from edgeosr.dsp.scene import Scene
from edgeosr.dsp.settings import FrontEnd, View
from edgeosr.dsp.views import Tiles, make_tiles
from edgeosr.recognition.backends.cpu_front_end import CpuFrontEnd
from edgeosr.recognition.cutter import Cutter
from edgeosr.recognition.scenes import cut_scene, truth_of
from edgeosr.training.corpus import Corpus
from edgeosr.training.distortions import DISTORTED
from edgeosr.training.lessons.lesson import Batch, Lesson

DELIVERY = 256
_DETECTED_SHARE = 0.4
_SAME_CARRIER = 0.08
_TONE_LIKENESS = 0.88


def detected_share(front_end: FrontEnd) -> float:
    """Slices of a burst do not depend on exact edges, so they gain nothing from the detector's."""
    return _DETECTED_SHARE if front_end.view.tile_s is None else 0


def labelled_tiles(cutter: Cutter, scene: Scene, labels: list[str], detect: bool) -> tuple[np.ndarray, np.ndarray]:
    """Each tile of the scene's pulses with its class number. Distorted pulses are the last class."""
    numbers = {label: number for number, label in enumerate([*labels, DISTORTED])}
    targets = np.array([numbers[label] for label in scene.labels])
    tiles, classes = [], []
    for batch in cut_scene(cutter, scene, detect or scene.carriers is not None):
        truth = np.repeat(truth_of(scene, batch.pulses), batch.tiles.counts)
        # A pulse with another signal in it is no fair example, unless the detector has parted or distrusted it.
        spoilt = np.repeat(batch.pulses["flags"] & Flag.OVERLAPPED > 0, batch.tiles.counts)
        usable = (truth >= 0) & np.isfinite(batch.tiles.values).all(axis=(1, 2))
        if scene.carriers is None:
            usable &= ~(spoilt & ((targets[truth] < len(labels)) | (not detect)) & bool(scene.signals))
        else:
            carriers = np.repeat(batch.pulses["frequency_hz"] / scene.rate, batch.tiles.counts)
            usable &= spoilt & (np.abs((carriers - scene.carriers[truth] + 0.5) % 1 - 0.5) < _SAME_CARRIER)
        tiles.append(batch.tiles.values[usable])
        classes.append(targets[truth[usable]])
    if not tiles:  # The detector found nothing, so the pulses are too weak for it.
        return labelled_tiles(cutter, dataclasses.replace(scene, carriers=None), labels, detect=False)
    return np.concatenate(tiles), np.concatenate(classes)


class CompanionFrontEnd(CpuFrontEnd):
    """Beside each tile it puts that of the clean samples, or a teacher's view, cut by the very same measurement.

    They are joined end to end, so that whatever picks tiles picks their companions; `parted` takes them apart.
    """

    def __init__(self, settings: FrontEnd, wants_clean: bool, teacher_view: View | None) -> None:
        super().__init__(settings)
        self._views = {"clean": settings.view} if wants_clean else {}
        self._views |= {"teachers_tiles": teacher_view} if teacher_view else {}
        self._shapes: dict[str, tuple[int, ...]] = {}

    def begin(self, scene: Scene) -> None:
        if "clean" in self._views:
            self._clean = as_samples(scene.clean().view(np.float32), COMPLEX_FLOAT)

    def prepare(self, held: Samples, cuts: np.ndarray) -> tuple[np.ndarray, Tiles]:
        measurements, own = super().prepare(held, cuts)
        parts, pulse = {"tiles": own.values}, np.repeat(np.arange(len(cuts)), own.counts)
        within = np.arange(len(pulse)) - (np.cumsum(own.counts) - own.counts)[pulse]
        for name, view in self._views.items():
            measured = measurements.copy()
            measured["dc"] *= name != "clean"
            other = make_tiles(
                replace(self._settings, view=view), self._clean if name == "clean" else held, cuts, measured
            )
            firsts = np.cumsum(other.counts) - other.counts
            parts[name] = other.values[firsts[pulse] + within * other.counts[pulse] // own.counts[pulse]]
        self._shapes = {name: values.shape[1:] for name, values in parts.items()}
        return measurements, Tiles(
            np.concatenate([each.reshape(len(each), 1, -1) for each in parts.values()], 2), own.counts
        )

    def parted(self, joined: np.ndarray) -> dict[str, np.ndarray]:
        parts = np.split(joined, np.cumsum([np.prod(shape) for shape in self._shapes.values()])[:-1], 2)
        return {
            name: part.reshape(-1, *shape).copy()
            for (name, shape), part in zip(self._shapes.items(), parts, strict=True)
        }


class _Tones:
    """The front end may cut a distorted pulse down to one hop or one chip, which is a plain tone.

    Where plain tones are a known class, those would teach the model to doubt its most perfect members.
    """

    def __init__(self) -> None:
        self._known = self._distorted = 0

    def mislabelled(self, tiles: np.ndarray, known: np.ndarray) -> np.ndarray:
        spectra = np.abs(scipy.fft.fft(tiles[:, 0] + 1j * tiles[:, 1], 4 * tiles.shape[2]))
        tones = spectra.max(axis=1) > _TONE_LIKENESS * np.sqrt(np.square(spectra).sum(axis=1) / 4)
        self._known, self._distorted = self._known + (tones & known).sum(), self._distorted + (tones & ~known).sum()
        return tones & ~known & (self._known > self._distorted)


class _Tiles(IterableDataset):
    def __init__(self, corpus: Corpus, front_end: FrontEnd, lesson: Lesson, seed: list[int]) -> None:
        self._corpus, self._front_end, self._lesson, self._seed = corpus, front_end, lesson, seed

    def __iter__(self) -> Iterator[dict[str, np.ndarray]]:
        worker, labels = get_worker_info(), self._corpus.labels
        rng = np.random.default_rng([*self._seed, worker.id if worker else 0])
        backend = CompanionFrontEnd(self._front_end, self._lesson.wants_clean, self._lesson.teacher_view)
        cutter, share = Cutter(self._front_end, backend), detected_share(self._front_end)
        tones = _Tones()
        # Always the same, since a GPU's library searches afresh for each new shape.
        parts, held, size = [], 0, max(DELIVERY, self._lesson.pace.batch)
        for scene in self._corpus.training_scenes(self._front_end, rng):
            if not self._lesson.wants_distorted and scene.labels == [DISTORTED]:
                continue
            backend.begin(scene)
            tiles, classes = labelled_tiles(cutter, scene, labels, rng.random() < share)
            known = classes < len(labels)
            wanted = known | self._lesson.wants_distorted
            if self._front_end.view.tile_s is None and len(tiles):
                wanted &= ~tones.mislabelled(backend.parted(tiles)["tiles"], known)
            parts.append((tiles[wanted], classes[wanted], np.full(wanted.sum(), scene.flawless)))
            held += wanted.sum()
            while held >= size:
                tiles, classes, flawless = map(np.concatenate, zip(*parts, strict=True))
                yield backend.parted(tiles[:size]) | {"classes": classes[:size], "flawless": flawless[:size]}
                parts, held = [(tiles[size:], classes[size:], flawless[size:])], held - size


def _ignore_interrupts(worker: int) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)


def fresh_tiles(corpus: Corpus, front_end: FrontEnd, lesson: Lesson, seed: list[int], workers: int) -> Iterable[Batch]:
    """Endless deliveries of new tiles and their classes, made in other processes."""
    loader = DataLoader(
        _Tiles(corpus, front_end, lesson, seed),
        None,
        num_workers=workers,
        worker_init_fn=_ignore_interrupts,
        multiprocessing_context="fork",
        prefetch_factor=4,
        collate_fn=dict,  # As arrays, since tensors would pass through shared memory, of which a container has little.
    )
    return ({name: torch.from_numpy(values) for name, values in delivery.items()} for delivery in loader)


class Pool:
    """The latest tiles. Drawing from them mixes classes and conditions, and uses each tile more than once."""

    def __init__(self, size: int) -> None:
        self._size, self._added = size, 0
        self._kept: Batch = {}

    def add(self, fresh: Batch) -> None:
        if not self._kept and fresh["classes"].is_cuda:
            tile_bytes = sum(values[0].nbytes for values in fresh.values())
            self._size = min(self._size, torch.cuda.mem_get_info()[0] // 4 // tile_bytes)
        slots = (self._added + torch.arange(len(fresh["classes"]), device=fresh["classes"].device)) % self._size
        for name, values in fresh.items():
            if name not in self._kept:
                self._kept[name] = values.new_empty((self._size, *values.shape[1:]))
            self._kept[name][slots] = values
        self._added += len(slots)

    def draw(self, count: int) -> Batch:
        slots = torch.randint(min(self._added, self._size), (count,), device=self._kept["classes"].device)
        return {name: values[slots] for name, values in self._kept.items()}
