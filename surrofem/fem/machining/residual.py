"""Residual stress: the loads that it puts on what is left of a part, and the part's flatness once it is released."""

import numpy as np

from surrofem.core.errors import InputError
from surrofem.fem.machining.states import Machining
from surrofem.fem.mesh.mesh import Mesh

_POINTS = 4  # along each axis of a cell, since the stress may have kinks inside it
_CELLS_AT_ONCE = 1024
_KEY = "simulator.part.residual_stress"


def stress_at(profile: np.ndarray, heights: np.ndarray, tolerance: float) -> np.ndarray:
    """The stresses xx and yy at some heights, (2, ...) in MPa. `profile` has rows of z, xx and yy."""
    z, *stresses = profile[:, ::-1] if profile[0, 0] > profile[0, -1] else profile
    if not (np.diff(z) >= 0).all():
        raise InputError(f"{_KEY}: its heights must be in order.")
    if heights.min() < z[0] - tolerance or heights.max() > z[-1] + tolerance:
        raise InputError(
            f"{_KEY}: less its offset, it runs from z = {z[0]:g} to {z[-1]:g}, "
            f"and must cover the part, from {heights.min():g} to {heights.max():g}."
        )
    return np.array([np.interp(heights, z, stress) for stress in stresses])


class ResidualStress:
    """Stage `machining.stages` is the finished part."""

    def __init__(self, mesh: Mesh, machining: Machining) -> None:
        self._mesh, self._stages = mesh, machining.stages + 1
        self._last_stage = np.minimum(machining.gone_at, self._stages) - 1
        places, weights = mesh.element.gauss(_POINTS)
        self._heights = mesh.nodes[mesh.cells, 2] @ mesh.element.values(places).T
        self._slopes = np.empty((2, len(mesh.cells), len(places), mesh.element.nodes))  # times each point's volume
        for some in (slice(start, start + _CELLS_AT_ONCE) for start in range(0, len(mesh.cells), _CELLS_AT_ONCE)):
            volumes = np.abs(np.linalg.det(mesh.jacobians(places, some))) * weights
            self._slopes[:, some] = np.moveaxis(mesh.gradients(places, some)[:, :, :2], 2, 0) * volumes[:, :, None]
        facets = mesh.facets[mesh.boundary[machining.uncut[mesh.facet_cells[mesh.boundary, 0]]]]
        heights = mesh.nodes[facets, 2]
        self._underside = facets[heights.max(axis=1) <= heights.min() + mesh.tolerance]
        if not len(self._underside):
            raise InputError(f"{_KEY}: flatness needs a flat underside, at the part's least z.")

    def loads(self, profile: np.ndarray) -> np.ndarray:
        """What the stress in each stage's cells leaves unbalanced at their nodes, (nodes, 3, stages) in N."""
        mesh = self._mesh
        stress_at(profile, mesh.nodes[:, 2], mesh.tolerance)
        forces = -(stress_at(profile, self._heights, np.inf)[:, :, None] @ self._slopes)[:, :, 0]
        loads = np.zeros((len(mesh.nodes), 3, self._stages))
        for axis in (0, 1):
            np.add.at(loads[:, axis], (mesh.cells, self._last_stage[:, None]), forces[axis])
        return np.cumsum(loads[:, :, ::-1], axis=2)[:, :, ::-1]

    def flatness(self, displacements: np.ndarray) -> float:
        """The highest less the lowest node of the underside, about the plane that fits its area best."""
        mesh, facet = self._mesh, self._mesh.element.facet
        places, weights = facet.gauss(3)
        points = np.dstack(
            [mesh.nodes[self._underside, :2], np.ones(self._underside.shape), displacements[self._underside, 2]]
        )
        roots = np.sqrt(np.abs(np.linalg.det(facet.slopes(places) @ points[:, None, :, :2])) * weights)
        weighted = ((facet.values(places) @ points) * roots[:, :, None]).reshape(-1, 4)
        plane = np.linalg.lstsq(weighted[:, :3], weighted[:, 3])[0]
        return float(np.ptp(points[:, :, 3] - points[:, :, :3] @ plane))
