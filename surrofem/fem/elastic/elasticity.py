"""Linear plane stress for unit Young's modulus and thickness: stiffness, edge loads and rigid motions."""

from collections.abc import Callable
from functools import cached_property

import numpy as np
import scipy.sparse as sp

from surrofem.fem.elastic.dissection import dissect
from surrofem.fem.mesh.mesh import Mesh

Traction = Callable[[np.ndarray, np.ndarray], tuple[np.ndarray | float, np.ndarray | float]]
"""Positions x and y to the two components of the force per unit length there."""


class Elasticity:
    """Element matrices, integrated once and assembled for any set of live cells."""

    def __init__(self, mesh: Mesh, poisson_ratio: float) -> None:
        self.mesh = mesh
        basis, nu = mesh.basis, poisson_ratio
        count, nodes = mesh.cells.shape
        # Shape-function derivatives, (cells, nodes, points), each carrying the root of its integration weight.
        dx, dy = np.array([shape.grad * np.sqrt(basis.dx) for (shape,) in basis.basis]).transpose(1, 2, 0, 3)
        xx, yy, xy = dx @ dx.mT, dy @ dy.mT, dx @ dy.mT
        direct, shear = 1 / (1 - nu**2), 1 / (2 + 2 * nu)
        matrices = np.empty((count, nodes, 2, nodes, 2))
        matrices[:, :, 0, :, 0] = direct * xx + shear * yy
        matrices[:, :, 1, :, 1] = direct * yy + shear * xx
        matrices[:, :, 0, :, 1] = nu * direct * xy + shear * xy.mT
        matrices[:, :, 1, :, 0] = matrices[:, :, 0, :, 1].mT
        self._matrices = matrices.reshape(count, 2 * nodes, 2 * nodes)
        self._unknowns = (2 * mesh.cells[:, :, None] + [0, 1]).reshape(count, -1).astype(np.int32)
        self._areas = np.array([(np.asarray(shape) * basis.dx).sum(axis=1) for (shape,) in basis.basis]).T

    @cached_property
    def elimination_order(self) -> np.ndarray:
        """A numbering of the unknowns that is cheap to factorise in."""
        return (2 * dissect(self.mesh)[:, None] + [0, 1]).ravel().astype(np.int32)

    def stiffness(
        self, live: np.ndarray | slice = slice(None), springs: np.ndarray | float = 0.0, renumbered: bool = False
    ) -> sp.csc_array:
        """The stiffness of the live cells with a spring to ground on each unknown, maybe in `elimination_order`."""
        diagonal = self.elimination_order if renumbered else np.arange(self.mesh.nodes.size, dtype=np.int32)
        unknowns = diagonal[self._unknowns[live]]
        rows = np.append(np.repeat(unknowns, unknowns.shape[1]), diagonal)
        columns = np.append(np.tile(unknowns, unknowns.shape[1]), diagonal)
        values = np.append(self._matrices[live], np.broadcast_to(springs, diagonal.shape))
        return sp.coo_array((values, (rows, columns))).tocsc()

    def nodal_areas(self, live: np.ndarray) -> np.ndarray:
        """Each node's consistent share of the live cells' area, in mm2."""
        return np.bincount(self.mesh.cells[live].ravel(), self._areas[live].ravel(), len(self.mesh.nodes))


def edge_load(mesh: Mesh, facets: np.ndarray, traction: Traction) -> np.ndarray:
    """Consistent nodal loads, (nodes, 2) in N, of a traction on some facets."""
    values, slopes, weights = _LINE_RULES[mesh.element.order]
    nodes = mesh.facets[facets]
    positions = mesh.nodes[nodes].transpose(2, 0, 1)  # (2, facets, nodes of a facet)
    lengths = np.hypot(*(positions @ slopes)) * weights
    shares = [(component * lengths) @ values.T for component in traction(*(positions @ values))]
    return np.column_stack([np.bincount(nodes.ravel(), share.ravel(), len(mesh.nodes)) for share in shares])


def _line_rule(order: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """A facet's shape functions and their slopes, (nodes, points), at four Gauss points, and the points' weights."""
    points, weights = np.polynomial.legendre.leggauss(4)
    powers = np.linalg.inv(np.vander(np.linspace(-1, 1, order + 1), increasing=True))
    evaluate = np.polynomial.polynomial.polyval
    return evaluate(points, powers), evaluate(points, np.polynomial.polynomial.polyder(powers)), weights


_LINE_RULES = {order: _line_rule(order) for order in (1, 2)}


def rigid_motions(mesh: Mesh) -> np.ndarray:
    """Two unit translations and a rotation about the middle of like size, (unknowns, 3)."""
    x, y = ((mesh.nodes - (mesh.nodes.min(axis=0) + mesh.nodes.max(axis=0)) / 2) / mesh.extent).T
    motions = np.zeros((len(x), 2, 3))
    motions[:, 0, 0] = motions[:, 1, 1] = 1
    motions[:, 0, 2], motions[:, 1, 2] = -y, x
    return motions.reshape(-1, 3)
