"""The `[simulator]` section of a fixture study. Lengths in mm, forces in N, moduli in MPa, stiffness in N/um."""

from typing import Annotated, Any, Literal, Self, get_args

from pydantic import Field, PrivateAttr, ValidationInfo, ValidatorFunctionWrapHandler, field_validator, model_validator

from surrofem.core.errors import InputError
from surrofem.core.schema import Section
from surrofem.fem.spec.contacts import ClampSpec, ContactSpec, LocatorSpec
from surrofem.fem.spec.cuts import SOLID, CutSpec
from surrofem.fem.spec.elements import Cell, as_pads, cell_count
from surrofem.fem.spec.numbers import Pair
from surrofem.fem.spec.part import MeshSpec, PartSpec

ReleaseCheck = Literal["safety", "rounding", "tolerance", "cancellation", "steps", "samples"]
MAX_CONTACTS = 200
SOLID_ELEMENTS = ("hex20", "tet10")
RESPONSES = {"max_deformation_um": "um", "surface_error_um": "um", "min_reaction_N": "N"}  # of every fixture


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
    _declared: tuple[Any, ...] = PrivateAttr(((), ()))  # the locators and clamps before they became pads

    @field_validator("cuts", mode="wrap")
    @classmethod
    def _read_cuts(cls, cuts: Any, handler: ValidatorFunctionWrapHandler, info: ValidationInfo) -> Any:
        token = SOLID.set(any(one.on_solid for one in info.data.get("locators", ())))
        try:
            return handler(cuts)
        finally:
            SOLID.reset(token)

    @model_validator(mode="after")
    def _as_named_pads(self) -> Self:
        if any(isinstance(one, Cell) for one in self.locators):
            return self
        names = [contact.name for contact in self.contacts]
        self._declared = self.locators, self.clamps
        vars(self)["locators"], vars(self)["clamps"] = as_pads(self.locators, self.clamps)
        names += [one.name for one in self.locators if isinstance(one, Cell)]
        if len(self.locators) > MAX_CONTACTS:
            raise InputError(f"its elements make {len(self.locators)} pads, and {MAX_CONTACTS} is the most.")
        for name in names:
            if names.count(name) > 1:
                raise InputError(f"two contacts are named '{name}'.")
        return self

    @model_validator(mode="after")
    def _one_dimension(self) -> Self:
        solid = self._solid_keys
        if "thickness" not in self.part.model_fields_set and not (solid and (self.mesh.file or self.part.file)):
            raise InputError("part.thickness is required, and missing.")
        if self.part.file and (self.mesh.file or self.mesh.x or self.mesh.z or self.mesh.element == "hex20"):
            raise InputError("a part from a STEP file is meshed in tet10; its mesh takes only size and refine.")
        if not solid:
            return self
        plane = [f"{one.element} has {'an edge' if one.edge else 'no z'}" for one in self.contacts if not one.on_solid]
        if "element" in self.mesh.model_fields_set and self.mesh.element not in SOLID_ELEMENTS:
            plane.append(f"the element is {self.mesh.element}")
        for number, cut in enumerate(self.cuts, 1):
            if any(len(row) < 3 for row in cut.forces or [cut.force or "xyz"]):
                plane.append(f"cut {number} lacks a force along z")
        if plane:
            raise InputError(f"the part is a solid, since {solid[0]}; but {plane[0]}.")
        return self

    def with_cells(self, times: float) -> Self:
        """The same fixture, with so many times the cells in each flat."""
        declared = (
            [one.model_copy(update={"cells": max(4, round(times * cell_count(one)))}) for one in group]
            for group in self._declared
        )
        return self.model_copy(update=dict(zip(("locators", "clamps"), as_pads(*declared), strict=True)))

    @property
    def _solid_keys(self) -> list[str]:
        signs = {
            f"the element is {self.mesh.element}": self.mesh.element in SOLID_ELEMENTS,
            "it has residual stress": self.part.residual_stress,
            "it comes from a STEP file": self.part.file,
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
        if self.part.file:
            return "tet10"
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
    def elements(self) -> dict[str, list[int]]:
        """The contacts through which each of the user's locators and clamps touches the part."""
        clamps = [clamp.name for clamp in self.clamps]
        found: dict[str, list[int]] = {one.element: [] for one in self.locators if one.element not in clamps}
        found |= {name: [] for name in clamps}
        for index, contact in enumerate(self.contacts):
            if contact.kind == "pad" or isinstance(contact, Cell):
                found[contact.element].append(index)
        return found

    @property
    def stuck_margins(self) -> list[str]:
        """The responses that say by how much every contact presses and sticks, if it is taken to."""
        rough = any(contact.friction for contact in self.contacts)
        screwed = any(clamp.stiffness for clamp in self.clamps)
        return ["min_reaction_N", *["slip_margin_N"] * rough, *["min_clamp_force_N"] * screwed]

    @property
    def determinate(self) -> bool:
        """Whether each contact is a frictionless locator that the part cannot do without, or a constant force."""
        gaps = any(one.gap for one in self.locators)
        return not gaps and len(self.locators) <= 3 * (self.dimension - 1) and len(self.stuck_margins) == 1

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
        flatness = {"flatness_um": "um"} if self.part.residual_stress else {}
        return (
            RESPONSES
            | flatness
            | dict.fromkeys([*self.stuck_margins, *self.margins], "N")
            | dict.fromkeys(self.chances, "")
        )

    @property
    def deciding(self) -> dict[str, Any]:
        """The keys on which the responses depend."""
        unused = {"influence", "memory_limit_gb", "stress_length", "safety_factor", "release_checks"}
        return self.model_dump(exclude=unused | (set() if self.scatter else {"tolerance_um"}), exclude_defaults=True)
