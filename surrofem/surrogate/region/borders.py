"""Where the runs end inside the box of their ranges: untested corners, and the side on which runs gave no result.

Points are in units of the tested ranges, from 0 to 1. Model files hold these tuples, so their order stays.
"""

import itertools
import math
from collections.abc import Iterator
from typing import NamedTuple, Self

import numpy as np
from scipy.spatial import ConvexHull
from scipy.spatial.distance import cdist

from surrofem.surrogate.blocks import BLOCK_VALUES, in_blocks

MOST_LEVELS = 7  # of a factor that was set to levels
JITTER = 0.02  # among the recorded values of one level
MOST_PAIRED, MOST_CORNERED, MOST_HULLED = 32, 8, 4  # factors
CHANCE = 0.1  # that evenly scattered runs leave some corner so bare that it is cut off
SPILL = 0.003  # the share of points like the runs that may lie beyond such cuts
MOST_CUTS = 256
MOST_WITNESSES = 1024
ROUND_OFF = 1e-9


class Corners(NamedTuple):
    """A point is cut off where `(point - centre) @ cuts` is over 1, or `(point - 0.5) * ball` is longer than 1."""

    centre: np.ndarray
    cuts: np.ndarray
    ball: np.ndarray

    @classmethod
    def of(cls, unit: np.ndarray, runs: int) -> Self:
        """`unit` has the distinct settings of so many `runs`."""
        rows, factors = unit.shape
        varied, centre = np.flatnonzero(unit.any(axis=0)).tolist(), unit.mean(axis=0)
        most = min(MOST_LEVELS, 0.7 * (runs if len(varied) == 1 else rows))
        levelled = {at: levels for at in varied if (levels := _levels(unit[:, at], most)) is not None}
        exact = np.vstack([np.empty((0, factors)), *_planned_normals(levelled, factors)])
        normals, spare = _bare_normals(unit, varied, set(levelled))
        normals, spare = np.vstack([exact, normals]), np.r_[np.zeros(len(exact)), spare]
        reach = ((unit - centre) @ normals.T).max(axis=0) + spare + ROUND_OFF
        ball = np.isin(np.arange(factors), list(levelled)).astype(float)
        return cls(centre, normals.T / reach, ball / (np.linalg.norm((unit - 0.5) * ball, axis=1).max() + ROUND_OFF))

    def remoteness(self, unit: np.ndarray) -> np.ndarray:
        if not self.cuts.size:
            return np.zeros(len(unit))
        beyond = (self.cuts.T @ (unit - self.centre).T).max(axis=0)
        return np.maximum(beyond, np.sqrt((unit - 0.5) ** 2 @ self.ball**2))


def _levels(values: np.ndarray, most: float) -> np.ndarray | None:
    """The level that each value stands for; None if the values are scattered."""
    ranked = np.unique(values)
    starts = ranked[np.r_[True, np.diff(ranked) > JITTER]]
    levels = starts[np.searchsorted(starts, values, "right") - 1]
    return levels / starts[-1] if 1 < len(starts) <= most and (values - levels).max() <= 2 * JITTER else None


def _planned_normals(levelled: dict[int, np.ndarray], factors: int) -> Iterator[np.ndarray]:
    """The ends of the factors that were set to levels, and the faces of a grid that lacks some of its runs.

    A grid has over half of its nodes, or of its corners; a fraction leaves out more on purpose. Among many factors,
    a pair may lack a corner by chance.
    """
    axes, places = np.eye(factors), tuple(levelled)
    yield from (sign * axes[list(places)] for sign in (1, -1))
    for group in [places, *(itertools.combinations(places, 2) if len(places) == 3 else ())] if len(places) > 1 else ():
        nodes = np.unique(np.column_stack([levelled[at] for at in group]), axis=0)
        corners = {tuple(node) for node in nodes[np.isin(nodes, (0, 1)).all(axis=1)].tolist()}
        grid = math.prod(len(np.unique(column)) for column in nodes.T)
        if len(corners) == 2 ** len(group) or (2 * len(nodes) <= grid and 2 * len(corners) <= 2 ** len(group)):
            continue
        if len(group) <= MOST_HULLED and np.linalg.matrix_rank(nodes - nodes[0], 1e-6) == len(group):
            normals = np.unique(ConvexHull(nodes).equations[:, :-1].round(12), axis=0)
        else:
            missing = (one for one in itertools.product((0, 1), repeat=len(group)) if one not in corners)
            normals = 2.0 * np.array(list(itertools.islice(missing, MOST_CUTS))) - 1
        yield normals @ axes[list(group)]


def _bare_normals(unit: np.ndarray, varied: list[int], levelled: set[int]) -> tuple[np.ndarray, np.ndarray]:
    """Directions to corners that are too bare for chance, and the room to leave beyond the last run in each."""
    rows, factors = unit.shape
    kinds: list[tuple[int, ...]] = [(1, 1), (1, 2), (2, 1)] if len(varied) <= MOST_PAIRED else []
    kinds += [(1,) * size for size in sorted({3, len(varied)}) if 2 < size <= len(varied) <= MOST_CORNERED]
    found, shares = [np.empty((0, factors))], [np.empty(0)]
    for weights in kinds:
        size = len(weights)
        groups = [list(one) for one in itertools.combinations(varied, size) if size == 2 or set(one) - levelled]
        signed = np.array(list(itertools.product((-1, 1), repeat=size))) * weights
        normals = (signed @ np.eye(factors)[np.array(groups, dtype=int).reshape(-1, size)]).reshape(-1, factors or 1)
        if len(normals):
            last = in_blocks(lambda some: (some @ unit.T).max(axis=1), normals, 8 * BLOCK_VALUES // rows)
            depth = np.maximum(normals, 0).sum(axis=1) - last
            volume = depth**size - sum(np.maximum(depth - weight, 0) ** size for weight in weights)
            found.append(normals)
            shares.append(np.clip(volume / (math.factorial(size) * math.prod(weights)), 0, 1))
    normals, share = np.vstack(found), np.concatenate(shares)
    bare = np.flatnonzero((1 - share) ** rows * len(share) < CHANCE)
    normals = normals[bare[np.argsort(-share[bare], kind="stable")[:MOST_CUTS]]]
    # A new point passes the last of n runs once in n times, so each cut moves out along an exponential tail.
    tails = np.sort(normals @ unit.T, axis=1)[:, -9:]
    return normals, (tails - tails[:, :1]).mean(axis=1) * math.log(max(len(normals) / (3 * SPILL * rows), 1))


class Failures(NamedTuple):
    """A point is remote where it is nearer to a run that `failed` than to any that `worked`."""

    worked: np.ndarray
    failed: np.ndarray

    @classmethod
    def of(cls, worked: np.ndarray, failed: np.ndarray) -> Self | None:
        """None if all that failed are mishaps: alone among runs that worked, or repeated with success."""
        from scipy.optimize import nnls

        if not len(worked) or not len(failed):
            return None
        gaps, between = cdist(failed, worked).min(axis=1), cdist(failed, failed)
        np.fill_diagonal(between, np.inf)
        counts = between[:, gaps > ROUND_OFF].min(axis=1, initial=np.inf) <= 1.5 * gaps
        weighed = np.vstack([worked.T, np.ones(len(worked))])
        for at in np.flatnonzero(~counts & (gaps > ROUND_OFF)):
            counts[at] = nnls(weighed, np.r_[failed[at], 1], maxiter=100 * len(worked))[1] > 1e-7  # outside their hull
        return cls(worked, failed[counts]) if counts.any() else None

    def remoteness(self, placed: np.ndarray) -> np.ndarray:
        return nearest_of(placed, self.worked) / (nearest_of(placed, self.failed) + ROUND_OFF)


def nearest_of(points: np.ndarray, runs: np.ndarray) -> np.ndarray:
    """Each point's distance from the nearest run."""
    squared = points @ (-2 * runs.T)
    squared += (runs**2).sum(axis=1)
    return np.sqrt(np.maximum(squared.min(axis=1) + (points**2).sum(axis=1), 0))
