"""Finding the table among a file's rows: the header, a row of units, and what stands above and below."""

import re
import statistics
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from surrofem.core.errors import InputError
from surrofem.core.names import fold, known_unit, split_unit
from surrofem.core.reading.cells import MISSING, are_numbers, matches, text_array
from surrofem.core.reading.summaries import STATISTIC, find_summaries

HEAD_ROWS = 200  # in which the header is looked for
TAIL_ROWS = 50  # in which footnotes are looked for
MOST_COLUMNS = 2000
_SUMMARY = re.compile(rf"(?:(?P<sure>{STATISTIC})|min(imum)?|max(imum)?|range|count|n|variance)\.?( ?\(.*\))?:?")
_MINITAB = re.compile(r"C\d+(-[TD])?")
_DESIGN_EXPERT = re.compile(r"(Factor|Component|Response) \d+")
_UNIT_LIKE = re.compile(r"(1/)?[^\s\d#<>~+.,-]\S*( [^\s\d]\S{0,2})*")  # no mistyped number, and no label as Day 1
LETTERED = re.compile(r"([A-Za-z]|R\d+): ?(?=\S)")  # as Design-Expert writes a name: A:speed

Row = tuple[int, list[str]]  # its number in the file, and its cells without spaces around them


@dataclass
class Chunk:
    """Rows as text, in which empty cells are null. `widths` is how many cells each row had, where that varies."""

    cells: pa.Table
    rows: np.ndarray
    widths: np.ndarray

    @classmethod
    def of(cls, rows: Sequence[Row], width: int) -> "Chunk":
        columns = [text_array([(row[at] or None) if at < len(row) else None for _, row in rows]) for at in range(width)]
        cells = pa.table(columns, names=list(map(str, range(width))))
        return cls(cells, np.array([number for number, _ in rows], int), np.array([len(row) for _, row in rows], int))

    def keep(self, chosen: np.ndarray) -> "Chunk":
        return self if chosen.all() else Chunk(self.cells.filter(chosen), self.rows[chosen], self.widths[chosen])


@dataclass
class Heading:
    """`header` and `units` have one entry per column; the data begin after row `last`."""

    header: list[str]
    units: list[str]
    last: int
    notes: dict[str, None] = field(default_factory=dict)  # in order, each once
    factors: list[int] = field(default_factory=list)  # the columns that the file itself calls factors


def find_heading(head: Iterable[Row], source: str, word: str) -> Heading:
    """The heading that a file's first rows show. `word` is what the file's users call a row."""
    rows = [row for row in head if any(row[1])]
    if not rows:
        raise InputError(f"{source} is empty.")
    if (width := max(len(cells) for _, cells in rows)) > MOST_COLUMNS:
        raise InputError(f"{source} has {width:,} columns, and the limit is {MOST_COLUMNS:,}.")
    text = text_array([cell for _, cells in rows for cell in cells + [""] * (width - len(cells))])
    number, filled = are_numbers(text).reshape(-1, width), matches(text, ".").reshape(-1, width)
    worded = ~number & ~matches(text, MISSING).reshape(-1, width)
    at = _header_row([row for row, _ in rows], number, filled, worded)
    captions = next((row for row in range(min(len(rows) - 2, (at or 0) + 1)) if _has_captions(rows, row, number)), None)
    at = at if captions is None else captions + 1
    if at is None:
        raise InputError(f"{source} has no header; put a {word} with the name of each column above the values.")
    last, header = rows[at]
    heading = Heading([header[0].removeprefix("# "), *header[1:]], [""] * len(header), last)
    if captions is not None:
        heading.factors = [column for column, cell in enumerate(rows[captions][1]) if cell.startswith(("Fac", "Com"))]
    letters = [match[1].upper() for name in header if (match := LETTERED.match(name))]
    bare = [name[match.end() :] if (match := LETTERED.match(name)) else name for name in heading.header]
    if (heading.factors or letters[:2] == ["A", "B"]) and len(set(bare)) == len(set(heading.header)):
        heading.header = bare
    if at + 1 < len(rows):
        below = rows[at + 1][1] + [""] * width
        numeric = ~(worded[at + 2 :].sum(axis=0) > number[at + 2 :].sum(axis=0))
        said = [below[column] for column in np.flatnonzero(worded[at + 1] & numeric)]
        only_ones = all(below[column] == "1" for column in np.flatnonzero(number[at + 1]))
        units = sum(bool(known_unit(cell) or cell[0] in "([") for cell in said)
        over_numbers = (worded[at + 1] & numeric & number[at + 2 :].any(axis=0)).sum()
        if number[at + 1].any() and not (only_ones and units > 1):
            return heading
        by_place = (heading.factors and over_numbers) or (over_numbers > 1 and not re.search(r"\d", said[0]))
        alone = len(header) > 1 and over_numbers == worded[at + 1].sum() == 1 and _UNIT_LIKE.fullmatch(said[0])
        dashes = len(header) > 1 and set("".join(below)) == {"-"}
        if by_place or alone or dashes or (units and (over_numbers or units == len(said))):
            heading.units = [_unit(cell) for cell in below[: len(header)]]
            heading.last = rows[at + 1][0]
    return heading


def _has_captions(rows: list[Row], at: int, number: np.ndarray) -> bool:
    """Whether a row is the line that Minitab (C1, C2-T) or Design-Expert (Factor 1) puts above the names."""
    said, names = ([cell for cell in cells if cell] for _, cells in rows[at : at + 2])
    captions = all(map(_MINITAB.fullmatch, said)) or sum(bool(_DESIGN_EXPERT.fullmatch(cell)) for cell in said) > 1
    units = sum(bool(known_unit(cell) or cell[0] in "([") and len(cell) > 1 for cell in names)
    return captions and len(said) > 1 and not number[at + 1].any() and 2 * units < len(names) >= len(said) / 2


def _unit(cell: str) -> str:
    unit = split_unit(cell)[1] if cell[:1] in ("(", "[") else cell
    return "" if re.match(MISSING, unit) or fold(unit).rstrip("s:") in ("unit", "1") else unit


def _header_row(numbers: list[int], number: np.ndarray, filled: np.ndarray, worded: np.ndarray) -> int | None:
    """The fullest row of words above the first full row of values."""
    count, usual = filled.sum(axis=1), statistics.median_high(filled.sum(axis=1)[len(filled) // 3 :].tolist())
    values = np.flatnonzero(number.any(axis=1) & (count >= usual))
    end = int(values[0]) if len(values) else len(count)
    rows = [row for row in range(end) if worded[row].sum() > number[row].sum() and 2 * count[row] > usual]
    if not rows:  # some names may be numbers
        return end if end + 1 < len(count) and (worded[end] & number[end + 1 :].all(axis=0)).any() else None
    fullest = [row for row in rows if count[row] == count[rows].max()]
    after_gap = [row for row in fullest[1:] if numbers[row] > numbers[row - 1] + 1 and row + 1 == end]
    below_gap = len(values) and after_gap and numbers[end] == numbers[after_gap[0]] + 1
    return after_gap[0] if below_gap else fullest[0]


def body(chunks: Iterable[Chunk], heading: Heading, source: str, word: str) -> Iterator[Chunk]:
    """The rows of data: without empty rows, repeats of the header, summaries, and footnotes at the end."""
    held: Chunk | None = None
    entire = True
    for chunk in (_without_fillers(chunk, heading) for chunk in chunks):
        if held is not None and min(len(held.rows), len(chunk.rows)) <= TAIL_ROWS:
            cells = pa.concat_tables([held.cells, chunk.cells])
            chunk = Chunk(cells, np.r_[held.rows, chunk.rows], np.r_[held.widths, chunk.widths])
        elif held is not None:
            entire = False
            yield _whole(held, source)
        held = chunk
    if held is not None:
        kept = np.arange(len(held.rows)) < _end_of_data(held)
        summaries, doubtful = find_summaries(held.cells.columns) if entire else ([], [])
        kept[summaries] = False
        if not kept.all():
            heading.notes[f"Left out as summaries or notes, not runs: {listed(held.rows[~kept], word)}."] = None
        if doubtful := [at for at in doubtful if kept[at]]:
            rows = listed(held.rows[doubtful], word)
            heading.notes[f"Kept as a run, though it equals a statistic of the runs above: {rows}."] = None
        yield _whole(held.keep(kept), source)


def listed(rows: Sequence[int] | np.ndarray, word: str) -> str:
    more = f" and {len(rows) - 10:,} more" if len(rows) > 10 else ""
    return f"{word}{'s' * (len(rows) > 1)} {', '.join(map(str, rows[:10]))}{more}"


def _without_fillers(chunk: Chunk, heading: Heading) -> Chunk:
    filled, header = np.zeros(len(chunk.rows), bool), np.ones(len(chunk.rows), bool)
    for name, column in zip(heading.header, chunk.cells.columns, strict=False):
        filled |= np.asarray(column.is_valid())
        if name and header.any():
            header &= np.asarray(pc.equal(column, name).fill_null(False))
    return chunk.keep(filled & ~(header & (len(heading.header) > 1)))


def _end_of_data(chunk: Chunk) -> int:
    """The position of the first row of the summaries and footnotes that end a chunk."""
    size, columns = len(chunk.rows), [column[-HEAD_ROWS:].combine_chunks() for column in chunk.cells.columns]
    if size < 2 or len(columns) < 2:
        return size
    rows, numbers = list(zip(*(column.to_pylist() for column in columns), strict=True)), chunk.rows[-HEAD_ROWS:]
    end, sure = len(rows), False
    for at in range(len(rows) - 1, max(0, len(rows) - TAIL_ROWS), -1):
        (column, label), *others = [(column, cell) for column, cell in enumerate(rows[at]) if cell]
        number, summary = are_numbers(columns[column][: at + 1]), _SUMMARY.fullmatch(fold(label))
        earlier = [fold(row[column]) for row in rows[:at] if row[column]]
        if number[at] or fold(label) in earlier:
            break
        among_numbers, gap = 2 * number.sum() >= len(earlier), numbers[at] > numbers[at - 1] + 1
        sentence = not others and (" " in label or gap or chunk.widths[at - len(rows)] == 1) and label[0] not in "-+"
        if not summary and not (sentence and not label[0].isdigit()) and not label.endswith(":"):
            break
        sure = sure or not summary or bool(summary["sure"])
        if sure or among_numbers or gap:
            end = at
    return size - len(rows) + end


def _whole(chunk: Chunk, source: str) -> Chunk:
    """Refuse a line that lacks cells which others have, since nothing says which of its cells are missing."""
    used = [at + 1 for at, column in enumerate(chunk.cells.columns) if column.null_count < len(column)]
    if (short := chunk.widths < max(used, default=0)).any():
        at = int(short.argmax())
        cause = "the file may be cut off; " if at == len(short) - 1 else ""
        raise InputError(
            f"{source}, line {chunk.rows[at]} has {chunk.widths[at]} cells, where the header has "
            f"{chunk.cells.num_columns}; {cause}an empty cell needs its separator too."
        )
    return chunk
