"""From a design section to a plan in real units."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pkgutil import resolve_name
from typing import Any, Literal, cast

import numpy as np
import pandas as pd

from surrofem.core.errors import InputError
from surrofem.core.expression import Constraint
from surrofem.core.factors import Space
from surrofem.core.protocols import DEFAULT_SEED, random_stream
from surrofem.core.terms import Polynomial
from surrofem.doe.classical import assemble, axial_block, composite, middled
from surrofem.doe.diagnostics import model_rank, planned_terms
from surrofem.doe.feasible import meets
from surrofem.doe.spec import BUILDERS, OPTIMAL, SPREAD, DesignSpec
from surrofem.doe.spread.cube import Cube
from surrofem.doe.spread.hypercube import hypercube
from surrofem.doe.spread.sequences import Draw, allowed_points, buffered, fresh_points, gap_points, random, sobol

MAX_FACTORS = 1000
MAX_VALUES = 200_000_000  # runs times factors: 1.6 GB as a table
SPARE_RUNS = 5  # of an optimal plan, beyond its model's coefficients

NESTED = ("sobol", "random")  # a longer plan begins with the shorter


@dataclass(frozen=True)
class Plan:
    """The new runs, in blocks that can be read once, and what is known of them beyond their matrix."""

    runs: int
    blocks: Iterator[pd.DataFrame]
    facts: dict[str, Any] = field(default_factory=dict)


def make_plan(
    space: Space,
    spec: DesignSpec,
    seed: int = DEFAULT_SEED,
    purpose: str = "plan",
    constraints: Sequence[Constraint] = (),
    existing: pd.DataFrame | None = None,
) -> pd.DataFrame:
    """A table with one row per run and one column per factor: the new runs only, if some are `existing`.

    A longer Sobol or random plan begins with the shorter one of the same seed. Another `purpose`, such as
    "validation", gives independent points from the same seed.
    """
    return pd.concat(start_plan(space, spec, seed, None, purpose, constraints, existing).blocks, ignore_index=True)


def start_plan(
    space: Space,
    spec: DesignSpec,
    seed: int,
    rows: int | None,
    purpose: str = "plan",
    constraints: Sequence[Constraint] = (),
    existing: pd.DataFrame | None = None,
) -> Plan:
    """The same plan in blocks of about `rows` rows, where its kind allows."""
    if not 1 <= len(space) <= MAX_FACTORS:
        raise InputError(f"factors: a plan needs from 1 to {MAX_FACTORS:,} factors, and there are {len(space):,}.")
    if (runs := spec.spread_runs) > (most := MAX_VALUES // len(space)):
        raise InputError(f"design.runs: a plan with these factors may have {most:,} runs, not {runs:,}.")
    rng = random_stream(seed, purpose)
    if spec.kind in SPREAD:
        kind = cast(Literal["sobol", "random", "lhs"], spec.kind)
        return Plan(runs, spread_plan(space, kind, runs, rng, rows or runs, constraints, existing))
    if spec.kind in OPTIMAL:
        from surrofem.doe.optimal import optimal_plan

        model = Polynomial(space, terms := planned_terms(space, spec.model or "quadratic"))
        runs = spec.runs or len(model.orders) - (0 if existing is None else model_rank(model, existing)) + SPARE_RUNS
        table = optimal_plan(space, runs, terms, "d" if spec.kind == "d-optimal" else "i", rng, constraints, existing)
        return Plan(len(table), iter([table]))
    base = resolve_name(BUILDERS[spec.kind])(space, spec) if existing is None else axial_block(space, spec, existing)
    table = assemble(space, spec, base)
    for constraint in constraints:
        if broken := np.count_nonzero(~meets([constraint], table, len(table))):
            raise InputError(
                f"constraints: {broken:,} of the {len(table):,} runs of this {spec.kind} plan break "
                f"'{constraint.text}'; kind = \"d-optimal\" keeps to constraints."
            )
    return Plan(len(table), iter([table]), base.facts)


def reach(space: Space, spec: DesignSpec) -> Space:
    """The ranges that runs may lie in: the bounds, or as far as axial points can go if these may leave them."""
    if spec.axial == "inside":
        return space
    names = middled(space)
    alpha = composite(space, spec).facts["alpha"]
    if isinstance(spec.alpha, str | None):  # a block added to other runs has an alpha of its own
        alpha = max(alpha, 2 ** ((len(names) + 1) / 4), math.sqrt(len(names) + (spec.centre_runs or 2) / 2))
    factors = dict(space)
    for name in names:
        if (factor := space[name]).levels is None:
            low, high = factor.bounds
            extra = (alpha - 1) * (high - low) / 2 + 1e-9 * (high - low)
            extra = math.ceil(extra / factor.step) * factor.step if factor.step else extra
            factors[name] = factor.model_copy(update={"low": low - extra, "high": high + extra})
    return Space(factors)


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
