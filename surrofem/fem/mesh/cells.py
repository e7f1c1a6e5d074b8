"""Bare cells, as a mesher or a file gives them: their orientation, their soundness, and splitting them."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import psutil

from surrofem.core.errors import InputError
from surrofem.fem.mesh.elements import ELEMENTS, Element
from surrofem.fem.mesh.mesh import Mesh
from surrofem.fem.mesh.segments import cross

MAX_CELLS = 1_000_000
_BYTES_FOR_HALF_A_MILLION = 12e9  # unknowns of a bulky solid
_TIPS = {3: np.array([[0, 0], [1, 0], [0, 1]]), 4: np.array([[0, 0], [1, 0], [1, 1], [0, 1]])}  # of reference cells


class Cells(NamedTuple):
    corners: np.ndarray  # (cells, 3 or 4): numbers that cells with a common corner share
    points: np.ndarray  # (cells, nodes, 2), mm: the corners, then any mid-side nodes

    @property
    def element(self) -> str:
        return f"{'tri' if self.corners.shape[1] == 3 else 'quad'}{self.points.shape[1]}"

    def anticlockwise(self) -> "Cells":
        count, nodes = self.corners.shape[1], self.points.shape[1]
        offsets = self.points[:, :count] - self.points[:, :1]
        backwards = cross(offsets, np.roll(offsets, -1, axis=1)).sum(axis=1) < 0
        mirror = [0, *range(count - 1, 0, -1), *range(nodes - 1, count - 1, -1)]
        return Cells(
            np.where(backwards[:, None], self.corners[:, mirror[:count]], self.corners),
            np.where(backwards[:, None, None], self.points[:, mirror], self.points),
        )

    def soundness(self) -> np.ndarray:
        """Each cell's least Jacobian over its largest: 1 if it is undistorted, 0 or less if it is folded or flat."""
        places, _ = _lattice(self.corners.shape[1], 4)
        slopes = ELEMENTS[self.element].slopes(places / 4)
        offsets = self.points - self.points[:, :1]
        jacobians = cross(slopes[:, 0] @ offsets, slopes[:, 1] @ offsets)
        floor = 1e-9 * np.square(offsets).max(axis=(1, 2)) + np.finfo(float).tiny
        return (jacobians.min(axis=1) - floor) / (np.abs(jacobians).max(axis=1) + floor)

    def split(self, times: int) -> "Cells":
        """Each cell as `times` squared cells, which together keep its shape, curved sides included."""
        check_count(len(self.corners) * times**2)
        if times == 1:
            return self
        count = self.corners.shape[1]
        places, children = _lattice(count, times)
        numbers = self._numbers(places, times)[:, children].reshape(-1, count)
        return Cells(numbers, self.children(places[children] / times))

    def children(self, local: np.ndarray) -> np.ndarray:
        """The `points` of smaller cells in each cell, given their corners on the reference cell, (children, n, 2)."""
        if self.points.shape[1] > self.corners.shape[1]:
            local = np.concatenate([local, (local + np.roll(local, -1, axis=1)) / 2], axis=1)
        values = ELEMENTS[self.element].values(local.reshape(-1, 2))
        return (self.points[:, :1] + values @ (self.points - self.points[:, :1])).reshape(-1, *local.shape[1:])

    def corner_points(self) -> np.ndarray:
        """The place of each corner number, (numbers, 2)."""
        places = np.zeros((self.corners.max() + 1, 2))
        places[self.corners] = self.points[:, : self.corners.shape[1]]
        return places

    def sides(self) -> np.ndarray:
        """A number for each side of each cell, the same in two cells that share it, (cells, 3 or 4)."""
        corners = self.corners.astype(np.int64)
        following = np.roll(corners, -1, axis=1)
        keys = np.minimum(corners, following) * (corners.max() + 1) + np.maximum(corners, following)
        return np.unique(keys, return_inverse=True)[1].reshape(corners.shape)

    def directed_sides(self) -> np.ndarray:
        """Likewise, but different in two cells that run along a side in opposite directions."""
        return 2 * self.sides() + (self.corners < np.roll(self.corners, -1, axis=1))

    def mesh(self, element: str, tolerance: float) -> Mesh:
        """The mesh. A first-order `element` leaves the mid-side nodes out."""
        return Mesh.joining(self.corners, self.points, element, tolerance)

    def _numbers(self, places: np.ndarray, times: int) -> np.ndarray:
        """A number for each lattice place of each cell, shared along common sides, (cells, places)."""
        sides, first = self.sides(), int(self.corners.max()) + 1
        numbers = np.arange(len(sides) * len(places)).reshape(len(sides), -1) + first + sides.size * times
        tips = times * _TIPS[sides.shape[1]]
        for side, (tip, following) in enumerate(zip(tips, np.roll(tips, -1, axis=0), strict=True)):
            on_side = np.flatnonzero(cross(following - tip, places - tip) == 0)
            steps = np.abs(places[on_side] - tip).max(axis=1)
            rising = self.corners[:, [side]] < self.corners[:, [(side + 1) % len(tips)]]
            numbers[:, on_side] = first + sides[:, [side]] * times + np.where(rising, steps, times - steps)
        numbers[:, (places == tips[:, None]).all(axis=2).argmax(axis=1)] = self.corners
        return numbers


def quartered(blocks: Sequence[Cells]) -> Cells:
    """Triangles and quads of one order as quads alone: each cell is cut from its centre to the middles of its sides."""
    first = max(int(block.corners.max()) for block in blocks) + 1
    corners, points, centre = [], [], first * (first + 1)
    for block in blocks:
        count, numbers = block.corners.shape[1], block.corners.astype(np.int64)
        following = np.roll(numbers, -1, axis=1)
        middles = first * (1 + np.minimum(numbers, following)) + np.maximum(numbers, following)
        centres = np.broadcast_to(centre + np.arange(len(numbers))[:, None], numbers.shape)
        corners.append(np.stack([numbers, middles, centres, np.roll(middles, 1, axis=1)], axis=2).reshape(-1, 4))
        tips = _TIPS[count]
        halves = (tips + np.roll(tips, -1, axis=0)) / 2
        local = np.stack([tips, halves, 0 * tips + tips.mean(axis=0), np.roll(halves, 1, axis=0)], axis=1)
        points.append(block.children(local))
        centre += len(numbers)
    return Cells(np.unique(np.concatenate(corners), return_inverse=True)[1].reshape(-1, 4), np.concatenate(points))


def check_count(cells: float) -> None:
    if cells > MAX_CELLS:
        count = f"{cells:,.0f}" if cells < 1e15 else "countless"
        raise InputError(f"simulator.mesh: the mesh would have {count} cells, and the limit is {MAX_CELLS:,}.")


def least_unknowns(element: Element, cells: float) -> float:
    """Of a solid: a hexahedron has four nodes to itself or more, and six tetrahedra have eight."""
    return cells * (4 if element.simplex else 12)


def most_unknowns() -> float:
    """Of a solid whose factorisation fits in this machine's memory, which grows with their power 4/3."""
    return 500_000 * (psutil.virtual_memory().total / _BYTES_FOR_HALF_A_MILLION) ** 0.75


def too_large(unknowns: float, fitting: float | None = None) -> InputError:
    """`fitting` is a size of cells with which the solid would fit."""
    cure = f"give size = {fitting:g} or more" if fitting else "use fewer cells"
    return InputError(
        f"simulator.mesh: it would have {min(unknowns, 1e15):,.0f} unknowns or more, and about {most_unknowns():,.0f} "
        f"fit in this machine's {psutil.virtual_memory().total / 2**30:.0f} GB; {cure}."
    )


def _lattice(corners: int, times: int) -> tuple[np.ndarray, np.ndarray]:
    """Whole-number places on a reference cell of side `times`, (places, 2), and the small cells between them."""
    places = np.indices((times + 1, times + 1)).reshape(2, -1).T
    squares = np.flatnonzero((places < times).all(axis=1))[:, None] + [0, times + 1, times + 2, 1]
    if corners == 4:
        return places, squares
    inside = places.sum(axis=1) <= times
    triangles = squares[:, [[0, 1, 3], [1, 2, 3]]].reshape(-1, 3)
    return places[inside], (inside.cumsum() - 1)[triangles[inside[triangles].all(axis=1)]]
