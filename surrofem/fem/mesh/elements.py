"""The reference elements: nodes, shape functions and integration rules, in any dimension."""

from dataclasses import dataclass
from functools import cached_property
from itertools import product

import numpy as np

_SQUARE = ((0, 0), (1, 0), (1, 1), (0, 1))
# By dimension and number of corners: the corners, the edges and the sides. Sides run anticlockwise, seen from outside.
_CELLS = {
    (1, 2): (((0,), (1,)), "01", ""),
    (2, 3): (((0, 0), (1, 0), (0, 1)), "01 12 20", "01 12 20"),
    (2, 4): (_SQUARE, "01 12 23 30", "01 12 23 30"),
    (3, 4): (((0, 0, 0), (1, 0, 0), (0, 1, 0), (0, 0, 1)), "01 12 20 03 13 23", "021 013 123 203"),
    (3, 8): (
        tuple((*corner, z) for z in (0, 1) for corner in _SQUARE),
        "01 12 23 30 45 56 67 74 04 15 26 37",
        "0321 4567 0154 1265 2376 3047",
    ),
}


@dataclass(frozen=True)
class Element:
    """Nodes are in CalculiX and VTK: the corners, then the middles of the edges. A line's run end to end."""

    dimension: int
    corners: int
    order: int
    meshio_name: str = ""
    calculix_name: str = ""  # in the plane, that of the plane-strain element
    default_cells: int = 0  # about this many cover a part when no size is given

    @property
    def nodes(self) -> int:
        return len(self.places)

    @property
    def simplex(self) -> bool:
        return self.corners == self.dimension + 1

    @cached_property
    def edges(self) -> np.ndarray:
        """The corners of each edge, (edges, 2)."""
        return self._listed(1)

    @cached_property
    def places(self) -> np.ndarray:
        """Of the nodes, (nodes, dimension), between 0 and 1."""
        corners = np.array(_CELLS[self.dimension, self.corners][0], dtype=float)
        places = np.vstack([corners, corners[self.edges].mean(axis=1)]) if self.order == 2 else corners
        return np.sort(places, axis=0) if self.dimension == 1 else places

    @cached_property
    def facet(self) -> "Element":
        """The element of a side."""
        return Element(self.dimension - 1, self._listed(2).shape[1], self.order)

    @cached_property
    def sides(self) -> np.ndarray:
        """The nodes of each side, in the order of `facet`."""
        linear = Element(self.dimension - 1, self.facet.corners, 1).values(self.facet.places)
        places = linear @ self.places[self._listed(2)]
        return np.abs(places[:, :, None] - self.places).sum(axis=3).argmin(axis=2)

    @cached_property
    def powers(self) -> np.ndarray:
        """Of the monomials that the shape functions are made of, (nodes, dimension)."""
        every = np.array(list(product(range(self.order + 1), repeat=self.dimension)))
        return every[every.sum(axis=1) <= self.order if self.simplex else (every == 2).sum(axis=1) <= 1]

    @cached_property
    def coefficients(self) -> np.ndarray:
        """Of each monomial in each shape function, (nodes, nodes)."""
        return np.linalg.inv((self.places[:, None] ** self.powers).prod(axis=2)).round(9)

    def values(self, places: np.ndarray) -> np.ndarray:
        """The shape functions at places of the reference cell, (places, nodes)."""
        return (places[:, None] ** self.powers).prod(axis=2) @ self.coefficients

    def slopes(self, places: np.ndarray) -> np.ndarray:
        """Their derivatives, (places, dimension, nodes)."""
        lowered = np.maximum(self.powers - np.eye(self.dimension, dtype=int)[:, None], 0)
        return ((places[:, None, None] ** lowered).prod(axis=3) * self.powers.T) @ self.coefficients

    def gauss(self, count: int) -> tuple[np.ndarray, np.ndarray]:
        """Places and weights of a rule with `count` points along each axis. A simplex is a collapsed cube."""
        roots, weights = np.polynomial.legendre.leggauss(count)
        places = np.array(list(product((roots + 1) / 2, repeat=self.dimension)))
        weights = np.array(list(product(weights / 2, repeat=self.dimension))).prod(axis=1)
        for axis in range(1, self.dimension if self.simplex else 0):
            left = 1 - places[:, :axis].sum(axis=1)
            places[:, axis], weights = places[:, axis] * left, weights * left
        return places, weights

    @cached_property
    def rule(self) -> tuple[np.ndarray, np.ndarray]:
        """Full integration of the stiffness, as in CalculiX."""
        if not self.simplex:
            return self.gauss(self.order + 1)
        count, inset = self.corners, (1 - 1 / np.sqrt(self.dimension + 2)) / self.corners
        return inset + (1 - count * inset) * self.places[:count], np.full(count, self.gauss(2)[1].sum() / count)

    def _listed(self, which: int) -> np.ndarray:
        return np.array([[*map(int, word)] for word in str(_CELLS[self.dimension, self.corners][which]).split()])


ELEMENTS = {
    "quad4": Element(2, 4, 1, "quad", "CPE4", 4000),
    "quad8": Element(2, 4, 2, "quad8", "CPE8", 1000),
    "tri3": Element(2, 3, 1, "triangle", "CPE3", 8000),
    "tri6": Element(2, 3, 2, "triangle6", "CPE6", 1500),
    "hex20": Element(3, 8, 2, "hexahedron20", "C3D20", 1500),
    "tet10": Element(3, 4, 2, "tetra10", "C3D10", 6000),
}
