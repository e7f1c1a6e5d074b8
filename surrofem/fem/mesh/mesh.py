"""A mesh with its element: the arrays that the rest of the solver works on."""

from functools import cached_property
from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from surrofem.fem.mesh.elements import ELEMENTS


class Mesh:
    """Nodes in mm, cells and facets (the cells' sides). In d dimensions, node n moves by the d unknowns from d x n on.

    `facets` lists each side's nodes as its first cell has them, and `facet_cells` its two cells, the second being -1 on
    the boundary. Places within `tolerance`, in mm, count as one place: it is at least the rounding error of the
    arithmetic, and more where coordinates were typed or saved.
    """

    def __init__(self, nodes: np.ndarray, cells: np.ndarray, element: str, tolerance: float = 0.0) -> None:
        self.element, self.nodes, self.cells = ELEMENTS[element], np.ascontiguousarray(nodes, dtype=float), cells
        self.dimension, sides = (
            self.element.dimension,
            cells[:, self.element.sides].reshape(-1, self.element.facet.nodes),
        )
        corners = sides[:, [0, -1]] if self.dimension == 2 else sides[:, : self.element.facet.corners]
        _, first, numbers = np.unique(_keys(corners), return_index=True, return_inverse=True)
        others = np.setdiff1d(np.arange(len(sides)), first, assume_unique=True)
        self.facets: np.ndarray = sides[first]
        self.facet_cells = np.column_stack([first // len(self.element.sides), np.full(len(first), -1)])
        self.facet_cells[numbers[others], 1] = others // len(self.element.sides)
        self.centres: np.ndarray = self.nodes[cells[:, : self.element.corners]].mean(axis=1)
        self.extent = float(np.ptp(self.nodes, axis=0).max())
        self.tolerance = max(tolerance, 1e-9 * self.extent + 1e-13 * float(np.abs(self.nodes).max()))

    @classmethod
    def joining(cls, corners: np.ndarray, points: np.ndarray, element: str, tolerance: float = 0.0) -> Self:
        """Of cells with these corner numbers, and nodes, (cells, nodes, axes) in mm. Adds missing mid-side nodes."""
        kind, cells = ELEMENTS[element], np.unique(corners, return_inverse=True)[1].reshape(corners.shape)
        if kind.order == 2:
            edges = np.unique(_keys(cells[:, kind.edges].reshape(-1, 2)), return_inverse=True)[1]
            cells = np.hstack([cells, cells.max() + 1 + edges.reshape(len(cells), -1)])
        if points.shape[1] < kind.nodes:
            points = np.hstack([points, points[:, kind.edges].mean(axis=2)])
        nodes = np.empty((cells.max() + 1, kind.dimension))
        nodes[cells] = points[:, : kind.nodes]
        return cls(nodes, cells, element, tolerance)

    @cached_property
    def boundary(self) -> np.ndarray:
        """The numbers of the facets with one cell."""
        return np.flatnonzero(self.facet_cells[:, 1] < 0)

    @cached_property
    def volumes(self) -> np.ndarray:
        """The volume, or area, that each integration point of each cell stands for, (cells, points)."""
        places, weights = self.element.rule
        return np.abs(np.linalg.det(self.jacobians(places))) * weights

    def jacobians(self, places: np.ndarray, cells: np.ndarray | slice = slice(None)) -> np.ndarray:
        """At places of the reference cell, (cells, places, reference axes, axes)."""
        points = self.nodes[self.cells[cells]]
        slopes = self.element.slopes(places).reshape(-1, self.element.nodes)
        return (slopes @ (points - points[:, :1])).reshape(len(points), len(places), self.dimension, self.dimension)

    def gradients(self, places: np.ndarray, cells: np.ndarray | slice = slice(None)) -> np.ndarray:
        """Of the shape functions, (cells, places, axes, nodes)."""
        return np.linalg.inv(self.jacobians(places, cells)) @ self.element.slopes(places)

    def live_nodes(self, live_cells: np.ndarray) -> np.ndarray:
        """Which nodes belong to at least one of the live cells."""
        live = np.zeros(len(self.nodes), dtype=bool)
        live[self.cells[live_cells]] = True
        return live

    def facets_along(self, segment: ArrayLike, floor: float = -np.inf) -> tuple[np.ndarray, np.ndarray]:
        """The facets that share some length with a straight segment in plan, in order along it; in a solid, above
        `floor`.

        Also returns the distances of each one's ends from the segment's first point, (facets, 2), nearer first.
        """
        start, end = np.asarray(segment, dtype=float)
        length = float(np.hypot(*(end - start)))
        tangent = (end - start) / length
        offsets = self.nodes[:, :2] - start
        on_line = np.abs(offsets @ [-tangent[1], tangent[0]]) <= self.tolerance
        on_line &= (self.nodes[:, 2:] >= floor - self.tolerance).all(axis=1)
        facets = np.flatnonzero(on_line[self.facets[:, 0]])
        facets = facets[on_line[self.facets[facets]].all(axis=1)]
        spans = np.sort(offsets[self.facets[facets]] @ tangent, axis=1)[:, [0, -1]]
        inside = np.flatnonzero((spans[:, 1] > self.tolerance) & (spans[:, 0] < length - self.tolerance))
        inside = inside[np.argsort(spans[inside, 0])]
        return facets[inside], spans[inside]

    def nearest_node(self, point: ArrayLike) -> int:
        return int(np.square(self.nodes - np.asarray(point)).sum(axis=1).argmin())


def _keys(corners: np.ndarray) -> np.ndarray:
    """One number for each edge or face, whichever way round its corners run. Three corners settle a face."""
    least = np.sort(corners, axis=1)[:, :3]
    return np.ravel_multi_index(tuple(least.T), (int(corners.max()) + 1,) * least.shape[1])
