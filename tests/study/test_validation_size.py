"""How many fresh runs a validation waits for."""

import pytest

from surrofem.core.protocols import Cost
from surrofem.study.models.validating import repeatable_runs


@pytest.mark.parametrize(("run_s", "peak_s", "runs"), [(0, 0, 1000), (1e-5, 0, 1000), (0.025, 0.1, 80), (5, 0, 50)])
def test_a_slow_solver_makes_fewer_fresh_runs(run_s, peak_s, runs):
    assert repeatable_runs(Cost(repeatable=True, run_s=run_s, dear={"peak": peak_s})) == runs
