"""Pins, V-blocks and flats, each as the plain pads that stand for it."""

from collections.abc import Iterator, Sequence
from itertools import pairwise, product
from typing import Any

import numpy as np

from surrofem.core.errors import InputError
from surrofem.core.expression import Expression
from surrofem.fem.spec.contacts import ClampSpec, ContactSpec, LocatorSpec
from surrofem.fem.spec.numbers import names_in

_PIN_PADS = 16  # between two of them, the part travels 2 % further than in a round bore
_CELLS = 16, 48, 24  # of a flat: in the plane; on a solid; and there with friction, which trebles a cell's unknowns
_ACROSS = {"x": (1, 2), "y": (0, 2), "z": (0, 1)}  # an angle turns from the first of these axes to the second


class Cell(LocatorSpec):
    """One of an element's pads."""

    owner: str
    share: float = 1.0  # of the element's stiffness
    shift: tuple[float, float] = (0.0, 0.0)  # on a solid's flat: from `at` along the face's axes, in its own sides
    frame: Any = None  # on a solid's round face: the directions of the radius, the tangent and the axis

    @property
    def element(self) -> str:
        return self.owner

    @property
    def shaping(self) -> Any:
        return self.frame or super().shaping


def as_pads(
    locators: Sequence[LocatorSpec], clamps: Sequence[ClampSpec]
) -> tuple[tuple[LocatorSpec, ...], tuple[ClampSpec, ...]]:
    """A flat clamp is a jaw. Its cells join the locators, and the clamp itself pushes only on them."""
    pads: list[Any] = []
    for one in (*locators, *(clamp for clamp in clamps if clamp.kind == "flat")):
        if one.kind == "pad":
            pads.append(_on_circle(one))
            continue
        changes = _flat(one) if one.kind == "flat" else _round(one, locators)
        shared: dict[str, Any] = (
            vars(one) | {"owner": one.name} | ({"stiffness": None} if isinstance(one, ClampSpec) else {})
        )
        pads += [
            Cell.model_construct(None, **shared | change | {"name": f"{one.name} ({number})"})
            for number, change in enumerate(changes, 1)
        ]
    smooth = {"friction": None, "shear_stiffness": None}
    return tuple(pads), tuple(
        one.model_copy(update=smooth) if one.kind == "flat" else _on_circle(one) for one in clamps
    )


def _formula(template: str, *terms: Any) -> Expression:
    def text(term: Any) -> str:
        if not isinstance(term, Expression):
            return repr(float(term))
        return f"`{term.text}`" if term.text in term.names else term.text

    return Expression(template.format(*(f"({text(term)})" for term in terms)))


def _on_circle(pad: Any) -> Any:
    return pad.model_copy(update={"at": _arc(pad, pad.angle)}) if pad.centre else pad


def _arc(contact: ContactSpec, angle: Any) -> Expression:
    return _formula("radians{} * {} / 2", angle, contact.diameter)


def _strips(count: int) -> list[tuple[float, float]]:
    """The middle and width of each, as shares of the whole. They narrow towards the rim, where the pressure peaks."""
    ends = -np.cos(np.linspace(0, np.pi, count + 1)) / 2
    return [((low + high) / 2, high - low) for low, high in pairwise(ends)]


def cell_count(flat: ContactSpec) -> int:
    return flat.cells or _CELLS[0 if flat.size is None else 2 if flat.friction else 1]


def _flat(flat: ContactSpec) -> Iterator[dict[str, Any]]:
    cells = cell_count(flat)
    if flat.size is None:
        for middle, share in _strips(cells):
            at = _formula("{} + {} * {}", flat.at, middle, flat.width)
            yield {"at": at, "width": _formula("{} * {}", share, flat.width), "share": share}
        return
    sides = np.ones(2) if names_in(flat.size) else np.array([max(side({}), 1e-9) for side in flat.size])
    rows = int(np.clip(round(np.sqrt(cells * sides[0] / sides[1])), 2, cells // 2))
    for strips in product(_strips(rows), _strips(max(round(cells / rows), 2))):
        offset, shares = zip(*strips, strict=True)
        size = tuple(_formula("{} * {}", share, side) for share, side in zip(shares, flat.size, strict=True))
        shift = tuple(float(middle / share) for middle, share in zip(offset, shares, strict=True))
        yield {"size": size, "share": float(np.prod(shares)), "shift": shift}


def _round(element: ContactSpec, locators: Sequence[LocatorSpec]) -> Iterator[dict[str, Any]]:
    centre, diameter = element.centre or (), element.diameter
    width, heights, share = _formula("{} * {}", diameter, np.pi / _PIN_PADS), [0.0], 1.0
    if element.kind == "v-block":
        flank = _formula("90 - {} / 2", element.opening or 90)
        angles = [_formula("{} + {} * {}", element.angle or 270, side, flank) for side in (-1, 1)]
        heights = [-0.25, 0.25] if element.length else heights
        share = 1 / (2 * len(heights))
    else:
        turns = np.arange(0, 360, 360 / _PIN_PADS if element.kind == "pin" else 180)
        first = 0 if element.kind == "pin" else element.angle or _square_to_pin(element, locators)
        angles = [_formula("{} + {}", first, turn) for turn in turns]
    common = {"share": share, "gap": _formula("{} / 2", element.clearance) if element.clearance else element.gap}
    width = element.width or width
    for angle, height in product(angles, heights):
        if len(centre) == 2:
            yield common | {"at": _arc(element, angle), "width": width}
            continue
        cos, sin = _formula("cos(radians{})", angle), _formula("sin(radians{})", angle)
        order = np.argsort([*_ACROSS[element.axis], "xyz".index(element.axis)])
        zero, one = Expression(0), Expression(1)
        frame = [
            [row[k] for k in order] for row in ([cos, sin, zero], [_formula("-{}", sin), cos, zero], [zero, zero, one])
        ]
        at = tuple(
            _formula("{} + {} * {} / 2 + {} * {} * {}", middle, radial, diameter, axial, height, element.length)
            for middle, radial, axial in zip(centre, frame[0], frame[2], strict=True)
        )
        size = width, _formula("{} / {}", element.length, len(heights))
        yield common | {"at": at, "size": size, "width": None, "frame": tuple(map(tuple, frame))}


def _square_to_pin(diamond: ContactSpec, locators: Sequence[LocatorSpec]) -> float:
    pins = [one.centre or () for one in locators if one.kind == "pin"]
    if len(pins) != 1 or len(pins[0]) != len(diamond.centre or ()) or names_in((pins, diamond.centre)):
        raise InputError(f"{diamond.name} needs an angle, unless there is one round pin and both centres are numbers.")
    x, y = ((diamond.centre or ())[axis]({}) - pins[0][axis]({}) for axis in _ACROSS[diamond.axis])
    return float(np.degrees(np.arctan2(y, x))) + 90
