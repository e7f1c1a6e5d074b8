"""The answers about one layout: the finished surface against its tolerance, and the stress."""

import math

import numpy as np
from matplotlib.figure import Figure
from matplotlib.patches import PathPatch

from surrofem.core.errors import InputError
from surrofem.fem.answers.assessment import Assessment
from surrofem.fem.solution import Solution
from surrofem.report.drawing.shapes import outline
from surrofem.report.drawing.solid_drawing import SolidDrawing
from surrofem.report.drawing.symbols import seats_of
from surrofem.report.fixture_figures import draw_cutter, draw_front
from surrofem.report.solution_figures import band_levels, draw_bands, draw_peak, draw_seat, drawing_of
from surrofem.report.style import GREEN, INK, MARKERS, RULE, SERIES, colour_bar, key, label_axes, new_figure
from surrofem.report.words import quantity, with_unit

_MOST_CUTS_NAMED = 7
_MOST_MARKS = 40


def profile_figure(assessment: Assessment) -> Figure:
    """The error of the finished surface along each cut, against the tolerance. Positive leaves too much material."""
    profile, tolerance = assessment.profile, assessment.tolerance_um
    if profile.empty:
        raise InputError("this fixture has no cuts, so there is no finished surface to draw.")
    figure = new_figure(3.1)
    axes = figure.add_subplot()
    entries: list[tuple[object, str]] = []
    for index, (cut, rows) in enumerate(profile.groupby("cut")):
        colour, marker = SERIES[index % len(SERIES)], MARKERS[index % len(MARKERS)]
        every = math.ceil(len(rows) / _MOST_MARKS)
        (line,) = axes.plot(rows["along_mm"], rows["error_um"], color=colour, marker=marker, ms=4, markevery=every)
        entries.append((line, f"Cut {cut}"))
    del entries[_MOST_CUTS_NAMED:]
    if tolerance is not None:
        band = axes.axhspan(-tolerance, tolerance, color=GREEN, alpha=0.1, linewidth=0)
        entries.append((band, f"Tolerance, \N{PLUS-MINUS SIGN}{quantity(tolerance, 'um')}"))
        for limit in (-tolerance, tolerance):
            axes.axhline(limit, color=GREEN, linewidth=0.9, linestyle="--")
    worst = profile.loc[profile["error_um"].abs().idxmax()]
    axes.plot(worst["along_mm"], worst["error_um"], "o", ms=12, mfc="none", mec=INK, clip_on=False)
    axes.axhline(0, color=INK, linewidth=0.8)
    axes.grid(axis="y", color=RULE)
    axes.margins(y=0.1)
    verdict = {None: "", True: ", within the tolerance", False: ", outside the tolerance"}[assessment.within_tolerance]
    title = f"Largest: {quantity(worst['error_um'], 'um')} ({worst['position']}){verdict}"
    label_axes(axes, "Along the cut (mm)", with_unit("Material left", "um"), title)
    key(figure, entries)
    return figure


def stress_figure(solution: Solution, assessment: Assessment) -> Figure:
    """Von Mises stress in the state where it is largest, with each pad's largest pressure in any state."""
    layout, stress = solution.layout, assessment.stress
    mesh, state = layout.model.mesh, layout.model.states[solution.normal.index.get_loc(stress.state)]
    live, drawing = layout.model.machining.live(state.stage), drawing_of(mesh)
    field, levels = np.nan_to_num(stress.field), band_levels(stress.largest)
    bands = draw_bands(drawing, mesh, live, mesh.nodes, field, levels, "magma_r")
    if mesh.dimension == 2:
        drawing.axes.add_patch(PathPatch(outline(mesh, live), fill=False, edgecolor=INK, linewidth=0.7))
    for seat in seats_of(layout):
        pressure = assessment.pressures[seat.name]
        draw_seat(drawing, seat, quantity(pressure, "MPa", 3) if np.isfinite(pressure) else "")
    if state.front is not None and isinstance(drawing, SolidDrawing):
        draw_front(drawing, state.front, layout.force_on_part(state), GREEN)
    elif state.front is not None:
        draw_cutter(drawing, state.front.ends, layout.force_on_part(state), GREEN)
    draw_peak(drawing, np.array(stress.place))
    averaged = f", averaged over {quantity(stress.length_mm, 'mm', 3)}" if stress.length_mm else ""
    drawing.finish(f"{state.name.capitalize()}: up to {quantity(stress.largest, 'MPa')}{averaged}", below=0.6)
    colour_bar(drawing.axes, bands, "Von Mises stress (MPa)", below=True)
    return drawing.figure
