"""Training methods. Each yields the weights after every epoch, and ends when it can find no better ones.

The objective's decay may change between epochs.
"""

from collections.abc import Callable, Iterator

import numpy as np
from scipy.linalg.lapack import dposv

from surrofem.surrogate.networks.objective import Loss

_BATCH = 256


def levenberg_marquardt(objective: Loss) -> Iterator[np.ndarray]:
    """Gauss-Newton steps, damped by the ratio of actual to predicted decrease (Nielsen's rule)."""
    weights, damping = objective.first, 0.05 * objective.targets.size
    misfit = objective.misfit(weights, objective.inputs, objective.targets)
    while True:
        slope, solve = _normal_equations(objective, weights)
        value = misfit + objective.penalty(weights)
        for attempt in range(1, 11):
            step = -solve(objective.decay + damping)
            misfit = objective.misfit(weights + step, objective.inputs, objective.targets)
            if (gain := value - misfit - objective.penalty(weights + step)) > 0:
                break
            damping *= 2**attempt
        else:
            return
        kept = np.clip(gain / (step @ (damping * step - slope)), 0, 1)
        damping = max(damping * max(0.2, 1 - (2 * kept - 1) ** 3), 1e-10)
        weights = weights + step
        yield weights


def _normal_equations(objective: Loss, weights: np.ndarray) -> tuple[np.ndarray, Callable[[float], np.ndarray]]:
    """Half the gradient g, and the solution of (J'J + shift) x = g, worked in the smaller of the two dimensions."""
    slope = objective.decay * (weights - objective.anchor)
    if objective.targets.size < len(weights):
        jacobian, errors = map(np.concatenate, zip(*objective.linearised(weights), strict=True))
        slope += errors @ jacobian
        gram, projected = jacobian @ jacobian.T, jacobian @ slope
        return slope, lambda shift: (slope - _solve(gram, shift, projected) @ jacobian) / shift
    normal = np.zeros((len(weights), len(weights)))
    for jacobian, errors in objective.linearised(weights):
        normal += jacobian.T @ jacobian
        slope += errors @ jacobian
    return slope, lambda shift: _solve(normal, shift, slope)


def _solve(matrix: np.ndarray, shift: float, right: np.ndarray) -> np.ndarray:
    shifted = matrix.copy()
    shifted.flat[:: len(matrix) + 1] += shift
    _, solution, failed = dposv(shifted.T, right, overwrite_a=True)
    return solution * np.nan if failed else solution


def bfgs(objective: Loss) -> Iterator[np.ndarray]:
    """Quasi-Newton steps, halved until they descend enough."""
    weights, decay = objective.first, None
    inverse = np.eye(len(weights)) / objective.targets.size
    while True:
        if decay != objective.decay:
            decay, value, gradient = objective.decay, objective.value(weights), objective.gradient(weights)
        step = -inverse @ gradient
        for _ in range(40):
            if (reached := objective.value(weights + step)) < value + 1e-4 * (step @ gradient):
                break
            step /= 2
        else:
            return
        weights, value = weights + step, reached
        change = objective.gradient(weights) - gradient
        gradient = gradient + change
        if (curvature := step @ change) > 1e-12 * (change @ change):
            moved = inverse @ change
            half = np.outer(step, (0.5 * (1 + change @ moved / curvature) * step - moved) / curvature)
            inverse += half + half.T
        yield weights


def gradient_descent(objective: Loss, rate: float, rng: np.random.Generator) -> Iterator[np.ndarray]:
    """Steps on shuffled batches, with momentum and a step size for each weight (Adam)."""
    weights, rows, steps = objective.first, len(objective.inputs), 0
    mean, square = np.zeros_like(weights), np.zeros_like(weights)
    while True:
        for batch in np.array_split(rng.permutation(rows), -(-rows // _BATCH)):
            gradient, steps = objective.gradient(weights, batch) / rows, steps + 1
            mean, square = 0.9 * mean + 0.1 * gradient, 0.99 * square + 0.01 * gradient**2
            size = rate / np.sqrt(1 + steps / 200)  # shrinking, so that the batches' noise dies down
            weights = weights - size * mean / (1 - 0.9**steps) / (np.sqrt(square / (1 - 0.99**steps)) + 1e-8)
        if not np.isfinite(weights).all():
            return
        yield weights
