"""The default search: independent populations over the whole space, then a local finish of the best few."""

import math

import numpy as np

from surrofem.optimize.evolution import DifferentialEvolution
from surrofem.optimize.merit import ranking
from surrofem.optimize.record import Record

ISLANDS = 48
HEATS = 3  # of the full search; after each, the better half of the islands go on
FINISHED_ISLANDS = 4
LEAST_SIZE = 5
FINISH_SHARE = 0.2  # of a budget that is too small for the full search
KNOWN_SHARE = 0.2  # of such a budget: so many known runs are a better start than fresh points
SELECTED_SHARE = 0.25
LEAST_START_SPREAD = 1e-4


def full_effort(factors: int, population: int | None) -> int:
    """The evaluations of the search when no budget limits it."""
    size, generations, finishing = _effort(factors, population)
    return size * (sum(ISLANDS >> heat for heat in range(HEATS)) * (generations // HEATS) + ISLANDS // 2 * finishing)


def run_auto(record: Record, factors: int, budget: int, population: int | None, rng: np.random.Generator) -> None:
    """A small budget gives up islands first, then members and generations alike, and starts from known runs."""
    size, generations, finishing = _effort(factors, population)
    if budget >= full_effort(factors, population):
        islands = DifferentialEvolution(factors, ISLANDS, size, rng)
        for heat in range(HEATS):
            if heat:
                islands.keep_best(ISLANDS >> heat)
            record.run(islands, budget, generations // HEATS)
        finish = LocalFinish(islands.best_islands(FINISHED_ISLANDS), size * ISLANDS // 2 // FINISHED_ISLANDS, rng)
        record.run(finish, budget, finishing)
        return
    size = population or min(size, max(LEAST_SIZE, round(0.7 * math.sqrt(budget))))
    count = min(max(budget // (size * generations), 1), ISLANDS)
    islands = DifferentialEvolution(factors, count, size, rng)
    if len(record.known[0]) >= KNOWN_SHARE * budget:
        islands.settle(*record.known)
    record.run(islands, math.ceil((1 - FINISH_SHARE) * budget))
    starts = math.ceil(FINISHED_ISLANDS * count / ISLANDS)
    record.run(LocalFinish(islands.best_islands(starts), size * count // starts, rng), budget)


def _effort(factors: int, population: int | None) -> tuple[int, int, int]:
    """Members per island, global generations and finishing generations."""
    return population or min(4 + 2 * factors, 50), 10 + 20 * factors, 10 + 8 * factors


class LocalFinish:
    """Evolution strategies that learn a covariance from each generation's best steps (the rank-mu update).

    One strategy starts from each of `clouds`, shaped (starts, points, factors): at its first point, with its
    spread. Samples are clipped to the cube, so an optimum on a bound is met exactly. It needs no gradients, and so
    copes with kinks, steps and active constraints.
    """

    def __init__(self, clouds: np.ndarray, size: int, rng: np.random.Generator) -> None:
        starts, points, factors = clouds.shape
        self._rng = rng
        self._mean = clouds[:, :1]
        steps = clouds - self._mean
        self._covariance = steps.mT @ steps / points + LEAST_START_SPREAD**2 * np.eye(factors)
        selected = round(SELECTED_SHARE * size)
        weights = np.log((selected + 0.5) / np.arange(1, selected + 1))
        self._weights = (weights / weights.sum())[:, None]
        effective = 1 / np.sum(self._weights**2)
        self._rate = min(0.7, 2 * effective / ((factors + 2) ** 2 + effective))
        self._samples = np.empty((starts, size, factors))

    def ask(self) -> np.ndarray:
        """A generation of every strategy, shaped (starts * size, factors)."""
        variances, axes = np.linalg.eigh(self._covariance)
        normal = self._rng.standard_normal(self._samples.shape)
        self._samples = np.clip(self._mean + (normal * np.sqrt(np.abs(variances))[:, None]) @ axes.mT, 0, 1)
        return self._samples.reshape(-1, self._samples.shape[-1])

    def tell(self, merit: np.ndarray) -> None:
        """Move each mean to its best samples, and its covariance towards the steps that led there."""
        best = ranking(merit.reshape(len(self._samples), -1, 2))[:, : len(self._weights)]
        steps = np.take_along_axis(self._samples, best[..., None], axis=1) - self._mean
        self._mean = self._mean + self._weights.T @ steps
        self._covariance += self._rate * (steps.mT @ (self._weights * steps) - self._covariance)
