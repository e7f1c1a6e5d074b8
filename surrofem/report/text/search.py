"""What a search found, for the terminal."""

import math
from collections.abc import Iterator

import pandas as pd

from surrofem.core.wording import count, number, percent
from surrofem.report.findings import Findings
from surrofem.report.terminal import indented
from surrofem.surrogate.scoring.metrics import no_better_than_mean

_MOST_OUTLIERS = 8
_ROUTES = {
    "direct": "Direct search",
    "adaptive": "Adaptive search",
    "confirmed": "Search of the model, then the solver",
}


def search_text(findings: Findings) -> str:
    """The best point beside its prediction or interval, then the baseline, the alternatives and any comparison."""
    return "\n".join([*_best(findings), *map(" ".join, cautions(findings)), *_baseline(findings), *_others(findings)])


def failures(runs: pd.DataFrame) -> pd.Series:
    """How many runs failed or timed out for each reason, the commonest first."""
    return runs.loc[runs["status"].isin(["failed", "timeout"]), "reason"].astype(str).value_counts()


def cautions(findings: Findings) -> Iterator[tuple[str, str]]:
    """What belongs beside the optimum, each as a statement and its detail: outliers, and runs that failed."""
    if outliers := findings.outliers:
        named = " ".join(outliers[:_MOST_OUTLIERS]) + " summary.json has the rest." * (len(outliers) > _MOST_OUTLIERS)
        yield f"It rests on {count(len(outliers), 'suspected outlier')}:", f"{named} Check the table first."
    for runs, whose in ((findings.results, "plan's"), (findings.search_table, "search's")):
        if runs is not None and {"status", "reason"} <= set(runs) and len(reasons := failures(runs)):
            yield (
                f"{reasons.sum():,} of the {whose} {count(len(runs), 'run')} failed,",
                f"so nothing is known of those settings. The commonest reason: {reasons.index[0].rstrip('.')}.",
            )


def _best(findings: Findings) -> Iterator[str]:
    optimum, goal = findings.optimum, findings.goal
    assert optimum is not None and goal is not None
    if findings.confirmed:
        yield f"{_ROUTES[findings.route]}: {count(findings.search_runs, 'solver run')}."
    what = "Best" if findings.front is None else f"Compromise among {count(len(findings.front), 'point')} of the front"
    if optimum.feasible:
        yield f"{what}, {'confirmed by the solver' if findings.confirmed else 'as predicted by the surrogate'}:"
    else:
        yield f"Nothing feasible {'found' if findings.confirmed else 'is predicted'}. The nearest miss:"
    values = {name: value for name, value in optimum.best.items() if name not in findings.asides}
    if findings.front is None:
        values.setdefault(goal.objective.text, float(goal.objective(optimum.best)))
    width = max(map(len, values))
    for name, value in values.items():
        cell, beside = f"{value:.6g}" if isinstance(value, float) else str(value), ""
        if name in (predicted := findings.predicted or {}):
            beside = f"predicted {predicted[name]:.6g}"
        elif name in (interval := findings.interval or {}) and math.isfinite(sum(interval[name])):
            beside = "95 % interval {} to {}".format(*map(number, interval[name]))
        yield f"  {name:<{width}}  {cell:<12}{beside}".rstrip()
    for constraint in goal.subject_to:
        if (margin := float(constraint.margin(optimum.best))) < 0:
            yield f"It misses {constraint.text} by {number(-margin)}."
    if findings.extrapolated:
        yield "It is outside the tested region."
    if not findings.confirmed and optimum.feasible:
        if findings.trained is not None and (scores := findings.trained.model.scores) is not None:
            yield from no_better_than_mean(scores[scores.index.isin(goal.names)])
        yield "Make a confirmation run at this setting, and check it against the intervals."


def _baseline(findings: Findings) -> Iterator[str]:
    if (baseline := findings.baseline) is None or findings.goal is None:
        return
    shown = [name for name in baseline.values if name in findings.goal.names]
    text = ", ".join(f"{name} {baseline.values[name]:.6g}" for name in shown)
    yield f"Baseline{'' if baseline.feasible else ', which is not feasible'}: {text}."
    if math.isfinite(baseline.gain):
        share = f" ({percent(round(baseline.relative_gain, 9), 3)})" if baseline.objective else ""
        yield f"{'Gain' if findings.confirmed else 'Predicted gain'} over it: {number(baseline.gain)}{share}."


def _others(findings: Findings) -> Iterator[str]:
    if (designs := findings.alternatives) is not None and findings.goal is not None and len(designs) > 1:
        grid = findings.goal.method == "grid"
        yield "Along the front:" if findings.front is not None else "Ranked:" if grid else "Distinct good designs:"
        yield indented(designs.head(10 if grid else 5).drop(columns=findings.asides, errors="ignore"), index=False)
    if findings.comparison is not None:
        yield f"Methods at equal budgets, on the {findings.compared_on}:"
        yield indented(findings.comparison.summary, index=False)
