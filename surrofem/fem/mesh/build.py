"""From a geometry to its mesh."""

from surrofem.core.errors import InputError
from surrofem.fem.mesh.free_mesh import free_mesh
from surrofem.fem.mesh.grid import grid_mesh
from surrofem.fem.mesh.mesh import Mesh
from surrofem.fem.mesh.outline import Shape, is_rectilinear
from surrofem.fem.mesh.segments import place
from surrofem.fem.spec.geometry import Cut, Geometry

_FOIL = 0.02  # mm: thinner than any wall or cut that is meant


def build_mesh(geometry: Geometry) -> Mesh:
    """The user's own mesh; a grid, if its lines are given or all runs along x or y; or else one from gmsh."""
    element, size, refine = geometry.element, geometry.size, geometry.refine
    if geometry.file is not None:
        return geometry.file.cells.split(refine).mesh(element, geometry.file.tolerance)
    shape = Shape(geometry.outline, geometry.holes)
    lines = [line for cut in geometry.cuts for line in cut.lines()]
    loops = (geometry.outline, *geometry.holes)
    if all(map(is_rectilinear, loops)) and (geometry.lines is not None or all(map(is_rectilinear, lines))):
        return grid_mesh(loops, lines, element, geometry.lines or size, refine)
    if geometry.lines is not None:
        raise InputError("simulator.mesh: grid lines need edges along x or y, and no arcs; give size instead.")
    _refuse_near_misses(shape, geometry.cuts)
    return free_mesh(shape, lines, element, size, refine)


def _refuse_near_misses(shape: Shape, cuts: tuple[Cut, ...]) -> None:
    """A cut along a slanted edge, typed with too few digits, would leave a foil of material standing."""
    for index, cut in enumerate(cuts, 1):
        for corner in (*cut.front_at(0), *cut.front_at(cut.steps)):
            if shape.tolerance < (gap := shape.gap(corner)) < min(_FOIL, 1e-3 * shape.extent):
                raise InputError(
                    f"simulator.cuts[{index}]: its corner at {place(corner)} misses the part's edge by {gap:.2g} mm; "
                    "give the outline, front and feed with more digits."
                )
