"""Searching a surrogate, and having the solver confirm what it finds."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from surrofem.core.names import RESERVED
from surrofem.core.protocols import SAFE, Evaluate
from surrofem.doe.plans import make_plan
from surrofem.doe.spec import DesignSpec
from surrofem.optimize.judge import Judge
from surrofem.optimize.merit import VIOLATION, ranking
from surrofem.optimize.pareto import front_of, search_front, spread_over
from surrofem.optimize.record import Optimum
from surrofem.optimize.search import best_of
from surrofem.optimize.spec import OptimizeSpec
from surrofem.study.predictions import modelled, stand_in, with_holds
from surrofem.study.search.counted_solver import CountedSolver
from surrofem.surrogate.model import Surrogate
from surrofem.surrogate.own_model import setting_keys
from surrofem.surrogate.training import points_of

ALTERNATIVES = 4
OVERCORRECTION = 1.5  # of each miss, so that the next try lands on the safe side of a constraint
SHUNNED = 0.1  # of each range, around a run that gave no result
REFUTING = 0.05  # a miss of this share of the value refutes a model, if it lies outside the interval
FRONT_ROUNDS = 3
SMOOTHED = 1000  # of a noisy solver's runs, at most, are modelled to choose among them


def confirm_optimum(
    solver: CountedSolver, model: Surrogate, goal: OptimizeSpec, budget: int, find: Callable[[Evaluate], Optimum]
) -> None:
    """Solve the optimum that `find` gives for the model, and then its alternatives, in at most `budget` runs.

    While the optimum proves infeasible, the model is shifted by its error there, and searched again.
    """
    space, end = solver.file.space, solver.runs + budget
    shifted = [
        *model.responses,
        *[SAFE] * (SAFE in goal.names and bool({*model.responses} & {*solver.simulator.margins})),
    ]
    shift, shunned = pd.Series(0.0, shifted), np.empty((0, len(space)))
    widths = np.array([1 if one.categorical else np.ptp(one.bounds) or 1 for one in space.values()])

    def corrected(points: pd.DataFrame) -> pd.DataFrame:
        table = solver.guessed(modelled(model, points))
        table[shifted] += shift
        if len(shunned):
            gaps = np.abs(points_of(points, space)[:, None] - shunned) / widths
            table["status"] = np.where((gaps.max(axis=2) < SHUNNED).any(axis=1), "failed", "ok")
        return with_holds(table, solver.simulator.margins)

    for _ in range(budget):
        found = find(corrected)
        point = pd.DataFrame([found.best])[list(space)]
        solved = solver.solve(point)
        if Judge(goal)(solved)[0, VIOLATION] == 0:
            if len(others := _unsolved(found.leaders, solver).head(min(ALTERNATIVES, end - solver.runs))):
                solver.solve(others)
            return
        miss = (solved.reindex(columns=shifted) - corrected(point)[shifted]).iloc[0].fillna(0)
        shift += (OVERCORRECTION if found.feasible else 1) * miss
        if np.allclose(miss, 0) or not _breaks_a_constraint(solved, solver, goal):
            shunned = np.vstack([shunned, points_of(point, space)])


def refuted(solver: CountedSolver, model: Surrogate, goal: OptimizeSpec) -> list[str]:
    """The goal's responses that the model missed by far in most solved runs, so that its optimum means nothing."""
    solved = solver.solved
    if solved is None or solver.simulator.noisy or not len(runs := solved[solved["status"] == "ok"]):
        return []
    said, low, high = model.interval(points_of(runs, model.space))
    true = runs.reindex(columns=model.responses).to_numpy(float)
    far = ((true < low) | (true > high)) & (np.abs(true - said) > REFUTING * np.abs(true))
    shares = zip(model.responses, far.mean(axis=0), strict=True)
    return [name for name, share in shares if share > 0.5 and name in goal.names]


def repeat_optimum(
    solver: CountedSolver, goal: OptimizeSpec, found: Optimum, repeats: int, seed: int
) -> tuple[Optimum, str]:
    """A noisy solver's optimum as the mean of new runs, which played no part in choosing it, and a note on them."""
    space, solved = solver.file.space, solver.solved
    point = _steadiest(solver, goal, found, seed)
    earlier = 1 if solved is None else max(1, setting_keys(solved, space).isin(setting_keys(point, space)).sum())
    before = solver.runs
    new = solver(point.iloc[[0] * (earlier + repeats)]).tail(repeats)  # the store answers for the earlier ones
    solver.note(new, before + repeats - solver.runs)
    if not len(good := new[new["status"] == "ok"]):
        return replace(found, feasible=False), f"The solver is noisy, and none of {repeats} repeats gave a result."
    names = [name for name in good.select_dtypes("number") if name not in (*space, *RESERVED)]
    mean = good.head(1).assign(**good[names].mean(), **({"holds": good["holds"].all()} if "holds" in good else {}))
    optimum = replace(best_of(mean, space, goal), evaluations=found.evaluations + repeats, history=found.history)
    if len(good) == 1:
        return optimum, "The solver is noisy, so the responses are those of one new run at the chosen setting."
    errors = ", ".join(f"{name} {good[name].sem():.2g}" for name in names)
    return optimum, (
        f"The solver is noisy, so the responses are means of {len(good)} new runs at the chosen setting. "
        f"Standard errors: {errors}." + (f" {repeats - len(good)} more gave no result." if len(good) < repeats else "")
    )


def _steadiest(solver: CountedSolver, goal: OptimizeSpec, found: Optimum, seed: int) -> pd.DataFrame:
    """The solved setting that is best by a model of the runs, in which their luck averages out."""
    space, solved = solver.file.space, solver.solved
    runs = pd.DataFrame() if solved is None else solved[solved["status"] == "ok"]
    point = pd.DataFrame([found.best])[list(space)]
    # A direct search lists none of its runs here, so its optimum may be missing from them.
    listed = len(runs) and setting_keys(point, space).isin(setting_keys(runs, space))[0]
    if not listed or not 2 * len(space) + 2 <= len(runs) <= SMOOTHED or not goal.names - set(space):
        return point
    model, judge = solver.surrogate(goal, seed), Judge(goal)
    smooth, (middle, *ends) = modelled(model, runs), model.interval(points_of(runs, space))
    # One standard deviation inside the constraints, so that the mean of the repeats meets them too.
    shifted = [smooth.assign(**dict(zip(model.responses, (middle + end).T / 2, strict=True))) for end in ends]
    if (safe := np.all([judge(one)[:, VIOLATION] == 0 for one in shifted], axis=0)).any():
        smooth = smooth[safe]
    return smooth.iloc[ranking(judge(smooth))[:1]][list(space)].reset_index(drop=True)


def confirm_front(
    solver: CountedSolver, model: Surrogate | None, goal: OptimizeSpec, budget: int, seed: int
) -> dict[int, dict[str, Any]]:
    """Solve points spread over a model's front. Returns what was predicted for each, by its `setting_keys`.

    Without a model, a first plan takes up to half of the budget, and a model is fitted again in each round.
    """
    file, end, predicted = solver.file, solver.runs + budget, dict[int, dict[str, Any]]()
    known = 0 if solver.solved is None else len(solver.solved)
    if model is None and (first := (budget + known + 1) // 2 - known) > 0:
        plan = DesignSpec(kind="lhs", runs=first)
        solver.solve(make_plan(file.space, plan, seed, "front", file.constraints))
    for rounds in range(FRONT_ROUNDS if model is None else 1, 0, -1):
        if (count := -((solver.runs - end) // rounds)) <= 0:
            break
        fitted = model or solver.surrogate(goal, seed)
        said = stand_in(fitted, solver.simulator.margins)
        last = search_front(lambda points, said=said: solver.guessed(said(points)), file.space, goal, seed + rounds)  # type: ignore[misc]
        fresh = _unsolved(front if len(front := front_of(last, goal)) else last, solver)
        if len(fresh):
            solved = solver.solve(chosen := spread_over(fresh, goal, count))
            said = chosen[fitted.responses].to_dict("records")
            predicted.update(zip(setting_keys(solved, file.space), said, strict=True))
    return predicted


def _breaks_a_constraint(solved: pd.DataFrame, solver: CountedSolver, goal: OptimizeSpec) -> bool:
    """True if the responses show why the run is infeasible, so that correcting them can cure it."""
    verdicts = with_holds(solved.drop(columns="holds", errors="ignore"), solver.simulator.margins)
    return bool(0 < Judge(goal)(verdicts)[0, VIOLATION] < np.inf)


def _unsolved(points: pd.DataFrame, solver: CountedSolver) -> pd.DataFrame:
    if points.empty or (solved := solver.solved) is None:
        return points
    keys = setting_keys(points, solver.file.space)
    return points[~(keys.isin(setting_keys(solved, solver.file.space)) | keys.duplicated())]
