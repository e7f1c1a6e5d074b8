"""The narrow interfaces through which `study` hands one stage to another."""

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Protocol

import numpy as np
import pandas as pd

from surrofem.core.errors import InputError
from surrofem.core.factors import Space
from surrofem.core.fields import FieldLayout

DEFAULT_SEED = 0
SAFE, SWING = "_safe_", "_swing_"  # the columns of `Release.checked`
MOST_SWING = 1.5

Advance = Callable[[int], None]
"""Told how many more units of work are done."""

Evaluate = Callable[[pd.DataFrame], pd.DataFrame]
"""Points to a table of the same rows with their responses, from a solver or from a model."""

Forecast = Callable[[pd.DataFrame], Mapping[str, np.ndarray]]
"""Points to each response's prediction and the low and high ends of its 95 % interval, shaped (3, points)."""


def random_stream(seed: int, purpose: str) -> np.random.Generator:
    """A generator of its own for each purpose, so that one seed never gives two stages the same points."""
    if not isinstance(seed, int | np.integer) or seed < 0:
        raise InputError(f"the seed must be a whole number from 0 up, not {seed!r}.")
    return np.random.default_rng([seed, *purpose.encode()])


@dataclass(frozen=True)
class Outcome:
    """What a simulator returns for a batch of points, row for row.

    `table` has the responses, `holds` where the simulator has that notion, `status` (ok, invalid, failed or
    timeout) and `reason`. Responses and fields are NaN in the rows that are not ok. Fields are shaped (runs, ...).
    """

    table: pd.DataFrame
    fields: Mapping[str, np.ndarray] = field(default_factory=dict)
    layout: FieldLayout | None = None  # the meshes and axes that a campaign has put the fields on


@dataclass(frozen=True)
class Cost:
    """What a simulator's runs cost. It follows from the study file, never from a clock, so all machines agree."""

    cheap: bool = False  # a search can afford all the runs that it asks for
    repeatable: bool = False  # a run may be solved a second time, for its fields or in place of storing it
    setup_s: float = 0  # once, whichever route a search takes
    run_s: float = 0  # without the `dear` responses; 0 if unknown
    dear: Mapping[str, float] = field(default_factory=dict)  # the seconds that each of these responses adds

    def seconds(self, needed: Collection[str]) -> float:
        """Of a run that gives these responses."""
        return self.run_s + sum(more for name, more in self.dear.items() if name in needed)


class Release(Protocol):
    """What a simulator asks of an optimum, beyond the study's goal."""

    @property
    def limits(self) -> Sequence[str]:
        """Further inequalities on its responses."""

    @property
    def resamples(self) -> bool:
        """Whether constraints on probabilities are to be met on fresh samples."""

    def written(self, space: Space) -> Space:
        """The factors in the steps in which their values are written down."""

    def watched(self, objective: Collection[str]) -> list[str]:
        """Those of the objective's names that could be small only because loads cancel."""

    def checked(self, table: pd.DataFrame, watched: Collection[str], lazy: bool = False) -> pd.DataFrame:
        """Solved rows with `SAFE`, the least margin under loads that are off, and `SWING`, by what factor a watched
        response then grows. With `lazy`, a row that is not safe gets a large swing unseen.
        """

    def resampled(self, table: pd.DataFrame, count: int, seed: int) -> pd.DataFrame:
        """Solved rows with their probabilities on so many fresh samples."""

    def for_search(self, needed: Collection[str] | None, widening: float) -> "Simulator":
        """The simulator with its scatter so many times as wide. It may leave out responses that are not `needed`."""

    def finer(self, values: Mapping[str, Any]) -> "Simulator | None":
        """The same simulator with more steps, if it can have them at this point."""

    def account(self, row: dict[str, Any], watched: Collection[str]) -> list[str]:
        """Sentences on how a checked row fared."""


class Simulator(Protocol):
    """Points to responses, a batch at a time."""

    @property
    def responses(self) -> Mapping[str, str]:
        """The unit of each response, by name."""

    @property
    def declares_all(self) -> bool:
        """False if a run may give further responses."""

    @property
    def margins(self) -> Mapping[str, str]:
        """The responses that decide `holds`: a run holds if none is negative. Each with the name of that failure.

        Empty if the simulator has no such notion, or gives `holds` without a margin.
        """

    @property
    def probabilities(self) -> Sequence[str]:
        """The responses that are probabilities under scatter."""

    @property
    def cost(self) -> Cost:
        """Decides the route of a search, and which runs are stored."""

    @property
    def release(self) -> Release | None:
        """None if any feasible run may be the optimum."""

    @property
    def notes(self) -> Sequence[str]:
        """Sentences on what the simulator chose where the study file left it open."""

    @property
    def shares_memory(self) -> bool:
        """True if workers should be threads: `simulate` is thread-safe and releases the interpreter lock."""

    @property
    def fingerprint(self) -> str:
        """A digest of everything but the points that decides the results."""

    @property
    def noisy(self) -> bool:
        """True if a repeated point is a run of its own."""

    @property
    def grouping(self) -> Sequence[str]:
        """Factors whose change is costly, so that rows which share their values are best solved together."""

    def prepare(self, runs: int, workers: int = 1) -> int:
        """Do the set-up that `runs` coming runs would repay. Returns the least batch that is worth a call."""

    def simulate(self, points: pd.DataFrame, fields: bool = False) -> Outcome:
        """Solve the rows of `points`, which has one column per factor. A slow simulator may do only the first."""

    def field_layout(self) -> FieldLayout | None:
        """None if the simulator has no fields that every run shares."""

    def field_values(self) -> int:
        """How many numbers the fields of one run have, at most; 0 if there are none or only a run can tell."""
