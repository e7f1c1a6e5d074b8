"""How residual stress moves a solid in each stage, and after release, for unit Young's modulus."""

from typing import NamedTuple

import numpy as np
import scipy.sparse as sp

from surrofem.fem.elastic.elasticity import rigid_motions
from surrofem.fem.elastic.factors import Factors
from surrofem.fem.model import Model
from surrofem.fem.solid.flexibility import Positions

_SHEAR_WEIGHT = 1e-4  # friction places the released part only in the directions in which no locator does


class Warping(NamedTuple):
    """The loads are in equilibrium, so they act on a layout only through the displacements under pads and gauges."""

    moved: np.ndarray  # (unknowns, stages + 1) of the free part; the last is the finished one's
    cutter: np.ndarray  # (positions, cutter's columns): what they read of it, less what gauges read after release
    seating: np.ndarray  # (positions, cutter's columns, 6): what gauges read of the released part's rigid motions
    flatness: float

    @classmethod
    def of(cls, model: Model, factors: Factors, positions: Positions, profile: np.ndarray) -> "Warping":
        vectors = np.ascontiguousarray(model.residual_stress.loads(profile)[np.argsort(factors.rank)])
        factors.solve(vectors, np.arange(vectors.shape[2]))
        moved = vectors[factors.rank].reshape(model.mesh.nodes.size, -1)
        shape, left = (len(positions.stage), positions.width), model.mesh.live_nodes(model.machining.uncut).repeat(3)
        read = (positions.loads.T @ moved).reshape(*shape, -1)
        is_gauge = np.arange(positions.width) >= positions.cut_loads
        cutter = read[np.arange(len(read)), :, positions.stage] - read[:, :, -1] * is_gauge
        seating = (positions.loads.T @ (rigid_motions(model.mesh) * left[:, None])).reshape(*shape, 6) * is_gauge[
            :, None
        ]
        return cls(moved, cutter, seating, model.residual_stress.flatness(moved[:, -1].reshape(-1, 3)))

    def readings(self, model: Model, positions: Positions, pads: sp.csc_array, resultants: np.ndarray) -> np.ndarray:
        """What one layout's pads, then the cutter's columns, read in each position.

        The finished surface is measured with the released part resting on its locators as well as it can.
        """
        under, count = pads.T @ self.moved, model.channels.on_locators
        weights = np.where(model.channels.direction[:count], _SHEAR_WEIGHT, 1)
        resting = np.linalg.lstsq(resultants[:count] * weights[:, None], -under[:count, -1] * weights)[0]
        return np.hstack([under.T[positions.stage], self.cutter - self.seating @ resting])
