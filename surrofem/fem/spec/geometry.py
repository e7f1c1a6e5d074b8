"""From a study's expressions to its geometry: what needs a mesh and factorisations of its own."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from surrofem.core.errors import InputError
from surrofem.core.expression import Values
from surrofem.fem.spec.channels import Channels
from surrofem.fem.spec.contacts import contact_at
from surrofem.fem.spec.cuts import Cut, Zone, cut_at
from surrofem.fem.spec.fixture import FixtureSpec
from surrofem.fem.spec.numbers import names_in, number_at, whole_at
from surrofem.fem.spec.paths import ToolPath

Loop = tuple[tuple[float, ...], ...]
"""Points (x, y), or (x, y, radius) where an arc leads to the next point. A positive radius turns anticlockwise."""


@dataclass(frozen=True)
class Geometry:
    """Everything that fixes the mesh and the stiffness, up to a factor. Layouts that share it share all set-up."""

    outline: Loop  # empty with a part or a mesh from a file
    holes: tuple[Loop, ...]
    pockets: tuple[tuple[Loop, float], ...]  # each with the z of its floor
    thickness: float | None  # of an extruded solid
    file: Any  # a `MeshFile`, or None
    cad: Any  # a `StepFile`, or None
    stock: tuple[tuple[float, ...], ...] | None  # around it: the lowest and highest corner
    poisson_ratio: float
    element: str
    size: float | None
    lines: tuple[tuple[float, ...], tuple[float, ...]] | None
    heights: tuple[float, ...] | None
    refine: int
    contacts: tuple[Any, ...]  # each a `ContactEdge` or a `ContactFace`
    cuts: tuple[Cut | ToolPath, ...]
    channels: Channels
    zones: tuple[Zone, ...]
    cut_loads: int  # see `FixtureSpec`


def geometry_factors(spec: FixtureSpec) -> set[str]:
    """The factors whose change needs a new mesh or a new factorisation."""
    mesh = spec.mesh
    shapes = [spec.part.outline, spec.part.holes, spec.part.poisson_ratio, mesh.size, mesh.x, mesh.y, mesh.refine]
    shapes += [spec.part.pockets, spec.part.stock, spec.part.thickness, mesh.z] if spec.dimension == 3 else []
    edges = [contact.shaping for contact in spec.contacts]
    cuts = [cut.shaping for cut in spec.cuts]
    return names_in((*shapes, *edges, *cuts, *spec.keep_out))


def geometry_at(spec: FixtureSpec, values: Values) -> Geometry:
    """The geometry for one value of each of the `geometry_factors`."""

    number = partial(number_at, values)
    poisson_ratio, size = number(spec.part.poisson_ratio), number(spec.mesh.size)
    if not -1 < poisson_ratio <= 0.5:
        raise InputError(f"simulator.part.poisson_ratio: must be above -1 and at most 0.5, not {poisson_ratio:g}.")
    if poisson_ratio > 0.499 and spec.dimension == 3:
        raise InputError("simulator.part.poisson_ratio: a solid needs one of at most 0.499.")
    if size is not None and size <= 0:
        raise InputError(f"simulator.mesh.size: must be positive, not {size:g}.")
    scatters = bool(spec.scatter and spec.scatter.position)
    contacts = [contact_at(contact, values, scatters) for contact in spec.contacts]
    cuts, zones = [], [Zone(f"the keep-out zone '{zone.name}'", number(zone.outline), 0.0) for zone in spec.keep_out]
    outline, holes, pockets = _loops(spec, number)
    floors = [number(pocket.floor) for pocket in spec.part.pockets]
    for index, cut in enumerate(spec.cuts, 1):
        made, swept = cut_at(cut, index, values, (outline, holes, pockets), floors)
        cuts.append(made)
        zones += swept
    lines = None if spec.mesh.x is None else number((spec.mesh.x, spec.mesh.y))
    refine = whole_at(values, spec.mesh.refine, "mesh.refine", 1000)
    if (stock := number(spec.part.stock)) and not np.less(*stock).all():
        raise InputError("simulator.part.stock: give its lowest corner [x, y, z] and then its highest.")
    return Geometry(
        outline=outline,
        holes=holes,
        pockets=tuple(zip(pockets, floors, strict=True)),
        thickness=number(spec.part.thickness) if spec.dimension == 3 and outline else None,
        file=spec.mesh.file,
        cad=spec.part.file,
        stock=stock,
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
    if spec.mesh.file is None and spec.part.file is None and not spec.part.outline:
        raise InputError(
            "simulator.part.outline: this is required, unless part.file names a STEP file or mesh.file a mesh."
        )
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
