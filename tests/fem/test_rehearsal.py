from pathlib import Path

import pytest

import surrofem
from surrofem.fem.kernel.equilibrium import balance
from surrofem.fem.kernel.history import through_states
from surrofem.fem.kernel.peak import _search
from surrofem.fem.plane import rehearsal

REFERENCE = Path(__file__).parents[1] / "reference"


@pytest.mark.parametrize("name", ["plate-42", "sliding"])
def test_a_rehearsal_compiles_just_what_a_campaign_needs(name, monkeypatch):
    study = surrofem.load(REFERENCE / f"{name}.toml")
    points = study.design(runs=256)
    monkeypatch.setattr(rehearsal, "awaits_compiling", lambda kernel: True)
    assert study.simulate(points, workers=2)["holds"].any()
    compiled = [len(kernel.signatures) for kernel in (balance, through_states, _search)]
    layout = study.simulator.layout(points.iloc[0].to_dict())
    rehearsal.rehearse_balance(layout.model, layout.loading)
    rehearsal.rehearse_peak(layout.model)
    assert [len(kernel.signatures) for kernel in (balance, through_states, _search)] == compiled
