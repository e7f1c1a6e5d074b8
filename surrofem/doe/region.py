"""The allowed settings in coded units: sampling them, and moving points into them."""

import math
from collections.abc import Sequence

import numpy as np
import pandas as pd

from surrofem.core.expression import Constraint
from surrofem.core.factors import Factor, Space
from surrofem.core.terms import coded
from surrofem.doe.feasible import meets, no_room
from surrofem.doe.spread.sequences import sobol

SAMPLE = 4096  # points that stand for the region


def coded_levels(factor: Factor, index: np.ndarray) -> np.ndarray:
    """The coded values of steps or levels, by their numbers."""
    low, high = (0, 0) if factor.categorical else factor.bounds
    return index * 1.0 if factor.categorical else (factor.value(index) - (low + high) / 2) / ((high - low) / 2 or 1)


def _nearest(factor: Factor, values: np.ndarray) -> np.ndarray:
    """The numbers of the steps or levels that are nearest to coded values."""
    assert factor.count is not None
    if factor.step is None:
        levels = coded_levels(factor, np.arange(factor.count))
        return np.searchsorted((levels[1:] + levels[:-1]) / 2, values)
    low, high = factor.bounds
    return np.clip(np.rint((values + 1) * (high - low) / 2 / factor.step), 0, factor.count - 1).astype(np.int64)


def snapped(factor: Factor, values: np.ndarray) -> np.ndarray:
    return np.clip(values, -1, 1) if factor.count is None else coded_levels(factor, _nearest(factor, values))


def _real(factor: Factor, values: np.ndarray) -> np.ndarray:
    if factor.count is not None:
        return factor.value(_nearest(factor, values))
    low, high = factor.bounds
    return np.clip(low * (1 - values) / 2 + high * (1 + values) / 2, low, high)


class Region:
    """The settings that the constraints allow. Points are coded, with factors on the last axis."""

    def __init__(self, space: Space, constraints: Sequence[Constraint], rng: np.random.Generator) -> None:
        self.space, self.constraints, self.rng = space, constraints, rng
        self.names, self.factors = list(space), list(space.values())
        self.tied = [place for place, name in enumerate(space) if any(name in one.names for one in constraints)]

    def allows(self, points: np.ndarray) -> np.ndarray:
        values = {self.names[place]: _real(self.factors[place], points[..., place]) for place in self.tied}
        return meets(self.constraints, values, points.shape[:-1])

    def snap(self, points: np.ndarray) -> np.ndarray:
        return np.stack([snapped(factor, points[..., place]) for place, factor in enumerate(self.factors)], axis=-1)

    def sample(self) -> np.ndarray:
        """SAMPLE allowed points, spread evenly."""
        draw, found = sobol(len(self.space), self.rng), np.empty((0, len(self.space)))
        for _ in range(16):
            table = self.space.from_unit(draw(SAMPLE))
            points = coded(table, self.space)
            found = np.vstack([found, points[self.allows(points)]])
            if len(found) >= SAMPLE:
                return found[:SAMPLE]
        points = self.repair(points)
        found = np.vstack([found, points[self.allows(points)]])
        if not len(found):
            raise no_room(self.constraints, table)
        walkers = points  # a small region: walk from the points found, in steps shaped like the region itself
        walkers[:, self.tied] = found[self.rng.integers(len(found), size=SAMPLE)][:, self.tied]
        for _ in range(150):
            steps = self.rng.permutation(walkers) - self.rng.permutation(walkers)
            steps = steps + 1e-4 * self.rng.normal(size=steps.shape)
            trial = walkers.copy()
            trial[:, self.tied] += (10 ** self.rng.uniform(-1.5, 0, (SAMPLE, 1)) * steps)[:, self.tied]
            inside = (np.abs(trial[:, self.tied]) <= 1).all(axis=1) & self.allows(trial)
            walkers[inside] = self.snap(trial[inside])
        return walkers

    def repair(self, points: np.ndarray) -> np.ndarray:
        """Move the points, (rows, factors), that are not allowed onto the boundary. Some may fail to arrive."""
        points, outside = points.copy(), np.flatnonzero(~self.allows(points))
        stepped = np.array([self.factors[place].count is not None for place in self.tied])
        for movable in [np.ones_like(stepped), ~stepped][: 1 + (stepped.any() and not stepped.all())]:
            if len(outside) and self.tied:
                block = outside[:, None], self.tied
                points[block] = self._project(points[block], movable)
                points[outside] = self.snap(points[outside])
        return points

    def _project(self, points: np.ndarray, movable: np.ndarray) -> np.ndarray:
        """Newton steps on the tied factors. A constraint or bound once broken is held, which finds the corners."""
        ease = movable * 10 ** self.rng.uniform(-3, 0, points.shape)  # uneven, so that mostly one factor gives way
        held, live = np.zeros((len(points), len(self.constraints)), dtype=bool), np.arange(len(points))
        for _ in range(12):
            live = live[(self._margins(points[live]) < 0).any(axis=1)]
            if not len(live):
                break
            here = points[live]
            margins, nudges = self._margins(here), np.where(here > 0, -1e-7, 1e-7)[:, :, None]
            slopes = (self._margins(here[:, None] + nudges * np.eye(len(movable))) - margins[:, None]) / nudges
            held[live] |= margins < 0
            sizes = np.linalg.norm(slopes, axis=1) + 1e-100
            slopes *= (held[live] / sizes)[:, None]
            pulls = slopes * ease[live, :, None]
            normal = slopes.transpose(0, 2, 1) @ pulls + 1e-13 * np.eye(held.shape[1])
            here += (pulls @ np.linalg.solve(normal, (held[live] * (1e-9 - margins / sizes))[..., None]))[..., 0]
            ease[live] *= np.abs(here) <= 1
            points[live] = np.clip(here, -1, 1)
        return points

    def _margins(self, points: np.ndarray) -> np.ndarray:
        """Each constraint's margin at values of the tied factors, steps and levels being ignored."""
        values = {}
        for column, place in enumerate(self.tied):
            low, high = self.factors[place].bounds
            values[self.names[place]] = low + (points[..., column] + 1) / 2 * (high - low)
        margins = [np.broadcast_to(one.margin(values), points.shape[:-1]) for one in self.constraints]
        return np.clip(np.nan_to_num(np.stack(margins, axis=-1), nan=-1.0), -1e100, 1e100)

    def tidy(self, points: np.ndarray) -> pd.DataFrame:
        """The runs in real units, with as few digits as keep them within the constraints."""
        exact = {name: _real(self.space[name], points[:, place]) for place, name in enumerate(self.names)}
        table = pd.DataFrame(exact)
        for digits in range(9, 3, -1):
            short = table.copy()
            for name, factor in self.space.items():
                if factor.count is None:
                    low, high = factor.bounds
                    rounded = np.round(exact[name], digits - math.floor(math.log10(high - low)))
                    ends = (exact[name] == low) | (exact[name] == high)
                    short[name] = np.where(ends, exact[name], np.clip(rounded, low, high))
            good = meets(self.constraints, short, len(short))
            table.loc[good] = short.loc[good]
        return table
