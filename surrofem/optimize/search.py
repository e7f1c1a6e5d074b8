"""Constrained global search on a cheap solver or a model, in batches."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd

from surrofem.core.errors import InputError, suggest
from surrofem.core.factors import Space
from surrofem.core.protocols import DEFAULT_SEED, Advance, Evaluate, random_stream
from surrofem.core.schema import parse
from surrofem.optimize.auto import full_effort, run_auto
from surrofem.optimize.leaders import SEPARATION, places_of
from surrofem.optimize.method import Setup
from surrofem.optimize.methods import METHODS, OPEN_ENDED
from surrofem.optimize.methods.grid import BLOCK, Grid, Levels, combinations, grid_space
from surrofem.optimize.record import Optimum, Record
from surrofem.optimize.spec import OptimizeSpec

MAX_FACTORS = 100
MAX_BUDGET = 100_000_000
POPULATIONS = (4, 10_000)
USUAL_POPULATION = 50
USUAL_BUDGET_PER_FACTOR = 4_000
MOST_REMEMBERED = 200_000


def _plan(
    space: Space, method: str, budget: int | None, population: int | None, levels: Levels | None
) -> tuple[int, Space | None]:
    """The most evaluations, and the grid if every point of one is to be tried."""
    _check(method, budget, population)
    if levels is not None and method != "grid":
        raise InputError(f"levels: only the method 'grid' takes levels, and the method is '{method}'.")
    if not 1 <= len(space) <= MAX_FACTORS:
        raise InputError(f"factors: a search needs from 1 to {MAX_FACTORS} factors, and there are {len(space)}.")
    if method == "grid":
        grid = grid_space(space, levels, budget)
        return int(combinations(grid)), grid
    if method != "auto":
        return budget or USUAL_BUDGET_PER_FACTOR * len(space), None
    most = min(full_effort(len(space), population), budget or MAX_BUDGET)
    return (int(combinations(space)), space) if combinations(space) <= most else (most, None)


def _check(method: str, budget: int | None, population: int | None = None) -> None:
    if method not in METHODS:
        raise InputError(f"method: there is no search method '{method}'; {suggest(str(method), METHODS)}")
    for name, value, least, most in ("budget", budget, 1, MAX_BUDGET), ("population", population, *POPULATIONS):
        whole = isinstance(value, int | np.integer) and not isinstance(value, bool)
        if value is not None and not (whole and least <= value <= most):
            raise InputError(f"{name}: give a whole number from {least} to {most:,}, not {value!r}.")
    if population is not None and method == "grid":
        raise InputError("population: the method 'grid' has no population.")


def search(
    evaluate: Evaluate,
    space: Space,
    goal: OptimizeSpec,
    seed: int = DEFAULT_SEED,
    advance: Advance | None = None,
    *,
    method: str = "auto",
    budget: int | None = None,
    population: int | None = None,
    levels: Levels | None = None,
    start: pd.DataFrame | None = None,
    remember: bool = False,
) -> Optimum:
    """The best point that `method` finds in at most `budget` evaluations.

    A point is feasible if its `status` is ok and it `holds`, where `evaluate` gives those columns, and it meets
    every constraint. One that breaks a constraint among factors is never evaluated. `start` has points that are
    solved already: those inside the bounds are candidates, at no cost. `advance` is told each batch's size; the
    sizes add up to at most `planned_evaluations`. With `remember`, no point is evaluated twice.
    """
    (budget, grid), rng = _plan(space, method, budget, population, levels), random_stream(seed, "search")
    repeats = grid is None and math.isfinite(combinations(space)) and budget <= MOST_REMEMBERED
    separation = 0.0 if method == "grid" else SEPARATION
    record = Record(evaluate, grid or space, goal, advance, remember or repeats, separation)
    if start is not None and len(inside := _inside(start, space)):
        record.include(inside)
    if grid is not None:
        record.run(Grid(grid), budget, math.ceil(budget / BLOCK))
    elif method == "auto":
        run_auto(record, len(space), budget, population, rng)
    else:
        size = population or min(max(math.isqrt(budget), POPULATIONS[0]), USUAL_POPULATION)
        setup = Setup(len(space), size, rng, lambda: record.spent / budget)
        record.run(OPEN_ENDED[method](setup), budget)
    return record.optimum()


def planned_evaluations(
    space: Space,
    *,
    method: str = "auto",
    budget: int | None = None,
    population: int | None = None,
    levels: Levels | None = None,
) -> int:
    """The most points that `search` evaluates. Options that it would refuse are refused here."""
    return _plan(space, method, budget, population, levels)[0]


def best_of(solved: pd.DataFrame, space: Space, goal: OptimizeSpec) -> Optimum:
    """The best among runs that were already made."""
    if solved.empty:
        raise InputError("optimize: there are no runs to choose from.")
    record = Record(lambda points: solved, space, goal)
    record.include(solved, counted=True)
    return record.optimum()


def tuner(method: str, budget: int | None) -> Callable[[Evaluate, Space, int], dict[str, Any]]:
    """A search for the point whose column "error" is least, which evaluates at most `budget` points, each once."""
    _check(method, budget)

    def tune(evaluate: Evaluate, space: Space, seed: int) -> dict[str, Any]:
        goal: Any = parse(OptimizeSpec, {"minimize": "error"})
        best = search(evaluate, space, goal, seed, method=method, budget=budget, remember=True).best
        return {name: best[name] for name in space}

    return tune


def _inside(start: pd.DataFrame, space: Space) -> pd.DataFrame:
    if missing := [name for name in space if name not in start]:
        raise InputError(f"optimize: the runs to start from have no column '{missing[0]}'.")
    tops = [math.inf if factor.categorical else float(factor.count != 1) + 1e-12 for factor in space.values()]
    places = places_of(start, space)
    return start[((places >= -1e-12) & (places <= tops)).all(axis=1)]
