"""Improve a plan by exchanging one run at a time, with rank-one updates of the inverse information matrix.

With A that inverse, putting the model row g in place of f multiplies the determinant by
(1 + g'Ag)(1 - f'Af) + (g'Af)^2. The mean prediction variance is trace(AW), W being the region's moments, and its
change needs the same three products of B = AWA. `forms` is (1, columns, columns) with A, or (2, ...) with A and B.
Two rows that differ in one factor differ in few columns, so a trial costs far less than an exchange.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from scipy.linalg import lapack

from surrofem.core.compiling import compiler
from surrofem.core.terms import Polynomial

compiled: Callable[..., Any] = compiler(fastmath={"reassoc", "contract"})

RIDGE = 1e-7  # runs' worth of the region's moments, which lets a singular plan be improved


class Plan(NamedTuple):
    points: np.ndarray  # (runs, factors), coded
    rows: np.ndarray  # (runs, columns) of the model matrix

    def copy(self) -> "Plan":
        return Plan(self.points.copy(), self.rows.copy())


class Exchange:
    """Sweeps over a plan's runs, which change it in place. `work` adds up their cost, in multiplications."""

    def __init__(self, model: Polynomial, moments: np.ndarray, fixed: np.ndarray, average_variance: bool) -> None:
        """`fixed` has the model rows of runs already made. The criterion is I if `average_variance`, else D."""
        self.model, self.work = model, 0.0
        self._moments = moments if average_variance else None
        self._prior = fixed.T @ fixed + RIDGE * moments
        present = model.orders > 0
        self._columns_of, self._factors_of = _listed(present.T), _listed(present)
        self._tables = (model.orders, model.categorical, self._factors_of)

    def plan(self, points: np.ndarray) -> Plan:
        return Plan(np.ascontiguousarray(points), np.ascontiguousarray(self.model.matrix(points)))

    def loss(self, plan: Plan) -> float:
        """Minus the logarithm of the plan's efficiency, up to a constant."""
        root, failed = lapack.dpotrf(plan.rows.T @ plan.rows + self._prior, lower=True)
        if failed:
            return np.inf
        if self._moments is None:
            return -2 * float(np.log(root.diagonal()).mean())
        return float(np.log(np.trace(lapack.dpotrs(root, self._moments, lower=True)[0])))

    def sweep_values(self, plan: Plan, values: np.ndarray, least: float) -> int:
        """Set each factor of each run to the best of its `values`, (factors, most), padded with NaN.

        Makes the exchanges that lower the loss by more than `least`, and returns their number.
        """
        forms, least = self._forms(plan, least)
        moves = _sweep_values(*plan, forms, values, least, self._columns_of, *self._tables)
        trials = len(values) * 4 * self._columns_of.shape[1] ** 2 + 60 * values.size
        self._count(forms, len(plan.rows), trials, moves)
        return moves

    def sweep_offers(self, plan: Plan, offers: np.ndarray, least: float) -> int:
        """Likewise replace each run by the best of its `offers`, (runs, most, factors); NaN first marks a gap."""
        forms, least = self._forms(plan, least)
        moves, products = _sweep_offers(*plan, forms, offers, least, *self._tables)
        self._count(forms, len(plan.rows), products / len(plan.rows), moves)
        return moves

    def _forms(self, plan: Plan, least: float) -> tuple[np.ndarray, float]:
        """The forms, made afresh so that rounding errors cannot pile up, and `least` in the units of `_gain`."""
        root, _ = lapack.dpotrf(plan.rows.T @ plan.rows + self._prior, lower=True)
        half, _ = lapack.dtrtri(root, lower=True)
        inverse = half.T @ half
        if self._moments is None:
            return inverse[None], least * len(inverse)
        weighted = inverse @ self._moments
        return np.stack([inverse, weighted @ inverse]), least * float(np.trace(weighted))

    def _count(self, forms: np.ndarray, runs: int, trials: float, moves: int) -> None:
        calling = 200_000
        self.work += calling + forms.size * (2 * runs + forms.shape[1] + 3 * moves) + len(forms) * runs * trials


def _listed(present: np.ndarray) -> np.ndarray:
    """The places of each row's true entries, ended by -1."""
    padded = np.pad(present, ((0, 0), (0, 1)))
    places = np.argsort(~padded, axis=1, kind="stable")[:, : present.sum(axis=1).max() + 1]
    return np.ascontiguousarray(np.where(np.take_along_axis(padded, places, axis=1), places, -1))


@compiled
def _basis(value: float, order: int, categorical: bool) -> float:
    if categorical:
        return 1.0 if value == order else -1.0 if value == 0 else 0.0
    power = value
    for _ in range(order - 1):
        power *= value
    return power


@compiled
def _gain(products: np.ndarray, own: np.ndarray) -> float:
    """The determinant's relative rise, or the mean variance's fall, when d is added to the row f.

    Per form Q, `products` has d'Qf and d'Qd, and `own` has f'Qf.
    """
    cross, new = own[0] + products[0, 0], own[0] + 2 * products[0, 0] + products[0, 1]
    ratio = (1 + new) * (1 - own[0]) + cross * cross
    if len(own) == 1:
        return ratio - 1
    if ratio < 1e-6:
        return -1.0
    cross_b, new_b = own[1] + products[1, 0], own[1] + 2 * products[1, 0] + products[1, 1]
    return ((1 - own[0]) * new_b + 2 * cross * cross_b - (1 + new) * own[1]) / ratio


@compiled
def _apply(forms: np.ndarray, row: np.ndarray, images: np.ndarray, own: np.ndarray) -> None:
    """Fill `images` with Qf and `own` with f'Qf."""
    for form in range(len(forms)):
        own[form] = 0.0
        for i in range(len(row)):
            total = 0.0
            for j in range(len(row)):
                total += forms[form, i, j] * row[j]
            images[form, i] = total
            own[form] += total * row[i]


@compiled
def _update(forms: np.ndarray, row: np.ndarray, sign: float, images: np.ndarray, own: np.ndarray) -> None:
    """Add a run to the plan (`sign` 1) or take one out (-1), by Sherman and Morrison's formula."""
    _apply(forms, row, images, own)
    scale = sign / (1 + sign * own[0])
    for i in range(len(row)):
        first = scale * images[0, i]
        for j in range(len(row)):
            forms[0, i, j] -= first * images[0, j]
        if len(forms) == 2:
            second = scale * (images[1, i] - first * own[1])
            for j in range(len(row)):
                forms[1, i, j] -= first * images[1, j] + second * images[0, j]


@compiled
def _fill(row: np.ndarray, point: np.ndarray, orders: np.ndarray, named: np.ndarray, factors_of: np.ndarray) -> None:
    """The model row of a point."""
    for column in range(len(row)):
        product = 1.0
        for place in range(factors_of.shape[1]):
            factor = factors_of[column, place]
            if factor >= 0:
                product *= _basis(point[factor], orders[column, factor], named[factor])
        row[column] = product


@compiled
def _replace(forms: np.ndarray, row: np.ndarray, new: np.ndarray, images: np.ndarray, own: np.ndarray) -> None:
    _update(forms, new, 1.0, images, own)
    _update(forms, row, -1.0, images, own)
    for column in range(len(row)):
        row[column] = new[column]


@compiled
def _sweep_values(
    points: np.ndarray,
    rows: np.ndarray,
    forms: np.ndarray,
    values: np.ndarray,
    least: float,
    columns_of: np.ndarray,
    orders: np.ndarray,
    named: np.ndarray,
    factors_of: np.ndarray,
) -> int:
    """A factor enters a row through a few basis functions, so its values are tried on their small Gram matrix."""
    count, width, most = len(forms), rows.shape[1], columns_of.shape[1] + 6
    images, products, gram = np.empty((count, width)), np.empty((count, 2)), np.empty((count * most, most + 1))
    own, new, rest, change = np.empty(count), np.empty(width), np.empty(most), np.empty(most)
    slots, moves = np.empty(most, np.int64), 0
    for run in range(len(points)):
        _apply(forms, rows[run], images, own)
        for factor in range(len(values)):
            size = top = 0
            while columns_of[factor, size] >= 0:
                column = columns_of[factor, size]
                rest[size], slots[size] = 1.0, orders[column, factor] - 1
                for place in range(factors_of.shape[1]):
                    other = factors_of[column, place]
                    if other >= 0 and other != factor:
                        rest[size] *= _basis(points[run, other], orders[column, other], named[other])
                top = max(top, slots[size] + 1)
                size += 1
            for form in range(count):  # the column `top` holds the products with the row itself
                for a in range(top):
                    for b in range(top + 1):
                        gram[form * most + a, b] = 0.0
                for i in range(size):
                    line, column = form * most + slots[i], columns_of[factor, i]
                    gram[line, top] += rest[i] * images[form, column]
                    gram[line, slots[i]] += rest[i] * rest[i] * forms[form, column, column]
                    for j in range(i):  # one triangle, doubled, gives the same quadratic form
                        gram[line, slots[j]] += 2 * rest[i] * rest[j] * forms[form, column, columns_of[factor, j]]
            best, now = least, points[run, factor]
            for choice in range(values.shape[1]):
                value = values[factor, choice]
                if value != value:
                    break
                if value == now:
                    continue
                for a in range(top):
                    change[a] = _basis(value, a + 1, named[factor]) - _basis(now, a + 1, named[factor])
                for form in range(count):
                    linear = square = 0.0
                    for a in range(top):
                        if change[a] != 0:
                            linear += change[a] * gram[form * most + a, top]
                            for b in range(top):
                                square += change[a] * change[b] * gram[form * most + a, b]
                    products[form, 0], products[form, 1] = linear, square
                gain = _gain(products, own)
                if gain > best:
                    best, points[run, factor] = gain, value
            if best > least:
                _fill(new, points[run], orders, named, factors_of)
                _replace(forms, rows[run], new, images, own)
                _apply(forms, rows[run], images, own)
                moves += 1
    return moves


@compiled
def _sweep_offers(
    points: np.ndarray,
    rows: np.ndarray,
    forms: np.ndarray,
    offers: np.ndarray,
    least: float,
    orders: np.ndarray,
    named: np.ndarray,
    factors_of: np.ndarray,
) -> tuple[int, int]:
    count, width = len(forms), rows.shape[1]
    images, products = np.empty((count, width)), np.empty((count, 2))
    own, new, change, changed = np.empty(count), np.empty(width), np.empty(width), np.empty(width, np.int64)
    moves = work = 0
    for run in range(len(points)):
        _apply(forms, rows[run], images, own)
        best, chosen = least, -1
        for offer in range(offers.shape[1]):
            if offers[run, offer, 0] != offers[run, offer, 0]:
                continue
            _fill(new, offers[run, offer], orders, named, factors_of)
            size = 0
            for column in range(width):
                change[column] = new[column] - rows[run, column]
                if change[column] != 0:
                    changed[size] = column
                    size += 1
            for form in range(count):
                linear = square = 0.0
                for i in range(size):
                    column, total = changed[i], 0.0
                    for j in range(width):
                        total += forms[form, column, j] * change[j]
                    linear += change[column] * images[form, column]
                    square += change[column] * total
                products[form, 0], products[form, 1] = linear, square
            work += (size + 20) * (width + 20)
            gain = _gain(products, own)
            if gain > best:
                best, chosen = gain, offer
        if chosen >= 0:
            for factor in range(points.shape[1]):
                points[run, factor] = offers[run, chosen, factor]
            _fill(new, points[run], orders, named, factors_of)
            _replace(forms, rows[run], new, images, own)
            moves += 1
    return moves, work
