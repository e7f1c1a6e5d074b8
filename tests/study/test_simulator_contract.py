"""What every simulator promises through the protocol. A new kind joins `STUDIES`."""

import json
import pickle

import numpy as np
import pandas as pd
import pytest

import surrofem
from surrofem.campaign.results import Results
from surrofem.core.fields import Reduction
from surrofem.core.protocols import Cost, Simulator
from surrofem.surrogate.model import load_model
from tests.study.test_answers import COARSE, ROUGH, STUDY

MODEL = """
import json, pathlib

def solve(a):
    if a < 0:
        raise ValueError("a is negative")
    return {"min_reaction_N": a - 20, "holds": a < 30, "U": [[a, 2 * a, 2 * a], [0, 0, 1]]}

if __name__ == "__main__":
    pathlib.Path("outputs.json").write_text(json.dumps(solve(**json.loads(pathlib.Path("inputs.json").read_text()))))
"""
OUTSIDE = """
[factors]
a = { low = 10, high = 40 }
[responses]
min_reaction_N = { unit = "N" }
peak = { max_abs = "U" }
[simulator]
timeout = 500
"""
STUDIES = {
    "fixture": STUDY.replace(*ROUGH).replace("0.001", "0.5") + COARSE,
    "python": OUTSIDE + 'kind = "python"\nfunction = "model.py:solve"\n',
    "command": OUTSIDE + 'kind = "command"\ncommand = ["python", "model.py"]\nfiles = ["model.py"]\n',
}
POINTS = pd.DataFrame({"a": [12.0, -50.0, 25.0, 40.0]})  # no simulator can solve the second
OK = np.array([True, False, True, True])


@pytest.fixture(scope="module", params=STUDIES)
def study(request, tmp_path_factory):
    folder = tmp_path_factory.mktemp(request.param)
    (folder / "model.py").write_text(MODEL)
    (folder / "study.toml").write_text(STUDIES[request.param])
    return surrofem.load(folder / "study.toml")


def solve(study, points, fields=False):
    with study.campaign(None, workers=1) as campaign:
        return campaign.evaluate(points, fields)


@pytest.fixture(scope="module")
def outcome(study):
    return solve(study, POINTS, fields=True)


def test_it_has_every_member_of_the_protocol(study):
    simulator = study.simulator
    assert not [name for name in vars(Simulator) if not name.startswith("_") and not hasattr(simulator, name)]
    assert isinstance(simulator.cost, Cost) and simulator.cost.seconds(simulator.responses) >= 0
    assert {*simulator.margins, *simulator.probabilities} <= set(simulator.responses)
    assert set(simulator.grouping) <= set(study.space)
    assert simulator.prepare(4) >= 1


def test_a_bad_point_spoils_only_its_own_row(study, outcome):
    table, names = outcome.table, list(study.simulator.responses)
    assert (table["status"] == "ok").tolist() == (table["reason"] == "").tolist() == OK.tolist()
    assert np.isfinite(table.loc[OK, names]).all(axis=None)
    assert table.loc[~OK, names].isna().all(axis=None) and not table.loc[~OK, "holds"].any()
    assert all(np.isnan(values[~OK]).all() for values in outcome.fields.values())
    if study.simulator.declares_all:
        assert set(table) == {"a", *names, "holds", "status", "reason"}


def test_results_depend_neither_on_the_batch_nor_on_asking_for_fields(study, outcome):
    names = list(study.simulator.responses)
    again = solve(study, POINTS.iloc[[3, 0]]).table
    assert again[names].to_numpy() == pytest.approx(outcome.table.loc[[3, 0], names].to_numpy())


def test_margins_decide_holds_and_a_name_alone_makes_no_margin(study, outcome):
    table, margins = outcome.table[OK], list(study.simulator.margins)
    expected = (table[margins] >= 0).all(axis=1) if margins else table["a"] < 30
    assert table["holds"].tolist() == expected.tolist()
    assert set(expected) == {True, False}


def test_fields_give_their_responses_and_are_no_larger_than_stated(study, outcome):
    layout = study.simulator.field_layout()
    assert layout.reductions
    for name, reduction in layout.reductions.items():
        reduced = reduction(outcome.fields[reduction.field][OK], layout.masks.get(reduction.field))
        assert reduced == pytest.approx(outcome.table.loc[OK, name].to_numpy())
    values = sum(array[0].size for array in outcome.fields.values())
    assert study.simulator.field_values() == 0 or values <= study.simulator.field_values() < 2 * values


def test_a_worker_and_a_second_reading_get_the_same_simulator(study):
    for other in (pickle.loads(pickle.dumps(study.simulator)), surrofem.load(study.file.path).simulator):
        for name in ("fingerprint", "responses", "margins", "cost", "noisy"):
            assert getattr(other, name) == getattr(study.simulator, name)


def test_margins_travel_with_the_campaign_and_its_model(study, tmp_path):
    study.simulate(pd.DataFrame({"a": np.linspace(10, 40, 5)}), tmp_path, workers=1)
    assert Results.open(tmp_path).manifest["margins"] == study.simulator.margins
    surrofem.fit(tmp_path, model="polynomial").save(tmp_path / "model.sfm")
    assert set(load_model(tmp_path / "model.sfm").margins) == set(study.simulator.margins)

    for path in (tmp_path / "surrofem-store" / "campaigns").glob("*.json"):  # as written before margins were recorded
        path.write_text(json.dumps({key: one for key, one in json.loads(path.read_text()).items() if key != "margins"}))
    assert "min_reaction_N" in surrofem.fit(tmp_path, model="polynomial").margins


@pytest.mark.parametrize(("kind", "expected"), [("max", 2), ("min", -2), ("max_abs", 2), ("max_norm", 3)])
def test_a_masked_field_of_three_components_reduces_to_one_number(kind, expected):
    field = np.array([[[1.0, -2, 2], [9, -9, 9]]])
    assert Reduction("U", kind)(field, np.array([True, False])).tolist() == [expected]
