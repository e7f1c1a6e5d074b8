"""A long short-term memory network that reads the factors as a sequence."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
from pydantic import Field

from surrofem.surrogate.networks.activations import Transfer, logistic
from surrofem.surrogate.networks.learner import NetworkLearner, random_weights, varying
from surrofem.surrogate.networks.network import Network, Outer, weighted_sums
from surrofem.surrogate.networks.objective import Start
from surrofem.surrogate.scaling import Encoder, Scaling


@dataclass(frozen=True, eq=False)
class LstmNetwork(Network):
    """Step t reads input t. Factors are unlike quantities, so each step has its own row of `entry` weights.

    `entry` is (inputs, 4 units), `recurrent` (units, 4 units) and `bias` (4 units,), each in the order input gate,
    forget gate, output gate, candidate. `readout`, (units, outputs), and `offset` act on the last hidden state.
    """

    entry: np.ndarray
    recurrent: np.ndarray
    bias: np.ndarray
    readout: np.ndarray
    offset: np.ndarray

    @staticmethod
    def forward(x: np.ndarray, arrays: Sequence[np.ndarray], functions: Sequence[Transfer]) -> tuple[np.ndarray, Any]:
        entry, recurrent, bias, readout, offset = arrays
        units, steps = recurrent.shape[-2], []
        entering = entry[..., None] * x[..., None, :] + bias[..., None, :, None]
        hidden = cell = np.zeros((*x.shape[:-2], units, x.shape[-1]))
        for step in range(x.shape[-2]):
            sums = entering[..., step, :, :] + recurrent.swapaxes(-1, -2) @ hidden
            gates, candidate = logistic(sums[..., : 3 * units, :]), np.tanh(sums[..., 3 * units :, :])
            admit, keep, show = gates[..., :units, :], gates[..., units:-units, :], gates[..., -units:, :]
            before, cell = cell, keep * cell + admit * candidate
            squashed = np.tanh(cell)
            steps.append((hidden, before, gates, admit, keep, show, candidate, squashed))
            hidden = show * squashed
        return weighted_sums(hidden, readout, offset), (x, steps, hidden)

    def backward(self, tape: Any, arrays: Sequence[np.ndarray], slopes: np.ndarray, outer: Outer) -> list[np.ndarray]:
        (x, steps, last), (_, recurrent, _, readout, _) = tape, arrays
        by_hidden, by_cell, by_recurrent, by_sums = readout @ slopes, np.zeros(()), np.zeros(()), []
        for hidden, before, gates, admit, keep, show, candidate, squashed in reversed(steps):
            by_cell = by_cell + by_hidden * show * (1 - squashed * squashed)
            by_gates = np.concatenate([by_cell * candidate, by_cell * before, by_hidden * squashed], axis=-2)
            by_gates *= gates - gates * gates
            by_sums.append(np.concatenate([by_gates, by_cell * admit * (1 - candidate * candidate)], axis=-2))
            by_recurrent = by_recurrent + outer(hidden, by_sums[-1])
            by_hidden, by_cell = recurrent @ by_sums[-1], by_cell * keep
        by_step = np.stack(by_sums[::-1], axis=-3)
        return [by_step * x[..., None, :], by_recurrent, by_step.sum(axis=-3), outer(last, slopes), slopes]

    @property
    def arrays(self) -> list[np.ndarray]:
        return [self.entry, self.recurrent, self.bias, self.readout, self.offset]

    def describe(self) -> str:
        return f"LSTM of {len(self.recurrent)} units over {len(self.entry)} steps"


class Lstm(NetworkLearner):
    """One layer of `units` memory cells, and a linear output."""

    units: int = Field(default=4, ge=1, le=256)
    restarts: int | None = Field(default=1, ge=1, le=1000)

    grid: ClassVar[Mapping[str, Sequence[Any]]] = {"units": [2, 3, 4, 6, 8], "scaling": ["range", "standard"]}

    def start(self, inputs: np.ndarray, outputs: int, rng: np.random.Generator) -> Start:
        cells, width = np.ones(self.units, dtype=bool), 4 * self.units
        # The forget gate starts so far open that the first factor still counts after the last step.
        bias = np.repeat([0.0, np.log(2 * inputs.shape[1]), 0.0, 0.0], self.units)
        entry, recurrent = random_weights(varying(inputs), width, rng), 0.5 * random_weights(cells, width, rng)
        return Start([entry, recurrent, bias, random_weights(cells, outputs, rng), np.zeros(outputs)], anchored=(2,))

    def network(
        self, encoder: Encoder, output: Scaling, arrays: list[np.ndarray], first: list[np.ndarray]
    ) -> LstmNetwork:
        return LstmNetwork(encoder, output, *arrays)
