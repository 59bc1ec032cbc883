"""NumPy's .npy and .npz files. Arrays of objects are left out, since they are pickles."""

import math
import os
import struct
import zipfile
from collections.abc import Callable
from functools import cache, partial
from pathlib import Path
from typing import IO

import numpy as np
from numpy.lib import format as npy

from edgeosr.recordings.scratch import Scratch, pieces_of
from edgeosr.recordings.variable import Key, Variable, as_variable, check_variable_count, read_array

_ZIP_HEADER = struct.Struct("<26xHH")


def _variable(file: IO[bytes], size: int, locate: Callable[[], tuple[os.PathLike, int]]) -> Variable | None:
    """`locate` gives the place where the bytes of `file` can be read directly."""
    read_header = npy.read_array_header_1_0 if npy.read_magic(file) == (1, 0) else npy.read_array_header_2_0
    (shape, fortran, dtype), header_bytes = read_header(file), file.tell()
    if dtype.hasobject:
        return None
    if min(shape, default=0) < 0 or header_bytes + math.prod(shape) * dtype.itemsize > size:
        raise ValueError(f"it lacks some of its {math.prod(shape):,} values")

    def fetch(key: Key) -> np.ndarray:
        place, offset = locate()
        return read_array(place, offset + header_bytes, shape, dtype, fortran, key)

    return as_variable(shape, dtype, fetch)


def npy_variables(path: Path) -> dict[str, Variable | None]:
    with path.open("rb") as file:
        return {path.stem: _variable(file, path.stat().st_size, lambda: (path, 0))}


def locate_in_zip(path: Path, member: zipfile.ZipInfo) -> tuple[os.PathLike, int]:
    """A file that holds the member's bytes, and their offset in it."""
    if member.compress_type == zipfile.ZIP_STORED:
        with path.open("rb") as file:
            file.seek(member.header_offset)
            return path, member.header_offset + _ZIP_HEADER.size + sum(_ZIP_HEADER.unpack(file.read(_ZIP_HEADER.size)))
    with zipfile.ZipFile(path) as archive, archive.open(member) as file:
        return Scratch(pieces_of(file), member.file_size, path), 0


def npz_variables(path: Path) -> dict[str, Variable | None]:
    found = {}
    with zipfile.ZipFile(path) as archive:
        members = [each for each in archive.infolist() if each.filename.endswith(".npy")]
        check_variable_count(len(members), path)
        for member in members:
            with archive.open(member) as file:
                locate = cache(partial(locate_in_zip, path, member))
                found[member.filename.removesuffix(".npy")] = _variable(file, member.file_size, locate)
    return found
