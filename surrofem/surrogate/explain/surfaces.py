"""A response over two factors, with the others held still."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from surrofem.core.errors import InputError, suggest
from surrofem.core.factors import Factor, Space
from surrofem.surrogate.model import Surrogate
from surrofem.surrogate.training import points_of, table_of

_GRID = 31
_MOST_RUNS = 500


@dataclass(frozen=True, eq=False)
class Surface:
    """`values` and `extrapolated` are (len(y), len(x)), and `runs` is (runs, 2). Categories go by their numbers."""

    response: str
    unit: str
    space: Space  # the two factors
    x: np.ndarray
    y: np.ndarray
    values: np.ndarray
    extrapolated: np.ndarray
    runs: np.ndarray
    held: Mapping[str, Any]


def surface(
    surrogate: Surrogate, response: str, factors: Sequence[str], at: Mapping[str, Any] | None = None
) -> Surface:
    """`response` over two `factors`. The others are as in `at`, or else as in the most central run."""
    space, names = surrogate.space, list(surrogate.space)
    if response not in surrogate.responses:
        raise InputError(f"the model has no response '{response}'; {suggest(response, surrogate.responses)}")
    for name in (*factors, *(at or ())):
        if name not in space:
            raise InputError(f"the model has no factor '{name}'; {suggest(name, space)}")
    if len(factors) != 2 or factors[0] == factors[1]:
        raise InputError("a surface needs two different factors.")
    point = _central(surrogate) | dict(at or {})
    held = {name: point[name] for name in names if name not in factors}
    x, y = (_along(space[name]) for name in factors)
    pair = Space({name: space[name] for name in factors})
    columns = [names.index(name) for name in factors]
    grid = points_of(pd.DataFrame([point]), space, "the point to hold").repeat(len(x) * len(y), axis=0)
    grid[:, columns] = np.stack(np.meshgrid(x, y), axis=-1).reshape(-1, 2)
    values = surrogate.values(grid)[:, surrogate.responses.index(response)].reshape(len(y), len(x))
    outside = surrogate.remoteness(grid).reshape(values.shape) > 1
    runs = surrogate.examples[:_MOST_RUNS, columns]
    return Surface(response, surrogate.units.get(response, ""), pair, x, y, values, outside, runs, held)


def _along(factor: Factor) -> np.ndarray:
    if factor.categorical:
        return np.arange(len(factor.levels or ()), dtype=float)
    return np.unique(np.linspace(*factor.bounds, _GRID))


def _central(surrogate: Surrogate) -> dict[str, Any]:
    runs = surrogate.examples
    offsets = (runs - runs.mean(axis=0)) / np.where(np.ptp(runs, axis=0) > 0, np.ptp(runs, axis=0), 1)
    return table_of(runs[[(offsets**2).sum(axis=1).argmin()]], surrogate.space).to_dict("records")[0]
