"""A surrogate's predictions against the truth, and models against one another."""

from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from surrofem.core.errors import InputError
from surrofem.core.wording import count, without_round_off
from surrofem.report.style import BLUE, FONT, GREEN, GREY, INK, RULE, key, label_axes, new_figure, plain
from surrofem.report.words import number, response_heading, with_unit
from surrofem.surrogate.model import SUFFIXES, Surrogate
from surrofem.surrogate.scoring.metrics import counting_rows
from surrofem.surrogate.validation import Validation

_PANEL = 2.7  # inches high
_MOST_INTERVALS = 500  # more would hide the points, which are then drawn as one image
_MOST_MODELS = 40


def validation_figure(
    validation: Validation, units: Mapping[str, str], responses: Sequence[str] | None = None
) -> Figure:
    """Predicted against actual values, and the residuals, in the scored runs. A row for each response (default all)."""
    names = list(validation.scores.index if responses is None else responses)
    figure, truth = new_figure(_PANEL * len(names)), "Solver" if "status" in validation.points else "Actual"
    for panels, name in zip(figure.subplots(len(names), 2, squeeze=False), names, strict=True):
        points = validation.points[validation.scored[name].to_numpy()]
        columns = points.reindex(columns=[name, *(f"{name}_{suffix}" for suffix in SUFFIXES)]).to_numpy(dtype=float)
        _draw_pair(panels, name, units.get(name, ""), truth, *columns.T)
    return figure


def held_out_figure(model: Surrogate, response: str) -> Figure:
    """The predictions of cross-validation against the actual values, and the residuals."""
    if response not in model.held_out:
        raise InputError(f"the model has no cross-validation of '{response}'.")
    held, figure = model.held_out[response], new_figure(_PANEL)
    rows = counting_rows(held.actual, held.holds)
    actual, predicted = held.actual[rows], held.predicted[rows]
    _draw_pair(figure.subplots(1, 2), response, model.units[response], "Actual", actual, predicted)
    return figure


def ranking_figure(errors: pd.Series, response: str, unit: str = "", noise: float | None = None) -> Figure:
    """RMS `errors` by model, the least first, against that of the entry "mean only" and the `noise` floor."""
    mean, shown = errors.get("mean only", np.nan), errors.drop("mean only", errors="ignore").dropna()
    shown = shown.nsmallest(_MOST_MODELS)
    figure = new_figure(1.3 + 0.22 * len(shown))
    axes = figure.add_subplot()
    lengths = shown.clip(upper=3 * max(mean, shown.min()) if mean > 0 else None)  # a wild model must not hide the rest
    bars = axes.barh(range(len(shown)), lengths, 0.65, color=["#a9b3bd" if e >= mean else BLUE for e in shown])
    labels = [number(error, 3) + " (cut short)" * bool(error > lengths[name]) for name, error in shown.items()]
    axes.bar_label(bars, labels, padding=3, fontsize=FONT - 1, color=INK, bbox={"fc": "white", "lw": 0, "pad": 0.5})
    lines = [(mean, INK, "--", "the mean alone"), (noise, GREEN, ":", "noise floor")]
    entries: list[tuple[object, str]] = [
        (axes.axvline(value, color=colour, linestyle=style, linewidth=1.3, zorder=1.5), label)
        for value, colour, style, label in lines
        if value is not None and np.isfinite(value)
    ]
    axes.set_yticks(range(len(shown)), [plain(name) for name in shown.index])
    axes.set_ylim(len(shown) - 0.4, -0.6)
    axes.margins(x=0.12)
    label_axes(axes, with_unit("Cross-validated RMS error", plain(unit, 16)), "", plain(response_heading(response)))
    if entries:
        key(figure, entries)
    return figure


def _draw_pair(panels: Sequence[Axes], name: str, unit: str, truth: str, *columns: np.ndarray) -> None:
    """`columns` are the actual and predicted values, and maybe the intervals' ends."""
    actual, predicted, *ends = columns
    (axes, residuals), unit = panels, plain(unit, 16)
    label_axes(axes, with_unit(truth, unit), with_unit("Predicted", unit), plain(response_heading(name), 26))
    label_axes(
        residuals, with_unit("Predicted", unit), with_unit(f"{truth} \N{MINUS SIGN} predicted", unit), "Residuals"
    )
    if not len(actual):
        axes.text(0.5, 0.5, "No run to compare", ha="center", fontsize=FONT, color=GREY, transform=axes.transAxes)
        axes.set(xticks=[], yticks=[])
        residuals.set(xticks=[], yticks=[])
        return
    many = len(actual) > _MOST_INTERVALS
    if ends and not many:
        axes.vlines(actual, ends[0], ends[1], color=BLUE, alpha=0.25, linewidth=1)
    misses = without_round_off(actual - predicted, np.abs(actual).max())
    for panel, x, y in ((axes, actual, predicted), (residuals, predicted, misses)):
        panel.plot(x, y, "o", color=BLUE, ms=1.5 if many else 4.5, mec="white", mew=0.4 * (not many), rasterized=many)
        panel.locator_params(nbins=4)
        panel.grid(color=RULE, linewidth=0.6)
    least, most = np.nanmin([actual, predicted]), np.nanmax([actual, predicted])
    margin = 0.07 * ((most - least) or abs(most) or 1)
    limits = (least - margin, most + margin)
    axes.plot(limits, limits, color=GREY, linewidth=0.8, zorder=1)
    axes.set(xlim=limits, ylim=limits)
    residuals.yaxis.set_major_formatter(lambda value, _: number(value))  # no power of ten to hide under the title
    residuals.axhline(0, color=GREY, linewidth=0.8, zorder=1)
    axes.text(0.97, 0.03, count(len(actual), "run"), ha="right", fontsize=FONT, color=GREY, transform=axes.transAxes)
