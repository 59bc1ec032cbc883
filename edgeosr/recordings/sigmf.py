"""SigMF metadata, read and written."""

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
from edgeosr.recordings.stores import whole_file

META, DATA = ".sigmf-meta", ".sigmf-data"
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
    frequency: float | None = None
    datetime: str | None = None
    header_bytes: Index = 0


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


def read_sigmf(path: Path, format: str | None = None) -> Recording:
    meta_path, data_path = sigmf_pair(path)
    metadata = read_document(meta_path, Metadata, "SigMF metadata file")
    header = metadata.header
    if header.num_channels != 1:
        raise InputError(f"{meta_path} has {header.num_channels} channels; save the one you want on its own")
    if header.trailing_bytes or any(capture.header_bytes for capture in metadata.captures):
        raise InputError(f"{meta_path} describes a data file with headers in it; save the bare samples instead")
    if header.dataset:
        data_path = meta_path.with_name(Path(header.dataset).name)
    if not data_path.is_file():
        raise InputError(f"{data_path} is missing; it holds the samples of {meta_path.name}")
    captures = [
        Capture(max(0, entry.sample_start - header.offset), entry.frequency, _time_ns(entry.datetime, meta_path))
        for entry in sorted(metadata.captures, key=lambda entry: entry.sample_start)
    ]
    if not captures or captures[0].start:
        captures.insert(0, Capture(0))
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
    kind = sample_format(format or header.datatype)
    store = whole_file(data_path, kind)
    return Recording(data_path, kind, header.sample_rate, captures, annotations, labels, store=store)
