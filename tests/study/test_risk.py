"""Risk, and optima that limit it, against closed forms."""

import json

import pytest
from scipy.stats import norm
from typer.testing import CliRunner

import surrofem
from surrofem.cli import app
from surrofem.core.errors import InputError

MODEL = """
def simulate(t, load):
    return {"reserve": 2 * t - load, "mass": 3 * t}

def fragile(t, load):
    if t < 4.8:
        raise RuntimeError("no mesh")
    return simulate(t, load)

def abrupt(t, load):
    return {"mass": 3 * t, "cracked": 1.0 * (t < 5), "creep": 2.0 ** (20 * (5 - t)), "sum": 0.1 + 0.2 + 0 * t}

def rooted(t, load):
    return {"mass": 3 * t, "root": (t - 5) ** 0.5}
"""
SPREAD = (0.2**2 + 0.3**2) ** 0.5  # of the reserve


def write(folder, optimize='subject_to = ["reserve >= 0"]', simulator="", function="simulate", sd=", sd = 0.1"):
    (folder / "model.py").write_text(MODEL)
    (path := folder / "study.toml").write_text(
        f"[factors]\nt = {{ low = 4, high = 7{sd} }}\nload = {{ low = 9, high = 12, sd = 0.3 }}\n"
        f'[simulator]\nkind = "python"\nfunction = "model.py:{function}"\n{simulator}\n[optimize]\n{optimize}\n'
    )
    return path


def test_the_command_runs_past_bounds_and_resumes(tmp_path):
    words = ["risk", str(write(tmp_path)), "t=5", "load=9", "-o", str(tmp_path / "out"), "--json", "--workers", "1"]
    first, again = (CliRunner().invoke(app, words) for _ in range(2))
    found = json.loads(first.stdout)
    assert found["failure_probability"] == pytest.approx(norm.cdf(-1 / SPREAD), rel=0.05)
    assert found["solver_runs"] < 25
    assert found["drivers"]["load"]["share"] == pytest.approx(0.3**2 / SPREAD**2, abs=0.03)
    assert "load past its bounds with a chance of 0.5" in found["notes"][0]
    assert json.loads(again.stdout) == found
    assert f"Reused {found['solver_runs']} stored runs" in again.stderr


def test_a_cheap_solver_is_sampled_on_both_sides_of_a_band(tmp_path):
    study = surrofem.load(write(tmp_path, 'subject_to = ["-0.5 <= reserve <= 2.5"]', "vectorized = true"))
    found = study.risk({"t": 5, "load": 9}, budget=10_000, workers=1)
    assert found.route == "direct"
    assert found.failure_probability == pytest.approx(2 * norm.cdf(-1.5 / SPREAD), rel=0.1)
    assert list(found.causes.values()) == pytest.approx([0.5, 0.5], abs=0.05)


def test_failed_runs_count_as_failures(tmp_path):
    found = surrofem.load(write(tmp_path, function="fragile")).risk({"t": 5, "load": 9}, workers=1)
    assert 0.01 < found.interval[0] <= norm.cdf(-2) + 0.001 <= found.interval[1]
    assert any("no mesh" in note for note in found.notes)


def test_scatter_leaves_stored_runs_alone(tmp_path):
    surrofem.load(write(tmp_path, 'minimize = "mass"', sd="")).simulate(None, tmp_path / "out", runs=4, workers=1)
    table = surrofem.load(write(tmp_path)).simulate(None, tmp_path / "out", runs=4, workers=1)
    assert "Reused 4 stored runs" in table.attrs["reuse"][0]


def test_an_optimum_meets_its_chance_and_wastes_little(tmp_path):
    goal = 'minimize = "mass"\nsubject_to = ["reserve >= 0", "failure_probability <= 1e-3"]\nbudget = 30000'
    found = surrofem.load(write(tmp_path, goal, "vectorized = true")).optimize(workers=1)
    best = found.optimum.best
    assert found.optimum.feasible
    assert found.search_runs <= 30_000
    assert 4e-4 < norm.cdf(-best["reserve"] / SPREAD) <= 1e-3
    assert best["failure_probability"] == pytest.approx(norm.cdf(-best["reserve"] / SPREAD), rel=0.2)


@pytest.mark.parametrize("limit", ["failure_probability >= 0.1", "failure_probability <= 5", "failure_probability < t"])
def test_a_chance_is_limited_from_above_by_a_number(tmp_path, limit):
    with pytest.raises(InputError, match="between 0 and 1"):
        surrofem.load(write(tmp_path, f'minimize = "mass"\nsubject_to = ["{limit}"]'))


def test_without_an_objective_the_budget_is_for_the_risk(tmp_path):
    study = surrofem.load(write(tmp_path, 'subject_to = ["reserve >= 0"]\nbudget = 3000', "vectorized = true"))
    assert 1000 < study.risk({"t": 5, "load": 9}, workers=1).solver_runs <= 3000


@pytest.mark.parametrize(
    ("function", "limit"), [("abrupt", "cracked <= 0"), ("abrupt", "creep <= 1"), ("rooted", "root <= 9")]
)
def test_an_optimum_backs_away_where_no_reserve_helps(tmp_path, function, limit):
    goal = f'minimize = "mass"\nsubject_to = ["{limit}", "failure_probability <= 1e-3"]\nbudget = 20000'
    found = surrofem.load(write(tmp_path, goal, "vectorized = true", function)).optimize(workers=1).optimum
    assert found.feasible
    assert 2e-4 < norm.cdf((5 - found.best["t"]) / 0.1) <= 1e-3


def test_round_off_is_no_failure(tmp_path):
    study = surrofem.load(write(tmp_path, 'subject_to = ["sum <= 0.3"]', "vectorized = true", "abrupt"))
    assert study.risk({"t": 5, "load": 9}, budget=2000, workers=1).failure_probability == 0
