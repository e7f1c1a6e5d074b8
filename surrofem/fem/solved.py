"""The results of a batch of layouts, put together from the tables of its states."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from surrofem.fem.contact.margins import least_margins, margins
from surrofem.fem.contact.pads import Pads
from surrofem.fem.contact.problems import KINDS, OK, REDUNDANT
from surrofem.fem.influence import Influence
from surrofem.fem.kernel.equilibrium import balance, new_batch
from surrofem.fem.kernel.history import follow
from surrofem.fem.kernel.peak import extremes
from surrofem.fem.model import Model
from surrofem.fem.spec.loading import Loading

HOLD = "hold_margin_N"


@dataclass
class Solved:
    """One row per layout, NaN where there is a problem. A layout that lets go has the all-stuck solution.

    `arrays` are kept on request, each (layouts, states, ...):

    - `normal` and `shear`, N by contact; and `surface`, um across the feed;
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
        if fields or not peak:
            shapes |= {"normal": (contacts,), "shear": (contacts,), "surface": ()}
        if fields:
            shapes |= {"displacement": model.mesh.nodes.shape} | {name: one.shape[1:] for name, one in kinds.items()}
            shapes |= {HOLD: (), "movement": (channels.supports,)} if lawful else {}
        arrays = {name: np.empty((layouts, len(model.states), *shape)) for name, shape in shapes.items()}
        slack, slid = np.zeros((2, layouts, channels.supports))
        return cls(
            model, np.zeros(layouts, dtype=np.int64), responses, arrays, slack, slid, np.zeros(layouts, dtype=bool)
        )

    def superpose(self, influence: Influence, pads: Pads, loading: Loading, rows: slice) -> None:
        """Solve the table's states for some rows, and merge them in."""
        table, channels, states = influence.table, self.model.channels, influence.state_numbers
        scale, found, arrays = loading.scale, {}, {}

        def by_state(lanes: np.ndarray) -> np.ndarray:
            return np.moveaxis(lanes, -1, 2).reshape(len(lanes), len(table.case), *lanes.shape[2:-1])[:, : len(states)]

        batch, system = new_batch(table, pads, loading, channels.on_locators, self.slack[rows])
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
            balance(table, pads, loading, batch, system, 0, len(scale))
        for row in np.flatnonzero((pads.problem % KINDS == REDUNDANT) & (pads.problem // KINDS >= channels.locators)):
            pads.problem[row] = REDUNDANT + KINDS * channels.contact[pads.problem[row] // KINDS]
        np.maximum(self.problem[rows], pads.problem, out=self.problem[rows])
        if "max_deformation_um" in self.responses:
            fields = np.zeros((len(scale) * ("displacement" in self.arrays), len(states), *table.fields.shape[1:]))
            peak, error, least = extremes(table, pads, amplitudes, channels.locators, fields)
            found |= {"max_deformation_um": peak * scale, "surface_error_um": error * scale, "min_reaction_N": least}
            if len(fields):
                in_order = np.take(fields.reshape(len(scale), len(states), -1), influence.regions.places, axis=2)
                arrays["displacement"] = in_order * scale[:, None, None, None]
        if self.arrays or not channels.determinate:
            forces = channels.totals(by_state(batch.amplitudes[:, :, : len(channels.contact)]))
            arrays["surface"] = by_state(amplitudes[:, :, -1]) * scale[:, None]
            found |= least_margins(channels, *forces, loading.friction)
            found["surface_error_um"] = np.abs(arrays["surface"]).max(axis=1)
            if "displacement" in self.arrays:
                arrays |= margins(channels, *forces, loading.friction)
            if self.arrays and amplitudes is not batch.amplitudes:
                forces = channels.totals(by_state(amplitudes[:, :, : len(channels.contact)]))
            arrays["normal"], arrays["shear"] = forces
        for name, array in self.arrays.items():
            array[rows, states[0] : states[-1] + 1] = arrays[name]
        for name, values in found.items():
            merge = np.maximum if name.endswith("_um") else np.minimum
            merge(self.responses[name][rows], values, out=self.responses[name][rows])

    def let_go_after_moving(self) -> np.ndarray:
        return np.flatnonzero(self.moved & (self.responses.get(HOLD, 0) < 0))

    def take(self, rows: np.ndarray, stuck: Self) -> None:
        """Put the all-stuck results of some rows in the place of theirs."""
        for own, other in ((self.responses, stuck.responses), (self.arrays, stuck.arrays)):
            for name, values in other.items():
                own[name][rows] = values
        if "movement" in self.arrays:
            self.arrays["movement"][rows] = 0

    def blank_invalid(self) -> None:
        invalid = np.flatnonzero(self.problem != OK)
        for array in (*self.responses.values(), *self.arrays.values()):
            array[invalid] = np.nan
