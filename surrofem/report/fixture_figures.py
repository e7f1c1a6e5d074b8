"""A fixture drawn to scale: the part, its contacts, the forces on it and the material that the cuts remove."""

from collections.abc import Iterator, Mapping
from itertools import product
from typing import Any

import numpy as np
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.patches import Circle, Patch, PathPatch, Polygon, Rectangle
from scipy.spatial import ConvexHull

from surrofem.core.errors import InputError, suggest
from surrofem.core.wording import without_round_off
from surrofem.fem.machining.fronts import Front
from surrofem.fem.machining.paths import tips_of
from surrofem.fem.solution import Layout
from surrofem.fem.spec.paths import ToolPath
from surrofem.report.drawing.scale_drawing import ScaleDrawing
from surrofem.report.drawing.shapes import outline
from surrofem.report.drawing.solid_drawing import SolidDrawing, box_corners
from surrofem.report.drawing.surface import Surface
from surrofem.report.drawing.symbols import ARROW, Seat, contact_key, datum_of, draw_contact, seats_of
from surrofem.report.style import GREEN, GREY, INK, ORANGE, PURPLE, STEEL, key, plain
from surrofem.report.words import TORQUE, number, quantity

_LANE, _BEYOND = 6.0, 24.0  # points: between bars of ranges; how far past the part a zone is sure to be shown
_CUTTER_TEXT, _ZONE_TEXT = "#00785a", "#9c4577"  # dark enough to read
_PATH: dict[str, Any] = {"arrowstyle": "->", "color": _CUTTER_TEXT, "linewidth": 0.9, "shrinkA": 4, "shrinkB": 2}
_RANGE: dict[str, Any] = {"fill": False, "linestyle": ":", "linewidth": 1.5, "zorder": 4.5}
_DATUM: dict[str, Any] = {
    "marker": "o",
    "ms": 8,
    "color": INK,
    "fillstyle": "left",
    "mfcalt": "w",
    "ls": "",
    "zorder": 7,
}
_REMOVED: dict[str, Any] = {"facecolor": "#fdf3dc", "edgecolor": "#e8c877", "hatch": "////", "linewidth": 0}
_KEEP_OUT: dict[str, Any] = {"facecolor": f"{PURPLE}22", "edgecolor": f"{PURPLE}aa", "hatch": "xxx", "linewidth": 0.7}
_CUTTER_ROOM: dict[str, Any] = {"facecolor": f"{GREEN}12", "edgecolor": GREEN, "linestyle": ":", "linewidth": 0.8}


def layout_figure(layout: Layout, datum: bool = False) -> Figure:
    """The part with its locators, clamps, keep-out zones, cutter forces and the material that is cut away."""
    return setup_figure(layout, {}, datum)


def setup_figure(layout: Layout, ranges: Mapping[str, tuple[Any, Any]], datum: bool = False) -> Figure:
    """The layout, with the least and most of each named contact's position `at`, in mm: on a solid, two points."""
    names = [contact.name for contact in layout.spec.contacts]
    if unknown := [name for name in ranges if name not in names]:
        raise InputError(f"there is no contact '{unknown[0]}'; {suggest(unknown[0], names)}")
    seats = seats_of(layout)
    drawing, entries = (_draw_solid if layout.spec.dimension == 3 else _draw_plane)(layout, seats, ranges)
    entries = [*contact_key(seats), *entries]
    if datum:
        place = datum_of(layout)
        places = [view(place)[:2] for view in drawing.showing(place)] if isinstance(drawing, SolidDrawing) else [place]
        entries.append((drawing.axes.plot(*np.transpose(places), **_DATUM)[0], "Datum"))
    columns = 5 if len(entries) <= 5 and sum(len(label) for _, label in entries) < 50 else 4
    drawing.finish("", below=0.25 + 0.2 * -(-len(entries) // columns))
    key(drawing.figure, entries, columns)
    return drawing.figure


def _draw_solid(
    layout: Layout, seats: list[Seat], ranges: Mapping[str, tuple[Any, Any]]
) -> tuple[ScaleDrawing, list[tuple[object, str]]]:
    """The drawing, and the legend's entries other than the contacts."""
    mesh, uncut = layout.model.mesh, layout.model.machining.uncut
    drawing = SolidDrawing(mesh.nodes, projections=True)
    drawing.paint(Surface(mesh, uncut), mesh.nodes, STEEL, np.zeros(len(mesh.nodes)))
    entries: list[tuple[object, str]] = []
    if layout.spec.cuts:
        entries.append((Line2D([], [], color=GREEN, linewidth=2.5), "Cutter"))
    if not uncut.all():
        drawing.tint(Surface(mesh, ~uncut), mesh.nodes, ORANGE)
        entries.append((Patch(facecolor=f"{ORANGE}60", edgecolor=ORANGE), "Removed"))
    for seat in seats:
        drawing.contact(seat, "" if seat.force is None else quantity(seat.force, "N"))
    for index, loads in enumerate(cut_loads(layout)):
        fronts, shown, force = _shown(layout, index, loads)
        tail = draw_front(drawing, shown, force, GREEN)[0]
        away = -force[:2] / np.hypot(*force[:2]) if force[:2].any() else np.array([0.0, 1.0])
        drawing.label(_cut_label(layout, index, loads), tail, away, _CUTTER_TEXT)
        if isinstance(cut := layout.model.geometry.cuts[index], ToolPath):
            path = tips_of(mesh, cut)
            _draw_tool(drawing, drawing.views[0](np.append(shown.ends[1], 0))[:2], cut)
        else:
            path = np.array([_front_corners(front)[:2].mean(axis=0) for front in fronts])
        path = path[np.append(True, np.diff(path, axis=0).any(axis=1))]
        for view in drawing.views:
            line = view(path)[:, :2]
            if np.ptp(line, axis=0).max() > drawing.point:
                drawing.line(line, _CUTTER_TEXT, 0.9)
                _draw_arrowhead(drawing, line)
    entries += _draw_zones(drawing, layout)
    roaming = [seat for seat in seats if seat.name in ranges and np.ptp(ranges[seat.name], axis=0).any()]
    for seat, view in product(roaming, drawing.views[:3]):
        box = view(box_corners(*ranges[seat.name]))[:, :2]
        low, size = box.min(axis=0), np.ptp(box, axis=0)
        drawing.axes.add_patch(Rectangle(tuple(low), *size, color=seat.colour, **_RANGE))
    if roaming:
        entries.append((Patch(color=GREY, **_RANGE), "Range of a pad's centre"))
    return drawing, entries


def _draw_plane(
    layout: Layout, seats: list[Seat], ranges: Mapping[str, tuple[Any, Any]]
) -> tuple[ScaleDrawing, list[tuple[object, str]]]:
    mesh, uncut = layout.model.mesh, layout.model.machining.uncut
    drawing = ScaleDrawing(mesh.nodes)
    whole = outline(mesh, np.ones_like(uncut))
    drawing.axes.add_patch(PathPatch(whole, facecolor=STEEL, edgecolor=GREY, linewidth=0.8))
    entries: list[tuple[object, str]] = []
    if layout.spec.cuts:
        entries.append((Line2D([], [], color=GREEN, linewidth=2.5), "Cutter"))
    if not uncut.all():
        drawing.axes.add_patch(PathPatch(outline(mesh, ~uncut), **_REMOVED))
        drawing.axes.add_patch(PathPatch(whole, fill=False, edgecolor=GREY, linewidth=0.8))
        entries.append((Patch(**_REMOVED), "Removed"))
    drawing.axes.add_patch(PathPatch(outline(mesh, uncut), fill=False, edgecolor=INK, linewidth=1.1))
    for seat in seats:
        draw_contact(drawing, seat, "" if seat.force is None else quantity(seat.force, "N"))
    for index, loads in enumerate(cut_loads(layout)):
        _draw_cut(drawing, layout, index, loads)
    entries += _draw_zones(drawing, layout)
    if ranges:
        straight = {contact.name for contact in layout.spec.contacts if contact.edge}
        _draw_ranges(drawing, [seat for seat in seats if seat.name in ranges and seat.name in straight], ranges)
        entries.append((Line2D([], [], color=GREY, marker="o", ms=3.5, linewidth=1.4), "Range of position"))
    return drawing, entries


def cut_loads(layout: Layout) -> list[np.ndarray]:
    """For each cut, a row per state: the force along each axis in N, and the torque in N mm."""
    loads: list[list[np.ndarray]] = [[] for _ in layout.spec.cuts]
    for state in layout.model.states:
        if state.front is not None:
            loads[state.front.cut].append(layout.cut_force(state))
    return [without_round_off(np.array(rows), np.abs(rows).max()) for rows in loads]


def peak_loads(loads: np.ndarray) -> tuple[np.ndarray, float]:
    """The largest force and the largest torque among one cut's loads."""
    return loads[np.linalg.norm(loads[:, :-1], axis=1).argmax(), :-1], loads[np.abs(loads[:, -1]).argmax(), -1]


def draw_cutter(
    drawing: ScaleDrawing, ends: np.ndarray, force: np.ndarray, colour: str
) -> tuple[np.ndarray, np.ndarray]:
    """The cutting front between `ends`, (2, 2) in mm, and its force. Returns the arrow's tail and its direction."""
    drawing.axes.plot(*ends.T, color=colour, linewidth=2.5, solid_capstyle="butt", zorder=5)
    if not force.any():
        return ends.mean(axis=0), np.array([0.0, -1.0])
    direction = force / np.hypot(*force)
    return drawing.arrow(ends.mean(axis=0), direction, 1.7 * ARROW, colour), direction


def draw_front(
    drawing: SolidDrawing, front: Front, force: np.ndarray, colour: str, moved: np.ndarray | None = None
) -> list[np.ndarray]:
    """The cutting front of a solid and its force, in the views that show it. Returns the arrow's tail in each.

    It follows the nodes, if they are `moved` by so many mm.
    """
    corners = _front_corners(front) + (0 if moved is None else moved[front.surface_nodes[[0, 0, -1, -1]]])
    views = drawing.showing(corners.mean(axis=0))
    for view in views:
        drawing.axes.add_patch(Polygon(view(corners)[:, :2], fc=f"{GREEN}90", ec=colour, lw=1.2, zorder=5))
    return [drawing.force(view, corners.mean(axis=0), force, colour, 1.7 * ARROW) for view in views]


def _front_corners(front: Front) -> np.ndarray:
    """The two at the top first."""
    top, bottom = front.points[[0, -1]]
    span = np.append(front.ends[1] - front.ends[0], 0)
    return np.array([top, top + span, bottom + span, bottom])


def _shown(layout: Layout, index: int, loads: np.ndarray) -> tuple[list[Front], Front, np.ndarray]:
    """A cut's fronts, the one to draw, and the peak force as it would act there."""
    fronts = [state.front for state in layout.model.states if state.front and state.front.cut == index]
    shown = fronts[len(fronts) * (index + 1) // (len(layout.spec.cuts) + 1)]
    return fronts, shown, peak_loads(loads)[0] @ shown.frame


def _draw_tool(drawing: ScaleDrawing, centre: np.ndarray, path: ToolPath) -> None:
    drawing.axes.add_patch(Circle(tuple(centre), path.diameter / 2, fc=f"{GREEN}30", ec=GREEN, lw=1, zorder=4))


def _draw_arrowhead(drawing: ScaleDrawing, line: np.ndarray) -> None:
    before = line[np.hypot(*(line - line[-1]).T) > drawing.point / 10][-1]
    tail = line[-1] + 8 * drawing.point * (before - line[-1]) / np.hypot(*(before - line[-1]))
    drawing.axes.annotate("", tuple(line[-1]), tuple(tail), arrowprops=_PATH | {"shrinkA": 0, "shrinkB": 0})


def _cut_label(layout: Layout, index: int, loads: np.ndarray) -> str:
    force, torque = peak_loads(loads)
    name = "Cutter" if len(layout.spec.cuts) == 1 else f"Cut {index + 1}"
    name += ", at its peak" * bool(np.ptp(loads, axis=0).any())
    if isinstance(layout.model.geometry.cuts[index], ToolPath):  # its components turn with the feed
        return "\n".join([name, quantity(float(np.linalg.norm(force)), "N")])
    return "\n".join([name, f"({', '.join(map(number, force))}) N", *[quantity(torque, TORQUE)] * bool(torque)])


def _draw_cut(drawing: ScaleDrawing, layout: Layout, index: int, loads: np.ndarray) -> None:
    """The cutter part of the way along its path with its largest loads, and an arrowhead where the path ends."""
    cuts, force = layout.model.geometry.cuts, peak_loads(loads)[0]
    if isinstance(cut := cuts[index], ToolPath):
        _, shown, force = _shown(layout, index, loads)
        ends, line = shown.ends[[0, 0]], np.array(cut.points)
        _draw_tool(drawing, shown.ends[1], cut)
        drawing.line(line, _CUTTER_TEXT, 0.9)
        _draw_arrowhead(drawing, line)
    else:
        ends, last = cut.front_at(cut.steps * (index + 1) / (len(cuts) + 1)), cut.front_at(cut.steps)
        drawing.axes.annotate("", tuple(last.mean(axis=0)), tuple(ends.mean(axis=0)), arrowprops=_PATH)
    tail, direction = draw_cutter(drawing, ends, force, GREEN)
    drawing.label(_cut_label(layout, index, loads), tail, -direction, _CUTTER_TEXT)


def _draw_zones(drawing: ScaleDrawing, layout: Layout) -> Iterator[tuple[object, str]]:
    """Where no pad may sit, as far as it is near the part. Yields the legend's entries."""
    zones, named, nodes = layout.model.geometry.zones, layout.spec.keep_out, layout.model.mesh.nodes[:, :2]
    low, high = nodes.min(axis=0) - _BEYOND * drawing.point, nodes.max(axis=0) + _BEYOND * drawing.point
    for zone, spec in zip(zones, named, strict=False):
        drawing.axes.add_artist(Polygon(zone.outline, zorder=2, **_KEEP_OUT))
        near = np.clip(zone.outline, low, high)
        drawing.axes.update_datalim(near)
        middle = (near.min(axis=0) + near.max(axis=0)) / 2
        offset = (middle - (low + high) / 2) / (high - low)
        away = np.eye(2)[np.abs(offset).argmax()] * np.where(offset < 0, -1, 1)
        drawing.label(plain(spec.name, 20), middle + away * np.ptp(near, axis=0) / 2, away, _ZONE_TEXT)
    if named:
        yield Patch(**_KEEP_OUT), "Keep-out zone"
    turn = np.linspace(0, 2 * np.pi, 72, endpoint=False)
    circle = np.column_stack([np.cos(turn), np.sin(turn)])
    paths = [number for number, cut in enumerate(layout.model.geometry.cuts, 1) if isinstance(cut, ToolPath)]
    rooms = [zone for zone in zones[len(named) :] if zone.margin > 0 and int(zone.name.split()[-1]) not in paths]
    for zone in rooms:  # each is convex; a tool path shows its tool instead
        rim = (np.array(zone.outline)[:, None] + zone.margin * circle).reshape(-1, 2)
        drawing.axes.add_artist(Polygon(rim[ConvexHull(rim).vertices], zorder=2, **_CUTTER_ROOM))
        drawing.axes.update_datalim(np.clip(rim, low, high))
    if rooms:
        yield Patch(**_CUTTER_ROOM), "Room for the cutter"


def _draw_ranges(drawing: ScaleDrawing, seats: list[Seat], ranges: Mapping[str, tuple[float, float]]) -> None:
    """Each range as a bar just inside its edge, tied to its pad. Ranges that overlap take separate lanes."""
    bars: list[np.ndarray] = []
    for seat in seats:
        span, step = np.array([seat.place(at) for at in ranges[seat.name]]), _LANE * drawing.point * seat.inward
        inset = step
        while any(_overlap(span + inset, other, seat, drawing.point) for other in bars):
            inset = inset + step
        bars.append(span + inset)
        tick = 0.35 * step
        for line in (bars[-1], *(np.array([end - tick, end + tick]) for end in bars[-1])):
            drawing.axes.plot(*line.T, color=seat.colour, linewidth=1.4, zorder=4)
        tie = [seat.place(seat.at), seat.place(seat.at) + inset]
        drawing.axes.plot(*np.transpose(tie), color=seat.colour, linewidth=0.8, marker="o", ms=3.5, markevery=[1])


def _overlap(bar: np.ndarray, other: np.ndarray, seat: Seat, point: float) -> bool:
    ours, theirs = bar @ seat.along, other @ seat.along
    in_lane = np.abs((other - bar[0]) @ seat.inward).max() < point
    return bool(in_lane and ours.min() < theirs.max() and theirs.min() < ours.max())
