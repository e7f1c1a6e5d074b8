"""The runs of an adaptive search: solving them through the store, and learning from them."""

import hashlib
import json
from collections.abc import Callable, Collection, Iterator, Sequence
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from surrofem.campaign.campaign import Campaign
from surrofem.campaign.keys import run_keys
from surrofem.campaign.runs import FAILED, TIMEOUT
from surrofem.campaign.store import Store
from surrofem.core.dataset import Dataset
from surrofem.core.factors import Space
from surrofem.core.fields import stack_padded
from surrofem.core.protocols import Forecast
from surrofem.optimize.judge import Judge
from surrofem.optimize.merit import ranking
from surrofem.optimize.spec import OptimizeSpec
from surrofem.study.models.fitting import FIELD, USING_FIELDS, is_default, train_on
from surrofem.study.models.training_data import LEAST_FIELD_RUNS, TrainingData, most_field_runs
from surrofem.study.models.trials import settled_spec
from surrofem.surrogate.fields.choice import FieldOrScalar
from surrofem.surrogate.learner import Predictor, Training
from surrofem.surrogate.model import Surrogate
from surrofem.surrogate.spec import SurrogateSpec
from surrofem.surrogate.training import points_of

LEAST_LEARNED, MOST_LEARNED = 4, 200  # runs
DECIDING = {"model", "options", "tune", "tuner", "tuner_budget", "folds"}  # the keys that change a model or its choice
BITS = 28  # of a result that the model sees; round-off lies below them


class AdaptiveRuns:
    """`table` has every run so far, in order."""

    def __init__(
        self,
        campaign: Campaign,
        goal: OptimizeSpec,
        wanted: Collection[str],
        specs: Sequence[SurrogateSpec],
        recipe: list[Any],
    ) -> None:
        """`wanted` are the names to predict, by the best of `specs`. `recipe` is all else that decides proposals."""
        self._campaign, self._goal, self._space, self._specs = campaign, goal, campaign.space, specs
        self._recipe = [*recipe, [spec.model_dump(mode="json", include=DECIDING) for spec in specs]]
        self._settled: dict[tuple[int, ...], SurrogateSpec] = {}  # by the rows that decided it
        simulator = campaign.simulator
        self._wanted, self._layout = sorted(set(wanted) - set(self._space)), simulator.field_layout()
        reductions = self._layout.reductions if self._layout and any(one.model in USING_FIELDS for one in specs) else {}
        useful = (
            set(reductions) & set(self._wanted) and most_field_runs(2 * simulator.field_values()) >= LEAST_FIELD_RUNS
        )
        self._reduced = list(reductions) if useful else []
        self._arrays = {reductions[name].field for name in self._reduced}
        self._fields: dict[int, dict[str, np.ndarray]] = {}  # of the rows to learn from
        self._store = campaign.folder and Store(campaign.folder)
        names = list(self._space), list(simulator.responses)
        self._earlier = self._store and self._store.runs(campaign.fingerprint, *names)
        self.table = pd.DataFrame(columns=[*self._space, "status"])

    def adopt(self, known: pd.DataFrame) -> None:
        """Begin with runs that were made before. Only repeatable ones are solved again for fields that are not kept."""
        self.table = known.reset_index(drop=True)
        rows = np.flatnonzero(self.table["status"] == "ok")
        if self._arrays and not self._campaign.simulator.cost.repeatable:
            stored = rows[:0]
            if self._earlier:
                stored = rows[self._earlier.has_fields(self._places(self.table.iloc[rows]))]
            if 2 * len(stored) >= len(rows):
                rows = stored
            else:
                self._arrays, self._reduced = set(), []
        rows = self._instructive(rows, self._campaign.simulator.field_values() if self._arrays else 0)
        points = self.table.iloc[rows][list(self._space)]
        self._keep(rows, self._campaign.evaluate(points, True).fields if self._arrays and len(rows) else {})

    def remembered(self, make: Callable[[], pd.DataFrame]) -> pd.DataFrame:
        """The next points as an earlier attempt at this search chose them, or else from `make`."""
        if not self._store:
            return make()
        keys = run_keys([self.table[list(self._space)]] if len(self.table) else [], False)
        past = hashlib.sha256(keys.tobytes() + "".join(self.table["status"]).encode()).hexdigest()

        def blocks() -> Iterator[pd.DataFrame]:
            yield make()

        recipe = json.dumps(["adaptive", self._campaign.fingerprint, self._recipe, past])
        return pd.concat([*self._store.plan(self._store.add_plan(blocks(), recipe))] or [pd.DataFrame()])

    def solve(self, points: pd.DataFrame) -> None:
        """Add runs. Those that failed in an earlier attempt stay failed, unless nothing worked then."""
        points, parts = points.set_axis(pd.RangeIndex(len(self.table), len(self.table) + len(points))), []
        if self._earlier and self._earlier.any_ok:
            places = self._places(points)
            if (failed := np.isin(self._earlier.status(places), (FAILED, TIMEOUT))).any():
                old, points = points[failed], points[~failed]
                parts.append(old.join(self._earlier.table(old, places[failed]).set_axis(old.index)))
        if len(points):
            outcome = self._campaign.evaluate(points, bool(self._arrays))
            parts.append(outcome.table.set_axis(points.index))
            ok = (outcome.table["status"] == "ok").to_numpy()
            self._keep(points.index.to_numpy()[ok], {name: array[ok] for name, array in outcome.fields.items()})
        self.table = pd.concat([self.table, *parts] if len(self.table) else parts).sort_index()
        if self._fields:
            values = sum(array.size for array in next(iter(self._fields.values())).values())
            self._fields = {row: self._fields[row] for row in self._instructive(np.array([*self._fields]), values)}

    def forecast(self, rng: np.random.Generator, seed: int) -> Forecast | None:
        """A model of the runs; None while too few have worked."""
        rows = list(self._fields)
        if len(rows) < LEAST_LEARNED:
            return None
        if len(self._specs) == 1 and is_default(self._specs[0]):
            data = self._training(rows, [*self._reduced, *self._wanted])
            return partial(_ends, FieldOrScalar(wanted=tuple(self._wanted)).fit(data, rng), data.responses, self._space)
        deciding = tuple(rows[: 2 ** (len(rows).bit_length() - 1)])  # models are compared whenever the runs double
        if deciding not in self._settled:
            self._settled[deciding] = settled_spec(self._specs, self._training_data(list(deciding)), seed)
        spec = self._settled[deciding]
        if spec.model == FIELD and not self._arrays:  # the goal needs no field, and the field model then means `auto`
            spec = SurrogateSpec()
        return forecast_of(train_on(self._training_data(rows), spec, seed, validate=False).model)

    def _training(self, rows: list[int], responses: list[str]) -> Training:
        table, names = self.table.iloc[rows], tuple(dict.fromkeys(responses))
        targets = _rounded(table[list(names)].to_numpy(dtype=float))
        holds = table["holds"].to_numpy(dtype=bool) if "holds" in table else None
        fields = {  # the padding of lists of unlike lengths tells the model not to learn them
            name: stack_padded({at: self._fields[row][name] for at, row in enumerate(rows)}, len(rows))
            for name in sorted(self._arrays)
        }
        return Training(self._space, names, points_of(table, self._space), targets, holds, fields, self._layout)

    def _training_data(self, rows: list[int]) -> TrainingData:
        data = self._training(rows, self._wanted)
        table = self.table.iloc[rows].assign(**dict(zip(data.responses, data.targets.T, strict=True)))
        dataset = Dataset(table, self._space, dict.fromkeys(data.responses, ""), source="the search")
        return TrainingData(dataset, data.fields, self._layout)

    def _places(self, table: pd.DataFrame) -> np.ndarray:
        assert self._earlier
        return self._earlier.find(run_keys([table[list(self._space)]], self._campaign.simulator.noisy))

    def _keep(self, rows: np.ndarray, fields: Any) -> None:
        for at, row in enumerate(rows):
            self._fields[row] = {name: _rounded(fields[name][at], whole=True) for name in self._arrays}

    def _instructive(self, rows: np.ndarray, values: int) -> np.ndarray:
        """As many of `rows` as a model takes, with so many field `values` each: the best, and as many of the first."""
        most = max(LEAST_LEARNED, min(MOST_LEARNED, most_field_runs(2 * values)))
        if len(rows) <= most:
            return rows
        best = rows[ranking(Judge(self._goal)(self.table.iloc[rows]))[: most // 2]]
        return np.union1d(best, np.setdiff1d(rows, best)[: most - len(best)])


def forecast_of(model: Surrogate) -> Forecast:
    return partial(_ends, model, model.responses, model.space)


def _ends(
    model: Surrogate | Predictor, names: Sequence[str], space: Space, points: pd.DataFrame
) -> dict[str, np.ndarray]:
    ends = model.interval(points_of(points, space))
    assert ends is not None
    return {name: ends[..., at] for at, name in enumerate(names)}


def _rounded(values: np.ndarray, whole: bool = False) -> np.ndarray:
    """To `BITS` binary digits of each value, or of the largest in the `whole` array."""
    size = np.abs(np.nan_to_num(values)).max(initial=0) if whole else values
    shift = BITS - np.frexp(size)[1]
    return np.ldexp(np.round(np.ldexp(values, shift)), -shift)
