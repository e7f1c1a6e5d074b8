"""Failure probabilities and their intervals against closed forms."""

import numpy as np
import pytest
from scipy.stats import chi2, norm

from surrofem.optimize.risk.estimating import refine, sample

PROBLEMS = {
    "one input": (lambda u: 2.5 - u[:, 0], 1, norm.sf(2.5)),
    "mostly failing": (lambda u: u[:, 0] - 1, 3, norm.cdf(1)),
    "a second region behind a kink": (
        lambda u: np.minimum(3.5 - u[:, 0], 4 * (3 + u[:, 1])),
        2,
        1 - norm.cdf(3.5) * norm.cdf(3),
    ),
    "all round": (lambda u: 25 - (u**2).sum(axis=1), 3, chi2.sf(25, 3)),
}


def solver(margin):
    return lambda points: (margin(points)[:, None], np.zeros(len(points)))


@pytest.mark.parametrize(("method", "budget"), [(refine, 100), (sample, 20_000)])
@pytest.mark.parametrize("name", PROBLEMS)
def test_estimates_are_close(name, method, budget):
    margin, size, truth = PROBLEMS[name]
    found = method(solver(margin), size, budget, np.random.default_rng(0))
    assert found.probability == pytest.approx(truth, rel=0.1)
    assert found.runs <= budget


@pytest.mark.parametrize("budget", [1, 5, 6, 9, 12])
def test_few_runs_give_a_wide_interval(budget):
    margin, size, truth = PROBLEMS["a second region behind a kink"]
    found = refine(solver(margin), size, budget, np.random.default_rng(0))
    assert found.low <= truth <= found.high
    assert found.high > 1.5 * found.low
    assert found.runs <= budget


def test_no_failure_seen_is_no_proof_against_an_island():
    safe = solver(lambda u: np.ones(len(u)))
    assert 1e-4 < sample(safe, 2, 4000, np.random.default_rng(0)).high < 1e-2
    assert sample(safe, 2, 4000, np.random.default_rng(0), outward=True).high < 1e-8
