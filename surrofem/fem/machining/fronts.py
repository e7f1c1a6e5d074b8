"""Where the cutter pushes in one state, and where the finished surface is read."""

from dataclasses import dataclass

import numpy as np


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
