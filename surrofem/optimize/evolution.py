"""Differential evolution on islands that never mix, so that each may settle in a basin of its own."""

import numpy as np

from surrofem.optimize.merit import VIOLATION, beats, ranking

ELITE_SHARE = 0.3
STEP_RANGE = (0.4, 0.9)
CROSSOVER_RANGE = (0.7, 1.0)


class DifferentialEvolution:
    """The current-to-pbest/1/bin scheme with random step and crossover rates, all islands in one batch."""

    def __init__(self, factors: int, islands: int, size: int, rng: np.random.Generator) -> None:
        self._rng = rng
        self._members = rng.random((islands, size, factors))
        self._merit = np.full((islands, size, 2), np.inf)
        self._trials = self._members

    def ask(self) -> np.ndarray:
        """One trial per member, shaped (islands * size, factors)."""
        lost = np.isinf(self._merit).all(axis=-1, keepdims=True)  # nothing usable yet: keep looking everywhere
        lost = lost & (lost.mean(axis=1, keepdims=True) > 1 - ELITE_SHARE)
        self._trials = np.where(lost, self._rng.random(self._members.shape), self._cross(self._mutate()))
        return self._trials.reshape(-1, self._trials.shape[-1])

    def tell(self, merit: np.ndarray) -> None:
        """Each trial replaces its parent unless it is worse."""
        merit = merit.reshape(self._merit.shape)
        accepted = ~beats(self._merit, merit)
        self._members[accepted] = self._trials[accepted]
        self._merit[accepted] = merit[accepted]

    def settle(self, points: np.ndarray, merit: np.ndarray) -> None:
        """Give the first island the best of some judged points, if there are enough. The others start afresh."""
        size = self._members.shape[1]
        if len(best := ranking(merit)[:size]) == size and np.isfinite(merit[best, VIOLATION]).all():
            self._members[0], self._merit[0] = points[best], merit[best]

    def keep_best(self, count: int) -> None:
        """Give up all but the `count` best islands."""
        kept = self._ranked()[:count]
        self._members, self._merit = self._members[kept], self._merit[kept]

    def best_islands(self, count: int) -> np.ndarray:
        """The members of the `count` best islands, best first on both axes, shaped (count, size, factors)."""
        return self._pick(ranking(self._merit))[self._ranked()[:count]]

    def _ranked(self) -> np.ndarray:
        return ranking(self._merit[np.arange(len(self._merit)), ranking(self._merit)[:, 0]])

    def _pick(self, index: np.ndarray) -> np.ndarray:
        return np.take_along_axis(self._members, index[..., None], axis=1)

    def _mutate(self) -> np.ndarray:
        islands, size, _ = self._members.shape
        places = self._rng.integers(round(ELITE_SHARE * size), size=(islands, size))
        elite = self._pick(np.take_along_axis(ranking(self._merit), places, axis=1))
        first = self._rng.integers(size, size=(islands, size))
        second = (first + self._rng.integers(1, size, size=(islands, size))) % size
        step = self._rng.uniform(*STEP_RANGE, (islands, size, 1))
        mutants = self._members + step * (elite - self._members + self._pick(first) - self._pick(second))
        inside = np.clip(mutants, 0, 1)
        return np.where(inside == mutants, mutants, (inside + self._members) / 2)

    def _cross(self, mutants: np.ndarray) -> np.ndarray:
        draws = self._rng.random(mutants.shape)
        rate = self._rng.uniform(*CROSSOVER_RANGE, (*mutants.shape[:2], 1))
        return np.where(draws <= np.maximum(rate, draws.min(axis=-1, keepdims=True)), mutants, self._members)
