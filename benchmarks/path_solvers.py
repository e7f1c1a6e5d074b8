"""The outside solvers of the `paths` benchmark, which cost next to nothing, and its peers for them."""

from pathlib import Path

import numpy as np
import pandas as pd

import surrofem

STUDY = """
[factors]
{factors}

[design]
kind = "sobol"
runs = 32

[simulator]
kind = "python"
function = "solver.py:solve"
vectorized = {vectorized}
{more}
"""
COOLING = """
import numpy as np

def solve(start, rate, bend):
    time = np.linspace(0, 5, {values})
    return {{"heat": (20 + start * np.exp(-rate * time**bend)).tolist(), "heat@axis": time.tolist()}}
"""
RANGES = {"start": (100, 300), "rate": (0.2, 2), "bend": (0.6, 1.6)}
STACK = "def solve(x):\n    return {'height': sum(value**1.5 for value in x.values())}"

LEAST_SQUARES = f"""
from scipy.optimize import least_squares; from solver import solve
measured, (low, high) = pd.read_csv('test.csv'), numpy.array({list(RANGES.values())}).T
def misfit(x): found = solve(*x); return numpy.interp(measured.time, found['heat@axis'], found['heat']) - measured.heat
least_squares(misfit, (low + high) / 2, bounds=(low, high), x_scale=high - low)
"""
POD = """
from sklearn.decomposition import PCA; from sklearn.gaussian_process import GaussianProcessRegressor, kernels
points, fields = pd.read_csv('runs.csv').to_numpy(), numpy.load('heat.npy')
for weights in PCA(8).fit_transform(fields).T:
    kernel = kernels.ConstantKernel() * kernels.Matern(numpy.ptp(points, axis=0), nu=2.5)
    GaussianProcessRegressor(kernel, normalize_y=True).fit(points, weights)
"""


def cooling(folder: Path, values: int) -> None:
    """A curve of so many values, and a noisy test of as many."""
    factors = "\n".join(f"{name} = {{ low = {low}, high = {high} }}" for name, (low, high) in RANGES.items())
    _write(folder, COOLING.format(values=values), factors)
    time = np.linspace(0, 5, values)
    heat = 20 + 240 * np.exp(-0.7 * time**1.2) + np.random.default_rng(0).normal(0, 1, values)
    pd.DataFrame({"time": time, "heat": heat}).to_csv(folder / "test.csv", index=False)


def cooling_runs(folder: Path, values: int) -> None:
    """Its campaign, with the same runs as plain files for the peer."""
    cooling(folder, values)
    runs = surrofem.load(folder / "study.toml").simulate(folder=folder / "out", fields=True)[list(RANGES)]
    runs.to_csv(folder / "runs.csv", index=False)
    start, rate, bend = runs.to_numpy().T[:, :, None]
    np.save(folder / "heat.npy", 20 + start * np.exp(-rate * np.linspace(0, 5, values) ** bend))


def cooling_model(folder: Path, rows: int) -> None:
    cooling_runs(folder, 2000)
    surrofem.fit(folder / "out").save(folder / "model.sfm")
    points = np.random.default_rng(0).uniform(*np.array(list(RANGES.values())).T, (rows, len(RANGES)))
    pd.DataFrame(points, columns=list(RANGES)).to_csv(folder / "runs.csv", index=False)


def stack(folder: Path, parts: int) -> None:
    """The height of a stack of scattered parts, which is too great about once in a thousand."""
    factors = "\n".join(f"x{at} = {{ low = 0.5, high = 1.5, sd = 0.02 }}" for at in range(parts))
    limit = f'[optimize]\nsubject_to = ["height <= {parts + 3.1 * 0.03 * parts**0.5:.4f}"]\ncheap = true'
    _write(folder, STACK, factors, "true", limit)


def _write(folder: Path, solver: str, factors: str, vectorized: str = "false", more: str = "") -> None:
    (folder / "solver.py").write_text(solver, encoding="utf-8")
    (folder / "study.toml").write_text(STUDY.format(factors=factors, vectorized=vectorized, more=more), "utf-8")
