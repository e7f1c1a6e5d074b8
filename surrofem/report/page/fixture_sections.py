"""The sections about one solved layout: its deformation, forces, finished surface, stress and clamping."""

from collections.abc import Iterator

import numpy as np

from surrofem.fem.solution import Solution
from surrofem.report.assessment_figures import profile_figure, stress_figure
from surrofem.report.blocks import Block, Cell, Content, embed, fold, picture, section, table
from surrofem.report.drawing.symbols import seats_of
from surrofem.report.findings import Findings
from surrofem.report.margins import Margin, fault, margins, positions
from surrofem.report.page.stepper import steps
from surrofem.report.solution_figures import reactions_figure
from surrofem.report.text.fixture import chances
from surrofem.report.words import number, typeset, with_unit, without_round_off

_CONTACTS_ABREAST = 6  # a table wider than the paper makes the browser shrink every page
_MEANINGS = {
    "reaction": "A reaction is the force with which a locator presses on the part. A locator cannot pull, so below "
    "zero the part would lift off.",
    "screw clamp force": "A screw clamp is tightened to its force, which then changes as the part moves.",
    "slip margin": "A slip margin is friction times the normal force, less the shear; below zero the part would slip.",
}


def solved(findings: Findings) -> Solution | None:
    """The findings' layout, if it is valid."""
    return None if findings.solution is None or findings.solution.reason else findings.solution


def deformation(findings: Findings) -> Content:
    if (solution := solved(findings)) is None:
        return None
    stepped, places = steps(solution), positions(solution)
    least = [(margin, margin.least) for margin in margins(solution)]
    frames = [
        {
            "name": places[state].capitalize(),
            "largest": largest,
            "margins": [(margin, forces.loc[places[state]]) for margin, forces in least],
            "picture": embed(png, "png"),
        }
        for state, largest, png in stepped.frames
    ]
    return stepped._asdict() | {
        "heading": "Through the cut",
        "frames": frames,
        "overlay": embed(stepped.overlay),
        "positions": places.nunique(),
        "turning": not places.is_unique,
        "fault": fault(solution),
    }


def reactions(findings: Findings) -> Content:
    if (solution := solved(findings)) is None:
        return None
    kinds, turning = margins(solution), not positions(solution).is_unique
    bands = " A line is the least of the cutter's angles, and its band reaches to the most." * turning
    caption = " ".join(_MEANINGS[margin.noun] for margin in kinds) + f"{bands} A ring marks the least."
    figure = picture(reactions_figure(solution), "The forces at the contacts through the cut", caption)
    heading = "Reactions" if len(kinds) == 1 else "Reactions and margins"
    return section(heading, [figure, *(_margin_table(margin, turning) for margin in kinds)])


def _margin_table(margin: Margin, turning: bool) -> Block | str:
    least, tables = margin.least, []
    for first in range(0, least.shape[1], _CONTACTS_ABREAST):
        some = least.iloc[:, first : first + _CONTACTS_ABREAST]
        rows = (
            [place, *(Cell(number(force), tag=margin.failure * bool(force < 0)) for force in forces)]
            for place, *forces in some.itertuples(name=None)
        )
        headings = ["Position", *(f"{name} (N)" for name in some)]
        tables.append(table(headings, rows, "The least of the cutter's angles." * turning))
    return fold(f"{margin.noun.capitalize()}s at each position, as a table", tables)


def finish(findings: Findings) -> Content:
    solution, assessment = solved(findings), findings.assessment
    if solution is None or assessment is None or assessment.profile.empty:
        return None
    profile = assessment.profile
    places = without_round_off(profile[["x_mm", "y_mm"]].to_numpy(), solution.layout.model.mesh.extent)
    errors = without_round_off(profile["error_um"], solution.responses["max_deformation_um"])
    rows = (
        [name, number(x, 5), number(y, 5), number(error)]
        for name, (x, y), error in zip(profile["position"], places, errors, strict=True)
    )
    caption = "Where the part gives way to the cutter, material is left; where it is drawn in, too much is taken."
    blocks: list[Block | str] = [
        _unphysical(solution),
        typeset(assessment.surface_sentence),
        picture(profile_figure(assessment), "The error of the finished surface along each cut", caption),
        fold(
            "The profile, as a table", [table(["Position", "x (mm)", "y (mm)", with_unit("Material left", "um")], rows)]
        ),
    ]
    return section("The finished surface", blocks)


def stress(findings: Findings) -> Content:
    solution, assessment = solved(findings), findings.assessment
    if solution is None or assessment is None:
        return None
    caption = (
        "The colours are the stress at each point; the white dot marks the largest average. Stress at a sharp inside "
        "corner or a pad's edge depends on the mesh, so judge by the average."
    )
    if np.isfinite(list(assessment.pressures.values())).any():
        caption += " Beside each pad is its largest pressure in any state."
    figure = picture(stress_figure(solution, assessment), "The part, coloured by von Mises stress", caption)
    return section("Stress and pressure", [_unphysical(solution), typeset(assessment.stress.sentence), figure])


def clamping(findings: Findings) -> Content:
    if (solution := solved(findings)) is None:
        return None
    return section("Clamping", [*_least_clamping(findings, solution), chances(solution)])


def _least_clamping(findings: Findings, solution: Solution) -> Iterator[Block | str]:
    if findings.assessment is None or (least := findings.assessment.clamping) is None:
        return
    yield typeset(least.sentence)
    if (forces := least.forces) is not None:
        clamps = [seat for seat in seats_of(solution.layout) if seat.force is not None]
        rows = ([seat.name, number(seat.force), number(forces[seat.name])] for seat in clamps)
        caption = "The least forces have the least sum, so one may be larger than it is now. They hold only as a set."
        yield table(["Clamp", "Force now (N)", "Least force (N)"], rows, caption)


def _unphysical(solution: Solution) -> str:
    return "" if solution.holds else f"This is not physical: {fault(solution)}."
