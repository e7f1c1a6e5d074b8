"""What a plan can tell, worked out from its runs before any is made."""

import itertools
import math
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from surrofem.core.errors import blame
from surrofem.core.expression import Constraint
from surrofem.core.factors import Space
from surrofem.core.terms import Polynomial, Term, coded, model_terms, term_name
from surrofem.doe import fractions
from surrofem.doe.feasible import meets
from surrofem.doe.settings import corners
from surrofem.doe.spec import SPREAD, DesignSpec

SAMPLE_RUNS = 20_000
MAX_COEFFICIENTS = 600
LISTED_LEVELS = 9
REGION_POINTS = 4096
_FACTORIAL = ("full-factorial", "fractional-factorial")


def diagnose(
    table: pd.DataFrame,
    space: Space,
    spec: DesignSpec,
    runs: int | None = None,
    constraints: Sequence[Constraint] = (),
    augmented: bool = False,
) -> dict[str, Any]:
    """The diagnostics of a plan of `runs` runs, of which `table` may be just the start.

    D-efficiency is 100 det(X'X / n)^(1/p) with the ranges coded to [-1, 1]. Prediction variance is in units of one
    run's error variance. Both are None when some coefficient cannot be estimated.
    """
    runs = runs or len(table)
    found: dict[str, Any] = {"kind": spec.kind, "runs": runs}
    if len(table) < runs:
        table = table.head(SAMPLE_RUNS)
    found["levels"] = {name: _levels(table[name], space[name].categorical) for name in space}
    if spec.kind in ("fractional-factorial", "ccd") or (augmented and spec.kind in _FACTORIAL):
        found |= _fraction(table, space)
    if len(table) > SAMPLE_RUNS:
        table = table.sample(SAMPLE_RUNS, random_state=0)
    if len(table) < runs:
        found["sampled_runs"] = len(table)
    else:
        found["pure_error_df"] = int(table[list(space)].duplicated().sum())
    name = spec.model or _default_model(space, spec, runs, augmented)
    model = Polynomial(space, planned_terms(space, name))
    found |= {"model": name, "coefficients": len(model.orders)}
    if len(model.orders) <= MAX_COEFFICIENTS:
        found |= _precision(model, table, runs, constraints)
    return found


def planned_terms(space: Space, model: str | Sequence[str]) -> list[Term]:
    with blame("design.model"):
        return model_terms(space, model)


def model_rank(model: Polynomial, table: pd.DataFrame) -> int:
    return int(np.linalg.matrix_rank(model.matrix(coded(table, model.space))))


def _default_model(space: Space, spec: DesignSpec, runs: int, augmented: bool) -> str:
    """What the kind is made for, or the linear model where that is too large to check."""
    curved = spec.kind not in _FACTORIAL or spec.levels > 2 or augmented
    columns = sum((factor.count or 1) - 1 if factor.categorical else 1 for factor in space.values())
    most = min(MAX_COEFFICIENTS, runs) if spec.kind in SPREAD else MAX_COEFFICIENTS
    if math.comb(columns + 2, 2) > most:
        return "linear"
    return "quadratic" if curved else "interactions"


def _levels(column: pd.Series, categorical: bool) -> list[Any] | dict[str, Any]:
    values = sorted(column.unique()) if categorical else np.unique(column)
    if categorical or len(values) <= LISTED_LEVELS:
        return np.asarray(values).tolist()
    return {"count": len(values), "low": float(values[0]), "high": float(values[-1])}


def _precision(model: Polynomial, table: pd.DataFrame, runs: int, constraints: Sequence[Constraint]) -> dict[str, Any]:
    points = coded(table, model.space)
    matrix = model.matrix(points)
    scale = np.linalg.norm(matrix, axis=0)
    scale[scale == 0] = 1
    _, singular, axes = np.linalg.svd(np.linalg.qr(matrix / scale, mode="r"))
    rank = int(np.count_nonzero(singular > 1e-10 * singular[0]))
    lost = set(model.term_of[np.linalg.norm(axes[rank:], axis=0) > 1e-6].tolist())
    found: dict[str, Any] = {
        "estimable": [term_name(term) for number, term in enumerate(model.terms) if number not in lost],
        "not_estimable": [term_name(term) for number, term in enumerate(model.terms) if number in lost],
        "residual_df": runs - rank,
        "d_efficiency": None,
        "prediction_variance": None,
    }
    if not lost:
        found["d_efficiency"] = 100 * math.exp(2 * np.log(singular * scale).mean()) / len(table)
        region = _region(model.space, constraints)
        where = model.matrix(np.vstack([region, points[:REGION_POINTS]])) / scale
        variance = ((where @ axes.T / singular) ** 2).sum(axis=1) * len(table) / runs
        inside = variance[: len(region) // 2] if len(region) else variance
        found["prediction_variance"] = {"mean": float(inside.mean()), "max": float(variance.max())}
    return found


def _region(space: Space, constraints: Sequence[Constraint]) -> np.ndarray:
    """Coded feasible points: a uniform half for the mean, then a half pushed to the faces for the maximum."""
    unit = np.random.default_rng(0).random((REGION_POINTS, len(space)))
    both = [space.from_unit(one) for one in (unit, np.round(np.clip(1.5 * unit - 0.25, 0, 1) * 2) / 2)]
    even, outer = (coded(table, space) for table in both)
    good = np.array([meets(constraints, table, len(unit)) for table in both])
    return np.vstack([even[good[0]], np.where(good[1, :, None], outer, even)[good[0]]])


def _fraction(table: pd.DataFrame, space: Space) -> dict[str, Any]:
    """The resolution of the cube, and the chains of terms that it cannot tell apart; nothing for a full cube."""
    cube = corners(table, space)
    names = [name for name in space if cube[name].nunique() == 2]
    if not 2 <= len(names) <= fractions.MAX_FACTORS:
        return {}
    cube = cube[names].drop_duplicates()
    if len(cube) == 2 ** len(names) or len(cube) > 2**fractions.MAX_BASIC:
        return {}
    two = Space({name: space[name] for name in names})
    points = coded(cube, two)
    signs = np.where(points == points.max(axis=0), 1, -1).astype(np.int8)
    chains: dict[bytes, list[tuple[Term, int]]] = {}
    for size in range(4 if len(names) <= 8 else 3):
        for places in itertools.combinations(range(len(names)), size):
            column = signs[:, places].prod(axis=1, dtype=np.int8)
            chains.setdefault((column * column[0]).tobytes(), []).append((tuple(names[i] for i in places), column[0]))
    aliases = [
        [("" if sign == chain[0][1] else "-") + term_name(term) for term, sign in chain]
        for chain in chains.values()
        if len(chain) > 1 and len(chain[0][0]) < 3
    ]
    return {"resolution": fractions.resolution_of(signs), "aliases": aliases}
