"""Factorial, composite and Box-Behnken plans, in real units and standard order."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd

from surrofem.core.errors import InputError
from surrofem.core.factors import Space
from surrofem.doe import fractions
from surrofem.doe.settings import all_values, corners, crossed, extremes, has_middle, settings
from surrofem.doe.spec import DesignSpec, roman

MAX_RUNS = 2_000_000
MAX_BOX_BEHNKEN = 12
CENTRE_RUNS = 2


@dataclass(frozen=True)
class BasePlan:
    """The runs besides the centre, the default number of centre runs, and facts for the diagnostics."""

    runs: pd.DataFrame
    centre_runs: int = 0
    facts: dict[str, Any] = field(default_factory=dict)
    centre: pd.DataFrame | None = None  # where it is not the middle of the ranges


def assemble(space: Space, spec: DesignSpec, base: BasePlan) -> pd.DataFrame:
    """Add the centre runs, at every combination of the factors that have no centre, and replicate the whole."""
    count = base.centre_runs if spec.centre_runs is None else spec.centre_runs
    names, each = middled(space), _combinations(space)
    if count and not names:
        raise InputError("design.centre_runs: no factor can be set between two others; use replicates instead.")
    total = _checked_size((len(base.runs) + count * each) * spec.replicates)
    if spec.runs not in (None, total):
        assert spec.runs is not None
        nearest = max(0, round((spec.runs / spec.replicates - len(base.runs)) / each)) if names else 0
        size = (len(base.runs) + nearest * each) * spec.replicates
        advice = "" if size == total else f"centre_runs = {nearest} gives {size:,}, and "
        raise InputError(
            f"design.runs: this {spec.kind} plan has {total:,} runs, not {spec.runs:,}; "
            f'{advice}kind = "d-optimal" takes any number that fits its model.'
        )
    once = base.runs
    if count:
        centre = real_runs(space, names, np.zeros((1, len(names)))) if base.centre is None else base.centre
        once = pd.concat([once, centre.loc[centre.index.repeat(count)]])
    return once[list(space)].iloc[np.tile(np.arange(len(once)), spec.replicates)].reset_index(drop=True)


def middled(space: Space) -> list[str]:
    return [name for name, factor in space.items() if has_middle(factor)]


def real_runs(
    space: Space, names: Sequence[str], coded: np.ndarray, spans: dict[str, tuple[float, float]] | None = None
) -> pd.DataFrame:
    """Coded points of the named factors, crossed with the levels of all others."""
    others = {name: all_values(factor) for name, factor in space.items() if name not in names}
    _checked_size(len(coded) * math.prod(map(len, others.values())))
    columns = {name: settings(space[name], coded[:, i], (spans or {}).get(name)) for i, name in enumerate(names)}
    return crossed(pd.DataFrame(columns), others)


def full_factorial(space: Space, spec: DesignSpec) -> BasePlan:
    columns = {}
    for name, factor in space.items():
        if factor.levels is not None or (factor.count or math.inf) <= spec.levels:
            columns[name] = all_values(factor)
        else:
            coded = (2 * np.arange(spec.levels) - (spec.levels - 1)) / (spec.levels - 1)
            columns[name] = np.unique(settings(factor, coded))
        _checked_size(math.prod(map(len, columns.values())))
    return BasePlan(crossed(pd.DataFrame(index=[0]), columns))


def fractional_factorial(space: Space, spec: DesignSpec) -> BasePlan:
    names = [name for name, factor in space.items() if factor.count == 2 or has_middle(factor)]
    _need(names, 2, "a fraction needs two factors that can be set low and high; use full-factorial")
    if spec.runs is None or spec.generators:
        return BasePlan(real_runs(space, names, cube(names, spec, 5)))
    crossings = math.prod(factor.count or 1 for name, factor in space.items() if name not in names)
    centres = (spec.centre_runs or 0) * _combinations(space)
    sizes = {(2**basic * crossings + centres) * spec.replicates: basic for basic in fractions.basic_counts(len(names))}
    if spec.runs not in sizes:
        below, above = [size for size in sizes if size < spec.runs], [size for size in sizes if size > spec.runs]
        nearest = " or ".join(f"{size:,}" for size in below[-1:] + above[:1])
        raise InputError(f"design.runs: a fraction of these factors can have {nearest} runs, but not {spec.runs:,}.")
    signs = fractions.best_fraction(len(names), sizes[spec.runs])
    _check_resolution(signs, spec, "runs")
    return BasePlan(real_runs(space, names, signs))


def composite(space: Space, spec: DesignSpec) -> BasePlan:
    names = middled(space)
    _need(names, 2, "a ccd needs two numeric factors of three or more settings; use full-factorial with levels = 3")
    signs = cube(names, spec, None)
    count, size = len(names), len(signs)
    # Box and Hunter's uniform precision: the same variance at the centre as at unit distance.
    moment = (count + 3 + math.sqrt(9 * count**2 + 14 * count - 7)) / (4 * (count + 2))
    centres = max(3, round(moment * (math.sqrt(size) + 2) ** 2 - size - 2 * count))
    total = size + 2 * count + (centres if spec.centre_runs is None else spec.centre_runs)
    alpha = alpha_of(spec, size, math.sqrt((math.sqrt(size * total) - size) / 2))
    coded = np.vstack([signs, alpha * star(count)]) / (max(alpha, 1) if spec.axial == "inside" else 1)
    return BasePlan(real_runs(space, names, coded), centres, {"alpha": alpha})


def alpha_of(spec: DesignSpec, cube_runs: float, orthogonal: float) -> float:
    """The distance of the axial points from the centre, where that of the cube's faces is 1."""
    if isinstance(spec.alpha, int | float):
        return float(spec.alpha)
    return {"rotatable": cube_runs**0.25, "face-centred": 1.0, "orthogonal": orthogonal}[spec.alpha or "rotatable"]


def star(factors: int) -> np.ndarray:
    return np.kron(np.eye(factors), [[-1], [1]])


def box_behnken(space: Space, spec: DesignSpec) -> BasePlan:
    names = middled(space)
    _need(names, 3, "a box-behnken plan needs three numeric factors of three or more settings; use ccd or d-optimal")
    if len(names) > MAX_BOX_BEHNKEN:
        raise InputError(f"design.kind: box-behnken takes {MAX_BOX_BEHNKEN} factors, not {len(names)}; use d-optimal.")
    from pydoe import bbdesign

    return BasePlan(real_runs(space, names, bbdesign(len(names), center=0)), 3 if len(names) < 5 else 6)


def cube(names: Sequence[str], spec: DesignSpec, resolution: int | None) -> np.ndarray:
    """The signs that the generators or the resolution ask for. With neither, those of `resolution`, or all."""
    if spec.generators:
        signs = fractions.generated_fraction(names, spec.generators)
        _check_resolution(signs, spec, "generators")
        return signs
    if resolution := spec.resolution or resolution:
        return fractions.smallest_fraction(len(names), resolution)
    if len(names) > fractions.MAX_BASIC:
        raise InputError(
            f"design: a full cube of {len(names)} factors is too large; add resolution = 5 for a fraction."
        )
    return fractions.best_fraction(len(names), len(names))


def _check_resolution(signs: np.ndarray, spec: DesignSpec, key: str) -> None:
    if spec.resolution and (reached := fractions.resolution_of(signs)) and reached < spec.resolution:
        needed = len(fractions.smallest_fraction(signs.shape[1], spec.resolution))
        raise InputError(
            f"design.{key}: these give resolution {roman(reached)} in {len(signs):,} corner runs; "
            f"resolution {roman(spec.resolution)} takes {needed:,}."
        )


def _need(names: Sequence[str], least: int, message: str) -> None:
    if len(names) < least:
        raise InputError(f"design.kind: {message}.")


def _combinations(space: Space) -> int:
    return math.prod(factor.count or 1 for factor in space.values() if not has_middle(factor))


def _checked_size(runs: int) -> int:
    if runs > MAX_RUNS:
        raise InputError(f"design: this plan would have over {MAX_RUNS:,} runs; use a fraction, d-optimal or sobol.")
    return runs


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
