"""Each layout through its states in order, under the contact law, and how far it is from letting go in each.

Where the part holds, each channel has a *reserve*: the force by which it presses or sticks. The hold margin is the mean
reserve of the channels that resist the rigid motion which is held worst, weighted by the squares of their movements in
it. That is the least eigenvalue of a small matrix, and is zero just when the part can move freely. It also
fades as a pad nears the movement at which the part counts as gone. Where the part lets
go, the margin is minus the adhesion that it lacks.
"""

from typing import NamedTuple

import numpy as np

from surrofem.fem.contact.law import Law, Scratch, is_lawful, law_of, margin, settle, shear_size
from surrofem.fem.contact.pads import Pads
from surrofem.fem.contact.problems import OK, UNDECIDED
from surrofem.fem.kernel.dense import least_eigenvalue
from surrofem.fem.kernel.equilibrium import Batch, System, balance, close_gaps, read_gaps, seat
from surrofem.fem.kernel.table import Table
from surrofem.fem.lanes import WIDTH, callee, compiled, fill, inlined, load, store
from surrofem.fem.spec.channels import Channels
from surrofem.fem.spec.loading import Loading

REACH = 0.1  # of its length: a part that moves so far at a pad, in one state, has let go


class History(NamedTuple):
    """Movements are still to be multiplied by the loading's `scale`."""

    amplitudes: np.ndarray  # like the all-stuck ones
    movement: np.ndarray  # (layouts, blocks, supports, 8): each channel's gap, or how far it has slid so far
    margin: np.ndarray  # (layouts, blocks, 8), N
    slid: np.ndarray  # (layouts, supports): the movement that lasts, before these states and then after them


class _Work(NamedTuple):
    contact: np.ndarray  # (supports,)
    clamp: np.ndarray  # (supports,) from 0; negative on a locator
    stiffness: np.ndarray  # (blocks, supports, supports, 8), see `Law`
    ready: np.ndarray  # (blocks,) whether that is this layout's
    shapes: np.ndarray  # (motions, supports): orthonormal rows that span the channels' rigid movements
    reserve: np.ndarray  # (supports, 2, 8): each channel's, and that between it and the one before
    matrices: np.ndarray  # (2, motions, motions, 8)


def follow(
    table: Table,
    pads: Pads,
    loading: Loading,
    batch: Batch,
    system: System,
    channels: Channels,
    slid: np.ndarray,
    extent: float,
) -> History:
    """Fill in the all-stuck `batch`, and return the lawful solution. `extent` is the part's, in mm."""
    (layouts, blocks), supports, motions = batch.amplitudes.shape[:2], channels.supports, len(table.motions)
    history = History(
        np.zeros(batch.amplitudes.shape),
        np.zeros((layouts, blocks, supports, WIDTH)),
        np.zeros((layouts, blocks, WIDTH)),
        slid,
    )
    contact = np.array(channels.contact[:supports])
    work = _Work(
        contact=contact,
        clamp=contact - channels.locators,
        stiffness=np.empty((blocks, supports, supports, WIDTH)),
        ready=np.zeros(blocks, dtype=bool),
        shapes=np.empty((motions, supports)),
        reserve=np.zeros((supports, 2, WIDTH)),
        matrices=np.empty((2, motions, motions, WIDTH)),
    )
    through_states(table, pads, loading, batch, system, history, work, *law_of(channels), 1000 * REACH * extent)
    return history


@compiled
def through_states(
    table: Table,
    pads: Pads,
    loading: Loading,
    batch: Batch,
    system: System,
    history: History,
    work: _Work,
    law: Law,
    scratch: Scratch,
    reach_um: float,
) -> None:
    supports, force, states = len(work.contact), law.force, table.states
    for layout in range(len(pads.first)):
        balance(table, pads, loading, batch, system, layout, layout + 1, supports - len(table.motions))
        if pads.problem[layout] != OK:
            continue
        if not (batch.repeats[layout] and pads.problem[layout - 1] == OK):
            _orthonormalise(system.statics, work.shapes)
            for block in range(len(work.ready)):
                work.ready[block] = False
        slid, has_slid, reach = history.slid[layout], False, reach_um / loading.scale[layout]
        for channel in range(supports):
            law.friction[channel] = loading.friction[layout, work.contact[channel]] if law.direction[channel] else 1.0
            law.preload[channel] = loading.clamp_force[layout, work.clamp[channel]] if work.clamp[channel] >= 0 else 0.0
            has_slid |= slid[channel] != 0
        for block in range(len(table.readings)):
            forces, moved, margins = (
                history.amplitudes[layout, block],
                history.movement[layout, block],
                history.margin[layout, block],
            )
            for cause in range(len(forces)):
                store(forces, (cause,), load(batch.amplitudes, (layout, block, cause)))
            stuck, largest = True, 0.0
            for lane in range(min(WIDTH, states - block * WIDTH)):
                active = batch.on_locators if table.case[block * WIDTH + lane] < 0 else supports
                total, adhesion = 1e-30, 0.0
                for channel in range(pads.first.shape[1]):
                    total += abs(forces[channel, lane])
                for channel in range(supports):
                    force[channel], law.movement[channel] = forces[channel, lane], 0.0
                if has_slid or not is_lawful(law, active, total):
                    stuck = False
                    _take_stiffness(system, work, block, lane, law.stiffness)
                    for channel in range(supports):
                        moved[channel, lane] = slid[channel]
                        for other in range(supports if slid[channel] != 0 else 0):
                            force[other] += law.stiffness[channel, other] * slid[channel]
                    if not is_lawful(law, active, total):
                        adhesion = settle(law, scratch, active, total, reach)
                    for channel in range(supports if adhesion == 0 else 0):
                        forces[channel, lane] = force[channel]
                        moved[channel, lane] += law.movement[channel]
                        if law.direction[channel] or channel >= active:
                            slid[channel] = moved[channel, lane]
                            has_slid |= slid[channel] != 0
                if adhesion != adhesion:
                    pads.problem[layout] = UNDECIDED
                farthest = 0.0
                for channel in range(0 if stuck else supports):
                    farthest = max(farthest, abs(law.movement[channel]))
                margins[lane] = -adhesion if adhesion else max(1 - (farthest / reach) ** 2, 0.0)
                largest = max(largest, total)
                _note_reserves(law, active, work.reserve, lane)
            store(system.floor, (0,), fill(1e-13 * largest))
            _hold_margins(table.motions, work, system.floor, system.gaps[0])
            for lane in range(WIDTH):
                margins[lane] = margins[lane] if margins[lane] < 0 else margins[lane] * system.gaps[0, lane]
            if not stuck:
                read_gaps(system.flexibility[block], forces, batch.slack[layout], supports, system.gaps)
                for channel in range(supports):
                    store(system.gaps, (channel,), load(system.gaps, (channel,)) - load(moved, (channel,)))
                flexibility = system.flexibility[block]
                seat(
                    table.readings[block], table.motions, system.statics, system.roles, flexibility, system.gaps, forces
                )


@inlined
def _take_stiffness(system: System, work: _Work, block: int, lane: int, stiffness: np.ndarray) -> None:
    """The forces that a unit movement of each channel causes, in one state."""
    supports, every = len(stiffness), work.stiffness[block]
    for channel in range(0 if work.ready[block] else supports):
        for other in range(supports):
            store(system.gaps, (other,), fill(-1.0 if other == channel else 0.0))
            store(every, (channel, other), fill(0.0))
        close_gaps(system.statics, system.roles, system.stiffness[block], system.gaps, every[channel])
    work.ready[block] = True
    for channel in range(supports):
        for other in range(supports):
            stiffness[channel, other] = every[channel, other, lane]


@callee
def _orthonormalise(statics: np.ndarray, shapes: np.ndarray) -> None:
    supports = shapes.shape[1]
    for row in range(len(shapes)):
        for channel in range(supports):
            shapes[row, channel] = statics[row, channel]
        for other in range(row + 1):
            product = 0.0
            for channel in range(supports):
                product += shapes[row, channel] * shapes[other, channel]
            share = product if other < row else 1 - 1 / np.sqrt(product)
            for channel in range(supports):
                shapes[row, channel] -= share * shapes[other, channel]


@inlined
def _note_reserves(law: Law, active: int, reserve: np.ndarray, lane: int) -> None:
    """Across its shear force, a pad keeps its friction in reserve, but less of it the further it slides."""
    for channel in range(len(reserve)):
        if channel >= active:
            reserve[channel, 0, lane] = reserve[channel, 1, lane] = 0.0
        elif law.direction[channel] < 2:
            reserve[channel, 0, lane] = max(margin(law, channel), 0.0)
        elif shear_size(law, law.force, channel - 1) > 0:
            size = shear_size(law, law.force, channel - 1)
            along, cos, sin = reserve[channel - 1, 0, lane], law.force[channel - 1] / size, law.force[channel] / size
            across, slide = along + size, shear_size(law, law.movement, channel - 1)
            if slide > 0:
                across /= 1 + slide * (law.stiffness[channel - 1, channel - 1] + law.stiffness[channel, channel]) / size
            reserve[channel - 1, 0, lane] = along * cos**2 + across * sin**2
            reserve[channel, 0, lane] = along * sin**2 + across * cos**2
            reserve[channel, 1, lane] = (along - across) * cos * sin
        else:
            reserve[channel, 0, lane], reserve[channel, 1, lane] = reserve[channel - 1, 0, lane], 0.0


@callee
def _hold_margins(motions: tuple, work: _Work, floor: np.ndarray, found: np.ndarray) -> None:
    shapes, matrix = work.shapes, work.matrices[0]
    for row in range(len(motions)):
        for column in range(row + 1):
            value = load(floor, (0,)) * (2.0 if row == column else 0.0)
            for channel in range(shapes.shape[1]):
                value += shapes[row, channel] * shapes[column, channel] * load(work.reserve, (channel, 0))
                if len(motions) > 3 and channel:
                    pair = (
                        shapes[row, channel] * shapes[column, channel - 1]
                        + shapes[row, channel - 1] * shapes[column, channel]
                    )
                    value += pair * load(work.reserve, (channel, 1))
            store(matrix, (row, column), value)
            store(matrix, (column, row), value)
    least_eigenvalue(matrix, motions, floor, work.matrices[1], found)
