"""From a study's expressions to its geometry: what needs a mesh and factorisations of its own."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from surrofem.core.errors import InputError
from surrofem.core.expression import Expression, Values
from surrofem.core.schema import Section
from surrofem.fem.spec.channels import Channels
from surrofem.fem.spec.fixture import CutSpec, FixtureSpec

MAX_STEPS = 2000
LEAST_STEPS = 8  # of a cut that gives none, before `settled_simulator` has chosen


Loop = tuple[tuple[float, ...], ...]
"""Points (x, y), or (x, y, radius) where an arc leads to the next point. A positive radius turns anticlockwise."""

Point = tuple[float, float]
Segment = tuple[Point, Point]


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
class ContactEdge:
    """Where a contact may sit. `reach` is the stretch of the edge that a contact which never moves covers."""

    name: str
    edge: Segment
    reach: tuple[float, float] | None


@dataclass(frozen=True)
class ContactFace:
    """A contact on a solid, whose point decides its face."""

    name: str
    round: bool
    fixed: bool  # whether it is the same in every layout


@dataclass(frozen=True)
class Zone:
    """A polygon, widened by `margin`, that pads must keep out of."""

    name: str
    outline: tuple[Point, ...]
    margin: float
    depth: float = np.inf  # how far down from the top of a solid it reaches, before the margin


@dataclass(frozen=True)
class Geometry:
    """Everything that fixes the mesh and the stiffness, up to a factor. Layouts that share it share all set-up."""

    outline: Loop  # empty with a mesh from a file
    holes: tuple[Loop, ...]
    pockets: tuple[tuple[Loop, float], ...]  # each with the z of its floor
    thickness: float | None  # of an extruded solid
    file: Any  # a `MeshFile`, or None
    poisson_ratio: float
    element: str
    size: float | None
    lines: tuple[tuple[float, ...], tuple[float, ...]] | None
    heights: tuple[float, ...] | None
    refine: int
    contacts: tuple[Any, ...]  # each a `ContactEdge` or a `ContactFace`
    cuts: tuple[Cut, ...]
    channels: Channels
    zones: tuple[Zone, ...]
    cut_loads: int  # see `FixtureSpec`


def geometry_factors(spec: FixtureSpec) -> set[str]:
    """The factors whose change needs a new mesh or a new factorisation."""
    mesh = spec.mesh
    shapes = [spec.part.outline, spec.part.holes, spec.part.poisson_ratio, mesh.size, mesh.x, mesh.y, mesh.refine]
    shapes += [spec.part.pockets, spec.part.thickness, mesh.z] if spec.dimension == 3 else []
    edges = [contact.edge for contact in spec.contacts]
    cuts = [
        (cut.front, cut.feed, cut.steps, cut.depth, cut.clearance, cut.cutter and cut.cutter.diameter)
        for cut in spec.cuts
    ]
    return names_in((*shapes, *edges, *cuts, *spec.keep_out))


def names_in(nested: Any) -> set[str]:
    """The factors that the expressions in some sections and lists use."""
    if isinstance(nested, Expression):
        return nested.names
    items = vars(nested).values() if isinstance(nested, Section) else nested if isinstance(nested, list | tuple) else ()
    return set().union(*map(names_in, items))


def geometry_at(spec: FixtureSpec, values: Values) -> Geometry:
    """The geometry for one value of each of the `geometry_factors`."""

    def number(nested: Any) -> Any:
        if not isinstance(nested, Expression):
            return None if nested is None else tuple(map(number, nested))
        if not np.isfinite(value := float(nested(values))):
            raise InputError(f"simulator: '{nested.text}' is not a finite number.")
        return value

    def whole(expression: Expression, key: str, most: int) -> int:
        value = number(expression)
        if value != round(value) or not 1 <= value <= most:
            raise InputError(f"simulator.{key}: must be a whole number from 1 to {most}, not {value:g}.")
        return round(value)

    poisson_ratio, size = number(spec.part.poisson_ratio), number(spec.mesh.size)
    if not -1 < poisson_ratio <= 0.5:
        raise InputError(f"simulator.part.poisson_ratio: must be above -1 and at most 0.5, not {poisson_ratio:g}.")
    if poisson_ratio > 0.499 and spec.dimension == 3:
        raise InputError("simulator.part.poisson_ratio: a solid needs one of at most 0.499.")
    if size is not None and size <= 0:
        raise InputError(f"simulator.mesh.size: must be positive, not {size:g}.")
    contacts: list[ContactEdge | ContactFace] = []
    for contact in spec.contacts:
        fixed = not names_in((contact.at, contact.extent)) and not (spec.scatter and spec.scatter.position)
        if contact.edge is None:
            contacts.append(ContactFace(contact.name, contact.size is None, fixed))
        else:
            at, width = number((contact.at, contact.width)) if fixed else (0, 0)
            reach = (at - width / 2, at + width / 2) if fixed else None
            contacts.append(ContactEdge(contact.name, number(contact.edge), reach))
    cuts, zones = [], [Zone(f"the keep-out zone '{zone.name}'", number(zone.outline), 0.0) for zone in spec.keep_out]
    for index, cut in enumerate(spec.cuts, 1):
        rows = len(cut.forces or [cut.force])
        steps = whole(cut.steps or Expression(rows if cut.forces else LEAST_STEPS), f"cuts[{index}].steps", MAX_STEPS)
        if cut.forces and rows not in (steps, steps + 1):
            raise InputError(
                f"simulator.cuts[{index}].forces: it has {rows} rows; give one for each of the {steps} steps, "
                "and optionally one more for the exit."
            )
        if (depth := number(cut.depth) if cut.depth else np.inf) <= 0:
            raise InputError(f"simulator.cuts[{index}].depth: must be positive, not {depth:g}.")
        cuts.append(
            Cut(number(cut.front), number(cut.feed), steps, rows, cut.cutter.angles if cut.cutter else 1, depth)
        )
        if cut.cutter or cut.clearance:
            zones.append(_cutter_zone(cut, cuts[-1], index, number))
    lines = None if spec.mesh.x is None else number((spec.mesh.x, spec.mesh.y))
    refine = whole(spec.mesh.refine, "mesh.refine", 1000)
    outline, holes, pockets = _loops(spec, number)
    return Geometry(
        outline=outline,
        holes=holes,
        pockets=tuple(zip(pockets, (number(pocket.floor) for pocket in spec.part.pockets), strict=True)),
        thickness=number(spec.part.thickness) if spec.dimension == 3 and outline else None,
        file=spec.mesh.file,
        poisson_ratio=poisson_ratio,
        element=spec.element,
        size=size,
        lines=lines,
        heights=number(spec.mesh.z),
        refine=refine,
        contacts=tuple(contacts),
        cuts=tuple(cuts),
        channels=Channels.of(spec),
        zones=tuple(zones),
        cut_loads=spec.cut_loads,
    )


def _loops(spec: FixtureSpec, number: Callable[[Any], Any]) -> tuple[Loop, tuple[Loop, ...], tuple[Loop, ...]]:
    """The outline, the holes and the pockets."""
    if spec.mesh.file is not None and (spec.part.outline or spec.part.holes or spec.part.pockets):
        raise InputError("simulator.part: mesh.file gives the part its shape, so leave out outline, holes and pockets.")
    if spec.mesh.file is None and not spec.part.outline:
        raise InputError("simulator.part.outline: this is required, unless mesh.file names a mesh.")
    outline = number(spec.part.outline)

    def loops(key: str) -> Iterator[Loop]:
        for index, hole in enumerate(getattr(spec.part, key), 1):
            if (diameter := number(hole.diameter)) is not None and diameter <= 0:
                raise InputError(f"simulator.part.{key}[{index}].diameter: must be positive, not {diameter:g}.")
            yield number(hole.outline) or circle(number(hole.centre), diameter, outline)

    return outline, tuple(loops("holes")), tuple(loops("pockets"))


def circle(centre: Sequence[float], diameter: float, outline: Loop) -> Loop:
    """Four arcs, set square to the outline's first side so that they turn with the part."""
    heading = np.angle(complex(*outline[1][:2]) - complex(*outline[0][:2]))
    points = complex(*centre) + diameter / 2 * np.exp(1j * heading) * np.array([1, 1j, -1, -1j])
    return tuple((point.real, point.imag, diameter / 2) for point in points.tolist())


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
