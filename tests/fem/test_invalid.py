"""Layouts that are invalid get a reason; studies that mean nothing get an error."""

import re

import numpy as np
import pandas as pd
import pytest

from surrofem.core.errors import InputError
from tests.fem.studies import BOTTOM, LEFT, RESPONSES, SOURCES, TOP, U_SHAPE, block, responses, simulator

GRID, CUT = block()["mesh"], block()["cuts"][0]
POINT = {"width": 0}
FREE = "the part can move freely"

# A study with the factor v, a value that is valid, one that is not, and the reason.
LAYOUTS = [
    (block(A={"at": "v"}), 4, 3.999, "A hangs off its edge"),
    (block(B={"at": "v"}), 96, 96.001, "B hangs off its edge"),
    (block(B={"at": "v"} | POINT), 100, 1e300, "B hangs off its edge"),
    (block(C={"width": "v"}), 40, 1e300, "C hangs off its edge"),
    (block(B={"edge": [[60, 0], [90, 0]], "at": "v"}), 26, 27, "B hangs off its edge"),
    (block(B={"edge": [[0, 0], [150, 0]], "at": "v"}), 96, 97, "B hangs off its edge"),
    (block(part={"outline": U_SHAPE}, A={"at": "v"}), 36, 36.001, "A hangs off its edge"),
    (block(part={"outline": U_SHAPE}, B={"at": "v"}), 64, 63.999, "B hangs off its edge"),
    (block(part={"outline": U_SHAPE}, B={"at": "v"} | POINT), 60, 50, "B hangs off its edge"),
    (block(part={"outline": U_SHAPE}, B={"at": "v", "width": 30}), 80, 50, "B hangs off its edge"),
    (block(hold={"at": "v"}), 57, 57.001, "hold sits on material that a cut removes"),
    (block(push={"at": "v"} | POINT), 30, 30.001, "push sits on material that a cut removes"),
    (block(B={"at": "v"}), 23, 22.999, "A and B overlap"),
    (block(B={"at": "v", "edge": BOTTOM[::-1]}), 77, 78, "A and B overlap"),
    (block(B={"at": "v"} | POINT), 19, 18, "A and B overlap"),
    (block(hold={"edge": LEFT, "at": "v"}), 27, 26, "C and hold overlap"),
    (block(B={"edge": TOP, "at": "v"}), 50, 15, FREE),
    (block(A=POINT, B={"at": "v"} | POINT), 16, 15, FREE),
    (block(A=POINT, D={"edge": BOTTOM, "at": "v"} | POINT), 50, 15, "[AD] only repeats"),
    (block(A={"at": "v"}), 15, np.nan, "the position of A must be a finite number"),
    (block(A={"width": "v"}), 0, -1, "the width of A must not be negative"),
    (block(A={"stiffness": "v"}), 10, 0, "the stiffness of A must be positive"),
    (block(hold={"force": "v"}), 0, -1, "the force of hold must not be negative"),
    (block(cut={"force": ["1 / v", 0]}), 1, 0, "the force of cut 1 must be finite"),
    (block(part={"thickness": "v"}), 5, 0, "thickness must be positive"),
    (block(part={"youngs_modulus": "v"}), 206e3, 206e9, "in MPa"),
    (block(part={"poisson_ratio": "v"}), 0.3, 0.6, "poisson_ratio: must be above -1"),
    (block(part={"poisson_ratio": "v"}), 0.3, np.inf, "not a finite number"),
    (block(cut={"steps": "v"}), 2, 2.5, "must be a whole number"),
    (block(cut={"steps": "v"}), 2, 3, "misses the grid lines"),
]


@pytest.mark.parametrize("source", SOURCES)
@pytest.mark.parametrize(("study", "good", "bad", "reason"), LAYOUTS, ids=[case[-1] for case in LAYOUTS])
def test_an_invalid_row_has_a_reason_and_leaves_the_others_alone(study, good, bad, reason, source):
    solver = simulator(study, influence=source)
    table = solver.simulate(pd.DataFrame({"v": [good, bad, good]})).table
    assert list(table.status) == ["ok", "invalid", "ok"]
    assert re.search(reason, table.reason[1])
    assert table.loc[1, RESPONSES].isna().all()
    assert not table.holds[1]
    alone = [solver.solve({"v": good}).responses[name] for name in RESPONSES]
    np.testing.assert_allclose(table.loc[[0, 2], RESPONSES], [alone, alone], rtol=1e-9, equal_nan=False)


@pytest.mark.parametrize("source", SOURCES)
@pytest.mark.parametrize(
    ("study", "reason"),
    [
        (block(locators=block()["locators"][:1]), FREE),
        (block(locators=block()["locators"][:2]), FREE),
        (block(C={"edge": BOTTOM, "at": 50}), FREE),
        (block(C={"at": 500}), "C hangs off its edge"),
        (block(hold={"at": 80}), "hold sits on material that a cut removes"),
        (block(locators=[{"name": "A", "edge": BOTTOM, "at": 500, "width": 1}], clamps=[]), "A hangs off its edge"),
    ],
)
def test_a_fixed_layout_that_is_invalid(study, reason, source):
    solution = simulator(study, influence=source).solve({})
    assert solution.reason.startswith(reason)
    assert not solution.holds
    assert np.isnan(solution.displacements).all()
    assert solution.reactions.isna().all(axis=None)


def outlined(*points):
    return block(part={"outline": list(points)}, mesh={"size": 10}, cuts=[], clamps=[])


STUDIES = [
    (outlined([0, 0], [100, 0], [50, 0]), "encloses no area"),
    (outlined([0, 0], [100, 0], [100, -20], [50, -20], [50, 40], [0, 40]), "crosses itself"),
    (block(mesh=GRID | {"x": [0, 60, 50, 100]}), "in increasing order"),
    (block(mesh=GRID | {"y": [0, 30]}), "a corner at y = 40"),
    (block(mesh={"x": [0, 100]}), "both x and y"),
    (block(mesh=GRID | {"size": 5}), "not both"),
    (block(mesh={"size": 0}), "size: must be positive"),
    (block(mesh={"size": 1e-4}), "the limit is 1,000,000"),
    (block(mesh=GRID | {"refine": 0}), "refine: must be a whole number"),
    (block(mesh={"elemnt": "quad4"}), "did you mean 'element'"),
    (block(part={"poisson_ratio": -1}), "must be above -1"),
    (block(part={"thickness": -2}), "thickness must be positive"),
    (block(cut={"steps": 0}), "steps: must be a whole number"),
    (block(cut={"feed": [0, 10]}), "sweeps no area"),
    (block(cut={"front": [[100, 30], [100, 30]]}), "sweeps no area"),
    (block(cut={"feed": [40, 0]}), "reaches outside the part"),
    (block(cut={"front": [[100, 35], [100, 40]]}), "misses the grid lines"),
    (block(cuts=[CUT, CUT]), "an earlier cut has removed"),
    (block(cut={"front": [[50, 0], [50, 40]], "feed": [20, 0]}), "frees a piece"),
    (block(A={"edge": [[0, 0], [0, 0]]}), "the edge of A has no length"),
    (block(A={"edge": [[0, 10], [100, 10]]}), "the edge of A does not run along"),
    (block(A={"edge": [[0, 0], [100, 40]]}), "the edge of A does not run along"),
    (block(A={"name": "B"}), "two contacts are named 'B'"),
]


@pytest.mark.parametrize(("study", "message"), STUDIES, ids=[case[-1] for case in STUDIES])
def test_a_study_that_means_nothing_is_an_error(study, message):
    with pytest.raises(InputError, match=message):
        responses(study)
