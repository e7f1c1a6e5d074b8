"""The cuts of a fixture study: where each runs, and what it keeps pads out of."""

import re
from collections.abc import Callable, Iterator
from contextvars import ContextVar
from dataclasses import dataclass
from functools import partial
from itertools import groupby, pairwise
from pathlib import Path
from typing import Annotated, Any, Literal, Self

import numpy as np
from pydantic import Field, ValidationInfo, field_validator, model_validator

from surrofem.core.errors import InputError
from surrofem.core.expression import Expression, Values
from surrofem.core.schema import Number, Section
from surrofem.fem.spec.numbers import Pair, Point, Segment, number_at, whole_at
from surrofem.fem.spec.paths import ToolPath, offset_path, sides_of, simplified

MAX_STEPS = 2000
MAX_PATH_POINTS = 10_000
LEAST_STEPS = 8  # of a cut that gives none, before `settled_simulator` has chosen

SOLID = ContextVar("solid", default=False)  # while the cuts are read, since only a solid takes Fz from a table


_COURSE_KEYS = {
    "diameter": ["path", "along"],
    "finishing": ["path", "along"],
    "wall": ["path"],
    "stock": ["along"],
    "reverse": ["along"],
}


class CutterSpec(Section):
    """Cutting data for the mechanistic model."""

    diameter: Number
    teeth: Number
    feed_per_tooth: Number
    axial_depth: Number | None = None  # the cut's depth, or else the part's thickness, if absent
    radial_depth: Number | None = None  # on a path; that of a front is its width
    milling: Literal["up", "down"]
    kt: Number  # tangential and radial force per area of chip, N/mm2
    kr: Number
    kte: Number | None = None  # tangential and radial force per length of edge, N/mm
    kre: Number | None = None
    ka: Number | None = None  # on a solid, the axial force per area of chip and per length of edge; positive lifts
    kae: Number | None = None
    angles: int = Field(default=24, strict=True, ge=4, le=360)  # solved in each tooth period


class CutSpec(Section):
    front: tuple[Pair, Pair] | None = None
    feed: Pair | None = None
    path: Annotated[tuple[tuple[Number, ...], ...], Field(min_length=2, max_length=MAX_PATH_POINTS)] | None = None
    along: str | None = None  # "outline", "hole 1" or "pocket 1"
    diameter: Number | None = None
    stock: Number | None = None  # that the tool takes off what it runs along
    reverse: bool = Field(default=False, strict=True)
    finishing: bool = Field(default=False, strict=True)
    wall: Literal["left", "right"] | None = None
    steps: Number | None = None
    depth: Number | None = None  # on a solid, from its top; right through if absent
    force: Annotated[tuple[Number, ...], Field(min_length=2, max_length=3)] | None = None
    torque: Number | None = None  # N mm, anticlockwise
    forces: tuple[Annotated[tuple[Number, ...], Field(min_length=2, max_length=4)], ...] | None = None
    cutter: CutterSpec | None = None
    clearance: Number | None = None

    @field_validator("forces", mode="before")
    @classmethod
    def _read_forces(cls, forces: Any, info: ValidationInfo) -> Any:
        if isinstance(forces, str):
            from surrofem.fem.spec.tables import read_forces

            return read_forces(Path((info.context or {}).get("folder") or ".", forces), solid=SOLID.get())
        return forces

    @field_validator("path", mode="before")
    @classmethod
    def _read_path(cls, path: Any, info: ValidationInfo) -> Any:
        if isinstance(path, str):
            from surrofem.fem.spec.tables import read_points

            return read_points(Path((info.context or {}).get("folder") or ".", path), solid=SOLID.get())
        return path

    @model_validator(mode="after")
    def _one_kind_of_course(self) -> Self:
        courses = [key for key in ("front", "path", "along") if getattr(self, key) is not None]
        if len(courses) != 1 or (self.front is None) != (self.feed is None):
            raise InputError("give either front and feed, or path (the tool tip's points), or along (an outline).")
        for key, takers in _COURSE_KEYS.items():
            if getattr(self, key) and courses[0] not in takers:
                raise InputError(f"{key} goes with {' or '.join(takers)}, not with {courses[0]}.")
        if self.cutter and bool(self.cutter.radial_depth) == bool(self.front):
            raise InputError("a path needs cutter.radial_depth, and a front takes none, since its width is that.")
        if not self.front and bool(self.diameter) == bool(self.cutter):
            raise InputError("give the tool's diameter once: as diameter, or else among the cutting data.")
        if self.along is not None and not re.fullmatch(r"outline|(hole|pocket) [1-9]\d{0,5}", self.along):
            raise InputError(f'along must be like "outline", "hole 1" or "pocket 2", not {self.along!r}.')
        sizes = {len(point) for point in self.path or ()}
        if len(sizes) > 1 or sizes - {2, 2 + SOLID.get()}:
            raise InputError("the points of a path must all be [x, y] or, on a solid, all be [x, y, z].")
        if sizes == {3} and self.depth:
            raise InputError("the path's points have a z, so leave out depth.")
        partway = sizes == {3} or "pocket" in (self.along or "")
        if partway and self.cutter and not (self.cutter.axial_depth or self.depth):
            raise InputError("cutter.axial_depth is required here, and missing.")
        return self

    @model_validator(mode="after")
    def _one_kind_of_load(self) -> Self:
        if sum(load is not None for load in (self.force, self.forces, self.cutter)) != 1:
            raise InputError("give exactly one of force, forces (a row for each step) and cutter (cutting data).")
        if self.torque and not self.force:
            raise InputError("torque goes with force; in forces it is a row's last number.")
        if self.forces == ():
            raise InputError("forces has no rows.")
        return self

    @property
    def shaping(self) -> Any:
        """The expressions whose change needs a new model."""
        course = self.front, self.feed, self.path, self.diameter, self.stock
        return course, self.steps, self.depth, self.clearance, self.cutter and self.cutter.diameter


@dataclass(frozen=True)
class Cut:
    front: Segment
    feed: Point
    steps: int
    rows: int = 1  # of its table of loads
    angles: int = 1  # of the cutter, at each position
    depth: float = np.inf  # from the top of a solid

    def front_at(self, step: float) -> np.ndarray:
        """The front's two ends, (2, 2), after `step` of the `steps` steps."""
        return np.array(self.front) + np.array(self.feed) * step / self.steps

    def lines(self) -> list[np.ndarray]:
        """What a mesh must follow, each (2, 2): the front at every step, and the paths of its two ends."""
        fronts = [self.front_at(step) for step in range(self.steps + 1)]
        return [*fronts, *np.stack([fronts[0], fronts[-1]], axis=1)]


@dataclass(frozen=True)
class Zone:
    """A polygon, widened by `margin`, that pads must keep out of."""

    name: str
    outline: tuple[Point, ...]
    margin: float
    depth: float = np.inf  # how far down from the top of a solid it reaches, before `below`
    below: float = 0.0
    floor: float = -np.inf  # the z that it reaches, if that is higher


def cut_at(cut: CutSpec, index: int, values: Values, loops: Any, floors: Any) -> tuple[Cut | ToolPath, list[Zone]]:
    """The cut numbered `index` from 1, and the zones that its cutter bars.

    `loops` are the part's outline, holes and pockets, and `floors` the z of each pocket's floor.
    """
    number = partial(number_at, values)
    rows = len(cut.forces or [cut.force])
    steps = whole_at(
        values, cut.steps or Expression(rows if cut.forces else LEAST_STEPS), f"cuts[{index}].steps", MAX_STEPS
    )
    if cut.forces and rows not in (steps, steps + 1):
        raise InputError(
            f"simulator.cuts[{index}].forces: it has {rows} rows; give one for each of the {steps} steps, "
            "and optionally one more for the exit."
        )
    if (depth := number(cut.depth) if cut.depth else np.inf) <= 0:
        raise InputError(f"simulator.cuts[{index}].depth: must be positive, not {depth:g}.")
    if (clearance := number(cut.clearance) or 0.0) < 0:
        raise InputError(f"simulator.cuts[{index}].clearance: must not be negative, not {clearance:g}.")
    name, angles = f"the path of the cutter in cut {index}", cut.cutter.angles if cut.cutter else 1
    if cut.front:
        made = Cut(number(cut.front), number(cut.feed), steps, rows, angles, depth)
        return made, [_cutter_zone(cut, made, index, number, name, clearance)] if cut.cutter or cut.clearance else []
    key, diameter = f"simulator.cuts[{index}]", number(cut.cutter.diameter if cut.cutter else cut.diameter)
    if diameter <= 0:
        raise InputError(f"{key}.diameter: must be positive, not {diameter:g}.")
    if cut.along:
        points, wall, sides = _points_along(cut, key, diameter, number(cut.stock) or 0.0, loops, floors)
    else:
        points, wall, sides = np.array(number(cut.path)), {"left": 1, "right": -1, None: 0}[cut.wall], ()
    if len(points := points[np.append(True, np.diff(points, axis=0).any(axis=1))]) < 2:
        raise InputError(f"{key}.path: its points are all the same.")
    finishing = cut.finishing or bool(cut.along and not number(cut.stock))
    path = ToolPath(tuple(map(tuple, points.tolist())), diameter, steps, rows, angles, depth, finishing, wall, sides)
    return path, list(_path_zones(path, name, clearance))


def _points_along(
    cut: CutSpec, key: str, diameter: float, stock: float, loops: Any, floors: Any
) -> tuple[np.ndarray, int, Any]:
    """Of the tool's tip, the side of the feed on which the wall is, and the sides of that wall if it is new."""
    kind, _, count = (cut.along or "").partition(" ")
    choices, which = {"outline": [loops[0]], "hole": loops[1], "pocket": loops[2]}[kind], int(count or 1) - 1
    if which >= len(choices) or not choices[which]:
        raise InputError(f"{key}.along: [simulator.part] draws no {cut.along}; give the tool's points as path.")
    if not 0 <= stock < diameter / 2:
        raise InputError(f"{key}.stock: must be from 0 to below the tool's radius, not {stock:g}.")
    points, wall = offset_path(choices[which], diameter / 2 - stock, outside=kind == "outline")
    if not len(points):
        raise InputError(f"{key}: a tool of diameter {diameter:g} does not fit all the way along {cut.along}.")
    if kind == "pocket" and not cut.depth:
        points = np.column_stack([points, np.full(len(points), floors[which])])
    sides = tuple(sides_of(choices[which], wall * stock)) if stock and not cut.finishing else ()
    return (points[::-1], -wall, sides) if cut.reverse else (points, wall, sides)


def _path_zones(path: ToolPath, name: str, clearance: float) -> Iterator[Zone]:
    """One for each stretch at one height. Its outline runs there and back."""
    slack = 0.005 * path.diameter  # so that a pad on the wall is in the way, though arcs are drawn coarsely
    for floor, moves in groupby(pairwise(path.points), lambda move: min([*move[0][2:], *move[1][2:]] or [-np.inf])):
        line = simplified(np.array([point[:2] for move in moves for point in move]), slack / 2)
        line = line if np.ptp(line, axis=0).any() else line[0] + [[0, 0], [slack, 0]]
        outline = tuple(map(tuple, np.vstack([line, line[-2:0:-1]]).tolist()))
        yield Zone(name, outline, path.diameter / 2 + slack + clearance, path.depth, clearance, floor)


def _cutter_zone(
    spec: CutSpec, cut: Cut, index: int, number: Callable[[Any], Any], name: str, clearance: float
) -> Zone:
    """All that a cutter passes over as its axis goes to the last front; the sweep, if its diameter is unknown."""
    (start, end), feed = np.array(cut.front), np.array(cut.feed)
    if spec.cutter is None or not feed.any():
        return Zone(name, tuple(map(tuple, (start, end, end + feed, start + feed))), clearance, cut.depth, clearance)
    forward, radius = feed / np.hypot(*feed), number(spec.cutter.diameter) / 2
    across = end - start - forward * ((end - start) @ forward)
    if not 0 < (depth := np.hypot(*across)) <= 2 * radius * (1 + 1e-9):
        raise InputError(f"simulator.cuts[{index}]: a cutter of diameter {2 * radius:g} cannot cut {depth:g} mm wide.")
    axis = start + across / depth * radius
    return Zone(name, (tuple(axis - radius * forward), tuple(axis + feed)), radius + clearance, cut.depth, clearance)
