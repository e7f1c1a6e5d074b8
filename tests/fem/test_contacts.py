"""Tips, friction and screw clamps against closed forms, from each source of influence fields."""

import numpy as np
import pandas as pd
import pytest

from surrofem.core.errors import InputError
from tests.fem.studies import BOTTOM, LEFT, RIGHT, SOURCES, TOP, block, random_fixture, responses, simulator

ROUGH = {"friction": 0.3, "shear_stiffness": 60}
CUTTER = {"diameter": 16, "teeth": 3, "feed_per_tooth": 0.05, "milling": "down", "kt": 700, "kr": 200, "angles": 5}


def moved(solution, point):
    return solution.displacements[:, solution.layout.model.mesh.nearest_node(np.array(point))]


@pytest.mark.parametrize("source", SOURCES)
@pytest.mark.parametrize("tip", [{}, {"tip_modulus": 600000, "tip_poisson_ratio": 0.22}, {"stiffness": 80}])
def test_a_tip_has_the_stiffness_of_hertz_and_mindlin(tip, source):
    """Johnson, Contact Mechanics: the approach is (9 P^2 / 16 R E*^2)^(1/3), and the shear stiffness 8 a G*."""
    contact = {"at": 20, "width": 0, "tip_radius": 25, "nominal_load": 400, "friction": 0.9} | tip
    solution = simulator(block(A=contact, influence=source)).solve({})
    bodies = [(70000, 0.33), (tip.get("tip_modulus", 210000), tip.get("tip_poisson_ratio", 0.3))]
    modulus = 1 / sum((1 - nu**2) / young for young, nu in bodies)

    def approach(load):
        return (9 * load**2 / (16 * 25 * modulus**2)) ** (1 / 3)

    normal_give = 1000 * (approach(400.01) - approach(399.99)) / 0.02 + 1 / tip.get("stiffness", np.inf)
    shear_give = (
        1000 * sum((2 - nu) / (young / (2 + 2 * nu)) for young, nu in bodies) / (8 * np.sqrt(25 * approach(400)))
    )
    along, inward = moved(solution, [20, 0]).T
    np.testing.assert_allclose(-inward, solution.normal["A"] * normal_give, rtol=1e-7)
    np.testing.assert_allclose(-along, solution.shear["A"] * shear_give, rtol=1e-7)
    assert solution.shear["A"].abs().min() > 1


@pytest.mark.parametrize("source", SOURCES)
def test_a_block_on_a_rough_plane_slips_at_friction_times_load(source):
    """Springs far softer than the block share the push equally, and a push along the plane tips nothing."""
    rough = {"friction": "mu", "shear_stiffness": 1e-4}
    study = block(A=rough, B=rough, hold={"at": 50}, push={"at": 0, "width": 0, "force": "push"}, influence=source)
    study |= {"locators": study["locators"][:2], "cuts": []}
    mu, push = np.array([[0.3, 0.3, 0.3, 0.1, 0.0], [0, 149, 151, 49, 1]])
    found = responses(study, mu=mu, push=push)
    np.testing.assert_allclose(found["slip_margin_N"], (500 * mu - push) / 2, atol=1e-3)
    assert found["holds"].tolist() == [True, True, False, True, False]
    assert "lets go" in simulator(study).solve({"mu": 0.3, "push": 151}).verdict


def bar(force, **changes):
    """Without Poisson's effect and between full pads, a bar obeys the theory of springs exactly, by reciprocity."""
    return block(
        part={"poisson_ratio": 0},
        C={"width": 40, "stiffness": 300},
        push={"at": 20, "width": 40, "stiffness": 120},
        hold={"at": 20, "force": 5000},
        cut={"front": [[70, 30], [70, 40]], "feed": [-30, 0], "steps": 1, "force": [force, -900]},
        **changes,
    )


@pytest.mark.parametrize("source", SOURCES)
def test_a_screw_clamp_shares_a_load_as_springs_in_series(source):
    solution, per_mm = simulator(bar(-200, influence=source)).solve({}), 1000 / (70000 * 8 * 40)
    share = (1 / 300 + np.array([70, 40]) * per_mm) / (1 / 300 + 1 / 120 + 100 * per_mm)
    np.testing.assert_allclose(solution.normal["push"], [300, *(300 - 200 * share)], rtol=1e-9)
    np.testing.assert_allclose(solution.normal["C"], [300, *(300 + 200 * (1 - share))], rtol=1e-9)
    assert solution.responses["min_clamp_force_N"] == pytest.approx(300 - 200 * share[0])


def test_a_screw_clamp_that_comes_loose_leaves_the_whole_load_to_the_locator():
    solution = simulator(bar(-1100)).solve({})
    assert solution.responses["min_reaction_N"] > 0 > solution.responses["min_clamp_force_N"]
    assert solution.holds and responses(bar(-1100))["holds"][0]
    np.testing.assert_allclose(solution.normal.loc["cut 1, step 1", ["push", "C"]], [0, 1100], atol=1e-6)


def test_a_clamps_springs_are_slack_while_it_is_tightened():
    plain, sprung = (simulator(block(hold=keys, push=keys)).solve({}) for keys in ({}, ROUGH | {"stiffness": 50}))
    np.testing.assert_allclose(sprung.displacements[0], plain.displacements[0], atol=1e-9)
    np.testing.assert_allclose(sprung.normal.iloc[0], plain.normal.iloc[0])
    np.testing.assert_allclose(sprung.shear.iloc[0], 0, atol=1e-9)
    assert sprung.shear["hold"].iloc[1:].abs().max() > 1


def test_a_clamps_friction_does_not_locate_the_part():
    study = block(hold=ROUGH)
    assert "move freely" in responses(study | {"locators": study["locators"][:2]})["reason"][0]


def test_a_redundant_locator_lifts_while_the_others_hold():
    """A stiff part on three equal springs. B would have to pull, so it opens, and the rest share by the lever rule."""
    soft = {"stiffness": 0.1}
    study = block(A=soft, B=soft, D={"edge": BOTTOM, "at": 50, "width": 8} | soft, hold={"at": 20}, push={"at": 20})
    solution = simulator(study | {"cuts": []}).solve({})
    np.testing.assert_allclose(solution.normal.iloc[0][["A", "D", "B"]], [500 * 30 / 35, 500 * 5 / 35, 0], atol=1e-6)
    assert solution.responses["min_reaction_N"] == pytest.approx(500 / 3 - 500 * 30 / 70, rel=1e-3)
    assert solution.holds


def rough_fixture(seed, rows):
    study, points = random_fixture(seed, ["quad4", "quad8"][seed % 2], 3 + seed % 4, rows)
    random = np.random.default_rng(seed)
    for number, contact in enumerate([*study["locators"], *study["clamps"]]):
        if random.random() < 0.6 or contact is study["clamps"][0]:
            contact |= {"friction": f"mu{number}", "shear_stiffness": f"s{number}"}
            points[f"mu{number}"], points[f"s{number}"] = random.uniform(0, 1, rows), 10 ** random.uniform(0, 3, rows)
    study["clamps"][seed % 2]["stiffness"] = "s" + str(len(study["locators"]))
    del study["cuts"][1]["force"]
    study["cuts"][0]["torque"] = "10 * gx"
    study["cuts"][1]["forces"] = [["gx", "gy"], ["gy", 5, "20 * fx"]]
    return study, points


def milled_fixture(rows):
    """More angles than the kernels take at once, so the clamped state must be carried from one batch to the next."""
    study = block(A=ROUGH | {"at": "a"}, hold=ROUGH | {"stiffness": "k"}, push=ROUGH)
    del study["cuts"][0]["force"]
    study["cuts"][0] |= {"steps": 4, "cutter": CUTTER | {"angles": 11, "feed_per_tooth": "f"}}
    return study, pd.DataFrame(
        np.random.default_rng(0).uniform([5, 5, 0.01], [60, 500, 0.1], (rows, 3)), columns=[*"akf"]
    )


@pytest.mark.parametrize("seed", [*range(6), None])
def test_every_route_gives_the_same_responses(seed):
    study, points = milled_fixture(40) if seed is None else rough_fixture(seed, 40)
    whole = simulator(study, influence="table")
    expected = whole.simulate(points).table
    names = list(whole.responses)
    assert (expected["status"] == "ok").sum() > 30

    solver = whole.solver({})
    by_stage = simulator(study, influence="table", memory_limit_gb=1.001e-9 * solver._table_size(1))
    for other in (by_stage, simulator(study, influence="back-substitution")):
        other.prepare(len(points), workers=2)
        pd.testing.assert_frame_equal(other.simulate(points).table, expected, rtol=1e-7, atol=1e-7)
    assert solver.tabulated
    assert not by_stage.solver({}).tabulated
    row = expected["status"].eq("ok").idxmax()
    assert whole.solve(points.loc[row].to_dict()).responses == pytest.approx(expected.loc[row, names].to_dict())


@pytest.mark.parametrize("source", SOURCES)
def test_contacts_balance_the_cutter_in_every_state(source):
    study = block(A=ROUGH, C=ROUGH, hold=ROUGH | {"stiffness": 40}, push=ROUGH, influence=source)
    study["cuts"] = [{"front": [[100, 30], [100, 40]], "feed": [-40, 0], "steps": 2, "cutter": CUTTER}]
    solution = simulator(study).solve({})
    places = np.array([[15, 0], [85, 0], [0, 20], [100, 15], [30, 40]]) @ [1, 1j]
    forces = (solution.normal - 1j * solution.shear).to_numpy() * [1j, 1j, 1, -1, -1j]
    for state, contacts in zip(solution.layout.model.states, forces, strict=True):
        x, y, torque = solution.layout.cut_force(state)
        middle = state.front.ends.mean(axis=0) @ [1, 1j] if state.front else 0
        assert abs(contacts.sum() + x + 1j * y) < 1e-7
        assert abs((places.conj() @ contacts + np.conj(middle) * (x + 1j * y)).imag + torque) < 1e-6


@pytest.mark.parametrize(("name", "edge"), [("A", BOTTOM), ("C", LEFT), ("push", RIGHT), ("hold", TOP)])
def test_the_direction_in_which_an_edge_is_given_does_not_matter(name, edge):
    study = block(**{name: ROUGH | {"at": 17}})
    turned = block(**{name: ROUGH | {"edge": edge[::-1], "at": np.linalg.norm(np.subtract(*edge)) - 17}})
    pd.testing.assert_frame_equal(simulator(turned).solve({}).shear, simulator(study).solve({}).shear, atol=1e-8)


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"shear_stiffness": 5}, "give its friction"),
        ({"tip_radius": 5}, "both tip_radius and nominal_load"),
        ({"nominal_load": 5}, "both tip_radius and nominal_load"),
        ({"tip_poisson_ratio": 0}, "needs its tip_radius"),
        ({"frction": 0.2}, "friction"),
        (ROUGH | {"friction": -0.1}, "friction of . must not be negative"),
        (ROUGH | {"shear_stiffness": 0}, "shear_stiffness of . must be positive"),
        ({"tip_radius": 0, "nominal_load": 5}, "tip_radius of . must be positive"),
        ({"tip_radius": 5, "nominal_load": -5}, "nominal_load of . must be positive"),
        ({"tip_radius": 5, "nominal_load": 5, "tip_modulus": 2.1e11}, "tip_modulus of . must be .* in MPa"),
        ({"tip_radius": 5, "nominal_load": 5, "tip_poisson_ratio": 3}, "tip_poisson_ratio of ."),
    ],
)
def test_bad_keys_are_refused(keys, message):
    with pytest.raises(InputError, match=message):
        simulator(block(A=keys))


def test_a_bad_value_of_a_factor_spoils_only_its_row():
    study = block(A={"tip_radius": "R", "nominal_load": 300, "friction": "mu"})
    found = responses(study, R=[10, -1, 10, np.nan], mu=[0.2, 0.2, -0.2, 0.2])
    assert found["status"].tolist() == ["ok", "invalid", "invalid", "invalid"]
    assert found["slip_margin_N"].isna().tolist() == [False, True, True, True]
