"""The one way that loops are compiled: on first use, cached on disk, without the interpreter lock."""

from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba

F = TypeVar("F", bound=Callable)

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
