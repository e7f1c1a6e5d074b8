"""A plane mesh with its element: the arrays that the rest of the solver works on."""

from functools import cached_property
from typing import NamedTuple

import numpy as np
import skfem
from numpy.typing import ArrayLike


class Element(NamedTuple):
    shape_functions: type[skfem.Element]
    order: int
    integration_order: int
    meshio_name: str
    calculix_name: str  # the plane-strain element
    corners: int
    default_cells: int  # about this many cover a part when no size is given

    @property
    def nodes(self) -> int:
        return self.corners * self.order


ELEMENTS = {
    "quad4": Element(skfem.ElementQuad1, 1, 3, "quad", "CPE4", 4, 4000),  # 2 x 2 Gauss points
    "quad8": Element(skfem.ElementQuadS2, 2, 5, "quad8", "CPE8", 4, 1000),  # 3 x 3
    "tri3": Element(skfem.ElementTriP1, 1, 2, "triangle", "CPE3", 3, 8000),
    "tri6": Element(skfem.ElementTriP2, 2, 2, "triangle6", "CPE6", 3, 1500),  # 3 points
}


class Mesh:
    """Nodes in mm, cells and facets (the cells' sides). Node n moves by the unknowns 2n (x) and 2n + 1 (y).

    `cells` lists corners anticlockwise, then mid-side nodes. `facets` lists each side's nodes from end to end,
    and `facet_cells` its two cells, the second being -1 on the boundary. Places within `tolerance`, in mm, count as
    one place: it is at least the rounding error of the arithmetic, and more where coordinates were typed or saved.
    """

    def __init__(self, shape: skfem.Mesh, element: str, tolerance: float = 0.0) -> None:
        self.element = ELEMENTS[element]
        self.basis = skfem.Basis(shape, self.element.shape_functions(), intorder=self.element.integration_order)
        self.nodes: np.ndarray = np.ascontiguousarray(self.basis.doflocs.T)
        self.cells: np.ndarray = np.ascontiguousarray(self.basis.element_dofs.T)
        first, last = self.basis.nodal_dofs[0][shape.facets]
        middle = self.basis.facet_dofs if self.element.order == 2 else ()
        self.facets: np.ndarray = np.column_stack([first, *middle, last])
        self.facet_cells: np.ndarray = shape.f2t.T
        self.centres: np.ndarray = shape.p[:, shape.t].mean(axis=1).T
        self.extent = float(np.ptp(self.nodes, axis=0).max())
        self.tolerance = max(tolerance, 1e-9 * self.extent + 1e-13 * float(np.abs(self.nodes).max()))

    @cached_property
    def boundary(self) -> np.ndarray:
        """The numbers of the facets with one cell."""
        return np.flatnonzero(self.facet_cells[:, 1] < 0)

    def live_nodes(self, live_cells: np.ndarray) -> np.ndarray:
        """Which nodes belong to at least one of the live cells."""
        live = np.zeros(len(self.nodes), dtype=bool)
        live[self.cells[live_cells]] = True
        return live

    def facets_along(self, segment: ArrayLike) -> tuple[np.ndarray, np.ndarray]:
        """The facets that share some length with a straight segment, in order along it.

        Also returns the distances of each one's ends from the segment's first point, (facets, 2), nearer first.
        """
        start, end = np.asarray(segment, dtype=float)
        length = float(np.hypot(*(end - start)))
        tangent = (end - start) / length
        offsets = self.nodes - start
        on_line = np.abs(offsets @ [-tangent[1], tangent[0]]) <= self.tolerance
        facets = np.flatnonzero(on_line[self.facets[:, 0]])
        facets = facets[on_line[self.facets[facets]].all(axis=1)]
        spans = np.sort(offsets[self.facets[facets][:, [0, -1]]] @ tangent, axis=1)
        inside = np.flatnonzero((spans[:, 1] > self.tolerance) & (spans[:, 0] < length - self.tolerance))
        inside = inside[np.argsort(spans[inside, 0])]
        return facets[inside], spans[inside]

    def nearest_node(self, point: ArrayLike) -> int:
        return int(np.square(self.nodes - np.asarray(point)).sum(axis=1).argmin())


def skfem_mesh(corners: np.ndarray, points: np.ndarray) -> skfem.Mesh:
    """The shape of cells with these corner numbers, (cells, 3 or 4), and nodes, (cells, nodes, 2) in mm."""
    count = corners.shape[1]
    used, numbers = np.unique(corners, return_inverse=True)
    cells, places = np.ascontiguousarray(numbers.reshape(corners.shape).T), np.empty((2, len(used)))
    places[:, cells] = points[:, :count].T
    straight = (skfem.MeshTri1 if count == 3 else skfem.MeshQuad1)(places, cells, sort_t=False)
    if points.shape[1] == count:
        return straight
    middles = np.empty((2, straight.nfacets))
    middles[:, straight.t2f] = points[:, count:].T
    if count == 3:
        return skfem.MeshTri2(np.hstack([places, middles]), cells, sort_t=False)
    # With this centre, the nine-node mapping is the eight-node one.
    centres = middles[:, straight.t2f].sum(axis=1) / 2 - places[:, cells].sum(axis=1) / 4
    return skfem.MeshQuad2(np.hstack([places, middles, centres]), cells)
