"""Mistakes that spoil every layout of a fixture study, most often a wrong unit. They are found without solving."""

import logging

import numpy as np

from surrofem.core.errors import InputError
from surrofem.core.expression import Values
from surrofem.core.factors import Space
from surrofem.core.wording import number, without_round_off
from surrofem.fem.spec.fixture import FixtureSpec
from surrofem.fem.spec.loading import loading_at
from surrofem.fem.spec.numbers import names_in
from surrofem.fem.spec.rules import loading_rules
from surrofem.fem.spec.strain import nominal_strain, overstrained, strain_message

TRIED = 512  # points, half of them at corners of the bounds
UNBALANCED = 0.05  # of a residual stress's peak, which a measured profile's scatter stays within
LEAST_EXTENT = 1.0  # mm


def spanning_points(space: Space) -> dict[str, np.ndarray]:
    unit = np.random.default_rng(0).random((TRIED, len(space)))
    unit[::2] = unit[::2].round()
    return {str(name): column.to_numpy() for name, column in space.from_unit(unit).items()}


def check_plausible(spec: FixtureSpec, space: Space) -> None:
    values = spanning_points(space)
    with np.errstate(all="ignore"):
        for rule in loading_rules(spec):
            if rule.varies and not np.any(rule.met(values)):
                raise InputError(f"{_bounds_of(rule.expression.names)}: {rule.message}, and never is so in this range.")
        _check_extent(spec, values)
        _check_positions(spec, values)
        loading = loading_at(spec, values, TRIED)
    if overstrained(spec, values, loading).all():
        raise InputError(strain_message(nominal_strain(spec, values, loading).min()))


def check_used(spec: FixtureSpec, space: Space, elsewhere: set[str]) -> None:
    """Point out a factor that nothing names. It is no error, since fixing a contact for a while leaves one."""
    used = names_in(spec) | elsewhere
    for name in space.numeric:
        if name not in used:
            logging.getLogger("surrofem").warning("The fixture never uses the factor %s, so it changes nothing.", name)


def balance_notes(spec: FixtureSpec, space: Space) -> list[str]:
    """A free stock's stress has no resultant force or moment. It is no error, since a profile may cover only a part."""
    if (stress := spec.part.residual_stress) is None:
        return []
    notes = []
    with np.errstate(all="ignore"):
        z, *stresses = stress.profiles(spanning_points(space), TRIED).transpose(1, 0, 2)
        u = 2 * (z - z[:, :1]) / (z[:, -1:] - z[:, :1]) - 1
        for name, s in zip(("xx", "yy"), stresses, strict=True):
            mean = np.trapezoid(s, u) / 2
            moment = np.trapezoid(s * u, u) - (np.diff(s) * np.diff(u) ** 2).sum(axis=1) / 6  # exact for linear pieces
            linear, peak = np.abs([mean, 1.5 * moment]), np.abs(s).max(axis=1)
            if (shares := np.nan_to_num(linear.sum(axis=0) / peak))[at := shares.argmax()] > UNBALANCED:
                average, bending = (number(one, 3) for one in without_round_off(linear[:, at], peak[at]))
                notes.append(
                    f"The residual stress {name} is not in balance over its heights: of its peak of "
                    f"{number(peak[at], 3)} MPa, {average} is uniform and {bending} is bending, which would move the "
                    "stock before any cut. Check it, unless it covers only a part of the stock."
                )
    return notes


def _bounds_of(names: set[str]) -> str:
    return ", ".join(f"factors.{name}" for name in sorted(names)) or "simulator"


def _check_extent(spec: FixtureSpec, values: Values) -> None:
    if len(outline := spec.part.outline) > 2:
        extent = max(np.ptp(np.hstack([point[axis](values) for point in outline])) for axis in (0, 1))
        if 0 < extent < LEAST_EXTENT:
            raise InputError(f"simulator.part.outline: the part is only {extent:g} mm long; give lengths in mm, not m.")


def _check_positions(spec: FixtureSpec, values: Values) -> None:
    for contact in spec.contacts:
        if contact.edge is None:
            continue
        (x0, y0), (x1, y1) = contact.edge
        length, at = np.hypot(x1(values) - x0(values), y1(values) - y0(values)), contact.at(values)
        if (names := names_in(contact.at)) and np.all(length > 0) and (np.all(at < 0) or np.all(at > length)):
            raise InputError(
                f"{_bounds_of(names)}: all of this range puts {contact.name} off its edge, "
                f"which runs from 0 to {np.max(length):g} mm."
            )
