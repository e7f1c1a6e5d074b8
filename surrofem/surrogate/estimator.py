"""Any model as a scikit-learn estimator, for pipelines, searches and cross-validation."""

from collections.abc import Mapping
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.utils import Tags, check_array, check_consistent_length
from sklearn.utils.validation import check_is_fitted, validate_data

from surrofem.core.dataset import MOST_LEVELS, Dataset
from surrofem.core.errors import InputError
from surrofem.core.factors import Factor, Space
from surrofem.core.protocols import DEFAULT_SEED
from surrofem.core.reading.columns import is_numeric, labels, numbers
from surrofem.surrogate.model import fit
from surrofem.surrogate.registry import make_learner
from surrofem.surrogate.training import MIN_ROWS, points_of


class Regressor(RegressorMixin, BaseEstimator):
    """The named `model` with its `options`. Once fitted, `surrogate_` has the intervals and can be saved.

    `X` is an array, or a data frame whose columns of text are categories. `y` is (rows,) or (rows, responses).
    """

    def __init__(self, model: str = "auto", options: Mapping[str, Any] | None = None, seed: int = DEFAULT_SEED) -> None:
        self.model = model
        self.options = options
        self.seed = seed

    def fit(self, X: Any, y: Any) -> Self:
        learner = make_learner(self.model, self.options)
        validate_data(self, X, y, skip_check_array=True)
        table = X.rename(columns=str) if isinstance(X, pd.DataFrame) else self._numbers(X, MIN_ROWS)
        targets = check_array(y, ensure_2d=False, dtype=float, input_name="y", estimator=self)
        check_consistent_length(table, targets)
        self.n_features_in_, self._flat = table.shape[1], targets.ndim == 1
        targets = targets.reshape(len(targets), -1)
        names = _response_names(y, targets.shape[1], table.columns)
        space = Space({name: _factor(column) for name, column in table.items()})
        table = space.select(table, "X", bounded=False).join(pd.DataFrame(targets, columns=names))
        dataset = Dataset(table, space, dict.fromkeys(names, ""), source="X")
        self.surrogate_ = fit(dataset, learner, self.seed, validate=False)
        return self

    def predict(self, X: Any) -> np.ndarray:
        """Shaped as `y` was. A data frame's columns are found by name, if they had names in `fit`."""
        check_is_fitted(self)
        space = self.surrogate_.space
        if not (isinstance(X, pd.DataFrame) and hasattr(self, "feature_names_in_")):
            named = isinstance(X, pd.DataFrame) or len(space.numeric) < len(space)
            table = pd.DataFrame(X) if named else self._numbers(X, 1)
            validate_data(self, table.set_axis(range(table.shape[1]), axis=1), reset=False, skip_check_array=True)
            X = table.set_axis(list(space), axis=1)
        values = self.surrogate_.values(points_of(X, space, "X"))
        return values[:, 0] if self._flat else values

    def _numbers(self, X: Any, least_rows: int) -> pd.DataFrame:
        array = check_array(X, dtype=float, ensure_min_samples=least_rows, input_name="X", estimator=self)
        return pd.DataFrame(array).add_prefix("x")

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.multi_output = True
        return tags


def _response_names(y: Any, count: int, taken: pd.Index) -> list[str]:
    given = y.columns if isinstance(y, pd.DataFrame) else [getattr(y, "name", None)]
    if len(names := [name for name in dict.fromkeys(given) if isinstance(name, str) and name not in taken]) == count:
        return names
    names = ["y"] if count == 1 else [f"y{number}" for number in range(count)]
    while taken.isin(names).any():
        names = [f"{name}_" for name in names]
    return names


def _factor(column: pd.Series) -> Factor:
    """Unlike a whole table, a fold may well have a constant column."""
    if is_numeric(column) and not isinstance(column.dtype, pd.CategoricalDtype):
        values = np.nan_to_num(numbers(column, "X"))  # an empty cell is refused, by its row, on selection
        low, high = float(values.min()), float(values.max())
        return Factor(low=low, high=high) if low < high else Factor(levels=(low,))
    if not 0 < len(levels := sorted(labels(column).dropna().unique())) <= MOST_LEVELS:
        raise InputError(f"X: {column.name} has {len(levels):,} levels, and may have 1 to {MOST_LEVELS}.")
    return Factor(levels=tuple(levels))
