"""Pictures of what a surrogate depends on."""

from collections.abc import Iterator, Sized
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.cm import ScalarMappable
from matplotlib.collections import LineCollection
from matplotlib.colors import LinearSegmentedColormap, Normalize
from matplotlib.figure import Figure
from matplotlib.patches import Patch
from matplotlib.ticker import MaxNLocator

from surrofem.core.errors import InputError
from surrofem.core.factors import Factor
from surrofem.core.names import split_unit
from surrofem.core.wording import some
from surrofem.report.style import (
    BLUE,
    FONT,
    GREY,
    INK,
    RULE,
    SKY,
    VERMILION,
    colour_bar,
    figure_title,
    key,
    label_axes,
    new_figure,
    plain,
)
from surrofem.report.words import number, response_name, with_unit
from surrofem.surrogate.explain import Explanation, Surface

PLOTS = ("importance", "shap-summary", "shap-decision", "shap-waterfall")
_MOST_FACTORS, _MOST_LEVELS = 15, 20
_LOW_TO_HIGH = LinearSegmentedColormap.from_list("low to high", [BLUE, "#c9c3c0", VERMILION])
_PANELS = {  # a measure's title and axis label
    "sobol-total": ("Sobol indices", "Share of variance"),
    "permutation": ("Permutation", "Rise in RMSE"),
    "shap": ("SHAP", "Mean size"),
    "gain": ("Tree splits", "Share"),
    "garson": ("Garson", "Share"),
    "connection-weights": ("Connection weights", "Signed share"),
    "most-squares": ("Most squares", "Share"),
}


def explanation_figures(
    explanation: Explanation, response: str, row: int | None = None
) -> Iterator[tuple[str, Figure]]:
    """Each of the `PLOTS` that this explanation can have, with its name."""
    yield "importance", importance_figure(explanation, response)
    if len(explanation.shap):
        yield "shap-summary", summary_figure(explanation, response)
        yield "shap-decision", decision_figure(explanation, response)
        yield "shap-waterfall", waterfall_figure(explanation, response, row)


def importance_figure(explanation: Explanation, response: str) -> Figure:
    """A panel of bars for each method, with whiskers of two standard errors."""
    table = _of(explanation.importance, response).set_index(["measure", "factor"]).sort_index()
    measures = [measure for measure in _PANELS if measure in table.index]
    ranked = table.loc[measures[0], "importance"].abs().sort_values(ascending=False).index
    names = ranked[:_MOST_FACTORS]
    rows, columns = -(-len(measures) // 2), min(2, len(measures))
    figure = new_figure(0.7 + rows * (0.95 + 0.2 * len(names)))
    panels = figure.subplots(rows, columns, sharey=True, squeeze=False).ravel()
    for axes in panels[len(measures) :]:
        axes.remove()
    for axes, measure in zip(panels, measures, strict=False):
        if measure == "sobol-total":
            first = _bars(axes, table.loc["sobol-first"].loc[names], SKY, -0.19, 0.38)
            total = _bars(axes, table.loc[measure].loc[names], BLUE, 0.19, 0.38)
            key(figure, [(first, "Sobol: alone"), (total, "Sobol: with its interactions")])
        else:
            _bars(axes, table.loc[measure].loc[names], GREY, 0, 0.7)
        title, label = _PANELS[measure]
        _factor_axis(axes, names)
        label = _unit(explanation, response, label) if measure in ("permutation", "shap") else label
        label_axes(axes, label, "", title)
        axes.locator_params(axis="x", nbins=4)
    figure_title(figure, f"What {_name(response)} depends on{_how_many(names, ranked)}")
    return figure


def summary_figure(explanation: Explanation, response: str) -> Figure:
    """A dot for each row and factor at its SHAP value, coloured by the factor's value."""
    table = _of(explanation.shap, response)
    ranked = _by_factor(table).columns
    names = ranked[:_MOST_FACTORS]
    figure = new_figure(max(2.6, 1.4 + 0.34 * len(names)))
    axes = figure.add_subplot()
    axes.axvline(0, color=RULE, linewidth=1, zorder=0)
    for place, name in enumerate(names):
        own = table[table["factor"] == name]
        heights = place + _swarm(own["shap"].to_numpy(), np.ptp(table["shap"]))
        if own["position"].isna().all():
            dots = axes.scatter(own["shap"], heights, s=11, color=INK, marker="D", linewidths=0)
            if not figure.legends:
                key(figure, [(dots, "a category, whose levels have no order")])
        else:
            axes.scatter(own["shap"], heights, s=14, color=_LOW_TO_HIGH(own["position"].to_numpy()), linewidths=0)
    _factor_axis(axes, names)
    label_axes(axes, _unit(explanation, response, "SHAP value"), "")
    colour_bar(axes, ScalarMappable(cmap=_LOW_TO_HIGH), "The factor's value").set_ticks([0, 1], labels=["low", "high"])
    figure_title(figure, f"How each factor moves {_name(response)}{_how_many(names, ranked)}")
    return figure


def decision_figure(explanation: Explanation, response: str) -> Figure:
    """A line for each row, from the mean prediction at the bottom, factor by factor, to its own at the top."""
    table = _of(explanation.shap, response)
    steps, base = _lumped(_by_factor(table)), table["base"].iloc[0]
    paths = base + np.pad(steps.to_numpy()[:, ::-1].cumsum(axis=1), ((0, 0), (1, 0)))
    heights = np.broadcast_to(np.arange(steps.shape[1], -1, -1) - 0.5, paths.shape)
    reach = np.abs(paths[:, -1] - base).max() or 1.0
    colours = _LOW_TO_HIGH(Normalize(base - reach, base + reach)(paths[:, -1]))
    figure = new_figure(1.6 + 0.34 * steps.shape[1])
    axes = figure.add_subplot()
    axes.hlines(heights[0], 0, 1, transform=axes.get_yaxis_transform(), color=RULE, linewidth=0.6)
    axes.add_collection(LineCollection(list(np.stack([paths, heights], axis=-1)), colors=colours, linewidths=0.9))
    key(figure, [(axes.axvline(base, color=INK, linestyle="--", linewidth=1), f"mean prediction, {number(base)}")])
    axes.autoscale_view()
    _factor_axis(axes, steps.columns)
    label_axes(axes, _unit(explanation, response, _name(response)), "")
    figure_title(figure, f"From the mean up to each row's {_name(response)}")
    return figure


def waterfall_figure(explanation: Explanation, response: str, row: int | None = None) -> Figure:
    """One row's way from the mean prediction to its own. By default, the row that is furthest from the mean."""
    table = _of(explanation.shap, response)
    title = "The prediction that is furthest from the mean" if row is None else f"The prediction for row {row}"
    if row is None:
        row = int(table["row"].iloc[(table["prediction"] - table["base"]).abs().argmax()])
    if (own := table[table["row"] == row]).empty:
        raise InputError(f"row {row} has no SHAP values; name it when you explain the model.")
    steps, base, prediction = _lumped(_by_factor(own)).iloc[0], own["base"].iloc[0], own["prediction"].iloc[0]
    values = dict(zip(own["factor"], own["value"], strict=True))
    figure = new_figure(1.6 + 0.3 * len(steps))
    axes = figure.add_subplot()
    starts = prediction - steps.cumsum()
    axes.barh(range(len(steps)), steps, 0.65, starts, color=[VERMILION if step > 0 else BLUE for step in steps])
    axes.vlines(starts[:-1], np.arange(len(steps) - 1), np.arange(1, len(steps)), color=GREY, linewidth=0.6)
    for place, step in enumerate(steps):
        text, beside = "+" * (step > 0) + number(step, 3), axes.get_yaxis_transform()
        axes.text(1.02, place, text, transform=beside, va="center", fontsize=FONT - 0.5, color=INK)
    axes.use_sticky_edges = False
    mean = axes.axvline(base, color=GREY, linestyle="--", linewidth=1)
    end = axes.axvline(prediction, color=INK, linewidth=1)
    key(figure, [(mean, f"mean prediction, {number(base)}"), (end, f"this row's, {number(prediction)}")])
    _factor_axis(axes, steps.index)
    labels = [
        plain(name, 22) + (f" = {plain(number(values[name]), 14)}" if name in values else "") for name in steps.index
    ]
    axes.set_yticklabels(labels)
    label_axes(axes, _unit(explanation, response, _name(response)), "")
    figure_title(figure, title)
    return figure


def surface_figure(surface: Surface) -> Figure:
    """A response over two factors, with the runs marked and the areas far from any run hatched."""
    figure = new_figure(4.8)
    axes = figure.add_subplot()
    x_factor, y_factor = surface.space.values()
    if x_factor.categorical or y_factor.categorical or 1 in surface.values.shape or not np.ptp(surface.values):
        colours: ScalarMappable = axes.pcolormesh(_edges(surface.x), _edges(surface.y), surface.values, rasterized=True)
    else:
        colours = axes.contourf(surface.x, surface.y, surface.values, **_bands(surface.values))
    limits = {"xlim": axes.get_xlim(), "ylim": axes.get_ylim()}
    x_runs, y_runs = surface.runs.T
    dots = axes.scatter(x_runs, y_runs, s=16, color="white", edgecolors=INK, linewidths=0.7, zorder=3)
    entries: list[tuple[object, str]] = [(dots, "runs, at any value of the other factors" if surface.held else "runs")]
    if surface.extrapolated.any():
        x, y = (np.repeat(_edges(centres), 2)[1:-1] for centres in (surface.x, surface.y))
        cells = surface.extrapolated.repeat(2, axis=0).repeat(2, axis=1).astype(float)
        axes.contourf(x, y, cells, [0.5, 1.5], colors=[(1, 1, 1, 0.45)], hatches=["///"])
        entries.append((Patch(facecolor="white", edgecolor=INK, hatch="///", linewidth=0.5), "extrapolated"))
    axes.set(**limits)
    dots.set_clip_on(not _inside(surface))
    _level_ticks(axes.xaxis, x_factor, 10)
    _level_ticks(axes.yaxis, y_factor, 18)
    held = some((f"{plain(name, 28)} = {plain(number(value), 20)}" for name, value in surface.held.items()), 8)
    label_axes(axes, *(_label(plain(name), one.unit) for name, one in surface.space.items()))
    colour_bar(axes, colours, _label(_name(surface.response), surface.unit))
    figure_title(figure, f"Predicted {_name(surface.response)}" + (f" at {held}" if held else ""))
    key(figure, entries)
    return figure


def _bands(values: np.ndarray) -> dict[str, Any]:
    """Levels that leave out a spike at either end, which would squeeze the rest of the surface into one colour."""
    least, low, high, most = np.nanpercentile(values, [0, 5, 95, 100])
    below, above = (bool(tail > 2 * (high - low) > 0) for tail in (low - least, most - high))
    if not (below or above):
        return {"levels": 14}
    levels = MaxNLocator(14).tick_values(low if below else least, high if above else most)
    return {"levels": levels, "extend": "both" if below and above else "min" if below else "max"}


def _inside(surface: Surface) -> bool:
    low, high = (np.array([surface.x[end], surface.y[end]]) for end in (0, -1))
    return bool(((surface.runs >= low) & (surface.runs <= high)).all())


def _edges(centres: np.ndarray) -> np.ndarray:
    half = (centres[1] - centres[0]) / 2 if len(centres) > 1 else 0.5
    return np.append(centres - half, centres[-1] + half)


def _level_ticks(axis: Axis, factor: Factor, longest: int) -> None:
    if factor.categorical and factor.levels:
        places = range(0, len(factor.levels), -(-len(factor.levels) // _MOST_LEVELS))
        turn = 90 if axis.axis_name == "x" and len(places) > 5 else 0  # type: ignore[attr-defined]
        axis.set_ticks(places, [plain(factor.levels[place], longest) for place in places], rotation=turn)


def _of(table: pd.DataFrame, response: str) -> pd.DataFrame:
    if (own := table[table["response"] == response]).empty:
        raise InputError(f"the explanation has nothing of this kind to draw for '{response}'.")
    return own


def _by_factor(table: pd.DataFrame) -> pd.DataFrame:
    """SHAP values with a column for each factor, the largest first."""
    wide = table.pivot(index="row", columns="factor", values="shap")
    return wide[wide.abs().mean().sort_values(ascending=False).index]


def _lumped(wide: pd.DataFrame) -> pd.DataFrame:
    if wide.shape[1] <= _MOST_FACTORS:
        return wide
    rest = wide.iloc[:, _MOST_FACTORS - 1 :]
    return wide.iloc[:, : _MOST_FACTORS - 1].assign(**{f"{rest.shape[1]} other factors": rest.sum(axis=1)})


def _swarm(values: np.ndarray, span: float) -> np.ndarray:
    """Offsets that stack the dots that would hide one another."""
    bins = np.round(values / (span or 1.0) * 60)
    turn = pd.Series(bins).groupby(bins).cumcount().to_numpy()
    offsets = np.ceil(turn / 2) * (-1.0) ** turn
    return offsets * 0.38 / max(4, np.abs(offsets).max())


def _bars(axes: Axes, table: pd.DataFrame, colour: str, shift: float, height: float) -> object:
    places, whiskers = np.arange(len(table)) + shift, {"ecolor": INK, "linewidth": 0.8}
    return axes.barh(
        places, table["importance"], height, xerr=2 * table["error"].fillna(0), color=colour, error_kw=whiskers
    )


def _factor_axis(axes: Axes, names: pd.Index) -> None:
    axes.set_yticks(range(len(names)), [plain(name, 24) for name in names])
    axes.set_ylim(len(names) - 0.5, -0.5)


def _name(response: str) -> str:
    return plain(response_name(response))


def _unit(explanation: Explanation, response: str, label: str) -> str:
    return _label(label, explanation.units.get(response, ""))


def _label(text: str, unit: str) -> str:
    return text if split_unit(text)[1] else with_unit(text, plain(unit, 12))


def _how_many(shown: Sized, factors: Sized) -> str:
    return f": {len(shown)} of {len(factors)} factors" if len(shown) < len(factors) else ""
