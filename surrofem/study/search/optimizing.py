"""The optimisation step: what is found for a study's goal, with its solver or on a model alone."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import pandas as pd

from surrofem.campaign.campaign import Campaign
from surrofem.core.errors import InputError, blame
from surrofem.core.expression import Constraint
from surrofem.core.factors import Space
from surrofem.core.names import RESERVED
from surrofem.core.progress import progress_bar
from surrofem.core.protocols import SAFE, Evaluate, Simulator
from surrofem.optimize.compare import Comparison, compare
from surrofem.optimize.judge import Judge
from surrofem.optimize.merit import VIOLATION
from surrofem.optimize.pareto import front_of, planned_front, search_front, spread_over
from surrofem.optimize.record import AS_EVALUATED, Optimum
from surrofem.optimize.search import best_of, planned_evaluations, search
from surrofem.optimize.spec import OptimizeSpec
from surrofem.report.findings import Baseline
from surrofem.study.file.study_file import StudyFile
from surrofem.study.predictions import check_model, modelled, stand_in, tested_space
from surrofem.study.search.confirming import confirm_front, confirm_optimum, refuted, repeat_optimum
from surrofem.study.search.counted_solver import CountedSolver
from surrofem.study.search.releasing import release_optimum
from surrofem.study.search.routes import choose_route, effort, is_cheap
from surrofem.surrogate.model import Surrogate
from surrofem.surrogate.own_model import setting_keys
from surrofem.surrogate.training import points_of

REPEATS = 5  # of a noisy solver's optimum, and at most a quarter of the budget
_REMOTENESS = "_remoteness_"


@dataclass(frozen=True)
class Optimized:
    """What the optimisation step found. Each field but `simulator`, which solved the optimum, is one of `Findings`."""

    goal: OptimizeSpec
    route: str
    optimum: Optimum | None = None
    predicted: Mapping[str, float] | None = None
    interval: Mapping[str, tuple[float, float]] | None = None
    extrapolated: bool = False
    front: pd.DataFrame | None = None
    baseline: Baseline | None = None
    comparison: Comparison | None = None
    compared_on: str = ""
    search_runs: int = 0
    search_table: pd.DataFrame | None = None
    notes: tuple[str, ...] = ()
    simulator: Simulator | None = None


def with_solver(
    file: StudyFile,
    campaign: Campaign,
    goal: OptimizeSpec,
    seed: int,
    model: Surrogate | None = None,
    trained: Surrogate | None = None,
    known: pd.DataFrame | None = None,
) -> Optimized:
    """The best solved point. A `model` is searched in the solver's place.

    `known` are runs that were made before, which cost nothing here, and `trained` is the study's model of them.
    """
    space = file.space
    solver = CountedSolver(file, campaign, goal, known)
    if model is not None:
        check_model(model, space, goal)
    check_goal(file, goal)
    if (release := campaign.simulator.release) is not None:
        goal = goal.restricted(*map(Constraint, release.limits))
    route, budget = choose_route(campaign.simulator.cost, space, goal, model is not None)
    if goal.compare and route == "direct" and budget is not None and (model or trained) is None:
        raise InputError("optimize.compare: where runs are limited, methods are compared on a surrogate; give --model.")
    # With its fields, or an adaptive search would solve the baseline again for them.
    fields = route == "adaptive" and campaign.simulator.field_layout() is not None
    baseline = None if goal.baseline is None else solver.solve(_baseline_point(file, goal, space), fields)
    found = Optimized(goal, route)
    if release is not None:
        found = _released(solver, found, budget, seed, model, trained)
    elif goal.combine == "pareto":
        found = _solved_front(solver, found, budget, seed, model)
    elif campaign.simulator.noisy and budget != 1:
        repeats = REPEATS if budget is None else max(1, min(REPEATS, budget // 4))
        found = _solved_optimum(solver, found, budget and budget - repeats, seed, model or trained)
        solver.check()
        assert found.optimum is not None
        optimum, note = repeat_optimum(solver, goal, found.optimum, repeats, seed)
        found = replace(found, optimum=optimum, predicted=None, notes=(*found.notes, note))
    else:
        found = _solved_optimum(solver, found, budget, seed, model or trained)
    solver.check()
    assert found.optimum is not None
    if found.predicted is None and (said := trained if route == "direct" else model or trained) is not None:
        row = modelled(said, pd.DataFrame([found.optimum.best])[list(space)])
        found = replace(found, predicted=row[said.responses].iloc[0].to_dict())
    if goal.compare:
        found = _compared(solver, found, seed, model or trained)
    gain = _gain(baseline, goal, found.optimum)
    return replace(found, baseline=gain, search_runs=solver.runs, search_table=solver.solved)


def on_model(file: StudyFile, model: Surrogate, goal: OptimizeSpec, allowed: Space, seed: int) -> Optimized:
    """The best predicted point, for a study without a solver."""
    space = allowed
    if goal.most_failing is not None:
        check_goal(file, goal)
    check_model(model, space, goal)
    point = None if goal.baseline is None else _baseline_point(file, goal, space)
    searched = goal
    if not goal.extrapolate:
        with blame(file.path):
            space, searched = tested_space(model, allowed), goal.restricted(Constraint(f"{_REMOTENESS} <= 1 - 1e-12"))

    def evaluate(points: pd.DataFrame) -> pd.DataFrame:
        table = modelled(model, points, goal.names)
        if not goal.extrapolate:
            table[_REMOTENESS] = model.remoteness(points_of(points, model.space))
        return table

    front = None
    if goal.combine == "pareto":
        last = search_front(evaluate, space, searched, seed)
        optimum, front = _compromise(last, space, searched, planned_front(space, goal))
        front = model.predict(front[list(space)])
    else:
        optimum = _search(evaluate, space, searched, seed, None, False)
    said = model.predict(best := pd.DataFrame([optimum.best])[list(space)]).iloc[0]
    leaders = optimum.leaders
    if len(leaders):  # the search predicted only what the goal needs
        costs = leaders[["objective"] * (front is None)]
        points = leaders.drop(columns=costs.columns).rename(columns={AS_EVALUATED: "objective"})[list(space)]
        leaders = modelled(model, points).rename(columns={"objective": AS_EVALUATED} if front is None else {})
        leaders = pd.concat([costs, leaders], axis=1)
    values = {str(name): value for name, value in modelled(model, best).to_dict("records")[0].items()}
    optimum = replace(optimum, best=values, leaders=leaders.drop(columns=_REMOTENESS, errors="ignore"))
    return Optimized(
        goal=goal,
        route="predicted",
        optimum=optimum,
        front=front,
        interval={name: (said[f"{name}_low"], said[f"{name}_high"]) for name in model.responses},
        extrapolated=bool(said["extrapolated"]),
        baseline=_gain(None if point is None else modelled(model, point), goal, optimum),
        comparison=_compare(evaluate, space, searched, seed) if goal.compare else None,
        compared_on="surrogate" if goal.compare else "",
    )


def check_goal(file: StudyFile, goal: OptimizeSpec) -> None:
    """Refuse, before any run is made, what the search would refuse."""
    if goal.most_failing is not None and not (file.simulator and any(one.sd for one in file.space.values())):
        raise InputError(f"{file.path}: a limit on failure_probability needs a [simulator], and a factor with an sd.")
    if goal.baseline is not None:
        _baseline_point(file, goal, file.space)
        if goal.budget == 1:
            raise InputError("a budget of 1 run is used up by the baseline; allow more.")
    if goal.combine != "pareto":
        with blame(file.path):
            planned_evaluations(file.space, method=goal.method, population=goal.population, levels=goal.levels)


def _baseline_point(file: StudyFile, goal: OptimizeSpec, space: Space) -> pd.DataFrame:
    """The baseline as a table of one row, checked against the factors."""
    with blame(f"{file.path}: optimize.baseline"):
        return pd.DataFrame([file.point(goal.baseline or {}, space)])


def _released(
    solver: CountedSolver,
    found: Optimized,
    budget: int | None,
    seed: int,
    model: Surrogate | None,
    trained: Surrogate | None,
) -> Optimized:
    goal, space, last = found.goal, solver.file.space, found

    def once(
        own: CountedSolver, strict: OptimizeSpec, runs: int | None, modelled: bool
    ) -> tuple[Optimum, pd.DataFrame | None]:
        nonlocal last
        given = model if modelled and model is not None and goal.names <= {*model.responses, *space} else None
        route = "adaptive" if found.route == "confirmed" and given is None else found.route
        if goal.combine == "pareto":
            last = _solved_front(own, replace(found, goal=strict, route=route), runs, seed, given)
        else:
            last = _solved_optimum(own, replace(found, goal=strict, route=route), runs, seed, given or trained)
        assert last.optimum is not None
        return last.optimum, last.front

    optimum, passed, simulator, notes = release_optimum(solver, goal, found.route == "direct", budget, seed, once)
    front = None
    if goal.combine == "pareto":
        optimum, front = _compromise(passed, space, goal, solver.runs) if len(passed) else (optimum, passed)
        front = front.drop(columns=list(RESERVED), errors="ignore")
    same = last.optimum is not None and all(last.optimum.best[name] == optimum.best[name] for name in space)
    said = {name: value for name, value in (last.predicted or {}).items() if same and name != SAFE}
    more: dict[str, Any] = {"predicted": said or None, "notes": (*last.notes, *notes), "simulator": simulator}
    return replace(last, goal=goal, optimum=optimum, front=front, **more)


def _solved_optimum(
    solver: CountedSolver, found: Optimized, budget: int | None, seed: int, model: Surrogate | None
) -> Optimized:
    goal, file, space, known = found.goal, solver.file, solver.file.space, solver.solved
    if found.route == "direct":
        if budget is None and goal.method == "auto":
            budget = effort(solver.simulator.cost, space, goal, planned_evaluations(space, population=goal.population))
        return replace(found, optimum=_search(solver, space, goal, seed, budget, solver.campaign.progress, known))
    assert budget is not None
    if found.route == "adaptive":
        from surrofem.study.search.adaptive import adaptive_optimum

        if (release := solver.simulator.release) is not None:
            file = replace(file, space=release.written(space))
        adapted = adaptive_optimum(file, solver.campaign, goal, budget, goal.batch, seed, known=known, model=model)
        solver.note(adapted.runs.tail(adapted.optimum.evaluations), adapted.optimum.evaluations)
        return replace(found, optimum=adapted.optimum, predicted=adapted.predicted)
    assert model is not None
    end = solver.runs + budget
    confirm_optimum(solver, model, goal, budget, lambda evaluate: _search(evaluate, space, goal, seed, None, False))
    if wrong := refuted(solver, model, goal):
        note = f"The solver contradicts the model's {', '.join(wrong)}; the model may be of an earlier solver."
        found = replace(found, notes=(*found.notes, note))
        if solver.runs < end:
            return _solved_optimum(solver, replace(found, route="adaptive"), end - solver.runs, seed, None)
    return replace(found, optimum=best_of(solver.solved, space, goal))


def _solved_front(
    solver: CountedSolver, found: Optimized, budget: int | None, seed: int, model: Surrogate | None
) -> Optimized:
    goal, space, predicted = found.goal, solver.file.space, {}
    if found.route == "direct":
        budget = budget or effort(solver.simulator.cost, space, goal, planned_front(space, goal))
        with progress_bar("Searching", budget or planned_front(space, goal), solver.campaign.progress) as advance:
            solver.note(search_front(solver, space, goal, seed, advance, budget), 0)
    else:
        assert budget is not None
        predicted = confirm_front(solver, model, goal, budget, seed)
    optimum, front = _compromise(solver.solved, space, goal, solver.runs)
    said = predicted.get(setting_keys(pd.DataFrame([optimum.best]), space)[0])
    return replace(found, optimum=optimum, front=front.drop(columns=list(RESERVED), errors="ignore"), predicted=said)


def _compromise(table: pd.DataFrame, space: Space, goal: OptimizeSpec, runs: int) -> tuple[Optimum, pd.DataFrame]:
    """The front among `table`, and its compromise as the optimum, with points spread over the front as leaders."""
    front = front_of(table, goal)
    spread = spread_over(front, goal, 5) if len(front) else front
    optimum = best_of(spread.head(1) if len(front) else table, space, goal)
    leaders = spread.drop(columns=list(RESERVED), errors="ignore")
    return replace(optimum, evaluations=runs, history=optimum.history.head(0), leaders=leaders), front


def _search(
    evaluate: Evaluate,
    space: Space,
    goal: OptimizeSpec,
    seed: int,
    budget: int | None,
    progress: bool,
    start: pd.DataFrame | None = None,
) -> Optimum:
    how: dict[str, Any] = {"budget": budget, **goal.model_dump(include={"method", "population", "levels"})}
    with progress_bar("Searching", planned_evaluations(space, **how), progress) as advance:
        return search(evaluate, space, goal, seed, advance, start=start, **how)


def _compared(solver: CountedSolver, found: Optimized, seed: int, model: Surrogate | None) -> Optimized:
    """A comparison takes thousands of runs, so it is made on a surrogate unless runs are cheap and unlimited."""
    goal, file = found.goal, solver.file
    if is_cheap(solver.simulator.cost, goal) and goal.budget is None and found.route == "direct":
        return replace(found, comparison=_compare(solver, file.space, goal, seed), compared_on="solver")
    fitted = model or solver.surrogate(goal, seed)
    comparison = _compare(stand_in(fitted, solver.simulator.margins), file.space, goal, seed)
    return replace(found, comparison=comparison, compared_on="surrogate")


def _compare(evaluate: Evaluate, space: Space, goal: OptimizeSpec, seed: int) -> Comparison:
    seeds = range(seed, seed + goal.seeds)
    return compare(evaluate, space, goal, goal.compare, goal.compare_budget, seeds, population=goal.population)


def _gain(row: pd.DataFrame | None, goal: OptimizeSpec, optimum: Optimum | None) -> Baseline | None:
    if row is None or optimum is None:
        return None
    values: Mapping[str, Any] = row.drop(columns=list(RESERVED), errors="ignore").to_dict("records")[0]
    before = float(goal.objective(row)[0])
    comparable = optimum.feasible and goal.combine != "pareto" and bool(row.get("holds", pd.Series([True])).all())
    gain = goal.sign * (before - float(goal.objective(optimum.best))) if comparable else float("nan")
    return Baseline(values, bool(Judge(goal)(row)[0, VIOLATION] == 0), before, gain)
