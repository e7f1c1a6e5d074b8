"""What the cutter and each clamp cause on their own while all contacts stick. Other forces give sums of these."""

from typing import NamedTuple

import numpy as np

from surrofem.fem.contact.margins import ROUND_OFF, slip_margin
from surrofem.fem.lanes import callee, compiled
from surrofem.fem.solver import Solver
from surrofem.fem.spec.loading import Loading

_SIDES = 16  # of the polygon that stands for a friction circle


class Causes(NamedTuple):
    """Cause 0 is the cutter's loads, and the next are the clamps' forces. An invalid layout has NaN.

    Residual stress, which never varies, is a last cause if there is any.
    """

    normal: np.ndarray  # (layouts, causes, states, contacts), N
    shear: np.ndarray  # complex on a solid
    surface: np.ndarray  # (layouts, causes, states x gauges), um

    @property
    def senses(self) -> np.ndarray:
        """A pad sticks if friction exceeds the real part of its shear times each of these, which is linear in forces.

        With two directions of shear, they describe a polygon within the friction circle.
        """
        if not np.iscomplexobj(self.shear):
            return np.array([1.0, -1.0])
        return np.exp(2j * np.pi * np.arange(_SIDES) / _SIDES) / np.cos(np.pi / _SIDES)


def by_cause(solver: Solver, loading: Loading, workers: int = 1) -> Causes:
    layouts, clamps = loading.clamp_force.shape
    count = 1 + clamps + bool(loading.stress.size or loading.gap.size)
    layout, cause = np.mgrid[:layouts, :count].reshape(2, -1)
    rows, acting = loading.rows(layout), np.eye(clamps + 2)[cause]
    alone = rows._replace(
        clamp_force=rows.clamp_force * acting[:, 1:-1],
        cut_force=rows.cut_force * acting[:, :1, None],
        gap=rows.gap * acting[:, -1:],
        stress=rows.stress * np.where([[True], [False], [False]], 1, acting[:, -1, None, None]),
    )
    found = solver.solve(alone, workers=workers, peak=False, stuck=True).arrays
    surface = found.get("gauges", found["surface"])  # the largest of a solid's gauges is not linear in the forces
    arrays = found["normal"], found["shear"], surface.reshape(len(surface), np.prod(surface.shape[1:]))
    return Causes(*(array.reshape(layouts, count, *array.shape[1:]) for array in arrays))


def passing_stuck(
    causes: Causes, forces: np.ndarray, friction: np.ndarray, grips: np.ndarray, tolerance: float
) -> np.ndarray:
    """Whether all contacts press and stick, and whether the surface is also within `tolerance`: (2, layouts, samples).

    A sample multiplies the causes by its column of `forces`, and each layout's `friction` by its column of `grips`.
    """
    forces = np.vstack([forces, np.ones((causes.normal.shape[1] - len(forces), forces.shape[1]))])
    passes = np.zeros((2, len(friction), forces.shape[1]), dtype=bool)
    spans = np.array([forces.min(axis=1), forces.max(axis=1)])
    noise = ROUND_OFF * np.abs(causes.normal[:, :, -1]).sum(axis=(1, 2))
    scratch = np.empty(len(forces)), *np.empty((2, forces.shape[1])), np.empty(forces.shape[1], causes.shear.dtype)
    _check(causes, causes.senses, forces, spans, friction, grips, grips.min(axis=1), tolerance, noise, passes, *scratch)
    return passes


@callee
def _lowest(terms: np.ndarray, spans: np.ndarray) -> float:
    """A bound from below on every sample's sum of the terms."""
    total = 0.0
    for cause in range(len(terms)):
        total += min(terms[cause] * spans[0, cause], terms[cause] * spans[1, cause])
    return total


@callee
def _sum(terms: np.ndarray, forces: np.ndarray, sums: np.ndarray) -> None:
    for sample in range(len(sums)):
        sums[sample] = 0.0
    for cause in range(len(terms)):
        term = terms[cause]
        for sample in range(len(sums)):
            sums[sample] += term * forces[cause, sample]


@compiled
def _check(
    causes: Causes,
    senses: np.ndarray,
    forces: np.ndarray,
    spans: np.ndarray,
    friction: np.ndarray,
    grips: np.ndarray,
    least_grip: np.ndarray,
    tolerance: float,
    noise: np.ndarray,
    passes: np.ndarray,
    terms: np.ndarray,
    margin: np.ndarray,
    pressing: np.ndarray,
    sideways: np.ndarray,
) -> None:
    """Samples are formed only for a contact and state whose bound from below is negative."""
    normal, shear, surface = causes
    for layout in range(len(friction)):
        if not np.isfinite(noise[layout]):
            continue
        for sample in range(len(margin)):
            margin[sample] = 0.0
        for state in range(normal.shape[2]):
            for contact in range(normal.shape[3]):
                own, across = normal[layout, :, state, contact], shear[layout, :, state, contact]
                lowest, coefficient = _lowest(own, spans), friction[layout, contact]
                rough = coefficient >= 0
                for sense in range(len(senses) if rough else 0):
                    for cause in range(len(terms)):
                        along = (senses[sense] * across[cause]).real
                        terms[cause] = slip_margin(coefficient * least_grip[contact], own[cause], along)
                    lowest = min(lowest, _lowest(terms, spans))
                if lowest >= -noise[layout]:
                    continue
                _sum(own, forces, pressing)
                if rough:
                    _sum(across, forces, sideways)
                    for sample in range(len(margin)):
                        slip = slip_margin(
                            coefficient * grips[contact, sample], pressing[sample], abs(sideways[sample])
                        )
                        pressing[sample] = min(pressing[sample], slip)
                for sample in range(len(margin)):
                    margin[sample] = min(margin[sample], pressing[sample])
        count = 0
        for sample in range(len(margin)):
            passes[0, layout, sample] = margin[sample] >= -noise[layout]
            count += passes[0, layout, sample]

        for state in range(surface.shape[2] if count else 0):
            for cause in range(len(terms)):
                terms[cause] = -surface[layout, cause, state]
            if min(_lowest(terms, spans), _lowest(surface[layout, :, state], spans)) < -tolerance:
                _sum(terms, forces, pressing)
                for sample in range(len(margin)):
                    margin[sample] = -1.0 - noise[layout] if abs(pressing[sample]) > tolerance else margin[sample]
        for sample in range(len(margin)):
            passes[1, layout, sample] = margin[sample] >= -noise[layout]
