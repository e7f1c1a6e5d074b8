"""Regions of a mesh as things to draw: outlines with their holes, and triangles."""

import numpy as np
from matplotlib.path import Path

from surrofem.fem.mesh.mesh import Mesh
from surrofem.fem.mesh.segments import cross

_CURVE = np.linspace(0, 1, 6, endpoint=False)  # where a quadratic side is sampled
_MOST_CELLS_IN_DETAIL = 20_000  # beyond this, a mid-side node is within a dot of its corners


def outline(mesh: Mesh, region: np.ndarray, nodes: np.ndarray | None = None) -> Path:
    """The border of the cells in the mask `region`. Holes run clockwise, so that filling leaves them empty.

    `nodes`, (nodes, 2) in mm, moves the mesh's nodes.
    """
    inside = np.append(region, False)[mesh.facet_cells]  # the neighbour -1 is outside
    border = np.flatnonzero(inside[:, 0] != inside[:, 1])
    facets, cells = mesh.facets[border], mesh.facet_cells[border][inside[border]]
    start = mesh.nodes[facets[:, 0]]
    backwards = cross(mesh.nodes[facets[:, -1]] - start, mesh.centres[cells] - start) < 0
    facets[backwards] = facets[backwards, ::-1]
    positions = mesh.nodes if nodes is None else nodes
    loops = [
        _corners(_curved(positions[loop]) if mesh.element.order == 2 else positions[loop]) for loop in _loops(facets)
    ]
    return Path.make_compound_path(*(Path(np.vstack([loop, loop[:1]]), closed=True) for loop in loops))


def triangles(mesh: Mesh, region: np.ndarray) -> np.ndarray:
    """Node numbers, (triangles, 3), that tile the cells in the mask `region`."""
    cells = mesh.cells[region]
    sides = mesh.element.corners
    corners, middles = cells[:, :sides], cells[:, sides:]
    if not middles.size or len(cells) > _MOST_CELLS_IN_DETAIL:
        return _fan(corners)
    return tiled(corners, middles)


def tiled(corners: np.ndarray, middles: np.ndarray) -> np.ndarray:
    """Triangles that tile second-order polygons: one at each corner of each, then fans over their middles."""
    tips = np.stack([np.roll(middles, 1, axis=1), corners, middles], axis=2)
    return np.vstack([tips.reshape(-1, 3), _fan(middles)])


def _fan(polygons: np.ndarray) -> np.ndarray:
    return np.vstack([polygons[:, [0, corner, corner + 1]] for corner in range(1, polygons.shape[1] - 1)])


def _loops(facets: np.ndarray) -> list[list[int]]:
    """Chain directed facets into closed loops of nodes."""
    leaving: dict[int, list[list[int]]] = {}
    for facet in facets.tolist():
        leaving.setdefault(facet[0], []).append(facet)
    loops = []
    for node in leaving:
        loop: list[int] = []
        while leaving[node]:
            *passed, node = leaving[node].pop()
            loop += passed
        if loop:
            loops.append(loop)
    return loops


def _curved(loop: np.ndarray) -> np.ndarray:
    """Points on the parabolas through a closed loop of corners and mid-side nodes, in turn."""
    start, middle, t = loop[::2, None], loop[1::2, None], _CURVE[:, None]
    end = np.roll(start, -1, axis=0)
    return (start + 4 * t * (1 - t) * (middle - start) + t * (2 * t - 1) * (end - start)).reshape(-1, 2)


def _corners(loop: np.ndarray) -> np.ndarray:
    """A closed loop without the points at which it runs straight on."""
    before, after = loop - np.roll(loop, 1, axis=0), np.roll(loop, -1, axis=0) - loop
    return loop[np.abs(cross(before, after)) > 1e-9 * (before * after).sum(axis=1)]
