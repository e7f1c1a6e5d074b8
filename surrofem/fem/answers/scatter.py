"""Scatter in forces, friction and positions, and the chance that a layout still holds and meets its tolerance."""

from functools import lru_cache
from typing import NamedTuple

import numpy as np

from surrofem.fem.answers.causes import by_cause, count_passing
from surrofem.fem.contact.margins import holds
from surrofem.fem.solver import Solver
from surrofem.fem.spec.fixture import FixtureSpec, ScatterSpec
from surrofem.fem.spec.loading import Loading

_NUMBERS_AT_ONCE = 2**19  # contact forces in one batch


class Samples(NamedTuple):
    """A column per sample. Factors are cut off at zero."""

    forces: np.ndarray  # (1 + clamps, samples): the factor on all of the cutter's loads, then on each clamp's force
    friction: np.ndarray  # (contacts, samples), factors
    shifts: np.ndarray  # (contacts, samples), mm


@lru_cache(maxsize=8)
def draw(scatter: ScatterSpec, clamps: int, contacts: int) -> Samples:
    """Scrambled Sobol points. Every layout meets the same ones, so that layouts compare without noise."""
    from scipy.special import ndtri
    from scipy.stats import qmc

    sizes = [1, clamps, contacts, contacts]
    deviations = np.repeat([scatter.cutter_force, scatter.clamp_force, scatter.friction, scatter.position], sizes)
    points = qmc.Sobol(np.count_nonzero(deviations), rng=0).random_base2((scatter.samples - 1).bit_length())
    errors = np.zeros((len(deviations), scatter.samples))
    errors[deviations > 0] = ndtri(points[: scatter.samples].T + 2.0**-31) * deviations[deviations > 0, None]
    factors = np.maximum(1 + errors[:-contacts], 0)
    return Samples(factors[:-contacts], factors[-contacts:], errors[-contacts:])


def probabilities(solver: Solver, spec: FixtureSpec, loading: Loading, workers: int) -> dict[str, np.ndarray]:
    """For each layout, the share of the samples that hold and, with a tolerance, that hold and also meet it.

    A sample whose pads leave their edge, overlap or enter a forbidden zone does not hold.
    """
    assert spec.scatter is not None
    layouts, contacts = loading.at.shape
    samples = draw(spec.scatter, len(spec.clamps), contacts)
    if spec.scatter.position:
        count, rows = _count_by_solving, spec.scatter.samples
    else:
        count, rows = _count_by_superposing, len(samples.forces)
    solver.prepare(layouts * rows, workers)
    step = max(1, _NUMBERS_AT_ONCE // (rows * len(solver.model.states) * contacts))
    shares = np.empty((2, layouts))
    for some in (slice(start, start + step) for start in range(0, layouts, step)):
        shares[:, some] = count(solver, spec, loading.rows(some), samples, workers) / spec.scatter.samples
    names = ["hold_probability", "tolerance_probability"]
    return {name: share for name, share in zip(names, shares, strict=True) if name in spec.responses}


def _count_by_superposing(
    solver: Solver, spec: FixtureSpec, loading: Loading, samples: Samples, workers: int
) -> np.ndarray:
    """With the pads in place all is linear in the forces, so a few solves give every sample."""
    causes = by_cause(solver, loading, workers)
    return count_passing(causes, samples.forces, loading.friction, samples.friction, spec.tolerance_um or np.inf)


def _count_by_solving(
    solver: Solver, spec: FixtureSpec, loading: Loading, samples: Samples, workers: int
) -> np.ndarray:
    (layouts, contacts), count = loading.at.shape, samples.forces.shape[1]
    step = max(1, _NUMBERS_AT_ONCE // (layouts * len(solver.model.states) * contacts))
    passing = np.zeros((2, layouts))
    for start in range(0, count, step):
        layout, sample = np.mgrid[:layouts, start : min(start + step, count)].reshape(2, -1)
        rows = loading.rows(layout)
        rows = rows._replace(
            at=rows.at + samples.shifts.T[sample],
            clamp_force=rows.clamp_force * samples.forces[1:].T[sample],
            friction=rows.friction * samples.friction.T[sample],
            cut_force=rows.cut_force * samples.forces[0, sample, None, None],
        )
        found = solver.solve(rows, workers=workers, peak=False).responses
        held = holds(spec, found)
        meets = held & (found["surface_error_um"] <= (spec.tolerance_um or np.inf))
        passing += np.reshape([held, meets], (2, layouts, -1)).sum(axis=2)
    return passing
