"""A study's campaign as training data: which fields are stored for its models, and which responses they learn."""

from dataclasses import replace

import numpy as np

from surrofem.campaign.campaign import Campaign
from surrofem.campaign.results import Results
from surrofem.campaign.runs import OK
from surrofem.campaign.store import Store
from surrofem.core.protocols import Simulator
from surrofem.doe.spec import SPREAD
from surrofem.optimize.spec import OptimizeSpec
from surrofem.study.file.study_file import StudyFile
from surrofem.study.models.fitting import USING_FIELDS
from surrofem.study.models.training_data import TrainingData, campaign_training, field_runs, most_field_runs
from surrofem.study.runs import campaigns


def simulate_for_models(file: StudyFile, campaign: Campaign, seed: int, force: bool) -> Results:
    """Finish the plan, storing the fields that the surrogate will learn from, and no others."""
    simulator = campaign.simulator
    request = campaigns.Request(file.design, seed=seed, force=force)
    layout = simulator.field_layout()
    if layout is None or not _uses_fields(file) or not (layout.reductions or _stores_fields(campaign)):
        return campaigns.finish_plan(file, campaign, request)
    values = simulator.field_values()
    sized = file.design.kind in SPREAD and not file.design.until_holding
    # Costly runs are not made twice; repeatable ones are solved again for the fields that fit.
    if not simulator.cost.repeatable or (sized and file.design.spread_runs <= most_field_runs(values)):
        return campaigns.finish_plan(file, campaign, replace(request, fields=True))
    stored = campaigns.finish_plan(file, campaign, request)
    ok = np.flatnonzero(stored.runs.status(stored.places) == OK)
    rows = field_runs(ok, len(ok), values, seed)
    if not len(rows):
        return stored
    campaign.evaluate(stored.table().iloc[rows][list(file.space)], fields=True)
    return Results.open(stored.store.folder)


def training_data(
    file: StudyFile, simulator: Simulator, stored: Results, goal: OptimizeSpec | None, seed: int
) -> TrainingData:
    """Probabilities are mostly 0 or 1 and model poorly, so only those that may be used are kept."""
    training = campaign_training(stored, None, None, _uses_fields(file), seed, file.reach)
    if file.trials or file.searches or file.paper:
        return training
    unused = set(simulator.probabilities) - set(goal.names if goal else ())
    kept = {name: unit for name, unit in training.dataset.responses.items() if name not in unused}
    return replace(training, dataset=replace(training.dataset, responses=kept))


def _stores_fields(campaign: Campaign) -> bool:
    """False for a folder begun without them, whose costly runs are not made again for fields that no response needs."""
    assert campaign.folder is not None
    store = Store(campaign.folder)
    return store.manifest() is None or store.field_layout(campaign.fingerprint) is not None


def _uses_fields(file: StudyFile) -> bool:
    return any(spec.model in USING_FIELDS for spec in (*file.trials, *(() if file.chosen else [file.surrogate])))
