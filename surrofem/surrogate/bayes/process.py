"""Fitted Gaussian processes, and blends of them."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.special import stdtrit

from surrofem.surrogate.bayes.evidence import inverse_factors
from surrofem.surrogate.bayes.kernel import HEAD, Expansion, Features, Kernel
from surrofem.surrogate.bayes.warp import Warp
from surrofem.surrogate.blocks import in_blocks, slices
from surrofem.surrogate.learner import Predictor
from surrofem.surrogate.scaling import Encoder

BLOCK_VALUES = 2**16  # covariances held at once while predicting; few enough to stay in the processor's cache
LEAST_BLOCK = 64
TREE_BLOCK = 4096
MOST_COVARIANCES = 2**22  # among the settings, which opening a model file computes


@dataclass(frozen=True, eq=False)
class Process(Predictor):
    """An average of members that share `inputs` (settings, inputs) and differ in their kernel's `parameters`.

    A member predicts `mean` + covariances @ `weights`. `scatter` (members, settings) is the noise at each setting and
    `noise` that of a new run, both in units of the member's `variance`, which is known to `freedom` degrees of freedom.
    What `trees` predict is added on the modelled scale.
    """

    encoder: Encoder
    warp: Warp
    inputs: np.ndarray
    parameters: np.ndarray
    mean: np.ndarray
    weights: np.ndarray
    scatter: np.ndarray
    noise: np.ndarray
    variance: np.ndarray
    freedom: int
    trees: Predictor | None = None

    def __post_init__(self) -> None:
        (settings, width), members = self.inputs.shape, len(self.parameters)
        shapes = [
            array.shape for array in (self.parameters, self.weights, self.scatter, self.mean, self.noise, self.variance)
        ]
        if shapes != [(members, HEAD + 3 * width), *[(members, settings)] * 2, *[(members,)] * 3]:
            raise ValueError("the arrays of a Gaussian process do not fit together")
        if members * settings**2 > MOST_COVARIANCES:
            raise ValueError("a Gaussian process larger than any that is fitted")

    def predict(self, points: np.ndarray) -> np.ndarray:
        return self.warp.restore(self.centre(points))[:, None]

    def interval(self, points: np.ndarray) -> np.ndarray:
        centre, deviation = self.moments(points)
        half = stdtrit(self.freedom, 0.975) * deviation
        ends = self.warp.restore(centre + np.array([[-1], [1]]) * half)
        return np.vstack([self.warp.restore(centre), np.sort(ends, axis=0)])[:, :, None]

    def describe(self) -> str:
        members = len(self.parameters)
        what = "Gaussian process" if members == 1 else f"average of {members} Gaussian processes"
        if self.trees is not None:
            what = f"{what} and boosted trees" if self.weights.any() else "boosted trees"
        return what + (" on the logarithm" if self.warp.sign else "")

    def left_out(self) -> np.ndarray:
        """An exact process's prediction at each of its settings from the others, with its parameters as they are."""
        precision = self._whiten.mT @ self._whiten
        sums = precision.sum(axis=2)
        diagonal = np.einsum("mii->mi", precision) - sums**2 / sums.sum(axis=1, keepdims=True)
        seen = self._centres(self._kernel(self.inputs, self.inputs)) + self.scatter * self.weights
        return self.warp.restore((seen - self.weights / diagonal).mean(axis=0))

    def centre(self, points: np.ndarray) -> np.ndarray:
        """The prediction on the modelled scale, (rows,)."""
        rows = max(BLOCK_VALUES // len(self._expansion.terms), LEAST_BLOCK)
        summed = in_blocks(lambda block: self._expansion(Features(self.encoder(block))), points, rows)
        return self.mean.mean() + summed + self._correction(points)

    def moments(self, points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Student's centre and scale, as modelled, of a new run."""
        centre, variance = np.empty((2, len(points)))
        whiten, ones = self._whiten, self._whiten.sum(axis=2)
        for rows, inputs, cross in self._blocks(points):
            centres, explained = self._centres(cross), cross @ whiten.mT
            of_mean = (1 - np.vecdot(explained, ones[:, None])) ** 2 / np.vecdot(ones, ones)[:, None]
            share = np.maximum(self._kernel.diagonal(inputs) - np.vecdot(explained, explained), 0) + of_mean
            share += self.noise[:, None]
            centre[rows] = centres.mean(axis=0)
            variance[rows] = self.variance @ share / len(share) + centres.var(axis=0)
        return centre + self._correction(points), np.sqrt(variance)

    @cached_property
    def _kernel(self) -> Kernel:
        return Kernel(self.parameters)

    @cached_property
    def _expansion(self) -> Expansion:
        return Expansion(self._kernel, self.inputs, self.weights / len(self.weights))

    @cached_property
    def _whiten(self) -> np.ndarray:
        return inverse_factors(self._kernel(self.inputs, self.inputs), self.scatter)

    def _centres(self, cross: np.ndarray) -> np.ndarray:
        return self.mean[:, None] + np.vecdot(cross, self.weights[:, None])

    def _correction(self, points: np.ndarray) -> np.ndarray | float:
        if self.trees is None:
            return 0.0
        blocks = np.array_split(points, len(points) // TREE_BLOCK + 1)
        return np.concatenate([self.trees.predict(block)[:, 0] for block in blocks])

    def _blocks(self, points: np.ndarray) -> Iterator[tuple[slice, np.ndarray, np.ndarray]]:
        size = max(BLOCK_VALUES // self.weights.size, LEAST_BLOCK)
        for rows in slices(len(points), size):
            inputs = self.encoder(points[rows])
            yield rows, inputs, self._kernel(inputs, self.inputs)


@dataclass(frozen=True, eq=False)
class Blend(Predictor):
    """Processes on different scales. Their predictions and quantiles are averaged by `shares`, which sum to 1."""

    parts: tuple[Process, ...]
    shares: np.ndarray

    def predict(self, points: np.ndarray) -> np.ndarray:
        return np.tensordot(self.shares, [part.predict(points) for part in self.parts], 1)

    def interval(self, points: np.ndarray) -> np.ndarray:
        return np.tensordot(self.shares, [part.interval(points) for part in self.parts], 1)

    def left_out(self) -> np.ndarray:
        return self.shares @ [part.left_out() for part in self.parts]

    def describe(self) -> str:
        members = sum(len(part.parameters) for part in self.parts)
        share = self.shares @ [bool(part.warp.sign) for part in self.parts]
        return f"average of {members} Gaussian processes, {100 * share:.0f} % on the logarithm"
