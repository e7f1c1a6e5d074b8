"""Where a fitted quadratic is level, and what it does around that point."""

import itertools
import math
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from surrofem.surrogate.analysis.regression import Regression
from surrofem.surrogate.region.extrapolation import are_tested

MOST_CASES = 16  # combinations of categories; beyond them, the surface is averaged over the levels
_RIDGE = 0.05  # the least curvature over the greatest


@dataclass(frozen=True)
class StationaryPoint:
    """`point` is in real units, and `held` has the factors without a square, at the values that it is for.

    `nature` is "minimum", "maximum" or "saddle", and `eigenvalues` are those of the coded second-order coefficients.
    On a `ridge` the surface is nearly straight in some direction, along which the point is poorly placed.
    """

    point: dict[str, float]
    held: dict[str, float | str]
    value: float
    nature: str
    ridge: bool
    inside: bool
    eigenvalues: list[float]


def stationary_points(fit: Regression) -> list[StationaryPoint]:
    """One for each combination of the factors that have no square. None unless the model is of second order."""
    layout, runs = fit.layout, fit.layout.runs
    terms, names = layout.polynomial.terms, list(runs.space)
    curved = [name for name in names if (name, name) in terms]
    if not curved or len(layout.lost) or {*curved} & {*runs.centred} or max(map(len, terms)) > 2:
        return []
    places = [names.index(name) for name in curved]
    held = {
        name: range(factor.count or 0) if factor.categorical else (-1, 1)
        for name, factor in runs.space.items()
        if name not in curved
    }
    few = math.prod(map(len, held.values())) <= MOST_CASES
    found = []
    for case in itertools.product(*held.values()) if few else [()]:
        point = runs.middle.copy()
        point[[names.index(name) for name in held if few]] = case
        slope, bend = _derivatives(fit, point, places)
        eigenvalues = np.linalg.eigvalsh(bend)
        least, most = np.abs(eigenvalues).min(), np.abs(eigenvalues).max()
        if least <= 1e-9 * np.ptp(fit.values):
            return []
        point[places] = np.linalg.solve(bend, -slope / 2)
        real = runs.real(point[None]).to_dict("records")[0]
        found.append(
            StationaryPoint(
                point={name: real[name] for name in curved},
                held={name: real[name] for name in held if few},
                value=float(_predict(fit, point[None])[0]),
                nature="minimum" if eigenvalues[0] > 0 else "maximum" if eigenvalues[-1] < 0 else "saddle",
                ridge=bool(least < _RIDGE * most),
                inside=False,
                eigenvalues=eigenvalues.tolist(),
            )
        )
    (response,) = runs.dataset.responses
    inside = are_tested(runs.dataset, response, pd.DataFrame([one.held | one.point for one in found]))
    return [replace(one, inside=bool(tested)) for one, tested in zip(found, inside, strict=True)]


def _predict(fit: Regression, points: np.ndarray) -> np.ndarray:
    return fit.layout.columns(points) @ fit.coefficients


def _derivatives(fit: Regression, point: np.ndarray, places: list[int]) -> tuple[np.ndarray, np.ndarray]:
    """The gradient and half the Hessian, by differences, which are exact for a quadratic."""
    steps = np.eye(len(point))[places]
    up, down = _predict(fit, point + steps), _predict(fit, point - steps)
    both = _predict(fit, (point + steps[:, None] + steps).reshape(-1, len(point))).reshape(len(steps), -1)
    return (up - down) / 2, (both - up[:, None] - up + _predict(fit, point[None])) / 2
