"""Kept pulses as SigMF: each is a capture of its own, with one annotation."""

import itertools
from pathlib import Path

import numpy as np

from edgeosr.dsp.formats import COMPLEX_FLOAT
from edgeosr.files import write_atomically, write_json
from edgeosr.recordings.kept import KeptPulse
from edgeosr.recordings.sigmf import Annotation, CaptureEntry, Global, Metadata, sigmf_pair


def _capture(pulse: KeptPulse, first: int) -> CaptureEntry:
    if pulse.time_ns is None:
        return CaptureEntry(first, pulse.frequency)
    began = np.datetime64(pulse.time_ns - round(pulse.start * 1e9 / pulse.rate), "ns")
    return CaptureEntry(first, pulse.frequency, str(np.datetime_as_string(began, timezone="UTC")))


def _write(path: Path, pulses: list[KeptPulse]) -> None:
    one_format = len({each.format for each in pulses}) == 1
    firsts = list(itertools.accumulate((each.length for each in pulses), initial=0))[:-1]
    placed = list(zip(pulses, firsts, strict=True))
    metadata = Metadata(
        Global(pulses[0].format if one_format else COMPLEX_FLOAT.name, "1.2.0", pulses[0].rate),
        [_capture(each, first) for each, first in placed],
        [Annotation(first + each.start, each.count, each.label, comment=each.comment) for each, first in placed],
    )
    meta_path, data_path = sigmf_pair(path)
    write_atomically(data_path, b"".join(each.samples if one_format else each.as_floats().tobytes() for each in pulses))
    write_json(meta_path, metadata)


def write_kept(path: Path, pulses: list[KeptPulse]) -> list[Path]:
    """A recording has one sample rate, so each further rate gets a numbered name. Returns the metadata files."""
    stem, written = sigmf_pair(path)[0].with_suffix(""), []
    names = itertools.chain([stem], (Path(f"{stem}-{number}") for number in itertools.count(2)))
    for rate in dict.fromkeys(each.rate for each in pulses):
        free = next(name for name in names if not any(each.exists() for each in sigmf_pair(name)))
        _write(free, [each for each in pulses if each.rate == rate])
        written.append(sigmf_pair(free)[0])
    return written
