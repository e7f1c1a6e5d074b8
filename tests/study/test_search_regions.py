"""What a search may recommend: settings that were tested, that lie on a constraint, and that are good."""

import itertools
import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import surrofem
from surrofem.campaign.campaign import Campaign
from surrofem.core.errors import InputError
from surrofem.core.expression import Constraint
from surrofem.study.search.counted_solver import CountedSolver


def measured(table, goal='maximize = "y"'):
    table.to_csv("runs.csv", index=False)
    factors = "".join(f"{name} = {{ low = 0, high = 400 }}\n" for name in table if name not in ("y", "status"))
    Path("study.toml").write_text(
        f'[factors]\n{factors}[responses]\ny = {{}}\n[data]\ntable = "runs.csv"\n[optimize]\n{goal}'
    )
    return surrofem.load("study.toml")


def solved(top, factors, formula, rest):
    Path("model.py").write_text(f"def simulate({', '.join(factors)}):\n    return {formula}\n")
    lines = "".join(f"{name} = {{ {keys} }}\n" for name, keys in factors.items())
    Path("study.toml").write_text(
        f"{top}\n[factors]\n{lines}[responses]\ny = {{}}\n"
        f'[simulator]\nkind = "python"\nfunction = "model.py:simulate"\nvectorized = true\n{rest}'
    )
    return surrofem.load("study.toml")


def grid(**levels):
    return pd.DataFrame(itertools.product(*levels.values()), columns=list(levels), dtype=float)


@pytest.mark.parametrize(
    ("plan", "formula", "most"),
    [
        (grid(speed=(100, 150, 200), feed=(1, 2, 3)), "speed / 50 + feed", 6),
        (grid(a=(1, 2), b=(1, 2), c=(1, 2)), "a + b + c", 5),
    ],
)
def test_the_corner_that_was_never_run_is_not_recommended(cli, plan, formula, most):
    runs = pd.concat([plan[:-1]] * 2)
    runs["y"] = runs.eval(formula) + np.random.default_rng(0).normal(0, 0.02, len(runs))
    found = measured(runs).optimize()
    assert most - 0.05 < pd.DataFrame([found.optimum.best]).eval(formula)[0] < most + 1e-6 and not found.extrapolated
    assert measured(runs, 'maximize = "y"\nextrapolate = true').optimize().extrapolated
    surrofem.fit(runs, "y", list(plan)).save("model.sfm")
    assert surrofem.load_model("model.sfm").predict(plan).extrapolated.tolist() == [False] * (len(plan) - 1) + [True]


@pytest.mark.parametrize("marked", [True, False])
def test_the_region_where_runs_crashed_is_not_recommended(cli, marked):
    runs = grid(a=range(1, 7), b=range(1, 7))
    crashed = runs.a.isin((3, 4)) & runs.b.isin((3, 4))
    runs["y"] = runs.eval("9 - (a - 3.5)**2 - (b - 3.5)**2").mask(crashed)
    if marked:
        runs["status"] = np.where(crashed, "failed", "ok")
    best = measured(runs).optimize().optimum.best
    assert max(abs(best["a"] - 3.5), abs(best["b"] - 3.5)) == pytest.approx(1, abs=0.01)
    surrofem.fit(runs, "y", ["a", "b"]).save("model.sfm")
    assert surrofem.load_model("model.sfm").predict(runs).extrapolated.equals(crashed.rename("extrapolated"))


@pytest.mark.parametrize(("peak", "inside"), [((2.4, 2.4), True), ((2.8, 2.8), False), ((3.1, 1.5), False)])
def test_analysis_and_predictions_agree_on_what_was_tested(peak, inside):
    runs = grid(a=(1, 2, 3), b=(1, 2, 3))[:-1]
    runs = pd.concat([runs] * 2).eval(f"y = 9 - (a - {peak[0]})**2 - (b - {peak[1]})**2")
    (top,) = surrofem.analyze(runs, "y", ["a", "b"], "quadratic").stationary
    said = surrofem.fit(runs, "y", ["a", "b"]).predict(pd.DataFrame([top.point]))
    assert top.inside == inside != said.extrapolated[0]


@pytest.mark.parametrize("rule", ["rough + finish <= 0.3", "2 * (0.3 - rough - finish) >= 0"])
@pytest.mark.parametrize("how", ["cheap = true", 'method = "ga"\nbudget = 40', "cheap = false"])
def test_a_setting_on_a_constraint_meets_it_in_plans_and_searches(cli, rule, how):
    factors = {"rough": "low = 0.1, high = 0.2, step = 0.1", "finish": "low = 0.05, high = 0.1, step = 0.05"}
    study = solved(
        f'constraints = ["{rule}"]', factors, "100 * rough + 10 * finish", f'[optimize]\nmaximize = "y"\n{how}'
    )
    assert study.optimize(workers=1).optimum.best == {"rough": 0.2, "finish": 0.1, "y": 21}
    for kind in ('"full-factorial"', '"sobol"\nruns = 8', '"d-optimal"\nruns = 4\nmodel = "interactions"'):
        plan = solved(f'constraints = ["{rule}"]', factors, "0", f"[design]\nkind = {kind}").design()
        assert len(plan.drop_duplicates()) == 4


@settings(max_examples=60, derandomize=True, deadline=None)
@given(st.lists(st.integers(-(10**5), 10**5), min_size=3, max_size=3), st.integers(-12, 9))
def test_round_off_is_forgiven_at_any_scale_and_a_true_miss_is_not(digits, power):
    values = {name: float(f"{one}e{power}") for name, one in zip("abc", digits, strict=True)}
    for text in ("a + b + c <= {}", "a + b + c >= {}", "abs(a + b + c - {}) <= 0"):
        assert Constraint(text.format(f"{sum(digits)}e{power}")).margin(values) >= 0
    assert Constraint(f"a + b + c <= {sum(digits) - 1e-5!r} * 1e{power}").margin(values) < 0
    assert Constraint("a >= 0").margin({"a": -(10.0**power)}) < 0


@pytest.mark.parametrize(
    ("equality", "total", "low", "high"),
    [("oil + water + additive == 1", 1, 0, 1), ("100 = oil+water+additive", 100, 5, 20)],
)
def test_the_advice_for_a_mixture_gives_plans_and_an_optimum(cli, equality, total, low, high):
    factors = dict.fromkeys(("oil", "water", "additive"), f"low = 0, high = {total}")
    with pytest.raises(InputError, match=r"take additive out of \[factors\]") as refusal:
        solved(f'constraints = ["{equality}"]', factors, "0", "")
    rule, rest = re.search(r'write (".*") here.* is then (.*)\.', str(refusal.value)).groups()
    top = f"constraints = [{rule.replace('LOW', str(low)).replace('HIGH', str(high))}]"
    del factors["additive"]
    for kind in ("sobol", "lhs", "d-optimal"):
        study = solved(
            top, factors, "2 * oil + water", f'[design]\nkind = "{kind}"\nruns = 8\n[optimize]\nmaximize = "y"'
        )
        plan = study.design().eval(f"additive = {rest}")
        assert len(plan) == 8 and plan.additive.between(low - 1e-9, high + 1e-9).all()
        assert plan.sum(axis=1).to_numpy() == pytest.approx(total)
    assert study.optimize(workers=1).optimum.best["oil"] == pytest.approx(total - low, rel=1e-4)


def test_another_equality_is_offered_a_band():
    with pytest.raises(InputError, match=re.escape('"abs(a * b - (c + 1)) <= TOLERANCE"')):
        Constraint("a * b == c + 1")


@pytest.mark.parametrize(
    ("formula", "goal", "worst", "least"),
    [
        ("1 + 100 * (a + b)", "minimize", 1.1, 1),
        ("1000 - a - b", "maximize", 999.7, 2),
        ("5 + 50 * (a + b - 1)**2", "minimize", 5.5, 8),
        ("abs(a + b - 1)", "minimize", 0.001, 3),
    ],
)
def test_distinct_designs_are_all_good(cli, formula, goal, worst, least):
    study = solved("", dict.fromkeys("ab", "low = 0, high = 1"), formula, f'[optimize]\n{goal} = "y"')
    designs = study.optimize(workers=1).alternatives
    assert len(designs) >= least and (designs.y <= worst if goal == "minimize" else designs.y >= worst).all()


@pytest.mark.parametrize(
    ("keys", "flat"),
    [
        ('[surrogate]\nmodel = "polynomial"\noptions = { terms = "linear" }', True),
        ('[surrogate]\nmodel = "polynomial"\noptions = { terms = "quadratic" }', False),
        (
            '[surrogate]\nmodel = "plane"\n[[trials]]\nname = "plane"\n'
            'model = "polynomial"\noptions = { terms = "linear" }',
            True,
        ),
    ],
)
def test_a_search_fits_the_model_that_the_study_names(cli, keys, flat):
    study = solved(
        "", dict.fromkeys("ab", "low = 0, high = 2"), "(a - 1)**2 + b", f'{keys}\n[optimize]\nminimize = "y"'
    )
    solver = CountedSolver(study.file, Campaign(study.simulator, study.space, workers=1), study.goal(), None)
    solver.solve(grid(a=(0, 1, 2), b=(0, 1, 2)))
    said = solver.surrogate(study.goal(), 0).predict(grid(a=(0, 1, 2), b=(0,))).y_predicted
    assert said.tolist() == pytest.approx([2 / 3] * 3 if flat else [1, 0, 1], abs=1e-6)
