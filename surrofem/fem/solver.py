"""The two solvers under one name. They share all but the way to the flexibilities and to the largest displacement:

a plane part is small enough for a table of whole displacement fields, and a solid is not.
"""

from typing import TypeAlias

from surrofem.fem.model import Model
from surrofem.fem.plane.solver import PlaneSolver
from surrofem.fem.solid.solver import SolidSolver

Solver: TypeAlias = PlaneSolver | SolidSolver


def single_use_solver(model: Model) -> Solver:
    """For one layout: it builds no table."""
    return (
        SolidSolver(model, "back-substitution")
        if model.mesh.dimension == 3
        else PlaneSolver(model, "back-substitution", 0)
    )
