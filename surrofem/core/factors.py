"""Factors, and the space of points that they span."""

import math
from collections.abc import Iterator, Mapping
from contextlib import suppress
from typing import Any, Self

import numpy as np
import pandas as pd
from pydantic import Field, field_validator, model_validator

from surrofem.core.errors import InputError
from surrofem.core.names import RESERVED, fold
from surrofem.core.reading.columns import cell_error, checked_unit, find_column, numbers
from surrofem.core.schema import Section


class Factor(Section):
    """A range from `low` to `high`, optionally in steps from `low`, or a list of `levels` (numbers or names)."""

    low: float | None = Field(default=None, strict=True)
    high: float | None = Field(default=None, strict=True)
    step: float | None = Field(default=None, strict=True, gt=0)
    levels: tuple[Any, ...] | None = Field(default=None, min_length=1)
    sd: float | None = Field(default=None, strict=True, gt=0, exclude=True)  # no plan, store or model depends on it
    unit: str = ""

    @field_validator("levels")
    @classmethod
    def _sort_numeric_levels(cls, levels: tuple[Any, ...] | None) -> tuple[Any, ...] | None:
        if levels is None:
            return None
        named = all(isinstance(level, str) for level in levels)
        if not named and not all(type(level) in (int, float) and math.isfinite(level) for level in levels):
            raise InputError("levels are either all numbers or all names in quotes.")
        if len({fold(level) if named else level for level in levels}) < len(levels):
            raise InputError("a level is listed twice.")
        return levels if named else tuple(sorted(levels))

    @model_validator(mode="after")
    def _check_range(self) -> Self:
        if self.levels is not None:
            if (self.low, self.high, self.step) != (None, None, None):
                raise InputError("give either levels, or low and high, not both.")
        elif self.low is None or self.high is None:
            raise InputError("give low and high, or levels.")
        elif self.low >= self.high:
            raise InputError(f"low ({self.low:g}) must be less than high ({self.high:g}).")
        elif not math.isfinite(self.high - self.low):
            raise InputError("the range from low to high is too wide to compute with.")
        elif self.step is not None and self.step < (self.high - self.low) * 1e-12:
            raise InputError(f"step ({self.step:g}) is too fine for this range; leave it out for a continuous factor.")
        elif self.step is not None and self.step > (self.high - self.low) * (1 + 1e-9):
            raise InputError(f"step ({self.step:g}) is wider than the range from low to high.")
        if self.sd is not None and self.categorical:
            raise InputError("levels that are names cannot scatter; leave out sd.")
        return self

    @property
    def categorical(self) -> bool:
        """True when the levels are names, which have no order."""
        return self.levels is not None and isinstance(self.levels[0], str)

    @property
    def bounds(self) -> tuple[float, float]:
        """The least and greatest value of a numeric factor."""
        if self.levels is not None:
            return float(self.levels[0]), float(self.levels[-1])
        assert self.low is not None and self.high is not None
        return self.low, self.high

    @property
    def count(self) -> int | None:
        """How many values the factor can take; None if it is continuous."""
        if self.levels is not None:
            return len(self.levels)
        low, high = self.bounds
        return None if self.step is None else math.floor((high - low) / self.step + 1e-9) + 1

    @property
    def whole(self) -> bool:
        """True when the levels, or `low` and `step`, are whole numbers."""
        if self.levels is not None:
            return all(isinstance(level, int) for level in self.levels)
        return self.step is not None and self.step.is_integer() and self.bounds[0].is_integer()

    def value(self, index: np.ndarray) -> np.ndarray:
        """The values of a stepped or levelled factor by their numbers, 0 to `count` - 1."""
        if self.levels is not None:
            return np.array(self.levels, dtype=object if self.categorical else None)[index]
        assert self.step is not None
        low, high = self.bounds
        decimals = 13 - math.floor(math.log10(max(abs(low), abs(high))))  # 0.1 * 3 is 0.3 on a run sheet
        return np.clip(np.round(low + self.step * index, decimals), low, high)

    def from_unit(self, unit: np.ndarray) -> np.ndarray:
        """Map [0, 1] onto the factor, giving every step or level an equal share."""
        if self.count is not None:
            return self.value(np.clip(np.floor(unit * self.count), 0, self.count - 1).astype(np.int64))
        low, high = self.bounds
        return np.clip(low + unit * (high - low), low, high)


class Space(Mapping[str, Factor]):
    """The factors of a study by name, in the order of their columns."""

    def __init__(self, factors: Mapping[str, Factor]) -> None:
        for name in factors:
            if fold(name) in RESERVED:
                raise InputError(
                    f"factors.{name}: surrofem writes a column '{fold(name)}'; give the factor another name."
                )
        self._factors = dict(factors)

    def __getitem__(self, name: str) -> Factor:
        return self._factors[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self._factors)

    def __len__(self) -> int:
        return len(self._factors)

    @property
    def numeric(self) -> list[str]:
        """The names of the factors that arithmetic may use."""
        return [name for name, factor in self.items() if not factor.categorical]

    def from_unit(self, unit: np.ndarray) -> pd.DataFrame:
        """Points in real units from points of the unit cube, shaped (points, factors)."""
        columns = {name: factor.from_unit(unit[:, index]) for index, (name, factor) in enumerate(self.items())}
        return pd.DataFrame(columns, index=pd.RangeIndex(len(unit)), copy=False)

    def select(self, table: pd.DataFrame, source: str = "the table", bounded: bool = True) -> pd.DataFrame:
        """The factors' columns of `table`, indexed from 0. Each value must be a level, or a number inside the bounds.

        Measured values and points to predict at need not be `bounded`.
        """
        columns = {}
        for name, factor in self.items():
            column = table[find_column(table, name, source)]
            checked_unit(table, name, factor.unit, source)
            columns[name] = (
                _levels(factor, column, source) if factor.categorical else _values(factor, column, source, bounded)
            )
        return pd.DataFrame(columns, index=pd.RangeIndex(len(table)), copy=False)


def _levels(factor: Factor, column: pd.Series, source: str) -> np.ndarray:
    assert factor.levels is not None
    spelling: dict[object, str] = {}
    for level in factor.levels:
        with suppress(ValueError):  # a column of names such as 01 or 1.50 is read as numbers
            spelling[float(level)] = level
        spelling[fold(level)] = level
    codes, seen = pd.factorize(column)
    values = np.array([*(spelling.get(fold(one), spelling.get(one)) for one in seen), None], dtype=object)[codes]
    if (bad := pd.isna(values)).any():
        raise cell_error(column, int(bad.argmax()), source, f"and must be one of {', '.join(factor.levels)}")
    return values


def _values(factor: Factor, column: pd.Series, source: str, bounded: bool) -> np.ndarray:
    values, (low, high) = numbers(column, source), factor.bounds
    slack = 1e-12 * max(abs(low), abs(high)) if bounded else math.inf
    if not (good := (values >= low - slack) & (values <= high + slack)).all():
        allowed = f"a number from {low:g} to {high:g}" if bounded else "a number"
        raise cell_error(column, int(good.argmin()), source, f"and must be {allowed}")
    return values
