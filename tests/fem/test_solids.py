"""Fixtures of solid parts: pads, pockets, cuts and their loads, and what is refused."""

import re
from types import SimpleNamespace

import meshio
import numpy as np
import pandas as pd
import psutil
import pytest

from surrofem.core.errors import InputError
from surrofem.fem.mesh.cells import most_unknowns
from surrofem.fem.vtu import write_vtu_series
from tests.fem.solids import CUT, PADS, SOLID_ELEMENTS, answers, solid, solved
from tests.fem.studies import RESPONSES, SOURCES, responses, simulator
from tests.fem.test_calculix import assert_agrees, needs_calculix

both_elements = pytest.mark.parametrize("element", SOLID_ELEMENTS)
PATH = {key: value for key, value in CUT.items() if key != "force"}
CUTTER = {"diameter": 10, "teeth": 3, "feed_per_tooth": 0.02, "milling": "up", "kt": 700, "kr": 200}
OPEN_POCKET = {"outline": [[40, -5], [55, -5], [55, 20], [40, 20]], "floor": 14}


def model_of(study):
    return simulator(study).solver({}).model


def rough(element, **changes):
    """On four rests with friction. The clamps are light enough for pads to open and slide."""
    rests = {name: PADS[name] | {"stiffness": 500, "friction": 0.1, "shear_stiffness": 300} for name in ("A1", "A2")}
    rests["A3"] = PADS["A3"] | {"friction": 0.1}
    rests["D"] = {"at": [52, 34, 0], "diameter": 6, "stiffness": 400}
    strap = PADS["top"] | {"at": [24, 16, 20], "stiffness": 30, "friction": 0.1, "shear_stiffness": 20}
    return solid(element, CUT | {"force": [-40, -60, 150]}, **rests | {"top": strap} | changes)


@needs_calculix
@both_elements
def test_calculix_agrees(element, tmp_path):
    study = solid(element, CUT | {"torque": 300}, part={"pockets": [OPEN_POCKET]})
    assert_agrees(simulator(study), {}, tmp_path)


@needs_calculix
@both_elements
def test_calculix_agrees_where_pads_open_and_slide(element, tmp_path):
    ours = solved(rough(element))
    assert ours.holds
    assert (ours.gaps.to_numpy() > 0).any()
    assert np.abs(ours.slides.to_numpy()).max() > 0
    theirs = assert_agrees(simulator(rough(element)), {}, tmp_path)
    assert (np.abs(theirs.shear) <= 0.1 * theirs.normal + 1e-2).all()


@both_elements
def test_both_sources_agree_for_round_pads_that_move_across_cells(element):
    study = rough(element, A2={"at": ["x", "y", 0], "diameter": "d"}, B1={"at": ["x", 0, "d"], "size": ["d", 4]})
    points = pd.DataFrame(np.random.default_rng(0).uniform([8, 24, 4], [26, 34, 9], (8, 3)), columns=[*"xyd"])
    first, second = (simulator(study, influence=source).simulate(points).table for source in SOURCES)
    assert set(first.status) == {"ok"}
    np.testing.assert_allclose(first[RESPONSES], second[RESPONSES], rtol=1e-6)


@both_elements
@pytest.mark.parametrize(("pad", "variances"), [({"diameter": 12}, [9, 9]), ({"size": [18, 6]}, [27, 3])])
def test_a_pad_across_cell_borders_has_the_moments_of_its_shape(element, pad, variances):
    layout = simulator(solid(element, A2={"at": [21.3, 28.9, 0], **pad})).layout({})
    loads = layout.model.pad_loads(layout.loading)[0].toarray()[:, 1].reshape(-1, 3)
    arms = layout.model.mesh.nodes - [21.3, 28.9, 0]
    np.testing.assert_allclose(loads.sum(axis=0), [0, 0, 1], atol=1e-12)
    np.testing.assert_allclose(loads[:, 2] @ arms, 0, atol=1e-10)
    np.testing.assert_allclose(loads[:, 2] @ arms[:, :2] ** 2, variances, rtol=1e-4)


@both_elements
def test_turning_the_part_and_its_fixture_changes_nothing(element):
    def turned(angle):
        def point(place):
            plan = complex(*place[:2]) * np.exp(1j * angle)
            return [float(plan.real), float(plan.imag), *place[2:]]

        pads = {name: pad | {"at": point(pad["at"])} for name, pad in PADS.items()}
        for name in ("A1", "A3"):  # on the underside, a rectangle's sides would stay along x and y
            pads[name] = {"at": pads[name]["at"], "diameter": 8}
        cut = CUT | {"front": [*map(point, CUT["front"])], "feed": point(CUT["feed"]), "force": point(CUT["force"])}
        outline = [*map(point, [[0, 0], [60, 0], [60, 32], [52, 40], [0, 40]])]
        return solid(element, cut, part={"outline": outline}, **pads)

    np.testing.assert_allclose(answers(turned(2.1)), answers(turned(0)), rtol=1e-5)


@both_elements
@pytest.mark.parametrize(
    ("pockets", "removed"),
    [
        ([OPEN_POCKET], 15 * 20 * 6),
        ([{"centre": [45, 15], "diameter": 14, "floor": 5}], 49 * np.pi * 15),
        ([{"centre": [60, 40], "diameter": 16, "floor": 0}], 16 * np.pi * 20),
        ([{"outline": [[40, 8], [50, 8, 4], [50, 16], [40, 16, 4]], "floor": 12}], (80 + 16 * np.pi) * 8),
        ([OPEN_POCKET, {"outline": [[45, 10], [50, 10], [50, 25], [45, 25]], "floor": 4}], 1800 + 500 + 400),
    ],
)
def test_pockets_and_a_cut_of_partial_depth_remove_their_volumes(element, pockets, removed):
    model = model_of(solid(element, CUT | {"depth": 7}, part={"pockets": pockets}))
    assert 48000 - model.mesh.volumes.sum() == pytest.approx(removed, rel=1e-3)
    assert model.mesh.volumes[~model.machining.uncut].sum() == pytest.approx(20 * 10 * 7)
    assert np.linalg.det(model.mesh.jacobians(model.mesh.element.rule[0])).min() > 0
    surface = model.mesh.nodes[model.states[1].front.surface_nodes]
    np.testing.assert_allclose(surface[[0, -1]], [[20, 30, 20], [20, 30, 13]], atol=1e-9)


@both_elements
def test_a_cut_that_runs_out_keeps_its_resultants_and_converges(element):
    cut = CUT | {"front": [[40, 30], [40, 40]], "feed": [20, 0]}
    coarse, fine = (solved(solid(element, cut | {"steps": steps})) for steps in (4, 8))
    for state in fine.layout.model.states[1:]:
        front, middle = state.front, [*state.front.ends.mean(axis=0), 15]
        np.testing.assert_allclose(front.loads.sum(axis=1), np.eye(4, 3), atol=1e-9)
        moments = np.cross(fine.layout.model.mesh.nodes[front.nodes] - middle, front.loads).sum(axis=1)
        np.testing.assert_allclose(moments, np.eye(4, 3, -1) * [0, 0, 1], atol=1e-8)
    assert fine.responses == pytest.approx(coarse.responses, abs=0.02 * fine.responses["max_deformation_um"])


def test_the_axial_force_of_cutting_data_has_its_closed_form():
    """In a slot the mean is teeth x depth x (ka x feed / pi + kae / 2), and it unloads the rests by as much."""
    cutter = CUTTER | {"ka": 150, "kae": 4, "angles": 200}
    solution = solved(solid(cut=PATH | {"steps": 1, "cutter": cutter}, side=PADS["side"] | {"at": [5, 40, 5]}))
    lifted = 1500 - solution.reactions[["A1", "A2", "A3"]].sum(axis=1)
    assert lifted.iloc[1:].mean() == pytest.approx(3 * 10 * (150 * 0.02 / np.pi + 4 / 2), rel=1e-3)


@pytest.mark.parametrize("depth", [{"depth": 10}, {}])
def test_a_table_of_forces_has_a_column_along_z(tmp_path, depth):
    (tmp_path / "f.csv").write_text("Fz (kN),Fx,Fy\n0.02,-40,60\n-0.05,-40,60\n")
    cut = {"front": CUT["front"], "feed": CUT["feed"], "forces": str(tmp_path / "f.csv")} | depth
    reactions = solved(solid(cut=cut, side=PADS["side"] | {"at": [5, 40, 5]})).reactions
    np.testing.assert_allclose(reactions[["A1", "A2", "A3"]].sum(axis=1), [1500, 1480, 1550, 1550])


@both_elements
def test_vtu_files_hold_the_live_cells_and_their_displacements(element, tmp_path):
    solution = solved(solid(element))
    write_vtu_series(solution, tmp_path)
    read, mesh = meshio.read(tmp_path / "state-0002.vtu"), solution.layout.model.mesh
    live = mesh.cells[solution.layout.model.machining.live(1)]
    cells = read.cells_dict[mesh.element.meshio_name]
    assert len(cells) < len(mesh.cells)
    np.testing.assert_allclose(read.points[cells], mesh.nodes[live])
    np.testing.assert_allclose(read.point_data["displacement_um"][cells], solution.displacements[2][live])


ZONE = {"name": "bolt", "outline": [[48, 15], [56, 15], [56, 25], [48, 25]]}
INVALID = {
    "A1 hangs off its face": {"A1": {"at": [3, 9, 0], "size": [8, 6]}},
    "A2 hangs off its face": {"A2": {"at": [12, 37, 0], "diameter": 8}},
    "top hangs off its face": {"part": {"pockets": [{"outline": [[5, 5], [22, 5], [22, 25], [5, 25]], "floor": 9}]}},
    "the point of C lies on no face": {"C": {"at": [5, 20, 8], "size": [8, 6]}},
    "side sits on material that a cut removes": {"side": PADS["side"] | {"at": [30, 40, 8]}},
    "A1 and A2 overlap": {"A2": {"at": [12, 15, 0], "diameter": 8}},
    "the part can move freely": {"C": None},
    "A3 is in the keep-out zone 'bolt'": {"keep_out": [ZONE]},
    "top is in the path of the cutter": {"cut": CUT | {"clearance": 7}},
}


@pytest.mark.parametrize(("reason", "changes"), INVALID.items(), ids=INVALID)
@pytest.mark.parametrize("source", SOURCES)
def test_an_invalid_layout_names_its_cause(reason, changes, source):
    row = responses(solid(**changes, influence=source)).iloc[0]
    assert (row.status, row.holds) == ("invalid", False)
    assert reason in row.reason


BAD_KEYS = {
    "has a size or a diameter, and no edge": {"C": {"at": [0, 20, 8]}},
    "so `at` is a point": {"C": {"at": 20, "diameter": 5}},
    "but C has an edge": {"C": {"at": 20, "width": 5, "edge": [[0, 0], [0, 40]]}},
    "but the element is quad8": {"element": "quad8"},
    "cut 1 lacks a force along z": {"cut": CUT | {"force": [1, 2]}},
    "the diameter of C must be positive": {"C": {"at": [0, 20, 8], "diameter": 0}},
    "the size of C must be positive": {"C": {"at": [0, 20, 8], "size": [4, -1]}},
    "depth: must be positive": {"cut": CUT | {"depth": -1}},
    "axial_depth of cut 1 must be at most the cut's depth": {"cut": PATH | {"cutter": CUTTER | {"axial_depth": 12}}},
    "depth: it is 25, and the part is only 20 mm high": {"cut": CUT | {"depth": 25}},
    "floor: must be from 0 to below": {"part": {"pockets": [OPEN_POCKET | {"floor": 20}]}},
    "lies outside the part": {"part": {"pockets": [{"outline": [[70, 0], [80, 0], [80, 9], [70, 9]], "floor": 5}]}},
    "leave nothing": {"part": {"pockets": [{"outline": [[0, 0], [60, 0], [60, 40], [0, 40]], "floor": 0}]}},
    "thickness is required": {"part": {"thickness": None}},
    "thickness must be positive": {"part": {"thickness": -3}},
    "at most 0.499": {"part": {"poisson_ratio": 0.5}},
    "corner at z = 20": {"mesh": {"size": 20, "z": [0, 10]}},
    "down to z = 10": {"mesh": {"size": 20, "z": [0, 20]}},
    "frees a piece": {"cut": CUT | {"front": [[20, 0], [20, 40]], "depth": 20}},
}


@pytest.mark.parametrize(("message", "changes"), BAD_KEYS.items(), ids=BAD_KEYS)
def test_a_bad_key_is_refused_with_its_cause(message, changes):
    with pytest.raises(InputError, match=message):
        answers(solid(**changes))


@both_elements
@pytest.mark.parametrize("thickness", [0.2, 20])
@pytest.mark.parametrize("size", [1e-9, 0.5])
def test_a_mesh_too_large_is_refused_with_a_size_that_fits(monkeypatch, element, thickness, size):
    monkeypatch.setattr(psutil, "virtual_memory", lambda: SimpleNamespace(total=1e8))
    part = {"thickness": thickness}
    with pytest.raises(InputError, match="unknowns or more") as refusal:
        model_of(solid(cut=None, part=part, mesh={"element": element, "size": size}))
    fitting = float(re.search(r"give size = (\S+) or more", str(refusal.value))[1])
    mesh = model_of(solid(cut=None, part=part, mesh={"element": element, "size": fitting})).mesh
    assert most_unknowns() / 5 < mesh.nodes.size < 1.2 * most_unknowns()
