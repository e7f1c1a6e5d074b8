"""Choosing the mesh and the load steps of a fixture study whose file leaves them open."""

import math
from dataclasses import replace

import numpy as np
import pandas as pd

from surrofem.core.expression import Expression
from surrofem.core.factors import Space
from surrofem.core.wording import percent
from surrofem.fem.answers.estimate import TARGET
from surrofem.fem.machining.states import fits
from surrofem.fem.mesh.build import build_mesh
from surrofem.fem.simulator import FixtureSimulator
from surrofem.fem.solution import Solution
from surrofem.fem.spec.fixture import FixtureSpec
from surrofem.fem.spec.geometry import LEAST_STEPS, geometry_at
from surrofem.fem.spec.plausible import check_plausible
from surrofem.fem.steps import with_steps

TRIED = 256  # layouts, of which the best is judged
MOST_NODES = 30_000
MOST_STEPS = 64  # of one cut


def settled_simulator(spec: FixtureSpec, space: Space) -> FixtureSimulator:
    """The simulator, with a note on each default that was judged. It follows from the study file alone."""
    simulator = FixtureSimulator(spec, space=space)
    check_plausible(spec, space)
    open_mesh, notes = spec.mesh.model_fields_set <= {"element"}, []
    if steps := _first_steps(simulator.spec, space):
        simulator = FixtureSimulator(spec := with_steps(spec, steps), space=space)
    simulator.check()
    if not (steps or open_mesh):
        return simulator
    plain = FixtureSimulator(spec.model_copy(update={"scatter": None})) if spec.scatter else simulator
    solution = _good_layout(plain, space)
    if steps:
        steps, solution, note = _enough_steps(steps, solution)
        spec = with_steps(spec, steps)
        notes.append(note)
    if open_mesh:
        refine, note = _refinement(solution)
        if refine > 1:
            spec = spec.model_copy(update={"mesh": spec.mesh.model_copy(update={"refine": Expression(refine)})})
        notes.append(note)
    if steps or spec.mesh.refine.text != simulator.spec.mesh.refine.text:
        simulator = FixtureSimulator(spec, space=space)
    simulator.notes = tuple(notes)
    return simulator


def _first_steps(spec: FixtureSpec, space: Space) -> dict[int, int]:
    """For each cut that leaves them open: as many as a given mesh has lines for, or two from corner to corner.

    The second rule puts a step on every span of a thin wall, which could otherwise be met only at its ribs.
    """
    steps = {number: 1 for number, cut in enumerate(spec.cuts) if not (cut.steps or cut.forces)}
    if not steps:
        return steps
    middle = space.from_unit(np.full((1, len(space)), 0.5)).iloc[0].to_dict() if space else {}
    geometry = geometry_at(with_steps(spec, steps), middle)
    mesh = build_mesh(geometry) if geometry.file or geometry.lines else None
    corners = np.array([point[:2] for loop in (geometry.outline, *geometry.holes) for point in loop])
    for number in steps:
        cut = geometry.cuts[number]
        if mesh is not None:
            fitting = (count for count in range(MOST_STEPS, 1, -1) if fits(mesh, replace(cut, steps=count)))
            steps[number] = next(fitting, 1)
        else:
            fed = np.unique(((corners - cut.front[0]) @ cut.feed / (np.square(cut.feed).sum() or 1)).round(6))
            spans = 1 + np.count_nonzero((fed > 0) & (fed < 1))
            steps[number] = int(np.clip(2 * spans, LEAST_STEPS, MOST_STEPS))
    return steps


def _enough_steps(steps: dict[int, int], solution: Solution | None) -> tuple[dict[int, int], Solution | None, str]:
    """Double the steps until their error is small. Also returns the layout's solution with them, and a note."""
    from surrofem.fem.answers.convergence import step_error

    judged = f"were not checked, since none of {TRIED} random layouts is valid"
    while solution is not None:
        estimate, layout = step_error(solution), solution.layout
        if estimate.relative is None:
            judged = f"were not checked, since {estimate.note}"
            break
        judged = f"leave an error of about {percent(estimate.relative)} on a good layout"
        doubled = {number: 2 * count for number, count in steps.items()}
        if estimate.relative <= TARGET or max(doubled.values()) > MOST_STEPS:
            break
        solution, steps = FixtureSimulator(with_steps(layout.spec, doubled)).solve(layout.values), doubled
        solution = None if solution.reason else solution
    counts = ", ".join(f"cuts[{number + 1}].steps = {count}" for number, count in steps.items())
    return steps, solution, f"The default load steps ({counts}) {judged}."


def _good_layout(simulator: FixtureSimulator, space: Space) -> Solution | None:
    """Small deformations have the largest relative error. Factors that shape the part stay in mid-range."""
    unit = np.random.default_rng(0).random((TRIED if space else 1, len(space)))
    unit[:, [name in simulator.grouping for name in space]] = 0.5
    points = space.from_unit(unit) if space else pd.DataFrame(index=[0])
    table = simulator.simulate(points).table
    valid = table[table["status"] == "ok"].sort_values(["holds", "max_deformation_um"], ascending=[False, True])
    return simulator.solve(points.iloc[valid.index[0]].to_dict()) if len(valid) else None


def _refinement(solution: Solution | None) -> tuple[int, str]:
    """Into how many parts to divide each element's sides. The error is taken to fall in proportion."""
    from surrofem.fem.answers.convergence import mesh_error

    if solution is None:
        return 1, f"The default mesh was not checked, since none of {TRIED} random layouts is valid."
    mesh, estimate = solution.layout.model.mesh, mesh_error(solution)
    if estimate.relative is None:
        return 1, f"The default mesh cannot be refined to an error of {percent(TARGET)}: {estimate.note}."
    needed = max(math.ceil(estimate.relative / TARGET), 1)
    refine = min(needed, max(math.isqrt(MOST_NODES // len(mesh.nodes)), 1))
    note = (
        f"The default mesh has {len(mesh.cells) * refine**2:,} elements (mesh.refine = {refine}), and an error of "
        f"about {percent(estimate.relative / refine)} on a good layout."
    )
    if refine < needed:
        note += f" Its cap of {MOST_NODES:,} nodes stops it short of {percent(TARGET)}; give mesh.refine = {needed}."
    return refine, note
