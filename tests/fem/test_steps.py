"""Load steps: cuts that run out, steps left open, and the errors of layouts with a history."""

import numpy as np
import pytest

from surrofem.core.factors import Space
from surrofem.fem.answers.convergence import mesh_error, step_error
from surrofem.fem.defaults import settled_simulator
from tests.fem.studies import block, simulator

CUTTER = {"diameter": 16, "teeth": 3, "feed_per_tooth": 0.02, "milling": "down", "kt": 700, "kr": 200, "angles": 4}
OUT = {"front": [[80, 35], [80, 40]], "feed": [20, 0], "force": [150, -50]}
SLANTED = [[0, 0], [100, 0], [100, 35], [98, 40], [0, 40]]
NOTCHED = [[0, 0], [100, 0], [100, 37], [90, 37], [90, 40], [0, 40]]
RUN_OUTS = {
    "edge": ({}, {}),
    "cutting data": ({"force": None, "cutter": CUTTER}, {}),
    "slot": ({"front": [[80, 30], [80, 35]]}, {}),
    "notch": ({"front": [[70, 35], [70, 40]]}, {"outline": NOTCHED}),
    "slanted": ({"front": [[80, 35], [78, 40]]}, {"outline": SLANTED}),
}


@pytest.mark.parametrize("kind", RUN_OUTS)
def test_a_cut_that_runs_out_converges_and_keeps_its_force_and_moment(kind):
    cut, part = RUN_OUTS[kind]
    found = []
    for steps in (32, 64):
        study = block(cut=OUT | cut | {"steps": steps}, part=part, mesh={"element": "quad8", "size": 4})
        solution = simulator(study).solve({})
        found.append([solution.responses[name] for name in ("max_deformation_um", "surface_error_um")])
    assert found[1] == pytest.approx(found[0], rel=0.07)  # a loaded sliver would bend eight times as far
    model = solution.layout.model
    for front in (state.front for state in model.states[1:]):
        x, y = (model.mesh.nodes[front.nodes] - front.ends.mean(axis=0)).T
        totals = np.c_[front.loads.sum(axis=1), front.loads[..., 1] @ x - front.loads[..., 0] @ y]
        np.testing.assert_allclose(totals, np.eye(3), atol=1e-9)


def test_twice_the_steps_where_the_loads_and_the_mesh_allow():
    fixture = simulator(block()).finer({})
    assert fixture.solve({}).responses == simulator(block(cut={"steps": 4})).solve({}).responses
    assert fixture.finer({}) is None
    assert simulator(block(cut={"force": None, "forces": [[1, 2], [3, 4]]})).finer({}) is None


def settled(study):
    return settled_simulator(simulator(study).spec, Space({}))


def test_open_steps_follow_a_table_or_given_lines():
    table = settled(block(cut={"steps": None, "force": None, "forces": [[1, 2], [3, 4]]}))
    lines = settled(block(cut={"steps": None}))
    assert [one.solver({}).model.geometry.cuts[0].steps for one in (table, lines)] == [2, 4]
    assert "cuts[1].steps = 4" in lines.notes[0]


def test_open_steps_find_the_middle_of_a_thin_wall():
    def study(steps):
        cut = {"front": [[62, 37.5], [62, 37]], "feed": [31, 0], "force": [-20, 60], "steps": steps}
        pocket = {"outline": [[60, 10], [95, 10], [95, 37], [60, 37]]}
        return block(cut=cut, part={"holes": [pocket]}, mesh={"element": "quad8", "size": 4})

    chosen, true = (one.solve({}).responses["surface_error_um"] for one in (settled(study(None)), simulator(study(64))))
    assert chosen == pytest.approx(true, rel=0.03)


def test_errors_follow_the_history_of_pads_that_slide_and_are_shares_of_their_own_response():
    def solved(steps, refine):
        rough, cut = {"friction": 0.1}, {"steps": steps, "force": [-300, -400]}
        mesh = {"element": "quad8", "size": 5, "refine": refine}
        return simulator(block(A=rough, B=rough, cut=cut, mesh=mesh)).solve({})

    solution = solved(4, 1)
    assert solution.holds and np.ptp(solution.movement, axis=0).any()
    for estimate, finer in (mesh_error(solution), solved(4, 2)), (step_error(solution), solved(8, 1)):
        true = {name: 2 * abs(finer.responses[name] - solution.responses[name]) for name in estimate.errors}
        assert "hold_margin_N" in true and estimate.errors == pytest.approx(true, abs=1e-6)
        assert estimate.relative == pytest.approx(max(true[k] / solution.responses[k] for k in true if "_um" in k))


def test_an_error_that_could_overturn_the_tolerance_is_not_small():
    reached = simulator(block()).solve({}).responses["surface_error_um"]
    estimate = mesh_error(simulator(block(tolerance_um=1.0001 * reached)).solve({}))
    assert not estimate.small and "whether the tolerance is met" in estimate.sentence
