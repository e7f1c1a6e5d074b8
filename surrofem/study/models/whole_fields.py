"""A campaign's whole fields and curves: learning them from the store, and scoring a model's on fresh runs."""

import math
from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from threadpoolctl import threadpool_limits

from surrofem.campaign.alignment import signed_alike
from surrofem.campaign.results import Results
from surrofem.campaign.runs import OK
from surrofem.core.errors import InputError, suggest
from surrofem.core.fields import FieldLayout
from surrofem.core.protocols import Outcome, random_stream
from surrofem.core.wording import percent
from surrofem.surrogate.fields.learner import LEAST_ROWS
from surrofem.surrogate.fields.process import MOST_ROWS
from surrofem.surrogate.fields.scoring import FieldScore, score_field
from surrofem.surrogate.fields.whole import WholeField, fit_whole
from surrofem.surrogate.learner import Training
from surrofem.surrogate.model import NODES, Surrogate
from surrofem.surrogate.scaling import Encoder
from surrofem.surrogate.training import points_of

READ_VALUES = 4_000_000  # at once
CELLS = {(2, 3): "triangle", (2, 4): "quad", (2, 6): "triangle6", (2, 8): "quad8", (2, 9): "quad9"}
CELLS |= {(3, 4): "tetra", (3, 8): "hexahedron", (3, 10): "tetra10", (3, 20): "hexahedron20"}


def with_fields(model: Surrogate, results: Results, seed: int) -> Surrogate:
    """`model` with every stored field, and with the meshes and axes that place them."""
    layout, places = results.field_layout(), results.places[results.places >= 0]
    rows = np.flatnonzero((results.runs.status(places) == OK) & results.runs.has_fields(places))
    if layout is None or not len(rows):
        return model
    if layout.masks:  # a fixture's, which drive one another and are learnt with its responses
        return replace(model, layout=_with_meshes(layout).to_arrays()) if model.field_shapes else model
    rng, points = random_stream(seed, "fields"), points_of(results.table().iloc[rows], model.space)
    chosen = np.sort(rng.permutation(np.unique(points, axis=0, return_index=True)[1])[:MOST_ROWS])
    places, points = places[rows[chosen]], points[chosen]
    encoder, fields, notes = Encoder.of(Training(model.space, (), points, points[:, :0])), {}, list(layout.notes)
    modes = results.runs.modes(places)
    for name, shape in results.runs.field_shapes(places, layout).items():
        try:
            if len(places) < LEAST_ROWS:
                raise InputError(f"there are fewer than {LEAST_ROWS} distinct runs")
            runs, numbers = stored_runs(results, places, name, shape, layout), modes.get(name, np.empty(0))
            if len(numbers) not in (0, 1, shape[0]):
                raise InputError(f"its modes differ from run to run; give them the axis {name}@axis = 1, 2, 3 and on")
            with threadpool_limits(1):
                fitted = fit_whole(signed_alike(runs, numbers) if len(numbers) else runs, points, encoder, rng)
            fields[name] = replace(fitted, mode_numbers=numbers)
        except InputError as error:
            notes.append(f"The field {name} is not predicted, because {error}.")
    notes += rough_fields(fields)
    arrays = layout.to_arrays() if fields else {}
    return replace(model, fields=fields, layout=arrays, notes=tuple(dict.fromkeys([*model.notes, *notes])))


def rough_fields(fields: Mapping[str, WholeField]) -> Iterator[str]:
    for name, one in fields.items():
        if one.rough and one.relative_error is not None and one.mean_only_error is not None:
            verdict = "is only a rough guide" if one.relative_error < one.mean_only_error else "does not beat the mean"
            yield (
                f"The predicted field {name} {verdict}: on held-out runs it errs by {percent(one.relative_error)} of "
                f"its RMS value, and the mean alone by {percent(one.mean_only_error)}."
            )


def held_out_errors(model: Surrogate) -> dict[str, float]:
    """The relative RMS error of each field that records one."""
    return {name: one.relative_error for name, one in model.fields.items() if one.relative_error is not None}


def stored_runs(
    results: Results, places: np.ndarray, name: str, shape: tuple[int, ...], layout: FieldLayout
) -> Iterator[np.ndarray]:
    step = max(1, READ_VALUES // max(math.prod(shape), 1))
    for start in range(0, len(places), step):
        yield from results.runs.fields(places[start : start + step], {name: shape}, layout)[name]


def largest_name(field: str) -> str:
    """What stands for a field among the responses of a study that has no others."""
    return f"max_abs_{field}"


def _with_meshes(layout: FieldLayout) -> FieldLayout:
    """A fixture's one mesh, as that of each field that has a mask."""
    nodes, cells = layout.mesh["nodes_mm"], layout.mesh["cells"]
    kind = CELLS[nodes.shape[1], cells.shape[1]]
    mesh = {"nodes": nodes, "numbers": np.arange(1, len(nodes) + 1, dtype=np.int32), f"cells_{kind}": cells}
    return FieldLayout(masks=layout.masks, meshes=dict.fromkeys(layout.masks, mesh))


def split_answer(answer: Any) -> tuple[Any, dict[str, np.ndarray]]:
    """What a user's model gave, as its responses and its fields, which have more than one number for each run."""
    if not isinstance(answer, Mapping):
        return answer, {}
    try:
        fields = {name: np.asarray(value, dtype=float) for name, value in answer.items() if np.ndim(value) > 1}
    except (TypeError, ValueError):
        raise InputError("the model gave a field that is no array of numbers, with a row for each run.") from None
    return {name: value for name, value in answer.items() if name not in fields}, fields


def scored_fields(model: Surrogate | Mapping[str, np.ndarray], solved: Outcome) -> dict[str, FieldScore]:
    """Our model's fields, or those that a user's gave for these runs, over the runs that are ok and hold."""
    table, scores = solved.table, {}
    rows = np.flatnonzero((table["status"] == "ok") & table.get("holds", pd.Series(True, table.index)))
    if isinstance(model, Surrogate):
        layout, points = model.field_layout, points_of(table.iloc[rows], model.space)
        names = [name for name in model.field_shapes if name in solved.fields]
    else:
        layout, ends = solved.layout or FieldLayout(), [f"{name}_{end}" for name in model for end in ("low", "high")]
        names = [name for name in model if name not in ends]
        for name, array in model.items():
            if name in names and name not in solved.fields:
                raise InputError(f"the solver has no field '{name}'; {suggest(name, solved.fields)}")
            if len(array) != len(table):
                raise InputError(f"the model gave {len(array):,} rows of {name} for {len(table):,} runs.")
    for name in names:
        if name.endswith(NODES) and name.removesuffix(NODES) in layout.meshes:
            continue
        if isinstance(model, Surrogate):
            each = (one for block in model.field_blocks(points, name) for one in block[name].swapaxes(0, 1))
        else:
            given = [model[name], *(model.get(f"{name}_{end}", np.nan) for end in ("low", "high"))]
            if any(np.shape(end) not in ((), model[name].shape) for end in given):
                raise InputError(f"the model's {name}_low and {name}_high must have the shape of {name}.")
            each = (np.array([end[row] for end in np.broadcast_arrays(*given)]) for row in rows)
        modes = model.fields[name].mode_numbers if isinstance(model, Surrogate) and name in model.fields else None
        if (score := score_field(name, layout, solved.fields[name], rows, each, modes)) is None:
            continue
        if score.mesh is not None and (moved := solved.fields.get(name + NODES)) is not None:
            score = replace(score, mesh={**score.mesh, "nodes": moved[score.figures["worst_run"] - 1]})
        scores[name] = score
    return scores
