"""Bare tetrahedra or hexahedra from a file: their orientation, their soundness, and splitting them."""

from itertools import permutations
from typing import NamedTuple

import numpy as np
from scipy.spatial import KDTree

from surrofem.fem.mesh.cells import least_unknowns, most_unknowns, too_large
from surrofem.fem.mesh.elements import ELEMENTS, Element
from surrofem.fem.mesh.mesh import Mesh


class SolidCells(NamedTuple):
    corners: np.ndarray  # (cells, 4 or 8): numbers that cells with a common corner share
    points: np.ndarray  # (cells, 10 or 20, 3), mm: the corners, then the mid-side nodes

    @classmethod
    def of(cls, corners: np.ndarray, points: np.ndarray) -> "SolidCells":
        """From cells of either order, and of either hand."""
        kind = Element(3, corners.shape[1], 2)
        if points.shape[1] < kind.nodes:
            points = np.hstack([points, points[:, kind.edges].mean(axis=2)])
        backwards = np.linalg.det(kind.slopes(kind.places.mean(axis=0)[None]) @ (points - points[:, :1])) < 0
        mirror = np.abs(kind.places[:, None, [1, 0, 2]] - kind.places).sum(axis=2).argmin(axis=1)
        return cls(
            np.where(backwards[:, None], corners[:, mirror[: kind.corners]], corners),
            np.where(backwards[:, None, None], points[:, mirror], points),
        )

    @property
    def element(self) -> str:
        return "tet10" if self.corners.shape[1] == 4 else "hex20"

    def soundness(self) -> np.ndarray:
        """Positive unless a cell is folded or flat at its corners' chords, or at an integration point."""
        kind, offsets = ELEMENTS[self.element], self.points - self.points[:, :1]
        linear = Element(3, kind.corners, 1)
        slopes = [*kind.slopes(kind.rule[0]), *linear.slopes(linear.places)]
        jacobians = np.array([np.linalg.det(one @ offsets[:, : one.shape[1]]) for one in slopes])
        return jacobians.min(axis=0) - 1e-9 * np.abs(offsets).max(axis=(1, 2)) ** 3

    def directed_sides(self) -> np.ndarray:
        """A number for each face of each cell, which also tells which way round its corners run, (cells, faces)."""
        kind = ELEMENTS[self.element]
        faces = self.corners[:, kind.sides[:, : kind.facet.corners]]
        around = (faces.argmin(axis=2)[..., None] + [0, 1, -1]) % kind.facet.corners
        return _numbered(np.take_along_axis(faces, around, axis=2))

    def split(self, times: int) -> "SolidCells":
        """Each cell as `times` cubed cells, which together keep its shape, curved faces included."""
        kind, count = ELEMENTS[self.element], len(self.corners) * times**3
        if (unknowns := least_unknowns(kind, count)) > most_unknowns():
            raise too_large(unknowns)
        if times == 1:
            return self
        tips = _lattice(kind, times) / times
        # A place is known by the corners that it lies between, and their weights.
        places, children = np.unique(tips.reshape(-1, 3), axis=0, return_inverse=True)
        weights = np.rint(Element(3, kind.corners, 1).values(places) * times**3).astype(np.int64)
        numbers = _numbered(np.sort((self.corners[:, None] * (times**3 + 1) + weights) * (weights > 0), axis=2))
        values = kind.values(np.hstack([tips, tips[:, kind.edges].mean(axis=2)]).reshape(-1, 3))
        points = self.points[:, :1] + values @ (self.points - self.points[:, :1])
        return self.of(numbers[:, children].reshape(count, -1), points.reshape(count, -1, 3))

    def mesh(self, element: str, tolerance: float) -> Mesh:
        return Mesh.joining(self.corners, self.points, element, tolerance)


def touching(mesh: Mesh) -> np.ndarray:
    """The middles of the boundary's facets that have another cell right outside them, (facets, 3)."""
    linear = Element(3, mesh.element.corners, 1)
    rims = mesh.nodes[mesh.facets[mesh.boundary, : linear.facet.corners]]
    middles, outward = rims.mean(axis=1), np.cross(rims[:, 2] - rims[:, 0], rims[:, -1] - rims[:, 1])
    outside = middles + mesh.tolerance * outward / np.linalg.norm(outward, axis=1, keepdims=True)
    tips = mesh.nodes[mesh.cells[:, : linear.corners]]
    near = KDTree(outside).query_ball_point(mesh.centres, np.linalg.norm(tips - mesh.centres[:, None], axis=2).max(1))
    cell, facet = np.repeat(np.arange(len(near)), [*map(len, near)]), np.concatenate(near).astype(int)
    boxed = ((outside[facet] > tips.min(axis=1)[cell]) & (outside[facet] < tips.max(axis=1)[cell])).all(axis=1)
    facet, offsets = facet[boxed], tips[cell[boxed]] - outside[facet[boxed], None]
    places = np.tile(linear.places.mean(axis=0), (len(facet), 1))
    for _ in range(1 if linear.simplex else 6):  # Newton's method, kept within the cell
        step = linear.values(places)[:, None] @ offsets @ np.linalg.inv(linear.slopes(places) @ offsets)
        places = (places - step[:, 0]).clip(0, 1)
        places /= np.maximum(places.sum(axis=1, keepdims=True), 1) if linear.simplex else 1
    misses = np.linalg.norm(linear.values(places)[:, None] @ offsets, axis=(1, 2))
    return middles[facet[misses < mesh.tolerance / 100]]


def _numbered(rows: np.ndarray) -> np.ndarray:
    """One number for each distinct row along the last axis."""
    flat = rows.reshape(-1, rows.shape[-1])
    order, numbers = np.lexsort(flat.T), np.zeros(len(flat), dtype=np.int64)
    numbers[order[1:]] = np.diff(flat[order], axis=0).any(axis=1).cumsum()
    return numbers.reshape(rows.shape[:-1])


def _lattice(kind: Element, times: int) -> np.ndarray:
    """The corners of the small cells in a reference cell of side `times`, (cells, corners, 3)."""
    cubes = np.indices((times,) * 3).reshape(3, -1).T[:, None]
    if not kind.simplex:
        return cubes + kind.places[: kind.corners]
    # After Freudenthal: each cube holds six tetrahedra, and those with x > y > z fill a large one.
    small = np.concatenate([cubes + np.tri(4, 3, -1)[:, order] for order in permutations(range(3))])
    return -np.diff(small[(np.diff(small.sum(axis=1)) < 0).all(axis=1)], append=0)
