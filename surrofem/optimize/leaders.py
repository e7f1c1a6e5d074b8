"""The best few points of a search that differ from one another, kept in bounded memory."""

import numpy as np
import pandas as pd

from surrofem.core.factors import Space

SHOWN = 10
KEPT = 2 * SHOWN  # a late, better point may displace several that it is near to
SEPARATION = 0.1
MOST_WAITING = 20_000
FIRST = 64  # feasible points, whose median is an ordinary cost: a search starts with points spread widely
GOOD_OF_BEST, GOOD_OF_GAIN, TIE_OF_GAIN = 0.1, 0.25, 2e-3


def places_of(table: pd.DataFrame, space: Space) -> np.ndarray:
    """Each row's place, shaped (rows, factors): the share of a numeric factor's range, or a named level's number."""
    columns = []
    for name, factor in space.items():
        if factor.categorical:
            columns.append(pd.Index(factor.levels or ()).get_indexer(pd.Index(table[name])).astype(float))
        else:
            low, high = factor.bounds
            columns.append((table[name].to_numpy(dtype=float) - low) / (high - low or 1.0))
    return np.column_stack(columns)


class Leaders:
    """Takes the best point, then the best that is `separation` from all those taken in some factor, and so on.

    Batches wait and are sifted together, so that a small batch costs next to nothing.
    """

    def __init__(self, separation: float = SEPARATION) -> None:
        self._near = separation * (1 - 1e-9)
        self._batches: list[tuple[pd.DataFrame, int, np.ndarray, np.ndarray]] = []
        self._waiting = 0
        self._first = np.empty(0)

    def add(self, table: pd.DataFrame, places: np.ndarray, cost: np.ndarray) -> None:
        """`cost` is infinite in the rows that are not feasible."""
        self._batches.append((table, 0, places, cost))
        self._waiting += len(cost)
        if len(self._first) < FIRST:
            self._first = np.concatenate([self._first, cost[np.isfinite(cost)]])
        if self._waiting > MOST_WAITING:
            self._sift(KEPT)

    def best(self) -> tuple[list[pd.DataFrame], np.ndarray]:
        """The leaders' rows, best first, and their costs. Only good ones, unless they are a plain ranking."""
        self._sift(SHOWN)
        costs = np.array([cost[0] for *_, cost in self._batches])
        if self._near and len(costs):
            costs = costs[costs <= costs[0] + self._allowance(costs[0])]
        return [table.iloc[row : row + 1] for table, row, _, _ in self._batches[: len(costs)]], costs

    def _allowance(self, best: float) -> float:
        """How much worse a good point may be: little beside the best cost, and beside its gain on an ordinary one."""
        gain = float(np.median(self._first)) - best
        if abs(best) < TIE_OF_GAIN * gain / 20:  # a share of next to nothing, as of a target that is hit, says nothing
            return TIE_OF_GAIN * gain
        return min(GOOD_OF_BEST * abs(best), GOOD_OF_GAIN * gain)

    def _sift(self, count: int) -> None:
        if not self._batches:
            return
        tables, first_rows, place_blocks, cost_blocks = zip(*self._batches, strict=True)
        starts = np.cumsum([0, *map(len, cost_blocks)])
        places, cost = np.concatenate(place_blocks), np.concatenate(cost_blocks)
        columns, left = np.ascontiguousarray(places.T), cost.copy()
        self._batches, self._waiting = [], 0
        while len(self._batches) < count and np.isfinite(left[best := int(left.argmin())]):
            batch = np.searchsorted(starts, best, "right") - 1
            row = first_rows[batch] + best - starts[batch]
            self._batches.append((tables[batch], row, places[[best]], cost[[best]]))
            near = np.flatnonzero(np.abs(columns[0] - columns[0, best]) <= self._near)
            for column in columns[1:]:
                near = near[np.abs(column[near] - column[best]) <= self._near]
            left[near] = left[best] = np.inf
