import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.spatial.distance import cdist, pdist
from scipy.stats import qmc

from surrofem.core.errors import InputError
from surrofem.core.expression import Constraint
from surrofem.core.factors import Factor, Space
from surrofem.doe.plans import spread_plan

KINDS = ["sobol", "random", "lhs"]
CUBE = Space({name: Factor(low=0.0, high=1.0) for name in "xyz"})
MIXED = Space({**CUBE, "n": Factor(low=1.0, high=9.0, step=2.0), "c": Factor(levels=("a", "b", "c"))})


def plan(kind, runs, space=CUBE, rules=(), existing=None, rows=1000, seed=0):
    constraints = [Constraint(rule) for rule in rules]
    blocks = spread_plan(space, kind, runs, np.random.default_rng(seed), rows, constraints, existing)
    return pd.concat(blocks, ignore_index=True)


def one_per_slice(table):
    return (np.arange(len(table)) == np.sort(np.floor(table.to_numpy() * len(table)), axis=0).T).all()


def test_plain_plans_are_the_libraries_sequences():
    assert (plan("sobol", 64, rows=7).to_numpy() == qmc.Sobol(3, rng=np.random.default_rng(0)).random(64)).all()
    assert (plan("random", 64, rows=7).to_numpy() == np.random.default_rng(0).random((64, 3))).all()


@settings(max_examples=12, derandomize=True, deadline=None)
@given(st.sampled_from(KINDS[:2]), st.integers(1, 60), st.integers(1, 70), st.booleans())
def test_constrained_plans_are_nested_whatever_the_blocks(kind, runs, rows, augment):
    options = {
        "space": MIXED,
        "rules": ["x * n + y <= 2"],
        "existing": plan("random", 5, MIXED, seed=9) if augment else None,
    }
    short, long = plan(kind, runs, rows=rows, **options), plan(kind, 80, **options)
    assert short.equals(long[:runs])
    assert (long.x * long.n + long.y <= 2).all()


@pytest.mark.parametrize("kind", KINDS)
def test_a_triangle_is_filled_evenly(kind):
    table = plan(kind, 600, rules=["x + y <= 1"])
    assert len(table) == 600 and (table.x + table.y <= 1).all()
    assert table.mean().tolist() == pytest.approx([1 / 3, 1 / 3, 1 / 2], abs=0.03)


@pytest.mark.parametrize("runs", [1, 2, 30, 600])
def test_a_hypercube_has_one_run_in_each_slice(runs):
    assert one_per_slice(plan("lhs", runs))


def test_a_small_hypercube_is_better_spread_than_the_best_of_many():
    best = max(pdist(qmc.LatinHypercube(3, rng=seed).random(30)).min() for seed in range(200))
    assert pdist(plan("lhs", 30)).min() > 1.25 * best


def test_a_hypercube_keeps_its_slices_as_far_as_constraints_allow():
    mild, tight = plan("lhs", 30, rules=["x + y <= 1.5"]), plan("lhs", 30, rules=["x + y <= 0.5"])
    assert one_per_slice(mild) and (mild.x + mild.y <= 1.5).all()
    assert one_per_slice(tight[["z"]]) and (tight.x + tight.y <= 0.5).all()


def test_a_doubled_hypercube_is_a_hypercube():
    first = plan("lhs", 15)
    assert one_per_slice(pd.concat([first, plan("lhs", 15, existing=first)]))


@pytest.mark.parametrize("kind", KINDS)
def test_added_runs_go_where_there_are_none(kind):
    existing = plan("sobol", 60, rules=["x <= 0.5"], seed=5)
    assert (plan(kind, 12, existing=existing).x > 0.5).sum() >= 11


@pytest.mark.parametrize("kind", KINDS)
def test_the_same_seed_repeats_no_run(kind):
    existing = plan(kind, 20).round(6)
    assert cdist(existing, plan(kind, 20, existing=existing)).min() > 0.05


def test_a_sobol_plan_is_continued():
    assert np.array_equal(plan("sobol", 16, MIXED, existing=plan("sobol", 16, MIXED)), plan("sobol", 32, MIXED)[16:])


@pytest.mark.parametrize("kind", KINDS)
def test_added_runs_take_the_last_free_settings(kind):
    space = Space({"n": MIXED["n"], "c": MIXED["c"]})
    grid = pd.merge(pd.DataFrame({"n": [1.0, 3, 5, 7, 9]}), pd.DataFrame({"c": list("abc")}), how="cross")
    added = plan(kind, 4, space, existing=grid[4:])
    assert sorted(added.to_numpy().tolist()) == grid[:4].to_numpy().tolist()
    with pytest.raises(InputError, match="cover every allowed setting"):
        plan(kind, 1, space, existing=grid)


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("rule", ["x + y >= 3", "sqrt(-1 - x) >= 0", "1 >= 2"])
def test_constraints_that_leave_nothing_are_named(kind, rule):
    with pytest.raises(InputError) as error:
        plan(kind, 10, rules=["z <= 0.5", rule])
    assert f"loosen '{rule}'" in str(error.value)
