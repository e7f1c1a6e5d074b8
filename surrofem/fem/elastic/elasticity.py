"""Elasticity for unit Young's modulus, and in plane stress unit thickness: stiffness, loads and rigid motions."""

from collections.abc import Callable, Sequence
from functools import cached_property

import numpy as np
import scipy.sparse as sp

from surrofem.fem.mesh.mesh import Mesh

Traction = Callable[..., Sequence[np.ndarray | float]]
"""The coordinates of some places to the components of the force per unit length, or area, there."""


def lame(poisson_ratio: float, dimension: int) -> tuple[float, float]:
    """Lame's two constants. In plane stress, the first is the reduced one."""
    shear = 1 / (2 + 2 * poisson_ratio)
    return 2 * shear * poisson_ratio / (1 - (dimension - 1) * poisson_ratio), shear


class Elasticity:
    """Element matrices, and their assembly for any set of live cells."""

    def __init__(self, mesh: Mesh, poisson_ratio: float) -> None:
        self.mesh, self.poisson_ratio = mesh, poisson_ratio

    def matrices(self, cells: np.ndarray | slice) -> np.ndarray:
        """The stiffness of some cells, (cells, unknowns of a cell, unknowns of a cell)."""
        mesh, (bulk, shear) = self.mesh, lame(self.poisson_ratio, self.mesh.dimension)
        weighted = mesh.gradients(mesh.element.rule[0], cells) * np.sqrt(mesh.volumes[cells])[:, :, None, None]
        count, points, axes, nodes = weighted.shape
        flat = weighted.mT.reshape(count, points, -1)
        products = (flat.mT @ flat).reshape(count, nodes, axes, nodes, axes)
        matrices = bulk * products + shear * products.transpose(0, 1, 4, 3, 2)
        trace = shear * sum(products[:, :, axis, :, axis] for axis in range(axes))
        for axis in range(axes):
            matrices[:, :, axis, :, axis] += trace
        return matrices.reshape(count, nodes * axes, nodes * axes)

    @cached_property
    def _every_matrix(self) -> np.ndarray:
        return np.concatenate(
            [self.matrices(slice(start, start + 2048)) for start in range(0, len(self.mesh.cells), 2048)]
        )

    def stiffness(self, live: np.ndarray | slice = slice(None)) -> sp.csc_array:
        """The assembled stiffness of the live cells."""
        unknowns, size = unknowns_of(self.mesh.cells[live], self.mesh.dimension).astype(np.int32), self.mesh.nodes.size
        rows, columns = np.repeat(unknowns, unknowns.shape[1]), np.tile(unknowns, unknowns.shape[1]).ravel()
        return sp.coo_array((self._every_matrix[live].ravel(), (rows, columns)), (size, size)).tocsc()

    def nodal_volumes(self, live: np.ndarray) -> np.ndarray:
        """Each node's consistent share of the live cells' volume, or area."""
        shares = self.mesh.volumes[live] @ self.mesh.element.values(self.mesh.element.rule[0])
        return np.bincount(self.mesh.cells[live].ravel(), shares.ravel(), len(self.mesh.nodes))


def unknowns_of(nodes: np.ndarray, dimension: int) -> np.ndarray:
    """The unknowns of some nodes, along their last axis."""
    return (dimension * nodes[..., None] + np.arange(dimension)).reshape(*nodes.shape[:-1], dimension * nodes.shape[-1])


def facet_load(mesh: Mesh, facets: np.ndarray, traction: Traction) -> np.ndarray:
    """Consistent nodal loads, (nodes, components) in N, of a traction on some facets."""
    element, nodes = mesh.element.facet, mesh.facets[facets]
    places, weights = element.gauss(4)
    values, points = element.values(places), mesh.nodes[nodes]
    tangents = element.slopes(places) @ points[:, None]
    sizes = np.sqrt(np.linalg.det(tangents @ tangents.mT)) * weights
    shares = [(component * sizes) @ values for component in traction(*np.moveaxis(values @ points, 2, 0))]
    return np.column_stack([np.bincount(nodes.ravel(), share.ravel(), len(mesh.nodes)) for share in shares])


def motions_at(arms: np.ndarray) -> np.ndarray:
    """How places move in each unit translation, then rotation about the origin: (motions, places, axes)."""
    axes = arms.shape[1]
    turns = np.cross(np.eye(3)[6 - 2 * axes :, None], np.pad(arms, ((0, 0), (0, 3 - axes))))[..., :axes]
    return np.concatenate([np.eye(axes)[:, None].repeat(len(arms), axis=1), turns])


def rigid_motions(mesh: Mesh) -> np.ndarray:
    """Unit translations, and rotations about the middle of like size, (unknowns, 3 or 6)."""
    middle = (mesh.nodes.min(axis=0) + mesh.nodes.max(axis=0)) / 2
    return np.ascontiguousarray(motions_at((mesh.nodes - middle) / mesh.extent).reshape(-1, mesh.nodes.size).T)


def pins(mesh: Mesh, live: np.ndarray) -> np.ndarray:
    """As many unknowns of the `live` nodes as there are rigid motions, which they stop as well as any do."""
    motions, chosen = rigid_motions(mesh) * live.repeat(mesh.dimension)[:, None], []
    for _ in range(motions.shape[1]):
        chosen.append(int(np.einsum("ij,ij->i", motions, motions).argmax()))
        stopped = motions[chosen[-1]]
        motions = motions - np.outer(motions @ stopped, stopped / (stopped @ stopped))
    return np.array(chosen)
