"""The labelled pulses in a set of recordings, and which of them are held out."""

import hashlib
import logging
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from edgeosr.dsp.analytic import Downconverter
from edgeosr.dsp.formats import LARGEST_VALUE
from edgeosr.errors import InputError
from edgeosr.labels.data import WAYS_TO_LABEL
from edgeosr.labels.finding import LONGEST_PULSE
from edgeosr.recordings.recording import Recording

log = logging.getLogger(__name__)

MIN_PULSES = 3
LENGTHS = (16, LONGEST_PULSE)
# Enough noise on each side for the detector to find its floor.
_MARGIN = 2048
_BLOCKS = 6


@dataclass(frozen=True, slots=True)
class Example:
    """One labelled pulse. Its margins run from `first` to `last` and hold no other annotation."""

    recording: Recording
    label: str
    first: int
    start: int
    end: int
    last: int

    @property
    def rate(self) -> float:
        """The rate of what `read` gives."""
        return self.recording.required_rate() / (1 if self.recording.format.is_complex else 2)

    def read(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Complex samples: the margin before, the pulse and the margin after."""
        samples = self.recording.format.to_float(self.recording.read(self.first, self.last))
        start, end = self.start - self.first, self.end - self.first
        if not self.recording.format.is_complex:
            samples, start, end = (
                Downconverter().convert(samples, ending=True).view(np.complex64),
                start // 2,
                end // 2,
            )
        before, pulse, after = np.split(samples, [start, end])
        return np.nan_to_num(before, posinf=0, neginf=0), pulse, np.nan_to_num(after, posinf=0, neginf=0)


def _examples_in(recording: Recording) -> list[Example]:
    pulses = recording.pulses
    starts, ends = pulses["start"], pulses["start"] + pulses["count"]
    seams = np.array([*(capture.start for capture in recording.captures), recording.sample_count])
    before = np.maximum(
        np.maximum.accumulate(np.append(0, ends[:-1])), seams[np.searchsorted(seams, starts, "right") - 1]
    )
    after = np.minimum(np.append(starts[1:], seams[-1]), seams[np.searchsorted(seams, ends)])
    firsts, lasts = before.clip(starts - _MARGIN, starts), after.clip(ends, ends + _MARGIN)
    rows = zip(*(column.tolist() for column in (pulses["label"], firsts, starts, ends, lasts)), strict=True)
    return [Example(recording, recording.labels[label], *bounds) for label, *bounds in rows if label >= 0]


def load_examples(recordings: Iterable[Recording], excluded: list[str]) -> tuple[dict[str, list[Example]], str]:
    """The usable pulses of each class, in file and time order, and a digest of their labels and samples."""
    by_label: dict[str, list[Example]] = defaultdict(list)
    skipped: dict[str, int] = defaultdict(int)
    digest = hashlib.sha256()
    present: set[str] = set()
    for recording in recordings:
        present.update(recording.labels)
        examples = _examples_in(recording) if len(recording.pulses) else []
        skipped["pulses that have no label"] += len(recording.pulses) - len(examples)
        skipped["recordings that have no labelled pulse"] += not len(recording.annotations)
        for example in examples:
            if example.label in excluded:
                continue
            if not LENGTHS[0] <= example.end - example.start <= LENGTHS[1]:
                skipped[f"pulses that are not {LENGTHS[0]} to {LENGTHS[1]:,} samples long"] += 1
                continue
            pulse = example.read()[1]
            if not 0 < np.abs(pulse.view(np.float32)).max() < LARGEST_VALUE:
                skipped["pulses that hold NaN, infinity or only zeros"] += 1
                continue
            digest.update(f"{example.label}\0{example.rate}\0".encode() + pulse.tobytes())
            by_label[example.label].append(example)
    check_exclusions(excluded, sorted(present))
    if not present:
        raise InputError(f"the recordings have no labelled pulses; {WAYS_TO_LABEL}")
    for reason, count in skipped.items():
        if count:
            log.warning("skipped %d %s", count, reason)
    for label, examples in by_label.items():
        if len(examples) < MIN_PULSES:
            raise InputError(
                f"class {label!r} has only {len(examples)} usable pulse(s), and needs {MIN_PULSES} to train and "
                "calibrate; record more, or leave it out with --exclude"
            )
    if not by_label:
        raise InputError("no usable labelled pulses are left to train on")
    return dict(sorted(by_label.items())), digest.hexdigest()


def check_exclusions(excluded: list[str], present: list[str]) -> None:
    if present and (absent := sorted(set(excluded) - set(present))):
        raise InputError(f"--exclude {absent[0]}: the data has no such class; it has {', '.join(map(repr, present))}")
    if present and set(present) <= set(excluded):
        raise InputError("--exclude leaves no class to train on")


def hold_out(examples: list[Example]) -> tuple[list[Example], list[Example]]:
    """Training and calibration pulses. Whole blocks of time are held out, since neighbours are near copies."""
    blocks = min(_BLOCKS, len(examples))
    held = [index * blocks // len(examples) % 3 == 1 for index in range(len(examples))]
    return (
        [example for example, out in zip(examples, held, strict=True) if not out],
        [example for example, out in zip(examples, held, strict=True) if out],
    )
