"""From a table of runs to its analysis and plots."""

from collections.abc import Sequence
from pathlib import Path

import pandas as pd

from surrofem.core.dataset import load_dataset
from surrofem.core.errors import InputError, blame
from surrofem.surrogate.analysis.regression import Means
from surrofem.surrogate.analysis.result import Analysis

PLOTS = ("main-effects", "interactions", "pareto", "residuals", "contour")


def analyze(
    table: pd.DataFrame | str | Path,
    response: str,
    factors: Sequence[str] | None = None,
    model: str | Sequence[str] | None = None,
    *,
    block: str | None = None,
    sheet: str | None = None,
    error_sd: float | None = None,
    observations: int | None = None,
) -> Analysis:
    """Effects, ANOVA and diagnostics of one response.

    `model` is "linear", "interactions", "quadratic", "cubic" or a list of terms; by default, the richest up to
    quadratic that the runs support. For a table of means, give the `observations` behind each row and their `error_sd`.
    """
    if not isinstance(response, str):
        raise InputError("response is the name of one column; analyze each response in turn.")
    deviations = () if error_sd is None else [error_sd]
    return analyze_each(table, [response], factors, model, block, sheet, deviations, observations)[0]


def analyze_each(
    table: pd.DataFrame | str | Path,
    responses: Sequence[str],
    factors: Sequence[str] | None = None,
    model: str | Sequence[str] | None = None,
    block: str | None = None,
    sheet: str | None = None,
    error_sds: Sequence[float] = (),
    observations: int | None = None,
) -> list[Analysis]:
    """`analyze` for several responses of a table, which is read once."""
    if bool(error_sds) != (observations is not None):
        raise InputError("a table of means needs both the error's standard deviation and the number of observations.")
    dataset = load_dataset(table, responses, factors, block=block, sheet=sheet)
    if error_sds and len(error_sds) != len(dataset.responses):
        raise InputError("give one standard deviation of the error for each response, in the same order.")
    means: list[Means | None] = [Means(sd, observations or 0) for sd in error_sds]
    means = means or [None] * len(dataset.responses)
    with blame(dataset.source):
        return [Analysis(dataset, name, model, one) for name, one in zip(dataset.responses, means, strict=True)]


def write_plots(analyses: Sequence[Analysis], folder: Path, force: bool = False) -> list[Path]:
    from surrofem.report.analysis_figures import analysis_figures
    from surrofem.report.style import save_plots

    return save_plots({one.response: analysis_figures(one) for one in analyses}, PLOTS, folder, force)
