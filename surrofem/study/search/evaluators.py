"""What a search evaluates: the study's solver, with its runs counted, or a surrogate."""

from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from surrofem.campaign.campaign import Campaign
from surrofem.campaign.external.spec import PythonSpec
from surrofem.campaign.keys import run_keys
from surrofem.core.dataset import load_dataset
from surrofem.core.errors import InputError, SurrofemError, suggest
from surrofem.core.factors import Factor, Space
from surrofem.core.protocols import Evaluate
from surrofem.fem.spec.fixture import FixtureSpec
from surrofem.optimize.spec import OptimizeSpec
from surrofem.study.models.fitting import FIELD, train_on
from surrofem.study.models.training_data import Material
from surrofem.study.models.trials import settled_spec, surrogate_specs
from surrofem.study.models.validating import margins_in
from surrofem.surrogate.model import Surrogate
from surrofem.surrogate.spec import SurrogateSpec
from surrofem.surrogate.training import points_of

if TYPE_CHECKING:
    from surrofem.study.study import Study

SAMPLES_PER_RUN = 16  # so many samples of scatter are allowed for each run of a full search
LEAST_RUNS_PER_FACTOR = 500


class Solver:
    """The campaign as a function of points. `runs` counts what it was asked for, whether or not the store had it.

    `cheap` follows from the study file alone, never from a clock, so every machine takes the same route.
    """

    def __init__(self, study: "Study", campaign: Campaign, goal: OptimizeSpec, known: pd.DataFrame | None) -> None:
        spec = study.file.simulator
        self.study, self.campaign, self.runs = study, campaign, 0
        self._stored = not isinstance(spec, FixtureSpec) or bool(study.simulator.grouping)
        usual = not self._stored or (isinstance(spec, PythonSpec) and spec.vectorized and not spec.noisy)
        self.cheap = usual if goal.cheap is None else goal.cheap
        self._needed, self._worked, self._reason = sorted(goal.names), False, ""
        self._tables: list[pd.DataFrame] = []
        self._settled: set[int] = set()
        if known is not None:
            self.note(known, 0)

    def __call__(self, points: pd.DataFrame, fields: bool = False) -> pd.DataFrame:
        """Solve points for a search that remembers the best itself."""
        table = self.campaign.evaluate(points, fields, keep=self._stored or fields).table
        self.runs += len(set(self._keys(points).tolist()) - self._settled) if self._stored else len(points)
        self._settle(table)
        if self._worked:
            return table
        self._reason = table["reason"].iloc[-1]  # until a run works, nothing tells the names of undeclared responses
        return table.assign(**{name: np.nan for name in self._needed if name not in table})

    def effort(self, full: int) -> int | None:
        """The runs of a search without a budget, if fewer than `full` because each solves many scattered positions."""
        spec = self.study.file.simulator
        if not isinstance(spec, FixtureSpec) or spec.scatter is None or not spec.scatter.position:
            return None
        runs = max(full * SAMPLES_PER_RUN // spec.scatter.samples, LEAST_RUNS_PER_FACTOR * len(self.study.space))
        return runs if runs < full else None

    def check(self) -> None:
        """Raise if no run has given a result, since then there is not even a nearest miss."""
        if not self._worked:
            raise SurrofemError(f"no run could be solved; the last one: {self._reason}.")

    def solve(self, points: pd.DataFrame, fields: bool = False) -> pd.DataFrame:
        """Solve points, and add them to `solved`."""
        self._tables.append(table := self(points[list(self.study.space)], fields))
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
        space, solved = self.study.space, self.solved
        assert solved is not None
        needed = goal.names - set(space) | set(margins_in(solved) if "holds" in solved else ())
        material = Material(load_dataset(solved, sorted(needed), None, space))
        spec = settled_spec(surrogate_specs(self.study.file), material, seed)
        return train_on(material, SurrogateSpec() if spec.model == FIELD else spec, seed, validate=False).model

    def _keys(self, table: pd.DataFrame) -> np.ndarray:
        return run_keys([table[list(self.study.space)]], self.study.simulator.noisy)

    def _settle(self, table: pd.DataFrame) -> None:
        """The store answers for these from now on; a run that failed is solved, and counted, again."""
        self._worked = self._worked or bool((table["status"] == "ok").any())
        if self._stored:
            self._settled.update(self._keys(table)[table["status"].isin(["ok", "invalid"]).to_numpy()].tolist())


def modelled(model: Surrogate, points: pd.DataFrame) -> pd.DataFrame:
    """`points` with the predicted responses under their own names."""
    values = model.values(points_of(points, model.space))
    return points.assign(**dict(zip(model.responses, values.T, strict=True)))


def with_holds(table: pd.DataFrame, study: "Study") -> pd.DataFrame:
    """Predictions, with the verdict that the fixture solver would draw from the margins among them."""
    margins = margins_in(table) if isinstance(study.file.simulator, FixtureSpec) else []
    return table.assign(holds=np.all([table[name] >= 0 for name in margins], axis=0)) if margins else table


def stand_in(model: Surrogate, study: "Study") -> Evaluate:
    """The model in the place of the study's solver."""
    return lambda points: with_holds(modelled(model, points), study)


def check_model(model: Surrogate, space: Space, goal: OptimizeSpec) -> None:
    """Refuse a model of other factors, or one that lacks a response which `goal` needs."""
    if set(model.space) != set(space):
        raise InputError(f"the model's factors are {', '.join(model.space)}, and the study's {', '.join(space)}.")
    for name in sorted(goal.names - {*space.numeric, *model.responses}):
        hint = suggest(name, [*space.numeric, *model.responses])
        raise InputError(f"optimize: '{name}' is neither a numeric factor nor a response of the model; {hint}")


def inside(table: pd.DataFrame, space: Space) -> pd.DataFrame:
    """The rows within the bounds, which axial runs may leave."""
    within = [table[name].between(*space[name].bounds) for name in space.numeric]
    return table[np.all(within, axis=0)] if within else table


def tested_space(model: Surrogate, space: Space) -> Space:
    """`space`, cut down to the ranges of the runs that the model learnt from."""
    lows = np.max([one.low for one in model.coverages], axis=0)
    highs = np.min([one.low + one.span * one.top for one in model.coverages], axis=0)
    factors = dict(space)
    for name, *tested in zip(model.space.numeric, lows, highs, strict=True):
        factor, (least, most) = space[name], (float(f"{end:.14g}") for end in tested)
        low, high = max(least, factor.bounds[0]), min(most, factor.bounds[1])
        if (low, high) == factor.bounds:
            continue
        if factor.count is None and low < high:
            factors[name] = Factor(low=low, high=high, unit=factor.unit)
            continue
        values = np.array([low]) if factor.count is None else factor.value(np.arange(factor.count))
        if not (levels := values[(low <= values) & (values <= high)].tolist()):
            raise InputError(
                f"factors.{name}: no allowed value is in the tested range, {least:g} to {most:g}; "
                "change the factor, or set optimize.extrapolate = true."
            )
        factors[name] = Factor(levels=tuple(levels), unit=factor.unit)
    return Space(factors)
