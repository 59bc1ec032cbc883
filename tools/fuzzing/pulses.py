"""A file of kept pulses, through to their scores. An input is the MessagePack inside, which is compressed here."""

import contextlib
import zlib

import msgspec

from edgeosr.errors import InputError
from edgeosr.field.scoring import for_calibration, for_prototype
from edgeosr.recordings.kept import pack_pulses, unpack_pulses
from fuzzing.tiny import FIXTURES, tiny_recogniser

_HEADER = pack_pulses([])[:5]


def seeds() -> list[bytes]:
    pulses = unpack_pulses((FIXTURES / "class-1.eosp").read_bytes(), "the fixture")
    short = [
        msgspec.structs.replace(
            each, samples=each.samples[:480], format=name, start=9, count=30, label="LFM", time_ns=7,
            cut=msgspec.structs.replace(each.cut, start=9, count=30, slack=slack),
        )
        for each, name, slack in zip(pulses, ("cf32_le", "ci16_le", "cu8"), (0, 8, 64), strict=True)
    ]  # fmt: skip
    return [msgspec.msgpack.encode(some) for some in (short, *zip(short, strict=True))]


def attempt(data: bytes) -> None:
    with contextlib.suppress(InputError):
        if pulses := unpack_pulses(_HEADER + zlib.compress(data, 0), "the input"):
            for_calibration(tiny_recogniser(), pulses)
            for_prototype(tiny_recogniser(), pulses)
