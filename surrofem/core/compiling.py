"""Compiling kernels with numba, and keeping them on disk for the next command."""

import hashlib
import re
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any

from numba import njit
from numba.extending import register_jitable

_ROOT = Path(__file__).parents[2]


def compiler(**options: Any) -> Callable[..., Any]:
    """A decorator for kernels that release the interpreter lock. `options` are numba's."""
    options |= {"nogil": True, "error_model": "numpy"}

    def compiled(function: Callable[..., Any]) -> Any:
        # numba notices a change only in the kernel's own file, but keeps each name's machine code apart.
        function.__qualname__ += f"_{hashlib.sha256(b''.join(_sources(function.__module__))).hexdigest()[:8]}"
        try:
            return njit(cache=True, **options)(function)
        except RuntimeError:  # no folder can be written, as in a read-only container, so each process compiles
            return njit(**options)(function)

    return compiled


def awaits_compiling(kernel: Any) -> bool:
    """Whether the kernel has never been compiled, and would be kept on disk if it were."""
    folder = kernel.stats.cache_path
    return bool(folder) and not kernel.signatures and not any(Path(folder).glob(f"*.{kernel.__qualname__}-*.nbi"))


def subroutine(**options: Any) -> Callable[..., Any]:
    """A decorator for functions that only kernels call. They get no entry from Python, which is slow to compile."""
    return register_jitable(error_model="numpy", **options)


@cache
def _sources(module: str) -> list[bytes]:
    """The text of a module and, if it has kernels, of what it imports from its own stage, such as `surrofem.fem`."""
    path, stage = _ROOT.joinpath(*module.split(".")).with_suffix(".py"), ".".join(module.split(".")[:2])
    text = path.read_bytes() if path.is_file() else b""
    has_kernels = bool(re.search(rb"\n@(compile|callee|inlined)", text))
    imported = re.findall(rf"(?m)^from ({re.escape(stage)}[\w.]*) import", text.decode() * has_kernels)
    return sorted({text}.union(*map(_sources, imported)))
