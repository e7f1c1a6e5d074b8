"""What a surrogate learns from: a table of runs and, from a campaign, as many of their fields as fit in memory."""

import math
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace

import numpy as np
import pandas as pd

from surrofem.campaign.results import Results
from surrofem.campaign.runs import OK
from surrofem.core.dataset import Dataset, load_dataset
from surrofem.core.errors import blame
from surrofem.core.factors import Space
from surrofem.core.fields import FieldLayout
from surrofem.core.protocols import random_stream
from surrofem.study.models.whole_fields import largest_name
from surrofem.surrogate.model import FORMAT_1_MARGINS, NODES

FIELD_BYTES = 320_000_000  # of fields to learn from
FEW_FIELD_RUNS, FEW_FIELD_BYTES = 64, 1_100_000_000  # so few runs, as of a solid, may take more
LEAST_FIELD_RUNS, AMPLE_FIELD_RUNS = 32, 256
FIELD_WORTH = 16  # a run with its fields teaches about as much as this many without


@dataclass(frozen=True)
class TrainingData:
    """`fields` are row for row with the dataset's table, and empty unless they give some of its responses."""

    dataset: Dataset
    fields: Mapping[str, np.ndarray] = field(default_factory=dict)
    layout: FieldLayout | None = None
    deterministic: bool = False  # rows with the same settings are copies of one solver run
    every_run: Dataset | None = None  # if `dataset` lacks some: those that failed, or whose fields are not at hand
    margins: Collection[str] = FORMAT_1_MARGINS


def table_margins(runs: pd.DataFrame) -> tuple[str, ...]:
    """The margins of a table, which does not record them. A fixture's hold margin alone decides, where there is one.

    That column may not have been read, so another is no margin either if it is negative in a run that holds.
    """
    holding = runs.loc[runs.get("holds", []), runs.columns.intersection(FORMAT_1_MARGINS)]
    moving = "hold_margin_N" in runs or (holding.select_dtypes("number") < 0).any(axis=None)
    return ("hold_margin_N",) if moving else FORMAT_1_MARGINS


def most_field_runs(values: int) -> int:
    """How many runs' fields, of so many `values` each, the field model can take."""
    from surrofem.surrogate.fields.process import MOST_ROWS

    return min(MOST_ROWS, FIELD_BYTES // (8 * max(values, 1)))


def field_runs(offered: np.ndarray, runs: int, values: int, seed: int) -> np.ndarray:
    """Those of the `offered` rows whose fields, of so many `values` each, fit in memory.

    None of them if they are so few that the responses of all `runs` teach more.
    """
    few = min(FEW_FIELD_RUNS, FEW_FIELD_BYTES // (8 * max(values, 1)))
    count = min(len(offered), max(most_field_runs(values), few))
    if count < min(runs, max(LEAST_FIELD_RUNS, min(runs // FIELD_WORTH, AMPLE_FIELD_RUNS))):
        return offered[:0]
    return np.sort(random_stream(seed, "fields").choice(offered, count, replace=False))


def campaign_training(
    results: Results,
    responses: Sequence[str] | None,
    factors: Sequence[str] | None,
    fields: bool,
    seed: int,
    space: Space | None = None,
) -> TrainingData:
    """A campaign's runs, with their `fields` if these are wanted, stored and of use."""
    source, units = str(results.store.folder), results.manifest["units"]
    results.require_runs()
    table, names = results.table(), results.runs.responses
    given = table.loc[table["status"] == "ok", names].notna().mean()
    rare = [name for name in names if not responses and name not in results.manifest["declared"] and given[name] < 0.5]
    if not names and results.field_layout() is not None:
        for name in results.field_shapes:
            if not name.endswith(NODES):
                table[largest_name(name)] = results.runs.largest(results.places[results.places >= 0], name)
                names = [*names, largest_name(name)]
    responses = responses or [name for name in names if name not in rare]
    with blame(source):
        dataset = load_dataset(table, responses, factors, space or results.space)
    left = (f"{name} is not modelled: fewer than half of the runs gave it." for name in rare)
    units = {name: units.get(name) or unit for name, unit in dataset.responses.items()}
    dataset = replace(dataset, responses=units, source=source, notes=(*dataset.notes, *left))
    layout, margins = results.field_layout(), results.manifest.get("margins", FORMAT_1_MARGINS)
    bare = TrainingData(dataset, deterministic=not results.manifest["noisy"], margins=margins)
    if not fields or layout is None or not set(layout.reductions) & set(units):
        return bare

    places = results.places[results.places >= 0]
    ok = results.runs.status(places) == OK
    offered = np.flatnonzero(ok & results.runs.has_fields(places))
    needed = {reduction.field for reduction in layout.reductions.values()}
    shapes = {name: shape for name, shape in results.runs.field_shapes(places[offered]).items() if name in needed}
    rows = field_runs(offered, int(ok.sum()), sum(map(math.prod, shapes.values())), seed)
    if len(offered) and not shapes:  # the layout's notes say why
        return bare
    if not shapes or not len(rows):
        why = "too few of them are stored, or fit in memory" if shapes else "none is stored; simulate with --fields"
        note = f"The fields are not used: {why}."
        return replace(bare, dataset=replace(dataset, notes=(*dataset.notes, note)))
    notes, every_run = dataset.notes, dataset if len(rows) < len(ok) else None
    if len(rows) < ok.sum():
        notes = (*notes, f"The fields are learnt from {len(rows):,} of the {ok.sum():,} runs.")
    dataset = replace(dataset, table=dataset.table.iloc[rows], notes=notes)
    arrays = results.runs.fields(places[rows], shapes)
    return replace(bare, dataset=dataset, fields=arrays, layout=layout, every_run=every_run)
