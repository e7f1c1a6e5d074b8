"""The rows that an explanation is about, and those that it compares them with."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd

from surrofem.core.errors import InputError
from surrofem.core.reading.columns import numbers
from surrofem.surrogate.model import Surrogate
from surrofem.surrogate.training import column_if_any, points_of

_BACKGROUND = 64


@dataclass(frozen=True, eq=False)
class Rows:
    """`points` (rows, factors) and `measured` (rows, responses), NaN where unknown. Every sample holds `wanted`."""

    points: np.ndarray
    measured: np.ndarray
    wanted: int | None
    given: bool  # they come from the user's table

    @classmethod
    def of(cls, surrogate: Surrogate, table: pd.DataFrame | None, source: str, row: int | None) -> Self:
        """The table's rows, or else the model's examples. `row` counts from 1."""
        if table is None:
            if row is not None:
                raise InputError(f"give the table that has row {row}; the model does not keep its runs in order.")
            points = surrogate.examples
        elif not len(points := points_of(table, surrogate.space, source)):
            raise InputError(f"{source} has no rows to explain.")
        if row is not None and not 1 <= row <= len(points):
            raise InputError(f"there is no row {row}: {source} has rows 1 to {len(points):,}.")
        measured = np.full((len(points), len(surrogate.responses)), np.nan)
        if table is not None:
            for index, name in enumerate(surrogate.responses):
                if (column := column_if_any(table, name)) is not None:
                    measured[:, index] = numbers(table[column], source)
        return cls(points, measured, None if row is None else row - 1, table is not None)

    def sample(self, most: int, rng: np.random.Generator) -> np.ndarray:
        """The sorted indices of at most `most` rows."""
        taken = rng.choice(len(self.points), min(most, len(self.points)), replace=False)
        if self.wanted is not None and self.wanted not in taken:
            taken[0] = self.wanted
        return np.sort(taken)


def background_points(surrogate: Surrogate, rng: np.random.Generator) -> np.ndarray:
    """What SHAP compares with: some of the runs that the model learned from."""
    points = surrogate.examples
    return points[rng.choice(len(points), min(_BACKGROUND, len(points)), replace=False)]
