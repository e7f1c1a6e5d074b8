"""`gp`, a plain Gaussian process, and `auto`, a Bayesian average over polynomial and Gaussian process kernels."""

from dataclasses import replace
from typing import ClassVar

import numpy as np

from surrofem.surrogate.bayes.evidence import Conditioned, LogPosterior, PooledRuns
from surrofem.surrogate.bayes.inference import draw
from surrofem.surrogate.bayes.large import fit_large
from surrofem.surrogate.bayes.prior import FULL, MATERN_ONLY, Prior
from surrofem.surrogate.bayes.process import Blend, Process
from surrofem.surrogate.bayes.scales import Scale, Transform, retune, spread_sample, warps_for, weigh_scales
from surrofem.surrogate.bayes.warp import Warp
from surrofem.surrogate.learner import Learner, Predictor, Training
from surrofem.surrogate.registry import make_learner
from surrofem.surrogate.scaling import Encoder, Scaling

AVERAGED_SETTINGS = 100  # with more, the posterior is narrow enough for its mode to stand for it
EXACT_SETTINGS = 1500
CHAINS, CHAIN_SETTINGS = 16, 400  # most chains, and most chains times settings
RETUNE_FROM, RETUNING_SETTINGS = 10_000, 800


class GaussianProcess(Learner):
    """Matern 5/2 with a length scale per factor, a constant mean and noise, at the parameters' posterior mode."""

    transform: Transform = "auto"

    variances: ClassVar[tuple[float, ...]] = MATERN_ONLY

    def fit(self, data: Training, rng: np.random.Generator) -> Predictor:
        values, encoder = data.targets[:, 0], _encoder(data)
        inputs = encoder(data.points[np.unique(data.settings, return_index=True)[1]])
        prior = Prior.of(np.unique(encoder.factor, return_inverse=True)[1], self.variances)
        warps = warps_for(values, self.transform, data.responses[0])
        candidates = [(warp, PooledRuns.of(inputs, data.settings, warp(values))) for warp in warps]
        if warps[0].spread == 0 or len(inputs) == 1:
            warp, runs = candidates[0]
            return _exact(encoder, warp, runs.rows(np.arange(1)), prior.centre[None])
        scales = weigh_scales(candidates, prior)
        if len(inputs) > EXACT_SETTINGS:
            scale = max(scales, key=lambda pair: pair[1])[0]
            if len(inputs) > RETUNE_FROM:
                scale = retune(scale, spread_sample(scale.runs, RETUNING_SETTINGS), prior)
            return fit_large(
                data, encoder, scale.warp, scale.runs, prior.parameters(scale.mode[None]), self._trees(), rng
            )
        parts = tuple(
            _exact(encoder, scale.warp, scale.runs, prior.parameters(self._members(scale, share, prior, rng)))
            for scale, share in scales
        )
        return parts[0] if len(parts) == 1 else Blend(parts, np.array([share for _, share in scales]))

    def _members(self, scale: Scale, share: float, prior: Prior, rng: np.random.Generator) -> np.ndarray:
        return scale.mode[None]

    def _trees(self) -> Learner | None:
        return None


class Auto(GaussianProcess):
    """Linear effects, interactions, squares, Matern and smooth parts and noise, averaged over their posterior."""

    variances: ClassVar[tuple[float, ...]] = FULL

    def _members(self, scale: Scale, share: float, prior: Prior, rng: np.random.Generator) -> np.ndarray:
        if len(scale.runs) > AVERAGED_SETTINGS:
            return scale.mode[None]
        chains = max(round(share * min(CHAINS, CHAIN_SETTINGS / len(scale.runs))), 2)
        return draw(LogPosterior(prior, scale.runs), scale.mode, chains, rng)

    def _trees(self) -> Learner:
        return make_learner("boosting", {"depth": 6, "leaf_rows": 20})


def _encoder(data: Training) -> Encoder:
    """Numbers get unit variance, and a category's levels lie as far apart as a two-level factor's. Constants go."""
    full = Encoder.of(data, "standard")
    varies = np.ptp(data.points, axis=0)[full.factor] > 0
    spread = np.where(full.level < 0, full.scaling.spread, np.sqrt(0.5))
    kept = varies if varies.any() else np.arange(len(varies)) == 0
    return replace(
        full, factor=full.factor[kept], level=full.level[kept], scaling=Scaling(full.scaling.centre[kept], spread[kept])
    )


def _exact(encoder: Encoder, warp: Warp, runs: PooledRuns, parameters: np.ndarray) -> Process:
    fitted = Conditioned(parameters, runs)
    noise = fitted.kernel.noise + fitted.kernel.jitter
    solution = (fitted.mean, fitted.weights.copy(), fitted.scatter, noise, fitted.variance)
    return Process(encoder, warp, runs.inputs, parameters, *solution, max(fitted.freedom, 1))
