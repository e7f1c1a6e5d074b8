"""The `[simulator]` section of a fixture study. Lengths in mm, forces in N, moduli in MPa, stiffness in N/um."""

from contextvars import ContextVar
from pathlib import Path
from typing import Annotated, Any, Literal, Self, get_args

from pydantic import Field, ValidationInfo, ValidatorFunctionWrapHandler, field_validator, model_validator

from surrofem.core.errors import InputError
from surrofem.core.schema import Number, Place, Section
from surrofem.fem.spec.part import MeshSpec, Pair, PartSpec

Segment = tuple[Pair, Pair]
ReleaseCheck = Literal["safety", "rounding", "tolerance", "cancellation", "steps", "samples"]
MAX_CONTACTS = 200
SOLID_ELEMENTS = ("hex20", "tet10")
RESPONSES = {"max_deformation_um": "um", "surface_error_um": "um", "min_reaction_N": "N"}  # of every fixture
_SOLID = ContextVar("solid", default=False)  # while the cuts are read, since only a solid takes Fz from a table


class ContactSpec(Section):
    name: str = Field(min_length=1)
    edge: Segment | None = None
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
    def extent(self) -> Any:
        """The pad's width or, on a solid, its two sides."""
        return self.width or self.size or (self.diameter, self.diameter)


class LocatorSpec(ContactSpec):
    pass


class ClampSpec(ContactSpec):
    force: Number


class CutterSpec(Section):
    """Cutting data for the mechanistic model. The radial depth is the width of the cut's front."""

    diameter: Number
    teeth: Number
    feed_per_tooth: Number
    axial_depth: Number | None = None  # the cut's depth, or else the part's thickness, if absent
    milling: Literal["up", "down"]
    kt: Number  # tangential and radial force per area of chip, N/mm2
    kr: Number
    kte: Number | None = None  # tangential and radial force per length of edge, N/mm
    kre: Number | None = None
    ka: Number | None = None  # on a solid, the axial force per area of chip and per length of edge; positive lifts
    kae: Number | None = None
    angles: int = Field(default=24, strict=True, ge=4, le=360)  # solved in each tooth period


class CutSpec(Section):
    front: Segment
    feed: Pair
    steps: Number | None = None
    depth: Number | None = None  # on a solid, from its top; right through if absent
    force: Annotated[tuple[Number, ...], Field(min_length=2, max_length=3)] | None = None
    torque: Number | None = None  # N mm, anticlockwise
    forces: tuple[Annotated[tuple[Number, ...], Field(min_length=2, max_length=4)], ...] | None = None
    cutter: CutterSpec | None = None
    clearance: Number | None = None

    @field_validator("forces", mode="before")
    @classmethod
    def _read_forces(cls, forces: Any, info: ValidationInfo) -> Any:
        if isinstance(forces, str):
            from surrofem.fem.spec.force_table import read_forces

            return read_forces(Path((info.context or {}).get("folder") or ".", forces), solid=_SOLID.get())
        return forces

    @model_validator(mode="after")
    def _one_kind_of_load(self) -> Self:
        if sum(load is not None for load in (self.force, self.forces, self.cutter)) != 1:
            raise InputError("give exactly one of force, forces (a row for each step) and cutter (cutting data).")
        if self.torque and not self.force:
            raise InputError("torque goes with force; in forces it is a row's last number.")
        if self.forces == ():
            raise InputError("forces has no rows.")
        return self


class KeepOutSpec(Section):
    name: str = Field(min_length=1)
    outline: Annotated[tuple[Pair, ...], Field(min_length=3, max_length=1000)]


class ScatterSpec(Section):
    """Standard deviations of independent normal errors: as shares of the nominal values, and for `position` in mm."""

    clamp_force: float = Field(default=0, strict=True, ge=0, le=1)
    cutter_force: float = Field(default=0, strict=True, ge=0, le=1)
    friction: float = Field(default=0, strict=True, ge=0, le=1)
    position: float = Field(default=0, strict=True, ge=0)
    samples: int = Field(default=256, strict=True, ge=16, le=65_536)

    @model_validator(mode="after")
    def _something_scatters(self) -> Self:
        if not (self.clamp_force or self.cutter_force or self.friction or self.position):
            raise InputError("nothing scatters; give clamp_force, cutter_force, friction or position.")
        return self


class FixtureSpec(Section):
    kind: Literal["fixture"]
    part: PartSpec
    mesh: MeshSpec = Field({}, validate_default=True)
    locators: Annotated[tuple[LocatorSpec, ...], Field(min_length=1, max_length=MAX_CONTACTS)]
    clamps: Annotated[tuple[ClampSpec, ...], Field(max_length=MAX_CONTACTS)] = ()
    cuts: Annotated[tuple[CutSpec, ...], Field(max_length=1000)] = ()
    keep_out: Annotated[tuple[KeepOutSpec, ...], Field(max_length=200)] = ()
    scatter: ScatterSpec | None = None
    tolerance_um: float | None = Field(default=None, strict=True, gt=0)
    stress_length: float | None = Field(default=None, strict=True, gt=0)
    safety_factor: float = Field(default=1.5, strict=True, ge=1)
    release_checks: tuple[ReleaseCheck, ...] = get_args(ReleaseCheck)  # that an optimum must pass
    influence: Literal["auto", "table", "back-substitution"] = "auto"
    memory_limit_gb: float = Field(1.25, strict=True, gt=0)

    @field_validator("cuts", mode="wrap")
    @classmethod
    def _read_cuts(cls, cuts: Any, handler: ValidatorFunctionWrapHandler, info: ValidationInfo) -> Any:
        token = _SOLID.set(any(isinstance(one.at, tuple) for one in info.data.get("locators", ())))
        try:
            return handler(cuts)
        finally:
            _SOLID.reset(token)

    @model_validator(mode="after")
    def _distinct_names(self) -> Self:
        names = [contact.name for contact in self.contacts]
        for name in names:
            if names.count(name) > 1:
                raise InputError(f"two contacts are named '{name}'.")
        return self

    @model_validator(mode="after")
    def _one_dimension(self) -> Self:
        solid = self._solid_keys
        if "thickness" not in self.part.model_fields_set and not (solid and self.mesh.file):
            raise InputError("part.thickness is required, and missing.")
        if not solid:
            return self
        plane = [f"{contact.name} has an edge" for contact in self.contacts if contact.edge]
        if "element" in self.mesh.model_fields_set and self.mesh.element not in SOLID_ELEMENTS:
            plane.append(f"the element is {self.mesh.element}")
        for number, cut in enumerate(self.cuts, 1):
            if any(len(row) < 3 for row in cut.forces or [cut.force or "xyz"]):
                plane.append(f"cut {number} lacks a force along z")
        if plane:
            raise InputError(f"the part is a solid, since {solid[0]}; but {plane[0]}.")
        return self

    @property
    def _solid_keys(self) -> list[str]:
        signs = {
            f"the element is {self.mesh.element}": self.mesh.element in SOLID_ELEMENTS,
            "it has pockets": self.part.pockets,
            "the mesh has lines along z": self.mesh.z,
            "a pad is at a point [x, y, z]": any(isinstance(contact.at, tuple) for contact in self.contacts),
            "a cut has a depth": any(cut.depth for cut in self.cuts),
            "a cut has a force along z": any(
                len(cut.force or ()) == 3
                or 4 in map(len, cut.forces or ())
                or (cut.cutter and (cut.cutter.ka or cut.cutter.kae))
                for cut in self.cuts
            ),
        }
        return [sign for sign, shows in signs.items() if shows]

    @property
    def dimension(self) -> int:
        return 3 if isinstance(self.locators[0].at, tuple) else 2

    @property
    def element(self) -> str:
        return "hex20" if self.dimension == 3 and self.mesh.element not in SOLID_ELEMENTS else self.mesh.element

    @property
    def cut_loads(self) -> int:
        """How many loads the cutter applies: a force along each axis, and maybe a torque about z."""
        rows = (row for cut in self.cuts for row in cut.forces or ())
        return self.dimension + (
            any(cut.torque or cut.cutter for cut in self.cuts) or any(len(row) > self.dimension for row in rows)
        )

    @property
    def contacts(self) -> tuple[ContactSpec, ...]:
        """Locators first, then clamps: the order of every per-contact array."""
        return (*self.locators, *self.clamps)

    @property
    def stuck_margins(self) -> list[str]:
        """The responses that say by how much every contact presses and sticks, if it is taken to."""
        rough = any(contact.friction for contact in self.contacts)
        screwed = any(clamp.stiffness for clamp in self.clamps)
        return ["min_reaction_N", *["slip_margin_N"] * rough, *["min_clamp_force_N"] * screwed]

    @property
    def determinate(self) -> bool:
        """Whether each contact is a frictionless locator that the part cannot do without, or a constant force."""
        return len(self.locators) <= 3 * (self.dimension - 1) and len(self.stuck_margins) == 1

    @property
    def margins(self) -> dict[str, str]:
        """The response that must not be negative for a layout to hold, with the name of that failure."""
        return {"min_reaction_N": "Lift off"} if self.determinate else {"hold_margin_N": "Let go"}

    @property
    def chances(self) -> list[str]:
        """The responses that are probabilities under scatter."""
        return ["hold_probability", *["tolerance_probability"] * bool(self.tolerance_um)] if self.scatter else []

    @property
    def responses(self) -> dict[str, str]:
        """The unit of each response."""
        return RESPONSES | dict.fromkeys([*self.stuck_margins, *self.margins], "N") | dict.fromkeys(self.chances, "")

    @property
    def deciding(self) -> dict[str, Any]:
        """The keys on which the responses depend."""
        unused = {"influence", "memory_limit_gb", "stress_length", "safety_factor", "release_checks"}
        return self.model_dump(exclude=unused | (set() if self.scatter else {"tolerance_um"}), exclude_defaults=True)
