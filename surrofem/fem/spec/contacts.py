"""The locators and clamps of a fixture study, and where each may sit."""

from dataclasses import dataclass
from typing import Any, Self

from pydantic import Field, model_validator

from surrofem.core.errors import InputError
from surrofem.core.expression import Values
from surrofem.core.schema import Number, Place, Section
from surrofem.fem.spec.numbers import Pair, Segment, names_in, number_at


class ContactSpec(Section):
    name: str = Field(min_length=1)
    edge: tuple[Pair, Pair] | None = None
    at: Place  # along the edge; on a solid, a point of a face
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

    @model_validator(mode="after")
    def _check_keys(self) -> Self:
        if isinstance(self.at, tuple):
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
        return self.edge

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
    edge: Segment
    reach: tuple[float, float] | None


@dataclass(frozen=True)
class ContactFace:
    """A contact on a solid, whose point decides its face."""

    name: str
    round: bool
    fixed: bool  # whether it is the same in every layout


def contact_at(contact: ContactSpec, values: Values, scatters: bool) -> ContactEdge | ContactFace:
    """`scatters` says whether positions do."""
    fixed = not names_in((contact.at, contact.extent)) and not scatters
    if contact.edge is None:
        return ContactFace(contact.name, contact.size is None, fixed)
    at, width = number_at(values, (contact.at, contact.width)) if fixed else (0, 0)
    return ContactEdge(
        contact.name, number_at(values, contact.edge), (at - width / 2, at + width / 2) if fixed else None
    )
