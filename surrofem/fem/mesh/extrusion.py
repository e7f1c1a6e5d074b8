"""A solid mesh from a plane one, drawn up through layers."""

from collections.abc import Sequence

import numpy as np

from surrofem.fem.mesh.elements import ELEMENTS, Element
from surrofem.fem.mesh.mesh import Mesh

# A prism's corners are 0 to 2 below and 3 to 5 above, each in rising number, so that neighbours' diagonals agree.
_TETRAHEDRA = np.array([[0, 1, 2, 5], [0, 1, 5, 4], [0, 4, 5, 3]])


def extruded(plan: Mesh, heights: np.ndarray, floors: Sequence[float] | np.ndarray, element: str) -> Mesh:
    """Layers between `heights` on each cell of the second-order `plan`, up to that cell's entry of `floors`."""
    kind, count = ELEMENTS[element], plan.element.corners
    cell, layer = np.nonzero((heights[:-1] + heights[1:]) / 2 < np.asarray(floors)[:, None])
    if kind.simplex:
        rising = plan.cells[cell, :count].argsort(axis=1)
        corner, level = rising[:, _TETRAHEDRA % 3].reshape(-1, 4), np.tile(_TETRAHEDRA // 3, (len(cell), 1))
        mirrored = np.repeat((rising[:, 1] - rising[:, 0]) % 3 == 2, 3)
        for array in (corner, level):
            array[mirrored] = array[mirrored][:, [1, 0, 2, 3]]
        cell, layer = cell.repeat(3), layer.repeat(3)
    else:
        level, corner = (np.tile(part, (len(cell), 1)) for part in np.divmod(np.arange(8), 4))
    numbers = np.take_along_axis(plan.cells[cell], corner, axis=1) * len(heights) + layer[:, None] + level
    ends = np.vstack([np.arange(kind.corners).repeat(2).reshape(-1, 2), kind.edges])  # of each node
    below = np.take_along_axis(
        plan.cells[cell], _between(plan.element)[corner[:, ends[:, 0]], corner[:, ends[:, 1]]], axis=1
    )
    z = heights[layer[:, None] + level][:, ends].mean(axis=2)
    return Mesh.joining(numbers, np.dstack([plan.nodes[below], z]), element, plan.tolerance)


def _between(element: Element) -> np.ndarray:
    """The node that lies midway between two corners of one edge; for a corner and itself, that corner."""
    table = np.diag(np.arange(element.corners))
    table[tuple(element.edges.T)] = table[tuple(element.edges.T[::-1])] = np.arange(element.corners, element.nodes)
    return table
