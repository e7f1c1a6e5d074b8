"""Plans that spread their runs evenly over the settings that the constraints allow."""

from collections.abc import Iterator, Sequence
from typing import Literal

import numpy as np
import pandas as pd

from surrofem.core.expression import Constraint
from surrofem.core.factors import Space
from surrofem.doe.spread.cube import Cube
from surrofem.doe.spread.hypercube import hypercube
from surrofem.doe.spread.sequences import Draw, allowed_points, buffered, fresh_points, gap_points, random, sobol


def spread_plan(
    space: Space,
    kind: Literal["sobol", "random", "lhs"],
    runs: int,
    rng: np.random.Generator,
    rows: int,
    constraints: Sequence[Constraint] = (),
    existing: pd.DataFrame | None = None,
) -> Iterator[pd.DataFrame]:
    """`runs` new runs in real units, in blocks of `rows`; a Latin hypercube comes as one block.

    A longer Sobol or random plan begins with the shorter one, whatever `rows` is. New runs meet the constraints, go
    where the `existing` runs leave gaps, and never repeat one of them.
    """
    cube = Cube(space, constraints, existing)
    if kind == "lhs":
        yield space.from_unit(hypercube(cube, runs, rng))
        return
    draw = (sobol if kind == "sobol" else random)(len(space), rng)
    if constraints or len(cube.made):
        draw = _continued(cube, draw)
    for start in range(0, runs, rows):
        yield space.from_unit(draw(min(rows, runs - start)))


def _continued(cube: Cube, draw: Draw) -> Draw:
    """The allowed points of a sequence, after the runs already made."""
    draw = buffered(allowed_points(cube, draw))
    if not len(cube.made):
        return draw
    start = draw(len(cube.made))
    fresh = buffered(fresh_points(cube, draw))
    if (cube.cells == 0).any() and cube.repeats(start).all():  # they are its own beginning: it fills their gaps itself
        return fresh
    return buffered(gap_points(cube, fresh, cube.made))
