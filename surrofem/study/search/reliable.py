"""An optimum that meets a limit on its failure probability, by searching again further from the failures."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import ndtri

from surrofem.campaign.campaign import Campaign
from surrofem.core.expression import Constraint
from surrofem.optimize.risk.sampling import Estimate
from surrofem.optimize.spec import FAILURE, OptimizeSpec
from surrofem.study.file.study_file import StudyFile
from surrofem.study.search.optimizing import Optimized, with_solver
from surrofem.study.search.risk import Risk, check_risk, risk_at
from surrofem.surrogate.model import Surrogate

MOST_SEARCHES, BUDGETED_SEARCHES = 6, 3
AIM, CLOSE = 0.8, 0.5  # shares of the allowed chance: to aim at, and from which on another search gains little
WASTEFUL = 0.01  # of the allowed chance
LAST_AIM = 0.7  # of the usual aim, when only one search is left to find anything feasible
LONGEST_WALL = 1900  # characters, within what an expression may have
SLIGHT = 0.1  # of the strongest factor's part in the failures, below which another's may be the samples' chance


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
    walls: list[Constraint] = []
    fallback: tuple[np.ndarray, Constraint] | None = None  # if no point has the reserves: the earlier ones, and a wall
    searches = MOST_SEARCHES if goal.budget is None else max(1, min(BUDGETED_SEARCHES, goal.budget // 8))
    left, point = searches, dict[str, Any]()
    while left:
        inward = (Constraint(f"{one.text} >= {by:.6g}") for one, by in zip(limits, reserves, strict=True) if by > 0)
        runs = goal.budget and max(1, (goal.budget - spent) // (2 * left))
        strict = goal.restricted(*inward, *walls).model_copy(update={"budget": runs})
        found = with_solver(file, campaign, strict, seed, model, trained, known)
        known, spent, optimum = found.search_table, spent + found.search_runs, found.optimum
        assert optimum is not None
        runs = goal.budget and (goal.budget - spent) // left
        if not optimum.feasible and fallback is not None and runs != 0:
            reserves, walls, fallback, last = fallback[0], [*walls, fallback[1]], None, None
            continue
        if not optimum.feasible or runs == 0:
            tried = tried or [replace(found, optimum=replace(optimum, feasible=False))]
            if runs == 0 or goal.budget is None:
                break
            left -= 1  # its share of the budget may have been too small
            continue
        before, point, left = point, {name: optimum.best[name] for name in file.space}, left - 1
        if point == before and tried[-1].optimum is not None and tried[-1].optimum.feasible:
            continue
        risk = risk_at(file, campaign, point, limits, runs, seed + left + 1, goal.cheap, goal.batch, most)
        spent += risk.solver_runs
        met, chance = risk.interval[1] <= most, {FAILURE: risk.failure_probability}
        verdict = f"The interval {'meets' if met else 'does not meet'} the limit of {most:g}."
        # Only this point's chance is known, so there are no alternatives.
        optimum = replace(optimum, best=optimum.best | chance, feasible=met, leaders=optimum.leaders.head(0))
        tried.append(replace(found, optimum=optimum, notes=(*found.notes, f"{risk.sentence} {verdict}", *risk.notes)))
        fallback = None
        if met and (risk.interval[1] >= CLOSE * most or not reserves.any()):
            if goal.budget is None or reserves.any() or walls:
                break
            continue  # the search had only a share of the budget
        aim = AIM * most * np.clip(risk.failure_probability / max(risk.interval[1], 1e-300), 0.6, 1)
        if left == 1 and not any(one.optimum.feasible for one in tried if one.optimum):
            aim *= LAST_AIM
        margins, wall = np.array([float(one(optimum.best)) for one in limits]), _wall(file, risk, aim)
        # No reserve keeps a run from crashing, or a flag from being raised.
        estimate = risk.estimate
        unmeasured = ~(np.isfinite(estimate.margins) & (estimate.margins < 0) & _varying(estimate)).any(axis=1)
        if wall is not None and estimate.samples.weights @ (estimate.failing * unmeasured) > aim / 2:
            walls.append(wall)
            continue
        fallback = None if wall is None else (reserves, wall)
        needed, slope = _reserves(estimate, margins, reserves, aim), np.zeros(len(limits))
        if last is not None:  # scatter may take less as the margin grows, and a secant allows for that
            np.divide(needed - last[1], margins - last[0], out=slope, where=margins != last[0])
        reserves, last = margins + (needed - margins) / (1 - slope.clip(-2, 0.5)), (margins, needed)

    def rank(one: Optimized) -> tuple[bool, float]:
        assert one.optimum is not None
        best, met = one.optimum.best, one.optimum.feasible
        return not met, goal.sign * float(goal.objective(best)) if met else best.get(FAILURE, 1.0)

    chosen, final = min(tried, key=rank), tried[-1].optimum
    assert chosen.optimum is not None and final is not None
    notes = chosen.notes
    if chosen.optimum.feasible and not final.feasible and chosen.optimum.best[FAILURE] < WASTEFUL * most:
        more = "a larger budget may find it" if goal.budget else "the searches did not find it"
        notes = (*notes, f"This point is far safer than the limit asks, so a better one may exist; {more}.")
    return replace(chosen, goal=goal, notes=notes, search_runs=spent, search_table=known)


def _varying(estimate: Estimate) -> np.ndarray:
    """For each limit, whether the margins of the samples that meet it differ."""
    return np.array([len(np.unique(one[one >= 0])) != 1 for one in estimate.margins.T], bool)


def _wall(file: StudyFile, risk: Risk, aim: float) -> Constraint | None:
    """A flat limit on the factors, so far back from the failures that a flat region of them would have `aim`."""
    if risk.failure_probability <= aim or not risk.drivers:
        return None
    deviations = np.array([file.space[name].sd for name in risk.drivers], dtype=float)
    centre = np.array([risk.point[name] for name in risk.drivers], dtype=float)
    towards = (np.array([one["mean_when_failing"] for one in risk.drivers.values()]) - centre) / deviations
    towards *= abs(towards) > SLIGHT * abs(towards).max()
    towards *= np.cumsum([len(name) + 18 for name in risk.drivers]) < LONGEST_WALL  # the strongest come first
    if not towards.any():
        return None
    slopes = np.array([float(f"{one:.4g}") for one in towards / np.linalg.norm(towards) / deviations])
    side = " + ".join(f"{slope:.4g} * `{name}`" for name, slope in zip(risk.drivers, slopes, strict=True) if slope)
    return Constraint(f"{side} <= {slopes @ centre + ndtri(aim) - ndtri(min(risk.failure_probability, 0.999)):.17g}")


def _reserves(estimate: Estimate, margins: np.ndarray, before: np.ndarray, aim: float) -> np.ndarray:
    """The margin that each limit needs at the set values, if scatter goes on taking as much of it as it does here."""
    losses, weights = np.nan_to_num(margins - estimate.margins, posinf=0, neginf=0), estimate.samples.weights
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
