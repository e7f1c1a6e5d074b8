"""Reading text and arrays, and writing files atomically and never over someone's work."""

import hashlib
import json
import logging
import math
import os
import uuid
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

from surrofem.core.errors import InputError, SurrofemError

if TYPE_CHECKING:
    import numpy as np

MOST_EXPANSION, FREE_BYTES = 100, 2**26  # a zip may unpack to so many times its size, and so many bytes more
PARTIAL = ".surrofem-partial-"
STORE = "surrofem-store"  # in an output folder
MANIFESTS = f"{STORE}/campaigns"
LEDGER = ".surrofem-written.json"
"""Each output folder's record of the digests of the files that we wrote there."""


def read_text(path: Path, most_bytes: float = math.inf) -> str:
    return decode(read_bytes(path, most_bytes))


def decode(data: bytes) -> str:
    """Text saved as UTF-8, as UTF-16 with a byte-order mark, or as Windows-1252."""
    # This decoder takes the encodings in order. Statistical ones misread short files whose only clue is a degree sign.
    from bs4.dammit import UnicodeDammit

    logging.getLogger("bs4.dammit").setLevel(logging.ERROR)  # of a file that is no text, its reader says more
    return UnicodeDammit(data, user_encodings=["utf-8", "windows-1252"]).unicode_markup or ""


def read_bytes(path: Path, most_bytes: float = math.inf) -> bytes:
    with blame_unreadable(path):
        if path.stat().st_size > most_bytes:
            limit = f"{most_bytes / 1e6:g} MB" if most_bytes < 1e9 else f"{most_bytes / 1e9:g} GB"
            raise InputError(f"{path}: the file is larger than the limit of {limit}.")
        return path.read_bytes()


@contextmanager
def blame_unreadable(path: Path) -> Iterator[None]:
    """Turn the system's refusal to read a user's file into an `InputError`."""
    try:
        yield
    except OSError as error:
        raise InputError(f"{path}: cannot read it: {error.strerror or error}.") from None


@contextmanager
def readable(path: Path, most_bytes: int) -> Iterator[None]:
    """Refuse a file that is missing, too large or unreadable in the block. The caller's `blame` names it."""
    try:
        if not path.is_file():
            raise InputError(f"there is no such file in {path.parent}.")
        if path.stat().st_size > most_bytes:
            raise InputError(f"it is larger than the limit of {most_bytes // 10**6} MB.")
        yield
    except OSError as error:
        raise InputError(f"it cannot be read: {error.strerror}.") from None


@contextmanager
def atomic(path: Path) -> Iterator[Path]:
    """A scratch path that replaces `path` once the block ends, whole or not at all."""
    scratch = path.with_name(f"{PARTIAL}{uuid.uuid4().hex[:12]}{path.suffix}")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        yield scratch
        with scratch.open("rb+") as written:
            os.fsync(written.fileno())
        scratch.replace(path)
    except OSError as error:
        advice = " If it is open in another program, close it." if isinstance(error, PermissionError) else ""
        raise SurrofemError(f"{path}: cannot write it: {error.strerror or error}.{advice}") from None
    finally:
        if scratch.exists():
            scratch.unlink()


def check_folder(folder: Path) -> None:
    """Refuse a folder that cannot be made, or written in."""
    nearest = next((path for path in (folder, *folder.parents) if _exists(path)), folder)
    if nearest.is_file():
        raise InputError(f"{nearest} is a file, where a folder is needed.")
    if not os.access(nearest, os.W_OK):
        raise InputError(f"{nearest.absolute()} is read-only; choose an output in another folder.")


def _exists(path: Path) -> bool:
    try:
        path.stat()
    except (FileNotFoundError, NotADirectoryError):
        return False
    except OSError as error:
        raise InputError(f"{path}: cannot write there: {error.strerror}.") from None
    return True


def check_replaceable(path: Path, force: bool = False) -> list[str]:
    """Refuse a path whose file we did not write, or was edited since. Returns the digest, if it had to take one."""
    if _exists(path) and path.is_dir():
        raise InputError(f"{path} is a folder; name a file.")
    check_folder(path.parent)
    if path.exists() and not os.access(path, os.W_OK):
        raise InputError(f"{path} is read-only; choose another output.")
    if force or not path.exists():
        return []
    digests = _ledger(path).get(path.name)
    if digests is None or (current := _digest(path)) not in digests:
        cause = "was not written by surrofem" if digests is None else "was edited after surrofem wrote it"
        raise InputError(f"{path} {cause}; choose another output, or pass --force to replace it.")
    return [current]


@contextmanager
def output(path: Path, force: bool = False) -> Iterator[Path]:
    """Like `atomic`, for a file that users may edit: checked with `check_replaceable`, then recorded as ours."""
    check_replaceable(path, force=True)
    with atomic(path) as scratch:
        yield scratch
        current = check_replaceable(path, force)
        # The current digest stays on record, because a crash may come between this and the replacement.
        ledger = _ledger(path) | {path.name: [*current, _digest(scratch)]}
        with atomic(path.with_name(LEDGER)) as record:
            record.write_text(json.dumps(ledger, indent=1), encoding="utf-8")


def discard(path: Path) -> None:
    """Remove an outdated output, if we wrote it and nobody has edited it."""
    if path.is_file() and _digest(path) in _ledger(path).get(path.name, ()):
        path.unlink()


def written_here(folder: Path) -> list[str]:
    """The names of the files that we wrote in a folder."""
    return list(_ledger(folder / LEDGER))


def _ledger(path: Path) -> dict[str, list[str]]:
    try:
        return json.loads(path.with_name(LEDGER).read_bytes())
    except (OSError, ValueError):
        return {}


def _digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def read_arrays(path: Path) -> dict[str, "np.ndarray"]:
    """Each `.npy` member of a zip by its stem, in memory that is bounded by the size of the file.

    A file that claims more than it holds is a `ValueError`, as other damage is.
    """
    with zipfile.ZipFile(path) as archive:
        entries = archive.infolist()
        unpacked = sum(entry.file_size for entry in entries)
        if unpacked > FREE_BYTES + MOST_EXPANSION * path.stat().st_size:
            raise ValueError("it unpacks to far more than its size")
        # zipfile bounds what it unpacks at a time only for these two.
        if any(entry.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED) for entry in entries):
            raise ValueError("it is compressed in an unknown way")
        members = [entry for entry in entries if entry.filename.endswith(".npy")]
        return {entry.filename.removesuffix(".npy"): _array(archive, entry, path.stat().st_size) for entry in members}


def _array(archive: zipfile.ZipFile, entry: zipfile.ZipInfo, file_bytes: int) -> "np.ndarray":
    import numpy as np

    with archive.open(entry) as member:
        if np.lib.format.read_magic(member) != (1, 0):
            raise ValueError(f"{entry.filename} has an oversized header")
        shape, _, dtype = np.lib.format.read_array_header_1_0(member)
        if dtype.kind not in "biufU" or not dtype.itemsize:
            raise ValueError(f"{entry.filename} holds neither numbers nor text")
        if math.prod(shape) * dtype.itemsize != entry.file_size - member.tell():
            raise ValueError(f"{entry.filename} does not hold the values that it declares")
        # An empty array takes no room however many rows it has, but whatever is computed from its rows does.
        if 0 in shape and math.prod(filter(None, shape)) > file_bytes:
            raise ValueError(f"{entry.filename} is empty, and declares more rows than the file has bytes")
        member.seek(0)
        return np.lib.format.read_array(member, allow_pickle=False)
