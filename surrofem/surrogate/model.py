"""Surrogates as users meet them: fitted to a table, predicting tables, kept in a file."""

import math
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np
import pandas as pd
from threadpoolctl import threadpool_limits

from surrofem.core.dataset import Dataset
from surrofem.core.errors import InputError
from surrofem.core.factors import Space
from surrofem.core.fields import FieldLayout
from surrofem.core.protocols import DEFAULT_SEED, random_stream
from surrofem.core.tables import given_table
from surrofem.surrogate.blocks import BLOCK_ROWS, in_blocks, slices
from surrofem.surrogate.fields.predictor import FieldPredictor
from surrofem.surrogate.fields.whole import WholeField
from surrofem.surrogate.learner import Learner, Predictor, Stored, Training
from surrofem.surrogate.region.extrapolation import Coverage, coverages_of
from surrofem.surrogate.scoring.crossvalidation import Map, Predictions, held_out_of
from surrofem.surrogate.scoring.metrics import cv_scores, half_width
from surrofem.surrogate.storage import pack, read_archive, unpack, write_archive
from surrofem.surrogate.training import points_of, training_sets

SUFFIXES = ("predicted", "low", "high")
FIELD_ENDS = ("", "_low", "_high")
NODES = "_nodes"  # ends the name of the field that places another's nodes, where they move with the factors
FIELD_VALUES = 2_000_000  # predicted at once
FORMAT_1_MARGINS = ("min_reaction_N", "slip_margin_N", "min_clamp_force_N")  # of models that do not record theirs
MOST_EXAMPLES = 1000
MOST_HELD_OUT = 2000
CHECK_POINTS = 8


@dataclass(frozen=True, eq=False)
class HeldOut(Stored):
    """One response in a sample of the rows, each predicted by a model that had not seen its setting."""

    actual: np.ndarray
    predicted: np.ndarray
    holds: np.ndarray | None = None


@dataclass(frozen=True, eq=False, repr=False)
class Surrogate(Stored):
    """Fitted models of some responses, over the factors of `space`. Points are as `training.points_of` gives them."""

    space: Space
    units: Mapping[str, str]  # of each response
    predictors: tuple[tuple[tuple[str, ...], Predictor], ...]  # each with the names of its responses
    half_widths: Mapping[str, float]  # of the responses whose predictor has no interval
    coverages: tuple[Coverage, ...]  # one for each set of rows that was learnt from
    examples: np.ndarray  # a sample of the training points
    scores: pd.DataFrame | None  # of cross-validation, by response
    held_out: Mapping[str, HeldOut]
    notes: tuple[str, ...] = ()
    margins: tuple[str, ...] = FORMAT_1_MARGINS  # a run holds if none of these responses is negative
    probabilities: tuple[str, ...] = ()  # the responses that stay within 0 and 1
    fields: Mapping[str, WholeField] = field(default_factory=dict)  # an outside solver's
    layout: Mapping[str, np.ndarray] = field(default_factory=dict)  # `field_layout`, as arrays

    def __repr__(self) -> str:
        parts = (f"{', '.join(names)}: {predictor.describe()}" for names, predictor in self.predictors)
        return f"<Surrogate over {', '.join(self.space)}. {'. '.join(parts)}>"

    @property
    def responses(self) -> list[str]:
        """The names of what it predicts."""
        return list(self.units)

    def predict(self, table: pd.DataFrame | str | Path, source: str = "the table") -> pd.DataFrame:
        """`table`, plus `Y_predicted` and the 95 % interval `Y_low` to `Y_high` per response Y, and `extrapolated`."""
        table, source = given_table(table, source)
        points = points_of(table, self.space, source)
        ends = self.interval(points)
        columns = {
            f"{response}_{suffix}": ends[end, :, index]
            for index, response in enumerate(self.responses)
            for end, suffix in enumerate(SUFFIXES)
        }
        added = pd.DataFrame(columns | {"extrapolated": self.remoteness(points) > 1}, index=table.index, copy=False)
        return pd.concat([table.drop(columns=added.columns, errors="ignore"), added], axis=1)

    def predict_fields(self, table: pd.DataFrame | str | Path, intervals: bool = False) -> dict[str, np.ndarray]:
        """Each field or curve F, (rows, ...). With `intervals`, also its 95 % interval `F_low` to `F_high`."""
        table, source = given_table(table, "the table")
        points, ends, done = points_of(table, self.space, source), FIELD_ENDS[: 3 if intervals else 1], 0
        shapes = self.require_fields()
        result = {name + end: np.empty((len(points), *shape)) for name, shape in shapes.items() for end in ends}
        for block in self.field_blocks(points):
            rows = slice(done, done := done + next(iter(block.values())).shape[1])
            for name, values in block.items():
                for end, one in zip(ends, values, strict=False):
                    result[name + end][rows] = one
        return result

    @property
    def field_shapes(self) -> dict[str, tuple[int, ...]]:
        """The fields and curves that it predicts, with the shape of each in one run."""
        shapes = {one.name: one.shape for predictor in self._reducing for one in predictor.learned}
        shapes |= {name: one.shape for name, one in self.fields.items()}
        return {name: tuple(map(int, shape)) for name, shape in shapes.items()}

    @property
    def field_layout(self) -> FieldLayout:
        """The fields' `meshes` and `axes`."""
        return FieldLayout.from_arrays(self.layout) if self.layout else FieldLayout()

    def require_fields(self) -> dict[str, tuple[int, ...]]:
        if not self.field_shapes:
            raise InputError("the model has no fields; fit it to a folder made by 'surrofem simulate --fields'.")
        return self.field_shapes

    def field_blocks(self, points: np.ndarray, only: str | None = None) -> Iterator[dict[str, np.ndarray]]:
        """Every field or `only` one, with its interval, (3, some points, ...), in blocks of bounded size."""
        shapes = {name: shape for name, shape in self.field_shapes.items() if only in (None, name)}
        step = min(BLOCK_ROWS, max(1, FIELD_VALUES // max(1, sum(map(math.prod, shapes.values())))))
        for rows in slices(len(points), step):
            block = {name: one.interval(points[rows]) for name, one in self.fields.items() if name in shapes}
            for predictor in self._reducing:
                block |= predictor.field_intervals(points[rows], shapes.keys() - block.keys())
            yield block

    @property
    def _reducing(self) -> list[FieldPredictor]:
        return [predictor for _, predictor in self.predictors if isinstance(predictor, FieldPredictor)]

    def values(self, points: np.ndarray, needed: Collection[str] | None = None) -> np.ndarray:
        """Predictions alone, (rows, responses). Those that are not `needed` may be NaN."""
        result = np.full((len(points), len(self.units)), np.nan)
        for names, predictor in self.predictors if len(points) else ():
            if needed is None or any(name in needed for name in names):
                result[:, self._columns(names)] = in_blocks(predictor.predict, points, BLOCK_ROWS)
        return self._bounded(result)

    def interval(self, points: np.ndarray) -> np.ndarray:
        """Predictions, and the low and high ends of a new run's 95 % interval, (3, rows, responses)."""
        result = np.empty((3, len(points), len(self.units)))
        for rows in slices(len(points), BLOCK_ROWS):
            for names, predictor in self.predictors:
                if (ends := predictor.interval(points[rows])) is None:
                    middle, half = predictor.predict(points[rows]), np.array([self.half_widths[one] for one in names])
                    ends = np.array([middle, middle - half, middle + half])
                result[:, rows, self._columns(names)] = ends
        return self._bounded(result)

    def _bounded(self, result: np.ndarray) -> np.ndarray:
        for column in self._columns(self.probabilities):
            result[..., column] = result[..., column].clip(0, 1)
        return result

    def remoteness(self, points: np.ndarray) -> np.ndarray:
        """(rows,): the distance from the data, as a ratio to the most that is not extrapolation."""
        return np.max([coverage.remoteness(points) for coverage in self.coverages], axis=0)

    def save(self, path: Path | str, force: bool = False) -> None:
        """Write a `.sfm` file, which `load_model` reads."""
        points = self.examples[:CHECK_POINTS].copy()
        numeric = [not factor.categorical for factor in self.space.values()]
        points[1:, numeric] = 0.618 * points[1:, numeric] + 0.382 * points[:-1, numeric]  # between the runs
        with threadpool_limits(1):
            content, arrays = pack({"model": self, "points": points, "expected": self.interval(points)})
        write_archive(Path(path), {"content": content}, arrays, force)

    def _columns(self, names: tuple[str, ...]) -> list[int]:
        return [self.responses.index(name) for name in names]


def load_model(path: Path | str) -> Surrogate:
    """Read a `.sfm` file, and check that it predicts what it did when it was written."""
    with read_archive(Path(path)) as (header, arrays):
        content = unpack(header["content"], arrays)
        model, expected = content["model"], content["expected"]
        if not isinstance(model, Surrogate) or not 0 < len(content["points"]) <= CHECK_POINTS:
            raise ValueError("no surrogate")
        # Rounding differs between machines, and a nearly singular model magnifies it, though not beside its interval.
        width = np.nan_to_num(expected[2] - expected[1])  # an imported model has no interval
        slack = np.nan_to_num(1e-6 * np.ptp(expected, axis=1, keepdims=True) + width / 100)
        if not np.isclose(model.interval(content["points"]), expected, rtol=1e-9, atol=slack, equal_nan=True).all():
            raise InputError("the model no longer gives the check predictions that it was saved with; fit it again.")
        model.remoteness(content["points"])
        return model


def fit(
    dataset: Dataset,
    learner: Learner,
    seed: int = DEFAULT_SEED,
    *,
    fields: Mapping[str, np.ndarray] | None = None,
    layout: FieldLayout | None = None,
    validate: bool = True,
    folds: int | None = None,
    predicted: Predictions | None = None,
    each: Map = map,
) -> Surrogate:
    """Fit each response to the rows that have it, and cross-validate, unless the held-out rows are already `predicted`.

    Without `validate` or `folds`, only models that need their held-out errors for an interval are cross-validated.
    """
    _refuse_clashes(dataset)
    sets = training_sets(dataset, learner.joint, fields, layout)
    predictors = []
    widths: dict[str, float] = {}
    with threadpool_limits(1):  # the last digits of a threaded factorisation depend on the number of cores
        for data in sets:
            predictor = learner.fit(data, random_stream(seed, "surrogate"))
            predictors.append((data.responses, predictor))
            if predictor.interval(data.points[:1]) is None:
                widths |= dict.fromkeys(data.responses, np.nan)
        if predicted is None:
            wanted = [data for data in sets if validate or folds or data.responses[0] in widths]
            predicted = held_out_of(learner, wanted, seed, folds, each)
        coverages = coverages_of(dataset, seed)
    points = max(sets, key=len).points
    examples = points[random_stream(seed, "examples").choice(len(points), min(len(points), MOST_EXAMPLES), False)]
    units, notes = dict(dataset.responses), (*dataset.notes, *dict.fromkeys(n for data in sets for n in data.notes))
    model = Surrogate(dataset.space, units, tuple(predictors), widths, coverages, examples, None, {}, notes)
    chances = (
        name for name in units if name.endswith("probability") and dataset.table[name].dropna().between(0, 1).all()
    )
    return scored(replace(model, probabilities=tuple(chances)), sets, predicted, seed)


def scored(model: Surrogate, sets: Sequence[Training], found: Predictions, seed: int) -> Surrogate:
    """`model` with the scores, and the intervals that it lacks, from these held-out predictions."""
    scores, widths, kept = [], dict[str, float](), dict[str, HeldOut]()
    for data in (data for data in sets if data.responses[0] in found):
        predicted = np.column_stack([found[name] for name in data.responses])
        scores.append(cv_scores(data, predicted))
        kept |= _sample_held_out(data, predicted, random_stream(seed, "held-out"))
        widths |= _half_widths(data, predicted) if data.responses[0] in model.half_widths else {}
    table = pd.concat(scores).loc[[name for name in model.units if name in kept]] if scores else None
    return replace(model, half_widths=widths, scores=table, held_out=kept)


def _refuse_clashes(dataset: Dataset) -> None:
    added = {"extrapolated", *(f"{response}_{suffix}" for response in dataset.responses for suffix in SUFFIXES)}
    if taken := added & {*dataset.space, *dataset.responses}:
        raise InputError(f"{dataset.source}: predictions go in a column named {min(taken)}; give yours another name.")


def _half_widths(data: Training, predicted: np.ndarray) -> dict[str, float]:
    errors = data.targets - predicted
    if np.isnan(errors).all():  # a single setting, of which nothing can be held out
        errors = data.targets - data.targets.mean(axis=0)
    return {name: half_width(column) for name, column in zip(data.responses, errors.T, strict=True)}


def _sample_held_out(data: Training, predicted: np.ndarray, rng: np.random.Generator) -> dict[str, HeldOut]:
    rows = np.flatnonzero(~np.isnan(predicted).any(axis=1))
    rows = np.sort(rng.choice(rows, min(len(rows), MOST_HELD_OUT), replace=False))
    holds = None if data.holds is None else data.holds[rows]
    return {name: HeldOut(data.targets[rows, at], predicted[rows, at], holds) for at, name in enumerate(data.responses)}
