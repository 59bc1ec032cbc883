"""What GNU Radio's sinks put before their samples: the UDP sink's headers, and the ZeroMQ sink's tags."""

import struct
from typing import Any, NamedTuple

from edgeosr.wire.frames import BadFrame

# The bytes of each UDP header. The last is a struct with padding.
SEQUENCE, SEQUENCE_AND_SIZE = 8, 16
HEADER_BYTES = {"none": 0, "seq": SEQUENCE, "seq-size": SEQUENCE_AND_SIZE}
# No flow graph has sent this many packets, and few samples read as less.
MOST_PACKETS = 1 << 44

MAX_MESSAGE_BYTES, MAX_VALUES, MAX_DEPTH = 16 << 20, 100_000, 32
_TAGS, _TAGS_MAGIC = struct.Struct("<3sQQ"), b"\xf0\x5f\x01"
# The kinds of serialised PMT value.
_CONSTANTS = {0: True, 1: False, 6: None}
_NUMBERS = {3: ">i", 4: ">d", 5: ">16s", 11: ">Q", 13: ">q"}
_SYMBOL, _PAIRS, _LISTS, _UNIFORM = 2, (7, 9), (8, 12), 10
_UNIFORM_ITEM_BYTES = (1, 1, 2, 2, 4, 4, 8, 8, 4, 8, 8, 16)


def packet_number(datagram: bytes | memoryview) -> int:
    return int.from_bytes(datagram[:SEQUENCE], "little")


def states_its_size(datagram: bytes | memoryview) -> bool:
    return len(datagram) >= SEQUENCE_AND_SIZE and int.from_bytes(datagram[8:10], "little") == len(datagram)


class Tag(NamedTuple):
    item: int
    key: Any
    value: Any


class Message(NamedTuple):
    """`first_item` is None unless the sink passes tags."""

    first_item: int | None
    tags: list[Tag]
    items: memoryview


class _Values:
    """Serialised PMT values. They give no length, so each must be read to find what follows it."""

    def __init__(self, data: memoryview, at: int) -> None:
        self._data, self.at, self._left = data, at, MAX_VALUES

    def number(self, layout: str) -> Any:
        return struct.unpack(layout, self._bytes(struct.calcsize(layout)))[0]

    def _bytes(self, count: int) -> memoryview:
        self.at += count
        if self.at > len(self._data):
            raise BadFrame("its tags are cut short")
        return self._data[self.at - count : self.at]

    def read(self, depth: int = 0) -> Any:
        """Symbols, real numbers and tuples of them. Other values are passed over."""
        self._left -= 1
        if self._left < 0 or depth > MAX_DEPTH:
            raise BadFrame(f"its tags hold over {MAX_VALUES:,} values, or nest over {MAX_DEPTH} deep")
        # A dictionary is a chain of pairs, which may be long without being deep.
        while (kind := self.number("B")) in _PAIRS:
            self.read(depth + 1)
        if kind in _CONSTANTS:
            return _CONSTANTS[kind]
        if kind in _NUMBERS:
            return self.number(_NUMBERS[kind])
        if kind == _SYMBOL:
            return bytes(self._bytes(self.number(">H")))
        if kind in _LISTS:
            return tuple(self.read(depth + 1) for _ in range(self.number(">I")))
        if kind != _UNIFORM or (item := self.number("B")) >= len(_UNIFORM_ITEM_BYTES):
            raise BadFrame("its tags hold a value of no known kind")
        count = self.number(">I")
        self._bytes(self.number("B") + count * _UNIFORM_ITEM_BYTES[item])
        return None


def read_message(data: memoryview) -> Message:
    """One message of a ZeroMQ sink. Raises BadFrame."""
    if len(data) >= _TAGS.size:
        magic, first_item, count = _TAGS.unpack_from(data)
        # Samples begin with the magic number now and then, but not with so many zeros too.
        if magic == _TAGS_MAGIC and count < 1 << 24 and first_item < 1 << 56:
            values, tags = _Values(data, _TAGS.size), []
            for _ in range(count):
                tags.append(Tag(values.number("<Q"), values.read(), values.read()))
                values.read()
            return Message(first_item, tags, data[values.at :])
    return Message(None, [], data)
