"""A fixture drawn to scale: the part, its contacts, the forces on it and the material that the cuts remove."""

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.patches import Patch, PathPatch, Polygon
from scipy.spatial import ConvexHull

from surrofem.core.errors import InputError, suggest
from surrofem.core.wording import without_round_off
from surrofem.fem.solution import Layout
from surrofem.report.drawing.scale_drawing import ScaleDrawing
from surrofem.report.drawing.shapes import outline
from surrofem.report.drawing.symbols import ARROW, Seat, contact_key, draw_contact, seats_of
from surrofem.report.style import GREEN, GREY, INK, PURPLE, STEEL, key, plain
from surrofem.report.words import TORQUE, number, quantity

_LANE, _BEYOND = 6.0, 24.0  # points: between bars of ranges; how far past the part a zone is sure to be shown
_CUTTER_TEXT, _ZONE_TEXT = "#00785a", "#9c4577"  # dark enough to read
_REMOVED: dict[str, Any] = {"facecolor": "#fdf3dc", "edgecolor": "#e8c877", "hatch": "////", "linewidth": 0}
_KEEP_OUT: dict[str, Any] = {"facecolor": f"{PURPLE}22", "edgecolor": f"{PURPLE}aa", "hatch": "xxx", "linewidth": 0.7}
_CUTTER_ROOM: dict[str, Any] = {"facecolor": f"{GREEN}12", "edgecolor": GREEN, "linestyle": ":", "linewidth": 0.8}


def layout_figure(layout: Layout) -> Figure:
    """The part with its locators, clamps, keep-out zones, cutter forces and the material that is cut away."""
    return setup_figure(layout, {})


def setup_figure(layout: Layout, ranges: Mapping[str, tuple[float, float]]) -> Figure:
    """The layout, with the range in mm of each named contact's position `at`."""
    names = [contact.name for contact in layout.spec.contacts]
    if unknown := [name for name in ranges if name not in names]:
        raise InputError(f"there is no contact '{unknown[0]}'; {suggest(unknown[0], names)}")
    mesh, uncut, seats = layout.model.mesh, layout.model.machining.uncut, seats_of(layout)
    drawing = ScaleDrawing(mesh.nodes)
    whole = outline(mesh, np.ones_like(uncut))
    drawing.axes.add_patch(PathPatch(whole, facecolor=STEEL, edgecolor=GREY, linewidth=0.8))
    entries = list(contact_key(seats))
    if not uncut.all():
        drawing.axes.add_patch(PathPatch(outline(mesh, ~uncut), **_REMOVED))
        drawing.axes.add_patch(PathPatch(whole, fill=False, edgecolor=GREY, linewidth=0.8))
        entries += [(Line2D([], [], color=GREEN, linewidth=2.5), "Cutter"), (Patch(**_REMOVED), "Removed")]
    drawing.axes.add_patch(PathPatch(outline(mesh, uncut), fill=False, edgecolor=INK, linewidth=1.1))
    for seat in seats:
        draw_contact(drawing, seat, "" if seat.force is None else quantity(seat.force, "N"))
    for index, loads in enumerate(cut_loads(layout)):
        _draw_cut(drawing, layout, index, loads)
    entries += _draw_zones(drawing, layout)
    if ranges:
        _draw_ranges(drawing, [seat for seat in seats if seat.name in ranges], ranges)
        entries.append((Line2D([], [], color=GREY, marker="o", ms=3.5, linewidth=1.4), "Range of position"))
    columns = 5 if len(entries) <= 5 and sum(len(label) for _, label in entries) < 50 else 4
    drawing.finish("", below=0.25 + 0.2 * -(-len(entries) // columns))
    key(drawing.figure, entries, columns)
    return drawing.figure


def cut_loads(layout: Layout) -> list[np.ndarray]:
    """For each cut, (states, 3): Fx and Fy in N and the torque in N mm."""
    loads: list[list[np.ndarray]] = [[] for _ in layout.spec.cuts]
    for state in layout.model.states:
        if state.front is not None:
            loads[state.front.cut].append(layout.cut_force(state))
    return [without_round_off(np.array(rows), np.abs(rows).max()) for rows in loads]


def peak_loads(loads: np.ndarray) -> tuple[np.ndarray, float]:
    """The largest force and the largest torque among one cut's loads."""
    return loads[np.hypot(*loads[:, :2].T).argmax(), :2], loads[np.abs(loads[:, 2]).argmax(), 2]


def draw_cutter(
    drawing: ScaleDrawing, ends: np.ndarray, force: np.ndarray, colour: str
) -> tuple[np.ndarray, np.ndarray]:
    """The cutting front between `ends`, (2, 2) in mm, and its force. Returns the arrow's tail and its direction."""
    drawing.axes.plot(*ends.T, color=colour, linewidth=2.5, solid_capstyle="butt", zorder=5)
    if not force.any():
        return ends.mean(axis=0), np.array([0.0, -1.0])
    direction = force / np.hypot(*force)
    return drawing.arrow(ends.mean(axis=0), direction, 1.7 * ARROW, colour), direction


def _draw_cut(drawing: ScaleDrawing, layout: Layout, index: int, loads: np.ndarray) -> None:
    """The cutter part of the way along its path with its largest loads, and an arrowhead where the path ends."""
    cuts, (force, torque) = layout.model.geometry.cuts, peak_loads(loads)
    cut = cuts[index]
    ends = cut.front_at(cut.steps * (index + 1) / (len(cuts) + 1))
    tail, direction = draw_cutter(drawing, ends, force, GREEN)
    name = ("Cutter" if len(cuts) == 1 else f"Cut {index + 1}") + ", at its peak" * bool(np.ptp(loads, axis=0).any())
    lines = [name, f"({number(force[0])}, {number(force[1])}) N", *[quantity(torque, TORQUE)] * bool(torque)]
    drawing.label("\n".join(lines), tail, -direction, _CUTTER_TEXT)
    path = {"arrowstyle": "->", "color": _CUTTER_TEXT, "linewidth": 0.9, "shrinkA": 4, "shrinkB": 2}
    drawing.axes.annotate("", tuple(cut.front_at(cut.steps).mean(axis=0)), tuple(ends.mean(axis=0)), arrowprops=path)


def _draw_zones(drawing: ScaleDrawing, layout: Layout) -> Iterator[tuple[object, str]]:
    """Where no pad may sit, as far as it is near the part. Yields the legend's entries."""
    zones, named, nodes = layout.model.geometry.zones, layout.spec.keep_out, layout.model.mesh.nodes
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
    rooms = [zone for zone in zones[len(named) :] if zone.margin > 0]  # each is convex
    for zone in rooms:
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
