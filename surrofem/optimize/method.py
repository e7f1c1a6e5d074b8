"""What a search method offers. Methods see only the unit cube and merits, never factors or constraints."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Protocol

import numpy as np

from surrofem.optimize.merit import beats, ranking


class Method(Protocol):
    """A batched search that owns its random generator. Each `ask` is followed by one `tell`."""

    def ask(self) -> np.ndarray:
        """The next points of the unit cube to evaluate, shaped (points, factors)."""

    def tell(self, merit: np.ndarray) -> None:
        """Take the merits of the points last asked for, shaped (points, 2)."""


@dataclass(frozen=True)
class Setup:
    """What a method starts from. `progress` gives the share of the budget that is spent, from 0 to 1."""

    factors: int
    size: int
    rng: np.random.Generator
    progress: Callable[[], float]


class Population:
    """A method that starts from uniform points, and then moves them all each generation.

    Positions run from -1 to 1, since some methods depend on where zero is, and their papers put it in the middle.
    A move that leaves the box ends on its face.
    """

    def __init__(self, setup: Setup) -> None:
        self.rng, self.progress, self.size = setup.rng, setup.progress, setup.size
        self.positions = setup.rng.uniform(-1, 1, (setup.size, setup.factors))
        self.kept, self.kept_merit = self.positions.copy(), np.full((setup.size, 2), np.inf)
        self._started = False

    def ask(self) -> np.ndarray:
        if self._started:
            self.positions = np.minimum(np.maximum(self.move(), -1.0), 1.0)
        self._started = True
        return 0.5 * self.positions + 0.5

    def move(self) -> np.ndarray:
        """The next positions, shaped (size, factors)."""
        raise NotImplementedError

    def tell(self, merit: np.ndarray) -> None:
        """By default, `kept` holds the best position that each member has had."""
        stays = beats(self.kept_merit, merit)[:, None]
        self.kept = np.where(stays, self.kept, self.positions)
        self.kept_merit = np.where(stays, self.kept_merit, merit)

    def keep_overall_best(self, merit: np.ndarray, count: int) -> None:
        """Let `kept` hold the `count` best positions so far, best first. Of equals, the newer goes first."""
        merit = np.concatenate([merit, self.kept_merit])
        best = ranking(merit)[:count]
        self.kept, self.kept_merit = np.concatenate([self.positions, self.kept]).take(best, 0), merit.take(best, 0)


class Uniform:
    """Random search: the control that any other method should beat."""

    def __init__(self, setup: Setup) -> None:
        self._setup = setup

    def ask(self) -> np.ndarray:
        return self._setup.rng.random((self._setup.size, self._setup.factors))

    def tell(self, merit: np.ndarray) -> None:
        """Results change nothing."""
