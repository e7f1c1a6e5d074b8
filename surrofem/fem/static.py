"""The plain static solve: one mesh, prescribed displacements and edge tractions."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from scipy.sparse.linalg import splu

from surrofem.core.errors import InputError
from surrofem.fem.elastic.elasticity import Elasticity, Traction, facet_load, rigid_motions
from surrofem.fem.mesh.mesh import Mesh


class Support(NamedTuple):
    """Displacements in mm at some nodes: one value for all, or one each. None leaves a component free."""

    nodes: ArrayLike
    x: ArrayLike | None = None
    y: ArrayLike | None = None
    z: ArrayLike | None = None


class EdgeTraction(NamedTuple):
    """A force in N/mm over the whole thickness, or in MPa on a solid, on some of the mesh's facets."""

    facets: np.ndarray
    traction: Traction


class StaticSolution(NamedTuple):
    displacements: np.ndarray  # (nodes, axes), mm
    reactions: np.ndarray  # (nodes, axes), N: what the supports exert on the part; 0 at free components


def solve_static(
    mesh: Mesh,
    supports: Sequence[Support],
    tractions: Sequence[EdgeTraction] = (),
    *,
    youngs_modulus: float,
    poisson_ratio: float,
    thickness: float = 1.0,
) -> StaticSolution:
    """Plane stress, or a solid, on a mesh in one piece, with the modulus in MPa and the thickness in mm."""
    if not (0 < youngs_modulus < np.inf and 0 < thickness < np.inf and -1 < poisson_ratio <= 0.5):
        raise InputError("Young's modulus and the thickness must be positive, and Poisson's ratio in (-1, 0.5].")
    displacements = _prescribed(mesh, supports).ravel()
    free = np.isnan(displacements)
    held = rigid_motions(mesh)[~free]
    if not len(held) or np.linalg.matrix_rank(held, tol=1e-9) < held.shape[1]:
        raise InputError("the part can move freely: the supports do not stop every translation and rotation.")
    loads = sum((facet_load(mesh, *edge) for edge in tractions), np.zeros(mesh.nodes.shape)).ravel()
    stiffness = youngs_modulus * thickness * Elasticity(mesh, poisson_ratio).stiffness()

    displacements[free] = 0
    factors = splu(
        stiffness[:, free][free], permc_spec="MMD_AT_PLUS_A", diag_pivot_thresh=0, options={"SymmetricMode": True}
    )
    displacements[free] = factors.solve((loads - stiffness @ displacements)[free])
    reactions = np.where(free, 0, stiffness @ displacements - loads)
    return StaticSolution(displacements.reshape(mesh.nodes.shape), reactions.reshape(mesh.nodes.shape))


def _prescribed(mesh: Mesh, supports: Sequence[Support]) -> np.ndarray:
    """The supports' displacements, (nodes, axes), with NaN at free components."""
    prescribed = np.full(mesh.nodes.shape, np.nan)
    for number, support in enumerate(supports, 1):
        nodes = np.asarray(support.nodes)
        for axis, given in enumerate(support[1:]):
            if given is None:
                continue
            values = np.asarray(given, dtype=float)
            if not np.isfinite(values).all():
                raise InputError(f"support {number}: its displacements must be finite.")
            if (np.abs(prescribed[nodes, axis] - values) > 1e-12 * np.abs(values).max(initial=0)).any():
                raise InputError(f"support {number}: an earlier support gives one of its nodes another displacement.")
            prescribed[nodes, axis] = values
    return prescribed
