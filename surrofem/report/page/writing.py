"""The report: one HTML page that needs no other file and no network."""

import base64
import hashlib
from collections.abc import Callable, Mapping
from importlib import resources
from importlib.metadata import version
from pathlib import Path

import jinja2

from surrofem.core.files import check_replaceable, output
from surrofem.core.wording import count
from surrofem.report import words
from surrofem.report.blocks import Content
from surrofem.report.findings import Findings
from surrofem.report.fixture import sections as fixture_sections
from surrofem.report.fixture.comparison import comparison
from surrofem.report.fixture.setup_sheet import setup_sheet
from surrofem.report.fixture.viewer import viewer
from surrofem.report.page import effect_sections, field_section, model_sections, search_sections, source_sections
from surrofem.report.page.campaign_section import campaign
from surrofem.report.text import answer

SECTIONS: dict[str, Callable[[Findings], Content]] = {
    "best": search_sections.best,
    "viewer": viewer,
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
    "fields": field_section.fields,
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
"""In the page's order. Each gives None, or the values for the template of its name or else for `blocks.html`."""


def write_report(findings: Findings, path: Path | str, force: bool = False) -> None:
    """Write the page: the answer, how far to trust it, then each section that applies."""
    check_replaceable(Path(path), force)
    _write(
        "page.html",
        Path(path),
        force,
        title=findings.title,
        findings=findings,
        headline=answer.headline(findings),
        best={name: value for name, value in findings.best.items() if name not in findings.asides},
        trust=answer.trust(findings),
        sections={name: content for name, section in SECTIONS.items() if (content := section(findings))},
    )


def write_sheets(layouts: Mapping[str, Findings], path: Path, force: bool = False) -> None:
    """Write the set-up sheet of each layout, by its label: after their comparison, or one with its solid to turn."""
    first = next(iter(layouts.values()))
    sections = [
        ("setup", f"Set-up sheet{': ' * bool(label)}{label}", setup_sheet(one)) for label, one in layouts.items()
    ]
    if any(layouts):
        sections.insert(0, ("blocks", f"{first.title}: layouts side by side", comparison(layouts)))
    elif solid := viewer(first):
        sections.append(("viewer", solid["heading"], solid))
    _write("sheets.html", path, force, title=first.title, sections=[one for one in sections if one[2]])


def _write(template: str, path: Path, force: bool, **values: object) -> None:
    script = resources.files("surrofem.report.page").joinpath("templates/page.js").read_text(encoding="utf-8")
    page = _template(template).render(
        **values,
        script=script,
        script_hash=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),  # no other script may run
        version=version("surrofem"),
    )
    with output(path, force) as scratch:
        scratch.write_text(page, encoding="utf-8")


def _template(template: str) -> jinja2.Template:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("surrofem.report.page"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    for name in ("number", "quantity", "percent", "symbol", "response_heading", "shortened"):
        environment.filters[name] = getattr(words, name)
    environment.filters["count"] = count
    return environment.get_template(template)
