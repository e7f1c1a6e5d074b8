"""Compiling kernels with numba, and keeping them on disk for the next command."""

from collections.abc import Callable
from typing import Any

from numba import njit


def compiler(**options: Any) -> Callable[..., Any]:
    """A decorator for kernels that release the interpreter lock. `options` are numba's."""
    options |= {"nogil": True, "error_model": "numpy"}

    def compiled(function: Callable[..., Any]) -> Any:
        try:
            return njit(cache=True, **options)(function)
        except RuntimeError:  # no folder can be written, as in a read-only container, so each process compiles
            return njit(**options)(function)

    return compiled
