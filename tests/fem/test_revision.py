"""Stored runs are reused while `REVISION` stays, so results must stay with it."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import surrofem
from surrofem.fem.simulator import REVISION
from tests.fem.studies import block, simulator

RECORD = Path(__file__).with_name("revision.json")
CUTTER = {"diameter": 24, "teeth": 3, "feed_per_tooth": 0.02, "milling": "down", "kt": 700, "kr": 200, "angles": 6}
ROUGH = {"friction": 0.2, "shear_stiffness": 300}
STUDIES = {  # between them, they use every default that decides a result
    "default mesh": block(mesh={}),
    **{name: block(mesh={"element": name, "size": 8}) for name in ("quad4", "quad8", "tri3", "tri6")},
    "contacts": block(A=ROUGH, B={"tip_radius": 80, "nominal_load": 300}, hold={"stiffness": 50, **ROUGH}),
    "cutting data": block(cut={"force": None, "cutter": CUTTER}),
    "scatter": block(scatter={"clamp_force": 0.3, "cutter_force": 0.3}, tolerance_um=4),
}


def results():
    tables = {name: simulator(study).simulate(pd.DataFrame(index=[0])).table for name, study in STUDIES.items()}
    plate = surrofem.load(Path(__file__).parents[1] / "reference" / "springs.toml")
    tables["springs"] = plate.simulate(plate.space.from_unit(np.full((1, len(plate.space)), 0.4)), workers=1)
    return {
        f"{name}: {key}": float(table[key][0])
        for name, table in tables.items()
        for key in table.select_dtypes("number")
    }


def test_results_change_only_with_the_revision():
    recorded = json.loads(RECORD.read_text(encoding="utf-8"))
    assert str(REVISION) in recorded, "record the new revision: python -m tests.fem.test_revision"
    found = {key: value for key, value in results().items() if key in recorded[str(REVISION)]}
    assert found == pytest.approx(recorded[str(REVISION)], rel=1e-7), "results have changed, so raise REVISION"


if __name__ == "__main__":  # adds what the present revision lacks, and never overwrites
    known = json.loads(RECORD.read_text(encoding="utf-8")).get(str(REVISION), {})
    RECORD.write_text(json.dumps({REVISION: results() | known}, indent=1) + "\n", encoding="utf-8")
