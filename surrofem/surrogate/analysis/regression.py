"""Least squares in coded units, and the estimate of noise that its tests rest on."""

import itertools
import math
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy import linalg, special

from surrofem.core.errors import InputError
from surrofem.core.factors import Factor
from surrofem.core.terms import Polynomial
from surrofem.surrogate.analysis.choice import LEAST_FOR_LENTH
from surrofem.surrogate.analysis.matrix import ModelMatrix

ALPHA = 0.05
MOST_SIFTED = 200  # suspected outliers


@dataclass(frozen=True)
class Means:
    """Each row is the mean of `observations` values, which scatter about it with the pooled deviation `sd`."""

    sd: float
    observations: int

    def __post_init__(self) -> None:
        if not 0 < self.sd < math.inf:
            raise InputError(f"the error's standard deviation must be a positive number, not {self.sd:g}.")
        if self.observations < 2 or self.observations % 1:
            raise InputError(f"a mean is of a whole number of observations, 2 or more, not {self.observations}.")


class Regression:
    """A fit to the kept columns. Sums of squares and `sd` are those of single observations, also for a table of means.

    `root` times its transpose is the coefficients' covariance for unit noise. `noise` says where `sd` and its degrees
    of freedom `df` come from: "residuals", "lenth", or why there are none: "exact" or "unknown".
    """

    def __init__(self, layout: ModelMatrix, values: np.ndarray, means: Means | None = None) -> None:
        self.layout, self.values = layout, values
        self.weight = means.observations if means else 1
        centred = values - values.mean()
        matrix = layout.matrix[:, layout.kept] if len(layout.lost) else layout.matrix
        inverse = linalg.solve_triangular(layout.triangle, np.eye(len(layout.kept)))
        basis = matrix @ inverse
        self.coefficients, self.residuals = np.zeros(len(inverse)), centred
        for _ in range(2):  # the second round makes up for the digits by which the basis falls short of orthogonal
            self.coefficients += inverse @ (self.residuals @ basis)
            self.residuals = centred - matrix @ self.coefficients
        self.coefficients[0] += values.mean()
        self.leverage = (basis**2).sum(axis=1)
        self.root = inverse / math.sqrt(self.weight)

        self.within_df = len(values) * (self.weight - 1)
        self.within = self.within_df * means.sd**2 if means else 0.0
        self.total = self.weight * float(centred @ centred) + self.within
        self.rounding = len(values) * (1e-13 * float(np.abs(values).max())) ** 2 + 1e-24 * self.total
        self.error = self.weight * float(self.residuals @ self.residuals) + self.within
        self.error_df = layout.spare + self.within_df
        if self.error <= self.rounding or not self.error_df:
            self.error, self.residuals = 0.0, np.zeros(len(values))
        self.noise, self.sd, self.df = self._noise()

    def _noise(self) -> tuple[str, float, float]:
        if self.error:
            return "residuals", math.sqrt(self.error / self.error_df), self.error_df
        if self.error_df:
            return "exact", math.nan, math.nan
        sizes = np.abs(self.coefficients / np.linalg.norm(self.root, axis=1))[self.layout.effects]
        if len(sizes) >= LEAST_FOR_LENTH and self.layout.orthogonal:
            pseudo = 1.5 * float(np.median(sizes[sizes <= 2.5 * 1.5 * np.median(sizes)]))
            if pseudo**2 > self.rounding:
                return "lenth", pseudo, len(sizes) / 3
        return "unknown", math.nan, math.nan

    @property
    def critical(self) -> float:
        """The size of t beyond which an effect is significant."""
        return float(special.stdtrit(self.df, 1 - ALPHA / 2))

    def estimates(self, combinations: np.ndarray, names: list[str]) -> pd.DataFrame:
        """Linear combinations of the coefficients, (estimates, kept columns), with their errors and tests."""
        values = combinations @ self.coefficients
        errors = self.sd * np.linalg.norm(combinations @ self.root, axis=1)
        t = values / errors
        p = 2 * special.stdtr(self.df, -np.abs(t))
        return pd.DataFrame({"coefficient": values, "error": errors, "t": t, "p": p}, index=names)

    def scores(self) -> dict[str, float]:
        """The noise's deviation, and R2: plain, adjusted, and predicted by leaving out one observation at a time."""
        count = len(self.values) * self.weight
        free = 1 - self.leverage / self.weight
        squares = self.weight * self.residuals**2 + self.within / len(self.values)
        return {
            "sd": self.sd,
            "r2": 1 - self.error / self.total,
            "r2_adjusted": 1 - self.error / self.error_df / self.total * (count - 1) if self.error_df else math.nan,
            "r2_predicted": 1 - float((squares / free**2).sum()) / self.total if free.min() > 1e-9 else math.nan,
        }

    def studentised(self) -> np.ndarray:
        """Each residual over its deviation as the other rows estimate it; NaN where they cannot."""
        if self.noise != "residuals" or self.error_df < 2:
            return np.full(len(self.values), np.nan)
        free = np.where(self.leverage < 1 - 1e-9, 1 - self.leverage, np.nan)
        scaled = self.residuals * np.sqrt(self.weight / free)
        # A few rounded values may fit exactly by chance, but their noise is at least that of the rounding.
        step = next((10.0**-places for places in range(9) if (self.values.round(places) == self.values).all()), 0)
        others = np.maximum(self.error - scaled**2, 1e-12 * self.error) / (self.error_df - 1)
        return scaled / np.sqrt(np.maximum(others, min(step**2 / 12, self.sd**2)))

    def outliers(self) -> list[int]:
        """The rows past the limit, worst first, less those that are so only because a worse one pulls the fit."""
        sizes = np.nan_to_num(np.abs(self.studentised()))
        rows = np.argsort(-sizes, kind="stable")[: (sizes > self.outlier_limit()).sum()]
        if not 1 < len(rows) <= MOST_SIFTED:
            return [int(row) for row in rows]
        basis = self.layout.matrix[rows][:, self.layout.kept] @ self.root * math.sqrt(self.weight)
        free, residuals = np.eye(len(rows)) - basis @ basis.T, self.residuals[rows] * math.sqrt(self.weight)
        error, df, found = self.error, self.error_df, list[int]()
        for at, row in enumerate(rows):
            if free[at, at] > 1e-9:  # or else the fit cannot tell this row from a worse one
                square = residuals[at] ** 2 / free[at, at]
                noise = max(error - square, 1e-12 * self.error) / max(df - 1, 1)
                if found and square <= self.outlier_limit() ** 2 * noise:
                    continue
                share = free[:, at] / free[at, at]  # the fit without this row
                residuals, free = residuals - share * residuals[at], free - np.outer(share, free[at])
                error, df = error - square, df - 1
            found.append(int(row))
        return found

    def outlier_limit(self) -> float:
        """The studentised residual that clean, normal data pass in one table out of twenty (Bonferroni)."""
        return -float(special.stdtrit(self.error_df - 1, ALPHA / 2 / len(self.values)))


def real_coefficients(fit: Regression) -> pd.DataFrame:
    """Coefficients with errors and tests. Categories, blocks and curvature keep their contrasts.

    The coded fit is multiplied out, since fitting in real units would lose digits on offset columns.
    """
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
