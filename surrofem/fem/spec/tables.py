"""The tables that a fixture study names: a cut's loads or path, and the stock's residual stress."""

import re
from pathlib import Path

from surrofem.core.errors import InputError
from surrofem.core.reading.columns import numbers, row_name
from surrofem.core.tables import read_table

_FORCE, _LENGTH = {"": 1.0, "n": 1.0, "kn": 1e3}, {"": 1.0, "mm": 1.0, "m": 1e3, "in": 25.4, "inch": 25.4}
_Wanted = dict[str, tuple[str, dict[str, float]]]  # each quantity's names, and the sizes of its units
_LOADS = {f"F{axis}": (f"(f|force)[ _]?{axis}", _FORCE) for axis in "xyz"}
_STRESSES = {axis * 2: (f"(s|sigma|stress)?[ _]?{axis}{axis}?", {"": 1.0, "mpa": 1.0, "nmm": 1.0}) for axis in "xy"}
_TORQUE = {"torque": (r"torque|moment|m[ _]?z", {"nmm": 1.0, "nm": 1e3})}


def read_forces(path: Path, solid: bool) -> list[list[float]]:
    """Rows of Fx, Fy and, for a solid, Fz in N, and the torque in N mm if there is such a column."""
    wanted = {name: kind for name, kind in _LOADS.items() if solid or name != "Fz"} | _TORQUE
    return _rows(path, wanted, "torque", "'Fx (N)', 'torque (N mm)' or 'torque (N m)'")


def read_points(path: Path, solid: bool) -> list[list[float]]:
    """Rows of x, y and, for a solid with such a column, z in mm."""
    return _rows(path, {axis: (axis, _LENGTH) for axis in "xyz"[: 2 + solid]}, "z", "'x (mm)' or 'x (in)'")


def read_stresses(path: Path) -> dict[str, list[float]]:
    """The heights z in mm, and the stresses xx and, if there is such a column, yy in MPa."""
    return _columns(path, {"z": ("z|height", _LENGTH)} | _STRESSES, "yy", "'z (mm)' or 'xx (MPa)'")


def _rows(path: Path, wanted: _Wanted, optional: str, units: str) -> list[list[float]]:
    return [list(row) for row in zip(*_columns(path, wanted, optional, units).values(), strict=True)]


def _columns(path: Path, wanted: _Wanted, optional: str, units: str) -> dict[str, list[float]]:
    table, columns = read_table(path), {}
    for quantity, (pattern, scales) in wanted.items():
        found = [match for name in table if (match := re.fullmatch(f"(?:{pattern})(?P<unit>[^a-z].*)?", name, re.I))]
        if len(found) > 1 or not (found or quantity == optional):
            raise InputError(f"{path} must have one column {quantity}; it has {', '.join(table.columns)}.")
        for match in found:
            name = match.string
            unit = re.sub("[^a-z]", "", (match["unit"] or table.attrs.get("units", {}).get(name, "")).casefold())
            if unit not in scales:
                convert = "convert the values and " * bool(unit)
                raise InputError(f"{path}: {convert}name the unit of {name}, as in {units}.")
            if table[name].isna().any():
                raise InputError(f"{path}, {row_name(table.index, int(table[name].isna().argmax()))}: {name} is empty.")
            columns[quantity] = (scales[unit] * numbers(table[name], str(path))).tolist()
    return columns
