"""An array in a file, which is read only where it is indexed."""

import math
import os
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from edgeosr.errors import InputError

MAX_VARIABLES = 10_000
MAX_TEXTS = 2_000_000
TEXT = np.dtype(object)
_MOST_MAPPED = 64 << 20
_PART_NAMES = (("real", "imag"), ("re", "im"), ("r", "i"), ("i", "q"))

Key = tuple[slice, ...]
Fetch = Callable[[Key], np.ndarray]


@dataclass(frozen=True)
class Variable:
    """`shape` is as the program that saved it shows it. `dtype` is that of one real value, or TEXT for strings.

    `fetch` takes a slice for every axis. For complex values it adds a last axis, of the real and imaginary parts.
    """

    shape: tuple[int, ...]
    dtype: np.dtype
    is_complex: bool
    fetch: Fetch

    @property
    def is_text(self) -> bool:
        return self.dtype == TEXT

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    def __getitem__(self, index: int | slice | tuple[int | slice, ...]) -> np.ndarray:
        """By whole numbers and forward slices; `[()]` is all of it. Values are not scaled. Text comes as `str`."""
        given = index if isinstance(index, tuple) else (index,)
        given += (slice(None),) * (len(self.shape) - len(given))
        taken = [range(length)[each] for length, each in zip(self.shape, given, strict=True)]
        spans = [each if isinstance(each, range) else range(each, each + 1) for each in taken]
        values = self.fetch(tuple(slice(each.start, each.stop, each.step) for each in spans))
        if self.is_complex:
            parts = np.ascontiguousarray(values, np.float32 if np.can_cast(self.dtype, np.float32) else np.float64)
            values = parts.view(np.result_type(parts, np.complex64))
        return values.reshape([len(each) for each in taken if isinstance(each, range)])


def check_variable_count(count: int, path: Path) -> None:
    if count > MAX_VARIABLES:
        raise InputError(f"{path} has over {MAX_VARIABLES:,} variables; save the ones that are needed on their own")


def check_text_count(count: int, path: Path) -> None:
    if count > MAX_TEXTS:
        raise InputError(f"{path} has a list of over {MAX_TEXTS:,} strings; split it, or save numbers in their place")


def part_names(names: list[str]) -> list[str] | None:
    """The two of these that are, by their names, a real and an imaginary part."""
    lower = {name.lower(): name for name in names}
    return next(([lower[one], lower[other]] for one, other in _PART_NAMES if {one, other} <= lower.keys()), None)


def as_variable(shape: tuple[int, ...], dtype: np.dtype, fetch: Fetch) -> Variable | None:
    """For what `fetch` gives as this NumPy type. None if that is neither numbers nor text."""
    if dtype.kind in "biuf":
        return Variable(shape, dtype, False, fetch)
    if dtype.kind == "c":
        part = np.empty(0, dtype).real.dtype
        return Variable(shape, part, True, lambda key: np.asarray(fetch(key), order="C")[..., None].view(part))
    if dtype.kind in "US":
        as_text = np.vectorize(lambda each: each.decode() if isinstance(each, bytes) else str(each), [TEXT])
        return Variable(shape, TEXT, False, lambda key: as_text(fetch(key)))
    names = part_names(list(dtype.names)) if dtype.names and len(dtype.names) == 2 else None
    if not names or dtype[0] != dtype[1] or dtype[0].kind not in "iuf":
        return None

    def parts(key: Key) -> np.ndarray:
        both = fetch(key)
        return np.stack([both[name] for name in names], -1)

    return Variable(shape, dtype[0], True, parts)


def read_array(
    path: os.PathLike, offset: int, shape: tuple[int, ...], dtype: np.dtype, fortran: bool, key: Key
) -> np.ndarray:
    """Part of an array that lies whole in a file. Values that lie far apart are mapped in turn, to bound the memory."""
    strides = [dtype.itemsize * math.prod(shape[:axis] if fortran else shape[axis + 1 :]) for axis in range(len(shape))]
    spans = [range(length)[each] for length, each in zip(shape, key, strict=True)]
    lengths = [len(span) for span in spans]
    if 0 in lengths or not dtype.itemsize:
        return np.zeros(lengths, dtype)
    first, last = (sum(span[end] * stride for span, stride in zip(spans, strides, strict=True)) for end in (0, -1))
    if last - first > _MOST_MAPPED:
        axis = max(range(len(shape)), key=lambda axis: strides[axis] * (lengths[axis] > 1))
        halves = spans[axis][: lengths[axis] // 2], spans[axis][lengths[axis] // 2 :]
        keys = ((*key[:axis], slice(half.start, half.stop, half.step), *key[axis + 1 :]) for half in halves)
        return np.concatenate(
            [read_array(path, offset, shape, dtype, fortran, each) for each in keys], axis, dtype=dtype
        )
    mapped = np.memmap(os.fspath(path), np.uint8, "r", offset + first, (last - first + dtype.itemsize,))
    steps = [span.step * stride for span, stride in zip(spans, strides, strict=True)]
    return np.ndarray(lengths, dtype, mapped, strides=steps).copy()
