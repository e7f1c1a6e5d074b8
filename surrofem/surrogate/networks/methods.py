"""Training methods, which move all the members of an objective by an epoch at a time.

The objective's decay may change between epochs.
"""

from collections.abc import Callable

import numpy as np
from scipy.linalg.lapack import dposv

from surrofem.surrogate.networks.objective import Loss

_BATCH = 256


class Method:
    """Every attribute that is an array has the members along its first axis. `weights` is never changed in place."""

    def __init__(self, objective: Loss) -> None:
        self.objective, self.weights = objective, objective.first

    def epoch(self) -> np.ndarray:
        """Returns which members have moved. The others can find no better weights, and what they hold is void."""
        raise NotImplementedError

    def keep(self, which: np.ndarray) -> None:
        """Go on with only these members."""
        vars(self).update({name: one[which] for name, one in vars(self).items() if isinstance(one, np.ndarray)})
        self.objective = self.objective.members(which)


class LevenbergMarquardt(Method):
    """Gauss-Newton steps, damped by the ratio of actual to predicted decrease (Nielsen's rule)."""

    def __init__(self, objective: Loss) -> None:
        super().__init__(objective)
        self.damping = 0.05 * objective.counts * objective.outputs
        self.misfit = objective.misfit(self.weights, objective.fitted)

    def epoch(self) -> np.ndarray:
        objective, weights, damping = self.objective, self.weights, self.damping
        slope, solve = _normal_equations(objective, weights)
        value, step = self.misfit + objective.penalty(weights), np.empty_like(weights)
        refused = np.arange(len(weights))
        for attempt in range(1, 11):
            shifts = objective.decay + damping
            for member in refused.tolist():
                step[member] = solve(member, shifts[member])
            self.weights = weights - step
            self.misfit = objective.misfit(self.weights, objective.fitted)
            gain = value - self.misfit - objective.penalty(self.weights)
            if (moved := gain > 0).all():
                break
            refused = np.flatnonzero(~moved)
            damping[refused] *= 2**attempt
        kept = np.minimum(gain / np.vecdot(step, damping[:, None] * step + slope), 1)
        self.damping = np.maximum(damping * np.maximum(0.2, 1 - (2 * np.maximum(kept, 0) - 1) ** 3), 1e-10)
        return moved


def _normal_equations(objective: Loss, weights: np.ndarray) -> tuple[np.ndarray, Callable[[int, float], np.ndarray]]:
    """Half the gradient g, and a member's solution of (J'J + shift) x = g, worked in the smaller dimension."""
    slope, size = objective.pull(weights), weights.shape[1]
    if objective.fitted.length * objective.outputs < size:
        jacobian, errors = objective.whole_jacobian(weights, objective.fitted)
        slope += (jacobian @ errors[..., None])[..., 0]
        gram, projected = jacobian.mT @ jacobian, (slope[:, None] @ jacobian)[:, 0]
        return slope, lambda at, shift: (slope[at] - jacobian[at] @ _solve(gram[at], shift, projected[at])) / shift
    normal = np.zeros((*weights.shape, size))
    for jacobian, errors in objective.linearised(weights, objective.fitted):
        normal += jacobian @ jacobian.mT
        slope += (jacobian @ errors[..., None])[..., 0]
    return slope, lambda at, shift: _solve(normal[at], shift, slope[at])


def _solve(matrix: np.ndarray, shift: float, right: np.ndarray) -> np.ndarray:
    shifted = matrix.copy()
    shifted.ravel()[:: len(matrix) + 1] += shift
    _, solution, failed = dposv(shifted.T, right, lower=True, overwrite_a=True)
    return solution * np.nan if failed else solution


class Bfgs(Method):
    """Quasi-Newton steps, halved until they descend enough."""

    def __init__(self, objective: Loss) -> None:
        super().__init__(objective)
        self.inverse = np.eye(self.weights.shape[1]) / (objective.counts * objective.outputs)[:, None, None]
        self._evaluate()

    def _evaluate(self) -> None:
        self.decay = self.objective.decay.copy()
        self.value, self.gradient = self.objective.value(self.weights), self.objective.gradient(self.weights)

    def epoch(self) -> np.ndarray:
        if (self.decay != self.objective.decay).any():
            self._evaluate()
        weights, value, gradient = self.weights, self.value, self.gradient
        step = -(self.inverse @ gradient[..., None])[..., 0]
        for _ in range(40):
            self.weights = weights + step
            self.value = self.objective.value(self.weights)
            if (moved := self.value < value + 1e-4 * np.vecdot(step, gradient)).all():
                break
            step[~moved] /= 2
        self.gradient = self.objective.gradient(self.weights)
        change = self.gradient - gradient
        curvature, turned = np.vecdot(step, change), (self.inverse @ change[..., None])[..., 0]
        half = ((0.5 + 0.5 * np.vecdot(change, turned) / curvature)[:, None] * step - turned) / curvature[:, None]
        half[~(curvature > 1e-12 * np.vecdot(change, change))] = 0
        self.inverse += np.stack([step, half], axis=2) @ np.stack([half, step], axis=1)
        return moved


class GradientDescent(Method):
    """Steps on shuffled batches, with momentum and a step size for each weight (Adam)."""

    def __init__(self, objective: Loss, rate: float, rng: np.random.Generator) -> None:
        super().__init__(objective)
        self.rate, self.rng, self.steps = rate, rng, 0
        self.mean, self.square = np.zeros_like(self.weights), np.zeros_like(self.weights)

    def epoch(self) -> np.ndarray:
        rows = self.objective.fitted.length
        for batch in np.array_split(self.rng.permutation(rows), -(-rows // _BATCH)) if rows > _BATCH else [None]:
            gradient = self.objective.gradient(self.weights, batch) / self.objective.counts[:, None]
            self.mean, self.square = 0.9 * self.mean + 0.1 * gradient, 0.99 * self.square + 0.01 * gradient**2
            self.steps += 1
            size = self.rate / (1 + self.steps / 200) ** 0.5  # shrinking, so that the batches' noise dies down
            spread = np.sqrt(self.square / (1 - 0.99**self.steps)) + 1e-8
            self.weights = self.weights - size / (1 - 0.9**self.steps) * self.mean / spread
        return np.isfinite(self.weights).all(axis=1)
