"""The block of axial and centre runs that turns a two-level plan into a composite one."""

import math

import pandas as pd

from surrofem.core.errors import InputError
from surrofem.core.factors import Space
from surrofem.doe.classical import BasePlan, alpha_of, middled, real_runs, star
from surrofem.doe.settings import all_values, corners, extremes
from surrofem.doe.spec import DesignSpec

CENTRE_RUNS = 2


def axial_block(space: Space, spec: DesignSpec, existing: pd.DataFrame) -> BasePlan:
    """Axial points around the cube that `existing` holds, as far out as `alpha` asks and the bounds allow."""
    if spec.kind == "box-behnken":
        raise InputError('design.kind: a box-behnken plan cannot be added to runs; use kind = "d-optimal".')
    names, cube = middled(space), corners(existing, space)
    if not names:
        raise InputError('design.kind: no factor can take a third setting for axial runs; use kind = "d-optimal".')
    for name in names:
        if cube[name].nunique() != 2 or existing[name].nunique() > 3:
            raise InputError(
                f"axial runs need a two-level plan to go around, and the runs made have {existing[name].nunique()} "
                f'settings of {name} or no corners; kind = "d-optimal" augments any runs.'
            )
    spans = {name: (float(cube[name].min()), float(cube[name].max())) for name in names}
    crossings = math.prod(len(all_values(space[name])) for name in space if name not in names)
    centres = CENTRE_RUNS if spec.centre_runs is None else spec.centre_runs
    blocked = math.sqrt(len(cube) * (2 * len(names) + centres) / (2 * len(existing)))  # blocks bias no coefficient
    alpha = alpha_of(spec, len(cube) / crossings / spec.replicates, blocked)
    room = min(_room(spans[name], extremes(space[name])) for name in names)
    notes = []
    if spec.axial == "inside" and alpha > room + 1e-9:
        cause = f"alpha {alpha:.4g} would leave the bounds, which allow {room:.4g}"
        cure = 'widen them, or set axial = "outside" with kind = "ccd"'
        if spec.alpha is not None:
            raise InputError(f"design.alpha: {cause}; leave alpha out, {cure}.")
        notes.append(f"The plan is not rotatable: {cause}. To go further, {cure}.")
        alpha = room
    runs = real_runs(space, names, alpha * star(len(names)), spans)
    centre = real_runs(space, names, 0 * star(len(names))[:1], spans)
    if spec.axial == "inside":
        runs = runs.assign(**{name: runs[name].clip(*extremes(space[name])) for name in names})
    return BasePlan(runs, centres, {"alpha": alpha, "notes": notes}, centre)


def _room(span: tuple[float, float], bounds: tuple[float, float]) -> float:
    middle, half = (span[0] + span[1]) / 2, (span[1] - span[0]) / 2
    return min(middle - bounds[0], bounds[1] - middle) / half
