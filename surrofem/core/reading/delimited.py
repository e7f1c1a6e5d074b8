"""Text files of separated values, as chunks of cells."""

import csv
import io
import itertools
import re
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import BinaryIO

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv as arrow_csv

from surrofem.core.errors import InputError
from surrofem.core.files import read_text
from surrofem.core.reading.cells import are_numbers, text_array
from surrofem.core.reading.heading import HEAD_ROWS, Chunk, Row, body, find_heading

DECODED_BYTES = 64_000_000  # a larger file is streamed, and must be UTF-8
CHUNK_BYTES = 2**22
LINE_BYTES = 2**20
_END = "\x00"  # follows the last line, to show a quote that never closes


class Delimited:
    """A CSV, TSV or similar file."""

    def __init__(self, path: Path) -> None:
        self.path, self.source, self._decoded = path, str(path), None
        if path.stat().st_size <= DECODED_BYTES:
            text = read_text(path)
            self._decoded = (re.sub("\r+\n|\r", "\n", text) if "\r" in text else text).rstrip("\x1a").encode()
        with self._open() as file:
            lines = [self._text(line) for line in itertools.islice(iter(lambda: self._line(file), b""), HEAD_ROWS)]
        if lines and (declared := re.fullmatch(r'(?i)\ufeff?"?sep=(.)"?[,;\s]*', lines[0])):
            self.separator, lines[0] = declared[1], "\n"
        else:
            self.separator = _separator(lines)
        self.heading = find_heading(self._rows(lines, 1, whole=False), self.source, "line")
        if self.separator == " " or not self.separator.isascii():
            self._parse = None
        else:
            self._parse = arrow_csv.ParseOptions(delimiter=self.separator, ignore_empty_lines=False)

    def chunks(self) -> Iterator[Chunk]:
        return body(self._chunks(), self.heading, self.source, "line")

    def _open(self) -> BinaryIO:
        return self.path.open("rb") if self._decoded is None else io.BytesIO(self._decoded)

    def _line(self, file: BinaryIO) -> bytes:
        if len(line := file.readline(LINE_BYTES)) == LINE_BYTES:
            raise InputError(f"{self.source} has a line longer than the limit of {LINE_BYTES:,} bytes.")
        return line

    def _text(self, data: bytes) -> str:
        if b"\0" in data:
            raise InputError(f"{self.source} holds zero bytes: it is damaged, half written, or not a text table.")
        try:
            return data.decode("utf-8-sig")
        except UnicodeDecodeError:
            raise InputError(f"{self.source}: a file over {DECODED_BYTES / 1e6:g} MB must be saved as UTF-8.") from None

    def _chunks(self) -> Iterator[Chunk]:
        with self._open() as file:
            for _ in range(self.heading.last):
                self._line(file)
            line = self.heading.last + 1
            while data := file.read(CHUNK_BYTES) + self._line(file):
                open_quote = b'"' in data and data.count(b'"') % 2 == 1
                more = [data]
                while open_quote and len(more) < 1000:  # a cell of several lines stays in one chunk
                    more.append(self._line(file))
                    open_quote = more[-1].count(b'"') % 2 == 0
                data = b"".join(more)
                count = int(np.count_nonzero(np.frombuffer(data, np.uint8) == 10)) + (not data.endswith(b"\n"))
                yield (not open_quote and self._regular(data, line, count)) or self._irregular(data, line)
                line += count

    def _regular(self, data: bytes, line: int, count: int) -> Chunk | None:
        """The chunk, if each of its `count` lines is one row of the header's width."""
        if self._parse is None or b"\0" in data or (b" " in data and b' "' in data):
            return None
        names = list(map(str, range(len(self.heading.header))))
        read = arrow_csv.ReadOptions(column_names=names, block_size=len(data) + 1, use_threads=False)
        text = dict.fromkeys(names, pa.string())
        convert = arrow_csv.ConvertOptions(column_types=text, null_values=[""], strings_can_be_null=True)
        try:
            table = arrow_csv.read_csv(pa.BufferReader(data), read, self._parse, convert)
        except pa.ArrowInvalid:
            return None
        if len(table) != count:
            return None
        if b" " in data or b"\t" in data or not data.isascii():
            trimmed = map(pc.utf8_trim_whitespace, table.columns)
            table = pa.table([pc.if_else(pc.equal(cells, ""), None, cells) for cells in trimmed], names=names)
        return Chunk(table, np.arange(line, line + count), np.full(count, len(names), np.int16))

    def _irregular(self, data: bytes, line: int) -> Chunk:
        width, rows = len(self.heading.header), []
        for number, cells in self._rows(list(io.StringIO(self._text(data))), line, whole=True):
            if any(cells[width:]):
                hint = (
                    "a decimal comma or a comma in text needs quotes" if self.separator == "," else "name every column"
                )
                raise InputError(
                    f"{self.source}, line {number} has {len(cells)} cells, where the header has {width}; {hint}."
                )
            if cells and not (len(cells) < width and cells[0].startswith("#") and not cells[0][1:2].isdigit()):
                rows.append((number, cells))
        return Chunk.of(rows, width)

    def _rows(self, lines: list[str], first: int, whole: bool) -> Iterator[Row]:
        """Rows numbered by their first line; in the head of a file, which is not `whole`, by their last."""
        lines = [line.strip() for line in lines] if self.separator == " " else lines
        reader = csv.reader([*lines, _END], delimiter=self.separator, skipinitialspace=True)
        start = first
        try:
            for cells in reader:
                if reader.line_num > len(lines):
                    if cells != [_END] and (whole or len(lines) < HEAD_ROWS):
                        raise csv.Error
                    return
                yield start if whole else reader.line_num, [cell.strip() for cell in cells]
                start = first + reader.line_num
        except csv.Error:
            raise InputError(f"{self.source}, line {start}: a quote never closes, or a cell is too long.") from None


def _separator(lines: list[str]) -> str:
    """The separator that gives rows of one width and cells that are numbers."""
    lines = [line.strip(" \r\n")[:20_000] for line in lines[:60] if line.strip()]

    def score(separator: str) -> float:
        rows = [next(csv.reader([line], delimiter=separator, skipinitialspace=True)) for line in lines]
        widths = Counter(len(row) for row in rows if len(row) > 1)
        if 3 * widths.total() <= len(rows):
            return 0
        numbers = are_numbers(text_array([cell.strip() for row in rows for cell in row])).mean()
        if separator == " " and (numbers < 0.3 or widths.total() < len(rows) - 3):
            return 0
        return (max(widths.values()) / len(rows) + numbers) * (0.5 if separator == " " else 1)

    scores = {separator: score(separator) for separator in "\t;|, "}
    return max(scores, key=scores.__getitem__) if any(scores.values()) else ","
