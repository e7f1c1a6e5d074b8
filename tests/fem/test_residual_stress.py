"""Residual stress, against beam theory and CalculiX's initial stresses."""

import shutil
import subprocess

import numpy as np
import pytest

from surrofem.core.errors import InputError
from surrofem.core.factors import Factor, Space
from surrofem.study.file.simulators import make_simulator, parse_simulator
from tests.fem.studies import responses, simulator

MODULUS = 70_000
PROFILE = {"z": [0, 5, 10, 15, 20], "xx": [-40, 20, 0, 20, -40]}  # in balance over a height of 20


def bar(stress=PROFILE, **changes):
    """400 x 20 x 20 on a frictionless 3-2-1 fixture, with the top 5 mm milled off."""
    pads = [([20, 5, 0], 0), ([20, 15, 0], 0), ([380, 10, 0], 0), ([20, 0, 5], 0), ([380, 0, 5], 0), ([0, 10, 5], 0)]
    pads += [([200, 20, 5], 100), ([400, 10, 5], 100)]
    contacts = [
        {"name": f"p{n}", "at": at, "size": [4, 4]} | ({"force": f} if f else {}) for n, (at, f) in enumerate(pads)
    ]
    return {
        "kind": "fixture",
        "part": {
            "outline": [[0, 0], [400, 0], [400, 20], [0, 20]],
            "thickness": 20,
            "youngs_modulus": MODULUS,
            "poisson_ratio": 0.3,
            "residual_stress": stress,
        },
        "mesh": {"x": [0, 5, 10, *range(20, 381, 30), 390, 395, 400], "y": [0, 10, 20], "z": [0, 5, 10, 15, 20]},
        "locators": contacts[:6],
        "clamps": contacts[6:],
        "cuts": [{"front": [[0, 0], [0, 20]], "feed": [400, 0], "depth": 5, "steps": 2, "force": [0, 0, -50]}],
    } | changes


def sag(z, xx, height=15, length=400):
    heights = np.linspace(0, height, 30_001)
    moment = np.trapezoid(np.interp(heights, z, xx) * (heights - height / 2), heights)
    return 1000 * abs(moment) / (MODULUS * height**3 / 12) * length**2 / 8


def test_a_layer_milled_off_a_bar_bends_it_as_beam_theory_says():
    assert responses(bar())["flatness_um"][0] == pytest.approx(sag(**PROFILE), rel=0.02)


def test_where_the_part_lies_in_the_stock_may_be_a_factor(tmp_path):
    z, xx = np.array([0, 7, 15, 23, 30]), np.array([-60, 25, 10, 25, -60])
    (tmp_path / "stress.csv").write_text(
        "Z (mm);Sigma xx (MPa)\n" + "".join(f"{a};{b}\n" for a, b in zip(z, xx, strict=True))
    )
    found = responses(bar({"file": str(tmp_path / "stress.csv"), "offset": "h"}), h=[0, 3, 10])
    np.testing.assert_allclose(found["flatness_um"], [sag(z - h, xx) for h in (0, 3, 10)], rtol=0.02)
    with pytest.raises(InputError, match="must cover the part"):
        responses(bar({"file": str(tmp_path / "stress.csv"), "offset": 11}))


def test_the_release_counts_in_the_surface_error():
    """Milling one side of a bar bows it sideways. Its middle is cut before most of that, and its end after."""
    stress = {"z": [0, 20], "xx": [-30, -30]}
    cut = {"front": [[50, 10], [50, 20]], "feed": [300, 0], "depth": 10, "steps": 10, "force": [0, -1e-6, 0]}
    tiny = [{"name": "a", "at": [200, 20, 5], "size": [4, 4], "force": 1e-5}]
    solution = simulator(bar(stress, cuts=[cut], clamps=tiny)).solve({})
    # A uniform stress only stretches the part, and its width shrinks alike before and after, so nothing is left.
    assert np.abs(solution.surface).max() < 1e-3 < solution.responses["max_deformation_um"]
    bowed = simulator(bar(cuts=[cut], clamps=tiny)).solve({})
    front = bowed.layout.model.states[6].front
    while_cutting = bowed.displacements[6, front.surface_nodes] @ front.across
    assert abs(bowed.surface[6]) > 1 and np.abs(while_cutting - bowed.surface[6]).min() > 1
    assert abs(bowed.surface[-1]) < 0.2 * abs(bowed.surface[6])


@pytest.mark.skipif(not shutil.which("ccx"), reason="needs CalculiX")
def test_a_pocketed_plate_agrees_with_calculix_initial_stresses(tmp_path):
    study = bar(PROFILE | {"yy": [10, -5, 0, -5, 10]}, cuts=[], clamps=[])
    study["part"] |= {
        "outline": [[0, 0], [400, 0], [400, 60], [0, 60]],
        "pockets": [{"outline": [[50, 10], [350, 10], [350, 50], [50, 50]], "floor": 5}],
    }
    study["mesh"] |= {"x": list(range(0, 401, 50)), "y": [0, 10, 20, 50, 60]}
    solution = simulator(study).solve({})
    mesh = solution.layout.model.mesh
    heights = mesh.nodes[mesh.cells, 2] @ mesh.element.values(mesh.element.rule[0][:, ::-1]).T  # x runs fastest there
    lines = [
        "*NODE, NSET=ALL",
        *(f"{n},{x},{y},{z}" for n, (x, y, z) in enumerate(mesh.nodes, 1)),
        "*ELEMENT, TYPE=C3D20, ELSET=E",
    ]
    lines += [
        f"{n},{','.join(map(str, cell[:15]))},\n{','.join(map(str, cell[15:]))}"
        for n, cell in enumerate(mesh.cells + 1, 1)
    ]
    lines += [
        "*MATERIAL, NAME=M",
        "*ELASTIC",
        f"{MODULUS},0.3",
        "*SOLID SECTION, ELSET=E, MATERIAL=M",
        "*INITIAL CONDITIONS, TYPE=STRESS",
    ]
    xx, yy = (np.interp(heights, PROFILE["z"], study["part"]["residual_stress"][key]) for key in ("xx", "yy"))
    lines += [f"{c + 1},{p + 1},{xx[c, p]:.10f},{yy[c, p]:.10f},0,0,0,0" for c, p in np.ndindex(xx.shape)]
    held = [mesh.nearest_node(place) + 1 for place in ([0, 0, 0], [400, 0, 0], [0, 60, 0])]
    lines += [
        "*BOUNDARY",
        f"{held[0]},1,3",
        f"{held[1]},2,3",
        f"{held[2]},3,3",
        "*STEP",
        "*STATIC",
        "*NODE PRINT, NSET=ALL",
        "U",
        "*END STEP",
    ]
    (tmp_path / "job.inp").write_text("\n".join(lines) + "\n")
    subprocess.run(["ccx", "job"], cwd=tmp_path, check=True, capture_output=True)
    theirs = 1000 * np.loadtxt(tmp_path / "job.dat", skiprows=3)[:, 1:]
    rigid = np.concatenate(
        [np.tile(np.eye(3), (len(mesh.nodes), 1, 1)), np.cross(np.eye(3), mesh.nodes[:, None])], axis=1
    )
    rigid, apart = rigid.transpose(0, 2, 1).reshape(-1, 6), (solution.displacements[0] - theirs).ravel()
    assert np.abs(apart - rigid @ np.linalg.lstsq(rigid, apart)[0]).max() < 1e-4 * np.abs(theirs).max()
    assert solution.responses["flatness_um"] == pytest.approx(
        solution.layout.model.residual_stress.flatness(theirs), rel=1e-4
    )


def test_scatter_and_least_clamping_take_the_stress_as_fixed():
    study = bar(scatter={"cutter_force": 1e-6, "samples": 16})
    study["clamps"] += [{"name": "down", "at": [200, 10, 20], "size": [4, 4], "force": 500}]
    study["locators"] += [{"name": "spare", "at": [200, 10, 0], "size": [4, 4]}]
    study["cuts"] = [{"front": [[50, 10], [50, 20]], "feed": [120, 0], "depth": 5, "steps": 2, "force": [0, -20, -50]}]
    error = responses(study)["surface_error_um"][0]
    chances = [
        responses(study | {"tolerance_um": share * error})["tolerance_probability"][0] for share in (0.999, 1.001)
    ]
    assert chances == [0, 1]
    fixture = simulator(study)
    assert fixture.assess(fixture.solve({}), estimate_error=False).clamping.forces is not None


@pytest.mark.parametrize(
    ("stress", "said"),
    [
        (PROFILE, ""),
        ({"z": [20, 10, 10, 0], "xx": [30, -60, 60, -30]}, ""),
        (PROFILE | {"xx": [-30, 30, 10, 30, -30]}, "xx is not in balance over its heights: of its peak of 30 MPa, 10 "),
        (PROFILE | {"yy": [-20, -10, 0, 10, 20]}, "20 MPa, 0 is uniform and 20 is bending"),
        ({"z": [20, 0], "xx": ["s", "s"]}, "8 MPa, 8 is uniform and 0 is bending"),
    ],
)
def test_a_profile_that_is_not_in_balance_gets_a_note(tmp_path, stress, said):
    space = Space({"s": Factor(levels=(0, 8))})
    notes = make_simulator(parse_simulator(bar(stress), space, tmp_path), tmp_path, space, {}, {"s"}).notes
    assert [said in note for note in notes] == [True] * bool(said)
