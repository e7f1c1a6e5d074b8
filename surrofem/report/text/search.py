"""What a search found, for the terminal."""

import math
from collections.abc import Iterable, Iterator

import pandas as pd

from surrofem.core.wording import count, number, percent, some
from surrofem.report.findings import Findings
from surrofem.report.terminal import MOST_NAMED, flowed, measure

_MOST_RESPONSES, _FACTOR_LINES = 5, 3
_ROUTES = {
    "direct": "direct search",
    "adaptive": "adaptive search",
    "confirmed": "search of the model, then the solver",
}


def optimum_text(findings: Findings) -> Iterator[str]:
    """The best point beside its prediction or interval, the requirements that it misses, and the baseline."""
    optimum, goal = findings.optimum, findings.goal
    assert optimum is not None and goal is not None
    how = f" ({_ROUTES[findings.route]}: {count(findings.search_runs, 'solver run')})" if findings.confirmed else ""
    what = "Best" if findings.front is None else f"Compromise among {count(len(findings.front), 'point')} of the front"
    if optimum.feasible:
        yield f"{what}, {'confirmed by the solver' if findings.confirmed else 'as predicted by the surrogate'}{how}:"
    else:
        yield f"Nothing feasible {'found' if findings.confirmed else 'is predicted'}{how}. The nearest miss:"
    factors = [name for name in optimum.best if name in findings.space]
    settings = [f"{name} = {measure(name, optimum.best[name], findings.unit(name))}" for name in factors]
    yield flowed(" ", settings, _FACTOR_LINES)
    yield from _responses(findings)
    margins = [(one.text, float(one.margin(optimum.best))) for one in goal.subject_to]
    if missed := [f"{text} by {number(-margin)}" for text, margin in margins if margin < 0]:
        yield f"It misses {some(missed, MOST_NAMED)}."
    if unknown := [text for text, margin in margins if math.isnan(margin)]:
        yield f"It has no value with which to check {some(unknown, MOST_NAMED)}."
    yield from _baseline(findings)


def by_relevance(findings: Findings, names: Iterable[str]) -> list[str]:
    """Those of the objective first, then those of the constraints, then the rest."""
    if (goal := findings.goal) is None:
        return list(names)
    aimed = set[str]().union(*(aim.names for aim, _ in goal.aims))
    return sorted(names, key=lambda name: (name not in aimed, name not in goal.names))


def failures(runs: pd.DataFrame) -> pd.Series:
    """How many runs failed or timed out for each reason, the commonest first."""
    return runs.loc[runs["status"].isin(["failed", "timeout"]), "reason"].astype(str).value_counts()


def cautions(findings: Findings, most_outliers: int = 8) -> Iterator[tuple[str, str]]:
    """What belongs beside the optimum, each as a statement and its detail: outliers, and runs that failed."""
    if outliers := findings.outliers:
        named = " ".join(outliers[:most_outliers]) + " summary.json has the rest." * (len(outliers) > most_outliers)
        yield f"It rests on {count(len(outliers), 'suspected outlier')}:", f"{named} Check the table first."
    for runs, whose in ((findings.results, "plan's"), (findings.search_table, "search's")):
        if runs is not None and {"status", "reason"} <= set(runs) and len(reasons := failures(runs)):
            yield (
                f"{reasons.sum():,} of the {whose} {count(len(runs), 'run')} failed,",
                f"so nothing is known of those settings. The commonest reason: {reasons.index[0].rstrip('.')}.",
            )


def _responses(findings: Findings) -> Iterator[str]:
    optimum, goal = findings.optimum, findings.goal
    assert optimum is not None and goal is not None
    values = {name: value for name, value in optimum.best.items() if name not in (*findings.space, *findings.asides)}
    names = by_relevance(findings, values)
    if findings.front is None and (objective := goal.objective.text) not in optimum.best:
        names, values[objective] = [objective, *names], float(goal.objective(optimum.best))
    cells = {name: measure(name, values[name], findings.unit(name)) for name in names[:_MOST_RESPONSES]}
    left, right = (max(map(len, column), default=0) for column in (cells, cells.values()))
    for name, cell in cells.items():
        beside = ""
        if name in (predicted := findings.predicted or {}):
            beside = f"predicted {predicted[name]:.6g}"
        elif name in (interval := findings.interval or {}) and math.isfinite(sum(interval[name])):
            beside = "95 % interval {} to {}".format(*map(number, interval[name]))
        yield f"  {name:<{left}}  {cell:<{right}}  {beside}".rstrip()
    if rest := names[_MOST_RESPONSES:]:
        yield flowed(" ", [f"{name} = {measure(name, values[name], findings.unit(name))}" for name in rest], 1)


def _baseline(findings: Findings) -> Iterator[str]:
    if (baseline := findings.baseline) is None or findings.goal is None:
        return
    names = [name for name in by_relevance(findings, baseline.values) if name in findings.goal.names]
    text = some((f"{name} {baseline.values[name]:.6g}" for name in names), 2)
    text = f"Baseline{'' if baseline.feasible else ', which is not feasible'}: {text}."
    if math.isfinite(baseline.gain):
        share = f" ({percent(round(baseline.relative_gain, 9), 3)})" if baseline.objective else ""
        text += f" {'Gain' if findings.confirmed else 'Predicted gain'} over it: {number(baseline.gain)}{share}."
    yield text
