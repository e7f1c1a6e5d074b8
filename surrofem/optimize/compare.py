"""A fair comparison of search methods: equal budgets, the same seeds, and one axis of evaluations."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from surrofem.core.errors import InputError
from surrofem.core.factors import Space
from surrofem.core.protocols import Advance, Evaluate
from surrofem.optimize.judge import Judge
from surrofem.optimize.merit import COST
from surrofem.optimize.search import planned_evaluations, search
from surrofem.optimize.spec import OptimizeSpec

CURVE_POINTS = 200
MOST_SEEDS = 1_000


@dataclass(frozen=True)
class Comparison:
    """Objective values by method. A search with no feasible point yet ranks last, and its value is NaN.

    `curves`: `method`, `evaluations`, and over the seeds the `median` and the quartiles `low` and `high` of the best
    value so far, and the share of them that is `feasible`.
    `finals`: `method`, `seed`, `objective`, `feasible`, `evaluations`.
    `summary`: `method`, `median`, `best`, `worst` and the `feasible` share at the end, best median first.
    """

    budget: int
    curves: pd.DataFrame
    finals: pd.DataFrame
    summary: pd.DataFrame


def compare(
    evaluate: Evaluate,
    space: Space,
    goal: OptimizeSpec,
    methods: Sequence[str],
    budget: int,
    seeds: int | Sequence[int],
    advance: Advance | None = None,
    *,
    population: int | None = None,
) -> Comparison:
    """Run each method once per seed; a number of `seeds` counts from 0. `grid` draws nothing, so it runs once."""
    seeds = range(seeds) if isinstance(seeds, int) else seeds
    if not methods or budget is None or not 1 <= len(seeds) <= MOST_SEEDS:
        raise InputError(f"compare: give at least one method, a budget, and from 1 to {MOST_SEEDS:,} seeds.")
    sizes = {method: None if method == "grid" else population for method in methods}
    for method, size in sizes.items():
        planned_evaluations(space, method=method, budget=budget, population=size)
    axis = np.union1d(*(spaced(1, budget, CURVE_POINTS // 2).round() for spaced in (np.linspace, np.geomspace)))
    axis, curves, finals, ends = axis.astype(int), [], [], []

    def objective(cost: np.ndarray) -> np.ndarray:
        return np.where(np.isfinite(cost), goal.sign * cost, np.nan)

    for method, size in sizes.items():
        used, traces = seeds[:1] if method == "grid" else seeds, []
        for seed in used:
            traces.append(trace := _Trace(evaluate, goal, axis))
            search(trace, space, goal, seed, advance, method=method, budget=budget, population=size)
        cost = np.array([trace.best for trace in traces])
        last, feasible = cost[:, -1], np.isfinite(cost).mean(axis=0)
        first, median, third = _quartiles(cost)
        low, high = (first, third) if goal.sign > 0 else (third, first)
        spread = {"median": objective(median), "low": objective(low), "high": objective(high)}
        curves.append(pd.DataFrame({"method": method, "evaluations": axis, **spread, "feasible": feasible}))
        final = {"method": method, "seed": used, "objective": objective(last), "feasible": np.isfinite(last)}
        finals.append(pd.DataFrame(final | {"evaluations": [trace.spent for trace in traces]}))
        ends.append((method, *objective(np.array([median[-1], last.min(), last.max()])), feasible[-1]))
    summary = pd.DataFrame(ends, columns=["method", "median", "best", "worst", "feasible"])
    summary = summary.sort_values("median", ascending=goal.sign > 0, kind="stable", ignore_index=True)
    return Comparison(budget, pd.concat(curves, ignore_index=True), pd.concat(finals, ignore_index=True), summary)


class _Trace:
    """An evaluator that notes the least cost after each number of evaluations on `axis`, also inside a batch."""

    def __init__(self, evaluate: Evaluate, goal: OptimizeSpec, axis: np.ndarray) -> None:
        self._evaluate, self._judge, self._axis = evaluate, Judge(goal), axis
        self.best, self.spent = np.full(len(axis), np.inf), 0

    def __call__(self, points: pd.DataFrame) -> pd.DataFrame:
        table = self._evaluate(points)
        running, ahead = np.minimum.accumulate(self._judge(table)[:, COST]), self._axis > self.spent
        self.best[ahead] = np.minimum(self.best[ahead], running.take(self._axis[ahead] - self.spent - 1, mode="clip"))
        self.spent += len(table)
        return table


def _quartiles(cost: np.ndarray) -> np.ndarray:
    """Over the first axis, as midpoints of neighbours, which stay defined beside an infinite cost."""
    lower, higher = (np.quantile(cost, [0.25, 0.5, 0.75], axis=0, method=side) for side in ("lower", "higher"))
    return (lower + higher) / 2
