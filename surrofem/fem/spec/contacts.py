"""The locators and clamps of a fixture study, and where each may sit."""

from dataclasses import dataclass
from typing import Annotated, Any, Literal, Self

from pydantic import Field, model_validator

from surrofem.core.errors import InputError
from surrofem.core.expression import Values
from surrofem.core.schema import Number, Place, Section
from surrofem.fem.spec.numbers import Pair, Segment, names_in, number_at

_ROUND = {"centre", "diameter", "length", "axis", "friction"}
_SPRINGS = {"stiffness", "friction", "shear_stiffness", "gap"}
_KEYS = {
    "flat": {"edge", "at", "width", "size", "cells", "force", *_SPRINGS},
    "pin": {"clearance", *_ROUND},
    "diamond pin": {"clearance", "angle", "width", *_ROUND},
    "v-block": {"angle", "opening", "width", *_ROUND, *_SPRINGS},
}
_OF_ELEMENTS = {"cells", "clearance", "opening", "length", "axis"}


class ContactSpec(Section):
    name: str = Field(min_length=1)
    kind: Literal["pad", "flat", "pin", "diamond pin", "v-block"] = "pad"
    edge: tuple[Pair, Pair] | None = None
    at: Place = None  # along the edge; on a solid, a point of a face
    width: Number | None = None
    size: Pair | None = None  # on a solid, along the face's two axes
    diameter: Number | None = None
    stiffness: Number | None = None  # of the whole pad. Without it a locator is rigid, and a clamp's force constant
    friction: Number | None = None
    shear_stiffness: Number | None = None
    tip_radius: Number | None = None
    nominal_load: Number | None = None  # at which the tip's tangent stiffness is taken
    tip_modulus: Number | None = None  # steel if absent
    tip_poisson_ratio: Number | None = None
    gap: Number | None = None  # mm, before any load
    centre: Annotated[tuple[Number, ...], Field(min_length=2, max_length=3)] | None = None  # of an arc, bore or shaft
    angle: Number | None = None  # degrees round the centre
    clearance: Number | None = None  # the bore's diameter less the pin's
    opening: Number | None = None  # degrees between a V's flanks
    length: Number | None = None  # along `axis`
    axis: Literal["x", "y", "z"] = "z"
    cells: int | None = Field(None, strict=True, ge=4, le=100)

    @model_validator(mode="after")
    def _check_keys(self) -> Self:
        given = {key for key in self.model_fields_set if getattr(self, key) is not None} - {"name", "kind"}
        if extra := given - _KEYS[self.kind] if self.kind in _KEYS else given & _OF_ELEMENTS:
            raise InputError(f"a contact of the kind '{self.kind}' has no {min(extra)}.")
        if "force" in given and (self.gap or self.kind not in ("pad", "flat")):
            raise InputError("a clamp is a pad or a flat, and closes any gap.")
        if self.kind not in ("pad", "flat"):
            if not (self.centre and self.diameter):
                raise InputError(f"a {self.kind} needs the centre and diameter of the part's round face.")
            if (len(self.centre) == 3) != bool(self.length) or (self.axis != "z" and not self.length):
                raise InputError(
                    "on a solid, give a centre [x, y, z] and a length; in the plane, only a centre [x, y]."
                )
        elif self.centre or self.angle:
            if len(self.centre or ()) != 2 or given & {"at", "edge", "size"} or {"diameter", "angle", "width"} - given:
                raise InputError("a pad on an arc has a centre [x, y], a diameter, an angle and a width, and no `at`.")
        elif self.at is None:
            raise InputError("its `at` is required, and missing.")
        elif isinstance(self.at, tuple):
            if self.edge or self.width or (self.size is None) == (self.diameter is None):
                raise InputError("a pad at a point [x, y, z] has a size or a diameter, and no edge or width.")
        elif self.size or self.diameter:
            raise InputError("a pad with a size or a diameter lies on a solid, so `at` is a point [x, y, z].")
        elif not (self.edge and self.width):
            raise InputError(f"its {'width' if self.edge else 'edge'} is required, and missing.")
        if (self.tip_radius is None) != (self.nominal_load is None):
            raise InputError("a spherical tip needs both tip_radius and nominal_load.")
        if self.tip_radius is None and (self.tip_modulus or self.tip_poisson_ratio):
            raise InputError("a tip's material needs its tip_radius and nominal_load too.")
        if self.friction is None and self.shear_stiffness:
            raise InputError("a contact that carries shear can slip, so give its friction too.")
        return self

    @property
    def shaping(self) -> Any:
        """The expressions whose change needs a new model."""
        return self.edge or (self.centre, self.centre and self.diameter)

    @property
    def element(self) -> str:
        """The name of the fixture element to which the pad belongs."""
        return self.name

    @property
    def on_solid(self) -> bool:
        return isinstance(self.at, tuple) or len(self.centre or ()) == 3

    @property
    def extent(self) -> Any:
        """The pad's width or, on a solid, its two sides."""
        return self.width or self.size or (self.diameter, self.diameter)


class LocatorSpec(ContactSpec):
    pass


class ClampSpec(ContactSpec):
    force: Number


@dataclass(frozen=True)
class ContactEdge:
    """Where a contact may sit. `reach` is the stretch of the edge that a contact which never moves covers."""

    name: str
    edge: Segment | None
    reach: tuple[float, float] | None
    element: str = ""
    circle: tuple[float, float, float] | None = None  # in place of an edge: the centre's x and y, and the radius


@dataclass(frozen=True)
class ContactFace:
    """A contact on a solid, whose point decides its face."""

    name: str
    round: bool
    fixed: bool  # whether it is the same in every layout
    element: str = ""
    shift: tuple[float, float] = (0.0, 0.0)  # see `Cell`
    frame: Any = None


def contact_at(contact: ContactSpec, values: Values, scatters: bool) -> ContactEdge | ContactFace:
    """`scatters` says whether positions do."""
    fixed = not names_in((contact.at, contact.extent)) and not scatters
    if contact.on_solid:
        shift, frame = getattr(contact, "shift", (0.0, 0.0)), number_at(values, getattr(contact, "frame", None))
        return ContactFace(contact.name, contact.size is None, fixed, contact.element, shift, frame)
    if contact.centre:
        x, y, diameter = number_at(values, (*contact.centre, contact.diameter))
        return ContactEdge(contact.name, None, None, contact.element, (x, y, diameter / 2))
    at, width = number_at(values, (contact.at, contact.width)) if fixed else (0, 0)
    reach = (at - width / 2, at + width / 2) if fixed else None
    return ContactEdge(contact.name, number_at(values, contact.edge), reach, contact.element)
