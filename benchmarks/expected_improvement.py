"""Constrained expected improvement on the scalar responses of a fixture, from scikit-learn and SciPy."""

import warnings

import numpy as np
import pandas as pd
from scipy.special import log_ndtr
from scipy.stats import qmc
from sklearn.gaussian_process import GaussianProcessRegressor
from sklearn.gaussian_process.kernels import ConstantKernel, Matern, WhiteKernel

from benchmarks.fixtures import MARGIN_N
from surrofem.optimize.acquisition import log_improvement
from surrofem.optimize.adaptive import first_plan_size
from surrofem.study.study import Study


def expected_improvement(study: Study, budget: int, seed: int) -> float:
    """The least feasible deformation found, one run at a time after a Latin hypercube; infinite if there is none."""
    rng, factors = np.random.default_rng(seed), len(study.space)
    unit = qmc.LatinHypercube(factors, optimization="random-cd", rng=rng).random(first_plan_size(factors, budget))
    runs = study.simulator.simulate(study.space.from_unit(unit)).table
    start = ConstantKernel() * Matern(np.ones(factors), (5e-2, 1e2), nu=2.5) + WhiteKernel(1e-4, (1e-8, 1e-1))
    assert study.file.optimize is not None
    [limited] = study.file.optimize.subject_to[0].names
    while True:
        ok = (runs["status"] == "ok").to_numpy()
        cost, margin = np.log(runs["max_deformation_um"].to_numpy()), runs[limited].to_numpy() - MARGIN_N
        feasible = np.where(ok & (margin >= 0), cost, np.inf)
        if len(unit) == budget:
            return float(np.exp(feasible.min()))
        # Invalid runs count as the worst seen. Reactions have a long tail, which asinh tames and whose zero it keeps.
        margin = np.arcsinh(margin / np.nanmedian(np.abs(margin)))
        targets = np.where(ok, cost, np.nanmax(cost)), np.where(ok, margin, np.nanmin(margin))
        with warnings.catch_warnings(action="ignore"):
            models = [GaussianProcessRegressor(start, normalize_y=True).fit(unit, one) for one in targets]
        point = _most_promising(models, feasible.min(), unit[feasible.argmin()], rng)
        unit = np.vstack([unit, point])
        runs = pd.concat([runs, study.simulator.simulate(study.space.from_unit(point)).table], ignore_index=True)


def _most_promising(
    models: list[GaussianProcessRegressor], best: float, leader: np.ndarray, rng: np.random.Generator
) -> np.ndarray:
    """Of points everywhere and near the best run, refined in shrinking clouds."""
    points = np.vstack([rng.random((1500, len(leader))), rng.normal(leader, 0.05, (500, len(leader)))]).clip(0, 1)
    for width in (0.1, 0.05, 0.02, 0.01, 0.003, 0):
        (cost, doubt), (margin, spread) = (model.predict(points, return_std=True) for model in models)
        score = log_ndtr(margin / spread)
        if np.isfinite(best):
            score += np.log(doubt) + log_improvement((best - cost) / doubt)
        top = points[np.argsort(-score)[:10]]
        points = np.vstack([top, rng.normal(np.repeat(top, 30, axis=0), width).clip(0, 1)])
    return top[:1]
