"""The all-stuck solution of each layout: its supports' forces and the part's rigid motion, eight states at a time.

One channel for each rigid motion holds the part by statics alone; these are the *base*. Others are redundants of the
force method: their forces make the gaps under all supports compatible with one rigid motion.
"""

from typing import NamedTuple

import numpy as np

from surrofem.fem.contact.pads import Pads
from surrofem.fem.contact.problems import FREE, KINDS, OK, REDUNDANT
from surrofem.fem.kernel.dense import invert
from surrofem.fem.kernel.table import Table
from surrofem.fem.lanes import WIDTH, absolute, callee, compiled, fill, load, maximum, store
from surrofem.fem.spec.channels import Channels
from surrofem.fem.spec.loading import Loading

_GUIDE = {3: 1e6, 6: 1e5}  # by rigid motions: the flexibility of the spring that stands for a jaw's free travel


class System(NamedTuple):
    """One layout's small system. The clamps are tightened on the locators alone, which has the last `stiffness`."""

    statics: np.ndarray  # (motions, channels + motions): each unit force, and unit resultant, as forces at the base
    roles: np.ndarray  # (supports,) the base, then the redundants
    flexibility: np.ndarray  # (blocks, supports + gauges, channels + cut loads, 8)
    stiffness: np.ndarray  # (blocks + 1, supports, supports, 8) of the redundants, in the order of `roles`
    gaps: np.ndarray  # (supports, 8) before the rigid motion
    floor: np.ndarray  # (1, 8) the least pivot


class Batch(NamedTuple):
    """`amplitudes`, (layouts, blocks, channels + cut loads + motions + gauges, 8), has state 8 x block + lane.

    They are the force of each channel and of the cut in N, the rigid motions, and the surface's displacement across the
    feed; displacements are still to be multiplied by the loading's `scale`.
    """

    on_locators: int  # see `Channels`
    slack: np.ndarray  # (layouts, supports): the displacement at which a support carries nothing, if all sticks
    repeats: np.ndarray  # (layouts,) whether a layout differs from the one before only in its forces
    amplitudes: np.ndarray
    jaw: np.ndarray  # see `Channels`
    guide: float


def new_batch(table: Table, pads: Pads, loading: Loading, kinds: Channels, slack: np.ndarray) -> tuple[Batch, System]:
    """Room for the results. A table that begins with the clamps-only state fills in `slack`."""
    (layouts, channels), supports, blocks = pads.first.shape, loading.compliance.shape[1], len(table.readings)
    loads, motions = channels + table.cut_loads, len(table.motions)
    amplitudes = np.zeros((layouts, blocks, loads + motions + table.gauges, WIDTH))
    system = System(
        statics=np.empty((motions, channels + motions)),
        roles=np.empty(supports, dtype=np.int64),
        flexibility=np.empty((blocks, supports + table.gauges, loads, WIDTH)),
        stiffness=np.empty((blocks + 1, supports, supports, WIDTH)),
        gaps=np.empty((supports, WIDTH)),
        floor=np.empty((1, WIDTH)),
    )
    slack[:, : loading.gap.shape[1]] = -1000 * loading.gap / loading.scale[:, None]
    jaw = np.array(kinds.jaw, dtype=np.int64)
    return Batch(kinds.on_locators, slack, _repeats(pads, loading), amplitudes, jaw, _GUIDE[motions]), system


def _repeats(pads: Pads, loading: Loading) -> np.ndarray:
    """Which layouts differ from the one before only in their forces, as the causes of scatter do."""
    repeats = np.zeros(len(pads.first), dtype=bool)
    repeats[1:] = pads.first[1:, 0] == pads.first[:-1, 0]
    rows = np.flatnonzero(repeats)
    for array in (pads.first, pads.span, pads.weight, loading.compliance, loading.scale):
        same = array[rows] == array[rows - 1]
        repeats[rows] &= same.all(axis=tuple(range(1, same.ndim)))
        if not len(rows := rows[repeats[rows]]):
            break
    return repeats


@compiled
def balance(
    table: Table, pads: Pads, loading: Loading, batch: Batch, system: System, start: int, stop: int, spare: int | None
) -> None:
    """Fill in the amplitudes of the layouts from `start` to `stop`, and mark problems in `pads`.

    `spare` counts the redundants. With None for no redundants, their part of the work is not even compiled.
    """
    readings, cut_loads, motions, problem = table.readings, table.cut_loads, len(table.motions), pads.problem
    statics, roles, gaps, cut_force = system.statics, system.roles, system.gaps, loading.cut_force
    channels, supports, columns = pads.first.shape[1], len(roles), readings.shape[2] - cut_loads - motions
    tightening = batch.on_locators < supports and table.case[0] < 0
    for layout in range(start, stop):
        if problem[layout] != OK:
            continue
        known = batch.repeats[layout] and problem[layout - 1] == OK  # then `system` is still this layout's
        if not known and not _read_statics(table, pads, layout, batch.on_locators, batch.jaw, statics, roles):
            problem[layout] = FREE
            continue
        slack = batch.slack[layout]
        for turn in range(-1 if tightening else 0, len(readings)):
            block, active = max(turn, 0), supports if turn >= 0 else batch.on_locators  # turn -1 tightens the clamps
            flexibility, forces = system.flexibility[block], batch.amplitudes[layout, block]
            if not known and (turn or not tightening):
                _read_flexibility(readings[block], pads, layout, columns, supports, flexibility)
                for reader in range(supports):
                    spring = loading.compliance[layout, reader] / loading.scale[layout]
                    store(flexibility, (reader, reader), load(flexibility, (reader, reader)) + spring)
                    for cause in range(len(batch.jaw)):
                        if batch.jaw[reader] and abs(batch.jaw[reader]) == abs(batch.jaw[cause]):
                            travel = batch.guide * batch.jaw[reader] / batch.jaw[cause]
                            store(flexibility, (reader, cause), load(flexibility, (reader, cause)) + travel)
            if spare is not None:
                singular = _stiffen(system, block, turn, active) if not known and active > motions else -1
                if singular >= 0:
                    problem[layout] = REDUNDANT + KINDS * roles[singular]
            # The applied forces, and the forces at the base that balance them alone.
            for place in range(motions, supports):
                store(forces, (roles[place],), fill(0.0))
            for clamp in range(supports, channels):
                store(forces, (clamp,), fill(loading.clamp_force[layout, clamp - supports]))
            for lane in range(WIDTH):
                case = table.case[block * WIDTH + lane]
                for axis in range(cut_loads if case >= 0 else 0):
                    forces[channels + axis, lane] = cut_force[min(layout, len(cut_force) - 1), case, axis]
            for base in range(motions):
                value = fill(0.0)
                for clamp in range(supports, channels):
                    value -= statics[base, clamp] * loading.clamp_force[layout, clamp - supports]
                for axis in range(cut_loads):
                    for motion in range(motions):
                        resultant = load(readings, (block, columns + axis, columns + cut_loads + motion))
                        value -= statics[base, channels + motion] * resultant * load(forces, (channels + axis,))
                store(forces, (roles[base],), value)
            if spare is not None and active > motions:
                read_gaps(flexibility, forces, slack, active, gaps)
                close_gaps(statics, roles[:active], system.stiffness[turn], gaps, forces)
            read_gaps(flexibility, forces, slack, active, gaps)
            for spring in range(active, supports):
                slack[spring] = gaps[spring, 0]
                for base in range(motions):
                    slack[spring] -= statics[base, spring] * gaps[roles[base], 0]
            seat(readings[block], table.motions, statics, roles, flexibility, gaps, forces)


@callee
def read_gaps(flexibility: np.ndarray, forces: np.ndarray, slack: np.ndarray, active: int, gaps: np.ndarray) -> None:
    for reader in range(len(gaps)):
        value = fill(-slack[reader] if reader < active else 0.0)
        for cause in range(flexibility.shape[1]):
            value += load(flexibility, (reader, cause)) * load(forces, (cause,))
        store(gaps, (reader,), value)


@callee
def close_gaps(
    statics: np.ndarray, roles: np.ndarray, stiffness: np.ndarray, gaps: np.ndarray, forces: np.ndarray
) -> None:
    """Add the self-balanced sets of forces after which one rigid motion closes every gap. Overwrites `gaps`.

    Set r is a unit force at redundant r, less `statics` times that at the base.
    """
    motions = len(statics)
    for redundant in roles[motions:]:
        value = load(gaps, (redundant,))
        for base in range(motions):
            value -= statics[base, redundant] * load(gaps, (roles[base],))
        store(gaps, (redundant,), value)
    for row in range(motions, len(roles)):
        value = fill(0.0)
        for column in range(motions, len(roles)):
            value -= load(stiffness, (row, column)) * load(gaps, (roles[column],))
        store(forces, (roles[row],), load(forces, (roles[row],)) + value)
        for base in range(motions):
            store(forces, (roles[base],), load(forces, (roles[base],)) - statics[base, roles[row]] * value)


@callee
def seat(
    readings: np.ndarray,
    motions: tuple,
    statics: np.ndarray,
    roles: np.ndarray,
    flexibility: np.ndarray,
    gaps: np.ndarray,
    amplitudes: np.ndarray,
) -> None:
    """The rigid motion that closes the gaps under the base, and what the surface's gauges then read."""
    count, supports, loads = len(motions), len(roles), flexibility.shape[1]
    gauges, channels = len(flexibility) - supports, statics.shape[1] - count
    for motion in range(count):
        value = fill(0.0)
        for base in range(count):
            value -= statics[base, channels + motion] * load(gaps, (roles[base],))
        store(amplitudes, (loads + motion,), value)
    for gauge in range(gauges):
        value = fill(0.0)
        for cause in range(loads):
            value += load(flexibility, (supports + gauge, cause)) * load(amplitudes, (cause,))
        for motion in range(count):
            reading = load(readings, (len(readings) - gauges + gauge, readings.shape[1] - count + motion))
            value += reading * load(amplitudes, (loads + motion,))
        store(amplitudes, (loads + count + gauge,), value)


@callee
def _read_flexibility(
    readings: np.ndarray, pads: Pads, layout: int, columns: int, supports: int, flexibility: np.ndarray
) -> None:
    """What each support, and then each gauge on the surface, reads under each unit load, in one block of states."""
    first, count, weight, _ = pads
    channels, loads = first.shape[1], flexibility.shape[1]
    for reader in range(len(flexibility)):
        gauge = reader >= supports
        top, nodes = (
            (len(readings) - len(flexibility) + reader, 1) if gauge else (first[layout, reader], count[layout, reader])
        )
        for cause in range(loads):
            if cause < reader < supports:  # by reciprocity
                store(flexibility, (reader, cause), load(flexibility, (cause, reader)))
                continue
            total = fill(0.0)
            for node in range(nodes):
                if cause < channels:
                    value = fill(0.0)
                    for other in range(count[layout, cause]):
                        reading = load(readings, (top + node, first[layout, cause] + other))
                        value += weight[layout, cause, other] * reading
                else:
                    value = load(readings, (top + node, columns + cause - channels))
                total += (1.0 if gauge else weight[layout, reader, node]) * value
            store(flexibility, (reader, cause), total)


@callee
def _read_statics(
    table: Table, pads: Pads, layout: int, on_locators: int, jaw: np.ndarray, statics: np.ndarray, roles: np.ndarray
) -> bool:
    """Row-reduce [unit resultants | identity] on the best base among the locators. False if they have none."""
    motions, channels, readings = len(table.motions), pads.first.shape[1], table.readings
    for motion in range(motions):
        for channel in range(channels):
            total = 0.0
            for node in range(pads.span[layout, channel]):
                resultant = readings[0, pads.first[layout, channel] + node, readings.shape[2] - motions + motion, 0]
                total += pads.weight[layout, channel, node] * resultant
            statics[motion, channel] = total
        for other in range(motions):
            statics[motion, channels + other] = 1.0 if motion == other else 0.0
    for support in range(len(roles)):
        roles[support] = support
    for pivot in range(motions):
        size, row, place = 0.0, pivot, pivot
        for one in range(pivot, motions):
            for other in range(pivot, on_locators):
                if abs(statics[one, roles[other]]) > size and not (len(jaw) and jaw[roles[other]]):
                    size, row, place = abs(statics[one, roles[other]]), one, other
        if size < 1e-9:
            return False
        roles[pivot], roles[place] = roles[place], roles[pivot]
        inverse = 1 / statics[row, roles[pivot]]
        for column in range(channels + motions):
            scaled = statics[row, column] * inverse
            statics[row, column] = statics[pivot, column]
            statics[pivot, column] = scaled
        for one in range(motions):
            if one != pivot:
                multiple = statics[one, roles[pivot]]
                for column in range(channels + motions):
                    statics[one, column] -= multiple * statics[pivot, column]
    return True


@callee
def _stiffen(system: System, block: int, turn: int, active: int) -> int:
    """Invert the flexibility of the self-balanced sets. Returns the place of one that makes it singular, or -1."""
    statics, roles, flexibility, matrix = (
        system.statics,
        system.roles,
        system.flexibility[block],
        system.stiffness[turn],
    )
    motions, size = len(statics), fill(0.0)
    for column in range(motions, active):
        for row in range(active):
            value = load(flexibility, (roles[row], roles[column]))
            size = maximum(size, absolute(value))
            for base in range(motions):
                value -= statics[base, roles[column]] * load(flexibility, (roles[row], roles[base]))
            for base in range(motions if row >= motions else 0):
                value -= statics[base, roles[row]] * load(matrix, (base, column))
            store(matrix, (row, column), value)
    store(system.floor, (0,), 1e-11 * size)
    return invert(matrix, motions, active, system.floor)
