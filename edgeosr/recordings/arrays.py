"""The variables of a MATLAB, NumPy or HDF5 file, listed without reading their values."""

import dataclasses
import math
import re
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np

from edgeosr.dsp.inputs import RATES
from edgeosr.errors import InputError
from edgeosr.recordings.damage import reading
from edgeosr.recordings.mat5 import HEADER_BYTES, mat5_variables
from edgeosr.recordings.npy import npy_variables, npz_variables
from edgeosr.recordings.recording import rate_of_interval
from edgeosr.recordings.variable import Fetch, Key, Variable

ARRAY_SUFFIXES = (".mat", ".npy", ".npz", ".h5", ".hdf5", ".hdf")
_WHAT = "a MATLAB, NumPy or HDF5 file"
_RATE = re.compile(r"(fs|sr|rate|(samp|sample|sampling)(rate|freq|frequency))(hz)?")
_INTERVAL = re.compile(r"xdelta")
_FREQUENCY = re.compile(r"(fc|inputcenter|(center|centre)(freq|frequency))(hz)?")


def _hdf5_variables(path: Path, matlab: bool) -> dict[str, Variable | None]:
    from edgeosr.recordings.hdf5 import hdf5_variables

    return hdf5_variables(path, matlab)


def _lister(path: Path) -> Callable[[Path], dict[str, Variable | None]]:
    with path.open("rb") as file:
        head = file.read(HEADER_BYTES)
    if head.startswith(b"\x93NUMPY"):
        return npy_variables
    if head.startswith(b"PK"):
        return npz_variables
    if head[124:] in (b"\0\1IM", b"\1\0MI"):
        return mat5_variables
    matlab = head.startswith(b"MATLAB 7.3") or head[124:] in (b"\0\2IM", b"\2\0MI")
    if matlab or head.startswith(b"\x89HDF") or path.suffix.lower() in (".h5", ".hdf5"):
        return partial(_hdf5_variables, matlab=matlab)
    fix = "save it with -v7 or -v7.3" if path.suffix.lower() == ".mat" else "copy or save it again"
    raise InputError(f"{path} does not begin as a MATLAB (v5 or later), NumPy or HDF5 file does; {fix}")


def _guarded(path: Path, fetch: Fetch, key: Key) -> np.ndarray:
    with reading(path, _WHAT):
        return fetch(key)


def open_arrays(path: Path) -> dict[str, Variable]:
    """The arrays of numbers or of text, by name: `s.field` in a MATLAB struct, `group/name` in HDF5.

    Each row of a MATLAB char array is one string. A .npy file's one array has the file's name.
    """
    with reading(path, _WHAT):
        found = _lister(path)(path)
    usable = {name: each for name, each in found.items() if each}
    if not usable:
        raise InputError(f"{path} holds no plain array; save numbers or text, not objects, tables or pickles")
    return {name: dataclasses.replace(each, fetch=partial(_guarded, path, each.fetch)) for name, each in usable.items()}


def _parts(name: str) -> tuple[str, ...]:
    return tuple(re.split("[./]", name))


def _scalar(variables: dict[str, Variable], pattern: re.Pattern, beside: str) -> float | None:
    """The number with such a name that lies closest to the variable `beside`, unless two there disagree."""
    own, paths = _parts(beside), {_parts(name): each for name, each in variables.items()}
    # A number that lies with another array says nothing of this one. One in a group of settings does.
    with_arrays = {path[:depth] for path, each in paths.items() if each.size > 2 for depth in range(len(path) + 1)}
    by_closeness: dict[int, list[Variable]] = {}
    for path, each in paths.items():
        group, is_number = path[:-1], each.size == 1 and not (each.is_text or each.is_complex)
        around, named = group == own[: len(group)], pattern.fullmatch(re.sub("[_ :-]", "", path[-1].lower()))
        if is_number and named and (around or not beside or group not in with_arrays):
            by_closeness.setdefault(len(group) if around else -1, []).append(each)
    values = {float(each[()].item()) for each in by_closeness[max(by_closeness)]} if by_closeness else set()
    return value if len(values) == 1 and math.isfinite(value := values.pop()) else None


def rate_in(variables: dict[str, Variable], beside: str = "") -> float | None:
    """The sample rate, from a variable or attribute such as `fs` or `sample_rate`."""
    rate = _scalar(variables, _RATE, beside)
    if rate is None and (interval := _scalar(variables, _INTERVAL, beside)):
        return rate_of_interval(interval)
    return rate if rate and RATES[0] <= rate <= RATES[1] else None


def frequency_in(variables: dict[str, Variable], beside: str = "") -> float | None:
    """The centre frequency, from a variable or attribute such as `fc` or `center_frequency`."""
    return _scalar(variables, _FREQUENCY, beside)
