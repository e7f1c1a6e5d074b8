"""The elements and the plain static solve, against closed forms and Cook's membrane."""

import numpy as np
import pytest

from surrofem.core.errors import InputError
from surrofem.fem.static import EdgeTraction, Support, solve_static
from tests.fem.studies import PLANE_ELEMENTS, square_mesh

MODULUS, NU, THICKNESS = 70000.0, 0.3, 2.5
MATERIAL = {"youngs_modulus": MODULUS, "poisson_ratio": NU, "thickness": THICKNESS}


def distorted(element, seed):
    """A 50 x 40 rectangle whose inner nodes are moved at random."""

    def jiggle(x, y):
        shift = np.random.default_rng(seed).uniform(-2.4, 2.4, (2, len(x)))
        return 50 * x + shift[0] * (x % 1 > 0), 40 * y + shift[1] * (y % 1 > 0)

    return square_mesh(element, 5, 4, jiggle)


def side(mesh, start, end):
    return mesh.facets_along([start, end])[0]


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("element", PLANE_ELEMENTS)
def test_patch_with_prescribed_displacements(element, seed):
    mesh = distorted(element, seed)
    exact = mesh.nodes @ [[1e-3, 4e-4], [-7e-4, 2e-3]] + [0.1, -0.2]
    rim = np.unique(mesh.facets[mesh.boundary])
    solution = solve_static(mesh, [Support(rim, *exact[rim].T)], **MATERIAL)
    np.testing.assert_allclose(solution.displacements, exact, rtol=0, atol=1e-14)


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("element", PLANE_ELEMENTS)
def test_patch_with_tractions(element, seed):
    mesh, (xx, yy, xy) = distorted(element, seed), (30.0, -12.0, 7.0)
    corners = [(0, 0), (50, 0), (50, 40), (0, 40), (0, 0)]
    forces = THICKNESS * np.array([(-xy, -yy), (xx, xy), (xy, yy), (-xx, -xy)])
    loads = [EdgeTraction(side(mesh, *corners[n : n + 2]), lambda x, y, n=n: forces[n]) for n in range(4)]
    supports = [Support(mesh.nearest_node((0, 0)), x=0, y=0), Support(mesh.nearest_node((50, 0)), y=0)]
    solution = solve_static(mesh, supports, loads, **MATERIAL)
    exact = mesh.nodes @ [[xx - NU * yy, 0], [2 * (1 + NU) * xy, yy - NU * xx]] / MODULUS
    np.testing.assert_allclose(solution.displacements, exact, rtol=0, atol=1e-13)
    np.testing.assert_allclose(solution.reactions, 0, atol=1e-8)


@pytest.mark.parametrize(("element", "tolerance"), [("quad4", 0.05), ("quad8", 0.01)])
def test_cooks_membrane(element, tolerance):
    mesh = square_mesh(element, 64, 64, lambda x, y: (48 * x, 44 * x + y * (44 - 28 * x)))
    wall = Support(np.unique(mesh.facets[side(mesh, (0, 0), (0, 44))]), x=0, y=0)
    shear = EdgeTraction(side(mesh, (48, 44), (48, 60)), lambda x, y: (0, 1 / 16))
    moved, reactions = solve_static(mesh, [wall], [shear], youngs_modulus=1, poisson_ratio=1 / 3, thickness=1)
    assert moved[mesh.nearest_node((48, 52)), 1] == pytest.approx(23.97, abs=tolerance)
    np.testing.assert_allclose(reactions.sum(axis=0), [0, -1], atol=1e-8)
    assert -mesh.nodes[:, 1] @ reactions[:, 0] == pytest.approx(-48)


def cantilever_errors(element, rows):
    """The L2 and H1 errors against Timoshenko's beam under a parabolic end shear."""
    length, depth, force = 48, 12, 1000
    inertia = THICKNESS * depth**3 / 12

    def exact(x, y):
        along = -y * ((6 * length - 3 * x) * x + (2 + NU) * (y**2 - depth**2 / 4))
        across = 3 * NU * y**2 * (length - x) + (4 + 5 * NU) * depth**2 * x / 4 + (3 * length - x) * x**2
        return force / (6 * MODULUS * inertia) * np.array([along, across])

    mesh = square_mesh(element, 4 * rows, rows, lambda x, y: (length * x, depth * (y - 0.5)))
    root = np.unique(mesh.facets[side(mesh, (0, -6), (0, 6))])
    tip = side(mesh, (length, -6), (length, 6))
    shear = EdgeTraction(tip, lambda x, y: (0, THICKNESS * force / (2 * inertia) * (depth**2 / 4 - y**2)))
    moved, _ = solve_static(mesh, [Support(root, *exact(*mesh.nodes[root].T))], [shear], **MATERIAL)

    places, weights = mesh.element.gauss(5)
    x, y = (mesh.element.values(places) @ mesh.nodes[mesh.cells]).transpose(2, 0, 1)
    slopes = np.stack([exact(x + 1e-30j, y), exact(x, y + 1e-30j)]).imag * 1e30
    values = (mesh.element.values(places) @ moved[mesh.cells]).transpose(2, 0, 1)
    errors = values - exact(x, y), (mesh.gradients(places) @ moved[mesh.cells][:, None]).transpose(2, 3, 0, 1) - slopes
    return np.sqrt([(error**2 * np.linalg.det(mesh.jacobians(places)) * weights).sum() for error in errors])


@pytest.mark.parametrize(("element", "rows", "rates"), [("quad4", 24, [2, 1]), ("quad8", 8, [3, 2])])
def test_cantilever_converges_at_the_expected_rates(element, rows, rates):
    measured = np.log2(cantilever_errors(element, rows) / cantilever_errors(element, 2 * rows))
    np.testing.assert_allclose(measured, rates, atol=0.05)


@pytest.mark.parametrize(("element", "rates"), [("tri3", [2, 1]), ("tri6", [3, 2])])
def test_triangles_converge_at_the_expected_rates(element, rates):
    measured = np.log2(cantilever_errors(element, 24) / cantilever_errors(element, 48))
    assert (measured > np.array(rates) - 0.05).all()
    assert (measured < np.array(rates) + 0.3).all()


def test_every_node_prescribed():
    mesh = distorted("quad4", 0)
    moved, reactions = solve_static(mesh, [Support(np.arange(len(mesh.nodes)), x=1, y=2)], **MATERIAL)
    assert (moved == [1, 2]).all()
    np.testing.assert_allclose(reactions, 0, atol=1e-8)


@pytest.mark.parametrize(
    ("supports", "material", "message"),
    [
        ([], {}, "move freely"),
        ([Support(0, x=0, y=0)], {}, "move freely"),
        ([Support(range(20), y=0)], {}, "move freely"),
        ([Support([0, 1], x=0, y=0), Support(1, x=0.1)], {}, "support 2: an earlier support"),
        ([Support([0, 1], x=0, y=np.nan)], {}, "finite"),
        ([Support([0, 1], x=0, y=0)], {"thickness": 0}, "positive"),
        ([Support([0, 1], x=0, y=0)], {"poisson_ratio": 0.6}, "Poisson"),
    ],
)
def test_bad_problems_are_refused(supports, material, message):
    with pytest.raises(InputError, match=message):
        solve_static(distorted("quad4", 0), supports, **MATERIAL | material)
