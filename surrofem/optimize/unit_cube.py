"""Settings as points of the unit cube, and how far apart they are."""

import numpy as np
import pandas as pd
from scipy.spatial.distance import cdist

from surrofem.core.factors import Space

GRID = 100_000  # steps of a continuous factor


class UnitCube:
    """Points are (rows, factors). Each step or level is the middle of its share of [0, 1]."""

    def __init__(self, space: Space) -> None:
        self.space = space
        self._counts = np.array([factor.count or 0 for factor in space.values()], dtype=float)
        self._named = np.array([factor.categorical for factor in space.values()])

    def of(self, table: pd.DataFrame) -> np.ndarray:
        """The points of a table in real units."""
        unit = np.empty((len(table), len(self.space)))
        for at, (name, factor) in enumerate(self.space.items()):
            if factor.categorical:
                place = pd.Index(factor.levels).get_indexer(table[name])
            elif factor.levels is not None:
                place = np.interp(table[name].to_numpy(float), factor.levels, np.arange(len(factor.levels)))
            else:
                low, high = factor.bounds
                place = (table[name].to_numpy(float) - low) / (factor.step or high - low)
            unit[:, at] = place if factor.count is None else (place + 0.5) / factor.count
        return unit

    def snapped(self, unit: np.ndarray) -> np.ndarray:
        """The nearest points that may be proposed."""
        unit, counts = unit.clip(0, 1), np.maximum(self._counts, 1)
        middles = (np.minimum(np.floor(unit * counts), counts - 1) + 0.5) / counts
        return np.where(self._counts > 0, middles, np.round(unit * GRID) / GRID)

    def apart(self, one: np.ndarray, other: np.ndarray) -> np.ndarray:
        """Distances, (rows of one, rows of other). Two names are as far apart as the ends of a range."""
        square = cdist(one[:, ~self._named], other[:, ~self._named], "sqeuclidean")
        for at in np.flatnonzero(self._named):
            square += one[:, at, None] != other[:, at]
        return np.sqrt(square)
