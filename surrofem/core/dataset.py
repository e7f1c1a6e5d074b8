"""A table of runs with the role of each column settled: what every analysis and model starts from."""

import json
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from surrofem.core.errors import InputError, blame
from surrofem.core.factors import Factor, Space
from surrofem.core.files import MANIFESTS
from surrofem.core.names import fold, split_unit, unit_in_name
from surrofem.core.reading.columns import (
    cell_error,
    find_column,
    is_numeric,
    labels,
    named,
    numbered,
    numbers,
    row_name,
)
from surrofem.core.reading.roles import bookkeeping, find_factors
from surrofem.core.tables import read_table

MOST_LEVELS = 100  # of a category that no study declares


@dataclass(frozen=True)
class Dataset:
    """`table` has the factors, the responses and the block, and `holds` if the source has it; nothing else.

    Numeric factors and responses are floats, categories and blocks are text. Factors are complete; a response is NaN
    where it is missing or the run is not ok. The index is each row's number as its user sees it: the line or sheet
    row of a file, which repeats where a line holds several runs.
    `notes` are sentences that the user should read, such as which columns were set aside.
    """

    table: pd.DataFrame
    space: Space
    responses: dict[str, str]  # the unit of each
    block: str | None = None
    source: str = "the table"
    notes: tuple[str, ...] = ()


def load_dataset(
    table: pd.DataFrame | Path | str,
    responses: Sequence[str] | str | None,
    factors: Sequence[str] | None = None,
    space: Space | None = None,
    block: str | None = None,
    sheet: str | None = None,
) -> Dataset:
    """Settle the role of each column, and infer the factors' ranges, levels and units unless `space` gives them.

    Without `responses`, every column that looks like one is taken. `factors` chooses among those of `space`. Values
    may lie outside the bounds of a given space, so select from the result with `bounded=False`.
    """
    units: dict[str, str] = {}
    if isinstance(table, pd.DataFrame):
        source, frame = "the table", numbered(table).rename(columns=str)
        if frame.columns.has_duplicates:
            find_column(frame, frame.columns[frame.columns.duplicated()][0])
    else:
        source, frame = str(table), read_table(table, sheet)
        if space is None and "status" in frame:
            space, units = _declared_beside(Path(table), frame, factors)
    if frame.empty:
        raise InputError(f"{source} has no rows of data.")
    notes = list(frame.attrs.get("notes", ()))
    units = {name: unit_in_name(name) for name in frame} | frame.attrs.get("units", {}) | units
    wanted = [responses] if isinstance(responses, str) else responses or ()
    repeats = dict(_response_columns(frame, name, source) for name in wanted)
    asked = list(dict.fromkeys(column for columns in repeats.values() for column in columns))
    chosen = _columns(frame, factors or list(space or ()), source)
    block = find_column(frame, block, source) if block else _block_column(frame, [*asked, *chosen])
    for name in [*asked, *chosen]:
        if [*asked, *chosen, block].count(name) > 1:
            raise InputError(f"{source}: {name} can be only one of a factor, a response and the block.")
    if not (asked and chosen):
        asked, chosen = _roles(frame, asked, chosen, block, source, notes)

    outputs = _responses(frame, asked, source, notes)
    unused = outputs.isna().all(axis=1) & frame[chosen].isna().any(axis=1)
    frame, outputs = frame[~unused], outputs[~unused]
    space, data = _factors(frame, chosen, space, units, source, notes)
    data = pd.concat([data, outputs], axis=1)
    typed = not {"status", "reason"} <= set(frame)  # a campaign's runs have these, and nobody typed them
    notes += [note for name in data if typed and data[name].dtype == float for note in _outliers(data[name])]
    if block and (blocks := _complete(labels(frame[block]), source)).nunique() > 1:
        data[block] = blocks
    if (holds := named(frame, "holds")) and holds not in data:
        data["holds"] = labels(frame[holds]).str.casefold().isin(["true", "1", "yes", "wahr"])
    block = block if block in data else None
    units |= {one: "" for columns in repeats.values() for one in columns[: len(columns) - 1] if units[one].isdigit()}
    repeats = repeats or {name: [name] for name in asked}
    if any(len(columns) > 1 for columns in repeats.values()):
        data = _stacked(data, repeats, notes)
    units = {name: units[columns[0]] for name, columns in repeats.items()}
    return Dataset(data, space, units, block, source, tuple(notes))


def declared_space(manifest: dict[str, Any]) -> Space:
    """The factors of a campaign's manifest."""
    return Space({name: Factor(**keys) for name, keys in manifest["factors"].items()})


def _declared_beside(
    path: Path, table: pd.DataFrame, factors: Sequence[str] | None
) -> tuple[Space | None, dict[str, str]]:
    """The factors and the responses' units of the latest campaign in the file's folder that could have written it."""
    for file in sorted((path.parent / MANIFESTS).glob("[0-9]*.json"), reverse=True):
        try:
            manifest = json.loads(file.read_bytes())
            (space := declared_space(manifest)).select(table)
        except (OSError, ValueError, KeyError):
            continue
        if set(table.columns[: len(space)]) == set(space) and set(map(fold, factors or ())) <= set(map(fold, space)):
            return space, {name: unit for name, unit in manifest.get("units", {}).items() if unit}
    return None, {}


def _response_columns(frame: pd.DataFrame, name: str, source: str) -> tuple[str, list[str]]:
    """A response's name and its column; or, where `Ra` has none, the columns of its repeats: Ra1, Ra2, Ra3."""
    try:
        return (column := find_column(frame, name, source)), [column]
    except InputError:
        pattern = rf"{re.escape(fold(name))}[-_ .(]*(?:(?:rep\w*?|trial|run|[rn])[-_ ]*)?(\d+)\)?(?: ?[(\[].*|_\D+)?"
        found = {column: int(match[1]) for column in frame if (match := re.fullmatch(pattern, fold(column)))}
        if len(found) < 2 or sorted(found.values()) != list(range(1, len(found) + 1)):
            raise
        if len({unit_in_name(column) for column in found if not split_unit(column)[1].isdigit()}) > 1:
            raise InputError(f"{source}: {', '.join(found)} differ in their units, so they are not repeats.") from None
        return name, list(found)


def _stacked(data: pd.DataFrame, repeats: dict[str, list[str]], notes: list[str]) -> pd.DataFrame:
    """The table with a row for each repeat."""
    count = max(map(len, repeats.values()))
    stacked = data.drop(columns=[column for columns in repeats.values() for column in columns])
    stacked = stacked.iloc[np.repeat(np.arange(len(data)), count)].copy()
    for name, columns in repeats.items():
        stacked[name] = np.pad(data[columns], ((0, 0), (0, count - len(columns))), constant_values=np.nan).ravel()
        if len(columns) > 1:
            notes.append(
                f"Read {', '.join(columns)} as repeated runs of {name}. "
                "If they are readings of one part, take their mean as the response."
            )
    return stacked


def _columns(frame: pd.DataFrame, names: Sequence[str], source: str) -> list[str]:
    return list(dict.fromkeys(find_column(frame, name, source) for name in names))


def _block_column(frame: pd.DataFrame, taken: list[str]) -> str | None:
    name = named(frame, "block") or named(frame, "blocks")
    return name if name and name not in taken and frame[name].notna().any() else None


def _roles(
    frame: pd.DataFrame, asked: list[str], chosen: list[str], block: str | None, source: str, notes: list[str]
) -> tuple[list[str], list[str]]:
    """The responses and the factors, of which at most one kind is given."""
    aside, measured = bookkeeping(frame, asked)
    names = [name for name in frame if name not in aside and name != block and name not in chosen]
    numeric = [name for name in names if name in asked or is_numeric(frame[name])]
    if not numeric:
        raise InputError(f"{source} has no column of numbers that could be a response; fill in the measured values.")
    if chosen:
        return numeric, chosen
    seen = pd.DataFrame({name: _roughly(frame[name]) if name in numeric else labels(frame[name]) for name in names})
    known = {*(asked or numeric[-1:]), *(measured & set(numeric))}
    aside |= {name: "never changes" for name in names if name not in known and _is_constant(frame[name], seen[name])}
    if stated := [name for name in frame.attrs.get("factors", ()) if name in names and name not in asked]:
        aside |= dict.fromkeys(set(names[: names.index(stated[0])]) - {*asked}, "describes the plan")
    chosen = [name for name in stated if name not in aside]
    chosen = chosen or find_factors(seen.drop(columns=list(aside), errors="ignore"), known, source)
    if not chosen:
        raise InputError(
            f"{source} has no column that looks like a factor; name them (--factor, or [factors] in a study file)."
        )
    for name in set(chosen) & set(frame.attrs.get("unnamed", ())):
        raise InputError(f"{source}: {name} has values but no name; give it one in the header.")
    asked = asked or [name for name in numeric if name not in chosen and name not in aside]
    for name in names:
        if name not in (*asked, *chosen, *aside):
            aside[name] = "looks like another response" if name in numeric else "comes after the responses"
    if aside := {name: why for name, why in aside.items() if name != block}:
        groups = {why: [name for name in frame if aside.get(name) == why] for why in aside.values()}
        listed = "; ".join(f"{', '.join(group)} ({'each ' * (len(group) > 1)}{why})" for why, group in groups.items())
        notes.append(f"Not taken for factors: {listed}.")
    return asked, chosen


def _is_constant(column: pd.Series, seen: pd.Series) -> bool:
    return seen.nunique() == 1 and seen.count() == column.count()


def _roughly(column: pd.Series) -> pd.Series:
    """A column's numbers, well enough to judge its role; a wrong cell matters only if the column is then used."""
    try:
        return pd.Series(numbers(column), index=column.index)
    except InputError:
        values = pd.to_numeric(column.astype("str").str.replace(",", "."), errors="coerce").astype(float)
        values = values.where(np.isfinite(values))
        return values.mask(values.isna() & column.notna(), values.mode().max())


def _responses(frame: pd.DataFrame, names: list[str], source: str, notes: list[str]) -> pd.DataFrame:
    ok = np.ones(len(frame), bool)
    if (status := named(frame, "status")) and status not in names:
        ok = ~labels(frame[status]).str.casefold().isin(["invalid", "failed", "timeout"]).to_numpy()
    if not ok.all():
        notes.append(
            f"{(~ok).sum():,} of {len(ok):,} runs have the status invalid, failed or timeout, and are left out."
        )
    outputs = pd.DataFrame(np.nan, index=frame.index, columns=names)
    for name in names:
        outputs.loc[ok, name] = numbers(frame[name][ok], source)
        if (missing := outputs[name].isna().to_numpy()).all():
            raise InputError(f"{source}: {name} has no values; fill it in first.")
        if (missing := missing & ok).any():  # the others have a note already
            first = row_name(frame.index, int(missing.argmax()))
            notes.append(
                f"{name} is missing in {missing.sum():,} of {len(ok):,} rows (first: {first}), left out for it."
            )
    return outputs


def _complete(column: pd.Series, source: str) -> pd.Series:
    if column.isna().any():
        raise cell_error(column, int(column.isna().argmax()), source, "but every run needs a value there")
    return column


def _factors(
    frame: pd.DataFrame, names: list[str], given: Space | None, units: dict[str, str], source: str, notes: list[str]
) -> tuple[Space, pd.DataFrame]:
    """The space and its columns. A factor of the `given` space keeps its name from there."""
    declared = {}
    for name, factor in (given or {}).items():
        with suppress(InputError):  # only the chosen factors need be in the table
            declared[find_column(frame, name)] = name, factor
    factors = {}
    for column in names:
        name, factor = declared.get(column) or (column, _inferred(frame[column], units[column], source))
        factors[name] = factor
    with blame(source):
        space = Space(factors)
    data = space.select(frame, source, bounded=False).set_axis(frame.index)
    notes += [note for name in space if space[name].categorical for note in _lone_levels(data[name])]
    for name in space.numeric:
        low, high = space[name].bounds
        if (outside := ~data[name].between(low, high).to_numpy()).any():
            at = int(outside.argmax())
            notes.append(
                f"{name} is outside {low:g} to {high:g} in {outside.sum():,} of {len(data):,} rows "
                f"(first: {data[name].iloc[at]:g}, {row_name(data.index, at)}); they are kept."
            )
    return space, data


def _inferred(column: pd.Series, unit: str, source: str) -> Factor:
    if is_numeric(column):
        values = numbers(column, source)
        if np.isnan(values).any():
            raise cell_error(column, int(np.isnan(values).argmax()), source, "but every run needs a number there")
        if values.min() < values.max():
            return Factor(low=float(values.min()), high=float(values.max()), unit=unit)
    elif len(levels := sorted(_complete(labels(column), source).unique(), key=fold)) > MOST_LEVELS:
        raise InputError(f"{source}: {column.name} has {len(levels):,} levels, and the limit is {MOST_LEVELS}.")
    elif len(levels) > 1:
        return Factor(levels=tuple(levels))
    raise InputError(f"{source}: {column.name} is {column.iloc[0]} in every row, so its effect cannot be found.")


def _outliers(column: pd.Series) -> Iterator[str]:
    """Notes on up to three values at each end that lie further from the rest than three times the rest's range."""
    values = column.to_numpy()
    for signed in (values, -values):
        ranked = np.sort(signed[~np.isnan(signed)])
        most = min(3, len(ranked) // 6)
        for count in range(most, 0, -1):
            low, high = ranked[count], ranked[-count - 1]
            if ranked[-count] - high > 3 * (high - low) > 0:
                rest = sorted((low, high) if signed is values else (-low, -high))
                for at in np.flatnonzero(signed > high):
                    yield (
                        f"{column.name} is {values[at]:g} in {row_name(column.index, int(at))}, far from the usual "
                        f"{rest[0]:g} to {rest[1]:g}; it is kept, so check it for a slipped decimal point."
                    )
                break


def _lone_levels(column: pd.Series) -> Iterator[str]:
    """Notes on levels that one run has, where most levels have many."""
    counts = column.value_counts()
    for level in counts.index[(counts == 1) & (counts.median() >= 4)]:
        row = row_name(column.index, int((column == level).argmax()))
        yield f"{column.name} is '{level}' only in {row}; it is kept as a level, so check its spelling."
