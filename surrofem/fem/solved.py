"""The results of a batch of layouts, put together from the tables of its states."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import Self

import numpy as np

from surrofem.fem.contact.margins import least_margins, margins
from surrofem.fem.contact.pads import Pads
from surrofem.fem.contact.problems import KINDS, OK, REDUNDANT
from surrofem.fem.kernel.equilibrium import balance, new_batch
from surrofem.fem.kernel.history import follow
from surrofem.fem.kernel.table import Table
from surrofem.fem.model import Model
from surrofem.fem.spec.loading import Loading

HOLD = "hold_margin_N"


@dataclass
class Solved:
    """One row per layout, NaN where there is a problem. A layout that lets go has the all-stuck solution.

    `arrays` are kept on request, each (layouts, states, ...):

    - `normal` and `shear`, N by contact;
    - `surface`, um across the feed, which on a solid is the largest of its `gauges`;
    - `displacement`, um by node and axis, 0 at dead nodes;
    - with that, each kind of all-stuck margin by its response's name, N;
    - where contacts may move: `hold_margin_N`; and `movement`, um by support channel, which is a gap, or how far the
      pad has slid or its spring's slack position has moved.
    """

    model: Model
    problem: np.ndarray  # see `problems`
    responses: dict[str, np.ndarray]
    arrays: dict[str, np.ndarray]
    slack: np.ndarray  # see `Batch`
    slid: np.ndarray  # see `History`
    moved: np.ndarray  # whether the results so far differ from the all-stuck ones

    @classmethod
    def empty(cls, model: Model, layouts: int, fields: bool, peak: bool, stuck: bool) -> Self:
        channels, contacts = model.channels, len(model.geometry.contacts)
        kinds = margins(channels, np.zeros((1, contacts)), np.zeros((1, contacts)), np.zeros(contacts))
        lawful = not (stuck or channels.determinate)
        responses = {
            name: np.zeros(layouts) for name in ["max_deformation_um"] * (peak or fields) + ["surface_error_um"]
        }
        responses |= {name: np.full(layouts, np.inf) for name in [*kinds, *[HOLD] * lawful]}
        shapes: dict[str, tuple[int, ...]] = {}
        if fields or (stuck and not peak):
            shapes |= {"normal": (contacts,), "shear": (contacts,), "surface": ()}
            shapes |= {"gauges": (model.machining.gauges,)} if model.mesh.dimension == 3 else {}
        if fields:
            shapes |= {"displacement": model.mesh.nodes.shape} | {name: one.shape[1:] for name, one in kinds.items()}
            shapes |= {HOLD: (), "movement": (channels.supports,)} if lawful else {}
        arrays = {name: np.empty((layouts, len(model.states), *shape)) for name, shape in shapes.items()}
        if "shear" in arrays and 2 in channels.direction:
            arrays["shear"] = np.empty(arrays["shear"].shape, dtype=complex)
        slack, slid = np.zeros((2, layouts, channels.supports))
        return cls(
            model, np.zeros(layouts, dtype=np.int64), responses, arrays, slack, slid, np.zeros(layouts, dtype=bool)
        )

    @property
    def has_contact_results(self) -> bool:
        """Whether `balance` finds the margins and the surface error. The plainest plane fixtures get them with the
        peak.
        """
        plainest = self.model.channels.determinate and self.model.mesh.dimension == 2
        return bool(self.arrays) or not (plainest and "max_deformation_um" in self.responses)

    @staticmethod
    def by_state(lanes: np.ndarray, table: Table) -> np.ndarray:
        """From (layouts, blocks, ..., 8) to (layouts, states, ...)."""
        return np.moveaxis(lanes, -1, 2).reshape(len(lanes), len(table.case), *lanes.shape[2:-1])[:, : table.states]

    def balance(self, table: Table, states: Sequence[int], pads: Pads, loading: Loading, rows: slice) -> np.ndarray:
        """Find the contact forces of some rows in the table's states, and merge them in. Returns the amplitudes."""
        channels, scale, found, arrays = self.model.channels, loading.scale, {}, {}
        by_state = partial(self.by_state, table=table)
        batch, system = new_batch(table, pads, loading, channels, self.slack[rows])
        amplitudes = batch.amplitudes
        if HOLD in self.responses:
            history = follow(table, pads, loading, batch, system, channels, self.slid[rows], self.model.mesh.extent)
            arrays[HOLD], amplitudes = by_state(history.margin), history.amplitudes
            found[HOLD] = arrays[HOLD].min(axis=1)
            gone = found[HOLD] < 0
            amplitudes[gone], history.movement[gone] = batch.amplitudes[gone], 0
            self.moved[rows] |= history.movement.any(axis=(1, 2, 3))
            if "movement" in self.arrays:
                arrays["movement"] = by_state(history.movement) * scale[:, None, None]
        else:
            balance(table, pads, loading, batch, system, 0, len(scale), channels.supports - len(table.motions) or None)
        for row in np.flatnonzero((pads.problem % KINDS == REDUNDANT) & (pads.problem // KINDS >= channels.locators)):
            pads.problem[row] = REDUNDANT + KINDS * channels.contact[pads.problem[row] // KINDS]
        np.maximum(self.problem[rows], pads.problem, out=self.problem[rows])
        if self.has_contact_results:
            forces = self._totals(batch.amplitudes, table)
            gauges = by_state(amplitudes[:, :, -table.gauges :]) * scale[:, None, None]
            arrays["gauges"], arrays["surface"] = gauges, gauges[:, :, 0]
            if table.gauges > 1:
                arrays["surface"] = np.take_along_axis(gauges, np.abs(gauges).argmax(axis=2)[:, :, None], axis=2)[
                    :, :, 0
                ]
            found |= least_margins(channels, *forces, loading.friction)
            found["surface_error_um"] = np.abs(arrays["surface"]).max(axis=1)
            if "displacement" in self.arrays:
                arrays |= margins(channels, *forces, loading.friction)
            if self.arrays and amplitudes is not batch.amplitudes:
                forces = self._totals(amplitudes, table)
            arrays["normal"], arrays["shear"] = forces
        for name in self.arrays.keys() & arrays:
            self.arrays[name][rows, states[0] : states[-1] + 1] = arrays[name]
        self.merge(rows, found)
        return amplitudes

    def _totals(self, amplitudes: np.ndarray, table: Table) -> tuple[np.ndarray, np.ndarray]:
        """Each contact's normal and shear force, (layouts, states, contacts)."""
        totals = self.model.channels.totals(np.moveaxis(amplitudes, 2, -1))
        normal, shear = (one.reshape(len(one), len(table.case), one.shape[-1])[:, : table.states] for one in totals)
        return normal, shear

    def merge(self, rows: slice, found: dict[str, np.ndarray]) -> None:
        """Keep the worse of each response."""
        for name, values in found.items():
            merge = np.maximum if name.endswith("_um") else np.minimum
            merge(self.responses[name][rows], values, out=self.responses[name][rows])

    def let_go_after_moving(self) -> np.ndarray:
        return np.flatnonzero(self.moved & (self.responses.get(HOLD, 0) < 0))

    def take(self, rows: np.ndarray, stuck: Self) -> None:
        """Put the all-stuck results of some rows in the place of theirs."""
        for own, other in ((self.responses, stuck.responses), (self.arrays, stuck.arrays)):
            for name in own.keys() & other.keys():
                own[name][rows] = other[name]
        if "movement" in self.arrays:
            self.arrays["movement"][rows] = 0

    def blank_invalid(self) -> None:
        invalid = np.flatnonzero(self.problem != OK)
        for array in (*self.responses.values(), *self.arrays.values()):
            array[invalid] = np.nan
