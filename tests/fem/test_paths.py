"""Cuts that follow a tool's path."""

import numpy as np
import pytest

from surrofem.core.errors import InputError
from surrofem.core.factors import Space
from surrofem.fem.defaults import settled_simulator
from surrofem.fem.mesh.build import build_mesh
from surrofem.fem.spec.geometry import geometry_at
from surrofem.fem.spec.paths import offset_path
from tests.fem.solids import SOLID_ELEMENTS, solid, solved
from tests.fem.studies import block, simulator
from tests.fem.test_calculix import assert_agrees, needs_calculix, run_calculix

FORCE = [20, 50, -10]
WALL = {"pockets": [{"outline": [[-1, 28], [61, 28], [61, 38], [-1, 38]], "floor": 8}]}  # 2 thick and 12 high
PASS = {"path": [[6, 34], [54, 34]], "diameter": 8, "depth": 12, "steps": 4, "force": FORCE}
LOW = {"C": {"at": [0, 14, 8], "size": [8, 6]}, "side": {"at": [30, 40, 3], "size": [8, 4], "force": 500}}


def walled(element="hex20", **cut):
    return solid(element, PASS | cut, part=WALL, **LOW)


def model_of(study):
    return simulator(study).layout({}).model


def fronts(model):
    return [state.front for state in model.states[1:]]


@needs_calculix
@pytest.mark.parametrize("element", SOLID_ELEMENTS)
def test_a_thin_walls_error_along_a_finishing_pass_agrees_with_calculix(element, tmp_path):
    study = walled(element)
    theirs, ours = assert_agrees(simulator(study), {}, tmp_path), solved(study)
    model = ours.layout.model
    assert model.machining.stages == 1 and len(model.states) == 6
    for front, moved, error in zip(fronts(model), theirs.displacements[1:], ours.surface[1:], strict=True):
        assert np.abs(front.gauges @ moved[front.nodes] @ front.across).max() == pytest.approx(abs(error), rel=1e-4)


@pytest.mark.parametrize("element", SOLID_ELEMENTS)
def test_the_force_and_the_gauges_are_on_the_wall_whatever_the_mesh(element):
    model = model_of(walled(element))
    for front, x in zip(fronts(model), [6, 18, 30, 42, 54], strict=True):
        places = model.mesh.nodes[front.nodes]
        assert front.loads[:3].sum(axis=1) == pytest.approx(np.eye(3))
        assert front.loads[1, :, 1] @ places == pytest.approx([x, 38, 14])
        assert front.gauges @ places == pytest.approx(np.array([[x, 38, z] for z in (20, 17, 14, 11, 8)]))
        assert np.cross(places, front.loads[3]).sum(axis=0)[2] == pytest.approx(1)


def test_a_path_round_a_pocket_turns_its_force_and_keeps_out_of_the_corners():
    pocket = {"outline": [[32, 8], [56, 8], [56, 32], [32, 32]], "floor": 8}
    cut = {"along": "pocket 1", "diameter": 8, "steps": 8, "force": FORCE}
    model = model_of(solid(cut=cut, part={"pockets": [pocket]}))
    path = model.geometry.cuts[0]
    assert np.array(path.points) == pytest.approx(
        np.array([[36, 12], [52, 12], [52, 28], [36, 28], [36, 12]]) @ np.eye(2, 3) + [0, 0, 8]
    )
    for front, into in zip(fronts(model)[1::2], [[0, -1], [1, 0], [0, 1], [-1, 0]], strict=True):
        assert front.loads[:2, :, :2].sum(axis=1) == pytest.approx(np.array([[-into[1], into[0]], into]))
        assert front.points[0] == pytest.approx([44 + 12 * into[0], 20 + 12 * into[1], 20])


@pytest.mark.parametrize("outside", [True, False])
def test_an_offset_has_the_length_that_steiner_gives(outside):
    link = ((0, -10), (60, -10, 10), (60, 10), (0, 10, 10))
    points, wall = offset_path(link, 4, outside)
    assert np.linalg.norm(np.diff(points, axis=0), axis=1).sum() == pytest.approx(
        120 + 2 * np.pi * (10 + 4 * wall), 1e-4
    )
    assert wall == (1 if outside else -1)


def test_a_straight_path_agrees_with_the_same_cut_as_a_front():
    mesh = {"element": "hex20", "x": list(range(0, 61, 10)), "y": [0, 14, 28, 36, 38, 40], "z": [0, 8, 14, 20]}
    part = {"pockets": [{"outline": [[0, 28], [60, 28], [60, 36], [0, 36]], "floor": 8}]}
    front = {"front": [[0, 38], [0, 40]], "feed": [60, 0], "depth": 12, "steps": 6, "force": [20, -50, 0]}
    path = {"path": [[0, 42], [60, 42]], "diameter": 8, "depth": 12, "steps": 6, "force": [20, 50, 0]}
    one, other = (solved(solid(cut=cut, part=part, mesh=mesh, **LOW)) for cut in (front, path))
    assert (one.layout.model.machining.uncut == other.layout.model.machining.uncut).all()
    assert other.surface[2:6] == pytest.approx(one.surface[2:6], rel=0.05)


def test_a_slot_needs_its_wall_named_and_removes_what_it_sweeps():
    cut = {"path": [[44, -6, 14], [44, 46, 14]], "diameter": 8, "steps": 4, "force": FORCE}
    with pytest.raises(InputError, match="a wall on both sides"):
        model_of(solid(cut=cut))
    model = model_of(solid(cut=cut | {"wall": "right"}))
    assert model.mesh.volumes[~model.machining.uncut].sum() == pytest.approx(8 * 6 * 40)
    assert {front.points[0, 0].round(9) for front in fronts(model)} == {48}


def test_a_pocket_is_cleared_in_passes_and_a_thin_skin_is_taken_off_a_wall():
    plan = [[42, 12], [42, 28], [47, 28], [47, 12], [52, 12], [52, 28]]
    cut = {"path": [[42, 12, 25], *([*at, 10] for at in plan)], "diameter": 8, "steps": 16, "force": FORCE}
    model = model_of(solid(cut=cut))
    assert model.mesh.volumes[~model.machining.uncut].sum() == pytest.approx(18 * 24 * 10)
    assert any(front.across[2] == 1 for front in fronts(model))
    skimmed = model_of(walled(path=[[6, 34.2], [54, 34.2]]))
    assert [front.points[0, 1] for front in fronts(skimmed)] == pytest.approx([38.2] * 5)


@pytest.mark.parametrize("element", SOLID_ELEMENTS)
def test_stock_comes_off_a_round_pocket_exactly(element):
    cut = {"along": "pocket 1", "stock": 1, "diameter": 8, "steps": 4, "force": FORCE}
    model = model_of(solid(element, cut, part={"pockets": [{"centre": [45, 20], "diameter": 20, "floor": 8}]}))
    assert model.mesh.volumes[~model.machining.uncut].sum() == pytest.approx(np.pi * (11**2 - 10**2) * 12, rel=0.01)
    for front in fronts(model):
        assert np.hypot(*(front.points[:, :2] - [45, 20]).T) == pytest.approx(11, abs=0.02)


def test_a_floor_is_read_along_z():
    model = model_of(solid(cut=PASS | {"path": [[42, 10], [42, 30]], "depth": 1e-9, "finishing": True}))
    for front, y in zip(fronts(model), [10, 15, 20, 25, 30], strict=True):
        assert front.across == pytest.approx([0, 0, 1])
        assert front.loads[2, :, 2] @ model.mesh.nodes[front.nodes] == pytest.approx([42, y, 20])


def test_a_slanted_slot_through_tetrahedra_leaves_no_spikes():
    cut = {"path": [[38, -8, 12], [50, 48, 12]], "diameter": 14, "steps": 6, "force": FORCE, "wall": "left"}
    errors = [
        solved(solid(element, cut, mesh={"element": element, "size": 5})).responses["max_deformation_um"]
        for element in SOLID_ELEMENTS
    ]
    assert errors[1] == pytest.approx(errors[0], rel=0.15)


def cleared(model):
    return model.mesh.volumes[~model.machining.uncut].sum()


@pytest.mark.parametrize("element", SOLID_ELEMENTS)
def test_the_mesh_follows_a_slanted_wall(element):
    model = model_of(walled(element, path=[[-6, 34.5], [66, 34.8]]))
    assert cleared(model) == pytest.approx(0.65 * 60 * 12, rel=1e-3)


def test_the_mesh_follows_a_curved_slot_in_a_plate():
    angles = np.linspace(0, np.pi, 200)
    path = np.column_stack([80 - 12 * np.cos(angles), 40 - 12 * np.sin(angles)])[:120]
    study = plate(0)
    study["cuts"][0] |= {"path": [[68, 46], *path.tolist()], "diameter": 6, "steps": 4, "wall": "right"}
    assert cleared(model_of(study)) == pytest.approx(6 * 12 * angles[119] + np.pi * 9 / 2, rel=0.01)


def test_a_path_may_nick_an_edge():
    study = solid(cut=PASS | {"path": [[35, 30], [50, 3.8]]}, mesh={"element": "hex20", "size": 8})
    mesh = build_mesh(geometry_at(simulator(study).spec, {}))
    assert mesh.volumes.sum() == pytest.approx(60 * 40 * 20)


@pytest.mark.parametrize(
    ("mesh", "cause"),
    [({"element": "hex20"}, "too large to follow"), ({"element": "tet10", "y": list(range(0, 41, 2))}, "in spikes")],
)
def test_given_lines_that_miss_the_wall_are_refused(mesh, cause):
    lines = {"x": list(range(0, 61, 6)), "y": [0, 14, 28, 38, 40], "z": [0, 8, 20]}
    slot = {"path": [[36, -6], [52, 46]], "wall": "left"}
    cut = PASS | (slot if "y" in mesh else {"path": [[6, 34.5], [54, 34.6]]})
    with pytest.raises(InputError, match=cause):
        model_of(solid(cut=cut, part=WALL, mesh=lines | mesh, **LOW))


def test_a_tool_beyond_the_end_of_a_ramp_touches_nothing():
    cut = {"path": [[44, -5, 18], [44, 45, 8]], "diameter": 8, "steps": 5, "force": FORCE, "wall": "left"}
    model = model_of(solid(cut=cut, mesh={"element": "hex20", "size": 8}))
    assert [front.ends[1, 1] for front in fronts(model)] == pytest.approx([5, 15, 25, 35])
    assert cleared(model) == pytest.approx(8 * 40 * 7.6, abs=8 * 40 * 1.5)  # half a stair


def test_a_plunge_leaves_a_floor():
    model = model_of(
        solid(cut={"path": [[44, 20, 22], [44, 20, 13]], "diameter": 8, "steps": 3, "force": FORCE, "wall": "left"})
    )
    assert cleared(model) == pytest.approx(np.pi * 16 * 7, rel=0.01)


def test_pads_keep_clear_of_the_tool_but_may_lie_under_it():
    assert simulator(walled()).solve({}).reason == ""
    assert "the path of the cutter in cut 1" in simulator(walled(clearance=7)).solve({}).reason


def test_cutting_data_give_the_forces_of_a_front_in_the_paths_own_axes():
    cutter = {"diameter": 8, "teeth": 2, "feed_per_tooth": 0.05, "milling": "down", "kt": 800, "kr": 250, "angles": 4}
    front = {"front": [[20, 38], [20, 40]], "feed": [20, 0], "depth": 12, "steps": 1, "cutter": cutter}
    path = {"path": [[20, 42], [40, 42]], "depth": 12, "steps": 1, "cutter": cutter | {"radial_depth": 2}}
    one, other = (simulator(solid(cut=cut, **LOW)).layout({}) for cut in (front, path))
    for ours, theirs in zip(other.model.states[1:5], one.model.states[1:5], strict=True):
        assert other.cut_force(ours)[:3] @ ours.front.frame == pytest.approx(one.cut_force(theirs)[:3])


def test_a_table_of_points_in_inches(tmp_path):
    (tmp_path / "path.csv").write_text("X (in);Y (in);Z (in)\n0,5;1,25;0,5\n2;1,25;0,5\n", encoding="utf-8")
    cut = {"path": str(tmp_path / "path.csv"), "diameter": 12.5, "force": FORCE, "finishing": True, "wall": "left"}
    points = model_of(solid(cut=cut, part=WALL, **LOW)).geometry.cuts[0].points
    assert np.array(points) == pytest.approx(np.array([[12.7, 31.75, 12.7], [50.8, 31.75, 12.7]]))


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"path": [[6, 60], [54, 60]]}, "touches no wall or floor"),
        ({"path": [[6, 34], [6, 34]]}, "all the same"),
        ({"path": [[6, 34, 8], [54, 34]]}, "must all be"),
        ({"path": None, "along": "hole 1"}, "draws no hole 1"),
        ({"path": None, "along": "pocket 1", "diameter": 11}, "does not fit"),
        (
            {"path": [[6, 33], [54, 33]], "depth": 1, "diameter": 9, "finishing": True},
            "part below it ends at z = 8.*highest point, z = 20",
        ),
        ({"diameter": None}, "diameter"),
        ({"feed": [1, 0]}, "either front and feed"),
    ],
)
def test_mistakes_are_named(changes, cause):
    with pytest.raises(InputError, match=cause):
        model_of(walled(**changes))


def test_a_wall_bends_as_a_cantilever_plate():
    """By reciprocity, the tip's deflection summed along a long wall is that of a strip under the whole force."""
    mesh = {"element": "hex20", "x": list(range(0, 61, 6)), "y": [0, 14, 28, 39, 40], "z": [0, 8, 10, 14, 20]}
    part = {"pockets": [{"outline": [[0, 28], [60, 28], [60, 39], [0, 39]], "floor": 8}]}
    cut = PASS | {"path": [[30, 35], [31, 35]], "steps": 1, "force": [0, 10, 0]}
    solution = solved(solid(cut=cut, part=part, mesh=mesh, **LOW))
    nodes, moved = solution.layout.model.mesh.nodes, (solution.displacements[1] - solution.displacements[0])[:, 1]
    lines = [np.flatnonzero((nodes[:, 1] == 40) & (nodes[:, 2] == z)) for z in (20, 8)]
    top, root = (np.trapezoid(moved[line][np.argsort(nodes[line, 0])], dx=3) for line in lines)
    rigidity = 70000 / 12 / (1 - 0.3**2)
    assert top - root == pytest.approx(1000 * 10 * 12**3 / 8 / rigidity, rel=0.2)


def plate(angle, **cut):
    """A plate with a round end, turned about the origin."""
    cos, sin = np.cos(angle), np.sin(angle)

    def turned(points):
        return [[x * cos - y * sin, x * sin + y * cos, *rest] for x, y, *rest in points]

    study = block(
        mesh={"element": "tri6", "size": 6}, part={"outline": turned([[0, 0], [100, 0, 20], [100, 40], [0, 40]])}
    )
    study["clamps"] = [study["clamps"][1] | {"at": 45, "force": 2000}]
    for contact in (*study["locators"], *study["clamps"]):
        contact["edge"] = turned(contact["edge"])
    path = turned([[70, 45], [100, 45]])
    return study | {"cuts": [{"path": path, "diameter": 10, "force": [-30, 100], **cut}]}


def test_turning_a_plane_part_turns_nothing_else():
    one, other = (solved(plate(angle, steps=5)) for angle in (0, 2.1))
    assert other.surface == pytest.approx(one.surface, rel=0.01)
    assert other.normal.to_numpy() == pytest.approx(one.normal.to_numpy(), abs=1e-6)
    # Moments about the foot of A, and forces along x: the wall is on the feed's right.
    assert one.normal.iloc[1, 1] == pytest.approx((2000 * 30 + 100 * 55 - 30 * 40 + 30 * 20) / 70)


def test_open_steps_are_chosen_and_judged():
    settled = settled_simulator(simulator(plate(0)).spec, Space({}))
    found = settled.assess(settled.solve({}))
    assert found.step_error.relative < 0.02
    assert found.profile["along_mm"].to_numpy() == pytest.approx(np.linspace(0, 30, len(found.profile)))
    assert found.profile["error_um"][0] > 0  # the wall gives way, so too much is left


@needs_calculix
def test_a_link_on_two_pins_is_milled_round_its_outline(tmp_path):
    pin = {"diameter": 8, "length": 4, "clearance": 0}
    rests = {"A1": [14, -5], "A2": [14, 5], "A3": [46, 0]}
    study = {
        "kind": "fixture",
        "part": {
            "outline": [[0, -12], [60, -12, 12], [60, 12], [0, 12, 12]],
            "holes": [{"centre": [x, 0], "diameter": 8} for x in (0, 60)],
            "thickness": 8,
            "youngs_modulus": 70000,
            "poisson_ratio": 0.3,
        },
        "mesh": {"size": 12},
        "locators": [
            *({"name": name, "at": [*at, 0], "diameter": 5} for name, at in rests.items()),
            {"name": "round", "kind": "pin", "centre": [0, 0, 4], **pin},
            {"name": "diamond", "kind": "diamond pin", "centre": [60, 0, 4], "angle": 90, **pin},
        ],
        "clamps": [{"name": f"S{x}", "at": [x, 0, 8], "size": [6, 8], "force": 1500} for x in (18, 42)],
        "cuts": [{"along": "outline", "diameter": 10, "steps": 12, "force": [40, 80, -10]}],
    }
    solution = solved(study)
    assert solution.holds and len(solution.surface) == 14
    for front in fronts(solution.layout.model):
        arms = front.points[:, :2] - np.column_stack([front.points[:, 0].clip(0, 60), np.zeros(5)])
        assert arms / 12 == pytest.approx(np.tile(front.across[:2], (5, 1)), abs=0.02)
    theirs = run_calculix(solution.layout, tmp_path)[0].responses
    assert theirs["surface_error_um"] == pytest.approx(solution.responses["surface_error_um"], rel=1e-4)


@pytest.mark.parametrize("gap", [0.1, 0.16])
def test_a_pass_that_leaves_some_stock_on_the_wall_loads_all_of_it(gap):
    touching = solved(walled(finishing=True)).surface
    try:
        clear = solved(walled(finishing=True, path=[[6, 34 + gap], [54, 34 + gap]], wall="left")).surface
    except InputError as error:
        assert gap > 0.1 and "touches no wall" in str(error)
    else:
        assert clear == pytest.approx(touching)


@pytest.mark.parametrize(
    ("y", "z", "message"),
    [(45, 16, "touches no wall"), (44.3, 19, "touches no wall"), (41, 16, "3 mm inside the part")],
)
def test_a_finishing_pass_in_the_air_or_in_the_part_is_refused(y, z, message):
    cut = {"path": [[6, y, z], [54, y, z]], "diameter": 8, "steps": 4, "force": FORCE, "finishing": True}
    with pytest.raises(InputError, match=message):
        solved(solid(cut=cut, **LOW))
