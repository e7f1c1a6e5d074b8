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


def diagonal(points):
    return points.sum(axis=1) / np.sqrt(points.shape[1])


@pytest.mark.parametrize(
    ("margin", "truth", "budget"),
    [
        (lambda u: 4.5 - diagonal(u), norm.sf(4.5), 4000),
        (lambda u: np.minimum(4 - u[:, 0], 4.1 - u[:, 1]), 1 - norm.cdf(4) * norm.cdf(4.1), 20_000),
        (lambda u: np.where(diagonal(u) > 4.2, np.nan, 1), norm.sf(4.2), 40_000),
    ],
    ids=["flat", "two regions", "a crash"],
)
def test_thirty_inputs_do_not_hide_the_likeliest_failures(margin, truth, budget):
    runs = []

    def counted(points):
        runs.append(len(points))
        return solver(margin)(points)

    assert sample(counted, 30, budget, np.random.default_rng(0)).probability == pytest.approx(truth, rel=0.2)
    assert sum(runs) == budget


def test_too_few_samples_of_a_crash_give_a_wide_interval():
    crashing = solver(lambda u: np.where(diagonal(u) > 4.2, np.nan, 1))
    assert all(sample(crashing, 30, 4000, np.random.default_rng(seed)).high > norm.sf(4.2) for seed in range(5))


@pytest.mark.parametrize(
    "margin",
    [
        lambda u: np.minimum(0, 2.5 - diagonal(u)),
        lambda u: -1.0 * (diagonal(u) > 2.5),
        lambda u: 5 - 0.1 * u[:, 1] - 10 * (u[:, 0] > 2.5),
        lambda u: np.where(diagonal(u) > 2.5, np.nan, 9 - u[:, 1]),
    ],
    ids=["resting on its limit", "a flag", "a jump", "a crash"],
)
def test_a_margin_that_gives_no_warning(margin):
    found = refine(solver(margin), 2, 90, np.random.default_rng(0))
    assert 0.7 * norm.sf(2.5) < found.low < norm.sf(2.5) < found.high < 1.3 * norm.sf(2.5)


def test_a_small_chance_is_also_checked_near_the_set_values():
    resonant = solver(lambda u: 3.5 - u[:, 1] - 8 * np.exp(-(((u[:, 0] - 1.7) / 0.3) ** 2)))
    assert all(refine(resonant, 2, 90, np.random.default_rng(seed)).high > 0.04 for seed in range(3))


def test_the_interval_allows_for_regions_that_were_not_found():
    weakest = solver(lambda u: 4.5 - u.max(axis=1))
    highs = [sample(weakest, 20, 4000, np.random.default_rng(seed)).high for seed in range(10)]
    assert sum(high > 20 * norm.sf(4.5) for high in highs) >= 8
