from dataclasses import dataclass
from typing import ClassVar

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats
from sklearn import metrics

from surrofem.core.errors import InputError
from surrofem.core.factors import Factor, Space
from surrofem.surrogate.learner import Learner, Predictor, Training
from surrofem.surrogate.scoring.crossvalidation import MOST_TEST_ROWS, deal, held_out, paper_scores, split
from surrofem.surrogate.scoring.metrics import cv_scores, error_scores, interval_scores, no_better_than_mean
from surrofem.surrogate.tuning import tuned

FITS = []


@dataclass(frozen=True, eq=False)
class Neighbours(Predictor):
    data: Training
    count: int

    def predict(self, points):
        nearest = np.argsort(abs(points - self.data.points.T), axis=1, kind="stable")[:, : self.count]
        return self.data.targets[nearest].mean(axis=1)


class Nearest(Learner):
    grid: ClassVar = {"count": (1, 3, 100)}
    count: int = 1

    def fit(self, data, rng):
        FITS.append(set(data.points[:, 0]))
        return Neighbours(data, self.count)


def training(x, y):
    return Training(Space({"x": Factor(low=0, high=1)}), ("y",), np.c_[x].astype(float), np.c_[y].astype(float))


def rng():
    return np.random.default_rng(0)


def test_scores_agree_with_scikit_learn_scipy_and_statsmodels():
    random = rng()
    inputs = sm.add_constant(random.random((30, 2)))
    actual = inputs @ [5, 1, 2] + random.normal(0, 0.2, 30)
    fitted = sm.OLS(actual, inputs).fit()
    assert error_scores(actual, fitted.fittedvalues, 2)["adjusted_r2"] == pytest.approx(fitted.rsquared_adj)
    guess = 0.9 * fitted.fittedvalues
    expected = {
        "mse": metrics.mean_squared_error(actual, guess),
        "nrmse": metrics.root_mean_squared_error(actual, guess) / np.ptp(actual),
        "mae": metrics.mean_absolute_error(actual, guess),
        "mean_relative_error": metrics.mean_absolute_percentage_error(actual, guess),
        "worst_error": metrics.max_error(actual, guess),
        "r2": metrics.r2_score(actual, guess),
        "sem": stats.sem(guess - actual),
        "squared_correlation": stats.pearsonr(actual, guess)[0] ** 2,
    }
    found = error_scores(actual, guess)
    assert {name: found[name] for name in expected} == pytest.approx(expected)


@pytest.mark.parametrize("least", [-1, 0, 1e-27])
def test_a_response_that_reaches_zero_has_no_relative_error(least):
    assert np.isnan(error_scores(np.array([least, 1.0]), np.ones(2))["mean_relative_error"])


def test_the_interval_score_charges_forty_times_a_miss():
    assert interval_scores(np.array([1.0, 3]), np.zeros(2), np.full(2, 2.0)) == {"coverage": 0.5, "interval_score": 22}


@settings(derandomize=True, deadline=None, max_examples=40)
@given(st.lists(st.integers(0, 12), min_size=1, max_size=40), st.integers(1, 20))
def test_replicates_share_a_fold(values, folds):
    fold = deal(training(values, values).settings, folds, rng())
    assert (pd.Series(fold).groupby(np.array(values)).nunique() == 1).all()
    assert len(set(fold) - {-1}) == min(folds, len(set(values)))


def test_replicates_fool_a_papers_protocol_and_not_ours():
    random = rng()
    data = training(np.repeat(random.random(40), 3), np.repeat(random.normal(size=40), 3) + random.normal(0, 0.1, 120))
    ours = cv_scores(data, held_out(Nearest(), data, random))
    assert "does not beat the mean" in next(no_better_than_mean(ours))
    pure = sm.OLS(data.targets[:, 0], np.eye(40)[data.settings]).fit()
    assert ours.loc["y", "noise_sd"] == pytest.approx(np.sqrt(pure.mse_resid))
    assert paper_scores(Nearest(), data, random, 10, None, 3).loc["y", "r2"] > 0.8
    assert paper_scores(Nearest(), data, random, None, 0.3, 3).loc["y", "rows"] == 36
    for folds, share in [(10, None), (None, 0.3)]:
        assert paper_scores(Nearest(), data, random, folds, share, 3, together=True).loc["y", "r2"] < 0.3


def test_a_split_of_45_and_7_never_divides_ten_centre_runs():
    groups, random = np.minimum(np.arange(52), 42), rng()
    for _ in range(50):
        tested = split(groups, 7, random) == 0
        assert tested.sum() == 7 and not tested[42:].any()


def test_a_huge_table_costs_one_fit_and_a_bounded_test():
    class Thinned(Nearest):
        def fit(self, data, rng):
            return super().fit(data.rows(np.arange(5)), rng)

    FITS.clear()
    predicted = held_out(Thinned(), training(rng().random(100_000), np.zeros(100_000)), rng())
    assert (len(FITS), np.isfinite(predicted).sum()) == (1, MOST_TEST_ROWS)


def test_tuning_never_sees_the_rows_that_score_it():
    x = np.linspace(0, 1, 30)
    FITS.clear()
    held_out(learner := tuned(Nearest()), training(x, x), rng(), 2)
    assert len(FITS) == 2 * (3 * 5 + 1)
    assert not set().union(*FITS[:16]) & set().union(*FITS[16:])
    assert learner.chosen[("y",)]["count"] < 100


def test_any_search_can_tune_a_logarithmic_whole_range():
    def search(evaluate, space, seed):
        assert space["count"].bounds == (0, 2)
        table = evaluate(space.from_unit(np.random.default_rng(seed).random((20, 1))))
        return table.loc[table["error"].idxmin()].to_dict()

    x = np.linspace(0, 1, 200)
    learner = tuned(Nearest(), {"count": {"low": 1, "high": 100, "log": True, "whole": True}}, search)
    assert 4 < learner.fit(training(x, np.sin(9 * x) + rng().normal(0, 0.5, 200)), rng()).count < 40


@pytest.mark.parametrize(
    ("options", "cause"),
    [({"cuont": [1]}, "did you mean 'count'"), ({"count": 3}, "list"), ({"count": {"low": 1, "high": 4}}, "integer")],
)
def test_a_wrong_grid_is_refused_before_any_fit(options, cause):
    with pytest.raises(InputError, match=cause):
        tuned(Nearest(), options)
