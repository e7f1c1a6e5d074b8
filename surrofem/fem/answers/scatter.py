"""Scatter in forces, friction and positions, and the chance that a layout still holds and meets its tolerance."""

from collections.abc import Callable
from functools import lru_cache, partial
from typing import NamedTuple

import numpy as np

from surrofem.fem.answers.causes import by_cause, passing_stuck
from surrofem.fem.contact.margins import holds
from surrofem.fem.solver import Solver
from surrofem.fem.spec.fixture import FixtureSpec, ScatterSpec
from surrofem.fem.spec.loading import Loading

_NUMBERS_AT_ONCE = 2**19  # contact forces in one batch
_FRESH_AT_ONCE = 2**15  # samples


class Samples(NamedTuple):
    """A column per sample. Factors are cut off at zero."""

    forces: np.ndarray  # (1 + clamps, samples): the factor on all of the cutter's loads, then on each clamp's force
    friction: np.ndarray  # (contacts, samples), factors
    shifts: np.ndarray  # (contacts x axes, samples), mm along each one's edge, or its face's two axes


@lru_cache(maxsize=8)
def draw(scatter: ScatterSpec, clamps: int, contacts: int, axes: int = 1) -> Samples:
    """Scrambled Sobol points. Every layout meets the same ones, so that layouts compare without noise."""
    from scipy.special import ndtri
    from scipy.stats import qmc

    def errors(count: int) -> np.ndarray:
        points = qmc.Sobol(count, rng=0).random_base2((scatter.samples - 1).bit_length())
        return ndtri(points[: scatter.samples].T + 2.0**-31)

    return _samples(scatter, clamps, contacts, axes, errors)


def _samples(
    scatter: ScatterSpec, clamps: int, contacts: int, axes: int, normal: Callable[[int], np.ndarray]
) -> Samples:
    """`normal` gives that many rows of standard normal errors."""
    sizes = [1, clamps, contacts, contacts * axes]
    deviations = np.repeat([scatter.cutter_force, scatter.clamp_force, scatter.friction, scatter.position], sizes)
    drawn = normal(int(np.count_nonzero(deviations)))
    errors = np.zeros((len(deviations), drawn.shape[1]))
    errors[deviations > 0] = drawn * deviations[deviations > 0, None]
    factors = np.maximum(1 + errors[: -sizes[-1]], 0)
    return Samples(factors[:-contacts], factors[-contacts:], errors[-sizes[-1] :])


def probabilities(solver: Solver, spec: FixtureSpec, loading: Loading, workers: int) -> dict[str, np.ndarray]:
    """For each layout, the share of the samples that hold and, with a tolerance, that hold and also meet it.

    A sample whose pads leave their edge or face, overlap or enter a forbidden zone does not hold.
    """
    assert spec.scatter is not None
    samples = draw(spec.scatter, len(spec.clamps), len(spec.contacts), spec.dimension - 1)
    return dict(zip(spec.chances, _count(solver, spec, loading, samples, workers) / spec.scatter.samples, strict=False))


def fresh_probabilities(
    solver: Solver, spec: FixtureSpec, loading: Loading, count: int, seed: int, workers: int = 1
) -> dict[str, np.ndarray]:
    """The same on `count` independent samples that no search has met, so that the counts are binomial."""
    assert spec.scatter is not None
    rng, passing = np.random.default_rng(seed), np.zeros((2, len(loading.at)))
    for done in range(0, count, _FRESH_AT_ONCE):
        errors = partial(_independent, rng, min(_FRESH_AT_ONCE, count - done))
        samples = _samples(spec.scatter, len(spec.clamps), len(spec.contacts), spec.dimension - 1, errors)
        passing += _count(solver, spec, loading, samples, workers)
    return dict(zip(spec.chances, passing / count, strict=False))


def _independent(rng: np.random.Generator, samples: int, rows: int) -> np.ndarray:
    return rng.standard_normal((rows, samples))


def _by_element(spec: FixtureSpec, samples: Samples) -> Samples:
    """An element's pads share their errors. A round face centres its element, which therefore does not shift."""
    elements = [contact.element for contact in spec.contacts]
    first = [elements.index(one) for one in elements]
    moves = np.array([contact.kind in ("pad", "flat") for contact in spec.contacts])[:, None, None]
    shifts = samples.shifts.reshape(len(first), spec.dimension - 1, -1)[first] * moves
    return samples._replace(friction=samples.friction[first], shifts=shifts.reshape(samples.shifts.shape))


def _count(solver: Solver, spec: FixtureSpec, loading: Loading, samples: Samples, workers: int) -> np.ndarray:
    """How many samples hold, and how many also meet the tolerance: (2, layouts).

    With the pads in place, a few solves give every sample in which all contacts stick. Only the others are solved.
    """
    (layouts, contacts), (causes, count) = loading.at.shape[:2], samples.forces.shape
    samples = _by_element(spec, samples)
    tolerance, shifted = spec.tolerance_um or np.inf, samples.shifts.any()
    solver.prepare(layouts * (count if shifted else 1), workers)
    rows_at_once = max(1, _NUMBERS_AT_ONCE // (len(solver.model.states) * contacts))
    step, passing = max(1, min(rows_at_once // causes, _NUMBERS_AT_ONCE // count)), np.zeros((2, layouts))
    for start in range(0, layouts, step):
        some = loading.rows(slice(start, start + step))
        if shifted:
            passes, unknown = np.zeros((2, len(some.at), count), dtype=bool), np.ones((len(some.at), count), dtype=bool)
        else:
            caused = by_cause(solver, some, workers)
            passes = passing_stuck(caused, samples.forces, some.friction, samples.friction, tolerance)
            unknown = ~passes[0] & (np.isfinite(caused.surface[:, 0, :1]) & (not spec.determinate))
        pairs = np.argwhere(unknown)
        axes = solver.model.faces.place(some.at, some.width).axes[:, :, 1:] if shifted and spec.dimension == 3 else None
        for first in range(0, len(pairs), rows_at_once):
            layout, sample = pairs[first : first + rows_at_once].T
            rows = _scattered(some.rows(layout), samples, sample, None if axes is None else axes[layout])
            found = solver.solve(rows, workers=workers, peak=False).responses
            held = holds(spec, found)
            passes[:, layout, sample] = held, held & (found["surface_error_um"] <= tolerance)
        passing[:, start : start + step] = np.count_nonzero(passes, axis=2)
    return passing


def _scattered(rows: Loading, samples: Samples, sample: np.ndarray, axes: np.ndarray | None) -> Loading:
    """`axes` are those of the face under each pad that shifts on a solid, (rows, contacts, 2, 3)."""
    shifts = samples.shifts.T[sample]
    if axes is not None:
        shifts = (shifts.reshape(len(sample), -1, 1, 2) @ axes)[:, :, 0]
    return rows._replace(
        at=rows.at + shifts if samples.shifts.any() else rows.at,
        clamp_force=rows.clamp_force * samples.forces[1:].T[sample],
        friction=rows.friction * samples.friction.T[sample],
        cut_force=rows.cut_force * samples.forces[0, sample, None, None],
    )
