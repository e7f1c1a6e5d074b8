"""The least clamp forces that hold a layout.

A linear programme finds those at which every contact presses and sticks. Where the part can hold without that, a search
under the contact law goes on from there.
"""

from collections.abc import Callable, Mapping
from functools import partial
from itertools import product
from typing import NamedTuple

import numpy as np
from scipy.optimize import linprog
from scipy.sparse.csgraph import connected_components

from surrofem.core.errors import SurrofemError
from surrofem.core.factors import Factor
from surrofem.fem.answers.assessment import Clamping
from surrofem.fem.answers.causes import by_cause
from surrofem.fem.contact.margins import holds, slip_margin
from surrofem.fem.contact.margins import margins as contact_margins
from surrofem.fem.solution import Layout, weakest_place
from surrofem.fem.solver import Solver
from surrofem.fem.spec.loading import Loading

_ROUND_OFF = 1e-10  # of the largest margin that one cause gives
_INFEASIBLE = 2
_SEATING = 0.1  # of the cutter's largest force: the least that a clamp is given, unless it is set to less
_SPAN = 1e3  # an unbounded force is sought up to this multiple of the largest load, and down to its inverse square
_ROUNDS, _TRIALS = 24, 96
_MOST_CORNERS = 10  # factors in one force's expression


class _Groups(NamedTuple):
    """Clamps that move in proportion. The unknowns are the groups' total forces, in N."""

    shares: np.ndarray  # (groups, clamps); each row sums to 1
    low: np.ndarray
    high: np.ndarray


def least_clamping(solver: Solver, layout: Layout, space: Mapping[str, Factor]) -> Clamping:
    """The forces with the least sum, and the least multiple of the present ones, at the spec's safety factor."""
    spec, present = layout.spec, layout.loading.clamp_force[0]
    loading = layout.loading._replace(cut_force=spec.safety_factor * layout.loading.cut_force)
    cutter = max(np.linalg.norm(layout.cut_force(state)[:-1]) for state in layout.model.states)
    low, high, group = _bounds(layout, space)
    seating = np.clip(np.minimum(present, _SEATING * cutter or np.inf), low, high)
    stuck = _stuck_margins(solver, layout, loading)
    size = max(spec.safety_factor * cutter, present.sum()) or 1.0

    def least(labels: np.ndarray, floor: np.ndarray, start: np.ndarray | None = None) -> np.ndarray | None:
        groups = _grouped(labels, present, floor, high)
        if (groups.low > groups.high * (1 + 1e-12)).any():
            return None
        totals = _least_sum(stuck[1:].T @ groups.shares.T, stuck[0], groups)
        if not spec.determinate:
            starts = [
                one for one in (totals, start if start is None else (groups.shares > 0) @ start) if one is not None
            ]
            totals = _search(partial(_holding, solver, layout, loading, groups.shares), groups, size, starts)
        return None if totals is None else totals @ groups.shares

    scaled = least(np.zeros_like(group), seating) if present.any() else None
    forces = scaled if scaled is not None and not group.any() else least(group, seating, scaled)
    if forces is None and (seating > low).any():  # a clamp may do nothing but harm
        forces = least(group, low)
    bounded = bool(low.any() or np.isfinite(high).any())
    if forces is None:
        return Clamping(spec.safety_factor, None, None, "", bounded)
    names = np.array([clamp.name for clamp in spec.clamps])
    at_floor = np.isclose(forces, seating, rtol=1e-4)
    return Clamping(
        spec.safety_factor,
        dict(zip(names.tolist(), forces.tolist(), strict=True)),
        None if scaled is None else float(scaled.sum() / present.sum()),
        _governing(solver, layout, loading, forces * np.where(at_floor, 1, 0.999)),
        bounded,
        names[at_floor & (seating > low)].tolist(),
    )


def _bounds(layout: Layout, space: Mapping[str, Factor]) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Each clamp's least and most force within the factors' bounds, and a label shared by those that share a factor."""
    clamps, spans = layout.spec.clamps, []
    used = [sorted(clamp.force.names)[:_MOST_CORNERS] for clamp in clamps]
    for clamp, names in zip(clamps, used, strict=True):
        ends = {name: space[name].bounds for name in names if name in space}
        forces = [clamp.force({**layout.values, **dict(zip(ends, at, strict=True))}) for at in product(*ends.values())]
        spans.append((max(min(forces), 0), max(forces)) if ends else (0, np.inf))
    linked = np.array([[not set(one).isdisjoint(other) for other in used] for one in used])
    low, high = np.array(spans, dtype=float).T
    return low, high, connected_components(linked)[1]


def _grouped(labels: np.ndarray, present: np.ndarray, low: np.ndarray, high: np.ndarray) -> _Groups:
    members = labels == np.unique(labels)[:, None]
    shares = members * np.where((members @ present)[:, None] > 0, present, 1.0)
    shares /= shares.sum(axis=1, keepdims=True)
    divisor = np.where(shares > 0, shares, np.nan)
    return _Groups(shares, np.nanmax(low / divisor, axis=1), np.nanmin(high / divisor, axis=1))


def _stuck_margins(solver: Solver, layout: Layout, loading: Loading) -> np.ndarray:
    """What the cutter, and then 1 N of each clamp, adds to each margin in each state: (causes, margins)."""
    causes = by_cause(solver, loading._replace(clamp_force=np.ones_like(loading.clamp_force)))
    channels, normal, shear, friction = layout.model.channels, causes.normal[0], causes.shear[0], loading.friction[0]
    kinds = contact_margins(channels, normal, shear, friction)
    if rough := channels.rough:
        along = (shear[..., rough, None] * causes.senses).real
        kinds["slip_margin_N"] = slip_margin(friction[rough, None], normal[..., rough, None], along)
    margins = np.concatenate([one.reshape(len(one), -1) for one in kinds.values()], axis=1)
    clamps = loading.clamp_force.shape[1]
    margins[0] += margins[clamps + 1 :].sum(axis=0)  # what never varies counts with the cutter
    margins = margins[: clamps + 1]
    margins[np.abs(margins) <= _ROUND_OFF * np.abs(margins).max(axis=1, keepdims=True)] = 0
    return margins


def _least_sum(gains: np.ndarray, margins: np.ndarray, groups: _Groups) -> np.ndarray | None:
    """The totals x of least sum with margins + gains @ x >= 0."""
    size = np.abs(margins).max() or 1.0
    bounds = np.column_stack([np.minimum(groups.low, groups.high), groups.high])
    found = linprog(np.ones(gains.shape[1]), A_ub=-gains, b_ub=margins / size, bounds=bounds / size)
    if found.status == _INFEASIBLE:
        return None
    if not found.success:
        raise SurrofemError(f"the least clamp forces could not be found: {found.message}")
    return np.clip(found.x * size, *bounds.T) + 0.0


def _holding(solver: Solver, layout: Layout, loading: Loading, shares: np.ndarray, totals: np.ndarray) -> np.ndarray:
    rows = loading.rows(np.zeros(len(totals), dtype=int))._replace(clamp_force=totals @ shares)
    return holds(layout.spec, solver.solve(rows, peak=False).responses)


def _search(
    holding: Callable[[np.ndarray], np.ndarray], groups: _Groups, size: float, starts: list[np.ndarray]
) -> np.ndarray | None:
    """The totals of least sum that are found to hold. `starts` are known to."""
    high = np.where(np.isfinite(groups.high), groups.high, _SPAN * size)
    low, rng = np.minimum(groups.low, high), np.random.default_rng(0)
    least = np.maximum(low, size / _SPAN**2)

    def best_of(trials: np.ndarray, known: list[np.ndarray]) -> list[np.ndarray]:
        trials = np.clip(trials, low, high)
        trials = trials[trials.sum(axis=1) < min((one.sum() for one in known), default=np.inf)]
        return sorted([*known, *(trials[holding(trials)] if len(trials) else ())], key=np.sum)[:1]

    best = best_of(np.array([low, high]), starts)
    if len(low) > 1:
        best = best_of(least * (high / least) ** rng.random((4 * _TRIALS, len(low))), best)
        for turn in range(_ROUNDS if best else 0):  # steps of many lengths, which trade one force for another
            lengths = 10 ** rng.uniform(-1.5, 0, (_TRIALS, 1)) * 0.01 ** (turn / _ROUNDS)
            steps = rng.standard_normal((_TRIALS, len(low))) * (rng.random((_TRIALS, len(low))) < 0.7)
            steps *= lengths * (best[0] + best[0].mean()) / 2
            best = best_of(best[0] - steps * np.sign(steps.sum(axis=1, keepdims=True)), best)
    elif not best:
        best = best_of(np.geomspace(least, np.maximum(high, least), 33), best)
    ratio = _SPAN**3
    for _ in range(5 if best else 0):  # the least multiple, within ever finer steps
        best = best_of(best[0] * np.geomspace(1 / ratio, 1, 25)[:-1, None], best)
        ratio **= 1 / 24
    return best[0] if best else None


def _governing(solver: Solver, layout: Layout, loading: Loading, forces: np.ndarray) -> str:
    """How the layout fails with these forces, if it does."""
    solved = solver.solve(loading._replace(clamp_force=forces[None]), fields=True)
    if holds(layout.spec, solved.responses)[0]:
        return ""
    if not layout.spec.determinate:
        return f"the part lets go ({layout.model.states[(solved.arrays['hold_margin_N'][0] < 0).argmax()].name})"
    state, locator = weakest_place(solved.arrays["min_reaction_N"][0])
    return f"the part lifts off {layout.spec.locators[locator].name} ({layout.model.states[state].name})"
