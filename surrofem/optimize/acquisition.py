"""The acquisition function: the expected improvement at an untried point, times its chance of being feasible."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy.spatial.distance import cdist
from scipy.special import erfcx, log_ndtr, ndtr

from surrofem.core.expression import Constraint
from surrofem.core.factors import Space
from surrofem.core.protocols import Forecast
from surrofem.optimize.judge import Judge
from surrofem.optimize.merit import COST, VIOLATION
from surrofem.optimize.spec import OptimizeSpec

SAME = 1e-4  # in the unit cube: a point this near a run would repeat it
LEAST_SIDE = 0.4  # where the nearest runs that failed are at -1, and the nearest that worked at 1
RECENT = 6  # runs; the more of them failed, the further the next keep from the border
PENALTY = 1e12  # taken off the log chance where runs are likely to fail, so that such points come last
GRID = 100_000  # steps of a continuous factor


class UnitCube:
    """Points are (rows, factors). Each step or level is the middle of its share of [0, 1]."""

    def __init__(self, space: Space) -> None:
        self.space = space
        self._counts = np.array([factor.count or 0 for factor in space.values()], dtype=float)
        self._named = np.array([factor.categorical for factor in space.values()])

    def of(self, table: pd.DataFrame) -> np.ndarray:
        """The points of a table in real units."""
        unit = np.empty((len(table), len(self.space)))
        for at, (name, factor) in enumerate(self.space.items()):
            if factor.categorical:
                place = pd.Index(factor.levels).get_indexer(table[name])
            elif factor.levels is not None:
                place = np.interp(table[name].to_numpy(float), factor.levels, np.arange(len(factor.levels)))
            else:
                low, high = factor.bounds
                place = (table[name].to_numpy(float) - low) / (factor.step or high - low)
            unit[:, at] = place if factor.count is None else (place + 0.5) / factor.count
        return unit

    def snapped(self, unit: np.ndarray) -> np.ndarray:
        """The nearest points that may be proposed."""
        unit, counts = unit.clip(0, 1), np.maximum(self._counts, 1)
        middles = (np.minimum(np.floor(unit * counts), counts - 1) + 0.5) / counts
        return np.where(self._counts > 0, middles, np.round(unit * GRID) / GRID)

    def apart(self, one: np.ndarray, other: np.ndarray) -> np.ndarray:
        """Distances, (rows of one, rows of other). Two names are as far apart as the ends of a range."""
        square = cdist(one[:, ~self._named], other[:, ~self._named], "sqeuclidean")
        for at in np.flatnonzero(self._named):
            square += one[:, at, None] != other[:, at]
        return np.sqrt(square)


class Candidates(NamedTuple):
    """Points that might be solved next, a row for each."""

    unit: np.ndarray
    cost: np.ndarray
    sd: np.ndarray  # the cost's standard deviation
    log_chance: np.ndarray  # of being feasible; minus infinity where a point may not be proposed
    gap: np.ndarray  # the distance to the nearest run


class Acquisition:
    """Weighs points, given the `runs` so far and a model of them; without a model, by their distance from the runs.

    `holding` is the constraint that decides `holds`, if one does. Otherwise a run that does not hold counts as failed.
    """

    def __init__(
        self,
        cube: UnitCube,
        goal: OptimizeSpec,
        runs: pd.DataFrame,
        forecast: Forecast | None,
        holding: Constraint | None,
    ) -> None:
        self._cube, self._goal, self._forecast = cube, goal, forecast
        self._rules = among_factors(goal.subject_to, list(cube.space))
        self._limits = [one for one in (*goal.subject_to, holding) if one is not None and one not in self._rules]
        self.solved = cube.of(runs)
        worked = (runs["status"] == "ok").to_numpy(dtype=bool)
        if holding is None and "holds" in runs:
            worked = worked & runs["holds"].to_numpy(dtype=bool, na_value=False)
        self._least_side = LEAST_SIDE + np.count_nonzero(~worked[-RECENT:]) / RECENT
        self._border = _border(cube.apart(self.solved, self.solved), worked)
        self.merit = Judge(goal)(runs) if (runs["status"] == "ok").any() else np.full((len(runs), 2), np.inf)

    def __call__(self, unit: np.ndarray) -> Candidates:
        points, apart = self._cube.space.from_unit(unit), self._cube.apart(unit, self.solved)
        gap = apart.min(axis=1, initial=np.sqrt(unit.shape[1]))
        cost, sd, log_chance = -gap, np.ones(len(unit)), self._log_working(apart)
        if self._forecast is not None:
            values = _trials(points, self._forecast(points))
            cost, sd = _moments(lambda at: self._goal.sign * self._goal.objective(at), values)
            for limit in self._limits:
                margin, deviation = _moments(limit.margin, values)
                log_chance += np.maximum(log_ndtr(margin / deviation), -PENALTY)
        unknown = ~np.isfinite(cost + sd + log_chance)
        cost[unknown], sd[unknown], log_chance[unknown] = np.inf, 1, -PENALTY
        for rule in self._rules:
            log_chance[~np.broadcast_to(rule.margin(points) >= 0, len(unit))] = -np.inf
        log_chance[gap < SAME] = -np.inf
        return Candidates(unit, cost, sd, log_chance, gap)

    def incumbent(self, anywhere: Candidates) -> float:
        """The model's cost at the best feasible runs, which is free of their noise; a high cost if there are none."""
        feasible = np.flatnonzero(self.merit[:, VIOLATION] == 0)
        best = feasible[np.argsort(self.merit[feasible, COST], kind="stable")[:5]]
        costs = self(self.solved[best]).cost if len(best) and self._forecast else np.empty(0)
        if np.isfinite(costs).any():
            return float(costs.min())
        costs = anywhere.cost[np.isfinite(anywhere.cost)]
        return float(np.quantile(costs, 0.9)) if len(costs) else 0.0

    def _log_working(self, apart: np.ndarray) -> np.ndarray:
        """0 on the working side of the border, and a penalty from a little before it."""
        if self._border is None:
            return np.zeros(len(apart))
        side = _kernel(apart[:, self._border.support_]) @ self._border.dual_coef_[0] + self._border.intercept_
        return 2 * np.minimum(side - 1, 0) - PENALTY * np.maximum(self._least_side - side, 0)


def _border(apart: np.ndarray, worked: np.ndarray) -> Any:
    """A support vector machine that parts the runs that worked from the others; None if all are alike."""
    if worked.all() or not worked.any():
        return None
    from sklearn.svm import SVC

    return SVC(C=1e5, kernel="precomputed").fit(_kernel(apart), worked)


def _kernel(apart: np.ndarray) -> np.ndarray:
    """A linear kernel and a little of a Matern 3/2 one, so that a border is flat unless the runs say otherwise."""
    return 0.05 * (1 + 4 * apart) * np.exp(-4 * apart) - apart**2 / 2


def among_factors(constraints: Sequence[Constraint], factors: Sequence[str]) -> list[Constraint]:
    """The constraints that need no run to be checked."""
    return [one for one in constraints if one.names <= set(factors)]


def log_acquisition(at: Candidates, incumbent: float, exploration: float) -> np.ndarray:
    """`exploration` scales the cost's standard deviation: 1 is plain expected improvement, 0 the prediction alone."""
    sd = exploration * at.sd
    return np.log(sd) + log_improvement(((incumbent - at.cost) / sd).clip(-1e5, 1e15)) + at.log_chance


def log_improvement(gain: np.ndarray) -> np.ndarray:
    """The logarithm of the mean of max(gain + z, 0) for a standard normal z, without underflow."""
    low, high = np.minimum(gain, 0), np.maximum(gain, 0)
    peak = 1 / np.sqrt(2 * np.pi)
    below = np.log(peak + low / 2 * erfcx(-low / np.sqrt(2))) - low**2 / 2
    return np.where(gain < 0, below, np.log(high * ndtr(high) + peak * np.exp(-(high**2) / 2)))


def _trials(points: pd.DataFrame, ends: Mapping[str, np.ndarray]) -> dict[str, np.ndarray]:
    """Values shaped (1 + 2 * responses, points): as predicted, then with each response at each end of its interval."""
    shape = 1 + 2 * len(ends), len(points)
    values = {str(name): np.broadcast_to(column.to_numpy(), shape) for name, column in points.items()}
    for at, (name, own) in enumerate(ends.items()):
        values[name] = np.tile(own[0], (shape[0], 1))
        values[name][1 + 2 * at : 3 + 2 * at] = np.where(np.isfinite(own[1:]), own[1:], own[0])
    return values


def _moments(function: Callable[[Any], Any], values: Mapping[str, np.ndarray]) -> tuple[np.ndarray, np.ndarray]:
    """A function of the responses as predicted, and its standard deviation."""
    found = function(values)
    with np.errstate(invalid="ignore"):
        steps = np.nan_to_num(np.abs(found[1:] - found[0]), posinf=0).reshape(-1, 2, found.shape[1]).mean(axis=1)
    return found[0].copy(), np.linalg.norm(steps, axis=0) / 1.96 + 1e-9 * np.abs(found[0]) + 1e-100
