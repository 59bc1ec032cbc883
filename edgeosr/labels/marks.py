"""Putting labelled spans on a recording."""

import dataclasses
import logging
import unicodedata
from collections.abc import Sequence

import numpy as np

from edgeosr.recordings.recording import ANNOTATION, Recording

log = logging.getLogger(__name__)


def class_name(text: str) -> str:
    """One spelling for what looks alike: macOS stores accents apart, and fixed-width exports pad."""
    return unicodedata.normalize("NFC", text.replace("\0", "")).strip()


def warn_of_twins(labels: set[str]) -> None:
    spellings: dict[str, str] = {}
    for label in sorted(labels):
        if (twin := spellings.setdefault(unicodedata.normalize("NFKC", label).casefold().rstrip("."), label)) != label:
            log.warning("%r and %r are taken as two classes; if they are one, spell them alike", twin, label)


def marked(
    recording: Recording,
    starts: np.ndarray,
    counts: np.ndarray,
    names: Sequence[str],
    snr_db: np.ndarray | float = np.nan,
) -> Recording:
    """The recording with these annotations in place of its own. An empty name is no label."""
    cleaned = {name: class_name(name) for name in set(names)}
    labels = sorted(set(cleaned.values()) - {""})
    numbers = {label: number for number, label in enumerate(labels)}
    annotations = np.empty(len(starts), ANNOTATION)
    annotations["start"], annotations["count"], annotations["snr_db"] = starts, counts, snr_db
    annotations["label"] = [numbers.get(cleaned[name], -1) for name in names]
    return dataclasses.replace(recording, annotations=annotations, labels=labels)


def relabelled(recording: Recording, otherwise: str = "") -> Recording:
    """With its own annotations. Those that have no label get `otherwise`."""
    own, names = recording.annotations, [*recording.labels, otherwise]
    return marked(recording, own["start"], own["count"], [names[each] for each in own["label"].tolist()], own["snr_db"])


def _captures(recording: Recording) -> np.ndarray:
    return np.array([(capture.start, capture.lost) for capture in recording.captures]).T


def in_stream(recording: Recording, samples: np.ndarray) -> np.ndarray:
    """The numbers that reports give these samples of the file, which count those that were lost."""
    starts, lost = _captures(recording)
    return samples + lost[np.searchsorted(starts, samples, side="right") - 1]


def in_file(recording: Recording, samples: np.ndarray) -> np.ndarray:
    """The reverse of `in_stream`. A lost sample goes to the next that was kept."""
    starts, lost = _captures(recording)
    capture = np.searchsorted(starts + lost, samples, side="right").clip(1) - 1
    return np.minimum(samples - lost[capture], np.append(starts[1:], np.iinfo(np.int64).max)[capture])
