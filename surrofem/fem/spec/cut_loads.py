"""The cutter's loads in each case: one for each row of forces, or each angle of a turning cutter."""

import numpy as np

from surrofem.core.expression import Values
from surrofem.fem.spec.cuts import CutSpec
from surrofem.fem.spec.fixture import FixtureSpec
from surrofem.fem.spec.milling import Mill, cutter_loads, sampled_angles
from surrofem.fem.spec.numbers import columns, names_in, value_or


def cut_forces(spec: FixtureSpec, values: Values, count: int) -> np.ndarray:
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
