"""The user's own solid mesh, from real gmsh and from decks."""

import gmsh
import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from surrofem.core.errors import InputError
from surrofem.fem.mesh.mesh_file import read_mesh
from surrofem.fem.mesh.solid_cells import touching
from tests.fem.solids import CUT, PADS, SOLID_ELEMENTS, answers, box_mesh, deck, on, solid, solved
from tests.fem.studies import block, simulator
from tests.fem.test_mesh_files import FORMATS, NODES, QUADS


def mesh_of(study):
    return simulator(study).solver({}).model.mesh


def save(folder, hexahedra, order, incomplete=True):
    """The block with a bore, and with its surface elements, in every format."""
    gmsh.initialize(interruptible=False)
    try:
        occ, settings = gmsh.model.occ, {"MeshSizeMax": 20, "MinimumCirclePoints": 8, "RecombineAll": hexahedra}
        settings |= {"ElementOrder": order, "SecondOrderIncomplete": incomplete, "RecombinationAlgorithm": 3}
        gmsh.option.setNumber("General.Terminal", 0)
        for name, value in settings.items():
            gmsh.option.setNumber(f"Mesh.{name}", value)
        face, _ = occ.cut([(2, occ.addRectangle(0, 0, 0, 60, 40))], [(2, occ.addDisk(39, 20, 0, 7, 7))])
        occ.extrude(face, 0, 0, 20, *([[1], [], True] if hexahedra else []))
        occ.synchronize()
        gmsh.model.mesh.generate(3)
        for name, (version, binary) in FORMATS.items():
            gmsh.option.setNumber("Mesh.MshFileVersion", version)
            gmsh.option.setNumber("Mesh.Binary", binary)
            gmsh.write(str(folder / name))
    finally:
        gmsh.finalize()
    return [folder / name for name in FORMATS]


@pytest.mark.parametrize(("hexahedra", "order", "incomplete"), [(0, 1, 1), (0, 2, 1), (1, 1, 1), (1, 2, 1), (1, 2, 0)])
def test_every_format_of_a_gmsh_solid_gives_the_same_part(tmp_path, hexahedra, order, incomplete):
    paths = save(tmp_path, hexahedra, order, incomplete)
    first, *others = (mesh_of(on(path, cut=None)) for path in paths)
    assert first.cells.shape[1] == (20 if hexahedra else 10)
    assert first.volumes.sum() == pytest.approx(20 * (2400 - 49 * np.pi), rel=2e-4 if order == 2 else 1e-2)
    for other in others:
        np.testing.assert_allclose(other.nodes[other.cells], first.nodes[first.cells], atol=1e-9)
    grid = solved(solid(cut=None)).reactions
    np.testing.assert_allclose(solved(on(paths[2], cut=None)).reactions, grid, rtol=1e-6)


@pytest.mark.parametrize("element", SOLID_ELEMENTS)
@pytest.mark.parametrize("first_order", [False, True])
def test_a_deck_with_cells_of_either_hand_equals_the_grid(tmp_path, element, first_order):
    mesh = mesh_of(solid(element))
    cells = mesh.cells[:, : mesh.element.corners if first_order else None].copy()
    places = mesh.element.places[: cells.shape[1]]
    cells[::3] = cells[::3][:, np.abs(places[:, None, ::-1] - places).sum(axis=2).argmin(axis=1)]
    (tmp_path / "a.inp").write_text(deck(mesh.nodes, cells) + "*ELEMENT, TYPE=S3\n9001, 1, 2, 3\n")
    np.testing.assert_allclose(answers(on(tmp_path / "a.inp")), answers(solid(element)), rtol=1e-7)


def test_cutting_data_without_a_depth_take_the_height_of_the_mesh(tmp_path):
    cutter = {"diameter": 10, "teeth": 2, "feed_per_tooth": 0.02, "milling": "up", "kt": 700, "kr": 200, "angles": 4}
    changes = {"cut": {"front": CUT["front"], "feed": [20, 0], "steps": 2, "cutter": cutter}}
    changes |= {"side": PADS["side"] | {"at": [5, 40, 5]}, "A2": PADS["A2"] | {"at": [8, 25, 0]}}
    mesh = mesh_of(solid(**changes))
    (tmp_path / "a.inp").write_text(deck(mesh.nodes, mesh.cells, "C3D20R"))
    np.testing.assert_allclose(answers(on(tmp_path / "a.inp", **changes)), answers(solid(**changes)), rtol=1e-7)


@pytest.mark.parametrize("element", SOLID_ELEMENTS)
def test_a_mesh_and_its_fixture_may_be_turned_about_any_axis(tmp_path, element):
    mesh, results = mesh_of(solid(element)), []
    for turn in (Rotation.identity(), Rotation.from_rotvec([0.7, -1.1, 0.4])):
        (tmp_path / "a.inp").write_text(deck(turn.apply(mesh.nodes.copy()) + 300, mesh.cells))
        pads = {
            name: {"at": (turn.apply(pad["at"]) + 300).tolist(), "diameter": 7}
            | ({"force": pad["force"]} if "force" in pad else {"stiffness": 500, "friction": 0.1})
            for name, pad in PADS.items()
        }
        results.append(solved(on(tmp_path / "a.inp", cut=None, **pads)))
    assert results[0].movement.any()
    np.testing.assert_allclose(results[1].normal, results[0].normal, rtol=1e-5)
    np.testing.assert_allclose(
        results[1].displacements[0],
        turn.apply(results[0].displacements[0]),
        atol=1e-5 * np.abs(results[0].displacements).max(),
    )


@pytest.mark.parametrize("element", SOLID_ELEMENTS)
@pytest.mark.parametrize("times", [2, 3])
def test_refining_keeps_the_shape_and_leaves_no_seam(tmp_path, element, times):
    _, mesh = box_mesh(element, (2, 2, 1), lambda x, y, z: (40 * x + 5 * y * y, 30 * y + 4 * z * z, 20 * z))
    order = np.random.default_rng(0).permutation(len(mesh.nodes))
    (tmp_path / "a.inp").write_text(deck(mesh.nodes[order], order.argsort()[mesh.cells]))
    fine = read_mesh(tmp_path / "a.inp").mesh(times)
    assert len(fine.cells) == len(mesh.cells) * times**3
    assert len(fine.boundary) == len(mesh.boundary) * times**2
    assert np.linalg.det(fine.jacobians(fine.element.places)).min() > 0
    assert fine.volumes.sum() == pytest.approx(24000, rel=1e-9)
    assert not len(touching(fine))


def joined(*boxes):
    """A deck of first-order boxes, each with its least corner and its sides, which share the corners that coincide."""
    cube = box_mesh("hex20", (1, 1, 1))[0]
    corners = np.vstack([np.add(low, cube.nodes[cube.cells[0, :8]] * sides) for low, sides in boxes])
    nodes, cells = np.unique(corners, axis=0, return_inverse=True)
    return deck(nodes, cells.reshape(-1, 8))


ONE = joined(((0, 0, 0), (60, 40, 20)))
BAD_DECKS = {
    "without sharing their nodes": joined(((0, 0, 0), (30, 40, 20)), *(((30, y, 0), (30, 20, 20)) for y in (0, 20))),
    "touch or overlap near": joined(((0, 0, 0), (60, 40, 20)), ((10, 10, 10), (20, 20, 20))),
    r"two nodes lie at \(30": joined(((0, 0, 0), (30, 40, 20)), ((30 + 1e-7, 0, 0), (30, 40, 20))),
    "overlaps its neighbour": joined(((0, 0, 0), (60, 40, 20)), ((0, 0, 0), (30, 40, 20))),
    "in 2 pieces": joined(((0, 0, 0), (20, 40, 20)), ((30, 0, 0), (30, 40, 20))),
    "inverted, collapsed": ONE.replace("8,60.0,40.0,20.0", "8,10.0,10.0,5.0"),
    "hexahedron and tetra elements": ONE + "*ELEMENT, TYPE=C3D4\n2, 1, 2, 3, 5\n",
    "hexahedron and wedge elements": ONE + "*ELEMENT, TYPE=C3D6\n2, 1, 2, 3, 5, 6, 7\n",
    "is a plane mesh, but the pads": NODES + QUADS,
    "needs faces that make up every step's front exactly, from the part's highest point": ONE,
}


@pytest.mark.parametrize(("message", "text"), BAD_DECKS.items(), ids=BAD_DECKS)
def test_a_solid_that_cannot_be_used_rightly_is_refused(tmp_path, message, text):
    (tmp_path / "a.inp").write_text(text)
    with pytest.raises(InputError, match=message):
        answers(on(tmp_path / "a.inp"))


def test_keys_that_contradict_a_solid_mesh_are_refused(tmp_path):
    (path := tmp_path / "a.inp").write_text(ONE)
    for bad, message in [
        (on(path, {"element": "tet10"}), "are hex20, not tet10"),
        (on(path, {"refine": 500}), "unknowns or more.*use fewer cells"),
        (solid(part={"outline": None, "thickness": 25}, mesh={"file": str(path)}), "the mesh is 20 mm high"),
        (block(mesh={"file": str(path)}), "has 3D elements, so each pad needs a point"),
    ]:
        with pytest.raises(InputError, match=message):
            answers(bad)
