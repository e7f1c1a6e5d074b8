"""One layout, and everything that solving it gives."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from surrofem.fem.contact.margins import holds, margins
from surrofem.fem.machining.states import State
from surrofem.fem.model import Model
from surrofem.fem.spec.fixture import FixtureSpec
from surrofem.fem.spec.loading import Loading

_TIE = 1e-8  # of the largest force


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
    def verdict(self) -> str:
        """Whether the layout holds, in words that name the weakest contact and state."""
        if self.reason:
            return f"The layout is invalid: {self.reason}."
        force, slip = self.responses["min_reaction_N"], self.responses.get("slip_margin_N")
        if self.holds:
            text = f"The layout holds. The least reaction is {force:.4g} N, at {_weakest(self.reactions)}."
            return text if slip is None else f"{text} The least slip margin is {slip:.4g} N, at {_weakest(self.slip)}."
        if force < 0:
            cause = f"The part lifts off {_weakest(self.reactions)}, which would have to pull with {-force:.4g} N."
        elif (clamping := self.responses.get("min_clamp_force_N", 0)) < 0:
            screws = self.normal.iloc[:, self.layout.model.channels.screws]
            cause = f"The part comes away from {_weakest(screws)}, which would have to pull with {-clamping:.4g} N."
        else:
            cause = f"The part slips at {_weakest(self.slip)}, where friction falls short by {-(slip or 0):.4g} N."
        return f"{cause} The deformation is therefore not physical."


def weakest_place(forces: pd.DataFrame) -> tuple[int, int]:
    """The row and column of the least force. Of those that tie within round-off, the first."""
    values = forces.to_numpy()
    state, contact = np.argwhere(values <= values.min() + _TIE * np.abs(values).max())[0]
    return int(state), int(contact)


def _weakest(forces: pd.DataFrame) -> str:
    state, contact = weakest_place(forces)
    return f"{forces.columns[contact]} ({forces.index[state]})"
