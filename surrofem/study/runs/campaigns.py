"""A study's campaign in a folder: its plan, its manifest and `results.csv`."""

import filecmp
import json
import math
import platform
import shutil
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import UTC, datetime
from importlib.metadata import version
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from surrofem.campaign.campaign import Campaign
from surrofem.campaign.results import Results
from surrofem.campaign.store import BLOCK
from surrofem.core.errors import InputError, SurrofemError, blame
from surrofem.core.protocols import DEFAULT_SEED
from surrofem.core.tables import write_table
from surrofem.doe.plans import NESTED, start_plan
from surrofem.doe.spec import SPREAD, DesignSpec
from surrofem.study.file.study_file import StudyFile
from surrofem.study.runs.labels import labelled
from surrofem.study.runs.listing import ListingCampaign
from surrofem.study.runs.outdated import EVERY_OUTPUT, MODEL, RESULTS, Outdated
from surrofem.study.runs.plans import planned_space

LEAST_HOLDING_SHARE = 1e-3


@dataclass(frozen=True)
class Request:
    """What to simulate: a `table` that is already checked, or else the plan of `design`."""

    design: DesignSpec
    table: pd.DataFrame | None = None
    seed: int = DEFAULT_SEED
    fields: bool = False
    force: bool = False
    source: str | Path | None = None  # the file that `table` came from
    labels: pd.Series | None = None  # the user's name for each row of `table`


def simulate(file: StudyFile, campaign: ListingCampaign, request: Request) -> Results:
    """`finish_plan`, after which the folder has only those earlier outputs that are still true."""
    folder, earlier = campaign.folder, campaign.current_manifest()
    with Outdated(folder, [RESULTS], EVERY_OUTPUT, request.force, campaign, [request.source]) as old:
        results = finish_plan(file, campaign, request)
        if folder and earlier and "search" not in earlier and earlier.get("study") == file.text:
            same = (old.place / RESULTS).is_file() and filecmp.cmp(old.place / RESULTS, folder / RESULTS, False)
            old.restore(None if same else [MODEL])
    return results


def finish_plan(file: StudyFile, campaign: Campaign, request: Request) -> Results:
    """Finish the plan in the campaign's store, and write `results.csv` if the campaign has a folder."""
    path = campaign.folder and campaign.folder / RESULTS
    if request.fields and campaign.simulator.field_layout() is None:
        raise InputError(f"{file.path}: its factors change the mesh, so its runs have no fields in common to store.")
    design = request.design
    if request.fields and campaign.folder and (request.table is not None or design.kind in SPREAD):
        runs = design.spread_runs if request.table is None else len(request.table)
        _check_room(campaign.folder, runs, campaign.simulator.field_values())
    if request.table is None and design.until_holding:
        design = design.model_copy(update={"runs": _runs_until_holding(file, campaign, request)})
    results = _run(file, campaign, request, design, request.fields)
    if path:
        try:
            write_table(labelled((block.table for block in results.blocks()), request.labels), path, request.force)
        except SurrofemError as error:
            raise type(error)(f"{error} Every run is stored, so the same command will not solve any again.") from None
    return results


def _check_room(folder: Path, runs: int, values: int) -> None:
    """Refuse fields, of so many `values` a run, that would fill the disk. The folder may hold some of them already."""
    needed = runs * values * np.dtype(float).itemsize
    free = shutil.disk_usage(folder).free
    if needed > free and needed > free + sum(path.stat().st_size for path in folder.rglob("*.parquet")):
        raise InputError(
            f"{folder}: the fields of {runs:,} runs take about {needed / 1e9:,.1f} GB, and the disk has "
            f"{free / 1e9:,.1f} GB free; ask for fewer runs, or leave out the fields."
        )


def provenance(file: StudyFile, seed: int) -> dict[str, Any]:
    """What a manifest says of the command that wrote it."""
    return {
        "started": datetime.now(UTC).isoformat(timespec="seconds"),
        "study": file.text,
        "seed": seed,
        "versions": {"python": platform.python_version()} | {name: version(name) for name in _LIBRARIES},
    }


def _run(file: StudyFile, campaign: Campaign, request: Request, design: DesignSpec, fields: bool) -> Results:
    about = provenance(file, request.seed)
    if request.table is not None:
        return campaign.run([request.table], about, None, fields)

    space, constraints = planned_space(file, design, request.seed, campaign), file.constraints

    def blocks() -> Iterator[pd.DataFrame]:
        with blame(file.path):
            yield from start_plan(space, design, request.seed, BLOCK, "plan", constraints).blocks

    factors = [[name, factor.model_dump(exclude={"unit"}, exclude_none=True)] for name, factor in space.items()]
    keys = design.model_dump(exclude={"until_holding"}, exclude_defaults=True) | {
        "kind": design.kind,
        "runs": design.spread_runs if design.kind in SPREAD else design.runs,
    }
    if constraints:
        keys["constraints"] = [constraint.text for constraint in constraints]
    return campaign.run(blocks(), about, json.dumps([factors, keys, request.seed], sort_keys=True), fields)


_LIBRARIES = ("surrofem", "numpy", "scipy", "pandas", "numba")


def _runs_until_holding(file: StudyFile, campaign: Campaign, request: Request) -> int:
    """The length of the shortest plan in which the requested number of rows hold."""
    wanted = runs = request.design.spread_runs
    if request.design.kind not in NESTED:
        raise InputError(f"{file.path}: design.until_holding needs a plan that can go on: {' or '.join(NESTED)}.")
    while True:
        results = _run(file, campaign, request, request.design.model_copy(update={"runs": runs}), False)
        holds = results.runs.holds(results.places)
        good = np.flatnonzero(results.runs.status(results.places) == 0 if holds is None else holds)
        if len(good) >= wanted:
            return int(good[wanted - 1]) + 1
        if len(good) + 5 < LEAST_HOLDING_SHARE * runs:
            raise SurrofemError(
                f"only {len(good):,} of {runs:,} runs hold, too few to go on; move or narrow the ranges."
            )
        runs += min(4 * runs, math.ceil((wanted - len(good)) * (runs + 1) / (len(good) + 1)))
