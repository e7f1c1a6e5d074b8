"""The whole line: plan, campaign, surrogate, validation, optimum, report. Measured runs enter it at the surrogate."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import pandas as pd

from surrofem.core.errors import SurrofemError, blame
from surrofem.core.factors import Space
from surrofem.core.tables import write_table
from surrofem.optimize.spec import OptimizeSpec
from surrofem.report.findings import Findings
from surrofem.study.file.references import check_columns
from surrofem.study.file.study_file import StudyFile
from surrofem.study.job import Job, publish, report_files, together
from surrofem.study.models.anova import Analyses, analyze_runs, suspect_values
from surrofem.study.models.campaign_data import simulate_for_models, training_data
from surrofem.study.models.explaining import Explained, explain_imports, explain_models
from surrofem.study.models.training_data import TrainingData, campaign_training
from surrofem.study.models.trials import Models, fit_models
from surrofem.study.models.validating import against_solver, against_table, repeatable_runs
from surrofem.study.models.whole_fields import with_fields
from surrofem.study.paper import Sources, check_figures, compare_paper
from surrofem.study.runs.diagnostics import campaign_diagnostics, table_diagnostics
from surrofem.study.runs.listing import ListingCampaign
from surrofem.study.runs.measured import Published, later_runs, study_runs, synthetic_label
from surrofem.study.runs.outdated import EVERY_OUTPUT, MODEL, PLAN, RESULTS, SEARCH_OUTPUTS, SEARCH_RUNS, Outdated
from surrofem.study.runs.plans import planned_space
from surrofem.study.search.optimizing import check_goal, on_model
from surrofem.study.search.reliable import reliable_optimum
from surrofem.study.search.searches import check_searches, further_searches
from surrofem.surrogate.own_model import setting_keys
from surrofem.surrogate.validation import validate


def run_line(job: Job, campaign: ListingCampaign) -> Findings:
    """Do the stages that the study describes, and leave their outputs in the campaign's folder."""
    goal = _checked_goal(job.file)
    own = (PLAN, RESULTS, MODEL, *report_files(goal))
    assert campaign.folder is not None
    with Outdated(campaign.folder, own, EVERY_OUTPUT, job.force, campaign):
        return publish(_solved_line(job, campaign, campaign.folder, goal), campaign.folder, job.force)


def _solved_line(job: Job, campaign: ListingCampaign, folder: Path, goal: OptimizeSpec | None) -> Findings:
    file, seed, simulator = job.file, job.seed, campaign.simulator
    imported = _imported(file, file.space, seed)
    runs = file.surrogate.validation_runs
    if simulator.cost.repeatable:
        runs = repeatable_runs(simulator.cost) if runs is None else runs
        campaign.expect(runs)
    stored = simulate_for_models(file, campaign, seed, job.force)
    results = stored.table()
    write_table(results[list(file.space)], folder / PLAN, job.force)
    if not (results["status"] == "ok").any():
        raise SurrofemError(f"no run of the plan could be solved; the commonest reason: {results['reason'].mode()[0]}.")
    dataset = campaign_training(stored, None, None, False, seed, file.reach).dataset
    plan = campaign_diagnostics(file, campaign, results, seed)
    about = {"results": results, "plan": plan, "margins": simulator.margins, "notes": simulator.notes}
    begun = job.begin(["run"], file.space, dataset.responses, **about)
    analyses = _analysed(file, Sources(begun, dataset, goal), imported)

    runs = max(8, len(results) // 4) if runs is None else runs
    training = training_data(file, simulator, stored, goal, seed)
    models = fit_models(file, training, seed, job.workers, job.progress, not runs or not training.fields)
    del training
    models = replace(models, trained=replace(models.trained, model=with_fields(models.trained.model, stored, seed)))
    model = models.trained.model
    model.save(folder / MODEL, job.force)
    planned = planned_space(file, file.design, seed, campaign)  # the model answers for the ranges of its plan
    validation = against_solver(file, campaign, model, (), runs, seed, results, planned, again=False) if runs else None
    fresh = None if validation is None else validation.points.reindex(columns=results.columns).assign(reason="")
    models = models if fresh is None else _trials_against(fresh, models, file.space)

    found, more = None, dict[str, Any](validation=validation)
    if goal is not None:
        known = pd.concat([results, fresh], ignore_index=True)
        with campaign.listing(None):
            found = reliable_optimum(file, campaign, goal, seed, trained=model, known=known)
            searched = campaign.listed(found.search_table)
        more["search_table"] = searched[~setting_keys(searched, file.space).isin(setting_keys(known, file.space))]
        assert found.optimum is not None
        more |= job.in_full(found.optimum.best, found.simulator)
        more["outliers"] = () if found.route == "direct" else suspect_values(file, dataset, goal, analyses)
    more["searches"] = further_searches(file, campaign, models, file.space, seed, job.progress)
    findings = together(begun, analyses, models, found, explain_models(file, models, imported, seed), **more)
    paper = compare_paper(file, Sources(findings, dataset, goal))
    said = findings.trained.model.notes if findings.trained else ()
    return replace(findings, paper=paper, reuse=tuple(note for note in campaign.reuse_notes() if note not in said))


def run_measured(job: Job, folder: Path) -> Findings:
    """The line of a study with `[data]`."""
    file, seed = job.file, job.seed
    goal, dataset = _checked_goal(file), study_runs(file, seed)
    assert file.data is not None
    later = None if file.data.confirmation is None else later_runs(file.path.parent / file.data.confirmation, dataset)
    own, space = (MODEL, *report_files(goal)), file.space or dataset.space
    with Outdated(folder, own, (*SEARCH_OUTPUTS, SEARCH_RUNS), job.force, None, job.tables):
        imported, plan = _imported(file, space, seed), table_diagnostics(file, dataset)
        begun = job.begin(["run"], space, dataset.responses, plan=plan, synthetic=synthetic_label(file))
        analyses = _analysed(file, Sources(begun, dataset, goal), imported)

        models = fit_models(file, TrainingData(dataset), seed, job.workers, job.progress)
        model = models.trained.model
        model.save(folder / MODEL, job.force)
        found, more = None, dict[str, Any]()
        if later is not None:
            runs, published = later
            models = _trials_against(runs, models, space)
            more["confirmation"] = against_table(model, runs, (), later=True)
            more["published_confirmation"] = None if published.empty else validate(Published(published), runs)
        if goal is not None:
            found = on_model(file, model, goal, space, seed)
            more["outliers"] = suspect_values(file, dataset, goal, analyses)
        more["searches"] = further_searches(file, None, models, space, seed, job.progress)
        findings = together(begun, analyses, models, found, explain_models(file, models, imported, seed), **more)
        paper = compare_paper(file, Sources(findings, dataset, goal))
        return publish(replace(findings, paper=paper), folder, job.force)


def _checked_goal(file: StudyFile) -> OptimizeSpec | None:
    """The study's goal, if it has one. What would stop the line at its end shows here, before any work."""
    with blame(file.path):
        goal = None if file.optimize is None else file.goal({})
    if goal is not None and file.space:
        check_goal(file, goal)
    return goal


def _imported(file: StudyFile, space: Space, seed: int) -> Explained:
    """The published networks, once the further searches are checked. Neither needs a run."""
    with blame(file.path):
        check_searches(file, space)
    return explain_imports(file, seed)


def _analysed(file: StudyFile, sources: Sources, imported: Explained) -> Analyses:
    """The ANOVA, with a check of every name that had to wait for the runs."""
    with blame(file.path):
        check_columns(file, sources.dataset.space, sources.dataset.responses)
    analyses = analyze_runs(file, sources.dataset)
    check_figures(file, sources._replace(findings=together(sources.findings, imported, analyses)))
    return analyses


def _trials_against(runs: pd.DataFrame, models: Models, space: Space) -> Models:
    margins = [name for name in models.trained.model.margins if name in runs]
    trials = (
        one if one.trained is None else replace(one, validation=validate(one.trained.model, runs, len(space), margins))
        for one in models.trials
    )
    return replace(models, trials=tuple(trials))
