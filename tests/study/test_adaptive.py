import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy.integrate import quad
from scipy.stats import norm

import surrofem
from surrofem.core.errors import InputError, SurrofemError
from surrofem.optimize.acquisition import log_improvement
from surrofem.study.search.adaptive import adaptive_optimum

PLATE = Path(__file__).parents[1] / "reference" / "plate-1050.toml"
SQUARE = "x = { low = 0, high = 1 }\ny = { low = 0, high = 1 }"
SOLVER = """
import os, signal
from math import *

def simulate(**point):
    with open(LOG, "a+") as log:
        log.seek(0)
        if os.path.exists(LOG + ".stop") and len(log.readlines()) == 12:
            os.kill(int(open(LOG + ".stop").read()), signal.SIGTERM)
            os._exit(1)
        log.write(f"{point}\\n")
    return body(**point)
"""


def study_with(folder, body, factors=SQUARE, goal='minimize = "f"', arguments="x, y"):
    folder.mkdir(exist_ok=True)
    (folder / "source").mkdir()
    source = f"LOG = {str(folder / 'log')!r}\n{SOLVER}\ndef body({arguments}):\n    return {body}\n"
    (folder / "source" / "solver.py").write_text(source)
    path = folder / "source" / "study.toml"
    simulator = '[simulator]\nkind = "python"\nfunction = "solver.py:simulate"'
    path.write_text(f"[factors]\n{factors}\n{simulator}\n[optimize]\n{goal}\n")
    return surrofem.load(path)


def adapt(study, budget, batch=None, folder=None, workers=1, **more):
    with study.campaign(folder, workers) as campaign:
        return adaptive_optimum(study.file, campaign, study.file.optimize, budget, batch, 0, **more), campaign.solved


@pytest.mark.parametrize("gain", [-30, -3, 0, 2])
def test_log_improvement_is_the_integral(gain):
    scaled = quad(lambda t: t * np.exp(norm.logpdf(t - gain) + gain**2 / 2), 0, 12, points=[0.1, 1])[0]
    assert log_improvement(np.array([gain], float))[0] == pytest.approx(np.log(scaled) - gain**2 / 2, abs=1e-6)


def test_the_plate_in_52_runs_and_again_from_the_store(tmp_path):
    study = surrofem.load(PLATE)
    found, solved = adapt(study, 52, 4, tmp_path)
    best = found.optimum.best
    assert solved == found.optimum.evaluations == len(found.runs) == found.optimum.history["evaluations"].max() == 52
    assert best["min_reaction_N"] >= 10 and best["max_deformation_um"] == pytest.approx(0.94326, rel=0.02)
    assert found.predicted["max_deformation_um"] == pytest.approx(best["max_deformation_um"], rel=0.02)
    again, solved = adapt(study, 52, 4, tmp_path)
    assert (solved, again.optimum.best, again.predicted) == (0, best, found.predicted)
    parallel = adapt(study, 52, 4, workers=2)[0]
    pd.testing.assert_frame_equal(parallel.runs[list(study.space)], found.runs[list(study.space)], check_exact=True)


def test_known_runs_are_free_and_a_model_proposes_the_first_batch(tmp_path):
    study = surrofem.load(PLATE)
    known = study.simulate(runs=40, folder=tmp_path, fields=True)
    found, solved = adapt(study, 4, 2, tmp_path, known=known, model=surrofem.fit(tmp_path))
    assert (solved, found.optimum.evaluations, len(found.runs)) == (4, 4, 44)
    assert found.optimum.feasible and found.optimum.best["max_deformation_um"] < 1.2 * 0.94326


def test_gramacys_constrained_problem(tmp_path):
    """Gramacy and others, Technometrics 58 (2016): the optimum is 0.5998, and local ones are 0.75 and 0.86."""
    body = "{'wave': 1.5 - x - 2 * y - sin(2 * pi * (x * x - 2 * y)) / 2}"
    study = study_with(tmp_path, body, goal='minimize = "x + y"\nsubject_to = ["wave <= 0", "x**2 + y**2 <= 1.5"]')
    found = adapt(study, 33, 3)[0]
    assert found.optimum.best["wave"] <= 0
    assert found.optimum.best["x"] + found.optimum.best["y"] == pytest.approx(0.5998, rel=0.01)
    assert (found.runs["x"] ** 2 + found.runs["y"] ** 2 <= 1.5).all()


@pytest.mark.parametrize("body", ["{'f': F + 0 * sqrt(x - 0.4)}", "{'f': F, 'holds': x >= 0.4}"])
def test_it_steers_away_from_where_runs_crash_or_let_go(tmp_path, body):
    """The model's own optimum, at x = 0.2, lies in the bad region; the best that works is 1.04, at its edge."""
    study = study_with(tmp_path, body.replace("F", "1 + (x - 0.2)**2 + (y - 0.6)**2"))
    found = adapt(study, 30, 3)[0]
    assert 1.04 <= found.optimum.best["f"] < 1.06
    assert (found.runs["x"][9:] < 0.4).mean() < 0.4


def test_steps_and_names_are_never_repeated_and_run_out(tmp_path):
    factors = 'x = { low = 1, high = 4, step = 1 }\ny = { levels = ["a", "b", "c"] }'
    goal = 'maximize = "f"\nsubject_to = ["x <= 3"]'
    found, solved = adapt(study_with(tmp_path, "{'f': x + 5 * (y == 'b')}", factors, goal), 14, 2)
    assert solved == len(found.runs) == len(found.runs[["x", "y"]].drop_duplicates()) == 9
    assert found.optimum.best == {"x": 3, "y": "b", "f": 8}


def test_a_killed_search_resumes_to_the_same_runs_and_solves_none_twice(tmp_path):
    body = "{'f': (x - 0.3)**2 + cos(5 * y) + 0 * sqrt(x - 0.25)}"
    whole = adapt(study_with(tmp_path / "whole", body), 17, 3, workers=2)[0]
    study, log, out = study_with(tmp_path / "cut", body), tmp_path / "cut" / "log", tmp_path / "out"
    script = (
        "import os, sys, pathlib, surrofem; from surrofem.study.search.adaptive import adaptive_optimum\n"
        "pathlib.Path(sys.argv[3]).write_text(str(os.getpid())); study = surrofem.load(sys.argv[1])\n"
        "with study.campaign(sys.argv[2], 1) as one: "
        "adaptive_optimum(study.file, one, study.file.optimize, 17, 3, 0)"
    )
    subprocess.run([sys.executable, "-c", script, study.file.path, out, f"{log}.stop"], capture_output=True, timeout=90)
    before = log.read_text(encoding="utf-8").splitlines()
    assert len(before) == 12
    Path(f"{log}.stop").unlink()
    resumed = adapt(study, 17, 3, out)[0]
    columns = ["x", "y", "f", "status"]
    assert (whole.runs["status"][:8] == "failed").any()
    pd.testing.assert_frame_equal(resumed.runs[columns], whole.runs[columns], check_exact=True)
    assert resumed.predicted == whole.predicted
    assert not set(before[:11]) & set(
        log.read_text(encoding="utf-8").splitlines()[12:]
    )  # the twelfth may have died with its batch


def test_the_nearest_miss_and_the_errors(tmp_path):
    study = study_with(tmp_path / "a", "{'f': x + y}", goal='minimize = "f"\nsubject_to = ["f >= 3"]')
    found = adapt(study, 8, 2)[0].optimum
    assert not found.feasible and found.best["f"] > 1.8
    assert adapt(study, 1)[1] == 1
    with pytest.raises(InputError, match="budget"):
        adapt(study, 0)
    with pytest.raises(SurrofemError, match="division"):
        adapt(study_with(tmp_path / "b", "1 / 0"), 6)
