"""A Gaussian process for a field's modes that learns along which combinations of the factors they bend.

Yielding, buckling and contact set in across a surface that is oblique to the factors' axes. All modes see the same
surface, so together they can afford a full distance metric where one response could afford only length scales.
"""

from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import NamedTuple, Self

import numpy as np
from scipy.optimize import minimize
from scipy.spatial.distance import cdist

from surrofem.surrogate.fields.process import MOST_ROWS, inverse_root
from surrofem.surrogate.learner import Stored

# Typical logarithms of the variances of a constant, a trend, a Gaussian, two Matern parts and noise.
USUAL = np.array([0.0, -1.0, 0.0, -2.0, -4.0, -9.0])
USUAL_SD = np.array([2.0, 2.0, 2.0, 3.0, 3.0, 5.0])
SHARPNESS = (0.25, 0.4)  # inverse length scales of the Gaussian and the Matern parts, for one input on [-1, 1]
BEND_SD, STRETCH_SD, SHEAR_SD = 0.15, 1.0, 1.0
STEPS = 120


class Parameters(NamedTuple):
    bend: np.ndarray  # (inputs,); an input x is taken as x + bend x^2, which can stand for its logarithm
    stretch: np.ndarray  # (2, inputs), logarithms
    shear: np.ndarray  # (2, inputs, inputs)
    weights: np.ndarray  # (bands, parts)

    @classmethod
    def of(cls, vector: np.ndarray, inputs: int) -> Self:
        """From coordinates that are standard normal under the prior."""
        bend, stretch, shear, weights = np.split(vector, np.cumsum([inputs, 2 * inputs, 2 * inputs**2]))
        scales = STRETCH_SD * stretch.reshape(2, -1) + np.log(SHARPNESS)[:, None] - np.log(inputs) / 2
        shear = np.eye(inputs) + SHEAR_SD * shear.reshape(2, inputs, inputs) * (1 - np.eye(inputs)) / inputs**0.5
        return cls(BEND_SD * bend, scales, shear, np.exp(USUAL + USUAL_SD * weights.reshape(-1, len(USUAL))))

    def bent(self, inputs: np.ndarray) -> np.ndarray:
        return inputs + self.bend * np.square(inputs.clip(-1.5, 1.5))

    @property
    def metrics(self) -> np.ndarray:
        return self.shear * np.exp(self.stretch)[:, None, :]

    def parts(self, inputs: np.ndarray, others: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The kernels but noise, (5, inputs, others), and the last three's slopes by the squared distance."""
        left, right = self.bent(inputs), self.bent(others)
        smooth, rough = (cdist(left @ metric, right @ metric, "sqeuclidean").clip(max=200) for metric in self.metrics)
        gauss, distance = np.exp(-smooth), np.sqrt(rough)
        decay = np.exp(-distance)
        once = (1 + distance) * decay
        parts = [np.ones_like(gauss), inputs @ others.T, gauss, once + rough / 3 * decay, once]
        return np.array(parts), np.array([-gauss, -once / 6, -decay / 2])


def likeliest(inputs: np.ndarray, coefficients: np.ndarray, edges: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """The coordinates of greatest posterior density, from a random start."""
    width = inputs.shape[1]
    start = rng.normal(0, 0.2, 3 * width + 2 * width**2 + (len(edges) - 1) * len(USUAL))
    bands = [coefficients[:, low:high] for low, high in pairwise(edges)]
    bounds, options = [(-4, 4)] * len(start), {"maxfun": STEPS, "maxiter": STEPS, "maxcor": 20}
    return minimize(loss, start, (inputs, bands), "L-BFGS-B", True, bounds=bounds, options=options).x


def loss(vector: np.ndarray, inputs: np.ndarray, bands: list[np.ndarray]) -> tuple[float, np.ndarray]:
    """The negative log posterior, with each mode's variance at its best, and the gradient.

    A band counts as one mode, since late modes are many and matter little.
    """
    rows, width = inputs.shape
    at = Parameters.of(vector, width)
    parts, slopes = at.parts(inputs, inputs)
    parts = np.concatenate([parts, np.eye(rows)[None]]).reshape(len(USUAL), -1)
    value, pulls = vector @ vector / 2, np.empty((len(bands), rows * rows))
    for pull, covariance, band in zip(pulls, at.weights @ parts, bands, strict=True):
        root, votes = inverse_root(covariance.reshape(rows, rows)), float(band.any())
        white = root @ band
        variance = np.square(white).mean(axis=0) + 1e-100
        value += votes * (rows / 2 * np.log(variance).mean() - np.log(np.diag(root)).sum())
        dual = root.T @ (white / np.sqrt(variance * band.shape[1]))
        pull[:] = votes / 2 * (root.T @ root - dual @ dual.T).ravel()
    by_square = (at.weights[:, 2:5].T @ pulls).reshape(slopes.shape) * slopes
    by_square = np.array([by_square[0], by_square[1] + by_square[2]])
    bent = at.bent(inputs)
    places = bent @ at.metrics
    by_place = 4 * (by_square.sum(axis=2, keepdims=True) * places - by_square @ places)
    by_metric = bent.T @ by_place
    gradient = (
        BEND_SD * ((by_place @ at.metrics.mT).sum(axis=0) * np.square(inputs.clip(-1.5, 1.5))).sum(axis=0),
        STRETCH_SD * (by_metric * at.metrics).sum(axis=1),
        SHEAR_SD * by_metric * np.exp(at.stretch)[:, None, :] * (1 - np.eye(width)) / width**0.5,
        USUAL_SD * (pulls @ parts.T) * at.weights,
    )
    return value / rows, (vector + np.concatenate([one.ravel() for one in gradient])) / rows


@dataclass(frozen=True, eq=False)
class MetricProcess(Stored):
    """Model files hold `vector`, so the formulas and constants above are part of the file format."""

    vector: np.ndarray
    edges: np.ndarray  # (bands + 1,) where each band's modes start and end
    inputs: np.ndarray  # (rows, inputs), of the training rows
    coefficients: np.ndarray  # (rows, modes)

    def __post_init__(self) -> None:
        if len(self.inputs) > MOST_ROWS or len(self.edges) > 16:
            raise ValueError("a field's process larger than any that is fitted")

    @cached_property
    def _at(self) -> Parameters:
        return Parameters.of(self.vector, self.inputs.shape[1])

    @cached_property
    def _solved(self) -> list[tuple[np.ndarray, np.ndarray]]:
        """For each band, the inverse Cholesky factor, and the coefficients whitened by it."""
        parts = np.concatenate([self._at.parts(self.inputs, self.inputs)[0], np.eye(len(self.inputs))[None]])
        roots = (inverse_root(np.tensordot(weights, parts, 1)) for weights in self._at.weights)
        bands = np.split(self.coefficients, self.edges[1:-1], axis=1)
        return [(root, root @ band) for root, band in zip(roots, bands, strict=True)]

    def predict(self, inputs: np.ndarray) -> np.ndarray:
        """The means and variances, (2, points, modes)."""
        parts, found = self._at.parts(inputs, self.inputs)[0], []
        for weights, (root, white) in zip(self._at.weights, self._solved, strict=True):
            cross = np.tensordot(weights[:-1], parts, 1) @ root.T
            prior = weights.sum() + weights[1] * (np.square(inputs).sum(axis=1) - 1)
            share = np.maximum(prior - np.square(cross).sum(axis=1), 1e-11 * prior)
            found.append([cross @ white, np.outer(share, np.square(white).mean(axis=0))])
        return np.concatenate(found, axis=2)

    def left_out(self) -> np.ndarray:
        """The same at each training row, from the others."""
        found = []
        for root, white in self._solved:
            share = 1 / np.square(root).sum(axis=0)[:, None]
            found.append([-share * (root.T @ white), share * np.square(white).mean(axis=0)])
        errors, variances = np.concatenate(found, axis=2)
        return np.array([self.coefficients + errors, variances])
