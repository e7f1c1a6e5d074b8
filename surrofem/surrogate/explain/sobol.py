"""Sobol indices: the shares of a response's variance, with factors independent and even over their ranges or levels."""

from collections.abc import Callable, Sequence

import numpy as np

from surrofem.core.factors import Space
from surrofem.surrogate.blocks import each_once

Values = Callable[[np.ndarray], np.ndarray]
"""Points (rows, factors) to predictions (rows, responses)."""

REPEATS = 8
_BUDGET = 2**17  # predictions


def spread_points(space: Space, unit: np.ndarray) -> np.ndarray:
    """Points as models take them, from points of the unit cube. Both are (rows, factors)."""
    columns = [
        np.floor(column * len(factor.levels or ())) if factor.categorical else factor.from_unit(column)
        for factor, column in zip(space.values(), unit.T, strict=True)
    ]
    return np.column_stack(columns).astype(float)


def sobol_indices(
    values: Values, space: Space, rng: np.random.Generator, quick: bool = False, margins: Sequence[int] = ()
) -> tuple[np.ndarray, np.ndarray]:
    """First-order and total indices (2, factors, responses), and their standard errors. 0 for a constant response.

    The errors come from independently scrambled sequences, since the points within one are not independent.
    Only points at which none of the responses numbered in `margins` is negative count, and only changes between them.
    """
    power = 7 + bool(margins) if quick else int(np.clip(np.log2(_BUDGET / REPEATS / (len(space) + 2)), 7, 11))
    repeats = [_variances(values, space, power, rng, list(margins)) for _ in range(REPEATS)]
    parts, whole = (np.array(one) for one in zip(*repeats, strict=True))
    variance = np.where(whole.any(axis=0), whole.mean(axis=0), np.inf)
    indices = parts.mean(axis=0) / variance
    residuals = (parts - indices * whole[:, None, None]) / variance
    return indices, residuals.std(axis=0, ddof=1) / np.sqrt(REPEATS)


def _variances(
    values: Values, space: Space, power: int, rng: np.random.Generator, margins: list[int]
) -> tuple[np.ndarray, np.ndarray]:
    """Saltelli's first-order and Jansen's total variances (2, factors, responses), and the whole (responses,)."""
    from scipy.stats import qmc

    unit = qmc.Sobol(2 * len(space), rng=rng).random_base2(power)
    first, second = (spread_points(space, half) for half in np.hsplit(unit, 2))
    points = np.array([first, second, *(np.where(own, second, first) for own in np.eye(len(space), dtype=bool))])
    found = each_once(values, points.reshape(-1, len(space))).reshape(*points.shape[:2], -1)
    at_first, at_second, mixed = found[0], found[1], found[2:]
    in_first, in_second, in_mixed = (
        np.asarray((one[..., margins] >= 0).all(axis=-1)) for one in (at_first, at_second, mixed)
    )
    both = np.concatenate([at_first[in_first], at_second[in_second]])
    if not len(both):
        return np.zeros((2, len(space), mixed.shape[2])), np.zeros(mixed.shape[2])
    changes, pairs = mixed - at_first, in_first & in_mixed
    parts = np.array(
        [_mean((at_second - both.mean(axis=0)) * changes, pairs & in_second), _mean(changes**2, pairs) / 2]
    )
    varies = np.ptp(both, axis=0) > 1e-13 * np.abs(both).max(axis=0)  # rounding is not variance
    return parts * varies, both.var(axis=0) * varies


def _mean(terms: np.ndarray, counted: np.ndarray) -> np.ndarray:
    """Of `terms` (factors, points, responses) over the `counted` (factors, points); 0 where there are none."""
    return terms.sum(axis=1, where=counted[..., None]) / np.maximum(counted.sum(axis=1, keepdims=True), 1)
