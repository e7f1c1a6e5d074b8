"""Sheets of xlsx workbooks, as chunks of cells."""

import itertools
import posixpath
import re
import warnings
import zipfile
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

from surrofem.core.errors import InputError, suggest
from surrofem.core.names import fold
from surrofem.core.reading.cells import FORMULA_TEXT, SHEET
from surrofem.core.reading.heading import HEAD_ROWS, MOST_COLUMNS, Chunk, Row, body, find_heading, listed

MOST_BYTES = 250_000_000  # unpacked; about five million cells
RUN_SHEET = "runs"  # the sheet that we write


class Worksheet:
    """The named sheet of a workbook, or else its only one with a table."""

    separator = SHEET

    def __init__(self, path: Path, name: str | None) -> None:
        try:
            with warnings.catch_warnings(action="ignore"):  # about styles and extensions, which we do not read
                title, rows, hidden = _read(path, name)
        except (InputError, OSError, MemoryError):
            raise
        except Exception as error:  # openpyxl has no error class of its own
            raise InputError(f"{path} is damaged, half written or not an xlsx workbook ({error}).") from None
        self.source = f"{path}, sheet '{title}'"
        self.heading = find_heading(rows[:HEAD_ROWS], self.source, "row")
        if unseen := [number for number, _ in rows if number in hidden and number > self.heading.last]:
            note = f"Hidden or filtered out in the sheet, but read like the others: {listed(unseen, 'row')}."
            self.heading.notes[f"{note} Delete a row to leave it out."] = None
        width = max(len(cells) for _, cells in rows)
        for entries in (self.heading.header, self.heading.units):
            entries += [""] * (width - len(entries))
        self._chunk = Chunk.of([row for row in rows if row[0] > self.heading.last], width)
        self._chunk.widths[:] = width

    def chunks(self) -> Iterator[Chunk]:
        return body([self._chunk], self.heading, self.source, "row")


def _read(path: Path, name: str | None) -> tuple[str, list[Row], set[int]]:
    """The sheet's title, its rows, and the numbers of those that are hidden."""
    from openpyxl import load_workbook

    with path.open("rb") as file:
        archive = zipfile.ZipFile(file)
        if sum(entry.file_size for entry in archive.infolist()) > MOST_BYTES:
            raise InputError(f"{path} unpacks to more than {MOST_BYTES / 1e6:g} MB; save the sheet as CSV.")
        with closing(load_workbook(file, read_only=True)) as book:
            title = _choose(book.worksheets, name, path)
            rows = dict(_rows(book[title]))
        hidden, uncalculated = _marks(archive, title)
        if any(cell.startswith("=") for cells in rows.values() for cell in cells):
            with closing(load_workbook(file, read_only=True, data_only=True)) as book:
                _put_stored_values(book[title], rows, uncalculated)
    return title, [(number, cells) for number, cells in rows.items() if any(cells)], hidden


def _marks(archive: zipfile.ZipFile, title: str) -> tuple[set[int], bool]:
    """A sheet's hidden rows, and whether the workbook asks to be calculated when it is opened.

    openpyxl shows no hidden rows while it streams, and takes an absent fullCalcOnLoad for true.
    """

    def related(part: str, key: str, ending: str) -> str:
        folder, name = posixpath.split(part)
        links = ElementTree.fromstring(archive.read(posixpath.join(folder, "_rels", f"{name}.rels")))
        target = next(link.attrib["Target"] for link in links if link.attrib[key].split("/")[-1] == ending)
        return posixpath.normpath(posixpath.join(folder, target)).lstrip("/")

    book = ElementTree.fromstring(archive.read(part := related("", "Type", "officeDocument")))
    sheet = next(one for one in book.iterfind("{*}sheets/{*}sheet") if one.get("name") == title)
    link = next(value for key, value in sheet.items() if key.endswith("}id"))
    tags = re.findall(rb"<(?:\w+:)?row\s[^<>]*hidden=.(?:1|true)[^<>]*", archive.read(related(part, "Id", link)))
    hidden = {int(number[1]) for tag in tags if (number := re.search(rb"\sr=.(\d+)", tag))}
    return hidden, any(one.get("fullCalcOnLoad") in ("1", "true") for one in book.iterfind("{*}calcPr"))


def _put_stored_values(sheet: Any, rows: dict[int, list[str]], uncalculated: bool) -> None:
    """Replace formulas by their values. One that was never calculated stays, and is an error if it is used.

    openpyxl stores no value for a formula. XlsxWriter stores 0, and marks the workbook as `uncalculated`.
    """
    sheet.reset_dimensions()
    zeros, calculated = [], set()
    for number, row in enumerate(sheet.iter_rows(), 1):
        for at, (written, cell) in enumerate(zip(rows.get(number, ()), row, strict=False)):
            if not written.startswith("="):
                continue
            if not re.match(FORMULA_TEXT, written):
                rows[number][at] = f"=({written[1:]})"
            if uncalculated and cell.value == 0:
                zeros.append((number, at, _text(cell)))
            elif cell.value is not None or cell.data_type in ("s", "str"):
                rows[number][at] = _text(cell)
                calculated.add(at)
    for number, at, text in zeros:
        if at in calculated:  # the writer gave this column's results, so its zeros are results too
            rows[number][at] = text


def _choose(sheets: list[Any], name: str | None, path: Path) -> str:
    by_name = {fold(sheet.title): sheet.title for sheet in sheets}
    if name is not None:
        if fold(name) not in by_name:
            raise InputError(f"{path} has no sheet '{name}'; {suggest(name, by_name.values())}")
        return by_name[fold(name)]
    heads = {one.title: list(itertools.islice(_rows(one), 30)) for one in sheets if one.sheet_state == "visible"}
    filled = [title for title, rows in heads.items() if rows]
    tables = [title for title in filled if sum(_has_values(cells) for _, cells in heads[title]) > 1] or filled
    if RUN_SHEET in tables:
        return RUN_SHEET
    if len(tables) > 1:
        raise InputError(f"{path} has tables on the sheets {', '.join(map(repr, tables))}; choose one with --sheet.")
    return tables[0] if tables else sheets[0].title


def _has_values(cells: list[str]) -> bool:
    return sum(map(bool, cells)) > 1 and any(re.fullmatch(r"[-+.,\de]+", cell) for cell in cells)


def _rows(sheet: Any) -> Iterator[Row]:
    sheet.reset_dimensions()  # some programs record the size wrongly
    for number, row in enumerate(sheet.iter_rows(), 1):
        cells = [_text(cell) for cell in row]
        while cells and not cells[-1]:
            cells.pop()
        if len(cells) > MOST_COLUMNS:
            raise InputError(f"sheet '{sheet.title}', row {number} is past the limit of {MOST_COLUMNS:,} columns.")
        if cells:
            yield number, cells


def _text(cell: Any) -> str:
    if cell.value is None:
        return ""
    if cell.data_type == "f" and not isinstance(cell.value, str):
        return "=ARRAY()"
    if cell.data_type == "n" and "%" in re.sub(r'"[^"]*"|\\.', "", cell.number_format):
        return f"{100 * cell.value:.15g}%"  # as the sheet shows it, and as it would be saved in CSV
    text = str(cell.value).strip()
    return (
        text + "0" if cell.data_type == "n" and re.fullmatch(r"-?[1-9]\d{0,2}\.\d{3}", text) else text
    )  # a stored 1.234 is not ambiguous
