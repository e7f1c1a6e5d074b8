"""What every registered model must do."""

import importlib.util
from functools import cache

import numpy as np
import pandas as pd
import pytest

from surrofem.core.dataset import Dataset
from surrofem.core.errors import InputError
from surrofem.core.factors import Factor, Space
from surrofem.surrogate.model import fit, load_model
from surrofem.surrogate.registry import LEARNERS, make_learner
from surrofem.surrogate.training import points_of, training_sets

SPACE = Space(
    {
        "Speed": Factor(low=1000, high=2000),
        "feed": Factor(low=0.001, high=0.002),
        "tool": Factor(levels=("a", "b", "unused")),
        "fixed": Factor(low=0, high=10),
    }
)
BRIEF = {"trees": 150, "epochs": 30, "restarts": 1}


def learner(name):
    options = type(make_learner(name)).model_fields
    if name == "catboost" and not importlib.util.find_spec("catboost"):
        pytest.skip("needs catboost")
    return make_learner(name, {key: value for key, value in BRIEF.items() if key in options})


def runs(rows, seed=0):
    unit = np.random.default_rng(seed).random((rows, 4)) * [1, 1, 2 / 3, 0]
    table = SPACE.from_unit(unit)
    size = 3 + 2 * unit[:, 0] + unit[:, 1] ** 2 + (table["tool"] == "b")
    return table.assign(size=size, force=1e6 * (unit[:, 1] - 0.5), still=7.0)


def dataset(table, *responses):
    return Dataset(table, SPACE, dict.fromkeys(responses, "mm"))


def predictor(name, table, response, seed=0):
    data = training_sets(dataset(table, response), joint=False)[0]
    return learner(name).fit(data, np.random.default_rng(seed))


@cache
def fitted(name):
    table = pd.concat([runs(36), runs(4)], ignore_index=True)  # four replicates
    table["size"] += np.random.default_rng(1).normal(0, 0.02, len(table))
    table.loc[7, "force"] = np.nan
    return fit(dataset(table, "size", "force"), learner(name), validate=False)


pytestmark = pytest.mark.parametrize("name", LEARNERS)
FRESH = runs(60, 5)
POINTS = points_of(FRESH, SPACE)


def test_learns_several_responses_with_intervals(name):
    predicted = fitted(name).predict(FRESH)
    for response in ("size", "force"):
        middle, low, high = (predicted[f"{response}_{end}"] for end in ("predicted", "low", "high"))
        assert np.sqrt(np.mean((middle - FRESH[response]) ** 2)) < 0.5 * FRESH[response].std()
        assert middle.between(low, high).all()
        assert FRESH[response].between(low - 1e-6, high + 1e-6).mean() > 0.75
    assert fitted(name).values(POINTS) == pytest.approx(predicted[["size_predicted", "force_predicted"]].to_numpy())
    assert all(one.describe() for _, one in fitted(name).predictors)


def test_the_order_of_columns_and_rows_is_nothing_to_it(name):
    model, shuffled = fitted(name), FRESH.iloc[:10:-1, ::-1].rename(columns=str.upper)
    predicted = model.predict(shuffled)
    pd.testing.assert_frame_equal(predicted[shuffled.columns], shuffled)
    expected = model.predict(FRESH).iloc[:10:-1, len(FRESH.columns) :]
    pd.testing.assert_frame_equal(predicted[expected.columns], expected)
    assert model.predict(FRESH.head(0)).shape == (0, predicted.shape[1])


def test_refuses_an_unknown_level_and_flags_the_untried(name):
    with pytest.raises(InputError, match="tool is 'diamond'"):
        fitted(name).predict(FRESH.assign(tool="diamond"))
    for change in ({"tool": "unused"}, {"Speed": 3000}, {"fixed": 5}):
        predicted = fitted(name).predict(FRESH.head(3).assign(**change))
        assert predicted["extrapolated"].all()
        assert np.isfinite(predicted.filter(like="_")).all(axis=None)


def test_saves_and_loads(name, tmp_path):
    fitted(name).save(tmp_path / "one.sfm")
    loaded = load_model(tmp_path / "one.sfm")
    pd.testing.assert_frame_equal(loaded.predict(FRESH), fitted(name).predict(FRESH), rtol=1e-9)


def test_the_same_seed_gives_the_same_model(name):
    first, second = (predictor(name, runs(12), "size", 3).predict(POINTS) for _ in range(2))
    assert np.array_equal(first, second)


def test_a_constant_response(name):
    assert predictor(name, runs(8), "still").predict(POINTS) == pytest.approx(7.0)


@pytest.mark.parametrize("rows", [[0], [0, 1], [0, 1, 2], [0, 0, 0]])
def test_the_least_that_a_fold_may_hold(name, rows):
    data = training_sets(dataset(runs(3), "size"), joint=False)[0].rows(np.array(rows))
    data.targets[0] += 0.1
    predicted = learner(name).fit(data, np.random.default_rng(0)).predict(POINTS)
    assert predicted.shape == (len(POINTS), 1)
    assert abs(predicted - data.targets.mean()).max() < 20


def test_its_grid_is_valid_and_a_mistyped_option_is_not(name):
    for option, values in make_learner(name).grid.items():
        assert all(make_learner(name, {option: value}) for value in values)
    with pytest.raises(InputError, match="unknown key"):
        make_learner(name, {"dept": 3})
