"""The pieces that a section is made of. `templates/blocks.html` writes each; a plain string is a paragraph."""

import base64
import itertools
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, NamedTuple

from matplotlib.figure import Figure

from surrofem.report.style import render

Content = dict[str, Any] | None
MOST_PICTURES = 32  # in one section
_MOST_ROWS = 1000
_MEDIA = {"svg": "image/svg+xml", "png": "image/png"}


class Block(NamedTuple):
    kind: str
    text: str = ""
    parts: Any = ()


class Cell(NamedTuple):
    """A table's cell. `style` is strong, words or range (which wrap), or empty; `tag` is a warning beside it."""

    text: str
    style: str = ""
    tag: str = ""


class Remark(NamedTuple):
    """A reason to trust the answer (`good`), a `warning` against it, or a limit to know of (`note`)."""

    tone: str
    lead: str
    text: str


def section(heading: str, blocks: Iterable[Block | str]) -> Content:
    """None if there is nothing to say."""
    return {"heading": heading, "blocks": kept} if (kept := [block for block in blocks if block]) else None


def subheading(text: str) -> Block:
    return Block("subheading", text)


def code(text: str) -> Block:
    return Block("code", text)


def bullets(items: Iterable[str]) -> Block | str:
    return Block("bullets", "", kept) if (kept := list(items)) else ""


def fold(summary: str, blocks: Iterable[Block | str]) -> Block | str:
    """Detail that opens on a click, and in print."""
    return Block("fold", summary, kept) if (kept := [block for block in blocks if block]) else ""


def picture(figure: Figure, alt: str, caption: str = "") -> Block:
    return Block("picture", caption, (embed_figure(figure), alt))


def table(headings: Sequence[str], rows: Iterable[Sequence[object]], caption: str = "") -> Block:
    """Each entry is a `Cell` or text, and the first names its row. A column without any entry is left out."""
    rest = iter(rows)
    shown = [[c if isinstance(c, Cell) else Cell(str(c)) for c in row] for row in itertools.islice(rest, _MOST_ROWS)]
    if next(rest, None) is not None:
        caption += f" Only the first {_MOST_ROWS:,} rows are shown."
    used = [at for at in range(len(headings)) if not at or any(row[at].text.strip("\N{EN DASH}") for row in shown)]
    top = [Cell(headings[at], "words" * any(row[at].style == "words" for row in shown)) for at in used]
    return Block("table", caption, (top, [[row[at] for at in used] for row in shown]))


class Gallery:
    """Draws a section's figures until it has `MOST_PICTURES`, so that no study makes the page slow or huge."""

    def __init__(self) -> None:
        self._room = MOST_PICTURES

    def draw(self, figures: Iterable[tuple[str, Figure]], about: str) -> Iterator[Block]:
        """`figures` should be lazy, and come with their names."""
        for name, figure in itertools.islice(figures, self._room):
            self._room -= 1
            yield picture(figure, f"{about}: {name.replace('-', ' ')}")

    def remark(self) -> str:
        return "" if self._room else f"A section draws at most {MOST_PICTURES} figures; surrofem.report draws the rest."


def embed_figure(figure: Figure) -> str:
    return embed(render(figure, "svg"))


def embed(file: bytes, kind: str = "svg") -> str:
    return f"data:{_MEDIA[kind]};base64,{base64.b64encode(file).decode('ascii')}"
