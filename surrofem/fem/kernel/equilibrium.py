"""Each layout's small system: the locators' reactions and the part's rigid motion, for eight states at a time.

Three locators are found that hold the part by statics alone. Any others are redundants of the force method: their
reactions make the gaps under all locators compatible with one rigid motion.
"""

import numpy as np

from surrofem.fem.contact.pads import Pads
from surrofem.fem.contact.problems import FREE, KINDS, OK, REDUNDANT
from surrofem.fem.kernel.table import MOTIONS, Table
from surrofem.fem.lanes import WIDTH, absolute, compiled, fill, largest, load, maximum, store
from surrofem.fem.spec.loading import Loading


def balance(table: Table, pads: Pads, loading: Loading, on_locators: int, rest: np.ndarray) -> np.ndarray:
    """The amplitudes, (layouts, blocks, contacts + 6, 8), with state 8 x block + lane. Marks problems in `pads`.

    They are the force of each contact and of the cut in N, the three rigid motions, and then the surface's
    displacement across the feed; displacements are still to be multiplied by the loading's `scale`.

    "Contacts" here are channels, and "locators" those that are supports. A clamp's spring is slack at the displacement
    `rest`, (layouts, locators), that tightening leaves; a table that begins with the clamps-only state fills it in.
    """
    (layouts, contacts), locators = pads.first.shape, loading.give.shape[1]
    causes = contacts + table.cut_loads + MOTIONS
    amplitudes = np.zeros((layouts, len(table.readings), causes + 1, WIDTH))
    scratch = (
        np.empty((MOTIONS, contacts + MOTIONS)),
        np.empty(locators, dtype=np.int64),
        np.empty((len(table.readings), locators + 1, causes, WIDTH)),
        np.empty((locators, locators + 1, WIDTH)),
        np.empty((locators, WIDTH)),
    )
    _balance(table, pads, loading, on_locators, rest, _repeats(pads, loading), amplitudes, *scratch)
    return amplitudes


def _repeats(pads: Pads, loading: Loading) -> np.ndarray:
    """Which layouts differ from the one before only in their forces, as the causes of scatter do."""
    repeats = np.zeros(len(pads.first), dtype=bool)
    repeats[1:] = pads.first[1:, 0] == pads.first[:-1, 0]
    rows = np.flatnonzero(repeats)
    for array in (pads.first, pads.span, pads.weight, loading.give, loading.scale):
        same = array[rows] == array[rows - 1]
        repeats[rows] &= same.all(axis=tuple(range(1, same.ndim)))
        if not len(rows := rows[repeats[rows]]):
            break
    return repeats


@compiled
def _read_flexibility(readings: np.ndarray, pads: Pads, layout: int, cut_loads: int, flexibility: np.ndarray) -> None:
    """What each locator, and last the surface gauge, reads under each unit load, in one block of states."""
    first, count, weight, _ = pads
    contacts, locators, columns = first.shape[1], len(flexibility) - 1, len(readings) - cut_loads - 1
    for reader in range(locators + 1):
        gauge = reader == locators
        top, nodes = (columns + cut_loads, 1) if gauge else (first[layout, reader], count[layout, reader])
        for cause in range(contacts + cut_loads):
            store(flexibility, (reader, cause), fill(0.0))
        for node in range(nodes):
            share = 1.0 if gauge else weight[layout, reader, node]
            for cause in range(contacts + cut_loads):
                if cause < contacts:
                    value = fill(0.0)
                    for other in range(count[layout, cause]):
                        reading = load(readings, (top + node, first[layout, cause] + other))
                        value += weight[layout, cause, other] * reading
                else:
                    value = load(readings, (top + node, columns + cause - contacts))
                store(flexibility, (reader, cause), load(flexibility, (reader, cause)) + share * value)


@compiled
def _reduce_statics(statics: np.ndarray, roles: np.ndarray, on_locators: int) -> bool:
    """Row-reduce [unit resultants | identity] on the best three channels of locators, which come first in `roles`."""
    locators, width = len(roles), statics.shape[1]
    for locator in range(locators):
        roles[locator] = locator
    for pivot in range(MOTIONS):
        size, row, place = 0.0, pivot, pivot
        for one in range(pivot, MOTIONS):
            for other in range(pivot, on_locators):
                if abs(statics[one, roles[other]]) > size:
                    size, row, place = abs(statics[one, roles[other]]), one, other
        if size < 1e-9:
            return False
        roles[pivot], roles[place] = roles[place], roles[pivot]
        inverse = 1 / statics[row, roles[pivot]]
        for column in range(width):
            scaled = statics[row, column] * inverse
            statics[row, column] = statics[pivot, column]
            statics[pivot, column] = scaled
        for one in range(MOTIONS):
            if one != pivot:
                multiple = statics[one, roles[pivot]]
                for column in range(width):
                    statics[one, column] -= multiple * statics[pivot, column]
    return True


@compiled
def _balance(
    table: Table,
    pads: Pads,
    loading: Loading,
    on_locators: int,
    rest: np.ndarray,
    repeats: np.ndarray,
    amplitudes: np.ndarray,
    statics: np.ndarray,
    roles: np.ndarray,
    flexibilities: np.ndarray,
    system: np.ndarray,
    gaps: np.ndarray,
) -> None:
    readings, lane_case, cut_loads = table.readings, table.case, table.cut_loads
    first, count, weight, problem = pads
    give, clamp_force, cut_force, scale = loading.give, loading.clamp_force, loading.cut_force, loading.scale
    contacts, locators, columns = first.shape[1], len(roles), readings.shape[1] - cut_loads - 1
    loads, tightening = contacts + cut_loads, on_locators < locators and lane_case[0] < 0
    for layout in range(len(first)):
        if problem[layout] != OK:
            continue
        for motion in range(MOTIONS):
            for contact in range(contacts):
                total = 0.0
                for node in range(count[layout, contact]):
                    row = first[layout, contact] + node
                    total += weight[layout, contact, node] * readings[0, row, columns + cut_loads + motion, 0]
                statics[motion, contact] = total
            for other in range(MOTIONS):
                statics[motion, contacts + other] = 1.0 if motion == other else 0.0
        if not _reduce_statics(statics, roles, on_locators):
            problem[layout] = FREE
            continue

        known = repeats[layout] and problem[layout - 1] == OK  # then `flexibilities` are still this layout's
        for turn in range(-1 if tightening else 0, len(readings)):
            block, active = max(turn, 0), locators if turn >= 0 else on_locators  # turn -1 tightens the clamps
            flexibility = flexibilities[block]
            if not known and (turn or not tightening):
                _read_flexibility(readings[block], pads, layout, cut_loads, flexibility)
                for reader in range(locators):
                    spring = give[layout, reader] / scale[layout]
                    store(flexibility, (reader, reader), load(flexibility, (reader, reader)) + spring)

            # The applied forces, and the reactions of the three locators that balance them alone.
            for place in range(MOTIONS, locators):
                store(amplitudes, (layout, block, roles[place]), fill(0.0))
            for clamp in range(locators, contacts):
                store(amplitudes, (layout, block, clamp), fill(clamp_force[layout, clamp - locators]))
            for lane in range(WIDTH):
                case = lane_case[block * WIDTH + lane]
                for axis in range(cut_loads if case >= 0 else 0):
                    amplitudes[layout, block, contacts + axis, lane] = cut_force[
                        min(layout, len(cut_force) - 1), case, axis
                    ]
            for base in range(MOTIONS):
                value = fill(0.0)
                for clamp in range(locators, contacts):
                    value -= statics[base, clamp] * clamp_force[layout, clamp - locators]
                for axis in range(cut_loads):
                    for motion in range(MOTIONS):
                        resultant = load(readings, (block, columns + axis, columns + cut_loads + motion))
                        force = load(amplitudes, (layout, block, contacts + axis))
                        value -= statics[base, contacts + motion] * resultant * force
                store(amplitudes, (layout, block, roles[base]), value)

            for sweep in range(2 if active > MOTIONS else 1):
                for reader in range(locators):
                    value = fill(-rest[layout, reader] if on_locators <= reader < active else 0.0)
                    for cause in range(loads):
                        value += load(flexibility, (reader, cause)) * load(amplitudes, (layout, block, cause))
                    store(gaps, (reader,), value)
                if sweep == 0 and active > MOTIONS:
                    repeated = _add_redundants(
                        statics, roles[:active], flexibility, gaps, system, amplitudes[layout, block]
                    )
                    if repeated >= 0:
                        problem[layout] = REDUNDANT + KINDS * repeated

            for spring in range(active, locators):
                rest[layout, spring] = gaps[spring, 0]
                for base in range(MOTIONS):
                    rest[layout, spring] -= statics[base, spring] * gaps[roles[base], 0]

            # The rigid motion closes the gaps under the three.
            surface = fill(0.0)
            for cause in range(loads):
                surface += load(flexibility, (locators, cause)) * load(amplitudes, (layout, block, cause))
            for motion in range(MOTIONS):
                value = fill(0.0)
                for base in range(MOTIONS):
                    value -= statics[base, contacts + motion] * load(gaps, (roles[base],))
                store(amplitudes, (layout, block, loads + motion), value)
                surface += value * load(readings, (block, columns + cut_loads, columns + cut_loads + motion))
            store(amplitudes, (layout, block, loads + MOTIONS), surface)


@compiled
def _add_redundants(
    statics: np.ndarray,
    roles: np.ndarray,
    flexibility: np.ndarray,
    gaps: np.ndarray,
    system: np.ndarray,
    forces: np.ndarray,
) -> int:
    """Add the self-balanced sets of reactions that close every gap. Returns a locator that makes them singular, or -1.

    Set r is a unit force at redundant r, less `statics` times that at the three base locators.
    """
    locators = len(roles)
    size = fill(0.0)
    for column in range(MOTIONS, locators + 1):  # the last column holds the gaps
        for row in range(locators):
            if column == locators:
                value = load(gaps, (roles[row],))
            else:
                value = load(flexibility, (roles[row], roles[column]))
                size = maximum(size, absolute(value))
                for base in range(MOTIONS):
                    value -= statics[base, roles[column]] * load(flexibility, (roles[row], roles[base]))
            for base in range(MOTIONS if row >= MOTIONS else 0):
                value -= statics[base, roles[row]] * load(system, (base, column))
            store(system, (row, column), value)

    for pivot in range(MOTIONS, locators):  # symmetric and definite, so no exchange of rows is needed
        if largest(1e-11 * size - load(system, (pivot, pivot))) >= 0:
            return roles[pivot]
        for row in range(pivot + 1, locators):
            multiple = load(system, (row, pivot)) / load(system, (pivot, pivot))
            for column in range(pivot + 1, locators + 1):
                store(system, (row, column), load(system, (row, column)) - multiple * load(system, (pivot, column)))
    for pivot in range(locators - 1, MOTIONS - 1, -1):
        value = 0.0 - load(system, (pivot, locators))
        for column in range(pivot + 1, locators):
            value -= load(system, (pivot, column)) * load(forces, (roles[column],))
        value = value / load(system, (pivot, pivot))
        store(forces, (roles[pivot],), value)
        for base in range(MOTIONS):
            store(forces, (roles[base],), load(forces, (roles[base],)) - statics[base, roles[pivot]] * value)
    return -1
