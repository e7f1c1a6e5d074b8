import itertools

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
import statsmodels.formula.api as smf
from hypothesis import given, settings
from hypothesis import strategies as st

import surrofem
from surrofem.report.analysis_figures import analysis_figures
from surrofem.report.text.analysis import analysis_text, conclusions
from surrofem.study.cases import CASES

# Table 3 of Leite, Campos Rubio, Mata Cabrera, Carrasco and Hanafi 2018 (doi:10.3390/polym10020143), whose
# measurements are in thermoforming.csv: main effects, then interactions. The first number is the error's deviation,
# which the paper prints for the diagonal alone. The other three are inferred from its F values, one from each 15.
THERMOFORMING = {
    "height_dev_mm": "0.207 10.2 37.0 0.30 0.98 0.08 1.92 4.86 6.13 1.87 5.66 0.05 0.63 0.03 3.02 4.89",
    "diagonal_dev_mm": "0.0649 0.42 22.5 1.44 0.02 0.34 3.91 0.27 2.27 0.29 5.04 0.12 0.89 0.14 1.12 1.38",
    "flatness_dev_mm": "0.13645 89.7 82.6 4.6 6.43 4.50 52.1 2.73 1.29 2.63 0.01 6.98 0.08 1.81 2.23 0.37",
    "side_angle_dev_deg": "0.0462 77.72 86.23 8.93 56.03 1.36 43.81 6.24 5.58 2.04 0.42 30.14 2.45 1.54 29.55 0.25",
}


def cube(names):
    return pd.DataFrame(list(itertools.product([-1.0, 1.0], repeat=len(names))), columns=list(names))


def composite(names, alpha, centres=4):
    star = np.vstack([alpha * np.eye(len(names)), -alpha * np.eye(len(names)), np.zeros((centres, len(names)))])
    return pd.concat([cube(names), pd.DataFrame(star, columns=list(names))], ignore_index=True)


def measured(plan, formula, sd=0.1):
    return plan.assign(y=plan.eval(formula) + np.random.default_rng(1).normal(0, sd, len(plan)))


@pytest.mark.parametrize("response", THERMOFORMING)
def test_thermoforming_f_values(response):
    sd, *printed = map(float, THERMOFORMING[response].split())
    path = CASES / "thermoforming" / "thermoforming.csv"
    names = list(pd.read_csv(path).columns[1:6])
    found = surrofem.analyze(path, response, names, error_sd=sd, observations=2)
    terms = [*names, *map("*".join, itertools.combinations(names, 2))]
    assert found.anova["F"][terms].tolist() == pytest.approx(printed, abs=0.15)
    assert found.anova["df"]["(residual)"] == 17
    if response == "diagonal_dev_mm":
        assert (found.scores["r2"], found.scores["r2_adjusted"]) == pytest.approx((0.7026, 0.4228), abs=0.003)


def test_longley_has_the_values_certified_by_nist():
    data = sm.datasets.longley.load_pandas()
    found = surrofem.analyze(data.exog.assign(y=data.endog), "y", list(data.exog))
    certified = [
        (-3482258.63459582, 890420.383607373),
        (15.0618722713733, 84.9149257747669),
        (-0.0358191792925910, 0.0334910077722432),
        (-2.02022980381683, 0.488399681651699),
        (-1.03322686717359, 0.214274163161675),
        (-0.0511041056535807, 0.226073200069370),
        (1829.15146461355, 455.478499142212),
    ]
    np.testing.assert_allclose(found.real[["coefficient", "error"]], certified, rtol=1e-11)
    assert found.scores["sd"] == pytest.approx(304.854073561965, rel=1e-11)
    assert "move together" in " ".join(conclusions(found))


def test_unbalanced_blocks_and_categories_agree_with_formulas():
    generator = np.random.default_rng(0)
    levels = {"a": [10.0, 15, 20], "b": [1.0, 2], "m": list("pqr"), "day": ["mon", "tue"]}
    table = measured(pd.DataFrame({k: generator.choice(v, 90) for k, v in levels.items()}), "a * b + a**2 / 9", 1)
    found = surrofem.analyze(table, "y", ["a", "b", "m"], block="day")
    formula = "y ~ C(day, Sum) + (a + b + C(m, Sum))**2 + I(a**2)"
    real, coded = (smf.ols(formula, t).fit() for t in (table, table.assign(a=table.a / 5 - 3, b=2 * table.b - 3)))
    theirs = sm.stats.anova_lm(coded, typ=3)["F"]
    for ours, name in {"a": "a", "m": "C(m, Sum)", "a*m": "a:C(m, Sum)", "(blocks)": "C(day, Sum)"}.items():
        assert found.anova["F"][ours] == pytest.approx(theirs[name])
    for ours, name in {"intercept": "Intercept", "a": "a", "a*b": "a:b", "a^2": "I(a ** 2)"}.items():
        expected = [real.params[name], real.bse[name], real.tvalues[name], real.pvalues[name]]
        assert found.real.loc[ours].tolist() == pytest.approx(expected)
    cells = smf.ols("y ~ C(cell)", table.assign(cell=table.groupby(list(levels)).ngroup())).fit()
    assert found.anova.loc["(lack of fit)", ["F", "p", "df"]].tolist() == pytest.approx(cells.compare_f_test(real))
    influence = real.get_influence()
    np.testing.assert_allclose(found.rows["studentised"], influence.resid_studentized_external)
    assert found.scores["r2_predicted"] == pytest.approx(1 - influence.ess_press / real.centered_tss)


def test_a_table_of_means_gives_the_analysis_of_its_observations():
    table = measured(pd.concat([composite("ab", 1, 1)] * 3, ignore_index=True), "a + a * b + a * a * b")
    groups = table.groupby(["a", "b"])["y"]
    means = surrofem.analyze(groups.mean().reset_index(), "y", error_sd=groups.var().mean() ** 0.5, observations=3)
    whole = surrofem.analyze(table, "y")
    pd.testing.assert_frame_equal(means.anova, whole.anova)
    assert means.scores == pytest.approx(whole.scores, rel=0.01)  # predicted R2 takes each row's scatter as equal


@settings(max_examples=15, derandomize=True, deadline=None)
@given(st.floats(-1e4, 1e4), st.floats(1e-3, 1e3))
def test_stationary_point_in_any_units(offset, scale):
    table = measured(composite("ab", 2**0.5), "5 - (a - 0.3)**2 - 2 * (b + 0.2)**2 + (a - 0.3) * (b + 0.2)", 0)
    found = surrofem.analyze(table.assign(a=offset + scale * table.a), "y", ["a", "b"])
    (top,) = found.stationary
    assert found.runs.space["a"].bounds == (offset - scale, offset + scale)
    assert (top.nature, top.inside) == ("maximum", True)
    assert [(top.point["a"] - offset) / scale, top.point["b"], top.value] == pytest.approx([0.3, -0.2, 5], abs=1e-6)


def test_a_saddle_within_each_range_can_be_outside_the_tested_region():
    found = surrofem.analyze(measured(composite("ab", 2**0.5), "(a - 1.3)**2 - (b - 1.3)**2", 0), "y")
    assert [(one.nature, one.inside) for one in found.stationary] == [("saddle", False)]
    assert found.fit.noise == "exact" and found.coded["p"].isna().all()
    said = " ".join(conclusions(found))
    assert "saddle" not in said and "no peak or trough inside the tested region" in said


@pytest.mark.parametrize("model", [None, "linear", "quadratic"])
def test_aliases_are_named_and_the_next_runs_part_them(model):
    plan = cube("abc").eval("d = a * b") if model == "linear" else cube("abc").eval("d = a * b * c")
    found = surrofem.analyze(measured(plan, "3 * a + 2 * c * d"), "y", list("abcd"), model)
    fourth = {"b*c": ["a*d"], "b*d": ["a*c"], "c*d": ["a*b"]}
    assert found.aliases == ({"a*b": ["d"], "a*d": ["b"], "b*d": ["a"]} if model == "linear" else fourth)
    more = pd.concat([plan, found.next_runs["aliases"]], ignore_index=True)
    after = surrofem.analyze(measured(more, "3 * a + 2 * c * d", 0), "y", list("abcd"), "interactions")
    assert len(more) == 11 and not after.aliases
    assert after.coded["coefficient"][["a*b", "c*d"]].tolist() == pytest.approx([0, 2], abs=1e-9)


@pytest.mark.parametrize("model", [None, "quadratic"])
def test_curvature_is_given_to_no_factor_until_the_next_runs_are_made(model):
    plan = composite("abc", 0, 0).iloc[:12]
    table = measured(plan, "a + 2 * c**2")
    found = surrofem.analyze(table, "y", model=model)
    gap = table.y[:8].mean() - table.y[8:].mean()
    assert found.anova["sum_of_squares"]["(curvature)"] == pytest.approx(8 * 4 * gap**2 / 12)
    assert "a^2" not in found.coded.index and not found.stationary
    more = pd.concat([plan, found.next_runs["curvature"]], ignore_index=True)
    after = surrofem.analyze(measured(more, "a + 2 * c**2", 0), "y")
    assert after.coded["coefficient"][["a^2", "c^2"]].tolist() == pytest.approx([0, 2], abs=1e-9)


def test_lenth_on_a_saturated_plan():
    table = cube("abc").eval("d = a * b * c").eval("y = 20*a + 1*b + 2*c + 3*d + 4*a*b + 0.5*a*c + 1.5*a*d")
    found = surrofem.analyze(table, "y", list("abcd"))
    assert found.coded["error"]["a"] == pytest.approx(1.5 * 1.75)  # the median of all but the largest
    assert found.coded.index[found.coded["p"] < 0.05].tolist() == ["a"]
    assert "Lenth" in analysis_text(found) and len(found.next_runs["noise"])


def test_outliers_stay_and_missing_rows_are_counted():
    table = measured(composite("abc", 1.68, 6), "a + b")
    table.loc[17, "y"] += 3
    table.loc[18, "y"] = np.nan
    found = surrofem.analyze(table, "y")
    assert found.outliers["observed"].tolist() == [table.y[17]]
    assert (len(found.rows), found.missing) == (19, [found.outliers.index[0] + 1])


def test_confounded_factors_and_rows_that_lift_off_are_told():
    table = measured(cube("abc").eval("d = a"), "a + b").assign(holds=[True] * 6 + [False] * 2)
    text = " ".join(conclusions(surrofem.analyze(table, "y", list("abcd"))))
    assert "d changes only along with a" in text and "6 of the 8 rows hold" in text


def array(levels, columns):
    """A regular orthogonal array; each column is given by its multiples of the basic ones."""
    generators = np.array([list(map(int, column)) for column in columns.split()])
    basic = np.array(list(itertools.product(range(levels), repeat=generators.shape[1])))
    return pd.DataFrame(
        basic @ generators.T % levels * 2 / (levels - 1) - 1, columns=list("abcdefgh")[: len(generators)]
    )


def l18(factors):
    scheme = np.array([list(map(int, row)) for row in ["000000", "001122", "010212", "022110", "012021", "021201"]])
    rows = np.array([[block // 3, block % 3, *(scheme[block] + step) % 3] for block in range(6) for step in range(3)])
    return pd.DataFrame(rows * [2.0, *[1] * 7] - 1, columns=list("abcdefgh")).iloc[:, :factors]


def l12(factors):
    first = np.array([1.0, 1, -1, 1, 1, 1, -1, -1, -1, 1, -1])
    rows = np.array([*(np.roll(first, step) for step in range(11)), -np.ones(11)])
    return pd.DataFrame(rows[:, :factors], columns=list("abcdefgh")[:factors])


def test_an_l9_shows_a_square_and_no_interaction():
    table = array(3, "10 01 11").set_axis(["speed", "feed", "depth"], axis=1) * [50, 0.05, 0.5] + [150, 0.15, 1]
    found = surrofem.analyze(table.assign(Ra=[1.41, 1.88, 2.41, 0.6, 1.12, 1.59, 1.39, 1.91, 2.39]), "Ra")
    assert found.coded.index[found.coded["p"] < 0.05].tolist() == ["intercept", "feed", "speed^2"]
    assert found.scores["r2"] == pytest.approx(0.99971, abs=1e-5)
    assert found.outliers.empty  # without any of three rows, the rounded values happen to fit exactly


@pytest.mark.parametrize(
    ("plan", "clear"),
    [
        (array(3, "10 01 11"), ""),
        (array(3, "10 01 11").iloc[1:].iloc[np.r_[0:8, 0:8]], ""),
        (pd.concat([array(3, "10 01 11 12")] * 3), ""),
        (array(3, "100 010 110 120 001"), "a*e b*e c*e d*e"),
        (array(3, "100 010 110 120 001 101 102 011"), ""),
        (array(2, "100 010 110 001 101"), ""),
        (pd.concat([array(2, "100 010 110 001")] * 2), "a*d b*d c*d"),
        (array(2, "1000 0100 1100 0010 1010 0001"), "a*f b*f c*f d*f e*f"),
        (l12(5), ""),
        (l18(5), ""),
        (l18(8), ""),
    ],
)
def test_an_orthogonal_array_gets_main_effects_squares_and_clear_interactions(plan, clear):
    table = measured(plan.reset_index(drop=True), "a + 2 * b**2")
    found = surrofem.analyze(table, "y", list(plan))
    terms = {name: name for name in plan} | {
        f"{name}^2": f"I({name} ** 2)" for name in plan if plan[name].nunique() > 2
    }
    terms |= {name: name.replace("*", ":") for name in clear.split()}
    assert set(found.coded.index[1:]) == set(terms)
    theirs = smf.ols("y ~ " + " + ".join(terms.values()), table).fit()
    np.testing.assert_allclose(found.coded["p"][list(terms)], theirs.pvalues[list(terms.values())], rtol=1e-6)


def test_an_array_that_holds_a_quadratic_gets_it():
    for plan in (array(3, "100 010 001"), array(3, "100 010 001 111"), array(3, "10 01").iloc[1:]):
        assert surrofem.analyze(measured(plan, "a * b"), "y", list(plan)).model == "quadratic"


def test_a_list_of_terms_gets_no_curvature():
    table = composite("ab", 0, 0).iloc[:7].assign(y=[10, 12, 14, 16, 15.9, 16.1, 16])
    found = surrofem.analyze(table, "y", model=["a", "b"])
    assert found.coded.index.tolist() == ["intercept", "a", "b"]
    assert (found.scores["r2"], found.anova["F"]["(lack of fit)"]) == pytest.approx((0.5642, 771.43), rel=1e-4)


@pytest.mark.parametrize(("terms", "formula"), [(["a", "a*c"], "a + a:c"), (["a", "c^2"], "a + I(c**2)")])
def test_a_list_of_terms_has_the_lack_of_fit_of_its_formula(terms, formula):
    table = measured(composite("abc", 0, 0).iloc[:12], "a + b + 2 * c**2")
    found, theirs = surrofem.analyze(table, "y", model=terms), smf.ols(f"y ~ {formula}", table).fit()
    assert found.coded.index[1:].tolist() == terms and not found.stationary
    np.testing.assert_allclose(found.coded["coefficient"], theirs.params)
    cells = smf.ols("y ~ C(cell)", table.assign(cell=table.groupby(list("abc")).ngroup())).fit()
    assert found.anova.loc["(lack of fit)", ["F", "p", "df"]].tolist() == pytest.approx(cells.compare_f_test(theirs))
    assert ("c^2 may be a^2" in " ".join(conclusions(found))) == ("c^2" in terms)


@pytest.mark.parametrize("levels", [[40, 80, 60], ["oil", "air", "mist"]])
def test_a_factor_that_changes_only_between_blocks_is_unknown_and_nothing_else(levels):
    plots = [cube("ab").assign(plot=plot, whole=levels[plot % 3], shift=plot % 3) for plot in range(6)]
    table = measured(pd.concat(plots, ignore_index=True), "a + 5 * shift")
    found = surrofem.analyze(table, "y", ["whole", "a", "b"], block="plot")
    said = [sentence for sentence in conclusions(found) if "whole" in sentence]
    assert said == ["whole changes only along with the blocks, so its own effect is unknown."]
    assert found.real["p"].filter(regex=r"^whole[^*]*$").isna().all()
    assert not any("whole" in axes.get_xlabel() for _, figure in analysis_figures(found) for axes in figure.axes)


def test_a_sound_neighbour_of_an_outlier_is_not_named():
    table = pd.DataFrame({"a": [*np.linspace(0, 1, 40), 6, 6]})
    table["y"] = table.a + np.random.default_rng(0).normal(0, 0.01, 42)
    table.loc[41, "y"] += 3
    found = surrofem.analyze(table, "y", ["a"], "linear")
    assert (found.rows["studentised"].abs() > found.fit.outlier_limit()).sum() == 2
    assert found.outliers["observed"].tolist() == [table.y[41]]
    table.loc[[5, 41], "y"] += [3, -3]
    table.loc[30, "y"] -= 3.1
    assert set(surrofem.analyze(table, "y", ["a"], "linear").outliers["observed"]) == {table.y[5], table.y[30]}
