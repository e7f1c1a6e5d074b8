import itertools
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import surrofem
from surrofem.core.errors import InputError
from surrofem.core.factors import Factor, Space
from surrofem.core.schema import parse
from surrofem.optimize.compare import compare
from surrofem.optimize.methods import METHODS
from surrofem.optimize.search import planned_evaluations, search, tuner
from surrofem.optimize.spec import OptimizeSpec

RANGE = Factor(low=-1, high=1)
BOX = Space(dict.fromkeys("abc", RANGE))
MIXED = Space(
    {"a": RANGE, "b": Factor(low=-1, high=1, step=0.1), "c": Factor(levels=(-1, 0, 1)), "k": Factor(levels=("p", "q"))}
)
STEPS = Space(dict.fromkeys("abc", Factor(low=-1, high=1, step=0.25)))


def goal(*constraints, **objective):
    return parse(OptimizeSpec, {**(objective or {"minimize": "y"}), "subject_to": list(constraints)})


class Bowl:
    def __init__(self, name="y"):
        self.name, self.tables = name, []

    def __call__(self, points):
        value = (points.a - 0.3) ** 2 + (points.b + 0.4) ** 2 + (points.c - 0.1) ** 2 + (points.get("k") == "p")
        self.tables.append(points.assign(**{self.name: value}))
        return self.tables[-1]

    @property
    def seen(self):
        return pd.concat(self.tables, ignore_index=True)


@pytest.mark.parametrize("method", METHODS)
def test_every_method_solves_a_constrained_mixed_problem_within_its_budget(method):
    bowl = Bowl()
    found = search(bowl, MIXED, goal("a <= 0.2"), method=method, budget=1500)
    assert found.evaluations == len(bowl.seen) <= 1500
    assert bowl.seen.a.max() <= 0.2 + 1e-15
    assert found.best["y"] == bowl.seen.y.min() == found.leaders.objective[0]
    assert found.best["y"] == pytest.approx(0.02, abs=0.06 if method in ("random", "grid", "boa") else 2e-3)


@pytest.mark.parametrize("method", ["auto", "ga", "pso", "gwo", "woa", "boa", "de"])
def test_beats_random_search(method):
    summary = compare(Bowl(), BOX, goal(), ["random", method], 1000, 3).summary
    assert summary.method.tolist() == [method, "random"]


@settings(max_examples=40, deadline=None, derandomize=True)
@given(
    st.sampled_from([name for name in METHODS if name != "grid"]), st.integers(1, 90), st.none() | st.integers(4, 30)
)
def test_spends_any_budget_exactly_and_repeatably(method, budget, population):
    bowl, options = Bowl(), {"method": method, "budget": budget, "population": population}
    found = search(bowl, BOX, goal("a + b <= 0"), 3, **options)
    assert len(bowl.seen) == found.evaluations == planned_evaluations(BOX, **options) == budget
    assert search(Bowl(), BOX, goal("a + b <= 0"), 3, **options).best == found.best


@pytest.mark.parametrize(("counts", "points"), [((3, 3, 3, 3, 3), 243), ((10, 10, 9, 7, 5), 31_500)])
def test_grid_ranks_its_top_ten_as_brute_force_does(counts, points):
    weights, space = np.sqrt([2, 3, 5, 7, 11]), Space(dict.fromkeys("abcde", RANGE))
    levels = dict(zip(space, counts, strict=True))
    found = search(lambda p: p.assign(y=np.sin(p @ weights)), space, goal(maximize="y"), method="grid", levels=levels)
    every = np.sin(np.array(list(itertools.product(*(np.linspace(-1, 1, n) for n in counts)))) @ weights)
    assert found.evaluations == points
    assert found.leaders.objective.tolist() == pytest.approx(np.sort(every)[:-11:-1], abs=1e-11)


def test_grid_takes_listed_values():
    found = search(Bowl(), MIXED, goal(), method="grid", levels={"a": [0.3, 0.7], "b": [-0.4], "k": ["q"]})
    assert (found.evaluations, found.best) == (6, {"a": 0.3, "b": -0.4, "c": 0, "k": "q", "y": pytest.approx(0.01)})


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"method": "gwoo"}, "did you mean 'gwo'"),
        ({"budget": 0}, "budget: give a whole number"),
        ({"population": 2}, "population: give a whole number"),
        ({"levels": 3}, "only the method 'grid'"),
        ({"method": "grid", "levels": 3, "budget": 50}, "54 points, and the budget is 50"),
        ({"method": "grid", "levels": {"aa": 3}}, "did you mean 'a'"),
        ({"method": "grid", "levels": {"a": [2]}}, "from -1 to 1"),
        ({"method": "grid", "levels": {"b": [0.25]}}, "not one of the factor's steps"),
    ],
)
def test_refuses_bad_options(options, message):
    with pytest.raises(InputError, match=message):
        search(Bowl(), MIXED, goal(), **options)


def test_refuses_an_absurd_grid():
    with pytest.raises(InputError, match="1,000,000,000 points"):
        planned_evaluations(BOX, method="grid", levels=1000)


def test_auto_enumerates_a_small_discrete_space():
    bowl = Bowl()
    assert search(bowl, STEPS, goal()).evaluations == len(bowl.seen.drop_duplicates()) == 9**3


@pytest.mark.parametrize("method", METHODS)
def test_tuner_never_pays_twice(method):
    bowl = Bowl("error")
    best = tuner(method, 60)(bowl, STEPS, 0)
    assert len(bowl.seen.drop_duplicates()) == len(bowl.seen) <= 60
    assert bowl(pd.DataFrame([best])).error[0] == bowl.seen.error.min()


def test_leaders_are_distinct_and_include_the_other_basin():
    def wells(points):
        return points.assign(y=np.minimum(abs(points.a - 0.5), 0.001 + abs(points.a + 0.5)) + abs(points.b))

    leaders = search(wells, Space(dict.fromkeys("ab", RANGE)), goal()).leaders
    assert leaders.a[:2].tolist() == pytest.approx([0.5, -0.5], abs=2e-3)
    assert leaders.objective.is_monotonic_increasing and len(leaders) == 2
    assert all(abs(p - q).max() >= 0.1999 for p, q in itertools.combinations(leaders[["a", "b"]].to_numpy(), 2))


def test_start_is_free_and_counts_only_inside_the_bounds():
    start = pd.DataFrame({"a": [0.3, 2.0], "b": -0.4, "c": 0.1, "y": [0.0, -1.0]})
    found = search(Bowl(), BOX, goal(), budget=10, start=start)
    assert (found.evaluations, found.best["a"], found.best["y"]) == (10, 0.3, 0)


def test_impossible_constraints_among_factors_cost_nothing():
    found = search(Bowl(), BOX, goal("a >= 2"), method="pso", budget=100)
    assert (found.feasible, found.evaluations, found.best["a"], len(found.leaders)) == (False, 0, 1, 0)


def test_curves_are_the_running_best_of_each_evaluation():
    bowl = Bowl()
    curves = compare(bowl, BOX, goal("y <= 0.5", maximize="y"), ["random"], 50, 5).curves
    values = bowl.seen.y.to_numpy().reshape(5, 50)
    running = np.sort(np.maximum.accumulate(np.where(values <= 0.5, values, -np.inf), axis=1), axis=0)
    running[np.isinf(running)] = np.nan
    np.testing.assert_allclose(curves[["low", "median", "high"]].T, running[1:4])


def test_the_default_finds_the_plates_optimum():
    study = surrofem.load(Path(__file__).parents[1] / "reference" / "plate-42.toml")
    study.simulator.prepare(planned_evaluations(study.space))
    found = search(lambda p: p.join(study.simulator.simulate(p).table), study.space, study.file.optimize, 1)
    assert found.feasible and found.best["max_deformation_um"] == pytest.approx(0.67002, rel=1e-3)
