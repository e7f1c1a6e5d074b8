"""The options that all networks share, and the way from a table to a trained network."""

from collections.abc import Iterable, Iterator
from functools import partial
from typing import Literal

import numpy as np

from surrofem.surrogate.learner import Training
from surrofem.surrogate.networks.network import Network
from surrofem.surrogate.networks.objective import Start
from surrofem.surrogate.networks.training import Problem, Schedule, train
from surrofem.surrogate.scaling import EncodedLearner, Encoder, Scaling


class NetworkLearner(EncodedLearner, Schedule):
    """A kind of network says how its weights start, and which `Network` holds them."""

    outputs: Literal["separate", "joint"] = "separate"

    @property
    def joint(self) -> bool:  # type: ignore[override]
        return self.outputs == "joint"

    def start(self, inputs: np.ndarray, outputs: int, rng: np.random.Generator) -> Start:
        """Random weights for scaled `inputs`, (rows, inputs)."""
        raise NotImplementedError

    def network(self, encoder: Encoder, output: Scaling, arrays: list[np.ndarray], first: list[np.ndarray]) -> Network:
        """The network with the trained `arrays`, which began as `first`."""
        raise NotImplementedError

    def fit(self, data: Training, rng: np.random.Generator) -> Network:
        return next(self.fit_each([data], rng))

    def fit_each(self, sets: Iterable[Training], rng: np.random.Generator) -> Iterator[Network]:
        return train(self, (self._problem(data, rng) for data in sets), rng)

    def _problem(self, data: Training, rng: np.random.Generator) -> Problem:
        encoder, scaling = self.encoder(data), Scaling.of(data.targets)
        inputs, targets = encoder(data.points), scaling(data.targets)
        output = Scaling(scaling.centre, scaling.spread * targets.any(axis=0))  # a constant response stays exact
        begin = partial(self.start, inputs, targets.shape[1], rng)
        return Problem(inputs, targets, data.settings, begin, partial(self.network, encoder, output))


def random_weights(live: np.ndarray, outputs: int, rng: np.random.Generator) -> np.ndarray:
    """(inputs, outputs), for sums of order one. An input that is not `live` never varied, and so has no say."""
    return rng.normal(size=(len(live), outputs)) * live[:, None] / np.sqrt(max(live.sum(), 1))


def varying(inputs: np.ndarray) -> np.ndarray:
    return np.ptp(inputs, axis=0) > 0
