"""SHAP values of any model: an absent factor takes its value from each row of a background in turn."""

from collections.abc import Iterator

import numpy as np
from scipy.special import comb

from surrofem.surrogate.blocks import each_once
from surrofem.surrogate.explain.sobol import Values

BUDGET = 2**19  # predictions
_BATCH = 2**19  # cells of points in memory at once
_FEWEST_ORDERS, _MOST_ORDERS = 2, 8


def affordable_rows(factors: int, background: int) -> int:
    """How many rows can be explained within the budget."""
    return max(1, BUDGET // (background * min(2**factors, 2 * _FEWEST_ORDERS * (factors + 1))))


def shap_values(
    values: Values, points: np.ndarray, background: np.ndarray, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """Values (rows, factors, responses) and their standard errors, which are 0 if the budget covers every coalition.

    Either way, a row's values add up to its prediction less the background's mean prediction.
    """
    factors, pairs = points.shape[1], len(points) * len(background)
    if pairs * 2**factors <= BUDGET:
        exact = _enumerated(values, points, background)
        return exact, np.zeros_like(exact)
    orders = int(np.clip(BUDGET // (pairs * 2 * (factors + 1)), _FEWEST_ORDERS, _MOST_ORDERS))
    means, errors = [], []
    for point in points:
        gains = _sampled(values, point, np.repeat(background, orders, axis=0), rng)
        gains = gains.reshape(len(background), orders, factors, -1)
        means.append(gains.mean(axis=(0, 1)))
        errors.append(np.sqrt(gains.var(axis=1, ddof=1).mean(axis=0) / (orders * len(background))))
    return np.array(means), np.array(errors)


def _enumerated(values: Values, points: np.ndarray, background: np.ndarray) -> np.ndarray:
    factors = points.shape[1]
    present = (np.arange(2**factors)[:, None] >> np.arange(factors) & 1).astype(bool)
    size_weight = 1 / (factors * comb(factors - 1, np.arange(factors)))
    others = present.sum(axis=1, keepdims=True) - present
    weights = np.where(present, size_weight[others], -size_weight[others])
    worths = []
    for batch in _batches(len(points) * len(present), background.size):
        row, coalition = np.divmod(batch, len(present))
        mixed = np.where(present[coalition, None], points[row, None], background)
        worths.append(
            each_once(values, mixed.reshape(-1, factors)).reshape(len(batch), len(background), -1).mean(axis=1)
        )
    worth = np.concatenate(worths).reshape(len(points), len(present), -1)
    return weights.T @ (worth - worth[:, :1])


def _sampled(values: Values, point: np.ndarray, starts: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Each factor's gain (starts, factors, responses) on the way from a start to the point.

    It is the mean over a random order and its reverse, which is exact unless three or more factors interact.
    """
    factors, gains = len(point), []
    for batch in _batches(len(starts), 2 * factors * (factors + 1)):
        turn = rng.random((len(batch), factors)).argsort(axis=1)
        turns = np.stack([turn, factors - 1 - turn])
        mixed = np.where(turns[:, :, None] < np.arange(factors + 1)[:, None], point, starts[batch, None])
        walk = each_once(values, mixed.reshape(-1, factors)).reshape(2, len(batch), factors + 1, -1)
        gains.append(np.take_along_axis(np.diff(walk, axis=2), turns[..., None], axis=2).mean(axis=0))
    return np.concatenate(gains)


def _batches(count: int, cells_each: int) -> Iterator[np.ndarray]:
    size = max(1, _BATCH // cells_each)
    return (np.arange(start, min(start + size, count)) for start in range(0, count, size))
