import numpy as np
import pandas as pd
import pytest

from surrofem.core.errors import InputError
from surrofem.core.factors import Factor, Space
from surrofem.core.schema import parse
from surrofem.optimize.search import planned_evaluations, search
from surrofem.optimize.spec import OptimizeSpec


def box(*bounds):
    return Space({f"x{index}": Factor(low=low, high=high) for index, (low, high) in enumerate(bounds)})


def goal(*constraints, **objective):
    return parse(OptimizeSpec, {**(objective or {"minimize": "y"}), "subject_to": list(constraints)})


def solver(function):
    return lambda points: pd.DataFrame({**points, "status": "ok", **function(*points.to_numpy().T)})


def g04(a, b, c, d, e):
    return {
        "y": 5.3578547 * c**2 + 0.8356891 * a * e + 37.293239 * a - 40792.141,
        "u": 85.334407 + 0.0056858 * b * e + 0.0006262 * a * d - 0.0022053 * c * e,
        "v": 80.51249 + 0.0071317 * b * e + 0.0029955 * a * b + 0.0021813 * c**2,
        "w": 9.300961 + 0.0047026 * c * e + 0.0012547 * a * c + 0.0019085 * c * d,
    }


def g06(a, b):
    return {"y": (a - 10) ** 3 + (b - 20) ** 3, "u": (a - 5) ** 2 + (b - 5) ** 2, "v": (a - 6) ** 2 + (b - 5) ** 2}


def spring(wire, coil, turns):
    shear = (4 * coil**2 - wire * coil) / (12566 * (coil * wire**3 - wire**4)) + 1 / (5108 * wire**2)
    return {
        "y": (turns + 2) * coil * wire**2,
        "u": coil**3 * turns / (71785 * wire**4),
        "v": shear,
        "w": 140.45 * wire / (coil**2 * turns),
    }


def trap(*x):
    """A kinked basin cut by a constraint at 1, beside a wider one that is 0.8 % worse."""
    x = np.array(x).T
    true = 0.9 + np.abs(x - [0.2, 0.7, 0.3, 1.0, 0.25]).max(axis=1)
    false = 1.008 + 0.8 * np.abs(x - [0.75, 0.3, 0.6, 0.4, 0.7]).max(axis=1)
    return {"y": np.minimum(true, false), "u": x[:, 0] + x[:, 2] + x[:, 4]}


def rastrigin(*x):
    shifted = np.array(x).T - [1.3, -2.1, 0.7, 3.2, -0.4]
    return {"y": 1 + np.sum(shifted**2 + 2 * (1 - np.cos(2 * np.pi * shifted)), axis=1)}


# g04 and g06 are from the CEC 2006 constrained suite; the spring is Arora's tension spring.
PROBLEMS = {
    "g04": (
        g04,
        box((78, 102), (33, 45), (27, 45), (27, 45), (27, 45)),
        goal("0 <= u <= 92", "90 <= v <= 110", "20 <= w <= 25"),
        -30665.53867,
    ),
    "g06": (g06, box((13, 100), (0, 100)), goal("u >= 100", "v <= 82.81"), -6961.81388),
    "spring": (
        spring,
        box((0.05, 2), (0.25, 1.3), (2, 15)),
        goal("u >= 1", "v <= 1", "w >= 1", "x0 + x1 <= 1.5"),
        0.01266523,
    ),
    "trap": (trap, box(*[(0, 1)] * 5), goal("u >= 1.05"), 1.0),
    "rastrigin": (rastrigin, box(*[(-5, 5)] * 5), goal(), 1.0),
}


@pytest.mark.parametrize("seed", range(2))
@pytest.mark.parametrize("name", PROBLEMS)
def test_finds_the_known_optimum(name, seed):
    function, space, spec, known = PROBLEMS[name]
    found = search(solver(function), space, spec, seed)
    assert found.feasible
    assert found.best["y"] == pytest.approx(known, rel=1e-4)
    assert all(constraint.margin(found.best) >= 0 for constraint in spec.subject_to)


def test_maximises_onto_a_bound_and_accounts_for_every_evaluation():
    space, batches = box((0, 2), (-1, 1)), []
    evaluate = solver(lambda a, b: {"y": a - (b - 0.3) ** 2})
    found = search(evaluate, space, goal(maximize="y"), 0, batches.append)
    assert found.best == {"x0": 2, "x1": pytest.approx(0.3, abs=1e-6), "y": pytest.approx(2)}
    assert sum(batches) == found.evaluations == planned_evaluations(space)
    assert found.history["best"].is_monotonic_increasing
    assert found.history.iloc[-1].tolist() == [found.evaluations, found.best["y"]]
    assert search(evaluate, space, goal(maximize="y"), 0).best == found.best


def test_never_takes_a_point_that_failed_or_does_not_hold():
    def function(a, b):
        holds = pd.array(np.where(a < 0.2, None, b >= 0.4), dtype="boolean")
        return {"y": a + b, "status": np.where(a < 0.3, "invalid", "ok"), "holds": holds}

    found = search(solver(function), box((0, 1), (0, 1)), goal())
    assert found.best["x0"] >= 0.3 and found.best["x1"] >= 0.4
    assert found.best["y"] == pytest.approx(0.7, abs=1e-5)


def test_returns_the_nearest_miss():
    found = search(solver(lambda a: {"y": a, "u": -((a - 0.6) ** 2)}), box((0, 1)), goal("u >= 1"))
    assert not found.feasible
    assert found.best["x0"] == pytest.approx(0.6, abs=1e-4)
    assert found.history["best"].isna().all()


def test_survives_a_solver_that_always_fails():
    assert not search(solver(lambda a: {"y": a * np.nan, "status": "failed"}), box((0, 1)), goal()).feasible


def test_searches_steps_and_categories():
    space = Space({"n": Factor(levels=(1, 3, 5)), "s": Factor(low=0, high=1, step=0.1), "c": Factor(levels=("a", "b"))})
    found = search(lambda p: p.assign(y=(p.n - 3.4) ** 2 + (p.s - 0.33) ** 2 + (p.c == "a")), space, goal())
    assert found.best == {"n": 3, "s": 0.3, "c": "b", "y": pytest.approx(0.1609)}


def test_an_unknown_response_is_named():
    with pytest.raises(InputError, match="did you mean 'stress'"):
        search(solver(lambda a: {"stress": a}), box((0, 1)), goal(minimize="stres"))


@pytest.mark.parametrize("section", [{}, {"minimize": "a", "maximize": "b"}, {"minimize": 3}])
def test_needs_one_objective_that_varies(section):
    with pytest.raises(InputError, match=r"^optimize: .*(exactly one|constant)"):
        parse(OptimizeSpec, section, "optimize")


def test_a_short_search_builds_on_known_runs():
    space, bowl = box(*[(0, 1)] * 6), solver(lambda *x: {"y": np.square(np.array(x) - 0.3).sum(axis=0)})
    gains = []
    for seed in range(5):
        known = bowl(space.from_unit(np.random.default_rng(seed).random((1000, 6))))
        gains.append(search(bowl, space, goal(), seed, budget=100, start=known).best["y"] / known["y"].min())
    assert np.median(gains) < 0.3
