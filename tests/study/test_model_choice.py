"""Choosing among models: the better one is taken, and the scores are those of the choosing."""

import numpy as np
import pandas as pd
import pytest

import surrofem
from surrofem.study.models import fitting, training_data
from surrofem.study.models.trials import fit_models
from surrofem.surrogate.learner import Learner, Predictor
from surrofem.surrogate.models.polynomial import ResponseSurface

SOLVER = """
import numpy as np
x = np.linspace(0, 100, 401)
def solve(P, pos, r, h):
    spot = 20 + P / (r**0.5 * (1 + h / 50)) * 3 * np.exp(-(((x - pos) / r) ** 2))
    return {"T": spot.tolist(), "dip": (-spot / 7 * (x > pos - 1)).tolist(), "ends": [pos - 45, 55 - pos, r]}
"""
STUDY = """
[factors]
P = { low = 200, high = 600 }
pos = { low = 20, high = 80 }
r = { low = 3, high = 8 }
h = { low = 10, high = 50 }
[responses]
Tmax = { max = "T" }
[design]
kind = "lhs"
runs = 40
[simulator]
kind = "python"
function = "spot.py:solve"
[optimize]
maximize = "P"
subject_to = ["Tmax <= 300"]
"""
MOST_POWER = 280 * 8**0.5 * 2 / 3


def spot(tmp_path, text=STUDY):
    (tmp_path / "spot.py").write_text(SOLVER)
    (tmp_path / "study.toml").write_text(text)
    return surrofem.load(tmp_path / "study.toml")


def errors(model):
    points = pd.DataFrame(np.random.default_rng(1).uniform([200, 20, 3, 10], [600, 80, 8, 50], (200, 4)))
    at = model.predict(points.set_axis(["P", "pos", "r", "h"], axis=1))
    peak = 20 + at.P / (at.r**0.5 * (1 + at.h / 50)) * 3
    true = {"Tmax": peak, "least": -peak / 7, "kink": np.max([at.pos - 45, 55 - at.pos, at.r], axis=0)}
    return {name: np.sqrt(np.mean((at[f"{name}_predicted"] - true[name]) ** 2)) for name in model.responses}


def test_each_response_gets_the_better_of_the_field_and_scalar_models(tmp_path):
    study = spot(tmp_path, STUDY.replace("[design]", 'least = { min = "dip" }\nkink = { max = "ends" }\n[design]'))
    study.simulate(folder=tmp_path / "out", fields=True, workers=1)
    model = surrofem.fit(tmp_path / "out", ["Tmax", "least", "kink"])
    model.save(tmp_path / "model.sfm")
    found = errors(surrofem.load_model(tmp_path / "model.sfm"))
    assert found["Tmax"] < 0.6 and found["least"] < 0.1 and found["kink"] < 0.01
    assert 0.3 < model.scores.loc["Tmax", "rmse"] / found["Tmax"] < 4
    assert errors(surrofem.fit(tmp_path / "out", "Tmax", model="field"))["Tmax"] > 30
    assert errors(surrofem.fit(tmp_path / "out", "kink", model="gp"))["kink"] > 0.1


def test_repeated_runs_of_a_noisy_solver_do_not_vouch_for_the_field(tmp_path):
    study = spot(tmp_path, STUDY.replace('kind = "python"', 'kind = "python"\nnoisy = true'))
    (tmp_path / "spot.py").write_text(SOLVER.replace("= 20 +", "= 20 + np.random.uniform(0, 1e-3) +"))
    plan = study.design().head(30)
    study.simulate(pd.concat([plan, plan]), folder=tmp_path / "out", fields=True, workers=1)
    assert errors(surrofem.fit(tmp_path / "out", "Tmax"))["Tmax"] < 2


def test_a_scalar_model_learns_from_runs_whose_fields_do_not_fit(tmp_path, monkeypatch):
    spot(tmp_path).simulate(folder=tmp_path / "out", runs=64, fields=True, workers=1)
    monkeypatch.setattr(training_data, "FIELD_BYTES", 8 * 401 * 32)
    monkeypatch.setattr(training_data, "FEW_FIELD_BYTES", 0)
    model = surrofem.fit(tmp_path / "out", "Tmax", folds=2)
    model.save(tmp_path / "model.sfm")
    assert model.scores.loc["Tmax", "rows"] == 64 and errors(surrofem.load_model(tmp_path / "model.sfm"))["Tmax"] < 0.4


def test_adaptive_search_follows_a_peak_that_moves(tmp_path):
    best = spot(tmp_path).optimize(budget=24, workers=1).optimum.best
    assert best["P"] == pytest.approx(MOST_POWER, rel=0.005) and best["Tmax"] <= 300


@pytest.mark.parametrize(
    "section",
    [
        '[surrogate]\nmodel = "polynomial"\noptions = { terms = "linear" }\n',
        '[surrogate]\nmodel = "all"\n',
        '[surrogate]\nmodel = "plane"\n[[trials]]\nname = "plane"\nmodel = "polynomial"\n',
        '[surrogate]\nmodel = "best"\n[[trials]]\nname = "plane"\nmodel = "polynomial"\n',
    ],
)
def test_adaptive_search_uses_the_model_of_the_study(tmp_path, monkeypatch, section):
    sizes, fit = [], ResponseSurface.fit
    monkeypatch.setattr(ResponseSurface, "fit", lambda self, data, rng: sizes.append(len(data)) or fit(self, data, rng))
    monkeypatch.setattr(fitting, "LEARNERS", ["polynomial"])
    spot(tmp_path, STUDY.replace("[optimize]", "[optimize]\nbatch = 3") + section).optimize(budget=12, workers=1)
    assert {6, 9} <= set(sizes)


class Column(Learner):
    """A straight line in one factor."""

    column: int

    def fit(self, data, rng):
        line, fitted = np.polyfit(data.points[:, self.column], data.targets[:, 0], 1), Line()
        fitted.__dict__["predict"] = lambda points: np.polyval(line, points[:, [self.column]])
        return fitted


class Line(Predictor):
    pass


@pytest.fixture
def lines(monkeypatch):
    """Twenty models, of which one will always seem to fit noise."""
    names = {f"x{at}": at for at in range(20)}
    monkeypatch.setattr(fitting, "LEARNERS", names)
    monkeypatch.setattr("surrofem.surrogate.spec.make_learner", lambda name, *_: Column(column=names[name]))
    return list(names)


def test_all_finds_no_skill_in_noise_and_keeps_what_is_there(lines):
    picked, reported = [], []
    for seed in range(4):
        table = pd.DataFrame(np.random.default_rng(seed).normal(size=(20, 21)), columns=[*lines, "y"])
        trained = surrofem.train(table, "y", lines, "all")
        score = trained.model.scores.loc["y"]
        picked.append(trained.ranking["y"].iloc[0] / score["mean_only_rmse"])
        reported.append(score["rmse"] / score["mean_only_rmse"])
    assert np.mean(picked) < 0.97 and np.mean(reported) > 1
    trained = surrofem.train(table.assign(y=table["x7"] + table["y"] / 10), "y", lines, "all")
    assert trained.name == "x7" and trained.model.scores.loc["y", "rmse"] == trained.ranking.loc["x7", "y"]


def test_the_best_trial_is_scored_with_its_choice(tmp_path):
    names, ratios = [f"x{at}" for at in range(12)], []
    trials = (f'[[trials]]\nname = "{x}"\nmodel = "polynomial"\noptions = {{ terms = ["{x}"] }}\n' for x in names)
    head = '[data]\ntable = "runs.csv"\n[responses]\ny = {}\n[surrogate]\nmodel = "best"\n'
    (tmp_path / "study.toml").write_text(head + "".join(trials))
    for seed in range(3):
        table = pd.DataFrame(np.random.default_rng(seed).normal(size=(20, 13)), columns=[*names, "y"])
        table.to_csv(tmp_path / "runs.csv", index=False)
        study = surrofem.load(tmp_path / "study.toml")
        dataset = study.dataset(0)
        found = fit_models(study.file, training_data.TrainingData(dataset), 0, 1, False)
        own = next(one.trained for one in found.trials if one.name == found.best_trial)
        assert found.trained.model.predictors is own.model.predictors
        scores = found.trained.model.scores.loc["y"]
        ratios.append([one / scores["mean_only_rmse"] for one in (own.model.scores.loc["y", "rmse"], scores["rmse"])])
    assert np.mean(ratios, axis=0)[0] < 1 < np.mean(ratios, axis=0)[1]
