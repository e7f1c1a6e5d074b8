"""The extremes of each layout over nodes and states, the largest displacement by a best-first search of the regions."""

from typing import Any

import numpy as np

from surrofem.fem.contact.margins import ROUND_OFF
from surrofem.fem.contact.pads import Pads
from surrofem.fem.contact.problems import OK
from surrofem.fem.kernel.table import Fields, Table
from surrofem.fem.lanes import WIDTH, absolute, compiled, fill, inlined, largest, load, maximum, root, store

_BLOCKS_AT_ONCE = 2  # of eight states, for all layouts in turn: their rows stay in cache, and the queue stays short


def extremes(
    table: Table, fields: Fields, pads: Pads, amplitudes: np.ndarray, locators: int, kept: np.ndarray
) -> np.ndarray:
    """The largest displacement, the largest surface error and the least reaction, (3, layouts); NaN if invalid.

    If `kept` is not empty, (layouts, states, 2, nodes in leaf order), it gets the whole fields.
    """
    states, regions = min(table.states, WIDTH * _BLOCKS_AT_ONCE), WIDTH * len(fields.bounds) + 1
    terms = pads.weight.shape[1] * pads.weight.shape[2] + table.cut_loads + len(table.motions)
    found = np.zeros((4, len(amplitudes)))  # the last row is the size of the forces
    found[2] = np.inf
    scratch = (
        np.empty(terms, dtype=np.int64),
        np.empty((_BLOCKS_AT_ONCE, terms, WIDTH)),
        np.empty(states * regions + WIDTH, dtype=np.int64),
        np.empty(states * regions + WIDTH),
    )
    for block in range(0, len(table.readings), _BLOCKS_AT_ONCE):
        _search(table, fields, pads, amplitudes, locators, block, kept, found, *scratch)
    found[2, np.abs(found[2]) <= ROUND_OFF * found[3]] = 0  # round-off must not lift a locator
    found[:, pads.problem != OK] = np.nan
    return found[:3]


@compiled
def _search(
    table: Table,
    shapes: Fields,
    pads: Pads,
    amplitudes: np.ndarray,
    locators: int,
    first_block: int,
    kept: np.ndarray,
    found: np.ndarray,
    indices: np.ndarray,
    multiples: np.ndarray,
    queue: np.ndarray,
    ceiling: np.ndarray,
) -> None:
    fields, bounds, stage_row, cut_row = shapes
    readings, cut_loads, motions = table.readings, table.cut_loads, len(table.motions)
    first, count, weight, problem = pads
    contacts, parents, blocks = first.shape[1], len(bounds), min(first_block + _BLOCKS_AT_ONCE, len(readings))
    states, leaf_size = min(WIDTH * blocks, len(stage_row)), fields.shape[3]
    columns, keep = readings.shape[1] - cut_loads - 1, kept.size > 0
    for layout in range(len(first)):
        if problem[layout] != OK:
            continue
        # The layout's field is a sum of terms, each a multiple of one row of the table.
        surface, pull, total = fill(0.0), fill(-np.inf), fill(0.0)
        terms = 0
        for block in range(first_block, blocks):
            terms, group = 0, np.uint64(block - first_block)
            for contact in range(contacts):
                force = load(amplitudes, (layout, block, contact))
                total += absolute(force)
                if contact < locators:
                    pull = maximum(pull, 0.0 - force)
                for node in range(count[layout, contact]):
                    indices[terms] = first[layout, contact] + node
                    store(multiples, (group, terms), weight[layout, contact, node] * force)
                    terms += 1
            for motion in range(motions):
                indices[terms] = columns + motion
                store(multiples, (group, terms), load(amplitudes, (layout, block, contacts + cut_loads + motion)))
                terms += 1
            for axis in range(cut_loads):
                store(multiples, (group, terms), load(amplitudes, (layout, block, contacts + axis)))
                terms += 1
            surface = maximum(surface, absolute(load(amplitudes, (layout, block, contacts + cut_loads + motions))))

        best, waiting, started = found[0, layout], 0, WIDTH * first_block
        while True:
            if started < states:
                state, region = started, 0
                started += 1
            else:  # drop the regions that cannot beat the best, and take the most promising of the rest
                top, highest, remaining = 0, best, 0
                for place in range(np.uint64(waiting)):
                    value = ceiling[place]
                    queue[np.uint64(remaining)], ceiling[np.uint64(remaining)] = queue[place], value
                    top, highest = (remaining, value) if value > highest else (top, highest)
                    remaining += value > best
                if remaining == 0:
                    break
                state, region = queue[top] >> 32, queue[top] & 0xFFFFFFFF
                waiting = remaining - 1
                queue[top], ceiling[top] = queue[waiting], ceiling[waiting]

            group, lane, base = np.uint64(state // WIDTH - first_block), np.uint64(state % WIDTH), stage_row[state]
            for axis in range(cut_loads):
                indices[terms - cut_loads + axis] = cut_row[state] + axis - base
            for leaf in range(len(fields) if keep and region == 0 else 0):
                for node in range(0, leaf_size, WIDTH):
                    x, y = _displacements(fields, leaf, node, base, indices, multiples, group, lane, terms)
                    store(kept, (layout, state, 0, leaf * leaf_size + node), x)
                    store(kept, (layout, state, 1, leaf * leaf_size + node), y)
            if region < parents:
                x = x1 = x2 = x12 = xx = y = y1 = y2 = y12 = yy = remainder = fill(0.0)
                for term in range(np.uint64(terms)):
                    row, multiple = base + indices[term], multiples[group, term, lane]
                    remainder += abs(multiple) * load(bounds, (region, row, 0))
                    x += multiple * load(bounds, (region, row, 1))
                    y += multiple * load(bounds, (region, row, 2))
                    x1 += multiple * load(bounds, (region, row, 3))
                    y1 += multiple * load(bounds, (region, row, 4))
                    x2 += multiple * load(bounds, (region, row, 5))
                    y2 += multiple * load(bounds, (region, row, 6))
                    if bounds.shape[2] > 7:
                        x12 += multiple * load(bounds, (region, row, 7))
                        y12 += multiple * load(bounds, (region, row, 8))
                        xx += multiple * load(bounds, (region, row, 9))
                        yy += multiple * load(bounds, (region, row, 10))
                corners = fill(0.0)
                for along in (-1.0, 1.0):
                    for up in (-1.0, 1.0):
                        u, v = x + along * x1 + up * (x2 + along * x12), y + along * y1 + up * (y2 + along * y12)
                        corners = maximum(corners, u * u + v * v)
                if bounds.shape[2] > 7:
                    remainder += root(xx * xx + yy * yy)
                store(ceiling, (waiting,), root(corners) + remainder)
                for child in range(WIDTH):
                    queue[np.uint64(waiting + child)] = (state << 32) + WIDTH * region + 1 + child
                waiting += WIDTH
            else:
                squares = fill(0.0)
                for node in range(0, leaf_size, WIDTH):
                    x, y = _displacements(fields, region - parents, node, base, indices, multiples, group, lane, terms)
                    squares = maximum(squares, x * x + y * y)
                best = max(best, np.sqrt(largest(squares)))

        found[0, layout], found[1, layout] = best, max(found[1, layout], largest(surface))
        found[2, layout] = min(found[2, layout], -largest(pull))
        found[3, layout] += largest(total)


@inlined
def _displacements(
    fields: np.ndarray,
    leaf: int,
    node: int,
    base: int,
    indices: np.ndarray,
    multiples: np.ndarray,
    group: int,
    lane: int,
    terms: int,
) -> tuple[Any, Any]:
    """The sum of the terms, along x and y, at eight nodes of a leaf."""
    x = y = fill(0.0)
    for term in range(np.uint64(terms)):
        row, multiple = base + indices[term], multiples[group, term, lane]
        x += multiple * load(fields, (leaf, row, 0, node))
        y += multiple * load(fields, (leaf, row, 1, node))
    return x, y
