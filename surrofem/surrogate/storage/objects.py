"""Stored objects as JSON and arrays, and back. Only the classes in `registry.STORED` can be built.

JSON values stand for themselves, and lists for tuples. Anything else is an object whose first key says what it is.
"""

import math
from collections.abc import Callable, Mapping
from dataclasses import fields
from typing import Any

import numpy as np
import pandas as pd

from surrofem.core.errors import InputError
from surrofem.core.factors import Factor, Space
from surrofem.core.files import FREE_BYTES, MOST_EXPANSION
from surrofem.core.schema import parse
from surrofem.surrogate import registry
from surrofem.surrogate.learner import Stored

MOST_DEPTH = 32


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
