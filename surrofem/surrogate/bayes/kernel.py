"""The covariance: linear effects, interactions, squares, a free curve per input, and Matern and Gaussian parts.

A member of a model is one row of parameters, all logarithms: the six parts' variances, the noise's variance, the odds
that noise is pure error rather than lack of fit, and then three blocks with one entry per input: its weight in linear
effects and interactions, its weight in squares and curves, and its inverse squared length scale.
Model files hold these parameters, so the formulas and constants here are part of the file format.
"""

import numpy as np
from scipy.special import expit

from surrofem.surrogate.blocks import slices

LINEAR, INTERACTION, SQUARE, CURVE, MATERN, SMOOTH, NOISE, PURE, HEAD = range(9)
JITTER = 1e-11  # of the parts' variances: the least noise, which keeps a covariance matrix positive definite
# A curve is a short Fourier series, whose longest wave is well over the range of a standardised input.
_FREQUENCIES = 1.1 * np.arange(1, 6)
_HEIGHTS = np.sqrt(_FREQUENCIES**-3 / np.sum(_FREQUENCIES**-3))
_FARTHEST = 400  # squared lengths; further off, the Matern and Gaussian parts are nil, and underflow is slow
_RADIAL_VALUES, _LEAST_ROWS = 2**15, 32  # predicted at once; few enough to stay in the processor's cache


class Kernel:
    """The covariances of several members at once, from parameters shaped (members, HEAD + 3 * inputs)."""

    def __init__(self, parameters: np.ndarray) -> None:
        values = np.exp(parameters)
        self.parts = values[:, :NOISE].T[:, :, None, None]
        self.noise, self.pure = values[:, NOISE], expit(parameters[:, PURE])
        self.jitter = JITTER * values[:, :NOISE].sum(axis=1)
        self.effect, self.bend, self.sharpness = values[:, HEAD:].reshape(len(values), 3, 1, -1).swapaxes(0, 1)

    def __call__(self, inputs: np.ndarray, others: np.ndarray) -> np.ndarray:
        """Noise-free covariances, (members, inputs, others)."""
        return Covariance(self, inputs, others).matrix

    def diagonal(self, inputs: np.ndarray) -> np.ndarray:
        """Noise-free variances, (members, inputs)."""
        squares, parts = inputs.T**2, self.parts
        linear = self.effect @ squares
        pairs = (linear**2 - self.effect**2 @ squares**2) / 2
        bent = self.bend @ (squares - 1) ** 2
        polynomial = parts[LINEAR] * linear + parts[INTERACTION] * pairs + parts[SQUARE] * bent
        curves = parts[CURVE] * self.bend.sum(axis=2, keepdims=True)
        return (polynomial + curves + parts[MATERN] + parts[SMOOTH])[:, 0]

    def scatter(self, counts: np.ndarray) -> np.ndarray:
        """The noise's variance in the means of `counts` replicates, (members, settings)."""
        pure = self.pure[:, None]
        return self.noise[:, None] * (1 - pure + pure / counts) + self.jitter[:, None]


class Covariance:
    """A kernel's `matrix` between two sets of inputs, with what its derivatives need."""

    def __init__(self, kernel: Kernel, inputs: np.ndarray, others: np.ndarray) -> None:
        self.kernel, self.inputs, parts = kernel, inputs, kernel.parts
        squares, other_squares = inputs**2, others.T**2
        self.linear = (inputs * kernel.effect) @ others.T
        self.matrix = self.linear * (parts[INTERACTION] / 2)
        self.matrix += parts[LINEAR]
        self.matrix *= self.linear
        own_pairs = squares * (-parts[INTERACTION] / 2 * kernel.effect**2)  # no input interacts with itself
        bent = (squares - 1) * (parts[SQUARE] * kernel.bend)
        self.matrix += np.concatenate([own_pairs, bent], axis=2) @ np.vstack([other_squares, other_squares - 1])
        self.waves = _waves(inputs)
        heights = np.tile(parts[CURVE] * kernel.bend, 2 * len(_FREQUENCIES))
        self.matrix += self.waves @ (heights * (self.waves if others is inputs else _waves(others))).mT

        squared = (inputs * (-2 * kernel.sharpness)) @ others.T
        squared += squares @ kernel.sharpness.mT
        squared += kernel.sharpness @ other_squares
        np.clip(squared, 0, _FARTHEST, out=squared)
        self.smooth = np.exp(squared * -0.5)
        self.smooth *= parts[SMOOTH]
        distance = np.sqrt(squared * 5)
        decay = np.exp(-distance)
        decay *= parts[MATERN]
        distance += 1
        self.slope = np.multiply(distance, decay, out=distance)
        decay *= squared
        decay *= 5 / 3
        self.matern = np.add(decay, self.slope, out=decay)
        self.matrix += self.matern
        self.matrix += self.smooth

    def gradient(self, weights: np.ndarray) -> np.ndarray:
        """Of sum(weights * matrix) by each parameter, for symmetric weights, if `others` were `inputs`."""
        kernel, inputs, squares = self.kernel, self.inputs, self.inputs**2
        parts = kernel.parts[:, :, 0]
        effect, bend, sharpness = kernel.effect[:, 0], kernel.bend[:, 0], kernel.sharpness[:, 0]
        plain, own, bent = (
            _forms(weights, np.hstack([inputs, squares, squares - 1])).reshape(len(effect), 3, -1).swapaxes(0, 1)
        )
        linear = parts[LINEAR] * effect * plain
        pairs = parts[INTERACTION] * effect * (_forms(weights * self.linear, inputs) - effect * own)
        bent = parts[SQUARE] * bend * bent
        curves = parts[CURVE] * bend * _forms(weights, self.waves).reshape(len(bend), -1, bend.shape[1]).sum(axis=1)
        falling = self.slope * (5 / 3)
        falling += self.smooth
        falling *= weights
        sharp = sharpness * (_forms(falling, inputs) - falling.sum(axis=2) @ squares)

        head = np.zeros((len(effect), HEAD))
        head[:, LINEAR], head[:, INTERACTION], head[:, SQUARE] = linear.sum(1), pairs.sum(1) / 2, bent.sum(1)
        head[:, CURVE] = curves.sum(1)
        head[:, MATERN] = np.einsum("bij,bij->b", weights, self.matern)
        head[:, SMOOTH] = np.einsum("bij,bij->b", weights, self.smooth)
        return np.hstack([head, linear + pairs, bent + curves, sharp])


class Expansion:
    """The sum over members and settings of `weights`, (members, settings), times the covariance with each setting.

    The polynomial and the curves are summed once and for all, so only the Matern and Gaussian parts cost per setting.
    """

    def __init__(self, kernel: Kernel, settings: np.ndarray, weights: np.ndarray) -> None:
        parts, effect, bend = kernel.parts[:, :, 0], kernel.effect[:, 0], kernel.bend[:, 0]
        self.slopes = (parts[LINEAR] * effect * (weights @ settings)).sum(axis=0)
        weighted = settings * kernel.effect
        self.pairs = np.tensordot(weighted * (parts[INTERACTION] / 2 * weights)[..., None], weighted, ((0, 1), (0, 1)))
        np.fill_diagonal(self.pairs, 0)
        self.bends = (parts[SQUARE] * bend * (weights @ (settings**2 - 1))).sum(axis=0)
        self.curves = (np.tile(parts[CURVE] * bend, 2 * len(_FREQUENCIES)) * (weights @ _waves(settings))).sum(axis=0)
        # Times (x^2, x, 1), these give five times the squared distance from each setting, by each member's lengths.
        sharpness = np.broadcast_to(5 * kernel.sharpness, weighted.shape)
        terms = [sharpness, -2 * sharpness * settings, np.vecdot(sharpness, settings**2)[..., None]]
        self.distances = np.concatenate(terms, axis=2).reshape(weights.size, -1).T.copy()
        self.matern, self.smooth = (parts[MATERN] * weights).ravel(), (parts[SMOOTH] * weights).ravel()

    def __call__(self, inputs: np.ndarray) -> np.ndarray:
        squares = inputs**2
        total = np.vecdot(inputs @ self.pairs + self.slopes, inputs) + (squares - 1) @ self.bends
        total += _waves(inputs) @ self.curves
        powers = np.column_stack([squares, inputs, np.ones(len(inputs))])
        size = max(_RADIAL_VALUES // len(self.matern), _LEAST_ROWS)
        work = np.empty((3, min(size, len(inputs)), len(self.matern)))
        for rows in slices(len(inputs), size):
            squared, falling, decay = work[:, : len(powers[rows])]
            np.matmul(powers[rows], self.distances, out=squared).clip(0, 5 * _FARTHEST, out=squared)
            total[rows] += np.exp(np.multiply(squared, -0.1, out=decay), out=decay) @ self.smooth
            np.exp(np.negative(np.sqrt(squared, out=falling), out=falling), out=decay)
            squared *= 1 / 3
            squared -= falling
            squared += 1
            squared *= decay
            total[rows] += squared @ self.matern
        return total


def _waves(inputs: np.ndarray) -> np.ndarray:
    """(rows, waves * inputs), the inputs running fastest."""
    waves = np.empty((2, len(_FREQUENCIES), *inputs.T.shape))
    harmonic = first = np.exp(1j * _FREQUENCIES[0] * inputs.T.copy())  # its powers cost less than more sines
    for at, height in enumerate(_HEIGHTS):
        waves[0, at], waves[1, at] = height * harmonic.real, height * harmonic.imag
        harmonic = harmonic * first
    return waves.reshape(-1, len(inputs)).T


def _forms(matrices: np.ndarray, columns: np.ndarray) -> np.ndarray:
    """c' M c for each matrix and column."""
    return np.einsum("bij,ij->bj", matrices @ columns, columns)
