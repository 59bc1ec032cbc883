"""Frames that carry signed commands, and their answers. firmware_bridge/PROTOCOL.md has the layout."""

import enum
from typing import Annotated

import msgspec
from msgspec import Meta, Struct

from edgeosr.wire.frames import BadFrame, Kind, seal, unseal

# A key's id, and the signature proper.
SIGNATURE_BYTES = 8 + 64
# A token begins with this many bytes that are the same until the daemon restarts.
EPOCH_BYTES = 4
_Short = Annotated[bytes, Meta(max_length=32)]


class Request(Struct, frozen=True, array_like=True):
    """All of it is signed. A sender who tries again keeps the `id` and counts the `attempt`.

    With no `body`, it asks only for a token.
    """

    sensor: str
    token: _Short
    id: _Short
    attempt: Annotated[int, Meta(ge=0, le=1 << 32)]
    body: bytes


class Outcome(enum.IntEnum):
    DONE = 0
    LARGE = 1  # Done; the body offers the answer as a file.
    FAILED = 2
    BUSY = 3
    STALE = 4  # Not done; sign it again with the new token.
    REFUSED = 5  # Not from an installed key, or not for this sensor.


class Answer(Struct, frozen=True, array_like=True):
    id: bytes
    attempt: int
    outcome: Outcome
    token: _Short
    body: bytes


def command_frame(signature: bytes, signed: bytes) -> bytes:
    return seal(Kind.COMMAND, 0, signature + signed)


def read_command(payload: bytes) -> tuple[bytes, bytes, Request]:
    """The signature, what it signs, and that decoded."""
    signature, signed = payload[:SIGNATURE_BYTES], payload[SIGNATURE_BYTES:]
    try:
        return signature, signed, msgspec.msgpack.decode(signed, type=Request)
    except (msgspec.DecodeError, UnicodeDecodeError, RecursionError):
        raise BadFrame("its command is malformed") from None


def answer_frame(answer: Answer) -> bytes:
    return seal(Kind.ANSWER, 0, msgspec.msgpack.encode(answer))


def read_answer(frame: bytes) -> Answer:
    kind, _, payload = unseal(frame)
    try:
        if kind == Kind.ANSWER:
            return msgspec.msgpack.decode(payload, type=Answer)
    except (msgspec.DecodeError, RecursionError):
        pass
    raise BadFrame("it is not an answer")
