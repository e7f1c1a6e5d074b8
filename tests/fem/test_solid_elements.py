"""The solid elements against closed forms and published benchmarks."""

import numpy as np
import pytest

from surrofem.fem.elastic.elasticity import lame
from surrofem.fem.static import EdgeTraction, Support, solve_static
from tests.fem.solids import PADS, SOLID_ELEMENTS, box_mesh, deck, on, solid, solved
from tests.fem.studies import block

pytestmark = pytest.mark.parametrize("element", SOLID_ELEMENTS)


def side(cube, axis, at):
    return np.flatnonzero(np.isclose(cube.nodes[cube.facets, axis], at).all(axis=1))


def nodes_on(cube, axis, at):
    return np.unique(cube.facets[side(cube, axis, at)])


def distorted(element):
    cube, _ = box_mesh(element, (3, 3, 2))
    inner = (cube.nodes > 1e-9) & (cube.nodes < 1 - 1e-9)
    moved = cube.nodes + inner * np.random.default_rng(1).uniform(-0.07, 0.07, cube.nodes.shape)
    corners = moved[cube.cells[:, : cube.element.corners]]
    moved[cube.cells[:, cube.element.corners :]] = corners[:, cube.element.edges].mean(axis=2)
    return box_mesh(element, (3, 3, 2), lambda *_: (moved * [60, 40, 20]).T)


def test_the_patch_test(element):
    _, mesh = distorted(element)
    exact, outer = mesh.nodes @ np.random.default_rng(2).normal(0, 1e-3, (3, 3)), np.unique(mesh.facets[mesh.boundary])
    solution = solve_static(mesh, [Support(outer, *exact[outer].T)], youngs_modulus=1e5, poisson_ratio=0.3)
    np.testing.assert_allclose(solution.displacements, exact, atol=1e-13)


def test_the_patch_test_as_a_fixture(element, tmp_path):
    """Pads cover the whole of the block's two ends, so its stress is uniform."""
    _, mesh = distorted(element)
    (tmp_path / "a.inp").write_text(deck(mesh.nodes, mesh.cells))
    ends = {"C": {"at": [0, 20, 10], "size": [40, 20]}, "end": {"at": [60, 20, 10], "size": [40, 20], "force": 8000}}
    moved = solved(on(tmp_path / "a.inp", cut=None, top=None, side=None, **ends)).displacements[0]
    nodes = solved(on(tmp_path / "a.inp", cut=None)).layout.model.mesh.nodes
    atol = 1e-7 if element == "tet10" else 1e-3  # um, of 8.6: the integral over a distorted quad is not exact
    np.testing.assert_allclose(moved, nodes * [-1, 0.3, 0.3] * 1000 * 10 / 70000, atol=atol)


def graded(places, count):
    """Cells that grow away from 0, with their mid-side nodes in the middle."""
    lines = np.linspace(0, 1, count + 1)
    return np.interp(places, lines, lines**2)


def test_nafems_le10(element):
    """A thick elliptic plate under 1 MPa: the stress along y at the top of the point D is -5.38 MPa."""

    def plate(x, y, z):
        out, angle = graded(x, 6), np.pi / 2 * graded(y, 8)
        return (2000 + 1250 * out) * np.cos(angle), (1000 + 1750 * out) * np.sin(angle), 600 * z

    cube, mesh = box_mesh(element, (6, 8, 4), plate)
    rim = nodes_on(cube, 0, 1)
    supports = [Support(nodes_on(cube, 1, 0), y=0), Support(nodes_on(cube, 1, 1), x=0), Support(rim, x=0, y=0)]
    supports.append(Support(np.intersect1d(rim, np.flatnonzero(cube.nodes[:, 2] == 0.5)), z=0))
    pressure = EdgeTraction(side(cube, 2, 1), lambda *_: (0, 0, -1))
    moved = solve_static(mesh, supports, [pressure], youngs_modulus=210000, poisson_ratio=0.3).displacements
    (bulk, shear), stresses = lame(0.3, 3), []
    for cell, node in np.argwhere(mesh.cells == mesh.nearest_node([2000, 0, 600])):
        strain = mesh.gradients(mesh.element.places[[node]], [cell])[0, 0] @ moved[mesh.cells[cell]]
        stresses.append(210000 * (bulk * np.trace(strain) + 2 * shear * strain[1, 1]))
    assert np.mean(stresses) == pytest.approx(-5.38, rel=0.02)


@pytest.mark.parametrize(("axis", "published"), [(2, 0.005424), (1, 0.001754)])
def test_the_twisted_beam(element, axis, published):
    """After MacNeal and Harder: 12 long, 1.1 wide and 0.32 thick, twisted by 90 degrees, with a unit end load."""

    def beam(x, y, z):
        section = (1.1 * (y - 0.5) + 0.32j * (z - 0.5)) * np.exp(0.5j * np.pi * x)
        return 12 * x, section.real, section.imag

    cube, mesh = box_mesh(element, (24, 2, 1), beam)
    load = EdgeTraction(side(cube, 0, 1), lambda *_: np.eye(3)[axis] / (1.1 * 0.32))
    root = Support(nodes_on(cube, 0, 0), 0, 0, 0)
    moved = solve_static(mesh, [root], [load], youngs_modulus=29e6, poisson_ratio=0.22).displacements
    assert moved[nodes_on(cube, 0, 1), axis].mean() == pytest.approx(published, rel=0.02)


def test_a_thin_plate_agrees_with_the_plane_solver(element):
    lines = {"x": list(range(0, 101, 10)), "y": list(range(0, 41, 10))}
    plane = block(part={"thickness": 1}, mesh={"element": "quad8" if element == "hex20" else "tri6", **lines})
    pads = dict.fromkeys(PADS) | {
        name: {"at": [*PADS[name]["at"][:2], 0], "diameter": 5} for name in ("A1", "A2", "A3")
    }
    for name, pad in zip(("B1", "B2", "C", "end", "side"), plane["locators"] + plane["clamps"], strict=True):
        start, end = np.array(pad["edge"])
        at = start + pad["at"] * (end - start) / np.linalg.norm(end - start)
        pads[name] = {"at": [*at.tolist(), 0.5], "size": [pad["width"], 1]} | {
            key: pad[key] for key in {"force"} & {*pad}
        }
    cut = plane["cuts"][0] | {"force": [-80, -150, 0]}
    thin = solved(solid(cut=cut, part=plane["part"], mesh={"element": element, **lines}, **pads))
    flat = solved(plane)
    np.testing.assert_allclose(thin.reactions[["B1", "B2", "C"]], flat.reactions, rtol=1e-7)
    for name in ("max_deformation_um", "surface_error_um"):
        assert thin.responses[name] == pytest.approx(flat.responses[name], rel=0.005 if element == "hex20" else 0.02)
