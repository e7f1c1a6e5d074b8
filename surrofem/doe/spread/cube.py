"""The factors as a unit cube, with its constraints and the runs already made."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from surrofem.core.expression import Constraint
from surrofem.core.factors import Space


class Cube:
    """The factors as a unit cube, in which every step or level has a cell. `made` has the runs already made."""

    def __init__(self, space: Space, constraints: Sequence[Constraint], existing: pd.DataFrame | None) -> None:
        self.space, self.constraints = space, constraints
        self.tied = {name: at for at, name in enumerate(space) if any(name in one.names for one in constraints)}
        self.cells = np.array([factor.count or 0 for factor in space.values()], dtype=float)
        self.named = np.array([factor.categorical for factor in space.values()])
        self.made = np.empty((0, len(space))) if existing is None else self._unit(existing)
        self._made_keys = self._keys(self.made)

    def _unit(self, table: pd.DataFrame) -> np.ndarray:
        columns = []
        for name, factor in self.space.items():
            if factor.categorical:
                column = pd.Index(factor.levels).get_indexer(table[name])
            elif factor.levels is not None:
                column = np.interp(table[name].to_numpy(dtype=float), factor.levels, range(len(factor.levels)))
            else:
                low, high = factor.bounds
                column = (table[name].to_numpy(dtype=float) - low) / (factor.step or high - low)
            columns.append((column + 0.5) / factor.count if factor.count else column)
        return self.centred(np.column_stack(columns))

    def centred(self, unit: np.ndarray) -> np.ndarray:
        """The points with steps and levels at the centres of their cells."""
        return np.where(self.cells > 0, (np.floor(unit * self.cells) + 0.5) / np.maximum(self.cells, 1), unit)

    def _keys(self, unit: np.ndarray) -> pd.Series:
        return pd.util.hash_pandas_object(pd.DataFrame(np.rint(self.centred(unit) * 1e9).astype(np.int64)), index=False)

    def repeats(self, unit: np.ndarray) -> np.ndarray:
        return self._keys(unit).isin(self._made_keys).to_numpy() if len(self.made) else np.zeros(len(unit), dtype=bool)

    def shortfall(self, unit: np.ndarray) -> np.ndarray:
        """By how much each point breaks the constraints in all: 0 where it meets them."""
        values = {name: self.space[name].from_unit(unit[:, at]) for name, at in self.tied.items()}
        total = np.zeros(len(unit))
        with np.errstate(invalid="ignore"):
            for constraint in self.constraints:
                total += np.fmin(np.maximum(-constraint.margin(values), 0), 1e100)
        return total

    def apart(self, first: np.ndarray, second: np.ndarray) -> np.ndarray:
        """Squared distances, (first, second). Any two levels of a category are equally far apart."""
        from scipy.spatial.distance import cdist

        first, second, named = self.centred(first), self.centred(second), self.named
        squares = cdist(first[:, ~named], second[:, ~named], "sqeuclidean")
        return (
            squares + cdist(first[:, named], second[:, named], "hamming") * named.sum() / 4 if named.any() else squares
        )
