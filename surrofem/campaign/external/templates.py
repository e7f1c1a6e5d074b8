"""Text with `{{ name }}`, `{{ arithmetic }}` and `{{ either:format }}` fields."""

import math
import re
from collections.abc import Collection, Mapping
from typing import Any, NamedTuple

import numpy as np

from surrofem.campaign.external.shells import FIELD_MARK, contexts, file_language, protect
from surrofem.core.errors import InputError, blame
from surrofem.core.expression import Expression

FIELD = re.compile(r"\{\{(?!\{)([^{}\n]*)\}\}")
NUMBER_WIDTH = 20
"""CalculiX and Abaqus read this many characters of a number."""

_WIDTH = re.compile(r"(?:.?[<>=^])?[-+ ]?z?#?0?(\d*)")
_ONLY_PADDING = re.compile(r"(.?[<>^])?([1-9]\d*)?")
_DECK = re.compile(r"^\*(node|element|material|elastic|step)\b", re.IGNORECASE | re.MULTILINE)
_SPRING = re.compile(r"^ *\*spring\b.*\n((?:(?! *\*[^*]).*\n)*)", re.IGNORECASE | re.MULTILINE)


class _Slot(NamedTuple):
    """A field, and what the text around it asks of its value."""

    key: str
    sign: str  # written just before the field, and so part of the number
    tail: str  # likewise just after it: a point or an exponent
    real: bool  # a whole number needs a decimal point here
    context: str  # see `shells.contexts`


class Template:
    """Checked when made: `source` names the text in messages, and `names` are those that fields may use."""

    def __init__(self, text: str, names: Collection[str], source: str) -> None:
        parts = FIELD.split(text)
        self._texts = parts[::2]
        keys = [key.strip() for key in parts[1::2]]
        self._fields: dict[str, _Field] = {}
        line = 1
        for before, key in zip(self._texts, [*keys, None], strict=True):
            if "{{" in before:
                line += before.count("\n", 0, before.index("{{"))
                raise InputError(f"{source}, line {line}: {{{{ is not closed by }}}} on its line.")
            line += before.count("\n")
            if key is not None and key not in self._fields:
                place = f"{source}, line {line}"
                with blame(place):
                    self._fields[key] = _Field(key, names, place)
        marked = self._marked()
        self._deck = bool(_DECK.search(marked))
        self._slots = [
            _Slot(key, _sign(before), _tail(after), real, "")
            for key, before, after, real in zip(keys, self._texts, self._texts[1:], _spring_data(marked), strict=False)
        ]
        self.read_as(file_language(source, text))

    def read_as(self, language: str) -> None:
        """Tell it that the text is code; see `shells.argument_languages`."""
        pairs = zip(self._slots, contexts(self._marked(), language), strict=True)
        self._slots = [slot._replace(context=context) for slot, context in pairs]
        self._distinct = list(dict.fromkeys(self._slots))

    def fill(self, values: Mapping[str, Any]) -> str:
        filled = {slot: self._fields[slot.key].fill(values, slot, self._deck) for slot in self._distinct}
        pairs = zip(self._slots, self._texts[1:], strict=True)
        return self._texts[0] + "".join(filled[slot] + after for slot, after in pairs)

    def miswritten(self, values: Mapping[str, Any], cuts_numbers: bool) -> bool:
        """Whether Python's own formatting, which stores of format 1 were solved with, misled the text's reader."""
        for slot in self._distinct:
            field = self._fields[slot.key]
            try:
                text, value = field.fill(values, slot, self._deck), field.value(values)
                old = format(value, field.style)
                number = slot.sign + old.strip() + slot.tail
                if isinstance(value, str):
                    if text != old:
                        return True
                elif (
                    cuts_numbers
                    and number[NUMBER_WIDTH:]
                    and not math.isclose(float(number[:NUMBER_WIDTH]), float(number))
                ):
                    return True
            except (InputError, ValueError):
                return True
        return False

    def _marked(self) -> str:
        return FIELD_MARK.join(text.replace(FIELD_MARK, " ") for text in self._texts)


class _Field:
    def __init__(self, text: str, names: Collection[str], place: str) -> None:
        self._place = f"{place}: {{{{ {text} }}}}"
        body, colon, style = text.rpartition(":")
        if not colon or text in names or "`" in style:
            body, style = text, ""
        self.style = style.strip()
        self._expression = Expression(body.strip(), names)
        self._name = body.strip().strip("`") if body.strip().strip("`") in names else None
        if not any(_accepts(self.style, sample) for sample in (1.5, 1, "")):
            raise InputError(f"'{self.style}' is not a format; use one such as .6g, 10.3f or d.")
        width, padding = _WIDTH.match(self.style), _ONLY_PADDING.fullmatch(self.style)
        self._width = int(width[1]) if width and width[1] else math.inf
        self._padding = padding and (padding[1] or ">") + (padding[2] or "")

    def fill(self, values: Mapping[str, Any], slot: _Slot, deck: bool) -> str:
        try:
            value = self.value(values)
            text = format(value, self.style) if isinstance(value, str) else self._number(value, slot, deck)
            if len(text) > self._width:
                raise ValueError(f"{text} is wider than its {self._width} columns")
            return protect(text, slot.context) if isinstance(value, str) else text
        except ValueError as error:
            raise InputError(f"{self._place} cannot be filled in: {error}.") from None

    def value(self, values: Mapping[str, Any]) -> Any:
        value = self._compute(values) if self._name is None else values[self._name]
        return int(value) if self.style.endswith("d") and isinstance(value, float) and value.is_integer() else value

    def _number(self, value: float, slot: _Slot, deck: bool) -> str:
        room = NUMBER_WIDTH - len(slot.sign + slot.tail)
        real = slot.real and "." not in slot.tail
        if self._padding:
            whole = isinstance(value, int) and not real and len(str(value)) <= room
            return format(str(value) if whole else _real(float(value), room), self._padding)
        text = format(value, self.style)
        if real and "." not in text:
            text = re.sub(r"^ ?( *[-+]?\d+)", r"\1.", text)
        if deck and len(text.strip()) > room:
            raise ValueError(f"{text} is longer than the {NUMBER_WIDTH} characters that are read; leave out the format")
        return text

    def _compute(self, values: Mapping[str, Any]) -> float:
        value = float(self._expression(values))
        if not math.isfinite(value):
            raise ValueError(f"it is {value}")
        whole = all(isinstance(values[name], int) for name in self._expression.names)
        return int(value) if whole and value.is_integer() and abs(value) < 2**53 else value


def _real(value: float, room: int) -> str:
    """With a decimal point, and as many digits as fit."""
    text = repr(value)
    text = text if "." in text else text.replace("e", ".0e")
    for decimals in range(16, 0, -1):
        if len(text) <= room:
            break
        text = np.format_float_scientific(value, decimals, trim="0", exp_digits=1)
        if len(text) > room and 1e-4 <= abs(value) < 1e16:
            text = np.format_float_positional(value, decimals + 1, fractional=False, trim="0")
    return text


def _sign(before: str) -> str:
    return before[-1] if re.fullmatch(r"\W?[-+]", before[-2:]) else ""


def _tail(after: str) -> str:
    found = re.match(r"(\.\d*)?([eEdD][-+]?\d+)?(?![\w.])", after)
    return found[0] if found else ""


def _spring_data(marked: str) -> list[bool]:
    """Which fields are under `*SPRING`, where CalculiX takes a number with no point for a degree of freedom.

    Those are on the first line, unless it is blank or the only one.
    """
    real = [False] * marked.count(FIELD_MARK)
    count = end = 0
    for card in _SPRING.finditer(marked + "\n"):
        count, end = count + marked.count(FIELD_MARK, end, card.start(1)), card.end()
        lines = card[1].rstrip().split("\n")
        data = [number for number, line in enumerate(lines) if not line.lstrip().startswith("**")]
        for number, line in enumerate(lines):
            fields = line.count(FIELD_MARK)
            real[count : count + fields] = [number in (data[1:] or data)] * fields
            count += fields
    return real


def _accepts(style: str, sample: object) -> bool:
    try:
        format(sample, style)
    except ValueError:
        return False
    return True
