"""MATLAB's files from v5 to v7.

scipy.io.loadmat holds a whole variable in memory, and a damaged file can crash it, so the tags are walked here.
"""

import io
import math
import os
import struct
import zlib
from collections.abc import Callable, Iterator
from functools import cache, partial
from pathlib import Path
from typing import IO, NamedTuple

import numpy as np

from edgeosr.errors import InputError
from edgeosr.recordings.scratch import PIECE_BYTES, Scratch
from edgeosr.recordings.variable import TEXT, Key, Variable, check_text_count, check_variable_count, read_array

HEADER_BYTES = 128
_MATRIX, _COMPRESSED = 14, 15
_STORED_TYPES = {1: "i1", 2: "u1", 3: "i2", 4: "u2", 5: "i4", 6: "u4", 7: "f4", 9: "f8", 12: "i8", 13: "u8"}
_ENCODINGS = {1: "latin-1", 2: "latin-1", 4: "utf-16-{}e", 16: "utf-8", 17: "utf-16-{}e", 18: "utf-32-{}e"}
_CELL, _STRUCT, _CHAR, _OPAQUE = 1, 2, 4, 17
_NUMBER_CLASSES = dict(enumerate(("f8", "f4", "i1", "u1", "i2", "u2", "i4", "u4", "i8", "u8"), 6))
_MAX_DEPTH = 8


class _Element(NamedTuple):
    type: int
    start: int
    size: int
    next: int


class _Matrix(NamedTuple):
    """`body` is where the elements after its name begin."""

    kind: int
    is_complex: bool = False
    shape: tuple[int, ...] = ()
    name: str = ""
    body: int = 0


class _Tags:
    """Reads the elements of one file, which must all end by `end`."""

    def __init__(self, path: Path, file: IO[bytes], order: str, end: int) -> None:
        self._path, self._file, self.order, self.end = path, file, order, end

    def element(self, at: int) -> _Element:
        self._file.seek(at)
        kind, size = struct.unpack(f"{self.order}II", self._file.read(8))
        if kind >> 16:  # Up to four bytes share a word with their tag.
            return _Element(kind & 0xFFFF, at + 4, min(kind >> 16, 4), at + 8)
        if at + 8 + size > self.end:
            raise ValueError("a variable reaches past the end")
        return _Element(kind, at + 8, size, at + 8 + size + (0 if kind == _COMPRESSED else -size % 8))

    def content(self, element: _Element) -> bytes:
        self._file.seek(element.start)
        return self._file.read(element.size)

    def matrix(self, element: _Element) -> _Matrix:
        if element.type != _MATRIX:
            raise ValueError(f"an element has type {element.type}")
        if not element.size:
            return _Matrix(0)
        flags = self.element(element.start)
        (bits,) = struct.unpack_from(f"{self.order}I", self.content(flags))
        if bits & 0xFF == _OPAQUE:  # It has no dimensions.
            return _Matrix(_OPAQUE, name=self.content(self.element(flags.next)).decode("latin-1"))
        name = self.element((dimensions := self.element(flags.next)).next)
        if dimensions.size > 4 * 32:
            raise ValueError("a variable has over 32 dimensions")
        shape = struct.unpack(f"{self.order}{dimensions.size // 4}I", self.content(dimensions))
        return _Matrix(bits & 0xFF, bool(bits & 0x800), shape, self.content(name).decode("latin-1"), name.next)

    def members(self, at: int, count: int) -> Iterator[_Matrix]:
        for _ in range(count):
            yield self.matrix(element := self.element(at))
            at = element.next

    def rows(self, matrix: _Matrix) -> list[str]:
        if not matrix.kind or not math.prod(matrix.shape):
            return []
        if matrix.kind != _CHAR:
            raise InputError(f"{self._path}: a cell array mixes text with other things; save text alone in it")
        element, count = self.element(matrix.body), matrix.shape[0]
        text = self.content(element).decode(_ENCODINGS[element.type].format("l" if self.order == "<" else "b"))
        return [text] if count == 1 else [text[row::count].rstrip() for row in range(min(count, len(text)))]


# Gives a file in which a matrix lies uncompressed.
_Locate = Callable[[], os.PathLike]


def _inflated(path: Path, element: _Element) -> Iterator[bytes]:
    inflater, left = zlib.decompressobj(), element.size
    with path.open("rb") as file:
        file.seek(element.start)
        while packed := file.read(min(left, PIECE_BYTES >> 4)):
            left -= len(packed)
            while piece := inflater.decompress(packed, PIECE_BYTES):
                yield piece
                packed = inflater.unconsumed_tail


def _unpacked(path: Path, element: _Element, size: int) -> Scratch:
    return Scratch(_inflated(path, element), size, path)


class _Walk:
    """Gathers the variables of one file."""

    def __init__(self, path: Path, order: str) -> None:
        self._path, self._order = path, order
        self.found: dict[str, Variable | None] = {}

    def _within(self, locate: _Locate, use: Callable[[_Tags], list]) -> list:
        with (place := Path(locate())).open("rb") as file:
            return use(_Tags(self._path, file, self._order, place.stat().st_size))

    def _numbers(self, matrix: _Matrix, locate: _Locate) -> Variable:
        dtype = np.dtype(_NUMBER_CLASSES[matrix.kind])

        def find_parts(tags: _Tags) -> list[tuple[int, np.dtype]]:
            elements = [real := tags.element(matrix.body), *([tags.element(real.next)] if matrix.is_complex else [])]
            # MATLAB stores whole numbers in the narrowest type that holds them.
            parts = [(each.start, np.dtype(self._order + _STORED_TYPES[each.type])) for each in elements]
            if [each.size for each in elements] != [math.prod(matrix.shape) * each.itemsize for _, each in parts]:
                raise ValueError("a variable's size is not that of its shape")
            return parts

        parts = cache(partial(self._within, locate, find_parts))

        def fetch(key: Key) -> np.ndarray:
            read = [read_array(locate(), start, matrix.shape, stored, True, key) for start, stored in parts()]
            return (np.stack(read, -1) if matrix.is_complex else read[0]).astype(dtype, copy=False)

        return Variable(matrix.shape, dtype, matrix.is_complex, fetch)

    def _texts(self, matrix: _Matrix, locate: _Locate) -> Variable:
        shape = matrix.shape[:1] if matrix.kind == _CHAR else matrix.shape

        def read(tags: _Tags) -> list[str]:
            check_text_count(math.prod(shape), self._path)
            if matrix.kind == _CHAR:
                return tags.rows(matrix) or [""] * shape[0]
            return ["".join(tags.rows(each)) for each in tags.members(matrix.body, math.prod(shape))]

        whole = cache(lambda: np.array(self._within(locate, read), TEXT).reshape(shape, order="F"))
        return Variable(shape, TEXT, False, lambda key: whole()[key])

    def add(self, name: str, matrix: _Matrix, head: _Tags, locate: _Locate) -> None:
        """`head` holds at least the start of the matrix."""
        check_variable_count(len(self.found), self._path)
        count = math.prod(matrix.shape)
        if matrix.kind in _NUMBER_CLASSES:
            self.found[name] = self._numbers(matrix, locate)
        elif matrix.kind == _CHAR or (
            matrix.kind == _CELL and count and next(head.members(matrix.body, 1)).kind == _CHAR
        ):
            self.found[name] = self._texts(matrix, locate)
        elif matrix.kind == _STRUCT and count == 1 and name.count(".") < _MAX_DEPTH:
            self._within(locate, partial(self._add_fields, name, matrix, locate))
        else:
            self.found[name] = None

    def _add_fields(self, name: str, matrix: _Matrix, locate: _Locate, tags: _Tags) -> list[str]:
        names = tags.element((length := tags.element(matrix.body)).next)
        (width,) = struct.unpack(f"{self._order}I", tags.content(length))
        check_variable_count(names.size // max(width, 1), self._path)
        padded = tags.content(names).decode("latin-1")
        fields = [padded[at : at + width].partition("\0")[0] for at in range(0, len(padded), max(width, 1))]
        for field, member in zip(fields, tags.members(names.next, len(fields)), strict=True):
            self.add(f"{name}.{field}", member, tags, locate)
        return fields


def mat5_variables(path: Path) -> dict[str, Variable | None]:
    with path.open("rb") as file:
        order = "<" if file.read(HEADER_BYTES).endswith(b"IM") else ">"
        tags, walk, at = _Tags(path, file, order, path.stat().st_size), _Walk(path, order), HEADER_BYTES
        while at < tags.end:
            element = tags.element(at)
            head, inner, at = tags, element, element.next
            locate: _Locate = partial(Path, path)
            if element.type == _COMPRESSED:
                head = _Tags(path, io.BytesIO(next(_inflated(path, element))), order, 1 << 33)
                inner = head.element(0)
                locate = cache(partial(_unpacked, path, element, inner.start + inner.size))
            if (matrix := head.matrix(inner)).name:
                walk.add(matrix.name, matrix, head, locate)
    return walk.found
