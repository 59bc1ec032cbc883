"""Cutting a labelled scene, and pairing what was cut with its truth."""

from collections.abc import Iterator

import numpy as np

from edgeosr.dsp.formats import COMPLEX_FLOAT
from edgeosr.dsp.inputs import Chunk, CutPulses, Input, annotated_places
from edgeosr.dsp.scene import Scene
from edgeosr.recognition.cutter import Cutter, Prepared


def scene_input(scene: Scene, detect: bool) -> Input:
    """The scene as a stream for the detector, or as pulses with their true bounds."""
    values = scene.samples.view(np.float32)
    if detect:
        return Chunk(values, COMPLEX_FLOAT, 0, scene.rate)
    places = annotated_places(scene.starts, scene.counts, 0, len(scene.samples), scene.rate)
    return CutPulses(values, COMPLEX_FLOAT, places)


def cut_scene(cutter: Cutter, scene: Scene, detect: bool) -> Iterator[Prepared]:
    return cutter.cut_all([scene_input(scene, detect)])


def match(starts: np.ndarray, counts: np.ndarray, found_starts: np.ndarray, found_counts: np.ndarray) -> np.ndarray:
    """For each found pulse, the true pulse that shares over half of the time they span together, or -1.

    True pulses are in order of their start.
    """
    if not len(starts):
        return np.full(len(found_starts), -1)
    # Pulses that share that much start close together, so a few neighbours are all that need trying.
    near = (np.searchsorted(starts, found_starts)[:, None] + np.arange(-3, 3)).clip(0, len(starts) - 1)
    begins, ends = found_starts[:, None], (found_starts + found_counts)[:, None]
    true_begins, true_ends = starts[near], (starts + counts)[near]
    shared = np.minimum(ends, true_ends) - np.maximum(begins, true_begins)
    share = shared / (np.maximum(ends, true_ends) - np.minimum(begins, true_begins))
    best = np.take_along_axis(near, share.argmax(axis=1)[:, None], axis=1)[:, 0]
    return np.where(share.max(axis=1) > 0.5, best, -1)


def truth_of(scene: Scene, pulses: np.ndarray) -> np.ndarray:
    return match(scene.starts, scene.counts, pulses["sample"], pulses["samples"])
