"""The plots of an analysis. Curves are the fitted model's, with other factors at their centres or averaged."""

import math
from collections.abc import Iterator

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from scipy.special import ndtri

from surrofem.core.errors import InputError
from surrofem.report.style import (
    BLUE,
    FONT,
    GREY,
    INK,
    MARKERS,
    RULE,
    SERIES,
    VERMILION,
    colour_bar,
    figure_title,
    key,
    label_axes,
    new_figure,
    plain,
)
from surrofem.report.words import number, with_unit
from surrofem.surrogate.analysis.matrix import CURVATURE
from surrofem.surrogate.analysis.result import Analysis

_MOST_PANELS, _MOST_PAIRS, _MOST_BARS, _MOST_POINTS = 12, 6, 25, 2000


def analysis_figures(analysis: Analysis) -> Iterator[tuple[str, Figure]]:
    """Each plot that this analysis can have, with its name."""
    if names := _strongest(analysis):
        yield "main-effects", main_effects_figure(analysis)
    if _pairs(analysis):
        yield "interactions", interactions_figure(analysis)
    yield "pareto", pareto_figure(analysis)
    if analysis.fit.layout.spare:
        yield "residuals", residuals_figure(analysis)
    if len({*names} & {*analysis.runs.space.numeric}) > 1:
        yield "contour", contour_figure(analysis)


def main_effects_figure(analysis: Analysis) -> Figure:
    """The response along each factor, the strongest first, with the mean's 95 % interval."""
    names = _strongest(analysis)[:_MOST_PANELS]
    if not names:
        raise InputError(f"the model of {analysis.response} has no main effects to draw.")
    figure, panels = _panels(analysis, len(names), 2.0, "Main effects, with 95 % intervals")
    for axes, name in zip(panels, names, strict=True):
        values, places = _along(analysis, axes, name)
        mean, margin = analysis.profile({name: values})
        if analysis.runs.space[name].categorical:
            axes.errorbar(places, mean, np.nan_to_num(margin), fmt="o", color=BLUE, ms=5, linewidth=1)
        else:
            axes.fill_between(places, mean - margin, mean + margin, color=BLUE, alpha=0.15, linewidth=0)
            axes.plot(places, mean, color=BLUE)
        if name in analysis.runs.centred and CURVATURE in analysis.coded.index:
            centre = analysis.runs.tested[name][1:2]
            height = analysis.profile({name: centre})[0] + analysis.coded["coefficient"][CURVATURE]
            (mark,) = axes.plot(centre, height, "s", color=VERMILION, ms=5)
            if not figure.legends:
                key(figure, [(mark, "centre runs")])
    return figure


def interactions_figure(analysis: Analysis) -> Figure:
    """The strongest two-factor interactions. Lines that are not parallel show one."""
    pairs = _pairs(analysis)[:_MOST_PAIRS]
    if not pairs:
        raise InputError(f"the model of {analysis.response} has no interactions to draw.")
    figure, panels = _panels(analysis, len(pairs), 2.6, "Strongest interactions")
    for axes, pair in zip(panels, pairs, strict=True):
        name, other = sorted(pair, key=lambda one: analysis.runs.space[one].categorical)
        values, places = _along(analysis, axes, name)
        factor = analysis.runs.space[other]
        levels = factor.levels or factor.bounds
        for level, colour, marker in zip(levels, SERIES, MARKERS, strict=False):
            mean, _ = analysis.profile({name: values, other: np.full(len(values), level)})
            every = 1 if analysis.runs.space[name].categorical else len(values) - 1
            label = f" {plain(number(level), 10)}"
            axes.plot(places, mean, color=colour, marker=marker, ms=4, markevery=every, label=label)
        axes.legend(
            title=plain(other, 24),
            title_fontsize=FONT - 1.5,
            fontsize=FONT - 1.5,
            loc="lower center",
            bbox_to_anchor=(0.5, 1),
            ncols=2,
            frameon=False,
            handlelength=1,
            handletextpad=0.2,
            columnspacing=0.8,
            borderaxespad=0,
        )
    return figure


def pareto_figure(analysis: Analysis) -> Figure:
    """The effects by size against the limit of significance; without an estimate of noise, the coded coefficients."""
    tested = math.isfinite(analysis.fit.sd)
    effects = analysis.coded["t" if tested else "coefficient"][analysis.fit.layout.effects]
    shown = effects.sort_values(key=abs, ascending=False).head(_MOST_BARS)
    aliased = {name for others in analysis.aliases.values() for name in others}
    figure = new_figure(1.5 + 0.22 * len(shown))
    axes = figure.add_subplot()
    entries: list[tuple[object, str]] = []
    for chosen, colour, label in ((shown >= 0, BLUE, "positive"), (shown < 0, VERMILION, "negative")):
        if chosen.any():
            entries.append((axes.barh(np.flatnonzero(chosen), shown[chosen].abs(), 0.7, color=colour), label))
    if tested:
        limit = "p = 0.05" + " (Lenth)" * (analysis.fit.noise == "lenth")
        entries.append((axes.axvline(analysis.fit.critical, color=INK, linestyle="--", linewidth=1), limit))
    axes.set_yticks(range(len(shown)), [plain(name, 44) + " (aliased)" * (name in aliased) for name in shown.index])
    axes.set_ylim(len(shown) - 0.4, -0.6)
    label_axes(axes, "Size of t" if tested else "Size of the coded coefficient", "")
    part = f": the largest {len(shown)} of {len(effects)}" if len(shown) < len(effects) else ""
    figure_title(figure, f"Effects on {plain(analysis.response)}{part}")
    if entries:
        key(figure, entries)
    return figure


def residuals_figure(analysis: Analysis) -> Figure:
    """Residuals against normal scores, fitted values and row numbers, and their histogram. Outliers are numbered."""
    column = "studentised" if analysis.rows["studentised"].notna().any() else "residual"
    rows = analysis.rows.dropna(subset=column)
    rows = rows.assign(row=rows.index, score=ndtri((rows[column].rank(method="first") - 0.375) / (len(rows) + 0.25)))
    label = "Studentised residual" if column == "studentised" else with_unit("Residual", plain(analysis.unit, 16))
    suspects = rows.loc[analysis.outliers.index]
    figure, many = new_figure(5.0), len(rows) > _MOST_POINTS
    *panels, histogram = figure.subplots(2, 2).flat
    across = {"score": "Normal score", "fitted": with_unit("Fitted", plain(analysis.unit, 16)), "row": "Row"}
    for axes, (name, heading) in zip(panels, across.items(), strict=True):
        slope = rows[column].drop(suspects.index).std() if name == "score" else 0
        axes.axline((rows[name].mean(), 0), slope=np.nan_to_num(slope), color=GREY, linewidth=0.8)
        axes.plot(rows[name], rows[column], "o", color=BLUE, ms=1 if many else 3.5, mew=0, rasterized=many)
        axes.plot(suspects[name], suspects[column], "D", color=VERMILION, ms=4.5)
        for row, line in suspects.head(5).iterrows():
            place = (line[name], line[column])
            axes.annotate(f"row {row}", place, (0, -11), textcoords="offset points", ha="center", fontsize=FONT - 2)
        axes.locator_params(nbins=5, integer=name == "row")
        label_axes(axes, heading, label)
    histogram.hist(rows[column], bins=min(60, 4 + math.isqrt(len(rows))), color=BLUE, rwidth=0.92)
    label_axes(histogram, label, "Rows")
    figure_title(figure, f"Residuals of {plain(analysis.response)}")
    return figure


def contour_figure(analysis: Analysis, across: str | None = None, up: str | None = None) -> Figure:
    """The response over two numeric factors, by default the strongest, with the tested settings marked."""
    runs = analysis.runs
    others = (name for name in _strongest(analysis) if name in runs.space.numeric and name not in (across, up))
    across, up = across or next(others, ""), up or next(others, "")
    if across == up or not {across, up} <= set(runs.space.numeric):
        raise InputError(f"a contour plot needs two of the numeric factors: {', '.join(runs.space.numeric)}.")
    x, y = np.meshgrid(*(np.linspace(runs.tested[name][0], runs.tested[name][-1], 61) for name in (across, up)))
    heights = analysis.profile({across: x.ravel(), up: y.ravel()})[0].reshape(x.shape)
    figure = new_figure(4.6)
    axes = figure.add_subplot()
    colour_bar(axes, axes.contourf(x, y, heights, 12, cmap="viridis"), _response(analysis))
    tested = runs.table[[across, up]].drop_duplicates().to_numpy()
    if len(tested) <= _MOST_POINTS // 4:
        (dots,) = axes.plot(*tested.T, "o", color="white", mec=INK, ms=5, clip_on=False, zorder=3)
        key(figure, [(dots, "tested settings")])
    label_axes(axes, _factor(analysis, across), _factor(analysis, up))
    rest = ", other factors at their centres or averaged" if len(runs.space) > 2 else ""
    flat = ",\nwithout the curvature that the plan cannot assign" if CURVATURE in analysis.coded.index else ""
    figure_title(figure, f"Fitted surface{rest}{flat}")
    return figure


def _strongest(analysis: Analysis) -> list[str]:
    """Without the factors whose effect is unknown, which would be drawn as having none."""
    names = dict.fromkeys([*(name for term in analysis.terms for name in term), *analysis.runs.space])
    unknown = analysis.fit.layout.unknown
    return [name for name in names if name not in unknown]


def _pairs(analysis: Analysis) -> list[tuple[str, ...]]:
    known = {*_strongest(analysis)}
    return [term for term in analysis.terms if len(term) == len(known & {*term}) == 2]


def _response(analysis: Analysis) -> str:
    return with_unit(plain(analysis.response), plain(analysis.unit, 16))


def _factor(analysis: Analysis, name: str, longest: int = 32) -> str:
    return with_unit(plain(name, longest), plain(analysis.runs.space[name].unit, 10))


def _panels(analysis: Analysis, count: int, height: float, title: str) -> tuple[Figure, list[Axes]]:
    columns = 2 if count == 4 else min(count, 3)
    rows = math.ceil(count / columns)
    figure = new_figure(height * rows + 0.6)
    panels = list(figure.subplots(rows, columns, sharey=True, squeeze=False).flat)
    for unused in panels[count:]:
        unused.remove()
    figure.supylabel(_response(analysis), fontsize=FONT, color=GREY)
    figure_title(figure, title)
    return figure, panels[:count]


def _along(analysis: Analysis, axes: Axes, name: str) -> tuple[np.ndarray, np.ndarray]:
    """Lay a factor along the x axis. Returns values of it, and their places on the axis."""
    tested = analysis.runs.tested[name]
    label = _factor(analysis, name, 22)
    label_axes(axes, label.replace(" (", "\n(", 1) if len(label) > 20 else label, "")
    axes.grid(axis="y", color=RULE, linewidth=0.6)
    if not analysis.runs.space[name].categorical:
        axes.locator_params(axis="x", nbins=3)
        values = np.linspace(tested[0], tested[-1], 41)
        return values, values
    places = np.arange(len(tested))
    every = math.ceil(len(tested) / 10)
    axes.set_xticks(places[::every], [plain(level, 10) for level in tested[::every]], rotation=90 * (len(tested) > 3))
    axes.set_xlim(-0.5, len(tested) - 0.5)
    return tested, places
