"""The narrow interfaces through which `study` hands one stage to another."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Protocol

import numpy as np
import pandas as pd

from surrofem.core.errors import InputError
from surrofem.core.fields import FieldLayout

DEFAULT_SEED = 0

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


@dataclass(frozen=True)
class Cost:
    """What a simulator's runs cost. It follows from the study file, never from a clock, so all machines agree."""

    cheap: bool = False  # a search can afford all the runs that it asks for
    repeatable: bool = False  # a run may be solved a second time, for its fields or in place of storing it
    samples: int = 1  # how many solves make up one run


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
