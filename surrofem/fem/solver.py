"""The two solvers under one name. They share all but the way to the flexibilities and to the largest displacement:

a plane part is small enough for a table of whole displacement fields, and a solid is not.
"""

from typing import TypeAlias

from surrofem.fem.model import Model
from surrofem.fem.plane.solver import PlaneSolver
from surrofem.fem.solid.solver import SolidSolver
from surrofem.fem.spec.loading import Loading

Solver: TypeAlias = PlaneSolver | SolidSolver


def new_solver(
    model: Model, source: str = "back-substitution", memory: float = 0, bounds: Loading | None = None, margin: float = 0
) -> Solver:
    """By default one for a single layout, which builds no table. `memory` limits a plate's, and `bounds` a solid's."""
    return (
        SolidSolver(model, source, bounds, margin) if model.mesh.dimension == 3 else PlaneSolver(model, source, memory)
    )
