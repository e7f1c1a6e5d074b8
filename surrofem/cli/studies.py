"""The commands that start, try and run a whole study."""

import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Exit, Option

from surrofem.cli.options import Folder, Force, Json, Solving, StudyName, assignments, solves
from surrofem.cli.printing import run_counts, show
from surrofem.core.errors import InputError
from surrofem.core.files import check_replaceable
from surrofem.report.terminal import listing, wrapped

if TYPE_CHECKING:
    from surrofem.report.findings import Findings
    from surrofem.study.study import Study


@solves
def run(
    study: StudyName,
    output: Folder = None,
    *,
    solving: Solving,
    as_json: Json = False,
    force: Force = False,
) -> None:
    """Do a whole study: plan, campaign, surrogate, optimum and report."""
    from surrofem.study.study import load

    opened = load(study)
    folder = output or opened.default_folder
    findings = opened.run(folder, force=force, **solving)
    _show_study(findings, folder, as_json)


@solves
def optimize(
    study: StudyName,
    budget: Annotated[int | None, Option(min=1, metavar="RUNS", help="The most solver runs, of every kind.")] = None,
    method: Annotated[
        str | None, Option(metavar="NAME", help="auto, ga, pso, gwo, boa, woa, de, grid or random. [default: auto]")
    ] = None,
    model: Annotated[Path | None, Option(metavar="FILE", help="Search this model; the solver confirms.")] = None,
    output: Folder = None,
    *,
    solving: Solving,
    as_json: Json = False,
    force: Force = False,
) -> None:
    """Find the best feasible point, in as few solver runs as need be."""
    from surrofem.study.study import load

    opened = load(study)
    opened.goal(budget=budget, method=method)  # a mistake leaves no folder behind
    folder = output or Path(f"{opened.name}-optimum")
    findings = opened.optimize(folder, model=model, budget=budget, method=method, force=force, **solving)
    _show_study(findings, folder, as_json)


def _show_study(findings: "Findings", folder: Path, as_json: bool) -> None:
    from surrofem.report.text.study import study_text
    from surrofem.study.summary import summarize

    summary = summarize(findings)
    campaign = [f"Campaign of {run_counts(summary['campaign'])}"] if "campaign" in summary else []
    text = wrapped([*study_text(findings), *campaign])
    show(summary, text, as_json, findings.reuse, f"Report: {folder / 'report.html'}")
    if summary.get("feasible") is False:
        raise Exit(1)


def cases(as_json: Json = False) -> None:
    """List the bundled cases."""
    from surrofem.study.cases import list_cases

    titles = list_cases()
    show(titles, f"{listing(titles)}\nRun one with 'surrofem run NAME', or copy it with 'surrofem init NAME'.", as_json)


def init(
    case: Annotated[str, Argument(metavar="CASE")],
    folder: Annotated[Path | None, Argument(metavar="[DIR]", help="[default: the case's name]")] = None,
    force: Force = False,
) -> None:
    """Copy a bundled case out as a commented starting point."""
    from surrofem.study.cases import copy_case

    path = copy_case(case, folder or Path(case), force)
    print(f"Wrote {path}. Edit it, then: surrofem run {path}")


def solve(
    study: StudyName,
    values: Annotated[list[str] | None, Argument(metavar="[NAME=VALUE]...", help="One for each factor.")] = None,
    layouts: Annotated[Path | None, Option(metavar="TABLE", help="Compare its labelled rows side by side.")] = None,
    estimate_error: Annotated[
        bool, Option("--estimate-error", help="Solve again with a finer mesh and with twice the steps.")
    ] = False,
    output: Folder = None,
    as_json: Json = False,
    force: Force = False,
) -> None:
    """Solve one fixture layout, compare several or, without values, draw the part and the set-up."""
    from surrofem.study.study import load

    given = assignments(values or [], "factor")
    if given and layouts:
        raise InputError("give either values or --layouts, and not both.")
    if layouts:
        opened = load(study)
        return _compare(opened, layouts, estimate_error, output or opened.default_folder, as_json, force)

    from surrofem.report.fixture.terminal import faces_text, layout_data, layout_text
    from surrofem.report.page.writing import write_sheets
    from surrofem.study.layout import SHEET, findings_of, write_setup, write_solution
    from surrofem.study.part import write_part

    files, faces = ([], []) if given else write_part(study, output, force)
    lines = faces_text(faces)
    try:
        opened = load(study)
        folder = output or opened.default_folder
        solution = opened.solve(given) if given or not opened.space else None
        if solution is None and estimate_error:
            raise InputError("--estimate-error needs a layout; give a value for every factor.")
        if solution is not None:
            check_replaceable(folder / SHEET, force)
        files += write_setup(opened, folder, force) if solution is None else write_solution(solution, folder, force)
    except InputError:
        if files:  # the faces help to mend the study
            print(*lines, f"Wrote {files[0]}", sep="\n", file=sys.stderr if as_json else sys.stdout)
        raise
    data: dict[str, object] = {"notes": opened.mesh_notes} | ({"faces": faces} if faces else {})
    if solution is not None:
        assessment = None if solution.reason else opened.assess(solution, estimate_error)
        if assessment is not None:
            files.append(folder / SHEET)
            write_sheets({"": findings_of(opened, solution, assessment)}, files[-1], force)
        data |= layout_data(solution, assessment)
        lines = [wrapped(layout_text(solution, assessment, opened.mesh_notes)), *lines]
    elif opened.mesh_notes:
        lines.append(wrapped(opened.mesh_notes))
    data["files"] = [str(path) for path in files]
    show(data, "\n".join(lines), as_json, files=f"Wrote {', '.join(map(str, files))}")
    if solution is not None and solution.reason:
        raise Exit(1)


def _compare(study: "Study", layouts: Path, estimate_error: bool, folder: Path, as_json: bool, force: bool) -> None:
    from surrofem.core.tables import write_table
    from surrofem.report.fixture.comparison import comparison_text
    from surrofem.report.fixture.terminal import layout_data
    from surrofem.report.page.writing import write_sheets
    from surrofem.study.comparing import comparison_table, solve_each
    from surrofem.study.layout import findings_of

    table, page = files = folder / "compared.csv", folder / "compared.html"
    for path in files:
        check_replaceable(path, force)
    compared = solve_each(study.file, study.fixture, layouts, estimate_error)
    findings = {label: findings_of(study, *one) for label, one in compared.items()}
    write_table(comparison_table(compared), table, force)
    write_sheets(findings, page, force)
    rows = [{"label": label} | layout_data(*one) for label, one in compared.items()]
    data = {"layouts": rows, "files": list(map(str, files)), "notes": study.mesh_notes}
    show(data, "\n".join([*comparison_text(findings), *study.mesh_notes]), as_json, files=f"Wrote {table}, {page}")
