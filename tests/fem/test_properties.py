"""What must hold for any part and layout, on seeded random ones."""

import copy
import pickle

import numpy as np
import pandas as pd
import pytest

from tests.fem import oracle
from tests.fem.studies import RESPONSES, SOURCES, block, random_fixture, simulator, substituted

ELEMENTS = ["quad4", "quad8"]


def moved_by(study, matrix, shift):
    """The study mirrored or turned by a matrix that keeps the axes, and then shifted."""
    study, matrix = copy.deepcopy(study), np.array(matrix)

    def place(points):
        return (points @ matrix.T + shift).tolist()

    study["part"]["outline"] = place(study["part"]["outline"])
    for contact in study["locators"] + study["clamps"]:
        contact["edge"] = place(contact["edge"])
    source, sign = np.abs(matrix).argmax(axis=1), matrix.sum(axis=1)
    for cut in study["cuts"]:
        cut["front"], cut["feed"] = place(cut["front"]), (matrix @ cut["feed"]).tolist()
        cut["force"] = [f"{sign[axis]} * {cut['force'][source[axis]]}" for axis in (0, 1)]
    lines = [np.array(study["mesh"]["xy"[source[axis]]]) * sign[axis] + shift[axis] for axis in (0, 1)]
    study["mesh"] |= {"x": sorted(lines[0].tolist()), "y": sorted(lines[1].tolist())}
    return study


@pytest.mark.parametrize("locators", range(3, 8))
@pytest.mark.parametrize("element", ELEMENTS)
def test_agrees_with_lagrange_multipliers(element, locators):
    study, points = random_fixture(locators + 11 * ELEMENTS.index(element), element, locators, rows=3)
    oracle.assert_agrees(study, points)
    values = points.iloc[0].to_dict()
    nodes, moved, reactions, _ = oracle.solve(substituted(study, values))
    solution = simulator(study).solve(values)
    same = np.linalg.norm(solution.layout.model.mesh.nodes[:, None] - nodes, axis=2).argmin(axis=1)
    np.testing.assert_allclose(solution.displacements, moved[:, same], atol=1e-8 * np.abs(moved).max())
    np.testing.assert_allclose(solution.reactions, reactions, atol=1e-8 * np.abs(reactions).max())


@pytest.mark.parametrize("seed", range(5))
def test_forces_and_moments_balance_in_every_state(seed):
    study, points = random_fixture(seed, ELEMENTS[seed % 2], 3 + seed, rows=40)
    reactions = simulator(study).simulate(points, fields=True).fields["reaction_N"]

    def resultant(position, force):
        position, force = np.broadcast_arrays(position, force)
        return np.column_stack([force, position[:, 0] * force[:, 1] - position[:, 1] * force[:, 0]])[:, None]

    def unit(contact):
        start, end = np.array(contact["edge"])
        tangent = (end - start) / np.linalg.norm(end - start)
        normal = np.array([-tangent[1], tangent[0]])
        inward = normal * np.sign((np.mean(study["part"]["outline"], axis=0) - start) @ normal)
        return resultant(start + np.outer(points[contact["at"]], tangent), inward)

    total = sum(unit(locator) * reactions[:, :, [n]] for n, locator in enumerate(study["locators"]))
    total += sum(unit(clamp) * points[[clamp["force"]]].to_numpy()[:, None] for clamp in study["clamps"])
    cutting = [
        resultant(np.mean(cut["front"], axis=0) + np.multiply(cut["feed"], step / cut["steps"]), points[cut["force"]])
        for cut in study["cuts"]
        for step in range(cut["steps"] + 1)
    ]
    total[:, 1:] += np.concatenate(cutting, axis=1)
    np.testing.assert_allclose(total, 0, atol=1e-6)


@pytest.mark.parametrize(
    ("matrix", "shift"),
    [
        ([[-1, 0], [0, 1]], [0, 0]),
        ([[1, 0], [0, -1]], [0, 0]),
        ([[0, 1], [1, 0]], [0, 0]),
        ([[0, -1], [1, 0]], [3.3, -7.7]),
        ([[1, 0], [0, 1]], [-51.7, 0.1]),
        ([[1, 0], [0, 1]], [25_000.1, -13_000.7]),
        ([[-1, 0], [0, 1]], [1e6 + 0.1, -3e6 + 0.7]),
    ],
)
@pytest.mark.parametrize("seed", range(2))
def test_mirroring_turning_and_shifting_change_nothing(seed, matrix, shift):
    study, points = random_fixture(seed, ELEMENTS[seed], 3 + 2 * seed, rows=30)
    here, there = (simulator(each).simulate(points).table for each in (study, moved_by(study, matrix, shift)))
    assert set(here.status) == set(there.status) == {"ok"}
    np.testing.assert_allclose(there[RESPONSES], here[RESPONSES], rtol=1e-7, atol=1e-7)


@pytest.mark.parametrize(("seed", "refine"), list(enumerate([1, 1, 3, 4, 7])))
def test_the_search_finds_the_maximum_of_the_fields(seed, refine):
    study, points = random_fixture(seed, ELEMENTS[seed % 2], 3 + seed, rows=150)
    solver = simulator(study, influence="table", mesh=study["mesh"] | {"refine": refine})
    table, fields = solver.simulate(points).table, solver.simulate(points, fields=True).fields
    largest = np.linalg.norm(fields["displacement_um"], axis=3).max(axis=(1, 2))
    np.testing.assert_allclose(table.max_deformation_um, largest, rtol=1e-12)
    np.testing.assert_allclose(table.surface_error_um, np.abs(fields["surface_um"]).max(axis=1), rtol=1e-12)
    pushing = np.where(table.holds, table.min_reaction_N.clip(lower=0), table.min_reaction_N)  # an open rest carries 0
    np.testing.assert_allclose(pushing, fields["reaction_N"].min(axis=(1, 2)), atol=1e-8)


def test_factors_that_change_the_geometry_the_material_and_the_steps():
    study = block(
        part={"outline": [[0, 0], [100, 0], [100, "top"], [0, "top"]], "poisson_ratio": "nu"},
        mesh=block()["mesh"] | {"y": [0, 10, 20, 30, "top"]},
        hold={"edge": [[0, "top"], [100, "top"]], "force": "force"},
        cut={"front": [[100, 30], [100, "top"]], "steps": "steps"},
        A={"width": "width"},
    )
    points = {"top": [40, 35, 40, 40, 35, 40], "nu": [0.3, 0.3, 0.1, 0.3, 0.3, 0.3], "steps": [2, 2, 2, 4, 2, 1]}
    points |= {"width": [0, 3, 10, 17, 30, 5], "force": [0, 10, 200, 900, 5000, 1]}
    oracle.assert_agrees(study, pd.DataFrame(points, index=[9, 3, 3, 0, 7, 1]))


@pytest.mark.parametrize("source", SOURCES)
def test_order_threads_and_pickling_change_nothing(source):
    study, points = random_fixture(1, "quad4", 4, rows=200)
    solver = simulator(study, influence=source)
    expected = solver.simulate(points).table[RESPONSES]
    twin = pickle.loads(pickle.dumps(solver))
    twin.prepare(len(points), workers=2)
    np.testing.assert_allclose(twin.simulate(points[::-1]).table[RESPONSES][::-1], expected, rtol=1e-10)
