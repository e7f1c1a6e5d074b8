"""The set-up sheet: what the shop needs of one layout, on one page."""

from collections.abc import Iterator

import numpy as np

from surrofem.fem.answers.assessment import Assessment
from surrofem.fem.solution import Layout, Solution
from surrofem.report.blocks import Block, Cell, Content, embed_figure, table
from surrofem.report.drawing.symbols import seats_of
from surrofem.report.findings import Findings
from surrofem.report.fixture_figures import cut_loads, layout_figure, peak_loads
from surrofem.report.margins import fault, margins
from surrofem.report.page.fixture_sections import solved
from surrofem.report.text.answer import succeeded
from surrofem.report.text.fixture import LEFT_OUT, least_of, model_of, numerical_errors
from surrofem.report.words import TORQUE, number, percent, quantity, response_heading, shortened, without_round_off

MOST_CONTACTS, MOST_CUTS = 30, 6
_ROOMY = 14  # rows in all; more are set in smaller type
_LONGEST_NAME, _LONGEST_LINE = 16, 360


def setup_sheet(findings: Findings) -> Content:
    if (solution := solved(findings)) is None:
        return None
    layout, spec = solution.layout, solution.layout.spec
    if not solution.holds:
        lead = f"Do not use: {fault(solution)}."
    elif not succeeded(findings):
        lead = "It holds, but misses a requirement of the study."
    elif findings.assessment is not None and findings.assessment.within_tolerance is False:
        lead = "It holds, but misses the tolerance."
    else:
        lead = ""
    limits = [f"Plane stress only: no {LEFT_OUT}.", model_of(layout), *(p.text for p in numerical_errors(findings))]
    return {
        "heading": "Set-up sheet",
        "title": shortened(findings.title, 80),
        "part": _part(layout),
        "tone": "doubt" if lead else "good",
        "lead": shortened(lead or "The layout holds.", 100),
        "verdict": shortened(" ".join(map(least_of, margins(solution))), _LONGEST_LINE),
        "picture": embed_figure(layout_figure(layout)),
        "blocks": [_contacts(solution, findings.assessment), *_cuts(layout)],
        "results": list(_results(solution, findings.assessment)),
        "limits": [shortened(limit, _LONGEST_LINE) for limit in limits],
        "crowded": len(spec.contacts) + len(spec.cuts) > _ROOMY,
    }


def _part(layout: Layout) -> str:
    part, (width, height) = layout.spec.part, np.ptp(layout.model.mesh.nodes, axis=0)
    sizes = " \N{MULTIPLICATION SIGN} ".join(map(number, (width, height, float(part.thickness(layout.values)))))
    modulus = quantity(float(part.youngs_modulus(layout.values)), "MPa")
    return f"Part {sizes} mm, Young's modulus {modulus}, Poisson's ratio {number(layout.model.geometry.poisson_ratio)}"


def _contacts(solution: Solution, assessment: Assessment | None) -> Block:
    seats, normal, slip = seats_of(solution.layout), solution.normal, solution.slip.min()
    normal = without_round_off(normal, normal.abs().max(axis=None))
    pressures = assessment.pressures if assessment else {}
    rows = []
    for seat in seats[:MOST_CONTACTS]:
        centre = without_round_off(seat.place(seat.at), solution.layout.model.mesh.extent)
        forces = " to ".join(dict.fromkeys(number(force) for force in normal[seat.name].agg(["min", "max"])))
        rows.append(
            [
                shortened(seat.name, _LONGEST_NAME),
                seat.kind,
                *(Cell(number(place, 5), "strong") for place in centre),
                number(seat.width or "point"),
                Cell(number(seat.force), "strong"),
                forces,
                number(seat.friction),
                number(slip.get(seat.name)),
                number(pressures.get(seat.name), 3),
            ]
        )
    headings = ["Contact", "Kind", "x (mm)", "y (mm)", "Pad (mm)", "Set to (N)", "Normal force (N)"]
    caption = "Positions are the pads' centres."
    if len(seats) > MOST_CONTACTS:
        caption += f" Only {MOST_CONTACTS} of the {len(seats)} contacts fit this page; the report lists all positions."
    return table([*headings, "Friction", "Slip margin (N)", "Pressure (MPa)"], rows, caption)


def _cuts(layout: Layout) -> Iterator[Block]:
    cuts, rows = layout.model.geometry.cuts, []
    for index, (cut, loads) in enumerate(zip(cuts[:MOST_CUTS], cut_loads(layout), strict=False), 1):
        force, torque = peak_loads(loads)
        start, end = (_pair(cut.front_at(step)[0]) for step in (0, cut.steps))
        rows.append([str(index), start, end, _pair(force), number(torque or None)])
    if rows:
        headings = ["Cut", "Finished surface from (mm)", "To (mm)", "Peak force (N)", f"Peak torque ({TORQUE})"]
        yield table(
            headings, rows, f"Only {MOST_CUTS} of the {len(cuts)} cuts fit this page." * (len(cuts) > MOST_CUTS)
        )


def _results(solution: Solution, assessment: Assessment | None) -> Iterator[tuple[str, str]]:
    spec = solution.layout.spec
    for name, unit in spec.responses.items():
        if name not in spec.margins and (spec.cuts or name != "surface_error_um"):
            value = solution.responses[name]
            yield response_heading(name), quantity(value, unit) if unit else percent(value)
    if spec.tolerance_um:
        yield "Tolerance", f"\N{PLUS-MINUS SIGN}{quantity(spec.tolerance_um, 'um')}"
    if assessment is not None:
        length = assessment.stress.length_mm
        averaged = f", mean over {quantity(length, 'mm', 3)}" if length else ""
        yield f"Von Mises stress{averaged}", quantity(assessment.stress.largest, "MPa")
        if (least := assessment.clamping) is not None:
            needed = (
                "none suffices" if least.scale is None else f"{number(least.scale, 3)} \N{MULTIPLICATION SIGN} as set"
            )
            yield f"Least clamping, safety factor {least.safety_factor:g}", needed


def _pair(values: np.ndarray) -> str:
    x, y = without_round_off(values, np.abs(values).max())
    return f"({number(x)}, {number(y)})"
