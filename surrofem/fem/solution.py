"""One layout, and its solution."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from surrofem.core.wording import number, without_round_off
from surrofem.fem.contact.margins import holds, margins
from surrofem.fem.machining.states import State
from surrofem.fem.model import Model
from surrofem.fem.spec.fixture import FixtureSpec
from surrofem.fem.spec.loading import Loading

_TIE = 1e-8  # of the largest force
_CAUSES = {
    "reaction": "The part lifts off {}, which would have to pull with {} N.",
    "screw clamp force": "The part comes away from {}, which would have to pull with {} N.",
    "slip margin": "The part slips at {}, where friction falls short by {} N.",
}


@dataclass(frozen=True)
class Layout:
    """One set of factor values, ready to draw or export. `loading` has one row."""

    spec: FixtureSpec
    values: Mapping[str, Any]
    model: Model
    loading: Loading

    def cut_force(self, state: State) -> np.ndarray:
        """The cutter's Fx and Fy in N and its torque in N mm."""
        loads = np.zeros(3)
        if state.front is not None:
            loads[: self.loading.cut_force.shape[2]] = self.loading.cut_force[0, state.case]
        return loads


class Margin(NamedTuple):
    """Forces of one kind that must not be negative for a layout to hold."""

    noun: str
    failure: str  # what the part does at a contact where the margin is negative
    forces: pd.DataFrame  # N; a row per state, a column per contact
    positions: pd.Index  # by state

    @property
    def least(self) -> pd.DataFrame:
        """By position, the least of the cutter's angles."""
        return self.forces.groupby(self.positions, sort=False).min()

    @property
    def most(self) -> pd.DataFrame:
        return self.forces.groupby(self.positions, sort=False).max()

    @property
    def weakest(self) -> tuple[float, str, str]:
        """The least force, its contact and its state."""
        state, contact = weakest_place(self.forces)
        return self.forces.to_numpy().min(), self.forces.columns[contact], self.forces.index[state]

    @property
    def sentence(self) -> str:
        force, contact, state = self.weakest
        return f"The least {self.noun} is {number(force)} N, at {contact} ({state})."


@dataclass(frozen=True)
class Solution:
    """One layout in full. If it is invalid, `reason` says why and the numbers are NaN.

    `normal` and `shear` are in N, with a row per state and a column per contact.
    """

    layout: Layout
    reason: str
    responses: dict[str, float]
    normal: pd.DataFrame
    shear: pd.DataFrame
    surface: np.ndarray  # (states,), um along each front's `across`
    displacements: np.ndarray  # (states, nodes, 2), um; 0 at dead nodes
    movement: np.ndarray  # (states, support channels), um; see `Solved`
    hold_margins: pd.Series  # N by state

    @property
    def reactions(self) -> pd.DataFrame:
        """The locators' columns of `normal`."""
        return self.normal.iloc[:, : len(self.layout.spec.locators)]

    @property
    def slip(self) -> pd.DataFrame:
        """Friction times normal force, less shear, in N: a column for each contact with friction."""
        channels, forces = self.layout.model.channels, (self.normal.to_numpy(), self.shear.to_numpy())
        found = margins(channels, *forces, self.layout.loading.friction[0]).get("slip_margin_N")
        return pd.DataFrame(
            None if found is None else found.min(axis=2), self.normal.index, self.normal.columns[channels.rough]
        )

    @property
    def holds(self) -> bool:
        return bool(holds(self.layout.spec, self.responses))

    @property
    def positions(self) -> pd.Index:
        """Each state's position. States that differ only in the cutter's angle share one."""
        return pd.Index([state.position for state in self.layout.model.states])

    @property
    def margins(self) -> list[Margin]:
        """Reactions, then the screw clamps' forces and the slip margins if the fixture has any."""
        kinds = [
            ("reaction", "lifts off", self.reactions),
            ("screw clamp force", "comes loose", self.normal.iloc[:, self.layout.model.channels.screws]),
            ("slip margin", "slips", self.slip),
        ]
        scale = float(np.abs(self.normal.to_numpy()).max())
        return [
            Margin(noun, failure, forces.where(forces < 0, without_round_off(forces, scale)), self.positions)
            for noun, failure, forces in kinds
            if forces.shape[1]
        ]

    @property
    def fault(self) -> str:
        """Why a valid layout does not hold, as a clause. Empty if it holds."""
        failed = (one for one in self.margins if one.weakest[0] < 0)
        return next((f"the part {one.failure} at {one.weakest[1]}" for one in failed), "")

    @property
    def verdict(self) -> str:
        """Whether the layout holds, in words that name the weakest contact and state."""
        if self.reason:
            return f"The layout is invalid: {self.reason}."
        for margin in self.margins:
            force, contact, state = margin.weakest
            if force < 0:
                cause = _CAUSES[margin.noun].format(f"{contact} ({state})", number(-force))
                return f"{cause} The deformation is therefore not physical."
        return " ".join(["The layout holds.", *(margin.sentence for margin in self.margins)])


def weakest_place(forces: pd.DataFrame) -> tuple[int, int]:
    """The row and column of the least force. Of those that tie within round-off, the first."""
    values = forces.to_numpy()
    state, contact = np.argwhere(values <= values.min() + _TIE * np.abs(values).max())[0]
    return int(state), int(contact)
