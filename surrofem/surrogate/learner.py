"""The model interface: a `Learner` holds options, and fitting it gives a `Predictor`, which holds only data."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, ClassVar, Self

import numpy as np
import pandas as pd

from surrofem.core.factors import Space
from surrofem.core.fields import FieldLayout
from surrofem.core.schema import Section
from surrofem.surrogate.blocks import row_numbers

OptionGrid = Mapping[str, Sequence[Any]]


@dataclass(frozen=True, eq=False)
class Training:
    """Complete rows to learn from.

    `points` is (rows, factors) in real units, with a category's level given by its number. `targets` is
    (rows, responses) in real units. `fields` are (rows, ...), where the simulator offers them. `blocks` numbers each
    row's block if their shifts were taken out of `targets`.
    """

    space: Space
    responses: tuple[str, ...]
    points: np.ndarray
    targets: np.ndarray
    holds: np.ndarray | None = None
    fields: Mapping[str, np.ndarray] = field(default_factory=dict)
    layout: FieldLayout | None = None
    blocks: np.ndarray | None = None
    notes: tuple[str, ...] = ()

    def __len__(self) -> int:
        return len(self.points)

    @cached_property
    def settings(self) -> np.ndarray:
        """A number from 0 for each row, shared by replicates."""
        return row_numbers(self.points)

    def rows(self, which: np.ndarray) -> Self:
        holds = None if self.holds is None else self.holds[which]
        fields = {name: array[which] for name, array in self.fields.items()}
        blocks = None if self.blocks is None else pd.factorize(self.blocks[which])[0]
        points, targets = self.points[which], self.targets[which]
        return replace(self, points=points, targets=targets, holds=holds, fields=fields, blocks=blocks)

    def alone(self, response: str) -> Self:
        """One response, without the fields."""
        targets = self.targets[:, [self.responses.index(response)]]
        return replace(self, responses=(response,), targets=targets, fields={}, layout=None)


@dataclass(frozen=True, eq=False)
class Stored:
    """A frozen dataclass that a model file can hold, listed by its `kind` in `registry.STORED`.

    Its fields are arrays, JSON values, other `Stored` objects, or tuples and dictionaries of these. Their names and
    meanings are the file format, so they stay as they are; a new field needs a default.
    """


@dataclass(frozen=True, eq=False)
class Predictor(Stored):
    """A fitted model. It predicts with NumPy and SciPy alone, whichever library trained it."""

    def predict(self, points: np.ndarray) -> np.ndarray:
        """(rows, responses) in real units, for points as in `Training`. Callers send a few thousand rows at a time."""
        raise NotImplementedError

    def interval(self, points: np.ndarray) -> np.ndarray | None:
        """The prediction and the low and high ends of a new run's 95 % interval, (3, rows, responses).

        None if the model has no interval of its own, in which case its cross-validation errors give one.
        """
        return None

    def describe(self) -> str:
        """What was fitted, in a few words."""
        return ""


class Learner(Section):
    """A kind of model, with its options as fields. Listed by name in `registry.LEARNERS`."""

    joint: ClassVar[bool] = False  # learns several responses at once; otherwise `fit` gets one at a time
    grid: ClassVar[OptionGrid] = {}  # the options that tuning tries, unless told which

    def fit(self, data: Training, rng: np.random.Generator) -> Predictor:
        """Never fails on replicates, constant columns, a constant response or few rows."""
        raise NotImplementedError

    def fit_each(self, sets: Iterable[Training], rng: np.random.Generator) -> Iterator[Predictor]:
        """`fit` for each of several sets of like size, such as folds. A model may read ahead to fit them together."""
        return (self.fit(data, rng) for data in sets)
