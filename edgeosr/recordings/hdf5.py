"""HDF5 files, of which MATLAB's v7.3 is one. Each read opens the file, so that forked processes can share it."""

import math
from collections.abc import Callable, Iterator
from functools import cache, partial
from pathlib import Path

import h5py
import numpy as np

from edgeosr.errors import InputError
from edgeosr.recordings.variable import TEXT, Key, Variable, as_variable, check_text_count, check_variable_count

# Reading any part of a compressed chunk unpacks all of it.
_MAX_CHUNK_BYTES = 256 << 20
_MATLAB_NUMBERS = {"double", "single", "logical", *(f"{u}int{bits}" for u in ("", "u") for bits in (8, 16, 32, 64))}


def _open(path: Path) -> h5py.File:
    return h5py.File(path, "r", locking=False)


def _read(path: Path, name: str, transposed: bool, key: Key) -> np.ndarray:
    with _open(path) as file:
        dataset = file[name]
        if dataset.compression and math.prod(dataset.chunks) * dataset.dtype.itemsize > _MAX_CHUNK_BYTES:
            raise InputError(f"{path}: {name} has chunks of over {_MAX_CHUNK_BYTES >> 20} MB; save it in smaller ones")
        return np.asarray(dataset[key[::-1]]).T if transposed else np.asarray(dataset[key])


def _type_of(dtype: np.dtype) -> np.dtype:
    return np.dtype(str) if h5py.check_string_dtype(dtype) else dtype


def _matlab_class(item: h5py.HLObject) -> str:
    return np.asarray(item.attrs.get("MATLAB_class", "")).astype(str).item()


def _rows(chars: h5py.Dataset) -> list[str]:
    if "MATLAB_empty" in chars.attrs:
        return [""]
    if _matlab_class(chars) != "char":
        raise InputError(f"{chars.file.filename}: a cell array mixes text with other things; save text alone in it")
    rows = [row.astype("<u2").tobytes().decode("utf-16-le") for row in np.atleast_2d(chars[()].T)]
    return rows if len(rows) == 1 else [row.rstrip() for row in rows]


def _cells(cells: h5py.Dataset) -> list[str]:
    file = cells.file
    return ["".join(_rows(file[reference])) for reference in cells[()].T.ravel()]


def _matlab_texts(path: Path, name: str, shape: tuple[int, ...], read: Callable[[h5py.Dataset], list[str]]) -> Variable:
    @cache
    def whole() -> np.ndarray:
        check_text_count(math.prod(shape), path)
        with _open(path) as file:
            return np.array(read(file[name]), TEXT).reshape(shape)

    return Variable(shape, TEXT, False, lambda key: whole()[key])


def _dataset(path: Path, dataset: h5py.Dataset, matlab: bool) -> Variable | None:
    if dataset.shape is None or "MATLAB_empty" in dataset.attrs:
        return None
    # MATLAB stores its axes in reverse.
    shape, kind = dataset.shape[::-1] if matlab else dataset.shape, _matlab_class(dataset)
    if kind == "char":
        return _matlab_texts(path, dataset.name, shape[:1] if len(shape) > 1 else (1,), _rows)
    if kind == "cell" and dataset.size and _matlab_class(dataset.file[dataset[(0,) * len(shape)]]) == "char":
        return _matlab_texts(path, dataset.name, shape, _cells)
    if kind and kind not in _MATLAB_NUMBERS:
        return None
    return as_variable(shape, _type_of(dataset.dtype), partial(_read, path, dataset.name, matlab))


def _read_attribute(path: Path, owner: str, name: str, key: Key) -> np.ndarray:
    with _open(path) as file:
        return np.asarray(file[owner].attrs[name])[key]


def _attributes(path: Path, item: h5py.HLObject, prefix: str) -> Iterator[tuple[str, Variable | None]]:
    """Their values are read only if wanted, as damaged text can make the library loop for ever."""
    for name in item.attrs:
        if not name.startswith(("MATLAB_", "H5PATH")) and (about := item.attrs.get_id(name)).shape is not None:
            fetch = partial(_read_attribute, path, item.name, name)
            yield prefix + name, as_variable(about.shape, _type_of(about.dtype), fetch)


def hdf5_variables(path: Path, matlab: bool = False) -> dict[str, Variable | None]:
    """An attribute is named as if it lay inside what it describes. Links are not followed."""
    found: dict[str, Variable | None] = {}
    separator = "." if matlab else "/"
    with _open(path) as file:
        groups, seen = [(file, "")], 0
        for group, prefix in groups:
            found |= _attributes(path, group, prefix)
            check_variable_count(seen := seen + len(group), path)
            for name in group:
                # MATLAB keeps the contents of cells in groups named #refs# and the like.
                if (matlab and name.startswith("#")) or not isinstance(group.get(name, getlink=True), h5py.HardLink):
                    continue
                if isinstance(item := group[name], h5py.Group):
                    groups.append((item, prefix + name + separator))
                elif isinstance(item, h5py.Dataset):
                    found[prefix + name] = _dataset(path, item, matlab)
                    found |= _attributes(path, item, prefix + name + separator)
    return found
