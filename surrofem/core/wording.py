"""Numbers, percentages and lists as they are written in a sentence, in ASCII."""

import math
from collections.abc import Iterable
from typing import Any

_ROUND_OFF = 1e-9  # of the largest number in a calculation
_LEAST_FRACTION = 1e-4  # a smaller one gets no digits


def number(value: float, digits: int = 4) -> str:
    """A number to `digits` significant digits, keeping all of its whole part: 1,503 and not 1.5e+03."""
    return f"{value:,.0f}" if 10 ** (digits - 1) <= abs(value) < 1e9 else f"{value + 0.0:,.{digits}g}"


def percent(fraction: float, digits: int = 2) -> str:
    """A fraction in per cent. Only the whole is called 100, and a trace, which may be round-off, gets no digits."""
    if 0 < abs(fraction) < _LEAST_FRACTION:
        return f"under {100 * _LEAST_FRACTION:g} %"
    if 0.99 < fraction < 1 - _ROUND_OFF:
        digits = max(digits, 2 - int(math.log10(1 - fraction)))
    return f"{number(100 * fraction, digits)} %"


def without_round_off(values: Any, scale: Any) -> Any:
    """Numbers to print, with 0 for those that are only the round-off of numbers as large as `scale`."""
    return values * (abs(values) > _ROUND_OFF * scale)


def some(items: Iterable[object], most: int, between: str = ", ") -> str:
    """A list that names at most `most` items, and counts the rest."""
    names = list(map(str, items))
    return between.join(names[:most]) + (f" and {len(names) - most:,} more" if names[most:] else "")


def count(amount: int, noun: str) -> str:
    """'1 run', '2,000 runs'."""
    return f"{amount:,} {noun}{'' if amount == 1 else 's'}"
