"""A measured table, and the solver's values at its rows."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from surrofem.core.errors import InputError
from surrofem.core.factors import Space
from surrofem.core.names import fold
from surrofem.core.protocols import Outcome
from surrofem.core.reading.columns import checked_unit, find_column, is_numeric, numbers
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
        self.units = {one.reduction.field: one.unit for one in file.responses.values() if one.reduction and one.unit}
        self.units |= {name: one.unit for name, one in space.items()}
        self.units |= {name: one.unit for name, one in file.responses.items()}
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

    def needs_fields(self, responses: Iterable[str]) -> bool:
        """Whether a column is a curve or, before the first run, may be one."""
        if self.outputs:
            return bool(self.curves)
        known = (*self._columns.values(), *self._named(responses).values())
        return any(name not in known and is_numeric(self._table[name]) for name in self._table)

    def _named(self, names: Iterable[str]) -> dict[str, str]:
        """The column of each name that has one."""
        found = {}
        for name in names:
            try:
                found[name] = find_column(self._table, name, self.source)
            except InputError as error:
                if "has no column" not in str(error):
                    raise
                continue
            declared = self.units.get(name, "")
            self.units[name] = checked_unit(self._table, name, declared, self.source, strict=True) or declared
        return found

    def match(self, tested: Sequence[tuple[int, Outcome]], factors: Iterable[str]) -> None:
        """Settle from the first good runs, each with its test's number, what each column is."""
        runs = [run for _, run in tested]
        curves = [name for name, one in runs[0].fields.items() if np.prod(one.shape[2:]) == 1]
        values = [name for name in runs[0].table if name not in (*factors, "holds", "status", "reason")]
        columns = self._named([*curves, *values])
        taken = (*columns.values(), *self._columns.values())
        unused = [name for name in self._table if name not in taken and is_numeric(self._table[name])]
        for name, column in sorted(columns.items(), key=lambda pair: list(self._table).index(pair[1])):
            self.rows[name] = numbers(self._table[column], self.source)
        self.curves = [name for name in self.rows if name in columns and name in curves]
        if self.curves:
            self._choose_abscissa(runs, [test for test, _ in tested], unused)
            self.curves = [name for name in self.curves if name != self.abscissa]
            self._leave_out_ends(tested)
        self.outputs = [name for name in columns if name != self.abscissa and self.rows[name].notna().any()]
        if not self.outputs:
            raise InputError(f"{self.source}: no column of numbers is named as an output: {some(curves + values, 9)}.")
        self.curves = [name for name in self.curves if name in self.outputs]
        for name in set(self.outputs) - set(self.curves) if self.curves else ():
            repeated = pd.DataFrame({"test": self.test, "value": self.rows[name]}).duplicated()
            self.rows.loc[repeated, name] = np.nan  # one measurement, copied down the rows of its curve
        if unused := [name for name in unused if name != self.abscissa]:
            self.notes.append(f"Not used, as they name no factor and no output: {some(unused, 6)}.")

    def _choose_abscissa(self, runs: Sequence[Outcome], tests: list[int], unused: list[str]) -> None:
        """The column that lies along the curves' own axis, or else the curve whose end differs least between runs."""
        own = [_axis(run, name) for run in runs for name in self.curves]
        if all(map(len, own)):
            low, high = min(map(np.min, own)), max(map(np.max, own))
            spare = {name: numbers(self._table[name], self.source) for name in unused}
            along = [name for name, x in spare.items() if np.mean((x >= low) & (x <= high)) >= 0.5]
            if len(along) == 1 and (np.diff(spare[along[0]]) == 1).mean() > 0.5:  # it may only count the rows
                along += [name for name, x in spare.items() if name not in along and (np.diff(x) > 0).mean() > 0.9]
            if len(along) > 1:
                raise InputError(f"{self.source}: {some(along, 6)} could each be the abscissa; keep one.")
            if along := along or list(spare)[: len(self.curves) == 1]:
                self.abscissa, self.rows[along[0]] = along[0], spare[along[0]]
                self.notes.append(f"The column {along[0]} is taken for the curves' axis.")
                return
        ends = {}
        for name in self.curves:
            lists = [_abscissae(run, name, other) for run in runs for other in self.curves if other != name]
            if lists and all(map(_one_way, lists)):
                last = pd.Series([one[-1] for one in lists]).groupby(np.repeat(tests, len(self.curves) - 1))
                change = (last.max() - last.min()).max() / np.mean([np.ptp(one) for one in lists])
                steady = abs(np.sign(self.rows[name].diff()).mean())  # of two alike, that measured with less noise
                ends[name] = round(change, 6), -steady
        if not ends:
            raise InputError(
                f"{self.source}: the curve {self.curves[-1]} needs its abscissa: a column with its axis, or one named "
                "as another list of the solver's, which only rises or only falls."
            )
        self.abscissa = min(ends, key=lambda name: ends[name])

    def _leave_out_ends(self, runs: Sequence[tuple[int, Outcome]]) -> None:
        """Drop the rows that one of their test's runs does not reach, such as those before the first increment."""
        x, span = self.rows[self.abscissa].to_numpy(), ""
        outside = np.isnan(x)
        for test, run in runs:
            for own in filter(len, (_abscissae(run, str(self.abscissa), name) for name in self.curves)):
                if (off := (self.test == test) & np.isnan(_interpolated(x, own, own))).any() and _one_way(own):
                    outside, span = outside | off, f"the solver's {self.abscissa} runs from {own[0]:g} to {own[-1]:g}"
        if span and outside.mean() > 0.5:
            raise InputError(f"{self.source}: most rows lie off the curve, as {span}; are the units the same?")
        if lost := int(self.rows.loc[outside, self.curves].notna().any(axis=1).sum()):
            self.notes.append(f"Left out {count(lost, 'row')}: {span or f'{self.abscissa} is empty'}.")
            self.rows.loc[outside, self.curves] = np.nan

    def solved(self, runs: Sequence[Outcome]) -> np.ndarray:
        """The outputs at each row, (outputs, rows), from one run for each test. NaN off a curve."""
        values = np.full((len(self.outputs), len(self.rows)), np.nan)
        for test, run in enumerate(runs):
            rows = self.test == test
            for index, name in enumerate(self.outputs):
                if name not in self.curves:
                    values[index, rows] = run.table[name].iloc[0] if name in run.table else np.nan
                else:
                    at, x = self.rows[self.abscissa].to_numpy()[rows], _abscissae(run, str(self.abscissa), name)
                    values[index, rows] = _interpolated(at, x, _list(run, name))
        return values

    def series(self, name: str) -> list[np.ndarray]:
        """The rows at which an output was measured, as runs of neighbours: along each curve, or by condition."""
        rows = self.rows[self.rows[name].notna()]
        if name not in self.curves:
            return [rows.sort_values(list(self.tests), kind="stable").index.to_numpy()] if len(rows) else []
        order = rows.sort_values(self.abscissa, kind="stable").index.to_numpy()
        return [order[self.test[order] == test] for test in np.unique(self.test[order])]


def _list(run: Outcome, name: str) -> np.ndarray:
    values = np.ravel(run.fields.get(name, ()))
    return values[np.isfinite(values)]


def _axis(run: Outcome, name: str) -> np.ndarray:
    return np.asarray(run.layout.axes.get(name, ()) if run.layout else ())


def _abscissae(run: Outcome, abscissa: str, curve: str) -> np.ndarray:
    """Of a curve's points: the list `abscissa` if that has the same steps, or else its own axis if that can be it."""
    own, listed = _axis(run, curve), _list(run, abscissa)
    if abscissa not in run.fields:
        return own
    if np.array_equal(own, _axis(run, abscissa)):
        return listed
    return own if len(own) == len(listed) and np.allclose(own, np.sort(listed), atol=0) else np.empty(0)


def _one_way(x: np.ndarray) -> bool:
    return len(x) > 1 and x[0] != x[-1] and bool((np.diff(x) * np.sign(x[-1] - x[0]) >= 0).all())


def _interpolated(at: np.ndarray, x: np.ndarray, y: np.ndarray) -> np.ndarray:
    if len(x) != len(y) or not _one_way(x):
        return np.full(len(at), np.nan)
    order, slack = np.argsort(x, kind="stable"), _SLACK * np.ptp(x)
    return np.where((at >= x.min() - slack) & (at <= x.max() + slack), np.interp(at, x[order], y[order]), np.nan)
