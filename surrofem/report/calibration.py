"""What a calibration found: as data, in words and as a picture."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import pandas as pd

from surrofem.core.wording import count, number
from surrofem.report.terminal import flowed, indented, measure, merged, wrapped
from surrofem.report.words import with_unit

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_MOST_DRAWN = 4  # outputs


@dataclass(frozen=True)
class Calibration:
    """`estimates` has each free factor's `value`, and the `low` and `high` ends of its 95 % interval, or NaN.

    `best` has the fixed factors too. `fit` has the measured rows, with `Y_solver` beside each output Y.
    """

    best: Mapping[str, Any]
    estimates: pd.DataFrame
    correlation: pd.DataFrame
    fit: pd.DataFrame
    rms: Mapping[str, float]
    conditions: tuple[str, ...]
    abscissa: str | None
    curves: tuple[str, ...]
    units: Mapping[str, str]
    solver_runs: int
    settled: bool
    patterned: bool
    notes: tuple[str, ...]
    reuse: tuple[str, ...]

    def summary(self) -> dict[str, Any]:
        names = ("best", "estimates", "correlation", "rms", "solver_runs", "settled", "patterned", "notes")
        return {name: getattr(self, name) for name in names}

    def __str__(self) -> str:
        rows = self.estimates.rename(index=lambda name: with_unit(name, self.units.get(name, "")))
        errors = [f"{name} {measure(name, rms, self.units.get(name, ''), 3)}" for name, rms in self.rms.items()]
        head = f"{'Calibrated' if self.settled else 'Not settled'} in {count(self.solver_runs, 'solver run')}"
        head += ", with 95 % intervals:" if rows["low"].notna().any() else ", without intervals:"
        doubts = (f"- {note}" for note in merged(self.notes, [*self.best, *self.rms]))
        return wrapped([head, indented(rows), *doubts, flowed("Root mean square residual:", errors, 2)])

    def figure(self) -> "Figure":
        """Each curve, or else each response, beside its measurements, and its residuals below."""
        from matplotlib.lines import Line2D

        from surrofem.report.style import GREY, SERIES, key, label_axes, new_figure, plain

        def label(name: str) -> str:
            return plain(with_unit(name, self.units.get(name, "")))

        names, fit = list(self.curves or self.rms)[:_MOST_DRAWN], self.fit
        along = self.abscissa or next(iter(self.conditions), None)
        apart = [name for name in self.conditions if name != along]
        tests = list(fit.groupby(apart, sort=False)) if apart else [((), fit)]
        figure = new_figure(0.5 + 3.5 * len(names))
        panels = figure.subplots(2 * len(names), sharex=True, height_ratios=[2.4, 1] * len(names))
        for name, top, bottom in zip(names, panels[::2], panels[1::2], strict=True):
            for index, (_, test) in enumerate(tests):
                rows = test.sort_values(along) if along else test
                x, colour, solver = (
                    rows[along] if along else rows.index + 1,
                    SERIES[index % len(SERIES)],
                    rows[f"{name}_solver"],
                )
                x = x if pd.api.types.is_numeric_dtype(x) else x.map(plain)
                top.plot(x, rows[name], "o", color=colour, markersize=3, alpha=0.5, markeredgewidth=0)
                top.plot(x, solver, "-" if self.abscissa else "_", color=colour, linewidth=1.2, markersize=10)
                bottom.plot(x, rows[name] - solver, "o", color=colour, markersize=3, markeredgewidth=0)
            bottom.axhline(0, color=GREY, linewidth=0.8)
            label_axes(top, "", label(name))
            label_axes(bottom, (label(along) if along else "Row") * (name == names[-1]), "Residual")
        entries: list[tuple[object, str]] = [
            (Line2D([], [], color=GREY, marker="o", markersize=3, linestyle=""), "Measured"),
            (Line2D([], [], color=GREY), "Solver"),
        ]
        for colour, (values, _) in zip(SERIES, tests if 1 < len(tests) <= len(SERIES) else [], strict=False):
            text = ", ".join(
                f"{name} = {value if isinstance(value, str) else number(value)}"
                for name, value in zip(apart, values, strict=True)
            )
            entries.append((Line2D([], [], color=colour, linewidth=4), plain(text)))
        key(figure, entries)
        return figure
