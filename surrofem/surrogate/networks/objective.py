"""What training minimises: the loss summed over the rows, plus `decay` times the squared weights.

A small network costs little more than the calls to NumPy, so several of one shape are trained side by side: the
restarts of a fit, and the folds that score it. These are the members, along the first axis of every array.
"""

import copy
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, Self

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


class Rows(NamedTuple):
    """`inputs` and `targets`, (members, columns, rows). `present`, (members, 1, rows), is 0 where a row only pads."""

    inputs: np.ndarray
    targets: np.ndarray
    present: np.ndarray

    @classmethod
    def of(cls, tables: Sequence[tuple[np.ndarray, np.ndarray]]) -> Self:
        """From each member's inputs and targets, (rows, columns). A short table is padded with its own rows."""
        counts = np.array([len(inputs) for inputs, _ in tables])
        rows = np.arange(counts.max())
        inputs, targets = (
            np.array([array.take(rows, axis=0, mode="wrap").T for array in side]) for side in zip(*tables, strict=True)
        )
        return cls(inputs, targets, (rows < counts[:, None, None]).astype(float))

    @property
    def length(self) -> int:
        return self.present.shape[-1]

    def at(self, index: Any) -> "Rows":
        return Rows(self.inputs[index], self.targets[index], self.present[index])

    def blocks(self, size: int) -> list["Rows"]:
        return [self] if self.length <= size else [self.at((..., rows)) for rows in slices(self.length, size)]


class Loss:
    """A function of each member's weights as one vector. It takes the rows in blocks, so its memory is bounded."""

    def __init__(self, network: Network, starts: Sequence[Start], fitted: Rows, watched: Rows, loss: str) -> None:
        self.network, self.functions, self.fitted, self.watched = network, network.functions, fitted, watched
        self.loss, self.row_weight = LOSSES[loss]
        arrays, anchored = starts[0].arrays, starts[0].anchored
        ends = np.cumsum([0, *(array.size for array in arrays)]).tolist()
        self._places = [(slice(*ends[i : i + 2]), (-1, *array.shape)) for i, array in enumerate(arrays)]
        self.first = np.array([np.concatenate([array.ravel() for array in start.arrays]) for start in starts])
        self.anchor = self.first * np.repeat([i in anchored for i in range(len(arrays))], np.diff(ends))
        self.outputs = fitted.targets.shape[1]
        self.counts = fitted.present.sum(axis=(1, 2))
        self.decay = np.zeros(len(starts))
        self.block_rows = max(1, _BLOCK // (self.first.size * self.outputs))
        self._last: tuple[Any, ...] = (None, None)

    def members(self, which: np.ndarray) -> Self:
        some = copy.copy(self)
        some.fitted, some.watched = self.fitted.at(which), self.watched.at(which)
        some.first, some.anchor = self.first[which], self.anchor[which]
        some.counts, some.decay = self.counts[which], self.decay[which]
        return some

    def arrays(self, weights: np.ndarray) -> list[np.ndarray]:
        return [weights[:, place].reshape(shape) for place, shape in self._places]

    def misfit(self, weights: np.ndarray, rows: Rows) -> np.ndarray:
        """The loss summed over some rows; infinite where the network overflows."""
        total = np.zeros(len(weights))
        for block in rows.blocks(max(self.block_rows, 512)):
            total += (self.loss(self._forward(weights, block)[0]) * block.present).sum(axis=(1, 2))
        return np.fmin(total, np.inf)

    def penalty(self, weights: np.ndarray) -> np.ndarray:
        moved = weights - self.anchor
        return self.decay * np.vecdot(moved, moved)

    def pull(self, weights: np.ndarray) -> np.ndarray:
        """Half the gradient of the penalty."""
        return self.decay[:, None] * (weights - self.anchor)

    def value(self, weights: np.ndarray) -> np.ndarray:
        return self.misfit(weights, self.fitted) + self.penalty(weights)

    def gradient(self, weights: np.ndarray, batch: np.ndarray | None = None) -> np.ndarray:
        """The gradient of `value`, or its estimate from a `batch` of the rows."""
        rows, total = self.fitted if batch is None else self.fitted.at((..., batch)), np.zeros_like(weights)
        for block in rows.blocks(max(self.block_rows, 512)):
            errors, tape, arrays = self._forward(weights, block)
            parts = self.network.backward(tape, arrays, self.row_weight(errors) * errors * block.present, _summed)
            total += np.concatenate([part.sum(axis=-1).reshape(len(weights), -1) for part in parts], axis=1)
        return 2 * (total * (self.fitted.length / rows.length) + self.pull(weights))

    def linearised(self, weights: np.ndarray, rows: Rows) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """Blocks of the Jacobian, (members, weights, errors), and the errors, both weighted for the loss."""
        for block in rows.blocks(self.block_rows):
            errors, tape, arrays = self._forward(weights, block)
            roots = np.sqrt(self.row_weight(errors)) * block.present
            each_output = roots * np.eye(self.outputs)[:, None, :, None]
            parts = self.network.backward(tape, arrays, each_output, _each_row)
            jacobian = np.empty((*weights.shape, *errors.shape[1:]))
            shape = (self.outputs, len(weights), -1, block.length)
            np.concatenate([part.reshape(shape) for part in parts], axis=2, out=jacobian.transpose(2, 0, 1, 3))
            yield jacobian.reshape(*weights.shape, -1), (roots * errors).reshape(len(weights), -1)

    def whole_jacobian(self, weights: np.ndarray, rows: Rows) -> tuple[np.ndarray, np.ndarray]:
        """`linearised`, in one piece."""
        blocks = list(self.linearised(weights, rows))
        jacobians, errors = zip(*blocks, strict=True)
        return blocks[0] if len(blocks) == 1 else (np.concatenate(jacobians, axis=2), np.concatenate(errors, axis=1))

    def _forward(self, weights: np.ndarray, rows: Rows) -> tuple[Any, ...]:
        """The errors, the tape and the arrays. Derivatives are mostly wanted where the last trial step ended."""
        if rows is self._last[0] and weights is self._last[1]:
            return self._last[2:]
        outputs, tape = self.network.forward(rows.inputs, arrays := self.arrays(weights), self.functions)
        found = outputs - rows.targets, tape, arrays
        if rows is self.fitted:
            self._last = rows, weights, *found
        return found


def _each_row(left: np.ndarray, right: np.ndarray) -> np.ndarray:
    return left[..., :, None, :] * right[..., None, :, :]


def _summed(left: np.ndarray, right: np.ndarray) -> np.ndarray:
    return (left @ right.mT)[..., None]
