"""Polynomials, support vectors and trees, against statsmodels and the libraries that train them."""

import itertools
import sys

import numpy as np
import pytest
import statsmodels.api as sm
from sklearn.ensemble import GradientBoostingRegressor, HistGradientBoostingRegressor
from sklearn.linear_model import Ridge
from sklearn.preprocessing import PolynomialFeatures
from sklearn.svm import SVR

from surrofem.core.errors import InputError
from surrofem.core.factors import Factor, Space
from surrofem.surrogate.learner import Training
from surrofem.surrogate.models import polynomial
from surrofem.surrogate.registry import make_learner

SPACE = Space({name: Factor(low=-1, high=1) for name in "abc"})
FRESH = np.random.default_rng(9).uniform(-1.2, 1.2, (300, 3))
CUBE = np.array(list(itertools.product((-1.0, 1.0), repeat=3)))
SEED = int(np.random.default_rng(0).integers(2**31))
quadratic = PolynomialFeatures(2).fit_transform


def runs(rows):
    rng = np.random.default_rng(1)
    x = rng.uniform(-1, 1, (rows, 3))
    y = np.sin(3 * x[:, 0]) + 0.5 * x[:, 1] ** 2 + rng.normal(0, 0.05, rows)
    return x, (y - y.mean()) / y.std()


def fitted(name, x, y, **options):
    return make_learner(name, options).fit(Training(SPACE, ("y",), x, y[:, None]), np.random.default_rng(0))


@pytest.mark.parametrize("block", [200, 2**20])
def test_least_squares_and_its_interval_are_those_of_statsmodels(block, monkeypatch):
    monkeypatch.setattr(polynomial, "BLOCK_VALUES", block)
    x, y = runs(50)
    frame = sm.OLS(y, quadratic(x)).fit().get_prediction(quadratic(FRESH)).summary_frame()
    expected = frame[["mean", "obs_ci_lower", "obs_ci_upper"]].to_numpy().T
    assert fitted("polynomial", x, y).interval(FRESH)[..., 0] == pytest.approx(expected)


def test_a_ridge_and_listed_terms():
    x, y = runs(20)
    expected = Ridge(0.7).fit(quadratic(x), y).predict(quadratic(FRESH))
    assert fitted("polynomial", x, y, ridge=0.7).predict(FRESH)[:, 0] == pytest.approx(expected)
    listed = fitted("polynomial", x, 1 + 2 * x[:, 0] * x[:, 1] - x[:, 2] ** 3, terms=["b*a", "c^3"])
    assert listed.coefficients == pytest.approx([1, 2, -1])
    with pytest.raises(InputError, match="did you mean 'quadratic'"):
        make_learner("polynomial", {"terms": "quadratc"})


@pytest.mark.parametrize("alpha", [1.682, 1.73, 3**0.5])
def test_a_composite_plan_without_its_centre_stays_sane(alpha):
    x = np.vstack([CUBE, alpha * np.eye(3), -alpha * np.eye(3)])
    errors = []
    for seed in range(10):
        y = 3 * x[:, 0] + x[:, 1] * x[:, 2] + np.random.default_rng(seed).normal(0, 0.3, len(x))
        errors.append(fitted("polynomial", x, y).predict(np.zeros((1, 3))).item())
    assert np.abs(errors).max() < 1
    if alpha < 3**0.5:  # without noise, even so faint a curvature is real
        assert fitted("polynomial", x, (x**2).sum(axis=1)).predict(np.zeros((1, 3))) == pytest.approx(0, abs=1e-8)


def test_a_saturated_plan_keeps_its_effects():
    x = CUBE[CUBE.prod(axis=1) > 0]
    model = fitted("polynomial", x, 5 + x @ [1, 2, 3], terms="linear")
    assert model.coefficients == pytest.approx([5, 1, 2, 3])
    assert model.interval(x) is None


@pytest.mark.parametrize("kernel", ["rbf", "linear", "polynomial"])
def test_support_vectors_predict_as_scikit_learn(kernel):
    x, y = runs(60)
    peer = SVR(kernel=kernel.removesuffix("nomial"), C=2, epsilon=0.1, gamma=0.7, degree=2, coef0=1).fit(x, y)
    ours = fitted("svr", x, y, kernel=kernel, C=2, epsilon=0.1, gamma=0.7, scaling="none")
    assert ours.predict(FRESH)[:, 0] == pytest.approx(peer.predict(FRESH), abs=1e-7)


@pytest.mark.parametrize(("rows", "loss"), [(80, "absolute"), (80, "huber"), (3000, "squared")])
def test_boosted_trees_predict_as_scikit_learn(rows, loss):
    x, y = runs(rows)
    x = x.round(2) if rows > 1000 else x  # every value then has a bin of its own, however quantiles are defined
    ours = fitted("boosting", x, y, trees=25, depth=4, rate=0.2, loss=loss, scaling="none")
    x, y = x.astype(np.float32), ours.output(y[:, None])[:, 0]
    options = {"max_depth": 4, "learning_rate": 0.2, "random_state": SEED, "min_samples_leaf": 1}
    options["loss"] = loss if loss == "huber" else f"{loss}_error"
    if rows > 1000:
        peer = HistGradientBoostingRegressor(max_iter=25, **options).fit(x, y)
        assert ours.importances[0] > 0.9 > ours.importances[1] > ours.importances[2]
    else:
        peer = GradientBoostingRegressor(n_estimators=25, **options).fit(x, y)
        assert ours.importances == pytest.approx(peer.feature_importances_)
    points = np.vstack([FRESH, x]).astype(np.float32)
    assert ours.predict(points)[:, 0] == pytest.approx(peer.predict(points), abs=1e-8)  # single-precision sums


@pytest.mark.parametrize(("depth", "leaf_rows", "places"), [(4, 12, 8), (3, 12, 1), (9, 1, 8)])
def test_exact_splits_are_those_of_scikit_learn(depth, leaf_rows, places):
    x, y = runs(200)
    x = x.round(places).astype(np.float32)
    ours = fitted("boosting", x.astype(float), y, trees=25, depth=depth, leaf_rows=leaf_rows, scaling="none")
    peer = GradientBoostingRegressor(n_estimators=25, max_depth=depth, min_samples_leaf=leaf_rows, random_state=0)
    points = np.vstack([x, FRESH]) if leaf_rows > 1 else x  # several inputs part a tiny node alike, and chance picks
    assert ours.predict(points)[:, 0] == pytest.approx(peer.fit(x, y).predict(points), abs=1e-6)
    assert ours.importances == pytest.approx(peer.feature_importances_, abs=1e-8 if leaf_rows > 1 else 0.01)


def test_equal_splits_are_shared_among_the_factors():
    x, y = runs(30)
    assert fitted("boosting", x[:, [0, 0, 0]], y, trees=2000, rate=0.002).importances == pytest.approx(1 / 3, abs=0.06)


@pytest.mark.parametrize(("loss", "depth", "leaf_rows"), [("squared", 9, 20), ("absolute", 4, 1)])
def test_trees_on_histograms_are_as_accurate_as_scikit_learns(loss, depth, leaf_rows):
    x, y = runs(6000)
    ours = fitted("boosting", x[:4000], y[:4000], trees=60, depth=depth, loss=loss, leaf_rows=leaf_rows)
    shape = {"max_iter": 60, "max_depth": depth, "min_samples_leaf": leaf_rows, "max_leaf_nodes": None}
    peer = HistGradientBoostingRegressor(f"{loss}_error", **shape).fit(x[:4000], y[:4000])
    assert np.std(ours.predict(x[4000:])[:, 0] - y[4000:]) < 1.05 * np.std(peer.predict(x[4000:]) - y[4000:])


def test_trees_on_histograms_of_a_constant_response():
    x, _ = runs(1500)
    assert fitted("boosting", x, np.full(1500, 7.0), trees=3).predict(FRESH) == pytest.approx(7.0)


@pytest.mark.parametrize(("loss", "theirs"), [("squared", "RMSE"), ("absolute", "MAE"), ("huber", "Huber:delta=1.345")])
def test_symmetric_trees_predict_as_catboost(loss, theirs):
    catboost = pytest.importorskip("catboost")
    x, y = runs(80)
    x[:, 0], x[:, 1:] = 0, x[:, :2].copy()  # CatBoost ignores a constant input
    ours = fitted("catboost", x, y, trees=30, depth=5, rate=0.2, loss=loss, scaling="none")
    quiet = {"thread_count": 1, "verbose": False, "allow_writing_files": False}
    peer = catboost.CatBoostRegressor(30, 0.2, 5, 3, loss_function=theirs, random_seed=SEED, **quiet).fit(x, y)
    assert ours.predict(FRESH)[:, 0] == pytest.approx(peer.predict(FRESH), abs=1e-6)
    assert ours.importances == pytest.approx(peer.feature_importances_ / 100, abs=1e-6)


def test_a_missing_extra_says_how_to_install_it(monkeypatch):
    monkeypatch.setitem(sys.modules, "catboost", None)
    with pytest.raises(InputError, match=r'pip install "surrofem\[catboost\]"'):
        fitted("catboost", *runs(10))
