"""One call of `run` or `optimize`: its options, and the findings and files that it ends with."""

import json
import shlex
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from surrofem.core.factors import Space
from surrofem.core.files import output
from surrofem.core.tables import write_table
from surrofem.optimize.spec import OptimizeSpec
from surrofem.report.findings import Findings
from surrofem.study.file.study_file import StudyFile
from surrofem.study.runs.outdated import REPORTS, SEARCH_OUTPUTS
from surrofem.study.summary import summarize


@dataclass(frozen=True)
class Job:
    """`reference` is the study as its user named it. `in_full` gives further findings on a simulator's point."""

    file: StudyFile
    reference: str
    seed: int
    force: bool
    in_full: Callable[[Mapping[str, Any], Any], dict[str, Any]]
    workers: int | None = None
    progress: bool = False

    def begin(self, words: list[str], space: Space, units: Mapping[str, str], **known: Any) -> Findings:
        """Findings with a title and the command that repeats them, of which `words` are the verb and its options."""
        command = shlex.join(["surrofem", words[0], self.reference, *words[1:], "--seed", str(self.seed)])
        return Findings(self.file.title or self.file.name, space, units, command, **known)

    @property
    def tables(self) -> list[Path]:
        """The files that `[data]` reads, which may be outputs of an earlier command."""
        data = self.file.data
        return [self.file.path.parent / name for name in (data.table, data.confirmation) if name] if data else []


def together(findings: Findings, *stages: Any, **more: Any) -> Findings:
    """`findings` with the results of stages, whose fields are named as its own. Their notes follow one another."""
    results = [vars(stage) for stage in (findings, *stages) if stage is not None]
    fields = {name: value for result in (*results, more) for name, value in result.items() if name != "simulator"}
    fields["notes"] = tuple(note for result in results for note in result["notes"])
    return Findings(**fields)


def report_files(goal: OptimizeSpec | None) -> tuple[str, ...]:
    """The names of the files that `publish` may write."""
    return (*REPORTS, *SEARCH_OUTPUTS) if goal else REPORTS


def publish(findings: Findings, folder: Path, force: bool) -> Findings:
    """Write `summary.json`, the search's tables and figures, and the report."""
    from surrofem.report.page.writing import write_report
    from surrofem.report.search_figures import search_figures
    from surrofem.report.style import save_figure

    with output(folder / "summary.json", force) as scratch:
        scratch.write_text(json.dumps(summarize(findings), indent=2) + "\n", encoding="utf-8")
    compared = None if findings.comparison is None else findings.comparison.summary
    tables = {"best.csv": findings.alternatives, "front.csv": findings.front, "comparison.csv": compared}
    figures = search_figures(findings)
    for path in (folder / name for name in SEARCH_OUTPUTS):
        if (table := tables.get(path.name)) is not None and len(table):
            write_table(table, path, force)
        elif path.suffix == ".png" and path.stem in figures:
            save_figure(figures[path.stem], path, force)
    write_report(findings, folder / "report.html", force)
    return findings
