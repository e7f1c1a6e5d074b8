"""The prior distribution of a kernel's parameters.

Each parameter has one standard normal coordinate. Its lower half is stretched, so that a part, a factor or the noise
can vanish altogether at a moderate price.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np

from surrofem.surrogate.bayes.kernel import HEAD, MATERN, NOISE, PURE, SMOOTH

# Typical variances of linear effects, interactions, squares, curves, Matern and Gaussian parts, and noise.
FULL = (1.0, 0.25, 0.3, 0.05, 0.15, 0.15, 0.1)
MATERN_ONLY = (0.0, 0.0, 0.0, 0.0, 1.0, 0.0, 0.03)
PART_SPREAD, FACTOR_SPREAD, STRETCH = 1.5, 1.3, 0.6
LIMIT = 25.0  # on any parameter; an absent part stands far below
_LENGTH = HEAD  # the coordinate that all length scales share


@dataclass(frozen=True)
class Prior:
    """parameters = centre + stretched coordinates @ mixing."""

    centre: np.ndarray
    mixing: np.ndarray
    stretch: np.ndarray

    @classmethod
    def of(cls, factor: np.ndarray, variances: tuple[float, ...]) -> Self:
        """For inputs that belong to these factors, numbered from 0."""
        count, width = int(factor.max()) + 1, len(factor)
        owns = FACTOR_SPREAD * (np.arange(count)[:, None] == factor)
        mixing = np.zeros((HEAD + 1 + 2 * count, HEAD + 3 * width))
        mixing[:HEAD, :HEAD] = np.diag([PART_SPREAD] * PURE + [2.0])
        mixing[_LENGTH, HEAD + 2 * width :] = 1.2
        # Sparsity and heredity: a factor's importance scales all its terms. A second coordinate says how much it bends.
        mixing[HEAD + 1 :, HEAD:] = np.kron([[1.0, 0.7, 0.7], [0.0, 0.7, 0.7]], owns)
        share = np.full(width, np.log(0.5 / count))  # so that the weights sum to about 1 on average
        head = np.log(np.maximum(variances, np.exp(-4 * LIMIT)))
        centre = np.concatenate([head, [1.0], share, share, share - 0.5])
        stretch = np.where(np.arange(len(mixing)) == _LENGTH, 0.0, STRETCH)
        return cls(centre, mixing, stretch)

    def parameters(self, coordinates: np.ndarray) -> np.ndarray:
        """(members, parameters) from (members, coordinates)."""
        stretched = coordinates - self.stretch * np.minimum(coordinates, 0) ** 2
        return np.clip(self.centre + stretched @ self.mixing, -4 * LIMIT, LIMIT)

    def pull_back(self, coordinates: np.ndarray, gradient: np.ndarray) -> np.ndarray:
        """A gradient by the parameters as one by the coordinates."""
        return gradient @ self.mixing.T * (1 - 2 * self.stretch * np.minimum(coordinates, 0))

    def starts(self) -> np.ndarray:
        """Where a search may begin: the typical table, and nearly noise-free ones from smooth to wavy."""
        starts = np.zeros((4, len(self.stretch)))
        starts[1:, [MATERN, SMOOTH]], starts[1:, NOISE], starts[1:, _LENGTH] = 1.0, -1.0, [0.0, 1.5, 3.0]
        return starts
