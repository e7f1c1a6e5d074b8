"""The factorised stiffness of an unsupported part."""

import numpy as np
import scipy.sparse as sp
from scipy.sparse.linalg import splu

from surrofem.fem.elastic.elasticity import Elasticity, pins, rigid_motions
from surrofem.fem.lanes import WIDTH, compiled, load, store

_MOST_COPIED = 8e7  # entries; larger factors stay inside SuperLU, since taking them out doubles the peak of memory


class FreeBody:
    """Displacements under any load, up to a rigid motion, for unit Young's modulus and thickness.

    Each load is balanced by the inertia of the live cells. Inertia adds up to nothing over loads that are in
    equilibrium together, and unlike pins it leaves each single field smooth, which keeps the search's bounds tight.
    """

    def __init__(self, elasticity: Elasticity, live_cells: np.ndarray) -> None:
        mesh = elasticity.mesh
        self.live = mesh.live_nodes(live_cells)
        self.motions = rigid_motions(mesh) * self.live.repeat(2)[:, None]
        inertia = self.motions * elasticity.nodal_volumes(live_cells).repeat(2)[:, None]
        self._relief = inertia @ np.linalg.inv(self.motions.T @ inertia)

        # Springs on the dead unknowns and on three live ones make the matrix definite. Balanced loads leave them slack.
        springs = np.repeat(~self.live, 2).astype(float)
        springs[pins(mesh, self.live)] = 1
        self._place = elasticity.elimination_order.astype(np.int64)
        self._factors = splu(
            elasticity.stiffness(live_cells, springs, renumbered=True),
            permc_spec="NATURAL",
            diag_pivot_thresh=0,
            relax=1,
            options={"SymmetricMode": True},
        )
        self.nbytes = 12 * self._factors.nnz + 8 * 10 * mesh.nodes.size
        if self._factors.nnz <= _MOST_COPIED:
            # The matrix is symmetric, so L and the diagonal of U are the whole factorisation.
            lower, self._pivots = self._factors.L, self._factors.U.diagonal()
            self._lower = (lower.indptr.astype(np.int64), lower.indices.view(np.uint32), lower.data)
            self._place, self._factors = self._factors.perm_c[self._place].astype(np.int64), None
            self.nbytes -= 12 * lower.nnz

    def displacements(self, loads: sp.csc_array) -> np.ndarray:
        """One field per column of `loads`, as rows: (loads, unknowns). Dead nodes stay at zero."""
        fields = (loads.T @ -self.motions) @ self._relief.T
        fields[np.repeat(np.arange(loads.shape[1]), np.diff(loads.indptr)), loads.indices] += loads.data
        if self._factors is not None:
            fields = self._factors.solve(fields.T[np.argsort(self._place)]).T[:, self._place]
        else:
            _substitute(*self._lower, self._pivots, self._place, fields, np.zeros((fields.shape[1], WIDTH)))
        fields -= (fields @ self._relief) @ self.motions.T  # no mean motion, which makes the flexibility symmetric
        return fields


@compiled
def _substitute(
    starts: np.ndarray,
    rows: np.ndarray,
    values: np.ndarray,
    pivots: np.ndarray,
    place: np.ndarray,
    fields: np.ndarray,
    work: np.ndarray,
) -> None:
    """Solve L D L' x = b in place for each row of `fields`, a lane each: one pass over L serves eight loads."""
    size = len(pivots)
    for first in range(0, len(fields), WIDTH):
        lanes = min(WIDTH, len(fields) - first)
        for unknown in range(size):
            for lane in range(WIDTH):
                work[place[unknown], lane] = fields[first + min(lane, lanes - 1), unknown]
        for column in range(size):
            known = load(work, (column,))
            for entry in range(np.uint64(starts[column]), np.uint64(starts[column + 1])):
                store(work, (rows[entry],), load(work, (rows[entry],)) - values[entry] * known)
            store(work, (column,), known / pivots[column])
        for column in range(size - 1, -1, -1):
            total = load(work, (column,))
            store(work, (column,), 0.0 * total)  # so that L's unit diagonal adds nothing
            for entry in range(np.uint64(starts[column]), np.uint64(starts[column + 1])):
                total -= values[entry] * load(work, (rows[entry],))
            store(work, (column,), total)
        for unknown in range(size):
            for lane in range(lanes):
                fields[first + lane, unknown] = work[place[unknown], lane]
