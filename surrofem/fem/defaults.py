"""Choosing the mesh of a fixture study whose file leaves it open."""

import math

import numpy as np
import pandas as pd

from surrofem.core.expression import Expression
from surrofem.core.factors import Space
from surrofem.core.wording import percent
from surrofem.fem.answers.assessment import TARGET
from surrofem.fem.simulator import FixtureSimulator
from surrofem.fem.solution import Solution
from surrofem.fem.spec.fixture import FixtureSpec
from surrofem.fem.spec.plausible import check_plausible

TRIED = 256  # layouts, of which the best is judged
MOST_NODES = 30_000


def settled_simulator(spec: FixtureSpec, space: Space) -> FixtureSimulator:
    """The simulator, with a note if the default mesh was judged. It follows from the study file alone."""
    simulator = FixtureSimulator(spec)
    check_plausible(spec, space)
    simulator.check()
    if spec.mesh.model_fields_set <= {"element"}:
        plain = FixtureSimulator(spec.model_copy(update={"scatter": None})) if spec.scatter else simulator
        refine, note = _refinement(_good_layout(plain, space))
        if refine > 1:
            mesh = spec.mesh.model_copy(update={"refine": Expression(refine)})
            simulator = FixtureSimulator(spec.model_copy(update={"mesh": mesh}))
        simulator.notes = (note,)
    return simulator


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
