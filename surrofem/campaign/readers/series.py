"""What every reader gives: one quantity at one or more steps."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np

from surrofem.core.errors import InputError


@dataclass(frozen=True)
class Series:
    """`values` are (steps, rows, components). `mesh` has the rows' `numbers`, and `nodes` and cells where known.

    If any step is a mode shape, `modes` has each step's mode number, or 0.
    """

    values: np.ndarray
    times: np.ndarray | None = None
    mesh: dict[str, np.ndarray] = field(default_factory=dict)
    modes: np.ndarray | None = None

    @classmethod
    def of(cls, steps: Sequence[np.ndarray], times: Sequence[float], meshes: Sequence[dict[str, np.ndarray]]) -> Self:
        """Steps that each came with a mesh. Its nodes may move."""
        first = meshes[0]
        for mesh in meshes[1:]:
            if mesh.keys() != first.keys() or any(not np.array_equal(mesh[k], first[k]) for k in mesh if k != "nodes"):
                raise InputError('its nodes or elements differ from step to step; leave out steps = "all"')
        return cls(np.stack(steps), np.array(times, dtype=float), first)

    def with_modes(self, modes: Sequence[int]) -> Self:
        """Steps among which there are modes are counted, since there is no shape between two modes' frequencies."""
        return replace(self, times=np.arange(1.0, len(modes) + 1), modes=np.array(modes)) if any(modes) else self

    def chosen(self, node: int | None, component: int | None) -> np.ndarray:
        """The values at one node, or of one component, without that axis. A single row has no axis either."""
        values = self.values
        if component is not None:
            if component > values.shape[2]:
                raise InputError(f"it has {values.shape[2]} components, so no component {component}")
            values = values[:, :, component - 1]
        if node is not None:
            rows = np.flatnonzero(self.mesh["numbers"] == node) if self.mesh["numbers"].ndim == 1 else ()
            if not len(rows):
                raise InputError(f"it has no value at node {node}")
            values = values[:, rows[:1]]
        if values.shape[1] > 1:
            return values
        return values.reshape(len(values)) if values[0].size == 1 else values[:, 0]
