"""The study's solver as a search sees it, with its runs counted."""

from collections.abc import Collection
from typing import Any

import numpy as np
import pandas as pd

from surrofem.campaign.campaign import Campaign
from surrofem.campaign.keys import run_keys
from surrofem.core.dataset import load_dataset
from surrofem.core.errors import SurrofemError
from surrofem.core.protocols import SAFE, SWING, Outcome, Simulator
from surrofem.optimize.judge import Judge
from surrofem.optimize.merit import COST
from surrofem.optimize.spec import OptimizeSpec
from surrofem.study.file.study_file import StudyFile
from surrofem.study.models.fitting import FIELD, train_on
from surrofem.study.models.training_data import TrainingData
from surrofem.study.models.trials import settled_spec, surrogate_specs
from surrofem.surrogate.model import Surrogate
from surrofem.surrogate.spec import SurrogateSpec


class Contenders:
    """Gives probabilities only to layouts that would be the best so far if they met them. The others get 1."""

    def __init__(self, simulator: Simulator, goal: OptimizeSpec) -> None:
        self._simulator, self._judge, self._best = simulator, Judge(goal), np.inf

    def __call__(self, points: pd.DataFrame, table: pd.DataFrame) -> pd.DataFrame:
        names = list(self._simulator.probabilities)
        table = table.assign(**dict.fromkeys(names, 1.0))
        if len(rows := np.flatnonzero(self._judge(table)[:, COST] < self._best)):
            table.loc[table.index[rows], names] = self._simulator.simulate(points.iloc[rows]).table[names].to_numpy()
            self._best = min(self._best, self._judge(table)[:, COST].min())
        return table


class CheckedCampaign:
    """A campaign whose points are rounded as they will be written down, and whose runs get the release's columns."""

    def __init__(self, campaign: Campaign, watched: Collection[str], lazy: bool, chances: Contenders | None) -> None:
        assert campaign.simulator.release is not None
        self._campaign, self._release, self._watched, self._lazy = campaign, campaign.simulator.release, watched, lazy
        self._chances = chances
        written = self._release.written(campaign.space)
        self._steps = {name: one for name, one in written.items() if one != campaign.space[name]}

    def __getattr__(self, name: str) -> Any:
        return getattr(self._campaign, name)

    def evaluate(self, points: pd.DataFrame, fields: bool = False, label: str = "", keep: bool = True) -> Outcome:
        outcome = self._campaign.evaluate(points := self.rounded(points), fields, label, keep)
        table = self._release.checked(outcome.table, self._watched, self._lazy)
        return Outcome(table if self._chances is None else self._chances(points, table), outcome.fields)

    def checked(self, runs: pd.DataFrame | None) -> pd.DataFrame | None:
        return None if runs is None else self._release.checked(runs, self._watched, self._lazy)

    def rounded(self, points: pd.DataFrame) -> pd.DataFrame:
        columns = {name: points[name].to_numpy() for name in points}
        for name, one in self._steps.items():
            columns[name] = one.value(np.rint((columns[name] - one.low) / one.step))
        return pd.DataFrame(columns, copy=False)


class CountedSolver:
    """The campaign as a function of points. `runs` counts what it was asked for, whether or not the store had it."""

    def __init__(self, file: StudyFile, campaign: Any, goal: OptimizeSpec, known: pd.DataFrame | None) -> None:
        self.campaign: Campaign = campaign  # or a `CheckedCampaign` in its place
        self.file, self.simulator, self.runs = file, self.campaign.simulator, 0
        cost = self.simulator.cost
        self._stored = not (cost.cheap and cost.repeatable)
        self._needed, self._worked, self._reason = sorted(goal.names), False, ""
        self._tables: list[pd.DataFrame] = []
        self._settled: set[int] = set()
        if known is not None:
            within = [known[name].between(*file.space[name].bounds) for name in file.space.numeric]
            self.note(known[np.all(within, axis=0)] if within else known, 0)  # axial runs may leave the bounds

    def __call__(self, points: pd.DataFrame, fields: bool = False) -> pd.DataFrame:
        """Solve points for a search that remembers the best itself."""
        table = self.campaign.evaluate(points, fields, keep=self._stored or fields).table
        self.runs += len(set(self._keys(points).tolist()) - self._settled) if self._stored else len(points)
        self._settle(table)
        if self._worked:
            return table
        self._reason = table["reason"].iloc[-1]  # until a run works, nothing tells the names of undeclared responses
        return table.assign(**{name: np.nan for name in self._needed if name not in table})

    def check(self) -> None:
        """Raise if no run has given a result, since then there is not even a nearest miss."""
        if not self._worked:
            raise SurrofemError(f"no run could be solved; the last one: {self._reason}.")

    def solve(self, points: pd.DataFrame, fields: bool = False) -> pd.DataFrame:
        """Solve points, and add them to `solved`."""
        self._tables.append(table := self(points[list(self.file.space)], fields))
        return table

    def note(self, table: pd.DataFrame, runs: int, only_new: bool = False) -> None:
        """Take in rows that were solved elsewhere, of which so many `runs` count."""
        if only_new and (solved := self.solved) is not None:
            table = table[~np.isin(self._keys(table), self._keys(solved))]
        self._tables.append(table)
        self._settle(table)
        self.runs += runs

    @property
    def solved(self) -> pd.DataFrame | None:
        """The rows from `solve` and `note`, in order."""
        return pd.concat(self._tables, ignore_index=True) if self._tables else None

    def guessed(self, predicted: pd.DataFrame) -> pd.DataFrame:
        """Predictions with the release's columns. A model that knows nothing of them has its margins stand in."""
        if not isinstance(self.campaign, CheckedCampaign) or SAFE in predicted:
            return predicted
        margins = [name for name in self.simulator.margins if name in predicted]
        return predicted.assign(**{SAFE: predicted[margins].min(axis=1) if margins else 0.0, SWING: 1.0})

    def surrogate(self, goal: OptimizeSpec, seed: int) -> Surrogate:
        """The study's kind of model, of what `goal` needs, from the rows solved so far. These have no fields."""
        self.check()
        space, solved = self.file.space, self.solved
        assert solved is not None
        needed = goal.names - set(space) | set(self.simulator.margins)
        training = TrainingData(load_dataset(solved, sorted(needed), None, space))
        spec = settled_spec(surrogate_specs(self.file), training, seed)
        return train_on(training, SurrogateSpec() if spec.model == FIELD else spec, seed, validate=False).model

    def _keys(self, table: pd.DataFrame) -> np.ndarray:
        return run_keys([table[list(self.file.space)]], self.simulator.noisy)

    def _settle(self, table: pd.DataFrame) -> None:
        """The store answers for these from now on; a run that failed is solved, and counted, again."""
        self._worked = self._worked or bool((table["status"] == "ok").any())
        if self._stored:
            self._settled.update(self._keys(table)[table["status"].isin(["ok", "invalid"]).to_numpy()].tolist())
