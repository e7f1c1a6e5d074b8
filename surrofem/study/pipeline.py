"""The whole line: plan, campaign, surrogate, validation, optimum, report. Measured runs enter it at the surrogate."""

import copy
import json
import shlex
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from surrofem.campaign.campaign import Campaign
from surrofem.campaign.results import Results
from surrofem.campaign.runs import OK
from surrofem.core.errors import InputError, SurrofemError, blame
from surrofem.core.factors import Space
from surrofem.core.files import output
from surrofem.core.tables import write_table
from surrofem.doe.spec import SPREAD
from surrofem.fem.spec.fixture import FixtureSpec
from surrofem.optimize.spec import OptimizeSpec
from surrofem.report.findings import Findings
from surrofem.study.file.references import check_columns
from surrofem.study.file.study_file import StudyFile
from surrofem.study.models.fitting import USING_FIELDS
from surrofem.study.models.insight import (
    campaign_diagnostics,
    table_diagnostics,
    with_analyses,
    with_explanations,
    with_imports,
    with_outliers,
)
from surrofem.study.models.training_data import Material, campaign_material, field_runs, most_field_runs
from surrofem.study.models.trials import with_models
from surrofem.study.models.validating import OWN_SOLVER_RUNS, against_solver, against_table, among_examples, margins_in
from surrofem.study.paper import Sources, check_figures, with_paper
from surrofem.study.runs import campaigns
from surrofem.study.runs.measured import Published, later_runs, synthetic_label
from surrofem.study.runs.outdated import (
    EVERY_OUTPUT,
    MODEL,
    PLAN,
    REPORTS,
    RESULTS,
    SEARCH_OUTPUTS,
    SEARCH_RUNS,
    Outdated,
)
from surrofem.study.runs.plans import planned_space
from surrofem.study.search.listing import ListingCampaign
from surrofem.study.search.optimizing import check_goal, on_model, with_solver
from surrofem.study.search.searches import check_searches, with_searches
from surrofem.study.study import Study
from surrofem.study.summary import summarize
from surrofem.surrogate.model import Surrogate, load_model
from surrofem.surrogate.own_model import setting_keys
from surrofem.surrogate.validation import validate


def run_line(study: Study, campaign: ListingCampaign, seed: int, force: bool, workers: int | None = None) -> Findings:
    """Do the stages that the study describes, and leave their outputs in the campaign's folder."""
    goal = _checked_goal(study)
    own = (PLAN, RESULTS, MODEL, *REPORTS, *(SEARCH_OUTPUTS if goal else ()))
    assert campaign.folder is not None
    with Outdated(campaign.folder, own, EVERY_OUTPUT, force, campaign):
        findings = _solved_line(study, campaign, campaign.folder, goal, seed, force, workers)
        return _publish(replace(findings, reuse=tuple(campaign.reuse_notes())), campaign.folder, force)


def _solved_line(
    study: Study,
    campaign: ListingCampaign,
    folder: Path,
    goal: OptimizeSpec | None,
    seed: int,
    force: bool,
    workers: int | None,
) -> Findings:
    file, progress = study.file, campaign.progress
    findings = _begin(study, study.space, study.simulator.responses, seed)
    findings = replace(findings, notes=(*study.mesh_notes, *findings.notes))

    stored = _simulate(study, campaign, seed, force)
    results = stored.table()
    write_table(results[list(study.space)], folder / PLAN, force)
    if not (results["status"] == "ok").any():
        raise SurrofemError(f"no run of the plan could be solved; the commonest reason: {results['reason'].mode()[0]}.")
    dataset = campaign_material(stored, None, None, False, seed, study.reach).dataset
    findings = replace(findings, results=results, plan=campaign_diagnostics(study, campaign, results, seed))
    findings = _analysed(file, Sources(findings, dataset, goal))

    usual = OWN_SOLVER_RUNS if isinstance(file.simulator, FixtureSpec) else max(8, len(results) // 4)
    runs = usual if file.surrogate.validation_runs is None else file.surrogate.validation_runs
    material = (
        campaign_material(stored, None, None, True, seed, study.reach) if _uses_fields(file) else Material(dataset)
    )
    material = _without_unused_chances(file, goal, material)
    findings = with_models(file, material, findings, seed, workers, progress, not runs or not material.fields)
    del material
    model = _surrogate(findings)
    model.save(folder / MODEL, force)
    planned = copy.copy(study)  # the model answers for the ranges of its plan
    planned.space = planned_space(study, file.design, seed, campaign)
    validation = against_solver(planned, campaign, model, (), runs, seed, results) if runs else None
    fresh = None if validation is None else validation.points.reindex(columns=results.columns).assign(reason="")
    findings = replace(_trials_against(fresh, findings), validation=validation)

    if goal is not None:
        known = pd.concat([results, fresh], ignore_index=True)
        with campaign.listing(None):
            findings = with_solver(study, campaign, goal, findings, seed, known=known)
            searched = campaign.listed(findings.search_table)
        searched = searched[~setting_keys(searched, study.space).isin(setting_keys(known, study.space))]
        findings = with_outliers(file, dataset, _with_solution(study, replace(findings, search_table=searched)))
    findings = with_explanations(file, with_searches(study, campaign, findings, seed, progress), seed)
    return with_paper(file, Sources(findings, dataset, goal))


def run_measured(study: Study, folder: Path, seed: int, force: bool, workers: int | None, progress: bool) -> Findings:
    """The line of a study with `[data]`."""
    file, goal, dataset = study.file, _checked_goal(study), study.dataset(seed)
    assert file.data is not None
    later = None if file.data.confirmation is None else later_runs(file.path.parent / file.data.confirmation, dataset)
    own = (MODEL, *REPORTS, *(SEARCH_OUTPUTS if goal else ()))
    with Outdated(folder, own, (*SEARCH_OUTPUTS, SEARCH_RUNS), force, None, _tables(file)):
        findings = _begin(study, study.space or dataset.space, dataset.responses, seed)
        findings = _analysed(file, Sources(replace(findings, plan=table_diagnostics(file, dataset)), dataset, goal))

        findings = with_models(file, Material(dataset), findings, seed, workers, progress)
        model = _surrogate(findings)
        model.save(folder / MODEL, force)
        if later is not None:
            findings = _with_confirmation(findings, *later)
        if goal is not None:
            findings = with_outliers(file, dataset, on_model(study, model, goal, findings, seed))
        findings = with_explanations(file, with_searches(study, None, findings, seed, progress), seed)
        return _publish(with_paper(file, Sources(findings, dataset, goal)), folder, force)


def optimize_alone(
    study: Study,
    campaign: ListingCampaign | None,
    folder: Path | None,
    keys: dict[str, Any],
    model: Surrogate | str | Path | None,
    seed: int,
    force: bool,
) -> Findings:
    """The optimisation step without the line before it. A study with `[data]` first fits its surrogate."""
    goal, inputs = study.goal(**keys), [model, *_tables(study.file)]
    words = [word for name in ("budget", "method") if keys.get(name) for word in (f"--{name}", str(keys[name]))]
    if isinstance(model, str | Path):
        words, model = [*words, "--model", str(model)], load_model(model)
    command = shlex.join(["surrofem", "optimize", study.reference, *words, "--seed", str(seed)])
    own, title = [*REPORTS, *SEARCH_OUTPUTS], study.file.title or study.name
    if campaign is None:
        if goal.budget is not None:
            raise InputError(f"{study.file.path}: a budget counts solver runs, and it has no [simulator].")
        with Outdated(folder, own, [MODEL, SEARCH_RUNS], force, None, inputs) as old:
            findings, model = _predicted_optimum(study, goal, model, title, command, seed)
            if folder is not None and _is_copy(old.place / MODEL, model):
                old.restore([MODEL])
            return findings if folder is None else _publish(findings, folder, force)

    # An earlier campaign of this solver stays the folder's, with its results.csv. Otherwise the search takes its place.
    earlier = campaign.current_manifest()
    beside = earlier is not None and "search" not in earlier
    table, others = SEARCH_RUNS if beside else RESULTS, [SEARCH_RUNS] if earlier else [PLAN, *EVERY_OUTPUT]
    with Outdated(folder, [*own, table], others, force, campaign, inputs):
        findings = Findings(title, study.space, study.simulator.responses, command, notes=study.mesh_notes)
        with campaign.listing(None if beside or folder is None else campaigns.provenance(study, seed)):
            findings = with_solver(study, campaign, goal, findings, seed, model)
            runs = campaign.listed(findings.search_table)
        findings = replace(findings, search_table=runs, reuse=tuple(campaign.reuse_notes()))
        if folder is None:
            return findings
        write_table(runs, folder / table, force)
        return _publish(_with_solution(study, findings), folder, force)


def _predicted_optimum(
    study: Study, goal: OptimizeSpec, model: Surrogate | None, title: str, command: str, seed: int
) -> tuple[Findings, Surrogate]:
    file, dataset = study.file, None
    if model is None:
        dataset = study.dataset(seed)
        with blame(file.path):
            check_columns(file, dataset.space, dataset.responses)
        findings = Findings(title, study.space or dataset.space, dataset.responses, command, notes=dataset.notes)
        file = file if file.chosen else replace(file, trials=())
        findings = with_models(file, Material(dataset), findings, seed, None, False)
        findings, model = replace(findings, synthetic=synthetic_label(file)), _surrogate(findings)
    else:
        findings = Findings(title, study.space or model.space, model.units, command)
        with suppress(InputError):  # a given model needs no table, and may not have learnt from this one
            given = study.dataset(seed)
            if set(given.space) == set(model.space) and among_examples(model, given.table).any():
                dataset = given
    findings = on_model(study, model, goal, findings, seed)
    return findings if dataset is None else with_outliers(file, dataset, findings), model


def _is_copy(path: Path, model: Surrogate) -> bool:
    """Whether a model file predicts just as `model` does."""
    with suppress(InputError):
        saved = load_model(path)
        if (list(saved.space), saved.responses) == (list(model.space), model.responses):
            return np.allclose(saved.values(model.examples), model.values(model.examples), rtol=1e-9, atol=0)
    return False


def _tables(file: StudyFile) -> list[Path]:
    """The files that `[data]` reads, which may be outputs of an earlier command."""
    return [file.path.parent / name for name in (file.data.table, file.data.confirmation) if name] if file.data else []


def _checked_goal(study: Study) -> OptimizeSpec | None:
    """The study's goal, if it has one. What would stop the line at its end shows here, before any work."""
    goal = None if study.file.optimize is None else study.goal()
    if goal is not None and study.space:
        check_goal(study, goal)
    return goal


def _simulate(study: Study, campaign: Campaign, seed: int, force: bool) -> Results:
    """Finish the plan, storing the fields that the surrogate will learn from, and no others."""
    file = study.file
    request = campaigns.Request(file.design, seed=seed, force=force)
    layout = study.simulator.field_layout()
    if layout is None or not layout.reductions or not _uses_fields(file):
        return campaigns.finish_plan(study, campaign, request)
    values = 2 * sum(mask.size + 64 for mask in layout.masks.values())  # in one run of a fixture, at most
    sized = file.design.kind in SPREAD and not file.design.until_holding
    # An outside solver's runs are too dear to make twice; ours are solved again for the fields that fit.
    if not isinstance(file.simulator, FixtureSpec) or (sized and file.design.spread_runs <= most_field_runs(values)):
        return campaigns.finish_plan(study, campaign, replace(request, fields=True))
    stored = campaigns.finish_plan(study, campaign, request)
    ok = np.flatnonzero(stored.runs.status(stored.places) == OK)
    rows = field_runs(ok, len(ok), values, seed)
    if not len(rows):
        return stored
    campaign.evaluate(stored.table().iloc[rows][list(study.space)], fields=True)
    return Results.open(stored.store.folder)


def _without_unused_chances(file: StudyFile, goal: OptimizeSpec | None, material: Material) -> Material:
    """A fixture's probabilities are mostly 0 or 1 and model poorly, so only those that may be used are kept."""
    if not isinstance(file.simulator, FixtureSpec) or file.trials or file.searches or file.paper:
        return material
    unused = set(file.simulator.chances) - set(goal.names if goal else ())
    kept = {name: unit for name, unit in material.dataset.responses.items() if name not in unused}
    return replace(material, dataset=replace(material.dataset, responses=kept))


def _uses_fields(file: StudyFile) -> bool:
    return any(spec.model in USING_FIELDS for spec in (*file.trials, *(() if file.chosen else [file.surrogate])))


def _begin(study: Study, space: Space, units: Mapping[str, str], seed: int) -> Findings:
    """What is known before any run is made or any model fitted."""
    with blame(study.file.path):
        check_searches(study, space)
    command = shlex.join(["surrofem", "run", study.reference, "--seed", str(seed)])
    findings = Findings(study.file.title or study.name, space, units, command, synthetic=synthetic_label(study.file))
    return with_imports(study.file, findings, seed)


def _analysed(file: StudyFile, sources: Sources) -> Findings:
    """Add the ANOVA, and check every name that had to wait for the runs."""
    dataset = sources.dataset
    with blame(file.path):
        check_columns(file, dataset.space, dataset.responses)
    findings = with_analyses(file, dataset, replace(sources.findings, units=dataset.responses))
    check_figures(file, sources._replace(findings=findings))
    return findings


def _surrogate(findings: Findings) -> Surrogate:
    assert findings.trained is not None
    return findings.trained.model


def _trials_against(runs: pd.DataFrame | None, findings: Findings) -> Findings:
    if runs is None:
        return findings
    trials = (
        one
        if one.trained is None
        else replace(one, validation=validate(one.trained.model, runs, len(findings.space), margins_in(runs)))
        for one in findings.trials
    )
    return replace(findings, trials=tuple(trials))


def _with_confirmation(findings: Findings, runs: pd.DataFrame, published: pd.DataFrame) -> Findings:
    return replace(
        _trials_against(runs, findings),
        confirmation=against_table(_surrogate(findings), runs, (), later=True),
        published_confirmation=None if published.empty else validate(Published(published), runs),
    )


def _with_solution(study: Study, findings: Findings) -> Findings:
    if not isinstance(study.file.simulator, FixtureSpec) or (optimum := findings.optimum) is None:
        return findings
    solution = study.solve({name: optimum.best[name] for name in study.space})
    return replace(findings, solution=solution, assessment=None if solution.reason else study.assess(solution))


def _publish(findings: Findings, folder: Path, force: bool) -> Findings:
    from surrofem.report.page.writing import write_report

    _write_results(findings, folder, force)
    write_report(findings, folder / "report.html", force)
    return findings


def _write_results(findings: Findings, folder: Path, force: bool) -> None:
    """`summary.json` and the search's tables and figures."""
    from surrofem.report.search_figures import search_figures
    from surrofem.report.style import save_figure

    with output(folder / "summary.json", force) as scratch:
        scratch.write_text(json.dumps(summarize(findings), indent=2) + "\n", encoding="utf-8")
    compared = None if findings.comparison is None else findings.comparison.summary
    tables = {"best.csv": findings.alternatives, "front.csv": findings.front, "comparison.csv": compared}
    figures = search_figures(findings)
    for path in (folder / name for name in SEARCH_OUTPUTS):
        if (table := tables.get(path.name)) is not None and len(table):
            write_table(table, path, force)
        elif path.suffix == ".png" and path.stem in figures:
            save_figure(figures[path.stem], path, force)
