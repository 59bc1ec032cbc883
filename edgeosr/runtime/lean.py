"""Settings of the whole process that make a daemon start sooner and stay smaller. They come before its imports."""

import ctypes
import gc
import importlib
import sys

_TRIM_THRESHOLD, _MMAP_THRESHOLD, _ARENA_MAX = -1, -3, -8


def make_process_lean() -> None:
    # Start-up makes a million objects that never die. Collecting among them costs a sixth of its time.
    gc.disable()
    # Buffers pass from thread to thread. One heap that keeps its pages reuses them without a fault or a hole.
    for option, value in ((_ARENA_MAX, 1), (_MMAP_THRESHOLD, 16 << 20), (_TRIM_THRESHOLD, 32 << 20)):
        ctypes.CDLL(None).mallopt(option, value)
    # Numba imports SciPy only to see whether it has a BLAS, which no loop here needs. That is a quarter of the start.
    if "scipy.linalg" not in sys.modules:
        sys.modules["scipy.linalg"] = None  # type: ignore[assignment]
        importlib.import_module("numba.np.arraymath")
        del sys.modules["scipy.linalg"]
