"""How well a kernel explains the runs. The constant mean and the overall variance are integrated out."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
from scipy.linalg import lapack

from surrofem.surrogate.bayes.kernel import JITTER, NOISE, PURE, Covariance, Features, Kernel
from surrofem.surrogate.bayes.prior import Prior

NUDGES = np.logspace(-13, 1, 8)  # added in turn to the diagonal of a matrix that rounding has made indefinite


@dataclass(frozen=True)
class PooledRuns:
    """Runs by setting: inputs (settings, inputs), and each setting's mean, count and pure-error sum of squares."""

    inputs: np.ndarray
    means: np.ndarray
    counts: np.ndarray
    squares: np.ndarray

    @classmethod
    def of(cls, inputs: np.ndarray, settings: np.ndarray, targets: np.ndarray) -> Self:
        """`targets` are standardised. Replicates that agree exactly are one run, repeated by a solver or a typist."""
        counts = np.bincount(settings)
        means = np.bincount(settings, targets) / counts
        squares = np.bincount(settings, (targets - means[settings]) ** 2)
        if squares.sum() < 1e-16 * len(targets):
            counts, squares = np.ones_like(counts), np.zeros_like(squares)
        return cls(inputs, means, counts, squares)

    def __len__(self) -> int:
        return len(self.means)

    def rows(self, which: np.ndarray) -> Self:
        return type(self)(self.inputs[which], self.means[which], self.counts[which], self.squares[which])

    @cached_property
    def features(self) -> Features:
        return Features(self.inputs)


def inverse_factors(matrices: np.ndarray, scatter: np.ndarray) -> np.ndarray:
    """The inverse lower Cholesky factors of matrices + diag(scatter), in the matrices' place."""
    np.einsum("bii->bi", matrices)[...] += scatter
    for matrix in matrices:
        upper, failed = lapack.dpotrf(matrix.T)
        for nudge in NUDGES if failed else ():
            upper, failed = lapack.dpotrf(matrix + nudge * matrix.max() * np.eye(len(matrix)))
            if not failed:
                break
        matrix[...] = lapack.dtrtri(upper, overwrite_c=True)[0].T
    return matrices


class Conditioned:
    """Members given the runs. Every attribute has the members along its first axis."""

    def __init__(self, parameters: np.ndarray, runs: PooledRuns) -> None:
        self.runs, self.kernel = runs, Kernel(parameters)
        self.covariance = Covariance(self.kernel, runs.features, runs.features)
        self.scatter = self.kernel.scatter(runs.counts)
        self.whiten = inverse_factors(self.covariance.matrix, self.scatter)
        ones, targets = self.whiten.sum(axis=2), self.whiten @ runs.means
        self.precision = np.vecdot(ones, ones)
        self.mean = np.vecdot(ones, targets) / self.precision
        residuals = targets - self.mean[:, None] * ones
        self.weights, self.solved_ones = (np.stack([residuals, ones], axis=1) @ self.whiten).swapaxes(0, 1)
        self.freedom = int(runs.counts.sum()) - 1
        self.repeats = self.freedom + 1 - len(runs)
        self.pure_error = self.kernel.noise * self.kernel.pure + self.kernel.jitter
        self.within = runs.squares.sum() / self.pure_error
        self.variance = np.maximum((np.vecdot(residuals, residuals) + self.within) / max(self.freedom, 1), 1e-100)

    def loss(self) -> np.ndarray:
        """The negative log marginal likelihood, up to a constant."""
        spread = self.freedom * np.log(self.variance) + self.repeats * np.log(self.pure_error) + np.log(self.precision)
        return spread / 2 - np.log(np.einsum("bii->bi", self.whiten)).sum(axis=1)

    def gradient(self) -> np.ndarray:
        """Of the loss, by the parameters."""
        kernel, noise, pure = self.kernel, self.kernel.noise, self.kernel.pure
        sides = np.stack([self.weights, self.solved_ones], axis=1)
        sides /= np.sqrt(np.column_stack([self.variance, self.precision]))[:, :, None]
        weights = self.whiten.mT @ self.whiten
        weights -= sides.mT @ sides.copy()
        gradient, diagonal = self.covariance.gradient(weights), np.einsum("bii->bi", weights)
        by_error = (self.repeats - self.within / self.variance) / self.pure_error
        by_pure = diagonal @ (1 / self.runs.counts - 1) + by_error
        gradient[:, NOISE] = noise * (diagonal.sum(axis=1) + pure * by_pure)
        gradient[:, PURE] = noise * pure * (1 - pure) * by_pure
        gradient[:, :NOISE] += JITTER * (kernel.parts[:, :, 0, 0] * (diagonal.sum(axis=1) + by_error)).T
        return gradient / 2

    def left_out(self) -> np.ndarray:
        """Each setting's mean as the other settings predict it."""
        precision = np.einsum("bij,bij->bj", self.whiten, self.whiten) - self.solved_ones**2 / self.precision[:, None]
        return self.runs.means - self.weights / precision


@dataclass(frozen=True)
class LogPosterior:
    """The negative log posterior density of a prior's coordinates (members, coordinates), and its gradient."""

    prior: Prior
    runs: PooledRuns

    def __call__(self, coordinates: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        fitted = Conditioned(self.prior.parameters(coordinates), self.runs)
        gradient = self.prior.pull_back(coordinates, fitted.gradient()) + coordinates
        return fitted.loss() + np.vecdot(coordinates, coordinates) / 2, gradient
