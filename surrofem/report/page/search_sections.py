"""Sections on the optimum: how to confirm it, what else is good, how it was found, and further searches."""

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from surrofem.core.wording import count
from surrofem.report.blocks import Block, Cell, Content, bullets, fold, picture, section, subheading, table
from surrofem.report.findings import Findings, Searched
from surrofem.report.fixture.sections import layout_drawing
from surrofem.report.search_figures import search_figures
from surrofem.report.words import number, percent, response_heading, with_unit

_ROUTES = {
    "direct": "The search called the solver directly",
    "adaptive": "A surrogate, refitted after each batch, chose the solver's runs",
    "confirmed": "The surrogate was searched, and the solver checked what it proposed",
}
_FIGURES = {
    "front": ("The Pareto front", "No point on the front can be bettered in one aim without losing in another."),
    "convergence": ("The best value against the effort spent", "A long flat end suggests that little is left to gain."),
    "comparison": ("The search methods side by side", ""),
}


def best(findings: Findings) -> Content:
    if not (values := findings.best):
        return None
    heading = f"The best {findings.subject}" if findings.succeeded else "The nearest miss"
    return {
        "heading": f"The {findings.subject}" if findings.optimum is None else heading,
        "factors": [(name, factor, values[name]) for name, factor in findings.space.items() if name in values],
        "blocks": list(_expected(findings)),
        **layout_drawing(findings),
    }


def _expected(findings: Findings) -> Iterator[Block | str]:
    """What a confirmation run of a predicted optimum should show, and the optimum beside the baseline."""
    best = findings.best
    if findings.interval and not findings.confirmed:
        yield subheading("The confirmation run")
        yield "Make a run at the setting above. A result outside its interval suggests that the surrogate is wrong."
        rows = (
            [findings.heading(name), Cell(number(best.get(name)), "strong"), Cell(_span(*ends), "range")]
            for name, ends in findings.interval.items()
        )
        yield table(["Response", "Predicted", "95 % interval"], rows)
    if (baseline := findings.baseline) is not None:
        yield subheading("Against the baseline")
        if not baseline.feasible:
            yield "The baseline does not meet every requirement."
        if np.isfinite(baseline.gain):
            share = percent(abs(baseline.relative_gain)) if baseline.objective else number(abs(baseline.gain))
            verb = "is" if findings.confirmed else "is predicted to be"
            yield f"The objective {verb} {share} {'better' if baseline.gain >= 0 else 'worse'} than at the baseline."
        names = [name for name in (*findings.space, *findings.units) if name in baseline.values]
        rows = ([findings.heading(name), number(baseline.values[name]), number(best.get(name))] for name in names)
        yield table(["", "Baseline", f"This {findings.subject}"], rows)


def alternatives(findings: Findings) -> Content:
    if (designs := findings.alternatives) is None or len(designs) < 2:
        return None
    designs = designs.rename(columns=lambda name: name if findings.confirmed else name.removesuffix("_predicted"))
    names = [name for name in (*findings.units, *findings.space) if name in designs]
    if findings.front is None and findings.goal and findings.goal.objective.text not in names:
        names = [*designs.filter(["objective"]).columns.difference(names), *names]
    rows = ([str(rank), *map(number, row)] for rank, row in enumerate(designs[names].itertuples(index=False), 1))
    which = "along the Pareto front" if findings.front is not None else "that meet every requirement, the best first"
    lead = f"Distinct {findings.subject}s {which}. Responses are {'solved' if findings.confirmed else 'predicted'}."
    return section("Alternatives", [lead, table(["", *map(findings.heading, names)], rows)])


def search(findings: Findings) -> Content:
    if findings.optimum is None or findings.goal is None:
        return None
    pictures = {name: picture(figure, *_FIGURES[name]) for name, figure in search_figures(findings).items()}
    blocks: list[Block | str] = [pictures[name] for name in ("front", "convergence") if name in pictures]
    if findings.confirmed:
        blocks.insert(0, f"{_ROUTES[findings.route]}: {count(findings.search_runs, 'run')} in all.")
    if (comparison := findings.comparison) is not None:
        rows = (
            [row.method, number(row.median, 5), number(row.best, 5), number(row.worst, 5), percent(row.feasible)]
            for row in comparison.summary.itertuples()
        )
        blocks += [
            subheading("Methods compared"),
            f"Each method had {count(comparison.budget, 'evaluation')} of the {findings.compared_on}.",
            pictures.get("comparison", ""),
            table(["Method", "Median", "Best", "Worst", "Feasible"], rows, "The objective at the end, over the seeds."),
        ]
    return section("The search", blocks)


def searches(findings: Findings) -> Content:
    return section("Further searches", _searches(findings))


def _searches(findings: Findings) -> Iterator[Block | str]:
    done = [one for one in findings.searches if one.optimum is not None]
    skipped = bullets(f"Skipped {one.name}: {one.skipped}" for one in findings.searches if one.optimum is None)
    if not done:
        yield skipped
        return
    if solved := any(one.solved is not None for one in done):
        yield "Each searched a model, and the solver then ran the optimum that it proposed."
    else:
        yield "Each searched a model. No run has confirmed these predictions."
    unit = "" if findings.goal is None else findings.unit(findings.goal.objective.text)
    aim = "as in the study" if findings.goal is None else response_heading(findings.goal.objective.text)
    headings = ["Search", with_unit("Predicted", unit), with_unit("Solved", unit), "Verdict", "Model", "Method"]
    rows = (
        [s.name, number(s.objective), Cell(number(s.solved_objective), "strong"), _verdict(s), s.model, s.method]
        for s in done
    )
    yield table(headings, rows, f"The objective: {aim}.")
    yield skipped
    points = [(one.name, _point(one)) for one in done]
    names = [name for name in (*findings.space, *findings.units) if any(name in point for _, point in points)]
    settings = ([label, *(number(point.get(name)) for name in names)] for label, point in points)
    summary = f"Each search's {findings.subject}, with its {'solved' if solved else 'predicted'} responses"
    yield fold(summary, [table(["Search", *map(findings.heading, names)], settings)])


def _point(found: Searched) -> Mapping[str, Any]:
    assert found.optimum is not None
    return found.optimum.best if found.solved is None else found.solved


def _verdict(found: Searched) -> Cell:
    solved = found.solved or {}
    if found.feasible:
        text = "feasible"
    elif solved.get("status", "ok") != "ok":
        text = str(solved["status"])
    else:
        text = "does not hold" if solved.get("holds") in (False,) else "not feasible"
    return Cell(text, tag="extrapolated" * found.extrapolated)


def _span(low: float, high: float) -> str:
    return f"{number(low)}\N{NO-BREAK SPACE}to {number(high)}" if np.isfinite(high - low) else "too few runs to say"
