"""What a fixture designer asks of one layout, as plain data. Each answer has a `sentence` that states it."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from surrofem.core.wording import number, percent
from surrofem.fem.answers.estimate import Estimate


@dataclass(frozen=True)
class Stress:
    """The largest von Mises stress, averaged over a disc, or in a solid a ball, whose diameter is `length_mm`."""

    largest: float  # MPa
    place: tuple[float, ...]  # mm
    state: str
    length_mm: float
    field: np.ndarray  # (nodes,) MPa in that state, as recovered at the nodes and not averaged; NaN at dead nodes

    @property
    def sentence(self) -> str:
        place = ", ".join(f"{axis} = {number(at)} mm" for axis, at in zip("xyz", self.place, strict=False))
        return (
            f"The largest von Mises stress, averaged over {self.length_mm:.3g} mm, is {number(self.largest)} MPa, "
            f"at {place} ({self.state})."
        )


@dataclass(frozen=True)
class Clamping:
    """The least clamping that holds when the cutter's loads are multiplied by `safety_factor`."""

    safety_factor: float
    forces: dict[str, float] | None  # N by clamp, with the least sum; None if no forces hold
    scale: float | None  # the least common multiple of the present forces that holds; None if none does
    governing: str  # what happens just below `forces`, such as "the part lifts off L2 (cut 1, exit)"; may be empty
    bounded: bool = False  # whether factors' bounds limit any force
    seating: Sequence[str] = ()  # the clamps whose force is only that which seats the part

    @property
    def sentence(self) -> str:
        loads = f"{self.safety_factor:g} times the cutter's loads"
        within = " within the factors' bounds" * self.bounded
        if self.forces is None:
            return f"No clamp forces{within} hold this layout under {loads}; move the contacts."
        if not any(self.forces.values()):
            return f"The layout needs no clamp force to hold under {loads}."
        forces = ", ".join(f"{name} {number(force)} N" for name, force in self.forces.items())
        below = f"; with less, {self.governing}" if self.governing else ""
        below += f". The force of {' and '.join(self.seating)} only seats the part" * bool(self.seating)
        scaled = (
            f"Raising or lowering all the set forces in proportion{within} does not make it hold."
            if self.scale is None
            else f"If all clamps are adjusted in proportion, they need {percent(self.scale, 3)} of their set forces."
        )
        return f"The least clamp forces{within} that hold under {loads} are {forces}{below}. {scaled}"


@dataclass(frozen=True)
class Window:
    """The multiples of the set clamp forces that hold at `safety_factor` times the cutter's loads, and that meet the
    tolerance at the loads themselves. `low` and `high` are None if there are none.
    """

    safety_factor: float
    low: float | None
    high: float | None
    below: str  # what the part does beyond that end, such as "lets go"; empty if the search ends there
    above: str

    @property
    def sentence(self) -> str:
        if self.low is None or self.high is None:
            return f"There is no window of clamp force: at best, the part {self.above}."
        span = percent(self.low, 3) + (f" to {percent(self.high, 3)}" if self.above else " or more")
        ends = (f"{word} it, the part {end}" for word, end in (("below", self.below), ("above", self.above)) if end)
        loads = f"with a safety factor of {self.safety_factor:g} on holding"
        open_end = " Less was not tried." * (not self.below)
        open_end += f" No more than {percent(self.high, 3)} was tried." * (not self.above)
        open_end += " The part may yield sooner, so check the stress." * (self.above != "misses the tolerance")
        return "; ".join([f"The window of clamp force is {span} of the set forces, {loads}", *ends]) + f".{open_end}"


@dataclass(frozen=True)
class Assessment:
    """`profile` has a row per cutter position, in order: `cut` (from 1), `position` (its name), `along_mm` (from the
    cut's start), `x_mm`, `y_mm`, on a solid the `z_mm` of the largest error, and `error_um`, which is positive where
    too much material is left. It is empty without cuts. `mesh_error` and `step_error` are None unless asked for.
    """

    profile: pd.DataFrame
    tolerance_um: float | None
    pressures: dict[str, float]  # MPa by contact, the largest of any state; NaN for a point
    stress: Stress
    clamping: Clamping | None  # None without clamps
    mesh_error: Estimate | None = None
    step_error: Estimate | None = None
    window: Window | None = None  # None unless a clamp has a force

    @property
    def within_tolerance(self) -> bool | None:
        if self.tolerance_um is None or self.profile.empty:
            return None
        return bool(self.profile["error_um"].abs().max() <= self.tolerance_um)

    @property
    def surface_sentence(self) -> str:
        """Empty without cuts."""
        if self.profile.empty:
            return ""
        errors = self.profile["error_um"]
        worst = self.profile.loc[errors.abs().idxmax()]
        low, high = (f"{'+' * bool(error >= 0)}{number(error, 3)}" for error in (errors.min(), errors.max()))
        against = ""
        if self.tolerance_um is not None:
            against = f", {'within' if self.within_tolerance else 'outside'} the tolerance of {self.tolerance_um:g} um"
        return (
            f"The finished surface is off by {low} to {high} um (positive leaves too much "
            f"material), most at {worst['position']}{against}."
        )

    @property
    def sentences(self) -> list[str]:
        parts = (self.stress, self.clamping, self.window, self.mesh_error, self.step_error)
        return [text for text in (self.surface_sentence, *(one.sentence for one in parts if one)) if text]

    def summary(self) -> dict[str, Any]:
        stress = self.stress
        return {
            "profile": self.profile.to_dict("records"),
            "tolerance_um": self.tolerance_um,
            "within_tolerance": self.within_tolerance,
            "pressure_MPa": self.pressures,
            "stress": {
                "von_mises_MPa": stress.largest,
                "place_mm": stress.place,
                "state": stress.state,
                "length_mm": stress.length_mm,
            },
            "least_clamping": self.clamping and vars(self.clamping),
            "clamp_window": self.window and vars(self.window),
            "mesh_error": self.mesh_error and vars(self.mesh_error),
            "step_error": self.step_error and vars(self.step_error),
        }
