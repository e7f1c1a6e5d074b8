"""A study on one screen: the answer, the doubts about it, then the model's error. The report has the rest."""

from collections.abc import Iterator

import pandas as pd

from surrofem.core.wording import count, number, without_round_off
from surrofem.report.findings import Findings
from surrofem.report.fixture.terminal import short_verdict
from surrofem.report.terminal import flowed, indented, measure
from surrofem.report.text.answer import headline
from surrofem.report.text.doubts import doubts
from surrofem.report.text.models import printable_scores, speed_text
from surrofem.report.text.search import by_relevance, optimum_text

_MOST_ROWS = 8
_COLUMNS = {"rmse": "RMS error", "mean_only_rmse": "mean alone", "noise_sd": "noise floor", "r2": "R2"}


def study_text(findings: Findings) -> Iterator[str]:
    yield from _quality(findings) if findings.optimum is None else optimum_text(findings)
    if findings.solution is not None:
        yield short_verdict(findings.solution)
    yield from (f"- {doubt}" for doubt in doubts(findings))
    yield from _checks(findings)
    yield from _errors(findings)
    if findings.validation is not None:
        yield from speed_text(findings.validation)
    yield from _contents(findings)


def _checks(findings: Findings) -> Iterator[str]:
    """Those that a layout passes. The others are among the doubts."""
    if (assessment := findings.assessment) is not None and findings.succeeded:
        if assessment.within_tolerance:
            yield assessment.surface_sentence
        if assessment.mesh_error is not None and assessment.mesh_error.small:
            yield assessment.mesh_error.sentence


def _honest(findings: Findings) -> tuple[str, pd.DataFrame] | None:
    """The model and its test in words, with the scores: on fresh solver runs, or else cross-validated."""
    if (trained := findings.trained) is None:
        return None
    model = f"Model {trained.name}, from {count(len(trained.dataset.table), 'run')}"
    if (validation := findings.validation) is not None and len(validation.scores):
        solved = int((validation.points["status"] == "ok").sum())
        return f"{model}, against {count(solved, 'fresh solver run')}", printable_scores(validation)
    scores = trained.model.scores
    return None if scores is None else (f"{model}, cross-validated ({trained.protocol})", scores)


def _quality(findings: Findings) -> Iterator[str]:
    """The answer of a study without a goal."""
    if (honest := _honest(findings)) is None:
        yield headline(findings)
        return
    test, scores = honest
    good = int(((scores["rmse"] < scores["mean_only_rmse"]) | (scores["rmse"] == 0)).sum())
    if scores["mean_only_rmse"].notna().any():
        yield f"The surrogate beats the mean for {good} of {count(len(scores), 'response')}."
    else:
        yield "Too few runs test the surrogate to say whether it beats the mean."
    if len(scores) > _MOST_ROWS:
        test, scores = f"{test}; the worst {_MOST_ROWS}", scores.sort_values("r2").head(_MOST_ROWS)
    table = scores.reindex(columns=list(_COLUMNS))
    table["noise_sd"] = without_round_off(table["noise_sd"], table["mean_only_rmse"])
    table = table.dropna(axis=1, how="all").rename(columns=_COLUMNS)
    yield f"{test}:"
    yield indented(table.map(number, na_action="ignore"))


def _errors(findings: Findings) -> Iterator[str]:
    if findings.optimum is not None and (honest := _honest(findings)) is not None:
        test, scores = honest
        shares = {name: f" (R2 {number(r2, 3)})" for name, r2 in scores["r2"].dropna().items()}
        yield f"{test}, has RMS errors of"
        yield flowed(" ", [text + shares.get(name, "") for name, text in _rms(findings, scores).items()], 2)
    if (later := findings.confirmation) is not None and len(later.scores):
        errors = _rms(findings, printable_scores(later))
        yield flowed(f"RMS errors on {count(len(later.points), 'later run')}:", list(errors.values()), 1)


def _rms(findings: Findings, scores: pd.DataFrame) -> dict[str, str]:
    errors = scores["rmse"].dropna()
    names = by_relevance(findings, errors.index)
    return {name: f"{name} {measure(name, errors[name], findings.unit(name), 3)}" for name in names}


def _contents(findings: Findings) -> Iterator[str]:
    """What the study asked for that only the report shows."""
    parts = []
    if trials := sum(one.trained is not None for one in findings.trials):
        parts.append(count(trials, "trial") + f" (the best is {findings.best_trial})" * bool(findings.best_trial))
    if any(one.optimum is not None for one in findings.searches):
        parts.append("further searches")
    if findings.comparison is not None:
        parts.append("the methods compared")
    if findings.paper is not None and len(findings.paper.figures):
        parts.append("the paper's figures")
    if parts:
        yield f"Also in the report: {', '.join(parts)}."
