"""The model-free methods against closed forms and the shap package."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from surrofem.core.factors import Factor, Space
from surrofem.surrogate.explain import shapley
from surrofem.surrogate.explain.explanation import permutation_importance
from surrofem.surrogate.explain.shapley import shap_values
from surrofem.surrogate.explain.sobol import sobol_indices


def rng(seed=0):
    return np.random.default_rng(seed)


def ishigami(x):
    return np.sin(x[:, :1]) * (1 + 0.1 * x[:, 2:3] ** 4) + 7 * np.sin(x[:, 1:2]) ** 2


def test_ishigami_indices_and_their_errors():
    space = Space({name: Factor(low=-np.pi, high=np.pi) for name in "abc"})
    a, b, ac = (1 + 0.1 * np.pi**4 / 5) ** 2 / 2, 49 / 8, 0.01 * np.pi**8 * 8 / 225
    truth = np.array([[a, b, 0], [a + ac, b, ac]])[..., None] / (a + b + ac)
    indices, errors = np.array([sobol_indices(ishigami, space, rng(seed)) for seed in range(20)]).swapaxes(0, 1)
    assert np.abs(indices - truth).max() < 0.015
    assert 0.6 < np.sqrt(((indices - truth) ** 2).mean() / (errors**2).mean()) < 1.6


def test_linear_function_with_a_category_levels_an_offset_and_a_constant():
    space = Space({"x": Factor(low=0, high=6), "tool": Factor(levels=("a", "b", "c")), "n": Factor(levels=(1, 2, 6))})
    effect = np.array([0.0, 5.0, 1.0])

    def values(x):
        return np.column_stack([1e9 + 2 * x[:, 0] + effect[x[:, 1].astype(int)] - x[:, 2], np.full(len(x), 0.1)])

    indices, errors = sobol_indices(values, space, rng())
    parts = np.array([12, effect.var(), np.var([1, 2, 6])])
    assert indices[..., 0] == pytest.approx(np.tile(parts / parts.sum(), (2, 1)), abs=0.005)
    assert not indices[..., 1].any() and not errors[..., 1].any()


def test_permutation_importance_of_a_linear_function():
    points, slopes = rng().normal(size=(3000, 3)), np.array([[2.0, 2], [-1, -1], [0, 0]])
    measured = np.column_stack([points @ slopes[:, 0] + rng(1).normal(size=3000), np.full(3000, np.nan)])
    measured[:10] = np.nan
    rises, _ = permutation_importance(lambda x: x @ slopes, points, measured, rng(2))
    assert rises[:, 0] == pytest.approx([2, np.sqrt(3) - 1, 0], abs=0.06)
    assert rises[:, 1] == pytest.approx(np.sqrt(2) * np.array([2, 1, 0]), abs=0.06)


def tangled(x):
    return ishigami(x) + x[:, :1] * x[:, 3:4] * np.abs(x[:, 4:5])


@pytest.mark.filterwarnings("ignore::PendingDeprecationWarning")
def test_exact_values_match_the_shap_package():
    import shap

    points, background = rng().normal(size=(4, 5)), rng(1).normal(size=(20, 5))
    theirs = shap.KernelExplainer(lambda x: tangled(x)[:, 0], background).shap_values(points, l1_reg=False, silent=True)
    values, errors = shap_values(tangled, points, background, rng())
    assert values[..., 0] == pytest.approx(theirs, abs=1e-9)
    assert not errors.any()


def test_sampled_values_miss_the_exact_ones_by_their_stated_error(monkeypatch):
    points, background = rng().normal(size=(60, 5)), rng(1).normal(size=(40, 5))
    exact, _ = shap_values(tangled, points, background, rng())
    monkeypatch.setattr(shapley, "BUDGET", 1)
    values, errors = shap_values(tangled, points, background, rng())
    assert 0.6 < np.sqrt(((values - exact) ** 2).mean() / (errors**2).mean()) < 1.6
    assert values.sum(axis=1) == pytest.approx(exact.sum(axis=1))


@settings(derandomize=True, deadline=None, max_examples=15)
@given(factors=st.integers(1, 40), rows=st.integers(1, 5), runs=st.integers(1, 20))
def test_linear_shap_values_are_slope_times_departure(factors, rows, runs):
    points, background, slopes = np.split(rng().normal(size=(rows + runs + 2, factors)), [rows, rows + runs])
    values, _ = shap_values(lambda x: x @ slopes.T, points, background, rng())
    assert values == pytest.approx((points - background.mean(axis=0))[..., None] * slopes.T, abs=1e-9)
