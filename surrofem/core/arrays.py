"""Arrays from a zip of `.npy` members, in memory that is bounded by the size of the file."""

import math
import zipfile
from pathlib import Path

import numpy as np

MOST_EXPANSION, FREE_BYTES = 100, 2**26  # a zip may unpack to so many times its size, and so many bytes more


def read_arrays(path: Path) -> dict[str, np.ndarray]:
    """Each `.npy` member by its stem. A file that claims more than it holds is a `ValueError`, as other damage is."""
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


def _array(archive: zipfile.ZipFile, entry: zipfile.ZipInfo, file_bytes: int) -> np.ndarray:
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
