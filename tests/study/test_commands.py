import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import surrofem
from tests.conftest import REFERENCE

RESPONSES = ["max_deformation_um", "surface_error_um", "min_reaction_N"]
SMALL = "\n[design]\nruns = 64\n"


def test_simulate_gives_the_reference_values_in_plan_order(cli):
    done = cli("simulate", REFERENCE / "springs.toml", "--plan", REFERENCE / "springs.csv", "-o", "out", "--json")
    expected, results = pd.read_csv(REFERENCE / "springs.csv"), pd.read_csv("out/results.csv")
    assert list(results)[:10] == [*expected, "hold_margin_N", "holds", "status"]
    np.testing.assert_allclose(results[list(expected)], expected, rtol=1e-7)
    assert results["holds"][expected["min_reaction_N"] >= 0].all()  # and others, whose spare rest opens
    assert done.json["hold"] == (results["hold_margin_N"] >= 0).sum()


def test_workers_do_not_change_the_results(plate):
    study = surrofem.load(plate())
    plan = study.design(40_000)
    pd.testing.assert_frame_equal(study.simulate(plan, workers=2), study.simulate(plan, workers=1))


def test_a_plan_row_outside_the_bounds_is_refused(cli, plate):
    Path("plan.csv").write_text("L1,L2,L3,C1,C2\n10,10,10,10,10\n10,10,100,10,10\n")
    done = cli("simulate", plate(), "--plan", "plan.csv")
    assert done.code == 2
    assert "plan.csv" in done.err and "L3 is '100'" in done.err


def test_design_keeps_an_edited_plan_unless_forced(cli, plate):
    assert cli("design", plate(), "-o", "plan.csv").code == 0
    assert cli("design", plate(), "-o", "plan.csv", "--seed", 3).code == 0
    Path("plan.csv").write_text("a week of work")
    assert cli("design", plate(), "-o", "plan.csv").code == 2
    assert Path("plan.csv").read_text(encoding="utf-8") == "a week of work"
    assert cli("design", plate(), "-o", "plan.csv", "--force").code == 0


def test_init_copies_a_case_that_loads(cli):
    assert "fixture" in cli("cases", "--json").json
    assert cli("init", "fixture", "mine").code == 0
    assert list(surrofem.load("mine/study.toml").space) == ["L1", "L2", "L3", "C1", "C2"]
    Path("mine/study.toml").write_text("edited")
    assert cli("init", "fixture", "mine").code == 2
    assert "did you mean 'fixture'" in cli("init", "fixtrue").err


def test_solve_gives_the_verdict_and_the_files(cli, plate):
    row = pd.read_csv(REFERENCE / "plate-42.csv").iloc[0]
    done = cli("solve", plate(), *(f"{name}={row[name]}" for name in row.index[:5]), "-o", "one", "--json")
    assert [done.json[name] for name in RESPONSES] == pytest.approx(list(row[RESPONSES]), rel=1e-7)
    assert not done.json["holds"] and "lifts off" in done.json["verdict"]
    assert len(done.json["reactions_N"]) == 13
    assert {Path(name).suffix for name in done.json["files"] if Path(name).exists()} == {
        ".png",
        ".inp",
        ".pvd",
        ".html",
    }


def test_solve_without_values_draws_the_set_up(cli, plate):
    assert cli("solve", plate(), "-o", "one").code == 0
    assert Path("one/setup.png").read_bytes().startswith(b"\x89PNG")
    assert "missing: L2, L3, C1, C2" in cli("solve", plate(), "L1=20").err


def test_run_finds_the_known_optimum_and_the_solver_confirms_it(cli, plate):
    done = cli("run", plate(extra=SMALL), "-o", "out", "--json")
    assert done.json == json.loads(Path("out/summary.json").read_text(encoding="utf-8"))
    assert {"plan.csv", "results.csv", "model.sfm", "report.html"} <= {path.name for path in Path("out").iterdir()}
    best = done.json["best"]
    assert best["max_deformation_um"] == pytest.approx(0.67002, rel=1e-3)
    again = surrofem.load(plate()).simulate(pd.DataFrame([best])).iloc[0]
    assert again["max_deformation_um"] == pytest.approx(best["max_deformation_um"], rel=1e-9)
    assert again["min_reaction_N"] >= 10 - 1e-9


def test_run_says_when_nothing_is_feasible(cli, plate):
    done = cli("run", plate((">= 10", ">= 5000"), extra=SMALL), "-o", "out")
    assert done.code == 1
    assert "nearest miss" in done.out
    assert json.loads(Path("out/summary.json").read_text(encoding="utf-8"))["best"] is None


def test_importing_and_asking_for_help_load_nothing_heavy():
    code = "import sys, surrofem, surrofem.cli; print(*{'numpy', 'pandas', 'torch', 'matplotlib'} & set(sys.modules))"
    assert subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout.strip() == ""
