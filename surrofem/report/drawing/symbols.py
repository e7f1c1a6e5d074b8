"""The symbols of contacts. Shapes are in points: across the contact, and outwards from the part."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from matplotlib.lines import Line2D
from matplotlib.path import Path

from surrofem.core.wording import without_round_off
from surrofem.fem.solution import Layout
from surrofem.fem.spec.numbers import number_at
from surrofem.report.drawing.scale_drawing import ScaleDrawing
from surrofem.report.style import BLUE, INK, VERMILION, plain
from surrofem.report.words import number

ARROW = 20.0
_PAD, _TOOTH = 3.5, 3.0
_TRIANGLE = np.array([[0, 0], [-5.5, 10], [5.5, 10]])
_KEY_ARROW = np.array([[0, -5], [-2.4, -0.5], [-0.5, -0.5], [-0.5, 5], [0.5, 5], [0.5, -0.5], [2.4, -0.5], [0, -5]])
_SPRING = np.array([[0, 0], [0, 1.5], [3.5, 2.5], [-3.5, 4.5], [3.5, 6.5], [-3.5, 8.5], [0, 9.5], [0, 11]])
_THREAD = [(3.0 - 1.6 * (step % 2), 4 + 1.5 * step) for step in range(8)]
_HALF_SCREW = np.array([(0, 0), *_THREAD, (1.4, 16), (5.5, 16), (5.5, 20)])
_SCREW = np.vstack([_HALF_SCREW, _HALF_SCREW[:0:-1] * [-1, 1]])


class Seat(NamedTuple):
    """Where a contact sits, in mm, with unit vectors along its edge and into the part.

    On a solid, `start` is the pad's centre and `along` its first axis. Both vectors are zero if it lies on no face.
    """

    name: str
    start: np.ndarray
    along: np.ndarray
    inward: np.ndarray
    at: float
    width: float
    force: float | None  # N; None for a locator
    elastic: bool  # whether it is a spring along its normal
    friction: float  # NaN if it has none
    rim: np.ndarray | None = None  # on a solid, points round the pad
    breadth: float | None = None  # on a solid, the second side of a pad that is not round
    element: str = ""  # its kind, unless it is a plain pad
    pads: tuple["Seat", ...] = ()  # those of a pin or V-block, whose own `start` is the centre of the round face

    @property
    def size(self) -> str:
        """Of the pad, in mm."""
        if self.pads:
            return f"\N{LATIN CAPITAL LETTER O WITH STROKE}{number(self.width)}"
        if self.breadth is not None:
            return f"{number(self.width)} \N{MULTIPLICATION SIGN} {number(self.breadth)}"
        return "\N{LATIN CAPITAL LETTER O WITH STROKE}" * (self.rim is not None) + number(self.width or "point")

    @property
    def colour(self) -> str:
        return BLUE if self.force is None else VERMILION

    @property
    def kind(self) -> str:
        if self.force is None:
            return "elastic locator" if self.elastic else "locator"
        return "screw clamp" if self.elastic else "clamp"

    def place(self, at: float, outside: float = 0.0) -> np.ndarray:
        return self.start + at * self.along - outside * self.inward


def seats_of(layout: Layout) -> list[Seat]:
    """Each contact of a layout, locators first. An element is one contact."""
    pads, contacts, seats = _pad_seats(layout), layout.spec.contacts, []
    jaws = {seat.name: seat for seat in pads if seat.force is not None}
    for name, members in layout.spec.elements.items():
        contact, own = contacts[members[0]], [pads[member] for member in members]
        seat = own[0]._replace(name=name, element=contact.kind, elastic=bool(contact.stiffness))
        if contact.kind == "pad":
            seat = own[0]
        elif contact.kind == "flat":
            seat = jaws[name]._replace(friction=seat.friction, element="jaw") if name in jaws else _whole(seat, own)
        else:
            centre, diameter = number_at(layout.values, (contact.centre, contact.diameter))
            inward = np.mean([one.inward for one in own], axis=0)
            inward = inward / np.linalg.norm(inward) if contact.kind == "v-block" else 0 * inward
            rim = None if seat.rim is None else np.array([one.start for one in own])
            seat = seat._replace(start=np.array(centre), at=0.0, width=diameter, inward=inward, rim=rim, pads=(*own,))
        seats.append(seat)
    return seats


def _whole(first: Seat, cells: list[Seat]) -> Seat:
    """The flat that some cells make up."""
    last = cells[-1]
    if first.rim is None or not first.inward.any():
        return first._replace(at=(first.at + last.at) / 2, width=sum(cell.width for cell in cells))
    centre, axes = (first.start + last.start) / 2, np.array([first.along, np.cross(first.inward, first.along)])
    half = np.abs((first.rim - centre) @ axes.T).max(axis=0)
    rim = centre + [[1, 1], [-1, 1], [-1, -1], [1, -1]] * half @ axes
    return first._replace(start=centre, width=2 * half[0], breadth=2 * half[1], rim=rim)


def _pad_seats(layout: Layout) -> list[Seat]:
    model, loading = layout.model, layout.loading
    forces = [None] * len(layout.spec.locators) + loading.clamp_force[0].tolist()
    seats, solid = [], model.mesh.dimension == 3
    if solid:
        patches = model.faces.place(loading.at, loading.width)
        rims = model.faces.rims(patches, loading.width)[0]
    for index, (contact, force) in enumerate(zip(model.geometry.contacts, forces, strict=True)):
        at, width, friction = loading.at[0, index], loading.width[0, index], loading.friction[0, index]
        elastic = bool(loading.compliance[0, index] > 0) if force is None else index in model.channels.screws
        rim = breadth = None
        if solid:
            start, (inward, along, _), rim = patches.centre[0, index], patches.axes[0, index], rims[index]
            at, width, breadth = 0.0, width[0], None if contact.round else width[1]
        elif model.arcs and contact.circle:
            start, inward = model.arcs.seat(index, at)
            along, at = inward[::-1] * [1, -1], 0.0
        else:
            start, end = np.array(contact.edge)
            along, inward = (end - start) / np.hypot(*(end - start)), model.tracks.normal[index]
        seats.append(Seat(contact.name, start, along, inward, at, width, force, elastic, friction, rim, breadth))
    return seats


def datum_of(layout: Layout) -> np.ndarray:
    """In mm, the corner of the box round the unmachined part where the locators' sides meet.

    Across its axis, the centre of a round pin or else of a V-block's face takes the corner's place.
    """
    nodes = layout.model.mesh.nodes
    pushing = sum(seat.inward for seat in seats_of(layout) if seat.force is None)
    corner = np.where(pushing < -0.5, nodes.max(axis=0), nodes.min(axis=0))
    for centred in [one for kind in ("pin", "v-block") for one in layout.spec.locators if one.kind == kind][:1]:
        across = np.arange(len(corner)) != "xyz".index(centred.axis)
        corner = np.where(across, number_at(layout.values, centred.centre), corner)
    return without_round_off(corner, layout.model.mesh.extent)


def draw_contact(drawing: ScaleDrawing, seat: Seat, note: str = "") -> None:
    """A pad of its true width, toothed if it has friction, with the symbol of its kind and its name over `note`."""
    if seat.pads:
        _draw_round(drawing, seat, note)
        return
    axes = np.array([seat.along, -seat.inward]) * drawing.point
    centre, half, depth = seat.place(seat.at), seat.width / 2 / drawing.point, _PAD * bool(seat.width)
    if seat.width:
        drawing.polygon(centre + [[-half, 0], [half, 0], [half, depth], [-half, depth]] @ axes, seat.colour)
    if np.isfinite(seat.friction):
        drawing.line(centre + _teeth(max(half, 1.5 * _TOOTH)) @ axes, INK, 0.8)
    end = centre + [0, depth] @ axes
    if seat.kind == "clamp":
        end = drawing.arrow(end, seat.inward, ARROW, seat.colour)
    else:
        if seat.kind == "elastic locator":
            drawing.line(end + _SPRING @ axes, seat.colour, 1.1)
            end = end + _SPRING[-1] @ axes
        shape = _TRIANGLE if seat.force is None else _SCREW
        drawing.polygon(end + shape @ axes, seat.colour)
        end = end + [0, shape[:, 1].max()] @ axes
    drawing.label(f"{plain(seat.name, 20)}\n{note}".rstrip("\n"), end, -seat.inward, seat.colour)


def _draw_round(drawing: ScaleDrawing, seat: Seat, note: str) -> None:
    """A pin in its bore, or the flanks of a V."""
    middles = np.array([pad.start for pad in seat.pads])
    end, away = seat.start + np.array([0, seat.width / 2]), np.array([0.0, 1.0])
    if seat.element == "v-block":
        away = -seat.inward
        end = seat.start + away * seat.width / 2 / (seat.pads[0].inward @ seat.inward)
        drawing.line(np.array([1.5 * middles[0] - end / 2, end, 1.5 * middles[1] - end / 2]), seat.colour, 2.5)
    elif seat.element == "pin":
        drawing.polygon(middles, seat.colour)
    else:
        across = seat.pads[0].along * seat.width / 4
        drawing.polygon(np.array([middles[0], seat.start + across, middles[1], seat.start - across]), seat.colour)
    drawing.label(f"{plain(seat.name, 20)}\n{note}".rstrip("\n"), end, away, seat.colour)


def contact_key(seats: list[Seat]) -> Iterator[tuple[object, str]]:
    """The legend's entries for the symbols that these contacts have."""
    kinds = {seat.kind for seat in seats if not seat.pads}
    markers = {
        "locator": _marker("^", BLUE, 6),
        "elastic locator": _marker(Path((_SPRING - [0, 5.5]) * [1, -1]), BLUE, 11, filled=False),
        "clamp": _marker(Path(_KEY_ARROW), VERMILION, 9),
        "screw clamp": _marker(Path(_SCREW - [0, 10]), VERMILION, 12),
    }
    yield from ((marker, kind.capitalize()) for kind, marker in markers.items() if kind in kinds)
    if any(np.isfinite(seat.friction) for seat in seats):
        yield _marker(Path(_teeth(2 * _TOOTH)), INK, 12, filled=False), "Friction"


def _teeth(half: float) -> np.ndarray:
    across = np.linspace(-half, half, 2 * min(round(2 * half / _TOOTH), 200) + 1)
    return np.column_stack([across, -2.5 * (np.arange(len(across)) % 2)])


def _marker(shape: str | Path, colour: str, size: float, filled: bool = True) -> Line2D:
    face = colour if filled else "none"
    return Line2D([], [], color=colour, marker=shape, ms=size, mfc=face, mew=0.4 if filled else 0.9, linestyle="")
