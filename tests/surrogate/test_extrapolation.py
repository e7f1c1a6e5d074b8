import itertools

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.stats import qmc

from surrofem.core.factors import Factor, Space
from surrofem.surrogate.learner import Training
from surrofem.surrogate.region.extrapolation import Coverage


def flags(runs, points, levels=(), failed=None):
    """Whether each point is flagged. The last factors are categories with so many `levels`."""
    runs = np.array(runs, dtype=float)
    factors = [Factor(low=-1, high=1)] * (runs.shape[1] - len(levels))
    factors += [Factor(levels=tuple("abcdef"[:count])) for count in levels]
    data = Training(Space({f"x{at}": one for at, one in enumerate(factors)}), ("y",), runs, runs[:, :1])
    coverage = Coverage.of(data, np.random.default_rng(0), failed)
    return coverage.remoteness(np.array(points, dtype=float)) > 1


def uniform(rows, factors, seed=1):
    return np.random.default_rng(seed).uniform(-1, 1, (rows, factors))


def factorial(factors, levels=(-1, 1)):
    return np.array(list(itertools.product(levels, repeat=factors)), dtype=float)


def composite(factors, alpha):
    return np.vstack([factorial(factors), alpha * np.eye(factors), -alpha * np.eye(factors), np.zeros((3, factors))])


def box_behnken(factors):
    grid = factorial(factors, (-1, 0, 1))
    return grid[np.isin(abs(grid).sum(axis=1), (0, 2))]


@pytest.mark.parametrize(("rows", "factors"), [(8, 1), (12, 2), (300, 2), (20, 3), (64, 5), (30, 12), (20_000, 4)])
def test_space_filling_plans_cover_their_box(rows, factors):
    plans = [2 * qmc.LatinHypercube(factors, seed=seed).random(rows) - 1 for seed in range(4)]
    assert np.mean([flags(plan, uniform(1000, factors)) for plan in plans]) < 0.02


@pytest.mark.parametrize(
    "plan",
    [
        *(factorial(factors) for factors in (1, 2, 3, 6, 11)),
        factorial(5)[factorial(5).prod(axis=1) > 0],
        factorial(3, (-1, 0, 1)),
        np.vstack([factorial(3)] * 3) + uniform(24, 3) / 100,
        *(composite(3, 1), composite(5, 1), composite(2, 2**0.5), composite(5, 2.378)),
    ],
)
def test_classical_plans_cover_their_cube_and_no_more(plan):
    factors = plan.shape[1]
    assert flags(plan, uniform(2000, factors)).mean() < 0.01
    assert not flags(plan, np.vstack([plan, np.zeros(factors)])).any()
    assert flags(plan, 1.5 * plan.max() * np.eye(factors)).all()


@pytest.mark.parametrize(("rows", "factors"), [(30, 2), (100, 5), (200, 10)])
def test_the_untested_corners_of_correlated_factors(rows, factors):
    runs, fresh = uniform(rows, factors), uniform(500, factors, 2)
    for points in (runs, fresh):
        points[:, 1] = 0.8 * points[:, 0] + 0.2 * points[:, 1]
    assert flags(runs, fresh).mean() < 0.03
    fresh[:, :2] = 0.6, -0.6
    assert flags(runs, fresh).all()


@pytest.mark.parametrize("factors", [1, 2, 3, 6])
@pytest.mark.parametrize("middle", [0, 1])
def test_a_large_hole_or_a_missing_quarter(factors, middle):
    runs, fresh = uniform(400, factors), uniform(200, factors, 2)
    runs = runs[abs(runs[:, :2] - middle).max(axis=1) > 0.6 + 0.4 * middle]
    fresh[:, :2] = 0.7 * middle
    assert flags(runs, fresh).all()


def test_untried_levels_and_combinations():
    runs = [(x, *levels) for x in (-1, 0, 1) for levels in [(0, 0), (0, 1), (1, 0)]]
    assert flags(runs, [(0.5, 0, 1), (0, 1, 1), (0, 2, 0)], (3, 2)).tolist() == [False, True, True]
    every = factorial(3, (0, 1))
    assert flags(every[:-1], every, (2, 2, 2)).tolist() == [False] * 7 + [True]
    assert not flags(every[every.sum(axis=1) % 2 == 0], every, (2, 2, 2)).any()


def test_a_level_covers_only_where_it_was_tried():
    runs = [(x, 0) for x in np.linspace(-1, 1, 20)] + [(x, 1) for x in np.linspace(-1, -0.4, 10)]
    assert flags(runs, [(0.8, 0), (-0.5, 1), (0.8, 1)], (2,)).tolist() == [False, False, True]


def test_a_factor_that_never_changed():
    runs = np.column_stack([np.linspace(-1, 1, 9), np.full(9, 0.2)])
    assert flags(runs, [(0.1, 0.2), (0.1, 0.8)]).tolist() == [False, True]


@settings(max_examples=30, derandomize=True, deadline=None)
@given(st.integers(1, 200), st.integers(1, 6), st.integers(0, 1000))
def test_no_run_is_remote_however_skewed_the_table(rows, factors, seed):
    runs = np.random.default_rng(seed).lognormal(0, 2, (rows, factors))
    assert not flags(runs, runs).any()
    assert flags(runs, [np.full(factors, 1e300)]).all()


@pytest.mark.parametrize(
    "plan",
    [
        *(factorial(factors, (-1, 0, 1)) for factors in (2, 3, 5)),
        *(factorial(factors) for factors in (2, 3, 4, 7)),
        factorial(2, (-1, -0.6, 0, 0.2, 1)),
        np.vstack([np.zeros(3), factorial(3)]),
    ],
)
@pytest.mark.parametrize("jitter", [0, 0.005])
def test_a_grid_ends_at_the_runs_beside_its_missing_corner(plan, jitter):
    runs = plan[:-1] + jitter * uniform(len(plan) - 1, plan.shape[1])
    assert flags(runs, [plan[-1], 0.95 * plan[-1]]).all()
    mixtures = np.random.default_rng(0).dirichlet(np.full(len(runs), 0.1), 300) @ runs
    assert not flags(runs, np.vstack([runs, mixtures])).any()


def test_a_grid_that_lacks_a_slanted_piece():
    runs = factorial(2, (-1, 0, 1))[:-2]
    assert flags(runs, [(1, 0), (0.55, 0), (0.5, 0), (-1.05, 0)]).tolist() == [True, True, False, True]


@pytest.mark.parametrize("plan", [box_behnken(3), box_behnken(5), composite(2, 2**0.5), composite(3, 1.682)])
def test_a_round_plan_covers_its_ball_and_not_the_corners_of_its_ranges(plan):
    points = plan.max() * uniform(2000, plan.shape[1])
    radii = np.linalg.norm(points, axis=1) / np.linalg.norm(plan, axis=1).max()
    found = flags(plan, points)
    assert found[radii > 1.001].all() and found[radii < 1].mean() < 0.01
    assert flags(plan, plan.max() * factorial(plan.shape[1])).all()


def test_an_orthogonal_array_covers_the_combinations_that_it_leaves_out():
    a, b = factorial(2, (0, 1, 2)).T
    array = np.column_stack([a, b, (a + b) % 3, (2 * a + b) % 3]) - 1
    assert not flags(array[:, :3], factorial(3, (-1, 0, 1))).any()


@pytest.mark.parametrize(("rows", "factors", "tied"), [(32, 2, 2), (64, 4, 2), (128, 3, 3), (256, 10, 2)])
def test_a_corner_that_a_scattered_plan_kept_out_of(rows, factors, tied):
    runs, fresh = 2 * qmc.Sobol(factors, seed=3).random(rows) - 1, uniform(2000, factors, 2)
    runs, allowed = (one[one[:, :tied].sum(axis=1) < tied - 1.2] for one in (runs, fresh))
    assert flags(runs, allowed).mean() < 0.02 + 3 / rows
    fresh[:, :tied] = 0.8
    assert flags(runs, fresh).all()


@pytest.mark.parametrize("kind", ["even", "normal", "correlated", "stepped"])
@pytest.mark.parametrize(("rows", "factors"), [(60, 6), (150, 20)])
def test_points_like_the_runs_are_seldom_flagged_among_many_factors(kind, rows, factors):
    rng, shape = np.random.default_rng(4), (rows + 1000, factors)
    points = {
        "even": rng.random(shape),
        "normal": rng.normal(size=shape),
        "correlated": rng.normal(size=shape) + rng.normal(size=(shape[0], 1)),
        "stepped": rng.integers(5, size=shape),
    }[kind]
    assert flags(points[:rows], points[rows:]).mean() < (0.08 if kind in ("even", "stepped") else 0.3)


@pytest.mark.parametrize(("rows", "factors"), [(40, 2), (150, 3), (20_000, 3)])
def test_a_region_where_runs_gave_no_result(rows, factors):
    runs, fresh = uniform(rows, factors), uniform(2000, factors, 2)
    crashed, away = (np.linalg.norm(one[:, :2] - 0.2, axis=1) for one in (runs, fresh))
    found = flags(runs[crashed > 0.5], fresh, failed=runs[crashed <= 0.5])
    assert found[away < 0.25].mean() > 0.85 and found[away > 0.75].mean() < 0.05


def test_a_lone_mishap_among_good_runs_is_no_region_but_one_at_the_rim_is():
    grid = factorial(2, (-1, 0, 1))
    assert not flags(np.delete(grid, 4, axis=0), grid, failed=grid[[4, 0]]).any()
    plan = composite(3, 1.682)
    assert flags(plan[1:], plan, failed=plan[:1]).tolist() == [True] + [False] * (len(plan) - 1)
