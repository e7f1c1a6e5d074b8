"""Von Mises stress from displacements: recovered at the nodes, then averaged over a disc."""

import numpy as np
import scipy.sparse as sp
import skfem
from scipy.spatial import KDTree

from surrofem.fem.mesh.mesh import Mesh

_BINS_ACROSS = 16  # integration points closer than this share of a disc's diameter are merged
_CENTRES_AT_ONCE = 4096


class Recovery:
    """Plane stress at the nodes: each live cell's own value there, averaged over the cells that meet."""

    def __init__(self, mesh: Mesh, youngs_modulus: float, poisson_ratio: float) -> None:
        self._mesh, self._modulus, self._ratio = mesh, youngs_modulus, poisson_ratio
        element = mesh.basis.elem
        at_nodes = skfem.Basis(mesh.basis.mesh, element, quadrature=(element.doflocs.T, np.ones(len(element.doflocs))))
        # (2, cells, node where it is taken, shape function)
        self._slopes = np.array([shape.grad for (shape,) in at_nodes.basis]).transpose(1, 2, 3, 0)

    def stresses(self, displacements: np.ndarray, live: np.ndarray | slice = slice(None)) -> np.ndarray:
        """The xx, yy and xy stresses, (3, nodes) in MPa, of displacements (nodes, 2) in mm; NaN at dead nodes."""
        cells, nodes, ratio = self._mesh.cells[live], len(self._mesh.nodes), self._ratio
        by_x, by_y = self._slopes[:, live] @ displacements[cells]
        strains = (by_x[..., 0], by_y[..., 1], by_x[..., 1] + by_y[..., 0])
        sums = np.array([np.bincount(cells.ravel(), strain.ravel(), nodes) for strain in strains])
        meeting = np.bincount(cells.ravel(), minlength=nodes)
        law = np.array([[1, ratio, 0], [ratio, 1, 0], [0, 0, (1 - ratio) / 2]]) * self._modulus / (1 - ratio**2)
        return law @ sums / np.where(meeting > 0, meeting, np.nan)


def von_mises(stresses: np.ndarray) -> np.ndarray:
    xx, yy, xy = stresses
    return np.sqrt(xx**2 - xx * yy + yy**2 + 3 * xy**2)


def disc_means(mesh: Mesh, values: np.ndarray, live: list[np.ndarray], diameter: float) -> np.ndarray:
    """The mean of `values`, (states, nodes), over each state's `live` cells within a disc about each node.

    A disc too small to hold an integration point gives the node's own value, and a NaN stays one.
    """
    if diameter <= mesh.tolerance:
        return values
    areas, shapes = mesh.basis.dx, np.array([np.asarray(shape)[0] for (shape,) in mesh.basis.basis])
    points = (shapes.T @ mesh.nodes[mesh.cells]).reshape(-1, 2)
    pixel = diameter / _BINS_ACROSS
    column, row = ((points - points.min(axis=0)) // pixel).T
    bins = np.unique(column + 1j * row, return_inverse=True)[1]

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
    blur = np.minimum(np.sqrt(whole), diameter / 2)  # a bin on the rim counts in part
    tree, means = KDTree(centres), values.copy()
    for start in range(0, len(mesh.nodes), _CENTRES_AT_ONCE):
        some = slice(start, start + _CENTRES_AT_ONCE)
        near = KDTree(mesh.nodes[some]).sparse_distance_matrix(tree, (diameter + blur.max()) / 2, output_type="ndarray")
        shares = np.clip((diameter / 2 - near["v"]) / blur[near["j"]] + 0.5, 0, 1)
        disc = sp.coo_array((shares, (near["i"], near["j"])), shape=(len(mesh.nodes[some]), len(centres)))
        area = (disc @ material).T
        np.divide((disc @ totals).T, area, out=means[:, some], where=(area > 0) & ~np.isnan(values[:, some]))
    return means
