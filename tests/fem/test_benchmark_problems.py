"""The patch test and Cook's membrane as fixture studies, so that they pass through the solver that users run."""

import numpy as np
import pytest

from tests.fem.studies import BOTTOM, LEFT, RIGHT, SOURCES, TOP, simulator

PATCH = "*NODE\n1,0,0\n2,100,0\n3,100,40\n4,0,40\n5,17,7\n6,75,10\n7,67,27\n8,33,27\n*ELEMENT, TYPE={}\n{}"
QUADS = [(1, 2, 6, 5), (2, 3, 7, 6), (3, 4, 8, 7), (4, 1, 5, 8), (5, 6, 7, 8)]


def patch_deck(element):
    cells = QUADS if "quad" in element else [half for a, b, c, d in QUADS for half in ((a, b, c), (a, c, d))]
    places = np.array([line.split(",")[1:] for line in PATCH.splitlines()[1:9]], dtype=float)
    middles = {}
    if element in ("quad8", "tri6"):
        sides = [[frozenset(side) for side in zip(cell, (*cell[1:], cell[0]), strict=True)] for cell in cells]
        cells = [
            (*cell, *(middles.setdefault(side, 9 + len(middles)) for side in own))
            for cell, own in zip(cells, sides, strict=True)
        ]
    rows = [",".join(map(str, (number, *cell))) for number, cell in enumerate(cells, 1)]
    nodes = ["{},{},{}".format(number, *places[np.array([*side]) - 1].mean(axis=0)) for side, number in middles.items()]
    return PATCH.format(f"CPS{element[-1]}", "\n".join([*rows, "*NODE", *nodes]))


@pytest.mark.parametrize("source", SOURCES)
@pytest.mark.parametrize("element", ["quad4", "quad8", "tri3", "tri6"])
def test_uniform_pressures_strain_a_distorted_patch_uniformly(tmp_path, element, source):
    (tmp_path / "patch.inp").write_text(patch_deck(element))
    study = {
        "kind": "fixture",
        "part": {"thickness": 2, "youngs_modulus": 1e5, "poisson_ratio": 0.25},
        "mesh": {"file": str(tmp_path / "patch.inp"), "refine": 2},
        "locators": [
            {"name": "A", "edge": BOTTOM, "at": 25, "width": 50},
            {"name": "B", "edge": BOTTOM, "at": 75, "width": 50},
            {"name": "C", "edge": LEFT, "at": 20, "width": 40},
        ],
        "clamps": [
            {"name": "x", "edge": RIGHT, "at": 20, "width": 40, "force": 30 * 80},
            {"name": "y", "edge": TOP, "at": 50, "width": 100, "force": 10 * 200},
        ],
    }
    solution = simulator(study, influence=source).solve({})
    strains = -np.array([30 - 0.25 * 10, 10 - 0.25 * 30]) / 1e5
    np.testing.assert_allclose(solution.displacements[0], 1000 * strains * solution.layout.model.mesh.nodes, atol=1e-9)


def test_cooks_membrane():
    """Rough rigid pads build the left edge in, and the cutter shears the right one. Converged: 23.97 F / (E t)."""
    wall = {"edge": [[0, 0], [0, 44]], "width": 1, "friction": 1, "shear_stiffness": 1e9}
    study = {
        "kind": "fixture",
        "part": {
            "outline": [[0, 0], [48, 44], [48, 60], [0, 44]],
            "thickness": 1,
            "youngs_modulus": 1e5,
            "poisson_ratio": 1 / 3,
        },
        "mesh": {"size": 1},
        "locators": [{"name": f"L{pad}", "at": pad + 0.5, **wall} for pad in range(44)],
        "cuts": [{"front": [[48, 44], [48, 60]], "feed": [-6, -2], "steps": 1, "force": [0, 100]}],
    }
    solution = simulator(study).solve({})
    assert solution.displacements[1, solution.layout.model.mesh.nearest_node([48, 52]), 1] == pytest.approx(
        23.97, rel=2e-3
    )
