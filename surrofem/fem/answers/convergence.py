"""The errors from the mesh and from the number of load steps, by solving again with half the size or twice the steps.

Both assume that the error halves too, so it is twice the change. That is the rate at a sharp inside corner; smooth
fields converge faster, and then the estimate is too high by up to a half.
"""

import copy
from collections.abc import Iterable, Mapping
from dataclasses import replace

import numpy as np

from surrofem.core.errors import InputError
from surrofem.fem.answers.assessment import TARGET, Estimate
from surrofem.fem.machining.states import Machining, plan_machining
from surrofem.fem.model import Model
from surrofem.fem.solution import Layout, Solution
from surrofem.fem.solver import Solver

MOST_NODES = 100_000  # in a mesh that is made for an estimate
MOST_WORK = 150_000  # nodes times factorisations in one estimate, beyond the few that it cannot do without
_DISPLACEMENTS = ("max_deformation_um", "surface_error_um")
_MESH, _STEPS = "the mesh", "the number of load steps"


def mesh_error(solution: Solution) -> Estimate:
    """Only the stages of the cut at which the responses take their extremes are solved again."""
    layout, model = solution.layout, solution.layout.model
    if points := [
        one.name for one, width in zip(layout.spec.contacts, layout.loading.width[0], strict=True) if not width
    ]:
        return Estimate(
            _MESH,
            {},
            None,
            f"under a point contact ({', '.join(points)}) the displacement grows without limit as the mesh is refined, "
            "so it cannot converge; give each contact a width",
        )
    try:
        if 4 * len(model.mesh.nodes) > MOST_NODES:
            return _from_a_coarser_mesh(solution)
        finer = Model(replace(model.geometry, refine=2 * model.geometry.refine))
    except InputError:
        return Estimate(_MESH, {}, None, "no second mesh could be made to compare with")
    stages = _governing_stages(solution, len(finer.mesh.nodes))
    before, after = _responses(layout, model, stages), _responses(layout, finer, stages)
    note = f"from {len(model.mesh.cells):,} and {len(finer.mesh.cells):,} elements"
    return _estimate(_MESH, solution, before, after, 2.0, note)


def _from_a_coarser_mesh(solution: Solution) -> Estimate:
    layout, model, geometry = solution.layout, solution.layout.model, solution.layout.model.geometry
    coarser = None
    if geometry.refine > 1:
        coarser = Model(replace(geometry, refine=geometry.refine // 2))
    elif geometry.size is not None:
        coarser = Model(replace(geometry, size=2 * geometry.size))
    if coarser is None or (ratio := np.sqrt(len(model.mesh.cells) / len(coarser.mesh.cells))) < 1.3:
        return Estimate(_MESH, {}, None, f"a finer mesh would have over {MOST_NODES:,} nodes")
    stages = _governing_stages(solution, 0)
    note = f"from {len(coarser.mesh.cells):,} and {len(model.mesh.cells):,} elements"
    return _estimate(_MESH, solution, solution.responses, _responses(layout, coarser, stages), 1 / (ratio - 1), note)


def step_error(solution: Solution) -> Estimate:
    """Both numbers of steps are solved on one mesh, so that the mesh's own error drops out."""
    layout, model = solution.layout, solution.layout.model
    if not (cuts := model.geometry.cuts):
        return Estimate(_STEPS, {}, None, "there is no cut")
    if any(cut.rows > 1 for cut in cuts):
        return Estimate(_STEPS, {}, None, "a table of forces has no loads between its steps")
    if len(model.mesh.nodes) > MOST_NODES:
        return Estimate(_STEPS, {}, None, f"the mesh has over {MOST_NODES:,} nodes")
    doubled = tuple(replace(cut, steps=2 * cut.steps) for cut in cuts)
    try:
        finer = _machined(model, plan_machining(model.mesh, doubled))
    except InputError:
        try:
            finer = Model(replace(model.geometry, cuts=doubled))
            model = _machined(finer, plan_machining(finer.mesh, cuts))
        except InputError:
            return Estimate(_STEPS, {}, None, "the mesh has no lines between the steps")

    # Stage s becomes 2s and 2s + 1. Only the odd ones have new states: the half steps, and the exits.
    governing, stages = _governing_stages(solution, 0), np.arange(model.machining.stages)
    nearest = np.argsort(np.abs(stages[:, None] + 0.5 - governing).min(axis=1), kind="stable")
    halves = nearest[: max(MOST_WORK // len(finer.mesh.nodes) - 2 * len(governing), 2 * len(governing))]
    before = solution.responses if model is layout.model else _responses(layout, model, governing)
    after = _responses(layout, finer, [*(2 * halves + 1), *(2 * np.array(governing))])
    steps = sum(cut.steps for cut in cuts)
    note = f"from {steps:,} and {2 * steps:,} steps" + ", near the worst positions" * (len(halves) < len(stages))
    found = _estimate(_STEPS, solution, before, after, 2.0, note)
    if (found.relative or 0) <= TARGET:
        return found
    return replace(found, sliver=_sliver(layout, finer, after["max_deformation_um"]))


def _sliver(layout: Layout, model: Model, largest: float) -> int | None:
    """The cut, from 1, that ends on a free edge and has the `largest` deformation in its last step, if one does."""
    mesh = model.mesh
    for cut, last in {state.front.cut: state for state in model.states if state.front}.items():
        assert last.front is not None
        cells = mesh.facet_cells[mesh.facets_along(last.front.ends)[0]]
        leaves = not model.machining.live(last.stage + 1)[cells[cells >= 0]].any()
        if leaves and np.isclose(_responses(layout, model, [last.stage])["max_deformation_um"], largest):
            return cut + 1
    return None


def _governing_stages(solution: Solution, nodes: int) -> list[int]:
    """Those of the largest displacements, and of the least margins if there is time for them on so many `nodes`."""
    states, channels = solution.layout.model.states, solution.layout.model.channels
    peaks = [np.square(solution.displacements).sum(axis=2).max(axis=1), np.abs(solution.surface)]
    margins = [solution.reactions, solution.slip, solution.normal.iloc[:, channels.screws]]
    needed = {states[peak.argmax()].stage for peak in peaks}
    every = needed | {states[one.to_numpy().min(axis=1).argmin()].stage for one in margins if one.size}
    return sorted(every if (len(every) + 1) * nodes <= MOST_WORK else needed)


def _machined(model: Model, machining: Machining) -> Model:
    other = copy.copy(model)
    other.machining, other.states = machining, machining.states
    return other


def _responses(layout: Layout, model: Model, stages: Iterable[int]) -> dict[str, float]:
    """The layout's responses over some of a model's stages, and the first, in which the clamps are tightened."""
    kept, machining = sorted({0, *map(int, stages)}), model.machining
    states = tuple(replace(state, stage=kept.index(state.stage)) for state in model.states if state.stage in kept)
    shorter = replace(machining, states=states, gone_at=np.searchsorted(kept, machining.gone_at))
    solved = Solver(_machined(model, shorter), "back-substitution", 0).solve(layout.loading)
    return {name: float(values[0]) for name, values in solved.responses.items()}


def _estimate(
    source: str, solution: Solution, before: Mapping[str, float], after: Mapping[str, float], factor: float, note: str
) -> Estimate:
    errors = {name: float(factor * abs(after[name] - before[name])) for name in after}
    if not np.isfinite(list(errors.values())).all():
        return Estimate(source, {}, None, "the layout is invalid on the mesh that it would be compared with")
    largest = solution.responses["max_deformation_um"]
    return Estimate(source, errors, max(errors[name] for name in _DISPLACEMENTS) / largest if largest else 0.0, note)
