import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LinearRegression

import surrofem
from surrofem.study import predictions
from surrofem.study.models import fitting, training_data
from surrofem.surrogate import registry

DEFORMATION = "max_deformation_um"
BIMETAL = Path(surrofem.__file__).parent / "cases" / "bimetal" / "bimetal.csv"
STEPPED = """constraints = ["a + b <= 8"]
[factors]
a = { low = 1, high = 5, step = 1 }
b = { low = 1, high = 5, step = 1 }
[simulator]
kind = "python"
function = "solver.py:solve"
[responses]
y = { unit = "mm" }
"""


def runs(rows=20, seed=0):
    a, b = np.random.default_rng(seed).random((2, rows))
    return pd.DataFrame({"a": a, "b": b, "y": 1 + 2 * a - b})


def test_fit_gives_the_mean_only_error_and_labels_a_papers_protocol(cli):
    words = ("fit", BIMETAL, "--response", "roughness_ra_um", "--model", "polynomial", "--paper-split", 0.3)
    found = cli(*words, "--json").json
    assert found["cross_validation"]["protocol"] == "one setting left out at a time"
    table = pd.read_csv(BIMETAL)
    setting, y = table.groupby(found["factors"]).ngroup(), table["roughness_ra_um"]
    expected = np.sqrt(np.mean([(y[row] - y[setting != setting[row]].mean()) ** 2 for row in table.index]))
    assert found["cross_validation"]["responses"]["roughness_ra_um"]["mean_only_rmse"] == pytest.approx(expected)
    text = cli(*words).out
    assert "70/30 split of random rows, ignoring replicates" in text and "Not taken for factors: run" in text


def test_predict_streams_and_keeps_every_column(cli, monkeypatch):
    monkeypatch.setattr(predictions, "PREDICTED_ROWS", 7)
    surrofem.fit(runs(), "y", ["a", "b"], "polynomial").save("model.sfm")
    runs(30, 1).assign(label="x").iloc[:, ::-1].to_csv("new.csv", index=False)
    assert cli("predict", "model.sfm", "new.csv", "-o", "out.csv", "--json").json["rows"] == 30
    out = pd.read_csv("out.csv")
    assert list(out) == ["label", "y", "b", "a", "y_predicted", "y_low", "y_high", "extrapolated"]
    np.testing.assert_allclose(out["y_predicted"], out["y"], atol=1e-4)
    np.testing.assert_allclose(surrofem.load_model("model.sfm").predict("new.csv")["y_predicted"], out["y_predicted"])


def test_all_ranks_the_models_and_lists_a_missing_extra(cli, monkeypatch):
    monkeypatch.setattr(
        fitting, "LEARNERS", {name: registry.LEARNERS[name] for name in ("svr", "polynomial", "catboost")}
    )
    monkeypatch.setitem(sys.modules, "catboost", None)
    runs().to_csv("runs.csv", index=False)
    found = cli("fit", "runs.csv", "--response", "y", "--factor", "a", "--factor", "b", "--model", "all", "--json").json
    assert list(found["ranking"]) == ["polynomial", "svr", "mean only"]
    assert "pip install" in found["skipped"]["catboost"]


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        ("--model polynomal", "did you mean 'polynomial'"),
        ("--model svr --option epsilom=1", "did you mean 'epsilon'"),
        ("--model field", "no fields"),
        ("--paper-split 30", "less than 1"),
    ],
)
def test_mistakes_are_named(cli, words, cause):
    done = cli("fit", BIMETAL, "--response", "roughness_ra_um", *words.split())
    assert done.code == 2 and cause in done.err


def test_every_kind_of_own_model_against_a_table():
    table = runs()
    off = table.assign(y_predicted=table["y"] + 0.5)
    regression = LinearRegression().fit(table[["b", "a"]], table["y"] + 0.5)
    for model in (regression, lambda a, b: 1.5 + 2 * a - b, lambda t: {"y": 1.5 + 2 * t.a - t.b}, off[::-1]):
        found = surrofem.validate(model, table, "y", ["a", "b"])
        np.testing.assert_allclose(found.points["y_error"], 0.5)
    with pytest.raises(surrofem.InputError, match="no prediction for 1 of the runs"):
        surrofem.validate(off[1:], table, "y", ["a", "b"])
    with pytest.raises(surrofem.InputError, match="no finite y"):
        surrofem.validate(lambda t: t.a * np.nan, table, "y", ["a", "b"])


def test_an_own_model_that_always_holds_is_found_out(cli, plate):
    Path("hopeful.py").write_text(
        "import time\ndef predict(table):\n    print('hello')\n    time.sleep(0.05)\n"
        "    return {'min_reaction_N': [500.0] * len(table)}\n"
    )
    found = cli("validate", "hopeful.py:predict", plate(), "--runs", 50, "-o", "errors.csv", "--json").json
    errors = pd.read_csv("errors.csv")
    assert found["lifting"]["predicted_to_hold"] == (errors["min_reaction_N"] < 0).sum() > 10
    np.testing.assert_allclose(errors["min_reaction_N_error"], 500 - errors["min_reaction_N"])
    assert found["slower_than_solver"] and "does not beat the mean" in found["notes"][0]
    assert "did you mean 'predict'" in cli("validate", "hopeful.py:predikt", plate()).err


def test_fresh_points_on_steps_avoid_training_and_keep_to_constraints(tmp_path):
    (tmp_path / "study.toml").write_text(STEPPED)
    (tmp_path / "solver.py").write_text("def solve(a, b):\n    return {'y': a * b}\n")
    study = surrofem.load(tmp_path)
    allowed = {(a, b) for a in range(1, 6) for b in range(1, 6) if a + b <= 8}
    trained = pd.DataFrame(sorted(allowed)[::2], columns=["a", "b"]).eval("y = a * b")
    model = surrofem.fit(trained, "y", ["a", "b"], "polynomial")
    points = study.validate(model, runs=100, workers=1).points
    assert sorted(zip(points["a"], points["b"], strict=True)) == sorted(allowed)[1::2]
    assert "cross-validation" in surrofem.validate(model, trained).notes[-1]


def test_a_folder_brings_its_fields_up_to_the_limit(plate, tmp_path, monkeypatch):
    study = surrofem.load(plate())
    study.simulate(folder=tmp_path / "out", runs=64, fields=True)
    monkeypatch.setattr(training_data, "FIELD_BYTES", 600_000)
    monkeypatch.setattr(training_data, "FEW_FIELD_BYTES", 0)
    trained = surrofem.train(tmp_path / "out")
    assert trained.name == "field" and 32 <= len(trained.dataset.table) < 64
    scalar = surrofem.fit(tmp_path / "out", DEFORMATION, model="gp")
    field, plain = (study.validate(one, runs=300).scores.loc[DEFORMATION] for one in (trained.model, scalar))
    assert field["mean_relative_error"] < plain["mean_relative_error"]


def test_run_falls_back_to_scalars_where_factors_change_the_mesh(plate, tmp_path):
    factor = ("[factors]", "[factors]\nnu = { levels = [0.25, 0.3] }")
    path = plate(factor, ("poisson_ratio = 0.3", 'poisson_ratio = "nu"'))
    text = path.read_text(encoding="utf-8").partition("[optimize]")[0]
    path.write_text(text + "[design]\nruns = 40\n[surrogate]\nfolds = 2\nvalidation_runs = 0\n")
    findings = surrofem.load(path).run(tmp_path / "out", workers=1)
    assert (findings.trained.name, findings.validation) == ("auto", None)
    assert findings.trained.model.scores.loc[DEFORMATION, "rows"] == findings.results["holds"].sum()
    assert "cross-validation" in surrofem.validate(tmp_path / "out" / "model.sfm", tmp_path / "out").notes[-1]


def test_run_learns_the_lists_of_an_outside_solver(cli):
    text = STEPPED.replace(", step = 1", "").replace('unit = "mm"', 'max = "curve"')
    Path("study.toml").write_text(text + "[design]\nruns = 16\n[surrogate]\nvalidation_runs = 12\n")
    Path("solver.py").write_text("def solve(a, b):\n    return {'curve': [a, b, 6 - a]}\n")
    found = cli("run", "study.toml", "-o", "out", "--workers", 1, "--json").json
    assert (found["surrogate"]["model"], found["solver_runs"]) == ("field", 28)
    assert found["validation"]["y"]["worst_error"] < 0.05


def test_a_study_of_measurements_runs_to_a_report(cli):
    runs().assign(noise=np.resize([1, -1, 1.1, -1.2], 20)).to_excel("runs.xlsx", sheet_name="may", index=False)
    Path("study.toml").write_text(
        '[data]\ntable = "runs.xlsx"\nsheet = "may"\n[factors]\na = { low = 0, high = 1 }\nb = { low = 0, high = 1 }\n'
        '[responses]\nY = { unit = "mm" }\nnoise = {}\n'
        '[surrogate]\nmodel = "svr"\nfolds = 4\ntune = { epsilon = [0.01, 0.5] }\n'
    )
    done = cli("run", "study.toml", "-o", "out")
    assert "Tuning chose epsilon = 0.01 for Y" in done.out and "4 folds" in done.out
    assert "noise does not beat the mean" in done.out
    assert "beats the mean for 1 of 2 responses" in Path("out/report.html").read_text(encoding="utf-8")
    assert surrofem.load_model("out/model.sfm").units == {"Y": "mm", "noise": ""}
