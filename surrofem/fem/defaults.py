"""Choosing the mesh and the load steps of a fixture study whose file leaves them open."""

import json
import math
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import BinaryIO, NamedTuple

import numpy as np
import pandas as pd

import surrofem
from surrofem.core.errors import InputError
from surrofem.core.expression import Expression
from surrofem.core.factors import Space
from surrofem.core.wording import percent
from surrofem.fem.answers.convergence import cell_size, mesh_error, step_error
from surrofem.fem.answers.estimate import TARGET
from surrofem.fem.cache import cached_file, digest
from surrofem.fem.machining.states import fits
from surrofem.fem.mesh.build import build_mesh
from surrofem.fem.mesh.mesh import Mesh
from surrofem.fem.model import Model
from surrofem.fem.simulator import FixtureSimulator
from surrofem.fem.solution import Solution
from surrofem.fem.spec.cuts import LEAST_STEPS
from surrofem.fem.spec.fixture import FixtureSpec
from surrofem.fem.spec.geometry import geometry_at
from surrofem.fem.spec.paths import ToolPath
from surrofem.fem.spec.plausible import check_plausible
from surrofem.fem.steps import with_steps

TRIED = {2: 256, 3: 32}  # layouts, of which the best is judged, by dimension
MOST_NODES = 30_000  # in the plane
MOST_UNKNOWNS = 150_000  # in a solid
MOST_STEPS = 64  # of one cut


class Choice(NamedTuple):
    steps: list[int]  # of the cuts that leave them open
    mesh: dict[str, float]  # keys of `[simulator.mesh]`
    notes: list[str]


def settled_simulator(spec: FixtureSpec, space: Space) -> FixtureSimulator:
    """The simulator, with a note on each default that was judged. It follows from the study file alone."""
    simulator = FixtureSimulator(spec, space=space)
    check_plausible(spec, space)
    open_mesh = spec.mesh.model_fields_set <= {"element"}
    if steps := _first_steps(simulator.spec, space):
        simulator = FixtureSimulator(spec := with_steps(spec, steps), space=space)
    simulator.check()
    if not (steps or open_mesh):
        return simulator
    choose = partial(_choice, simulator, space, steps, open_mesh)
    choice = choose() if spec.dimension == 2 else _remembered(choose, simulator, space, list(steps), open_mesh)
    if choice.mesh or choice.steps != list(steps.values()):
        mesh = spec.mesh.model_copy(update={key: Expression(value) for key, value in choice.mesh.items()})
        spec = with_steps(spec, dict(zip(steps, choice.steps, strict=True))).model_copy(update={"mesh": mesh})
        simulator = FixtureSimulator(spec, space=space)
    simulator.notes = tuple(choice.notes)
    return simulator


def _choice(simulator: FixtureSimulator, space: Space, steps: dict[int, int], open_mesh: bool) -> Choice:
    spec, notes, mesh = simulator.spec, [], dict[str, float]()
    plain = FixtureSimulator(spec.model_copy(update={"scatter": None})) if spec.scatter else simulator
    solution, none_valid = _good_layout(plain, space), f"none of {TRIED[spec.dimension]} random layouts is valid"
    if steps:
        steps, solution, note = _enough_steps(steps, solution, none_valid)
        notes.append(note)
    if open_mesh:
        mesh, note = _enough_cells(solution) if solution else ({}, f"was not checked, since {none_valid}.")
        notes.append(f"The default mesh {note}")
    return Choice(list(steps.values()), mesh, notes)


def _remembered(choose: Callable[[], Choice], simulator: FixtureSimulator, space: Space, *left_open: object) -> Choice:
    """A solid's choice takes seconds, so it is kept for the next command."""
    limits = TARGET, MOST_UNKNOWNS, MOST_STEPS, simulator.spec.tolerance_um
    key = digest(surrofem.__version__, simulator.fingerprint, _tried(simulator, space).to_csv(), limits, left_open)

    def write(file: BinaryIO) -> None:
        file.write(json.dumps(choose()).encode())

    with cached_file(f"defaults-{key}", 0, write, dear=True) as file:
        return Choice(*json.load(file))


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
    loops = geometry.outline, *geometry.holes, *(loop for loop, _ in geometry.pockets)
    corners = np.array([point[:2] for loop in loops for point in loop]).reshape(-1, 2)
    for number in steps:
        cut = geometry.cuts[number]
        if isinstance(cut, ToolPath):
            pitch, most = (cut.diameter / 2, MOST_STEPS * 2) if cut.finishing else (cut.diameter, MOST_STEPS // 2)
            steps[number] = int(np.clip(cut.travel[-1] / pitch, LEAST_STEPS, most))
        elif mesh is not None:
            fitting = (count for count in range(MOST_STEPS, 1, -1) if fits(mesh, replace(cut, steps=count)))
            steps[number] = next(fitting, 1)
        else:
            fed = np.unique(((corners - cut.front[0]) @ cut.feed / (np.square(cut.feed).sum() or 1)).round(6))
            spans = 1 + np.count_nonzero((fed > 0) & (fed < 1))
            steps[number] = int(np.clip(2 * spans, LEAST_STEPS, MOST_STEPS))
    return steps


def _enough_steps(
    steps: dict[int, int], solution: Solution | None, none_valid: str
) -> tuple[dict[int, int], Solution | None, str]:
    """Double the steps until their error is small. Also returns the layout's solution with them, and a note."""
    judged = f"were not checked, since {none_valid}"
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


def _tried(simulator: FixtureSimulator, space: Space) -> pd.DataFrame:
    """Random layouts. Factors that shape the part stay in mid-range."""
    unit = np.random.default_rng(0).random((TRIED[simulator.spec.dimension] if space else 1, len(space)))
    unit[:, [name in simulator.grouping for name in space]] = 0.5
    return space.from_unit(unit) if space else pd.DataFrame(index=[0])


def _good_layout(simulator: FixtureSimulator, space: Space) -> Solution | None:
    """Small deformations have the largest relative error."""
    table = simulator.simulate(points := _tried(simulator, space)).table
    valid = table[table["status"] == "ok"].sort_values(["holds", "max_deformation_um"], ascending=[False, True])
    return simulator.solve(points.iloc[valid.index[0]].to_dict()) if len(valid) else None


def _enough_cells(solution: Solution) -> tuple[dict[str, float], str]:
    """The mesh's keys, and the end of a sentence about it. The error is taken to fall in proportion to the size."""
    model, estimate = solution.layout.model, mesh_error(solution)
    if estimate.relative is None:
        return {}, f"cannot be refined to an error of {percent(TARGET)}: {estimate.note}."
    needed = estimate.relative / TARGET  # by this factor the cells must shrink
    if model.mesh.dimension == 2:
        refine = max(min(math.ceil(needed), math.isqrt(MOST_NODES // len(model.mesh.nodes))), 1)
        keys: dict[str, float] = {"refine": refine} if refine > 1 else {}
        cells, chosen, finer = len(model.mesh.cells) * refine**2, f"mesh.refine = {refine}", float(refine)
        cap, cure = f"{MOST_NODES:,} nodes", f"mesh.refine = {math.ceil(needed)}"
    else:
        size, mesh = _finer_solid(model, needed)
        keys, cells = {"size": size} if size else {}, len(mesh.cells)
        chosen, finer = f"mesh.size = {size:g}" if size else "unrefined", (cells / len(model.mesh.cells)) ** (1 / 3)
        cap, cure = f"{MOST_UNKNOWNS:,} unknowns", f"mesh.size = {cell_size(mesh) * finer / max(needed, 1):.2g}"
    error = percent(estimate.relative / finer)
    note = f"has {cells:,} elements ({chosen}), and an error of about {error} on a good layout."
    return keys, note + f" Its cap of {cap} stops it short of {percent(TARGET)}; give {cure}." * (finer < needed)


def _finer_solid(model: Model, needed: float) -> tuple[float | None, Mesh]:
    """The size at which cells are `needed` times finer, or else the least that the cap allows; and its mesh."""
    size, mesh, tried = None, model.mesh, cell_size(model.mesh)
    while len(mesh.cells) < needed**3 * len(model.mesh.cells):
        room = min(needed**3 * len(model.mesh.cells) / len(mesh.cells), MOST_UNKNOWNS / mesh.nodes.size)
        tried = float(f"{tried * min(room ** (-1 / 4), 0.93):.2g}")  # the cells grow by jumps, so come closer by steps
        try:
            finer = build_mesh(replace(model.geometry, size=tried))
        except InputError:
            break
        if finer.nodes.size > MOST_UNKNOWNS:
            break
        size, mesh = (tried, finer) if len(finer.cells) > len(mesh.cells) else (size, mesh)
    return size, mesh
