"""Von Mises stress from displacements: recovered at the nodes, then averaged over a disc or a ball."""

from itertools import combinations

import numpy as np
import scipy.sparse as sp
from scipy.spatial import KDTree

from surrofem.fem.elastic.elasticity import lame
from surrofem.fem.mesh.mesh import Mesh

_BINS_ACROSS = {2: 16, 3: 6}  # integration points closer than this share of a disc's diameter are merged
_CENTRES_AT_ONCE = 4096


class Recovery:
    """Stress at the nodes: each live cell's own value there, averaged over the cells that meet."""

    def __init__(self, mesh: Mesh, youngs_modulus: float, poisson_ratio: float) -> None:
        self._mesh, self._lame = mesh, youngs_modulus * np.array(lame(poisson_ratio, mesh.dimension))
        self._gradients = mesh.gradients(mesh.element.places).reshape(len(mesh.cells), -1, mesh.element.nodes)

    def stresses(self, displacements: np.ndarray, live: np.ndarray | slice = slice(None)) -> np.ndarray:
        """In MPa by node, of displacements in mm; NaN at dead nodes. The rows are xx, yy (zz), then xy (xz, yz)."""
        cells, nodes, axes = self._mesh.cells[live], len(self._mesh.nodes), self._mesh.dimension
        slopes = (self._gradients @ displacements[self._mesh.cells])[live].reshape(-1, axes, axes)
        pairs = [*zip(range(axes), range(axes), strict=True), *combinations(range(axes), 2)]
        doubled = np.array([np.bincount(cells.ravel(), slopes[:, a, b] + slopes[:, b, a], nodes) for a, b in pairs])
        sums, meeting = self._lame[1] * doubled, np.bincount(cells.ravel(), minlength=nodes)
        sums[:axes] += self._lame[0] * doubled[:axes].sum(axis=0) / 2
        return sums / np.where(meeting > 0, meeting, np.nan)


def von_mises(stresses: np.ndarray) -> np.ndarray:
    normal, shear = np.split(stresses, [2 if len(stresses) == 3 else 3])
    return np.sqrt(
        np.maximum(1.5 * (normal**2).sum(axis=0) - normal.sum(axis=0) ** 2 / 2, 0) + 3 * (shear**2).sum(axis=0)
    )


def disc_means(mesh: Mesh, values: np.ndarray, live: list[np.ndarray], diameter: float) -> np.ndarray:
    """The mean of `values`, (states, nodes), over each state's `live` cells within a disc about each node.

    A disc too small to hold an integration point gives the node's own value, and a NaN stays one.
    """
    if diameter <= mesh.tolerance:
        return values
    areas, shapes = mesh.volumes, mesh.element.values(mesh.element.rule[0]).T
    points = (shapes.T @ mesh.nodes[mesh.cells]).reshape(-1, mesh.dimension)
    pixels = ((points - points.min(axis=0)) // (diameter / _BINS_ACROSS[mesh.dimension])).astype(np.int64)
    bins = np.zeros(len(pixels), dtype=np.int64)
    for along in pixels.T:
        bins = np.unique(bins * (along.max() + 1) + along, return_inverse=True)[1]

    def binned(density: np.ndarray) -> np.ndarray:
        return np.bincount(bins, (areas * density).ravel())

    whole = binned(np.ones(areas.shape))
    centres = np.column_stack([binned(axis.reshape(areas.shape)) / whole for axis in points.T])
    material = np.column_stack([binned(cells[:, None]) for cells in live])
    totals = np.column_stack(
        [
            binned(np.nan_to_num(field)[mesh.cells] @ shapes * cells[:, None])
            for field, cells in zip(values, live, strict=True)
        ]
    )
    blur = np.minimum(whole ** (1 / mesh.dimension), diameter / 2)  # a bin on the rim counts in part
    tree, means = KDTree(centres), values.copy()
    for start in range(0, len(mesh.nodes), _CENTRES_AT_ONCE):
        some = slice(start, start + _CENTRES_AT_ONCE)
        near = KDTree(mesh.nodes[some]).sparse_distance_matrix(tree, (diameter + blur.max()) / 2, output_type="ndarray")
        shares = np.clip((diameter / 2 - near["v"]) / blur[near["j"]] + 0.5, 0, 1)
        disc = sp.coo_array((shares, (near["i"], near["j"])), shape=(len(mesh.nodes[some]), len(centres)))
        area = (disc @ material).T
        np.divide((disc @ totals).T, area, out=means[:, some], where=(area > 0) & ~np.isnan(values[:, some]))
    return means
