"""Surrogates of a fixture whose pads slide: the hold margin alone says which layouts hold."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

import surrofem
from benchmarks.field_models import RESPONSE, training
from benchmarks.fixtures import fixture_text, random_points, study_of
from surrofem.surrogate.fields.learner import FieldModel


@pytest.fixture(scope="module")
def runs():
    study = surrofem.load(Path(__file__).parents[1] / "reference" / "sliding.toml")
    points = random_points(study, 40, np.random.default_rng(0))
    return points.join(study.simulator.simulate(points).table)


@pytest.mark.parametrize("responses", [["slip_margin_N", "hold_margin_N"], ["slip_margin_N"]])
def test_a_table_of_sliding_layouts_has_the_hold_margin_alone(runs, responses):
    assert (runs["holds"] & (runs["slip_margin_N"] < 0)).any()
    model = surrofem.fit(runs, responses, ["L1", "L2", "C1", "C2", "F"], model="polynomial")
    assert model.margins == ("hold_margin_N",)


def test_runs_that_let_go_do_not_spoil_the_deformation_of_those_that_hold():
    study = study_of(fixture_text(103, friction=True))
    data, points = training(study, 64), random_points(study, 400, np.random.default_rng(1))
    fresh = study.simulator.simulate(points).table
    true, holds = fresh[RESPONSE].to_numpy(), fresh["holds"].to_numpy(bool)
    told, untold = (
        FieldModel().fit(one, np.random.default_rng(0)).interval(points.to_numpy())[..., data.responses.index(RESPONSE)]
        for one in (data, replace(data, holds=None))
    )
    assert np.abs(told[0] / true - 1)[holds].mean() < 0.75 * np.abs(untold[0] / true - 1)[holds].mean()
    assert np.mean((told[1] <= true) & (true <= told[2])) > 0.9
