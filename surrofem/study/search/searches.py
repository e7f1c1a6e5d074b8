"""Further searches of the study's models, each confirmed by the solver where there is one."""

from collections.abc import Collection
from dataclasses import replace

import pandas as pd

from surrofem.campaign.campaign import Campaign
from surrofem.core.errors import InputError, blame
from surrofem.core.factors import Space
from surrofem.core.progress import progress_bar
from surrofem.optimize.judge import Judge
from surrofem.optimize.merit import VIOLATION
from surrofem.optimize.search import planned_evaluations, search
from surrofem.optimize.spec import OptimizeSpec
from surrofem.report.findings import Searched
from surrofem.study.file.references import among
from surrofem.study.file.sections import SearchSpec
from surrofem.study.file.study_file import StudyFile
from surrofem.study.models.trials import Models, model_named
from surrofem.study.predictions import check_model, modelled, tested_space, with_holds
from surrofem.surrogate.training import points_of


def check_searches(file: StudyFile, space: Space) -> None:
    """Refuse, before any work, what a search would refuse."""
    for at, entry in enumerate(file.searches, 1):
        where = f"searches[{at}]"
        for name, factor in entry.factors.items():
            among(name, space, f"{where}.factors", "factor")
            own = space[name]
            if own.categorical or factor.categorical:
                if not (own.categorical and factor.categorical and {*(factor.levels or ())} <= {*(own.levels or ())}):
                    raise InputError(f"{where}.factors.{name}: give values of the kind and levels that the study has.")
            elif file.simulator and not own.bounds[0] <= factor.bounds[0] <= factor.bounds[1] <= own.bounds[1]:
                raise InputError(f"{where}.factors.{name}: the solver is never run outside the bounds in [factors].")
        with blame(where):
            _goal(file, entry)
            for one in entry.each():
                how = one.model_dump(include={"method", "budget", "population", "levels"})
                planned_evaluations(_ranges(space, one), **how)


def further_searches(
    file: StudyFile, campaign: Campaign | None, fitted: Models, space: Space, seed: int, progress: bool
) -> tuple[Searched, ...]:
    if not (specs := file.each_search):
        return ()
    found, margins = [], () if campaign is None else campaign.simulator.margins
    with blame(file.path), progress_bar("Searching models", len(specs), progress) as advance:
        for spec in specs:
            found.append(_confirmed(file, campaign, _searched(file, spec, fitted, space, margins, seed)))
            advance(1)
    return tuple(found)


def _goal(file: StudyFile, spec: SearchSpec) -> OptimizeSpec:
    return file.goal({} if spec.subject_to is None else {"subject_to": list(spec.subject_to)})


def _ranges(space: Space, spec: SearchSpec) -> Space:
    own = {name: one.model_copy(update={"unit": one.unit or space[name].unit}) for name, one in spec.factors.items()}
    return Space({**space, **own})


def _searched(
    file: StudyFile, spec: SearchSpec, fitted: Models, space: Space, margins: Collection[str], seed: int
) -> Searched:
    name, trained = model_named(fitted, spec.trial)
    result = Searched(spec.name, name, spec.method)
    if trained is None:
        return replace(result, skipped=f"it needs the trial '{name}', which was skipped.")
    model, goal, usual = trained.model, _goal(file, spec), fitted.trained.model
    models = [model] if file.goal({}).names <= {*model.space, *model.responses} else [usual, model]
    check_model(replace(model, units={key: "" for one in models for key in one.units}), space, goal)

    def evaluate(points: pd.DataFrame) -> pd.DataFrame:
        for one in models:
            points = modelled(one, points)
        return points if spec.subject_to is not None else with_holds(points, margins)

    space = _ranges(tested_space(model, space), spec)
    how = spec.model_dump(include={"method", "budget", "population", "levels"})
    optimum = search(evaluate, space, goal, seed, **how)
    best = pd.DataFrame([optimum.best])
    return replace(
        result,
        optimum=optimum,
        objective=float(goal.objective(optimum.best)),
        extrapolated=bool(model.remoteness(points_of(best, model.space))[0] > 1),
        feasible=optimum.feasible and bool(Judge(file.goal({}))(with_holds(best, margins))[0, VIOLATION] == 0),
    )


def _confirmed(file: StudyFile, campaign: Campaign | None, found: Searched) -> Searched:
    if campaign is None or found.optimum is None:
        return found
    goal = file.goal({})
    row = campaign.evaluate(pd.DataFrame([found.optimum.best])[list(file.space)]).table
    solved = row.to_dict("records")[0]
    if solved["status"] != "ok":
        return replace(found, solved=solved, feasible=False)
    feasible = bool(Judge(goal)(row)[0, VIOLATION] == 0)
    return replace(found, solved=solved, solved_objective=float(goal.objective(row)[0]), feasible=feasible)
