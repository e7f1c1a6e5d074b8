"""Local models of a margin, refitted after every run.

The surrogates' Gaussian processes do not serve here. They start each fit afresh, which takes ten times as long, they
may take a solver's small variations for noise, and they give no correlation between the errors at two points.
"""

import numpy as np
from scipy.linalg import cholesky, solve_triangular
from scipy.optimize import minimize
from scipy.spatial.distance import cdist

NUGGET = 1e-10
USUAL_LENGTH = 8.0  # standard deviations
USUAL_BEND = 1e-5
TREND = 0.02  # the variance of each slope, beside 1 for the constant and for the rest


def matern(distance: np.ndarray) -> np.ndarray:
    """Of smoothness 5/2, for distances that are already multiplied by the root of 5."""
    return (1 + distance * (1 + distance / 3)) * np.exp(-distance)


class Kriging:
    """A trend with slopes and bends, and a Matern process.

    The `parameters` are the most probable logarithms of the length along each input, and of the bends' variance.
    """

    def __init__(self, points: np.ndarray, values: np.ndarray, start: np.ndarray | None = None) -> None:
        self._points, self._mean = points, values.mean()
        self._scale = values.std() or 1e-9 * abs(self._mean) or 1.0
        self._values, size = (values - self._mean) / self._scale, points.shape[1]
        self._squares = 5 * (points[:, None] - points) ** 2
        self._trend = 1 + TREND * points @ points.T + NUGGET * np.eye(len(points))
        self._bends = points**2 @ (points**2).T
        start = np.log([*[USUAL_LENGTH] * size, USUAL_BEND]) if start is None else start
        options = {"maxiter": 15, "ftol": 1e-4}
        bounds = [*[(-1.5, 6)] * size, (-25, -2)]
        self.parameters = minimize(self._loss, start, jac=True, bounds=bounds, options=options).x
        self._loss(self.parameters)

    def _loss(self, parameters: np.ndarray) -> tuple[float, np.ndarray]:
        """The negative log posterior and its gradient. It leaves the model conditioned on these parameters."""
        lengths, self._bend = parameters[:-1], np.exp(parameters[-1])
        count, rates = len(self._values), np.exp(-2 * lengths)
        distance = np.sqrt(self._squares @ rates)
        factor = cholesky(matern(distance) + self._trend + self._bend * self._bends, lower=True)
        self._whiten = solve_triangular(factor, np.eye(count), lower=True)
        inverse = self._whiten.T @ self._whiten
        self._weights = self._whiten.T @ (white := self._whiten @ self._values)
        self._variance = (white @ white + 1e-12) / count
        pull = inverse - np.outer(self._weights, self._weights) / self._variance
        slope, bent = pull * (1 + distance) * np.exp(-distance), (parameters[-1] - np.log(USUAL_BEND)) / 3
        level, apart = lengths.mean() - np.log(USUAL_LENGTH), lengths - lengths.mean()
        loss = count / 2 * np.log(self._variance) + np.log(factor.diagonal()).sum() + (level**2 + apart @ apart) / 2
        gradient = np.tensordot(slope, self._squares) * rates / 6 + level / len(lengths) + apart
        return loss + bent**2 / 2, np.r_[gradient, np.vdot(pull, self._bends) * self._bend / 2 + bent / 3]

    def _kernel(self, points: np.ndarray, others: np.ndarray) -> np.ndarray:
        rates = np.sqrt(5) * np.exp(-self.parameters[:-1])
        trend = 1 + TREND * points @ others.T + self._bend * points**2 @ (others**2).T
        return trend + matern(cdist(points * rates, others * rates))

    def moments(self, points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The prediction and its standard deviation."""
        cross = self._kernel(points, self._points)
        explained = cross @ self._whiten.T
        prior = 2 + np.vecdot(points**2, TREND + self._bend * points**2)
        left = np.maximum(prior - np.vecdot(explained, explained), NUGGET)
        return self._mean + self._scale * (cross @ self._weights), self._scale * np.sqrt(self._variance * left)

    def correlation(self, points: np.ndarray) -> np.ndarray:
        """Of the errors at these points."""
        explained = self._kernel(points, self._points) @ self._whiten.T
        covariance = self._kernel(points, points) - explained @ explained.T + NUGGET * np.eye(len(points))
        deviation = np.sqrt(covariance.diagonal())
        return covariance / np.outer(deviation, deviation)
