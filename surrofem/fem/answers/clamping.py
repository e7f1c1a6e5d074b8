"""The least clamp forces that hold a layout: a small linear programme over what each force causes."""

import numpy as np
from scipy.optimize import linprog

from surrofem.core.errors import SurrofemError
from surrofem.fem.answers.assessment import Clamping
from surrofem.fem.answers.causes import by_cause
from surrofem.fem.contact.margins import margins as contact_margins
from surrofem.fem.solution import Layout
from surrofem.fem.solver import Solver

_ROUND_OFF = 1e-10  # of the largest margin that one cause gives
_INFEASIBLE = 2


def least_clamping(solver: Solver, layout: Layout) -> Clamping:
    """The forces with the least sum, and the least multiple of the present ones, at the spec's safety factor."""
    spec, present = layout.spec, layout.loading.clamp_force[0]
    causes = by_cause(solver, layout.loading._replace(clamp_force=np.ones((1, len(present)))))
    channels, normal, shear = layout.model.channels, causes.normal[0], causes.shear[0]
    pressed, rough = [*range(channels.locators), *channels.screws], channels.rough
    kinds = contact_margins(channels, normal, shear, layout.loading.friction[0])
    order = [kinds[name] for name in ("min_reaction_N", "min_clamp_force_N", "slip_margin_N") if name in kinds]
    margins = np.concatenate([one.reshape(*normal.shape[:2], -1) for one in order], axis=2)
    margins = margins.reshape(len(margins), -1)  # (causes, states x kinds of margin)
    margins[np.abs(margins) <= _ROUND_OFF * np.abs(margins).max(axis=1, keepdims=True)] = 0
    cutter, clamps = spec.safety_factor * margins[0], margins[1:].T

    if (found := _least_sum(clamps, cutter)) is None:
        return Clamping(spec.safety_factor, None, None, "")
    forces, prices = found
    scaled = _least_sum(clamps @ present[:, None], cutter)
    governing = ""
    if (cost := prices * cutter).max() > 0:  # each margin's share of the least sum
        gaps = np.abs(margins - margins[:, [cost.argmax()]])
        alike = (gaps <= 100 * _ROUND_OFF * np.abs(margins).max(axis=1, keepdims=True)).all(axis=0)
        state, kind = divmod(int(alike.argmax()), len(pressed) + 2 * len(rough))
        name, verb = (
            spec.contacts[[*pressed, *np.repeat(rough, 2)][kind]].name,
            "lifts off" if kind < len(pressed) else "slips at",
        )
        governing = f"the part {verb} {name} ({layout.model.states[state].name})"
    named = {clamp.name: float(force) for clamp, force in zip(spec.clamps, forces, strict=True)}
    return Clamping(spec.safety_factor, named, None if scaled is None else float(scaled[0][0]), governing)


def _least_sum(gains: np.ndarray, margins: np.ndarray) -> tuple[np.ndarray, np.ndarray] | None:
    """The x >= 0 of least sum with margins + gains @ x >= 0, and how that sum changes with each margin."""
    size = np.abs(margins).max() or 1.0
    found = linprog(np.ones(gains.shape[1]), A_ub=-gains, b_ub=margins / size)
    if found.status == _INFEASIBLE:
        return None
    if not found.success:
        raise SurrofemError(f"the least clamp forces could not be found: {found.message}")
    return np.maximum(found.x * size, 0) + 0.0, found.ineqlin.marginals
