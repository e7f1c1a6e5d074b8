import tomllib
from pathlib import Path

import numpy as np
import pytest
from matplotlib.cm import ScalarMappable
from matplotlib.colors import BoundaryNorm
from matplotlib.patches import Polygon

from surrofem import report
from surrofem.core.factors import Factor, Space
from surrofem.core.schema import parse
from surrofem.fem.simulator import FixtureSimulator
from surrofem.fem.spec.fixture import FixtureSpec
from surrofem.report.drawing.solid_drawing import SolidDrawing
from surrofem.report.drawing.surface import Raster, Surface, View
from surrofem.report.findings import Findings
from surrofem.report.fixture.terminal import layout_text
from surrofem.study.layout import write_setup, write_solution
from surrofem.study.study import load

STUDY = Path(__file__).parents[1] / "reference" / "straps.toml"
VALUES = {"Ax": 24, "Ay": 11, "Bx": 35, "Sy": 56, "F": 1644}
TOP = View("Top", np.eye(3), np.zeros(3))
FRONT = View("Front", np.array([[1.0, 0, 0], [0, 0, 1], [0, -1, 0]]), np.zeros(3))


@pytest.fixture(scope="module")
def study():
    return load(STUDY)


@pytest.fixture(scope="module")
def solution(study):
    return study.solve(VALUES)


def simulator(**mesh):
    table = tomllib.loads(STUDY.read_text(encoding="utf-8"))["simulator"]
    table["mesh"] = mesh or table["mesh"]
    del table["clamps"][1]["size"]
    table["clamps"][1]["diameter"] = 12
    return FixtureSimulator(parse(FixtureSpec, table, "simulator", list(VALUES)))


def places(raster, pixels, pixel):
    """Of rows and columns, in mm."""
    return (np.column_stack(pixels[::-1]) + 0.5) * pixel + raster.extent[::2]


@pytest.mark.parametrize("mesh", [{}, {"element": "tet10", "size": 20}])
def test_the_surface_encloses_what_the_cut_leaves(mesh):
    model = simulator(**mesh).layout(VALUES).model
    for region, volume in [
        (model.machining.uncut, 160 * 80 * 30 - 100 * 64 * 26 - 80 * 4 * 16),
        (~model.machining.uncut, 80 * 4 * 16),
    ]:
        surface = Surface(model.mesh, region)
        assert np.linalg.det(model.mesh.nodes[surface.triangles]).sum() / 6 == pytest.approx(volume)
    creases = np.diff(model.mesh.nodes[surface.sides[surface.creases]], axis=1)
    assert np.linalg.norm(creases, axis=2).sum() == pytest.approx(4 * (80 + 4 + 16))


def test_a_view_shows_the_nearest_face(solution):
    mesh, uncut = solution.layout.model.mesh, solution.layout.model.machining.uncut
    raster = Raster(Surface(mesh, uncut), TOP, mesh.nodes, 0.25, mesh.nodes[:, 2])
    heights, counts = np.unique(raster.values[raster.covered].round(3), return_counts=True)
    assert heights.tolist() == [4, 14, 30]
    assert counts * 0.25**2 == pytest.approx([6400, 320, 12800 - 6720], rel=0.07)


def test_the_pocket_is_hidden_from_the_front(solution):
    mesh = solution.layout.model.mesh
    raster = Raster(Surface(mesh, np.ones(len(mesh.cells), bool)), FRONT, mesh.nodes, 0.25, mesh.nodes[:, 2])
    seen, hidden = (places(raster, pixels, 0.25) for pixels in raster.edges())
    assert (np.abs(np.abs(seen - [80, 15]) - [80, 15]).min(axis=1) < 0.6).all()
    assert (*hidden.min(axis=0), *hidden.max(axis=0)) == pytest.approx((30, 4, 130, 30), abs=2)


@pytest.mark.parametrize(("value", "band"), [(0, 0), (1.5, 1), (2, 1)])
def test_the_part_has_the_colours_of_its_scale(solution, value, band):
    mesh = solution.layout.model.mesh
    scale, drawing = ScalarMappable(BoundaryNorm([0, 1, 2], 256), "viridis"), SolidDrawing(mesh.nodes, True)
    drawing.paint(Surface(mesh, np.ones(len(mesh.cells), bool)), mesh.nodes, scale, np.full(len(mesh.nodes), value))
    pixels = drawing.axes.images[0].get_array()
    middle = pixels[len(pixels) // 2, pixels.shape[1] // 2]
    assert middle.tolist() == pytest.approx(scale.to_rgba(band + 0.5, bytes=True), abs=6)


@pytest.mark.parametrize("projections", [True, False])
def test_a_part_far_from_the_origin_fills_the_sheet(solution, projections):
    nodes = solution.layout.model.mesh.nodes
    near, far = (SolidDrawing(nodes + shift, projections).axes.dataLim.size for shift in (0, 5000))
    assert far == pytest.approx(near)


def test_pads_are_at_their_true_places_and_sizes():
    axes = report.layout_figure(simulator().layout(VALUES)).axes[0]
    outlines = [one.get_xy() for one in axes.patches if type(one) is Polygon]
    boxes = {tuple(np.round([*xy.min(axis=0), *xy.max(axis=0)], 6)) for xy in outlines}
    assert {(19, 6, 29, 16), (8, 46, 22, 66), (139, 34, 151, 46)} <= boxes
    texts = {text.get_text().replace("\N{NO-BREAK SPACE}", " ") for text in axes.texts}
    assert {"z (mm)", "A4", "S1\n1,644 N", "Cutter\n(\N{MINUS SIGN}120, 260, 60) N"} <= texts


def test_the_set_up_and_an_invalid_layout_are_drawn(study, tmp_path):
    assert [path.name for path in write_setup(study, tmp_path, False)] == ["setup.png"]
    for astray in ({"Ax": 400}, {"Ax": 2}):
        invalid = study.fixture.solve(VALUES | astray)
        assert invalid.reason
        assert [path.name for path in write_solution(invalid, tmp_path, True)] == ["layout.png"]


def test_the_report_speaks_of_a_solid(study, solution, read, tmp_path):
    assessment = study.assess(solution, False)
    assert ", z = " in "".join(layout_text(solution, assessment))
    space = Space({name: Factor(low=0, high=2000) for name in VALUES})
    text = read(
        Findings(title="Block", space=space, units={}, command="", solution=solution, assessment=assessment), True
    )
    for words in ("z (mm)", "14 \N{MULTIPLICATION SIGN} 20", "120, 260, 60)", "Through the cut", "elastic solid"):
        assert words in text
    assert "plane" not in text.lower()
    assert (tmp_path / "report.html").stat().st_size < 3e6
