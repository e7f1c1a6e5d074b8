"""`auto` and `gp` on tables whose truth is known."""

import itertools

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from surrofem.core.errors import InputError
from surrofem.core.factors import Factor, Space
from surrofem.surrogate.bayes import large, learners
from surrofem.surrogate.learner import Training
from surrofem.surrogate.registry import make_learner

both = pytest.mark.parametrize("name", ["auto", "gp"])


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.fixture
def short_limits(monkeypatch):
    monkeypatch.setattr(learners, "EXACT_SETTINGS", 500)
    monkeypatch.setattr(learners, "RETUNING_SETTINGS", 200)
    monkeypatch.setattr(large, "INDUCING", (150, 150))


def fit(x, y, name="auto", last=None, **options):
    factors = {f"x{place}": Factor(low=0.0, high=1.0) for place in range(x.shape[1])}
    if last:
        factors[f"x{x.shape[1] - 1}"] = last
    return make_learner(name, options).fit(Training(Space(factors), ("y",), x, y[:, None]), np.random.default_rng(0))


def wave(x):
    return np.sin(5 * x[:, 0]) + 2 * x[:, 1] ** 2


def rmse(model, x, y):
    return np.sqrt(np.mean((model.predict(x)[:, 0] - y) ** 2))


def coverage(model, x, y):
    _, low, high = model.interval(x)[:, :, 0]
    return np.mean((low <= y) & (y <= high))


def grid(levels, factors):
    return np.array(list(itertools.product(levels, repeat=factors)), float)


@both
def test_learns_a_noise_free_function_beside_an_idle_factor(rng, name):
    x, new = rng.random((80, 3)), rng.random((500, 3))
    assert rmse(fit(x, wave(x), name), new, wave(new)) < 0.005


@both
@pytest.mark.parametrize("rows", [60, 300])
def test_intervals_cover_noisy_runs(rng, name, rows):
    x, new = rng.random((rows, 2)), rng.random((1000, 2))
    model = fit(x, wave(x) + rng.normal(0, 0.2, rows), name)
    assert 0.9 < coverage(model, new, wave(new) + rng.normal(0, 0.2, 1000)) < 0.99


@pytest.mark.parametrize("unit", [1e-200, -1, 1e200])
def test_the_scale_follows_the_noise_whatever_the_unit(rng, unit):
    x = rng.random((80, 2))
    signal = wave(x) + 0.1 * rng.standard_normal(len(x))
    model = fit(x, unit * np.exp(signal))
    assert model.warp.sign == np.sign(unit)
    assert coverage(model, x, unit * np.exp(signal)) > 0.9
    assert not fit(x, unit * (signal + 1.5)).warp.sign


@both
@pytest.mark.parametrize("residue", [1e-23, 1e-9, 1e-4])
def test_a_permanent_set_that_is_nearly_nil_in_half_the_rows_stays_sane(rng, name, residue):
    def permanent_set(x):
        return np.maximum(x[:, 0] + x[:, 1] - 1, 0) + residue * (1 + x[:, 2])

    x, new = rng.random((50, 3)), rng.random((1000, 3))
    model = fit(x, permanent_set(x), name)
    assert rmse(model, new, permanent_set(new)) < 0.05
    assert np.abs(model.interval(new)).max() < 2


def test_a_logarithm_does_not_explode_far_from_the_data(rng):
    x = rng.random((30, 2))
    y = np.exp(8 * x[:, 0] + rng.normal(0, 0.1, 30))
    assert fit(x, y, transform="log").predict(np.array([[5.0, 0.5]])) < 200 * y.max()  # exp would give 1e14 times


def test_a_logarithm_of_both_signs_is_refused(rng):
    with pytest.raises(InputError, match="y reaches or crosses zero"):
        fit(rng.random((9, 2)), np.arange(9.0) - 3, transform="log")


def test_a_saturated_plan_finds_the_few_effects_that_matter(rng):
    def truth(x):
        return 3 * x[:, 0] + 2 * x[:, 1] + 1.5 * x[:, 0] * x[:, 1]

    full = grid([-1, 1], 5)
    half = full.prod(axis=1) > 0
    model = fit(full[half], truth(full[half]) + rng.normal(0, 0.2, 16))
    assert rmse(model, full[~half], truth(full[~half])) < 0.25


def test_a_box_behnken_plan_without_its_centre_predicts_the_centre(rng):
    x = grid([-1, 0, 1], 3)
    x = x[np.abs(x).sum(axis=1) == 2]
    y = x[:, 0] - x[:, 1] ** 2 + rng.normal(0, 0.05, 12)
    model = fit(x, y)
    assert abs(model.predict(np.zeros((1, 3))).item()) < 0.7
    assert coverage(model, np.zeros((1, 3)), 0.0) == 1


@both
def test_categories_have_no_order(rng, name):
    def truth(x):
        return np.array([0.0, 3, -2, 1])[x[:, 1].astype(int)] * (1 + x[:, 0])

    x = np.column_stack([rng.random(240), np.arange(240) % 4])
    assert rmse(fit(x[:40], truth(x[:40]), name, Factor(levels=tuple("abcd"))), x[40:], truth(x[40:])) < 0.02


@both
def test_exact_replicates_change_nothing(rng, name):
    x = rng.random((20, 2))
    repeated = np.repeat(x, 5, axis=0)
    assert rmse(fit(repeated, wave(repeated), name), x, wave(x)) < 0.01


def test_many_noisy_replicates_give_the_noise_and_the_means(rng):
    x = np.repeat(grid([0, 0.5, 1], 2), 5000, axis=0)
    y = wave(x) + rng.normal(0, 0.5, len(x))
    model = fit(x, y)
    assert rmse(model, x[::5000], wave(x[::5000])) < 0.02
    assert coverage(model, x[::15], y[::15]) == pytest.approx(0.95, abs=0.015)


@both
@pytest.mark.parametrize("value", [0.0, 0.1, -3.0])
def test_a_constant_is_predicted_exactly(rng, name, value):
    assert (fit(rng.random((9, 2)), np.full(9, value), name).interval(rng.random((4, 2))) == value).all()


@both
@settings(derandomize=True, max_examples=40, deadline=None)
@given(rows=st.lists(st.tuples(*[st.sampled_from([0.0, 1e-9, 0.5, 1.0, 1e6])] * 3), min_size=1, max_size=9))
@pytest.mark.filterwarnings("error")
def test_any_tiny_table_gives_ordered_finite_intervals(name, rows):
    x, y = np.array(rows)[:, :2], np.array(rows)[:, 2]
    model = fit(x, y, name)
    middle, low, high = model.interval(x)
    assert np.isfinite([low, high]).all() and (low <= middle).all() and (middle <= high).all()
    assert middle == pytest.approx(model.predict(x))


@both
def test_a_long_sorted_table_is_used_in_full(rng, name, short_limits):
    x, new = rng.random((20_000, 2)), rng.random((2000, 2))
    x = x[np.argsort(x[:, 0])]
    model = fit(x, wave(x) + rng.standard_normal(len(x)), name)
    assert rmse(model, new, wave(new)) < 0.045  # 1,500 of the rows give about 0.1
    assert 0.93 < coverage(model, new, wave(new) + rng.standard_normal(2000)) < 0.97


def test_a_long_noise_free_table_is_fitted_closely(rng, short_limits):
    x, new = rng.random((3000, 2)), rng.random((500, 2))
    assert rmse(fit(x, wave(x)), new, wave(new)) < 1e-3


def test_trees_take_over_a_long_table_with_steps(rng, short_limits):
    def truth(x):
        return np.floor(4 * x[:, 0]) % 2 * (1 + (x[:, 1] > 0.3)) + x[:, 2]

    x, new = rng.random((5000, 3)), rng.random((2000, 3))
    y = truth(x) + rng.normal(0, 0.05, 5000)
    model = fit(x, y)
    assert "trees" in model.describe()
    assert rmse(model, new, truth(new)) < 0.6 * rmse(fit(x, y, "gp"), new, truth(new))
