"""Influence tables: the response of some states to a set of unit loads.

The loads are either every node of the tracks, which serves any layout, or the actual pads of a few layouts. That
choice is the only difference between the two sources of influence fields.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
import scipy.sparse as sp

from surrofem.fem.contact.pads import Pads
from surrofem.fem.elastic.free_body import FreeBody
from surrofem.fem.kernel.peak import extremes
from surrofem.fem.kernel.regions import Regions, tabulate
from surrofem.fem.kernel.table import Fields, Table
from surrofem.fem.lanes import WIDTH
from surrofem.fem.machining.states import State
from surrofem.fem.model import Model
from surrofem.fem.solved import Solved
from surrofem.fem.spec.loading import Loading

MOTIONS = 3
_SOLVED_BYTES, _LEAST_SOLVED = 2**23, 32  # of the fields that are solved together, and how many at least


class Influence:
    """A table for some whole stages, to be filled one stage at a time."""

    def __init__(self, model: Model, regions: Regions, loads: sp.csc_array, stages: Sequence[int]) -> None:
        self.regions, self._loads, cut_loads = regions, loads, model.geometry.cut_loads
        self.state_numbers = [number for number, state in enumerate(model.states) if state.stage in stages]
        self._states = [model.states[number] for number in self.state_numbers]
        columns, count = loads.shape[1], len(self._states)
        stage_row, cut_row, rows = [], [], 0
        for index, state in enumerate(self._states):
            if index == 0 or state.stage != self._states[index - 1].stage:
                start, rows = rows, rows + columns + MOTIONS
            stage_row.append(start)
            cut_row.append(rows)
            rows += cut_loads
        blocks = -(-count // WIDTH)
        self._lane_state = np.minimum(np.arange(blocks * WIDTH), count - 1)  # spare lanes repeat the last state
        self.table = Table(
            readings=_aligned(blocks, columns + cut_loads + 1, columns + cut_loads + MOTIONS, WIDTH),
            case=np.array([state.case for state in self._states])[self._lane_state],
            states=count,
            motions=tuple(range(MOTIONS)),
            gauges=1,
            cut_loads=cut_loads,
        )
        values = _aligned(WIDTH**regions.depth, rows, 2, regions.leaf_size)
        bounds = _aligned(regions.parents, rows, regions.terms, WIDTH)
        self.fields = Fields(values, bounds, np.array(stage_row), np.array(cut_row))

    @staticmethod
    def size(regions: Regions, columns: int, stages: int, states: int, cut_loads: int) -> int:
        """The bytes that such a table takes."""
        rows = stages * (columns + MOTIONS) + states * cut_loads
        row = 2 * len(regions.order) + regions.parents * regions.terms * WIDTH
        return 8 * (rows * row + (states + WIDTH) * (columns + cut_loads + MOTIONS) ** 2)

    def superpose(self, pads: Pads, loading: Loading, solved: Solved, rows: slice) -> None:
        """Solve the table's states for some rows, and merge them into `solved`."""
        states, scale = self.state_numbers, loading.scale
        amplitudes = solved.balance(self.table, states, pads, loading, rows)
        if "max_deformation_um" not in solved.responses:
            return
        kept = np.zeros((len(scale) * ("displacement" in solved.arrays), len(states), *self.regions.unknowns.shape))
        peak, error, least = extremes(self.table, self.fields, pads, amplitudes, solved.model.channels.locators, kept)
        solved.merge(rows, {"max_deformation_um": peak * scale})
        if not solved.has_contact_results:
            solved.merge(rows, {"surface_error_um": error * scale, "min_reaction_N": least})
        if len(kept):
            moved = solved.arrays["displacement"][rows, states[0] : states[-1] + 1]
            for own, fields, size in zip(moved, kept, scale, strict=True):
                np.take(fields.reshape(len(states), -1), self.regions.places, axis=1, out=own, mode="clip")
                own *= size

    def fill(self, stage: int, body: FreeBody) -> None:
        """Solve one stage's unit loads. Different stages may be filled from different threads."""
        table, columns, cut_loads = self.table, self._loads.shape[1], self.table.cut_loads
        members = [index for index, state in enumerate(self._states) if state.stage == stage]
        states = [self._states[index] for index in members]
        # Columns in the order of the stage's rows, with empty ones in the place of the rigid motions.
        loads = body.in_order(_with_fronts(self._loads, states, cut_loads))
        gauges, unknowns = loads.T, body.place[self.regions.unknowns]
        readings = np.empty((loads.shape[1], count := columns + MOTIONS + cut_loads * len(states)))
        planes, first_row = self.regions.planes(body.live), self.fields.stage_row[members[0]]
        scratch = _aligned(*unknowns.shape, WIDTH), _aligned(self.regions.terms, WIDTH)
        blocks = -(-count // max(_SOLVED_BYTES // (8 * loads.shape[0]), _LEAST_SOLVED))
        step = WIDTH * -(-count // (WIDTH * blocks))
        for start in range(0, count, step):
            stop = min(start + step, count)
            some = loads[:, start:stop]
            some.resize(some.shape[0], WIDTH * -(-some.shape[1] // WIDTH))
            fields = body.displacements(some)
            for motion in range(max(start - columns, 0), min(stop - columns, MOTIONS)):
                fields[:, columns + motion - start] = body.motions[:, motion]
            readings[:, start:stop] = (gauges @ fields)[:, : stop - start]
            tabulate(fields, unknowns, planes, self.fields, first_row + start, stop - start, *scratch)

        contacts, motions = np.arange(columns), columns + np.arange(MOTIONS)
        for place, member in enumerate(members):
            cut = columns + MOTIONS + cut_loads * place + np.arange(cut_loads)
            read = np.concatenate([contacts, cut, [readings.shape[1] + place]])
            chosen = readings[read][:, np.concatenate([contacts, cut, motions])]
            for lane in np.flatnonzero(self._lane_state == member):
                table.readings[lane // WIDTH, :, :, lane % WIDTH] = chosen


def _with_fronts(loads: sp.csc_array, states: Sequence[State], cut_loads: int) -> sp.csc_array:
    """`loads`, three empty columns, each state's cut loads, then each state's gauge across the feed."""
    empty = (np.zeros(0, dtype=int), np.zeros(0))
    extra: list[Any] = [empty] * MOTIONS
    for state in states:
        front = state.front
        unknowns = (2 * front.nodes[:, None] + [0, 1]).ravel() if front else None
        extra += [(unknowns, front.loads[load].ravel()) if front else empty for load in range(cut_loads)]
    for state in states:
        read = state.front.gauges[0].repeat(2) != 0 if state.front else None
        extra.append((state.front.unknowns[read], state.front.readers[0, read]) if state.front else empty)
    rows, values = zip(*extra, strict=True)
    starts = np.append(loads.indptr, loads.nnz + np.cumsum([len(some) for some in rows]))
    entries = (np.concatenate([loads.data, *values]), np.concatenate([loads.indices, *rows]), starts)
    return sp.csc_array(entries, shape=(loads.shape[0], len(starts) - 1))


def _aligned(*shape: int) -> np.ndarray:
    """An empty array whose lanes do not straddle cache lines."""
    size = int(np.prod(shape))
    room = np.empty(size + WIDTH)
    skip = -(room.ctypes.data // 8) % WIDTH
    return room[skip : skip + size].reshape(shape)
