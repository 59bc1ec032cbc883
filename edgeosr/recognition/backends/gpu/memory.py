"""Buffers that pass between the host and the GPU."""

import math

import numpy as np
from numpy.typing import DTypeLike
from pycuda import driver


class Exchange:
    """Rows that the GPU touches once. Where it shares the host's memory they are `mapped`, and need no copy."""

    def __init__(self, shape: tuple[int, ...], dtype: DTypeLike, mapped: bool) -> None:
        size = math.prod(shape) * np.dtype(dtype).itemsize
        self._bytes = driver.pagelocked_empty(
            size, np.uint8, mem_flags=driver.host_alloc_flags.DEVICEMAP if mapped else 0
        )
        self._twin = None if mapped else driver.mem_alloc(size)
        self.rows = self._bytes.view(dtype).reshape(shape)
        self.address = int(self._twin or self._bytes.base.get_device_pointer())

    def send(self, rows: np.ndarray, stream: driver.Stream) -> None:
        # As bytes, since NumPy copies structured rows a field at a time.
        self._bytes[: rows.nbytes] = np.ascontiguousarray(rows).view(np.uint8)
        if self._twin:
            driver.memcpy_htod_async(self.address, self._bytes[: rows.nbytes], stream)

    def fetch(self, count: int, stream: driver.Stream) -> None:
        """These rows may be taken once the stream has been waited for."""
        if self._twin:
            driver.memcpy_dtoh_async(self._bytes[: self.rows[:count].nbytes], self.address, stream)

    def take(self, count: int) -> np.ndarray:
        rows = self.rows[:count]
        return self._bytes[: rows.nbytes].copy().view(rows.dtype).reshape(rows.shape)
