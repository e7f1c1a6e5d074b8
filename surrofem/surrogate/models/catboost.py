"""Boosted symmetric trees, trained by CatBoost."""

import json
import tempfile
from dataclasses import dataclass
from pathlib import Path
from typing import Any, ClassVar, Literal

import numpy as np
from pydantic import Field

from surrofem.core.errors import require
from surrofem.surrogate.blocks import BLOCK_VALUES, in_blocks
from surrofem.surrogate.learner import OptionGrid, Predictor, Training
from surrofem.surrogate.models.boosting import MOST_TREES, factor_shares, single
from surrofem.surrogate.scaling import EncodedLearner, Encoder, Scaling

LOSSES = {"squared": "RMSE", "absolute": "MAE", "huber": "Huber:delta=1.345"}


@dataclass(frozen=True, eq=False)
class SymmetricTrees(Predictor):
    """The standardised response is `bias` plus one of each tree's `leaves`, (trees, 2 ** depth).

    Bit k of the leaf's number is set if `input[k, tree]`, in single precision, exceeds `border[k, tree]`.
    `importances` are the factors' shares of the change in prediction that their splits make.
    """

    encoder: Encoder
    output: Scaling
    bias: float
    input: np.ndarray
    border: np.ndarray
    leaves: np.ndarray
    importances: np.ndarray

    def predict(self, points: np.ndarray) -> np.ndarray:
        summed = in_blocks(self._summed, single(self.encoder(points)), BLOCK_VALUES // max(len(self.leaves), 1))
        return self.output.restore(summed[:, None] + self.bias)

    def describe(self) -> str:
        return f"{len(self.leaves):,} CatBoost trees of depth {len(self.input)}"

    def _summed(self, inputs: np.ndarray) -> np.ndarray:
        columns, leaf = inputs.T.copy(), np.zeros((len(self.leaves), len(inputs)), dtype=np.uint16)
        for column, border in zip(self.input[::-1], self.border[::-1], strict=True):
            leaf += leaf
            leaf += columns[column] > border[:, None]
        return self.leaves.take(leaf + np.arange(len(leaf))[:, None] * self.leaves.shape[1]).sum(axis=0)


class CatBoost(EncodedLearner):
    """`trees` trees of `depth` levels, each shrunk by `rate`. `l2` penalises the leaves' values."""

    grid: ClassVar[OptionGrid] = {"depth": (2, 4, 6), "rate": (0.03, 0.1), "l2": (1.0, 5.0)}

    depth: int = Field(default=4, ge=1, le=12)
    trees: int = Field(default=500, ge=1, le=MOST_TREES)
    rate: float = Field(default=0.08, gt=0, le=1)
    loss: Literal["squared", "absolute", "huber"] = "squared"
    l2: float = Field(default=3.0, ge=0)

    def fit(self, data: Training, rng: np.random.Generator) -> SymmetricTrees:
        library = require("catboost", "catboost", "training this model")
        encoder, output = self.encoder(data), Scaling.of(data.targets)
        inputs, targets = single(encoder(data.points)), output(data.targets)[:, 0]
        if not np.ptp(targets) or not np.ptp(inputs, axis=0).any():  # CatBoost refuses both
            return SymmetricTrees(encoder, output, 0.0, *_arrays([]), np.zeros(len(data.space)))
        machine = library.CatBoostRegressor(
            iterations=self.trees,
            depth=self.depth,
            learning_rate=self.rate,
            loss_function=LOSSES[self.loss],
            l2_leaf_reg=self.l2,
            random_seed=int(rng.integers(2**31)),
            thread_count=1,
            logging_level="Silent",
            allow_writing_files=False,
        ).fit(inputs, targets)
        with tempfile.TemporaryDirectory() as folder:
            machine.save_model(str(path := Path(folder, "model.json")), format="json")
            trees = json.loads(path.read_bytes())["oblivious_trees"]
        shares = factor_shares(np.nan_to_num(machine.get_feature_importance(thread_count=1)), encoder)
        return SymmetricTrees(encoder, output, float(machine.get_scale_and_bias()[1]), *_arrays(trees), shares)


def _arrays(trees: list[dict[str, Any]]) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Inputs, borders and leaves. A shallow tree is filled up with borders that nothing exceeds."""
    depth = max((len(tree["splits"] or ()) for tree in trees), default=0)
    column, border = np.zeros((depth, len(trees)), np.int32), np.full((depth, len(trees)), np.inf, np.float32)
    leaves = np.zeros((len(trees), 2**depth))
    for number, tree in enumerate(trees):
        leaves[number, : len(tree["leaf_values"])] = tree["leaf_values"]
        for level, split in enumerate(tree["splits"] or ()):
            column[level, number], border[level, number] = split["float_feature_index"], split["border"]
    return column, border, leaves
