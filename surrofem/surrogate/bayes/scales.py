"""Tune a kernel on each scale that a response may have, and weigh the scales against each other."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from surrofem.core.errors import InputError
from surrofem.surrogate.bayes.evidence import Conditioned, LogPosterior, PooledRuns
from surrofem.surrogate.bayes.inference import find_mode
from surrofem.surrogate.bayes.prior import Prior
from surrofem.surrogate.bayes.warp import Warp

Transform = Literal["auto", "none", "log"]

TUNING_SETTINGS = 400
SCOUTING_SETTINGS = 100
LEAST_LOG_SPREAD = 0.02  # a response that varies by less than this share looks the same on both scales
LEAST_SHARE = 0.1
WORSE = 1.3  # the logarithm is dropped if it makes the leave-one-out error in real units this much larger


@dataclass(frozen=True)
class Scale:
    """All the runs on one scale, the prior's coordinates that explain a sample of them best, and the loss there."""

    warp: Warp
    runs: PooledRuns
    mode: np.ndarray
    loss: float  # as a density of the real values, so that scales compare


def warps_for(values: np.ndarray, transform: Transform, response: str) -> list[Warp]:
    """The scales to try, the raw one first."""
    raw, logarithmic = Warp.raw(values), Warp.logarithmic(values)
    if transform == "log":
        if logarithmic is None:
            raise InputError(
                f"{response} reaches or crosses zero, so it has no logarithm; leave out transform = 'log'."
            )
        return [logarithmic]
    worth_trying = transform == "auto" and logarithmic is not None and logarithmic.spread > LEAST_LOG_SPREAD
    return [raw, logarithmic] if worth_trying and logarithmic else [raw]


def spread_sample(runs: PooledRuns, count: int) -> np.ndarray:
    """At most `count` settings at evenly spaced ranks of the response, so that rare values are among them."""
    ranks = np.linspace(0, len(runs) - 1, min(len(runs), count)).round().astype(int)
    return np.sort(np.argsort(runs.means, kind="stable")[ranks])


def weigh_scales(candidates: list[tuple[Warp, PooledRuns]], prior: Prior) -> list[tuple[Scale, float]]:
    """The scales worth keeping, tuned, with their posterior probabilities.

    A long table is scouted on a few settings first, which gives a good start and usually settles the scale.
    """
    first = candidates[0][1]
    sample = spread_sample(first, SCOUTING_SETTINGS if len(first) > 1.5 * SCOUTING_SETTINGS else len(first))
    scales = [tune(warp, runs, sample, prior, prior.starts()) for warp, runs in candidates]
    if len(sample) < len(first):
        hopeful = [scale for scale, _ in _shares(scales, sample, prior, least=1e-4)]
        sample = spread_sample(first, TUNING_SETTINGS)
        scales = [retune(scale, sample, prior) for scale in hopeful]
    return _shares(scales, sample, prior, LEAST_SHARE)


def tune(warp: Warp, runs: PooledRuns, sample: np.ndarray, prior: Prior, starts: np.ndarray) -> Scale:
    some = runs.rows(sample)
    mode, loss = find_mode(LogPosterior(prior, some), starts)
    stretch = warp.stretch(some.means) @ some.counts
    return Scale(warp, runs, mode, loss + stretch * (1 - 1 / some.counts.sum()))  # the mean takes one run's worth


def retune(scale: Scale, sample: np.ndarray, prior: Prior) -> Scale:
    """On more settings. What looked like noise in a few may be short waves, so those starts are tried again."""
    return tune(scale.warp, scale.runs, sample, prior, np.vstack([scale.mode, prior.starts()[2:]]))


def _shares(scales: list[Scale], sample: np.ndarray, prior: Prior, least: float) -> list[tuple[Scale, float]]:
    if len(scales) == 2:
        # A cluster of values near zero gives the logarithm a huge likelihood, however badly it predicts the rest.
        real = scales[0].warp.restore(scales[0].runs.means[sample])
        raw, logarithmic = (np.abs(_left_out(scale, sample, prior) - real).mean() for scale in scales)
        scales = scales if logarithmic <= WORSE * raw else scales[:1]
    losses = np.array([scale.loss for scale in scales])
    odds = np.exp(losses.min() - losses)
    odds[odds < least * odds.sum()] = 0
    return [(scale, float(share)) for scale, share in zip(scales, odds / odds.sum(), strict=True) if share]


def _left_out(scale: Scale, sample: np.ndarray, prior: Prior) -> np.ndarray:
    return scale.warp.restore(Conditioned(prior.parameters(scale.mode[None]), scale.runs.rows(sample)).left_out()[0])
