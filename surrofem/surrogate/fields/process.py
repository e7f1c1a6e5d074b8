"""A Gaussian process for a field's mode coefficients. The modes of a band share a covariance.

A covariance is the sum, over p = 0, 1, 2, of (z . z')^p times a weighted sum of the fixed kernels, where z are the
drivers: another field's leading modes at the same point. Without drivers only p = 0 is there.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import pairwise
from typing import Self

import numpy as np
from scipy.linalg import lapack

from surrofem.surrogate.fields.kernels import between, blocks, kernels
from surrofem.surrogate.fields.modes import Band
from surrofem.surrogate.learner import Stored

WEIGHING_ROWS, MOST_ROWS = 128, 1024
STEPS = 15
LEAST_FREEDOM = 0.3  # degrees of freedom left to a kernel that the data do not ask for
JITTER = 1e-11
OUTLYING, PASSES = 2.0, 3  # a row's squared leave-one-out error may be this many times its variance
UNSEEN = 1e6  # noise, beside kernel weights of at most 1, that hides a row


@dataclass(frozen=True, eq=False)
class ModeProcess(Stored):
    edges: np.ndarray  # (bands + 1,) where each band's modes start and end
    weights: np.ndarray  # (bands, powers, kernels)
    noise: np.ndarray  # (bands, powers)
    inputs: np.ndarray  # (rows, inputs), of the training rows
    drivers: np.ndarray  # (rows, drivers)
    dual: np.ndarray  # (rows, modes); the inverse covariance times the coefficients
    spread: np.ndarray  # (modes,); each mode's standard deviation is this times that of its band
    extra: np.ndarray | None = None  # (bands, rows); the further noise of outlying rows

    def __post_init__(self) -> None:
        if len(self.inputs) > MOST_ROWS:  # opening a model file computes the covariances among them
            raise ValueError("a field's process larger than any that is fitted")

    @classmethod
    def fit(cls, inputs: np.ndarray, drivers: np.ndarray, bands: list[Band], robust: bool = False) -> Self:
        """The first rows decide the kernels' weights, so they must be typical.

        A `robust` fit gives each row that the others predict badly as much noise as explains its error.
        """
        few, edges = slice(WEIGHING_ROWS), np.cumsum([0, *(len(band.energy) for band in bands)])
        sized = [values[few] * np.sqrt(energy / max(energy[0], 1e-300) + 1e-30) for values, energy in bands]
        prior = cls(edges, *_weigh(inputs[few], drivers[few], sized), inputs, drivers, np.empty(0), np.empty(0))
        process, energy = prior._given(bands), np.concatenate([band.energy for band in bands])
        roots = prior.roots
        for _ in range(PASSES * robust):
            variance = 1 / np.square(roots).sum(axis=1)
            pull = np.add.reduceat(np.square(process.dual) * energy, edges[:-1], axis=1).T
            size = np.add.reduceat(np.square(process.spread) * energy, edges[:-1])[:, None] + 1e-300
            extra = pull / size * variance**2 / OUTLYING - (variance - process._extra)
            prior = replace(prior, extra=np.maximum(extra, 0))
            process, roots = prior._given(bands), prior.roots
        return process

    def _given(self, bands: list[Band]) -> Self:
        white = [root @ band.coefficients for root, band in zip(self.roots, bands, strict=True)]
        dual = np.hstack([root.T @ part for root, part in zip(self.roots, white, strict=True)])
        return replace(self, dual=dual, spread=np.sqrt(np.square(np.hstack(white)).mean(axis=0)))

    def among(self, inputs: np.ndarray, drivers: np.ndarray, own: np.ndarray) -> Self:
        """The same process over more rows, of which it has seen only its `own`."""
        dual, extra = np.zeros((len(own), self.dual.shape[1])), np.full((len(self.noise), len(own)), UNSEEN)
        dual[own], extra[:, own] = self.dual, self._extra
        return replace(self, inputs=inputs, drivers=drivers, dual=dual, extra=extra)

    @property
    def _extra(self) -> np.ndarray | float:
        return 0.0 if self.extra is None else self.extra

    @cached_property
    def roots(self) -> np.ndarray:
        """The inverse of each band's Cholesky factor, (bands, rows, rows)."""
        covariances = np.concatenate(list(self._covariances(self.inputs, self.drivers)), axis=1)
        noise = _polynomial(self.noise[:, :, None], np.square(self.drivers).sum(axis=1)) + self._extra
        return np.array([inverse_root(one + np.diag(more)) for one, more in zip(covariances, noise, strict=True)])

    @property
    def bands(self) -> list[slice]:
        return [slice(*ends) for ends in pairwise(self.edges)]

    def covariance(self, fixed: np.ndarray, drivers: np.ndarray) -> np.ndarray:
        """With the training rows, (bands, points, rows), given the `fixed` kernels with them."""
        return _mix(self.weights, fixed, drivers @ self.drivers.T)

    def mean(self, covariance: np.ndarray) -> np.ndarray:
        """(points, modes)."""
        return np.hstack([one @ self.dual[:, band] for one, band in zip(covariance, self.bands, strict=True)])

    def predict(self, inputs: np.ndarray, drivers: np.ndarray) -> np.ndarray:
        """The mean, for callers that share the fixed kernels with no other process."""
        return np.concatenate([self.mean(covariance) for covariance in self._covariances(inputs, drivers)])

    def variance(self, covariance: np.ndarray, inputs: np.ndarray, drivers: np.ndarray) -> np.ndarray:
        """Of each band, (points, bands), with the scatter of a new run."""
        square = np.square(drivers).sum(axis=1)
        prior = _mix(self.weights, kernels(inputs.T, inputs.T), square)
        explained = np.square(covariance @ self.roots.transpose(0, 2, 1)).sum(axis=2)
        scatter = _polynomial(self.noise[:, :, None], square)
        return (np.maximum(prior - explained, JITTER * prior) + scatter).T

    def left_out(self, drivers: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The mean and noisy variance at each training row from the others, given `drivers` predicted likewise."""
        covariance = np.concatenate(list(self._covariances(self.inputs, drivers)), axis=1)
        precision = self.roots.transpose(0, 2, 1) @ self.roots
        own, diagonal = np.einsum("bij,bij->bi", covariance, precision), np.einsum("bii->bi", precision)
        mean = self.mean(covariance) - np.repeat((own / diagonal).T, np.diff(self.edges), axis=1) * self.dual
        return mean, np.abs(1 / diagonal - self._extra).T

    def _covariances(self, inputs: np.ndarray, drivers: np.ndarray) -> Iterator[np.ndarray]:
        for block in blocks(len(inputs), self.inputs):
            yield self.covariance(between(inputs[block], self.inputs), drivers[block])


def _mix(weights: np.ndarray, fixed: np.ndarray, product: np.ndarray) -> np.ndarray:
    fixed = fixed[: weights.shape[-1]]  # a stored process may lack the last kernels
    sums = weights.reshape(-1, len(fixed)) @ fixed.reshape(len(fixed), -1)
    return _polynomial(sums.reshape(*weights.shape[:2], *fixed.shape[1:]), product)


def _polynomial(terms: np.ndarray, product: np.ndarray) -> np.ndarray:
    """The sum of terms[:, p] * product**p."""
    total = terms[:, -1]
    for power in range(terms.shape[1] - 2, -1, -1):
        total = total * product
        total += terms[:, power]
    return np.broadcast_to(total, (len(terms), *product.shape))


def inverse_root(covariance: np.ndarray) -> np.ndarray:
    for jitter in JITTER * 100.0 ** np.arange(6):
        factor, failed = lapack.dpotrf(covariance + np.diag(jitter * np.diag(covariance)), lower=True)
        if not failed:
            break
    return lapack.dtrtri(factor, lower=True)[0]


def _weigh(inputs: np.ndarray, drivers: np.ndarray, bands: list[np.ndarray]) -> tuple[np.ndarray, np.ndarray]:
    """The weights of the kernels and of the noise, by MacKay's fixed-point steps on the marginal likelihood."""
    rows, product = len(inputs), drivers @ drivers.T
    fixed = np.concatenate([between(inputs, inputs), np.eye(rows)[None]])
    powers = product ** np.arange(3 if drivers.shape[1] else 1)[:, None, None]
    weights = np.ones((len(bands), len(powers), len(fixed))) * 0.1 ** np.arange(len(powers))[:, None]
    weights[..., 2:] *= 0.1
    weights[..., -1] *= 0.01
    least = LEAST_FREEDOM / np.array([band.shape[1] for band in bands])[:, None, None]
    for _ in range(STEPS):
        pulls = np.array([_pulls(*pair) for pair in zip(_mix(weights, fixed, product), bands, strict=True)])
        traces = (pulls[:, :, None] * powers).reshape(-1, rows * rows) @ fixed.reshape(len(fixed), -1).T
        used, freedom = traces.reshape(len(bands), 2, *weights.shape[1:]).swapaxes(0, 1) * weights
        weights *= np.clip((used + least) / np.maximum(freedom, 1e-12), 0.1, 3)
        weights /= weights.max(axis=(1, 2), keepdims=True)
    return weights[..., :-1], weights[..., -1]


def _pulls(covariance: np.ndarray, coefficients: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The two terms of the likelihood's slope with respect to the covariance, at the band's best scale."""
    root = inverse_root(covariance)
    white = root @ coefficients
    dual = root.T @ (white / np.sqrt(np.square(white).sum() / len(white) + 1e-300))
    return dual @ dual.T, root.T @ root
