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
        features = Features(inputs)
        return Covariance(self, features, features if others is inputs else Features(others)).matrix

    def diagonal(self, inputs: np.ndarray) -> np.ndarray:
        """Noise-free variances, (members, inputs)."""
        squares, parts = inputs.T**2, self.parts
        linear = self.effect @ squares
        pairs = (linear**2 - self.effect**2 @ squares**2) / 2
        bent = self.bend @ (squares - 1) ** 2
        polynomial = parts[LINEAR] * linear + parts[INTERACTION] * pairs + parts[SQUARE] * bent
        curves = parts[CURVE] * self.bend.sum(axis=2, keepdims=True)
        return (polynomial + curves + parts[MATERN] + parts[SMOOTH])[:, 0]

    def term_variances(self) -> np.ndarray:
        """The weight of each of the `Features.terms`, (members, 1, terms)."""
        parts, curves = self.parts, [self.parts[CURVE] * self.bend] * (2 * len(_FREQUENCIES))
        own_pairs = -parts[INTERACTION] / 2 * self.effect**2  # no input interacts with itself
        return np.concatenate([parts[LINEAR] * self.effect, own_pairs, parts[SQUARE] * self.bend, *curves], axis=2)

    def distances(self, other: "Features") -> np.ndarray:
        """(members, powers, others). A point's `Features.powers` times these are its squared distances, in lengths."""
        sharpness = self.sharpness.mT
        squares = sharpness.repeat(other.inputs.shape[1], axis=2)
        return np.concatenate([self.sharpness @ other.squares, -2 * sharpness * other.inputs, squares], axis=1)

    def scatter(self, counts: np.ndarray) -> np.ndarray:
        """The noise's variance in the means of `counts` replicates, (members, settings)."""
        pure = self.pure[:, None]
        return self.noise[:, None] * (1 - pure + pure / counts) + self.jitter[:, None]


class Features:
    """What covariances need of some inputs, whatever the parameters. The rows run along the last axis.

    `terms` has the inputs, their squares, the squares less 1, and the waves. `powers` has 1, the inputs and squares.
    """

    def __init__(self, inputs: np.ndarray) -> None:
        width = inputs.shape[1]
        every = np.vstack([np.ones(len(inputs)), inputs.T, inputs.T**2, inputs.T**2 - 1, _waves(inputs)])
        every = np.ascontiguousarray(every)
        self.terms, self.powers = every[1:], every[: 1 + 2 * width]
        self.inputs, self.squares = self.terms[:width], self.terms[width : 2 * width]


class Covariance:
    """A kernel's `matrix` between two sets of inputs, with what its derivatives need."""

    def __init__(self, kernel: Kernel, own: Features, other: Features) -> None:
        self.kernel, self.features, parts = kernel, own, kernel.parts
        self.linear = own.inputs.T @ (kernel.effect.mT * other.inputs)
        self.matrix = np.square(self.linear)
        self.matrix *= parts[INTERACTION] / 2
        self.matrix += own.terms.T @ (kernel.term_variances().mT * other.terms)

        squared = own.powers.T @ kernel.distances(other)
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
        """Of sum(weights * matrix) by each parameter, for symmetric weights, if `other` was `own`."""
        kernel, inputs, squares = self.kernel, self.features.inputs, self.features.squares
        parts = kernel.parts[:, :, 0]
        effect, bend, sharpness = kernel.effect[:, 0], kernel.bend[:, 0], kernel.sharpness[:, 0]
        forms = _forms(weights, self.features.terms).reshape(len(effect), -1, len(inputs)).swapaxes(0, 1)
        plain, own, bent = forms[:3]
        linear = parts[LINEAR] * effect * plain
        pairs = parts[INTERACTION] * effect * (_forms(weights * self.linear, inputs) - effect * own)
        bent = parts[SQUARE] * bend * bent
        curves = parts[CURVE] * bend * forms[3:].sum(axis=0)
        falling = self.slope * (5 / 3)
        falling += self.smooth
        falling *= weights
        sharp = sharpness * (_forms(falling, inputs) - falling.sum(axis=1) @ squares.T)

        head = np.zeros((len(effect), HEAD))
        head[:, LINEAR], head[:, INTERACTION], head[:, SQUARE] = linear.sum(1), pairs.sum(1) / 2, bent.sum(1)
        head[:, CURVE] = curves.sum(1)
        head[:, MATERN] = np.vecdot(weights.reshape(len(head), -1), self.matern.reshape(len(head), -1))
        head[:, SMOOTH] = np.vecdot(weights.reshape(len(head), -1), self.smooth.reshape(len(head), -1))
        return np.hstack([head, linear + pairs, bent + curves, sharp])


class Expansion:
    """The sum over members and settings of `weights`, (members, settings), times the covariance with each setting.

    The polynomial and the curves are summed once and for all, so only the Matern and Gaussian parts cost per setting.
    """

    def __init__(self, kernel: Kernel, settings: np.ndarray, weights: np.ndarray) -> None:
        parts, features = kernel.parts[:, :, 0], Features(settings)
        self.terms = (kernel.term_variances()[:, 0] * (weights @ features.terms.T)).sum(axis=0)
        weighted = settings * kernel.effect
        self.pairs = np.tensordot(weighted * (parts[INTERACTION] / 2 * weights)[..., None], weighted, ((0, 1), (0, 1)))
        self.distances = 5 * np.concatenate(kernel.distances(features), axis=1)
        self.matern, self.smooth = (parts[MATERN] * weights).ravel(), (parts[SMOOTH] * weights).ravel()

    def __call__(self, features: Features) -> np.ndarray:
        total = self.terms @ features.terms + (self.pairs @ features.inputs * features.inputs).sum(axis=0)
        powers = features.powers.T
        size = max(_RADIAL_VALUES // len(self.matern), _LEAST_ROWS)
        work = np.empty((3, min(size, len(total)), len(self.matern)))
        for rows in slices(len(total), size):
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
    """(waves * inputs, rows), the inputs running fastest."""
    waves = np.empty((2, len(_FREQUENCIES), *inputs.T.shape))
    harmonic = first = np.exp(1j * _FREQUENCIES[0] * inputs.T.copy())  # its powers cost less than more sines
    for at, height in enumerate(_HEIGHTS):
        waves[0, at], waves[1, at] = height * harmonic.real, height * harmonic.imag
        harmonic = harmonic * first
    return waves.reshape(2 * len(_FREQUENCIES) * inputs.shape[1], -1)


def _forms(matrices: np.ndarray, vectors: np.ndarray) -> np.ndarray:
    """v M v' for each matrix and each row of `vectors`."""
    return np.vecdot(vectors @ matrices, vectors)
