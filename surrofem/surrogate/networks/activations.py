"""Transfer functions of weighted sums `z`, (..., neurons, rows), and their derivatives."""

from collections.abc import Callable
from typing import Annotated, Any

import numpy as np
from pydantic import AfterValidator

from surrofem.core.errors import InputError, suggest

Transfer = Callable[[np.ndarray], np.ndarray]


def linear(z: np.ndarray) -> np.ndarray:
    return z


def tanh(z: np.ndarray) -> np.ndarray:
    return np.tanh(z)


def logistic(z: np.ndarray) -> np.ndarray:
    return 0.5 + 0.5 * np.tanh(0.5 * z)  # 1 / (1 + exp(-z)), without overflow


def relu(z: np.ndarray) -> np.ndarray:
    return np.clip(z, 0, None)


def softmax(z: np.ndarray) -> np.ndarray:
    powers = np.exp(z - z.max(axis=-2, keepdims=True))
    return powers / powers.sum(axis=-2, keepdims=True)


def elliotsig(z: np.ndarray) -> np.ndarray:
    return z / (1 + abs(z))


def radbas(z: np.ndarray) -> np.ndarray:
    return np.exp(-z * z)


def radbasn(z: np.ndarray) -> np.ndarray:
    return softmax(-z * z)


def tribas(z: np.ndarray) -> np.ndarray:
    return np.clip(1 - abs(z), 0, None)


def satlin(z: np.ndarray) -> np.ndarray:
    return np.clip(z, 0, 1)


def satlins(z: np.ndarray) -> np.ndarray:
    return np.clip(z, -1, 1)


def hardlim(z: np.ndarray) -> np.ndarray:
    return 0 * z + (z >= 0)


def hardlims(z: np.ndarray) -> np.ndarray:
    return 2 * hardlim(z) - 1


def compet(z: np.ndarray) -> np.ndarray:
    largest = z == z.max(axis=-2, keepdims=True)
    return 0 * z + (largest & (np.cumsum(largest, -2) == 1))


def netinv(z: np.ndarray) -> np.ndarray:
    return 1 / z


# Each function, and its formula for the sum z of one neuron, among the sums Z of its layer.
FORMULAS: dict[Transfer, str] = {
    linear: "z",
    tanh: "tanh(z)",
    logistic: "1/(1 + exp(-z))",
    relu: "max(z, 0)",
    softmax: "exp(z)/sum(exp(Z))",
    elliotsig: "z/(1 + abs(z))",
    radbas: "exp(-z^2)",
    radbasn: "exp(-z^2)/sum(exp(-Z^2))",
    tribas: "max(1 - abs(z), 0)",
    satlin: "min(max(z, 0), 1)",
    satlins: "min(max(z, -1), 1)",
    hardlim: "1 if z >= 0 else 0",
    hardlims: "1 if z >= 0 else -1",
    compet: "1 if z == max(Z) else 0",
    netinv: "1/z",
}
ACTIVATIONS = {function.__name__: function for function in FORMULAS}


def _through_softmax(values: np.ndarray, slopes: np.ndarray) -> np.ndarray:
    weighted = values * slopes
    return weighted - values * weighted.sum(axis=-2, keepdims=True)


# The chain rule: from the sums z, the function's values y and some derivatives s by y, the derivatives by z.
CHAIN: dict[Transfer, Callable[[Any, Any, Any], np.ndarray]] = {
    linear: lambda z, y, s: s,
    tanh: lambda z, y, s: s * (1 - y * y),
    logistic: lambda z, y, s: s * (y - y * y),
    relu: lambda z, y, s: s * (z >= 0),
    softmax: lambda z, y, s: _through_softmax(y, s),
    elliotsig: lambda z, y, s: s / (1 + abs(z)) ** 2,
    radbas: lambda z, y, s: s * (-2 * z * y),
    radbasn: lambda z, y, s: -2 * z * _through_softmax(y, s),
    tribas: lambda z, y, s: s * (-np.sign(z) * (abs(z) <= 1)),
    **dict.fromkeys((satlin, satlins), lambda z, y, s: s * (y == z)),
    **dict.fromkeys((hardlim, hardlims, compet), lambda z, y, s: np.zeros_like(s)),
    netinv: lambda z, y, s: s * (-y * y),
}
_MATLAB = {"purelin": "linear", "tansig": "tanh", "logsig": "logistic", "poslin": "relu"}


def _known(name: str) -> str:
    if name not in ACTIVATIONS and name not in _MATLAB:
        raise InputError(f"there is no activation '{name}'; {suggest(name, [*ACTIVATIONS, *_MATLAB])}")
    return _MATLAB.get(name, name)


Activation = Annotated[str, AfterValidator(_known)]
