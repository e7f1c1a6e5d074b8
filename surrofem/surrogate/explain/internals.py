"""Importance read from inside a model. Each method gives shares (factors, responses), or one column for all."""

from collections.abc import Callable, Sequence

import numpy as np

from surrofem.surrogate.learner import Predictor
from surrofem.surrogate.networks.activations import ACTIVATIONS
from surrofem.surrogate.networks.cascade import CascadeNetwork
from surrofem.surrogate.networks.network import Layered


class Inapplicable(Exception):
    """A method does not suit the model. The message says why."""


def split_gain(predictor: Predictor, factors: int) -> np.ndarray:
    """Each factor's share of the gain from the splits of boosted trees."""
    if (gains := getattr(predictor, "importances", None)) is None:
        raise Inapplicable("it reads the splits of boosted trees.")
    return _shares(gains[:, None])


def garson(predictor: Predictor, factors: int) -> np.ndarray:
    """Each hidden neuron's absolute output weight, shared among its inputs by their absolute weights."""
    network = _layered(predictor)
    *hidden, last = map(np.abs, network.weights)
    return _by_factor(network, _along_paths(network, [*map(_shares, hidden), last]), factors)


def connection_weights(predictor: Predictor, factors: int) -> np.ndarray:
    """The signed sum over all paths of the product of their weights. A category has no direction, so no sign."""
    network = _layered(predictor)
    sums = _along_paths(network, network.weights)
    return _by_factor(network, np.where(network.encoder.level[:, None] < 0, sums, np.abs(sums)), factors)


def most_squares(predictor: Predictor, factors: int) -> np.ndarray:
    """The squared change in training of the weights that leave each input."""
    network = _layered(predictor)
    if network.initial_weights is None:
        raise Inapplicable("it needs the weights that training began with, and an imported network has none.")
    inputs, layers = len(network.encoder.factor), None if isinstance(network, CascadeNetwork) else 1
    pairs = zip(network.weights[:layers], network.initial_weights[:layers], strict=True)
    changes = np.hstack([(last - first)[:inputs] for last, first in pairs])
    return _by_factor(network, (changes**2).sum(axis=1, keepdims=True), factors)


INTERNAL: dict[str, Callable[[Predictor, int], np.ndarray]] = {
    "gain": split_gain,
    "garson": garson,
    "connection-weights": connection_weights,
    "most-squares": most_squares,
}


def _layered(predictor: Predictor) -> Layered:
    if not isinstance(predictor, Layered):
        raise Inapplicable("it reads the weights of an mlp or cascade network.")
    return predictor


def _along_paths(network: Layered, weights: Sequence[np.ndarray]) -> np.ndarray:
    """(inputs, responses): each input alone, sent through these weights with no biases or activations."""
    arrays = [array for layer in weights for array in (layer, np.zeros(layer.shape[1]))]
    return network.forward(np.eye(len(network.encoder.factor)), arrays, [ACTIVATIONS["linear"]] * len(weights))[0].T


def _by_factor(network: Layered, by_input: np.ndarray, factors: int) -> np.ndarray:
    return _shares((network.encoder.factor == np.arange(factors)[:, None]) @ by_input)


def _shares(sizes: np.ndarray) -> np.ndarray:
    total = np.abs(sizes).sum(axis=0)
    return sizes / np.where(total > 0, total, 1.0)
