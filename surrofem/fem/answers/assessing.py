"""From a solved layout to its assessment."""

from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import numpy as np
import pandas as pd

from surrofem.core.errors import InputError
from surrofem.core.factors import Factor
from surrofem.core.wording import without_round_off
from surrofem.fem.answers.assessment import Assessment, Stress
from surrofem.fem.answers.clamping import least_clamping
from surrofem.fem.answers.convergence import mesh_and_cell_error, step_error
from surrofem.fem.answers.stress import Recovery, disc_means, von_mises
from surrofem.fem.answers.window import clamp_window
from surrofem.fem.elastic.elasticity import facet_load
from surrofem.fem.machining.residual import stress_at
from surrofem.fem.solution import Layout, Solution
from surrofem.fem.solver import Solver
from surrofem.fem.spec.loading import Loading

_STRESSES_AT_ONCE = 2**21  # nodes times states


def assess(
    solver: Solver,
    solution: Solution,
    estimate_error: bool,
    workers: int,
    space: Mapping[str, Factor],
    twice: tuple[Solver, Loading] | None,
) -> Assessment:
    """`twice` is the same layout with twice the steps, if that is at hand."""
    if solution.reason:
        raise InputError(f"the layout is invalid, so there is nothing to assess: {solution.reason}.")
    layout = solution.layout
    estimates = partial(mesh_and_cell_error, solution), partial(step_error, solution, twice)
    with ThreadPoolExecutor(2) as pool:  # only a solid's estimates run mostly outside Python's lock
        each = pool.map if workers > 1 and layout.spec.dimension == 3 else map
        from_mesh, from_steps = each(lambda error: error() if estimate_error else None, estimates)
    return Assessment(
        profile=_profile(solution),
        tolerance_um=layout.spec.tolerance_um,
        pressures=_pressures(solution),
        stress=_stress(solution),
        clamping=least_clamping(solver, layout, space) if layout.spec.clamps else None,
        mesh_error=from_mesh,
        step_error=from_steps,
        window=clamp_window(solver, layout),
    )


def _profile(solution: Solution) -> pd.DataFrame:
    """Where the part has moved away from the cutter, too much is left once it springs back."""
    model, rows = solution.layout.model, []
    for number, (state, moved) in enumerate(zip(model.states, solution.surface, strict=True)):
        if (front := state.front) is not None:
            worst = 0 if solution.gauges is None else np.abs(solution.gauges[number, : len(front.points)]).argmax()
            place, along = front.points[worst], front.travel
            rows.append((front.cut + 1, state.position, along, *place, -solution.layout.towards_cutter(front) * moved))
    axes = [f"{axis}_mm" for axis in "xyz"[: model.mesh.dimension]]
    table = pd.DataFrame(rows, columns=["cut", "position", "along_mm", *axes, "error_um"])
    if table.empty:
        return table
    peaks = table["error_um"].abs().groupby(table["position"], sort=False).idxmax()
    return table.loc[peaks].reset_index(drop=True)


def _pressures(solution: Solution) -> dict[str, float]:
    layout = solution.layout
    if layout.spec.dimension == 2:
        areas = layout.loading.width[0] * layout.spec.part.thickness(layout.values)
    else:
        areas = layout.loading.width[0].prod(axis=1) * np.where(layout.model.faces.round, np.pi / 4, 1)
    most = solution.pad_normal.max().clip(lower=0).to_numpy(copy=True)
    for name, pads in layout.spec.elements.items():
        if layout.spec.contacts[pads[0]].kind == "flat":  # the mean, since the pressure at a sharp rim has no bound
            most[pads], areas[pads] = max(solution.normal[name].max(), 0), areas[pads].sum()
    pressures = without_round_off(most, most.max()) / np.where(areas > 0, areas, np.nan)
    return {name: float(pressures[pads].max()) for name, pads in layout.spec.elements.items()}


def _half_thickness(layout: Layout) -> float:
    """A solid's is its volume over its surface, which is the same for a thin plate."""
    mesh = layout.model.mesh
    if mesh.dimension == 2:
        return float(layout.spec.part.thickness(layout.values)) / 2
    return float(mesh.volumes.sum() / facet_load(mesh, mesh.boundary, lambda *_: [1.0]).sum())


def _stress(solution: Solution) -> Stress:
    layout, model = solution.layout, solution.layout.model
    part, mesh = layout.spec.part, model.mesh
    length = layout.spec.stress_length or _half_thickness(layout)
    recovery = Recovery(mesh, float(part.youngs_modulus(layout.values)), model.geometry.poisson_ratio)
    residual = np.zeros((3 * mesh.dimension - 3, len(mesh.nodes)))
    if layout.loading.stress.size:
        residual[:2] = stress_at(layout.loading.stress[0], mesh.nodes[:, 2], mesh.tolerance)
    found, step = [], max(1, _STRESSES_AT_ONCE // len(mesh.nodes))
    for start in range(0, len(model.states), step):
        states, moved = model.states[start : start + step], solution.displacements[start : start + step]
        live = [model.machining.live(state.stage) for state in states]
        fields = np.array(
            [von_mises(recovery.stresses(um / 1000, cells) + residual) for um, cells in zip(moved, live, strict=True)]
        )
        means = disc_means(mesh, fields, live, length)
        state, node = np.unravel_index(np.nanargmax(means), means.shape)
        place = tuple(mesh.nodes[node].tolist())
        found.append(Stress(float(means[state, node]), place, states[state].name, length, fields[state].copy()))
    return max(found, key=lambda stress: stress.largest)
