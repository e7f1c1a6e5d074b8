"""The user's own mesh, as real gmsh writes it and as decks are typed."""

import pickle
import re

import gmsh
import numpy as np
import pandas as pd
import pytest

from surrofem.core.errors import InputError
from surrofem.core.schema import parse
from surrofem.fem.mesh.mesh_file import read_mesh
from surrofem.fem.simulator import FixtureSimulator
from surrofem.fem.spec.fixture import FixtureSpec
from tests.fem.studies import block
from tests.fem.test_outlines import ANSWERS, answers, mesh_of, study, turned

FORMATS = {"t22.msh": (2.2, 0), "b22.msh": (2.2, 1), "t41.msh": (4.1, 0), "b41.msh": (4.1, 1), "deck.inp": (4.1, 0)}


def save(folder, element="tri6", groups=False, everything=False, change=None, dimension=2, **options):
    """The chamfered block with its bore and the two steps of its cut, in every format."""
    gmsh.initialize(interruptible=False)
    try:
        quads, occ = element.startswith("quad"), gmsh.model.occ
        settings = {"MeshSizeMax": 8 if quads else 4, "SaveAll": everything, "SubdivisionAlgorithm": quads}
        settings |= {"ElementOrder": 1 + (int(element[-1]) > 4), "SecondOrderIncomplete": element != "quad9"}
        gmsh.option.setNumber("General.Terminal", 0)
        for name, value in (settings | {"MinimumCirclePoints": 16} | options).items():
            gmsh.option.setNumber(f"Mesh.{name}", value)
        corners = [occ.addPoint(x, y, 0) for x, y in [(0, 0), (0, 30), (10, 40), (100, 40), (100, 0)]]
        face = occ.addPlaneSurface([occ.addCurveLoop([occ.addLine(corners[n - 1], corners[n]) for n in range(5)])])
        part, _ = occ.cut([(2, face)], [(2, occ.addDisk(45, 18, 0, 6, 6))])
        faces, _ = occ.fragment(part, [(2, occ.addRectangle(x, 30, 0, 20, 10)) for x in (60, 80)])
        if change:
            change(occ, faces)
        occ.addPoint(500, 500, 7)  # a node that no cell uses
        occ.synchronize()
        if groups:
            gmsh.model.addPhysicalGroup(2, [tag for _, tag in faces], name="whole part")
            gmsh.model.addPhysicalGroup(2, [faces[0][1]], name="again")
            gmsh.model.addPhysicalGroup(1, [gmsh.model.getEntities(1)[0][1]], name="edge")
        gmsh.model.mesh.generate(dimension)
        gmsh.model.mesh.reverse(faces[:1])
        for name, (version, binary) in FORMATS.items():
            gmsh.option.setNumber("Mesh.MshFileVersion", version)
            gmsh.option.setNumber("Mesh.Binary", binary)
            gmsh.write(str(folder / name))
    finally:
        gmsh.finalize()
    return [folder / name for name in FORMATS]


def on(path, **mesh):
    own = block(mesh={"file": str(path)} | mesh)
    del own["part"]["outline"]
    return own


@pytest.fixture(scope="module")
def converged():
    return answers(study(size=1.5))


@pytest.mark.parametrize(("groups", "everything"), [(False, False), (True, False), (True, True)])
@pytest.mark.parametrize("element", ["tri3", "tri6", "quad4", "quad8", "quad9"])
def test_every_format_gives_the_same_answer(tmp_path, capfd, converged, element, groups, everything):
    first, *others = (answers(on(path)) for path in save(tmp_path, element, groups, everything))
    np.testing.assert_allclose(others, [first] * 4, rtol=1e-9)
    np.testing.assert_allclose(first, converged, rtol=0.02 if int(element[-1]) > 4 else 0.12)
    assert capfd.readouterr() == ("", "")


@pytest.mark.parametrize("element", ["tri3", "tri6", "quad4", "quad8"])
def test_refining_keeps_the_shape_and_nears_the_answer(tmp_path, converged, element):
    path = save(tmp_path, element)[3]
    coarse, fine = mesh_of(on(path)), mesh_of(on(path, refine=3))
    assert (len(fine.cells), len(fine.boundary)) == (9 * len(coarse.cells), 3 * len(coarse.boundary))
    assert fine.volumes.sum() == pytest.approx(coarse.volumes.sum(), rel=1e-12)
    before, after = (abs(answers(on(path, refine=times))[0] - converged[0]) for times in (1, 2))
    assert after < before


@pytest.mark.parametrize("digits", [".6g", ".3f", ".2f"])
def test_a_slanted_mesh_saved_with_few_digits(tmp_path, digits):
    deck = save(tmp_path)[-1]
    exact = answers(on(deck))

    def rewrite(found):
        x, y = turned({"centre": [float(found[2]), float(found[3])]}, 30, (300, 0))["centre"]
        return f"{found[1]}, {x:{digits}}, {y:{digits}}"

    deck.write_text(re.sub(r"(?m)^(\d+), (\S+), (\S+), 0$", rewrite, deck.read_text(encoding="utf-8")))
    np.testing.assert_allclose(answers(turned(on(deck), 30, (300, 0))), exact, rtol=3e-3)


def test_the_study_holds_the_mesh_and_not_its_path(tmp_path):
    def load(name):
        return FixtureSimulator(parse(FixtureSpec, on(name), "simulator", folder=tmp_path))

    path = save(tmp_path)[0]
    first, exact = load(path.name), answers(on(path))
    path.rename(tmp_path / "other.MSH")
    assert load("other.MSH").fingerprint == first.fingerprint
    sent = pickle.loads(pickle.dumps(first))
    assert sent.fingerprint == first.fingerprint
    np.testing.assert_allclose(sent.simulate(pd.DataFrame({"unused": [0]})).table[ANSWERS].iloc[0], exact)
    save(tmp_path, MeshSizeMax=5)
    assert load(path.name).fingerprint != first.fingerprint


NODES = "*NODE\n1, 0, 0\n2, 60, 0\n3, 100, 0\n4, 0, 40\n5, 60, 40\n6, 100, 40\n"
QUADS = "*ELEMENT, TYPE=CPS4\n1, 1, 2, 5, 4\n2, 2, 3, 6, 5\n"
SHIFTED = "*NODE\n1, 1000, 0\n2, 1060, 0\n3, 1100, 0\n4, 1000, 40\n5, 1060, 40\n6, 1100, 40\n"
TYPED = {
    "second block": NODES.replace("4, 0, 40", "*Node, nset=top\n** note\n\n4, 0, 40") + QUADS,
    "elements first": QUADS.replace("2, 2,", "*element,type=cpe4r\n2, 2,") + NODES,
    "windows": "\ufeff*Heading\r\nW\xe4rme, 1\r\n" + (NODES + QUADS).replace("\n", " \r\n"),
    "numbers": NODES.replace("60, 0", "6.D1,, 0.").replace("1, 0, 0", "901,0,0,") + QUADS.replace("1, 1,", "7, 901,"),
    "continued": NODES + QUADS.replace("T, T", "T,\nT").replace("2, 5", "2,\n5"),
    "included": '*INCLUDE, INPUT="Sub dir/nodes.inp"\n*ELEMENT, TYPE=S4R, INPUT=quads.txt\n',
    "others": NODES + "9, 5, 5, 5\n" + QUADS + "*ELEMENT, TYPE=T3D2\n3, 1, 9\n*STEP\n*NODE PRINT, NSET=A\nU\n",
    "moved instance": f"*Part, name=P\n{SHIFTED}{QUADS}*End Part\n*Instance, part=p\n-1000., 0., 0.\n*End Instance\n",
    "mesh in the instance": f"*Part, name=P\n*End Part\n*Instance, part=P\n-1000,0\n{SHIFTED}{QUADS}*End Instance\n",
    "a rigid tool": f"*Part, name=T\n{NODES}{QUADS.replace('CPS4', 'R3D4')}*End Part\n*Part, name=P\n{NODES}{QUADS}",
    "cards that move nothing": "*System\n*NMAP\n*SYSTEM\n0,0,0, 1,0,0\n0,1,0\n" + NODES + "*System\n" + QUADS,
    "a moved system": "*System\n-1000, 0, 0\n" + SHIFTED + QUADS,
    "assembly": f"*Part, name=P\n{NODES}{QUADS}*End Part\n*Assembly\n*Instance, part=P\n*End Instance\n*Node\n1, 9, 9",
}


@pytest.mark.parametrize("text", TYPED.values(), ids=TYPED)
def test_a_deck_as_it_is_really_typed(tmp_path, text):
    (tmp_path / "Sub dir").mkdir()
    files = {"Sub dir/nodes.inp": NODES, "quads.txt": QUADS.partition("\n")[2], "a.inp": NODES + QUADS, "b.inp": text}
    for name, content in files.items():
        (tmp_path / name).write_bytes(content.encode())
    clean, typed = (read_mesh(tmp_path / name) for name in ("a.inp", "b.inp"))
    assert typed == clean
    assert clean.cells.points.tolist()[1] == [[60, 0], [100, 0], [100, 40], [60, 40]]


FOLDED = "*ELEMENT, TYPE=CPS3\n1, 1, 2, 4\n2, 2, 4, 7\n*NODE\n7, 5, 5\n"
HANGING = "7, 60, 20\n8, 100, 20\n*ELEMENT, TYPE=CPS4\n1, 1, 2, 5, 4\n2, 2, 3, 8, 7\n3, 7, 8, 6, 5\n"
BAD_DECKS = {
    "no triangles or quads": NODES,
    "mixes elements of first and second order": NODES + QUADS + "*ELEMENT, TYPE=CPS6\n3, 1, 2, 4, 3, 5, 6\n",
    "element 1 has 4 nodes, and its type has 8": NODES + QUADS.replace("CPS4", "C3D8"),
    "'U1' is not known": NODES + QUADS.replace("CPS4", "U1"),
    "not flat": NODES.replace("6, 100, 40", "6, 100, 40, 2") + QUADS,
    "not finite": NODES.replace("6, 100, 40", "6, inf, 40") + QUADS,
    "line 3: expected numbers": NODES.replace("2, 60, 0", "2 60 0") + QUADS,
    "uses node 66": NODES + QUADS.replace("6", "66"),
    "node 2 is defined twice": NODES + "2, 61, 0\n" + QUADS,
    "has 3 nodes": NODES + QUADS.replace(", 4\n", "\n"),
    "inverted, collapsed or not convex": NODES + QUADS.replace("6, 5", "5, 6"),
    "collapsed": NODES + QUADS.replace("3, 6, 5", "3, 3, 5"),
    "overlaps its neighbour": NODES + FOLDED,
    r"two nodes lie at \(60, 40\)": NODES + "7, 60, 40\n" + QUADS.replace("6, 5", "6, 7"),
    r"near \(60, 20\) without sharing": NODES + HANGING,
    "'gone.inp' does not exist": "*INCLUDE, INPUT=gone.inp\n",
    "lines loop": "*INCLUDE, INPUT=part.inp\n",
    r"\*NGEN makes": NODES + "*NGEN\n1, 3\n" + QUADS,
    "neither rectangular nor cylindrical": NODES.replace("*NODE", "*NODE, SYSTEM=S") + QUADS,
    r"2 meshed bodies \(A, B\)": f"*PART, NAME=A\n{NODES}{QUADS}*END PART\n*PART, NAME=B\n{NODES}{QUADS}",
    "part 'Q', which is not defined": f"*PART, NAME=P\n{NODES}{QUADS}*END PART\n*INSTANCE, PART=Q\n",
}


@pytest.mark.parametrize(("message", "text"), BAD_DECKS.items(), ids=BAD_DECKS)
def test_a_deck_that_cannot_be_read_rightly_is_refused(tmp_path, message, text):
    (tmp_path / "part.inp").write_text(text)
    with pytest.raises(InputError, match=rf"^simulator\.mesh: part\.inp: .*({message})"):
        answers(on(tmp_path / "part.inp"))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"change": lambda occ, faces: occ.extrude(faces[1:], 0, 0, 5), "dimension": 3}, "3D elements"),
        ({"change": lambda occ, faces: occ.rotate(faces, 0, 0, 0, 1, 0, 0, 1)}, "not flat"),
        ({"change": lambda occ, faces: occ.addRectangle(100, 0, 0, 9, 9)}, "two nodes lie at"),
        ({"dimension": 1}, "no triangles or quads"),
    ],
)
def test_a_gmsh_mesh_that_is_no_plane_part_is_refused(tmp_path, options, message):
    for path in save(tmp_path, **options):
        with pytest.raises(InputError, match=message):
            answers(on(path))


def test_damaged_and_misnamed_files_are_refused(tmp_path):
    for path in save(tmp_path)[:4]:
        whole = path.read_bytes()
        middle = whole.index(b"$EndElements") - 900
        for damaged in (b"", whole[:middle], whole[:middle] + whole[middle + 500 :], b"(0 fluent)"):
            path.write_bytes(damaged)
            with pytest.raises(InputError, match=path.name):
                answers(on(path))
    for name, message in {
        "gone.msh": "no such file",
        "part.step": "is no mesh",
        "part.obj": "must be a gmsh file",
    }.items():
        with pytest.raises(InputError, match=message):
            answers(on(tmp_path / name))


def test_keys_that_contradict_the_file_are_refused(tmp_path):
    path = save(tmp_path)[0]
    for bad, message in [
        (on(path, element="quad8"), "are tri6, not quad8"),
        (on(path, size=3), "takes no size"),
        (block(mesh={"file": str(path)}), "leave out outline"),
        (on(path) | {"mesh": {}}, "outline: this is required"),
    ]:
        with pytest.raises(InputError, match=message):
            answers(bad)


@pytest.mark.parametrize(
    "text",
    [  # each turns (x, y) into (-y, x), and then moves it by (100, 0)
        "*Part, name=P\n{nodes}{quads}*End Part\n*Instance, part=P\n100, 0, 0\n100, 0, 0, 100, 0, 1, 90\n",
        "*System\n100, 0, 0, 100, 5, 0\n{nodes}{quads}",
        "*System\n100, 0, 0, 100, 5, 0\n90, 3, 0\n{nodes}{quads}",
    ],
)
def test_a_turned_deck_is_read_where_the_assembly_has_it(tmp_path, text):
    nodes = "*NODE\n1, 0, 100\n2, 0, 40\n3, 0, 0\n4, 40, 100\n5, 40, 40\n6, 40, 0\n"
    (tmp_path / "a.inp").write_text(text.format(nodes=nodes, quads=QUADS))
    points = read_mesh(tmp_path / "a.inp").cells.points
    np.testing.assert_allclose(points[1], [[60, 0], [100, 0], [100, 40], [60, 40]], atol=1e-12)


@pytest.mark.parametrize(
    "triangles", ["CPS3\n2, 2, 3, 6\n3, 2, 6, 5\n", "CPS4\n2, 2, 3, 6, 6\n3, 2, 6, 5, 5\n"], ids=["plain", "collapsed"]
)
def test_quads_mixed_with_triangles_give_the_reactions_of_statics(tmp_path, triangles):
    (tmp_path / "a.inp").write_text(f"{NODES}*ELEMENT, TYPE=CPS4R\n1, 1, 2, 5, 4\n*ELEMENT, TYPE={triangles}")
    own = on(tmp_path / "a.inp") | {"cuts": []}
    reactions = FixtureSimulator(parse(FixtureSpec, own)).solve({}).reactions.iloc[0]
    right = (500 * 15 + 300 * (20 - 15)) / 70
    np.testing.assert_allclose(reactions, [500 - right, right, 300], rtol=1e-9)


@pytest.mark.parametrize("element", ["tri3", "tri6"])
def test_a_recombined_gmsh_mesh_keeps_its_shape(tmp_path, converged, element):
    path = save(tmp_path, element, RecombineAll=1, RecombinationAlgorithm=0)[2]
    assert mesh_of(on(path)).volumes.sum() == pytest.approx(3950 - 36 * np.pi, rel=1e-5 if element == "tri6" else 1e-3)
    np.testing.assert_allclose(answers(on(path)), converged, rtol=0.02 if element == "tri6" else 0.06)
