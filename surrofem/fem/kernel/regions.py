"""A tree of regions over the nodes, with which the largest displacement is found exactly without visiting them all.

Over a region, each influence field is a plane plus a remainder of tabulated size. A sum of fields is then at most
the summed plane's largest value at a corner of the region's box, plus the sum of |force| times remainder.

Unit loads bend a slender part far more than their sum does, which would leave large remainders. There, two shapes of
bending are taken out of the remainder too, and summed with their signs.
"""

import numpy as np

from surrofem.fem.lanes import WIDTH

_SLENDER = 6  # length over width


class Regions:
    """Region 0 is the whole part, and the eight children of region r are 8r + 1 to 8r + 8.

    `order` lists the nodes leaf by leaf, some twice so that all leaves have `leaf_size` of them.
    """

    def __init__(self, nodes: np.ndarray, subdivide: bool) -> None:
        self.depth, spans = int(subdivide), np.ptp(nodes, axis=0)
        self._bent = [int(spans.argmax())] if spans.max() > _SLENDER * spans.min() else []  # the long axis
        # The remainder; then, for x and for y, the plane's centre and two half-rises, and maybe the shapes of bending.
        self.terms = 7 + 4 * len(self._bent)
        # Small leaves are searched faster, but their bounds and padding take memory, which large meshes lack.
        while subdivide and len(nodes) / WIDTH ** (self.depth + 1) >= (5 if self.depth == 1 else 12):
            self.depth += 1
        leaves = WIDTH**self.depth
        self.parents = (leaves - 1) // (WIDTH - 1)
        self.leaf_size = WIDTH * -(-len(nodes) // (leaves * WIDTH))
        order = np.arange(leaves * self.leaf_size) * len(nodes) // (leaves * self.leaf_size)
        for halvings in range(3 * self.depth):  # each across the longer side
            groups = order.reshape(2**halvings, -1)
            points = nodes[groups]
            longer = np.ptp(points, axis=1).argmax(axis=1)
            keys = np.take_along_axis(points, longer[:, None, None], axis=2)[:, :, 0]
            order = np.take_along_axis(groups, keys.argsort(axis=1, kind="stable"), axis=1).ravel()
        self.order = order
        self.unknowns = 2 * order + [[0], [1]]
        self.places = np.empty(nodes.shape, dtype=np.int64)  # the reverse: where each unknown is among `unknowns`
        self.places.ravel()[self.unknowns.ravel()] = np.arange(self.unknowns.size)
        self._points = nodes[order]

    def planes(self, live: np.ndarray) -> list[tuple[np.ndarray, np.ndarray]]:
        """For each level: the shapes on each region's live nodes, and their least-squares inverse."""
        levels = []
        for level in range(1, self.depth + 1):
            points = self._points.reshape(WIDTH**level, -1, 2)
            present = live[self.order].reshape(WIDTH**level, -1, 1)
            low = np.where(present, points, points.max(axis=1, keepdims=True)).min(axis=1, keepdims=True)
            high = np.where(present, points, low).max(axis=1, keepdims=True)
            local = (2 * points - low - high) / np.where(high > low, high - low, 1)
            bending = [one for axis in self._bent for one in (local.prod(axis=2), 2 * local[..., axis] ** 2 - 1)]
            shapes = np.dstack([present, local, *bending]) * present
            inverse = shapes @ np.linalg.inv(shapes.mT @ shapes + 1e-9 * np.eye(shapes.shape[2]))
            levels.append((np.ascontiguousarray(shapes.mT), inverse))
        return levels


def bound_terms(fields: np.ndarray, planes: list[tuple[np.ndarray, np.ndarray]], out: np.ndarray) -> None:
    """Fill `out`, (fields, parents, terms, 8), for `fields` in leaf order, (fields, 2, nodes)."""
    count, parent = len(fields), 0
    for shapes, inverse in planes:
        values = fields.reshape(2 * count, len(shapes), -1).transpose(1, 0, 2)
        coefficients = values @ inverse
        squares = coefficients @ shapes
        squares -= values
        squares *= squares
        remainder = np.sqrt((squares[:, 0::2] + squares[:, 1::2]).max(axis=2, keepdims=True))
        terms = np.concatenate(
            [remainder, coefficients.reshape(len(shapes), count, 2, -1).mT.reshape(len(shapes), count, -1)], axis=2
        )
        parents = len(shapes) // WIDTH
        out[:, parent : parent + parents] = terms.reshape(parents, WIDTH, count, -1).transpose(2, 0, 3, 1)
        parent += parents
