"""The assessment of one layout, against statics and against solving again."""

import numpy as np
import pytest

from surrofem.core.errors import InputError
from surrofem.core.factors import Factor, Space
from tests.fem.studies import BOTTOM, L_SHAPE, LEFT, TOP, block, simulator

ROUGH = {"friction": 0.3, "shear_stiffness": 10, "stiffness": 150}
CUTTER = {"diameter": 16, "teeth": 3, "feed_per_tooth": 0.02, "milling": "down", "kt": 700, "kr": 200, "angles": 4}


def assessed(study, estimate_error=False):
    fixture = simulator(study)
    solution = fixture.solve({})
    return solution, fixture.assess(solution, estimate_error)


def grid(size, element="quad8"):
    return {"element": element, "size": size}


def test_a_part_pushed_away_from_the_cutter_keeps_too_much_whichever_way_it_is_fed():
    soft = {"stiffness": 0.01}
    for front, feed in ([[100, 30], [100, 40]], [-40, 0]), ([[0, 30], [0, 40]], [40, 0]):
        cut = {"front": front, "feed": feed, "force": [0, -100]}
        idle = {"push": {"force": 0}, "hold": {"force": 0, "at": 50}}
        profile = assessed(block(A=soft, B=soft, cut=cut, **idle))[1].profile
        share = (profile["x_mm"] - 15) / 70  # of the force that B takes
        np.testing.assert_allclose(profile["error_um"], 100 / 0.01 * (share**2 + (1 - share) ** 2), rtol=1e-3)
        assert profile["along_mm"].tolist() == [0, 20, 40]


def test_the_profile_takes_the_worst_angle_and_is_held_against_the_tolerance():
    study = block(cut={"force": None, "cutter": CUTTER})
    solution, found = assessed(study)
    worst = solution.responses["surface_error_um"]
    assert found.within_tolerance is None
    assert found.profile["error_um"].abs().tolist() == np.abs(solution.surface[1:]).reshape(3, 4).max(axis=1).tolist()
    assert assessed(study | {"tolerance_um": 1.01 * worst})[1].within_tolerance
    assert "outside the tolerance" in assessed(study | {"tolerance_um": 0.99 * worst})[1].surface_sentence


def test_a_bar_pressed_over_its_whole_ends_has_force_over_area():
    ends = {"at": 20, "width": 40}
    _, found = assessed(block(C=ends, push=ends, hold={"force": 0}, A={"width": 0}, cuts=[]), True)
    assert [found.stress.largest, found.pressures["C"], found.pressures["push"]] == pytest.approx([300 / 320] * 3)
    assert np.isnan(found.pressures["A"])
    assert found.profile.empty
    assert "point contact (A)" in found.mesh_error.sentence
    assert found.step_error.relative is None


def test_averaged_stress_converges_at_a_sharp_corner_where_the_nodal_one_does_not():
    upright = {"edge": [[40, 40], [40, 60]], "at": 15, "width": 10}
    study = block(part={"outline": L_SHAPE}, push=upright, hold={"edge": TOP, "at": 70, "width": 40})
    study |= {"cuts": [], "stress_length": 6, "locators": [one | {"width": 30} for one in study["locators"]]}
    coarse, fine = (assessed(study | {"mesh": grid(h)})[1].stress for h in (2, 1))
    assert fine.largest == pytest.approx(coarse.largest, rel=0.03)
    assert np.nanmax(fine.field) > 1.2 * np.nanmax(coarse.field)


def test_least_clamp_forces_follow_from_statics():
    """Pulled right and up at (100, 35), the block turns about A; `push` is in line with C."""
    _, found = assessed(block(push={"at": 20}, cut={"force": [40, 100]}, safety_factor=2))
    forces = {"push": 2 * 40, "hold": 2 * (100 * 85 - 40 * 15) / 15}
    assert found.clamping.forces == pytest.approx(forces)
    assert found.clamping.scale == pytest.approx(forces["hold"] / 500)
    assert found.clamping.governing == "the part lifts off B (cut 1, step 1)"


@pytest.mark.parametrize(
    "contacts",
    [
        {},
        {"D": {"edge": BOTTOM, "at": 50, "width": 8, "stiffness": 90}},
        {"hold": {"stiffness": 30}},
        {"A": ROUGH, "B": ROUGH, "C": ROUGH, "hold": ROUGH},
    ],
    ids=["plain", "four locators", "screw", "friction"],
)
def test_the_least_clamping_holds_and_any_less_does_not(contacts):
    def margin(push, hold):
        clamps = {"push": {"force": push}, "hold": contacts.get("hold", {}) | {"force": hold}}
        solution = simulator(block(**contacts | clamps, cut={"force": [1.5 * 30, 1.5 * 20]})).solve({})
        return min(solution.responses[name] for name in solution.layout.spec.margins)

    found = assessed(block(**contacts, cut={"force": [30, 20]}))[1].clamping
    push, hold = found.forces.values()
    assert margin(1.00001 * push, 1.00001 * hold) >= 0
    less = [(push + a, hold + b) for a, b in [(-1, 0), (0, -1), (-2, 1), (1, -2)]]
    assert not [one for one in less if min(one) > 3.7 and margin(*one) >= 0]  # 3.6 N seats the part
    if found.scale is not None:
        assert margin(300.01 * found.scale, 500.01 * found.scale) >= 0 > margin(297 * found.scale, 495 * found.scale)


@pytest.mark.parametrize("spring", [{}, {"shear_stiffness": 10}, {"shear_stiffness": 5000}])
def test_a_vice_needs_the_force_of_its_closed_form_within_the_factors_bounds(spring):
    """Both jaws carry friction, and the cutter relieves the fixed one: 0.15 (2 F - 500) = 800."""
    jaw = {"friction": 0.15, "width": 50} | spring
    cut = {"front": [[50, 16], [50, 24]], "feed": [0.5, 0], "steps": 1, "force": [800, 500]}
    study = block(A=jaw | {"at": 25}, B=jaw | {"at": 75}, hold=jaw | {"at": 50, "force": "F"}, cut=cut)
    fixture = simulator(
        study, locators=study["locators"][:2], clamps=study["clamps"][1:], mesh={"size": 8}, safety_factor=1
    )

    def least(force, low, high):
        return fixture.assess(fixture.solve({"F": force}), False, Space({"F": Factor(low=low, high=high)})).clamping

    for force in (1000, 8000):
        assert least(force, 500, 30000).forces["hold"] == pytest.approx(8750 / 3, rel=1e-4)
    assert least(8000, 4000, 9000).forces["hold"] == pytest.approx(4000)
    assert least(1000, 500, 2500).sentence.startswith("No clamp forces within the factors' bounds hold")
    assert fixture.solve({"F": 2000}).verdict.startswith("The part lets go. The contacts fall short by")


def test_a_clamp_that_the_cutter_relieves_still_seats_the_part_and_those_of_one_factor_move_together():
    found = assessed(block(cut={"force": [-80, -60]}))[1].clamping
    assert found.forces["push"] == pytest.approx(10) and "push" in found.seating
    fixture = simulator(block(push={"force": "F"}, hold={"force": "2 * F"}, cut={"force": [40, 100]}))
    forces = fixture.assess(fixture.solve({"F": 300}), False).clamping.forces
    assert forces["hold"] == pytest.approx(2 * forces["push"])


def test_a_spare_rest_changes_nothing_in_the_least_forces_that_statics_gives():
    """The search, on three clamps, against the linear programme for the same fixture without the rest."""
    study = block(cut={"force": [40, 100]})
    study["clamps"].append({"name": "second", "edge": TOP, "at": 50, "width": 6, "force": 200})
    exact = assessed(study)[1].clamping.forces
    study["locators"].append({"name": "D", "edge": BOTTOM, "at": 45, "width": 8, "stiffness": 90})
    assert sum(assessed(study)[1].clamping.forces.values()) == pytest.approx(sum(exact.values()), rel=0.005)


def test_a_pad_opens_only_without_force_and_slides_only_at_its_limit():
    spare = ROUGH | {"edge": BOTTOM, "at": 50, "width": 8, "friction": 0.02}
    hold = {"at": 20, "stiffness": 5, "friction": 0.01}
    solution = simulator(block(A=ROUGH, B=ROUGH, D=spare, hold=hold, cut={"force": [-80, -20]})).solve({})
    opens, slides = solution.gaps > 0, solution.slides > 0
    assert solution.holds and opens.any(axis=None) and slides.any(axis=None) and not (opens & slides).any(axis=None)
    assert (solution.normal.abs() < 1e-6).equals(opens)
    assert (solution.slip.abs()[slides].fillna(0) < 1e-6).all(axis=None)
    assert " opens by up to " in solution.verdict and " slides " in solution.verdict


def test_no_clamp_forces_hold_when_none_opposes_the_cutter():
    _, found = assessed(block(push={"edge": LEFT, "at": 5}, cut={"force": [50, 0]}))
    assert found.clamping.forces is None
    assert found.clamping.sentence.startswith("No clamp forces hold")


@pytest.mark.parametrize("element", ["quad4", "quad8"])
def test_the_mesh_error_is_neither_far_below_nor_far_above_the_true_one(element):
    solution, found = assessed(block(mesh=grid(2.5, element)), True)
    true = simulator(block(mesh=grid(0.625))).solve({}).responses["max_deformation_um"]
    missed = abs(true - solution.responses["max_deformation_um"])
    assert 0.9 * missed < found.mesh_error.errors["max_deformation_um"] < 2.5 * missed


def test_a_large_mesh_is_compared_with_a_coarser_one(monkeypatch):
    usual = assessed(block(mesh=grid(2.5, "quad4")), True)[1].mesh_error
    monkeypatch.setattr("surrofem.fem.answers.convergence.MOST_NODES", 1000)
    found = assessed(block(mesh=grid(2.5, "quad4")), True)[1].mesh_error
    assert found.note == "from 160 and 640 elements"
    assert 0.5 * usual.relative < found.relative < 2 * usual.relative


def test_the_step_error_is_twice_the_change_with_twice_the_steps():
    solution, found = assessed(block(), True)
    doubled = simulator(block(cut={"steps": 4})).solve({}).responses
    assert found.step_error.errors == pytest.approx({k: 2 * abs(doubled[k] - v) for k, v in solution.responses.items()})
    assert found.step_error.relative > 0
    assert assessed(block(mesh=grid(7)), True)[1].step_error.relative > 0  # which needs another mesh
    assert "no lines between" in assessed(block(cut={"steps": 4}), True)[1].step_error.sentence
    assert "table" in assessed(block(cut={"force": None, "forces": [[1, 2], [3, 4]]}), True)[1].step_error.sentence


def test_an_invalid_layout_is_not_assessed():
    with pytest.raises(InputError, match="nothing to assess"):
        assessed(block(A={"at": 84}))
