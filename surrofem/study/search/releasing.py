"""Searching until the optimum passes its simulator's release checks, and a closer look."""

import math
from collections.abc import Callable, Mapping
from dataclasses import replace
from statistics import NormalDist
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from surrofem.core.expression import Constraint
from surrofem.core.factors import Factor, Space
from surrofem.core.names import RESERVED
from surrofem.core.protocols import MOST_SWING, SAFE, SWING, Release, Simulator
from surrofem.core.wording import percent
from surrofem.optimize.judge import Judge
from surrofem.optimize.merit import COST, VIOLATION, ranking
from surrofem.optimize.record import AS_EVALUATED, Optimum
from surrofem.optimize.search import best_of
from surrofem.optimize.spec import OptimizeSpec
from surrofem.study.search.counted_solver import CheckedCampaign, Contenders, CountedSolver
from surrofem.study.search.routes import worth_skipping, worth_sparing_samples

MOST_SEARCHES = 6
MOVED = 0.05  # of a response, by a finer simulator
NEGLIGIBLE = 0.01  # a smaller response is compared as if it were this large
FAILURES = 100  # expected among the fresh samples of a layout that just meets its probability
FRESH_SAMPLES = (4096, 2**20)
OVERWIDENING = 1.04
FIRST_SHARE, LATER_SHARE = 0.75, 0.5  # of what is left of a budget, for a search that may have to be made again
LEAST_RUNS = 5  # for each factor, of such a search
MOST_SETUP_S = 2  # of a finer simulator that is searched; a larger one may have no room for its table
MOST_JUDGED = 3  # layouts, on such a one
CHECKED_AT_ONCE = 8
NEAR = 0.2  # of each factor's range, either way, in which the rest of a budget is spent
_HOLDING, _STEADY = Constraint(f"{SAFE} >= 0"), Constraint(f"{SWING} <= {MOST_SWING}")

Search = Callable[[CountedSolver, OptimizeSpec, int | None, bool], tuple[Optimum, pd.DataFrame | None]]
"""Gives an optimum and any front in so many runs. The flag says whether the study's models answer for this solver."""


class Released(NamedTuple):
    """`passed` has the candidates that meet everything, best first, as `simulator` solves them."""

    optimum: Optimum
    passed: pd.DataFrame
    simulator: Simulator
    notes: list[str]


def release_optimum(
    solver: CountedSolver, goal: OptimizeSpec, direct: bool, budget: int | None, seed: int, search: Search
) -> Released:
    """A search that is found wanting is made again: wary of cancellation, on a finer simulator, or with wider scatter.

    Wider scatter lets the search's few samples stand for a probability that they cannot resolve. All searches
    share a budget that the goal sets. Once it is spent, the last search's candidates are judged again instead.
    """
    space, simulator, widening, notes = solver.file.space, solver.simulator, 1.0, []
    release = simulator.release
    assert release is not None
    watched = release.watched(set().union(*(aim.names for aim, _ in goal.aims)))
    strict, known = goal.restricted(_HOLDING, _STEADY), solver.solved
    lean = direct and worth_skipping(simulator.cost, space, goal)
    sparing = direct and worth_sparing_samples(simulator.cost, simulator.probabilities, goal)
    # A swing is hard to learn, so adaptive search leaves it to the choice among the runs.
    steered = direct or goal.combine == "pareto"
    dear = set(watched) & set(simulator.cost.dear)
    wary = not (direct and dear and goal.budget is None and goal.combine != "pareto")
    shared = goal.budget is not None and direct and goal.method == "auto" and goal.combine != "pareto"
    if shared and not (release.resamples and goal.names & {*simulator.probabilities}):
        shared = release.finer(space.from_unit(np.full((1, len(space)), 0.5)).iloc[0].to_dict()) is not None
    file, points, spent = solver.file, pd.DataFrame(), False
    left = MOST_SEARCHES
    while left:
        left -= 1
        if not spent:
            runs = _share(budget, LATER_SHARE if len(points) else FIRST_SHARE, space) if shared and left else budget
            same = simulator is solver.simulator and widening == 1
            searched = release.for_search(goal.names if lean else None, widening) if lean or widening > 1 else simulator
            chances = Contenders(searched, strict) if sparing else None
            searched = release.for_search(goal.names - {*simulator.probabilities}, 1) if sparing else searched
            with solver.campaign.beside(searched) as campaign:
                checking = CheckedCampaign(campaign, watched if wary and steered else (), direct, chances)
                own = CountedSolver(file, checking, goal, checking.checked(known) if same else None)
                sought = strict if steered else goal.restricted(_HOLDING)
                optimum, front = search(own, sought, runs, same)
            if not direct and front is None:
                checked = _best_checked(own.solved, release, watched, strict)
                optimum = replace(best_of(checked, space, strict), history=optimum.history)
            listed = [pd.DataFrame([optimum.best]), optimum.leaders if front is None else front]
            listed += [points.head(1)] * shared
            points = checking.rounded(pd.concat([one[list(space)] for one in listed if len(one)])).drop_duplicates()
            own.check()
            if searched is solver.simulator and own.solved is not None:
                solver.note(own.solved.drop(columns=[SAFE, SWING]), 0, only_new=True)
            solver.runs += own.runs
            if goal.budget is not None and budget is not None:
                budget -= own.runs
                spent = not shared or budget <= 0
                file = replace(file, space=_near(space, optimum.best)) if optimum.feasible else file
            if shared and left and not spent and not optimum.feasible:
                continue
        table = release.checked(_solved(simulator, points), watched)
        if simulator is solver.simulator:
            solver.note(table.drop(columns=[SAFE, SWING]), 0, only_new=True)
        if not wary and table[SWING].iloc[0] > MOST_SWING and optimum.feasible:
            wary = True
            continue
        doubted, needed, count = table, _needed_probability(goal, simulator, table), 0
        if needed and release.resamples:
            count = int(np.clip(round(FAILURES / max(1 - needed, 1e-12)), *FRESH_SAMPLES))
            table = release.resampled(table, count, seed + left)
            shares = table[list(simulator.probabilities)]
            doubted = table.assign(**(shares - 2 * np.sqrt(shares * (1 - shares) / count)).to_dict("series"))
        merit = Judge(strict)(doubted)
        if left and not spent and count and optimum.feasible and merit[0, VIOLATION] > 0:
            got = min(doubted[name].iloc[0] for name in simulator.probabilities if name in goal.names)
            widening *= OVERWIDENING * max(1, _sigmas(needed) / _sigmas(got))
            continue
        order = ranking(merit)
        best = table.iloc[order[:1]]
        row = {str(name): value for name, value in best.to_dict("records")[0].items()}
        if merit[order[0], VIOLATION] > 0 or (finer := release.finer(row)) is None:
            break
        name, moved = _most_moved(best, finer, goal, list(space))
        if moved <= MOVED:
            notes += [f"Twice the steps move {name} by {percent(moved)}, and nothing in the goal by more."] * bool(name)
            break
        if left and finer.cost.setup_s > MOST_SETUP_S:
            spent, left, points = True, 1, points.iloc[order[:MOST_JUDGED]]
        again = "the best layouts were solved again" if spent else "the search was made again"
        again = f"so {again} with them" if left else "so the layout is not released"
        notes.append(f"Twice the steps moved {name} by {percent(moved)}, {again}.")
        merit[:] = np.inf
        assert finer.release is not None
        simulator, release = (finer, finer.release) if left else (simulator, release)
    if row["status"] == "ok":
        notes = [
            *release.account(row, watched),
            *notes,
            *[f"Probabilities are of {count:,} fresh samples."] * (count > 0),
        ]
    order = order[merit[order, VIOLATION] == 0]
    passed = table.iloc[order].drop(columns=[SAFE, SWING]).reset_index(drop=True)
    leaders = passed.drop(columns=list(RESERVED), errors="ignore")
    leaders = leaders.rename(columns={"objective": AS_EVALUATED})
    leaders.insert(0, "objective", goal.sign * merit[order, COST])
    values = {name: value for name, value in row.items() if name not in (*RESERVED, SAFE, SWING)}
    optimum = replace(optimum, best=values, feasible=bool(len(passed)), leaders=leaders)
    return Released(optimum, passed, simulator, notes)


def _best_checked(runs: pd.DataFrame, release: Release, watched: list[str], strict: OptimizeSpec) -> pd.DataFrame:
    """The best runs with their swings, down to the first few that pass. Each swing costs several runs."""
    order, checked = ranking(Judge(strict)(runs)), []
    for start in range(0, len(order), CHECKED_AT_ONCE):
        checked.append(release.checked(runs.iloc[order[start : start + CHECKED_AT_ONCE]], watched, lazy=True))
        if (Judge(strict)(checked[-1])[:, VIOLATION] == 0).any():
            break
    return pd.concat(checked, ignore_index=True)


def _share(budget: int | None, share: float, space: Space) -> int:
    """All of it, if what would be left is too little for another search."""
    assert budget is not None
    runs = math.ceil(share * budget)
    return runs if budget - runs >= LEAST_RUNS * len(space) else budget


def _near(space: Space, point: Mapping[str, Any]) -> Space:
    factors = dict(space)
    for name, factor in space.items():
        if factor.count is None:
            low, high = factor.bounds
            reach = NEAR * (high - low)
            factors[name] = Factor(low=max(low, point[name] - reach), high=min(high, point[name] + reach))
    return Space(factors)


def _solved(simulator: Simulator, points: pd.DataFrame) -> pd.DataFrame:
    points = points.reset_index(drop=True)
    return pd.concat([points, simulator.simulate(points).table], axis=1)


def _needed_probability(goal: OptimizeSpec, simulator: Simulator, table: pd.DataFrame) -> float:
    """The least probability that meets the constraints on probabilities at the first row; 0 if they ask for none."""
    limits = [one for one in goal.subject_to if one.names & set(simulator.probabilities)]
    tried = 1 - np.logspace(0, -9, 901)
    values = {**table.iloc[0].to_dict(), **dict.fromkeys(simulator.probabilities, tried)}
    met = np.all([np.ones(len(tried), bool), *(one.margin(values) >= 0 for one in limits)], axis=0)
    return float(tried[met.argmax() if met.any() else -1])


def _sigmas(probability: float) -> float:
    return NormalDist().inv_cdf(min(max(probability, 0.7), 1 - 1e-9))


def _most_moved(best: pd.DataFrame, finer: Simulator, goal: OptimizeSpec, factors: list[str]) -> tuple[str, float]:
    """The response of the goal that `finer` moves most, and by what share. All of it, if the point then fails."""
    assert finer.release is not None
    chances = best[list(finer.probabilities)].iloc[0].to_dict()
    names = sorted(goal.names - {*factors, *chances})
    closer = _solved(finer.release.for_search(names, 1), best[factors]).assign(**chances)
    if closer["status"].iloc[0] != "ok":  # such as a pad on a sliver that only the finer cut removes
        return "the verdict", 1.0
    before, after = (one[names].to_numpy(float)[0] for one in (best, closer))
    moves = dict(zip(names, np.abs(after - before) / np.maximum(np.abs(before), NEGLIGIBLE), strict=True))
    moves |= {} if closer["holds"].iloc[0] else {"the verdict": 1.0}
    return max(moves.items(), key=lambda move: move[1], default=("", 0.0))
