"""From a study's expressions to the numbers that may differ between layouts at no cost."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from surrofem.core.expression import Values
from surrofem.fem.spec.channels import Channels
from surrofem.fem.spec.contacts import ContactSpec
from surrofem.fem.spec.cuts import CutSpec
from surrofem.fem.spec.elements import Cell
from surrofem.fem.spec.fixture import FixtureSpec
from surrofem.fem.spec.milling import Mill, cutter_loads, sampled_angles
from surrofem.fem.spec.numbers import columns, names_in, value_or

STEEL = 210_000.0, 0.3  # a tip's modulus in MPa and Poisson's ratio, unless given
# In mm of the part's material, by which an element's pads give, so that any mesh can share the load among them.
LAYER = 0.02


class Loading(NamedTuple):
    """One row per layout; `cut_force` has a single row if all layouts share it."""

    at: np.ndarray  # (layouts, contacts), mm; on a solid, (layouts, contacts, 3)
    width: np.ndarray  # (layouts, contacts), mm; on a solid, (layouts, contacts, 2)
    compliance: np.ndarray  # (layouts, support channels), um/N; 0 is rigid
    clamp_force: np.ndarray  # (layouts, clamps), N
    friction: np.ndarray  # (layouts, contacts); NaN where there is none
    cut_force: (
        np.ndarray
    )  # (layouts, cases, cut loads): along each axis in N, and the torque in N mm if any cut has one
    scale: np.ndarray  # (layouts,), um/N: 1000 over Young's modulus and, in the plane, over the thickness
    stress: np.ndarray  # (layouts, 3, heights) of the residual stress, see `ResidualSpec`; no heights without any
    gap: np.ndarray  # (layouts, locators), mm; no columns if no locator has one

    def rows(self, which: slice | np.ndarray) -> "Loading":
        shared = len(self.cut_force) == 1
        return Loading(*(array if shared and array is self.cut_force else array[which] for array in self))

    def placings(self) -> np.ndarray:
        """The rows whose pads, or whose stock's stress, differ from those of the row before."""
        new = np.arange(len(self.at)) == 0
        for array in (self.at, self.width, self.stress):
            new[1:] |= (array[1:] != array[:-1]).any(axis=tuple(range(1, array.ndim)))
        return np.flatnonzero(new)


def loading_at(spec: FixtureSpec, values: Values, count: int) -> Loading:
    """The loading of `count` layouts. `values` gives each factor's column."""
    contacts, channels = spec.contacts, Channels.of(spec)
    supports = list(zip(channels.contact, channels.direction, strict=True))[: channels.supports]
    stress = spec.part.residual_stress
    thickness = spec.part.thickness(values) if spec.dimension == 2 else 1
    gaps = [value_or(one.gap, values) for one in spec.locators] if any(one.gap for one in spec.locators) else []
    with np.errstate(all="ignore"):
        return Loading(
            at=_nested([contact.at for contact in contacts], values, count),
            width=_nested([contact.extent for contact in contacts], values, count),
            compliance=columns([_compliance(spec, contacts[index], shear, values) for index, shear in supports], count),
            clamp_force=columns([clamp.force(values) for clamp in spec.clamps], count),
            friction=columns([value_or(contact.friction, values, np.nan) for contact in contacts], count),
            cut_force=cut_forces(spec, values, count),
            stress=stress.profiles(values, count) if stress else np.empty((count, 3, 0)),
            gap=columns(gaps, count),
            scale=1000 / columns([spec.part.youngs_modulus(values) * thickness], count)[:, 0],
        )


def _nested(numbers: Sequence[Any], values: Values, count: int) -> np.ndarray:
    """Expressions, or tuples of them, with the layouts along a first axis."""
    if isinstance(numbers[0], tuple):
        return np.stack([_nested(some, values, count) for some in numbers], axis=1)
    return columns([one(values) for one in numbers], count)


def _compliance(spec: FixtureSpec, contact: ContactSpec, shear: int, values: Values) -> Any:
    """A contact's compliance in um/N: its own spring in series with its tip's, after Hertz and Mindlin."""
    compliance = 1 / np.asarray(value_or(contact.shear_stiffness if shear else contact.stiffness, values, np.inf))
    if isinstance(contact, Cell):
        sides = contact.size or (contact.extent, spec.part.thickness)
        layer = 1000 * LAYER / (spec.part.youngs_modulus(values) * sides[0](values) * sides[1](values))
        return compliance / contact.share + layer
    if contact.tip_radius is None:
        return compliance
    part = spec.part.youngs_modulus(values), spec.part.poisson_ratio(values)
    tip = value_or(contact.tip_modulus, values, STEEL[0]), value_or(contact.tip_poisson_ratio, values, STEEL[1])
    softness = sum((1 - nu**2) / modulus for modulus, nu in (part, tip))  # 1 / E*
    radius = np.cbrt(0.75 * value_or(contact.nominal_load, values) * contact.tip_radius(values) * softness)
    if shear:
        return compliance + 1000 * sum(2 * (2 - nu) * (1 + nu) / modulus for modulus, nu in (part, tip)) / (8 * radius)
    return compliance + 1000 * softness / (2 * radius)


def cut_forces(spec: FixtureSpec, values: Values, count: int) -> np.ndarray:
    """The cutter's loads in each case: one for each row of forces, or each angle of a turning cutter."""
    milled = [(spec.part.thickness, cut.depth, cut.front, cut.feed, cut.cutter) for cut in spec.cuts if cut.cutter]
    count = count if names_in([[(cut.force, cut.torque, cut.forces) for cut in spec.cuts], milled]) else 1
    cases = [np.zeros((count, 0 if spec.cuts else 1, spec.dimension + 1))]
    for cut in spec.cuts:
        if cut.cutter is not None:
            mill = mill_at(spec, cut, values, count)
            loads = cutter_loads(mill, sampled_angles(mill, cut.cutter.angles))
            loads[:, :, 3] *= bool(cut.front)  # on a path, the force acts where the tool touches
            cases.append(loads[:, :, [*range(spec.dimension), 3]])
        for row in cut.forces or ([(*cut.force, cut.torque)] if cut.force else ()):
            cases.append(
                columns([value_or(load, values) for load in (*row, None)[: spec.dimension + 1]], count)[:, None]
            )
    return np.ascontiguousarray(np.concatenate(cases, axis=1)[:, :, : spec.cut_loads])


def mill_at(spec: FixtureSpec, cut: CutSpec, values: Values, count: int) -> Mill:
    """The cutting data of a cut that has a `cutter`."""
    cutter = cut.cutter
    assert cutter is not None
    if cut.front and cut.feed:
        corners = [(x(values), y(values)) for x, y in (*cut.front, cut.feed)]
    else:  # a path's own axes: along the feed, and into the wall
        corners = [(0, value_or(cutter.radial_depth, values)), (0, 0), (1, 0)]
    start, end, feed = (columns(corner, count)[:, None] for corner in corners)
    forward = feed / np.linalg.norm(feed, axis=2, keepdims=True)
    across = end - start - forward * ((end - start) * forward).sum(axis=2, keepdims=True)
    radial_depth = np.linalg.norm(across, axis=2)
    numbers = {
        key: columns([value_or(getattr(cutter, key), values)], count)
        for key in ("diameter", "teeth", "feed_per_tooth", "kt", "kr", "kte", "kre", "ka", "kae")
    }
    return Mill(
        axial_depth=columns([(cutter.axial_depth or cut.depth or spec.part.thickness)(values)], count),
        radial_depth=radial_depth,
        forward=forward,
        outward=across / radial_depth[:, :, None],
        up=cutter.milling == "up",
        **numbers,
    )
