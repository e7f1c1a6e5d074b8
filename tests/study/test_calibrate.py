"""Calibration against closed forms and SciPy, and on data that invite a wrong answer."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from scipy.optimize import curve_fit

import surrofem
from surrofem.core.errors import InputError
from surrofem.optimize.calibration.fitting import Search, first_points
from surrofem.optimize.calibration.intervals import spread

STUDY = """
[factors]
yield_stress = { low = 150, high = 450, unit = "MPa" }
saturation = { low = 50, high = 400 }
rate = { low = 10, high = 80 }
scale = { low = 0.5, high = 1.5 }
heat = { low = 0, high = 500 }
[responses]
peak = { max = "stress", unit = "MPa" }
[simulator]
kind = "python"
function = "model.py:simulate"
"""
MODEL = """
import numpy as np
def simulate(yield_stress, saturation, rate, scale, heat):
    if rate > 51 and saturation < 230 and yield_stress < 305:
        raise RuntimeError("no convergence")
    strain = np.linspace(0, 0.1, 400 + int(rate))
    stress = (yield_stress - scale * saturation * np.expm1(-rate * strain)) * (1 - heat / 1000)
    return {"strain": list(strain), "stress": list(stress)}
"""
STRAIN, TRUTH = np.linspace(0.001, 0.1, 50), (260, 180, 30)
HELD = {"scale": 1, "heat": 0}


def voce(strain, yield_stress, saturation, rate):
    return yield_stress - saturation * np.expm1(-rate * strain)


def curve(truth=TRUTH, heat=0, seed=1):
    stress = voce(STRAIN, *truth) * (1 - heat / 1000) + np.random.default_rng(seed).normal(0, 2, len(STRAIN))
    return pd.DataFrame({"stress": stress, "strain": STRAIN})


@pytest.fixture
def study(tmp_path):
    (tmp_path / "model.py").write_text(MODEL)
    (tmp_path / "voce.toml").write_text(STUDY)
    return surrofem.load(tmp_path / "voce.toml")


def holds(found, truth=TRUTH):
    truth = np.array(truth)
    return ((found.estimates["low"] <= truth) & (found.estimates["high"] >= truth)).all()


def test_the_command_agrees_with_scipy_and_resumes(study, cli):
    curve().to_csv("test.csv", index=False)
    words = ("calibrate", "voce.toml", "test.csv", "scale=1", "heat=0", "--json", "--workers", 1)
    done = cli(*words)
    found = json.loads(done.out)
    best, covariance = curve_fit(voce, STRAIN, curve()["stress"], TRUTH)
    half, ours = stats.t.isf(0.025, 47) * np.sqrt(np.diag(covariance)), pd.DataFrame(found["estimates"]).T
    assert (abs(ours["value"] - best) < 0.2 * half).all()
    assert ((ours["high"] - ours["low"]) / 2).to_numpy() == pytest.approx(half, rel=0.3)
    assert found["solver_runs"] <= 20
    assert "no convergence" in found["notes"][-1]
    fit = pd.read_csv("voce-calibration/fit.csv")
    assert fit["stress_solver"].to_numpy() == pytest.approx(voce(STRAIN, *ours["value"]), rel=1e-4)
    assert Path("voce-calibration/fit.png").stat().st_size
    again = cli(*words)
    assert (again.code, again.out) == (0, done.out)
    assert "Reused" in again.err


def test_columns_that_name_factors_are_test_conditions(study):
    table = pd.concat([curve(heat=heat, seed=heat).assign(heat=heat) for heat in (300, 20)])
    found = study.calibrate(table, {"scale": 1}, workers=1)
    assert holds(found)
    assert found.rms["stress"] == pytest.approx(2, rel=0.2)


def test_single_values(study):
    table = pd.DataFrame({"heat": [0, 0, 200, 200], "peak": voce(0.1, *TRUTH) * np.array([1.002, 0.998, 0.801, 0.799])})
    assert holds(study.calibrate(table, {"scale": 1, "rate": 30, "saturation": 180}, workers=1), 260)


def test_a_product_of_two_factors_is_not_split(study):
    found = study.calibrate(curve(), {"heat": 0}, workers=1)
    assert "cannot tell saturation and scale apart" in str(found)
    assert found.estimates["low"].isna().tolist() == [False, True, False, True]
    assert found.best["saturation"] * found.best["scale"] == pytest.approx(180, rel=0.03)


def test_a_truth_beyond_a_bound(study):
    found = study.calibrate(curve((260, 180, 8)), HELD, workers=1)
    assert "rate ended on its lower bound" in str(found)
    assert not (found.estimates["high"] < np.array([260, 180, 8])).any()


def test_a_short_budget_gives_no_intervals(study):
    found = study.calibrate(curve(), HELD, budget=5, workers=1)
    assert (found.solver_runs, found.settled) == (5, False)
    assert found.estimates["low"].isna().all()


@pytest.mark.parametrize(
    ("table", "fixed", "message"),
    [
        (curve().assign(strain=100 * STRAIN), HELD, "are the units the same"),
        (curve()[["stress"]], HELD, "needs its abscissa"),
        (curve().assign(heat=0), HELD, "leave one out"),
        (curve(), {"scal": 1}, "no factor 'scal'.*scale"),
        (pd.DataFrame({"peak (GPa)": [0.4]}), HELD, "is in GPa"),
    ],
)
def test_mistakes(study, table, fixed, message):
    with pytest.raises(surrofem.InputError, match=message):
        study.calibrate(table, fixed, workers=1)


def fitted(model, measured, factors):
    every, size = [np.arange(len(measured))], np.sqrt(np.mean(measured**2))
    search = Search(
        lambda points: np.array([model(one) - measured for one in points]) / size, factors, 100, every, every
    )
    fit = search.run(np.random.default_rng(0), first_points(factors))
    return fit, spread(fit.residuals, fit.jacobian).half_widths


def unit_voce(unit):
    return voce(STRAIN, *((150, 50, 10) + unit * (300, 350, 70)))


def test_intervals_hold_the_truth_under_uneven_noise():
    random, held = np.random.default_rng(0), []
    for truth in random.uniform(0.1, 0.9, (30, 3)):
        fit, half = fitted(unit_voce, unit_voce(truth) + random.normal(0, 0.5 + 5 * np.exp(-40 * STRAIN)), 3)
        held.append(abs(fit.point - truth) <= half)
    assert 0.88 <= np.mean(held) < 1


def test_a_model_that_cannot_fit_has_no_intervals(study):
    table = curve()
    found = study.calibrate(
        table.assign(stress=table["stress"] + 15 * np.sin(100 * STRAIN)), HELD, budget=20, workers=1
    )
    assert "does not fit the data" in str(found)
    assert found.estimates["low"].isna().all()


@pytest.mark.parametrize("seed", range(4))
def test_data_without_noise_do_not_split_a_product(seed):
    def decay(unit):
        return (1 + unit[0]) * (1 + 2 * unit[1]) * np.exp(-10 * STRAIN * (1 + 4 * unit[2]))

    _, half = fitted(decay, decay(np.random.default_rng(seed).uniform(0.1, 0.9, 3)), 3)
    assert half[:2].min() > 0.25
    assert half[2] < 0.02


@pytest.mark.parametrize("columns", [["time", "stress"], ["stress", "strain"], ["time", "strain", "stress"]])
def test_curves_with_an_axis_of_their_own(study, tmp_path, columns):
    axes = '"stress@axis": list(strain**0.5), "strain@axis": list(strain**0.5), "strain":'
    (tmp_path / "model.py").write_text(MODEL.replace('"strain":', axes))
    table = curve().assign(time=STRAIN**0.5)[columns]
    found = surrofem.load(tmp_path / "voce.toml").calibrate(table, HELD, workers=1)
    assert found.estimates["value"].to_numpy() == pytest.approx(
        curve_fit(voce, STRAIN, table["stress"], TRUTH)[0], 3e-3
    )


def test_rows_before_the_first_increment_are_left_out_test_by_test(study, tmp_path):
    (tmp_path / "model.py").write_text(MODEL.replace("linspace(0, 0.1", "linspace(heat / 1e4, 0.1"))
    table = pd.concat([curve(heat=heat, seed=heat).assign(heat=heat) for heat in (300, 20)])
    found = surrofem.load(tmp_path / "voce.toml").calibrate(table, {"scale": 1}, workers=1)
    assert f"Left out {(STRAIN < 0.03).sum() + 1} rows" in str(found)
    assert holds(found)


def test_a_fit_that_failed_runs_hold_back_is_not_settled():
    fit, _ = fitted(lambda unit: unit_voce(unit) * (1 if unit[0] > 0.45 else np.nan), voce(STRAIN, *TRUTH), 3)
    assert fit.point[0] > 0.45
    assert not fit.settled


def test_a_curve_in_another_unit_than_its_response_is_refused(study):
    with pytest.raises(InputError, match="stress is in ksi, and in the study in MPa"):
        study.calibrate(curve().rename(columns={"stress": "stress [ksi]"}), HELD, workers=1)


def test_a_count_of_the_rows_is_not_taken_for_the_abscissa(tmp_path):
    (tmp_path / "model.py").write_text(
        "import numpy as np\ndef cool(tau):\n    time = np.linspace(0, 100, 101)\n"
        "    return {'T': list(np.exp(-time / tau)), 'T@axis': list(time)}\n"
    )
    (path := tmp_path / "cool.toml").write_text(
        '[factors]\ntau = { low = 5, high = 60 }\n[simulator]\nkind = "python"\nfunction = "model.py:cool"\n'
    )
    table = pd.DataFrame({"No": range(1, 21), "T": np.exp(-np.arange(20) / 8), "time [ms]": 3750 * np.arange(20)})
    with pytest.raises(InputError, match="could each be the abscissa"):
        surrofem.load(path).calibrate(table, workers=1)
