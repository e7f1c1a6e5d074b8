"""Nested dissection: an order of the nodes in which factorising the stiffness fills in little."""

import numpy as np

from surrofem.fem.mesh.mesh import Mesh


def dissect(mesh: Mesh) -> np.ndarray:
    """Each node's rank: the cells are halved again and again, and the nodes between two halves come after both."""
    count = len(mesh.cells)
    sizes = np.ptp(mesh.nodes[mesh.cells], axis=1)
    path = np.zeros(count, dtype=np.int64)  # a bit for each halving: the side that the cell fell on
    for _ in range(count.bit_length()):
        _, group, members = np.unique(path, return_inverse=True, return_counts=True)
        order, starts = np.argsort(group), np.cumsum(members) - members
        centres = mesh.centres[order]
        extents = np.maximum.reduceat(centres, starts) - np.minimum.reduceat(centres, starts)
        axis = (extents / np.add.reduceat(sizes[order], starts)).argmax(axis=1)  # the one with more cells along it
        position = mesh.centres[np.arange(count), axis[group]]
        median = position[np.lexsort((position, group))[starts + members // 2]]
        path = 2 * path + (position >= median[group] - mesh.tolerance)

    least, most = np.full(len(mesh.nodes), path.max()), np.zeros(len(mesh.nodes), dtype=np.int64)
    np.minimum.at(least, mesh.cells.ravel(), path.repeat(mesh.cells.shape[1]))
    np.maximum.at(most, mesh.cells.ravel(), path.repeat(mesh.cells.shape[1]))
    height = np.frexp(least ^ most)[1].astype(np.int64)  # of the halving that parts the node's cells
    return np.argsort(np.lexsort((height, most | ((1 << height) - 1))))
