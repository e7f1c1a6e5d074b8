"""Arguments and options that several commands share."""

import functools
import inspect
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any, TypedDict

from typer import Argument, Option

from surrofem.core.errors import InputError

StudyName = Annotated[str, Argument(metavar="STUDY", help="A study file, or the name of a bundled case.")]
Folder = Annotated[
    Path | None, Option("-o", "--output", metavar="DIR", help="[default: NAME-results; to optimize, NAME-optimum]")
]
Workers = Annotated[int | None, Option(min=1, max=1024, metavar="N", help="[default: one for each core]")]
Scheduler = Annotated[str | None, Option(metavar="ADDRESS", help="Run on this Dask scheduler's workers.")]
Runs = Annotated[int | None, Option(min=1, metavar="N", help="Instead of the number in the study file.")]
Seed = Annotated[int, Option(min=0, metavar="N", help="The same seed gives the same answer.")]
Factors = Annotated[list[str] | None, Option(metavar="X", help="Repeat it. [default: found in the table]")]
BlockColumn = Annotated[str | None, Option(metavar="COLUMN", help="The day, batch or machine of each run.")]
SheetName = Annotated[str | None, Option(metavar="NAME", help="The sheet of an xlsx file.")]
Json = Annotated[bool, Option("--json", help="Print one JSON object instead of text.")]
Fresh = Annotated[bool, Option("--fresh", help="Reuse no stored run: solve everything again.")]
Force = Annotated[bool, Option("--force", help="Replace files that were edited, or that surrofem did not write.")]


class Solving(TypedDict):
    """The keywords that every solving method of a `Study` takes."""

    fresh: bool
    workers: int | None
    scheduler: str | None
    seed: int
    progress: bool


def solves(command: Callable[..., None]) -> Callable[..., None]:
    """Gives a command these options in place of its keyword `solving`, in which it gets their values."""

    def options(*, fresh: Fresh = False, workers: Workers = None, scheduler: Scheduler = None, seed: Seed = 0) -> None:
        """Typer reads this signature."""

    shared = inspect.signature(options).parameters

    @functools.wraps(command)
    def run(**given: Any) -> None:
        solving = {name: given.pop(name) for name in shared}
        command(**given, solving=solving | {"progress": True})

    own = inspect.signature(command).parameters.values()
    parameters = [one for each in own for one in (shared.values() if each.name == "solving" else [each])]
    vars(run)["__signature__"] = inspect.Signature(parameters)
    run.__annotations__ = {one.name: one.annotation for one in parameters}
    return run


def assignments(words: list[str], kind: str) -> dict[str, str]:
    given: dict[str, str] = {}
    for word in words:
        name, _, value = word.partition("=") if "{" in word else word.rpartition("=")
        if not name or name in given:
            raise InputError(f"'{word}': give each {kind} once, as NAME=VALUE without spaces.")
        given[name] = value
    return given
