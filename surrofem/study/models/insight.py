"""What the runs and the models tell: the plan's diagnostics, the ANOVA, importances, surfaces and equations."""

import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import pandas as pd

from surrofem.campaign.campaign import Campaign
from surrofem.core.dataset import Dataset
from surrofem.core.errors import InputError, blame
from surrofem.doe.diagnostics import diagnose
from surrofem.doe.spec import CLASSICAL
from surrofem.report.findings import Findings
from surrofem.study.file.sections import SURROGATE, AnalysisSpec
from surrofem.study.file.study_file import StudyFile
from surrofem.study.models.trials import model_named
from surrofem.study.runs.plans import make_sheet, narrowing_facts, planned_space
from surrofem.study.search.evaluators import tested_space
from surrofem.surrogate.explain.explanation import MOST_FACTORS, Explanation, explain
from surrofem.surrogate.explain.surfaces import Surface, surface
from surrofem.surrogate.model import Surrogate

if TYPE_CHECKING:
    from surrofem.study.study import Study

MOST_UNASKED_FACTORS, MOST_UNASKED_ROWS = 20, 20_000  # for an ANOVA without an [analysis] section
MOST_SURFACES = 8


def campaign_diagnostics(study: "Study", campaign: Campaign, results: pd.DataFrame, seed: int) -> dict[str, Any]:
    design = study.file.design
    if design.kind in CLASSICAL:  # quick to make again, and it knows its alpha and generators
        return make_sheet(study, design, seed, campaign).diagnose()
    space = planned_space(study, design, seed, campaign)
    found = diagnose(results[list(space)], space, design, constraints=study.file.constraints)
    return found | {"notes": []} | narrowing_facts(study, design, space)


def table_diagnostics(file: StudyFile, dataset: Dataset) -> dict[str, Any]:
    """Those of the runs as they were made. `[design]` may say which kind of plan and model they were meant for."""
    with blame(file.path):
        found = diagnose(dataset.table[list(dataset.space)], dataset.space, file.design, constraints=file.constraints)
    return found | {"notes": []} | ({} if "kind" in file.design.model_fields_set else {"kind": "table"})


def with_analyses(file: StudyFile, dataset: Dataset, findings: Findings) -> Findings:
    """An ANOVA that was not asked for, and that the runs cannot give, leaves a note and stops nothing."""
    small = len(dataset.space) <= MOST_UNASKED_FACTORS and len(dataset.table) <= MOST_UNASKED_ROWS
    if file.analysis is None and not (small and (file.data is not None or file.design.kind in CLASSICAL)):
        return findings
    from surrofem.surrogate.analysis.regression import Means
    from surrofem.surrogate.analysis.result import Analysis

    spec, analyses, notes = file.analysis or AnalysisSpec(), [], []
    for name in dataset.responses if spec.responses is None else spec.responses:
        try:
            means = Means(spec.error_sd[name], spec.observations) if spec.observations else None
            analyses.append(Analysis(dataset, name, spec.model, means))
        except InputError as error:
            if file.analysis is not None:
                raise InputError(f"{file.path}: analysis: {error}") from None
            notes.append(f"There is no analysis of {name}: {error}")
    return replace(findings, analyses=tuple(analyses), notes=(*findings.notes, *notes))


def with_outliers(file: StudyFile, dataset: Dataset, findings: Findings) -> Findings:
    """Name the suspect values among the runs of the model that led to the optimum."""
    goal, analyses = findings.goal, findings.analyses
    if goal is None or findings.route == "direct":
        return findings
    used = [name for name in dataset.responses if name in goal.names]
    if file.data is not None:  # `optimize` makes no analyses, and `[analysis]` may leave a response out
        for asked in (file, replace(file, analysis=None)):
            if not set(used) <= {one.response for one in analyses}:
                with suppress(InputError):
                    analyses += with_analyses(asked, dataset, findings).analyses
    named = {}
    for name, analysis in {one.response: one for one in reversed(analyses) if one.response in used}.items():
        for row, line in analysis.outliers.iterrows():
            named[name, str(row)] = f"{name} is {line.observed:g} in row {row}, where the ANOVA has {line.fitted:.4g}."
    for note in dataset.notes:  # values far out of range, which a model with few runs to spare may follow
        if (far := re.match(r"(.+) is \S+ in (.+?), far from [^;]+", note)) and far[1] in (*used, *dataset.space):
            named.setdefault((far[1], far[2].split()[-1]), f"{far[0]}.")
    return replace(findings, outliers=tuple(named.values()))


def with_imports(file: StudyFile, findings: Findings, seed: int) -> Findings:
    """Add the published networks, with their explanations and equations."""
    if not file.imports:
        return findings
    from surrofem.surrogate.equations import equation
    from surrofem.surrogate.networks.importing import import_network

    imports = {one.name: import_network(file.path.parent / one.network) for one in file.imports}
    explanations = {
        one.name: explain(imports[one.name], methods, None, seed, lenient=True)
        for one in file.imports
        if (methods := file.explain.methods if one.methods is None else one.methods)
    }
    equations = {name: equation(model) for name, model in imports.items()}
    return replace(findings, imports=imports, explanations=explanations, equations=equations)


def with_explanations(file: StudyFile, findings: Findings, seed: int) -> Findings:
    """Explain each model over the ranges that it learnt from."""
    spec, explanations = file.explain, {}
    surfaces: tuple[Surface, ...] = ()
    usual = "methods" not in spec.model_fields_set
    for name, trained in dict(model_named(findings, one) for one in (SURROGATE, *spec.trials)).items():
        if trained is None or not spec.methods or (usual and len(findings.space) > MOST_FACTORS):
            continue
        model = replace(trained.model, space=tested_space(trained.model, trained.model.space))
        with blame(f"{file.path}: explain"):
            found = explain(model, spec.methods, trained.dataset.table, seed, row=spec.row, lenient=True, quick=usual)
        explanations[name] = found
        if name == SURROGATE and spec.surfaces:
            surfaces = tuple(_surfaces(model, found))
    equations, notes = _equations(findings, spec.equations)
    return replace(
        findings,
        explanations=explanations | dict(findings.explanations),
        explained_row=spec.row,
        surfaces=surfaces,
        equations=equations | dict(findings.equations),
        notes=(*findings.notes, *notes),
    )


def _surfaces(model: Surrogate, found: Explanation) -> Iterator[Surface]:
    """Each response that varies, over the two factors that matter most to it."""
    table = found.importance
    measures = list(table["measure"].unique())
    table = table[table["measure"].isin(["sobol-total"] if "sobol-total" in measures else measures[:1])]
    table = table[table["factor"].isin([name for name, factor in model.space.items() if factor.count != 1])]
    for response in model.responses[:MOST_SURFACES]:
        sizes = table[table["response"] == response].set_index("factor")["importance"].astype(float).abs()
        if len(sizes) > 1 and sizes.max() > 0:
            yield surface(model, response, list(sizes.nlargest(2).index))


def _equations(findings: Findings, references: tuple[str, ...]) -> tuple[dict[str, str], list[str]]:
    equations, notes = dict[str, str](), []
    for name, trained in (model_named(findings, one) for one in references):
        from surrofem.surrogate.equations import equation

        try:
            equations |= {} if trained is None else {name: equation(trained.model)}
        except InputError:
            notes.append(f"'{name}' has no equation: only polynomials and networks have one.")
    return equations, notes
