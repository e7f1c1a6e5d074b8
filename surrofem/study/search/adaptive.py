"""Adaptive search of a study's solver: a small plan, then fit, propose and solve until the budget is spent."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
from threadpoolctl import threadpool_limits

from surrofem.campaign.campaign import Campaign
from surrofem.core.errors import InputError, SurrofemError, blame
from surrofem.core.expression import Constraint
from surrofem.core.progress import progress_bar
from surrofem.core.protocols import random_stream
from surrofem.doe.plans import spread_plan
from surrofem.optimize.acquisition import among_factors
from surrofem.optimize.adaptive import default_batch, first_plan_size, propose
from surrofem.optimize.judge import Judge
from surrofem.optimize.merit import COST
from surrofem.optimize.record import Optimum
from surrofem.optimize.search import best_of
from surrofem.optimize.spec import OptimizeSpec
from surrofem.study.file.study_file import StudyFile
from surrofem.study.models.trials import surrogate_specs
from surrofem.study.search.adaptive_runs import AdaptiveRuns, forecast_of
from surrofem.surrogate.model import Surrogate

MAX_BUDGET = 1000
PREDICTED = "predicted:"  # before a response's name, in the columns of a round's points


@dataclass(frozen=True)
class Adapted:
    """`runs` has every run in order, the known ones first; `optimum.evaluations` counts the others.

    `predicted` is what the model said of the best point before it was solved; None if no model proposed it.
    """

    optimum: Optimum
    predicted: dict[str, float] | None
    runs: pd.DataFrame


def adaptive_optimum(
    file: StudyFile,
    campaign: Campaign,
    goal: OptimizeSpec,
    budget: int,
    batch: int | None,
    seed: int,
    *,
    known: pd.DataFrame | None = None,
    model: Surrogate | None = None,
) -> Adapted:
    """The best solved point after at most `budget` runs besides the `known` ones. `model` proposes the first batch."""
    if not 1 <= budget <= MAX_BUDGET:
        raise InputError(f"the budget of an adaptive search is from 1 to {MAX_BUDGET:,} runs, not {budget:,}.")
    if batch is not None and batch < 1:
        raise InputError(f"a batch has at least 1 run, not {batch}.")
    search = _Search(file, campaign, goal, budget, batch, seed, known, model)
    runs, rounds = search.runs, []
    with progress_bar("Searching", budget, campaign.progress) as advance:
        while search.spent < budget and len(points := runs.remembered(search.next_points)):
            rounds.append(points.set_axis(pd.RangeIndex(len(runs.table), len(runs.table) + len(points))))
            runs.solve(points[list(file.space)])
            advance(len(points))
            if not (runs.table["status"] == "ok").any() and search.spent >= min(budget, 2 * search.first):
                break
    table = runs.table
    if not (table["status"] == "ok").any():
        raise SurrofemError(f"no run of the search could be solved; the commonest reason: {table['reason'].mode()[0]}.")
    optimum = replace(best_of(table, file.space, goal), evaluations=search.spent)
    ends = np.array([one.index[-1] for one in rounds], dtype=int)
    best = np.minimum.accumulate(Judge(goal)(table)[:, COST])[ends]
    history = {"evaluations": ends + 1 - search.known, "best": goal.sign * np.where(np.isinf(best), np.nan, best)}
    return Adapted(replace(optimum, history=pd.DataFrame(history)), _predicted(file, rounds, optimum), table)


class _Search:
    """Chooses each round's points from the runs so far and the seed alone."""

    def __init__(
        self,
        file: StudyFile,
        campaign: Campaign,
        goal: OptimizeSpec,
        budget: int,
        batch: int | None,
        seed: int,
        known: pd.DataFrame | None,
        model: Surrogate | None,
    ) -> None:
        self._file, self._goal, self._budget, self._seed = file, goal, budget, seed
        margins = campaign.simulator.margins
        least = f"min({', '.join(margins)})" if len(margins) > 1 else "".join(margins)
        self._holding = Constraint(f"{least} >= 0") if margins else None
        self.known, self.first = 0 if known is None else len(known), first_plan_size(len(file.space), budget)
        self._batch = batch or default_batch(budget - max(self.first - self.known, 0))
        limits = [*goal.subject_to, *([self._holding] if self._holding else [])]
        wanted = set(goal.objective.names).union(*(one.names for one in limits))
        self._model = model if model is not None and wanted <= {*model.responses, *file.space} else None
        factors = [[name, factor.model_dump(exclude={"unit"})] for name, factor in file.space.items()]
        goals = {name: one.model_dump(mode="json") for name, one in goal.goals.items()}
        aim = [goal.objective.text, goal.sign, goals, [one.text for one in limits]]
        given = None if self._model is None else [f"{x:.6g}" for x in self._model.values(self._model.examples[:4]).flat]
        recipe = [factors, aim, budget, self._batch, int(seed), self.known, given]
        self.runs = AdaptiveRuns(campaign, goal, wanted, surrogate_specs(file), recipe)
        if known is not None and len(known):
            self.runs.adopt(known)

    @property
    def spent(self) -> int:
        return len(self.runs.table) - self.known

    def next_points(self) -> pd.DataFrame:
        """The factors, and what the model predicts there."""
        space, table, left = self._file.space, self.runs.table, self._budget - self.spent
        rng = random_stream(self._seed, f"adaptive {self.spent}")
        model = None if self.spent else self._model
        if model is None and len(table) < self.first and len(plan := self._plan(min(self.first - len(table), left))):
            return plan
        count = min(self._batch, left)
        with threadpool_limits(1):
            forecast = self.runs.forecast(rng, self._seed) if model is None else forecast_of(model)
            spent = (self.spent + count) / self._budget
            points = propose(space, self._goal, table, forecast, count, rng, spent=spent, holding=self._holding)
            said = forecast(points) if forecast and len(points) else {}
        return points.assign(**{PREDICTED + name: ends[0] for name, ends in said.items()})

    def _plan(self, count: int) -> pd.DataFrame:
        """A Latin hypercube, less the settings that it repeats."""
        space, rng = self._file.space, random_stream(self._seed, "adaptive plan")
        with blame(self._file.path):
            [plan] = spread_plan(space, "lhs", count, rng, count, among_factors(self._goal.subject_to, list(space)))
        made = self.runs.table[list(space)]
        return plan[~pd.concat([made, plan]).duplicated().to_numpy()[len(made) :]].reset_index(drop=True)


def _predicted(file: StudyFile, rounds: list[pd.DataFrame], optimum: Optimum) -> dict[str, float] | None:
    for points in rounds:
        for row in points.to_dict("records"):
            if all(row[name] == optimum.best[name] for name in file.space):
                said = {name.removeprefix(PREDICTED): row[name] for name in points if name not in file.space}
                return said or None
    return None
