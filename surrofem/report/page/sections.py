"""The sections of a report. Each gives the values for its template, or None where it does not apply."""

from collections.abc import Callable

import pandas as pd

from surrofem.report.blocks import MOST_PICTURES, Content, embed_figure
from surrofem.report.drawing.symbols import seats_of
from surrofem.report.findings import Findings
from surrofem.report.fixture_figures import layout_figure
from surrofem.report.model_figures import validation_figure
from surrofem.report.page import effect_sections, fixture_sections, model_sections, search_sections, source_sections
from surrofem.report.page.setup_sheet import setup_sheet
from surrofem.report.text.answer import best_values, succeeded
from surrofem.report.text.models import printable_scores, remarks

_MOST_REASONS = 8
_OUTCOMES = {"invalid": "Invalid", "failed": "Failed", "timeout": "Timed out"}


def _layout(findings: Findings) -> Content:
    if not (values := best_values(findings)):
        return None
    solution = findings.solution
    heading = "The best setting" if solution is None else "The best layout"
    return {
        "heading": "The layout" if findings.optimum is None else heading if succeeded(findings) else "The nearest miss",
        "factors": [(name, factor, values[name]) for name, factor in findings.space.items() if name in values],
        "picture": solution and embed_figure(layout_figure(solution.layout)),
        "blocks": list(search_sections.expected(findings)),
        "seats": solution and [(seat, seat.place(seat.at).round(9)) for seat in seats_of(solution.layout)],
    }


def _campaign(findings: Findings) -> Content:
    if (table := findings.results) is None or table.empty:
        return None
    statuses = table["status"].value_counts(dropna=False).to_dict() if "status" in table else {"ok": len(table)}
    ok = statuses.pop("ok", 0)
    shares = [("good", "Solved", ok)]
    holding = int(table["holds"].eq(True).sum()) if "holds" in table else None
    if holding is not None:
        shares = [("good", "Hold", holding), *_failures(table, ok - holding)]
    if holding is not None or statuses:
        statuses = {"invalid": 0} | statuses
    shares += [("void" if name == "invalid" else "bad", _OUTCOMES.get(name, name), n) for name, n in statuses.items()]
    reasons = table["reason"].value_counts().drop("", errors="ignore").to_dict() if "reason" in table else {}
    return {
        "heading": "The campaign",
        "runs": len(table),
        "solved": ok,
        "holding": holding,
        "shares": shares,
        "reasons": list(reasons.items())[:_MOST_REASONS],
        "other_reasons": sum(list(reasons.values())[_MOST_REASONS:]),
    }


def _failures(table: pd.DataFrame, failing: int) -> list[tuple[str, str, int]]:
    """The solved runs that do not hold. One that lets go of a contact is counted as that, whether or not it slips."""
    if "slip_margin_N" not in table:
        return [("doubt", "Lift off", failing)]
    lifting = int((table.filter(["min_reaction_N", "min_clamp_force_N"]) < 0).any(axis=1).sum())
    return [("doubt", "Lift off", lifting), ("slip", "Slip", failing - lifting)]


def _surrogate(findings: Findings) -> Content:
    if (validation := findings.validation) is None:
        return None
    names = validation.scores.index[:MOST_PICTURES]
    return {
        "heading": "The surrogate",
        "runs": len(validation.points),
        "has_holds": "holds" in validation.points,
        "remarks": list(remarks(validation, timed=False)),
        "scores": printable_scores(validation).to_dict("index"),
        "pictures": {name: embed_figure(validation_figure(validation, findings.units, [name])) for name in names},
    }


def _reproduce(findings: Findings) -> Content:
    values = best_values(findings)
    return {"heading": "Reproduce it", "exact": [f"{name}={values[name]}" for name in findings.space if name in values]}


SECTIONS: dict[str, Callable[[Findings], Content]] = {
    "layout": _layout,
    "deformation": fixture_sections.deformation,
    "reactions": fixture_sections.reactions,
    "finish": fixture_sections.finish,
    "stress": fixture_sections.stress,
    "clamping": fixture_sections.clamping,
    "setup": setup_sheet,
    "paper": source_sections.paper,
    "plan": source_sections.plan,
    "campaign": _campaign,
    "analyses": effect_sections.analyses,
    "learning": model_sections.learning,
    "surrogate": _surrogate,
    "confirmation": model_sections.confirmation,
    "trials": model_sections.trials,
    "explanations": effect_sections.explanations,
    "surfaces": effect_sections.surfaces,
    "search": search_sections.search,
    "searches": search_sections.searches,
    "alternatives": search_sections.alternatives,
    "equations": model_sections.equations,
    "reproduce": _reproduce,
}
"""In the page's order. A section has the template of its name, or else `blocks.html`."""
