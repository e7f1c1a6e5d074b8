"""Latin hypercubes that keep to the constraints, avoid the runs already made, and spread well."""

import itertools

import numpy as np
import pandas as pd

from surrofem.doe.spread.cube import Cube
from surrofem.doe.spread.sequences import Draw, allowed_points, buffered, fresh_points, gap_points, sobol

MAX_OPTIMISED = 500  # runs of a Latin hypercube whose spread is optimised


def latin_hypercube(factors: int, rng: np.random.Generator) -> Draw:
    """Each draw has one point in each of as many equal slices of every factor."""

    def draw(runs: int) -> np.ndarray:
        columns = rng.random((factors, runs))
        for column in columns:
            column += rng.permutation(runs)
        columns /= runs
        return columns.T

    return draw


def hypercube(cube: Cube, runs: int, rng: np.random.Generator) -> np.ndarray:
    """A Latin hypercube in equal slices, unless the constraints forbid that or make it leave much of the region bare.

    Under x + y <= 1, for one, equal slices put every run on the diagonal. The slices of the factors in the constraints
    then hold equal shares of the allowed settings instead.
    """
    plain = latin_hypercube(len(cube.space), rng)(runs)
    if len(cube.made):
        plain = _in_empty_slices(cube, plain)
    if not cube.constraints and not len(cube.made):
        return _spread(cube, plain, rng)
    allowed = buffered(allowed_points(cube, sobol(len(cube.space), rng)))
    fresh = buffered(fresh_points(cube, allowed))
    plan = _spread(cube, _untangled(cube, plain.copy(), rng), rng)
    if cube.tied:
        sample, shares = allowed(max(runs, 2048)), plain.copy()
        for at in cube.tied.values():  # keep the order of allowed points, so that few need untangling
            slices = np.sort(latin_hypercube(1, rng)(runs)[:, 0])
            levels = np.interp(slices, np.linspace(0, 1, len(sample)), np.sort(sample[:, at]))
            shares[np.argsort(sample[:runs, at]), at] = levels
        shares = _spread(cube, _untangled(cube, shares, rng), rng)
        if cube.shortfall(plan).any() or _bareness(cube, plan, sample) > 1.25 * _bareness(cube, shares, sample):
            plan = shares
    bad = (cube.shortfall(plan) > 0) | cube.repeats(plan)
    if bad.any():
        plan[bad] = buffered(gap_points(cube, fresh, np.vstack([cube.made, plan[~bad]])))(int(bad.sum()))
    return plan


def _bareness(cube: Cube, plan: np.ndarray, sample: np.ndarray) -> float:
    """The mean squared distance from an allowed setting to the nearest run."""
    return float(cube.apart(sample[:1024], plan[:4096]).min(axis=1).mean())


def _in_empty_slices(cube: Cube, plan: np.ndarray) -> np.ndarray:
    """Cut each factor into as many slices as there will be runs, and move a hypercube into those left empty."""
    runs, slices = len(plan), len(plan) + len(cube.made)
    for column, made, cells in zip(plan.T, cube.made.T, cube.cells, strict=True):
        if cells:  # runs on one level share out its cell
            ties = pd.Series(made).groupby(made)
            made = made + ((ties.cumcount() + 0.5) / ties.transform("size") - 0.5).to_numpy() / cells
        empty = np.setdiff1d(np.arange(slices), np.minimum(np.floor(made * slices), slices - 1))
        rank, within = np.divmod(column * runs, 1)
        column[:] = (empty[((rank + 0.5) * len(empty) / runs).astype(int)] + within) / slices
    return plan


def _swapped(plan: np.ndarray, first: np.ndarray, second: np.ndarray, column: int) -> np.ndarray:
    """The rows `first` and then the rows `second`, after swapping their values in one column."""
    rows = plan[np.concatenate([first, second])]
    rows[:, column] = plan[np.concatenate([second, first]), column]
    return rows


def _untangled(cube: Cube, plan: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Swap values between runs, which keeps the slices, until the runs meet the constraints."""
    short, half = cube.shortfall(plan), len(plan) // 2
    for column in itertools.islice(itertools.cycle(cube.tied.values()), min(1000, 4_000_000 // len(plan))):
        if not short.any():
            break
        pairs = rng.permutation(len(plan))[: 2 * half]
        rows = _swapped(plan, pairs[:half], pairs[half:], column)
        after = cube.shortfall(rows)
        better = np.tile((after**2).reshape(2, half).sum(axis=0) <= (short[pairs] ** 2).reshape(2, half).sum(axis=0), 2)
        plan[pairs[better]], short[pairs[better]] = rows[better], after[better]
    return plan


def _spread(cube: Cube, plan: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Swap values between runs to lower the sum of inverse distances to the tenth power (Morris and Mitchell)."""
    runs, factors = plan.shape
    if not 1 < runs <= MAX_OPTIMISED or factors == 1:
        return plan

    def crowding(rows: np.ndarray, *ignored: np.ndarray) -> np.ndarray:
        near = 1 / (cube.apart(rows, points) + 1e-6)
        for others in ignored:
            near[np.arange(len(rows)), others] = 0
        return (np.square(np.square(near)) * near).sum(axis=1)

    points, tries = np.vstack([plan, cube.made]), 12
    for step in range(min(30 * runs, 1500, 20_000_000 // points.size)):
        if step % (1 + runs // 10) == 0:
            weights = np.cumsum(crowding(points[:runs], np.arange(runs)) ** 0.5)  # crowded runs are tried more often
        first = np.searchsorted(weights, rng.random(tries) * weights[-1])
        second = (first + rng.integers(1, runs, tries)) % runs
        rows, both = _swapped(points, first, second, step % factors), np.concatenate([first, second])
        pair = np.tile(first, 4), np.tile(second, 4)  # a swap leaves the distance between its two runs as it is
        before, after = crowding(np.vstack([points[both], rows]), *pair).reshape(2, 2, tries).sum(axis=1)
        gains = np.where(cube.shortfall(rows).reshape(2, tries).any(axis=0), 0, before - after)
        if gains[best := gains.argmax()] > 0:
            points[both[best::tries]] = rows[best::tries]
    return points[:runs]
