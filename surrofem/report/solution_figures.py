"""What the solver found for one layout: the deformed part, and the forces that hold it."""

import math
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.collections import PolyCollection
from matplotlib.colors import BoundaryNorm
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.patches import Patch, PathPatch
from matplotlib.ticker import MaxNLocator
from matplotlib.tri import Triangulation

from surrofem.core.errors import InputError, suggest
from surrofem.fem.mesh.mesh import Mesh
from surrofem.fem.solution import Margin, Solution, weakest_place
from surrofem.report.drawing.scale_drawing import ScaleDrawing
from surrofem.report.drawing.shapes import outline, triangles
from surrofem.report.drawing.solid_drawing import SolidDrawing
from surrofem.report.drawing.surface import Surface
from surrofem.report.drawing.symbols import Seat, draw_contact, seats_of
from surrofem.report.fixture_figures import draw_cutter, draw_front
from surrofem.report.style import INK, MARKERS, RULE, SERIES, VERMILION, colour_bar, key, label_axes, new_figure, plain
from surrofem.report.words import number, quantity, with_unit

DISPLACEMENT = with_unit("Displacement", "um")
_SHOWN_MOVEMENT = 0.04  # the most that a node is drawn to move, as a fraction of the part's extent
_MOST_CELLS_RULED = 2500
_MOST_STATES_NAMED = 16
_FAILING: dict[str, Any] = {"color": VERMILION, "alpha": 0.1, "linewidth": 0}


def largest_displacements(solution: Solution) -> np.ndarray:
    """By state, in um."""
    return np.sqrt([np.einsum("ij,ij->i", field, field).max() for field in solution.displacements])


def deformed_figure(solution: Solution, state: int | str | None = None) -> Figure:
    """The magnified, deformed part in one state, given by name or by number from 0. The default is the worst."""
    _require_valid(solution)
    layout, index = solution.layout, _state_number(solution, state)
    mesh, shown, field = layout.model.mesh, layout.model.states[index], solution.displacements[index]
    largest = np.linalg.norm(field, axis=1).max()
    times, drawing = magnification(largest, mesh.extent), drawing_of(mesh)
    bands = draw_state(drawing, solution, index, times, band_levels(largest))
    if mesh.dimension == 2 and len(mesh.cells) <= _MOST_CELLS_RULED:
        cells = mesh.cells[layout.model.machining.live(shown.stage), : mesh.element.corners]
        corners = (mesh.nodes + field * times / 1000)[cells]
        rules = PolyCollection(corners, facecolors="none", edgecolors="#ffffff30", linewidths=0.3, rasterized=True)
        drawing.axes.add_collection(rules)
    for seat in seats_of(layout):
        shift = field[mesh.nearest_node(seat.place(seat.at))] @ seat.inward * times / 1000
        draw_seat(drawing, seat, shift=shift * seat.inward)
    title = f"{shown.name.capitalize()}: up to {quantity(largest, 'um')}, magnified {number(times)} times"
    drawing.finish(title if solution.holds else f"{title}\nNot physical: {plain(solution.fault, 60)}", below=0.6)
    colour_bar(drawing.axes, bands, DISPLACEMENT, below=True)
    return drawing.figure


def drawing_of(mesh: Mesh) -> ScaleDrawing:
    """An empty drawing for a field on the part."""
    return (SolidDrawing if mesh.dimension == 3 else ScaleDrawing)(mesh.nodes)


def draw_seat(drawing: ScaleDrawing, seat: Seat, note: str = "", shift: np.ndarray | float = 0.0) -> None:
    """A contact, moved by `shift` in mm. A solid must be drawn first."""
    if isinstance(drawing, SolidDrawing):
        drawing.contact(seat, note, shift)
    else:
        draw_contact(drawing, seat._replace(start=seat.start + shift), note)


def draw_state(
    drawing: ScaleDrawing, solution: Solution, index: int, times: float, levels: np.ndarray
) -> ScalarMappable:
    """The part, moved `times` as far as it does, in bands between `levels` in um, and the cutter."""
    layout, axes = solution.layout, drawing.axes
    mesh, shown = layout.model.mesh, layout.model.states[index]
    live, size = layout.model.machining.live(shown.stage), np.linalg.norm(solution.displacements[index], axis=1)
    moved = mesh.nodes + solution.displacements[index] * times / 1000
    colours = "viridis" if mesh.dimension == 2 else "YlGnBu"  # edges and shading need a light ground
    bands = draw_bands(drawing, mesh, live, moved, size, levels, colours)
    if mesh.dimension == 2:
        axes.add_artist(PathPatch(outline(mesh, live), fill=False, edgecolor="#97a2ad", linewidth=0.8, linestyle="--"))
        axes.add_artist(PathPatch(outline(mesh, live, moved), fill=False, edgecolor=INK, linewidth=0.7))
    if shown.front is not None and isinstance(drawing, SolidDrawing):
        draw_front(drawing, shown.front, layout.force_on_part(shown), INK, moved - mesh.nodes)
    elif shown.front is not None:
        ends = shown.front.ends + (moved - mesh.nodes)[[mesh.nearest_node(end) for end in shown.front.ends]]
        axes.plot(*ends.T, color="white", linewidth=4, solid_capstyle="butt", zorder=4)
        draw_cutter(drawing, ends, layout.force_on_part(shown), INK)
    draw_peak(drawing, moved[size.argmax()])
    return bands


def draw_bands(
    drawing: ScaleDrawing,
    mesh: Mesh,
    live: np.ndarray,
    nodes: np.ndarray,
    values: np.ndarray,
    levels: np.ndarray,
    colours: str,
) -> ScalarMappable:
    """The `live` cells with their nodes at `nodes`, coloured by the nodes' `values`."""
    beyond: Any = "max" if values.max() > levels[-1] else "neither"
    if isinstance(drawing, SolidDrawing):
        scale = ScalarMappable(BoundaryNorm(levels, 256, extend=beyond), colours)
        drawing.paint(Surface(mesh, live), nodes, scale, values)
        return scale
    tiles = Triangulation(nodes[:, 0], nodes[:, 1], triangles(mesh, live))
    bands = drawing.axes.tricontourf(tiles, values, levels=levels, cmap=colours, extend=beyond)
    bands.set_rasterized(len(mesh.cells) > _MOST_CELLS_RULED)
    return bands


def draw_peak(drawing: ScaleDrawing, place: np.ndarray) -> None:
    """A white dot."""
    places = [place]
    if isinstance(drawing, SolidDrawing):
        places = [view(place)[:2] for view in drawing.showing(place)]
    drawing.axes.plot(*np.transpose(places), "o", ms=7, markerfacecolor="white", markeredgecolor=INK, zorder=7)


def band_levels(largest: float) -> np.ndarray:
    """Round values from 0 to at least `largest`."""
    return np.asarray(MaxNLocator(16, steps=[1, 2, 2.5, 5, 10]).tick_values(0, largest or 1.0))


def reactions_figure(solution: Solution) -> Figure:
    """Reactions, screw clamps' forces and slip margins at each position of the cutter, then any gaps and slides.

    Where the cutter turns, a line is the least of its angles, and a band reaches to the most.
    """
    _require_valid(solution)
    kinds = solution.margins
    shown = [name for name in solution.normal if any(name in margin.forces for margin in kinds)]
    looks: dict[str, dict[str, Any]] = {
        name: {"color": SERIES[index % len(SERIES)], "marker": MARKERS[index % len(MARKERS)], "ms": 4.5}
        for index, name in enumerate(shown)
    }
    entries: list[tuple[object, str]] = [(Line2D([], [], **looks[name]), plain(name, 20)) for name in shown]
    moved = solution.moved_by_position
    figure = new_figure(1.2 + 1.7 * (len(kinds) + len(moved)) + 0.22 * math.ceil(len(shown) / 4))
    panels = figure.subplots(len(kinds) + len(moved), sharex=True, squeeze=False)[:, 0]
    places = kinds[0].positions.unique()
    stride = math.ceil(len(places) / _MOST_STATES_NAMED)
    for axes, margin in zip(panels, kinds, strict=False):
        _draw_margin(axes, margin, looks, math.ceil(stride / 3))
    for axes, (noun, um) in zip(panels[len(kinds) :], moved.items(), strict=True):
        for name, column in um.items():
            axes.plot(column.to_numpy(), markevery=math.ceil(stride / 3), **looks[str(name)])
        axes.axhline(0, color=INK, linewidth=0.8)
        axes.grid(axis="y", color=RULE)
        label_axes(axes, "", with_unit(noun, "um"), "")
    if not solution.holds:
        entries.append((Patch(**_FAILING), "Does not hold"))
    named = range(0, len(places), stride)
    panels[-1].set_xticks(named, places[named], rotation=35, ha="right", rotation_mode="anchor")
    key(figure, entries)
    return figure


def _draw_margin(axes: Axes, margin: Margin, looks: dict[str, dict[str, Any]], every: int) -> None:
    least, most = margin.least, margin.most
    for name, column in least.items():
        axes.plot(column.to_numpy(), markevery=every, **looks[name])
        if len(least) < len(margin.forces):
            axes.fill_between(range(len(least)), column, most[name], color=looks[name]["color"], alpha=0.14, lw=0)
    force, contact, state = margin.weakest
    place = weakest_place(least)[0]
    axes.plot(place, force, "o", ms=12, markerfacecolor="none", markeredgecolor=INK, clip_on=False)
    axes.axhline(0, color=INK, linewidth=0.8)
    if force < 0:
        axes.set_ylim(axes.get_ylim())
        axes.axhspan(axes.get_ylim()[0], 0, **_FAILING)
    axes.grid(axis="y", color=RULE)
    title = f"Least: {quantity(force, 'N')} at {plain(contact, 20)} ({state})"
    label_axes(axes, "", f"{margin.noun.capitalize()} (N)", title)


def _require_valid(solution: Solution) -> None:
    if solution.reason:
        raise InputError(f"this layout has no results to draw: {solution.reason}.")


def _state_number(solution: Solution, state: int | str | None) -> int:
    names = list(solution.reactions.index)
    if state is None:
        return int(largest_displacements(solution).argmax())
    if isinstance(state, str):
        if state not in names:
            raise InputError(f"there is no state '{state}'; {suggest(state, names)}")
        return names.index(state)
    if not 0 <= state < len(names):
        raise InputError(f"there is no state {state}; they run from 0 to {len(names) - 1}.")
    return state


def magnification(largest_um: float, extent_mm: float) -> float:
    """1, 2 or 5 times a power of ten, and at least 1."""
    most = max(_SHOWN_MOVEMENT * 1000 * extent_mm / largest_um, 1) if largest_um else 1
    power = 10 ** math.floor(math.log10(most))
    return max(step * power for step in (1, 2, 5) if step * power <= most or step == 1)
