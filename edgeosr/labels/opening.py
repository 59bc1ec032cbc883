"""Opening many files under one set of options, which may be meant for only some of them."""

import contextlib
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from edgeosr.errors import InputError
from edgeosr.labels.pulse_array import read_pulse_array
from edgeosr.recordings.arrays import ARRAY_SUFFIXES
from edgeosr.recordings.opening import open_recording
from edgeosr.recordings.recording import Recording
from edgeosr.recordings.stated import Stated


class Opened(NamedTuple):
    """`source` is where its own labels come from."""

    recording: Recording
    source: str


def _is_array(path: Path) -> bool:
    return path.suffix.lower() in ARRAY_SUFFIXES


def _open(path: Path, stated: Stated, labels: str | None, arrays_among: bool) -> Opened:
    if _is_array(path) and (pulses := read_pulse_array(path, stated, labels)):
        return Opened(pulses, "a label vector")
    stated = replace(stated, variable=None) if arrays_among and not _is_array(path) else stated
    return Opened(open_recording(path, stated), "SigMF annotations")


def open_all(paths: list[Path], stated: Stated, labels: str | None) -> list[Opened]:
    """--format and --rate are for the files that do not say. If all do, they can only be meant to overrule them."""
    arrays_among = any(map(_is_array, paths))
    if labels and not arrays_among:
        raise InputError(f"--labels {labels} is not a CSV file, and there is no array of pulses for it to label")
    stated_but_rate, own = replace(stated, rate=None), {}
    for path in paths if stated.format and len(paths) > 1 else ():
        with contextlib.suppress(InputError):
            own[path] = _open(path, replace(stated_but_rate, format=None), labels, arrays_among)
    own = own if len(own) < len(paths) else {}
    opened = [own.get(path) or _open(path, stated_but_rate, labels, arrays_among) for path in paths]
    overrule = all(each.recording.rate for each in opened)
    return [
        Opened(replace(recording, rate=stated.rate), source)
        if stated.rate and (overrule or not recording.rate)
        else Opened(recording, source)
        for recording, source in opened
    ]
