"""From the expressions in a study's sections to numbers."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from surrofem.core.errors import InputError
from surrofem.core.expression import Expression, Values
from surrofem.core.schema import Number, Section

Pair = tuple[Number, Number]
Point = tuple[float, float]
Segment = tuple[Point, Point]


def names_in(nested: Any) -> set[str]:
    """The factors that the expressions in some sections and lists use."""
    if isinstance(nested, Expression):
        return nested.names
    items = vars(nested).values() if isinstance(nested, Section) else nested if isinstance(nested, list | tuple) else ()
    return set().union(*map(names_in, items))


def number_at(values: Values, nested: Any) -> Any:
    """Expressions, nested in tuples, for one value of each factor."""
    if not isinstance(nested, Expression):
        return None if nested is None else tuple(number_at(values, one) for one in nested)
    if not np.isfinite(value := float(nested(values))):
        raise InputError(f"simulator: '{nested.text}' is not a finite number.")
    return value


def whole_at(values: Values, expression: Expression, key: str, most: int) -> int:
    value = number_at(values, expression)
    if value != round(value) or not 1 <= value <= most:
        raise InputError(f"simulator.{key}: must be a whole number from 1 to {most}, not {value:g}.")
    return round(value)


def value_or(expression: Expression | None, values: Values, default: Any = 0.0) -> Any:
    return default if expression is None else expression(values)


def columns(entries: Sequence[Any], count: int) -> np.ndarray:
    block = np.empty((count, len(entries)))
    for index, column in enumerate(entries):
        block[:, index] = column
    return block
