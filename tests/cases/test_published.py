"""Each published study, run from an edited copy with smaller budgets."""

import json
import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import surrofem
from surrofem.study.cases import CASES


@pytest.fixture
def run(cli):
    """Copies a case out, replaces patterns in it and runs it. Returns the summary and the paper's table by label."""

    def reduced(case, edits):
        assert cli("init", case, "copy").code == 0
        path = Path("copy/study.toml")
        text = path.read_text(encoding="utf-8")
        for pattern, replacement in edits.items():
            text, count = re.subn(pattern, replacement, text)
            assert count, pattern
        path.write_text(text, encoding="utf-8")
        done = cli("run", path, "-o", "out", "--workers", 1)
        assert done.code == 0, done.err
        summary = json.loads(Path("out/summary.json").read_text(encoding="utf-8"))
        return summary, pd.DataFrame(summary["paper"]["figures"]).set_index("label")

    return reduced


def report():
    return Path("out/report.html").read_text(encoding="utf-8")


@pytest.mark.parametrize(
    ("case", "table"), [("thermoforming", "thermoforming.csv"), ("laser-bending", "laser_bending.csv")]
)
def test_the_plan_has_the_published_settings(case, table):
    study = surrofem.load(case)
    ours, theirs = (
        sorted(runs[list(study.space)].values.tolist()) for runs in (study.design(), pd.read_csv(CASES / case / table))
    )
    assert ours == theirs


def test_the_bimetal_plan_is_more_efficient_than_the_published_one(cli):
    plan = cli("design", "bimetal", "-o", "plan.csv", "--json").json
    assert plan["runs"] == 22 and plan["d_efficiency"] > 47.5 and not plan["not_estimable"]


def test_fixture_paper(run):
    edits = {
        r"tuner_budget = \d+": "tuner_budget = 1\nfolds = 2",
        r"repeats = \d+": "repeats = 1",
        r", epochs = 30": "",
        r"options = \{": "options = { epochs = 4,",
        r"\nbudget = \d+": "\nbudget = 800",
    }
    summary, paper = run("fixture-paper", edits)
    plan = pd.read_csv("out/plan.csv")
    assert len(plan) == 52 and len(plan.drop_duplicates()) == 43
    assert paper.by_protocol["Axial distance"] == pytest.approx(32**0.25)
    narrowed = paper.by_protocol[["L1 narrowed, from", "L1 narrowed, to"]]
    assert narrowed.tolist() == pytest.approx([plan.L1.min(), plan.L1.max()]) and np.ptp(narrowed) < 143 / 2
    assert len(summary["trials"]) == 15 + 1 and json.dumps(summary["trials"]).count("copies of a run together") == 16
    assert paper.honest["MLP tuned by BOA: MSE"] == pytest.approx(paper.honest["MLP tuned by BOA: RMSE"] ** 2)
    assert paper.honest["Quadratic: RMSE"] < pd.read_csv("out/results.csv").max_deformation_um.std()
    assert paper.honest["Least deformation"] == pytest.approx(0.67002, rel=1e-3)
    searched = paper[paper.index.str.contains("searched by")]
    assert len(searched) == 7 and searched.by_protocol.notna().all() and searched.honest.between(0.67, 1.2).all()
    assert "reconstruction" in report()


def test_bimetal(run):
    edits = {
        r"rate = 0.01, trees = (\d)000": r"rate = 0.1, trees = \g<1>00",
        r"\ntune = .*": "\ntune = { depth = [2, 3], trees = [10] }",
        r"repeats = \d+": "repeats = 3",
    }
    _, paper = run("bimetal", edits)
    assert paper.by_protocol["D-efficiency of the published plan"] == pytest.approx(47.5, abs=0.1)
    for label, low, high in [("Angle: MAPE", 2, 4.5), ("Roughness: MAPE", 15, 45)]:
        assert low < paper.by_protocol[label] < high and paper.honest[label] > 2 * paper.published[label]
    shares = paper.by_protocol[paper.index.str.startswith("Roughness: importance")]
    assert shares.sum() == pytest.approx(100) and shares.idxmax().endswith("tool diameter")
    assert "cannot be reproduced" in report()


def test_thermoforming(run):
    edits = {r"repeats = \d+": "repeats = 1\nfolds = 3", r'training = "lm" \}': 'training = "lm", restarts = 1 }'}
    _, paper = run("thermoforming", edits)
    f = paper[paper.index.str.contains(": F of")]
    assert len(f) == 60 and (f.by_protocol - f.published).abs().max() < 0.15
    assert paper.by_protocol["Objective of run 4, the best tested"] == pytest.approx(0.313, abs=5e-4)
    assert paper.by_protocol[["Grid A: points", "Grid B: points"]].tolist() == [243, 31500]
    assert paper.by_protocol["Grid A: least objective"] < 0.314  # run 4 is on the grid, and the network fits it
    assert "extrapolates" in paper.note["Grid B: least objective"]
    assert paper.by_protocol["Height: MAE on training rows"] < 1e-3 < 0.1 < paper.honest["Height: MAE on unseen rows"]
    printed = paper.by_protocol[paper.index.str.endswith("MAE on the confirmation runs")]
    assert printed.mean() == pytest.approx((0.034 + 0.047) / 2)
    assert "vacuum pressure rests on that assumption" in report()


def test_laser_bending(run):
    _, paper = run("laser-bending", {r"repeats = \d+": "repeats = 10"})
    for angle in ("Main", "Lateral"):
        rmse = paper.loc[f"{angle} angle: test RMSE"]
        assert rmse.published / 3 < rmse.by_protocol < rmse.published and rmse.honest < rmse.published
        assert paper.honest[f"{angle} angle: test R2"] > 0.9
        assert paper.honest[f"{angle} angle: test RMSE of a quadratic"] < 0.005  # the angles are rounded to 0.01


def test_spif_pillow(run):
    pytest.importorskip("catboost")
    edits = {
        r"repeats = \d+": "repeats = 1\nfolds = 2",
        r"trees = 1000": "trees = 50",
        r"\ntune = .*": '\ntune = { training = ["lm", "bfgs"], epochs = [10] }',
        r'"sobol", ': "",
    }
    summary, paper = run("spif-pillow", edits)
    assert summary["surrogate"]["rows"] == 108 and len(summary["trials"]) == 8
    assert paper.by_protocol["MLP: training R2"] > paper.honest["MLP: test R2"]
    assert paper.by_protocol["CatBoost: training R2"] > 0.8
    layers = json.loads((CASES / "spif-pillow" / "networks.json").read_text(encoding="utf-8"))["networks"][1]["layers"]
    inner, outer = (np.abs(layer["weights"]) for layer in layers)
    garson = outer[0] @ (inner / inner.sum(axis=1, keepdims=True))
    shares = paper.by_protocol[paper.index.str.startswith("Wall diameter, published")]
    assert shares.tolist() == pytest.approx(100 * garson / garson.sum()) and shares.idxmax().endswith("Ra")
    assert {"published", "mlp"} <= set(summary["equations"])
    assert "synthetic" in report().lower()
