"""The command that estimates a failure probability."""

from typing import Annotated

from typer import Argument, Option

from surrofem.cli.options import Folder, Fresh, Json, Scheduler, Seed, StudyName, Workers, assignments
from surrofem.cli.printing import show


def risk(
    study: StudyName,
    values: Annotated[list[str] | None, Argument(metavar="[NAME=VALUE]...", help="One for each factor.")] = None,
    budget: Annotated[int | None, Option(min=1, metavar="RUNS", help="The most solver runs.")] = None,
    output: Folder = None,
    fresh: Fresh = False,
    workers: Workers = None,
    scheduler: Scheduler = None,
    seed: Seed = 0,
    as_json: Json = False,
) -> None:
    """Estimate the chance that scatter about a point breaks subject_to."""
    from surrofem.study.search.risk import risk_text
    from surrofem.study.study import load

    opened = load(study)
    point, folder = assignments(values or [], "factor"), output or opened.default_folder
    found = opened.risk(
        point, folder, budget=budget, fresh=fresh, workers=workers, scheduler=scheduler, seed=seed, progress=True
    )
    show(found.summary(), risk_text(found), as_json, found.reuse)
