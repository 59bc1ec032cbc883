"""SigMF metadata, read and written."""

import os
from datetime import datetime, timedelta, timezone
from pathlib import Path
from typing import Annotated

import msgspec
import numpy as np
from msgspec import Meta, Struct, field

from edgeosr.dsp.formats import sample_format
from edgeosr.dsp.inputs import NO_TIME, RATES
from edgeosr.errors import InputError
from edgeosr.files import read_document
from edgeosr.recordings.recording import ANNOTATION, Capture, Recording
from edgeosr.recordings.stated import Stated
from edgeosr.recordings.stores import FileRuns, Run

META, DATA = ".sigmf-meta", ".sigmf-data"
MOST_METADATA_BYTES = 1 << 30
Index = Annotated[int, Meta(ge=0, le=2**61)]


def _core(name: str) -> str:
    return name if ":" in name else f"core:{name}"


class Global(Struct, rename=_core, omit_defaults=True):
    datatype: str
    version: str | None = None
    sample_rate: Annotated[float, Meta(ge=RATES[0], le=RATES[1])] | None = None
    num_channels: int = 1
    offset: Index = 0
    dataset: str | None = None
    trailing_bytes: Index = 0
    description: str | None = None
    extensions: list[dict] = []


class CaptureEntry(Struct, rename=_core, omit_defaults=True):
    sample_start: Index
    frequency: Annotated[float, Meta(ge=-1e300, le=1e300)] | None = None
    datetime: str | None = None
    header_bytes: Index = 0
    global_index: Index | None = None


class Annotation(Struct, rename=_core, omit_defaults=True, gc=False):
    sample_start: Index
    sample_count: Index = 0
    label: str | None = None
    freq_lower_edge: float | None = None
    freq_upper_edge: float | None = None
    snr_db: float | None = field(default=None, name="edgeosr:snr_db")
    comment: str | None = None


class Metadata(Struct):
    header: Global = field(name="global")
    captures: list[CaptureEntry] = []
    annotations: list[Annotation] = []


def sigmf_pair(path: Path) -> tuple[Path, Path]:
    """The metadata and data files that `path` stands for, with or without their suffix."""
    stem = path.with_suffix("") if path.suffix in (META, DATA) else path
    return stem.with_name(stem.name + META), stem.with_name(stem.name + DATA)


def _time_ns(text: str | None, path: Path) -> int:
    if text is None:
        return NO_TIME
    # A datetime holds microseconds, so the fraction is read apart from the rest.
    whole, _, rest = text.partition(".")
    zone = rest.lstrip("0123456789")
    try:
        moment = msgspec.convert(whole + zone, datetime)
    except msgspec.ValidationError:
        raise InputError(f"{path}: core:datetime {text!r} is not a time such as 2027-01-02T10:00:00.5Z") from None
    since = moment.replace(tzinfo=moment.tzinfo or timezone.utc) - datetime(1970, 1, 1, tzinfo=timezone.utc)
    if abs(since.days) > 100_000:
        raise InputError(f"{path}: core:datetime {text!r} is centuries away; correct it or leave it out")
    return since // timedelta(seconds=1) * 10**9 + int(rest.removesuffix(zone)[:9].ljust(9, "0"))


def read_metadata(path: Path) -> Metadata:
    return read_document(path, Metadata, "SigMF metadata file", most=MOST_METADATA_BYTES)


def _runs(entries: list[CaptureEntry], header: Global, data: Run, step: int) -> list[Run]:
    """What is left of the data without the captures' headers and the trailer. A sample of each channel takes `step`."""
    runs, at, done, end = [], data.offset, 0, data.offset + data.size - header.trailing_bytes
    for entry in (entry for entry in entries if entry.header_bytes):
        start = max(0, entry.sample_start - header.offset)
        runs.append(Run(at, min((start - done) * step, end - at)))
        at, done = at + (start - done) * step + entry.header_bytes, start
    return [run for run in (*runs, Run(at, end - at)) if run.size > 0]


def _captures(entries: list[CaptureEntry], header: Global, name: Path) -> list[Capture]:
    captures, skipped = [], 0
    for entry in entries:
        before, skipped = skipped, skipped if entry.global_index is None else entry.global_index - entry.sample_start
        start = max(0, entry.sample_start - header.offset)
        captures.append(Capture(start, entry.frequency, _time_ns(entry.datetime, name), gap=skipped != before))
    return captures if captures and not captures[0].start else [Capture(0), *captures]


def described(metadata: Metadata, name: Path, place: os.PathLike, data: Run, stated: Stated) -> Recording:
    """The recording whose data file is that run of `place`. Messages call it `name`."""
    header, entries = metadata.header, sorted(metadata.captures, key=lambda entry: entry.sample_start)
    try:
        kind = sample_format(stated.format or header.datatype)
    except InputError as error:
        raise InputError(f"{name}: core:datatype {error}") from None
    channel, step = stated.channel_of(name, header.num_channels), kind.sample_bytes * header.num_channels
    store = FileRuns(place, kind, _runs(entries, header, data, step), channel, header.num_channels)
    captures = _captures(entries, header, name)
    labels = sorted({entry.label for entry in metadata.annotations if entry.label})
    numbers: dict[str | None, int] = {label: number for number, label in enumerate(labels)}
    rows = (
        (
            entry.sample_start - header.offset,
            entry.sample_count if entry.sample_start >= header.offset else 0,
            numbers.get(entry.label, -1),
            np.nan if entry.snr_db is None else entry.snr_db,
        )
        for entry in metadata.annotations
    )
    annotations = np.fromiter(rows, ANNOTATION, len(metadata.annotations))
    return Recording(Path(place), kind, header.sample_rate, captures, annotations, labels, store=store)


def read_sigmf(path: Path, stated: Stated) -> Recording:
    meta_path, data_path = sigmf_pair(path)
    metadata = read_metadata(meta_path)
    if metadata.header.dataset:
        data_path = meta_path.parent / Path(metadata.header.dataset).name
    if not data_path.is_file():
        raise InputError(f"{data_path} is missing; it holds the samples of {meta_path.name}")
    return described(metadata, meta_path, data_path, Run(0, data_path.stat().st_size), stated)
