"""The chance of holding, against the normal distribution and against solving every sample."""

import numpy as np
import pandas as pd
import pytest
from scipy.stats import norm

from surrofem.core.errors import InputError
from surrofem.fem.answers.causes import passing_stuck
from surrofem.fem.answers.scatter import fresh_probabilities
from surrofem.fem.spec.loading import loading_at
from tests.fem.studies import block, responses, simulator

ROUGH = {"friction": 0.3, "shear_stiffness": 10, "stiffness": 150}


def test_scattered_forces_give_the_normal_distribution():
    """C takes what `push` has left after the cutter's pull."""
    push = np.array([80, 95, 100, 110, 130])
    scatter = {"clamp_force": 0.1, "cutter_force": 0.05, "samples": 4096}
    table = responses(block(push={"force": "f"}, cut={"force": [100, -20]}, scatter=scatter), f=push)
    np.testing.assert_allclose(table["hold_probability"], norm.cdf((push - 100) / np.hypot(0.1 * push, 5)), atol=0.004)


def test_scattered_positions_give_the_normal_distribution():
    """The block tips once the clamp is outside A, and both shift."""
    at = np.array([14, 15, 15.5, 17])
    study = block(hold={"at": "at"}, push={"force": 0}, cuts=[], scatter={"position": 0.5, "samples": 2048})
    np.testing.assert_allclose(responses(study, at=at)["hold_probability"], norm.cdf(at, 15, 0.5**0.5), atol=0.007)


def test_a_pad_flush_with_the_end_of_its_edge_is_off_it_half_of_the_time():
    table = responses(block(A={"at": "at"}, scatter={"position": 0.2}), at=[3, 4, 10])
    np.testing.assert_allclose(table["hold_probability"], [np.nan, 0.5, 1])


def test_scattered_friction_gives_the_normal_distribution():
    """Without a stop, the block slides off once the sum of two equal pads' friction is less than the pull."""
    rough, given = ROUGH | {"friction": "mu"}, np.array([0.09, 0.1, 0.12])
    cut = {"front": [[100, 0], [100, 0.01]], "feed": [-1, 0], "steps": 1, "force": [50, 0]}
    study = block(A=rough, B=rough, hold={"at": 50}, push={"force": 0}, cut=cut, scatter={"friction": 0.2})
    fixture = simulator(study, locators=study["locators"][:2], mesh={"size": 10})
    expected = norm.sf(0.1, given, 0.2 * given / 2**0.5)
    table = fixture.simulate(pd.DataFrame({"mu": given})).table
    np.testing.assert_allclose(table["hold_probability"], expected, atol=0.02)
    loading = loading_at(fixture.spec, {"mu": given}, 3)
    fresh = [fresh_probabilities(fixture.solver({}), fixture.spec, loading, 40_000, seed) for seed in (1, 2)]
    assert (fresh[0]["hold_probability"] != fresh[1]["hold_probability"]).any()
    np.testing.assert_allclose(fresh[0]["hold_probability"], expected, atol=0.008)


def test_the_chance_of_meeting_a_tolerance():
    study = block(push={"force": 0}, hold={"force": 0}, cut={"force": [-80, -200]}, B={"at": 96})
    error = responses(study)["surface_error_um"][0]
    row = responses(study | {"scatter": {"cutter_force": 0.1}, "tolerance_um": 1.05 * error}).iloc[0]
    assert row["hold_probability"] == 1
    assert row["tolerance_probability"] == pytest.approx(norm.cdf(0.5), abs=1 / 256)


def test_superposing_and_solving_each_sample_agree_in_batches_of_any_size(monkeypatch):
    contacts = {"A": ROUGH, "B": ROUGH, "C": ROUGH, "hold": {"force": "f"}}
    scatter = {"clamp_force": 0.15, "cutter_force": 0.2, "friction": 0.2, "samples": 100}
    study = block(**contacts, push={"force": 40}, cut={"force": [30, "g"]}, scatter=scatter, tolerance_um=3)
    columns = {"f": np.geomspace(10, 1200, 12), "g": np.linspace(40, -40, 12)}
    names = ["hold_probability", "tolerance_probability"]
    expected = responses(study, **columns)[names].to_numpy()
    assert ((expected > 0) & (expected < 1)).any(axis=0).all()
    assert (expected[:, 1] < expected[:, 0]).any()
    monkeypatch.setattr("surrofem.fem.answers.scatter._NUMBERS_AT_ONCE", 600)
    np.testing.assert_array_equal(responses(study, **columns)[names], expected)
    monkeypatch.setattr("surrofem.fem.answers.scatter.passing_stuck", lambda *given: passing_stuck(*given) & False)
    np.testing.assert_array_equal(responses(study, **columns)[names], expected)


@pytest.mark.parametrize("scatter", [{}, {"clamp_force": 10}, {"position": -1}, {"friction": 0.1, "samples": 10**6}])
def test_meaningless_scatter_is_refused(scatter):
    with pytest.raises(InputError, match=r"simulator\.scatter"):
        simulator(block(scatter=scatter))


def test_neighbours_in_a_batch_share_only_what_they_have_in_common():
    """Each row differs from the one before in one thing: force, stiffness, position, width or validity."""
    study = block(A=ROUGH | {"at": "at", "width": "w", "stiffness": "k"}, push={"force": "f"}, influence="table")
    columns = {
        "f": [300, 400, 400, 400, 400, 400, 400],
        "k": [150, 150, 50, 50, 50, 50, 50],
        "at": [15, 15, 15, 15.1, 15.1, 1, 15.1],
        "w": [8, 8, 8, 8, 7.9, 7.9, 7.9],
    }
    alone = [responses(study, **{name: [one[row]] for name, one in columns.items()}) for row in range(7)]
    for name in ("max_deformation_um", "slip_margin_N"):
        np.testing.assert_allclose(responses(study, **columns)[name], [one[name][0] for one in alone], rtol=1e-10)
