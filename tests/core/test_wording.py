import numpy as np
import pytest

from surrofem.core.wording import number, percent


def test_percentages():
    shares = (1.5, 0.033, 0.99996, 1, 2e-12, -0.25)
    assert list(map(percent, shares)) == ["150 %", "3.3 %", "99.996 %", "100 %", "under 0.01 %", "-25 %"]


@pytest.mark.parametrize("digits", [2, 3, 4])
def test_everyday_numbers_have_no_exponent_and_keep_their_value(digits):
    for value in [*10 ** np.random.default_rng(0).uniform(-3, 8, 500), 99.9999, 999.999]:
        text = number(value, digits)
        assert "e" not in text
        assert float(text.replace(",", "")) == pytest.approx(value, rel=0.5 * 10 ** (1 - digits))
