"""Named layouts of one fixture, side by side."""

from collections.abc import Mapping
from typing import Any

import pandas as pd

from surrofem.core.errors import InputError, blame
from surrofem.core.tables import given_table
from surrofem.fem.answers.assessment import Assessment
from surrofem.fem.simulator import FixtureSimulator
from surrofem.fem.solution import Solution
from surrofem.study.file.study_file import StudyFile
from surrofem.study.runs.labels import labels_of

MOST_LAYOUTS = 12
Compared = dict[str, tuple[Solution, Assessment | None]]


def solve_each(file: StudyFile, fixture: FixtureSimulator, layouts: Any, estimate_error: bool) -> Compared:
    """By label, each layout's solution and, if it is valid, its assessment."""
    if isinstance(layouts, Mapping) and all(isinstance(one, Mapping) for one in layouts.values()):
        source, labels, points = "the layouts", list(map(str, layouts)), list(layouts.values())
    else:
        table, source = given_table(layouts, "the table")
        points = file.space.select(table, source).to_dict("records")
        column = labels_of(table, layouts, [*file.space, *fixture.responses])
        if column is None:
            own = isinstance(layouts, pd.DataFrame) and not pd.api.types.is_numeric_dtype(layouts.index)
            column = layouts.index if own else pd.Series([""] * len(table))
        labels = [str(label) or f"layout {row}" for row, label in enumerate(column, 1)]
    if not 1 <= len(labels) <= MOST_LAYOUTS:
        raise InputError(f"{source}: give 1 to {MOST_LAYOUTS} layouts, not {len(labels):,}; `simulate` takes more.")
    if twice := [label for label in labels if labels.count(label) > 1]:
        raise InputError(f"{source}: two layouts have the label '{twice[0]}'; give each its own.")
    compared: Compared = {}
    for label, point in zip(labels, points, strict=True):
        try:
            solution = fixture.solve(file.point(point))
        except InputError as error:
            raise InputError(f"{source}, layout '{label}': {error}") from None
        with blame(file.path):
            compared[label] = (
                solution,
                None if solution.reason else fixture.assess(solution, estimate_error, file.space),
            )
    return compared


def comparison_table(compared: Compared) -> pd.DataFrame:
    """A row for each layout. Its window of clamp force is in multiples of the set forces."""
    rows = []
    for label, (solution, answers) in compared.items():
        row = {"label": label, **solution.layout.values, **solution.responses, "holds": solution.holds}
        if answers is not None:
            row["von_mises_MPa"] = answers.stress.largest
            if answers.within_tolerance is not None:
                row["within_tolerance"] = answers.within_tolerance and solution.holds
            if (window := answers.window) is not None:
                row |= {"clamp_scale_low": window.low, "clamp_scale_high": window.high if window.above else None}
        rows.append(row)
    return pd.DataFrame(rows).assign(verdict=[solution.verdict for solution, _ in compared.values()])
