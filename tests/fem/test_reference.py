"""The reference tables, through every source of influence fields."""

import numpy as np
import pytest

from surrofem.fem.plane.solver import PlaneSolver
from tests.fem.studies import RESPONSES, SOURCES, reference, simulator


def assert_matches(solver, expected):
    table = solver.simulate(expected.drop(columns=RESPONSES)).table
    np.testing.assert_allclose(table[RESPONSES], expected[RESPONSES], rtol=1e-7)
    assert set(table.status) == {"ok"}
    assert list(table.holds) == list(expected.min_reaction_N >= 0)


@pytest.fixture
def routes(monkeypatch):
    """How many stages each table that was used covers, with 0 for back-substitution."""
    taken, from_table, back_substitute = set(), PlaneSolver._from_table, PlaneSolver._back_substitute

    def spy_on_table(self, table, *rest):
        taken.add(len(set(table.fields.stage_row)))
        from_table(self, table, *rest)

    monkeypatch.setattr(PlaneSolver, "_from_table", spy_on_table)
    monkeypatch.setattr(PlaneSolver, "_back_substitute", lambda *all_: (taken.add(0), back_substitute(*all_)))
    return taken


@pytest.mark.parametrize("source", SOURCES)
@pytest.mark.parametrize("name", ["plate-42", "springs", "plate-1050", "plate-10752"])
def test_reference_tables(name, source, routes):
    study, expected = reference(name)
    assert_matches(simulator(study, influence=source), expected)
    assert (0 in routes) == (source == "back-substitution")


@pytest.mark.parametrize("source", SOURCES)
@pytest.mark.parametrize("name", ["lifting", "sliding"])
def test_reference_tables_of_contacts_that_open_and_slide(name, source, routes):
    study, expected = reference(name)
    table = simulator(study, influence=source).simulate(expected.drop(columns=[*RESPONSES, "holds"])).table
    np.testing.assert_allclose(table.min_reaction_N, expected.min_reaction_N, rtol=1e-6)
    np.testing.assert_allclose(table[RESPONSES][expected.holds], expected[RESPONSES][expected.holds], rtol=1e-6)
    assert set(table.status) == {"ok"}
    assert list(table.holds) == list(expected.holds)
    assert (0 in routes) == (source == "back-substitution")


@pytest.mark.parametrize("source", SOURCES)
@pytest.mark.parametrize("name", ["solid", "straps"])
def test_reference_tables_of_solids(name, source):
    study, expected = reference(name)
    table = simulator(study, influence=source).simulate(expected.drop(columns=[*RESPONSES, "holds"])).table
    np.testing.assert_allclose(table.min_reaction_N, expected.min_reaction_N, rtol=1e-6)
    np.testing.assert_allclose(table[RESPONSES][expected.holds], expected[RESPONSES][expected.holds], rtol=1e-6)
    assert set(table.status) == {"ok"}
    assert list(table.holds) == list(expected.holds)


@pytest.mark.parametrize(("name", "limit"), [("plate-42", 6e-4), ("springs", 2e-3), ("plate-1050", 1.5e-2)])
def test_a_small_memory_limit_tabulates_one_stage_at_a_time(name, limit, routes):
    study, expected = reference(name)
    assert_matches(simulator(study, influence="table", memory_limit_gb=limit), expected)
    assert routes == {1}


def test_no_room_for_any_table_means_back_substitution(routes):
    study, expected = reference("plate-42")
    assert_matches(simulator(study, influence="table", memory_limit_gb=1e-9), expected)
    assert routes == {0}


def test_auto_builds_the_table_once_small_batches_have_repaid_it(routes):
    study, expected = reference("plate-42")
    solver = simulator(study)
    for _ in range(6):  # the same pads again cost nothing
        assert_matches(solver, expected[:1])
    assert routes == {0}
    for row in range(1, 6):
        assert_matches(solver, expected[row : row + 1].reset_index(drop=True))
    assert routes == {0, 11}
