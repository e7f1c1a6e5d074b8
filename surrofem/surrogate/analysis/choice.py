"""Which model to fit: the one asked for, or the richest that the runs support."""

import math
from collections.abc import Sequence

from surrofem.core.errors import InputError
from surrofem.core.factors import Factor, Space
from surrofem.core.terms import Term, model_terms
from surrofem.surrogate.analysis.matrix import MOST_CELLS, ModelMatrix
from surrofem.surrogate.analysis.runs import CodedRuns

LEAST_FOR_LENTH = 5  # effects
_MOST_INFLATION = 50  # of a coefficient's variance, where runs are few
_MOST_UNASKED = 500  # coefficients


def choose(runs: CodedRuns, model: str | Sequence[str] | None) -> tuple[str, ModelMatrix]:
    """The model's name and columns. `model` is a name, a list of terms, or None to choose."""
    if isinstance(model, str):
        return model, ModelMatrix(runs, terms_of(runs, model))
    if model is not None:
        return "custom", ModelMatrix(runs, terms_of(runs, model), as_given=True)
    quadratic, linear = terms_of(runs, "quadratic"), terms_of(runs, "linear")
    interactions = terms_of(runs, "interactions")
    squares = [term for term in quadratic if len(set(term)) <= 1]
    richer = {"quadratic": quadratic, "interactions": interactions, "linear and squares": squares}
    if all(term[0] in runs.centred for term in set(quadratic) - set(interactions)):
        richer = {"interactions": interactions}
    if _modest(runs, squares) and runs.imbalance < 1 and (found := _for_array(runs, squares, quadratic)):
        return found
    for name, terms in richer.items():
        if terms != linear and _modest(runs, terms) and _supported(layout := ModelMatrix(runs, terms)):
            return name, layout
    return "linear", ModelMatrix(runs, linear)


def _for_array(runs: CodedRuns, main: list[Term], quadratic: list[Term]) -> tuple[str, ModelMatrix] | None:
    """An orthogonal array's own model: main effects, their squares and clear interactions. None if it can do more."""
    whole = ModelMatrix(runs, quadratic) if _modest(runs, quadratic) else None
    clear = []
    if whole is not None:
        factorial = len(runs.table[list(runs.space)].drop_duplicates()) == math.prod(map(len, runs.tested.values()))
        # At resolution IV and above, interactions blur only one another.
        apart = all(whole.clear(term) for term in main[1:] if term in whole.polynomial.terms)
        if _supported(whole) and (runs.imbalance or factorial or apart):
            return None
        clear = [term for term in quadratic if term not in main and whole.clear(term)]
    layout = ModelMatrix(runs, main)
    if not layout.regular or (not layout.spare and runs.imbalance):
        return None
    name = "linear and squares" if any(len(term) > 1 for term in layout.polynomial.terms) else "linear"
    if clear and _supported(wider := ModelMatrix(runs, [term for term in quadratic if term in main or term in clear])):
        return f"{name}, with clear interactions", wider
    return name, layout


def with_interactions(layout: ModelMatrix) -> ModelMatrix:
    """The model with the two-factor interactions that it leaves out, if the runs confuse them with its own terms."""
    runs, own = layout.runs, layout.polynomial.terms
    squares = [(name, name) for name in runs.centred]  # one of these stands for them all
    terms = list(dict.fromkeys([*own, *terms_of(runs, "interactions"), *(squares if {*own} & {*squares} else ())]))
    if len(terms) == len(own) or not _modest(runs, terms):
        return layout
    wider = ModelMatrix(runs, terms, layout.as_given)
    return wider if wider.regular else layout


def terms_of(runs: CodedRuns, model: str | Sequence[str]) -> list[Term]:
    """A named model has only the powers that each factor has enough tested values to show."""
    if not model:
        raise InputError("the model has no terms.")
    counted = {name: Factor(levels=tuple(values[:9].tolist())) for name, values in runs.tested.items()}
    return model_terms(Space(counted), model)


def _modest(runs: CodedRuns, terms: list[Term]) -> bool:
    widths = {name: (factor.count or 2) - 1 for name, factor in runs.space.items()}
    columns = sum(math.prod(widths[name] for name in term) for term in terms)
    columns += runs.table[runs.block].nunique() if runs.block else 1
    return columns <= min(_MOST_UNASKED, MOST_CELLS // len(runs.table))


def _supported(layout: ModelMatrix) -> bool:
    """Its terms are apart or in plain alias chains, and there is some way to judge them."""
    if not layout.regular:
        return False
    if layout.spare < len(layout.kept) and (layout.inflation[layout.effects] > _MOST_INFLATION).any():
        return False
    return layout.spare >= 2 or (layout.orthogonal and (layout.spare == 1 or layout.effects.sum() >= LEAST_FOR_LENTH))
