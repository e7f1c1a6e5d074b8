"""The `.sfm` container: a zip of versioned JSON and `.npy` arrays. Opening one runs no code."""

import json
import zipfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np

from surrofem.core.errors import InputError, blame
from surrofem.core.files import MOST_EXPANSION, output, read_arrays

FORMAT = "surrofem-model"
VERSION = 1
HEADER = "model.json"
MAX_BYTES = 2**31
MAX_HEADER_BYTES = 2**25
MAX_ARRAYS = 100_000


def write_archive(path: Path, header: Mapping[str, Any], arrays: Mapping[str, np.ndarray], force: bool) -> None:
    """Write a model file. The same content gives the same bytes, whenever and wherever it is written."""
    with output(path, force) as scratch, zipfile.ZipFile(scratch, "w") as archive, blame(path):
        archive.writestr(_entry(HEADER), json.dumps({"format": FORMAT, "version": VERSION, **header}, indent=1))
        for name, array in arrays.items():
            with archive.open(_entry(f"{name}.npy"), "w", force_zip64=array.nbytes > MAX_BYTES / 2) as member:
                np.lib.format.write_array(member, array, allow_pickle=False)
        _check_size(archive)


@contextmanager
def read_archive(path: Path) -> Iterator[tuple[dict[str, Any], dict[str, np.ndarray]]]:
    """The header and arrays. Whatever the block finds missing or malformed in them is reported as a damaged file."""
    try:
        with zipfile.ZipFile(path) as archive:
            _check_size(archive)
            entry = archive.getinfo(HEADER)
            arrays = read_arrays(path)
            with archive.open(entry) as member:
                header = json.loads(member.read(entry.file_size))
        if header["format"] != FORMAT:
            raise ValueError("another program's file")
        if header["version"] != VERSION:
            raise InputError(
                f"this surrofem reads model files of version {VERSION}, not {header['version']}; upgrade it."
            )
        yield header, arrays
    except InputError as error:
        raise InputError(f"{path}: {error}") from None
    except OSError as error:
        raise InputError(f"{path}: cannot read it: {error.strerror or error}.") from None
    except Exception:  # zipfile, json, NumPy and each model all have their own ways to fail on damaged data
        raise InputError(f"{path} is not a surrofem model file, or is damaged.") from None


def _check_size(archive: zipfile.ZipFile) -> None:
    entries = archive.infolist()
    if sum(entry.file_size for entry in entries) > MAX_BYTES or len(entries) > MAX_ARRAYS:
        raise InputError(f"a model may take {MAX_BYTES // 2**30} GB in {MAX_ARRAYS:,} arrays, and this one is larger.")
    header = archive.getinfo(HEADER)
    if header.file_size > MAX_HEADER_BYTES:
        raise InputError(f"a model's description may take {MAX_HEADER_BYTES // 2**20} MB, and this one is larger.")
    if header.file_size > MOST_EXPANSION * header.compress_size:  # parsed JSON takes many times its bytes
        raise ValueError("the description unpacks to far more than its size")


def _entry(name: str) -> zipfile.ZipInfo:
    entry = zipfile.ZipInfo(name)  # dated 1980, and not compressed
    entry.create_system = 3
    entry.external_attr = 0o644 << 16
    return entry
