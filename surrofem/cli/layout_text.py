"""One solved layout, for the terminal and for JSON."""

from collections.abc import Iterator
from typing import Any

import pandas as pd

from surrofem.cli.printing import listing
from surrofem.fem.answers.assessment import Assessment
from surrofem.fem.solution import Solution


def layout_data(solution: Solution, assessment: Assessment | None) -> dict[str, Any]:
    data = {**solution.layout.values, **solution.responses, "holds": solution.holds}
    data |= {"status": "invalid" if solution.reason else "ok", "reason": solution.reason, "verdict": solution.verdict}
    data |= {"reactions_N": solution.reactions, "normal_N": solution.normal}
    if solution.slip.size:
        data |= {"shear_N": solution.shear, "slip_N": solution.slip}
    return data | {"assessment": assessment and assessment.summary()}


def layout_text(solution: Solution, assessment: Assessment | None) -> Iterator[str]:
    yield solution.verdict
    if assessment is None:
        return
    yield listing(solution.responses)
    yield from _least_by_position("Reactions", solution.reactions, solution)
    if solution.slip.size:
        yield from _least_by_position("Slip margins", solution.slip, solution)
    if not assessment.profile.empty:
        yield "The finished surface:"
        profile = assessment.profile.set_index("position")[["x_mm", "y_mm", "error_um"]]
        yield profile.to_string(float_format="%.4g")
    if pressures := {name: pressure for name, pressure in assessment.pressures.items() if pd.notna(pressure)}:
        yield f"The largest pad pressures in MPa: {', '.join(f'{name} {one:.3g}' for name, one in pressures.items())}."
    yield from assessment.sentences


def _least_by_position(title: str, forces: pd.DataFrame, solution: Solution) -> Iterator[str]:
    positions = pd.Index([state.position for state in solution.layout.model.states], name="state")
    yield f"{title} in N{'' if positions.is_unique else ', the least of a revolution'}:"
    yield forces.groupby(positions, sort=False).min().to_string(float_format="%.1f")
