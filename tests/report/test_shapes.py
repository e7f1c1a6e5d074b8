import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from surrofem.report.drawing.shapes import outline, triangles
from tests.fem.studies import square_mesh


def area(polygon):
    x, y = polygon.T
    return (x @ np.roll(y, -1) - y @ np.roll(x, -1)) / 2


def slanted_mesh(element):
    return square_mesh(element, 5, 5, lambda x, y: (5 * x + 2.5 * y, 5 * y))


@pytest.mark.parametrize("element", ["quad4", "quad8"])
@settings(derandomize=True, max_examples=40, deadline=None)
@given(st.lists(st.booleans(), min_size=25, max_size=25).filter(any))
def test_any_region_keeps_its_area(element, cells):
    mesh, region = slanted_mesh(element), np.array(cells)
    assert sum(map(area, outline(mesh, region).to_polygons())) == pytest.approx(region.sum())
    assert sum(abs(area(corners)) for corners in mesh.nodes[triangles(mesh, region)]) == pytest.approx(region.sum())


def test_a_hole_runs_the_other_way_and_straight_sides_are_single_lines():
    mesh = slanted_mesh("quad8")
    loops = outline(mesh, np.arange(25) != 12).to_polygons()
    assert sorted(map(area, loops)) == pytest.approx([-1, 25])
    assert [len(loop) for loop in loops] == [5, 5]
