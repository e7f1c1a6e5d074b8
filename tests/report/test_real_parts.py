import base64
import shutil
import subprocess
import tomllib
from dataclasses import replace

import meshio
import numpy as np
import pytest
from matplotlib.patches import PathPatch

from surrofem import report
from surrofem.core.errors import InputError
from surrofem.core.factors import Space
from surrofem.core.schema import parse
from surrofem.fem.answers.estimate import Estimate
from surrofem.fem.simulator import FixtureSimulator
from surrofem.fem.spec.fixture import FixtureSpec
from surrofem.report.findings import Findings
from surrofem.report.fixture.stepper import steps
from surrofem.report.text.answer import trust
from surrofem.report.text.models import printable_scores
from surrofem.report.words import number, percent

BLOCK = """
kind = "fixture"
tolerance_um = 20
part = { outline = [[0, 0], [120, 0], [120, 60], [0, 60]], thickness = 10, youngs_modulus = 70000, poisson_ratio = 0.3 }
mesh = { size = 10 }
scatter = { clamp_force = 0.1, samples = 64 }
keep_out = [{ name = "$T-slot$", outline = [[55, 0], [65, 0], [65, -900], [55, -900]] }]
locators = [
  { name = "L1", edge = [[0, 0], [120, 0]], at = 15, width = 8, stiffness = 500, friction = 0.3, shear_stiffness = 50 },
  { name = "L2", edge = [[0, 0], [120, 0]], at = 100, width = 8 },
  { name = "L3", edge = [[0, 0], [0, 60]], at = 25, width = 8 },
]
clamps = [
  { name = "C1", edge = [[0, 60], [120, 60]], at = 40, width = 8, force = 2000, stiffness = 100 },
  { name = "C2", edge = [[120, 0], [120, 60]], at = 25, width = 8, force = 1000 },
]
[[cuts]]
front = [[120, 55], [120, 60]]
feed = [-30, 0]
steps = 3
cutter = { diameter = 12, teeth = 2, feed_per_tooth = 0.03, milling = "down", kt = 700, kr = 200, angles = 6 }
"""


def found(change=None):
    keys = tomllib.loads(BLOCK)
    if change:
        change(keys)
    simulator = FixtureSimulator(parse(FixtureSpec, keys, "simulator", []))
    solution = simulator.solve({})
    assessment = simulator.assess(solution, estimate_error=False)
    return Findings("Block", Space({}), simulator.responses, "", solution=solution, assessment=assessment)


def opening(findings):
    return " ".join(f"{point.lead} {point.text}" for point in trust(findings)).replace("\N{NO-BREAK SPACE}", " ")


@pytest.fixture(scope="module")
def block():
    return found()


def test_forces_go_by_position_with_the_least_of_the_angles(block):
    solution = block.solution
    reactions, screws, slips = report.reactions_figure(solution).axes
    for axes, forces in ((reactions, solution.normal.L1), (screws, solution.normal.C1), (slips, solution.slip.L1)):
        expected = [forces.iloc[0], *forces.to_numpy()[1:].reshape(4, 6).min(axis=1)]
        assert axes.lines[0].get_ydata() == pytest.approx(expected)
    largest = np.linalg.norm(solution.displacements, axis=2).max(axis=1)
    expected = [largest[0], *largest[1:].reshape(4, 6).max(axis=1)]
    assert [frame.largest for frame in steps(solution).frames] == pytest.approx(expected)


def test_the_drawing_has_each_symbol_and_a_far_zone_does_not_shrink_it(block):
    figure = report.layout_figure(block.solution.layout)
    labels = {text.get_text().strip() for text in figure.legends[0].texts}
    assert {"Locator", "Elastic locator", "Clamp", "Screw clamp", "Friction", "Keep-out zone"} <= labels
    assert figure.axes[0].get_ylim()[0] > -40


def test_the_profile_and_the_stress_are_those_of_the_assessment(block):
    assessment = block.assessment
    profile = report.profile_figure(assessment).axes[0]
    assert profile.lines[0].get_xydata() == pytest.approx(assessment.profile[["along_mm", "error_um"]].to_numpy())
    assert [line.get_ydata()[0] for line in profile.lines[1:3]] == [-20, 20]
    stress = report.stress_figure(block.solution, assessment).axes[0]
    assert stress.lines[-1].get_xydata()[0] == pytest.approx(assessment.stress.place)
    assert "C2\n12.5\N{NO-BREAK SPACE}MPa" in [text.get_text() for text in stress.texts]  # 1000 N on 8 x 10 mm
    with pytest.raises(InputError, match="no cuts"):
        report.profile_figure(replace(assessment, profile=assessment.profile.iloc[:0]))


def test_the_opening_is_truthful(block):
    def with_mesh_error(relative):
        estimate = Estimate("the mesh", {}, relative, "from two meshes")
        return opening(replace(block, assessment=replace(block.assessment, mesh_error=estimate)))

    for expected in ("confirms that it holds", "friction at L1.", "meets the tolerance", "from 64 samples"):
        assert expected in opening(block)
    assert "too coarse. The error from the mesh is about 5 %" in with_mesh_error(0.05)
    assert "fine enough" in with_mesh_error(0.01)

    slipping = found(lambda keys: keys["locators"][0].update(friction=0.001))
    assert f"L1 slides {number(slipping.solution.slides.L1.sum(), 3)} " in opening(slipping)
    assert "confirms that it holds" in opening(slipping)
    assert report.reactions_figure(slipping.solution).axes[-1].get_ylabel().startswith("Distances slid")
    loose = found(lambda keys: keys["clamps"][0].update(force=1, stiffness=0.001, at=5))
    assert "The part lets go. The contacts fall short by" in opening(loose) and "tolerance" not in opening(loose)

    def on_smooth_points(keys):
        keys["locators"][0] = keys["locators"][1] | {"name": "L1", "at": 15, "width": 0}

    text = opening(found(on_smooth_points))
    assert "Point contacts cannot converge" in text and "without friction" in text


def test_a_users_curved_mesh_is_drawn_with_its_curve(tmp_path):
    points = [[0, 0, 0], [60, 0, 0], [0, 60, 0], [30, 0, 0], [36, 36, 0], [0, 30, 0]]
    tags = {"gmsh:physical": [[1]], "gmsh:geometrical": [[1]]}
    mesh = meshio.Mesh(np.array(points, float), [("triangle6", [list(range(6))])], cell_data=tags)
    meshio.write(tmp_path / "part.msh", mesh, "gmsh22")

    def change(keys):
        del keys["part"]["outline"], keys["cuts"], keys["clamps"][1], keys["keep_out"]
        keys["mesh"] = {"file": str(tmp_path / "part.msh")}
        keys["clamps"][0] |= {"edge": [[0, 0], [0, 60]]}
        for locator, at in zip(keys["locators"], (15, 45), strict=False):
            locator |= {"edge": [[0, 0], [60, 0]], "at": at}

    findings = found(change)
    part = next(one for one in report.layout_figure(findings.solution.layout).axes[0].patches if type(one) is PathPatch)
    x, y = part.get_path().to_polygons()[0].T
    assert (x[:-1] @ y[1:] - y[:-1] @ x[1:]) / 2 == pytest.approx(1800 + 2 / 3 * 720, rel=0.01)
    report.write_report(findings, tmp_path / "report.html")
    assert "1 second-order triangle," in (tmp_path / "report.html").read_text(encoding="utf-8")


def crowd(keys):
    for index in range(32):
        pad = {"name": f"{'W' * 60}{index}", "at": 21 + index, "width": 0.5}
        keys["locators"].append(keys["locators"][0] | pad)
    cut = {"feed": [-4, 0], "steps": 1, "force": [-12345.6, -23456.7], "torque": 123456}
    keys["cuts"] = [cut | {"front": [[x, 55], [x, 60]]} for x in range(120, 92, -4)]
    del keys["scatter"]


@pytest.mark.skipif(not shutil.which("pdftotext"), reason="pdftotext is not on PATH")
@pytest.mark.parametrize("change", [None, crowd])
def test_the_sheet_prints_on_one_page_of_its_own(change, block, read, browser, tmp_path):
    findings = replace(found(change), title="Wide " * 60) if change else block
    read(findings)
    printed = browser.execute_cdp_cmd("Page.printToPDF", {"preferCSSPageSize": True})
    (tmp_path / "report.pdf").write_bytes(base64.b64decode(printed["data"]))
    command = ["pdftotext", "-layout", str(tmp_path / "report.pdf"), "-"]
    pages = [page.strip() for page in subprocess.check_output(command, encoding="utf-8").split("\f")]
    (place,) = [place for place, page in enumerate(pages) if page.startswith("Set-up sheet")]
    sheet = " ".join(pages[place].split())
    assert "vibration or residual stress" in sheet and "Coulomb friction at" in sheet and sheet.endswith(".")
    assert ("Only 30 of the 37 contacts" if change else "C2 clamp 120 25 8 1,000") in sheet
    assert ("Do not use" in sheet) != findings.solution.holds
    assert pages[place + 1].startswith("Reproduce it")


def test_round_off_is_not_printed_as_a_result(findings):
    assert [" ".join(percent(share).split()) for share in (2e-12, 0, 1 - 1e-15)] == ["under 0.01 %", "0 %", "100 %"]
    scores = findings.validation.scores.assign(rmse=[1e-14, 0.01, 2e-12])
    assert list(printable_scores(replace(findings.validation, scores=scores))["rmse"]) == [0, 0.01, 0]
