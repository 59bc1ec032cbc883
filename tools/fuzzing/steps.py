"""An input as a series of steps: a byte that says what to do, a length in two bytes, and that many bytes."""

import struct
from collections.abc import Iterable, Iterator

_HEAD = struct.Struct("<BH")


def joined(steps: Iterable[tuple[int, bytes]]) -> bytes:
    return b"".join(_HEAD.pack(what, len(content)) + content for what, content in steps)


def parted(data: bytes) -> Iterator[tuple[int, bytes]]:
    at = 0
    while at + _HEAD.size <= len(data):
        what, length = _HEAD.unpack_from(data, at)
        at += _HEAD.size + length
        yield what, data[at - length : at]
