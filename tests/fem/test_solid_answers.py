"""The answers for solids, against closed forms."""

import numpy as np
import pytest
from scipy.stats import norm

from surrofem.core.factors import Factor, Space
from surrofem.fem import defaults
from surrofem.fem.answers.convergence import mesh_error, step_error
from surrofem.fem.answers.scatter import _scattered, draw
from surrofem.fem.defaults import settled_simulator
from surrofem.optimize.spec import OptimizeSpec
from surrofem.study.search.routes import choose_route
from tests.fem.studies import reference, simulator

STEEL = {"youngs_modulus": 200_000, "poisson_ratio": 0.3}
POCKETED = {"Ax": 12, "Ay": 10, "Bx": 20, "Bz": 12, "Cy": 40, "Sy": 40}


@pytest.fixture(autouse=True)
def own_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("SURROFEM_CACHE", str(tmp_path))


def bar(**changes):
    """60 x 20 x 20 mm on a 3-2-1 fixture, squeezed evenly along x."""
    points = [[10, 4, 0], [10, 16, 0], [50, 10, 0], [10, 0, 10], [50, 0, 10]]
    return {
        "kind": "fixture",
        "part": {"outline": [[0, 0], [60, 0], [60, 20], [0, 20]], "thickness": 20} | STEEL,
        "mesh": {"element": "hex20", "size": 10},
        "locators": [{"name": f"L{number}", "at": at, "diameter": 4} for number, at in enumerate(points)]
        + [{"name": "end", "at": [0, 10, 10], "size": [20, 20]}],
        "clamps": [{"name": "push", "at": [60, 10, 10], "size": [20, 20], "force": 8000}],
    } | changes


@pytest.mark.parametrize("element", ["hex20", "tet10"])
def test_a_squeezed_bar_has_its_force_over_its_area_on_any_mesh(element):
    fixture = simulator(bar(mesh={"element": element, "size": 10}))
    answers = fixture.assess(fixture.solve({}))
    assert (answers.stress.largest, answers.pressures["end"], answers.pressures["push"]) == pytest.approx([20] * 3)
    assert answers.stress.length_mm == pytest.approx(24_000 / 5600) and "z = " in answers.stress.sentence
    assert answers.mesh_error.relative < 1e-6


def test_a_round_pad_presses_over_its_circle():
    study = bar()
    study["clamps"].append({"name": "top", "at": [30, 10, 20], "diameter": 8, "force": 500})
    fixture = simulator(study)
    assert fixture.assess(fixture.solve({}), False).pressures["top"] == pytest.approx(500 / (16 * np.pi))


def plate(**changes):
    """Friction alone keeps a plate from sliding over four rests, under a cutter that pushes its middle with 50 N."""
    rests = [[5, 5, 0], [5, 55, 0], [55, 5, 0], [55, 55, 0]]
    return {
        "kind": "fixture",
        "part": {"outline": [[0, 0], [60, 0], [60, 60], [0, 60]], "thickness": 2} | STEEL,
        "mesh": {"element": "hex20", "size": 15},
        "locators": [{"name": f"L{n}", "at": at, "size": [6, 6], "friction": 0.2} for n, at in enumerate(rests)],
        "clamps": [
            {"name": f"C{n}", "at": [x, y, 2], "size": [6, 6], "force": "F"} for n, (x, y, _) in enumerate(rests)
        ],
        "cuts": [{"front": [[30, 28], [30, 32]], "feed": [0.3, 0], "depth": 1, "steps": 1, "force": [30, 40, 0]}],
    } | changes


def test_the_least_clamping_is_coulombs_in_any_direction():
    fixture = simulator(plate())
    clamping = fixture.assess(fixture.solve({"F": 200}), False).clamping
    assert sum(clamping.forces.values()) == pytest.approx(1.5 * 50 / 0.2, rel=0.02)


def test_a_pad_slides_by_a_real_distance_whichever_way():
    solution = simulator(reference("straps")[0]).solve({"Ax": 12, "Ay": 10, "Bx": 20, "Sy": 40, "F": 3000})
    channels = solution.layout.model.channels
    own = [place for place in range(channels.supports) if channels.contact[place] == 1 and channels.direction[place]]
    assert np.abs(solution.movement[0, own]).min() > 0.1
    assert solution.slides["A2"].iloc[0] == pytest.approx(np.hypot(*solution.movement[0, own]))


@pytest.mark.parametrize("force", [70, 75])
def test_the_chance_of_holding_is_that_of_the_cutter_staying_below_friction(force):
    solution = simulator(plate(scatter={"cutter_force": 0.2})).solve({"F": force})
    assert solution.responses["hold_probability"] == pytest.approx(norm.cdf(4 * force * 0.2, 50, 10), abs=0.03)


@pytest.mark.parametrize(("name", "more"), [("solid", {}), ("straps", {"F": 1500})])
def test_superposed_samples_count_as_solved_ones_do(name, more):
    study, values = reference(name)[0], POCKETED | more
    tolerance = simulator(study).solve(values).responses["surface_error_um"]
    fixture = simulator(study, tolerance_um=tolerance, scatter={"cutter_force": 0.3, "clamp_force": 0.2, "samples": 64})
    solution, spec = fixture.solve(values), fixture.spec
    samples = draw(spec.scatter, len(spec.clamps), len(spec.contacts), 2)
    rows = _scattered(solution.layout.loading.rows(np.zeros(64, dtype=int)), samples, np.arange(64), None)
    each = fixture.solver({}).solve(rows, peak=False).responses
    held = each[next(iter(spec.margins))] >= 0
    met = held & (each["surface_error_um"] <= tolerance)
    assert 0 < met.mean() < held.mean() < 1
    assert [solution.responses[one] for one in spec.chances] == [held.mean(), met.mean()]


def test_pads_scatter_along_both_axes_of_their_faces():
    study = bar(scatter={"position": 0.2, "samples": 128})
    study["locators"][5]["size"] = [4, 4]
    study["clamps"] = [
        {"name": "push", "at": [60, 10, 10], "size": [4, 4], "force": 100},
        {"name": "side", "at": [30, 20, 10], "size": [4, 4], "force": 1000},
        {"name": "top", "at": [2, 10, 20], "size": [4, 4], "force": 1},  # half of the samples overhang
        {"name": "middle", "at": [30, 10, 20], "size": [4, 4], "force": 3000},
    ]
    study["locators"][3]["at"] = [10, 0, 2]
    study["locators"][3] |= {"diameter": None, "size": [4, 4]}  # and half of these, along another axis
    study["locators"][4]["at"] = [50, 0, 17]
    assert simulator(study).solve({}).responses["hold_probability"] == pytest.approx(0.25, abs=0.05)


def test_a_thin_wall_is_worst_at_its_top_and_the_estimates_cover_the_change():
    study = reference("solid")[0]
    fixture = simulator(study, mesh={"element": "hex20", "size": 16})
    solution = fixture.solve(POCKETED)
    profile = fixture.assess(solution, False).profile
    assert profile["error_um"].abs().max() == solution.responses["surface_error_um"]
    assert profile["z_mm"].iloc[2] == 30 and profile["error_um"].iloc[2] > 0
    finer = simulator(study, mesh={"element": "hex20", "size": 6}).solve(POCKETED).responses["surface_error_um"]
    assert 1 < mesh_error(solution).errors["surface_error_um"] / (finer - solution.responses["surface_error_um"]) < 4
    assert step_error(solution).relative is not None


def test_the_default_mesh_keeps_to_its_cap_and_is_chosen_once(monkeypatch):
    monkeypatch.setattr(defaults, "MOST_UNKNOWNS", 60_000)
    monkeypatch.setattr(defaults, "TRIED", {3: 2})
    spec = simulator(reference("solid")[0], mesh={"element": "hex20"}).spec
    space = Space({name: Factor(low=at, high=at + 1) for name, at in POCKETED.items()})
    first = settled_simulator(spec, space)
    assert simulator(reference("solid")[0], mesh={"element": "hex20"}).solver({}).model.mesh.nodes.size < 45_000
    assert 45_000 < first.solver({}).model.mesh.nodes.size <= 60_000
    assert f"(mesh.size = {first.spec.mesh.size.text})" in first.notes[0] and "Its cap" in first.notes[0]
    monkeypatch.setattr(defaults, "_good_layout", None)
    again = settled_simulator(spec, space)
    assert (again.fingerprint, again.notes) == (first.fingerprint, first.notes)


@pytest.mark.parametrize(("aim", "route"), [("surface_error_um", "direct"), ("max_deformation_um", "adaptive")])
def test_a_large_solid_is_searched_directly_only_without_its_largest_displacement(aim, route):
    cost = simulator(reference("solid")[0], mesh={"element": "hex20", "size": 3.5}).cost
    space = Space({name: Factor(low=at, high=at + 1) for name, at in POCKETED.items()})
    assert choose_route(cost, space, OptimizeSpec(minimize=aim), False)[0] == route
