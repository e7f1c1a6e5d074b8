"""Trust-region least squares without derivatives, in the unit cube. Every run informs a model of the residuals."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
from scipy.optimize import least_squares
from scipy.stats import qmc

from surrofem.optimize.calibration.intervals import FINEST, noise, patterned, principal_axes

Residuals = Callable[[np.ndarray], np.ndarray]
"""Points, shaped (points, factors), to their residuals as shares of each column's size. A failed point's are NaN."""

_FIRST_STEP, _FIRST_RADIUS, _LEAST_RADIUS = 0.1, 0.4, 1e-6
_PROBE = (0.004, 0.1)  # the least and greatest distance of the runs that confirm the slopes
_NEAR, _COVERED = 4.0, 0.05  # in probe lengths: runs so near count, and cover a direction with this sum of squares
_SETTLED = 0.05  # a gain in chi-square that is not worth a run
_BORNE_OUT = 0.5  # the least share of a slope that a fresh run must show
_RESTARTS = 2
_DIGITS = 8  # of a point, so that round-off does not keep a stored run from being reused


@dataclass(frozen=True)
class Fit:
    """The best run, with its weighted residuals and their slopes."""

    point: np.ndarray
    residuals: np.ndarray
    jacobian: np.ndarray
    settled: bool
    pattern: bool


class _Model:
    """A quadratic through the centre's run with the least curvature that fits the others, the nearest most closely."""

    def __init__(self, offsets: np.ndarray, changes: np.ndarray, rough: float) -> None:
        distance = np.linalg.norm(offsets, axis=1)
        near = np.argsort(distance, kind="stable")[: 8 * offsets.shape[1]]
        near = near[distance[near] > 0]
        distance, factors = distance[near], offsets.shape[1]
        self._rays = rays = offsets[near] / distance[:, None]
        kernel = (rays @ rays.T) ** 2 * np.outer(distance, distance)
        steepest = np.linalg.norm(changes[near], axis=1).max(initial=0) or 1
        kernel += np.diag(distance**4 + ((1e-7 + rough / steepest) / distance) ** 2)  # higher terms, and noise
        system = np.block([[kernel, rays], [rays.T, -1e-8 * np.eye(factors)]])
        slopes = np.vstack([changes[near] / distance[:, None], np.zeros((factors, changes.shape[1]))])
        solved = np.linalg.solve(system, slopes)
        self._bends, self.jacobian = solved[:-factors].T * distance, solved[-factors:].T

    def change(self, step: np.ndarray) -> np.ndarray:
        return self.jacobian @ step + self._bends @ (self._rays @ step) ** 2

    def slopes(self, step: np.ndarray) -> np.ndarray:
        return self.jacobian + 2 * (self._bends * (self._rays @ step)) @ self._rays


class Search:
    """`columns` and `series` index the residuals: those that share a noise level, and those that are neighbours."""

    def __init__(
        self, solve: Residuals, factors: int, budget: int, columns: Sequence[np.ndarray], series: Sequence[np.ndarray]
    ) -> None:
        self._solve, self._factors, self._left, self._columns, self._series = solve, factors, budget, columns, series
        self._points = np.empty((0, factors))
        self._residuals = np.empty((0, sum(map(len, columns))))
        self._failed = np.empty((0, factors))

    def run(self, random: np.random.Generator, starts: np.ndarray) -> Fit | None:
        """Descend from the best of `starts` and, while the fit is in doubt, from elsewhere. None if no run worked."""
        fits: list[Fit] = []
        while len(fits) <= _RESTARTS:
            known = len(self._points)
            if not self._add(starts):
                break
            if len(self._points) > known:
                fits.append(self._descend(known))
                if fits[-1].settled and not fits[-1].pattern:
                    break
            starts = qmc.LatinHypercube(self._factors, seed=random).random(2 * self._factors + 2)
        return min(fits, key=lambda fit: fit.residuals @ fit.residuals * (1 if fit.settled else 1.01), default=None)

    def _add(self, points: np.ndarray) -> int:
        """Solve what is new and within the budget, and say how many points that was."""
        points = points.round(_DIGITS).clip(0, 1)
        tried = np.vstack([self._points, self._failed])
        points = points[~(points[:, None] == tried).all(axis=2).any(axis=1)][: self._left]
        if len(points):
            self._left -= len(points)
            residuals = self._solve(points)
            good = np.isfinite(residuals).all(axis=1)
            self._points = np.vstack([self._points, points[good]])
            self._residuals = np.vstack([self._residuals, residuals[good]])
            self._failed = np.vstack([self._failed, points[~good]])
        return len(points)

    def _weights(self, residuals: np.ndarray) -> np.ndarray:
        """One over each column's noise, if all are long enough to show it."""
        weights = np.ones(len(residuals))
        if min(map(len, self._columns)) >= self._factors + 5:
            for column in self._columns:
                weights[column] = 1 / noise(residuals[column], 0)
        return weights / np.exp(np.log(weights).mean())

    def _descend(self, first: int) -> Fit:
        """From the best of the runs since `first`. `rough` is the size of the solver's own noise, once it shows."""
        radius, rough, weights = _FIRST_RADIUS, 0.0, np.ones(self._residuals.shape[1])
        while True:
            best = first + int(np.argmin(np.sum((self._residuals[first:] * weights) ** 2, axis=1)))
            weights = self._weights(self._residuals[best])
            centre, residuals = self._points[best], self._residuals[best] * weights
            model = _Model(self._points - centre, self._residuals * weights - residuals, rough)
            sd = noise(residuals, self._factors)
            step, gain = _step(model, residuals, centre, radius, sd)
            axes, lengths = principal_axes(model.jacobian, sd)
            lengths = (lengths * max(2, 10 * rough / sd)).clip(*_PROBE)
            length, known = float(np.abs(step).max()), len(self._points)
            worth = gain > _SETTLED * sd**2 + rough * sd and np.abs(residuals).max() > FINEST / 10
            if worth and radius > _LEAST_RADIUS and self._add((centre + step)[None]):
                if len(self._points) == known:  # the run failed
                    radius = length / 2 if length > _PROBE[0] else _LEAST_RADIUS
                    continue
                after, expected = self._residuals[-1] * weights, model.change(step)
                miss, size = (float(np.linalg.norm(one)) for one in (after - residuals - expected, expected))
                if length < _PROBE[0] and size < 3 * sd and miss > 0.3 * size:
                    rough = max(rough, min(miss, 2 * size))
                ratio = (residuals @ residuals - after @ after) / gain
                if ratio > 0.6:
                    radius = min(max(radius, 2 * length), 1)
                elif ratio <= 0.1:
                    radius = max(length / 2, _LEAST_RADIUS)
                if ratio < 0 and radius < _PROBE[1]:
                    self._add(self._probes(centre, axes, np.maximum(lengths, radius)))
                continue
            probes = self._probes(centre, axes, lengths)
            if self._add(probes):
                radius = max(radius, _PROBE[0])
                continue
            # Failed runs, or the solver's noise, may have shrunk the radius short of the least squares.
            settled = not len(probes) and _step(model, residuals, centre, _PROBE[1], sd)[1] < sd * (sd + 3 * rough)
            pattern, jacobian = patterned(residuals, model.jacobian, self._series), model.jacobian
            if settled and not pattern:
                jacobian = self._checked(centre, residuals, weights, jacobian, axes, lengths)
            return Fit(centre, residuals, jacobian, settled, pattern)

    def _checked(
        self,
        centre: np.ndarray,
        residuals: np.ndarray,
        weights: np.ndarray,
        jacobian: np.ndarray,
        axes: np.ndarray,
        lengths: np.ndarray,
    ) -> np.ndarray:
        """The slopes, cut down to what fresh runs bear out: along the weakest axis, and on until one is borne out.

        An error in the slopes looks like information, most of all in a direction where the data have none.
        """
        for axis, length in zip(axes.T, lengths, strict=True):
            offsets, known = self._points - centre, len(self._points)
            nearby = offsets[np.linalg.norm(offsets, axis=1) < _NEAR * length] @ axis
            step = axis * length * (-1 if nearby.sum() > 0 else 1)
            options = (centre + np.array([step, -step])).clip(0, 1)
            reach = np.abs((options - centre) @ axis)
            self._add(options[[int(reach[0] < reach[1] / 2)]])
            if len(self._points) == known:
                continue
            slope = jacobian @ axis
            expected = (slope @ slope) * ((self._points[-1] - centre) @ axis)
            share = float(np.clip(slope @ (self._residuals[-1] * weights - residuals) / (expected or np.inf), 0, 1))
            jacobian = jacobian - np.outer(slope, axis) * (1 - share if share > _BORNE_OUT else 1)
            if share > _BORNE_OUT:
                break
        return jacobian

    def _probes(self, centre: np.ndarray, axes: np.ndarray, lengths: np.ndarray) -> np.ndarray:
        """Points at about these `lengths` along the `axes`, in the directions that no near run covers."""
        offsets = (self._points - centre) @ axes / lengths
        near = offsets[np.linalg.norm(offsets, axis=1) < _NEAR]
        failed, probes = self._failed, []
        for _ in range(self._factors):
            cover, directions = np.linalg.eigh(near.T @ near)
            if cover[0] > _COVERED:
                break
            # The axes themselves, and the factors' own directions, serve where a bound or a failure is in the way.
            ways = np.vstack([directions[:, 0], np.eye(self._factors), axes / lengths])
            ways /= np.linalg.norm(ways, axis=1, keepdims=True)
            options = (centre + (np.vstack([ways, -ways]) * lengths) @ axes.T).clip(0, 1)
            moved = (options - centre) @ axes / lengths
            size = np.linalg.norm(moved, axis=1)
            merit = np.abs(moved @ directions[:, 0]) / np.maximum(size, 1) * (size < _NEAR)
            if len(failed):
                merit *= np.linalg.norm((options[:, None] - failed) @ axes / lengths, axis=2).min(axis=1) > 0.3
            chosen = int(np.argmax(merit.round(6)))
            probes.append(options[chosen])
            near = np.vstack([near, moved[chosen]])
        return np.array(probes).reshape(-1, self._factors)


def first_points(factors: int) -> np.ndarray:
    """The centre, and a step along each factor."""
    return (0.5 + _FIRST_STEP * np.vstack([np.zeros(factors), np.eye(factors)])).round(_DIGITS)


def _step(
    model: _Model, residuals: np.ndarray, centre: np.ndarray, radius: float, sd: float
) -> tuple[np.ndarray, float]:
    """The model's best step within the radius and the cube, and what it gains. Idle factors stay where they are."""
    bounds, damping = (np.maximum(-centre, -radius), np.minimum(1 - centre, radius)), 0.3 * np.eye(len(centre))
    step = least_squares(
        lambda step: np.r_[(residuals + model.change(step)) / sd, damping @ step],
        np.zeros(len(centre)),
        lambda step: np.vstack([model.slopes(step) / sd, damping]),
        bounds,
        method="dogbox",
        ftol=1e-6,
        max_nfev=30,
    ).x
    return step, float(residuals @ residuals - np.sum((residuals + model.change(step)) ** 2))
