"""From a geometry to its mesh."""

import numpy as np

from surrofem.core.errors import InputError, blame
from surrofem.fem.mesh.cells import least_unknowns, most_unknowns, too_large
from surrofem.fem.mesh.elements import ELEMENTS
from surrofem.fem.mesh.extrusion import extruded
from surrofem.fem.mesh.free_mesh import free_mesh
from surrofem.fem.mesh.grid import divisions, grid_mesh, subdivide
from surrofem.fem.mesh.mesh import Mesh
from surrofem.fem.mesh.outline import Shape, Side, is_rectilinear
from surrofem.fem.mesh.segments import distances, encloses, place
from surrofem.fem.mesh.step_file import step_mesh
from surrofem.fem.mesh.swept import PLAY, as_side, levels_of
from surrofem.fem.spec.cuts import Cut
from surrofem.fem.spec.geometry import Geometry
from surrofem.fem.spec.paths import ToolPath

_FOIL = 0.02  # mm: thinner than any wall or cut that is meant


def build_mesh(geometry: Geometry) -> Mesh:
    """The user's own mesh or CAD part; a grid, if its lines are given or all runs along x or y; or else one from gmsh.

    A solid is such a mesh, drawn up.
    """
    if geometry.file is not None:
        return geometry.file.mesh(geometry.refine)
    if geometry.cad is not None:
        return step_mesh(geometry)
    shape = Shape(geometry.outline, geometry.holes)
    if geometry.thickness is None:
        return _plan(geometry, shape, [], geometry.element, geometry.size)
    kind, top, refine = ELEMENTS[geometry.element], geometry.thickness, geometry.refine
    pockets = [Shape(loop, (), f"pockets[{number}]") for number, (loop, _) in enumerate(geometry.pockets, 1)]
    floors = np.array([floor for _, floor in geometry.pockets])
    for number in np.flatnonzero((floors < 0) | (floors >= top)).tolist():
        raise InputError(f"simulator.part.pockets[{number + 1}].floor: must be from 0 to below the thickness, {top:g}.")
    volume = max(
        shape.area * top
        - sum(min(one.area, shape.area) * (top - floor) for one, floor in zip(pockets, floors, strict=True)),
        shape.area * top / 4,
    )
    per_cube = 6 if kind.simplex else 1
    size = geometry.size or max(
        np.cbrt(volume * per_cube / kind.default_cells), np.sqrt(shape.area * per_cube / kind.default_cells)
    )

    def layered(size: float) -> tuple[float, tuple[Mesh, np.ndarray, np.ndarray] | None]:
        """The least number of unknowns; and if they fit, the plan, the layers' heights and each cell's top."""
        cubes = volume / (top if geometry.heights else min(size, top)) / size / size * refine**3
        if not geometry.lines and (unknowns := least_unknowns(kind, per_cube * cubes)) > most_unknowns():
            return unknowns, None
        walls = [side for pocket in pockets for side in pocket.loops[0]]
        plan = _plan(geometry, shape, walls, "tri6" if kind.simplex else "quad8", size)
        needed, cut_floors = np.array([0, top, *floors]), [np.array([top - cut.depth]) for cut in geometry.cuts]
        cut_floors += [np.array([z]) for cut in geometry.cuts if isinstance(cut, ToolPath) for z in cut.floors(top)]
        coarse, split = divisions(geometry.heights or size, needed, cut_floors, "z", plan.tolerance)
        tops = np.full(len(plan.cells), top)
        for number, (pocket, floor) in enumerate(zip(pockets, floors, strict=True), 1):
            if not (inside := encloses(pocket.polygons[0], plan.centres)).any():
                raise InputError(f"simulator.part.pockets[{number}]: it lies outside the part.")
            tops[inside] = np.minimum(tops[inside], floor)
        if not tops.any():
            raise InputError("simulator.part.pockets: they leave nothing of the part.")
        heights = subdivide(coarse, split * refine)
        heights = heights[(heights >= -plan.tolerance) & (heights <= top + plan.tolerance)]
        cells = np.searchsorted(heights, tops - plan.tolerance).sum() * (3 if kind.simplex else 1)
        unknowns = least_unknowns(kind, cells)
        return unknowns, (plan, heights, tops) if unknowns <= most_unknowns() else None

    unknowns, layers = layered(size)
    if layers:
        return extruded(*layers, geometry.element)
    # The count leaves out the surface's nodes, which in a thin wall are nearly as many again.
    count, size = unknowns, max(size, 1e-6 * shape.extent)
    while count > most_unknowns() / 2 and not geometry.lines and size < max(shape.extent, top):
        size = float(f"{size * np.clip(np.cbrt(count / most_unknowns()), 1.15, 10):.2g}")
        count = layered(size)[0]
    raise too_large(unknowns, size if count <= most_unknowns() else None)


def _plan(geometry: Geometry, shape: Shape, walls: list[Side], element: str, size: float | None) -> Mesh:
    """The plane mesh, which follows the cuts and the `walls` of pockets."""
    lines = [*walls, *(Side(start, end, 0.0) for cut in geometry.cuts for start, end in cut.lines())]
    loops, ends = (geometry.outline, *geometry.holes), [np.array(line[:2]) for line in lines]
    paths = [cut for cut in geometry.cuts if isinstance(cut, ToolPath)]
    square = all(map(is_rectilinear, (*loops, *(loop for loop, _ in geometry.pockets))))
    slanted = False
    for path in () if geometry.lines else paths:
        left = _new_walls(path, geometry.thickness or 1.0, shape, lines)
        slanted |= (
            bool(left) and not path.sides and not (path.flanks() and all(_suits_a_grid(one, path) for one in left))
        )
        lines += left
    if square and (geometry.lines is not None or (all(map(is_rectilinear, ends)) and not slanted)):
        for number, (loop, _) in enumerate(geometry.pockets if geometry.lines else (), 1):
            for key, given, needed in zip(
                "xy", geometry.lines or (), np.array([point[:2] for point in loop]).T, strict=True
            ):
                with blame(f"simulator.part.pockets[{number}]"):
                    divisions(given, needed.clip(given[0], given[-1]), [], key, shape.tolerance)
        ends += [flank for path in paths for flank in path.flanks()]
        return grid_mesh(loops, ends, element, geometry.lines or size, geometry.refine)
    if geometry.lines is not None:
        raise InputError("simulator.mesh: grid lines need edges along x or y, and no arcs; give size instead.")
    _refuse_near_misses(shape, geometry.cuts)
    return free_mesh(shape, lines, element, size, geometry.refine)


def _new_walls(path: ToolPath, top: float, shape: Shape, lines: list[Side]) -> list[Side]:
    """Those that a path leaves in the part, unless they run along one of its edges or of the `lines`."""
    if path.sides:
        return [as_side(*side) for side in path.sides]
    walls: list[Side] = []
    for level in levels_of(path, 0.0, top):
        known = [np.vstack([side.points(64 if side.turn else 1), side.end]) for side in (*lines, *walls)]
        known += [np.vstack([polygon, polygon[0]]) for polygon in shape.polygons]
        starts, ends = np.concatenate([one[:-1] for one in known]), np.concatenate([one[1:] for one in known])
        for side in (side for loop in level.loops for side in loop):
            points = side.points(64)
            points = points[np.logical_xor.reduce([encloses(polygon, points) for polygon in shape.polygons])]
            if (distances(points[:, None], starts, ends).min(axis=1) > PLAY * path.diameter).any():
                walls.append(side)
    return walls


def _suits_a_grid(wall: Side, path: ToolPath) -> bool:
    """Whether it runs along x or y, or is only the tool's own rounding of a corner or an end."""
    return wall.radius < 0.51 * path.diameter if wall.turn else is_rectilinear(np.array(wall[:2]))


def _refuse_near_misses(shape: Shape, cuts: tuple[Cut | ToolPath, ...]) -> None:
    """A cut along a slanted edge, typed with too few digits, would leave a foil of material standing."""
    for index, cut in enumerate(cuts, 1):
        for corner in (*cut.front_at(0), *cut.front_at(cut.steps)) if isinstance(cut, Cut) else ():
            if shape.tolerance < (gap := shape.gap(corner)) < min(_FOIL, 1e-3 * shape.extent):
                raise InputError(
                    f"simulator.cuts[{index}]: its corner at {place(corner)} misses the part's edge by {gap:.2g} mm; "
                    "give the outline, front and feed with more digits."
                )
