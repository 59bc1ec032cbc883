"""Single pulses with their raw samples, so that any bundle can score them again; and the file that holds some."""

import math
import sys
import zlib
from pathlib import Path
from typing import Annotated

import msgspec
import numpy as np
from msgspec import Meta, Struct

from edgeosr.dsp.formats import sample_format
from edgeosr.dsp.inputs import RATES
from edgeosr.dsp.settings import MAX_PULSE_SAMPLES
from edgeosr.errors import InputError

SUFFIX = ".eosp"
MAX_PULSES, MAX_BYTES = 100_000, 480 << 20
_MAGIC, _VERSION = b"EOSP", 1
# Huffman codes alone pack noise faster than deflate does, and as well. They spend a bit at least on each byte.
_MOST_SHRINKING, _SLACK_BYTES = 8, 1 << 20
# Noise as floats hardly shrinks, and is stored as it is.
_SAMPLED_BYTES, _WORTHWHILE_SHARE = 1 << 16, 0.9
_LONGEST = 8 * MAX_PULSE_SAMPLES
# With more slack than this, the search for edges reads so many samples inwards from each end of a cut.
_BLOCK = 64

_Position = Annotated[int, Meta(ge=0, le=_LONGEST)]
_Count = Annotated[int, Meta(ge=1, le=_LONGEST)]
_Centre = Annotated[float, Meta(ge=-2, le=2)]
_Width = Annotated[float, Meta(gt=0, le=1)]


class KeptCut(Struct, frozen=True, array_like=True, gc=False):
    """The fields of a cut that are particular to its pulse."""

    start: _Position
    count: _Count
    slack: Annotated[int, Meta(ge=0, le=1024)] = 0
    band_centre: _Centre = 0.0
    band_width: _Width = 1.0
    clear_centre: _Centre = 0.0
    clear_width: _Width = 1.0
    noise: float = math.nan
    flags: Annotated[int, Meta(ge=0, le=15)] = 0


class KeptPulse(Struct, frozen=True, omit_defaults=True, gc=False):
    """Complex samples with their margins. `start` and `count` are the edges, and `cut` is how the pulse was found.

    `label` is only ever the operator's.
    """

    samples: bytes
    format: str
    rate: Annotated[float, Meta(ge=RATES[0] / 2, le=RATES[1])]
    frequency: Annotated[float, Meta(ge=-sys.float_info.max, le=sys.float_info.max)]
    start: _Position
    count: _Count
    cut: KeptCut
    time_ns: Annotated[int, Meta(ge=-(1 << 63), le=(1 << 63) - 1)] | None = None
    label: str | None = None
    comment: str | None = None

    def __post_init__(self) -> None:
        """The compiled front end trusts these bounds."""
        kind = sample_format(self.format)
        length, spare = divmod(len(self.samples), kind.sample_bytes)
        cut, block = self.cut, _BLOCK if self.cut.slack > _BLOCK else 0
        last = max(self.start + self.count, cut.start + max(cut.count, block))
        if spare or not kind.is_complex or last > length or cut.start + cut.count < block:
            raise ValueError("a pulse does not lie within its samples")
        if length > _LONGEST:
            raise ValueError(f"a pulse has over {_LONGEST:,} samples")

    @property
    def length(self) -> int:
        return len(self.samples) // sample_format(self.format).sample_bytes

    def as_floats(self) -> np.ndarray:
        kind = sample_format(self.format)
        return kind.to_float(kind.values(self.samples))


def check_amount(pulses: int, size: int) -> None:
    if pulses > MAX_PULSES or size > MAX_BYTES:
        raise InputError(f"that is over the {MAX_PULSES:,} pulses or {MAX_BYTES >> 20} MB that go at once; give fewer")


def _deflated(content: bytes, level: int) -> bytes:
    packer = zlib.compressobj(level, memLevel=9, strategy=zlib.Z_HUFFMAN_ONLY)
    return packer.compress(content) + packer.flush()


def pack_pulses(pulses: list[KeptPulse]) -> bytes:
    packed = msgspec.msgpack.encode(pulses)
    check_amount(len(pulses), len(packed))
    sample = packed[:: len(packed) // _SAMPLED_BYTES | 1]
    worth_packing = len(_deflated(sample, 1)) < _WORTHWHILE_SHARE * len(sample)
    return _MAGIC + bytes([_VERSION]) + _deflated(packed, int(worth_packing))


def unpack_pulses(content: bytes, name: str | Path) -> list[KeptPulse]:
    if not content.startswith(_MAGIC) or len(content) <= len(_MAGIC):
        raise InputError(f"{name} is not a file of pulses; `edgeosr enroll LABEL --export` writes one")
    if (version := content[len(_MAGIC)]) != _VERSION:
        raise InputError(f"{name} has pulse format {version}, and this edgeosr reads {_VERSION}; upgrade edgeosr")
    unpacker, most = zlib.decompressobj(), min(_MOST_SHRINKING * len(content) + _SLACK_BYTES, MAX_BYTES)
    try:
        packed = unpacker.decompress(memoryview(content)[len(_MAGIC) + 1 :], most)
        if not unpacker.eof:
            raise ValueError(f"it is cut short, or unpacks to over {most:,} bytes")
        return msgspec.msgpack.decode(packed, type=Annotated[list[KeptPulse], Meta(max_length=MAX_PULSES)])
    except (zlib.error, ValueError, msgspec.DecodeError, RecursionError, InputError) as error:
        raise InputError(f"{name} is damaged ({error}); copy it again") from None


def read_pulses(path: Path) -> list[KeptPulse]:
    check_amount(0, path.stat().st_size)
    return unpack_pulses(path.read_bytes(), path)
