"""The tested region, for predictions, searches and analyses alike. Each measure is a ratio, with 1 at its limit."""

import itertools
import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import pandas as pd
from scipy.ndimage import distance_transform_edt, map_coordinates
from scipy.spatial.distance import cdist

from surrofem.core.dataset import Dataset
from surrofem.core.factors import Space
from surrofem.core.protocols import DEFAULT_SEED, random_stream
from surrofem.surrogate.blocks import BLOCK_VALUES, in_blocks
from surrofem.surrogate.learner import Stored, Training
from surrofem.surrogate.region.borders import MOST_WITNESSES, Corners, Failures, nearest_of
from surrofem.surrogate.training import points_of

MOST_ANCHORS = 512
POOL_ROWS = 8192  # of a large table, among which the anchors are chosen
RESOLUTION = 0.03  # of the tested ranges: runs nearer than this count as one
CELLS = 16  # along each side of the map of two factors
MOST_MAPPED = 32  # numeric factors, whose pairs are mapped
UNTRIED = 2.0  # the remoteness of an untried level


@dataclass(frozen=True, eq=False)
class Levels(Stored):
    """The levels of the categories that were tried together.

    `paired` is square, over the levels of all categories in turn. `missing` numbers the untried combinations of all
    categories; it is empty for a fractional plan, which leaves out half or more of them on purpose.
    """

    counts: np.ndarray
    paired: np.ndarray
    missing: np.ndarray

    @classmethod
    def of(cls, codes: np.ndarray, counts: np.ndarray) -> Self:
        paired = np.zeros((counts.sum(), counts.sum()), dtype=bool)
        for one, other in _pairs(codes, counts):
            paired[one, other] = True
        missing = np.empty(0, dtype=np.int64)
        if len(counts) > 2 and (total := math.prod(counts.tolist())) < 2 * len(codes):
            missing = np.setdiff1d(np.arange(total), np.ravel_multi_index(tuple(codes.T), counts))
            missing = missing if 2 * len(missing) < total else missing[:0]
        return cls(counts, paired, missing)

    def untried(self, codes: np.ndarray) -> np.ndarray:
        found = np.zeros(len(codes), dtype=bool)
        for one, other in _pairs(codes, self.counts):
            found |= ~self.paired[one, other]
        if len(self.missing):
            found |= np.isin(np.ravel_multi_index(tuple(codes.T), self.counts), self.missing)
        return found


def _pairs(codes: np.ndarray, counts: np.ndarray) -> Iterator[tuple[np.ndarray, ...]]:
    return itertools.combinations_with_replacement((codes + np.cumsum(counts) - counts).T, 2)


@dataclass(frozen=True, eq=False)
class Coverage(Stored):
    """The region that runs cover. Numeric factors are measured from `low`, in units of their tested `span`.

    A point is remote if it is over `margin` outside a tested range; outside the ellipsoid that `whitening` maps to
    the unit ball about `centre`; further than `reach` from all `anchors`, which are runs; in a hole that two factors
    leave, whatever the others; at untried levels; in one of the untested `corners`; or among `failures`. `holes` has
    a map of the remoteness for each of the `pairs`.
    """

    categorical: np.ndarray
    low: np.ndarray
    span: np.ndarray
    top: np.ndarray  # 1, or 0 for a factor that never changed
    margin: float
    centre: np.ndarray
    whitening: np.ndarray
    anchors: np.ndarray
    reach: float
    pairs: np.ndarray
    holes: np.ndarray
    levels: Levels
    corners: tuple[np.ndarray, ...] | None = None
    failures: tuple[np.ndarray, ...] | None = None

    @classmethod
    def of(cls, data: Training, rng: np.random.Generator, failed: np.ndarray | None = None) -> Self:
        """`failed` has the points of the runs that gave no result."""
        categorical = np.array([factor.categorical for factor in data.space.values()])
        counts = np.array([factor.count for factor in data.space.values() if factor.categorical], dtype=np.int64)
        levels = Levels.of(data.points[:, categorical].astype(np.int64), counts)
        pool = _pool(data.points, categorical, rng)
        low, tested = pool[:, ~categorical].min(axis=0), np.ptp(pool[:, ~categorical], axis=0)
        allowed = [np.ptp(data.space[name].bounds) or 1.0 for name in data.space.numeric]
        span = np.where(tested > 0, tested, allowed)
        unit = (pool[:, ~categorical] - low) / span
        anchors, covered = _anchors(_placed(unit, pool[:, categorical], counts))
        reach = max(_reach(anchors, len(low), int(np.count_nonzero(tested)) or 1), 1.2 * covered)
        margin = float(np.clip(2 / len(pool), 0.05, 0.15))
        ranges = low, span, tested / span, margin
        corners = Corners.of(np.unique(unit, axis=0) if len(counts) and unit.size else unit, len(data))
        found = cls(categorical, *ranges, *_ellipsoid(unit), anchors, reach, *_holes(unit), levels, corners)
        if failed is None or not len(failed):
            return found
        kept = MOST_WITNESSES / (len(data) + len(failed))  # the same share of both, or the denser would claim too much
        sides = (np.unique(side[rng.random(len(side)) < kept], axis=0) for side in (data.points, failed))
        return replace(found, failures=Failures.of(*(found._coordinates(side)[2] for side in sides)))

    def remoteness(self, points: np.ndarray) -> np.ndarray:
        """(rows,): over 1 where a model would extrapolate."""
        return in_blocks(self._remoteness, points, BLOCK_VALUES // len(self.anchors) * 4)

    def _coordinates(self, points: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        unit = np.clip((points[:, ~self.categorical] - self.low) / self.span, -1e9, 1e9)
        codes = points[:, self.categorical].astype(np.int64)
        return unit, codes, _placed(unit, codes, self.levels.counts)

    def _remoteness(self, points: np.ndarray) -> np.ndarray:
        unit, codes, placed = self._coordinates(points)
        nearest = nearest_of(placed, self.anchors)
        beyond = np.maximum(-unit, unit - self.top).max(axis=1, initial=0) / self.margin
        # A lone run outside the ellipsoid still vouches for its own surroundings.
        oblique = np.minimum(np.linalg.norm((unit - self.centre) @ self.whitening, axis=1), nearest / RESOLUTION)
        maps = zip(self.pairs, self.holes, strict=True)
        others = [map_coordinates(hole, CELLS * unit.T[pair], order=1, mode="nearest") for pair, hole in maps]
        others += [] if self.corners is None else [Corners(*self.corners).remoteness(unit)]
        others += [] if self.failures is None else [Failures(*self.failures).remoteness(placed)]
        return np.max([nearest / self.reach, beyond, oblique, UNTRIED * self.levels.untried(codes), *others], axis=0)


def coverages_of(dataset: Dataset, seed: int = DEFAULT_SEED) -> tuple[Coverage, ...]:
    """The tested region of each set of rows that has some response. The other rows gave no result for it."""
    points = points_of(dataset.table, dataset.space, dataset.source)
    sets = {(known := dataset.table[name].notna().to_numpy()).tobytes(): known for name in dataset.responses}
    whole = Training(dataset.space, (), points, points[:, :0])
    return tuple(
        Coverage.of(whole if known.all() else whole.rows(known), random_stream(seed, "coverage"), points[~known])
        for known in sets.values()
    )


def are_tested(dataset: Dataset, response: str, settings: pd.DataFrame) -> list[bool]:
    """Whether each setting is in the tested region. Factors that it leaves out may be as in any run."""
    (coverage,) = coverages_of(replace(dataset, responses={response: ""}))
    runs = dataset.table.loc[dataset.table[response].notna(), list(dataset.space)].drop_duplicates().head(POOL_ROWS)
    tables = (runs.assign(**{str(name): one[name] for name in one}) for one in settings.to_dict("records"))
    return [bool(coverage.remoteness(points_of(table, dataset.space)).min() <= 1) for table in tables]


def _pool(points: np.ndarray, categorical: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Distinct points: all of a small table, or a sample with each factor's extremes and every level."""
    if len(points) > POOL_ROWS:
        levels = [np.unique(column, return_index=True)[1] for column in points.T[categorical]]
        sample = rng.choice(len(points), POOL_ROWS, replace=False)
        points = points[np.concatenate([sample, points.argmin(axis=0), points.argmax(axis=0), *levels])]
    return np.unique(points, axis=0)


def _placed(unit: np.ndarray, codes: np.ndarray, counts: np.ndarray) -> np.ndarray:
    """Coordinates in which unlike levels lie as far apart as the ends of a range."""
    levels = [(column[:, None] == np.arange(count)) / np.sqrt(2) for column, count in zip(codes.T, counts, strict=True)]
    return np.hstack([unit, *levels])


def _anchors(placed: np.ndarray) -> tuple[np.ndarray, float]:
    """Runs chosen farthest first, and the distance within which they leave every other run."""
    chosen, squared, lengths = [0], np.full(len(placed), np.inf), (placed**2).sum(axis=1)
    while True:
        np.minimum(squared, lengths - 2 * (placed @ placed[chosen[-1]]) + lengths[chosen[-1]], out=squared)
        if len(chosen) == MOST_ANCHORS or squared.max() < RESOLUTION**2:
            return placed[chosen], math.sqrt(max(squared.max(), RESOLUTION**2))
        chosen.append(int(squared.argmax()))


def _reach(anchors: np.ndarray, numeric: int, varied: int) -> float:
    """A little more than the wider gaps between neighbours, and enough for the middle of a factorial plan's cell."""
    if len(anchors) < 2:
        return 0.0
    distances = cdist(anchors, anchors)
    np.fill_diagonal(distances, np.inf)
    usual = np.quantile(distances.min(axis=1), 0.95) * max(1.25, 2.5 ** (1 / varied))
    gaps = np.diff(np.sort(anchors[:, :numeric], axis=0), axis=0)
    cell = [np.median(wide) for column in gaps.T if len(wide := column[column > 1e-9])]
    return float(max(usual, 0.55 * np.linalg.norm(cell)))


def _holes(unit: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Pairs of factors that leave a hole, and their maps. Among many factors, the usual gaps would hide it."""
    cells, varied = np.rint(CELLS * unit).astype(int), np.flatnonzero(unit.any(axis=0))
    found = {}
    for pair in itertools.combinations(varied if 2 < len(varied) <= MOST_MAPPED else (), 2):
        empty = np.ones((CELLS + 1, CELLS + 1), dtype=bool)
        empty[cells[:, pair[0]], cells[:, pair[1]]] = False
        # Every pair is another chance of a false alarm, so each has a wider limit.
        if (hole := distance_transform_edt(empty) / (1.5 * _reach(np.argwhere(~empty), 2, 2))).max() > 1:
            found[pair] = hole
    return np.array(list(found), dtype=np.int64), np.array(list(found.values()))


def _ellipsoid(unit: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The centre and whitening of an ellipsoid with room to spare for runs that were left out of its estimate."""
    rows, centre = len(unit), unit.mean(axis=0)
    spread = (unit - centre).T @ (unit - centre) + rows * (RESOLUTION / 3) ** 2 * np.eye(len(centre))
    whitening = np.linalg.inv(np.linalg.cholesky(spread)).T
    leverage, inflation = (((unit - centre) @ whitening) ** 2).sum(axis=1), rows / max(rows - 1, 1)
    left_out = inflation * np.sqrt(leverage / np.maximum(1 - inflation * leverage, 1e-12))
    return centre, whitening / (1.3 * np.quantile(left_out, 0.99) or 3.0)


@dataclass(frozen=True, eq=False)
class Ranges(Stored):
    """For a model that came without its data: every level, and the numeric factors' stated ranges."""

    space: Space

    def remoteness(self, points: np.ndarray) -> np.ndarray:
        """(rows,): 0 in the middle of the ranges, and over 1 outside any of them by more than rounding."""
        numeric = [not factor.categorical for factor in self.space.values()]
        low, high = np.reshape([self.space[name].bounds for name in self.space.numeric], (-1, 2)).T
        reach = (high - low) / 2 + 1e-12 * np.maximum(abs(low), abs(high)) + 1e-100
        return (abs(points[:, numeric] - (low + high) / 2) / reach).max(axis=1, initial=0)
