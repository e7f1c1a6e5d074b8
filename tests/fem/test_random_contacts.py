"""Random fixtures against checks that share no code with the contact solver, and those checks against known answers."""

import numpy as np
import pytest

from benchmarks.contact_law import Statics, examine, jumps, random_layouts


@pytest.mark.parametrize("seed", [0, 1, 3, 5, 8, 10, 11])
def test_what_holds_obeys_the_law_and_what_lets_go_has_no_solution(seed):
    counts, breach, faults = examine(seed, 100, searches=1)
    assert faults == []
    assert breach < 1e-6
    assert counts["moved"] > 0 and counts["held"] + counts["gone"] == 100


def test_the_hold_margin_passes_through_zero():
    steps = jumps(0, 10)
    assert len(steps) > 5 and steps.max() < 1e-4


@pytest.mark.parametrize("seed", [0, 1])
def test_the_checks_tell_a_lawful_solution_from_an_all_stuck_one(seed):
    solver, loading = random_layouts(seed, 8)
    statics, solved = Statics(solver.model, loading), solver.solve(loading, fields=True)
    rows = np.flatnonzero(solved.moved & (solved.responses["hold_margin_N"] > 0))
    stuck = solver.solve(loading.rows(rows), fields=True, stuck=True)
    assert statics.breach(rows, stuck.arrays).min() > 1e-3
    assert statics.imbalance(rows, np.full(len(rows), 3)).max() < 1e-6
    assert statics.search(rows[0], 3, statics.datum(rows[0], 3)) == "found"
