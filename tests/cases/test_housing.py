"""The case `housing`, on a coarse mesh and with small budgets."""

import json
from pathlib import Path

import pandas as pd
import pytest

import surrofem

REDUCED = {
    "size = 4\n": "size = 20\n",
    "steps = 24": "steps = 8",
    "budget = 1000": 'budget = 100\nmethod = "de"',
}


def test_the_best_layout_holds_beats_the_plan_and_stands_on_a_finer_mesh(cli):
    assert cli("init", "housing", "copy").code == 0
    path = Path("copy/study.toml")
    text = path.read_text(encoding="utf-8")
    for old, new in REDUCED.items():
        assert old in text
        text = text.replace(old, new)
    path.write_text(text, encoding="utf-8")
    done = cli("optimize", path, "-o", "out", "--workers", 1)
    assert done.code == 0, done.err
    study, best = surrofem.load(path), json.loads(Path("out/summary.json").read_text(encoding="utf-8"))["best"]
    assert best["hold_margin_N"] > 0 > best["min_reaction_N"]
    assert "The layout holds." in done.out and "min_reaction_N" not in done.out
    assert best["surface_error_um"] < study.simulate(study.design())["surface_error_um"].quantile(0.25)

    path.write_text(text.replace("size = 20\n", "size = 10\n"), encoding="utf-8")
    finer = surrofem.load(path).simulate(pd.DataFrame([best])[list(study.space)]).iloc[0]
    assert finer["holds"]
    assert finer["surface_error_um"] == pytest.approx(best["surface_error_um"], rel=0.25)
