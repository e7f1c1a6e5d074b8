"""Reading tables as people save or type them, and writing them. docs/analysis.md has the rules."""

import itertools
import math
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from surrofem.core.errors import InputError
from surrofem.core.files import blame_unreadable, output
from surrofem.core.reading.cells import Reading, Survey
from surrofem.core.reading.columns import DATA_ROW, LINE, SHEET_ROW, as_frame
from surrofem.core.reading.delimited import Delimited
from surrofem.core.reading.heading import MOST_COLUMNS, Chunk
from surrofem.core.reading.workbook import RUN_SHEET, Worksheet

SHEET_ROWS = 1_048_575  # under the header
FORMULA = r"'*[=+\-@\t\r]"
"""The start of text that a spreadsheet would run. In CSV we put an apostrophe before it; reading takes that off."""
MOST_CELLS = 200_000_000  # of a table that is read whole
_UNREAD = (".xlsb", ".ods", ".numbers", ".gz", ".zip", ".json", ".toml", ".pdf", ".sfm", ".npz")


def read_table(path: Path | str, sheet: str | None = None, text: Iterable[str] = ()) -> pd.DataFrame:
    """Read a CSV, TSV, xlsx or Parquet file. The index is each row's line, sheet row or (Parquet) number from 1.

    Columns of numbers come as numbers, and any other as text: take those into use with `columns.numbers`, which names
    a cell that is wrong. `attrs` has `units` by column, `notes` for the user, the `unnamed` columns, and the
    `factors` if the file says which they are. The columns named in `text` stay as they were typed.
    """
    with blame_unreadable(path := Path(path)):
        if (file := _open(path, sheet)) is None:
            blocks = list(_parquet(path, None))
        else:
            columns, held, count = _Columns(file), [], 0
            for chunk in file.chunks():
                _check_size(count := count + len(chunk.rows) * chunk.cells.num_columns, path)
                held.append((chunk, columns.survey(chunk)))
            columns.settle(*text)
            blocks = [columns.frame(*held.pop(0)) for _ in range(len(held))] or [columns.empty()]
        table = pd.concat(blocks) if len(blocks) > 1 else blocks[0]
    pa.default_memory_pool().release_unused()
    return table


def given_table(table: Any, source: str) -> tuple[pd.DataFrame, str]:
    """The table that a Python caller gave, as data or as a file's path, and its name for messages."""
    return (read_table(table), str(table)) if isinstance(table, str | Path) else (as_frame(table), source)


def read_blocks(path: Path | str, rows: int, sheet: str | None = None) -> Iterator[pd.DataFrame]:
    """`read_table` in one or more blocks of at most `rows` rows, in memory that does not grow with a CSV or Parquet.

    Text is read twice, so that every block has the same types and a broken file is refused before the first block.
    """
    with blame_unreadable(path := Path(path)):
        if (file := _open(path, sheet)) is None:
            yield from _parquet(path, rows)
            return
        columns, count = _Columns(file), 0
        for chunk in file.chunks():
            columns.survey(chunk)
            count += len(chunk.rows)
        columns.settle()
        yield from _in_blocks(map(columns.frame, file.chunks()), rows) if count else [columns.empty()]


def _in_blocks(frames: Iterable[pd.DataFrame], rows: int) -> Iterator[pd.DataFrame]:
    held: list[pd.DataFrame] = []
    for frame in frames:
        held.append(frame)
        if (count := sum(map(len, held))) >= rows:
            joined = pd.concat(held)
            yield from (joined.iloc[start : start + rows] for start in range(0, count - rows + 1, rows))
            held = [joined.iloc[count - count % rows :]]
    if sum(map(len, held)):
        yield pd.concat(held)


def _open(path: Path, sheet: str | None) -> Delimited | Worksheet | None:
    """The file's cells; None for Parquet, whose columns have types already."""
    suffix = path.suffix.lower()
    if path.is_dir():
        raise InputError(f"{path} is a folder; name a table.")
    with path.open("rb") as file:
        start = file.read(64)
    text = start.lstrip(b"\xef\xbb\xbf \t\r\n").lower()
    markup = text.startswith((b"<?xml", b"<html", b"<!doc", b"<table", b"<meta"))
    if suffix in _UNREAD or markup or start.startswith(b"\xd0\xcf\x11\xe0"):
        kind = "HTML or XML" if markup else "old (.xls) or password-protected workbooks"
        kind = f"{suffix} files" if suffix in _UNREAD else kind
        raise InputError(f"{path}: surrofem does not read {kind}; save the table as .xlsx, .csv or .parquet.")
    if suffix in (".xlsx", ".xlsm") or start.startswith(b"PK\x03\x04"):
        return Worksheet(path, sheet)
    if sheet is not None:
        raise InputError(f"{path} is not a workbook, so it has no sheet '{sheet}'.")
    return None if suffix in (".parquet", ".pq") else Delimited(path)


def _check_size(cells: int, path: Path) -> None:
    if cells > MOST_CELLS:
        raise InputError(f"{path} has more than {MOST_CELLS:,} cells, the limit for a table in memory.")


def _check_names(names: Iterable[str], source: object) -> None:
    for name, count in Counter(names).items():
        if name and count > 1:
            raise InputError(f"{source} has {count} columns named '{name}'; rename all but one.")


class _Columns:
    """The names and types of a file's columns: `survey` every chunk, `settle`, then make a `frame` of each."""

    def __init__(self, file: Delimited | Worksheet) -> None:
        self._file, self._is_text = file, isinstance(file, Delimited)
        header = self._unguarded(pa.array(file.heading.header)).to_pylist()
        self._names = [" ".join(name.split()) for name in header]
        _check_names(self._names, file.source)
        self._surveys = [Survey() for _ in header]

    def survey(self, chunk: Chunk) -> list[Any]:
        pairs = zip(self._surveys, chunk.cells.columns, strict=True)
        return [survey.add(_array(cells), chunk.rows) for survey, cells in pairs]

    def settle(self, *as_text: str) -> None:
        marks = set().union(*(survey.marks for survey in self._surveys))
        self._readings = {}
        heading = self._file.heading
        factors = [name for at, name in enumerate(self._names) if name and at in heading.factors]
        self._attrs: dict[str, Any] = _no_attrs() | {"notes": list(heading.notes), "factors": factors}
        for at, (name, survey) in enumerate(zip(self._names, self._surveys, strict=True)):
            if not name and not (survey.seen["number"] or survey.seen["not flag"] or survey.seen["text"]):
                continue
            if not name:
                name = f"column {at + 1}"
                _check_names([*self._names, name], self._file.source)
                self._attrs["unnamed"].append(name)
            reading = Reading("text") if name in as_text else survey.reading(marks, self._file.separator)
            self._readings[name] = at, reading
            if unit := reading.unit or heading.units[at]:
                self._attrs["units"][name] = unit
            if reading.ambiguity:
                row, text = reading.ambiguity
                self._attrs["ambiguities"][name] = f"{'line' if self._is_text else 'row'} {row}", text
            if reading.thousands:
                row, text = survey.ambiguities[reading.thousands[0]]
                self._attrs["notes"].append(
                    f"Read {text} in {name} as {text.replace(reading.thousands[0], '')}, "
                    "since the file's decimals have the other mark."
                )

    def frame(self, chunk: Chunk, plain: list[Any] | None = None) -> pd.DataFrame:
        columns = {}
        for name, (at, reading) in self._readings.items():
            cells = reading.convert(
                _array(chunk.cells.column(at)), plain[at] if plain and reading.kind != "text" else None
            )
            column = (self._unguarded(cells) if reading.kind == "text" else cells).to_pandas()
            columns[name] = column.astype("boolean") if reading.gaps else column
        frame = pd.DataFrame(columns, copy=False)
        frame.index = pd.Index(chunk.rows, name=LINE if self._is_text else SHEET_ROW)
        frame.attrs = self._attrs
        return frame

    def empty(self) -> pd.DataFrame:
        return self.frame(Chunk.of([], len(self._names)))

    def _unguarded(self, cells: pa.Array) -> pa.Array:
        guarded = self._is_text and pc.any(pc.starts_with(cells, "'")).as_py()
        return pc.replace_substring_regex(cells, f"^'({FORMULA})", r"\1") if guarded else cells


def _no_attrs() -> dict[str, Any]:
    return {"units": {}, "notes": [], "unnamed": [], "ambiguities": {}}


def _array(cells: pa.ChunkedArray) -> pa.Array:
    return cells.chunk(0) if cells.num_chunks == 1 else cells.combine_chunks()


def _parquet(path: Path, rows: int | None) -> Iterator[pd.DataFrame]:
    from pyarrow.parquet import ParquetFile

    try:
        with ParquetFile(path, pre_buffer=False, buffer_size=2**20) as file:
            names = [name for name in file.schema_arrow.names if not name.startswith("__index_level_")]
            _check_names(names, path)
            if len(names) > MOST_COLUMNS:
                raise InputError(f"{path} has {len(names):,} columns, and the limit is {MOST_COLUMNS:,}.")
            if rows is None:
                _check_size(file.metadata.num_rows * len(names), path)
            start, in_blocks = 1, rows and file.metadata.num_rows
            for part in file.iter_batches(rows, columns=names) if in_blocks else [file.read(names)]:
                columns = {name: _plain(cells).to_pandas() for name, cells in zip(names, part.columns, strict=True)}
                frame = pd.DataFrame(columns, copy=False)
                frame.index = pd.RangeIndex(start, start := start + len(part), name=DATA_ROW)
                frame.attrs = _no_attrs()
                yield frame
    except pa.ArrowException as error:
        raise InputError(f"{path} is damaged, half written or not a Parquet file ({error}).") from None


def _plain(cells: Any) -> Any:
    if pa.types.is_dictionary(cells.type):
        return cells.cast(cells.type.value_type)
    return cells.cast(pa.string()).cast(pa.float64()) if pa.types.is_decimal(cells.type) else cells


def check_table_path(path: Path, rows: int = 0) -> None:
    if path.suffix.lower() not in _WRITERS:
        raise InputError(f"{path}: a table's name must end in {', '.join(_WRITERS)}.")
    if path.suffix.lower() == ".xlsx" and rows > SHEET_ROWS:
        raise InputError(f"{path}: a sheet holds {SHEET_ROWS:,} rows, not {rows:,}; write .csv or .parquet instead.")


def write_table(table: pd.DataFrame | Iterable[pd.DataFrame], path: Path, force: bool = False) -> None:
    """Write a table, or one or more blocks of one, in the format that the name ends in. The index is left out.

    Users' text stays text in a spreadsheet.
    """
    check_table_path(path, len(table) if isinstance(table, pd.DataFrame) else 0)
    blocks = iter([table] if isinstance(table, pd.DataFrame) else table)
    with output(path, force) as scratch:
        _WRITERS[path.suffix.lower()](blocks, scratch)


def _write_csv(blocks: Iterator[pd.DataFrame], path: Path) -> None:
    from pyarrow import csv

    first = next(blocks)
    names = [re.sub(f"^({FORMULA})", r"'\1", str(name)) for name in first.columns]
    header = ",".join('"' + name.replace('"', '""') + '"' if re.search(r'[",;\s]', name) else name for name in names)
    text = "".join(
        [header, *first.head(1000).select_dtypes(exclude=["number", "bool"]).astype(object).map(str).values.flat]
    )
    with path.open("wb") as file:
        # Without a byte-order mark, Excel reads UTF-8 as the local code page.
        file.write(f"{header}\n".encode("utf-8" if text.isascii() else "utf-8-sig"))
        for block in itertools.chain([first], blocks):
            columns = [pa.array(column) for _, column in block.items()]
            for index, column in enumerate(columns):
                if pa.types.is_large_string(column.type) or pa.types.is_string(column.type):
                    guarded = pc.replace_substring_regex(column, f"^({FORMULA})", r"'\1")
                    columns[index] = pc.if_else(pc.equal(column, ""), None, guarded)
            csv.write_csv(pa.table(columns, names=names), file, csv.WriteOptions(include_header=False, batch_size=8192))


def _write_parquet(blocks: Iterator[pd.DataFrame], path: Path) -> None:
    from pyarrow.parquet import ParquetWriter

    tables = (pa.Table.from_pandas(block, preserve_index=False) for block in blocks)
    first = next(tables)
    with ParquetWriter(path, first.schema) as writer:
        for table in itertools.chain([first], tables):
            writer.write_table(table.cast(first.schema))


def _write_xlsx(blocks: Iterator[pd.DataFrame], path: Path) -> None:
    from openpyxl import Workbook
    from openpyxl.cell.cell import ILLEGAL_CHARACTERS_RE, WriteOnlyCell
    from openpyxl.utils import get_column_letter

    book, table = Workbook(write_only=True), pd.concat(blocks)
    check_table_path(path, len(table))
    sheet = book.create_sheet(RUN_SHEET)
    sheet.freeze_panes = "A2"
    for number, name in enumerate(table.columns, 1):
        sheet.column_dimensions[get_column_letter(number)].width = min(max(len(str(name)) + 3, 12), 50)

    def cell(value: object) -> object:
        if isinstance(value, float) and math.isfinite(value):
            number = WriteOnlyCell(sheet, repr(float(value)))  # openpyxl would round it to 16 digits
            number.data_type = "n"
            return number
        if not isinstance(value, str):
            return None if pd.isna(value) else value
        text = WriteOnlyCell(sheet, ILLEGAL_CHARACTERS_RE.sub("", value))
        text.data_type = "s"  # never a formula
        return text

    for row in itertools.chain([table.columns], table.itertuples(index=False)):
        sheet.append([cell(value) for value in row])
    book.save(path)


_WRITERS = {".csv": _write_csv, ".xlsx": _write_xlsx, ".parquet": _write_parquet}
