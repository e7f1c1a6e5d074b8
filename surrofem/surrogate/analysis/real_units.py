"""The fitted polynomial multiplied out in real units. Fitting in those units would lose digits on offset columns."""

import itertools
import math
from collections.abc import Iterator

import numpy as np
import pandas as pd

from surrofem.core.factors import Factor
from surrofem.core.terms import Polynomial
from surrofem.surrogate.analysis.regression import Regression


def real_coefficients(fit: Regression) -> pd.DataFrame:
    """Coefficients with errors and tests. Categories, blocks and curvature keep their contrasts."""
    layout = fit.layout
    space, orders = layout.runs.space, dict(zip(layout.own, layout.polynomial.orders, strict=True))
    rows: dict[tuple[int, ...] | str, np.ndarray] = {}
    for place, column in enumerate(layout.kept):
        if column not in orders:
            rows[layout.names[column]] = np.eye(1, len(layout.kept), place)[0]
            continue
        expansions = [_expand(factor, order) for factor, order in zip(space.values(), orders[column], strict=True)]
        for pieces in itertools.product(*expansions):
            powers, weights = zip(*pieces, strict=True)
            if weight := math.prod(weights):
                rows.setdefault(powers, np.zeros(len(layout.kept)))[place] += weight
    naming = Polynomial(space, [])
    naming.orders = np.array([key for key in rows if not isinstance(key, str)])
    names = iter(naming.names)
    table = fit.estimates(np.array(list(rows.values())), [key if isinstance(key, str) else next(names) for key in rows])
    # Multiplying out a product can give a share to a term without an estimate, which is no test of that term.
    table.loc[table.index.isin([layout.names[at] for at in layout.lost]), ["error", "t", "p"]] = np.nan
    return table


def _expand(factor: Factor, order: int) -> Iterator[tuple[int, float]]:
    """The powers of the real value in a power of the coded one, each with its weight."""
    if factor.categorical:
        yield order, 1.0
        return
    low, high = factor.bounds
    for power in range(order + 1):
        yield power, math.comb(order, power) * (-(low + high) / 2) ** (order - power) / ((high - low) / 2) ** order
