"""The optimisation step: which route a study's goal takes, and what is found on it."""

from collections.abc import Mapping
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import pandas as pd

from surrofem.campaign.campaign import Campaign
from surrofem.core.errors import InputError, blame
from surrofem.core.expression import Constraint
from surrofem.core.factors import Space
from surrofem.core.names import RESERVED
from surrofem.core.progress import progress_bar
from surrofem.core.protocols import Evaluate
from surrofem.optimize.compare import Comparison, compare
from surrofem.optimize.judge import Judge
from surrofem.optimize.merit import VIOLATION
from surrofem.optimize.pareto import front_of, planned_front, search_front, spread_over
from surrofem.optimize.record import Optimum
from surrofem.optimize.search import best_of, planned_evaluations, search
from surrofem.optimize.spec import OptimizeSpec
from surrofem.report.findings import Baseline, Findings
from surrofem.study.search.confirming import confirm_front, confirm_optimum, refuted, repeat_optimum
from surrofem.study.search.evaluators import Solver, check_model, inside, modelled, stand_in, tested_space
from surrofem.surrogate.model import Surrogate
from surrofem.surrogate.own_model import setting_keys
from surrofem.surrogate.training import points_of

if TYPE_CHECKING:
    from surrofem.study.study import Study

CONFIRMATIONS = 10  # solver runs for a given model's optimum, unless there is a budget
REPEATS = 5  # of a noisy solver's optimum, and at most a quarter of the budget
DIRECT_SHARE = 0.03  # of a full direct search: from this budget up, a cheap solver is searched directly
_REMOTENESS = "_remoteness_"


def default_budget(space: Space) -> int:
    """Solver runs for a solver that is not cheap."""
    return 10 + 7 * len(space)


def with_solver(
    study: "Study",
    campaign: Campaign,
    goal: OptimizeSpec,
    findings: Findings,
    seed: int,
    model: Surrogate | None = None,
    known: pd.DataFrame | None = None,
) -> Findings:
    """Add the best solved point to `findings`. A `model` is searched in the solver's place.

    `known` are runs that were made before, which cost nothing here.
    """
    space, trained = study.space, None if findings.trained is None else findings.trained.model
    solver = Solver(study, campaign, goal, None if known is None else inside(known, space))
    if model is not None:
        check_model(model, space, goal)
    check_goal(study, goal)
    route, budget = _route(solver, goal, model is not None)
    if goal.compare and route == "direct" and budget is not None and (model or trained) is None:
        raise InputError("optimize.compare: where runs are limited, methods are compared on a surrogate; give --model.")
    fields = route == "adaptive" and study.simulator.field_layout() is not None  # or it would be solved again for them
    baseline = None if goal.baseline is None else solver.solve(_baseline_point(study, goal, space), fields)
    findings = replace(findings, goal=goal, route=route)
    if goal.combine == "pareto":
        findings = _solved_front(solver, goal, findings, budget, seed, model)
    elif study.simulator.noisy and budget != 1:
        repeats = REPEATS if budget is None else max(1, min(REPEATS, budget // 4))
        findings = _solved_optimum(solver, goal, findings, budget and budget - repeats, seed, model or trained)
        solver.check()
        assert findings.optimum is not None
        optimum, note = repeat_optimum(solver, goal, findings.optimum, repeats, seed)
        findings = replace(findings, optimum=optimum, predicted=None, notes=(*findings.notes, note))
    else:
        findings = _solved_optimum(solver, goal, findings, budget, seed, model or trained)
    solver.check()
    assert findings.optimum is not None
    if findings.predicted is None and (said := trained if route == "direct" else model or trained) is not None:
        row = modelled(said, pd.DataFrame([findings.optimum.best])[list(space)])
        findings = replace(findings, predicted=row[said.responses].iloc[0].to_dict())
    if goal.compare:
        findings = _compared(solver, goal, findings, seed, model or trained)
    gain = _gain(baseline, goal, findings.optimum)
    return replace(findings, baseline=gain, search_runs=solver.runs, search_table=solver.solved)


def on_model(study: "Study", model: Surrogate, goal: OptimizeSpec, findings: Findings, seed: int) -> Findings:
    """Add the best predicted point to `findings`, for a study without a solver."""
    space = allowed = findings.space
    check_model(model, space, goal)
    point = None if goal.baseline is None else _baseline_point(study, goal, space)
    searched = goal
    if not goal.extrapolate:
        with blame(study.file.path):
            space, searched = tested_space(model, allowed), goal.restricted(Constraint(f"{_REMOTENESS} <= 1 - 1e-12"))

    def evaluate(points: pd.DataFrame) -> pd.DataFrame:
        table = modelled(model, points)
        return (
            table
            if goal.extrapolate
            else table.assign(**{_REMOTENESS: model.remoteness(points_of(points, model.space))})
        )

    front = None
    if goal.combine == "pareto":
        last = search_front(evaluate, space, searched, seed)
        optimum, front = _compromise(last, space, searched, planned_front(space, goal))
        front = model.predict(front[list(space)])
    else:
        optimum = _search(evaluate, space, searched, seed, None, False)
    best = {name: value for name, value in optimum.best.items() if name != _REMOTENESS}
    optimum = replace(optimum, best=best, leaders=optimum.leaders.drop(columns=_REMOTENESS, errors="ignore"))
    said = model.predict(pd.DataFrame([best])[list(space)]).iloc[0]
    return replace(
        findings,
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


def check_goal(study: "Study", goal: OptimizeSpec) -> None:
    """Refuse, before any run is made, what the search would refuse."""
    if goal.baseline is not None:
        _baseline_point(study, goal, study.space)
        if goal.budget == 1:
            raise InputError("a budget of 1 run is used up by the baseline; allow more.")
    if goal.combine != "pareto":
        with blame(study.file.path):
            planned_evaluations(study.space, method=goal.method, population=goal.population, levels=goal.levels)


def _baseline_point(study: "Study", goal: OptimizeSpec, space: Space) -> pd.DataFrame:
    """The baseline as a table of one row, checked against the factors."""
    with blame(f"{study.file.path}: optimize.baseline"):
        return pd.DataFrame([study.point(goal.baseline or {}, space)])


def _route(solver: Solver, goal: OptimizeSpec, given_model: bool) -> tuple[str, int | None]:
    """The route's name, and the runs left for it; None for no limit."""
    space, pareto = solver.study.space, goal.combine == "pareto"
    usual, left = default_budget(space), None if goal.budget is None else goal.budget - (goal.baseline is not None)
    if given_model:
        return "confirmed", left or (usual if pareto else CONFIRMATIONS)
    full = planned_front(space, goal) if pareto else planned_evaluations(space)
    ample = max(DIRECT_SHARE * full, min(full, 4 * usual))
    if solver.cheap and (left is None or left >= ample or goal.method != "auto"):
        return "direct", left
    if goal.method != "auto":
        return "direct", left or usual
    # Fitting costs more than a cheap solver's runs, and gains little beyond twice the usual number.
    return "adaptive", min(left or usual, 2 * usual) if solver.cheap else left or usual


def _solved_optimum(
    solver: Solver, goal: OptimizeSpec, findings: Findings, budget: int | None, seed: int, model: Surrogate | None
) -> Findings:
    study, space, known = solver.study, solver.study.space, solver.solved
    if findings.route == "direct":
        if budget is None and goal.method == "auto":
            budget = solver.effort(planned_evaluations(space, population=goal.population))
        return replace(findings, optimum=_search(solver, space, goal, seed, budget, solver.campaign.progress, known))
    assert budget is not None
    if findings.route == "adaptive":
        from surrofem.study.search.adaptive import adaptive_optimum

        found = adaptive_optimum(study, solver.campaign, goal, budget, goal.batch, seed, known=known, model=model)
        solver.note(found.runs.tail(found.optimum.evaluations), found.optimum.evaluations)
        return replace(findings, optimum=found.optimum, predicted=found.predicted)
    assert model is not None
    end = solver.runs + budget
    confirm_optimum(solver, model, goal, budget, lambda evaluate: _search(evaluate, space, goal, seed, None, False))
    if wrong := refuted(solver, model, goal):
        note = f"The solver contradicts the model's {', '.join(wrong)}; the model may be of an earlier solver."
        findings = replace(findings, notes=(*findings.notes, note))
        if solver.runs < end:
            return _solved_optimum(solver, goal, replace(findings, route="adaptive"), end - solver.runs, seed, None)
    return replace(findings, optimum=best_of(solver.solved, space, goal))


def _solved_front(
    solver: Solver, goal: OptimizeSpec, findings: Findings, budget: int | None, seed: int, model: Surrogate | None
) -> Findings:
    space, predicted = solver.study.space, {}
    if findings.route == "direct":
        budget = budget or solver.effort(planned_front(space, goal))
        with progress_bar("Searching", budget or planned_front(space, goal), solver.campaign.progress) as advance:
            solver.note(search_front(solver, space, goal, seed, advance, budget), 0)
    else:
        assert budget is not None
        predicted = confirm_front(solver, model, goal, budget, seed)
    optimum, front = _compromise(solver.solved, space, goal, solver.runs)
    said = predicted.get(setting_keys(pd.DataFrame([optimum.best]), space)[0])
    return replace(findings, optimum=optimum, front=front.drop(columns=list(RESERVED), errors="ignore"), predicted=said)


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
    how: dict[str, Any] = {
        "method": goal.method,
        "budget": budget,
        "population": goal.population,
        "levels": goal.levels,
    }
    with progress_bar("Searching", planned_evaluations(space, **how), progress) as advance:
        return search(evaluate, space, goal, seed, advance, start=start, **how)


def _compared(solver: Solver, goal: OptimizeSpec, findings: Findings, seed: int, model: Surrogate | None) -> Findings:
    """A comparison takes thousands of runs, so it is made on a surrogate unless runs are cheap and unlimited."""
    study = solver.study
    if solver.cheap and goal.budget is None and findings.route == "direct":
        return replace(findings, comparison=_compare(solver, study.space, goal, seed), compared_on="solver")
    fitted = model or solver.surrogate(goal, seed)
    comparison = _compare(stand_in(fitted, study), study.space, goal, seed)
    return replace(findings, comparison=comparison, compared_on="surrogate")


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
