"""How well the residuals of a fit determine its factors. All is in the unit cube."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy import stats
from scipy.ndimage import uniform_filter1d

FINEST = 1e-5  # the least standard deviation of a residual, as a share of its column's size: solvers round their output
FALSE_ALARM = 0.002  # of each of the two tests for a pattern
_WIDEST = 3.0  # the standard deviation along a direction that the data do not see


def noise(residuals: np.ndarray, factors: int) -> float:
    """The standard deviation of one residual."""
    spare = len(residuals) - factors
    return max(float(np.sqrt(residuals @ residuals / spare)), FINEST) if spare > 0 else FINEST


def principal_axes(jacobian: np.ndarray, sd: float) -> tuple[np.ndarray, np.ndarray]:
    """The axes of the confidence ellipsoid as columns, and the standard deviation along each."""
    curvature, axes = np.linalg.eigh(jacobian.T @ jacobian / sd**2)
    return axes, (curvature.clip(0) + _WIDEST**-2) ** -0.5


def patterned(residuals: np.ndarray, jacobian: np.ndarray, series: Sequence[np.ndarray]) -> bool:
    """Whether neighbours in a series are too much alike for noise, or slow waves explain too much of it."""
    count, factors = jacobian.shape
    if count - factors < 4 or noise(residuals, factors) <= FINEST:
        return False
    pairs = np.concatenate([residuals[one[1:]] * residuals[one[:-1]] for one in series])
    if pairs.sum() > stats.norm.isf(FALSE_ALARM) * np.sqrt(pairs @ pairs):
        return True
    waves = [(one, order) for one in series for order in range(min(factors + 3, (len(one) + 2) // 3))][:200]
    basis = np.zeros((count, len(waves)))
    for column, (one, order) in enumerate(waves):
        basis[one, column] = np.cos(np.pi * order * (np.arange(len(one)) + 0.5) / len(one))
    level = np.full(count, noise(residuals, factors))  # of the noise, which may change along a series
    for one in (one for one in series if len(one) >= 20):
        jumps = np.diff(residuals[one], prepend=residuals[one[1]]) ** 2 / 2
        level[one] = np.sqrt(uniform_filter1d(jumps, len(one) // 3) + 0.1 * jumps.mean() + FINEST**2)
    both, residuals = np.hstack([jacobian, basis]) / level[:, None], residuals / level
    weights, _, rank, _ = np.linalg.lstsq(both, residuals, rcond=1e-9)
    if not factors < rank < count:
        return False
    left = np.sum((residuals - both @ weights) ** 2)
    explained = (residuals @ residuals - left) / (rank - factors)
    return bool(explained > stats.f.isf(FALSE_ALARM, rank - factors, count - rank) * left / (count - rank))


@dataclass(frozen=True)
class Spread:
    """Half widths of 95 % intervals, NaN if no measurement is spare, and the correlations of the estimates."""

    half_widths: np.ndarray
    correlation: np.ndarray


def spread(residuals: np.ndarray, jacobian: np.ndarray) -> Spread:
    """Student's intervals, or the sandwich estimate's (HC3) where uneven noise makes those wider."""
    count, factors = jacobian.shape
    sd = noise(residuals, factors)
    axes, lengths = principal_axes(jacobian, sd)
    covariance = (axes * lengths**2) @ axes.T
    influence = jacobian @ covariance / sd**2
    leverage = np.sum(influence * jacobian, axis=1).clip(max=0.75)
    variance = np.maximum(np.diag(covariance), (residuals / (1 - leverage)) ** 2 @ influence**2)
    scale = np.sqrt(np.diag(covariance))
    short = np.abs(residuals @ influence)  # of the least squares, as when a bound is in the way
    half_widths = stats.t.isf(0.025, count - factors) * np.sqrt(variance) + short
    return Spread(half_widths, covariance / np.outer(scale, scale))
