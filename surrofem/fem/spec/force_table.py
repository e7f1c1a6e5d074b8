"""A cutter's loads for each step, from a table such as a dynamometer's."""

import re
from pathlib import Path

from surrofem.core.errors import InputError
from surrofem.core.reading.columns import numbers, row_name
from surrofem.core.tables import read_table

_COLUMNS = {
    "Fx": r"(f|force)[ _]?x",
    "Fy": r"(f|force)[ _]?y",
    "Fz": r"(f|force)[ _]?z",
    "torque": r"torque|moment|m[ _]?z",
}
_SCALES = {"": 1.0, "n": 1.0, "kn": 1e3}, {"nmm": 1.0, "nm": 1e3}


def read_forces(path: Path, solid: bool) -> list[list[float]]:
    """Rows of Fx, Fy and, for a solid, Fz in N, and the torque in N mm if there is such a column."""
    table, columns = read_table(path), []
    for quantity, pattern in _COLUMNS.items():
        if quantity == "Fz" and not solid:
            continue
        found = [match for name in table if (match := re.fullmatch(f"(?:{pattern})(?P<unit>[^a-z].*)?", name, re.I))]
        if len(found) > 1 or not (found or quantity == "torque"):
            raise InputError(f"{path} must have one column {quantity}; it has {', '.join(table.columns)}.")
        for match in found:
            name, scales = match.string, _SCALES[quantity == "torque"]
            unit = re.sub("[^a-z]", "", (match["unit"] or table.attrs.get("units", {}).get(name, "")).casefold())
            if unit not in scales:
                raise InputError(f"{path}: name the unit of {name}, as in 'Fx (N)', 'torque (N mm)' or 'torque (N m)'.")
            if table[name].isna().any():
                raise InputError(f"{path}, {row_name(table.index, int(table[name].isna().argmax()))}: {name} is empty.")
            columns.append((scales[unit] * numbers(table[name], str(path))).tolist())
    return [list(row) for row in zip(*columns, strict=True)]
