"""Meshing an outline whose edges are parallel to the axes, on a grid of lines."""

from collections.abc import Sequence

import numpy as np
import skfem

from surrofem.core.errors import InputError
from surrofem.fem.mesh.cells import check_count
from surrofem.fem.mesh.mesh import ELEMENTS, Mesh
from surrofem.fem.spec.geometry import Loop

Spacing = float | tuple[tuple[float, ...], tuple[float, ...]] | None


def grid_mesh(loops: Sequence[Loop], cuts: Sequence[np.ndarray], element: str, spacing: Spacing, refine: int) -> Mesh:
    """The cells of a grid that lie inside the first loop and outside the others.

    `spacing` is the lines along x and y, or the longest side of a grid that is fitted to the `cuts`, each (2, 2).
    """
    polygons = [np.array([point[:2] for point in loop]) for loop in loops]
    corners, kind = np.concatenate(polygons), ELEMENTS[element]
    tolerance, halves = 1e-9 * np.ptp(corners, axis=0).max(), 2 if kind.corners == 3 else 1
    lines, splits = [], []
    for axis in (0, 1):
        if isinstance(spacing, tuple):
            coarse = _given_lines(spacing[axis], corners[:, axis], "xy"[axis], tolerance)
            split = np.ones(len(coarse) - 1)
        else:
            coarse = _fitted_lines(corners[:, axis], [cut[:, axis] for cut in cuts], tolerance)
            size = spacing or np.sqrt(np.ptp(corners, axis=0).prod() * halves / kind.default_cells)
            split = np.ceil(np.diff(coarse) / size * (1 - 1e-9))
        lines.append(coarse)
        splits.append(split * refine)
    check_count(float(splits[0].sum()) * float(splits[1].sum()) * halves)
    x, y = (_subdivide(coarse, split.astype(int)) for coarse, split in zip(lines, splits, strict=True))
    places, cells = _cells_inside(x, y, polygons)
    if kind.corners == 4:
        return Mesh(skfem.MeshQuad(places, cells), element)
    return Mesh(skfem.MeshTri(places, np.hstack([cells[:3], cells[[0, 2, 3]]]), sort_t=False), element)


def _fitted_lines(corners: np.ndarray, fronts: list[np.ndarray], tolerance: float) -> np.ndarray:
    lines = np.sort(np.concatenate([corners, *fronts]).clip(corners.min(), corners.max()))
    return lines[np.diff(lines, prepend=-np.inf) > tolerance]


def _given_lines(given: tuple[float, ...], corners: np.ndarray, key: str, tolerance: float) -> np.ndarray:
    lines = np.array(given)
    if len(lines) < 2 or (np.diff(lines) <= tolerance).any():
        raise InputError(f"simulator.mesh.{key}: give two or more grid lines, in increasing order.")
    for corner in np.unique(corners):
        if np.abs(lines - corner).min() > tolerance:
            raise InputError(f"simulator.mesh.{key}: the outline has a corner at {key} = {corner:g}; add a line there.")
    return lines


def _subdivide(lines: np.ndarray, splits: np.ndarray) -> np.ndarray:
    return np.interp(np.arange(splits.sum() + 1), np.cumsum([0, *splits]), lines)


def _cells_inside(x: np.ndarray, y: np.ndarray, polygons: list[np.ndarray]) -> tuple[np.ndarray, np.ndarray]:
    """The corners' places, (2, corners), and the rectangles with an odd number of edges to their right, (4, cells)."""
    centre_x, centre_y = (x[1:] + x[:-1]) / 2, (y[1:] + y[:-1]) / 2
    inside = np.zeros((len(centre_x), len(centre_y)), dtype=bool)
    for polygon in polygons:
        for (x0, y0), (_, y1) in zip(polygon, np.roll(polygon, -1, axis=0), strict=True):
            first, last = np.searchsorted(centre_y, sorted((y0, y1)))
            inside[: np.searchsorted(centre_x, x0), first:last] ^= True
    column, row = np.nonzero(inside)
    corner = column * len(y) + row
    cells = np.array([corner, corner + len(y), corner + len(y) + 1, corner + 1])
    used, cells = np.unique(cells, return_inverse=True)
    return np.array([x[used // len(y)], y[used % len(y)]]), cells.reshape(4, -1)
