"""Adaptive search: how a budget is spent, and which points to solve next."""

import math

import numpy as np
import pandas as pd

from surrofem.core.expression import Constraint
from surrofem.core.factors import Space
from surrofem.core.protocols import Forecast
from surrofem.optimize.acquisition import SAME, Acquisition, Candidates, UnitCube, log_acquisition
from surrofem.optimize.judge import Judge
from surrofem.optimize.merit import ranking
from surrofem.optimize.spec import OptimizeSpec

ROUNDS = 20  # that the default batch aims at
MOST_WEIGHED = 2000  # runs: the best and the latest
EXPLORATION = (0.1, 1.0, 0.4)  # multipliers of the standard deviation, for successive proposals
ANYWHERE, OFFSPRING, GENERATIONS, PARENTS = 500, 160, 16, 20  # candidates of one round


def first_plan_size(factors: int, budget: int) -> int:
    """Three runs a factor and three more, or a fifth of a large budget, but no more than half of a small one."""
    return min(budget, max(4, min(max(3 * factors + 3, budget // 5), budget // 2)))


def default_batch(runs: int) -> int:
    """For so many `runs` after the first plan."""
    return max(1, math.ceil(runs / ROUNDS))


def propose(
    space: Space,
    goal: OptimizeSpec,
    runs: pd.DataFrame,
    forecast: Forecast | None,
    count: int,
    rng: np.random.Generator,
    *,
    spent: float = 0.0,
    holding: Constraint | None = None,
) -> pd.DataFrame:
    """`count` points in real units that are not among `runs`, or fewer if the factors have no more settings.

    `spent` is the share of the budget that is gone; proposals explore less as it grows.
    """
    if len(runs) > MOST_WEIGHED and (runs["status"] == "ok").any():
        best = ranking(Judge(goal)(runs))[: MOST_WEIGHED // 2]
        runs = runs.iloc[np.union1d(best, np.arange(len(runs))[-MOST_WEIGHED // 2 :])]
    cube = UnitCube(space)
    acquisition = Acquisition(cube, goal, runs, forecast, holding)
    leaders = acquisition.solved[ranking(acquisition.merit)[:PARENTS]]
    first = [rng.uniform(-0.1, 1.1, (ANYWHERE + 4 * count, len(space)))]
    first += [_offspring(leaders, 2 * OFFSPRING, rng)] if len(leaders) else []
    pool = acquisition(cube.snapped(np.vstack(first)))
    incumbent = acquisition.incumbent(pool)
    explorations = np.roll(EXPLORATION, -len(runs) if count < len(EXPLORATION) else 0)[:count] * min(
        1, 0.1 + 2 * (1 - spent)
    )
    for _ in range(GENERATIONS):
        parents = [np.argsort(-log_acquisition(pool, incumbent, one), kind="stable")[:PARENTS] for one in explorations]
        offspring = np.vstack([_offspring(pool.unit[rows], OFFSPRING // len(explorations), rng) for rows in parents])
        pool = Candidates(*map(np.concatenate, zip(pool, acquisition(cube.snapped(offspring)), strict=True)))
    return space.from_unit(_batch(cube, pool, [log_acquisition(pool, incumbent, one) for one in explorations], count))


def _offspring(parents: np.ndarray, count: int, rng: np.random.Generator) -> np.ndarray:
    """Of `parents`, best first. Steps along their differences follow an active constraint; the others vary in size."""
    base = parents[(len(parents) * rng.random(count) ** 2).astype(int)]
    along = rng.uniform(0.3, 1, (count, 1)) * (rng.choice(parents, count) - rng.choice(parents, count))
    jump = 10 ** rng.uniform(-2.7, -0.4, (count, 1)) * rng.standard_normal(base.shape)
    children = base + np.where(rng.random((count, 1)) < 0.55, along, jump * (rng.random(base.shape) < 0.6))
    return np.where(rng.random(base.shape) < 0.1 / base.shape[1], rng.random(base.shape), children)


def _batch(cube: UnitCube, pool: Candidates, scores: list[np.ndarray], count: int) -> np.ndarray:
    """The best by each score in turn. If they can, later picks keep half of a pick's gap away from it."""
    free, unclaimed, picks = np.isfinite(pool.log_chance), np.ones(len(pool.unit), bool), list[int]()
    while len(picks) < count and free.any():
        rows = np.flatnonzero(free & unclaimed if (free & unclaimed).any() else free)
        picks.append(int(rows[scores[len(picks) % len(scores)][rows].argmax()]))
        apart = cube.apart(pool.unit, pool.unit[picks[-1:]])[:, 0]
        free &= apart >= SAME
        unclaimed &= apart > pool.gap[picks[-1]] / 2
    return pool.unit[picks]
