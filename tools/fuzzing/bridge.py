"""The C library. Its target is firmware_bridge/tests/fuzz.c."""

import struct
import subprocess
from pathlib import Path

from edgeosr.wire.frames import Kind, seal, stuff
from fuzzing import records
from fuzzing.steps import joined

_FOLDER = Path(__file__).parents[2] / "firmware_bridge"
_NOISE, _SEALED, _SENT_PULSE = range(3)


def seeds() -> list[bytes]:
    pulse = struct.pack("<HQqddBBIIBf", 200, 5, 7, 1e6, 9e9, 0, 1, 10, 40, 60, 0)
    steps = [(_SEALED, each) for each in records.seeds()]
    steps += [(_SENT_PULSE, pulse), (_NOISE, b"noise" + stuff([seal(Kind.RECORD, 1, b"x" * 300)]))]
    return [struct.pack("<H", room) + joined(some) for room in (100, 512) for some in (steps, *zip(steps, strict=True))]


def build(program: Path, compiler: str, *flags: str) -> None:
    checks = "-g", "-O1", "-fsanitize=address,undefined", "-fno-sanitize-recover=all"
    subprocess.run([compiler, *checks, *flags, f"-I{_FOLDER}", _FOLDER / "tests" / "fuzz.c", "-o", program], check=True)
