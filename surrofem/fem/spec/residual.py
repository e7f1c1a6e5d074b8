"""The stock's residual stress, as a study gives it."""

import re
from pathlib import Path
from typing import Annotated, Any, Self

import numpy as np
from pydantic import Field, ValidationInfo, model_validator

from surrofem.core.errors import InputError
from surrofem.core.expression import Values
from surrofem.core.reading.columns import numbers, row_name
from surrofem.core.schema import Number, Section
from surrofem.core.tables import read_table
from surrofem.fem.spec.numbers import columns, value_or

Profile = Annotated[tuple[Number, ...], Field(min_length=2, max_length=2000)]
_COLUMNS = {
    "z": ("z|height", "mm"),
    "xx": ("(s|sigma|stress)?[ _]?xx?", "mpa"),
    "yy": ("(s|sigma|stress)?[ _]?yy?", "mpa"),
}


class ResidualSpec(Section):
    """In MPa, linear between the heights `z`. The part's z = 0 lies at the height `offset`."""

    z: Profile
    xx: Profile
    yy: Profile | None = None
    offset: Number | None = None
    file: str | None = Field(default=None, exclude=True)

    @model_validator(mode="wrap")
    @classmethod
    def _from_a_table(cls, data: Any, handler: Any, info: ValidationInfo) -> Any:
        data = {"file": data} if isinstance(data, str) else data
        if isinstance(data, dict) and isinstance(data.get("file"), str):
            if data.keys() & _COLUMNS:
                raise InputError("give either a file, or z and the stresses.")
            data = data | _read(Path((info.context or {}).get("folder") or ".", data["file"]))
        return handler(data)

    @model_validator(mode="after")
    def _one_each(self) -> Self:
        if {len(self.xx), len(self.yy or self.z)} != {len(self.z)}:
            raise InputError(f"give one stress for each of the {len(self.z)} heights.")
        return self

    def profiles(self, values: Values, count: int) -> np.ndarray:
        """The heights in the part's own z, xx and yy: (layouts, 3, heights)."""
        rows = [[value_or(one, values) for one in row] for row in (self.z, self.xx, self.yy or [None] * len(self.z))]
        rows[0] = [height - value_or(self.offset, values) for height in rows[0]]
        return np.stack([columns(row, count) for row in rows], axis=1)


def _read(path: Path) -> dict[str, list[float]]:
    table, found = read_table(path), {}
    for key, (pattern, unit) in _COLUMNS.items():
        matches = [match for name in table if (match := re.fullmatch(f"(?:{pattern})(?P<unit>[^a-z].*)?", name, re.I))]
        if len(matches) > 1 or not (matches or key == "yy"):
            raise InputError(f"{path} must have one column {key}; it has {', '.join(table.columns)}.")
        for match in matches:
            name = match.string
            given = re.sub("[^a-z]", "", (match["unit"] or table.attrs.get("units", {}).get(name, "")).casefold())
            if given not in ("", unit, "nmm" * (key != "z")):
                raise InputError(f"{path}: give heights in mm and stresses in MPa, not '{name}'.")
            if table[name].isna().any():
                raise InputError(f"{path}, {row_name(table.index, int(table[name].isna().argmax()))}: {name} is empty.")
            found[key] = numbers(table[name], str(path)).tolist()
    return found
