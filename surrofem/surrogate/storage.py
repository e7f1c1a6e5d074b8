"""The `.sfm` container: a zip of versioned JSON and `.npy` arrays. Opening one runs no code.

Only the classes in `registry.STORED` can be built. JSON values stand for themselves, and lists for tuples. Anything
else is an object whose first key says what it is.
"""

import json
import math
import zipfile
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import fields
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from surrofem.core.errors import InputError, blame
from surrofem.core.factors import Factor, Space
from surrofem.core.files import FREE_BYTES, MOST_EXPANSION, output, read_arrays
from surrofem.core.schema import parse
from surrofem.surrogate import registry
from surrofem.surrogate.learner import Stored

FORMAT = "surrofem-model"
VERSION = 1
HEADER = "model.json"
MAX_BYTES = 2**31
MAX_HEADER_BYTES = 2**25
MAX_ARRAYS = 100_000
MOST_DEPTH = 32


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


def pack(value: Any) -> tuple[Any, dict[str, np.ndarray]]:
    """The JSON for `value`, and the arrays that it names. An array that occurs twice is kept once."""
    arrays: dict[int, tuple[str, np.ndarray]] = {}
    kinds = {registry_place: kind for kind, registry_place in registry.STORED.items()}

    def named(items: Any) -> dict[str, Any]:
        if not all(isinstance(key, str) for key in dict(items)):
            raise TypeError("a model file holds only dictionaries with text for keys")
        return {key: packed(item) for key, item in dict(items).items()}

    def packed(value: Any) -> Any:
        match value:
            case np.ndarray():
                return {"array": arrays.setdefault(id(value), (str(len(arrays)), value))[0]}
            case np.generic():
                return packed(value.item())
            case float() if not math.isfinite(value):
                return {"float": str(value)}
            case None | str() | int() | float():
                return value
            case tuple() | list():
                return [packed(item) for item in value]
            case Space():
                return {"space": {name: factor.model_dump(exclude_none=True) for name, factor in value.items()}}
            case Mapping():
                return {"dict": named(value)}
            case pd.DataFrame():
                return {"table": named(value.to_dict("list")), "index": packed([value.index.name, list(value.index)])}
            case Stored() if kind := kinds.get(registry.place_of(value)):
                return {"kind": kind, "fields": named({f.name: getattr(value, f.name) for f in fields(value)})}
        raise InputError(f"a model file cannot hold a {type(value).__name__}; only surrofem's own models can be saved.")

    return packed(value), dict(arrays.values())


def unpack(packed: Any, arrays: Mapping[str, np.ndarray]) -> Any:
    """The inverse of `pack`. Each part may copy its arrays, so an array counts as often as it is named."""
    left = FREE_BYTES + MOST_EXPANSION * sum(array.nbytes for array in arrays.values())

    def take(name: str) -> np.ndarray:
        nonlocal left
        if (left := left - arrays[name].nbytes) < 0:
            raise ValueError("parts that are far larger than the arrays which they share")
        return arrays[name]

    return _unpacked(packed, take, 0)


def _unpacked(packed: Any, take: Callable[[str], np.ndarray], depth: int) -> Any:
    if depth > MOST_DEPTH:
        raise InputError(f"a model may be nested {MOST_DEPTH} deep, and this one is deeper.")

    def named(items: dict[str, Any]) -> dict[str, Any]:
        return {key: _unpacked(item, take, depth + 1) for key, item in items.items()}

    match packed:
        case list():
            return tuple(_unpacked(item, take, depth + 1) for item in packed)
        case {"array": name}:
            return take(name)
        case {"float": text}:
            return float(text)
        case {"space": factors}:
            return Space({name: parse(Factor, keys, f"factors.{name}") for name, keys in factors.items()})
        case {"dict": items}:
            return named(items)
        case {"table": columns, "index": [name, labels]}:
            cells = named(columns)
            if not all(isinstance(column, tuple) and len(column) == len(labels) for column in cells.values()):
                raise ValueError("a table that is not written out")
            return pd.DataFrame({key: list(column) for key, column in cells.items()}, pd.Index(labels, name=name))
        case {"kind": kind, "fields": items}:
            return _class(kind, items)(**named(items))
        case dict():
            raise ValueError("an object of no known sort")
    return packed


def _class(kind: str, items: Mapping[str, Any]) -> Any:
    if kind not in registry.STORED:
        raise InputError(f"this surrofem has no model part '{kind}'; upgrade it.")
    found = registry.find(registry.STORED[kind])
    if unknown := set(items) - {field.name for field in fields(found)}:
        raise InputError(f"this surrofem knows no '{min(unknown)}' in the model part '{kind}'; upgrade it.")
    return found
