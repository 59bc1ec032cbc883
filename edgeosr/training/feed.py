"""Tiles for the training loop, cut by the daemon's own front end."""

import signal
from collections.abc import Iterable, Iterator

import numpy as np
import torch
from torch.utils.data import DataLoader, IterableDataset, get_worker_info

from edgeosr.dsp.scene import Scene
from edgeosr.dsp.settings import FrontEnd, PulseView
from edgeosr.recognition.backends.cpu_front_end import CpuFrontEnd
from edgeosr.recognition.cutter import Cutter
from edgeosr.recognition.scenes import cut_scene, truth_of
from edgeosr.training.corpus import Corpus
from edgeosr.training.distortions import DISTORTED

DELIVERY = 256
_DETECTED_SHARE = 0.4


def detected_share(front_end: FrontEnd) -> float:
    """The keying view does not depend on exact edges, so it gains nothing from the detector's."""
    return _DETECTED_SHARE if isinstance(front_end.view, PulseView) else 0


def labelled_tiles(cutter: Cutter, scene: Scene, labels: list[str], detect: bool) -> tuple[np.ndarray, np.ndarray]:
    """Each tile of the scene's pulses with its class number. Distorted pulses are the last class."""
    numbers = {label: number for number, label in enumerate([*labels, DISTORTED])}
    targets = np.array([numbers[label] for label in scene.labels])
    tiles, classes = [], []
    for batch in cut_scene(cutter, scene, detect):
        truth = np.repeat(truth_of(scene, batch.pulses), batch.tiles.counts)
        usable = (truth >= 0) & np.isfinite(batch.tiles.values).all(axis=(1, 2))
        tiles.append(batch.tiles.values[usable])
        classes.append(targets[truth[usable]])
    if not tiles:  # The detector found nothing, so the pulses are too weak for it.
        return labelled_tiles(cutter, scene, labels, detect=False)
    return np.concatenate(tiles), np.concatenate(classes)


class _Tiles(IterableDataset):
    def __init__(self, corpus: Corpus, front_end: FrontEnd, seed: list[int]) -> None:
        self._corpus, self._front_end, self._seed = corpus, front_end, seed

    def __iter__(self) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        worker = get_worker_info()
        rng = np.random.default_rng([*self._seed, worker.id if worker else 0])
        cutter = Cutter(self._front_end, CpuFrontEnd(self._front_end))
        share = detected_share(self._front_end)
        parts, held = [], 0
        for scene in self._corpus.training_scenes(self._front_end, rng):
            parts.append(labelled_tiles(cutter, scene, self._corpus.labels, rng.random() < share))
            held += len(parts[-1][1])
            if held >= DELIVERY:
                tiles, classes = zip(*parts, strict=True)
                yield np.concatenate(tiles), np.concatenate(classes)
                parts, held = [], 0


def _ignore_interrupts(worker: int) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)


def fresh_tiles(
    corpus: Corpus, front_end: FrontEnd, seed: list[int], workers: int
) -> Iterable[tuple[torch.Tensor, torch.Tensor]]:
    """Endless deliveries of new tiles and their classes, made in other processes."""
    tiles = _Tiles(corpus, front_end, seed)
    return DataLoader(
        tiles,
        None,
        num_workers=workers,
        worker_init_fn=_ignore_interrupts,
        multiprocessing_context="fork",
        prefetch_factor=4,
    )


class Pool:
    """The latest tiles. Drawing from them mixes classes and conditions, and uses each tile more than once."""

    def __init__(self, shape: tuple[int, int], device: torch.device, size: int = 1 << 15) -> None:
        self._tiles = torch.empty((size, *shape), device=device)
        self._classes = torch.empty(size, dtype=torch.long, device=device)
        self.added = 0

    def add(self, tiles: torch.Tensor, classes: torch.Tensor) -> None:
        device = self._tiles.device
        slots = (self.added + torch.arange(len(tiles), device=device)) % len(self._tiles)
        self._tiles[slots], self._classes[slots] = tiles.to(device), classes.to(device)
        self.added += len(tiles)

    def draw(self, count: int) -> tuple[torch.Tensor, torch.Tensor]:
        slots = torch.randint(min(self.added, len(self._tiles)), (count,), device=self._tiles.device)
        return self._tiles[slots], self._classes[slots]
