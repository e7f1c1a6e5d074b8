"""The optimum of a noisy solver is not its luckiest run."""

import pytest

import surrofem

SOLVER = """
import numpy as np
def sim(a, seed):
    return {"y": 10 - 20 * (a - 0.3) ** 2 + np.random.default_rng(seed).normal()}
"""
STUDY = """
[factors]
a = { low = 0, high = 1 }
[responses]
y = {}
[simulator]
kind = "python"
function = "model.py:sim"
noisy = true
[optimize]
maximize = "y"
"""


@pytest.mark.parametrize("keys", [{"batch": 7}, {"method": "random"}], ids=["adaptive", "direct"])
def test_the_result_is_the_mean_of_new_runs(tmp_path, keys):
    (tmp_path / "model.py").write_text(SOLVER)
    (tmp_path / "study.toml").write_text(STUDY)
    found = surrofem.load(tmp_path / "study.toml").optimize(budget=25, workers=1, **keys)
    best, runs = found.optimum.best, found.search_table
    repeats = runs[runs["a"] == best["a"]]["y"]
    assert found.search_runs == 25 and len(repeats) == repeats.nunique() == 6
    assert best["y"] == pytest.approx(repeats.tail(5).mean())
    assert best["y"] == pytest.approx(10 - 20 * (best["a"] - 0.3) ** 2, abs=3 / 5**0.5)
    assert any("means of 5 new runs" in note for note in found.notes)
