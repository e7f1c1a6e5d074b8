"""Sentences, lists and tables for the terminal."""

import re
import textwrap
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

from surrofem.core.names import unit_in_name
from surrofem.core.wording import some

WIDTH = 100
MOST_NAMED = 4
_MOST_ALIKE = 2


def wrapped(lines: Iterable[str]) -> str:
    """Each line within `WIDTH`, its rest indented. A word, such as a path, is never broken."""
    wrapper = textwrap.TextWrapper(WIDTH, subsequent_indent="  ", break_long_words=False, break_on_hyphens=False)
    return "\n".join(wrapper.fill(line) for text in lines for line in text.splitlines())


def flowed(lead: str, items: Sequence[str], most_lines: int) -> str:
    """Whole items after `lead`, as many as fit in so many lines, and a count of the rest."""
    lines, more = [lead], f" and {len(items):,} more"
    for place, item in enumerate(items):
        last = place == len(items) - 1
        room = WIDTH - (len(more) if len(lines) == most_lines and not last else 0)
        if place and len(f"{lines[-1]} {item},") > room:
            if len(lines) == most_lines:
                lines[-1] = f"{lines[-1].removesuffix(',')} and {len(items) - place:,} more"
                break
            lines.append(" ")
        lines[-1] += f" {item}{'' if last else ','}"
    return "\n".join(lines)


def merged(sentences: Iterable[str], names: Iterable[str]) -> Iterator[str]:
    """Every kind of sentence. Of many that differ only in `names` and numbers, the first stands for the rest."""
    known = "|".join(map(re.escape, sorted(names, key=len, reverse=True)))
    name = re.compile(rf"(?<!\w)(?:{known or '(?!)'}|'[^']+')(?!\w)")
    kinds: dict[str, list[str]] = {}
    for sentence in dict.fromkeys(sentences):
        kinds.setdefault(re.sub(r"[-+]?\d[\d,.]*(e[-+]\d+)?", "", name.sub("", sentence)), []).append(sentence)
    for first, *rest in kinds.values():
        if len(rest) < _MOST_ALIKE:
            yield from (first, *rest)
            continue
        others = dict.fromkeys(one for text in rest for one in name.findall(text) if one not in name.findall(first))
        yield f"{first} Likewise " + (f"for {some(others, MOST_NAMED)}." if others else f"{len(rest):,} more times.")


def measure(name: str, value: Any, unit: str, digits: int = 6) -> str:
    """A value with its unit, unless its name ends in that."""
    text = f"{value:.{digits}g}" if isinstance(value, float) else str(value)
    return f"{text} {unit}" if unit and unit_in_name(name) != unit else text


def listing(values: Mapping[str, Any]) -> str:
    """Names and values in two indented columns."""
    width = max(map(len, values), default=0)
    cells = {name: f"{value:.6g}" if isinstance(value, float) else value for name, value in values.items()}
    return "\n".join(f"  {name:<{width}}  {cell}" for name, cell in cells.items())


def indented(table: Any, digits: int = 5, index: bool = True) -> str:
    """A data frame in aligned columns, with a dash for a missing value."""
    bare = table.rename_axis(index=None, columns=None)
    return textwrap.indent(bare.to_string(index=index, float_format=f"{{:.{digits}g}}".format, na_rep="-"), "  ")
