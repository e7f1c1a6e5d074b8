"""What the commands say about one layout, and how a study settles its mesh."""

import json
from pathlib import Path

import pandas as pd
import pytest

import surrofem
from surrofem.fem.answers.estimate import MESH, Estimate
from surrofem.study.predictions import with_holds

STUDY = """
[factors]
a = { low = 10, high = 40 }
[simulator]
kind = "fixture"
locators = [
  { name = "A", edge = [[0, 0], [100, 0]], at = "a", width = 1.5 },
  { name = "B", edge = [[0, 0], [100, 0]], at = 85, width = 1.5 },
  { name = "C", edge = [[0, 0], [0, 40]], at = 20, width = 1.5 },
]
clamps = [{ name = "hold", edge = [[0, 40], [100, 40]], at = 30, width = 1.5, force = 500 }]
cuts = [{ front = [[100, 30], [100, 40]], feed = [-40, 0], steps = 2, force = [-80, -150] }]
[simulator.part]
outline = [[0, 0], [100, 0], [100, 40], [0, 40]]
thickness = 8
youngs_modulus = 70000
poisson_ratio = 0.33
[optimize]
minimize = "max_deformation_um"
[simulator.mesh]
"""
COARSE = 'element = "quad4"\nsize = 10\n'
ROUGH = ("force = 500", "force = 500, friction = 0.001, shear_stiffness = 4")


@pytest.fixture
def write(tmp_path):
    def file(extra="", change=("", "")):
        (tmp_path / "block.toml").write_text(STUDY.replace(*change) + extra, encoding="utf-8")
        return tmp_path / "block.toml"

    return file


def test_solve_estimates_its_errors_only_on_request(cli, write):
    quick = cli("solve", write(COARSE), "a=15", "--json").json["assessment"]
    assert quick["mesh_error"] is None
    assert quick["pressure_MPa"]["hold"] == pytest.approx(500 / 12)
    assert "The error from the mesh is about" in cli("solve", write(COARSE), "a=15", "--estimate-error").said
    assert cli("solve", write(COARSE), "--estimate-error").code == 2


def test_solve_names_what_lifts_or_slips(cli, write):
    assert "lifts off B (clamps only)" in cli("solve", write(COARSE), "a=40").said
    assert "holds. " in (said := cli("solve", write(COARSE, ROUGH), "a=15").said) and "slides at hold" in said


def test_a_prediction_that_lets_go_does_not_hold(write):
    table = pd.DataFrame({"slip_margin_N": [-1, -1, 1], "hold_margin_N": [1, -1, -1]})
    assert with_holds(table, surrofem.load(write(COARSE, ROUGH)).simulator.margins)["holds"].tolist() == [
        True,
        False,
        False,
    ]


def test_a_chance_of_holding_constrains_a_search(cli, write):
    goal = ('minimize = "max_deformation_um"', 'maximize = "a"\nsubject_to = ["hold_probability >= 0.975"]')
    done = cli(
        "optimize",
        write(COARSE + "[simulator.scatter]\nposition = 1.0", goal),
        "--budget",
        "300",
        "-o",
        "out",
        "--json",
    )
    assert -0.5 < done.json["best"]["a"] - (30 - 1.96 * 2**0.5) <= 0
    assert json.loads(Path("out/summary.json").read_text(encoding="utf-8"))["assessment"]["mesh_error"]["relative"] > 0


def test_the_default_mesh_is_refined_until_its_error_is_small(write):
    study = surrofem.load(write())
    refine = round(study.simulator.spec.mesh.refine({}))
    assert refine > 1
    assert f"mesh.refine = {refine}" in study.mesh_notes[0]
    given = surrofem.load(write(f"refine = {refine}"))
    assert given.simulator.fingerprint == study.simulator.fingerprint
    assert not given.mesh_notes
    true = surrofem.load(write("size = 0.5")).solve(a=15).responses["max_deformation_um"]
    assert study.solve(a=15).responses["max_deformation_um"] == pytest.approx(true, rel=0.02)


def test_the_default_mesh_says_what_stops_it(write, monkeypatch):
    assert "cannot converge" in surrofem.load(write(change=("width = 1.5", "width = 0"))).mesh_notes[0]
    monkeypatch.setattr("surrofem.fem.defaults.MOST_NODES", 5000)
    assert "stops it short of 2 %" in surrofem.load(write()).mesh_notes[0]


def test_an_estimate_names_every_response_that_is_off_and_what_to_do():
    rough = Estimate(MESH, {}, 0.33, "from two meshes", "the surface error", (), (0.24, "the largest deformation"))
    assert "33 % of the surface error and 24 % of the largest deformation" in rough.sentence
    assert "smaller mesh.size" in rough.sentence
    fine = Estimate(MESH, {}, 0.01, "from two meshes", "the surface error", (), (0.005, "the largest deformation"))
    assert fine.sentence == "The error from the mesh is about 1 % of the surface error (from two meshes)."


def test_the_window_ends_where_the_solver_would_refuse_the_force(cli, write):
    path = write(COARSE)
    path.write_text(path.read_text(encoding="utf-8").replace("force = 500", "force = 50000"), encoding="utf-8")
    window = cli("solve", path, "a=15", "--json").json["assessment"]["clamp_window"]
    assert window["above"] == "is overstrained"
    path.write_text(
        path.read_text("utf-8").replace("force = 50000", f"force = {50500 * window['high']}"), encoding="utf-8"
    )
    assert "the loads strain the part" in cli("solve", path, "a=15").err
