"""What the numbers of a loading must satisfy to mean anything."""

from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np

from surrofem.core.expression import Expression, Values
from surrofem.fem.spec.fixture import FixtureSpec
from surrofem.fem.spec.numbers import names_in


class Rule(NamedTuple):
    """A condition on one number of the loading."""

    expression: Expression
    test: Callable[..., Any]
    message: str
    others: tuple[Expression, ...] = ()  # further arguments of the test

    @property
    def varies(self) -> bool:
        return bool(names_in((self.expression, self.others)))

    def met(self, values: Values) -> Any:
        value = self.expression(values)
        return np.isfinite(value) & self.test(value, *(other(values) for other in self.others))


_Limit = tuple[Callable[[Any], Any], str]
_FINITE: _Limit = np.isfinite, "be a finite number"
_POSITIVE: _Limit = (lambda value: value > 0), "be positive"
_NOT_NEGATIVE: _Limit = (lambda value: value >= 0), "not be negative"
_MODULUS: _Limit = (
    (lambda value: (value >= 1) & (value <= 1.5e6)),
    "be from 1 to 1,500,000, in MPa (steel is about 206000)",
)
_POISSON: _Limit = (lambda value: (value > -1) & (value <= 0.5)), "be above -1 and at most 0.5"
_TEETH: _Limit = (lambda value: (value >= 1) & (value <= 1000) & (value % 1 == 0)), "be a whole number from 1 to 1000"
_OPENING: _Limit = (lambda value: (value > 0) & (value < 180)), "be between 0 and 180 degrees"
_CONTACT_LIMITS = {
    "opening": _OPENING,
    "length": _POSITIVE,
    "at": _FINITE,
    "tip_modulus": _MODULUS,
    "tip_poisson_ratio": _POISSON,
}
_CONTACT_LIMITS |= dict.fromkeys(["width", "force", "friction", "clearance", "gap"], _NOT_NEGATIVE)
_CONTACT_LIMITS |= dict.fromkeys(
    ["stiffness", "shear_stiffness", "tip_radius", "nominal_load", "size", "diameter"], _POSITIVE
)
_CUTTER_LIMITS = {"teeth": _TEETH, "kr": _FINITE, "kte": _NOT_NEGATIVE, "kre": _FINITE, "ka": _FINITE, "kae": _FINITE}
_CUTTER_LIMITS |= dict.fromkeys(["diameter", "feed_per_tooth", "axial_depth", "radial_depth", "kt"], _POSITIVE)


def loading_rules(spec: FixtureSpec) -> Iterator[Rule]:
    limits: list[tuple[Expression | None, _Limit, str]] = [
        (spec.part.thickness if "thickness" in spec.part.model_fields_set else None, _POSITIVE, "part.thickness"),
        (spec.part.youngs_modulus, _MODULUS, "part.youngs_modulus"),
    ]
    for contact in spec.contacts:
        for key, limit in _CONTACT_LIMITS.items():
            given = getattr(contact, key, None)
            limit = _POSITIVE if key == "width" and contact.kind != "pad" else limit
            for one in given if isinstance(given, tuple) else [given]:
                limits.append((one, limit, f"the {'position' if key == 'at' else key} of {contact.element}"))
    for index, cut in enumerate(spec.cuts, 1):
        loads = [*(cut.force or ()), cut.torque, *(load for row in cut.forces or () for load in row)]
        limits += [(load, (np.isfinite, "be finite"), f"the force of cut {index}") for load in loads]
        limits += [
            (getattr(cut.cutter, key, None), limit, f"the {key} of cut {index}")
            for key, limit in _CUTTER_LIMITS.items()
        ]
    for expression, (test, demand), subject in limits:
        if expression is not None:
            yield Rule(expression, test, f"{subject} must {demand}")
    for index, cut in enumerate(spec.cuts, 1):
        if cut.cutter and cut.cutter.radial_depth:
            message = f"the radial_depth of cut {index} must be at most the cutter's diameter"
            yield Rule(cut.cutter.radial_depth, np.less_equal, message, (cut.cutter.diameter,))
        if cut.cutter and cut.cutter.axial_depth and (cut.depth or "thickness" in spec.part.model_fields_set):
            most = "the cut's depth" if cut.depth else "the part's thickness"
            message = f"the axial_depth of cut {index} must be at most {most}"
            yield Rule(cut.cutter.axial_depth, np.less_equal, message, (cut.depth or spec.part.thickness,))
