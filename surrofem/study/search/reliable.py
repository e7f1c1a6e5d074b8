"""An optimum that meets a limit on its failure probability, by searching again with each limit moved inwards."""

from dataclasses import replace

import numpy as np
import pandas as pd

from surrofem.campaign.campaign import Campaign
from surrofem.core.expression import Constraint
from surrofem.optimize.risk.sampling import Estimate
from surrofem.optimize.spec import FAILURE, OptimizeSpec
from surrofem.study.file.study_file import StudyFile
from surrofem.study.search.optimizing import Optimized, with_solver
from surrofem.study.search.risk import check_risk, risk_at
from surrofem.surrogate.model import Surrogate

MOST_SEARCHES, BUDGETED_SEARCHES = 6, 3
AIM, CLOSE = 0.8, 0.5  # shares of the allowed chance: to aim at, and from which on another search gains little


def reliable_optimum(
    file: StudyFile,
    campaign: Campaign,
    goal: OptimizeSpec,
    seed: int,
    model: Surrogate | None = None,
    trained: Surrogate | None = None,
    known: pd.DataFrame | None = None,
) -> Optimized:
    """`with_solver`, and under any limit on the chance the best optimum whose whole interval meets it."""
    if (most := goal.most_failing) is None:
        return with_solver(file, campaign, goal, seed, model, trained, known)
    limits = [one for limit in goal.subject_to if limit not in file.constraints for one in limit.excesses]
    check_risk(file, campaign.simulator, limits)
    reserves, spent, tried = np.zeros(len(limits)), 0, list[Optimized]()
    last: tuple[np.ndarray, np.ndarray] | None = None
    searches = MOST_SEARCHES if goal.budget is None else max(1, min(BUDGETED_SEARCHES, goal.budget // 8))
    for left in range(searches, 0, -1):
        inward = (Constraint(f"{one.text} >= {by:.6g}") for one, by in zip(limits, reserves, strict=True) if by > 0)
        runs = goal.budget and max(1, (goal.budget - spent) // (2 * left))
        strict = goal.restricted(*inward).model_copy(update={"budget": runs})
        found = with_solver(file, campaign, strict, seed, model, trained, known)
        known, spent, optimum = found.search_table, spent + found.search_runs, found.optimum
        assert optimum is not None
        runs = goal.budget and (goal.budget - spent) // left
        if not optimum.feasible or runs == 0:
            tried = tried or [replace(found, optimum=replace(optimum, feasible=False))]
            break
        point = {name: optimum.best[name] for name in file.space}
        risk = risk_at(file, campaign, point, limits, runs, seed + left, goal.cheap, goal.batch, most)
        spent += risk.solver_runs
        met, chance = risk.interval[1] <= most, {FAILURE: risk.failure_probability}
        verdict = f"The interval {'meets' if met else 'does not meet'} the limit of {most:g}."
        # Only this point's chance is known, so there are no alternatives.
        optimum = replace(optimum, best=optimum.best | chance, feasible=met, leaders=optimum.leaders.head(0))
        tried.append(replace(found, optimum=optimum, notes=(*found.notes, f"{risk.sentence} {verdict}", *risk.notes)))
        margins = np.array([float(one(optimum.best)) for one in limits])
        if not limits or (met and (risk.interval[1] >= CLOSE * most or not reserves.any())):
            break
        doubt = np.clip(risk.failure_probability / max(risk.interval[1], 1e-300), 0.6, 1)
        needed = _reserves(risk.estimate, margins, reserves, AIM * most * doubt)
        slope = np.zeros(len(limits))
        if last is not None:  # scatter may take less as the margin grows, and a secant allows for that
            np.divide(needed - last[1], margins - last[0], out=slope, where=margins != last[0])
        reserves, last = margins + (needed - margins) / (1 - slope.clip(-2, 0.5)), (margins, needed)

    def rank(one: Optimized) -> tuple[bool, float]:
        assert one.optimum is not None
        best, met = one.optimum.best, one.optimum.feasible
        return not met, goal.sign * float(goal.objective(best)) if met else best.get(FAILURE, 1.0)

    return replace(min(tried, key=rank), goal=goal, search_runs=spent, search_table=known)


def _reserves(estimate: Estimate, margins: np.ndarray, before: np.ndarray, aim: float) -> np.ndarray:
    """The margin that each limit needs at the set values, if scatter goes on taking as much of it as it does here."""
    losses, weights = np.nan_to_num(margins - estimate.margins), estimate.samples.weights
    order = np.argsort(-losses, axis=0)
    tails = (np.cumsum(weights[order], axis=0) < aim).sum(axis=0).clip(max=len(weights) - 1)
    alone = np.take_along_axis(losses, order, axis=0)[tails, np.arange(len(margins))].clip(min=0)
    kept = np.where(
        margins - before > 0.1 * alone, margins, 0
    )  # a limit that the search did not touch keeps its margin
    for times in np.arange(1, 2, 0.005):
        if weights @ (losses > np.maximum(times * alone, kept)).any(axis=1) <= aim:
            break
    return alone * times
