"""The report: one HTML page that needs no other file and no network."""

import base64
import hashlib
from importlib import resources
from importlib.metadata import version
from pathlib import Path

import jinja2

from surrofem.core.files import check_replaceable, output
from surrofem.core.wording import count
from surrofem.report import words
from surrofem.report.findings import Findings
from surrofem.report.page.sections import SECTIONS
from surrofem.report.text import answer


def write_report(findings: Findings, path: Path | str, force: bool = False) -> None:
    """Write the page: the answer, how far to trust it, then each section that applies."""
    path = Path(path)
    check_replaceable(path, force)
    script = resources.files("surrofem.report.page").joinpath("templates/page.js").read_text(encoding="utf-8")
    page = _template().render(
        findings=findings,
        headline=answer.headline(findings),
        best=findings.best,
        trust=answer.trust(findings),
        sections={name: content for name, section in SECTIONS.items() if (content := section(findings))},
        script=script,
        script_hash=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),  # no other script may run
        version=version("surrofem"),
    )
    with output(path, force) as scratch:
        scratch.write_text(page, encoding="utf-8")


def _template() -> jinja2.Template:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("surrofem.report.page"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    filters = (
        words.number,
        words.quantity,
        words.percent,
        count,
        words.symbol,
        words.response_heading,
        words.shortened,
    )
    environment.filters.update({function.__name__: function for function in filters})
    return environment.get_template("page.html")
