"""A study's plan as a run sheet: narrowed ranges, run order, blocks and columns for the responses."""

import itertools
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from surrofem.core.errors import InputError, blame
from surrofem.core.factors import Space
from surrofem.core.names import fold
from surrofem.core.protocols import random_stream
from surrofem.core.tables import read_table
from surrofem.doe.narrowing import narrowed
from surrofem.doe.plans import make_plan, start_plan
from surrofem.doe.settings import extremes
from surrofem.doe.spec import CLASSICAL, DesignSpec
from surrofem.optimize.judge import Judge
from surrofem.study.file.study_file import StudyFile

if TYPE_CHECKING:
    from surrofem.campaign.campaign import Campaign


@dataclass(frozen=True)
class PlannedRuns:
    """A run sheet in blocks that can be read once, and the function that works out its diagnostics."""

    runs: int
    blocks: Iterator[pd.DataFrame]
    diagnose: Callable[[], dict[str, Any]]


def planned_space(file: StudyFile, design: DesignSpec, seed: int, campaign: "Campaign") -> Space:
    """The ranges that the plan covers. If `design` narrows them, the campaign solves the trials."""
    goal = file.optimize
    if design.narrow is None or goal is None:
        return file.space
    with blame(file.path):
        spec = DesignSpec(kind="random", runs=design.narrow.trials)
        points = make_plan(file.space, spec, seed, "trials", file.constraints)
        trials = campaign.evaluate(points, label="Trials").table
        return narrowed(file.space, trials, Judge(goal)(trials)[:, 1], design.narrow.best)


def narrowing_facts(file: StudyFile, design: DesignSpec, space: Space) -> dict[str, Any]:
    """The diagnostics of a plan whose `space` was narrowed."""
    if space is file.space or design.narrow is None:
        return {}
    return {"narrowed": {name: extremes(space[name]) for name in space.numeric}, "narrowing_runs": design.narrow.trials}


def make_sheet(
    file: StudyFile,
    design: DesignSpec,
    seed: int,
    campaign: "Campaign | None" = None,
    augment: pd.DataFrame | str | Path | None = None,
    rows: int | None = None,
) -> PlannedRuns:
    """The plan, after the rows of `augment` if given. A simulator's plan comes in blocks of about `rows`."""
    physical = file.simulator is None
    made, existing = (None, None) if augment is None else _runs_made(file, augment)
    space = file.space if campaign is None else planned_space(file, design, seed, campaign)
    with blame(file.path):
        whole = physical or made is not None
        plan = start_plan(space, design, seed, None if whole else rows, "plan", file.constraints, existing)
        first = pd.concat(plan.blocks, ignore_index=True) if whole else next(plan.blocks)
        new = _numbered(file, first, design, seed) if physical else first
    runs = plan.runs + (0 if made is None else len(made))

    def blocks() -> Iterator[pd.DataFrame]:
        with blame(file.path):
            yield from itertools.chain([new if made is None else _appended(made, new, physical)], plan.blocks)

    def diagnostics() -> dict[str, Any]:
        from surrofem.doe.diagnostics import diagnose

        with blame(file.path):
            table = pd.concat([existing, first], ignore_index=True)
            found = diagnose(table, space, design, runs, file.constraints, made is not None) | plan.facts
        found["notes"] = [*found.get("notes", ()), *_notes(file, design, first, found)]
        found |= narrowing_facts(file, design, space)
        return found | ({} if made is None else {"new_runs": plan.runs})

    return PlannedRuns(runs, blocks(), diagnostics)


def _runs_made(file: StudyFile, table: pd.DataFrame | str | Path) -> tuple[pd.DataFrame, pd.DataFrame]:
    """The table as it is, and its factors."""
    source = "the table" if isinstance(table, pd.DataFrame) else str(table)
    made = table.reset_index(drop=True) if isinstance(table, pd.DataFrame) else read_table(Path(table))
    if made.empty:
        raise InputError(f"{source} has no runs to augment.")
    return made, file.reach.select(made, source)


def _numbered(file: StudyFile, plan: pd.DataFrame, design: DesignSpec, seed: int) -> pd.DataFrame:
    for name in (*file.space, *file.responses):
        if fold(name) in ("run", "block"):
            raise InputError(f"a run sheet has a column '{fold(name)}' of its own; give '{name}' another name.")
    if design.randomize:
        plan = plan.iloc[random_stream(seed, "order").permutation(len(plan))].reset_index(drop=True)
    sheet = plan.reindex(columns=["run", *plan, *file.responses])
    sheet["run"] = np.arange(1, len(plan) + 1)
    return sheet


def _appended(made: pd.DataFrame, new: pd.DataFrame, physical: bool) -> pd.DataFrame:
    """The new runs under those made, whose cells and column names stay as they are."""
    spelled = {fold(name): name for name in made}
    made = made.copy()
    if physical:
        if "run" not in spelled:
            made.insert(0, "run", np.arange(1, len(made) + 1))
        run, block = spelled.get("run", "run"), spelled.get("block", "block")
        if "block" not in spelled:
            made.insert(list(made).index(run) + 1, "block", 1)
        new = new.assign(run=_after(made[run], new["run"]), block=_after(made[block], pd.Series(1, new.index)))
    new = new.rename(columns=lambda name: name if name in made else spelled.get(fold(name), name))
    empty = [name for name in new if name in made and new[name].isna().all()]
    return pd.concat([made, new.drop(columns=empty)], ignore_index=True)


def _after(labels: pd.Series, numbers: pd.Series) -> pd.Series:
    """Numbers counted on from the labels in use, as text if these are text."""
    last = pd.to_numeric(labels, errors="coerce").max()
    numbers = numbers + max(labels.nunique(), 0 if pd.isna(last) else int(last))
    return numbers if pd.api.types.is_numeric_dtype(labels) else numbers.astype(str)


def _notes(file: StudyFile, design: DesignSpec, plan: pd.DataFrame, found: dict[str, Any]) -> Iterator[str]:
    space = file.space
    if design.axial == "outside":
        beyond = [name for name in space.numeric if not plan[name].between(*space[name].bounds).all()]
        if beyond:
            yield f"Axial runs leave the bounds of {', '.join(beyond)}, as asked."
    if found.get("alpha", 1) != 1 and (coarse := [name for name in space.numeric if (space[name].count or 0) > 2]):
        yield f"Rounding to the steps or levels of {', '.join(coarse)} makes alpha approximate."
    if found.get("residual_df") == 0 and not found["not_estimable"]:
        cure = "centre_runs or replicates" if design.kind in CLASSICAL else "runs"
        yield f"The model uses up every run, so its error cannot be estimated; add {cure}."
    if file.simulator is None and not file.responses:
        yield "Name the responses under [responses] to get their columns."
