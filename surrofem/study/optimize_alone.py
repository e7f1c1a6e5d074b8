"""The optimisation step without the line before it."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from surrofem.core.errors import InputError, blame
from surrofem.core.tables import write_table
from surrofem.optimize.spec import OptimizeSpec
from surrofem.report.findings import Findings
from surrofem.study.file.references import check_columns
from surrofem.study.job import Job, publish, report_files, together
from surrofem.study.models.anova import Analyses, suspect_values
from surrofem.study.models.training_data import TrainingData
from surrofem.study.models.trials import fit_models
from surrofem.study.models.validating import among_examples
from surrofem.study.runs import campaigns
from surrofem.study.runs.listing import ListingCampaign
from surrofem.study.runs.measured import study_runs, synthetic_label
from surrofem.study.runs.outdated import EVERY_OUTPUT, MODEL, PLAN, RESULTS, SEARCH_RUNS, Outdated
from surrofem.study.search.optimizing import on_model
from surrofem.study.search.reliable import reliable_optimum
from surrofem.surrogate.model import Surrogate, load_model


def optimize_alone(
    job: Job,
    campaign: ListingCampaign | None,
    folder: Path | None,
    goal: OptimizeSpec,
    keys: Mapping[str, Any],
    model: Surrogate | str | Path | None,
) -> Findings:
    """`keys` are those of `goal` that were given with the call. A study with `[data]` first fits its surrogate."""
    file, force, own, inputs = job.file, job.force, report_files(goal), [model, *job.tables]
    words = ["optimize"]
    words += [word for name in ("budget", "method") if keys.get(name) for word in (f"--{name}", str(keys[name]))]
    if isinstance(model, str | Path):
        words, model = [*words, "--model", str(model)], load_model(model)
    if campaign is None:
        if goal.budget is not None:
            raise InputError(f"{file.path}: a budget counts solver runs, and it has no [simulator].")
        with Outdated(folder, own, [MODEL, SEARCH_RUNS], force, None, inputs) as old:
            findings, model = _predicted_optimum(job, goal, model, words)
            if folder is not None and _is_copy(old.place / MODEL, model):
                old.restore([MODEL])
            return findings if folder is None else publish(findings, folder, force)

    # An earlier campaign of this solver stays the folder's, with its results.csv. Otherwise the search takes its place.
    earlier, simulator = campaign.current_manifest(), campaign.simulator
    beside = earlier is not None and "search" not in earlier
    table, others = SEARCH_RUNS if beside else RESULTS, [SEARCH_RUNS] if earlier else [PLAN, *EVERY_OUTPUT]
    with Outdated(folder, [*own, table], others, force, campaign, inputs):
        with campaign.listing(None if beside or folder is None else campaigns.provenance(file, job.seed)):
            found = reliable_optimum(file, campaign, goal, job.seed, model)
            runs = campaign.listed(found.search_table)
        begun = job.begin(words, file.space, simulator.responses, margins=simulator.margins, notes=simulator.notes)
        findings = together(begun, found, search_table=runs, reuse=tuple(campaign.reuse_notes()))
        if folder is None:
            return findings
        write_table(runs, folder / table, force)
        assert found.optimum is not None
        return publish(together(findings, **job.in_full(found.optimum.best, found.simulator)), folder, force)


def _predicted_optimum(
    job: Job, goal: OptimizeSpec, model: Surrogate | None, words: list[str]
) -> tuple[Findings, Surrogate]:
    file, seed, dataset, models = job.file, job.seed, None, None
    if model is None:
        dataset = study_runs(file, seed)
        with blame(file.path):
            check_columns(file, dataset.space, dataset.responses)
        space, label = file.space or dataset.space, synthetic_label(file)
        begun = job.begin(words, space, dataset.responses, notes=dataset.notes, synthetic=label)
        models = fit_models(file if file.chosen else replace(file, trials=()), TrainingData(dataset), seed, None, False)
        model = models.trained.model
    else:
        begun = job.begin(words, file.space or model.space, model.units)
        with suppress(InputError):  # a given model needs no table, and may not have learnt from this one
            given = study_runs(file, seed)
            if set(given.space) == set(model.space) and among_examples(model, given.table).any():
                dataset = given
    found = on_model(file, model, goal, begun.space, seed)
    outliers = () if dataset is None else suspect_values(file, dataset, goal, Analyses())
    return together(begun, models, found, outliers=outliers), model


def _is_copy(path: Path, model: Surrogate) -> bool:
    """Whether a model file predicts just as `model` does."""
    with suppress(InputError):
        saved = load_model(path)
        if (list(saved.space), saved.responses) == (list(model.space), model.responses):
            return np.allclose(saved.values(model.examples), model.values(model.examples), rtol=1e-9, atol=0)
    return False
