"""What a folder shows after commands that fail, are stopped, or follow a change; and what they say of their runs."""

import json
import os
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import surrofem

STUDY = """
[factors]
a = {{ low = 0, high = 2 }}
b = {{ low = 0, high = 2 }}
[simulator]
kind = "python"
function = "solver.py:solve"
[responses]
y = {{}}
[design]
runs = 12
[surrogate]
model = "polynomial"
validation_runs = 4
[explain]
methods = []
[optimize]
minimize = "y"
method = "random"
budget = 12
{}
"""
BOWL = "{'y': (a - 1) ** 2 + b}"
OUTPUTS = {"results.csv", "model.sfm", "summary.json", "report.html", "best.csv"}
HERE = ("study.toml", "-o", "out", "--workers", 1)


@pytest.fixture(autouse=True)
def without_pictures(monkeypatch):
    monkeypatch.setattr("surrofem.report.search_figures.search_figures", lambda findings: {})
    monkeypatch.setattr("surrofem.report.page.writing.SECTIONS", {})


def write(result=BOWL, before="pass", extra=""):
    Path("study.toml").write_text(STUDY.format(extra))
    Path("solver.py").write_text(f"import os\ndef solve(a, b):\n    {before}\n    return {result}\n")


def shown(folder="out"):
    return {path.name: path.read_bytes() for path in Path(folder).iterdir() if path.name in OUTPUTS}


def stop_at(monkeypatch, calls):
    """Ctrl-C, as the results of a run come in."""
    from surrofem.campaign.runs import StoredRuns

    append, left = StoredRuns.append, iter(range(calls))

    def stopping(*arguments):
        append(*arguments)
        if next(left, None) is None:
            monkeypatch.setattr(StoredRuns, "append", append)
            raise KeyboardInterrupt

    monkeypatch.setattr(StoredRuns, "append", stopping)


@pytest.mark.parametrize("command", ["run", "optimize", "simulate"])
@pytest.mark.parametrize("how", ["broken solver", "stopped afresh"])
def test_after_a_failure_nothing_old_looks_current_and_nothing_is_lost(cli, monkeypatch, command, how):
    write()
    assert cli("run", *HERE).code == 0
    before = shown()
    assert set(before) == OUTPUTS
    if how == "broken solver":
        write(before="raise ValueError('no licence')")
        assert cli(command, *HERE).code == 1
    else:
        stop_at(monkeypatch, 0)
        assert cli(command, *HERE, "--fresh").code == 130
    assert set(shown()) <= {"results.csv"} and shown().get("results.csv") != before["results.csv"]
    assert shown("out/outdated/1").items() >= {name: before[name] for name in OUTPUTS - set(shown())}.items()
    assert not cli("status", "out", "--json").json["finished"]


def test_bad_input_and_a_repeat_leave_the_outputs_alone(cli):
    write()
    cli("run", *HERE)
    before = shown()
    assert cli("simulate", *HERE, "--plan", "absent.csv").code == 2
    assert cli("simulate", *HERE).code == 0
    write(extra="baseline = { a = 5, b = 0 }")
    assert [cli(command, *HERE, *fresh).code for command in ("run", "optimize") for fresh in ([], ["--fresh"])] == [
        2
    ] * 4
    assert shown() == before and not Path("out/outdated").exists()
    assert cli("status", "out", "--json").json["done"] == 12


@pytest.mark.parametrize(("command", "left"), [("simulate", {"results.csv"}), ("optimize", OUTPUTS - {"model.sfm"})])
def test_success_with_another_solver_leaves_only_its_own_outputs(cli, command, left):
    write()
    cli("run", *HERE)
    write("{'y': 100 + a}")
    assert cli(command, *HERE).code == 0
    assert set(shown()) == left and Path("out/outdated/1/model.sfm").exists()
    table = pd.read_csv("out/results.csv")
    np.testing.assert_allclose(table["y"], 100 + table["a"])


def test_inputs_and_edited_files_stay_where_they_are(cli):
    write()
    cli("run", *HERE)
    write("{'y': 100 + a}")
    assert cli("optimize", *HERE, "--model", "out/model.sfm").code == 0
    Path("out/report.html").write_text("my remarks")
    assert cli("simulate", *HERE, "--plan", "out/best.csv").code == 0
    assert set(shown()) == {"report.html", "best.csv", "results.csv"} and shown()["report.html"] == b"my remarks"


@pytest.mark.parametrize(("crash", "method"), [("a > 1.4", "auto"), ("b < 0.5", "random")])
def test_a_search_tells_of_its_failed_runs_and_leaves_a_campaign(cli, crash, method):
    write(before=f"assert not {crash}, 'diverged'")
    for _ in range(2):  # the second time, the runs come from the store
        done = cli("optimize", *HERE, "--method", method, "--budget", 14)
        table = pd.read_csv("out/results.csv")
        failed = table.eval(crash)
        assert len(table) == 14 and failed.any() and (table["status"].eq("failed") == failed).all()
        assert f"{failed.sum()} of the search's 14 runs failed" in done.said and "diverged" in done.said
    assert f"{failed.sum()} of the search&#39;s 14 runs failed" in Path("out/report.html").read_text(encoding="utf-8")
    assert json.loads(Path("out/summary.json").read_bytes())["search"]["failed"] == failed.sum()
    status = cli("status", "out", "--json").json
    assert (status["runs"], status["failed"], status["finished"]) == (14, failed.sum(), True)
    assert cli("export", "out").code == 0
    with np.load("data.npz") as data:
        np.testing.assert_allclose(data["responses"][:, 0], table["y"][~failed])
    assert cli("fit", "out", "--model", "polynomial").code == 0


def test_a_search_of_a_fixture_leaves_a_campaign(cli, plate):
    best = cli("optimize", plate(), "-o", "out", "--method", "pso", "--budget", 200, "--json").json["best"]
    table = pd.read_csv("out/results.csv")
    assert np.isclose(table[list(best)].astype(float), list(best.values()), rtol=1e-12).all(axis=1).sum() == 1
    assert cli("status", "out", "--json").json["done"] == len(table) > 150
    assert cli("export", "out", "--json").json["rows"] == table["status"].eq("ok").sum()


def test_a_search_beside_a_campaign_keeps_its_plan_and_model(cli):
    write()
    cli("run", *HERE)
    before = shown()
    assert cli("optimize", *HERE, "--budget", 7, "--seed", 1).code == 0
    assert all(shown()[name] == before[name] for name in ("results.csv", "model.sfm"))
    assert len(pd.read_csv("out/search.csv")) == 7 and cli("status", "out", "--json").json["runs"] == 12


@pytest.mark.parametrize("command", ["run", "optimize", "simulate"])
def test_reuse_is_told_and_fresh_ends_it(cli, monkeypatch, command):
    write("{'y': a + float(open(os.environ['SHIFT']).read())}")
    hidden = Path("..", f"{Path.cwd().name}-shift").resolve()
    monkeypatch.setitem(os.environ, "SHIFT", str(hidden))
    hidden.write_text("0")
    assert "Reused" not in cli(command, *HERE).out
    runs = {"run": 28}.get(command, 12)
    assert f"Reused {runs} stored runs, solved " in cli(command, *HERE).out
    hidden.write_text("50")
    assert "Reused" not in cli(command, *HERE, "--fresh").out
    assert pd.read_csv("out/results.csv")["y"].min() >= 50
    assert command == "simulate" or json.loads(Path("out/summary.json").read_bytes())["best"]["y"] >= 50


@pytest.mark.parametrize("more", ["{'z': a * b, 'version': 3}", "({'z': a * b} if a > 1.8 else {})"])
def test_outputs_that_the_study_does_not_declare_stop_nothing(cli, more):
    write(f"{BOWL} | {more}")
    assert cli("run", *HERE).code == 0
    assert cli("fit", "out").code == 0
    words = "validate", "model.sfm", "study.toml", "--store", "out", "--runs", 3, "--workers", 1, "--json"
    assert cli(*words).json["responses"]["y"]["rmse"] < 0.05
    assert any(note.startswith("Reused 3 stored runs") for note in cli(*words).json["notes"])
    Path("mine.py").write_text("def predict(a, b):\n    return (a - 1) ** 2 + b\n")
    assert cli("validate", "mine.py", *words[2:]).json["responses"]["y"]["rmse"] < 1e-12


def measured(wrong=None):
    table = pd.DataFrame([(a, b) for a in range(5) for b in range(4)], columns=["a", "b"], dtype=float)
    table["y"] = 10 + table["a"] + 2 * table["b"] + np.random.default_rng(1).normal(0, 0.05, 20)
    table.loc[9, "y"] = wrong or table.loc[9, "y"]
    table.to_csv("runs.csv", index=False)
    Path("study.toml").write_text(
        '[data]\ntable = "runs.csv"\n[responses]\ny = {}\n[surrogate]\nmodel = "polynomial"\n[explain]\nmethods = []\n'
        '[optimize]\nminimize = "y"\nmethod = "grid"\nlevels = 5\n'
    )
    return table


@pytest.mark.parametrize(("command", "wrong"), [("run", 11.5), ("optimize", 11.5), ("optimize", 140), ("run", None)])
def test_an_outlier_is_named_beside_the_optimum(cli, command, wrong):
    measured(wrong)
    out = cli(command, *HERE).said
    texts = out, Path("out/report.html").read_text(encoding="utf-8")
    named = json.loads(Path("out/summary.json").read_bytes())["outliers"]
    assert [one.partition(",")[0] for one in named] == [f"y is {wrong} in row 11"] * bool(wrong)
    assert all((f"y is {wrong} in row 11" in text and "rests on" in text) == bool(wrong) for text in texts)


def test_a_model_of_measurements_stays_only_while_they_are_the_same(cli):
    measured()
    cli("run", *HERE)
    assert cli("optimize", *HERE).code == 0 and "model.sfm" in shown()
    measured(11.5)
    assert cli("optimize", *HERE).code == 0 and "model.sfm" not in shown()


@pytest.mark.parametrize("kind", ["gp", "boosting"])
def test_training_runs_do_not_flatter_a_model(kind):
    table = pd.DataFrame(np.random.default_rng(0).uniform(0, 3, (30, 2)), columns=["a", "b"]).eval("y = sin(3 * a) * b")
    model = surrofem.fit(table[:20], "y", model=kind)
    errors = model.predict(table[20:])["y_predicted"] - table["y"][20:]
    assert surrofem.validate(model, table).scores.loc["y", "rmse"] == pytest.approx(np.sqrt(np.mean(errors**2)))
    assert surrofem.validate(model, table[:20]).scores.loc["y", "rmse"] == model.scores.loc["y", "rmse"]
    assert surrofem.validate(model, table[:20].eval("y = y + 100")).scores.loc["y", "rmse"] == pytest.approx(100, abs=1)
