"""What became of each labelled pulse."""

from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

import numpy as np

from edgeosr.dsp.scene import Scene
from edgeosr.errors import InputError
from edgeosr.recognition.recogniser import Recogniser, Verdicts
from edgeosr.recognition.scenes import match, scene_input
from edgeosr.recordings.recording import Recording

REPORTED = np.dtype([("sample", "i8"), ("samples", "i8"), ("nearest", "i8"), ("score", "f8"), ("known", "?")])
# `truth` is the class's number in the model, or -1. The verdict is that of the report that fits the pulse.
OUTCOME = np.dtype(
    [
        *((name, "i8") for name in ("truth", "reports", "nearest")),
        *((name, "f8") for name in ("snr_db", "en0_db", "score")),
        *((name, "?") for name in ("found", "known")),
    ]
)


class Outcomes(NamedTuple):
    rows: np.ndarray
    labels: list[str]
    false_pulses: int


class Truth(NamedTuple):
    """Pulses in order of their start."""

    starts: np.ndarray
    counts: np.ndarray
    labels: list[str]
    snr_db: np.ndarray


def compare(truth: Truth, reported: np.ndarray, classes: list[str], one_each: bool = False) -> Outcomes:
    """Pair reports with true pulses by their overlap or, with `one_each`, by their order."""
    numbers = {label: number for number, label in enumerate(classes)}
    rows = np.zeros(len(truth.starts), OUTCOME)
    rows["truth"] = [numbers.get(label, -1) for label in truth.labels]
    rows["snr_db"], rows["en0_db"] = truth.snr_db, truth.snr_db + 10 * np.log10(truth.counts)
    fits = (
        np.arange(len(rows)) if one_each else match(truth.starts, truth.counts, reported["sample"], reported["samples"])
    )
    for name in ("nearest", "score", "known"):
        rows[name][fits[fits >= 0]] = reported[name][fits >= 0]
    rows["found"][fits[fits >= 0]] = True
    # A report that fits no pulse still counts against one that it overlaps: it is a fragment or a repeat.
    begins, ends = reported["sample"][fits < 0], (reported["sample"] + reported["samples"])[fits < 0]
    nearby = np.searchsorted(truth.starts, ends) - 1
    overlaps = (nearby >= 0) & (np.append(truth.starts + truth.counts, 0)[nearby] > begins)
    rows["reports"] = np.bincount(np.concatenate([fits[fits >= 0], nearby[overlaps]]), minlength=len(rows))
    return Outcomes(rows, truth.labels, int((~overlaps).sum()))


def combine(parts: Iterable[Outcomes]) -> Outcomes:
    every = list(parts)
    labels = [label for part in every for label in part.labels]
    if not labels:
        raise InputError("the data has no labelled pulses; give each annotation a core:label")
    return Outcomes(np.concatenate([part.rows for part in every]), labels, sum(part.false_pulses for part in every))


def from_reports(reports: list[dict[str, Any]], classes: list[str]) -> np.ndarray:
    """A daemon's pulse reports, as `compare` takes them."""
    rows = [
        (each["sample"], each["samples"], classes.index(each["nearest"]), each["score"], each["verdict"] == "known")
        for each in reports
    ]
    return np.array(rows, REPORTED)


def _reported(batches: Iterable[Verdicts]) -> np.ndarray:
    parts = [np.zeros(0, REPORTED)]
    for batch in batches:
        part = np.empty(len(batch.pulses), REPORTED)
        part["sample"], part["samples"] = batch.pulses["sample"], batch.pulses["samples"]
        part["nearest"], part["score"], part["known"] = batch.nearest, batch.scores, batch.known
        parts.append(part)
    return np.concatenate(parts)


def try_scenes(recogniser: Recogniser, scenes: Iterable[Scene], detect: bool) -> Iterator[Outcomes]:
    for scene in scenes:
        reported = _reported(recogniser.recognise([scene_input(scene, detect)]))
        truth = Truth(scene.starts, scene.counts, scene.labels, scene.snr_db)
        yield compare(truth, reported, recogniser.bundle.manifest.labels, one_each=not detect)


def try_recording(recogniser: Recogniser, recording: Recording, detect: bool) -> Outcomes:
    pulses = recording.pulses
    reported = _reported(recogniser.recognise(recording.chunks() if detect else recording.annotated()))
    labels = [[*recording.labels, ""][number] for number in pulses["label"].tolist()]
    truth = Truth(pulses["start"], pulses["count"], labels, pulses["snr_db"])
    outcomes = compare(truth, reported, recogniser.bundle.manifest.labels, one_each=not detect)
    # A pulse with no label is neither known nor unknown, but a report of it is no false pulse either.
    return Outcomes(outcomes.rows[pulses["label"] >= 0], list(filter(None, labels)), outcomes.false_pulses)
