"""The contact law in one state: pads that only push, and that slide where friction runs out (Signorini and Coulomb).

The forces are those of the all-stuck solution plus `stiffness` times each channel's *movement*: the gap under a pad, or
the distance that it has slid. Each margin and its movement must not be negative, and one of the two must be zero.

Lemke's method solves this exactly. Every pad is given enough *adhesion*, in N, for the all-stuck solution to be lawful.
The adhesion is then taken away, and a pad opens, closes, slides or sticks whenever its margin or its movement reaches
zero. Either none is left, and the part holds; or the part runs away, and the least adhesion says how much it lacked.

With two shear directions the limit is a circle. Newton's method replaces it by its tangent, which gives a slider along
the direction of sliding and a spring across it, and so the same problem again.
"""

from typing import NamedTuple

import numpy as np

from surrofem.fem.contact.margins import ROUND_OFF, slip_margin
from surrofem.fem.lanes import WIDTH, callee, compiled, fill, inlined, load, store
from surrofem.fem.spec.channels import Channels

_ACCURACY = 1e-11  # of the forces, as a share of their sum
_LEAST_PIVOT = 1e-11  # with the stiffness scaled to 1
_NEWTON_STEPS, _MOST_TRIES, _FULL_STEPS = 1000, 40, 8


class Law(NamedTuple):
    """How a fixture's supports belong together, and their state. Index `supports` stands for a force that is zero."""

    direction: np.ndarray  # (supports + 1,) 0 along the normal, and 1 or 2 in shear
    pressed: np.ndarray  # (supports,) for shear, the channel of the pad's normal force
    friction: np.ndarray  # (supports,) for shear, the coefficient; 1 along the normal
    preload: np.ndarray  # (supports,) N: the force that the pad's clamp is set to
    stiffness: np.ndarray  # (supports, supports): the forces that a unit movement of each channel causes
    force: np.ndarray  # (supports + 1,)
    movement: np.ndarray  # (supports,)


class Scratch(NamedTuple):
    """An unknown is a gap, or a slide in one sense."""

    channel: np.ndarray  # (unknowns,)
    sense: np.ndarray  # (unknowns,)
    bias: np.ndarray  # (unknowns,) next to 1: keeps pads that are alike from changing state at the very same adhesion
    trial: np.ndarray  # (supports + 1,) the forces before any movement
    turned: np.ndarray  # (supports + 1, supports + 1): `stiffness` and `trial`, along and across the sliding
    heading: np.ndarray  # (supports,) for a pad's two shear channels, the unit vector of its shear force
    spring: np.ndarray  # (supports,) the stiffness by which a channel follows its movement; infinite if it does not
    tableau: np.ndarray  # (unknowns + 3, rows): columns of the unknowns, the adhesion, the values, and a spare one
    basic: np.ndarray  # (unknowns,) each row's variable: margin i is i, movement i is unknowns + i, the adhesion last
    column: np.ndarray  # (2 x unknowns + 1,) of each variable that is not basic


def law_of(channels: Channels) -> tuple[Law, Scratch]:
    count = channels.supports
    contact, direction = channels.contact[:count], channels.direction[:count]
    normals = {contact[one]: one for one in range(count) if not direction[one]}
    pressed = [normals.get(contact[one], count) if direction[one] else count for one in range(count)]
    channel, sense = np.array([(one, s) for one in range(count) for s in ((1,), (1, -1), ())[direction[one]]]).T.copy()
    unknowns, numbers = len(channel), np.zeros((7, count + 1))
    friction, preload, force, movement, trial, heading, spring = numbers
    law = Law(
        np.array([*direction, 0]),
        np.array(pressed, dtype=np.uint64),
        friction,
        preload,
        np.zeros((count, count)),
        force,
        movement,
    )
    tableau, turned = np.zeros((unknowns + 3, WIDTH * -(-unknowns // WIDTH))), np.zeros((count + 1, count + 1))
    basic, column = np.zeros((2, 2 * unknowns + 1), dtype=np.int64)
    return law, Scratch(
        channel.astype(np.uint64),
        sense.astype(float),
        1 + 1e-8 * np.sqrt(np.arange(unknowns)),
        trial,
        turned,
        heading,
        spring,
        tableau,
        basic,
        column,
    )


@inlined
def shear_size(law: Law, values: np.ndarray, channel: int) -> float:
    """The length of a pad's shear force or slide, given its first shear channel."""
    if law.direction[channel + 1] == 2:
        return np.sqrt(values[channel] ** 2 + values[channel + 1] ** 2)
    return abs(values[channel])


@inlined
def margin(law: Law, channel: int) -> float:
    """By how much a normal channel presses, or the pad of a first shear channel sticks."""
    normal = law.force[law.pressed[channel]] + law.preload[channel]
    if law.direction[channel] == 0:
        return law.force[channel] + normal
    return slip_margin(law.friction[channel], normal, shear_size(law, law.force, channel))


@inlined
def is_lawful(law: Law, active: int, total: float) -> bool:
    """Whether the first `active` channels can carry their forces without moving. `total` is the size of all forces."""
    least = 0.0
    for channel in range(active):
        if law.direction[channel] < 2:
            least = min(least, margin(law, channel))
    return least >= -ROUND_OFF * total


@compiled
def settle(law: Law, scratch: Scratch, active: int, total: float, reach: float) -> float:
    """Find the `movement` that makes `force` lawful, and update that. Channels from `active` on are slack.

    Returns the least adhesion, which is 0 if the part holds, and NaN if the method stalls. A part that moves as far as
    `reach` has let go.
    """
    supports, stiffness, force, movement = len(law.pressed), law.stiffness, law.force, law.movement
    scale, circles = 1e-300, False
    for channel in range(supports):
        scale = max(scale, stiffness[channel, channel])
        scratch.trial[channel], movement[channel] = force[channel], 0.0
        scratch.spring[channel] = np.inf if channel < active else 0.0
        circles |= channel < active and law.direction[channel] == 2
    scale = scale if scale > 1e-300 else 1.0
    tolerance, adhesion, least, reach = _ACCURACY * total, 0.0, 0.0, reach * scale
    bound, tries, reached, lacking = reach, 0, 0.0, np.inf  # `lacking` is the adhesion where the part has `reached`
    for step in range(_NEWTON_STEPS):
        if circles:
            if tries == _MOST_TRIES:  # close to letting go, Newton's steps overshoot, so let the part move in stages
                bound, tries = (reached + bound) / 2 if step > tries else min(total, reach), 0
                for channel in range(supports):
                    force[channel], movement[channel] = scratch.trial[channel], 0.0
            error = _linearise(law, scratch, active, scale, adhesion, tolerance, tries)
            if tries and error <= (1e6 * tolerance if adhesion > 0 else tolerance):
                if adhesion == 0 or bound == reach or adhesion > lacking:  # then it is past its limit load
                    return min(least, lacking)
                bound, tries, reached, lacking = min(2 * bound, reach), 0, bound, least
        _reduce(law, scratch, active, scale)
        adhesion, least = _lemke(law, scratch, active, tolerance, bound, 1.0)
        # Friction can wedge a part that this path lets go. Paths on which pads lift or slide last find most of those.
        for lift in (30.0, 0.03):
            if least > 0 and not circles and _lemke(law, scratch, active, tolerance, bound, lift)[1] == 0:
                least = 0.0
        _restore(law, scratch, active, scale)
        if not circles or least != least:
            return least
        tries += 1
    return np.nan


@callee
def _linearise(
    law: Law, scratch: Scratch, active: int, scale: float, adhesion: float, tolerance: float, step: int
) -> float:
    """Take the tangent to each friction circle (Alart and Curnier). Returns by how much the forces break the law."""
    force, movement, heading, error = law.force, law.movement, scratch.heading, 0.0
    weight = 1.0 if step < _FULL_STEPS else 0.3 + 0.4 * (step * 0.618 % 1)  # uneven, to break any cycle
    for second in range(active):
        if law.direction[second] == 2:
            first = second - 1
            normal = force[law.pressed[first]] + law.preload[first] + adhesion
            limit = max(law.friction[first] * normal + adhesion, 0.0)
            x, y = force[first] - scale * movement[first], force[second] - scale * movement[second]
            size = np.sqrt(x * x + y * y)
            share = limit / size if size > limit else 1.0
            error = max(error, np.sqrt((force[first] - share * x) ** 2 + (force[second] - share * y) ** 2))
            spring = (limit + 0.01 * tolerance) / (size - limit) if size > limit else np.inf
            x, y = (x / size, y / size) if size > 0 else (1.0, 0.0)
            if weight < 1:
                old = 1 - weight if x * heading[first] + y * heading[second] >= 0 else weight - 1
                x, y = weight * x + old * heading[first], weight * y + old * heading[second]
                size = np.sqrt(x * x + y * y)
                x, y = x / size, y / size
            heading[first], heading[second], scratch.spring[second] = x, y, spring
    return error


@callee
def _reduce(law: Law, scratch: Scratch, active: int, scale: float) -> None:
    """Fill `turned`, and eliminate the channels that follow a spring: their rows then give their movement."""
    supports, turned = len(law.pressed), scratch.turned
    for column in range(supports):
        for row in range(supports):
            turned[column, row] = law.stiffness[column, row] * (1 / scale)
        turned[supports, column] = scratch.trial[column]
    for second in range(active):
        if law.direction[second] == 2:
            first, cos, sin = second - 1, scratch.heading[second - 1], scratch.heading[second]
            for other in range(supports + 1):
                x, y = turned[other, first], turned[other, second]
                turned[other, first], turned[other, second] = cos * x + sin * y, cos * y - sin * x
            for other in range(supports):
                x, y = turned[first, other], turned[second, other]
                turned[first, other], turned[second, other] = cos * x + sin * y, cos * y - sin * x
    for sprung in range(supports):
        if scratch.spring[sprung] < np.inf:
            inverse = -1 / (max(turned[sprung, sprung], 1e-15) + scratch.spring[sprung])
            for column in range(supports + 1):
                if column != sprung:
                    follows = turned[column, sprung] * inverse
                    for row in range(supports):
                        turned[column, row] += turned[sprung, row] * follows
                    turned[column, sprung] = follows


@callee
def _restore(law: Law, scratch: Scratch, active: int, scale: float) -> None:
    """From the movements of gaps and sliders to those of all channels, and to the forces."""
    supports, movement = len(law.pressed), law.movement
    for sprung in range(supports):
        if scratch.spring[sprung] < np.inf:
            movement[sprung] = scratch.turned[supports, sprung]
            for other in range(active):
                if law.direction[other] < 2:
                    movement[sprung] += scratch.turned[other, sprung] * movement[other]
    for channel in range(supports):
        law.force[channel] = scratch.trial[channel]
        movement[channel] *= 1 / scale
        if channel < active and law.direction[channel] == 2:
            cos, sin, x, y = (
                scratch.heading[channel - 1],
                scratch.heading[channel],
                movement[channel - 1],
                movement[channel],
            )
            movement[channel - 1], movement[channel] = cos * x - sin * y, sin * x + cos * y
    for channel in range(supports):
        if movement[channel] != 0:
            for other in range(supports):
                law.force[other] += law.stiffness[channel, other] * movement[channel]


@callee
def _lemke(law: Law, scratch: Scratch, active: int, tolerance: float, reach: float, lift: float) -> tuple[float, float]:
    """Set the `movement` of gaps and sliders. Returns the adhesion at the end of the path, and the least along it.

    Along the normal, a pad has `lift` times the adhesion.
    """
    tableau, basic, column_of, channel, sense = (
        scratch.tableau,
        scratch.basic,
        scratch.column,
        scratch.channel,
        scratch.sense,
    )
    supports, turned, count = len(law.pressed), scratch.turned, 0
    while count < len(channel) and channel[count] < active:
        count += 1
    glue, values, least, row = count, count + 1, 0.0, -1
    for other in range(count + 2):  # the rows that fill up the last lanes
        store(tableau, (other, (count - 1) // WIDTH * WIDTH), fill(0.0))
    for one in range(count):
        own, pressed, friction = channel[one], law.pressed[channel[one]], law.friction[channel[one]]
        for other in range(count):
            normal, force = turned[channel[other], pressed], -sense[one] * turned[channel[other], own]
            tableau[other, one] = sense[other] * slip_margin(friction, normal, force)
        normal, force = turned[supports, pressed] + law.preload[own], -sense[one] * turned[supports, own]
        tableau[values, one] = slip_margin(friction, normal, force)
        tableau[glue, one] = (friction * lift + (law.direction[own] > 0)) * scratch.bias[one]
        basic[one], column_of[count + one] = one, one
        if -tableau[values, one] > least * tableau[glue, one]:
            least, row = -tableau[values, one] / tableau[glue, one], one
    for one in range(supports):
        law.movement[one] = 0.0
    if least <= tolerance:
        return 0.0, 0.0
    entering, column, first, adhesion = 2 * count, glue, row, least
    for _ in range(50 * count):
        leaving = basic[row]
        _exchange(tableau, row, column, count)
        basic[row], column_of[leaving] = entering, column
        if leaving == 2 * count:
            entering, step = 0, 0.0
            adhesion = least = 0.0
            break
        entering = leaving + count if leaving < count else leaving - count
        column = column_of[entering]
        step, row = reach if entering >= count else np.inf, -1
        for one in range(count):
            rate, value = tableau[column, one], max(tableau[values, one], 0.0)
            if rate < -_LEAST_PIVOT and value < -rate * step:
                step, row = value / -rate, one
            elif rate > 0 and count <= basic[one] < 2 * count and reach - value < rate * step:
                step, row = max(reach - value, 0.0) / rate, -1
        step, rate = step if step < np.inf else 0.0, tableau[column, first]
        adhesion = tableau[values, first] + step * rate * (abs(rate) > _LEAST_PIVOT)
        if adhesion <= tolerance and rate < -_LEAST_PIVOT:
            row = first
        least = min(least, adhesion)
        if row < 0:
            if adhesion <= tolerance:
                step = adhesion = least = 0.0
            break
    else:
        return np.nan, np.nan
    for one in range(count):
        if count <= basic[one] < 2 * count:
            unknown = basic[one] - count
            law.movement[channel[unknown]] += sense[unknown] * (tableau[values, one] + step * tableau[column, one])
    if entering >= count:
        law.movement[channel[entering - count]] += sense[entering - count] * step
    return adhesion, max(least, 2 * tolerance) if adhesion else 0.0


@inlined
def _exchange(tableau: np.ndarray, row: int, column: int, count: int) -> None:
    """Jordan's exchange of the variables of a row and a column."""
    spare, inverse = count + 2, 1 / tableau[column, row]
    tableau[column, row] += 1  # so that the row comes out right with the others
    for start in range(0, count, WIDTH):
        store(tableau, (spare, start), load(tableau, (column, start)) * inverse)
    for other in range(count + 2):
        multiple = tableau[other, row]
        for start in range(0, count, WIDTH):
            store(tableau, (other, start), load(tableau, (other, start)) - multiple * load(tableau, (spare, start)))
    for start in range(0, count, WIDTH):
        store(tableau, (column, start), load(tableau, (spare, start)))
    tableau[column, row] = inverse
