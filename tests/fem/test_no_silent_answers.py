"""Inputs without an answer must never come back as "ok"."""

import numpy as np
import pytest

from surrofem.core.errors import InputError
from tests.fem.studies import RESPONSES, block, responses
from tests.fem.test_invalid import outlined


def test_a_blank_value_of_a_factor_that_shapes_the_part_is_invalid():
    table = responses(block(part={"poisson_ratio": "v"}), v=[0.3, np.nan])
    assert list(table.status) == ["ok", "invalid"]
    assert "finite" in table.reason[1]


@pytest.mark.parametrize(
    ("study", "value"),
    [
        (block(A={"stiffness": "v"}), 1e-320),
        (block(part={"thickness": "v"}), 1e308),
        (block(hold={"force": "v"}), 1e160),
    ],
    ids=["stiffness", "thickness", "force"],
)
def test_an_overflow_is_not_ok(study, value):
    row = responses(study, v=[value]).iloc[0]
    assert row.status != "ok" or np.isfinite(list(row[RESPONSES])).all()


@pytest.mark.parametrize(
    "link",
    [
        [[100, 40], [130, 40], [130, 60], [100, 60], [100, 40]],
        [[100, 40], [110, 40], [130, 40], [130, 60], [110, 60], [110, 40]],
    ],
    ids=["joined at a corner", "joined by a line"],
)
def test_an_outline_in_two_pieces_is_an_error(link):
    with pytest.raises(InputError, match="outline"):
        responses(outlined([0, 0], [100, 0], *link, [0, 40]))


def test_factors_in_a_file_give_the_same_answer(monkeypatch):
    expected = responses(block(part={"thickness": "v"}), v=[5.0])
    monkeypatch.setattr("surrofem.fem.elastic.factors._UNFILED_BYTES", 0)
    monkeypatch.setattr("surrofem.fem.elastic.factors._IN_USE", {})
    found = responses(block(part={"thickness": "v"}), v=[5.0])
    assert found["max_deformation_um"][0] == pytest.approx(expected["max_deformation_um"][0], rel=1e-10)
