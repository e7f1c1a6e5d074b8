"""The cuts of a fixture study: where each runs, and what it keeps pads out of."""

from collections.abc import Callable
from contextvars import ContextVar
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Annotated, Any, Literal, Self

import numpy as np
from pydantic import Field, ValidationInfo, field_validator, model_validator

from surrofem.core.errors import InputError
from surrofem.core.expression import Expression, Values
from surrofem.core.schema import Number, Section
from surrofem.fem.spec.numbers import Pair, Point, Segment, number_at, whole_at

MAX_STEPS = 2000
LEAST_STEPS = 8  # of a cut that gives none, before `settled_simulator` has chosen

SOLID = ContextVar("solid", default=False)  # while the cuts are read, since only a solid takes Fz from a table


class CutterSpec(Section):
    """Cutting data for the mechanistic model. The radial depth is the width of the cut's front."""

    diameter: Number
    teeth: Number
    feed_per_tooth: Number
    axial_depth: Number | None = None  # the cut's depth, or else the part's thickness, if absent
    milling: Literal["up", "down"]
    kt: Number  # tangential and radial force per area of chip, N/mm2
    kr: Number
    kte: Number | None = None  # tangential and radial force per length of edge, N/mm
    kre: Number | None = None
    ka: Number | None = None  # on a solid, the axial force per area of chip and per length of edge; positive lifts
    kae: Number | None = None
    angles: int = Field(default=24, strict=True, ge=4, le=360)  # solved in each tooth period


class CutSpec(Section):
    front: tuple[Pair, Pair]
    feed: Pair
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
            from surrofem.fem.spec.force_table import read_forces

            return read_forces(Path((info.context or {}).get("folder") or ".", forces), solid=SOLID.get())
        return forces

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
        return self.front, self.feed, self.steps, self.depth, self.clearance, self.cutter and self.cutter.diameter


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
    depth: float = np.inf  # how far down from the top of a solid it reaches, before the margin


def cut_at(cut: CutSpec, index: int, values: Values) -> tuple[Cut, list[Zone]]:
    """The cut numbered `index` from 1, and the zones that its cutter bars."""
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
    made = Cut(number(cut.front), number(cut.feed), steps, rows, cut.cutter.angles if cut.cutter else 1, depth)
    return made, [_cutter_zone(cut, made, index, number)] if cut.cutter or cut.clearance else []


def _cutter_zone(spec: CutSpec, cut: Cut, index: int, number: Callable[[Any], Any]) -> Zone:
    """All that a cutter passes over as its axis goes to the last front; the sweep, if its diameter is unknown."""
    name, clearance = f"the path of the cutter in cut {index}", number(spec.clearance) or 0.0
    if clearance < 0:
        raise InputError(f"simulator.cuts[{index}].clearance: must not be negative, not {clearance:g}.")
    (start, end), feed = np.array(cut.front), np.array(cut.feed)
    if spec.cutter is None or not feed.any():
        return Zone(name, tuple(map(tuple, (start, end, end + feed, start + feed))), clearance, cut.depth)
    forward, radius = feed / np.hypot(*feed), number(spec.cutter.diameter) / 2
    across = end - start - forward * ((end - start) @ forward)
    if not 0 < (depth := np.hypot(*across)) <= 2 * radius * (1 + 1e-9):
        raise InputError(f"simulator.cuts[{index}]: a cutter of diameter {2 * radius:g} cannot cut {depth:g} mm wide.")
    axis = start + across / depth * radius
    return Zone(name, (tuple(axis - radius * forward), tuple(axis + feed)), radius + clearance, cut.depth)
