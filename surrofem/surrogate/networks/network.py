"""What all fitted networks share."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from surrofem.surrogate.learner import Predictor
from surrofem.surrogate.networks.activations import ACTIVATIONS, Transfer
from surrofem.surrogate.scaling import Encoder, Scaling

Outer = Callable[[np.ndarray, np.ndarray], np.ndarray]
"""The outer products of (..., i, rows) and (..., j, rows), as (..., i, j, rows), or already summed to one row."""


def weighted_sums(x: np.ndarray, weights: np.ndarray, biases: np.ndarray) -> np.ndarray:
    """(..., outputs, rows), from (..., inputs, rows), (..., inputs, outputs) and (..., outputs)."""
    return weights.swapaxes(-1, -2) @ x + biases[..., None]


@dataclass(frozen=True, eq=False)
class Network(Predictor):
    """`encoder` makes the inputs, and `output` restores real units."""

    encoder: Encoder
    output: Scaling

    @staticmethod
    def forward(x: np.ndarray, arrays: Sequence[np.ndarray], functions: Sequence[Transfer]) -> tuple[np.ndarray, Any]:
        """Scaled outputs, (outputs, rows), of scaled inputs, (inputs, rows); and the tape of what `backward` needs.

        The one definition of a network: training and prediction run it, and an exported module holds its source.
        In training, the inputs and every array have a leading axis, for networks that are trained side by side.
        """
        raise NotImplementedError

    def backward(self, tape: Any, arrays: Sequence[np.ndarray], slopes: np.ndarray, outer: Outer) -> list[np.ndarray]:
        """Back-propagation: from derivatives by the outputs, (..., outputs, rows), those by each of the `arrays`.

        Each has the leading axes of `slopes`, then the array's own, then the rows.
        """
        raise NotImplementedError

    @property
    def arrays(self) -> list[np.ndarray]:
        """The trained numbers, in the order that `forward` takes them."""
        raise NotImplementedError

    @property
    def functions(self) -> list[Transfer]:
        return []

    def predict(self, points: np.ndarray) -> np.ndarray:
        return self.output.restore(self.forward(self.encoder(points).T, self.arrays, self.functions)[0].T)


@dataclass(frozen=True, eq=False)
class Layered(Network):
    """Layer i is `activations[i]` of its inputs times `weights[i]`, (inputs, outputs), plus `biases[i]`.

    The last layer gives the responses. `initial_weights` are those that training began with; None if imported.
    """

    weights: tuple[np.ndarray, ...]
    biases: tuple[np.ndarray, ...]
    activations: tuple[str, ...]
    initial_weights: tuple[np.ndarray, ...] | None = None

    @property
    def arrays(self) -> list[np.ndarray]:
        return [array for layer in zip(self.weights, self.biases, strict=True) for array in layer]

    @property
    def functions(self) -> list[Transfer]:
        return [ACTIVATIONS[name] for name in self.activations]
