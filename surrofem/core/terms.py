"""Polynomial models in coded factors: the terms that plans are made for and that analyses estimate."""

import itertools
import re
from collections import Counter
from collections.abc import Sequence

import numpy as np
import pandas as pd

from surrofem.core.errors import InputError, suggest
from surrofem.core.factors import Space

Term = tuple[str, ...]
"""The factors that are multiplied, in the space's order: () is the intercept and ("x", "x") a square."""

MAX_COLUMNS = 5000
MODELS = {"linear": (1, 1), "interactions": (2, 1), "quadratic": (2, 2), "cubic": (3, 3)}  # degree, highest power


def coded(table: pd.DataFrame, space: Space) -> np.ndarray:
    """Points, (rows, factors): -1 at a numeric factor's low and +1 at its high; a category's level by its number."""
    points = np.empty((len(table), len(space)))
    for index, (name, factor) in enumerate(space.items()):
        if factor.categorical:
            points[:, index] = pd.Index(factor.levels).get_indexer(table[name])
        else:
            low, high = factor.bounds
            points[:, index] = (table[name].to_numpy(dtype=float) - (low + high) / 2) / ((high - low) / 2 or 1)
    return points


def model_terms(space: Space, model: str | Sequence[str] = "quadratic") -> list[Term]:
    """The terms of a named model, or of a list such as ["speed", "speed*feed", "feed^2"]. The intercept comes first.

    A named model has no power that its factor has too few values to show.
    """
    if not isinstance(model, str):
        return list(dict.fromkeys([(), *(_parse(text, space) for text in model)]))
    if model not in MODELS:
        raise InputError(f"there is no model '{model}'; {suggest(model, MODELS)}")
    degree, power = MODELS[model]
    most = {name: min(1 if factor.categorical else power, (factor.count or 9) - 1) for name, factor in space.items()}
    terms: list[Term] = []
    for size in range(degree + 1):
        products = itertools.combinations_with_replacement(space, size)
        allowed = (term for term in products if all(count <= most[name] for name, count in Counter(term).items()))
        terms += sorted(itertools.islice(allowed, MAX_COLUMNS + 1), key=lambda term: -len(set(term)))
    return terms


def term_name(term: Term) -> str:
    return "*".join(name + (f"^{count}" if count > 1 else "") for name, count in Counter(term).items()) or "intercept"


def _parse(text: str, space: Space) -> Term:
    names = []
    for piece in [text] if text in space else re.split(r"[*:]", text.replace("**", "^")):
        name, _, power = (piece, "", "") if piece in space else map(str.strip, piece.partition("^"))
        if name not in space:
            raise InputError(f"the term '{text}' has no factor '{name}'; {suggest(name, space)}")
        if power not in ("", *"123456") or (space[name].categorical and (power or name in names)):
            raise InputError(f"the term '{text}' may raise only numeric factors, to whole powers up to 6.")
        names += [name] * int(power or 1)
    return tuple(sorted(names, key=list(space).index))


class Polynomial:
    """The columns of a model matrix. A category of n levels gives n - 1 contrasts, each a level against the first.

    `orders`, (columns, factors), has each column's power of a numeric factor, or the level that it sets against a
    category's first; 0 where the factor is absent. `term_of` has each column's place in `terms`.
    """

    def __init__(self, space: Space, terms: Sequence[Term]) -> None:
        self.space, self.terms = space, list(terms)
        self.categorical = np.array([factor.categorical for factor in space.values()], dtype=bool)
        rows, term_of = [], []
        for number, term in enumerate(self.terms):
            choices = [
                range(1, factor.count or 1) if factor.categorical and name in term else [term.count(name)]
                for name, factor in space.items()
            ]
            for row in itertools.product(*choices):
                rows.append(row)
                term_of.append(number)
                if len(rows) > MAX_COLUMNS:
                    raise InputError(f"the model has over {MAX_COLUMNS:,} coefficients; use fewer factors or terms.")
        self.orders = np.array(rows, dtype=np.int64).reshape(len(rows), len(space))
        self.term_of = np.array(term_of, dtype=np.int64)

    @property
    def names(self) -> list[str]:
        """Each column's name, such as `speed*scheme[axial]`."""
        names = []
        for row in self.orders:
            term: list[str] = []
            for (name, factor), order in zip(self.space.items(), row, strict=True):
                levels = factor.levels if factor.categorical and order else None
                term += [f"{name}[{levels[order]}]"] if levels else [name] * order
            names.append(term_name(tuple(term)))
        return names

    def matrix(self, points: np.ndarray) -> np.ndarray:
        """The model matrix, (rows, columns), of `coded` points."""
        columns = np.ones((len(self.orders), len(points)))
        for values, orders, categorical in zip(points.T, self.orders.T, self.categorical, strict=True):
            for order in np.unique(orders[orders > 0]):
                columns[orders == order] *= (values == order) - 1.0 * (values == 0) if categorical else values**order
        return columns.T
