"""From tables to the arrays that models learn from and predict at."""

from collections.abc import Mapping
from contextlib import suppress

import numpy as np
import pandas as pd

from surrofem.core.dataset import Dataset
from surrofem.core.errors import InputError
from surrofem.core.factors import Space
from surrofem.core.fields import FieldLayout
from surrofem.core.reading.columns import find_column
from surrofem.surrogate.block_effects import levelled
from surrofem.surrogate.learner import Training

MIN_ROWS = 3


def points_of(table: pd.DataFrame, space: Space, source: str = "the table") -> np.ndarray:
    """(rows, factors) in real units, with a category's level given by its number. Values may lie outside the bounds."""
    chosen = space.select(table, source, bounded=False)
    points = np.empty((len(table), len(space)))
    for index, (name, factor) in enumerate(space.items()):
        points[:, index] = pd.Index(factor.levels).get_indexer(chosen[name]) if factor.categorical else chosen[name]
    return points


def column_if_any(table: pd.DataFrame, name: str) -> str | None:
    with suppress(InputError):
        return find_column(table, name)
    return None


def table_of(points: np.ndarray, space: Space) -> pd.DataFrame:
    """The inverse of `points_of`."""
    pairs = zip(space.items(), points.T, strict=True)
    return pd.DataFrame({name: f.value(column.astype(int)) if f.categorical else column for (name, f), column in pairs})


def training_sets(
    dataset: Dataset, joint: bool, fields: Mapping[str, np.ndarray] | None = None, layout: FieldLayout | None = None
) -> list[Training]:
    """A set for each response, of the rows that have it. If `joint`, responses known in the same rows share a set.

    `fields` are row for row with the dataset's table.
    """
    if not dataset.space or not dataset.responses:
        raise InputError("a surrogate needs at least one factor and one response.")
    table = dataset.table
    points = points_of(table, dataset.space, dataset.source)
    holds = table["holds"].to_numpy(dtype=bool) if "holds" in table and "holds" not in dataset.responses else None
    groups: dict[object, list[str]] = {}
    for name in dataset.responses:
        known = table[name].notna().to_numpy()
        if known.sum() < MIN_ROWS:
            raise InputError(f"a surrogate needs {MIN_ROWS} rows with {name}, and {dataset.source} has {known.sum()}.")
        groups.setdefault(known.tobytes() if joint else name, []).append(name)
    sets = []
    for names in groups.values():
        targets = table[names].to_numpy(dtype=float, copy=True)
        whole = Training(dataset.space, tuple(names), points, targets, holds, fields or {}, layout)
        known = ~np.isnan(targets[:, 0])
        data = whole if known.all() else whole.rows(known)
        sets.append(levelled(data, table[dataset.block][known]) if dataset.block and not fields else data)
    return sets
