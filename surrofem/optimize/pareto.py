"""Pareto fronts, by pymoo's NSGA-II a generation at a time."""

import numpy as np
import pandas as pd

from surrofem.core.factors import Space
from surrofem.core.protocols import Advance, Evaluate, random_stream
from surrofem.optimize.judge import Judge
from surrofem.optimize.merit import VIOLATION
from surrofem.optimize.spec import OptimizeSpec

POPULATION = 100
_UNUSABLE = 1e30  # pymoo's arithmetic needs finite numbers


def planned_front(space: Space, goal: OptimizeSpec) -> int:
    """How many points `search_front` evaluates without a budget."""
    return (goal.population or POPULATION) * min(60 + 20 * len(space), 400)


def search_front(
    evaluate: Evaluate,
    space: Space,
    goal: OptimizeSpec,
    seed: int,
    advance: Advance | None = None,
    budget: int | None = None,
) -> pd.DataFrame:
    """The last generation as it was evaluated. `front_of` picks the front from it."""
    from pymoo.algorithms.moo.nsga2 import NSGA2
    from pymoo.core.problem import Problem

    left, judge = budget or planned_front(space, goal), Judge(goal)
    problem = Problem(n_var=len(space), n_obj=len(goal.aims), n_ieq_constr=1, xl=0.0, xu=1.0)
    algorithm = NSGA2(pop_size=min(goal.population or POPULATION, left))
    algorithm.setup(problem, termination=("n_eval", left), seed=int(random_stream(seed, "front").integers(2**31)))
    kept, done = pd.DataFrame(), 0
    while done < left and (members := algorithm.ask()) is not None:
        members = members[: left - done]
        table = evaluate(space.from_unit(members.get("X"))).set_axis(pd.RangeIndex(done, done + len(members)))
        cost, violation = _weigh(table, goal, judge)
        finite = np.nan_to_num(np.column_stack([cost, violation]), nan=_UNUSABLE, posinf=_UNUSABLE, neginf=_UNUSABLE)
        members.set("F", finite[:, :-1], "G", finite[:, -1:], "H", finite[:, :0], "row", table.index.to_numpy())
        algorithm.tell(infills=members)
        kept, done = pd.concat([kept, table]).loc[algorithm.pop.get("row")], done + len(members)
        if advance is not None:
            advance(len(members))
    return kept.reset_index(drop=True)


def front_of(table: pd.DataFrame, goal: OptimizeSpec) -> pd.DataFrame:
    """The feasible rows that no other beats in every aim, each result once, in the order of the first aim."""
    from pymoo.util.nds.non_dominated_sorting import NonDominatedSorting

    cost, violation = _weigh(table, goal, Judge(goal))
    feasible = np.flatnonzero(violation == 0)
    if len(feasible):
        distinct, first = np.unique(cost[feasible], axis=0, return_index=True)
        feasible = feasible[first[np.sort(NonDominatedSorting().do(distinct, only_non_dominated_front=True))]]
    return table.iloc[feasible].reset_index(drop=True)


def spread_over(front: pd.DataFrame, goal: OptimizeSpec, count: int) -> pd.DataFrame:
    """Up to `count` rows of a front: the compromise, and then always the one farthest from those chosen.

    The compromise is nearest to the ideal point, with each aim scaled to its range on the front and then weighted.
    """
    cost = costs(front, goal)
    scaled = (cost - cost.min(axis=0)) / np.where((span := np.ptp(cost, axis=0)) > 0, span, 1)
    weights = np.array([response.weight for response in goal.goals.values()])
    chosen, gaps = [int(np.linalg.norm(scaled * weights, axis=1).argmin())], np.full(len(front), np.inf)
    while len(chosen) < min(count, len(front)):
        gaps = np.minimum(gaps, np.linalg.norm(scaled - scaled[chosen[-1]], axis=1))
        chosen.append(int(gaps.argmax()))
    return front.iloc[chosen].reset_index(drop=True)


def costs(table: pd.DataFrame, goal: OptimizeSpec) -> np.ndarray:
    """(rows, aims), in which less is better."""
    return np.column_stack([sign * aim(table) for aim, sign in goal.aims])


def _weigh(table: pd.DataFrame, goal: OptimizeSpec, judge: Judge) -> tuple[np.ndarray, np.ndarray]:
    violation = judge(table)[:, VIOLATION]
    cost = costs(table, goal)
    return cost, np.where(np.isfinite(cost).all(axis=1), violation, np.inf)
