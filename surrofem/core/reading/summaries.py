"""Rows that hold statistics of the runs above them, under a table or under each of its groups."""

import re
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from surrofem.core.names import fold
from surrofem.core.reading import cells

MOST_CELLS = 200_000  # of a table in which statistics are looked for
MOST_SUSPECTS = 500
STATISTIC = r"(grand |sub)?totals?|sum(me)?|mean|average|avg|mittelwert|median|st(an)?d(ard)?[. ]*(dev\w*)?|stdev|sd"
_RUN_NAME = re.compile(r"[a-z]|[a-z]{0,6}[-_ #]?\d+\W*[a-z]?\W*|(re-?(p|run|do|test)|cent(er|re)|confirm|verif).*")
_CENTRES = {"mean", "median"}
_POSSIBLE, _LIKELY, _SURE = range(3)


def _statistics(values: np.ndarray) -> dict[str, float]:
    values, count = np.sort(values), len(values)
    mean = values.sum() / count
    squares = (values - mean) @ (values - mean)
    sd = np.sqrt(squares / max(count - 1, 1))
    return {
        "mean": mean,
        "median": (values[count // 2] + values[(count - 1) // 2]) / 2,
        "sum": mean * count,
        "count": count,
        "min": values[0],
        "max": values[-1],
        "range": values[-1] - values[0],
        "sd": sd,
        "variance": sd**2,
        "population sd": np.sqrt(squares / count),
        "population variance": squares / count,
        "standard error": sd / np.sqrt(count),
        "cv": sd / mean if mean else np.nan,
        "cv in percent": 100 * sd / mean if mean else np.nan,
    }


def _numbers(text: pa.Array) -> np.ndarray:
    """The cells' values, well enough to compare rows; NaN for any that is not a number."""
    if (values := cells.cast(text, pa.float64())) is None:
        text = pc.if_else(cells.are_numbers(text), text, None)
        values = cells.Reading("float").convert(text)
    found = np.asarray(values, float)
    if ((abs(found) >= 100) & (found == np.floor(found))).any():  # 1.200 beside 800
        found = np.where(cells.matches(text, r"^-?[1-9][.,]\d{3}$"), np.round(1000 * found), found)
    return np.where(abs(found) < 1e100, found, np.nan)


def _last_digit(text: str) -> float:
    """The step to which a number was rounded. A sheet's 1.234 comes as 1.2340."""
    match = re.search(r"[.,](\d{3}(?=0$)|\d*)(?:[eE]([+-]?\d\d?))?\D*$", text)
    return 10.0 ** (int(match[2] or 0) - len(match[1])) if match else 1.0


@dataclass
class _Match:
    """How far a row is one statistic of some runs. A cell is `telling` if no plan would have chosen its value."""

    statistic: str
    whole: bool = True  # every number fits
    telling: int = 0
    chance: float = 1.0  # that a run's telling cells would fit so well
    computed: bool = False  # a cell has more decimals than the runs, and was rounded to them
    odd: bool = False  # a cell has more decimals than the runs, or is their sum
    central: bool = False  # the row begins as a centre point would


class _Table:
    def __init__(self, columns: list[pa.ChunkedArray]) -> None:
        columns = [column.combine_chunks() for column in columns if column.null_count < len(column)]
        self.columns, self.values = columns, np.column_stack([_numbers(column) for column in columns])
        self.filled = np.column_stack([np.asarray(column.is_valid()) for column in columns])
        self.number = ~np.isnan(self.values)
        self.numeric = 3 * self.number.sum(axis=0) > self.filled.sum(axis=0)
        self.lead = int((3 * self.filled.sum(axis=0) > len(self.filled)).argmax())  # the first column of the runs
        self.runs = self.number.any(axis=1)
        self.levels: set[str] = set()  # labels that turned out to be those of runs

    def text(self, row: int, column: int) -> str:
        return self.columns[column][row].as_py() or ""

    def label(self, row: int) -> tuple[int, str]:
        """The column and text of the last words before the row's first number."""
        for column in range(int(self.number[row].argmax()) - 1, -1, -1):
            text = fold(self.text(row, column))
            if (
                not re.match(cells.MISSING, text)
                and text[0] not in "#="
                and text not in self.levels
                and not self._is_level(row, column)
            ):
                return column, text
        return -1, ""

    def alike(self, row: int, column: int) -> np.ndarray:
        return np.asarray(pc.equal(self.columns[column], self.columns[column][row]).fill_null(False))

    def _is_level(self, row: int, column: int) -> bool:
        return not self.numeric[column] and bool((self.alike(row, column) & self.runs)[:row].any())

    def lacks_start(self, row: int) -> bool:
        """Whether a row lacks the run number or setting that the runs above it have."""
        above, first = np.flatnonzero(self.runs[:row]), int(self.number[row].argmax())
        if (self.filled[above, :first].all(axis=0) & ~self.filled[row, :first]).any():
            return True
        counts = len(above) > 5 and np.array_equal(np.sort(self.values[above, first]), np.arange(len(above)) + 1)
        return counts and bool(self.values[row, first] % 1)

    def matches(self, row: int, group: np.ndarray, whole: bool) -> list[_Match]:
        """The statistics of the `group` that the row could be; only those that all its numbers fit, if `whole`."""
        found: dict[str, _Match] = {}
        for column in np.flatnonzero(self.number[row])[::-1]:
            rows = group[self.number[group, column]]
            if not len(rows):
                continue
            value, above, step = (
                self.values[row, column],
                self.values[rows, column],
                _last_digit(self.text(row, column)),
            )
            statistics = _statistics(above)
            spread, exact = statistics["range"], 1e-9 * abs(value)
            tolerance = min(0.501 * step, 0.1 * spread) + exact
            found = found or {name: _Match(name) for name in statistics}
            fits = {name for name in found if abs(statistics[name] - value) <= tolerance}
            if whole and spread and not any(found[name].whole for name in fits):
                return []
            level = (above == value).any() and (3 * len(np.unique(above)) <= 2 * len(above) or not spread)
            planned = level or abs(value - statistics["min"] - spread / 2) <= exact
            for name, match in found.items():
                match.whole &= name in fits or bool(level and not spread)  # a subtotal repeats its group's setting
                match.central = planned and name in _CENTRES
                if name in fits and not level and name not in ("min", "max") and (len(rows) > 2 or name != "sum"):
                    match.telling += not planned or (len(rows) == 2 and step <= spread)
                    match.chance *= 1 if planned else min(1, step / max(spread, abs(value - statistics["mean"]), step))
                    rounded = abs(statistics[name] - value) > exact or len(f"{value:.12g}") > 11
                    finer = step < min(_last_digit(self.text(one, column)) for one in rows[-50:])
                    match.computed |= finer and rounded
                    match.odd |= not planned and (finer if name in _CENTRES else name == "sum" and len(rows) > 3)
        return list(found.values())


def find_summaries(columns: list[pa.ChunkedArray]) -> tuple[list[int], list[int]]:
    """The positions of the summary rows among columns of text, and of the runs that could be taken for one.

    A row needs two signs: its numbers are one statistic of the runs above, and it cannot be a run as the others are.
    So a centre point stays even if its response is just the mean, and so does a run with a label for its number.
    """
    if len(columns) < 2 or not 3 <= (count := len(columns[0])) <= MOST_CELLS // len(columns):
        return [], []
    if all(column.null_count == count for column in columns):
        return [], []
    table = _Table(columns)
    while True:
        summaries, doubtful = _search(table)
        if not (levels := [table.label(row)[1] for row in summaries if _names_runs(table, row)]):
            return summaries, [row for row in doubtful if not table.runs[row + 1 :].any()]
        table.levels.add(levels[0])


def _search(table: _Table) -> tuple[list[int], list[int]]:
    table.runs, count = table.number.any(axis=1), len(table.number)
    suspects = ~table.number[:, table.lead] | table.filled[:, : table.lead].any(axis=1)
    suspects[-(count if count <= 200 else 12) :] = True
    last = max(np.flatnonzero(table.runs), default=0)
    summaries: list[int] = []
    doubtful: list[int] = []
    block: list[tuple[int, bool, int]] = []  # neighbours that fit: each row, whether it is marked, and how sure
    likely: list[int] = []  # unmarked rows that are subtotals if the next group ends in one too
    start = 0  # of the group of runs

    def close() -> None:
        nonlocal start
        marked = [row for row, mark, _ in block if mark]
        pair = len({table.values[row].tobytes() for row in marked}) > 1  # such as the least and the greatest
        sureness = max(sure for *_, sure in block)
        if sureness == _SURE or pair or (sureness and (likely or summaries) and block[0][0] > start):
            summaries.extend(marked or [*likely, *(row for row, *_ in block)])
            table.runs[summaries] = False
        likely[:] = [row for row, *_ in block if sureness and row not in summaries]
        if sureness or pair:
            start = block[-1][0] + 1
        for row in sorted({row for row, *_ in block} - set(summaries)):
            table.runs[row] = True
            doubtful.extend([row] if marked == [row] or (row == last and row > 3) else [])
        block.clear()

    for row in np.flatnonzero(suspects & table.runs)[-MOST_SUSPECTS:].tolist():
        if block and table.runs[block[-1][0] : row].any():
            close()
        held = [one for one, marked, _ in block if not marked]
        above = np.flatnonzero(table.runs[:row])
        groups = [above, *([above[above >= start]] if start else []), *([np.r_[above, held]] if held else [])]
        follows = any(marked or sure for _, marked, sure in block)
        verdict = _judge(table, row, [group for group in groups if len(group) > 1], follows, row > last - 12)
        if verdict:
            block.append((row, *verdict))
            table.runs[row] = False
    if block:
        close()
    return summaries, doubtful


def _names_runs(table: _Table, row: int) -> bool:
    """Whether the row's label is a level: runs have it too, or it stands once among the runs."""
    column, label = table.label(row)
    if not label or table.numeric[column]:
        return False
    same = table.alike(row, column)
    return bool((same & table.runs).any() or (same.sum() == 1 and table.runs[row:].any()))


def _judge(table: _Table, row: int, groups: list[np.ndarray], follows: bool, late: bool) -> tuple[bool, int] | None:
    """None for a run. Else whether the row is marked by a label or a gap, and how surely it is a summary."""
    if not groups:
        return None
    column, label = table.label(row)
    named = bool(_RUN_NAME.fullmatch(label)) and not follows
    misplaced = bool(label) and not named and table.numeric[column]
    marked = (bool(label) and not named) or table.lacks_start(row)
    if misplaced and re.fullmatch(rf"(.* )?({STATISTIC})\W*", label):
        return True, _SURE
    found = [(match, len(group)) for group in groups for match in table.matches(row, group, whole=not misplaced)]
    whole = [(match, size) for match, size in found if match.whole]
    if marked and _RUN_NAME.fullmatch(label) and len(label) > 1:
        return None
    if misplaced and any(match.telling > 1 and match.chance < 1e-4 for match, _ in found):
        return True, _SURE
    if label and not table.numeric[column] and (table.alike(row, column).sum() > 1 or len(groups[0]) < 4):
        whole = [(match, size) for match, size in whole if match.telling and (match.chance < 0.2 or match.odd)]
        whole = [(match, size) for match, size in whole if follows or match.statistic in ("mean", "sum")]
    foreign = misplaced or (marked and label and 2 * len(pc.unique(table.columns[column])) < row)
    if foreign and any(match.statistic == "mean" and size > 3 for match, size in whole):
        return True, _SURE
    if marked and whole:
        telling = any(match.telling and (size > 2 or table.numeric[table.lead] or follows) for match, size in whole)
        return True, _SURE if telling else _POSSIBLE
    if marked and follows and (misplaced or not label):  # such as a limit or a target
        runs = table.values[groups[0]]
        outside = (table.values[row] < np.fmin.reduce(runs)) | (table.values[row] > np.fmax.reduce(runs))
        if 2 * outside.sum() > table.number[row].sum() or table.lacks_start(row):
            return True, _POSSIBLE
    if whole := [(match, size) for match, size in whole if size > 3]:
        unlikely = any(late and one.telling > 1 and one.chance < 1e-4 and not one.central for one, _ in whole)
        computed = any(one.computed for one, _ in whole) and table.number[row].sum() > 1
        wide = table.number[row].sum() > 2
        if unlikely or (computed and (late or wide)):
            return False, _SURE
        return False, _LIKELY if wide and any(one.odd for one, _ in whole) else _POSSIBLE
    return None
