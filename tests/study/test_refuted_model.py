"""A model of an earlier solver does not decide the optimum."""

import pytest

import surrofem

STUDY = """
[factors]
area = { low = 5, high = 20 }
[responses]
u = {}
[design]
runs = 12
[simulator]
kind = "python"
function = "model.py:f"
[optimize]
minimize = "area"
subject_to = ["u <= 0.05"]
"""


def test_the_search_goes_on_where_the_solver_contradicts_the_model(tmp_path):
    (tmp_path / "study.toml").write_text(STUDY)
    (tmp_path / "model.py").write_text("f = lambda area: 0.6 / area")
    surrofem.load(tmp_path / "study.toml").simulate(folder=tmp_path / "old")
    model = surrofem.fit(tmp_path / "old")
    (tmp_path / "model.py").write_text("f = lambda area: 0.35 / area")
    found = surrofem.load(tmp_path / "study.toml").optimize(model=model)
    assert found.optimum.best["area"] == pytest.approx(7, rel=0.02)
    assert found.search_runs <= 10 and "contradicts" in " ".join(found.notes)
