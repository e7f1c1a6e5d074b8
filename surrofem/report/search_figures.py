"""Figures of a search: its progress, methods side by side, and the Pareto front."""

import itertools
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import LogFormatter, MaxNLocator, StrMethodFormatter

from surrofem.core.wording import count
from surrofem.optimize.objectives import Objective
from surrofem.report.findings import Findings
from surrofem.report.style import BLUE, GREY, INK, SERIES, VERMILION, key, label_axes, new_figure, plain
from surrofem.report.words import response_heading, with_unit

_MOST_AIMS = 4


def search_figures(findings: Findings) -> dict[str, Figure]:
    """Those that apply, by name."""
    figures = {}
    if findings.optimum is not None and len(history := findings.optimum.history) and history["best"].count() > 1:
        figures["convergence"] = convergence_figure(findings)
    if findings.comparison is not None and findings.comparison.finals["feasible"].any():
        figures["comparison"] = comparison_figure(findings)
    if findings.front is not None and len(findings.front):
        figures["front"] = front_figure(findings)
    return figures


def convergence_figure(findings: Findings) -> Figure:
    """The best feasible objective so far, against the evaluations spent."""
    assert findings.optimum is not None and findings.goal is not None
    history, figure = findings.optimum.history, new_figure(3.0)
    axes = figure.subplots()
    (line,) = axes.step(history["evaluations"], history["best"], where="post", color=BLUE)
    axes.plot(*history[["evaluations", "best"]].iloc[-1], "o", color=BLUE)
    if (baseline := findings.baseline) is not None and np.isfinite(baseline.gain):
        key(figure, [(line, "Best so far"), (axes.axhline(baseline.objective, color=GREY, ls="--"), "Baseline")])
    spent = "Solver runs of the search" if findings.confirmed else "Predictions"
    label_axes(axes, spent, _label(findings, findings.goal.objective), "The best feasible value so far")
    _count_axis(axes, history["evaluations"])
    return figure


def comparison_figure(findings: Findings) -> Figure:
    """Each method's median and quartiles over the seeds, and beside them where each seed ended."""
    assert findings.comparison is not None and findings.goal is not None
    comparison, figure, entries = findings.comparison, new_figure(3.6), list[tuple[object, str]]()
    left, right = figure.subplots(1, 2, width_ratios=(3, 2))
    curves = comparison.curves[comparison.curves["evaluations"] >= comparison.budget / 20]  # all start alike
    methods = comparison.summary["method"].tolist()
    for place, method in enumerate(methods):
        colour, style = SERIES[place % len(SERIES)], "-" if place < len(SERIES) else "--"
        curve = curves[curves["method"] == method]
        left.fill_between(curve["evaluations"], curve["low"], curve["high"], color=colour, alpha=0.15, lw=0)
        entries.append((*left.plot(curve["evaluations"], curve["median"], style, color=colour), method))
        ends = comparison.finals.loc[comparison.finals["method"] == method, "objective"]
        right.plot(place + np.linspace(-0.2, 0.2, len(ends) + 2)[1:-1], ends, "o", color=colour, ms=4, alpha=0.7)
    seeds, label = count(comparison.finals["seed"].nunique(), "seed"), _label(findings, findings.goal.objective)
    label_axes(left, f"Evaluations of the {findings.compared_on}", label, f"Median and quartiles of {seeds}")
    label_axes(right, "", "", "Each seed's result")
    _count_axis(left, curves["evaluations"])
    right.set_xticks(range(len(methods)), methods, rotation=90 if len(methods) > 4 else 0)
    right.set_xlim(-0.5, len(methods) - 0.5)
    key(figure, entries, 5)
    return figure


def front_figure(findings: Findings) -> Figure:
    """The front for each pair of the first four aims, with the compromise marked."""
    assert findings.front is not None and findings.goal is not None and findings.optimum is not None
    front = findings.front.rename(columns=lambda name: name if findings.confirmed else name.removesuffix("_predicted"))
    pairs = list(itertools.combinations([aim for aim, _ in findings.goal.aims][:_MOST_AIMS], 2))
    rows, columns = (len(pairs) + 1) // 2, min(len(pairs), 2)
    figure, baseline = new_figure(0.8 + 2.8 * rows), findings.baseline
    marks: list[tuple[Any, ...]] = [(front, "o", BLUE, 4, "Solved" if findings.confirmed else "Predicted")]
    marks += [(findings.optimum.best, "D", VERMILION, 7, "Compromise")]
    marks += [] if baseline is None else [(baseline.values, "s", INK, 6, "Baseline")]
    for place, (across, up) in enumerate(pairs, 1):
        axes = figure.add_subplot(rows, columns, place)
        entries = [
            (axes.plot(across(values), up(values), marker, color=colour, ms=size)[0], label)
            for values, marker, colour, size, label in marks
        ]
        label_axes(axes, _label(findings, across), _label(findings, up), "The Pareto front" if place == 1 else "")
    key(figure, list(entries))
    return figure


def _label(findings: Findings, aim: Objective) -> str:
    name = getattr(aim, "name", aim.text)
    return with_unit(plain(response_heading(aim.text)), plain(findings.unit(name)))


def _count_axis(axes: Axes, counts: pd.Series) -> None:
    if counts.max() > 30 * max(counts.min(), 10):
        axes.set_xscale("log")
        axes.xaxis.set_minor_formatter(LogFormatter(labelOnlyBase=True))
    else:
        axes.xaxis.set_major_locator(MaxNLocator(5, integer=True))
    axes.xaxis.set_major_formatter(StrMethodFormatter("{x:,.0f}"))
