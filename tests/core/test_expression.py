import math
import pickle

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from surrofem.core.errors import InputError
from surrofem.core.expression import Constraint, Expression


@pytest.mark.parametrize(
    ("text", "value"),
    [
        ("length - 20", 280),
        ("1 + 2 * 3 ^ 2", 19),
        ("-2 ** 2", -4),
        ("\N{MINUS SIGN}3 / 2", -1.5),
        ("max(1, length, 2) + min(4, 3)", 303),
        ("cos(radians(60)) * pi", math.pi / 2),
        ("2 * `feed (mm/s)`", 8),
        ("feed (mm/s)", 4),
        (2.5, 2.5),
    ],
)
def test_arithmetic_also_after_a_trip_to_a_worker(text, value):
    values = {"length": 300, "feed (mm/s)": 4}
    expression = Expression(text, values)
    assert expression(values) == pytest.approx(value)
    assert pickle.loads(pickle.dumps(expression))(values) == pytest.approx(value)


@settings(derandomize=True, deadline=None, max_examples=50)
@given(st.lists(st.floats(-1e6, 1e6), min_size=1), st.floats(-1e6, 1e6))
def test_columns_are_evaluated_row_by_row(column, number):
    assert Expression(f"abs(x) * {number} - x")({"x": column}).tolist() == [abs(x) * number - x for x in column]


@pytest.mark.parametrize("text", ["", "1 +", "x.real", "x[0]", "print(1)", "'a'", "True", "1,5", "sqrt(1, 2)"])
def test_anything_else_is_refused(text):
    with pytest.raises(InputError, match="not arithmetic"):
        Expression(text, ["x"])


@pytest.mark.parametrize(
    ("text", "message"),
    [("1 / 0", "finite"), ("9 ** 9 ** 9", "finite"), ("1+" * 1500, "characters"), ("-" * 300 + "1", "nest")],
    ids=["division", "power", "length", "depth"],
)
def test_limits(text, message):
    with pytest.raises(InputError, match=message):
        Expression(text)


def test_a_mistyped_name_gets_a_suggestion():
    with pytest.raises(InputError, match="did you mean 'length'"):
        Expression("lenght - 20", ["length", "width"])


@pytest.mark.parametrize(
    ("text", "margins"),
    [("x >= 10", [-5, 20]), ("x < 10", [5, -20]), ("x ≥ 10", [-5, 20]), ("0 <= x <= 20", [5, -10])],
)
def test_margins(text, margins):
    np.testing.assert_array_equal(Constraint(text).margin({"x": [5, 30, np.nan]}), [*margins, np.nan])


def test_a_quoted_name_may_hold_a_comparison_sign():
    assert Constraint("`share < 5 um` <= 3").margin({"share < 5 um": 1}) == 2


@pytest.mark.parametrize("text", ["x", "x == 3", "x => 3", "x =< 3", "x >="])
def test_what_is_no_inequality_is_refused(text):
    with pytest.raises(InputError, match=r"not (an inequality|arithmetic)"):
        Constraint(text)


def test_each_comparison_words_its_own_breach():
    assert [one.breach for one in Constraint("2 <= sag <= 2 * t").excesses] == ["sag < 2", "(2 * t) < sag"]
    assert [one.breach for one in Constraint("sag <= 1.5").excesses] == ["sag > 1.5"]
