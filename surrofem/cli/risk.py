"""The command that estimates a failure probability."""

from collections.abc import Iterator
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from surrofem.cli.options import Folder, Json, Solving, StudyName, assignments, solves
from surrofem.cli.printing import show
from surrofem.core.wording import percent
from surrofem.report.terminal import merged, wrapped

if TYPE_CHECKING:
    from surrofem.study.search.risk import Risk

_MOST_LINES = 6


@solves
def risk(
    study: StudyName,
    values: Annotated[list[str] | None, Argument(metavar="[NAME=VALUE]...", help="One for each factor.")] = None,
    budget: Annotated[int | None, Option(min=1, metavar="RUNS", help="The most solver runs.")] = None,
    output: Folder = None,
    *,
    solving: Solving,
    as_json: Json = False,
) -> None:
    """Estimate the chance that scatter about a point breaks subject_to."""
    from surrofem.study.study import load

    opened = load(study)
    point, folder = assignments(values or [], "factor"), output or opened.default_folder
    found = opened.risk(point, folder, budget=budget, **solving)
    show(found.summary(), wrapped(_lines(found)), as_json, found.reuse)


def _lines(found: "Risk") -> Iterator[str]:
    yield found.sentence
    yield from (f"- {note}" for note in merged(found.notes, found.point))
    causes = sorted(found.causes.items(), key=lambda cause: -cause[1])
    for lines in (
        [f"  {percent(round(share, 3) or share)} of failures: {cause}" for cause, share in causes],
        [
            f"  {name} drives {percent(one['share'])}, and averages {one['mean_when_failing']:.4g} in failures"
            for name, one in found.drivers.items()
        ],
    ):
        yield from lines[:_MOST_LINES]
        if rest := lines[_MOST_LINES:]:
            yield f"  and {len(rest):,} more with smaller shares, which --json has"
