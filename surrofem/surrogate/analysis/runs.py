"""The rows that have a response, in coded units."""

import itertools
import math
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd

from surrofem.core.dataset import Dataset
from surrofem.core.errors import InputError
from surrofem.core.factors import Factor, Space
from surrofem.core.terms import coded

AVERAGE = -1.0
"""In place of a category's level: all of its contrasts are zero, which gives the mean over its levels."""


@dataclass(frozen=True)
class CodedRuns:
    """`space` has the values that -1 and +1 stand for, and `tested` each factor's sorted values in real units."""

    table: pd.DataFrame
    space: Space
    tested: dict[str, np.ndarray]
    block: str | None
    composite: bool
    dataset: Dataset  # every row, with this response alone

    @cached_property
    def points(self) -> np.ndarray:
        """Coded, (rows, factors)."""
        return coded(self.table, self.space)

    @cached_property
    def middle(self) -> np.ndarray:
        """The coded point at the centre of the numeric factors, averaged over the categories."""
        return np.array([AVERAGE if factor.categorical else 0.0 for factor in self.space.values()])

    @cached_property
    def settings(self) -> np.ndarray:
        """A number for each row, which its replicates in the same block share."""
        return self.table.groupby([*self.space, *([self.block] if self.block else [])], sort=False).ngroup().to_numpy()

    @cached_property
    def centred(self) -> list[str]:
        """The factors that leave their two levels only in centre runs, and so all have the same square."""
        names = [name for name in self.space.numeric if len(self.tested[name]) == 3]
        if len(names) < 2:
            return []
        between = _between(self.table, self.tested, names)
        return names if (between == between[:, :1]).all() else []

    @property
    def centres(self) -> np.ndarray:
        """Which rows are the centre runs of the `centred` factors."""
        return np.asarray(_between(self.table, self.tested, self.centred).all(axis=1))

    @cached_property
    def imbalance(self) -> float:
        """By how many settings some pair of levels is more or less common than in an orthogonal array, which has 0.

        Replicates and centre runs do not count. Infinite if the factors have too many levels to form an array.
        """
        table = self.table[~self.centres] if self.centred else self.table
        levels = [pd.factorize(column)[0] for _, column in table[list(self.space)].drop_duplicates().items()]
        worst = 0.0
        for first, second in itertools.combinations(levels, 2):
            rows, columns = first.max() + 1, second.max() + 1
            if rows * columns > len(first) + 1:
                return math.inf
            counts = np.bincount(first * columns + second, minlength=rows * columns).reshape(rows, columns)
            worst = max(worst, np.abs(counts - np.outer(counts.sum(1), counts.sum(0)) / len(first)).max())
        return worst

    def real(self, points: np.ndarray) -> pd.DataFrame:
        """Coded points, (rows, factors), in real units."""
        columns = {}
        for values, (name, factor) in zip(points.T, self.space.items(), strict=True):
            if factor.categorical:
                columns[name] = factor.value(values.astype(int))
            else:
                low, high = factor.bounds
                columns[name] = low * (1 - values) / 2 + high * (1 + values) / 2
        return pd.DataFrame(columns)


def runs_with(dataset: Dataset, response: str) -> CodedRuns:
    """The rows in which `response` was measured, and the factors that vary among them."""
    table = dataset.table[dataset.table[response].notna()]
    if len(table) < 2:
        raise InputError(f"{response} has a value in {len(table)} of {len(dataset.table):,} rows; fill it in first.")
    if table[response].min() == table[response].max():
        raise InputError(f"{response} is {table[response].iloc[0]:g} in every row, so there is nothing to explain.")
    tested = {name: _values(table[name], factor) for name, factor in dataset.space.items()}
    tested = {name: values for name, values in tested.items() if len(values) > 1}
    if not tested:
        raise InputError(f"no factor varies among the rows that have {response}.")
    axial = _axial_factors(table, {name: tested[name] for name in dataset.space.numeric if name in tested})
    factors = {}
    for name, values in tested.items():
        unit, inset = dataset.space[name].unit, int(name in axial)
        if dataset.space[name].categorical:
            factors[name] = Factor(levels=tuple(values), unit=unit)
        else:
            factors[name] = Factor(low=float(values[inset]), high=float(values[-1 - inset]), unit=unit)
    block = dataset.block if dataset.block and table[dataset.block].nunique() > 1 else None
    alone = replace(dataset, responses={response: dataset.responses[response]})
    return CodedRuns(table, Space(factors), tested, block, bool(axial), alone)


def _values(column: pd.Series, factor: Factor) -> np.ndarray:
    if factor.categorical:
        present = set(column.unique())
        return np.array([level for level in factor.levels or () if level in present], dtype=object)
    return np.unique(column.to_numpy(dtype=float))


def _between(table: pd.DataFrame, tested: dict[str, np.ndarray], names: list[str]) -> np.ndarray:
    return table[names].to_numpy() == [tested[name][len(tested[name]) // 2] for name in names]


def _axial_factors(table: pd.DataFrame, numeric: dict[str, np.ndarray]) -> list[str]:
    """The five-level factors of a composite plan: each is at its extremes only while the others are at the centre."""
    names = [name for name, values in numeric.items() if len(values) == 5]
    if len(names) < 2:
        return []
    away = (~_between(table, numeric, names)).sum(axis=1)
    extreme = table[names].isin({name: numeric[name][[0, -1]] for name in names}).to_numpy().any(axis=1)
    return names if (away[extreme] == 1).all() else []
