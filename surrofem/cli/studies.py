"""The commands that start, try and run a whole study."""

from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Exit, Option

from surrofem.cli.options import Folder, Force, Fresh, Json, Scheduler, Seed, StudyName, Workers, assignments
from surrofem.cli.printing import run_counts, show
from surrofem.core.errors import InputError
from surrofem.report.terminal import listing


def run(
    study: StudyName,
    output: Folder = None,
    fresh: Fresh = False,
    workers: Workers = None,
    scheduler: Scheduler = None,
    seed: Seed = 0,
    as_json: Json = False,
    force: Force = False,
) -> None:
    """Do a whole study: plan, campaign, surrogate, optimum and report."""
    from surrofem.report.text.models import training_text, validation_text
    from surrofem.report.text.search import search_text
    from surrofem.report.text.study import further_text
    from surrofem.study.study import load
    from surrofem.study.summary import summarize

    opened = load(study)
    folder = output or opened.default_folder
    findings = opened.run(
        folder, fresh=fresh, workers=workers, scheduler=scheduler, seed=seed, force=force, progress=True
    )
    summary = summarize(findings)
    lines = [f"Campaign of {run_counts(summary['campaign'])}"] if "campaign" in summary else []
    if findings.trained is not None:
        lines.append(training_text(findings.trained))
    lines += [validation_text(test) for test in (findings.validation, findings.confirmation) if test is not None]
    if (optimum := findings.optimum) is not None:
        lines.append(search_text(findings))
    text = "\n".join([*lines, *further_text(findings), f"Report: {folder / 'report.html'}"])
    show(summary, text, as_json, findings.reuse)
    if optimum is not None and not optimum.feasible:
        raise Exit(1)


def optimize(
    study: StudyName,
    budget: Annotated[int | None, Option(min=1, metavar="RUNS", help="The most solver runs, of every kind.")] = None,
    method: Annotated[
        str | None, Option(metavar="NAME", help="auto, ga, pso, gwo, boa, woa, de, grid or random. [default: auto]")
    ] = None,
    model: Annotated[Path | None, Option(metavar="FILE", help="Search this model; the solver confirms.")] = None,
    output: Folder = None,
    fresh: Fresh = False,
    workers: Workers = None,
    scheduler: Scheduler = None,
    seed: Seed = 0,
    as_json: Json = False,
    force: Force = False,
) -> None:
    """Find the best feasible point, in as few solver runs as need be."""
    from surrofem.report.text.search import search_text
    from surrofem.report.text.study import further_text
    from surrofem.study.study import load
    from surrofem.study.summary import summarize

    opened = load(study)
    opened.goal(budget=budget, method=method)  # a mistake leaves no folder behind
    folder = output or Path(f"{opened.name}-optimum")
    solving: dict[str, Any] = {"fresh": fresh, "workers": workers, "scheduler": scheduler, "progress": True}
    findings = opened.optimize(folder, model=model, budget=budget, method=method, seed=seed, force=force, **solving)
    summary = summarize(findings)
    text = "\n".join([search_text(findings), *further_text(findings), f"Results: {folder}"])
    show(summary, text, as_json, findings.reuse)
    if not summary["feasible"]:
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
    estimate_error: Annotated[
        bool, Option("--estimate-error", help="Solve again with a finer mesh and with twice the steps.")
    ] = False,
    output: Folder = None,
    as_json: Json = False,
    force: Force = False,
) -> None:
    """Solve one fixture layout or, without values, draw the set-up."""
    from surrofem.report.fixture.terminal import layout_data, layout_text
    from surrofem.study.study import load

    opened, given = load(study), assignments(values or [], "factor")
    folder = output or opened.default_folder
    solution = opened.solve(given) if given or not opened.space else None

    if estimate_error and solution is None:
        raise InputError("--estimate-error needs a layout; give a value for every factor.")

    from surrofem.study.layout import write_setup, write_solution

    files = write_setup(opened, folder, force) if solution is None else write_solution(solution, folder, force)
    data: dict[str, object] = {"files": [str(path) for path in files], "notes": opened.mesh_notes}
    lines = list(opened.mesh_notes)
    if solution is not None:
        assessment = None if solution.reason else opened.assess(solution, estimate_error)
        data |= layout_data(solution, assessment)
        lines = [*layout_text(solution, assessment), *lines]
    show(data, "\n".join([*lines, f"Wrote {', '.join(map(str, files))}"]), as_json)
    if solution is not None and solution.reason:
        raise Exit(1)
