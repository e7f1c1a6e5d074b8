import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from surrofem.core.errors import InputError
from surrofem.core.factors import Factor, Space
from surrofem.core.schema import parse

SPACE = Space({"speed": Factor(low=10, high=20), "scheme": Factor(levels=("axial", "NA"))})


@settings(derandomize=True, deadline=None, max_examples=60)
@given(st.floats(-1e6, 1e6), st.floats(1e-3, 1e6), st.none() | st.floats(0.01, 0.9))
def test_the_unit_interval_maps_in_order_inside_the_bounds(low, width, share):
    factor = Factor(low=low, high=low + width, step=share and share * width)
    values = factor.from_unit(np.linspace(0, 1, 33))
    assert low <= values[0] < values[-1] <= low + width
    assert (np.diff(values) >= 0).all()


def test_steps_are_round_numbers_with_equal_shares():
    values = Factor(low=0, high=0.3, step=0.1).from_unit((np.arange(8) + 0.5) / 8)
    assert values.tolist() == [0, 0, 0.1, 0.1, 0.2, 0.2, 0.3, 0.3]


def test_numeric_levels_are_sorted():
    assert Factor(levels=(5, 1, 3)).from_unit(np.array([0, 0.5, 1])).tolist() == [1, 3, 5]


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"low": 1}, "give low and high"),
        ({"low": 2, "high": 2}, "less than high"),
        ({"low": 0, "high": float("inf")}, "finite"),
        ({"low": "0", "high": 1}, "valid number"),
        ({"low": 0, "high": 1, "step": 2}, "wider"),
        ({"low": 0, "levels": [1]}, "not both"),
        ({"levels": [1, "a"]}, "all numbers or all names"),
        ({"levels": ["a", " A"]}, "twice"),
    ],
)
def test_bad_factors(keys, message):
    with pytest.raises(InputError, match=rf"^factors\.x.*{message}"):
        parse(Factor, keys, "factors.x")


def test_reserved_names_are_refused():
    with pytest.raises(InputError, match="another name"):
        Space({"Status": Factor(low=0, high=1)})


def test_select_forgives_case_spaces_and_order():
    table = pd.DataFrame({"note": 1, "Scheme ": [" AXIAL", "NA"], "SPEED": ["10", 20]})
    assert SPACE.select(table).to_dict("list") == {"speed": [10, 20], "scheme": ["axial", "NA"]}


@pytest.mark.parametrize(
    ("columns", "message"),
    [
        ({"speed": [10, 21]}, "row 2: speed is '21'"),
        ({"speed": [None, 11]}, "row 1: speed is empty"),
        ({"speed": [10, 11], "scheme": ["axial", "radial"]}, "row 2: scheme is 'radial'"),
        ({"sped": [10]}, "did you mean 'sped'"),
        ({"Speed": [10], "SPEED": [11]}, "2 columns"),
    ],
)
def test_select_names_the_place(columns, message):
    with pytest.raises(InputError, match=rf"^plan\.csv.*{message}"):
        SPACE.select(pd.DataFrame({"scheme": "axial", **columns}), "plan.csv")


@pytest.mark.parametrize(
    ("unit", "same", "other"), [("N", "n", "lbf"), ("MPa", "N/mm2", "ksi"), ("mm/s", "mm/sec", "m/s")]
)
def test_a_column_in_another_unit_is_refused(unit, same, other):
    space = Space({"F": Factor(low=0, high=9, unit=unit)})
    assert space.select(pd.DataFrame({f"F ({same})": [4]}))["F"][0] == 4
    with pytest.raises(InputError, match=f"F is in {other}, and in the study in {unit}"):
        space.select(pd.DataFrame({f"F ({other})": [4]}))
