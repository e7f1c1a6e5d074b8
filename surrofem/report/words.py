"""Numbers, units and names, typeset for a page or a figure."""

import math
import re
from typing import Any

from surrofem.core import wording
from surrofem.core.names import split_unit
from surrofem.fem.labels import LABELS

MISSING = "\N{EN DASH}"
TORQUE = "N\N{NO-BREAK SPACE}mm"


def number(value: Any, digits: int = 4) -> str:
    """A number to `digits` significant digits, keeping all of its whole part. A level's name stays as it is."""
    if isinstance(value, str):
        return value
    if value is None or not math.isfinite(value):
        return MISSING
    return wording.number(value, digits).replace("-", "\N{MINUS SIGN}")


def symbol(unit: str) -> str:
    """A unit as it is printed."""
    return {"um": "\N{MICRO SIGN}m", "N/um": "N/\N{MICRO SIGN}m"}.get(unit, unit)


def quantity(value: Any, unit: str = "", digits: int = 4) -> str:
    """A number with its unit, which no line break parts."""
    text = number(value, digits)
    return f"{text}\N{NO-BREAK SPACE}{symbol(unit)}" if unit and text != MISSING else text


def percent(fraction: float) -> str:
    """A fraction in per cent, which no line break parts."""
    if not math.isfinite(fraction):
        return MISSING
    return wording.percent(fraction).replace(" ", "\N{NO-BREAK SPACE}").replace("-", "\N{MINUS SIGN}")


def typeset(sentence: str) -> str:
    """A sentence made for the terminal, with the page's units and minus signs."""
    sentence = re.sub(r"(?<=\d) (um|N|MPa|mm|%)(?!\w)", lambda unit: f"\N{NO-BREAK SPACE}{symbol(unit[1])}", sentence)
    return re.sub(r"(?<=[ (])-(?=\d)", "\N{MINUS SIGN}", sentence)


def shortened(text: str, longest: int) -> str:
    """Text of bounded length. It loses its middle, as the ends tell names apart best."""
    return text if len(text) <= longest else f"{text[: longest // 2]}\N{HORIZONTAL ELLIPSIS}{text[1 - longest // 2 :]}"


def response_name(name: str) -> str:
    """A built-in response in words. Any other name is the user's own, and stays as it is."""
    return LABELS.get(name, name)


def response_heading(name: str) -> str:
    """The same, to start a line."""
    return LABELS[name].capitalize() if name in LABELS else name


def with_unit(label: str, unit: str) -> str:
    """An axis label or a heading. A name that ends in its unit does not get it twice."""
    return f"{label} ({symbol(unit)})" if unit and split_unit(label)[1] != unit else label
