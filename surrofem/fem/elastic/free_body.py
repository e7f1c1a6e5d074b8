"""An unsupported plane part in one stage of its machining."""

import numpy as np
import scipy.sparse as sp
from scipy.linalg.blas import dgemm

from surrofem.fem.elastic.elasticity import Elasticity, rigid_motions, unknowns_of
from surrofem.fem.elastic.factors import Factors

_FEW = 32  # loads; more gain by skipping the substructures that they leave unloaded


class FreeBody:
    """Displacements under any load, up to a rigid motion, for unit Young's modulus and thickness.

    Each load is balanced by the inertia of the live cells. Inertia adds up to nothing over loads that are in
    equilibrium together, and unlike pins it leaves each single field smooth, which keeps the search's bounds tight.
    Arrays have their unknowns in the order of the factors; `place` says where each of the mesh's is.
    """

    def __init__(self, elasticity: Elasticity, factors: Factors, stage: int, live_cells: np.ndarray) -> None:
        mesh, order = elasticity.mesh, unknowns_of(np.argsort(factors.rank), 2)
        self._factors, self._stage, self.place = factors, stage, unknowns_of(factors.rank, 2)
        self.live = mesh.live_nodes(live_cells)
        self.motions = (rigid_motions(mesh) * self.live.repeat(2)[:, None])[order]
        inertia = self.motions * elasticity.nodal_volumes(live_cells).repeat(2)[order, None]
        self._relief = inertia @ np.linalg.inv(self.motions.T @ inertia)
        self._sag: np.ndarray | None = None  # of the pinned part, under the relief of each unit resultant

    def in_order(self, loads: sp.csc_array) -> sp.csc_array:
        """Loads on the mesh's unknowns, as `displacements` takes them."""
        return sp.csc_array((loads.data, self.place[loads.indices], loads.indptr), loads.shape)

    def displacements(self, loads: sp.csc_array) -> np.ndarray:
        """(unknowns, loads), with no mean motion, which makes the flexibility symmetric. Dead nodes stay at zero."""
        fields, motions, sag = loads.toarray(order="C"), self.motions, self._sag
        if sag is None and fields.shape[1] <= _FEW:  # it rides along, which saves a pass through the factors
            both = self._pinned(np.hstack([fields, self._relief]))
            fields, sag = (np.ascontiguousarray(part) for part in np.hsplit(both, [fields.shape[1]]))
            self._sag = sag
        else:
            sag = self._sag = self._pinned(self._relief.copy()) if sag is None else sag
            self._pinned(fields)
        # A load's resultant says how much sag to take off, and its work on the sag gives the mean motion that is left.
        resultants = loads.T @ motions
        amounts = np.hstack([resultants, loads.T @ sag - resultants @ (sag.T @ self._relief)])
        return dgemm(-1.0, amounts, np.hstack([sag, motions]).T, 1.0, fields.T, overwrite_c=True).T

    def _pinned(self, loads: np.ndarray) -> np.ndarray:
        self._factors.solve(loads.reshape(-1, 2, loads.shape[1]), np.full(loads.shape[1], self._stage))
        return loads
