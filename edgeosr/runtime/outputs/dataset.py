"""What a file of annotations says about its samples, and the data file that viewers look for beside it."""

import contextlib
import logging
import os
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import numpy as np

from edgeosr.dsp.formats import COMPLEX_FLOAT, sample_format
from edgeosr.errors import InputError
from edgeosr.recordings.recording import CHUNK_SAMPLES, Capture, Recording
from edgeosr.recordings.sigmf import sigmf_pair
from edgeosr.recordings.stated import Stated
from edgeosr.wire.records import format_times

log = logging.getLogger(__name__)


def in_the_way(path: Path) -> InputError:
    return InputError(f"{path} already exists, and annotations never replace a file; choose another name, or remove it")


def _description(datatype: str, rate: float | None, captures: list[Capture], has_samples: bool) -> dict[str, Any]:
    def core(**fields: object) -> dict[str, object]:
        return {f"core:{name}": value for name, value in fields.items() if value is not None}

    times = format_times(np.array([each.time_ns for each in captures]))
    return {
        "global": core(
            recorder="edgeosr",
            metadata_only=None if has_samples else True,
            version="1.2.0",
            datatype=datatype,
            sample_rate=rate,
            extensions=[{"name": "edgeosr", "version": "1.0.0", "optional": True}],
        ),
        "captures": [
            core(
                sample_start=each.start,
                global_index=each.start + each.lost if each.lost else None,
                frequency=each.frequency,
                datetime=time,
            )
            for each, time in zip(captures, times, strict=True)
        ],
    }


def describe_stream(stated: Stated) -> dict[str, Any]:
    """SigMF needs a data type even where there are no samples."""
    datatype = sample_format(stated.format) if stated.format else COMPLEX_FLOAT
    return _description(datatype.name, stated.rate, [Capture(0, stated.frequency)], has_samples=False)


def describe_recording(recording: Recording) -> dict[str, Any]:
    return _description(recording.format.name, recording.rate, recording.captures, has_samples=True)


def place_samples(recording: Recording, annotations: Path, undo: ExitStack) -> None:
    """A link to the recording if that holds only plain samples, else a copy of them. `undo` removes either."""
    data = sigmf_pair(annotations)[1]
    plain = recording.byte_offset == 0
    plain &= recording.path.stat().st_size == recording.sample_count * recording.format.sample_bytes
    if plain and data.exists() and data.samefile(recording.path):
        return
    if os.path.lexists(data):
        raise in_the_way(data)
    undo.callback(data.unlink, missing_ok=True)
    if plain:
        with contextlib.suppress(OSError):  # Memory cards have no links.
            data.symlink_to(os.path.relpath(recording.path.resolve(), data.parent.resolve()))
            return
    log.info("copying the samples to %s, since viewers cannot find them in %s", data, recording.path)
    with data.open("xb") as file:
        for start in range(0, recording.sample_count, CHUNK_SAMPLES):
            file.write(recording.read(start, min(start + CHUNK_SAMPLES, recording.sample_count)).tobytes())
