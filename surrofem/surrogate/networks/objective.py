"""What training minimises: the loss summed over the rows, plus `decay` times the squared weights.

torch gives the derivatives. Values alone come from the same forward pass on NumPy, which costs less per call.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from surrofem.surrogate.blocks import slices
from surrofem.surrogate.networks.network import Network

_BLOCK = 1_000_000  # numbers in one block of the Jacobian
_KNEE = 0.1  # where the Huber loss turns linear, in standard deviations of the response
_ROUNDING = 1e-3  # of the absolute loss's corner, likewise

# Each loss of the errors, and its slope over twice the error: the row's weight in an equivalent least-squares step.
LOSSES: dict[str, tuple[Callable[[np.ndarray], np.ndarray], Callable[[np.ndarray], np.ndarray]]] = {
    "squared": (np.square, np.ones_like),
    "absolute": (lambda e: np.hypot(e, _ROUNDING), lambda e: 0.5 / np.hypot(e, _ROUNDING)),
    "huber": (
        lambda e: np.where(abs(e) < _KNEE, e * e, _KNEE * (2 * abs(e) - _KNEE)),
        lambda e: _KNEE / np.maximum(abs(e), _KNEE),
    ),
}


@dataclass(frozen=True)
class Start:
    """A network's first `arrays`. Decay draws the `anchored` ones back to these values, and the others to zero."""

    arrays: list[np.ndarray]
    anchored: tuple[int, ...] = ()


class Loss:
    """A function of all the weights as one vector. It takes the rows in blocks, so its memory is bounded."""

    def __init__(
        self, torch: Any, network: Network, start: Start, inputs: np.ndarray, targets: np.ndarray, loss: str
    ) -> None:
        self.torch, self.forward, self.functions = torch, network.forward, network.functions
        self.inputs, self.targets = inputs, targets
        self.loss, self.row_weight = LOSSES[loss]
        self.shapes = [array.shape for array in start.arrays]
        self.ends = np.cumsum([0, *(array.size for array in start.arrays)]).tolist()
        self.first = np.concatenate([array.ravel() for array in start.arrays])
        self.anchor = self.first * np.repeat([i in start.anchored for i in range(len(self.shapes))], np.diff(self.ends))
        self.block_rows = max(1, _BLOCK // (len(self.first) * targets.shape[1]))
        self.decay = 0.0

    def arrays(self, weights: np.ndarray) -> list[np.ndarray]:
        return [weights[a:b].reshape(shape) for a, b, shape in zip(self.ends, self.ends[1:], self.shapes, strict=False)]

    def misfit(self, weights: np.ndarray, inputs: np.ndarray, targets: np.ndarray) -> float:
        """The loss summed over some rows; infinite where the network overflows."""
        arrays, total = self.arrays(weights), 0.0
        for rows in slices(len(inputs), max(self.block_rows, 512)):
            total += self.loss(self.forward(np, inputs[rows], arrays, self.functions) - targets[rows]).sum()
        return float(total) if np.isfinite(total) else np.inf

    def penalty(self, weights: np.ndarray) -> float:
        return self.decay * float(np.square(weights - self.anchor).sum())

    def value(self, weights: np.ndarray) -> float:
        return self.misfit(weights, self.inputs, self.targets) + self.penalty(weights)

    def gradient(self, weights: np.ndarray, batch: np.ndarray | slice = slice(None)) -> np.ndarray:
        """The gradient of `value`, or its estimate from a `batch` of the rows."""
        inputs, targets = self.inputs[batch], self.targets[batch]
        leaves = [self.torch.from_numpy(array).requires_grad_() for array in self.arrays(weights)]
        total = np.zeros(len(weights))
        for rows in slices(len(inputs), max(self.block_rows, 512)):
            outputs = self.forward(self.torch, self.torch.from_numpy(inputs[rows]), leaves, self.functions)
            errors = outputs.detach().numpy() - targets[rows]
            total += self._pull_back(outputs, leaves, 2 * self.row_weight(errors) * errors, ())
        return total * len(self.inputs) / len(inputs) + 2 * self.decay * (weights - self.anchor)

    def linearised(self, weights: np.ndarray, count: int | None = None) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """Blocks of the Jacobian, (errors, weights), and the errors, both weighted for the loss, of the first rows."""
        inputs, targets = self.inputs[:count], self.targets[:count]
        for rows in slices(len(inputs), self.block_rows):
            x = self.torch.from_numpy(inputs[rows])
            # With its own view of the weights for each row, one backward pass gives every row's derivatives.
            leaves = [self.torch.from_numpy(a).expand(len(x), *a.shape).requires_grad_() for a in self.arrays(weights)]
            outputs = self.forward(self.torch, x, leaves, self.functions)
            errors = outputs.detach().numpy() - targets[rows]
            roots = np.sqrt(self.row_weight(errors))
            parts = [self._pull_back(outputs, leaves, roots * one, (len(x),)) for one in np.eye(errors.shape[1])]
            yield np.concatenate(parts), (roots * errors).T.ravel()

    def _pull_back(self, outputs: Any, leaves: list[Any], slopes: np.ndarray, rows: tuple[int, ...]) -> np.ndarray:
        total = (outputs * self.torch.from_numpy(slopes)).sum()
        parts = self.torch.autograd.grad(total, leaves, retain_graph=True, materialize_grads=True)
        return np.concatenate([part.detach().numpy().reshape(*rows, -1) for part in parts], axis=-1)
