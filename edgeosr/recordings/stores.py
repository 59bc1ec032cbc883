"""Where a recording's samples come from."""

import itertools
import logging
import os
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import NamedTuple, Protocol

import numpy as np

from edgeosr.dsp.formats import SampleFormat
from edgeosr.errors import InputError

log = logging.getLogger(__name__)

# Bounds the memory that the other channels of an interleaved file take while one is read.
_PIECE_BYTES = 16 << 20


class Store(Protocol):
    """One channel of samples, read a piece at a time."""

    @property
    def count(self) -> int: ...

    def read(self, start: int, end: int) -> np.ndarray:
        """The values of these samples as one row, of the type that the recording's format names."""


class Run(NamedTuple):
    """A stretch of a file, in bytes."""

    offset: int
    size: int


class FileRuns:
    """Samples that lie in runs of a file's bytes, perhaps interleaved with those of other channels."""

    def __init__(
        self,
        path: os.PathLike,
        format: SampleFormat,
        runs: Sequence[Run] | np.ndarray,
        channel: int = 0,
        channels: int = 1,
    ) -> None:
        self._path, self._format, self._channel, self._channels = path, format, channel, channels
        self._step = format.sample_bytes * channels
        self._offsets, sizes = np.array(runs, np.int64).reshape(-1, 2).T
        self._starts = np.append(0, np.cumsum(sizes // self._step))
        self.count = int(self._starts[-1])
        self.spare_bytes = int((sizes % self._step).sum())
        self.byte_offset = int(self._offsets[0]) if len(sizes) == channels == 1 and isinstance(path, Path) else None

    def read(self, start: int, end: int) -> np.ndarray:
        if not 0 <= start <= end <= self.count:
            raise IndexError(f"samples {start} to {end} are not all in {self._path}")
        if self._channels == 1:
            return self._bytes(start, end).view(self._format.dtype)
        samples, most = np.empty(end - start, (np.void, self._format.sample_bytes)), _PIECE_BYTES // self._step
        for at in range(start, end, most):
            every = self._bytes(at, min(at + most, end)).view(samples.dtype)
            samples[at - start : at - start + most] = every[self._channel :: self._channels]
        return samples.view(self._format.dtype)

    def _bytes(self, start: int, end: int) -> np.ndarray:
        """Those of all channels."""
        first, last = int(self._starts.searchsorted(start, "right")) - 1, int(self._starts.searchsorted(end))
        edges = self._starts[first : last + 1]
        offsets = self._offsets[first:last] + (start - edges[:-1]).clip(0) * self._step
        edges = ((edges.clip(start, end) - start) * self._step).tolist()
        content = np.empty((end - start) * self._step, np.uint8)
        with Path(self._path).open("rb") as file:
            for offset, (low, high) in zip(offsets.tolist(), itertools.pairwise(edges), strict=True):
                file.seek(offset)
                if file.readinto(content.data[low:high]) < high - low:
                    raise InputError(f"{self._path} became shorter while it was being read")
        return content


class Converted:
    """Another store's values after `convert`, which is also given the number of their first sample."""

    def __init__(self, inner: Store, convert: Callable[[np.ndarray, int], np.ndarray]) -> None:
        self._inner, self._convert = inner, convert
        self.count, self.spare_bytes = inner.count, spare_bytes_of(inner)

    def read(self, start: int, end: int) -> np.ndarray:
        return self._convert(self._inner.read(start, end), start)


def spare_bytes_of(store: Store) -> int:
    return store.spare_bytes if isinstance(store, FileRuns | Converted) else 0


def warn_if_cut_short(path: Path, promised: int, present: int) -> None:
    if promised > present:
        log.warning(
            "%s is cut short: it lacks the last %d bytes of samples that its header gives", path, promised - present
        )
