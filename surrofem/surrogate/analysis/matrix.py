"""The columns of a model on given runs, and which of them those runs can tell apart."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np
import pandas as pd

from surrofem.core.errors import InputError
from surrofem.core.terms import Polynomial, Term, term_name
from surrofem.surrogate.analysis.runs import CodedRuns

BLOCKS, CURVATURE = "(blocks)", "(curvature)"
MOST_COLUMNS = 2000
MOST_CELLS = 50_000_000  # rows times columns
_CLEAR = 1.5  # the most that other terms may inflate a clear one's variance
_DEPENDENT = 1e-9  # the share of a column's length that the earlier ones leave unexplained


class ModelMatrix:
    """A model matrix: the intercept, blocks, the polynomial's other columns, and curvature, in this order.

    `names` and `sources` give each column's name and ANOVA line, and `own` the places of the polynomial's columns.
    A column is `kept` unless earlier ones add up to it; `weights`, (kept, lost), says how they do.
    `triangle` is R of the kept columns' QR factorisation, and `spare` the residual degrees of freedom.
    Terms that are to be fitted `as_given` get no curvature column.
    """

    def __init__(self, runs: CodedRuns, terms: Sequence[Term], as_given: bool = False) -> None:
        self.runs, self.as_given = runs, as_given
        squares = set() if as_given else {(name, name) for name in runs.centred}
        self.curvature = bool(squares)  # these squares are one and the same column, which is no factor's own
        terms = [term for term in terms if term not in squares]
        self.polynomial = polynomial = Polynomial(runs.space, terms)
        block, labels = pd.factorize(runs.table[runs.block]) if runs.block else (np.zeros(len(runs.table)), [""])
        extra, width = len(labels) - 1, len(polynomial.orders) + len(labels) - 1 + self.curvature
        if width > MOST_COLUMNS or width * len(block) > MOST_CELLS:
            raise InputError(
                f"{width:,} coefficients on {len(block):,} rows are too many: the limits are {MOST_COLUMNS:,} "
                f"coefficients and {MOST_CELLS:,} for their product with the rows; use fewer factors, terms or blocks."
            )
        self.own = np.r_[0, extra + 1 : extra + len(polynomial.orders)]
        last = [CURVATURE] * self.curvature
        self.names = ["intercept", *(f"{runs.block}[{label}]" for label in labels[1:]), *polynomial.names[1:], *last]
        self.sources = np.array(
            ["intercept", *[BLOCKS] * extra, *(term_name(terms[at]) for at in polynomial.term_of[1:]), *last]
        )
        self.matrix = self.columns(runs.points)
        self.matrix[:, 1 : extra + 1] = (block[:, None] == np.arange(1, extra + 1)) - 1.0 * (block[:, None] == 0)
        if self.curvature:
            self.matrix[:, -1] = runs.centres
        triangle = np.asarray(np.linalg.qr(self.matrix, mode="r"))
        self.kept = _independent(triangle)
        self.lost = np.setdiff1d(np.arange(width), self.kept)
        self.weights = np.linalg.lstsq(triangle[:, self.kept], triangle[:, self.lost])[0]
        self.weights[np.abs(self.weights) < 1e-7] = 0
        self.spare = len(block) - len(self.kept)
        self.triangle = np.asarray(np.linalg.qr(triangle[:, self.kept], mode="r"))

    def columns(self, points: np.ndarray) -> np.ndarray:
        """The matrix at coded points, averaged over the blocks and without the centre runs' offset."""
        matrix = np.zeros((len(points), len(self.names)), order="F")
        matrix[:, self.own] = self.polynomial.matrix(points)
        return matrix

    @cached_property
    def _root(self) -> np.ndarray:
        return np.linalg.inv(self.triangle)

    @property
    def effects(self) -> np.ndarray:
        """Which of the kept columns belong to the factors."""
        return np.isin(self.kept, self.own[1:])

    @property
    def inflation(self) -> np.ndarray:
        """Each kept column's variance inflation factor; NaN for the intercept."""
        spread = (self.triangle[1:] ** 2).sum(axis=0)  # about each column's mean, as the intercept comes first
        return np.r_[np.nan, (spread * (self._root**2).sum(axis=1))[1:]]

    @property
    def orthogonal(self) -> bool:
        """True when the estimates of the factors' effects are uncorrelated."""
        root = self._root[self.effects]
        root /= np.linalg.norm(root, axis=1, keepdims=True)
        return bool(np.abs(root @ root.T - np.eye(len(root))).max(initial=0) < 0.05)

    @property
    def regular(self) -> bool:
        """True when each lost column is a copy of one kept column or of the blocks, as in a regular fraction."""
        outside = ~np.isin(self.sources[self.kept], ["intercept", BLOCKS, CURVATURE])
        return bool((np.count_nonzero(self.weights[outside], axis=0) <= 1).all())

    def clear(self, term: Term) -> bool:
        """True when the term has no alias, and the others hardly blur any of its contrasts."""
        columns = self.sources == term_name(term)
        own = columns[self.kept]
        if columns[self.lost].any() or self.weights[own].any():
            return False
        centred, root = self.triangle[1:, own], self._root[own]
        return bool(np.linalg.norm(centred @ root, 2) ** 2 < _CLEAR)

    @property
    def unknown(self) -> list[str]:
        """The factors whose main effect, or a part of it, has no estimate of its own."""
        return [name for name in self.runs.space if name in self.sources[self.lost]]

    def aliases(self) -> dict[str, list[str]]:
        """For each lost column, the kept ones whose estimates contain its effect."""
        return {
            self.names[lost]: [self.names[at] for at in self.kept[weights != 0]]
            for lost, weights in zip(self.lost, self.weights.T, strict=True)
        }


def _independent(triangle: np.ndarray) -> np.ndarray:
    """The columns that earlier ones do not span. Pivoting would be free to keep an interaction over a main effect."""
    basis = np.empty((len(triangle), len(triangle)))
    kept: list[int] = []
    for place, column in enumerate(triangle.T):
        known = basis[: len(kept)]
        rest = column - known @ column @ known
        rest -= known @ rest @ known  # the second pass removes the first one's rounding
        if (length := np.linalg.norm(rest)) > _DEPENDENT * max(float(np.linalg.norm(column)), 1.0):
            basis[len(kept)] = rest / length
            kept.append(place)
    return np.array(kept)
