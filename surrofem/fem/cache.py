"""Files that are dear to make and that the next command can use again. Deleting any of them only costs time."""

import hashlib
import os
import shutil
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, BinaryIO, cast

import numpy as np
from platformdirs import user_cache_path

from surrofem.core.errors import SurrofemError
from surrofem.core.files import PARTIAL

MOST_BYTES = 20e9  # beyond these, the files that were used longest ago go


def digest(*parts: Any) -> str:
    """Of arrays and plain values."""
    summed = hashlib.sha256()
    for part in parts:
        summed.update(
            f"{part.shape}".encode() + part.tobytes() if isinstance(part, np.ndarray) else repr(part).encode()
        )
    return summed.hexdigest()[:32]


def cache_path(name: str) -> Path:
    return Path(os.environ.get("SURROFEM_CACHE") or user_cache_path("surrofem")) / f"{name}.cached"


@contextmanager
def cached_file(name: str, size: float, write: Callable[[BinaryIO], None], dear: bool) -> Iterator[BinaryIO]:
    """The file of this name, open to read. If there is none, `write` makes it, with about `size` bytes; it is kept if
    `dear`.
    """
    path = cache_path(name)
    try:
        if not path.is_file() and dear and _make_room(path.parent, size):
            scratch = path.with_name(f"{PARTIAL}{os.getpid()}-{path.name}")
            try:
                with scratch.open("wb") as partial:
                    write(partial)
                scratch.replace(path)
            finally:
                scratch.unlink(missing_ok=True)
        with path.open("rb") if (kept := path.is_file()) else tempfile.TemporaryFile() as file:
            if kept:
                with suppress(OSError):
                    os.utime(path)
            else:
                write(cast(BinaryIO, file))
                file.seek(0)
            yield cast(BinaryIO, file)
    except OSError as error:
        raise SurrofemError(
            f"{path.parent}: cannot keep {size / 1e9:.1f} GB of working data: {error.strerror or error}. "
            "Set SURROFEM_CACHE to a folder with room, or use a coarser mesh."
        ) from None


def _make_room(folder: Path, size: float) -> bool:
    """False if the folder cannot be written in."""
    try:
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        files = sorted((path.stat().st_mtime, path.stat().st_size, path) for path in folder.glob("[!.]*.cached"))
        held = sum(taken for _, taken, _ in files)
        allowed = min(MOST_BYTES, (held + shutil.disk_usage(folder).free) / 2)
        for _, taken, path in files:
            if held + size > allowed:
                path.unlink(missing_ok=True)
                held -= taken
    except OSError:
        return False
    return os.access(folder, os.W_OK)
