"""Settings of the whole process that make a daemon start sooner, stay smaller and answer faster."""

import contextlib
import ctypes
import gc
import importlib
import os
import sys

_TRIM_THRESHOLD, _MMAP_THRESHOLD, _ARENA_MAX = -1, -3, -8


def make_process_lean() -> None:
    # Start-up makes a million objects that never die. Collecting among them costs a sixth of its time.
    gc.disable()
    # Buffers pass from thread to thread. One heap that keeps its pages reuses them without a fault or a hole.
    for option, value in ((_ARENA_MAX, 1), (_MMAP_THRESHOLD, 16 << 20), (_TRIM_THRESHOLD, 32 << 20)):
        ctypes.CDLL(None).mallopt(option, value)
    # A thread that wakes must not push another off its core, since that one may hold the interpreter lock.
    if os.sched_getscheduler(0) == os.SCHED_OTHER:
        with contextlib.suppress(OSError):  # A sandbox may forbid it.
            os.sched_setscheduler(0, os.SCHED_BATCH, os.sched_param(0))
    # Numba imports SciPy only to see whether it has a BLAS, which no loop here needs. That is a quarter of the start.
    if "scipy.linalg" not in sys.modules:
        sys.modules["scipy.linalg"] = None  # type: ignore[assignment]
        importlib.import_module("numba.np.arraymath")
        del sys.modules["scipy.linalg"]
