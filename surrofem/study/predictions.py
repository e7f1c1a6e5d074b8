"""A surrogate's predictions: in the place of a solver's runs, or for the rows of a file."""

from collections.abc import Collection, Iterator
from pathlib import Path

import numpy as np
import pandas as pd

from surrofem.core.errors import InputError, suggest
from surrofem.core.factors import Factor, Space
from surrofem.core.files import check_replaceable
from surrofem.core.protocols import Evaluate
from surrofem.core.tables import read_blocks, write_table
from surrofem.optimize.spec import OptimizeSpec
from surrofem.surrogate.model import Surrogate
from surrofem.surrogate.training import points_of
from surrofem.surrogate.writing.field_files import FieldFiles

PREDICTED_ROWS = 2**15  # in memory at once


def modelled(model: Surrogate, points: pd.DataFrame, needed: Collection[str] | None = None) -> pd.DataFrame:
    """`points` with the predicted responses, or those `needed`, under their own names."""
    columns = zip(model.responses, model.values(points_of(points, model.space), needed).T, strict=True)
    return points.assign(**{name: values for name, values in columns if needed is None or name in needed})


def with_holds(table: pd.DataFrame, margins: Collection[str]) -> pd.DataFrame:
    """Predictions, with the verdict that a simulator would draw from those of its `margins` that are among them."""
    met = [table[name] >= 0 for name in margins if name in table]
    return table.assign(holds=np.all(met, axis=0)) if met else table


def stand_in(model: Surrogate, margins: Collection[str]) -> Evaluate:
    """The model in the place of a simulator with these margins."""
    return lambda points: with_holds(modelled(model, points), margins)


def check_model(model: Surrogate, space: Space, goal: OptimizeSpec) -> None:
    """Refuse a model of other factors, or one that lacks a response which `goal` needs."""
    if set(model.space) != set(space):
        raise InputError(f"the model's factors are {', '.join(model.space)}, and the study's {', '.join(space)}.")
    for name in sorted(goal.names - {*space.numeric, *model.responses}):
        hint = suggest(name, [*space.numeric, *model.responses])
        raise InputError(f"optimize: '{name}' is neither a numeric factor nor a response of the model; {hint}")


def tested_space(model: Surrogate, space: Space) -> Space:
    """`space`, cut down to the ranges of the runs that the model learnt from."""
    lows = np.max([one.low for one in model.coverages], axis=0)
    highs = np.min([one.low + one.span * one.top for one in model.coverages], axis=0)
    factors = dict(space)
    for name, *tested in zip(model.space.numeric, lows, highs, strict=True):
        factor, (least, most) = space[name], (float(f"{end:.14g}") for end in tested)
        low, high = max(least, factor.bounds[0]), min(most, factor.bounds[1])
        if (low, high) == factor.bounds:
            continue
        if factor.count is None and low < high:
            factors[name] = Factor(low=low, high=high, unit=factor.unit)
            continue
        values = np.array([low]) if factor.count is None else factor.value(np.arange(factor.count))
        if not (levels := values[(low <= values) & (values <= high)].tolist()):
            raise InputError(
                f"factors.{name}: no allowed value is in the tested range, {least:g} to {most:g}; "
                "change the factor, or set optimize.extrapolate = true."
            )
        factors[name] = Factor(levels=tuple(levels), unit=factor.unit)
    return Space(factors)


def predict_file(
    model: Surrogate, table: Path, path: Path, sheet: str | None, force: bool, fields: Path | None = None
) -> dict[str, int]:
    """Write `table` with its predictions, a block at a time. Returns how many rows there are, and are extrapolated."""
    check_replaceable(path, force)
    files = None
    if fields is not None:
        points = [points_of(block, model.space, str(table)) for block in read_blocks(table, PREDICTED_ROWS, sheet)]
        files = FieldFiles(model, np.concatenate(points), fields, force)
    counts = {"rows": 0, "extrapolated": 0}

    def blocks() -> Iterator[pd.DataFrame]:
        for block in read_blocks(table, PREDICTED_ROWS, sheet):
            predicted = model.predict(block, str(table))
            counts["rows"] += len(block)
            counts["extrapolated"] += int(predicted["extrapolated"].sum())
            yield predicted

    write_table(blocks(), path, force)
    if files is not None:
        files.write()
    return counts
