"""Valid fixtures at the limits of what is allowed, against the oracle."""

import numpy as np
import pandas as pd
import pytest

from tests.fem import oracle
from tests.fem.studies import BOTTOM, L_SHAPE, RESPONSES, SOURCES, TOP, U_SHAPE, block, responses, simulator

GRID = block()["mesh"]
SECOND_CUT = {"front": [[0, 30], [0, 40]], "feed": [20, 0], "steps": 2, "force": [40, -60]}
CASES = {
    "pads touch": block(A={"at": 40.1, "width": 0.2}, B={"at": 55.35, "width": 30.3}),
    "a point touches a pad": block(A={"at": 20, "width": 0}, B={"at": 50, "width": 60}),
    "pads reach the ends": block(A={"at": 4}, B={"at": 99.85, "width": 0.3}),
    "a pad covers its edge": block(C={"at": 20, "width": 40}),
    "pads meet in a corner": block(A={"at": 4}, C={"at": 4}),
    "pads touch removed material": block(hold={"at": 57}, push={"at": 27}),
    "points touch removed material": block(hold={"at": 60, "width": 0}, push={"at": 30, "width": 0}),
    "points on nodes": block(A={"at": 20, "width": 0}, B={"at": 85, "width": 0}, C={"at": 10, "width": 0}),
    "points on ends": block(A={"at": 0, "width": 0}, B={"at": 100, "width": 0}, C={"at": 40, "width": 0}),
    "an edge runs backwards": block(B={"edge": BOTTOM[::-1], "at": 12}),
    "an edge is part of a side": block(B={"edge": [[63, 0], [97, 0]], "at": 30}),
    "an edge overhangs the part": block(B={"edge": [[-50, 0], [150, 0]], "at": 146}),
    "a locator faces the others": block(D={"edge": TOP, "at": 50, "width": 5}),
    "a very soft spring": block(D={"edge": BOTTOM, "at": 50, "width": 5, "stiffness": 1e-6}),
    "a very stiff spring": block(D={"edge": BOTTOM, "at": 50, "width": 5, "stiffness": 1e12}),
    "no cuts": block(cuts=[]),
    "no clamps": block(clamps=[]),
    "no load at all": block(cuts=[], clamps=[]),
    "one step": block(cut={"steps": 1}),
    "a cut along y": block(cut={"front": [[90, 40], [100, 40]], "feed": [0, -20]}),
    "a slot": block(cut={"front": [[50, 40], [60, 40]], "feed": [0, -20]}),
    "a pocket": block(cut={"front": [[70, 10], [70, 20]], "feed": [-40, 0], "steps": 4}),
    "a cut that leaves a lip": block(cut={"feed": [-90, 0], "steps": 9}, clamps=block()["clamps"][:1]),
    "a slanted feed": block(cut={"front": [[80, 10], [80, 20]], "feed": [-20, 10], "steps": 1}),
    "a front that starts at the top": block(cut={"front": [[100, 40], [100, 30]]}),
    "a cut over a notch": block(part={"outline": U_SHAPE}, cut={"front": [[70, 10], [70, 0]], "steps": 1}),
    "cuts from both ends": block(cuts=[*block()["cuts"], SECOND_CUT]),
    "eighteen states": block(cut={"steps": 16}, mesh=GRID | {"x": [0, 30, *np.linspace(60, 100, 17).tolist()]}),
    "clockwise": block(part={"outline": block()["part"]["outline"][::-1]}),
    "a closed outline with a point mid-edge": block(part={"outline": [[50, 0], [100, 0], *TOP[::-1], [0, 0], [50, 0]]}),
    "grid lines beyond the part": block(mesh=GRID | {"y": [-10, *GRID["y"], 55]}),
    "L-shaped": block(part={"outline": L_SHAPE}, mesh=GRID | {"y": [*GRID["y"], 60]}, hold={"at": 43}),
    "an edge spans a notch": block(part={"outline": U_SHAPE}, A={"at": 36}, B={"at": 64}),
    "points on a notch's corners": block(part={"outline": U_SHAPE}, A={"at": 40, "width": 0}, B={"at": 60, "width": 0}),
    "a locator in a notch": block(part={"outline": U_SHAPE}, C={"edge": [[60, 0], [60, 10]], "at": 5}),
    "incompressible": block(part={"poisson_ratio": 0.5}),
}


@pytest.mark.parametrize("element", ["quad4", "quad8"])
@pytest.mark.parametrize("name", CASES)
def test_agrees_with_the_oracle(name, element):
    """With quad4 the positions are constants; with quad8 they are factors, so whole edges are tabulated."""
    study, values = CASES[name] | {"mesh": CASES[name]["mesh"] | {"element": element}}, {"unused": 0}
    if element == "quad8":
        for kind in ("locators", "clamps"):
            values |= {contact["name"]: contact["at"] for contact in study[kind]}
            study[kind] = [contact | {"at": contact["name"]} for contact in study[kind]]
    oracle.assert_agrees(study, pd.DataFrame([values]))


@pytest.mark.parametrize("at", [20, 23.7])
@pytest.mark.parametrize("element", ["quad4", "quad8"])
def test_a_tiny_pad_is_a_point(element, at):
    widths = [0, *np.logspace(-16, -5, 45)]
    table = responses(block(A={"at": at, "width": "w"}, mesh=GRID | {"element": element}), w=widths)[RESPONSES]
    np.testing.assert_allclose(table, table.iloc[[0] * len(widths)], rtol=1e-5, equal_nan=False)


def test_a_locator_that_carries_nothing_still_holds():
    table = responses(block(cuts=[], push={"force": 0}, hold={"at": "at"}), at=np.linspace(15, 85, 50))
    assert table.holds.all()
    assert (table.min_reaction_N == 0).all()


@pytest.mark.parametrize("size", [3, 7.3, 1000])
def test_a_sized_mesh_fits_the_cuts(size):
    study = block(cut={"steps": 3}, mesh={"element": "quad4", "size": size})
    solution = simulator(study).solve({})
    x, y = (np.unique(axis) for axis in solution.layout.model.mesh.nodes.T)
    assert max(np.diff(x).max(), np.diff(y).max()) <= size
    expected = oracle.solve(study | {"mesh": {"element": "quad4", "x": x, "y": y}})[-1]
    np.testing.assert_allclose(list(solution.responses.values()), expected, rtol=1e-7)


@pytest.mark.parametrize("fields", [False, True])
@pytest.mark.parametrize("source", SOURCES)
@pytest.mark.parametrize("study", [block(A={"at": "a"}), block(part={"poisson_ratio": "a"})], ids=["loading", "shape"])
@pytest.mark.parametrize("values", [[], [-5.0, 500.0], [-np.inf, np.inf]], ids=["empty", "out of range", "infinite"])
def test_batches_without_a_valid_row(values, study, source, fields):
    outcome = simulator(study, influence=source).simulate(pd.DataFrame({"a": values}), fields)
    assert list(outcome.table.columns) == [*RESPONSES, "holds", "status", "reason"]
    assert list(outcome.table.status) == ["invalid"] * len(values)
    assert not outcome.table.holds.any()
    for array in [outcome.table[RESPONSES].to_numpy(), *outcome.fields.values()]:
        assert len(array) == len(values)
        assert np.isnan(array).all()
