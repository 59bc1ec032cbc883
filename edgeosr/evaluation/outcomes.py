"""What became of each labelled pulse."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from edgeosr.dsp.scene import Scene
from edgeosr.errors import InputError
from edgeosr.labels.data import WAYS_TO_LABEL
from edgeosr.labels.marks import in_stream
from edgeosr.recognition.recogniser import Recogniser, Verdicts
from edgeosr.recognition.scenes import match, scene_input
from edgeosr.recordings.recording import Recording

WORST_KEPT, _SHOWN_SAMPLES = 12, 1 << 14
REPORTED = np.dtype(
    [("sample", "i8"), ("samples", "i8"), ("nearest", "i8"), ("score", "f8"), ("p_value", "f8"), ("known", "?")]
)
# `truth` is the class's number in the model, or -1. The verdict is that of the report that fits the pulse.
OUTCOME = np.dtype(
    [
        *((name, "i8") for name in ("truth", "reports", "nearest")),
        *((name, "f8") for name in ("snr_db", "en0_db", "score", "p_value")),
        *((name, "?") for name in ("found", "known")),
    ]
)


class Mistake(NamedTuple):
    """`row` is its outcome, and `samples` the pulse or its start."""

    row: np.ndarray
    label: str
    samples: np.ndarray


class Outcomes(NamedTuple):
    rows: np.ndarray
    labels: list[str]
    false_pulses: int
    mistakes: Sequence[Mistake] = ()


def _gravity(rows: np.ndarray) -> np.ndarray:
    """0 if right. A wrong name is worse than a needless "unknown", and the worse the surer it was."""
    misnamed = rows["known"] & (rows["nearest"] != rows["truth"])
    rejected = ~rows["known"] & (rows["truth"] >= 0)
    return rows["found"] * (misnamed * (1 + rows["p_value"]) + rejected * (1 - rows["p_value"]))


def _with_mistakes(
    outcomes: Outcomes, starts: np.ndarray, counts: np.ndarray, read: Callable[[int, int], np.ndarray]
) -> Outcomes:
    gravity = _gravity(outcomes.rows)
    worst = [row for row in np.argsort(-gravity)[:WORST_KEPT] if gravity[row]]
    spans = [(int(starts[row]), int(starts[row] + min(counts[row], _SHOWN_SAMPLES))) for row in worst]
    mistakes = [
        Mistake(outcomes.rows[row], outcomes.labels[row], read(*span).copy())
        for row, span in zip(worst, spans, strict=True)
    ]
    return outcomes._replace(mistakes=mistakes)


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
    for name in ("nearest", "score", "p_value", "known"):
        rows[name][fits[fits >= 0]] = reported[name][fits >= 0]
    rows["found"][fits[fits >= 0]] = True
    # A report that fits no pulse still counts against one that it overlaps: it is a fragment or a repeat.
    begins, ends = reported["sample"][fits < 0], (reported["sample"] + reported["samples"])[fits < 0]
    nearby = np.searchsorted(truth.starts, ends) - 1
    overlaps = (nearby >= 0) & (np.append(truth.starts + truth.counts, 0)[nearby] > begins)
    rows["reports"] = np.bincount(np.concatenate([fits[fits >= 0], nearby[overlaps]]), minlength=len(rows))
    return Outcomes(rows, truth.labels, int((~overlaps).sum()))


def combine(parts: Iterable[Outcomes]) -> Outcomes:
    every: list[Outcomes] = []
    worst: list[Mistake] = []
    for part in parts:
        every.append(part._replace(mistakes=()))
        worst = sorted([*worst, *part.mistakes], key=lambda each: -_gravity(each.row))[:WORST_KEPT]
    labels = [label for part in every for label in part.labels]
    if not labels:
        raise InputError(f"the data has no labelled pulses; {WAYS_TO_LABEL}")
    return Outcomes(
        np.concatenate([part.rows for part in every]), labels, sum(part.false_pulses for part in every), worst
    )


def from_reports(reports: list[dict[str, Any]], classes: list[str]) -> np.ndarray:
    """A daemon's pulse reports, as `compare` takes them."""
    rows = [
        (
            each["sample"],
            each["samples"],
            classes.index(each["nearest"]),
            each["score"],
            each["p_value"],
            each["verdict"] == "known",
        )
        for each in reports
    ]
    return np.array(rows, REPORTED)


def _reported(batches: Iterable[Verdicts]) -> np.ndarray:
    parts = [np.zeros(0, REPORTED)]
    for batch in batches:
        part = np.empty(len(batch.pulses), REPORTED)
        part["sample"], part["samples"] = batch.pulses["sample"], batch.pulses["samples"]
        part["nearest"], part["score"], part["known"] = batch.nearest, batch.scores, batch.known
        part["p_value"] = batch.p_values
        parts.append(part)
    return np.concatenate(parts)


def _between(samples: np.ndarray, start: int, end: int) -> np.ndarray:
    return samples[start:end]


def try_scenes(recogniser: Recogniser, scenes: Iterable[Scene], detect: bool) -> Iterator[Outcomes]:
    for scene in scenes:
        reported = _reported(recogniser.recognise([scene_input(scene, detect)]))
        truth = Truth(scene.starts, scene.counts, scene.labels, scene.snr_db)
        outcomes = compare(truth, reported, recogniser.bundle.manifest.labels, one_each=not detect)
        yield _with_mistakes(outcomes, scene.starts, scene.counts, partial(_between, scene.samples))


def try_recording(recogniser: Recogniser, recording: Recording, detect: bool) -> Outcomes:
    pulses = recording.pulses
    reported = _reported(recogniser.recognise(recording.chunks() if detect else recording.annotated()))
    names = [*recording.labels, ""]
    labels = [names[number] for number in pulses["label"].tolist()]
    truth = Truth(in_stream(recording, pulses["start"]), pulses["count"], labels, pulses["snr_db"])
    outcomes = compare(truth, reported, recogniser.bundle.manifest.labels, one_each=not detect)
    # A pulse with no label is neither known nor unknown, but a report of it is no false pulse either.
    named = pulses[pulses["label"] >= 0]
    outcomes = Outcomes(outcomes.rows[pulses["label"] >= 0], list(filter(None, labels)), outcomes.false_pulses)
    return _with_mistakes(
        outcomes, named["start"], named["count"], lambda *span: recording.format.to_float(recording.read(*span))
    )
