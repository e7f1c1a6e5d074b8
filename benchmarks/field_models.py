"""Accuracy, intervals and speed of the field model, beside Kriging on the scalar."""

import numpy as np
import pandas as pd
from scipy.stats import qmc
from threadpoolctl import threadpool_limits

import surrofem
from benchmarks.fixtures import fixture_text, random_points, study_of
from benchmarks.kriging_peers import sklearn_process, smt_kriging
from benchmarks.measure import timed
from benchmarks.page import duration, table, verdict
from benchmarks.plates import plate_path
from benchmarks.solid_parts import PARTS, solid_text
from surrofem.study.study import Study
from surrofem.surrogate.fields.learner import FieldModel
from surrofem.surrogate.learner import Training

RESPONSE, FRESH, FIXTURES = "max_deformation_um", 1000, 10
PLATE_TARGETS = {64: 3.7, 256: 2.1}  # per cent, by runs
SOLID_FINENESS = 0.4

TEXT = """
## Field models

Every model learns the largest deformation from the same Sobol runs, and is judged on {fresh:,} fresh random layouts.
The error is the mean relative error on those that hold. Each peer is fitted to the raw response and to its logarithm,
and the better counts. The fixtures are seeds 0 to {last} of `benchmarks/fixtures.py`; their rows have the medians.
The plate and the plain fixtures have frictionless locators and fixed forces. Those with friction have it on every pad,
four or five locators, and both clamp forces among their 8 or 9 factors. Their deformation jumps where the part lets go,
so there a peer's second fit is to the logarithm in the runs that hold. The solids are the two parts of
`benchmarks/solid_parts.py`, with 10 factors and friction, on meshes of 21,000 and 24,000 unknowns.

{accuracy}

The 95 % intervals on all the valid fresh layouts. The interval score, in um, is the width plus 40 times any miss;
less is better.

{intervals}

On one core, for all three responses with their fields:

{speed}
"""


def training(study: Study, runs: int) -> Training:
    low, high = np.array([(factor.low, factor.high) for factor in study.space.values()]).T
    points = qmc.scale(qmc.Sobol(len(low), rng=0).random(runs), low, high)
    solved = study.simulator.simulate(pd.DataFrame(points, columns=list(study.space)), fields=True)
    names, layout = tuple(study.simulator.responses), study.simulator.field_layout()
    targets, holds = solved.table[list(names)].to_numpy(), solved.table["holds"].to_numpy(bool)
    data = Training(study.space, names, points, targets, holds, solved.fields, layout)
    valid = (solved.table["status"] == "ok").to_numpy()
    return data if valid.all() else data.rows(valid)


def compare(study: Study, runs: int) -> dict[str, float]:
    data, points = training(study, runs), random_points(study, FRESH, np.random.default_rng(1))
    fresh, column = study.simulator.simulate(points).table, data.responses.index(RESPONSE)
    points, fresh = (one[fresh["status"] == "ok"] for one in (points, fresh))
    true, holds, new = fresh[RESPONSE].to_numpy(), fresh["holds"].to_numpy(bool), points.to_numpy()
    model = FieldModel().fit(data, np.random.default_rng(0))
    candidates = {"ours": [model.interval(new)[..., column]]}
    low, span, target = data.points.min(axis=0), np.ptp(data.points, axis=0), data.targets[:, column]
    unit, new = (data.points - low) / span, (new - low) / span
    for name, peer in (("smt", smt_kriging), ("sklearn", sklearn_process)):
        candidates[name] = [np.exp(_interval(*peer(unit, np.log(target), new)))]
        if "hold_margin_N" in data.responses and not data.holds.all():
            candidates[name].append(np.exp(_interval(*peer(unit[data.holds], np.log(target[data.holds]), new))))
        else:
            candidates[name].append(_interval(*peer(unit, target, new)))
    found = {}
    for name, intervals in candidates.items():
        found[name] = min(100 * np.abs(one[0] / true - 1)[holds].mean() for one in intervals)
        found[f"{name} score"], found[f"{name} coverage"] = min(_score(one, true) for one in intervals)
    return found | {"ratio": found["ours"] / min(found["smt"], found["sklearn"])}


def _interval(mean: np.ndarray, deviation: np.ndarray) -> np.ndarray:
    return mean + np.array([[0], [-1.96], [1.96]]) * deviation


def _score(interval: np.ndarray, true: np.ndarray) -> tuple[float, float]:
    miss = np.abs(true - true.clip(interval[1], interval[2]))
    return np.mean(interval[2] - interval[1] + 40 * miss), 100 * np.mean(miss == 0)


def speeds(name: str, study: Study, runs: int) -> list[str]:
    data, points = training(study, runs), random_points(study, 5 * FRESH, np.random.default_rng(1))
    fitting, model = timed(FieldModel().fit, data, np.random.default_rng(0))
    predicting = timed(model.predict, points.to_numpy())[0]
    study.simulator.prepare(len(points))
    solving = timed(study.simulator.simulate, points)[0]
    size = f"{data.fields['displacement_um'][0].size:,}"
    return [name, size, str(runs), duration(fitting), *(duration(one / len(points)) for one in (predicting, solving))]


def run() -> str:
    plate, fixtures = surrofem.load(plate_path(1050)), [study_of(fixture_text(seed)) for seed in range(FIXTURES)]
    sliding = [study_of(fixture_text(seed, friction=True)) for seed in range(FIXTURES)]
    groups = {"plate-1050": [plate], f"{FIXTURES} fixtures": fixtures, f"{FIXTURES} with friction": sliding}
    solids = {f"{part} solid": [study_of(solid_text(part, SOLID_FINENESS))] for part in PARTS}
    accuracy, intervals = [], []
    with threadpool_limits(1):
        for name, studies in (groups | solids).items():
            for runs, most in list(PLATE_TARGETS.items())[: None if studies[0] is plate else 1]:
                found = pd.DataFrame([compare(study, runs) for study in studies]).median()
                errors = [f"{found[model]:.2f} %" for model in ("ours", "smt", "sklearn")]
                target, met = "a third", found["ratio"] <= 1 / 3
                if studies is sliding or name in solids:
                    target, met = "half", found["ratio"] <= 1 / 2
                if studies[0] is plate:
                    target, met = f"{target}, and {most} %", met and found["ours"] <= most
                accuracy.append([name, str(runs), *errors, f"{found['ratio']:.2f}", verdict(target, met)])
                met = 90 <= found["ours coverage"] <= 98 and found["ours score"] < found["smt score"]
                cells = [f"{found[f'{one} coverage']:.1f} %, {found[f'{one} score']:.3g}" for one in ("ours", "smt")]
                intervals.append([name, str(runs), *cells, verdict("90 to 98 %, and a better score", met)])
        studies = {"plate-1050": plate, "`fixture`": surrofem.load("fixture")}
        speed = [speeds(name, study, runs) for name, study in studies.items() for runs in PLATE_TARGETS]
    return TEXT.format(
        fresh=FRESH,
        last=FIXTURES - 1,
        accuracy=table(["Study", "Runs", "Field model", "SMT", "scikit-learn", "Ratio", "Target"], accuracy),
        intervals=table(["Study", "Runs", "Field model: coverage, score", "SMT", "Target"], intervals),
        speed=table(["Study", "Displacements per run", "Runs", "Fit", "Predict a point", "Solve a point"], speed),
    )
