"""What the text of cells means: numbers as people write them, missing values, and what is neither."""

import re
from collections import Counter
from dataclasses import dataclass, field
from functools import partial

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from surrofem.core.names import known_unit

SHEET = "sheet"  # in place of a separator
MISSING = r"(?i)^(|na|n/a|n\.a\.?|#n/a|#nv|nan|null|none|nil|missing|n\.d\.?|<na>|\[masked\]|-+|[?*.])$"
_POWER = r"([eE][+-]?\d+)?$"
_PLAIN = rf"^[+-]?(\d+\.?\d*|\.\d+){_POWER}"
_COMMA = rf"^[+-]?\d*,\d+{_POWER}"
_DOUBT = {mark: rf"^[+-]?[1-9]\d{{0,2}}[{mark}]\d{{3}}$" for mark in ".,"}  # a decimal mark, or thousands?
_GROUPED = {  # by the decimal mark; no other reading is possible
    mark: rf"^[+-]?[1-9]\d{{0,2}}(([{other}]\d{{3}})+[{mark}]\d+|([{other}]\d{{3}}){{2,}})$"
    for mark, other in (".,", ",.")
}
NUMBER = "|".join([_PLAIN, _COMMA, *_GROUPED.values()])
_SPACED = r"^[+-]?\d{1,3}([ '\x{2019}\x{a0}\x{202f}\x{2009}]\d{3})+([.,]\d+)?$"
_WITH_UNIT = r"^(?P<number>[+-]?[\d.,]*\d)(?P<unit>[\s\x{a0}\x{202f}]*[^\d\s.,][^\s]*)$"
_MONTH = "(jan|feb|m[aä]r|mrz|apr|ma[iy]|jun|jul|aug|sep|o[ck]t|nov|de[cz])[a-z]*"
DATE = (
    rf"(?i)^(\d{{1,4}}[-/.]\d\d?[-/.]\d{{1,4}}([ T].*)?|\d\d?:\d\d(:[\d.]+)?( ?[ap]m)?"
    rf"|\d\d?[-. ]+{_MONTH}([-. ]+\d+)?|{_MONTH}[-. ]+\d+(, \d+)?)$"
)
FORMULA_TEXT = r"^=[A-Z(]"  # other text that starts with = may be a name
SHEET_ERROR = r"^(#[A-Z/0]+[!?]|#{3,}|Err:\d+)$"


def matches(cells: pa.Array, pattern: str) -> np.ndarray:
    return np.asarray(pc.match_substring_regex(cells, pattern).fill_null(False))


def tidy(cells: pa.Array) -> pa.Array:
    """Cells with typographic minus signs made plain, and without spaces or apostrophes between thousands."""
    cells = pc.replace_substring_regex(cells, r"[\x{2212}\x{2010}-\x{2014}]", "-")
    cells = pc.replace_substring_regex(cells, r"^([+-]) +(\d)", r"\1\2")
    cells = pc.replace_substring_regex(cells, r"^(-?)([$€£]) ?([\d.,]*\d)$", r"\1\3 \2")  # a currency is a unit
    if (spaced := matches(cells, _SPACED)).any():
        cells = pc.if_else(spaced, pc.replace_substring_regex(cells, r"[^\d.,+-]", ""), cells)
    return cells


def without_unit(cells: pa.Array) -> tuple[pa.Array, pa.Array]:
    """Tidy cells such as `12 mm` or `90%` as the number and the unit; other cells stay, with an empty unit."""
    parts = pc.extract_regex(cells, _WITH_UNIT)
    numbers, units = pc.struct_field(parts, "number"), pc.struct_field(parts, "unit")
    # 2A is a name, where 2 A is a current.
    known = [one for one in pc.unique(units).drop_null().to_pylist() if known_unit(one) and not _is_letter(one)]
    has = pc.is_in(units, pa.array(known, cells.type))
    return pc.if_else(has, numbers, cells), pc.if_else(has, pc.utf8_trim_whitespace(units), "")


def _is_letter(text: str) -> bool:
    return len(text) == 1 and text.isalpha()


def are_numbers(cells: pa.Array) -> np.ndarray:
    """Which cells hold a number, however it is written."""
    return matches(without_unit(tidy(cells))[0], NUMBER)


def why_not_a_number(text: str) -> str:
    if re.match(DATE, text):
        return "which is a date or time, not a number; a spreadsheet may have converted what was typed"
    if re.match(SHEET_ERROR, text):
        return "which is a spreadsheet's error, not a number"
    if text.startswith("="):
        return "a formula that was never calculated; open the file in a spreadsheet and save it as it calculates"
    return "which is not a number"


def cast(cells: pa.Array, kind: pa.DataType) -> pa.Array | None:
    try:
        cells[:64].cast(kind)  # a cast that fails is slow, so fail early
        return cells.cast(kind)
    except pa.ArrowInvalid:
        return None


@dataclass
class Survey:
    """What a column's cells have shown so far. Empty cells are null; the others have no spaces around them."""

    seen: Counter[str] = field(default_factory=Counter)
    units: set[str] = field(default_factory=set)
    ambiguities: dict[str, tuple[int, str]] = field(default_factory=dict)  # by mark: the first row and text like 1,234

    def add(self, cells: pa.Array, rows: np.ndarray) -> pa.Array | None:
        """Take in more cells. Returns them as numbers if they are plain ones, to save converting them twice."""
        self.seen["empty"] += cells.null_count
        if cells.null_count == len(cells):
            return None
        if (floats := cast(cells, pa.float64())) is None:
            self._add_written(cells, rows)
            return None
        self.seen["number"] += 1
        self.units.add("")
        if (whole := cast(cells, pa.int64()) if pc.all(pc.equal(pc.floor(floats), floats)).as_py() else None) is None:
            self.seen["fraction"] += 1
            for part in (cells[:64], cells):
                if not self.seen["."]:
                    self._add_mark(".", part, rows)
        return floats if whole is None else whole

    def _add_written(self, cells: pa.Array, rows: np.ndarray) -> None:
        if self.seen["text"] and self.seen["not flag"]:
            return
        distinct = pc.unique(cells).drop_null()
        self.seen["not flag"] += not matches(distinct, "(?i)^(true|false)$").all()
        distinct, units = without_unit(tidy(distinct))
        number, missing = matches(distinct, NUMBER), matches(distinct, MISSING)
        self.seen.update(text=int((~number & ~missing).sum()), empty=int(missing.sum()), number=int(number.sum()))
        self.units.update(pc.unique(units.filter(number)).to_pylist())
        if number.any() and not self.seen["text"]:
            self.seen["fraction"] += int(matches(distinct, r"[.,eE]|\d{16}").any())
            cells = without_unit(tidy(cells))[0]
            for mark in ".,":
                self._add_mark(mark, cells, rows)
                self.seen[f"grouped {mark}"] += int(matches(distinct, _GROUPED[mark]).sum())

    def _add_mark(self, mark: str, cells: pa.Array, rows: np.ndarray) -> None:
        doubtful = matches(cells, _DOUBT[mark])
        self.seen[mark] += int((matches(cells, rf"^[+-]?\d*[{mark}]\d+{_POWER}") & ~doubtful).sum())
        if doubtful.any():
            first = int(doubtful.argmax())
            self.ambiguities.setdefault(mark, (int(rows[first]), cells[first].as_py()))

    @property
    def numeric(self) -> bool:
        return bool(self.seen["number"]) and not self.seen["text"] and len(self.units) == 1

    @property
    def marks(self) -> set[str]:
        """The decimal marks that the column shows for certain."""
        return {mark for mark in ".," if self.numeric and (self.seen[mark] or self.seen[f"grouped {mark}"])}

    def _means_thousands(self, mark: str, marks: set[str], separator: str) -> bool | None:
        """Whether `mark` in a cell like 1,234 groups thousands, given the file's decimal `marks`; None if unknown."""
        other = "," if mark == "." else "."
        if mark in self.marks:
            return False if mark == "." or other not in self.marks else None
        if self.seen[f"grouped {other}"]:
            return True
        if separator == SHEET:  # typed as text, since the sheet did not take it for a number
            return None
        if mark == "." and (separator in (",", "") or "." in marks or (not marks and separator != ";")):
            return False
        if other in self.marks or (other in self.ambiguities and marks != {mark}):
            return None
        if marks == {mark}:
            return False
        return True if marks == {other} and separator else None

    def reading(self, marks: set[str], separator: str) -> "Reading":
        """How to read the column, given the file's decimal marks and its separator (empty for a data frame)."""
        if not self.numeric:
            if self.seen["text"] and not (self.seen["not flag"] or self.seen["number"]):
                return Reading("flag", gaps=bool(self.seen["empty"]))
            return Reading("text" if self.units or self.seen["not flag"] else "float")
        thousands = ""
        for mark in sorted(self.ambiguities):
            if (grouping := self._means_thousands(mark, marks, separator)) is None:
                return Reading("text", ambiguity=self.ambiguities[mark])
            thousands += mark * grouping
        kind = "float" if self.seen["fraction"] or self.seen["empty"] else "int"
        return Reading(kind, thousands, next(iter(self.units)))


@dataclass(frozen=True)
class Reading:
    """A column's type. `ambiguity` is the row and text of a number with two readings, which keeps it as text."""

    kind: str  # int, float, flag or text
    thousands: str = ""
    unit: str = ""
    ambiguity: tuple[int, str] | None = None
    gaps: bool = False

    def convert(self, cells: pa.Array, plain: pa.Array | None = None) -> pa.Array:
        """The cells in their type. `plain` is what `Survey.add` returned for them."""
        if self.kind == "text":
            return cells
        if self.kind == "flag":
            return pc.equal(pc.utf8_lower(cells), "true")
        kind = pa.int64() if self.kind == "int" else pa.float64()
        if not self.thousands and (plain := cast(cells, kind) if plain is None else plain) is not None:
            return plain.cast(kind, safe=False)
        cells = without_unit(tidy(cells))[0]
        for mark, other in (".,", ",."):
            grouped = _GROUPED[other] + (f"|{_DOUBT[mark]}" if mark in self.thousands else "")
            cells = pc.if_else(matches(cells, grouped), pc.replace_substring(cells, mark, ""), cells)
        cells = pc.if_else(matches(cells, MISSING), None, pc.replace_substring(cells, ",", "."))
        return cells.cast(pa.float64()).cast(kind, safe=False)


text_array = partial(pa.array, type=pa.string())
