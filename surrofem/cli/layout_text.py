"""One solved layout, for the terminal and for JSON."""

from collections.abc import Iterator
from typing import Any

import pandas as pd

from surrofem.cli.printing import listing
from surrofem.core.wording import number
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
    for margin in solution.margins:
        over = "" if margin.positions.is_unique else ", the least as the cutter turns"
        yield f"{margin.noun.capitalize()}s in N{over}:"
        yield margin.least.to_string(float_format="%.1f")
    if not assessment.profile.empty:
        yield "The finished surface (a positive error leaves too much material):"
        profile = assessment.profile.set_index("position").rename_axis(None)[["x_mm", "y_mm", "error_um"]]
        yield profile.to_string(float_format="%.4g")
    if pressures := {name: pressure for name, pressure in assessment.pressures.items() if pd.notna(pressure)}:
        listed = ", ".join(f"{name} {number(pressure, 3)}" for name, pressure in pressures.items())
        yield f"The largest pad pressures in MPa: {listed}."
    yield from assessment.sentences
