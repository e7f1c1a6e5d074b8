"""Whole fields and curves, from a solver's lists and files to predictions, validation and the report."""

import json
import shutil

import meshio
import numpy as np
import pandas as pd
import pytest
from scipy.optimize import approx_fprime

import surrofem
from surrofem.core.errors import InputError, SurrofemError
from surrofem.report.page.field_section import _outlines
from surrofem.report.text.models import validation_text
from surrofem.study.predictions import predict_file
from surrofem.surrogate.fields import metric, whole
from surrofem.surrogate.model import load_model
from surrofem.surrogate.scaling import Encoder, Scaling

STUDY = """
[factors]
a = { low = 1, high = 2 }
b = { low = 1, high = 3 }
[design]
kind = "lhs"
runs = 20
[simulator]
kind = "python"
function = "decay.py:solve"
[surrogate]
validation_runs = 30
"""
SOLVER = """
import numpy as np
def solve(a, b):
    t = np.linspace(0, 2, 21)
    return {"force": a * (1 - np.exp(-b * t)), "force@axis": t}
"""
POINTS = pd.DataFrame({"a": [1.2, 1.7], "b": [2.5, 1.4]})
PLAIN = Encoder(np.arange(2), np.full(2, -1), Scaling(np.zeros(2), np.ones(2)))


def force(a, b):
    return np.asarray(a)[:, None] * (1 - np.exp(-np.outer(b, np.linspace(0, 2, 21))))


@pytest.fixture(scope="module")
def line(tmp_path_factory):
    folder = tmp_path_factory.mktemp("curve")
    (folder / "study.toml").write_text(STUDY, encoding="utf-8")
    (folder / "decay.py").write_text(SOLVER, encoding="utf-8")
    study = surrofem.load(folder / "study.toml")
    study.run(folder / "out", workers=1)
    return study, folder / "out"


def test_a_study_with_only_a_curve_predicts_it(line):
    found = load_model(line[1] / "model.sfm").predict_fields(POINTS, intervals=True)
    np.testing.assert_allclose(found["force"], force(**POINTS), rtol=3e-3)
    assert (found["force_low"] < found["force_high"])[:, 1:].all()
    assert not found["force_high"][:, 0].any()  # 0 in every run


def test_run_validates_and_reports_the_curve(line):
    score = json.loads((line[1] / "summary.json").read_text(encoding="utf-8"))["fields"]["force"]
    assert score["runs"] == 30 and score["relative_error"] < 2e-3 and score["coverage"] > 0.85
    assert "Fields and curves" in (line[1] / "report.html").read_text(encoding="utf-8")


def test_a_users_curve_is_scored_where_it_is_worst(line):
    def own(a, b):
        return {"force": force(a, b) * np.where(np.arange(21) == 1, 1.74, 1)}

    found = line[0].validate(own, runs=5, workers=1)
    score = found.fields["force"].figures
    assert score["worst_step"] == score["worst_at"] == "step 2 (at 0.1)"
    assert score["worst_step_relative_error"] == pytest.approx(0.74)
    assert "74" in validation_text(found)
    with pytest.raises(InputError, match="has the shape"):
        line[0].validate(lambda a, b: {"force": force(a, b)[:, 1:]}, runs=2, workers=1)


def test_files_hold_the_same_arrays_and_spare_a_users_own(line, tmp_path):
    model = load_model(line[1] / "model.sfm")
    POINTS.to_csv(table := tmp_path / "points.csv", index=False)
    predict_file(model, table, tmp_path / "one.csv", None, False, tmp_path / "fields")
    for name, array in model.predict_fields(POINTS, intervals=True).items():
        np.testing.assert_allclose(np.load(tmp_path / "fields" / f"{name}.npy"), array)
    np.save(tmp_path / "fields" / "force.npy", [1])
    with pytest.raises(SurrofemError, match="force"):
        predict_file(model, table, tmp_path / "two.csv", None, False, tmp_path / "fields")
    assert not (tmp_path / "two.csv").exists()


@pytest.mark.skipif(not shutil.which("ccx"), reason="needs CalculiX")
def test_a_vtu_has_the_rows_own_nodes(tmp_path):
    surrofem.load("calculix-bracket").simulate(folder=tmp_path / "runs", runs=5, workers=1)
    model, table = surrofem.fit(tmp_path / "runs", "mass"), tmp_path / "point.csv"
    table.write_text("root_height,tip_height,thickness\n26,15,5\n", encoding="utf-8")
    longer = tmp_path / "points.csv"
    pd.concat([pd.read_csv(table)] * 2).to_csv(longer, index=False)
    for one in (longer, table):
        predict_file(model, one, tmp_path / "out.csv", None, False, tmp_path)
    assert [path.name for path in tmp_path.glob("*.vtu")] == ["row-0001.vtu"]
    grid = meshio.read(tmp_path / "row-0001.vtu")
    assert grid.points[:, 1].max() == pytest.approx(13, abs=0.1)
    np.testing.assert_allclose(grid.point_data["U"], model.predict_fields(table)["U"][0])


def test_the_likelihoods_gradient_matches_differences():
    rng = np.random.default_rng(0)
    arguments = rng.uniform(-1, 1, (12, 3)), [rng.normal(size=(12, 1)), rng.normal(size=(12, 4))]
    vector = rng.normal(0, 0.5, 27 + 2 * len(metric.USUAL))
    vector[27:].reshape(2, -1)[:, -1] = 1  # enough noise for differences to be exact
    slopes = approx_fprime(vector, lambda one: metric.loss(one, *arguments)[0], 1e-6)
    np.testing.assert_allclose(metric.loss(vector, *arguments)[1], slopes, atol=1e-3, rtol=1e-3)


@pytest.mark.parametrize("slope", [0.0, 1e-3])
def test_small_changes_of_a_large_field_survive_its_blocks(monkeypatch, slope):
    monkeypatch.setattr(whole, "BLOCK_VALUES", 100)
    rng = np.random.default_rng(1)
    points, shapes = rng.uniform(-1, 1, (15, 2)), rng.normal(size=(2, 150))
    runs = 1e6 + slope * points @ shapes
    model = whole.fit_whole(runs[:12], points[:12], PLAIN, rng)
    np.testing.assert_allclose(model.interval(points[12:])[0], runs[12:], rtol=0, atol=2e-5)


def test_a_field_that_sets_in_is_nothing_before():
    rng = np.random.default_rng(2)
    points = rng.uniform(-1, 1, (124, 2))
    runs = np.outer((points @ [1, 0.6]).clip(0) ** 1.7, np.arange(6))
    predicted = whole.fit_whole(runs[:24], points[:24], PLAIN, rng).interval(points[24:])[0]
    assert np.linalg.norm(predicted - runs[24:]) < 0.03 * np.linalg.norm(runs[24:])
    assert not predicted[points[24:] @ [1, 0.6] < -0.2].any()


def test_a_probability_stays_within_0_and_1():
    x = np.linspace(0, 1, 12)
    model = surrofem.fit(pd.DataFrame({"x": x, "hold_probability": (2 * x).clip(0, 1)}), "hold_probability")
    predicted = model.predict(pd.DataFrame({"x": np.linspace(-0.2, 1.2, 50)})).filter(like="hold_").to_numpy()
    assert predicted.min() == 0 and predicted.max() == 1


def test_only_typed_values_are_suspected_of_a_slip():
    runs = pd.DataFrame({"x": np.arange(12.0), "y": [*np.linspace(1, 2, 11), 50]})
    assert "decimal point" in " ".join(surrofem.fit(runs, "y", ["x"], "polynomial").notes)
    solved = runs.assign(status="ok", reason="")
    assert "decimal point" not in " ".join(surrofem.fit(solved, "y", ["x"], "polynomial").notes)


def test_a_solid_is_painted_by_its_outer_faces():
    nodes = np.array([[x, y, z] for z in (0, 1, 2) for x, y in [(0, 0), (1, 0), (1, 1), (0, 1)]], dtype=float)
    faces = _outlines({"nodes": nodes, "cells_hexahedron": np.array([range(8), range(4, 12)])}, nodes)
    assert len(faces) == 10 and [8, 9, 10, 11] in faces and [4, 5, 6, 7] not in faces


def stored(folder, returned, more=""):
    solver = f"import numpy as np\nx = np.linspace(0, 1, 41)\ndef solve(a, b):\n    return {returned}\n"
    (folder / "decay.py").write_text(solver, encoding="utf-8")
    (folder / "study.toml").write_text(STUDY + more, encoding="utf-8")
    (study := surrofem.load(folder / "study.toml")).simulate(folder=folder / "out", fields=True, workers=1)
    return study, folder / "out"


def test_mode_shapes_are_learnt_and_scored_whatever_their_signs(tmp_path):
    shapes = "[np.sign(np.sin(999 * a * n)) * np.sin(n * np.pi * x) * (1 + a * b * x) for n in (1, 2)]"
    study, out = stored(tmp_path, f"{{'U': np.array({shapes}), 'U@modes': [1, 2]}}")
    surrofem.fit(out).save(tmp_path / "model.sfm")
    model, x = load_model(tmp_path / "model.sfm"), np.linspace(0, 1, 41)
    exact = np.sin(np.outer([1, 2], np.pi * x)) * (1 + 1.2 * 2.5 * x)
    np.testing.assert_allclose(np.abs(model.predict_fields(POINTS)["U"][0]), np.abs(exact), atol=0.01)
    assert study.validate(model, runs=8, workers=1).fields["U"].figures["relative_error"] < 0.01


def test_a_field_that_is_learnt_badly_says_so_wherever_it_is_used(cli, tmp_path):
    study, out = stored(tmp_path, "{'spike': b * np.exp(-((x - a + 1) / 0.03) ** 2), 'ramp': a + b * x}")
    (model := surrofem.fit(out)).save(tmp_path / "model.sfm")
    fresh = study.validate(model, runs=20, workers=1).fields["spike"].figures["relative_error"]
    assert model.fields["spike"].relative_error == pytest.approx(fresh, rel=0.4)
    (note,) = (note for note in model.notes if "predicted field" in note)
    assert "spike" in note
    POINTS.to_csv(tmp_path / "points.csv", index=False)
    assert note in " ".join(cli("predict", "model.sfm", "points.csv", "--fields", "fields").out.split())


def test_an_extreme_beyond_the_common_axis_is_not_taken_from_the_curve(tmp_path):
    _, out = stored(tmp_path, "{'y': a * b * x, 'y@axis': a * x}", '[responses]\npeak = { max = "y" }\n')
    predicted = surrofem.fit(out, model="field").predict(POINTS)["peak_predicted"]
    np.testing.assert_allclose(predicted, POINTS["a"] * POINTS["b"], rtol=0.01)


def test_the_largest_value_of_a_curve_may_lie_beyond_the_common_axis(tmp_path):
    study, out = stored(tmp_path, "{'y': a * b * x, 'y@axis': a * x}")
    model = surrofem.fit(out)
    np.testing.assert_allclose(model.predict(POINTS)["max_abs_y_predicted"], POINTS["a"] * POINTS["b"], rtol=0.01)
    fresh = study.validate(model, runs=4, workers=1).points
    np.testing.assert_allclose(fresh["max_abs_y"], fresh["a"] * fresh["b"])
