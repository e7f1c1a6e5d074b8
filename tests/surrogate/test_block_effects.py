import itertools

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf

import surrofem

MOULDING = """\
block,mould_temp,pressure,hold,warp,strength
1,60,600,5,0.47,49.2
1,60,600,5,0.454,49.8
1,80,400,2,0.825,45.4
1,80,400,8,0.69,47.4
1,80,800,8,0.561,51.5
1,40,400,2,0.732,41.4
1,80,800,2,0.687,48.3
1,60,600,5,0.439,49.9
1,40,400,8,0.615,43.4
1,40,800,8,0.36,46.4
1,60,600,5,0.45,50.5
1,40,800,2,0.475,44.3
2,80,600,5,0.678,47.7
2,60,600,2,0.669,44.9
2,60,800,5,0.528,47.3
2,60,600,5,0.541,46.9
2,40,600,5,0.529,43.7
2,60,600,5,0.551,47.2
2,60,400,5,0.702,44.3
2,60,600,8,0.52,46.5
"""
STUDY = """
[factors]
mould_temp = { low = 40, high = 80, step = 5 }
pressure = { low = 400, high = 800, step = 10 }
hold = { low = 2, high = 8, step = 0.5 }
[responses]
warp = { goal = "minimize", low = 0.2, high = 0.9 }
strength = { goal = "maximize", low = 40, high = 55 }
[data]
table = "runs.csv"
block = "day"
[optimize]
combine = "desirability"
[explain]
methods = []
"""


def scattered(seed, rows, names="ab"):
    rng = np.random.default_rng(seed)
    return pd.DataFrame(rng.random((rows, len(names))), columns=list(names)), rng


def test_a_composite_plan_in_two_blocks_has_the_optimum_of_its_regression(tmp_path):
    (tmp_path / "runs.csv").write_text(MOULDING.replace("block", "day"))
    (tmp_path / "study.toml").write_text(STUDY)
    found = surrofem.load(tmp_path / "study.toml").run(tmp_path / "out")
    best, table = pd.DataFrame([found.optimum.best]), pd.read_csv(tmp_path / "runs.csv")
    assert best.loc[0, ["mould_temp", "pressure", "hold"]].tolist() == pytest.approx([60, 710, 7], rel=0.08)
    assert (found.trained.model.scores["r2"] > 0.9).all() and (found.trained.model.scores["rows"] == 20).all()
    surface = "(mould_temp + pressure + hold)**2 + I(mould_temp**2) + I(pressure**2) + I(hold**2)"
    for name in ("warp", "strength"):
        theirs = smf.ols(f"{name} ~ C(day) + {surface}", table).fit()
        average = np.mean([theirs.predict(best.assign(day=day))[0] for day in (1, 2)])
        assert best[name][0] == pytest.approx(average, abs=theirs.scale**0.5)


@pytest.mark.parametrize("shift", [0, 1])
def test_a_second_block_near_one_spot_of_a_wavy_response(shift):
    table, _ = scattered(1, 45)
    table.iloc[30:] = 0.6 + 0.2 * table.iloc[30:]
    truth, side = np.sin(5 * table.a) * np.cos(4 * table.b), np.where(table.index < 30, -0.5, 0.5)
    model = surrofem.fit(table.assign(block=side, y=truth + shift * side), "y", ["a", "b"])
    np.testing.assert_allclose(model.predict(table)["y_predicted"], truth, atol=0.005)
    assert any("average block" in note for note in model.notes) == bool(shift)


@pytest.mark.parametrize("blocks", [2, 12])
def test_shifted_noise_shows_no_skill(blocks):
    scores = []
    for seed in range(4):
        table, rng = scattered(seed, 24)
        table["block"] = table.index % blocks
        table["y"] = rng.normal(size=24) + 5 * rng.normal(size=blocks)[table.block]
        scores.append(surrofem.fit(table, "y", ["a", "b"], "polynomial").scores["r2"]["y"])
    assert max(scores) < 0.1


def test_a_run_that_is_a_block_of_its_own_is_not_scored():
    table, rng = scattered(0, 21)
    table["block"] = [*[1, 2] * 10, 3]
    table["y"] = table.a + table.block + rng.normal(0, 0.01, 21)
    assert surrofem.fit(table, "y", ["a", "b"], "polynomial").scores["rows"]["y"] == 20


def test_an_effect_that_is_confounded_with_blocks_is_kept():
    table = pd.DataFrame(list(itertools.product(range(6), [-1, 1], [-1, 1])), columns=["block", "a", "b"])
    table["heat"] = table.block % 3
    truth = table.a + 2 * table.heat
    table["y"] = truth + np.random.default_rng(0).normal(0, 0.02, 24)
    model = surrofem.fit(table, "y", ["heat", "a", "b"])
    np.testing.assert_allclose(model.predict(table)["y_predicted"], truth, atol=0.05)
    assert any("cannot tell them from the effect of heat" in note for note in model.notes)


def test_fit_takes_a_block_column(tmp_path):
    (tmp_path / "runs.csv").write_text(MOULDING.replace("block,", "oven,"))
    model = surrofem.fit(tmp_path / "runs.csv", "warp", block="oven")
    assert list(model.space) == ["mould_temp", "pressure", "hold"]
    centre = model.predict(pd.DataFrame({"mould_temp": [60], "pressure": [600], "hold": [5]}))
    assert centre["warp_predicted"].iloc[0] == pytest.approx((0.453 + 0.546) / 2, abs=0.015)
