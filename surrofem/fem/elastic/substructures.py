"""A part as a tree of substructures, so that a stage of machining redoes only those that lost cells.

The cells are halved again and again where the fewest nodes lie between the halves. A substructure eliminates the nodes
that only its own cells use, and hands its parent the stiffness on its *interface*, the rest of its nodes. It has one
*version* for each set of its cells that some stage leaves.
"""

from dataclasses import dataclass, field
from itertools import pairwise

import numpy as np

from surrofem.fem.mesh.mesh import Mesh

_LEAF_NODES = {2: 110, 3: 160}  # by dimension
_DYING_APART = 2.0  # cells that die are set apart from the rest if that cuts at most this many times the nodes


@dataclass(eq=False)
class Version:
    """A substructure in the stages from `first` to before `stop`. `nodes` are ranks, rising, with the `inner` first."""

    first: int
    stop: int
    nodes: np.ndarray
    inner: int
    axes: int
    cells: np.ndarray  # of a leaf; otherwise none
    children: list["Version"] = field(default_factory=list)

    @property
    def interface(self) -> np.ndarray:
        return self.nodes[self.inner :]

    @property
    def work(self) -> float:
        """The operations that eliminating takes."""
        inner, outer = float(self.axes * self.inner), float(self.axes * len(self.interface))
        return inner**3 / 3 + inner * outer * (inner + outer)


class Tree:
    """`rank` is each node's place in the order of elimination. In `versions`, children come before their parents."""

    def __init__(self, mesh: Mesh, gone_at: np.ndarray, stages: int) -> None:
        self._mesh, self._gone_at, self._stages = mesh, np.minimum(gone_at, stages), stages
        self._taken, self._parts = np.zeros(len(mesh.nodes), dtype=bool), list[tuple[np.ndarray, np.ndarray, bool]]()
        self._divide(np.arange(len(mesh.cells)))
        self.rank = np.argsort(np.concatenate([own for _, own, _ in self._parts]))
        self.versions: list[Version] = []
        waiting, end = list[list[Version]](), 0
        for cells, own, leaf in self._parts:
            end += len(own)
            waiting.append(self._versions(cells, end, [] if leaf else [*waiting.pop(), *waiting.pop()]))
            self.versions += waiting[-1]

    def _divide(self, cells: np.ndarray) -> None:
        nodes, local = np.unique(self._mesh.cells[cells], return_inverse=True)
        local, leaf = local.reshape(len(cells), -1), len(nodes) <= _LEAF_NODES[self._mesh.dimension]
        if not leaf:
            side = self._halves(cells, local, len(nodes))
            nodes = nodes[np.intersect1d(local[side], local[~side])]
        own = nodes[~self._taken[nodes]]
        self._taken[own] = True
        for half in () if leaf else (side, ~side):
            self._divide(cells[half])
        self._parts.append((cells, own, leaf))

    def _halves(self, cells: np.ndarray, local: np.ndarray, nodes: int) -> np.ndarray:
        """Which cells lie on one side of the cheapest cut across an axis, or round the cells that die."""
        count, cuts, dying = len(cells), [], self._gone_at[cells] < self._stages
        share = np.arange(1, count) / count
        for centres in np.round(self._mesh.centres[cells].T / (1e-6 * self._mesh.extent)):
            place = np.argsort(np.argsort(centres, kind="stable"))
            first, last, each = np.full(nodes, count), np.zeros(nodes, dtype=np.int64), place.repeat(local.shape[1])
            np.minimum.at(first, local.ravel(), each)
            np.maximum.at(last, local.ravel(), each)
            between = np.cumsum(np.bincount(first, minlength=count) - np.bincount(last, minlength=count))[:-1]
            costs = between / (4 * share * (1 - share)) + nodes * (np.abs(share - 0.5) > 0.3)
            cuts.append((costs.min(), place <= costs.argmin()))
        if dying.any() and not dying.all():
            cuts.append((len(np.intersect1d(local[dying], local[~dying])) / _DYING_APART, dying))
        return min(cuts, key=lambda cut: cut[0])[1]

    def _versions(self, cells: np.ndarray, end: int, below: list[Version]) -> list[Version]:
        found, changes = [], np.union1d(0, self._gone_at[cells]).tolist()
        for first, stop in pairwise(changes):
            children = [child for child in below if child.first <= first < child.stop]
            own = cells[:0] if below else cells[self._gone_at[cells] > first]
            nodes = np.unique(
                np.concatenate([self.rank[self._mesh.cells[own]].ravel(), *(one.interface for one in children)])
            )
            inner = int(np.searchsorted(nodes, end))
            found.append(Version(first, stop, nodes, inner, self._mesh.dimension, own, children))
        return found
