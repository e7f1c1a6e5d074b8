"""The training of any network: restarts, early stopping and the choice of weight decay."""

import itertools
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, Literal

import numpy as np
from pydantic import Field

from surrofem.core.errors import InputError, require
from surrofem.core.schema import Section
from surrofem.surrogate.networks import methods
from surrofem.surrogate.networks.network import Network
from surrofem.surrogate.networks.objective import Loss, Start

MAX_WEIGHTS = 2_000_000
MAX_MATRIX_WEIGHTS = 4000  # for the methods that keep a matrix of weights by weights
_MANY_SETTINGS = 500
# For each method: its most epochs, its patience, and the epochs between two looks at the decay.
_PACE = {"lm": (60, 6, 5), "bfgs": (300, 30, 25), "gd": (600, 50, 50)}
FIRST_DECAY = 0.01
_LEAST, _MOST = 1e-8, 100.0
_NUMBERS, _ERRORS = 4_000_000, 1000  # the largest Jacobian to look at, and its most rows


class Schedule(Section):
    """How a network is trained. What is left at None is chosen to suit the table and the method."""

    training: Literal["lm", "bfgs", "gd"] | None = None
    loss: Literal["squared", "absolute", "huber"] = "squared"
    epochs: int | None = Field(default=None, ge=1, le=1_000_000)
    restarts: int | None = Field(default=None, ge=1, le=1000)
    decay: float | None = Field(default=None, ge=0)
    holdout: float | None = Field(default=None, ge=0, le=0.5)
    patience: int | None = Field(default=None, ge=1)
    rate: float = Field(default=0.03, gt=0, le=10)


def train(
    schedule: Schedule,
    begin: Callable[[], tuple[Network, Start]],
    inputs: np.ndarray,
    targets: np.ndarray,
    settings: np.ndarray,
    rng: np.random.Generator,
) -> tuple[list[np.ndarray], list[np.ndarray]]:
    """The best restart's trained arrays, and those that it began with. `begin` draws a fresh network."""
    many = settings.max() >= _MANY_SETTINGS
    share = 0.15 * (many or schedule.decay is not None) if schedule.holdout is None else schedule.holdout
    held = held_rows(settings, share, rng)
    kept = rng.permutation(np.flatnonzero(~held))  # shuffled, so that the first rows are a fair sample
    fitted, watched = (inputs[kept], targets[kept]), (inputs[held], targets[held])

    def attempt(torch: Any) -> tuple[float, list[np.ndarray], list[np.ndarray]]:
        network, start = begin()
        objective = Loss(torch, network, start, *fitted, schedule.loss)
        score, weights = _descend(schedule, objective, watched, rng)
        return score, objective.arrays(weights), start.arrays

    with _torch() as torch, np.errstate(all="ignore"):  # a trial step may overflow, and is then refused
        attempts = (attempt(torch) for _ in range(schedule.restarts or (1 if many else 3)))
        return min(attempts, key=lambda result: result[0])[1:]


def held_rows(settings: np.ndarray, share: float, rng: np.random.Generator) -> np.ndarray:
    """A mask of all the rows of a random `share` of the settings."""
    count = settings.max() + 1
    return (rng.permutation(count) < round(share * count))[settings]


def _descend(
    schedule: Schedule, objective: Loss, watched: tuple[np.ndarray, np.ndarray], rng: np.random.Generator
) -> tuple[float, np.ndarray]:
    """One run's score, lower being better, and its weights: those best on the `watched` rows, or else the last."""
    method = _method(schedule, objective)
    epochs, patience, interval = _PACE[method]
    objective.decay = FIRST_DECAY if schedule.decay is None else schedule.decay
    if method == "gd":
        steps = methods.gradient_descent(objective, schedule.rate, rng)
    else:
        steps = methods.bfgs(objective) if method == "bfgs" else methods.levenberg_marquardt(objective)
    best, least, best_epoch, surprise = objective.first, np.inf, 0, np.inf
    for epoch, weights in enumerate(itertools.islice(steps, schedule.epochs or epochs), 1):
        if not len(watched[0]):
            best = weights
        elif (error := objective.misfit(weights, *watched)) < least:
            best, least, best_epoch = weights, error, epoch
        elif epoch - best_epoch >= (schedule.patience or patience):
            break
        if schedule.decay is None and epoch % interval == 0:
            decay, previous = objective.decay, surprise
            objective.decay, surprise = reweigh(objective, weights)
            if abs(previous - surprise) < 0.2 and abs(np.log(objective.decay / decay)) < 0.05:
                break
    if len(watched[0]):
        return least, best
    return (reweigh(objective, best)[1] if schedule.decay is None else objective.value(best)), best


def _method(schedule: Schedule, objective: Loss) -> str:
    weights, errors = len(objective.first), objective.targets.size
    affordable = weights <= MAX_MATRIX_WEIGHTS and errors * weights * min(errors, weights) <= 2e10
    method = schedule.training or ("lm" if affordable else "gd")
    if weights > (limit := MAX_WEIGHTS if method == "gd" else MAX_MATRIX_WEIGHTS):
        advice = "" if method == "gd" else ', or set training = "gd"'
        raise InputError(
            f"the network has {weights:,} weights, and {method} trains {limit:,}; make it smaller{advice}."
        )
    return method


@contextmanager
def _torch() -> Iterator[Any]:
    """torch with gradients on and one thread, whose sums are the same on any number of cores; then as it was."""
    torch = require("torch", "torch", "training a network")
    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    try:
        with torch.inference_mode(False), torch.enable_grad():
            yield torch
    finally:
        torch.set_num_threads(threads)


def reweigh(objective: Loss, weights: np.ndarray) -> tuple[float, float]:
    """The next decay, and minus twice the log evidence for these weights, up to a constant.

    This is MacKay's evidence framework, also called Bayesian regularisation.
    The best decay is the noise's variance over the weights' variance. Each is estimated with the degrees of freedom
    that the fit leaves it, which the network's linearisation gives.
    """
    total, outputs = objective.targets.size, objective.targets.shape[1]
    rows = max(1, min(_NUMBERS // len(weights), _ERRORS) // outputs)
    jacobian, errors = map(np.concatenate, zip(*objective.linearised(weights, rows), strict=True))
    gram = jacobian @ jacobian.T if len(jacobian) < len(weights) else jacobian.T @ jacobian
    if not np.isfinite(gram).all():
        return objective.decay, np.inf
    scale, decay, tiny = total / len(errors), objective.decay, np.finfo(float).tiny
    curvatures = np.linalg.eigvalsh(gram).clip(0) * scale
    used = (curvatures / (curvatures + decay)).sum()
    misfit, penalty = scale * (errors @ errors), objective.penalty(weights)
    best = misfit / max(total - used, 1e-6) * used * decay / (penalty + tiny)
    surprise = total * np.log(misfit + penalty + tiny) + np.log1p(curvatures / decay).sum()
    # It rises slowly: the errors of a half-trained network look like noise, and strong decay kills neurons for good.
    return float(np.clip(best, max(decay / 10, _LEAST), min(decay * 3, _MOST))), float(surprise)
