"""Outlines with holes, arcs and slanted edges, meshed by real gmsh."""

import signal
import sys
from concurrent.futures import ThreadPoolExecutor

import gmsh
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from surrofem.core.errors import InputError, MissingExtraError
from surrofem.fem.static import EdgeTraction, Support, solve_static
from tests.fem.studies import PLANE_ELEMENTS, block, responses, simulator

ANSWERS = ["max_deformation_um", "surface_error_um", "min_reaction_N"]
CHAMFERED = [[0, 0], [100, 0], [100, 40], [10, 40], [0, 30]]
BORE = {"centre": [45, 18], "diameter": 12}
WINDOW = [[30, 10], [50, 10], [50, 20], [30, 20]]


def study(outline=CHAMFERED, holes=(BORE,), **mesh):
    return block(part={"outline": outline, "holes": list(holes)}, mesh={"size": 6} | mesh)


def mesh_of(study):
    return simulator(study).layout({}).model.mesh


def answers(study):
    return responses(study)[ANSWERS].to_numpy()[0]


def turned(study, degrees, shift=(0, 0), decimals=14):
    """The study turned about the origin and then shifted, with its lengths rounded as if typed."""
    cos, sin = np.cos(np.radians(degrees)), np.sin(np.radians(degrees))

    def moved(item, key=None):
        if isinstance(item, dict):
            return {key: moved(value, key) for key, value in item.items()}
        if key in ("outline", "edge", "front", "centre", "feed") or (key == "force" and isinstance(item, list)):
            offset = 0 if key in ("feed", "force") else np.array(shift)
            return np.round(np.array(item) @ [[cos, sin], [-sin, cos]] + offset, decimals).tolist()
        return [moved(one) for one in item] if isinstance(item, list) else item

    return moved(study)


@pytest.mark.parametrize("refine", [1, 3])
@pytest.mark.parametrize("element", PLANE_ELEMENTS)
def test_boundary_nodes_lie_on_the_true_arcs(element, refine):
    notched = [[0, 0], [40, 0, -6], [52, 0], [100, 0], [100, 40], [10, 40, 10], [0, 30]]
    slot = [[65, 10], [75, 10, 4], [75, 18], [65, 18, 4]]
    mesh = mesh_of(study(notched, [BORE, slot], element=element, refine=refine))
    area = 4000 - 18 * np.pi - 100 * (1 - np.pi / 4) - 36 * np.pi - (80 + 16 * np.pi)
    assert mesh.volumes.sum() == pytest.approx(area, rel=2e-6 if mesh.element.order == 2 else 2e-3 / refine**2)
    radii = np.hypot(*(mesh.nodes[np.unique(mesh.facets[mesh.boundary])] - BORE["centre"]).T)
    assert (radii < 7).sum() >= 30 * refine * mesh.element.order
    np.testing.assert_allclose(radii[radii < 7], 6, rtol=1e-9)


@pytest.mark.parametrize("element", PLANE_ELEMENTS)
def test_patch_on_curved_cells(element):
    mesh = mesh_of(study(element=element, refine=2, size=12))
    exact = mesh.nodes @ [[1e-3, 4e-4], [-7e-4, 2e-3]]
    rim = np.unique(mesh.facets[mesh.boundary])
    moved, _ = solve_static(mesh, [Support(rim, *exact[rim].T)], youngs_modulus=1, poisson_ratio=0.3, thickness=1)
    np.testing.assert_allclose(moved, exact, rtol=0, atol=1e-12)


@pytest.mark.parametrize(("element", "rate"), [("tri3", 2), ("quad4", 2), ("tri6", 3), ("quad8", 3)])
def test_a_ring_under_pressure_converges_to_lames_solution(element, rate):
    def error(refine):
        quarter = [[10, 0], [20, 0, 20], [0, 20], [0, 10, -10]]
        ring = block(part={"outline": quarter}, mesh={"element": element, "size": 3, "refine": refine}, cuts=[])
        mesh = mesh_of(ring | {"locators": ring["locators"][:1], "clamps": []})
        bore = mesh.boundary[(np.hypot(*mesh.nodes[mesh.facets[mesh.boundary]].T) < 10.001).all(axis=0)]
        x, y = mesh.nodes.T
        supports = [Support(np.flatnonzero(x < 1e-6), x=0), Support(np.flatnonzero(y < 1e-6), y=0)]
        load = EdgeTraction(bore, lambda x, y: (x / 10, y / 10))
        moved, _ = solve_static(mesh, supports, [load], youngs_modulus=1, poisson_ratio=0.3, thickness=1)
        exact = mesh.nodes * ((0.7 + 1.3 * 400 / (x**2 + y**2)) / 3)[:, None]
        return np.linalg.norm(moved - exact) / np.linalg.norm(exact)

    coarse, fine = error(2), error(4)
    assert fine < (2e-3 if rate == 2 else 1e-5)
    assert np.log2(coarse / fine) > rate - 0.2


@pytest.mark.parametrize("element", ["quad8", "tri6"])
@settings(max_examples=6, derandomize=True, deadline=None)
@given(st.floats(0, 360), st.floats(-2000, 2000))
def test_a_turned_part_with_its_slanted_cut_gives_the_same_answer(element, degrees, shift):
    plain = study(element=element)
    np.testing.assert_allclose(answers(turned(plain, degrees, (shift, 30))), answers(plain), rtol=1e-7)


def test_a_turned_rectangle_agrees_with_the_grid():
    plain = block(mesh={"size": 2})
    np.testing.assert_allclose(answers(turned(plain, 30)), answers(plain), rtol=0.01)


@pytest.mark.parametrize("degrees", [10, 30, 45, 77, 200])
def test_a_slanted_part_typed_with_few_digits_is_right_or_refused(degrees):
    exact = answers(study(size=3))
    np.testing.assert_allclose(answers(turned(study(size=3), degrees, decimals=3)), exact, rtol=0.01)
    try:
        rough = answers(turned(study(size=3), degrees, decimals=2))
    except InputError as error:
        assert "more digits" in str(error)
    else:
        assert np.isnan(rough).all() or np.allclose(rough, exact, rtol=0.01)


def test_cells_are_finer_at_holes_and_inside_corners():
    notched = [[0, 0], [60, 0], [65, 10], [70, 0], *CHAMFERED[1:]]
    mesh = mesh_of(study(notched, element="tri6"))
    sizes = np.sqrt(mesh.volumes.sum(axis=1))
    bore, corner, far = (sizes[np.hypot(*(mesh.centres - at).T).argmin()] for at in [(45, 24), (65, 10), (15, 15)])
    assert max(bore, corner) < far / 2


@pytest.mark.parametrize("element", ["quad8", "tri6"])
@pytest.mark.parametrize("centre", [[47, 6.02], [71, 23.97]])
def test_a_thin_wall_beside_a_hole_has_no_folded_cells(element, centre):
    mesh = mesh_of(study(holes=[BORE | {"centre": centre}], element=element))
    assert np.linalg.det(mesh.jacobians(mesh.element.rule[0])).min() > 0
    assert mesh.volumes.sum() == pytest.approx(3950 - 36 * np.pi, rel=1e-6)


def test_a_rectilinear_part_needs_no_gmsh(monkeypatch):
    monkeypatch.setitem(sys.modules, "gmsh", None)
    for element in PLANE_ELEMENTS:
        mesh = mesh_of(block(part={"holes": [WINDOW]}, mesh={"size": 5, "element": element}))
        assert mesh.volumes.sum() == pytest.approx(3800)
    with pytest.raises(MissingExtraError, match=r"surrofem\[gmsh\]"):
        mesh_of(study())


def test_holes_and_arcs_follow_factors():
    varied = study([[0, 0], [100, 0], [100, 40], [10, 40, "r"], [0, 30]], [BORE | {"diameter": "d"}])
    table = responses(varied, d=[12, 24, 60, 12], r=[0, 0, 0, 3])
    np.testing.assert_allclose(table[ANSWERS].iloc[0], answers(study()), rtol=1e-9)
    assert table["max_deformation_um"][1] > table["max_deformation_um"][0]
    assert list(table["status"]) == ["ok", "ok", "invalid", "invalid"]


def test_an_outline_may_be_closed_by_hand_or_run_clockwise():
    np.testing.assert_allclose(answers(study([*CHAMFERED, CHAMFERED[0]])), answers(study()), rtol=1e-9)
    np.testing.assert_allclose(answers(study(CHAMFERED[::-1], size=3)), answers(study(size=3)), rtol=0.01)


def test_threads_get_the_same_mesh_and_signals_are_left_alone():
    handler, first = signal.getsignal(signal.SIGINT), mesh_of(study())
    with ThreadPoolExecutor(3) as pool:
        for mesh in pool.map(mesh_of, [study()] * 6):
            np.testing.assert_array_equal(mesh.nodes, first.nodes)
    assert signal.getsignal(signal.SIGINT) is handler
    assert not gmsh.isInitialized()


def test_a_callers_own_gmsh_model_survives():
    alone = mesh_of(study())
    gmsh.initialize(interruptible=False)
    try:
        gmsh.model.add("mine")
        gmsh.model.occ.addDisk(0, 0, 0, 1, 1)
        gmsh.model.occ.synchronize()
        gmsh.option.setNumber("Mesh.MeshSizeMax", 0.123)
        np.testing.assert_array_equal(mesh_of(study()).nodes, alone.nodes)
        assert (gmsh.model.getCurrent(), gmsh.model.getEntities(2)) == ("mine", [(2, 1)])
        assert gmsh.option.getNumber("Mesh.MeshSizeMax") == 0.123
    finally:
        gmsh.finalize()


REFUSED = [
    (study([[0, 0], [100, 40], [100, 0], [0, 40]], []), r"outline: it crosses itself.*\(50, 20\)"),
    (study([[0, 0], [100, 0], [100, 40, -50], [0, 40]], []), "crosses itself"),
    (study([[0, 0], [100, 0, 10], [100, 40], [0, 40]]), "after point 2 needs a radius of at least 20"),
    (study([[0, 0], [100, 0, 1, 2], [100, 40]]), r"outline\[2\]: expected \[x, y\]"),
    (study([[0, 0], [100, 40]]), "encloses no area"),
    (study([[0, 0], [1e300, 0], [0, 1]]), "must span"),
    (study(holes=[BORE | {"centre": [200, 20]}]), r"holes\[1\]: it lies outside the outline"),
    (study(holes=[BORE | {"centre": [45, 6]}]), "touches or crosses the outline"),
    (study(holes=[BORE, BORE | {"centre": [52.2, 27.6]}]), r"holes\[2\]: it touches or crosses hole 1"),
    (study(holes=[BORE, BORE]), "touches or crosses hole 1"),
    (study(holes=[BORE, BORE | {"diameter": 4}]), r"holes\[2\]: it lies inside hole 1"),
    (study(holes=[BORE | {"diameter": 1e-6}]), "too small"),
    (study(holes=[BORE | {"diameter": 1e8}]), "larger than the part"),
    (study(holes=[BORE | {"diameter": -1}]), "diameter: must be positive"),
    (study(holes=[{"centre": [45, 18]}]), "a centre and a diameter, or an outline"),
    (study(holes=[{"center": [45, 18], "diameter": 3}]), "did you mean 'centre'"),
    (study(size=1e-200), "the limit of 250,000 cells"),
    (study(refine=500), "the limit is 1,000,000"),
    (block(part={"outline": CHAMFERED}), "grid lines need edges along x or y"),
    (block(part={"outline": [[0, 0], [100, 0], [100, 40.01], [0, 40]]}, mesh={}), "more digits"),
    (study() | {"cuts": [{"front": [[70, 0], [75, 40]], "feed": [5, 0], "steps": 1, "force": [0, 1]}]}, "frees a"),
]


@pytest.mark.parametrize(("bad", "message"), REFUSED, ids=[case[1] for case in REFUSED])
def test_a_shape_that_means_nothing_is_refused(bad, message):
    with pytest.raises(InputError, match=message):
        responses(bad)
