"""Time-frequency images from points at baseband: equation 4 of the CIR paper, and section 5.1 of OSSG_TW's."""

from functools import cache
from typing import Any

import numpy as np

from edgeosr.dsp.settings import StftView

Array = Any


@cache
def basis(size: int, window: int) -> np.ndarray:
    """[frequency, tap] of a Hann window. The carrier is row size / 2, and white noise keeps its power."""
    times = np.arange(window) - (window - 1) / 2
    hann = np.cos(np.pi * times / window) ** 2
    turns = np.outer(np.arange(size) - size // 2, times) / size
    return (hann / np.linalg.norm(hann) * np.exp(-2j * np.pi * turns)).astype(np.complex64)


@cache
def transform(view: StftView) -> list[np.ndarray]:
    """The point under each tap of each column; whether there is one; and the matrix from those to the rows."""
    waves, size = basis(view.size, view.window), view.size
    starts = (2 * np.arange(size) + 1) * view.length // (2 * size) - view.window // 2
    places = starts + np.arange(view.window)[:, None]
    rows = [np.hstack([waves.real, -waves.imag]), np.hstack([waves.imag, waves.real])]
    rows += [(rows[0] + rows[1]) / 2] if view.channels == 3 else []
    inside = places.clip(0, view.length - 1)
    return [inside, (inside == places).astype(np.float32), np.vstack(rows)]


def images(view: StftView, points: Array, parts: list[Array]) -> Array:
    """[n, channel, frequency, time] from [n, 2, length]. With so short a window, one product beats FFTs.

    `parts` are those of `transform`. They and `points` may be NumPy's arrays, or PyTorch's for training on a GPU.
    """
    places, inside, matrix = parts
    rows = matrix @ (points[:, :, places] * inside).reshape(len(points), -1, view.size)
    if view.channels == 1:
        rows = (rows[:, : view.size] ** 2 + rows[:, view.size :] ** 2) ** 0.5
    return rows.reshape(-1, *view.shape)
