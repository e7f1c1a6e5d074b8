"""The surface of some cells of a solid, and its picture from one direction, with a depth buffer."""

from typing import NamedTuple

import numpy as np

from surrofem.core.compiling import compiler
from surrofem.fem.contact.faces import skin_of
from surrofem.fem.mesh.mesh import Mesh
from surrofem.report.drawing.shapes import tiled

compiled = compiler()
_BORDER = 4  # pixels round a picture
_SHARP = np.cos(np.radians(55))
_DASH = 16  # pixels from one dash of a hidden line to the next
_LIGHT = np.array([-0.25, 0.65, 0.72])  # to the right, up, and towards the eye


class View(NamedTuple):
    """A parallel projection on to a sheet. The rows of `axes` point right, up and at the eye."""

    name: str
    axes: np.ndarray
    shift: np.ndarray  # (3,), mm on the sheet
    scale: float = 1.0

    @property
    def oblique(self) -> bool:
        return bool(np.count_nonzero(self.axes) > 3)

    def __call__(self, points: np.ndarray) -> np.ndarray:
        """Places on the sheet, and heights above it."""
        return points @ self.axes.T * self.scale + self.shift


class Surface:
    """Triangles that run anticlockwise seen from outside, and the sides that two of them share."""

    def __init__(self, mesh: Mesh, region: np.ndarray) -> None:
        inside, corners = np.append(region, False)[mesh.facet_cells], mesh.element.facet.corners
        border = inside[:, 0] != inside[:, 1]
        facets, of_second = mesh.facets[border], inside[border, 1]
        facets[of_second] = facets[of_second][
            :, [0, *range(corners - 1, 0, -1), *range(2 * corners - 1, corners - 1, -1)]
        ]
        self.triangles = tiled(facets[:, :corners], facets[:, corners:])
        face = skin_of(mesh, facets, np.ones(len(facets), dtype=bool)).face
        faces = np.concatenate([face.repeat(corners), np.tile(face, corners - 2)])
        sides = np.sort(self.triangles[:, [[0, 1], [1, 2], [2, 0]]].reshape(-1, 2), axis=1)
        order = np.lexsort(sides.T)
        self.sides, self.neighbours = sides[order[::2]], order.reshape(-1, 2) // 3
        normals = _normals(mesh.nodes, self.triangles)[self.neighbours]
        self.creases = (np.diff(faces[self.neighbours])[:, 0] != 0) | (normals.prod(axis=1).sum(axis=1) < _SHARP)


class Raster:
    """A surface in a view, with its nodes at `nodes`. Rows of pixels run upwards; a pixel is `pixel` mm wide."""

    def __init__(self, surface: Surface, view: View, nodes: np.ndarray, pixel: float, values: np.ndarray) -> None:
        placed = view(nodes) / pixel
        used = placed[surface.sides.ravel(), :2]
        self._corner = np.append(np.floor(used.min(axis=0)) - _BORDER, 0)
        size = np.ceil(used.max(axis=0) - self._corner[:2]).astype(int) + _BORDER
        self._surface, self._pixel, self._points = surface, pixel, placed - self._corner
        self.extent = tuple(((self._corner[:2, None] + size[:, None] * [0, 1] - 0.5) * pixel).ravel())
        normals = _normals(self._points, surface.triangles)
        self._facing = normals[:, 2] > 1e-6
        self._depth = np.full(size[::-1], -np.inf)
        self.light, self.values = np.zeros((2, *self._depth.shape), dtype=np.float32)
        seen = np.ascontiguousarray(surface.triangles[self._facing], dtype=np.int64)
        light = np.clip(normals[self._facing] @ _LIGHT, 0, 1)
        _fill(self._points, seen, light, np.asarray(values, dtype=float), self._depth, self.light, self.values)
        self.covered = np.isfinite(self._depth)

    def shows(self, placed: np.ndarray) -> np.ndarray:
        """Whether the surface leaves each of some points in sight. They are as the view gives them."""
        return self._clear(placed / self._pixel - self._corner)

    def edges(self) -> tuple[tuple[np.ndarray, ...], tuple[np.ndarray, ...]]:
        """Rows and columns of the pixels on creases and silhouettes: those in sight, and dashes on those hidden."""
        facing = self._facing[self._surface.neighbours]
        start, end = self._points[self._surface.sides[self._surface.creases | (facing[:, 0] != facing[:, 1])].T]
        run = np.abs(end - start)[:, :2]
        counts = np.ceil(run.max(axis=1)).astype(int) + 1
        side = np.arange(len(counts)).repeat(counts)
        share = (np.arange(len(side)) - (counts.cumsum() - counts)[side] + 0.5) / counts[side]
        points = start[side] + share[:, None] * (end - start)[side]
        clear, pixels = self._clear(points), points[:, 1::-1].round().astype(int)
        dash = points[np.arange(len(side)), run.argmax(axis=1)[side]] % _DASH < 0.6 * _DASH
        return tuple(pixels[clear].T), tuple(pixels[~clear & dash].T)

    def _clear(self, points: np.ndarray) -> np.ndarray:
        around = points[:, None, 1::-1].round().astype(int) + np.array([[0, 0], [-1, 0], [1, 0], [0, -1], [0, 1]])
        rows, columns = np.clip(around, 0, np.array(self._depth.shape) - 1).T
        return points[:, 2] + 1.5 >= self._depth[rows, columns].min(axis=0)


def _normals(nodes: np.ndarray, triangles: np.ndarray) -> np.ndarray:
    first, second, third = nodes[triangles.T]
    normals = np.cross(second - first, third - first)
    return normals / np.maximum(np.linalg.norm(normals, axis=1, keepdims=True), 1e-300)


@compiled
def _fill(
    points: np.ndarray,
    triangles: np.ndarray,
    lights: np.ndarray,
    values: np.ndarray,
    depth: np.ndarray,
    light: np.ndarray,
    shown: np.ndarray,
) -> None:
    """At each pixel, the depth, light and interpolated value of the nearest triangle."""
    for index in range(len(triangles)):
        a, b, c = triangles[index, 0], triangles[index, 1], triangles[index, 2]
        x, y = points[a, 0], points[a, 1]
        xb, yb, xc, yc = points[b, 0] - x, points[b, 1] - y, points[c, 0] - x, points[c, 1] - y
        inverse = 1 / (xb * yc - xc * yb)
        for row in range(int(y + min(0.0, yb, yc)), int(y + max(0.0, yb, yc)) + 1):
            for column in range(int(x + min(0.0, xb, xc)), int(x + max(0.0, xb, xc)) + 1):
                s, t = ((column - x) * yc - (row - y) * xc) * inverse, ((row - y) * xb - (column - x) * yb) * inverse
                height = (1 - s - t) * points[a, 2] + s * points[b, 2] + t * points[c, 2]
                if min(s, t, 1 - s - t) > -1e-9 and height > depth[row, column]:
                    depth[row, column], light[row, column] = height, lights[index]
                    shown[row, column] = (1 - s - t) * values[a] + s * values[b] + t * values[c]
