"""Meshing an outline whose edges are parallel to the axes, on a grid of lines."""

from collections.abc import Sequence

import numpy as np

from surrofem.core.errors import InputError
from surrofem.fem.mesh.cells import check_count
from surrofem.fem.mesh.elements import ELEMENTS
from surrofem.fem.mesh.mesh import Mesh
from surrofem.fem.spec.geometry import Loop

Spacing = float | tuple[tuple[float, ...], tuple[float, ...]] | None


def grid_mesh(loops: Sequence[Loop], cuts: Sequence[np.ndarray], element: str, spacing: Spacing, refine: int) -> Mesh:
    """The cells of a grid that lie inside the first loop and outside the others.

    `spacing` is the lines along x and y, or the longest side of a grid that is fitted to the `cuts`, each (2, 2).
    """
    polygons = [np.array([point[:2] for point in loop]) for loop in loops]
    corners, kind = np.concatenate(polygons), ELEMENTS[element]
    tolerance, halves = 1e-9 * np.ptp(corners, axis=0).max(), 2 if kind.corners == 3 else 1
    size = np.sqrt(np.ptp(corners, axis=0).prod() * halves / kind.default_cells)
    axes = [
        divisions(
            spacing[axis] if isinstance(spacing, tuple) else spacing or size,
            corners[:, axis],
            [cut[:, axis] for cut in cuts],
            key,
            tolerance,
        )
        for axis, key in enumerate("xy")
    ]
    check_count(float(axes[0][1].sum()) * float(axes[1][1].sum()) * halves * refine**2)
    x, y = (subdivide(coarse, split * refine) for coarse, split in axes)
    places, cells = _cells_inside(x, y, polygons)
    corners = cells if kind.corners == 4 else np.vstack([cells[:, :3], cells[:, [0, 2, 3]]])
    return Mesh.joining(corners, places[corners], element)


def divisions(
    spacing: float | tuple[float, ...], corners: np.ndarray, fronts: list[np.ndarray], key: str, tolerance: float
) -> tuple[np.ndarray, np.ndarray]:
    """The lines along one axis that are given, or that `corners` and `fronts` need; and each gap's number of cells."""
    if isinstance(spacing, tuple):
        return _given_lines(spacing, corners, key, tolerance), np.ones(len(spacing) - 1)
    lines = _fitted_lines(corners, fronts, tolerance)
    return lines, np.ceil(np.diff(lines) / spacing * (1 - 1e-9))


def _fitted_lines(corners: np.ndarray, fronts: list[np.ndarray], tolerance: float) -> np.ndarray:
    lines = np.sort(np.concatenate([corners, *fronts]).clip(corners.min(), corners.max()))
    return lines[np.diff(lines, prepend=-np.inf) > tolerance]


def _given_lines(given: tuple[float, ...], corners: np.ndarray, key: str, tolerance: float) -> np.ndarray:
    lines = np.array(given)
    if len(lines) < 2 or (np.diff(lines) <= tolerance).any():
        raise InputError(f"simulator.mesh.{key}: give two or more grid lines, in increasing order.")
    for corner in np.unique(corners):
        if np.abs(lines - corner).min() > tolerance:
            raise InputError(f"simulator.mesh.{key}: the part has a corner at {key} = {corner:g}; add a line there.")
    return lines


def subdivide(lines: np.ndarray, splits: np.ndarray) -> np.ndarray:
    return np.interp(np.arange(splits.sum() + 1), np.cumsum([0, *splits]), lines)


def _cells_inside(x: np.ndarray, y: np.ndarray, polygons: list[np.ndarray]) -> tuple[np.ndarray, np.ndarray]:
    """The corners' places, (corners, 2), and the rectangles with an odd number of edges to their right, (cells, 4)."""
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
    return np.column_stack([x[used // len(y)], y[used % len(y)]]), cells.reshape(4, -1).T
