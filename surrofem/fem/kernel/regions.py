"""A tree of regions over the nodes, with which the largest displacement is found exactly without visiting them all.

Over a region, each influence field is a plane plus a remainder of tabulated size. A sum of fields is then at most
the summed plane's largest value at a corner of the region's box, plus the sum of |force| times remainder.

Unit loads bend a slender part far more than their sum does, which would leave large remainders. There, two shapes of
bending are taken out of the remainder too, and summed with their signs.
"""

import numpy as np

from surrofem.fem.kernel.table import Fields
from surrofem.fem.lanes import WIDTH, compiled, fill, load, maximum, root, store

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

    def planes(self, live: np.ndarray) -> np.ndarray:
        """The shapes on each region's live nodes, and their least-squares inverse: (2, levels, nodes, shapes)."""
        levels = np.empty((2, self.depth, len(self.order), self.terms // 2))
        for level in range(self.depth):
            points = self._points.reshape(WIDTH ** (level + 1), -1, 2)
            present = live[self.order].reshape(len(points), -1, 1)
            low = np.where(present, points, points.max(axis=1, keepdims=True)).min(axis=1, keepdims=True)
            high = np.where(present, points, low).max(axis=1, keepdims=True)
            local = (2 * points - low - high) / np.where(high > low, high - low, 1)
            bending = [one for axis in self._bent for one in (local.prod(axis=2), 2 * local[..., axis] ** 2 - 1)]
            shapes = np.dstack([present, local, *bending]) * present
            inverse = shapes @ np.linalg.inv(shapes.mT @ shapes + 1e-9 * np.eye(shapes.shape[2]))
            levels[:, level] = np.reshape([shapes, inverse], levels[:, level].shape)
        return levels


@compiled
def tabulate(
    fields: np.ndarray,
    unknowns: np.ndarray,
    planes: np.ndarray,
    table: Fields,
    start_row: int,
    rows: int,
    lanes: np.ndarray,
    terms: np.ndarray,
) -> None:
    """Fill some rows of the `table` from the columns of `fields`, which has spare ones up to a multiple of eight.

    `unknowns`, (2, nodes), are its rows in leaf order. `lanes`, (2, nodes, 8), and `terms`, (terms, 8), are scratch.
    """
    nodes, shapes = unknowns.shape[1], planes.shape[3]
    values, bounds, leaf_size = table.values, table.bounds, table.values.shape[3]
    for first in range(0, rows, WIDTH):
        count, row = min(WIDTH, rows - first), start_row + first
        for axis in range(2):
            for node in range(nodes):
                store(lanes, (axis, node), load(fields, (unknowns[axis, node], first)))
        for leaf in range(len(values)):
            for lane in range(count):
                for axis in range(2):
                    for node in range(np.uint64(leaf_size)):
                        values[leaf, row + lane, axis, node] = lanes[axis, np.uint64(leaf * leaf_size) + node, lane]
        region, size = 0, nodes
        for level in range(planes.shape[1]):
            size //= WIDTH
            for start in range(0, nodes, size):
                for shape in range(shapes):
                    x = y = fill(0.0)
                    for node in range(np.uint64(start), np.uint64(start + size)):
                        x += planes[1, level, node, shape] * load(lanes, (0, node))
                        y += planes[1, level, node, shape] * load(lanes, (1, node))
                    store(terms, (1 + 2 * shape,), x)
                    store(terms, (2 + 2 * shape,), y)
                squares = fill(0.0)
                for node in range(np.uint64(start), np.uint64(start + size)):
                    x, y = load(lanes, (0, node)), load(lanes, (1, node))
                    for shape in range(shapes):
                        x -= planes[0, level, node, shape] * load(terms, (1 + 2 * shape,))
                        y -= planes[0, level, node, shape] * load(terms, (2 + 2 * shape,))
                    squares = maximum(squares, x * x + y * y)
                store(terms, (0,), root(squares))
                for lane in range(count):
                    for term in range(len(terms)):
                        bounds[region // WIDTH, row + lane, term, region % WIDTH] = terms[term, lane]
                region += 1
