"""Gradient-boosted trees: on exact splits for small tables, and on histograms for large."""

from dataclasses import dataclass
from functools import cached_property
from typing import ClassVar, Literal, NamedTuple

import numpy as np
import pandas as pd
from pydantic import Field

from surrofem.surrogate.blocks import in_blocks
from surrofem.surrogate.learner import OptionGrid, Predictor, Training
from surrofem.surrogate.scaling import EncodedLearner, Encoder, Scaling

MOST_EXACT_ROWS = 1000
MOST_DEPTH = 16
MOST_TREES = 20_000
BLOCK_NODES = 2**15


@dataclass(frozen=True, eq=False)
class Trees(Predictor):
    """The standardised response is `bias` plus the `value` of the leaf that each tree leads to from its root.

    The nodes of all trees share arrays. A node leads to its second child if its `input`, in single precision, exceeds
    its `threshold`, and else to its first; a leaf's children are itself. `importances` are the factors' shares of the
    splits' gain.
    """

    encoder: Encoder
    output: Scaling
    bias: float
    depth: int
    roots: np.ndarray
    input: np.ndarray
    threshold: np.ndarray
    children: np.ndarray
    value: np.ndarray
    importances: np.ndarray

    def predict(self, points: np.ndarray) -> np.ndarray:
        summed = in_blocks(self._summed, single(self.encoder(points)), BLOCK_NODES // len(self.roots))
        return self.output.restore(summed[:, None] + self.bias)

    def describe(self) -> str:
        return f"{len(self.roots):,} boosted trees of depth {self.depth}"

    @cached_property
    def _indices(self) -> tuple[np.ndarray, np.ndarray]:
        return self.input.astype(np.intp), self.children.astype(np.intp).ravel()

    def _summed(self, inputs: np.ndarray) -> np.ndarray:
        column, children = self._indices
        flat, starts = inputs.astype(float).ravel(), np.arange(len(inputs))[:, None] * inputs.shape[1]
        node = self.roots[None]
        for _ in range(min(self.depth, MOST_DEPTH)):
            node = children.take(2 * node + (flat.take(starts + column.take(node)) > self.threshold.take(node)))
        return self.value.take(node).sum(axis=1)


def single(inputs: np.ndarray) -> np.ndarray:
    """Inputs in the single precision in which tree libraries compare them."""
    return np.clip(inputs, -1e38, 1e38).astype(np.float32)


def factor_shares(gains: np.ndarray, encoder: Encoder) -> np.ndarray:
    """Each factor's share, from an amount for each input. All are 0 if nothing was gained."""
    summed = np.bincount(encoder.factor, gains)
    return summed / (summed.sum() or 1.0)


class _Nodes(NamedTuple):
    leaf: np.ndarray
    input: np.ndarray
    threshold: np.ndarray
    left: np.ndarray
    right: np.ndarray
    value: np.ndarray
    gain: np.ndarray


def _joined(trees: list[_Nodes]) -> tuple[np.ndarray, _Nodes]:
    """The roots, and all the trees' nodes numbered through."""
    sizes = np.array([len(tree.leaf) for tree in trees])
    roots, nodes = np.cumsum(sizes) - sizes, _Nodes(*map(np.concatenate, zip(*trees, strict=True)))
    first = np.repeat(roots, sizes)
    return roots, nodes._replace(left=nodes.left + first, right=nodes.right + first)


class Boosting(EncodedLearner):
    """`trees` trees of at most `depth` levels, each shrunk by `rate`, with at least `leaf_rows` rows in a leaf."""

    grid: ClassVar[OptionGrid] = {"depth": (2, 3, 5), "trees": (100, 400), "rate": (0.03, 0.1)}

    depth: int = Field(default=3, ge=1, le=MOST_DEPTH)
    trees: int = Field(default=200, ge=1, le=MOST_TREES)
    rate: float = Field(default=0.1, gt=0, le=1)
    loss: Literal["squared", "absolute", "huber"] = "squared"
    leaf_rows: int = Field(default=1, ge=1)

    def fit(self, data: Training, rng: np.random.Generator) -> Trees:
        encoder, output = self.encoder(data), Scaling.of(data.targets)
        inputs, targets = single(encoder(data.points)), output(data.targets)[:, 0]
        seed = int(rng.integers(2**31))
        if len(data) > MOST_EXACT_ROWS and self.loss != "huber":
            bias, roots, nodes = self._binned(inputs, targets)
        else:
            bias, roots, nodes = (self._exact if self.loss == "squared" else self._robust)(inputs, targets, seed)
        children = np.column_stack([nodes.left, nodes.right])
        children[nodes.leaf] = np.flatnonzero(nodes.leaf)[:, None]
        column = np.where(nodes.leaf, 0, nodes.input).astype(np.int32)
        gains = np.bincount(column, np.where(nodes.leaf, 0, np.maximum(nodes.gain, 0)), inputs.shape[1])
        arrays = roots, column, nodes.threshold, children.astype(np.int32), nodes.value
        return Trees(encoder, output, bias, self.depth, *arrays, factor_shares(gains, encoder))

    def _exact(self, inputs: np.ndarray, targets: np.ndarray, seed: int) -> tuple[float, np.ndarray, _Nodes]:
        from surrofem.surrogate.models.exact_splits import boost

        bias, turns = float(targets.mean()), np.random.default_rng(seed).random((self.trees, inputs.shape[1])).argsort()
        roots, nodes = boost(inputs, targets - bias, turns, self.depth, self.leaf_rows, self.rate)
        left, threshold, value = nodes["left"], nodes["threshold"].copy(), nodes["value"].copy()
        return bias, roots, _Nodes(left == 0, nodes["input"], threshold, left, left + 1, value, nodes["gain"])

    def _robust(self, inputs: np.ndarray, targets: np.ndarray, seed: int) -> tuple[float, np.ndarray, _Nodes]:
        from sklearn import config_context
        from sklearn.ensemble import GradientBoostingRegressor

        # Huber's loss has no histogram version, so on a large table each tree sees a sample.
        share = min(1.0, 2 * MOST_EXACT_ROWS / len(inputs))
        loss = self.loss if self.loss == "huber" else f"{self.loss}_error"
        shape = {"n_estimators": self.trees, "max_depth": self.depth, "min_samples_leaf": self.leaf_rows}
        with config_context(assume_finite=True, skip_parameter_validation=True):
            machine = GradientBoostingRegressor(
                loss=loss, learning_rate=self.rate, subsample=share, random_state=seed, **shape
            )
            machine.fit(inputs, targets)
        trees = []
        for tree in (estimator.tree_ for estimator in machine.estimators_[:, 0]):
            left, right, squares = tree.children_left, tree.children_right, tree.impurity * tree.weighted_n_node_samples
            value, gain = self.rate * tree.value[:, 0, 0], squares - squares[left] - squares[right]
            trees.append(_Nodes(left < 0, tree.feature, tree.threshold, left, right, value, gain))
        return float(machine.init_.predict(inputs[:1])[0]), *_joined(trees)

    def _binned(self, inputs: np.ndarray, targets: np.ndarray) -> tuple[float, np.ndarray, _Nodes]:
        from surrofem.surrogate.models.histograms import bin_edges, grow

        edges = np.array([bin_edges(values) for values in inputs.T])
        bins = np.column_stack([*map(np.searchsorted, edges, inputs.T)]).astype(np.uint8)
        squared = self.loss == "squared"
        bias = float(targets.mean() if squared else np.median(targets))
        residuals, trees = targets - bias, []
        for _ in range(self.trees):
            descent = residuals if squared else np.sign(residuals)
            column, last, left, gain, leaf_of = grow(bins, descent, self.depth, self.leaf_rows)
            if squared:
                value = np.bincount(leaf_of, residuals) / np.bincount(leaf_of).clip(1)
            else:
                value = (
                    pd.Series(residuals).groupby(leaf_of).median().reindex(range(len(left)), fill_value=0).to_numpy()
                )
            value = self.rate * value
            residuals -= value[leaf_of]
            trees.append(_Nodes(left == 0, column, edges[column, last], left, left + 1, value, gain))
        return bias, *_joined(trees)
