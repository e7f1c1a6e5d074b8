"""The mathematics under `gp` and `auto`, against finite differences, scikit-learn and closed forms."""

import numpy as np
import pytest
from scipy.optimize import approx_fprime
from scipy.stats import multivariate_normal
from sklearn.gaussian_process import GaussianProcessRegressor
from sklearn.gaussian_process.kernels import ConstantKernel, Matern, WhiteKernel

from surrofem.core.factors import Factor, Space
from surrofem.surrogate.bayes.evidence import Conditioned, LogPosterior, PooledRuns
from surrofem.surrogate.bayes.inference import draw, find_mode
from surrofem.surrogate.bayes.kernel import MATERN, Expansion, Features, Kernel
from surrofem.surrogate.bayes.prior import FULL, Prior
from surrofem.surrogate.learner import Training
from surrofem.surrogate.registry import make_learner

PRIOR = Prior.of(np.array([0, 1, 2, 2]), FULL)
SETTINGS = np.r_[np.arange(15), 0, 0, 3]


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def coordinates(rng, count):
    return 0.7 * rng.standard_normal((count, len(PRIOR.stretch)))


def test_the_gradient_matches_finite_differences(rng):
    density = LogPosterior(PRIOR, PooledRuns.of(rng.normal(size=(15, 4)), SETTINGS, rng.normal(size=18)))
    points = coordinates(rng, 3)
    for point, gradient in zip(points, density(points)[1], strict=True):
        assert gradient == pytest.approx(approx_fprime(point, lambda p: density(p[None])[0][0], 1e-6), abs=1e-3)


def test_the_diagonal_is_that_of_the_matrix(rng):
    kernel, x = Kernel(PRIOR.parameters(coordinates(rng, 3))), rng.normal(size=(9, 4))
    assert kernel.diagonal(x) == pytest.approx(np.einsum("bii->bi", kernel(x, x.copy())))


def test_the_expansion_is_the_weighted_sum_of_the_covariances(rng):
    kernel, weights = Kernel(PRIOR.parameters(coordinates(rng, 3))), rng.normal(size=(3, 9))
    settings, points = rng.normal(size=(9, 4)), 3 * rng.normal(size=(3000, 4))
    expected = np.einsum("mps,ms->p", kernel(points, settings), weights)
    assert Expansion(kernel, settings, weights)(Features(points)) == pytest.approx(expected, rel=1e-9)


def test_grouping_replicates_keeps_the_likelihood_of_all_the_rows(rng):
    x, y, parameters = rng.normal(size=(15, 4)), rng.normal(size=18), PRIOR.parameters(coordinates(rng, 3))
    fitted, kernel = Conditioned(parameters, PooledRuns.of(x, SETTINGS, y)), Kernel(parameters)
    same = SETTINGS[:, None] == SETTINGS
    losses = []
    for member, signal in enumerate(kernel(x[SETTINGS], x[SETTINGS])):
        noise = kernel.noise[member] * np.where(np.eye(18), 1, same * (1 - kernel.pure[member]))
        # A very wide constant term is the flat prior on the mean.
        losses.append(-multivariate_normal(cov=fitted.variance[member] * (signal + noise) + 1e6).logpdf(y))
    assert np.diff(fitted.loss()) == pytest.approx(np.diff(losses), abs=1e-4)


def test_the_closed_form_for_leaving_out_matches_refitting(rng):
    runs, parameters = PooledRuns.of(rng.normal(size=(15, 4)), SETTINGS, rng.normal(size=18)), PRIOR.centre[None]
    rest = Conditioned(parameters, runs.rows(np.arange(1, 15)))
    refitted = rest.mean + rest.kernel(runs.inputs[:1], runs.inputs[1:])[0] @ rest.weights[0]
    assert Conditioned(parameters, runs).left_out()[0, 0] == pytest.approx(refitted[0])


def test_the_chains_reproduce_a_known_normal(rng):
    centre, spread = np.array([1.0, -2.0, 0.5]), np.array([0.05, 0.5, 1.0])

    def density(points):
        return (((points - centre) / spread) ** 2).sum(axis=1) / 2, (points - centre) / spread**2

    drawn = (draw(density, find_mode(density, np.zeros((1, 3)))[0], 2000, rng) - centre) / spread
    assert drawn.mean(axis=0) == pytest.approx(0, abs=0.1)
    assert drawn.std(axis=0) == pytest.approx(1, abs=0.1)


def test_the_plain_process_matches_scikit_learn(rng):
    x, new = rng.random((30, 2)), rng.random((20, 2))
    y = np.sin(5 * x[:, 0]) + x[:, 1] + 0.05 * rng.standard_normal(30)
    data = Training(Space(dict.fromkeys("ab", Factor(low=0.0, high=1.0))), ("y",), x, y[:, None])
    model = make_learner("gp", {"transform": "none"}).fit(data, rng)
    kernel = Kernel(model.parameters)
    signal = ConstantKernel(kernel.parts[MATERN].item()) * Matern(x.std(0) / np.sqrt(kernel.sharpness[0, 0]), nu=2.5)
    peer = GaussianProcessRegressor(signal + WhiteKernel(kernel.noise[0]) + ConstantKernel(1e7), optimizer=None)
    mean, deviation = peer.fit(x, y).predict(new, return_std=True)
    middle, low, high = model.interval(new)[:, :, 0]
    assert middle == pytest.approx(mean, abs=1e-4)
    student = 2.04523  # 29 degrees of freedom
    assert (high - low) / 2 == pytest.approx(student * deviation * np.sqrt(model.variance) * y.std(), rel=1e-3)
