"""Tuning, as a learner around a learner: whatever cross-validates it repeats the choice inside each fold."""

import itertools
import math
from collections.abc import Callable, Mapping
from typing import Any, ClassVar, Self, TypeAlias

import numpy as np
import pandas as pd
from pydantic import PrivateAttr, model_validator

from surrofem.core.errors import InputError
from surrofem.core.factors import Factor, Space
from surrofem.core.protocols import Evaluate
from surrofem.core.schema import Section, parse
from surrofem.surrogate.learner import Learner, Predictor, Training
from surrofem.surrogate.scoring.crossvalidation import deal, fold_count, predict_folds
from surrofem.surrogate.scoring.metrics import counting_rows

GRID_POINTS = 5  # along a range
MOST_CANDIDATES = 10_000

Tuner: TypeAlias = Callable[[Evaluate, Space, int], Mapping[str, Any]]
"""Given a function, a space and a seed, returns the point whose column "error" is least."""


class Range(Section):
    """An option's range. A search sees a logarithmic one as its base-10 logarithm."""

    low: float
    high: float
    log: bool = False
    whole: bool = False

    @model_validator(mode="after")
    def _check(self) -> Self:
        if self.low >= self.high or (self.log and self.low <= 0):
            raise InputError("low must be less than high, and above 0 in a logarithmic range.")
        return self

    @property
    def factor(self) -> Factor:
        if self.log:
            return Factor(low=math.log10(self.low), high=math.log10(self.high))
        return Factor(low=self.low, high=self.high, step=1.0 if self.whole else None)

    def value(self, searched: float) -> float:
        value = min(max(float(f"{10**searched if self.log else searched:.12g}"), self.low), self.high)
        return round(value) if self.whole else value


class Choices:
    """An option's listed values. A search sees numbers as they are, and anything else by its printed name."""

    def __init__(self, values: list[Any]) -> None:
        numeric = all(type(value) in (int, float) for value in values)
        self._values = {value if numeric else str(value): value for value in values}
        self.factor = Factor(levels=tuple(self._values))

    def value(self, searched: Any) -> Any:
        return self._values[searched]


def grid_search(evaluate: Evaluate, space: Space, seed: int) -> dict[str, Any]:
    """Try every combination of the levels, and of `GRID_POINTS` values along each range."""
    even = np.linspace(0, 1, GRID_POINTS)
    axes = [factor.levels or np.unique(factor.from_unit(even)) for factor in space.values()]
    if (count := math.prod(map(len, axes))) > MOST_CANDIDATES:
        raise InputError(f"tune: the grid has {count:,} combinations, and the limit is {MOST_CANDIDATES:,}.")
    table = evaluate(pd.DataFrame(itertools.product(*axes), columns=list(space)))
    return table[list(space)].to_dict("records")[int(np.argmin(table["error"]))]


class Tuned(Learner):
    """Chooses the options of `base` by cross-validating on the rows that it is given, then fits on them all."""

    base: Learner
    ranges: dict[str, Any]  # a `Range` or `Choices` for each option
    search: Any
    _chosen: dict[tuple[str, ...], tuple[int, dict[str, Any]]] = PrivateAttr(default_factory=dict)

    @property
    def chosen(self) -> dict[tuple[str, ...], dict[str, Any]]:
        """By responses, the options of the fit that had the most rows."""
        return {responses: options for responses, (_, options) in self._chosen.items()}

    def fit(self, data: Training, rng: np.random.Generator) -> Predictor:
        fold, seed = deal(data.settings, fold_count(data), rng), int(rng.integers(2**31))
        errors: dict[str, float] = {}

        def error(point: Mapping[str, Any]) -> float:
            if (key := repr(options := self._options(point))) not in errors:
                predicted = predict_folds(varied(self.base, options), data, fold, np.random.default_rng(seed))
                errors[key] = _relative_error(data, predicted)
            return errors[key]

        def evaluate(points: pd.DataFrame) -> pd.DataFrame:
            return points.assign(error=[error(point) for point in points.to_dict("records")])

        space = Space({name: one.factor for name, one in self.ranges.items()})
        best = self._options(self.search(evaluate, space, seed))
        if len(data) > self._chosen.get(data.responses, (0, {}))[0]:
            self._chosen[data.responses] = len(data), best
        return varied(self.base, best).fit(data, rng)

    def _options(self, point: Mapping[str, Any]) -> dict[str, Any]:
        return {name: one.value(point[name]) for name, one in self.ranges.items()}


class JointlyTuned(Tuned):
    joint: ClassVar[bool] = True


def tuned(base: Learner, options: Mapping[str, Any] | None = None, search: Tuner | None = None) -> Tuned:
    """`options` has a list of values or a `Range`'s keys for each. By default: the model's grid, less what was set."""
    options = options or {name: values for name, values in base.grid.items() if name not in base.model_fields_set}
    if not options:
        raise InputError("tune: this model has no usual options left to tune; list the values to try, or leave it out.")
    ranges: dict[str, Range | Choices] = {}
    for name, values in options.items():
        if isinstance(values, Mapping | Range):
            ranges[name] = one = parse(Range, values, f"tune.{name}")
            trials = [one.value(searched) for searched in one.factor.from_unit(np.array([0, 0.37, 1]))]
        elif isinstance(values, list | tuple | range | np.ndarray) and len(values):
            trials = values.tolist() if isinstance(values, np.ndarray) else list(values)
            ranges[name] = Choices(trials)
        else:
            raise InputError(f"tune.{name}: give a list of values, or a range with low and high, not {values!r}.")
        for value in trials:
            varied(base, {name: value})
    return (JointlyTuned if base.joint else Tuned)(base=base, ranges=ranges, search=search or grid_search)


def varied(base: Learner, options: Mapping[str, Any]) -> Learner:
    return parse(type(base), {name: getattr(base, name) for name in base.model_fields_set} | dict(options), "tune")


def _relative_error(data: Training, predicted: np.ndarray) -> float:
    """RMS error as a share of each response's spread, averaged over the responses."""
    errors = []
    for actual, guess in zip(data.targets.T, predicted.T, strict=True):
        if (rows := counting_rows(actual, data.holds) & ~np.isnan(guess)).any():
            errors.append(np.sqrt(np.mean((guess - actual)[rows] ** 2)) / (actual[rows].std() or 1.0))
    return float(np.mean(errors)) if errors else 0.0
