"""The training of any network: restarts, early stopping and the choice of weight decay."""

import itertools
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Literal, NamedTuple

import numpy as np
from pydantic import Field

from surrofem.core.errors import InputError
from surrofem.core.schema import Section
from surrofem.surrogate.networks import methods
from surrofem.surrogate.networks.network import Network
from surrofem.surrogate.networks.objective import Loss, Rows, Start

MAX_WEIGHTS = 2_000_000
MAX_MATRIX_WEIGHTS = 4000  # for the methods that keep a matrix of weights by weights
_MANY_SETTINGS = 500
# For each method: its most epochs, its patience, and the epochs between two looks at the decay.
_PACE = {"lm": (60, 6, 5), "bfgs": (300, 30, 25), "gd": (600, 50, 50)}
FIRST_DECAY = 0.01
_LEAST, _MOST = 1e-8, 100.0
_NUMBERS, _ERRORS = 4_000_000, 1000  # the largest Jacobian to look at, and its most rows
_SIDE_BY_SIDE = 250_000  # numbers in the matrices of networks that are trained together, to stay in the cache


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


class Problem(NamedTuple):
    """Scaled `inputs` and `targets`, (rows, columns), and each row's setting. `begin` draws fresh weights.

    `network` makes the network from its trained arrays and those that it began with.
    """

    inputs: np.ndarray
    targets: np.ndarray
    settings: np.ndarray
    begin: Callable[[], Start]
    network: Callable[[list[np.ndarray], list[np.ndarray]], Network]


class _Restart(NamedTuple):
    number: int  # of its problem
    problem: Problem
    start: Start
    fitted: tuple[np.ndarray, np.ndarray]
    watched: tuple[np.ndarray, np.ndarray]


def train(schedule: Schedule, problems: Iterable[Problem], rng: np.random.Generator) -> Iterator[Network]:
    """The best restart for each problem."""
    batches = _batches(schedule, _restarts(schedule, problems, rng))
    results = (result for method, batch in batches for result in _train_together(schedule, method, batch, rng))
    for _, attempts in itertools.groupby(results, lambda result: result[0].number):
        restart, _, arrays = min(attempts, key=lambda result: result[1])
        yield restart.problem.network(arrays, restart.start.arrays)


def _restarts(schedule: Schedule, problems: Iterable[Problem], rng: np.random.Generator) -> Iterator[_Restart]:
    for number, problem in enumerate(problems):
        many = problem.settings.max() >= _MANY_SETTINGS
        share = 0.15 * (many or schedule.decay is not None) if schedule.holdout is None else schedule.holdout
        held = held_rows(problem.settings, share, rng)
        kept = rng.permutation(np.flatnonzero(~held))  # shuffled, so that the first rows are a fair sample
        fitted, watched = ((problem.inputs[rows], problem.targets[rows]) for rows in (kept, held))
        for _ in range(schedule.restarts or (1 if many else 3)):
            yield _Restart(number, problem, problem.begin(), fitted, watched)


def _batches(schedule: Schedule, restarts: Iterable[_Restart]) -> Iterator[tuple[str, list[_Restart]]]:
    """Neighbours that can be trained side by side, with their method."""

    def sizes(one: _Restart) -> tuple[int, int]:
        return sum(array.size for array in one.start.arrays), one.fitted[1].size

    def kind(one: _Restart) -> tuple[str, object]:
        return _method(schedule, *sizes(one)), ([array.shape for array in one.start.arrays], len(one.watched[0]) > 0)

    for (method, _), alike in itertools.groupby(restarts, kind):
        for first in alike:
            weights, errors = sizes(first)
            room = _SIDE_BY_SIDE // (weights * max(errors, weights * (method == "bfgs")))
            yield method, [first, *itertools.islice(alike, max(room - 1, 0))]  # noqa: B031


def held_rows(settings: np.ndarray, share: float, rng: np.random.Generator) -> np.ndarray:
    """A mask of all the rows of a random `share` of the settings."""
    count = settings.max() + 1
    return (rng.permutation(count) < round(share * count))[settings]


def _train_together(
    schedule: Schedule, method: str, batch: Sequence[_Restart], rng: np.random.Generator
) -> Iterator[tuple[_Restart, float, list[np.ndarray]]]:
    """Each restart with its score, lower being better, and its trained arrays."""
    starts = [one.start for one in batch]
    network = batch[0].problem.network(starts[0].arrays, starts[0].arrays)
    rows = Rows.of([one.fitted for one in batch]), Rows.of([one.watched for one in batch])
    objective = Loss(network, starts, *rows, schedule.loss)
    with np.errstate(all="ignore"):  # a trial step may overflow, and is then refused
        scores, weights = _descend(schedule, method, objective, rng)
    for restart, score, *arrays in zip(batch, scores, *objective.arrays(weights), strict=True):
        yield restart, score, arrays


def _descend(schedule: Schedule, name: str, objective: Loss, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    """Each member's score and weights: those best on the watched rows, or else the last."""
    epochs, patience, interval = _PACE[name]
    objective.decay[:] = FIRST_DECAY if schedule.decay is None else schedule.decay
    if name == "gd":
        method: methods.Method = methods.GradientDescent(objective, schedule.rate, rng)
    else:
        method = methods.Bfgs(objective) if name == "bfgs" else methods.LevenbergMarquardt(objective)
    best, running, watching = objective.first.copy(), np.arange(len(objective.first)), objective.watched.length > 0
    least, surprise = np.full((2, len(best)), np.inf)
    best_epoch = np.zeros(len(best), int)
    for epoch in range(1, (schedule.epochs or epochs) + 1):
        better = going = method.epoch()
        if watching:
            errors = method.objective.misfit(method.weights, method.objective.watched)
            better = going & (errors < least[running])
            least[running[better]], best_epoch[running[better]] = errors[better], epoch
            going = going & (epoch - best_epoch[running] < (schedule.patience or patience))
        best[running[better]] = method.weights[better]
        if schedule.decay is None and epoch % interval == 0:
            decay, found = reweigh(method.objective, method.weights)
            settled = (abs(surprise[running] - found) < 0.2) & (abs(np.log(decay / method.objective.decay)) < 0.05)
            objective.decay[running[going]], surprise[running] = decay[going], found
            method.objective.decay[going] = decay[going]
            going = going & ~settled
        if not going.all():
            if not len(running := running[going]):
                break
            method.keep(going)
    if watching:
        return least, best
    return (reweigh(objective, best)[1] if schedule.decay is None else objective.value(best)), best


def _method(schedule: Schedule, weights: int, errors: int) -> str:
    affordable = weights <= MAX_MATRIX_WEIGHTS and errors * weights * min(errors, weights) <= 2e10
    method = schedule.training or ("lm" if affordable else "gd")
    if weights > (limit := MAX_WEIGHTS if method == "gd" else MAX_MATRIX_WEIGHTS):
        advice = "" if method == "gd" else ', or set training = "gd"'
        raise InputError(
            f"the network has {weights:,} weights, and {method} trains {limit:,}; make it smaller{advice}."
        )
    return method


def reweigh(objective: Loss, weights: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The next decay, and minus twice the log evidence for these weights, up to a constant.

    This is MacKay's evidence framework, also called Bayesian regularisation.
    The best decay is the noise's variance over the weights' variance. Each is estimated with the degrees of freedom
    that the fit leaves it, which the network's linearisation gives.
    """
    size, outputs, rows = weights.shape[1], objective.outputs, objective.fitted
    sample = rows.blocks(max(1, min(_NUMBERS // size, _ERRORS) // outputs))[0]
    jacobian, errors = objective.whole_jacobian(weights, sample)
    gram = jacobian.mT @ jacobian if errors.shape[1] < size else jacobian @ jacobian.mT
    finite = np.isfinite(gram).all(axis=(1, 2))
    gram[~finite] = 0
    total, scale = objective.counts * outputs, objective.counts / sample.present.sum(axis=(1, 2))
    decay, tiny = objective.decay, np.finfo(float).tiny
    curvatures = np.linalg.eigvalsh(gram).clip(0) * (scale / decay)[:, None]  # in units of the decay
    used = (curvatures / (curvatures + 1)).sum(axis=1)
    misfit, penalty = scale * np.vecdot(errors, errors), objective.penalty(weights)
    best = misfit / np.maximum(total - used, 1e-6) * used * decay / (penalty + tiny)
    surprise = total * np.log(misfit + penalty + tiny) + np.log1p(curvatures).sum(axis=1)
    # It rises slowly: the errors of a half-trained network look like noise, and strong decay kills neurons for good.
    best = np.clip(best, np.maximum(decay / 10, _LEAST), np.minimum(decay * 3, _MOST))
    return np.where(finite, best, decay), np.where(finite, surprise, np.inf)
