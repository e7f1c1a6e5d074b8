"""A paper's figures beside ours: by the paper's protocol, and by honest validation."""

from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from surrofem.core.dataset import Dataset
from surrofem.core.errors import InputError, blame
from surrofem.optimize.spec import OptimizeSpec
from surrofem.report.findings import Findings, Paper
from surrofem.study.file.references import among, figures
from surrofem.study.file.sections import BEST, OPTIMUM, SURROGATE, FigureSpec
from surrofem.study.file.study_file import StudyFile
from surrofem.study.models.trials import model_named
from surrofem.surrogate.validation import validate

COLUMNS = ["label", "unit", "published", "by_protocol", "honest", "note"]


class Ours(NamedTuple):
    by_protocol: float = np.nan
    honest: float = np.nan
    note: str = ""


class Sources(NamedTuple):
    findings: Findings
    dataset: Dataset
    goal: OptimizeSpec | None


def check_figures(file: StudyFile, sources: Sources) -> None:
    """Look up the figures that need no fitted model, so that a mistake in one shows before the long work."""
    for where, figure in figures(file):
        if figure.kind in ("term", "plan", "row") or figure.trial in sources.findings.imports:
            with blame(file.path):
                _LOOKUPS[figure.kind](figure, sources, where)


def compare_paper(file: StudyFile, sources: Sources) -> Paper | None:
    if (spec := file.paper) is None:
        return None
    rows = []
    for where, figure in figures(file):
        with blame(file.path):
            ours = _LOOKUPS[figure.kind](figure, sources, where)
        values = figure.published, figure.scale * ours.by_protocol, figure.scale * ours.honest
        rows.append((figure.label, figure.unit, *values, f"{figure.note} {ours.note}".strip()))
    table = pd.DataFrame(rows, columns=COLUMNS).astype(dict.fromkeys(COLUMNS[2:5], float))
    return Paper(spec.citation, spec.doi, spec.notes, table)


def _score(figure: FigureSpec, sources: Sources, where: str) -> Ours:
    findings = sources.findings
    name, trained = model_named(findings, figure.trial)
    if trained is None:
        return Ours(note=f"The trial {name} was skipped.")
    tables = [trained.paper_scores, trained.model.scores]
    if figure.on == "training":
        tables[0] = validate(trained.model, trained.dataset.table, len(trained.model.space)).scores
    if figure.on == "confirmation":
        own = {SURROGATE: findings.confirmation} | {trial.name: trial.validation for trial in findings.trials}
        tables = [None if one is None else one.scores for one in (findings.published_confirmation, own[name])]
    elif tables[1] is None and findings.validation is not None:
        tables[1] = findings.validation.scores
    first, second = (
        np.nan if table is None else float(table[figure.metric].get(figure.response, np.nan)) for table in tables
    )
    return Ours(first, second, f"Ours is {name}." if figure.trial == BEST else "")


def _search(figure: FigureSpec, sources: Sources, where: str) -> Ours:
    findings, key = sources.findings, figure.value or "objective"
    said: Mapping[str, Any] | None
    solved: Mapping[str, Any] | None
    if figure.search == OPTIMUM:
        optimum, extrapolated = findings.optimum, findings.extrapolated
        assert optimum is not None
        solved, feasible = optimum.best if findings.confirmed else None, optimum.feasible
        said = {**optimum.best, **(findings.predicted or {})} if findings.route != "direct" else None
    else:
        found = next(one for one in findings.searches if one.name == figure.search)
        if (optimum := found.optimum) is None:
            return Ours(note=f"The search was skipped: {found.skipped}")
        said, solved, feasible, extrapolated = optimum.best, found.solved, found.feasible, found.extrapolated
    if key == "evaluations":
        return Ours(optimum.evaluations)

    def value(row: Mapping[str, Any] | None) -> float:
        assert sources.goal is not None
        if row is None or row.get("status", "ok") != "ok":
            return np.nan
        number = sources.goal.objective(row) if key == "objective" else row.get(key, np.nan)
        return np.nan if isinstance(number, str) else float(number)

    notes = [] if feasible else ["This point is not feasible."]
    notes += ["The model extrapolates there."] if extrapolated and solved is None else []
    notes += [f"Ours is {level}." for level in [optimum.best.get(key)] if isinstance(level, str)]
    return Ours(value(said), value(solved), " ".join(notes))


def _term(figure: FigureSpec, sources: Sources, where: str) -> Ours:
    tables = {one.response: one.anova for one in sources.findings.analyses}
    among(figure.response or "", tables, f"{where}.response", "analysis of")
    table = tables[figure.response or ""]
    among(figure.term or "", list(table.index), f"{where}.term", "term")
    return Ours(float(table.loc[figure.term, figure.value or "F"]))


def _importance(figure: FigureSpec, sources: Sources, where: str) -> Ours:
    name = model_named(sources.findings, figure.trial)[0]
    if (found := sources.findings.explanations.get(name)) is None:
        return Ours(note=f"The trial {name} was skipped.")
    if figure.importance in found.skipped:
        return Ours(note=f"This does not apply: {found.skipped[figure.importance or '']}")
    table = found.importance[found.importance["measure"] == figure.importance]
    for key in ("response", "factor"):
        among(getattr(figure, key), list(table[key].unique()), f"{where}.{key}", key)
        table = table[table[key] == getattr(figure, key)]
    return Ours(float(table["importance"].iloc[0]))


def _diagnostic(figure: FigureSpec, sources: Sources, where: str) -> Ours:
    plan = dict(sources.findings.plan or {})
    plan["narrowed"] = {name: {"low": low, "high": high} for name, (low, high) in plan.get("narrowed", {}).items()}
    flat = pd.json_normalize(plan).to_dict("records")[0]
    known = {key: value for key, value in flat.items() if value is None or isinstance(value, int | float)}
    among(figure.plan or "", known, f"{where}.plan", "diagnostic")
    return Ours(np.nan if (number := known[figure.plan]) is None else float(number))


def _row(figure: FigureSpec, sources: Sources, where: str) -> Ours:
    table = sources.dataset.table if sources.findings.results is None else sources.findings.results
    assert sources.goal is not None and figure.row is not None
    if figure.row > len(table):
        raise InputError(f"{where}.row: there are only {len(table):,} runs.")
    return Ours(float(sources.goal.objective(table.iloc[[figure.row - 1]])[0]))


_LOOKUPS: dict[str | None, Callable[[FigureSpec, Sources, str], Ours]] = {
    "metric": _score,
    "search": _search,
    "term": _term,
    "importance": _importance,
    "plan": _diagnostic,
    "row": _row,
    None: lambda *_: Ours(),
}
