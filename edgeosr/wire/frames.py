"""The envelope of every frame, and its framing on a byte stream. firmware_bridge/PROTOCOL.md has the layout."""

import enum
import struct
import zlib

from cobs import cobs

MAGIC, VERSION = b"EO", 1
MAX_FRAME = 65_000
_HEADER, _CRC = struct.Struct("<2sBBI"), struct.Struct("<I")
OVERHEAD = _HEADER.size + _CRC.size
SEQUENCES = 1 << 32


class Kind(enum.IntEnum):
    SAMPLES = 1
    PULSE = 2
    REPORT = 3
    RECORD = 4
    COMMAND = 5
    ANSWER = 6
    EMITTER = 7


class BadFrame(ValueError):
    """Bytes that are not a whole, valid frame."""


def seal(kind: Kind, sequence: int, payload: bytes) -> bytes:
    body = _HEADER.pack(MAGIC, VERSION, kind, sequence % SEQUENCES) + payload
    return body + _CRC.pack(zlib.crc32(body))


def unseal(frame: bytes) -> tuple[int, int, bytes]:
    """The kind, the sequence number and the payload."""
    if len(frame) < OVERHEAD or frame[:2] != MAGIC:
        raise BadFrame("it is not an edgeosr frame")
    if zlib.crc32(frame[: -_CRC.size]) != _CRC.unpack_from(frame, len(frame) - _CRC.size)[0]:
        raise BadFrame("its CRC is wrong")
    _, version, kind, sequence = _HEADER.unpack_from(frame)
    if version != VERSION:
        raise BadFrame(f"it has frame version {version}, and this edgeosr reads {VERSION}")
    return kind, sequence, frame[_HEADER.size : -_CRC.size]


def stuff(frames: list[bytes]) -> bytes:
    """Frames for a byte stream. Each has a zero of its own at both ends, so damage to one never reaches the next."""
    return b"".join(b"\0" + cobs.encode(frame) + b"\0" for frame in frames)


def unstuff(piece: bytes) -> bytes:
    """The frame in the bytes between two zeros; empty, which is no frame, if they are damaged."""
    try:
        return cobs.decode(piece)
    except cobs.DecodeError:
        return b""


class Splitter:
    """Cuts a byte stream at a delimiter. A piece too long to be a frame is given up early, to bound memory."""

    def __init__(self, delimiter: bytes) -> None:
        self._delimiter = delimiter
        self._rest = b""

    def split(self, data: bytes, ending: bool = False) -> list[bytes]:
        *pieces, self._rest = (self._rest + data).split(self._delimiter)
        if ending or len(self._rest) > 2 * MAX_FRAME:
            pieces.append(self._rest)
            self._rest = b""
        return list(filter(None, pieces))
