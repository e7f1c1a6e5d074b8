"""Taking a column of a table into use, with errors that name the cell."""

from collections.abc import Mapping
from contextlib import suppress
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from surrofem.core.errors import InputError, suggest
from surrofem.core.names import fold, known_unit, split_unit, units_differ, words
from surrofem.core.reading import cells
from surrofem.core.reading.heading import LETTERED

LINE, SHEET_ROW, DATA_ROW = "file line", "sheet row", "data row"
"""The names of an index that holds each row's number as its user sees it."""
_ROW_WORDS = {LINE: "line", SHEET_ROW: "row", DATA_ROW: "data row"}


def as_frame(table: Any) -> pd.DataFrame:
    """A data frame of what Python callers give for one: itself, columns by name, one row by name, or a list of rows."""
    if isinstance(table, pd.DataFrame):
        return table
    one_row = isinstance(table, Mapping | pd.Series) and all(pd.api.types.is_scalar(cell) for _, cell in table.items())
    with suppress(ValueError, TypeError):
        if not isinstance((frame := pd.DataFrame([table] if one_row else table)).columns, pd.RangeIndex):
            return frame
    raise InputError("give the table as a data frame, or as a dict with one value or one column for each factor.")


def row_name(index: pd.Index, position: int) -> str:
    """A row as its user knows it: `line 7` of a text file, `row 7` of a sheet, or else `data row 6`."""
    word = _ROW_WORDS.get(index.name)
    return f"{word} {index[position]}" if word else f"data row {position + 1}"


def numbered(table: pd.DataFrame) -> pd.DataFrame:
    """The table, indexed by rows' numbers: those of its file, or else counted from 1."""
    return table if table.index.name in _ROW_WORDS else table.set_axis(pd.RangeIndex(1, len(table) + 1, name=DATA_ROW))


def cell_error(column: pd.Series, position: int, source: str, why: str) -> InputError:
    value = column.iloc[position]
    found = "empty" if pd.isna(value) else f"'{fold(value)[:57]}...'" if len(str(value)) > 60 else f"'{value}'"
    alone = len(column) == 1 and column.index.name not in _ROW_WORDS
    place = source if alone else f"{source}, {row_name(column.index, position)}"
    return InputError(f"{place}: {column.name} is {found}, {why}.")


def find_column(table: pd.DataFrame, name: str, source: str = "the table") -> str:
    """The column that `name` means: the one spelled so, or the only one that differs in case, spaces or a (unit)."""
    for key in (str, fold, _unspaced, lambda text: _unspaced(split_unit(str(text))[0])):
        wanted = key(name) if key in (str, fold) else _unspaced(name)
        if len(matches := [column for column in table.columns if key(column) == wanted]) > 1:
            raise InputError(f"{source} has {len(matches)} columns that could be '{name}'; rename all but one.")
        if matches:
            return matches[0]
    if lettered := LETTERED.match(name):
        return find_column(table, name[lettered.end() :], source)
    raise InputError(f"{source} has no column '{name}'; {suggest(name, map(str, table.columns))}")


def checked_unit(table: pd.DataFrame, name: str, declared: str, source: str, strict: bool = False) -> str:
    """The unit that the table gives for `name`, which must not differ from the study's.

    Brackets may hold other things than units, so an unknown one passes unless the check is `strict`.
    """
    column = find_column(table, name, source)
    unit = table.attrs.get("units", {}).get(column) or split_unit(str(column))[1]
    if unit and declared and unit != split_unit(name)[1]:
        unknown = not (known_unit(unit) and known_unit(declared))
        if units_differ(unit, declared) or (strict and unknown and fold(unit) != fold(declared)):
            raise InputError(f"{source}: {name} is in {unit}, and in the study in {declared}; convert the column.")
    return unit


def _unspaced(name: object) -> str:
    return fold(str(name).replace("_", " "))


def as_text(column: pd.Series) -> pa.Array:
    """The cells as text without spaces around it; empty ones are null."""
    text = pa.array(column.astype("str"), pa.string(), from_pandas=True)
    text = pc.utf8_trim_whitespace(text.combine_chunks() if isinstance(text, pa.ChunkedArray) else text)
    return pc.if_else(pc.equal(text, ""), None, text)


def numbers(column: pd.Series, source: str = "the table") -> np.ndarray:
    """The column as floats, NaN where a value is missing. Any other cell that is not a finite number is an error."""
    if pd.api.types.is_numeric_dtype(column):
        values = column.to_numpy(dtype=float, na_value=np.nan)
    else:
        values = _parsed(column, source)
    if (infinite := np.isinf(values)).any():
        raise cell_error(column, int(infinite.argmax()), source, "which is not a finite number")
    return values


def _parsed(column: pd.Series, source: str) -> np.ndarray:
    text, survey = as_text(column), cells.Survey()
    plain = survey.add(text, np.arange(len(text)))
    if survey.seen["text"]:
        good = cells.are_numbers(text) | cells.matches(cells.tidy(text).fill_null(""), cells.MISSING)
        raise cell_error(column, row := int(good.argmin()), source, cells.why_not_a_number(text[row].as_py()))
    if len(survey.units) > 1:
        units = pd.Series(cells.without_unit(cells.tidy(text))[1].to_pandas())[cells.are_numbers(text)]
        odd = int((units != units.mode()[0]).idxmax())
        raise cell_error(column, odd, source, "where other cells have another unit or none; put the unit in the header")
    reading = survey.reading(survey.marks, "")
    ambiguity = column.attrs.get("ambiguities", {}).get(column.name)
    if reading.ambiguity and not ambiguity:
        ambiguity = row_name(column.index, reading.ambiguity[0]), reading.ambiguity[1]
    if ambiguity:
        place, written = ambiguity
        raise InputError(
            f"{source}, {place}: {column.name} is '{written}', which could be {written.replace(',', '.')} or "
            f"{written.replace(',', '').replace('.', '')}; save the numbers without thousands separators, "
            "and with one kind of decimal mark, or with a fourth decimal."
        )
    return np.asarray(cells.Reading("float", reading.thousands).convert(text, plain), dtype=float)


def is_numeric(column: pd.Series) -> bool:
    """Whether a column is meant to hold numbers, even if some cells fail to. Grades such as 304 and 316L are not."""
    if pd.api.types.is_numeric_dtype(column):
        return not pd.api.types.is_bool_dtype(column)
    counts = pc.value_counts(as_text(column).drop_null())
    text, count = counts.field("values"), np.asarray(counts.field("counts"))
    number = cells.are_numbers(text)
    other = ~number & ~cells.matches(cells.tidy(text), cells.MISSING)
    if cells.matches(text.filter(other), f"{cells.SHEET_ERROR}|{cells.FORMULA_TEXT}").any():
        return bool(number.any()) or bool(cells.matches(text.filter(other), "^[#=]").all())
    if not number.any() or cells.matches(text.filter(other), cells.DATE).any():
        return bool(number.any())
    share = count[other].sum() / count[number | other].sum()
    return bool(share < 0.25 or (share <= 0.5 and count[other].min() == 1))


def labels(column: pd.Series) -> pd.Series:
    """The column as text, in which levels that differ only in case or spaces take their commonest spelling."""
    codes, seen = pd.factorize(column)
    names = [f"{one:.15g}" if isinstance(one, float) else " ".join(str(one).split()) for one in seen]
    spelling: dict[str, str] = {}
    for index in np.argsort(-np.bincount(codes[codes >= 0], minlength=len(seen)), kind="stable"):
        spelling.setdefault(fold(names[index]), names[index])
    levels = pd.array([*(spelling[fold(name)] or None for name in names), None], dtype="str")
    return pd.Series(levels.take(codes), index=column.index, name=column.name)


def named(table: pd.DataFrame, *spelling: str) -> str | None:
    """The first column whose name has just these words."""
    return next((name for name in table.columns if tuple(words(name)) == spelling), None)
