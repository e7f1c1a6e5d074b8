"""Fields and curves from solvers' own files: real CalculiX against closed forms, and runs that do not match."""

import shutil
import subprocess
from pathlib import Path

import meshio
import numpy as np
import pandas as pd
import pytest

import surrofem
from surrofem.campaign.alignment import common_axis, on_axis
from surrofem.campaign.campaign import Campaign
from surrofem.campaign.external import outputs
from surrofem.campaign.external.outputs import OutputError, read_outputs
from surrofem.campaign.external.spec import CommandSpec, Output
from surrofem.core.fields import FieldLayout

needs_ccx = pytest.mark.skipif(not shutil.which("ccx"), reason="CalculiX is not installed")
CUBE = [(0, 0, 0), (1, 0, 0), (1, 1, 0), (0, 1, 0), (0, 0, 1), (1, 0, 1), (1, 1, 1), (0, 1, 1)]
SOLIDS = {  # corners, and the edges of the midside nodes in the order that VTK and an input deck share
    "C3D20": ("hexahedron20", CUBE, "01 12 23 30 45 56 67 74 04 15 26 37"),
    "C3D15": ("wedge15", [CUBE[i] for i in (0, 1, 3, 4, 5, 7)], "01 12 20 34 45 53 03 14 25"),
    "C3D10": ("tetra10", [CUBE[i] for i in (0, 1, 3, 4)], "01 12 20 03 13 23"),
}
GRADIENT = np.array([[-1, -2, 3], [-4, 5, -6], [7, -8, -9]]) * 1e-3


def read(folder, **wanted):
    return read_outputs(folder, {name: Output(**keys) for name, keys in wanted.items()})


def stretched(folder, element="C3D20", step="*STEP, NLGEOM"):
    """One element, numbered backwards with gaps, whose nodes move by GRADIENT times their place, in four increments."""
    _, corners, edges = SOLIDS[element]
    nodes = np.array([*corners, *(np.add(corners[int(a)], corners[int(b)]) / 2 for a, b in edges.split())])
    numbers = 300 - 7 * np.arange(len(nodes))
    lines = ["*NODE, NSET=ALL", *(f"{n}, {x}, {y}, {z}" for n, (x, y, z) in zip(numbers, nodes, strict=True))]
    lines += [f"*ELEMENT, TYPE={element}, ELSET=E", "1, " + ",\n".join(map(str, numbers))]
    lines += ["*MATERIAL, NAME=M\n*ELASTIC\n1000, 0.3\n*SOLID SECTION, ELSET=E, MATERIAL=M", step]
    lines += ["*STATIC, DIRECT\n0.25, 1\n*BOUNDARY"]
    lines += [f"{numbers[n]}, {i + 1}, {i + 1}, {u:.6f}" for (n, i), u in np.ndenumerate(nodes @ GRADIENT.T)]
    lines += ["*NODE FILE\nU\n*NODE PRINT, NSET=ALL\nU\n*EL PRINT, ELSET=E, TOTALS=ONLY\nEVOL\n*END STEP\n"]
    (folder / "job.inp").write_text("\n".join(lines))
    with (folder / "log.txt").open("w") as log:
        subprocess.run(["ccx", "-i", "job"], cwd=folder, stdout=log, check=False)
    return nodes


@needs_ccx
@pytest.mark.parametrize("element", SOLIDS)
def test_calculix_files_give_the_prescribed_field_on_its_mesh(tmp_path, element):
    nodes = stretched(tmp_path, element)
    found = read(
        tmp_path,
        U={"file": "job.frd", "field": "DISP"},
        each={"file": "job.frd", "field": "disp", "steps": "all"},
        printed={"file": "job.dat", "field": "displacements"},
        x={"file": "job.frd", "field": "DISP", "node": 293, "component": 1, "steps": "all"},
        y={"file": "job.dat", "field": "displacements", "node": 293, "component": 2, "steps": "all", "along": "x"},
        volume={"file": "job.dat", "field": "total volume"},
    )
    np.testing.assert_array_equal(found["U@mesh:nodes"][found[f"U@mesh:cells_{SOLIDS[element][0]}"][0]], nodes)
    exact, times = found["U@mesh:nodes"] @ GRADIENT.T, np.arange(1, 5) / 4
    np.testing.assert_allclose([found["U"], found["printed"]], [exact, exact], atol=1e-8)
    np.testing.assert_allclose(found["each"], times[:, None, None] * exact, atol=1e-7)
    np.testing.assert_allclose(found["each@axis"], times)
    np.testing.assert_allclose([found["y@axis"], found["y"]], np.outer(GRADIENT[:2, 0], times))
    assert found["volume"] == pytest.approx({"C3D20": 1, "C3D15": 1 / 2, "C3D10": 1 / 6}[element], rel=0.01)


@needs_ccx
def test_an_analysis_that_stopped_short_gives_no_field(tmp_path):
    stretched(tmp_path, step="*STEP, NLGEOM, INC=2")
    with pytest.raises(OutputError, match="stopped short"):
        read(tmp_path, U={"file": "job.dat", "field": "displacements"})
    (tmp_path / "log.txt").unlink()
    for keys in ({"file": "job.frd", "field": "DISP"}, {"file": "job.dat", "pattern": r"time +(\S+)", "steps": "all"}):
        with pytest.raises(OutputError, match="stopped short"):
            read(tmp_path, U=keys)


@needs_ccx
def test_a_collapse_gives_no_field_even_without_the_log(tmp_path):
    stretched(tmp_path)
    deck = (tmp_path / "job.inp").read_text().partition("*SOLID")[0] + "*PLASTIC\n1, 0\n"
    deck += "*SOLID SECTION, ELSET=E, MATERIAL=M\n*BOUNDARY\n300, 1, 3\n293, 1, 3\n286, 1, 3\n"
    deck += "*STEP\n*STATIC\n0.01, 1, 0.005\n*CLOAD\n258, 3, 2.\n*NODE FILE\nU\n*END STEP\n"
    (tmp_path / "job.inp").write_text(deck)
    (tmp_path / "log.txt").unlink()
    assert subprocess.run(["ccx", "-i", "job"], cwd=tmp_path, capture_output=True, check=False).returncode
    with pytest.raises(OutputError, match="stopped short"):
        read(tmp_path, U={"file": "job.frd", "field": "DISP"})


@needs_ccx
def test_printed_tables_with_the_same_numbers_tell_their_meshes_apart(tmp_path):
    stretched(tmp_path)
    wanted, frd = {"file": "job.dat", "field": "displacements"}, tmp_path / "job.frd"
    before = read(tmp_path, U=wanted)["U@mesh"][0]
    frd.write_text(frd.read_text().replace(" -2       300       293", " -2       293       300"))
    assert read(tmp_path, U=wanted)["U@mesh"][0] != before


@needs_ccx
def test_the_bracket_exports_its_field_and_curve(cli):
    assert cli("simulate", "calculix-bracket", "--runs", 3, "-o", "out").code == 0
    assert cli("export", "out", "-o", "data.npz").code == 0
    data = np.load("data.npz")
    responses = dict(zip(data["response_names"], data["responses"].T, strict=True))
    np.testing.assert_allclose(data["field_tip"][:, data["axis_tip"] == 1].ravel(), responses["deflection"], 1e-5)
    tip = data["field_U"][:, data["mesh_U_numbers"] == 165, 1].ravel()
    np.testing.assert_allclose(tip, responses["permanent_set"], 1e-5)
    np.testing.assert_allclose(2 * data["field_U_nodes"][:, :, 1].max(axis=1), data["inputs"][:, 0], 1e-5)
    assert data["mesh_U_cells_quad8"].shape == (32, 8)


def test_meshio_files_and_their_series(tmp_path, capsys):
    points = np.array([[0.0, 0, 0], [3, 0, 0], [0, 3, 0], [3, 3, 0]])
    for time in (1, 2):
        mesh = meshio.Mesh(points, {"triangle": [[0, 1, 2], [1, 3, 2]]}, {"T": time * points[:, 0]}, {"e": [[5.0, 6]]})
        mesh.write(tmp_path / f"{time}.vtu")
    sets = '<DataSet timestep="10" file="2.vtu"/><DataSet timestep="9" file="1.vtu"/>'
    (tmp_path / "all.pvd").write_text(f"<VTKFile><Collection>{sets}</Collection></VTKFile>")
    found = read(tmp_path, T={"file": "all.pvd", "field": "T", "steps": "all"}, e={"file": "2.vtu", "field": "e"})
    assert (found["T"][:, 1, 0].tolist(), found["T@axis"].tolist()) == ([3, 6], [9, 10])
    assert (found["e"].tolist(), found["e@mesh:nodes"].tolist()) == ([[5], [6]], [[1, 1, 0], [2, 2, 0]])
    for name in ("bad.vtu", "bad.msh", "bad.pvd", "bad.frd", "bad.dat", "bad.xyz"):
        (tmp_path / name).write_text("nonsense")
        with pytest.raises(OutputError, match=f"cannot be read: {name}"):
            read(tmp_path, T={"file": name, "field": "T"})
    assert not capsys.readouterr().out


def test_columns_and_every_match_once_across_windows(tmp_path, monkeypatch):
    monkeypatch.setattr(outputs, "WINDOW", 64)
    (tmp_path / "log.txt").write_text("".join(f"t {step}\nF {step * step}D0\n" for step in range(200)))
    (tmp_path / "c.csv").write_text("x,force\n0,1.5\n2,2.5\n")
    found = read(
        tmp_path,
        F={"pattern": r"t (\S+)\nF (\S+)", "steps": "all"},
        c={"file": "c.csv", "column": "force", "along": "x"},
        end={"file": "c.csv", "column": "force", "steps": "last"},
    )
    np.testing.assert_array_equal([found["F@axis"], found["F"]], [np.arange(200), np.arange(200) ** 2])
    assert (found["c"].tolist(), found["c@axis"].tolist(), found["end"]) == ([1.5, 2.5], [0, 2], 2.5)


@pytest.mark.parametrize(
    "keys",
    [
        {"field": "DISP"},
        {"file": "a.frd", "field": "DISP", "pattern": "(a)"},
        {"file": "a.frd", "field": "DISP", "set": "TIP"},
        {"pattern": "(a)", "steps": "all", "along": "nothing"},
        {"pattern": "(a)(b)"},
    ],
)
def test_keys_that_do_not_go_together_are_refused(keys):
    with pytest.raises(ValueError, match=r"file|pattern|along"):
        CommandSpec(command=["solver"], outputs={"U": keys})


def test_a_common_axis_keeps_a_shared_kink_and_never_extrapolates():
    random = np.random.default_rng(0)
    axes = [np.sort([*random.uniform(0, 2, random.integers(4, 12)), 1, 2]) for _ in range(20)]
    axis = common_axis(axes)
    assert 1 in axis
    for own in axes:
        np.testing.assert_allclose(on_axis(abs(own - 1)[::-1], own[::-1], axis), abs(axis - 1), atol=1e-12)
        assert np.isnan(on_axis(own, own, np.array([-0.1, 2.1]))).all()


SOLVER = """
import json
given = json.load(open("inputs.json"))
a, cells = given["a"], "0 1 2 3 1 3 2" if given["a"] < 5 else "0 1 3 3 0 3 2"
for step in range(int(a) + 2):
    print("t", step / (int(a) + 1), "F", a * step / (int(a) + 1))
open("r.vtk", "w").write(f'''# vtk DataFile Version 4.2\\nr\\nASCII\\nDATASET UNSTRUCTURED_GRID
POINTS 4 double\\n0 0 0 {a} 0 0 0 1 0 1 1 0\\nCELLS 2 8\\n3 {cells}\\nCELL_TYPES 2\\n5 5
POINT_DATA 4\\nFIELD data 1\\nT 1 4 double\\n0 1 2 {3 * a}\\n''')
"""
STUDY = """
factors = { a = { low = 1, high = 9 } }
responses = { hottest = { max = "T" } }
[simulator]
kind = "command"
command = ["python", "solver.py"]
outputs = { T = { file = "r.vtk", field = "T" }, F = { pattern = 't (\\S+) F (\\S+)', steps = "all" } }
"""


def test_runs_are_put_on_one_axis_and_unlike_meshes_are_never_mixed(cli):
    Path("solver.py").write_text(SOLVER)
    Path("s.toml").write_text(STUDY)
    study = surrofem.load("s.toml")
    with Campaign(study.simulator, study.space, Path("out"), 1) as campaign:
        alike = campaign.evaluate(pd.DataFrame({"a": [1.0, 2.0]}), fields=True)
        np.testing.assert_allclose(alike.fields["F"], np.outer([1, 2], [0, 1 / 3, 1 / 2, 2 / 3, 1]))
        assert alike.fields["T_nodes"][:, 1, 0].tolist() == [1, 2]
        points, saved = pd.DataFrame({"a": [2.0, 6.0]}), FieldLayout.from_arrays(alike.layout.to_arrays())
        mixed = campaign.run([points], {})
        assert list(mixed.field_shapes) == ["F"]
        assert mixed.table()["hottest"].tolist() == [6, 18]
        assert "meshed in 2 different ways, so the field T is left out" in campaign.reuse_notes()[0]
        np.testing.assert_array_equal(campaign.evaluate(points, True, layout=saved).fields["T"][:, 3, 0], [6, np.nan])
        measured = campaign.evaluate(points, True, layout=FieldLayout(axes={"F": np.array([0.9, 0.1, 1.5])}))
        np.testing.assert_allclose(measured.fields["F"], np.outer([2, 6], [0.9, 0.1, np.nan]))


@needs_ccx
@pytest.mark.parametrize(
    ("step", "modes"),
    [
        ("*STEP\n*FREQUENCY\n2\n{out}", [1, 2]),
        ("*STEP\n*BUCKLE\n2\n{load}{out}", [0, 1, 2]),
        ("*STEP\n*STATIC\n{load}{out}*STEP, PERTURBATION\n*FREQUENCY\n2\n{out}*STEP\n*STATIC\n{out}", [0, 1, 2, 0]),
    ],
)
def test_modes_are_counted_and_not_placed_at_their_eigenvalues(tmp_path, step, modes):
    lines = ["*NODE, NSET=ALL", *(f"{n}, {x}, {2 * y}, {9 * z}" for n, (x, y, z) in enumerate(CUBE, 1))]
    lines += ["*ELEMENT, TYPE=C3D8, ELSET=E\n1, 1, 2, 3, 4, 5, 6, 7, 8\n*MATERIAL, NAME=M\n*ELASTIC\n1000, 0.3"]
    lines += ["*DENSITY\n1e-6\n*SOLID SECTION, ELSET=E, MATERIAL=M\n*BOUNDARY", *(f"{n}, 1, 3" for n in range(1, 5))]
    load = "*CLOAD\n" + "".join(f"{n}, 3, -1.\n" for n in range(5, 9))
    lines += [step.format(load=load, out="*NODE FILE\nU\n*NODE PRINT, NSET=ALL\nU\n*END STEP\n")]
    (tmp_path / "job.inp").write_text("\n".join(lines))
    subprocess.run(["ccx", "-i", "job"], cwd=tmp_path, capture_output=True, check=True)
    for keys in ({"file": "job.frd", "field": "DISP"}, {"file": "job.dat", "field": "displacements"}):
        found = read(tmp_path, U=keys | {"steps": "all"}, last=keys)
        assert found["U@modes"].tolist() == modes
        assert found["U@axis"].tolist() == list(range(1, len(modes) + 1))
        assert list(found.get("last@modes", [0])) == modes[-1:]


SHUFFLING = """
import json, random
a, order = json.load(open("inputs.json"))["a"], [0, 1, 2, 3]
random.Random(a).shuffle(order)
places = [(0, 0, 0), (1, 0, 0), (0, 1, 0), (1, 1, 0)]
cells = [[order.index(n) for n in cell] for cell in [(0, 1, 2), (1, 3, 2)]] if ELEMENTS else [[0], [1], [2], [3]]
words = lambda rows: " ".join(str(one) for row in rows for one in row)
open("r.vtk", "w").write(f'''# vtk DataFile Version 4.2\\nr\\nASCII\\nDATASET UNSTRUCTURED_GRID
POINTS 4 double\\n{words(places[n] for n in order)}\\nCELLS {len(cells)} 8\\n{words([len(one), *one] for one in cells)}
CELL_TYPES {len(cells)}\\n{words([5 if ELEMENTS else 1] for one in cells)}
POINT_DATA 4\\nFIELD data 1\\nT 1 4 double\\n{words([a * n] for n in order)}\\n''')
print("t 0 F 0")
"""


@pytest.mark.parametrize("elements", [True, False])
def test_nodes_in_another_order_are_matched_by_place(cli, elements):
    Path("solver.py").write_text(SHUFFLING.replace("ELEMENTS", str(elements)))
    Path("s.toml").write_text(STUDY)
    study = surrofem.load("s.toml")
    with Campaign(study.simulator, study.space, Path("out"), 1) as campaign:
        found = campaign.evaluate(pd.DataFrame({"a": [1.0, 2.0, 3.0]}), fields=True)
        later = campaign.evaluate(pd.DataFrame({"a": [4.0]}), True, layout=found.layout)
    exact = found.layout.meshes["T"]["nodes"] @ [1, 2, 0]
    np.testing.assert_array_equal(found.fields["T"][..., 0], np.outer([1, 2, 3], exact))
    np.testing.assert_array_equal(later.fields["T"][0, :, 0], 4 * exact)
    assert "T_nodes" not in found.fields
