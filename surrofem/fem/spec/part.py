"""The `[simulator.part]` and `[simulator.mesh]` sections of a fixture study."""

from pathlib import Path
from typing import Annotated, Any, Literal, Self

import numpy as np
from pydantic import BeforeValidator, Field, PlainSerializer, PlainValidator, ValidationInfo, model_validator

from surrofem.core.errors import InputError
from surrofem.core.expression import Values
from surrofem.core.schema import Number, Section
from surrofem.fem.spec.numbers import Pair, columns, value_or

MAX_POINTS = 10_000  # of the outline and the holes together
MAX_HOLES = 500
Profile = Annotated[tuple[Number, ...], Field(min_length=2, max_length=2000)]


def _point(value: Any) -> Any:
    if not isinstance(value, list | tuple) or len(value) not in (2, 3):
        raise InputError(f"expected [x, y], or [x, y, radius] for an arc to the next point, not {value!r}.")
    return value


def _hole(value: Any) -> Any:
    """A bare list of points is short for a table with that outline."""
    return {"outline": value} if isinstance(value, list | tuple) else value


def _mesh_file(value: Any, info: ValidationInfo) -> Any:
    if not isinstance(value, str | Path):
        raise InputError(f"expected a file's name in quotes, not {value!r}.")
    return Path((info.context or {}).get("folder") or "", value)


Points = tuple[Annotated[tuple[Number, ...], BeforeValidator(_point)], ...]
Outline = Annotated[Points, Field(min_length=2, max_length=MAX_POINTS)]
Corner = tuple[Number, Number, Number]
# A path, until the simulator puts the content in its place: the fingerprint follows that, and workers need no disk.
File = Annotated[Any, PlainValidator(_mesh_file), PlainSerializer(lambda file: file.digest)]


class HoleSpec(Section):
    centre: Pair | None = None
    diameter: Number | None = None
    outline: Outline | None = None

    @model_validator(mode="after")
    def _circle_or_outline(self) -> Self:
        if [self.centre is None, self.diameter is None] != [self.outline is not None] * 2:
            raise InputError("give either a centre and a diameter, or an outline.")
        return self


class PocketSpec(HoleSpec):
    floor: Number  # its z; the pocket is open at the top


class ResidualSpec(Section):
    """The stock's residual stress in MPa, linear between the heights `z`. The part's z = 0 lies at `offset`."""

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
            if data.keys() & {"z", "xx", "yy"}:
                raise InputError("give either a file, or z and the stresses.")
            from surrofem.fem.spec.tables import read_stresses

            data = data | read_stresses(Path((info.context or {}).get("folder") or ".", data["file"]))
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


class PartSpec(Section):
    file: File | None = None  # STEP
    body: int | None = Field(default=None, strict=True, ge=1)
    stock: tuple[Corner, Corner] | None = None  # a block's lowest and highest corner
    outline: Outline = ()
    holes: Annotated[tuple[Annotated[HoleSpec, BeforeValidator(_hole)], ...], Field(max_length=MAX_HOLES)] = ()
    pockets: Annotated[tuple[PocketSpec, ...], Field(max_length=MAX_HOLES)] = ()
    thickness: Number = Field(0, validate_default=True)  # required, except with a STEP file or a solid mesh
    residual_stress: ResidualSpec | None = None
    youngs_modulus: Number
    poisson_ratio: Number

    @model_validator(mode="after")
    def _one_shape(self) -> Self:
        if self.file is None and (self.body or self.stock):
            raise InputError("body and stock go with a STEP file; an outline is itself the stock.")
        if isinstance(self.file, Path):
            for key in sorted(self.model_fields_set & {"outline", "holes", "pockets", "thickness"}):
                raise InputError(f"file gives the part its shape, so leave out {key}.")
        return self

    @model_validator(mode="after")
    def _few_enough_points(self) -> Self:
        if (
            points := len(self.outline) + sum(len(hole.outline or ()) for hole in (*self.holes, *self.pockets))
        ) > MAX_POINTS:
            raise InputError(f"the outline and holes have {points:,} points, and the limit is {MAX_POINTS:,}.")
        return self


class MeshSpec(Section):
    element: Literal["quad4", "quad8", "tri3", "tri6", "hex20", "tet10"] = "quad8"
    size: Number | None = None
    x: tuple[Number, ...] | None = None
    y: tuple[Number, ...] | None = None
    z: tuple[Number, ...] | None = None
    file: File | None = None
    refine: Number = Field(1, validate_default=True)

    @model_validator(mode="after")
    def _one_source(self) -> Self:
        if (self.x is None) != (self.y is None):
            raise InputError("give grid lines for both x and y.")
        if self.x is not None and self.size is not None:
            raise InputError("give either size, or the grid lines x and y, not both.")
        if self.file is not None and (self.x or self.z or self.size):
            raise InputError("a mesh from a file takes no size or grid lines; use refine to make it finer.")
        return self
