"""The user's own model, made to answer as ours do: a function, an object with `predict`, or a table of predictions."""

import importlib.util
import inspect
import sys
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, redirect_stdout, suppress
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from surrofem.core.errors import InputError, suggest
from surrofem.core.factors import Space
from surrofem.core.reading.columns import numbers
from surrofem.surrogate.model import SUFFIXES
from surrofem.surrogate.training import column_if_any


def import_model(path: Path, name: str) -> Any:
    """The object called `name` in a Python file, which is run to get it."""
    spec = importlib.util.spec_from_file_location(path.stem, path)
    if not path.is_file() or spec is None or spec.loader is None:
        raise InputError(f"{path}: there is no such Python file.")
    module = importlib.util.module_from_spec(spec)
    sys.modules.setdefault(path.stem, module)
    if (folder := str(path.resolve().parent)) not in sys.path:
        sys.path.append(folder)  # for the modules beside it
    with _users_code(f"{path} cannot be imported"):
        spec.loader.exec_module(module)
    if not hasattr(module, name):
        raise InputError(f"{path} has no '{name}'; {suggest(name, (one for one in vars(module) if one[0] != '_'))}")
    return getattr(module, name)


def call_model(model: Any, points: pd.DataFrame) -> Any:
    """Give it the factors: as one data frame, or as an array each if it has parameters named after them."""
    function = getattr(model, "predict", model)
    if not callable(function):
        raise InputError(f"the model is a {type(model).__name__}; give a function, or an object with a predict method.")
    with _users_code("the model failed"):
        parameters: set[str] = set()
        with suppress(ValueError):  # compiled functions have no signature
            parameters = set(inspect.signature(function).parameters)
        if parameters >= set(points):
            return function(**{name: points[name].to_numpy() for name in points})
        return function(points[list(getattr(model, "feature_names_in_", points))].copy())


class OwnModel:
    """A model's answers for the rows of one table, as columns named after some of the `wanted` responses."""

    def __init__(self, answer: Any, rows: int, wanted: Sequence[str], source: str = "the model") -> None:
        if isinstance(answer, pd.Series) and answer.name in wanted:
            answer = answer.to_frame()
        named = isinstance(answer, pd.DataFrame | Mapping)
        with _users_code(f"{source} gave neither a table nor an array of numbers"):
            table = pd.DataFrame(answer if named else np.atleast_1d(np.asarray(answer, dtype=float)))
        if len(table) != rows:
            raise InputError(f"{source} gave {len(table):,} rows of predictions for {rows:,} runs.")
        if not named:
            if table.shape[1] != len(wanted):
                raise InputError(
                    f"{source} gave {table.shape[1]} unnamed values a run, for the responses {', '.join(wanted)}; "
                    "say which they are with --response, or return them by name."
                )
            table.columns = pd.Index(wanted)
        found = {f"{name}_{end}": column_if_any(table, f"{name}_{end}") for name in wanted for end in SUFFIXES}
        if not any(found[f"{name}_predicted"] for name in wanted):  # beside Y_predicted, a column Y is no prediction
            found |= {f"{name}_predicted": column_if_any(table, name) for name in wanted}
        self.responses = [name for name in wanted if found[f"{name}_predicted"]]
        if not self.responses:
            raise InputError(f"{source} predicts none of {', '.join(wanted)}; name a column Y or Y_predicted.")
        self._columns = {name: numbers(table[column], source) for name, column in found.items() if column}

    def predict(self, table: pd.DataFrame) -> pd.DataFrame:
        return table.assign(**self._columns)


def matched(predictions: pd.DataFrame, runs: pd.DataFrame, space: Space, source: str) -> pd.DataFrame:
    """The row of `predictions` for each run: by the factors' values if it has them, and else in the same order."""
    if not any(column_if_any(predictions, name) for name in space):
        return predictions
    given, needed = (setting_keys(table, space, source) for table in (predictions, runs))
    if given.equals(needed):
        return predictions
    first = ~given.duplicated()
    if (lacking := (places := given[first].get_indexer(needed)) < 0).any():
        point = ", ".join(f"{name}={value}" for name, value in runs[list(space)].iloc[lacking.argmax()].items())
        raise InputError(f"{source} has no prediction for {lacking.sum():,} of the runs, such as {point}.")
    return predictions[first].iloc[places]


def setting_keys(table: pd.DataFrame, space: Space, source: str = "the table") -> pd.Index:
    """A key for each row, shared by rows whose factors agree to a ten-millionth of their ranges."""
    points = space.select(table, source, bounded=False)
    for name in space.numeric:
        points[name] = np.round(points[name] / (np.ptp(space[name].bounds) or 1.0), 7) + 0.0
    return pd.Index(pd.util.hash_pandas_object(points, index=False))


@contextmanager
def _users_code(failure: str) -> Iterator[None]:
    """What it prints goes to stderr, which leaves stdout to the results."""
    try:
        with redirect_stdout(sys.stderr):
            yield
    except (Exception, SystemExit) as error:
        raise InputError(f"{failure}: {type(error).__name__}: {error}") from error
