"""The study's solver as a search sees it, with its runs counted."""

import numpy as np
import pandas as pd

from surrofem.campaign.campaign import Campaign
from surrofem.campaign.keys import run_keys
from surrofem.core.dataset import load_dataset
from surrofem.core.errors import SurrofemError
from surrofem.optimize.spec import OptimizeSpec
from surrofem.study.file.study_file import StudyFile
from surrofem.study.models.fitting import FIELD, train_on
from surrofem.study.models.training_data import TrainingData
from surrofem.study.models.trials import settled_spec, surrogate_specs
from surrofem.surrogate.model import Surrogate
from surrofem.surrogate.spec import SurrogateSpec


class CountedSolver:
    """The campaign as a function of points. `runs` counts what it was asked for, whether or not the store had it."""

    def __init__(self, file: StudyFile, campaign: Campaign, goal: OptimizeSpec, known: pd.DataFrame | None) -> None:
        self.file, self.campaign, self.simulator, self.runs = file, campaign, campaign.simulator, 0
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

    def note(self, table: pd.DataFrame, runs: int) -> None:
        """Take in rows that were solved elsewhere, of which so many `runs` count."""
        self._tables.append(table)
        self._settle(table)
        self.runs += runs

    @property
    def solved(self) -> pd.DataFrame | None:
        """The rows from `solve` and `note`, in order."""
        return pd.concat(self._tables, ignore_index=True) if self._tables else None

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
