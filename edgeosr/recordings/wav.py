"""WAV and RF64 files. Two channels are I and Q.

Audio libraries stop at the first data chunk, trust its size and skip auxi, so the chunks are walked here.
"""

import logging
import re
import struct
from collections.abc import Iterator
from pathlib import Path
from typing import IO, NamedTuple

import numpy as np

from edgeosr.dsp.formats import SampleFormat, format_of
from edgeosr.errors import InputError
from edgeosr.recordings.damage import reading
from edgeosr.recordings.recording import Capture, Recording
from edgeosr.recordings.stated import Stated
from edgeosr.recordings.stores import Converted, FileRuns, Run, Store, warn_if_cut_short

log = logging.getLogger(__name__)

_PCM, _FLOAT, _EXTENSIBLE = 1, 3, 0xFFFE
# By tag and bytes to a value. Three bytes are widened to four.
_TYPES = {(_PCM, 1): "u1", (_PCM, 2): "<i2", (_PCM, 3): "<i4", (_PCM, 4): "<i4", (_FLOAT, 4): "<f4", (_FLOAT, 8): "<f8"}
_UNKNOWN_SIZE = 0xFFFFFFFF
_CHUNK = struct.Struct("<4sI")
_CHUNK_NAME = re.compile(rb"[A-Za-z_][\w ]{3}")
_USUAL_STARTS = (b"data", b"kiwi", b"auxi", b"LIST", b"id3 ", b"ID3", b"TAG")
_AUXI_FREQUENCY = struct.Struct("<32xI")
_XML_FREQUENCY = re.compile(rb'RadioCenterFreq="(\d{1,15})"')
_READ_BYTES, _MAX_OTHER_CHUNKS = 1 << 14, 1000


class _Header(NamedTuple):
    tag: int
    channels: int
    rate: int
    bytes_per_second: int
    frame_bytes: int


def _ends_at(file: IO[bytes], at: int, end: int) -> bool:
    """Whether what lies here is the end or further chunks, and not more samples, which may look like one chunk."""
    for _ in range(3):
        if at > end - _CHUNK.size:
            return at <= end + 1
        file.seek(at)
        name, size = _CHUNK.unpack(file.read(_CHUNK.size))
        if name.startswith(_USUAL_STARTS):
            return True
        if not _CHUNK_NAME.fullmatch(name):
            return False
        at += _CHUNK.size + size + size % 2
    return True


def _chunks(path: Path, file: IO[bytes]) -> Iterator[tuple[bytes, Run]]:
    at, end, long_size, others, first_data = 12, path.stat().st_size, 0, 0, True
    while at + _CHUNK.size <= end:
        file.seek(at)
        name, size = _CHUNK.unpack(file.read(_CHUNK.size))
        at += _CHUNK.size
        if name == b"ds64":
            (long_size,) = struct.unpack("<8xQ", file.read(16))
        elif name == b"data":
            size = long_size if size == _UNKNOWN_SIZE else size
            warn_if_cut_short(path, size, end - at)
            # A recorder that crashes leaves the size at 0 or out of date, and one that passes 4 GB lets it wrap.
            if (
                first_data
                and at + size < end
                and not any(_ends_at(file, at + size + pad, end) for pad in {0, size % 2})
            ):
                log.warning("%s has more samples than its header says: reading to the end of the file", path)
                size = end - at
            first_data = False
        if not _CHUNK_NAME.fullmatch(name):
            log.warning("%s is damaged at byte %d: skipped its last %d bytes", path, at - 8, end - at + 8)
            return
        if name not in (b"data", b"kiwi") and (others := others + 1) > _MAX_OTHER_CHUNKS:
            raise ValueError(f"it has over {_MAX_OTHER_CHUNKS:,} chunks that are not samples")
        yield name, Run(at, min(size, end - at))
        at += size + size % 2


def _header(content: bytes) -> _Header:
    header = _Header(*struct.unpack_from("<HHIIH", content))
    return header._replace(tag=struct.unpack_from("<24xH", content)[0]) if header.tag == _EXTENSIBLE else header


def _frequency(auxi: bytes) -> float | None:
    """SDR Console writes XML in UTF-16, and other recorders SpectraVue's fixed fields."""
    if (text := auxi.replace(b"\0", b"")).removeprefix(b"\xff\xfe").startswith(b"<"):
        return float(match[1]) if (match := _XML_FREQUENCY.search(text)) else None
    return float(_AUXI_FREQUENCY.unpack_from(auxi)[0]) or None if len(auxi) >= _AUXI_FREQUENCY.size else None


def _widened(triples: np.ndarray, start: int) -> np.ndarray:
    padded = np.concatenate([np.zeros(1, np.uint8), triples.view(np.uint8)])
    return np.ndarray(len(triples), "<i4", padded, strides=(3,)) & np.int32(-256)


def read_wav(path: Path, stated: Stated) -> Recording:
    runs, contents = [], {}
    with reading(path, "a WAV file"), path.open("rb") as file:
        if not re.fullmatch(rb"(RIFF|RF64|BW64)....WAVE", file.read(12), re.DOTALL):
            raise ValueError("it does not begin with RIFF or RF64")
        for name, run in _chunks(path, file):
            if name == b"data":
                runs.append(run)
            elif name in (b"fmt ", b"auxi"):
                file.seek(run.offset)
                contents[name] = file.read(min(run.size, _READ_BYTES))
        if not runs or b"fmt " not in contents:
            raise ValueError(f"it has no {'fmt' if runs else 'data'} chunk")
        header = _header(contents[b"fmt "])
        width, spare = divmod(header.frame_bytes, max(header.channels, 1))
        if spare or not header.channels:
            raise ValueError(f"{header.channels} channels do not fill {header.frame_bytes} bytes")
    if (header.tag, width) not in _TYPES:
        raise InputError(f"{path} has WAV encoding {header.tag} of {8 * width} bits; save it as plain PCM or as floats")
    kind = stated.format_of(path, format_of(np.dtype(_TYPES[header.tag, width]), header.channels == 2))
    channels, unpaired = divmod(header.channels, kind.values_per_sample)
    if unpaired:
        raise InputError(f"{path} has an odd number of channels, which do not pair up as I and Q; leave --format out")
    stored = SampleFormat(kind.name, np.dtype("V3"), kind.is_complex) if width == 3 else kind
    store: Store = FileRuns(path, stored, runs, stated.channel_of(path, channels), channels)
    store = Converted(store, _widened) if width == 3 else store
    capture = Capture(0, _frequency(contents.get(b"auxi", b"")))
    return Recording(path, kind, float(header.rate) or None, [capture], store=store)
