"""Recovered and averaged stress, against NAFEMS LE1, Kirsch's hole and closed forms."""

import numpy as np
import pytest

from surrofem.fem.answers.stress import Recovery, disc_means, von_mises
from surrofem.fem.mesh.mesh import Mesh
from surrofem.fem.static import EdgeTraction, Support, solve_static
from tests.fem.studies import PLANE_ELEMENTS, block, simulator, square_mesh


def rectangle(element, columns, rows, width=1.0, height=1.0):
    return square_mesh(element, columns, rows, lambda x, y: (width * x, height * y))


def stresses(mesh, supports, tractions):
    material = {"youngs_modulus": 210_000.0, "poisson_ratio": 0.3}
    moved = solve_static(mesh, supports, tractions, thickness=1, **material).displacements
    return Recovery(mesh, **material).stresses(moved)


def symmetry(mesh):
    on_y, on_x = (np.flatnonzero(np.abs(axis) < 1e-6) for axis in mesh.nodes.T)
    return [Support(on_y, x=0), Support(on_x, y=0)]


@pytest.mark.parametrize("element", ["quad8", "tri6"])
def test_nafems_le1(element):
    """An elliptic membrane pulled outward with 10 MPa has 92.7 MPa at the inner end of its long axis."""
    square = rectangle(element, 24, 48)
    out, angle = (square.nodes[:, 0] + square.nodes[:, 0] ** 2) / 2, np.pi / 2 * square.nodes[:, 1]
    nodes = np.column_stack([(2000 + 1250 * out) * np.cos(angle), (1000 + 1750 * out) * np.sin(angle)])
    mesh = Mesh(nodes, square.cells, element)
    x, y = mesh.nodes[mesh.facets[mesh.boundary, 1]].T

    def pull(x, y):
        normal = np.array([x / 3250**2, y / 2750**2])
        return tuple(10 * normal / np.hypot(*normal))

    outer = EdgeTraction(mesh.boundary[np.hypot(x / 3250, y / 2750) > 1 - 1e-9], pull)
    assert stresses(mesh, symmetry(mesh), [outer])[1, mesh.nearest_node([2000, 0])] == pytest.approx(92.7, rel=0.01)


@pytest.mark.parametrize("element", ["quad8", "tri6"])
def test_kirsch_factor_on_a_mesh_from_gmsh(element):
    pytest.importorskip("gmsh")
    from surrofem.fem.mesh.build import build_mesh
    from surrofem.fem.spec.geometry import geometry_at

    part = {"outline": [[0, 0], [100, 0], [100, 100], [0, 100]], "holes": [{"centre": [50, 50], "diameter": 2}]}
    spec = simulator(block(part=part, cuts=[], mesh={"element": element, "size": 15, "refine": 3})).spec
    mesh = build_mesh(geometry_at(spec, {}))
    left, right = (mesh.facets_along([[x, 0], [x, 100]])[0] for x in (0, 100))
    supports = [Support(np.unique(mesh.facets[left]), x=0), Support([mesh.nearest_node([0, 0])], y=0)]
    found = von_mises(stresses(mesh, supports, [EdgeTraction(right, lambda x, y: (1.0, 0.0))]))
    assert found.max() == pytest.approx(3, rel=0.01)
    assert np.abs(mesh.nodes[found.argmax()] - 50) == pytest.approx([0, 1], abs=0.1)


@pytest.mark.parametrize("element", PLANE_ELEMENTS)
def test_uniform_strain_is_recovered_exactly_in_live_cells(element):
    mesh = rectangle(element, 4, 3)
    live = mesh.centres[:, 0] < 0.5
    alive = mesh.live_nodes(live)
    found = Recovery(mesh, 1000, 0.25).stresses(mesh.nodes @ [[1e-3, 0], [5e-3, -0.25e-3]] * alive[:, None], live)
    np.testing.assert_allclose(found[:, alive].T, np.tile([1, 0, 2], (alive.sum(), 1)), atol=1e-12)
    assert np.isnan(found[:, ~alive]).all()
    means = disc_means(mesh, von_mises(found)[None], [live], 0.6)[0]
    np.testing.assert_allclose(means, np.where(alive, np.sqrt(13), np.nan))


@pytest.mark.parametrize("cells", [20, 60])
def test_the_mean_over_a_half_disc_is_the_value_at_its_centroid(cells):
    mesh = rectangle("quad8", cells, cells)
    means = disc_means(mesh, mesh.nodes[None, :, 1].copy(), [np.ones(len(mesh.cells), bool)], 0.3)[0]
    assert means[mesh.nearest_node([0.5, 0])] == pytest.approx(4 * 0.15 / (3 * np.pi), rel=0.01)
