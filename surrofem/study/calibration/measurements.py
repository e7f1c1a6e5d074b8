"""A measured table, and the solver's values at its rows."""

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
import pandas as pd

from surrofem.core.errors import InputError
from surrofem.core.factors import Space
from surrofem.core.names import fold, split_unit
from surrofem.core.protocols import Outcome
from surrofem.core.reading.columns import find_column, is_numeric, numbers
from surrofem.core.tables import given_table
from surrofem.core.wording import count, some
from surrofem.study.file.study_file import StudyFile

_SLACK = 1e-5  # of a curve's length: by so much may rounding put a measurement past its end


class Measurements:
    """Columns that name factors are test conditions. Which others are outputs, only a run can tell: see `match`."""

    def __init__(self, file: StudyFile, table: Any, fixed: Mapping[str, Any]) -> None:
        self._table, self.source = given_table(table, "the table")
        space, held = file.space, {fold(name) for name in fixed}
        known = Space({name: space[name] for name in space if fold(name) in held})
        self.fixed = file.point(fixed, known if len(known) == len(held) else space) if held else {}
        self.units = {name: one.unit for name, one in (*space.items(), *file.responses.items())}
        self._columns = self._named(space)
        if both := [name for name in self._columns if name in self.fixed]:
            raise InputError(f"{both[0]} is given a value, and is a column of {self.source} too; leave one out.")
        self.free = Space({name: one for name, one in space.items() if name not in (*self._columns, *self.fixed)})
        if not self.free or not len(self._table):
            raise InputError(f"{self.source}: no {'row' if self.free else 'factor'} is left to calibrate with.")
        if stepped := [name for name, one in self.free.items() if one.count is not None]:
            raise InputError(f"only continuous factors can be calibrated; give a value, as in {stepped[0]}=VALUE.")
        self.rows = Space({name: space[name] for name in self._columns}).select(self._table, self.source)
        self.tests = self.rows.drop_duplicates() if self._columns else self.rows[:1]
        names = list(self.tests)
        self.test = self.rows.groupby(names, sort=False).ngroup().to_numpy() if names else np.zeros(len(self.rows), int)
        self.outputs: list[str] = []
        self.curves: list[str] = []
        self.abscissa: str | None = None
        self.notes: list[str] = []

    def _named(self, names: Iterable[str]) -> dict[str, str]:
        """The column of each name that has one."""
        found = {}
        for name in names:
            try:
                found[name] = column = find_column(self._table, name, self.source)
            except InputError as error:
                if "has no column" not in str(error):
                    raise
                continue
            unit = self._table.attrs.get("units", {}).get(column) or split_unit(str(column))[1]
            if unit and (own := self.units.get(name)) and fold(unit) != fold(own):
                raise InputError(f"{self.source}: {name} is in {unit}, and in the study in {own}; convert the column.")
            self.units[name] = unit or self.units.get(name, "")
        return found

    def match(self, outcome: Outcome, good: np.ndarray, factors: Iterable[str]) -> None:
        """Settle from the first runs, of which some are `good`, what each column is."""
        curves = {name: one[good] for name, one in outcome.fields.items() if np.prod(one.shape[2:]) == 1}
        values = [name for name in outcome.table if name not in (*factors, "holds", "status", "reason")]
        columns = self._named([*curves, *values])
        unused = [name for name in self._table if name not in (*columns.values(), *self._columns.values())]
        if not columns:
            raise InputError(
                f"{self.source}: head a column with one of the solver's outputs, {some([*curves, *values], 9)}."
            )
        for name, column in columns.items():
            self.rows[name] = numbers(self._table[column], self.source)
        self.curves = [name for name in columns if name in curves]
        if len(self.curves) > 1:
            self._choose_abscissa({name: curves[name].reshape(good.sum(), -1) for name in self.curves})
        elif self.curves:
            raise InputError(
                f"{self.source}: {self.curves[0]} is a curve, so the table needs its abscissa too, "
                "in a column that is named as another list of the solver's."
            )
        self.outputs = [name for name in columns if name != self.abscissa and self.rows[name].notna().any()]
        self.curves = [name for name in self.curves if name in self.outputs]
        for name in set(self.outputs) - set(self.curves) if self.curves else ():
            repeated = pd.DataFrame({"test": self.test, "value": self.rows[name]}).duplicated()
            self.rows.loc[repeated, name] = np.nan  # one measurement, copied down the rows of its curve
        if unused := [name for name in unused if is_numeric(self._table[name])]:
            self.notes.append(f"Not used, as they name no factor and no output: {some(unused, 6)}.")

    def _choose_abscissa(self, curves: Mapping[str, np.ndarray]) -> None:
        """Of the lists that run one way, that whose end differs least between runs."""
        ends = {}
        for name, runs in curves.items():
            lists = [run[np.isfinite(run)] for run in runs]
            if all(map(_one_way, lists)):
                last = np.array([one[-1] for one in lists])
                ends[name] = np.ptp(last) / np.mean([np.ptp(one) for one in lists])
        if not ends:
            raise InputError(f"none of {some(curves, 6)} only rises or only falls; add the time to table and solver.")
        self.abscissa = name = min(
            ends, key=lambda name: (round(ends[name], 6), list(self._table).index(self._named([name])[name]))
        )
        self._within(np.nanmin(curves[name]), np.nanmax(curves[name]))

    def _within(self, low: float, high: float) -> None:
        x, slack = self.rows[self.abscissa], _SLACK * (high - low)
        outside = ~x.between(low - slack, high + slack)
        span = f"the solver's {self.abscissa} runs from {low:g} to {high:g}"
        if outside.mean() > 0.5:
            raise InputError(f"{self.source}: most rows lie off the curve, as {span}; are the units the same?")
        if outside.any():
            self.notes.append(f"Left out {count(int(outside.sum()), 'row')} off the curve: {span}.")
            self.rows.loc[outside, [name for name in self.curves if name != self.abscissa]] = np.nan

    def solved(self, outcome: Outcome, first: int) -> np.ndarray:
        """The outputs at each row, (outputs, rows), from the run of each test from `first` on. NaN off a curve."""
        values = np.full((len(self.outputs), len(self.rows)), np.nan)
        for test in range(len(self.tests)):
            run, rows = first + test, self.test == test
            for index, name in enumerate(self.outputs):
                if name not in self.curves:
                    values[index, rows] = outcome.table[name].iloc[run] if name in outcome.table else np.nan
                elif name in outcome.fields and self.abscissa in outcome.fields:
                    x, y = (outcome.fields[one][run].ravel() for one in (self.abscissa, name))
                    values[index, rows] = _interpolated(self.rows[self.abscissa].to_numpy()[rows], x, y)
        return values

    def series(self, name: str) -> list[np.ndarray]:
        """The rows at which an output was measured, as runs of neighbours: along each curve, or by condition."""
        rows = self.rows[self.rows[name].notna()]
        if name not in self.curves:
            return [rows.sort_values(list(self.tests), kind="stable").index.to_numpy()] if len(rows) else []
        order = rows.sort_values(self.abscissa, kind="stable").index.to_numpy()
        return [order[self.test[order] == test] for test in np.unique(self.test[order])]


def _one_way(x: np.ndarray) -> bool:
    return len(x) > 1 and x[0] != x[-1] and bool((np.diff(x) * np.sign(x[-1] - x[0]) >= 0).all())


def _interpolated(at: np.ndarray, x: np.ndarray, y: np.ndarray) -> np.ndarray:
    x, y = x[np.isfinite(x)], y[np.isfinite(y)]
    if len(x) != len(y) or not _one_way(x):
        return np.full(len(at), np.nan)
    order, slack = np.argsort(x, kind="stable"), _SLACK * np.ptp(x)
    return np.where((at >= x.min() - slack) & (at <= x.max() + slack), np.interp(at, x[order], y[order]), np.nan)
