"""One layout, and its solution."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from surrofem.core.wording import number, without_round_off
from surrofem.fem.contact.margins import holds, margins
from surrofem.fem.machining.fronts import Front
from surrofem.fem.machining.states import State
from surrofem.fem.model import Model
from surrofem.fem.spec.fixture import FixtureSpec
from surrofem.fem.spec.loading import Loading
from surrofem.fem.spec.paths import ToolPath

_TIE = 1e-8  # of the largest force
_MOST_NAMED = 6
_CORNER = np.cos(np.radians(40))
ALL_STUCK = "The forces and the deformation are those of contacts that stick fast, and so not physical."


@dataclass(frozen=True)
class Layout:
    """One set of factor values, ready to draw or export. `loading` has one row."""

    spec: FixtureSpec
    values: Mapping[str, Any]
    model: Model
    loading: Loading

    def cut_force(self, state: State) -> np.ndarray:
        """The cutter's force along each axis in N, and its torque in N mm."""
        loads = np.zeros(self.spec.dimension + 1)
        if state.front is not None:
            loads[: self.loading.cut_force.shape[2]] = self.loading.cut_force[0, state.case]
        return loads

    def force_on_part(self, state: State) -> np.ndarray:
        """The cutter's force along x, y and z in N. On a tool path, `cut_force` turns with the feed."""
        force = self.cut_force(state)[:-1]
        return force if state.front is None else force @ state.front.frame

    def towards_cutter(self, front: Front) -> int:
        """The sign of a front's `across`. A tool path's wall or floor is always read towards the tool."""
        on_path = isinstance(self.model.geometry.cuts[front.cut], ToolPath)
        return 1 if on_path or (front.ends[1] - front.ends[0]) @ front.across[:2] >= 0 else -1


class Margin(NamedTuple):
    """Forces of one kind, which are negative only in the all-stuck solution of a layout that lets go."""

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

    `pad_normal` and `pad_shear` are in N, with a row per state and a column per pad; on a solid, `pad_shear` is
    complex. If the layout does not hold, all but `hold_margins` is of the all-stuck solution.
    """

    layout: Layout
    reason: str
    responses: dict[str, float]
    pad_normal: pd.DataFrame
    pad_shear: pd.DataFrame
    surface: np.ndarray  # (states,), um along each front's `across`
    displacements: np.ndarray  # (states, nodes, axes), um; 0 at dead nodes
    movement: np.ndarray  # (states, support channels), um; see `Solved`
    hold_margins: pd.Series  # N by state
    gauges: np.ndarray | None = None  # (states, gauges) on a solid: `surface` at each of a front's `surface_nodes`

    @cached_property
    def normal(self) -> pd.DataFrame:
        """In N, by state and contact. That of a pin or V-block is the size of its pads' resultant."""
        return self._summed(self.pad_normal, shear=False)

    @cached_property
    def shear(self) -> pd.DataFrame:
        """Likewise; on a solid, the size of that force."""
        return self._summed(self.pad_shear, shear=True)

    def _summed(self, forces: pd.DataFrame, shear: bool) -> pd.DataFrame:
        layout, sums = self.layout, {}
        for name, pads in layout.spec.elements.items():
            own = forces.to_numpy()[:, pads]
            if layout.spec.contacts[pads[0]].kind in ("pad", "flat"):
                sums[name] = np.abs(own.sum(axis=1)) if shear and layout.spec.dimension == 3 else own.sum(axis=1).real
            else:
                axes = layout.model.axes(layout.loading)[pads]
                sums[name] = np.linalg.norm(own.real @ axes[:, int(shear)] + own.imag @ axes[:, -1], axis=1)
        return pd.DataFrame(sums, forces.index)

    def _by_element(self, values: np.ndarray, pads: Any, how: str) -> pd.DataFrame:
        names = pd.Index([one.element for one in self.layout.spec.contacts])[pads]
        table = pd.DataFrame(values.T, names, self.pad_normal.index).groupby(level=0).agg(how).T
        return table[[name for name in self.layout.spec.elements if name in table]]

    @property
    def reactions(self) -> pd.DataFrame:
        """The locators' columns of `normal`."""
        return self.normal.drop(columns=[clamp.name for clamp in self.layout.spec.clamps])

    @property
    def slip(self) -> pd.DataFrame:
        """Friction times normal force, less shear, in N: a column for each contact with friction."""
        channels, forces = self.layout.model.channels, (self.pad_normal.to_numpy(), self.pad_shear.to_numpy())
        found = margins(channels, *forces, self.layout.loading.friction[0]).get("slip_margin_N")
        if found is None:
            return self.normal.iloc[:, :0]
        return self._by_element(found.min(axis=2), channels.rough, "sum")

    @cached_property
    def gaps(self) -> pd.DataFrame:
        """How far each contact stands open in each state, in um; an element, where it is closest."""
        return self._by_contact(self._since_tightening(), shear=False)

    @cached_property
    def slides(self) -> pd.DataFrame:
        """How far each contact slides on the way into each state, in um. An open one does not slide, nor does an
        element of which any pad sticks.
        """
        steps = np.diff(self._since_tightening(), axis=0, prepend=0)
        return self._by_contact(steps, shear=True)

    def _since_tightening(self) -> np.ndarray:
        on_clamps = np.arange(self.movement.shape[1]) >= self.layout.model.channels.on_locators
        return self.movement - self.movement[0] * on_clamps

    def _by_contact(self, movement: np.ndarray, shear: bool) -> pd.DataFrame:
        sizes, pads = self._sizes(movement, shear), np.concatenate(list(self.layout.spec.elements.values()))
        if shear:
            sizes[self._sizes(self._since_tightening(), shear=False) > 0] = np.nan
        return self._by_element(sizes[:, pads], pads, "min").fillna(0.0)

    def _sizes(self, movement: np.ndarray, shear: bool) -> np.ndarray:
        channels = self.layout.model.channels
        padded = np.pad(movement, ((0, 0), (0, len(channels.contact) - channels.supports)))
        sizes = np.abs(channels.totals(padded)[shear])
        return np.where(sizes <= _TIE * self.responses["max_deformation_um"], 0.0, sizes)

    @property
    def surface_errors(self) -> pd.DataFrame:
        """On a solid, a row for each gauge of each state. A positive `error_um` leaves too much material.

        A `stretch` is a run of positions on one smooth wall or floor.
        """
        rows, stretch, last = [], 0, None
        for state, moved in zip(self.layout.model.states, () if self.gauges is None else self.gauges, strict=False):
            if (front := state.front) is None or not front.gauges.any():
                continue
            step = np.linalg.norm(front.points[0] - last.points[0]) if last else 0
            cut = self.layout.model.geometry.cuts[front.cut]
            skipped = isinstance(cut, ToolPath) and step > 2 * cut.travel[-1] / cut.steps
            stretch += bool(not last or last.cut != front.cut or skipped or last.across @ front.across < _CORNER)
            sign, last = self.layout.towards_cutter(front), front
            for at, place in enumerate(front.points.tolist()):
                rows.append((stretch, state.position, at, *place, sign * front.across, -sign * moved[at]))
        columns = ["stretch", "position", "gauge", "x_mm", "y_mm", "z_mm", "outward", "error_um"]
        return pd.DataFrame(rows, columns=columns)

    @property
    def movements(self) -> list[str]:
        """A sentence for each contact that opens, and for each that slides."""

        def when(moved: pd.Series) -> str:
            states = moved.index[moved > 0]
            if len(states) == 1:
                return f"({states[0]})"
            return f"({len(states)} of {len(moved)} states; first in {states[0]}; most in {moved.idxmax()})"

        opening = (f"{name} opens by up to {number(um.max(), 3)} um {when(um)}." for name, um in _moving(self.gaps))
        sliding = (f"{name} slides {number(um.sum(), 3)} um in all {when(um)}." for name, um in _moving(self.slides))
        return [*opening, *sliding]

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
            (
                "screw clamp force",
                "comes loose",
                self.normal[self.pad_normal.columns[self.layout.model.channels.screws]],
            ),
            ("slip margin", "slips", self.slip),
        ]
        scale = float(np.abs(self.normal.to_numpy()).max())
        floor = -np.inf if self.holds else 0
        return [
            Margin(
                noun,
                failure,
                forces.where(forces < floor, without_round_off(forces.clip(lower=0), scale)),
                self.positions,
            )
            for noun, failure, forces in kinds
            if forces.shape[1]
        ]

    @property
    def fault(self) -> str:
        """Why a valid layout does not hold, as a clause. Empty if it holds."""
        if self.holds:
            return ""
        if not self.layout.spec.determinate:
            return f"the part lets go ({(self.hold_margins < 0).idxmax()})"
        return f"the part lifts off at {self.margins[0].weakest[1]}"

    @property
    def margin_sentence(self) -> str:
        """How far a valid layout is from letting go, or by how much it does."""
        if self.layout.spec.determinate:
            return self.margins[0].sentence
        margins = self.hold_margins
        least, state = margins.min(), margins.index[weakest_place(margins.to_numpy()[:, None])[0]]
        if self.holds:
            return f"The least hold margin is {number(least)} N ({state})."
        first = (margins < 0).idxmax()
        worst = f", and by {number(-least)} N at worst ({state})" * (state != first)
        return f"The contacts fall short by {number(-margins[first])} N ({first}){worst}."

    @property
    def moved_by_position(self) -> dict[str, pd.DataFrame]:
        """The gaps, and the distances slid so far, in um: the most at each position, for the contacts that have any."""
        kinds = {"Gaps": self.gaps, "Distances slid": self.slides.cumsum()}
        most = {noun: um.loc[:, um.any()].groupby(self.positions, sort=False).max() for noun, um in kinds.items()}
        return {noun: um for noun, um in most.items() if um.size}

    @property
    def verdict(self) -> str:
        """Whether the layout holds, by how much and in which state, and which contacts open or slide."""
        if self.reason:
            return f"The layout is invalid: {self.reason}."
        if self.holds:
            moves = self.movements
            more = [f"{len(moves) - _MOST_NAMED} more open or slide."] * (len(moves) > _MOST_NAMED)
            return " ".join(["The layout holds.", self.margin_sentence, *moves[:_MOST_NAMED], *more])
        if self.layout.spec.determinate:
            force, contact, state = self.margins[0].weakest
            cause = f"The part lifts off {contact} ({state}), which would have to pull with {number(-force)} N."
            return f"{cause} The deformation is therefore not physical."
        return f"The part lets go. {self.margin_sentence} {ALL_STUCK}"


def _moving(movement: pd.DataFrame) -> list[tuple[Any, pd.Series]]:
    return [(name, um) for name, um in movement.items() if um.max() > 0]


def weakest_place(forces: pd.DataFrame | np.ndarray) -> tuple[int, int]:
    """The row and column of the least force. Of those that tie within round-off, the first."""
    values = np.asarray(forces)
    state, contact = np.argwhere(values <= values.min() + _TIE * np.abs(values).max())[0]
    return int(state), int(contact)
