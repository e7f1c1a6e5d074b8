"""A study's trials, searches and paper, as short tables for the terminal."""

from collections.abc import Iterator

import pandas as pd

from surrofem.report.findings import Findings
from surrofem.report.terminal import indented


def further_text(findings: Findings) -> Iterator[str]:
    if findings.solution is not None:
        yield findings.solution.verdict
    if findings.assessment is not None:
        yield from findings.assessment.sentences
    errors = {
        trial.name: trial.trained.model.scores["rmse"]
        for trial in findings.trials
        if trial.trained is not None and trial.trained.model.scores is not None
    }
    if errors:
        best = f"; the best is {findings.best_trial}" if findings.best_trial else ""
        yield f"Trials by cross-validated RMS error{best}:\n{indented(pd.DataFrame(errors).T)}"
    if rows := {one.name: one for one in findings.searches if one.optimum is not None}:
        table = pd.DataFrame(
            [(one.objective, one.solved_objective, "yes" if one.feasible else "no") for one in rows.values()],
            index=list(rows),
            columns=["predicted", "solved", "feasible"],
        )
        yield f"The objective that each search of a model found:\n{indented(table.dropna(axis=1, how='all'))}"
    skipped: dict[str, list[str]] = {}
    for name, why in ((one.name, one.skipped) for group in (findings.trials, findings.searches) for one in group):
        skipped.setdefault(why, []).append(name)
    yield from (f"Skipped {', '.join(names)}: {why}" for why, names in skipped.items() if why)
    yield from findings.notes
    if (paper := findings.paper) is not None and len(figures := paper.figures):
        labels = [f"{one.label} ({one.unit})" if one.unit else one.label for one in figures.itertuples()]
        table = figures[["published", "by_protocol", "honest"]].set_axis(labels)
        yield "Beside the paper (the report has the notes and assumptions):"
        yield indented(table.set_axis(["paper", "ours, its way", "ours, honest"], axis=1))
