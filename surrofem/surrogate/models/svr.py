"""Support vector regression, trained by scikit-learn."""

from dataclasses import dataclass
from typing import ClassVar, Literal

import numpy as np
from pydantic import Field
from scipy.spatial.distance import cdist

from surrofem.surrogate.blocks import BLOCK_VALUES, in_blocks
from surrofem.surrogate.learner import OptionGrid, Predictor, Training
from surrofem.surrogate.scaling import EncodedLearner, Encoder, Scaling

MOST_ROWS = 5000  # training time grows faster than the square of the rows
MOST_ITERATIONS = 2_000_000


@dataclass(frozen=True, eq=False)
class FittedVectors(Predictor):
    """The standardised response is `bias` plus `weights` times the kernel between the inputs and `vectors`."""

    encoder: Encoder
    output: Scaling
    kernel: str
    gamma: float
    degree: int
    vectors: np.ndarray
    weights: np.ndarray
    bias: float
    rows: int

    def predict(self, points: np.ndarray) -> np.ndarray:
        summed = in_blocks(self._summed, self.encoder(points), BLOCK_VALUES // max(len(self.vectors), 1))
        return self.output.restore(summed[:, None] + self.bias)

    def describe(self) -> str:
        return f"{len(self.vectors):,} support vectors from {self.rows:,} rows, with the {self.kernel} kernel"

    def _summed(self, inputs: np.ndarray) -> np.ndarray:
        if self.kernel == "rbf":
            return np.exp(-self.gamma * cdist(inputs, self.vectors, "sqeuclidean")) @ self.weights
        products = inputs @ self.vectors.T
        return (products if self.kernel == "linear" else (self.gamma * products + 1) ** self.degree) @ self.weights


class SupportVectors(EncodedLearner):
    """The response is standardised, so `epsilon` is in its standard deviations.

    `gamma` defaults to one over twice the inputs' total variance. `degree` is the polynomial kernel's.
    """

    grid: ClassVar[OptionGrid] = {
        "C": (1.0, 10.0, 100.0),
        "epsilon": (0.01, 0.1),
        "gamma": (0.03, 0.1, 0.3, 1.0),
    }

    kernel: Literal["rbf", "linear", "polynomial"] = "rbf"
    C: float = Field(default=10.0, gt=0)
    epsilon: float = Field(default=0.05, ge=0)
    gamma: float | None = Field(default=None, gt=0)
    degree: int = Field(default=2, ge=1, le=6)

    def fit(self, data: Training, rng: np.random.Generator) -> FittedVectors:
        from sklearn import config_context
        from sklearn.svm import SVR

        encoder, output = self.encoder(data), Scaling.of(data.targets)
        rows = rng.choice(len(data), MOST_ROWS, replace=False) if len(data) > MOST_ROWS else slice(None)
        inputs, targets = encoder(data.points[rows]), output(data.targets[rows])[:, 0]
        gamma = self.gamma or 0.5 / (float(inputs.var(axis=0).sum()) or 1.0)
        kernel = self.kernel.removesuffix("nomial")
        machine = SVR(
            kernel=kernel,
            C=self.C,
            epsilon=self.epsilon,
            gamma=gamma,
            degree=self.degree,
            coef0=1,
            max_iter=MOST_ITERATIONS,
        )
        with config_context(assume_finite=True, skip_parameter_validation=True):
            machine.fit(inputs, targets)
        found = machine.support_vectors_, machine.dual_coef_[0], float(machine.intercept_[0])
        return FittedVectors(encoder, output, self.kernel, gamma, self.degree, *found, len(inputs))
