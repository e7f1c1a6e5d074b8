"""Meshing any outline with gmsh, so that the cells' sides follow every step of every cut."""

import os
import threading
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import partial
from typing import Any

import numpy as np

from surrofem.core.errors import InputError, SurrofemError, require
from surrofem.fem.mesh.cells import Cells, check_count
from surrofem.fem.mesh.elements import ELEMENTS
from surrofem.fem.mesh.mesh import Mesh
from surrofem.fem.mesh.outline import Shape, Side
from surrofem.fem.mesh.segments import place

MAX_FREE_CELLS = 250_000  # from gmsh itself; `refine` may multiply them
_SPAN = 100.0  # the part's extent in gmsh's units, whatever it is in mm
_GROWTH = 0.3  # of the cells' size with their distance from a hole or a corner
_ARC_ANGLES = {True: np.pi / 16, False: np.pi / 12}  # the most that one side spans of a concave and a convex arc
_ATTEMPTS = 5
_LOCK = threading.Lock()  # gmsh has one state for the whole process

Spot = tuple[float, np.ndarray]  # the size of the cells at a place, and the place, in mm


def free_mesh(shape: Shape, lines: Sequence[Side], element: str, size: float | None, refine: int) -> Mesh:
    """A mesh whose facets follow `lines`, as far as these are inside the shape."""
    kind = ELEMENTS[element]
    quads, cell_area = kind.corners == 4, 1.0 if kind.corners == 4 else np.sqrt(3) / 4
    size = min(size or np.sqrt(shape.area / (kind.default_cells * cell_area)), shape.extent)
    if shape.area > MAX_FREE_CELLS * cell_area * size * size:
        least = np.sqrt(shape.area / (MAX_FREE_CELLS * cell_area))
        raise InputError(f"simulator.mesh.size: the limit of {MAX_FREE_CELLS:,} cells needs {least:.2g} mm or more.")
    check_count(shape.area / (cell_area * size**2) * refine**2 / 2)

    return _onto_arcs(_sound_cells(shape, lines, size, quads).split(refine), shape).mesh(element, shape.tolerance)


def _sound_cells(shape: Shape, lines: Sequence[Side], size: float, quads: bool) -> Cells:
    """Where a wall is so thin that a curved side folds its cell, mesh again with smaller cells there."""
    spots, merge = list(_fine_spots(shape, size)), quads
    for _ in range(_ATTEMPTS):
        cells = _generate(shape, lines, size, spots, quads, merge)
        if not len(folded := cells.points[cells.soundness() <= 0]):
            return cells
        spots += [(np.linalg.norm(cell - cell[0], axis=1).max() / 4, cell.mean(axis=0)) for cell in folded]
        merge = False
    raise InputError(
        f"simulator.mesh: a cell near {place(folded[0].mean(axis=0))} is folded, where the part or a step of a cut "
        "is very thin; widen that place."
    )


def _fine_spots(shape: Shape, size: float) -> Iterator[Spot]:
    for arc, concave in shape.arcs():
        if (fine := min(arc.radius * _ARC_ANGLES[concave], size / 2 if concave else size)) < size:
            pieces = int(arc.radius * abs(arc.turn) / fine + 1.001)
            yield from ((fine, point) for point in (*arc.points(pieces), arc.end))
    yield from ((size / 4, corner) for corner in shape.inside_corners())


class _Frame:
    """Coordinates tied to the outline's first side, so that a moved, turned or scaled part gets the same mesh."""

    def __init__(self, shape: Shape) -> None:
        first = shape.loops[0][0]
        x, y = (first.end - first.start) / np.hypot(*(first.end - first.start))
        self._origin, self._axes = first.start, np.array([[x, -y], [y, x]])
        self._scale = _SPAN / np.ptp([(side.start - first.start) @ self._axes for side in shape.loops[0]], axis=0).max()

    def inward(self, points: np.ndarray) -> np.ndarray:
        return np.round((points - self._origin) @ self._axes * self._scale, 9) + 0.0

    def outward(self, points: np.ndarray) -> np.ndarray:
        return points / self._scale @ self._axes.T + self._origin

    def length(self, length: float) -> float:
        return float(f"{length * self._scale:.3g}")


def _generate(shape: Shape, lines: Sequence[Side], size: float, spots: list[Spot], quads: bool, merge: bool) -> Cells:
    """Second-order cells. Quads come from splitting larger triangles, which with `merge` are first joined in pairs."""
    frame = _Frame(shape)
    coarser = (2 if merge else 2.6) if quads else 1
    options = {
        "General.Terminal": 0,
        "General.NumThreads": 1,
        "General.AbortOnError": 2,
        "Geometry.OCCParallel": 0,
        "Geometry.ToleranceBoolean": frame.length(shape.tolerance),
        "Mesh.Algorithm": 6,
        "Mesh.RandomSeed": 1,
        "Mesh.Smoothing": 3,
        "Mesh.MeshSizeFactor": coarser,
        "Mesh.MeshSizeMin": 0,
        "Mesh.MeshSizeMax": frame.length(size),
        "Mesh.MeshSizeFromCurvature": 0,
        "Mesh.MeshSizeExtendFromBoundary": 0,
        "Mesh.MinimumCirclePoints": 7,
        "Mesh.RecombineAll": int(merge),
        "Mesh.RecombinationAlgorithm": 0,  # the default, Blossom, gives other meshes from one call to the next
        "Mesh.RecombineOptimizeTopology": 0,
        "Mesh.RecombineMinimumQuality": 0.3,
        "Mesh.SubdivisionAlgorithm": int(quads),
        "Mesh.ElementOrder": 1,
        "Mesh.SecondOrderLinear": 0,
        "Mesh.SecondOrderIncomplete": 1,
        "Mesh.HighOrderOptimize": 0,
    }
    with gmsh_model(options, "a part with round holes, arcs, or slanted edges or cuts") as model:
        _draw(model.occ, shape, lines, frame)
        _grade(model, spots, size, frame)
        _open_lenses(model, coarser * frame.length(size))
        model.mesh.generate(2)
        model.mesh.setOrder(2)
        tags, coordinates, _ = model.mesh.getNodes()
        kinds, _, connections = model.mesh.getElements(2)
    if list(kinds) != [16 if quads else 9]:  # gmsh's numbers for quad8 and tri6
        raise InputError("simulator.part: gmsh could not mesh it; look for very thin places.")
    nodes = np.zeros((int(tags.max()) + 1, 2))
    nodes[tags] = frame.outward(coordinates.reshape(-1, 3)[:, :2])
    cells = connections[0].astype(np.int64).reshape(-1, 8 if quads else 6)
    return Cells(cells[:, : cells.shape[1] // 2], nodes[cells]).anticlockwise()


@contextmanager
def gmsh_model(options: Mapping[str, float | str], purpose: str) -> Iterator[Any]:
    """An empty gmsh model. A caller's own use of gmsh, and its handler for Ctrl-C, are left as they were."""
    try:
        gmsh = require("gmsh", "gmsh", purpose)
    except OSError as error:
        raise SurrofemError(f"gmsh is installed, but lacks a system library ({error}); see docs/meshes.md.") from None
    with _LOCK:
        if not (shared := gmsh.isInitialized()):
            _start(gmsh)
        option, current = gmsh.option, gmsh.model.getCurrent()
        before = {
            name: (option.getString if isinstance(value, str) else option.getNumber)(name)
            for name, value in options.items()
        }

        def apply(values: Mapping[str, float | str]) -> None:
            for name, value in values.items():
                (option.setString if isinstance(value, str) else option.setNumber)(name, value)

        try:
            apply(options)
            gmsh.model.add("surrofem")
            yield gmsh.model
        except Exception as error:
            if type(error) is not Exception:  # gmsh raises the bare class
                raise
            raise InputError(f"simulator.part: gmsh could not mesh it ({error}).") from None
        finally:
            if shared:
                gmsh.model.remove()
                gmsh.model.setCurrent(current)
                apply(before)
            else:
                gmsh.finalize()


def _start(gmsh: Any) -> None:
    """gmsh starts PETSc, which would reset SIGHUP, SIGTERM and SIGPIPE, and so end a campaign under `nohup`."""
    given = os.environ.get("PETSC_OPTIONS")
    os.environ["PETSC_OPTIONS"] = f"{given or ''} -no_signal_handler"
    try:
        gmsh.initialize(readConfigFiles=False, interruptible=False)
    finally:  # the user's own solvers may use PETSc too
        del os.environ["PETSC_OPTIONS"]
        os.environ.update({} if given is None else {"PETSC_OPTIONS": given})


def _draw(occ: Any, shape: Shape, lines: Sequence[Side], frame: _Frame) -> None:
    def point(where: np.ndarray) -> int:
        return occ.addPoint(*frame.inward(where), 0)

    face = occ.addPlaneSurface([draw_loop(occ, sides, point) for sides in shape.loops])
    if lines := [line for line in lines if np.hypot(*(line.end - line.start)) > shape.tolerance]:
        occ.fragment([(2, face)], [(1, _curve(occ, point, one, point(one.start), point(one.end))) for one in lines])
    occ.synchronize()


def draw_loop(occ: Any, sides: Sequence[Side], point: Callable[[np.ndarray], int]) -> int:
    """`point` draws a place in plan."""
    corners = [point(side.start) for side in sides]
    return occ.addCurveLoop(list(map(partial(_curve, occ, point), sides, corners, [*corners[1:], corners[0]])))


def _curve(occ: Any, point: Callable[[np.ndarray], int], side: Side, start: int, end: int) -> int:
    if not side.turn:
        return occ.addLine(start, end)
    return occ.addCircleArc(start, point(side.points(2)[1]), end, center=False)


def _grade(model: Any, spots: list[Spot], size: float, frame: _Frame) -> None:
    """Smaller cells at the spots, growing with the distance from them."""
    places: dict[float, list[np.ndarray]] = defaultdict(list)
    for fine, point in spots:
        places[frame.length(min(fine, size))].append(point)
    if not places:
        return
    points = {fine: [model.occ.addPoint(*frame.inward(one), 0) for one in group] for fine, group in places.items()}
    model.occ.synchronize()
    field, coarse, ramps = model.mesh.field, frame.length(size), []
    for fine, tags in points.items():
        distance, ramp = field.add("Distance"), field.add("Threshold")
        field.setNumbers(distance, "PointsList", tags)
        ends = {"SizeMin": fine, "SizeMax": coarse, "DistMin": fine / 2, "DistMax": fine + (coarse - fine) / _GROWTH}
        for name, value in {"InField": distance, **ends}.items():
            field.setNumber(ramp, name, value)
        ramps.append(ramp)
    least = field.add("Min")
    field.setNumbers(least, "FieldsList", ramps)
    field.setAsBackgroundMesh(least)


def _open_lenses(model: Any, size: float) -> None:
    """Where a cut nicks an edge, two short curves join the same points. As one side each, they would coincide."""
    joining = defaultdict(list)
    for curve in model.getEntities(1):
        joining[frozenset(model.getAdjacencies(*curve)[1])].append((model.occ.getMass(*curve), curve[1]))
    for curves in joining.values():
        if len(curves) > 1 and max(curves)[0] < 1.5 * size:
            model.mesh.setTransfiniteCurve(max(curves)[1], 4)


def _onto_arcs(cells: Cells, shape: Shape) -> Cells:
    """Move the boundary nodes that splitting left on a parabola onto the arc that it stands for."""
    count, sides = cells.corners.shape[1], cells.sides()
    cell, side = np.nonzero(np.bincount(sides.ravel())[sides] == 1)
    nodes = np.column_stack([side, (side + 1) % count, side + count])
    rim = cells.points[cell[:, None], nodes]
    for arc, _ in shape.arcs():
        offsets = (rim - arc.centre) @ [1, 1j]
        middle = complex(*(arc.points(2)[1] - arc.centre))
        near = np.abs(np.abs(offsets) - arc.radius) < 1e-4 * min(arc.radius, shape.extent)
        on_arc = near.all(axis=1) & (np.abs(np.angle(offsets[:, 2] / middle)) < abs(arc.turn) / 2)
        moved = offsets[on_arc] * arc.radius / np.abs(offsets[on_arc])
        rim[on_arc] = arc.centre + np.stack([moved.real, moved.imag], axis=2)
    corners = cells.corner_points()
    corners[cells.corners[cell[:, None], nodes[:, :2]]] = rim[:, :2]
    points = np.concatenate([corners[cells.corners], cells.points[:, count:]], axis=1)
    points[cell, nodes[:, 2]] = rim[:, 2]
    return Cells(cells.corners, points)
