"""`validate`: a model against whatever its user names, a study or a table."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import pandas as pd

from surrofem.core.errors import InputError
from surrofem.study.cases import STUDY_FILE
from surrofem.study.models.validating import against_table
from surrofem.study.runs.outdated import RESULTS
from surrofem.study.study import Study, load
from surrofem.surrogate.validation import Validation


def validate(
    model: Any,
    against: Study | pd.DataFrame | str | Path,
    response: str | Sequence[str] | None = None,
    factors: Sequence[str] | None = None,
    *,
    sheet: str | None = None,
    **options: Any,
) -> Validation:
    """Score a model against a table of runs, or against fresh runs of a study with the `options` of `Study.validate`.

    The model is a surrogate, a function, an object with `predict` or a table of predictions; or the name of a file
    with one, as in "model.sfm", "model.py:predict" or "predictions.csv".
    """
    responses = [response] if isinstance(response, str) else list(response or ())
    if isinstance(against, str | Path) and not (Path(against) / STUDY_FILE).is_file():
        against = results if (results := Path(against) / RESULTS).is_file() else against  # a campaign's folder
    if isinstance(against, str | Path) and _names_a_study(against):
        against = load(against)
    if isinstance(against, Study):
        if factors or sheet:
            raise InputError("a study has its own factors and no sheets; leave those out.")
        return against.validate(model, responses, **options)
    for name, value in options.items():
        if value is not None and name not in ("seed", "progress"):
            raise InputError(f"{name} applies to a study's solver, and a table has its runs already.")
    return against_table(model, against, responses, factors, sheet)


def _names_a_study(name: str | Path) -> bool:
    path = Path(name)
    return path.suffix.lower() == ".toml" or path.is_dir() or not (path.suffix or path.is_file())
