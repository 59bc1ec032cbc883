"""Time-frequency images from points at baseband: equation 4 of the CIR paper, and section 5.1 of OSSG_TW's."""

from functools import cache

import numpy as np

from edgeosr.dsp.settings import StftView


@cache
def basis(size: int, window: int) -> np.ndarray:
    """[frequency, tap] of a Hann window. The carrier is row size / 2, and white noise keeps its power."""
    times = np.arange(window) - (window - 1) / 2
    hann = np.cos(np.pi * times / window) ** 2
    turns = np.outer(np.arange(size) - size // 2, times) / size
    return (hann / np.linalg.norm(hann) * np.exp(-2j * np.pi * turns)).astype(np.complex64)


def images(view: StftView, points: np.ndarray) -> np.ndarray:
    """[n, channel, frequency, time] from [n, 2, length]. With so short a window, one product beats FFTs."""
    waves, size = basis(view.size, view.window), view.size
    starts = (2 * np.arange(size) + 1) * view.length // (2 * size) - view.window // 2
    padded = np.pad(points, ((0, 0), (0, 0), (view.window, view.window)))
    frames = padded.take(starts + view.window + np.arange(view.window)[:, None], axis=2).reshape(len(points), -1, size)
    rows = [np.hstack([waves.real, -waves.imag]), np.hstack([waves.imag, waves.real])]
    if view.channels == 3:
        return (np.vstack([*rows, (rows[0] + rows[1]) / 2]) @ frames).reshape(-1, *view.shape)
    return np.sqrt(np.square(np.vstack(rows) @ frames).reshape(-1, 2, size, size).sum(axis=1, keepdims=True))
