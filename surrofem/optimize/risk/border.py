"""A margin for runs that only say whether they passed: a Gaussian process of which they give the sign.

It is fitted by expectation propagation (Rasmussen and Williams, 2006, section 3.6), with all runs updated at once.
"""

import numpy as np
from scipy.linalg import cholesky, solve_triangular
from scipy.spatial.distance import cdist
from scipy.special import log_ndtr

from surrofem.optimize.risk.kriging import matern

# The size and length of what is not flat, in standard deviations, and the first run's margin as a share of its most.
SHAPES = ((0.3, 8.0, 1.0), (0.3, 8.0, 0.1), (2.0, 8.0, 1.0), (5.0, 8.0, 1.0))
DISTANCE = 3.0  # of a usual border from the set values
BLUR = 1e-5  # the variance of a run's margin, which lets equal points disagree
SWEEPS, DAMPING = 30, 0.5


class Border:
    """Of the `SHAPES`, it takes the one that best predicts each run from the others."""

    def __init__(self, points: np.ndarray, passing: np.ndarray) -> None:
        self._points, self._signs = points, np.where(passing, 1.0, -1.0)
        self._fit(max(SHAPES, key=self._fit))

    def _kernel(self, points: np.ndarray, others: np.ndarray) -> np.ndarray:
        size, length, _ = self._shape
        bumps = matern(cdist(points, others) * np.sqrt(5) / length)
        return DISTANCE**2 + points @ others.T / points.shape[1] + size**2 * bumps

    def _fit(self, shape: tuple[float, float, float]) -> float:
        """The log chance of the runs' signs. It leaves the model conditioned on this shape."""
        self._shape, signs = shape, self._signs
        prior, (precision, shift) = self._kernel(self._points, self._points), np.zeros((2, len(signs)))
        # Signs leave the scale open, and a normal posterior would then doubt even the first run. So its margin is set.
        depth = shape[2] * cdist(self._points[:1], self._points[signs != signs[0]]).min(initial=DISTANCE)
        for _ in range(SWEEPS):
            precision[0], shift[0] = 1 / BLUR, signs[0] * depth / BLUR
            root = np.sqrt(precision)
            factor = cholesky(np.eye(len(signs)) + root[:, None] * prior * root, lower=True)
            self._whiten = solve_triangular(factor, np.diag(root), lower=True)
            explained = self._whiten @ prior
            self._weights = shift - self._whiten.T @ (explained @ shift)
            variance = np.maximum(prior.diagonal() - (explained**2).sum(axis=0), 1e-12)
            spread = 1 / np.maximum(1 / variance - precision, 1e-6)  # this and `mean` are without the run itself
            mean = spread * (prior @ self._weights / variance - shift)
            score = signs * mean / (deviation := np.sqrt(spread + BLUR))
            hazard = np.exp(-(score**2) / 2 - log_ndtr(score)) / np.sqrt(2 * np.pi)
            narrowing = (hazard * (score + hazard)).clip(0, 1) / deviation**2
            wanted = narrowing / (1 - spread * narrowing)
            precision += DAMPING * (wanted - precision)
            shift += DAMPING * (wanted * mean + signs * hazard / deviation * (1 + wanted * spread) - shift)
        return float(log_ndtr(score[1:]).sum())

    def moments(self, points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        cross = self._kernel(points, self._points)
        explained = cross @ self._whiten.T
        prior = DISTANCE**2 + np.vecdot(points, points) / points.shape[1] + self._shape[0] ** 2
        return cross @ self._weights, np.sqrt(np.maximum(prior - np.vecdot(explained, explained), BLUR))

    def correlation(self, points: np.ndarray) -> np.ndarray:
        explained = self._kernel(points, self._points) @ self._whiten.T
        covariance = self._kernel(points, points) - explained @ explained.T + BLUR * np.eye(len(points))
        deviation = np.sqrt(covariance.diagonal())
        return covariance / np.outer(deviation, deviation)
