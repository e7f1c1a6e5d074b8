"""The fitted model of one field."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from surrofem.surrogate.fields.kernels import between
from surrofem.surrogate.fields.modes import expand
from surrofem.surrogate.fields.process import ModeProcess
from surrofem.surrogate.learner import Stored

MARGIN = 0.2  # of a row's range, within which an entry comes near its extreme
RUNNERS_UP = 16


@dataclass(frozen=True, eq=False)
class Sketch(Stored):
    """The leading modes at every live entry of a large field, in half precision to keep the model file small."""

    process: ModeProcess
    basis: np.ndarray  # (modes + 1, live entries * components), each row scaled to at most 1
    scale: np.ndarray  # (modes + 1,), in single precision
    reach: float = np.nan  # half the 95 % interval in standard deviations

    def __call__(self, inputs: np.ndarray, drivers: np.ndarray) -> np.ndarray:
        """The values and the half widths of their intervals, (2, points, columns)."""
        covariance = self.process.covariance(between(inputs, self.process.inputs), drivers)
        basis, variance = self.basis * self.scale[:, None], self.process.variance(covariance, inputs, drivers)
        half = self.reach * deviations(self.process, basis, variance)
        return np.array([expand(self.process.mean(covariance), basis), half])


@dataclass(frozen=True, eq=False)
class Peaks(Stored):
    """A second opinion on the largest size in each region, from the last modes of the field's process.

    Modes blunt a narrow peak that moves with a pad, while its height is smooth.
    """

    order: np.ndarray  # of the kept entries, region by region
    starts: np.ndarray  # (regions,) in that order
    basis: np.ndarray  # (modes + 1, regions), of the heights' logarithms
    gain: np.ndarray  # (regions,), by which the modes typically fall short

    def heights(self, sizes: np.ndarray) -> np.ndarray:
        """(rows, regions), from (rows, kept entries)."""
        return np.maximum(np.maximum.reduceat(sizes[:, self.order], self.starts, axis=1), 1e-30, dtype=float)

    def __call__(self, sizes: np.ndarray, coefficients: np.ndarray) -> np.ndarray:
        """The geometric mean of the two opinions on the largest size."""
        own = expand(coefficients[:, 1 - len(self.basis) :], self.basis).max(axis=1)
        return np.sqrt((self.heights(sizes) * self.gain).max(axis=1) * np.exp(own.clip(max=300)))


@dataclass(frozen=True, eq=False)
class Field(Stored):
    """Its methods take mode `coefficients`, (points, modes), and the denominator's value `divisor`, (points, 1)."""

    name: str
    shape: np.ndarray  # of one run's field
    live: np.ndarray  # (entries,) true or false
    kinds: dict[str, str]  # the kind of reduction, by response
    process: ModeProcess
    denominator: np.ndarray
    kept: np.ndarray  # the places, among the live entries, of those that can be an extreme
    basis: np.ndarray  # (modes + 1, kept entries * components)
    doubt: np.ndarray  # (kept entries, bands); an entry's variance for a unit variance of each band (the file's name)
    sketch: Sketch | None  # None if every live entry is kept
    reach: dict[str, float]  # half the 95 % interval in standard deviations, by response
    peaks: Peaks | None = None
    whole_reach: float = np.nan  # as `reach`, for any kept entry

    def values(self, coefficients: np.ndarray, divisor: np.ndarray) -> np.ndarray:
        """(points, kept entries, components)."""
        values = expand(coefficients, self.basis)
        values /= divisor.astype(values.dtype)
        return values.reshape(len(values), len(self.kept), self.basis.shape[1] // len(self.kept))

    def responses(
        self, coefficients: np.ndarray, divisor: np.ndarray, variance: np.ndarray | None = None
    ) -> dict[str, np.ndarray]:
        """Each response, (1, points); given the bands' `variance`, also its standard deviation, (2, points)."""
        values, found = self.values(coefficients, divisor), {}
        for name, kind in self.kinds.items():
            value, where = extreme(kind, values)
            if self.peaks is not None:
                value = self.peaks(standing(kind, values), coefficients)
            if variance is None:
                found[name] = value[None]
            else:
                deviation = np.sqrt((self.doubt[where] * variance).sum(axis=1)) / np.abs(divisor[:, 0])
                found[name] = np.array([value, deviation])
        return found

    def whole(
        self,
        coefficients: np.ndarray,
        divisor: np.ndarray,
        variance: np.ndarray,
        inputs: np.ndarray,
        drivers: np.ndarray,
    ) -> np.ndarray:
        """The prediction and the ends of its interval, (3, points, *shape), with 0 at the entries that are not live."""
        values, places = self.values(coefficients, divisor), np.flatnonzero(self.live)
        both = np.zeros((2, len(values), len(self.live), values.shape[2]))
        if self.sketch is not None:
            both[:, :, places] = self.sketch(inputs, drivers).reshape(2, len(values), len(places), values.shape[2])
        half = self.whole_reach * deviations(self.process, self.basis, variance) / np.abs(divisor)
        both[:, :, places[self.kept]] = values, half.reshape(values.shape)
        return np.array([both[0], both[0] - both[1], both[0] + both[1]]).reshape(3, len(values), *self.shape)


def deviations(process: ModeProcess, basis: np.ndarray, variance: np.ndarray) -> np.ndarray:
    """The standard deviation of each column of `basis`, (points, columns), from the bands' `variance`."""
    modes = np.repeat(variance, np.diff(process.edges), axis=1) * np.square(process.spread)
    return np.sqrt(modes[:, : len(basis) - 1] @ np.square(basis[1:], dtype=float))


@dataclass(frozen=True, eq=False)
class Driver(Stored):
    """The leading modes of a small field, which multiply the kernels of the others."""

    centre: np.ndarray
    projection: np.ndarray

    def __call__(self, values: np.ndarray) -> np.ndarray:
        return (values.reshape(len(values), len(self.centre)) - self.centre) @ self.projection


def standing(kind: str, values: np.ndarray) -> np.ndarray:
    """For live values, (rows, entries, components): (rows, entries), largest where the reduction finds its value."""
    if kind == "max_norm":
        square = np.square(values[..., 0])
        for component in range(1, values.shape[-1]):
            square += np.square(values[..., component])
        return np.sqrt(square, out=square)
    if kind == "min":
        return -values.min(axis=-1)
    return (np.abs(values) if kind == "max_abs" else values).max(axis=-1)


def extreme(kind: str, values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The reduction of each row, and the entry that gives it."""
    scores = standing(kind, values)
    where = scores.argmax(axis=1)
    return scores[np.arange(len(scores)), where] * (-1 if kind == "min" else 1), where


def candidate_entries(kind: str, rows: Iterator[np.ndarray]) -> tuple[np.ndarray, np.ndarray]:
    """The entries that come near the extreme in some row, and the few that come nearest. `rows` yields blocks."""
    near, nearest = False, []
    for values in rows:
        scores = standing(kind, values)
        top = scores.max(axis=1, keepdims=True)
        close = scores >= top - MARGIN * (top - scores.min(axis=1, keepdims=True))
        near, some = near | close.any(axis=0), np.flatnonzero(close.any(axis=0))
        count = min(RUNNERS_UP, len(some))
        nearest.append(some[np.argpartition(scores[:, some], -count, axis=1)[:, -count:]].ravel())
    return np.flatnonzero(near), np.unique(np.concatenate(nearest))
