"""The fully connected cascade network."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
from pydantic import Field, field_validator

from surrofem.core.errors import InputError
from surrofem.surrogate.networks.activations import CHAIN, Activation, Transfer
from surrofem.surrogate.networks.learner import NetworkLearner, random_weights, varying
from surrofem.surrogate.networks.network import Layered, Outer, weighted_sums
from surrofem.surrogate.networks.objective import Start
from surrofem.surrogate.scaling import Encoder, Scaling


@dataclass(frozen=True, eq=False)
class CascadeNetwork(Layered):
    """Each layer sees the inputs, then every earlier layer: with single neurons, `weights[i]` is (inputs + i, 1)."""

    @staticmethod
    def forward(x: np.ndarray, arrays: Sequence[np.ndarray], functions: Sequence[Transfer]) -> tuple[np.ndarray, Any]:
        tape = []
        for weights, biases, function in zip(arrays[::2], arrays[1::2], functions, strict=True):
            sums = weighted_sums(x, weights, biases)
            tape.append((function, x, sums, layer := function(sums)))
            x = np.concatenate([x, layer], axis=-2)
        return layer, tape

    def backward(self, tape: Any, arrays: Sequence[np.ndarray], slopes: np.ndarray, outer: Outer) -> list[np.ndarray]:
        parts: list[np.ndarray] = []
        seen = tape[-1][1]
        by_all = np.concatenate([np.zeros((*slopes.shape[:-2], *seen.shape[-2:])), slopes], axis=-2)
        for weights, (function, x, sums, layer) in zip(arrays[-2::-2], reversed(tape), strict=True):
            slopes = CHAIN[function](sums, layer, by_all[..., x.shape[-2] :, :])
            parts[:0] = outer(x, slopes), slopes
            by_all = by_all[..., : x.shape[-2], :] + weights @ slopes
        return parts

    def describe(self) -> str:
        return f"cascade of {sum(map(len, self.biases[:-1]))} {self.activations[0]} neurons"


class Cascade(NetworkLearner):
    """`neurons` hidden neurons in a chain, then a linear output."""

    neurons: int = Field(default=4, ge=1, le=100)
    activation: Activation = "tanh"

    grid: ClassVar[Mapping[str, Sequence[Any]]] = {"neurons": [1, 2, 4, 6, 8], "activation": ["tanh", "logistic"]}

    @field_validator("activation")
    @classmethod
    def _refuse_comparisons(cls, name: str) -> str:
        if name in ("softmax", "radbasn", "compet"):
            raise InputError(f"{name} compares the neurons of a layer, and a cascade's stand alone; choose another.")
        return name

    def start(self, inputs: np.ndarray, outputs: int, rng: np.random.Generator) -> Start:
        arrays, live = [], varying(inputs)
        for _ in range(self.neurons):
            arrays += [random_weights(live, 1, rng), rng.normal(0, 0.5, 1)]
            live = np.append(live, True)
        return Start([*arrays, 0.1 * random_weights(live, outputs, rng), np.zeros(outputs)])

    def network(
        self, encoder: Encoder, output: Scaling, arrays: list[np.ndarray], first: list[np.ndarray]
    ) -> CascadeNetwork:
        activations = (*[self.activation] * self.neurons, "linear")
        return CascadeNetwork(encoder, output, tuple(arrays[::2]), tuple(arrays[1::2]), activations, tuple(first[::2]))
