"""The diagnostics of runs that have been made."""

from typing import Any

import pandas as pd

from surrofem.campaign.campaign import Campaign
from surrofem.core.dataset import Dataset
from surrofem.core.errors import blame
from surrofem.doe.diagnostics import diagnose
from surrofem.doe.spec import CLASSICAL
from surrofem.study.file.study_file import StudyFile
from surrofem.study.runs.plans import make_sheet, narrowing_facts, planned_space


def campaign_diagnostics(file: StudyFile, campaign: Campaign, results: pd.DataFrame, seed: int) -> dict[str, Any]:
    design = file.design
    if design.kind in CLASSICAL:  # quick to make again, and it knows its alpha and generators
        return make_sheet(file, design, seed, campaign).diagnose()
    space = planned_space(file, design, seed, campaign)
    found = diagnose(results[list(space)], space, design, constraints=file.constraints)
    return found | {"notes": []} | narrowing_facts(file, design, space)


def table_diagnostics(file: StudyFile, dataset: Dataset) -> dict[str, Any]:
    """Those of the runs as they were made. `[design]` may say which kind of plan and model they were meant for."""
    with blame(file.path):
        found = diagnose(dataset.table[list(dataset.space)], dataset.space, file.design, constraints=file.constraints)
    return found | {"notes": []} | ({} if "kind" in file.design.model_fields_set else {"kind": "table"})
