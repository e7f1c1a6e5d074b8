"""The command that fits a solver's factors to measurements."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Exit, Option

from surrofem.cli.options import Force, Json, Solving, StudyName, assignments, solves
from surrofem.cli.printing import show


@solves
def calibrate(
    study: StudyName,
    table: Annotated[Path, Argument(metavar="TABLE", help="Measured curves or values, headed as the solver's.")],
    values: Annotated[list[str] | None, Argument(metavar="[NAME=VALUE]...", help="Factors to hold fixed.")] = None,
    budget: Annotated[int | None, Option(min=1, metavar="RUNS", help="The most solver runs.")] = None,
    output: Annotated[Path | None, Option("-o", "--output", metavar="DIR", help="[default: NAME-calibration]")] = None,
    *,
    solving: Solving,
    as_json: Json = False,
    force: Force = False,
) -> None:
    """Find the factors at which the solver matches measurements."""
    from surrofem.study.study import load

    opened, fixed = load(study), assignments(values or [], "factor")
    folder = output or Path(f"{opened.name}-calibration")
    found = opened.calibrate(table, fixed, folder, budget=budget, force=force, **solving)
    show(found.summary(), str(found), as_json, found.reuse, f"Results: {folder}")
    if not found.settled:
        raise Exit(1)
