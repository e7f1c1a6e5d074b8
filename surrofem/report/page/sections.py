"""The sections of a report. Each returns the values for its template, or None where it does not apply."""

from collections.abc import Callable

from surrofem.report.blocks import Content
from surrofem.report.findings import Findings
from surrofem.report.fixture import sections as fixture_sections
from surrofem.report.fixture.setup_sheet import setup_sheet
from surrofem.report.page import effect_sections, model_sections, search_sections, source_sections
from surrofem.report.page.campaign_section import campaign

SECTIONS: dict[str, Callable[[Findings], Content]] = {
    "best": search_sections.best,
    "deformation": fixture_sections.deformation,
    "reactions": fixture_sections.reactions,
    "finish": fixture_sections.finish,
    "stress": fixture_sections.stress,
    "clamping": fixture_sections.clamping,
    "setup": setup_sheet,
    "paper": source_sections.paper,
    "plan": source_sections.plan,
    "campaign": campaign,
    "analyses": effect_sections.analyses,
    "learning": model_sections.learning,
    "surrogate": model_sections.surrogate,
    "confirmation": model_sections.confirmation,
    "trials": model_sections.trials,
    "explanations": effect_sections.explanations,
    "surfaces": effect_sections.surfaces,
    "search": search_sections.search,
    "searches": search_sections.searches,
    "alternatives": search_sections.alternatives,
    "equations": model_sections.equations,
    "reproduce": source_sections.reproduce,
}
"""In the page's order. A section has the template of its name, or else `blocks.html`."""
