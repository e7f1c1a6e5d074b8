"""The multilayer perceptron."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Annotated, Any, ClassVar

import numpy as np
from pydantic import BeforeValidator, Field

from surrofem.surrogate.networks.activations import CHAIN, Activation, Transfer
from surrofem.surrogate.networks.learner import NetworkLearner, random_weights, varying
from surrofem.surrogate.networks.network import Layered, Outer, weighted_sums
from surrofem.surrogate.networks.objective import Start
from surrofem.surrogate.scaling import Encoder, Scaling

Sizes = Annotated[
    tuple[Annotated[int, Field(ge=1, le=1024)], ...],
    Field(max_length=16),
    BeforeValidator(lambda sizes: sizes if isinstance(sizes, list | tuple) else [sizes]),
]


@dataclass(frozen=True, eq=False)
class PerceptronNetwork(Layered):
    """Each layer sees the one before it."""

    @staticmethod
    def forward(x: np.ndarray, arrays: Sequence[np.ndarray], functions: Sequence[Transfer]) -> tuple[np.ndarray, Any]:
        tape = []
        for weights, biases, function in zip(arrays[::2], arrays[1::2], functions, strict=True):
            sums = weighted_sums(x, weights, biases)
            tape.append((function, x, sums, x := function(sums)))
        return x, tape

    def backward(self, tape: Any, arrays: Sequence[np.ndarray], slopes: np.ndarray, outer: Outer) -> list[np.ndarray]:
        parts: list[np.ndarray] = []
        for depth, (function, x, sums, values) in reversed(list(enumerate(tape))):
            slopes = CHAIN[function](sums, values, slopes)
            parts[:0] = outer(x, slopes), slopes
            if depth:
                slopes = arrays[2 * depth] @ slopes
        return parts

    def describe(self) -> str:
        sizes = "-".join(map(str, [len(self.weights[0]), *map(len, self.biases)]))
        return f"{sizes} {', '.join(dict.fromkeys(self.activations[:-1] or self.activations))} network"


class Perceptron(NetworkLearner):
    """`hidden` has the neurons of each hidden layer. The output layer is linear."""

    hidden: Sizes = (10,)
    activation: Activation = "tanh"

    grid: ClassVar[Mapping[str, Sequence[Any]]] = {
        "hidden": [(3,), (6,), (10,), (16,), (6, 6)],
        "activation": ["tanh", "logistic", "softmax", "radbas"],
    }

    def start(self, inputs: np.ndarray, outputs: int, rng: np.random.Generator) -> Start:
        arrays, live = [], varying(inputs)
        for size in self.hidden:
            arrays += [random_weights(live, size, rng), rng.normal(0, 0.5, size)]
            live = np.ones(size, dtype=bool)
        return Start([*arrays, 0.1 * random_weights(live, outputs, rng), np.zeros(outputs)])

    def network(
        self, encoder: Encoder, output: Scaling, arrays: list[np.ndarray], first: list[np.ndarray]
    ) -> PerceptronNetwork:
        activations = (*[self.activation] * len(self.hidden), "linear")
        return PerceptronNetwork(
            encoder, output, tuple(arrays[::2]), tuple(arrays[1::2]), activations, tuple(first[::2])
        )
