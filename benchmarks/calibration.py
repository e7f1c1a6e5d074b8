"""Calibration beside SciPy's least squares: solver runs for the same fit, and how often intervals hold the truth."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy import stats
from scipy.optimize import least_squares
from threadpoolctl import threadpool_limits

from benchmarks.page import table, verdict
from surrofem.optimize.calibration.fitting import Search, first_points
from surrofem.optimize.calibration.intervals import spread

SEEDS, POINTS, NOISE, SAME_FIT = 100, 60, 0.01, 0.5
TEXT = """## Calibration

Four parameters from a curve of {points} points, with noise of {noise:.0%} of its root mean square. Each of {seeds}
seeds draws the truth from the middle 80 % of the ranges. Both searches start at the centre. SciPy's `least_squares`
has its defaults, the bounds, factors scaled to their ranges and Student's intervals from its Jacobian.
"Stopped early" counts its runs only up to the Jacobian at its first point within {same} of the least chi-square,
which no user could know. Our fit is the same if it is as close. A withdrawn interval counts as a miss.

{rows}"""


def voce(modulus: float, yield_stress: float, saturation: float, rate: float) -> np.ndarray:
    """Stress in a tensile test with Voce hardening, by return mapping."""
    strain, plastic = 0.08 * np.linspace(0.05, 1, POINTS) ** 2, np.zeros(POINTS)
    for _ in range(12):
        rest = saturation * np.exp(-rate * plastic)
        excess = modulus * (strain - plastic) - (yield_stress + saturation - rest)
        plastic = np.maximum(plastic + excess / (modulus + rate * rest), 0)
    return modulus * (strain - plastic)


def creep(primary: float, time_constant: float, rate: float, tertiary: float) -> np.ndarray:
    """Strain in a creep test, by theta projection."""
    hours = np.linspace(5, 1000, POINTS)
    return primary * -np.expm1(-hours / time_constant) + rate * np.expm1(tertiary * hours) / tertiary


def resonance(mass: float, stiffness: float, damping: float, offset: float) -> np.ndarray:
    """The compliance of a damped oscillator against frequency."""
    omega = np.linspace(5, 100, POINTS)
    return offset + 1 / np.hypot(stiffness - mass * omega**2, damping * omega)


@dataclass(frozen=True)
class Problem:
    curve: Callable[..., np.ndarray]
    low: tuple[float, ...]
    high: tuple[float, ...]

    def __call__(self, unit: np.ndarray) -> np.ndarray:
        return self.curve(*(self.low + unit * np.subtract(self.high, self.low)))


PROBLEMS = {
    "Voce hardening": Problem(voce, (100e3, 150, 50, 10), (250e3, 450, 400, 80)),
    "Creep": Problem(creep, (0.5, 20, 2e-4, 1e-3), (3, 150, 1.5e-3, 4e-3)),
    "Resonance": Problem(resonance, (0.7, 1500, 10, 0), (1.5, 4000, 40, 3e-4)),
}


def trial(problem: Problem, seed: int) -> dict[str, float]:
    random = np.random.default_rng(seed)
    truth = random.uniform(0.1, 0.9, 4)
    size = np.sqrt(np.mean(problem(truth) ** 2))
    measured = problem(truth) + NOISE * size * random.standard_normal(POINTS)
    squares: list[float] = []

    def residuals(unit: np.ndarray) -> np.ndarray:
        found = (problem(unit) - measured) / size
        squares.append(found @ found)
        return found

    peer = least_squares(residuals, np.full(4, 0.5), bounds=(0, 1))
    history, variance = np.array(squares), 2 * peer.cost / (POINTS - 4)
    half = stats.t.isf(0.025, POINTS - 4) * np.sqrt(variance * np.diag(np.linalg.pinv(peer.jac.T @ peer.jac)))
    every = [np.arange(POINTS)]
    fit = Search(lambda points: np.array([residuals(one) for one in points]), 4, 100, every, every).run(
        random, first_points(4)
    )
    assert fit is not None
    ours = spread(fit.residuals, fit.jacobian).half_widths
    return {
        "runs": len(squares) - len(history),
        "peer runs": len(history),
        "early": np.argmax(history <= 2 * peer.cost + SAME_FIT * variance) + 5,
        "same": fit.settled and fit.residuals @ fit.residuals <= 2 * peer.cost + SAME_FIT * variance,
        "held": np.mean(np.abs(fit.point - truth) <= ours) * (fit.settled and not fit.pattern),
        "peer held": np.mean(np.abs(peer.x - truth) <= half),
        "width": np.median(ours / half),
    }


def run() -> str:
    rows = []
    for name, problem in PROBLEMS.items():
        with threadpool_limits(1):
            trials = pd.DataFrame([trial(problem, seed) for seed in range(SEEDS)])
        mean = trials.mean()
        met = mean["runs"] <= mean["peer runs"] / 2 and mean["held"] >= min(mean["peer held"], 0.95) - 0.01
        rows.append(
            [
                name,
                f"{mean['runs']:.1f}, {mean['peer runs']:.1f}, {mean['early']:.1f}",
                f"{trials['same'].sum()} of {SEEDS}",
                f"{100 * mean['held']:.1f} %, {100 * mean['peer held']:.1f} %",
                f"{trials['width'].median():.2f}",
                verdict("half the runs, held within a point", met),
            ]
        )
    header = ["Curve", "Mean runs: ours, SciPy, stopped early", "Same fit", "Truth held: ours, SciPy", "Width ratio"]
    return TEXT.format(points=POINTS, noise=NOISE, seeds=SEEDS, same=SAME_FIT, rows=table([*header, "Target"], rows))
