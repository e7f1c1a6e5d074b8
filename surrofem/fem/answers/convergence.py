"""The errors from the mesh and from the number of load steps, by solving again with another size or twice the steps.

Both assume that the error is in proportion to the size. That is the rate at a sharp inside corner; smooth fields
converge faster, and then the estimate is too high.
"""

import copy
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace

import numpy as np

from surrofem.core.errors import InputError
from surrofem.fem.answers.estimate import CELLS, DISPLACEMENTS, MESH, STEPS, Estimate
from surrofem.fem.machining.states import Machining, plan_machining
from surrofem.fem.mesh.mesh import Mesh
from surrofem.fem.model import Model
from surrofem.fem.solution import Layout, Solution
from surrofem.fem.solver import Solver, new_solver
from surrofem.fem.spec.fixture import MAX_CONTACTS
from surrofem.fem.spec.geometry import Geometry, geometry_at
from surrofem.fem.spec.loading import Loading, loading_at
from surrofem.fem.spec.paths import ToolPath

MOST_NODES = 100_000  # in a mesh that is made for an estimate
MOST_WORK = 150_000  # nodes times factorisations in one estimate, beyond the few that it cannot do without
SMALL_SOLID, LARGE_SOLID = 4_000, 50_000  # nodes: up to the first a finer mesh is preferred; none exceeds the second
_LEAST_RATIO = 1.25  # between the sizes of two meshes that are compared
_ROUND_OFF = 1e-6  # um or N


def mesh_error(solution: Solution) -> Estimate:
    """Only the stages of the cut at which the responses take their extremes are solved again."""
    layout, model = solution.layout, solution.layout.model
    widths = zip(layout.spec.contacts, layout.loading.width[0], strict=True)
    if points := [one.name for one, width in widths if not width.all()]:
        return Estimate(
            MESH,
            {},
            None,
            f"under a point contact ({', '.join(points)}) the displacement grows without limit as the mesh is refined, "
            "so it cannot converge; give each contact a width",
        )
    solid, stages = model.mesh.dimension == 3, _governing_stages(solution)
    if solid and model.geometry.file is not None:
        return Estimate(MESH, {}, None, "a solid's mesh from a file has no second one to compare with")
    why = f"a finer mesh would have over {LARGE_SOLID if solid else MOST_NODES:,} nodes"
    for geometry in _other_solids(model) if solid else _other_planes(model):
        try:
            other = Model(geometry)
        except InputError:
            why = "no second mesh could be made to compare with"
            continue
        cells = len(model.mesh.cells), len(other.mesh.cells)
        size = (cells[0] / cells[1]) ** (1 / model.mesh.dimension)  # of the other's cells, over that of ours
        if max(size, 1 / size) < _LEAST_RATIO or (solid and size < 1 and len(other.mesh.nodes) > LARGE_SOLID):
            continue
        before = _responses(solution, model, stages) if size < 1 and not solid else solution.responses
        note = f"from {min(cells):,} and {max(cells):,} elements"
        return _estimate(MESH, solution, before, _responses(solution, other, stages), 1 / abs(size - 1), note)
    return Estimate(MESH, {}, None, why)


def mesh_and_cell_error(solution: Solution) -> Estimate:
    """A flat's cells are a mesh of the contact, so their error is added. Twice as many are tried or, failing that,
    half.
    """
    estimate, layout = mesh_error(solution), solution.layout
    if estimate.relative is None or not any(one.kind == "flat" for one in layout.spec.locators):
        return estimate
    times = 2 if 2 * len(layout.spec.locators) <= MAX_CONTACTS else 0.5
    spec = layout.spec.with_cells(times)
    model = Model(geometry_at(spec, layout.values))
    other = Layout(spec, layout.values, model, loading_at(spec, layout.values, 1))
    after = _responses(solution, model, _governing_stages(solution), other)
    errors = {name: 2 * abs(after[name] - solution.responses[name]) for name in DISPLACEMENTS}
    source = CELLS if errors["max_deformation_um"] > estimate.errors["max_deformation_um"] else MESH
    both = {name: error + errors.get(name, 0.0) for name, error in estimate.errors.items()}
    note = f"{estimate.note}, and {'twice' if times > 1 else 'half'} the cells in each flat"
    return _estimate(source, solution, dict.fromkeys(both, 0.0), both, 1.0, note)


def _other_planes(model: Model) -> Iterator[Geometry]:
    geometry = model.geometry
    if 4 * len(model.mesh.nodes) <= MOST_NODES:
        yield replace(geometry, refine=2 * geometry.refine)
    elif geometry.refine > 1:
        yield replace(geometry, refine=geometry.refine // 2)
    elif geometry.size is not None:
        yield replace(geometry, size=2 * geometry.size)


def _other_solids(model: Model) -> list[Geometry]:
    """In the order in which to try them. Halving a solid's cells is 50 times the work, so it comes last."""
    geometry, nodes = model.geometry, len(model.mesh.nodes)
    coarser = [replace(geometry, refine=round(geometry.refine / 1.5))] * (geometry.refine > 1)
    finer = [replace(geometry, refine=geometry.refine + 1)] * (nodes * (1 + 1 / geometry.refine) ** 2.5 <= LARGE_SOLID)
    if geometry.lines is None and geometry.heights is None:
        size = min(geometry.size or np.inf, cell_size(model.mesh) * geometry.refine)
        coarser += [replace(geometry, size=size * times) for times in (1.5, 2, 3)]
        finer[:0] = [replace(geometry, size=size / times) for times in (1.5, 2) if nodes * times**2 <= LARGE_SOLID]
    return finer + coarser if nodes <= SMALL_SOLID else coarser + finer


def cell_size(mesh: Mesh) -> float:
    """About the `size` that gives a solid's mesh: that of its larger cells, since walls and steps force small ones."""
    edges = np.linalg.norm(np.diff(mesh.nodes[mesh.cells[:, mesh.element.edges]], axis=2)[:, :, 0], axis=2)
    return float(np.quantile(edges, 0.4 if mesh.element.simplex else 0.9))


def step_error(solution: Solution, twice: tuple[Solver, Loading] | None = None) -> Estimate:
    """Both numbers of steps are solved on one mesh, so that the mesh's own error drops out.

    `twice`, a solver and the loading for twice the steps, is used if it has the same mesh.
    """
    layout, model = solution.layout, solution.layout.model
    if not (cuts := model.geometry.cuts):
        return Estimate(STEPS, {}, None, "there is no cut")
    if any(cut.rows > 1 for cut in cuts):
        return Estimate(STEPS, {}, None, "a table of forces has no loads between its steps")
    if len(model.mesh.nodes) > MOST_NODES:
        return Estimate(STEPS, {}, None, f"the mesh has over {MOST_NODES:,} nodes")
    doubled, steps = tuple(replace(cut, steps=2 * cut.steps) for cut in cuts), sum(cut.steps for cut in cuts)
    note = f"from {steps:,} and {2 * steps:,} steps"
    if twice is not None and _same_mesh(twice[0].model.mesh, model.mesh):
        after = {name: float(values[0]) for name, values in twice[0].solve(twice[1]).responses.items()}
        return _estimate(STEPS, solution, solution.responses, after, 2.0, note)
    try:
        finer = _machined(model, plan_machining(model.mesh, doubled))
    except InputError:
        try:
            finer = Model(replace(model.geometry, cuts=doubled))
            model = _machined(finer, plan_machining(finer.mesh, cuts))
        except InputError:
            return Estimate(STEPS, {}, None, "the mesh has no lines between the steps")

    if any(isinstance(cut, ToolPath) for cut in cuts):  # a path's stages do not follow its steps
        stages = np.arange(model.machining.stages)
        before = solution.responses if model is layout.model else _responses(solution, model, stages)
        return _estimate(STEPS, solution, before, _responses(solution, finer, range(finer.machining.stages)), 2.0, note)

    # Stage s becomes 2s and 2s + 1. Only the odd ones have new states: the half steps, and the exits.
    governing, stages = _governing_stages(solution), np.arange(model.machining.stages)
    nearest = np.argsort(np.abs(stages[:, None] + 0.5 - governing).min(axis=1), kind="stable")
    halves = nearest[: max(MOST_WORK // len(finer.mesh.nodes) - 2 * len(governing), 2 * len(governing))]
    before = solution.responses if model is layout.model else _responses(solution, model, governing)
    after = _responses(solution, finer, [*(2 * halves + 1), *(2 * np.array(governing))])
    note += ", near the worst positions" * (len(halves) < len(stages))
    return _estimate(STEPS, solution, before, after, 2.0, note)


def _same_mesh(one: Mesh, other: Mesh) -> bool:
    return np.array_equal(one.cells, other.cells) and np.allclose(one.nodes, other.nodes, 0, one.tolerance)


def _governing_stages(solution: Solution) -> list[int]:
    """Those of the largest displacements and of the least margin."""
    moved = np.square(solution.displacements).sum(axis=2).max(axis=1)
    peaks = moved, np.abs(solution.surface), -solution.hold_margins.to_numpy()
    return sorted({solution.layout.model.states[peak.argmax()].stage for peak in peaks})


def _machined(model: Model, machining: Machining) -> Model:
    other = copy.copy(model)
    other.machining, other.states = machining, machining.states
    return other


def _responses(
    solution: Solution, model: Model, stages: Iterable[int], other: Layout | None = None
) -> dict[str, float]:
    """The layout's responses over some of a model's stages, and the first, in which the clamps are tightened.

    A pad stays where it has slid to, so if any slides during the cuts, no stage on the way is left out.
    """
    layout, kept, machining = other or solution.layout, sorted({0, *map(int, stages)}), model.machining
    channels = solution.layout.model.channels
    shear = np.flatnonzero(channels.direction[: channels.supports])
    if np.ptp(solution.movement[:, shear], axis=0).any() or (len(shear) and not solution.holds):
        kept = list(range(kept[-1] + 1))
    states = tuple(replace(state, stage=kept.index(state.stage)) for state in model.states if state.stage in kept)
    left = machining.gone_at > machining.stages  # these outlast the stage after the last cut, too
    shorter = replace(machining, states=states, gone_at=np.searchsorted(kept, machining.gone_at) + left)
    solved = new_solver(_machined(model, shorter)).solve(layout.loading)
    return {name: float(values[0]) for name, values in solved.responses.items()}


def _estimate(
    source: str, solution: Solution, before: Mapping[str, float], after: Mapping[str, float], factor: float, note: str
) -> Estimate:
    spec, responses = solution.layout.spec, solution.responses
    errors = {name: float(factor * abs(after[name] - before[name])) for name in (*DISPLACEMENTS, *spec.margins)}
    if not np.isfinite(list(errors.values())).all():
        return Estimate(source, {}, None, "the layout is invalid on the mesh that it would be compared with")
    sizes = {name: (responses[name], f"the {label}") for name, label in DISPLACEMENTS.items()}
    doubts = ["the layout holds" for name in spec.margins if errors[name] > abs(responses[name]) + _ROUND_OFF]
    if spec.tolerance_um and spec.cuts:
        sizes["surface_error_um"] = max(sizes["surface_error_um"], (spec.tolerance_um / 10, "a tenth of the tolerance"))
        if errors["surface_error_um"] > abs(responses["surface_error_um"] - spec.tolerance_um):
            doubts.append("the tolerance is met")
    shares = [(errors[name] / max(size, _ROUND_OFF), basis) for name, (size, basis) in sizes.items()]
    (relative, basis), lesser = sorted(shares, key=lambda share: -share[0])
    return Estimate(source, errors, relative, note, basis, tuple(doubts), lesser)
