"""The case `bracket`, on a coarse mesh and with small budgets."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest

import surrofem
from benchmarks.ccx import run_calculix

REDUCED = {
    "size = 5": "size = 12",
    "steps = 6": "steps = 2",
    "angles = 8": "angles = 4",
    "runs = 64": "runs = 24",
    "budget = 800": "budget = 600",
}


@pytest.fixture
def path(cli):
    assert cli("init", "bracket", "copy").code == 0
    study = Path("copy/study.toml")
    text = study.read_text(encoding="utf-8")
    for old, new in REDUCED.items():
        assert old in text
        text = text.replace(old, new)
    study.write_text(text, encoding="utf-8")
    return study


def test_the_best_layout_is_on_the_hole_grid_and_holds_in_calculix(path, cli, tmp_path):
    done = cli("run", path, "-o", "out", "--workers", 1)
    assert done.code == 0, done.err
    study, best = surrofem.load(path), json.loads(Path("out/summary.json").read_text(encoding="utf-8"))["best"]
    assert best["L1"] % 12.5 == best["L2"] % 12.5 == 0
    assert not 132 - 6 < best["L2"] < 143 + 6
    assert best["hold_probability"] >= 0.99
    assert best["surface_error_um"] < 10

    plan = study.simulate(study.design())
    assert not np.any(plan[["L1", "L2"]] % 12.5)
    assert plan["holds"].any() and not plan["holds"].all()
    assert best["surface_error_um"] < plan.loc[plan["hold_probability"] >= 0.99, "surface_error_um"].min()
    if shutil.which("ccx"):
        theirs, _ = run_calculix(study.simulator.layout({name: best[name] for name in study.space}), tmp_path)
        assert theirs.responses == pytest.approx({name: best[name] for name in theirs.responses}, rel=1e-5)
