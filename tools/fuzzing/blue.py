"""A MIDAS BLUE file, through `inspect`'s facts to verdicts. An input is the whole file."""

import struct
import tempfile
from pathlib import Path

from edgeosr.errors import InputError
from edgeosr.recordings.opening import open_recording
from edgeosr.recordings.overview import overview
from fuzzing.tiny import recognise_and_keep


def _file(order: str, kind: int, code: bytes) -> bytes:
    header, main = bytearray(512), b"VER=1.1\0TC_PREC=1e-9\0"
    keywords = struct.pack(f"{order}ihbc4s6s6x", 24, 20, 6, b"A", b"9e+9", b"COL_RF")
    keywords += struct.pack(f"{order}ihbcd7sx", 24, 16, 7, b"D", 9.4e9, b"RF_FREQ")
    header[:12] = b"BLUE" + 2 * (b"EEEI" if order == "<" else b"IEEE")
    struct.pack_into(f"{order}i8xiiddi2s2xd", header, 12, 0, 1, len(keywords), 560, 64, kind, code, 2.4e9)
    struct.pack_into(f"{order}i92sddiiddi", header, 160, len(main), main, 0, 1e-6, 1, 4, 0, 4e-6, 1)
    return bytes(header) + keywords + bytes(range(64))


def seeds() -> list[bytes]:
    return [_file("<", 1000, b"CI"), _file(">", 1000, b"CF"), _file("<", 2000, b"SB"), _file(">", 1001, b"SD")]


def attempt(data: bytes) -> None:
    with tempfile.NamedTemporaryFile(suffix=".blue") as file:
        Path(file.name).write_bytes(data)
        try:
            recording = open_recording(Path(file.name))
            assert overview(recording).sample_count <= len(data)
            chunks = list(recording.chunks())
        except InputError as error:
            # The reader turns any exception into a message, which would hide these.
            assert not isinstance(error.__context__, MemoryError | RecursionError)
            return
    recognise_and_keep(chunks)
