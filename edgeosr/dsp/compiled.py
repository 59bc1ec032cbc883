"""The one way that loops are compiled: on first use, cached on disk, and as a rule without the interpreter lock."""

from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba
import numpy as np

_CACHE_LINE = 64
F = TypeVar("F", bound=Callable)
# One element of a structured array.
Row = Any
# Numba compiles a function again for each literal that it is called with; this hides the literal.
variable = cast(Callable[[int], int], np.int64)

# Sums may be reordered, but NaN keeps its meaning.
_OPTIONS: dict[str, Any] = {
    "cache": True,
    "nogil": True,
    "fastmath": {"reassoc", "contract", "arcp", "nsz"},
    "error_model": "numpy",
    "no_cfunc_wrapper": True,
}


def compiled(function: F) -> F:
    return cast(F, numba.njit(_nrt=True, **_OPTIONS)(function))


def compiled_in_place(function: F) -> F:
    """For loops that make no arrays. Counting references would cost them more than their arithmetic."""
    return cast(F, numba.njit(_nrt=False, **_OPTIONS)(function))


def compiled_briefly(function: F) -> F:
    """For a call of microseconds. It keeps the interpreter lock, which would take longer to get back."""
    return cast(F, numba.njit(_nrt=True, **_OPTIONS | {"nogil": False})(function))


def inlined(function: F) -> F:
    """For a helper whose arguments are constants that its caller's loops should be compiled with."""
    return cast(F, numba.njit(inline="always")(function))


def aligned_zeros(count: int) -> np.ndarray:
    """Float32 memory that starts on a cache line, so that no vector load spans two."""
    memory = np.zeros(count + _CACHE_LINE, np.float32)
    return memory[-memory.ctypes.data % _CACHE_LINE // memory.itemsize :][:count]
