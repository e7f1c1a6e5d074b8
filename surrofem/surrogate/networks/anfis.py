"""The adaptive neuro-fuzzy inference system, of Sugeno's first order.

Each rule covers a cluster of the rows and has its own membership function on every input, so the weights grow with
rules times inputs. A grid of memberships would need 2^inputs rules at least.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, Literal

import numpy as np
from pydantic import Field
from scipy.spatial.distance import cdist

from surrofem.surrogate.networks.activations import Transfer, softmax
from surrofem.surrogate.networks.learner import NetworkLearner, varying
from surrofem.surrogate.networks.network import Network, Outer, weighted_sums
from surrofem.surrogate.networks.objective import Start
from surrofem.surrogate.scaling import Encoder, Scaling

_CLUSTERED_ROWS = 2000


def log_gaussian(distance: np.ndarray) -> np.ndarray:
    return -0.5 * distance * distance


def log_bell(distance: np.ndarray) -> np.ndarray:
    return -np.log1p((distance * distance) ** 2)


# The logarithm of each membership function, and its derivative.
_MEMBERSHIPS: dict[str, tuple[Transfer, Transfer]] = {
    "gaussian": (log_gaussian, np.negative),
    "bell": (log_bell, lambda distance: -4 * distance * distance**2 / (1 + (distance**2) ** 2)),
}


@dataclass(frozen=True, eq=False)
class FuzzyNetwork(Network):
    """A rule fires with the product of its memberships, and the output is the rules' mean, weighted by firing.

    `centres` and `log_widths` are (rules, inputs), `slopes` (inputs, rules x outputs), `intercepts` (rules x outputs,).
    """

    centres: np.ndarray
    log_widths: np.ndarray
    slopes: np.ndarray
    intercepts: np.ndarray
    membership: str

    @staticmethod
    def forward(x: np.ndarray, arrays: Sequence[np.ndarray], functions: Sequence[Transfer]) -> tuple[np.ndarray, Any]:
        centres, log_widths, slopes, intercepts = arrays
        sharpness = np.exp(-log_widths)[..., None]
        distance = (x[..., None, :, :] - centres[..., None]) * sharpness
        shares = softmax(functions[0](distance).sum(-2))  # in logarithms: far from all rules the products underflow
        outputs = intercepts.shape[-1] // centres.shape[-2]
        rules = weighted_sums(x, slopes, intercepts).reshape(*shares.shape[:-1], outputs, x.shape[-1])
        mean = (shares[..., None, :] * rules).sum(-3)
        return mean, (x, sharpness, distance, shares, rules, mean)

    def backward(self, tape: Any, arrays: Sequence[np.ndarray], slopes: np.ndarray, outer: Outer) -> list[np.ndarray]:
        x, sharpness, distance, shares, rules, mean = tape
        by_rules = shares[..., None, :] * slopes[..., None, :, :]
        by_firing = (by_rules * (rules - mean[..., None, :, :])).sum(-2, keepdims=True)
        by_nearness = -by_firing * _MEMBERSHIPS[self.membership][1](distance)
        by_sums = by_rules.reshape(*slopes.shape[:-2], -1, x.shape[-1])
        return [by_nearness * sharpness, by_nearness * distance, outer(x, by_sums), by_sums]

    @property
    def arrays(self) -> list[np.ndarray]:
        return [self.centres, self.log_widths, self.slopes, self.intercepts]

    @property
    def functions(self) -> list[Transfer]:
        return [_MEMBERSHIPS[self.membership][0]]

    def describe(self) -> str:
        return f"ANFIS of {len(self.centres)} rules with {self.membership} memberships"


class Anfis(NetworkLearner):
    """`width` is the memberships' first width, as a share of each input's half range."""

    rules: int = Field(default=8, ge=1, le=200)
    membership: Literal["gaussian", "bell"] = "gaussian"
    width: float = Field(default=2.0, ge=0.01, le=100)

    grid: ClassVar[Mapping[str, Sequence[Any]]] = {
        "rules": [2, 4, 6, 8],
        "membership": ["gaussian", "bell"],
        "width": [1.0, 2.0, 3.0],
    }

    def start(self, inputs: np.ndarray, outputs: int, rng: np.random.Generator) -> Start:
        half_range = np.where(varying(inputs), np.ptp(inputs, axis=0) / 2, 1.0)
        sample = inputs[rng.choice(len(inputs), min(len(inputs), _CLUSTERED_ROWS), replace=False)]
        centres = _clusters(np.unique(sample, axis=0) / half_range, self.rules, rng) * half_range
        log_widths = np.tile(np.log(self.width * half_range), (len(centres), 1))
        size = len(centres) * outputs
        return Start([centres, log_widths, np.zeros((inputs.shape[1], size)), np.zeros(size)], anchored=(0, 1))

    def network(
        self, encoder: Encoder, output: Scaling, arrays: list[np.ndarray], first: list[np.ndarray]
    ) -> FuzzyNetwork:
        centres, log_widths, slopes, intercepts = arrays
        return FuzzyNetwork(encoder, output, centres, log_widths, slopes, intercepts, self.membership)


def _clusters(points: np.ndarray, count: int, rng: np.random.Generator) -> np.ndarray:
    """The fuzzy c-means centres of distinct points: `count` of them, or one for each point if those are fewer."""
    centres = points[rng.permutation(len(points))[:count]]
    for _ in range(10):
        nearness = (cdist(points, centres, "sqeuclidean") + 1e-9) ** -4.0  # so crisp that centres do not merge
        shares = (nearness / nearness.sum(axis=1, keepdims=True)) ** 1.25
        centres = shares.T @ points / shares.sum(axis=0)[:, None]
    return centres
