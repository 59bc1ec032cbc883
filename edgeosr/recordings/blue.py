"""MIDAS BLUE files that hold a time series: type 1000, and type 2000 whose frames follow on from each other."""

import contextlib
import math
import struct
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np

from edgeosr.dsp.formats import SampleFormat, format_of
from edgeosr.dsp.inputs import NO_TIME
from edgeosr.errors import InputError
from edgeosr.recordings.damage import reading
from edgeosr.recordings.recording import Capture, Recording, rate_of_interval
from edgeosr.recordings.stated import Stated
from edgeosr.recordings.stores import FileRuns, Run, warn_if_cut_short

MAX_EXTENDED_BYTES = 4 << 20
_BLOCK = 512
_ORDERS = {b"EEEI": "<", b"IEEE": ">"}
_TYPES = {"B": "i1", "O": "u1", "I": "i2", "U": "u2", "L": "i4", "V": "u4", "F": "f4", "D": "f8"}
_NO_UNIT, _SECONDS = 0, 1
_FREQUENCY_KEYWORDS = ("RF_FREQ", "COL_RF")
_SECONDS_FROM_1950_TO_1970 = 631_152_000
_LAYOUT = "8x4si8xiiddi2s2xd96xi92sddiiddi"


class _Header(NamedTuple):
    data_order: bytes
    detached: int
    extended_block: int
    extended_size: int
    data_start: float
    data_size: float
    type: int
    format: bytes
    timecode: float
    keywords_size: int
    keywords: bytes
    xstart: float
    xdelta: float
    xunits: int
    frame_size: int
    ystart: float
    ydelta: float
    yunits: int


def _check_time_series(path: Path, header: _Header) -> None:
    if header.type // 1000 == 1:
        in_time, what = header.xunits in (_NO_UNIT, _SECONDS), f"values along an axis in unit {header.xunits}"
    elif header.type // 1000 == 2:
        follow_on = math.isclose(header.ydelta, header.frame_size * header.xdelta, rel_tol=1e-9)
        in_time, what = follow_on and header.xunits == _SECONDS, f"a raster of {header.frame_size} columns"
    else:
        in_time, what = False, "records"
    if not in_time:
        raise InputError(
            f"{path} is not a time series: it is BLUE type {header.type}, of {what}; give type 1000 samples"
        )


def _format(path: Path, header: _Header) -> SampleFormat:
    letters = header.format.decode("latin-1")
    size, kind = letters[0], letters[1]
    if size not in "SC" or kind not in _TYPES:
        raise InputError(f"{path} has BLUE format {letters!a}; convert it to S or C, of {', '.join(_TYPES)}")
    return format_of(np.dtype(_ORDERS[header.data_order] + _TYPES[kind]), size == "C")


def _extended_keywords(content: bytes, order: str) -> Iterator[tuple[str, str | float]]:
    at = 0
    while at + 8 <= len(content):
        size, overhead, name_size, kind = struct.unpack_from(f"{order}ihBc", content, at)
        if not 8 + name_size <= overhead <= size <= len(content) - at:
            return  # Padding, or damage that leaves the samples whole.
        value_end = at + 8 + size - overhead
        name, value = content[value_end : value_end + name_size].decode("latin-1"), content[at + 8 : value_end]
        dtype = np.dtype(order + {**_TYPES, "X": "i8"}.get(kind.decode("latin-1"), "V"))
        if kind == b"A":
            yield name, value.decode("latin-1")
        elif len(value) == dtype.itemsize > 0:
            yield name, float(np.frombuffer(value, dtype)[0])
        at += size


def _numeric_keywords(header: _Header, extended: bytes, order: str) -> dict[str, float]:
    main = header.keywords[: header.keywords_size].decode("latin-1").split("\0")
    found = {}
    for name, value in (*(each.partition("=")[::2] for each in main), *_extended_keywords(extended, order)):
        with contextlib.suppress(ValueError):
            found[name] = float(value)
    return {name: value for name, value in found.items() if math.isfinite(value)}


def _time_ns(header: _Header, keywords: dict[str, float]) -> int:
    """The parts are added as nanoseconds, since their sum as seconds would round to a quarter of a microsecond."""
    start = header.xstart + (header.ystart if header.type // 1000 == 2 else 0)
    parts = header.timecode - _SECONDS_FROM_1950_TO_1970, start, keywords.get("TC_PREC", 0.0)
    if not header.timecode or not sum(map(abs, parts)) < 8e9:
        return NO_TIME
    return sum(int(whole) * 10**9 + round(fraction * 1e9) for fraction, whole in map(math.modf, parts))


def read_blue(path: Path, stated: Stated) -> Recording:
    with reading(path, "a BLUE file"), path.open("rb") as file:
        block = file.read(_BLOCK)
        if len(block) < _BLOCK or not block.startswith(b"BLUE") or not {block[4:8], block[8:12]} <= _ORDERS.keys():
            raise ValueError("it does not begin with a whole header in IEEE or EEEI order")
        order = _ORDERS[block[4:8]]
        header = _Header(*struct.unpack_from(order + _LAYOUT, block))
        _check_time_series(path, header)
        if not (0 <= header.data_size < 2**62 and (0 if header.detached else _BLOCK) <= header.data_start < 2**62):
            raise ValueError(f"its data is {header.data_size:g} bytes from byte {header.data_start:g}")
        if header.extended_size > MAX_EXTENDED_BYTES:
            raise InputError(f"{path} has an extended header of over {MAX_EXTENDED_BYTES >> 20} MB; remove keywords")
        file.seek(max(header.extended_block, 0) * _BLOCK)
        keywords = _numeric_keywords(header, file.read(max(header.extended_size, 0)), order)
    kind, data_path = (
        stated.format_of(path, _format(path, header)),
        path.with_suffix(".det") if header.detached else path,
    )
    if not data_path.is_file():
        raise InputError(f"{data_path} is missing; it holds the detached samples of {path.name}")
    start, size = int(header.data_start), int(header.data_size)
    warn_if_cut_short(data_path, size, present := max(0, data_path.stat().st_size - start))
    store = FileRuns(data_path, kind, [Run(start, min(size, present))], stated.channel_of(path, 1))
    frequency = next((keywords[name] for name in _FREQUENCY_KEYWORDS if name in keywords), None)
    capture = Capture(0, frequency, _time_ns(header, keywords))
    return Recording(data_path, kind, rate_of_interval(header.xdelta), [capture], store=store)
