"""Where the cutter pushes in one state, and where the finished surface is read."""

from dataclasses import dataclass

import numpy as np

from surrofem.fem.elastic.elasticity import motions_at


@dataclass(frozen=True)
class Front:
    cut: int  # its number, from 0
    ends: np.ndarray  # (2, 2), mm, in plan: on the finished surface, then the front's other end or the tool's axis
    nodes: np.ndarray
    loads: np.ndarray  # (axes + 1, nodes, axes): of a unit force along each row of `frame`, and of a unit torque
    frame: np.ndarray  # (axes, axes): x, y and z; or on a path, along the feed, into the wall and z
    travel: float  # mm from the cut's start
    points: np.ndarray  # (gauges, axes), mm: where the finished surface is read, from the top down
    gauges: np.ndarray  # (gauges, nodes): the nodes' weights at those points
    surface_nodes: np.ndarray  # the node nearest to each
    across: np.ndarray  # the unit vector along which they are read

    @property
    def unknowns(self) -> np.ndarray:
        return (len(self.across) * self.nodes[:, None] + np.arange(len(self.across))).ravel()

    @property
    def readers(self) -> np.ndarray:
        """Each gauge as weights on the `unknowns`, (gauges, unknowns)."""
        return (self.gauges[:, :, None] * self.across).reshape(len(self.gauges), -1)


def equivalent_loads(front: Front, places: np.ndarray, weights: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The front's loads spread by a weight for each node of the mesh, with the same resultant force and moment.

    Returns the nodes, among them the front's own, and the loads on them.
    """
    nodes, middle = np.union1d(front.nodes, np.flatnonzero(weights)), places[front.nodes].mean(axis=0)
    motions = motions_at(places[nodes] - middle)
    spread = motions * weights[nodes, None]
    resultants = np.tensordot(front.loads, motions_at(places[front.nodes] - middle), ((1, 2), (1, 2)))
    return nodes, np.tensordot(resultants @ np.linalg.inv(np.tensordot(spread, motions, ((1, 2), (1, 2)))), spread, 1)
