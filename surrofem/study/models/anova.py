"""A study's analyses of variance, and the suspect values among its runs."""

import re
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

from surrofem.core.dataset import Dataset
from surrofem.core.errors import InputError
from surrofem.doe.spec import CLASSICAL
from surrofem.optimize.spec import OptimizeSpec
from surrofem.study.file.sections import AnalysisSpec
from surrofem.study.file.study_file import StudyFile

if TYPE_CHECKING:
    from surrofem.surrogate.analysis.result import Analysis

MOST_UNASKED_FACTORS, MOST_UNASKED_ROWS = 20, 20_000  # for an ANOVA without an [analysis] section


@dataclass(frozen=True)
class Analyses:
    analyses: tuple["Analysis", ...] = ()
    notes: tuple[str, ...] = ()


def analyze_runs(file: StudyFile, dataset: Dataset) -> Analyses:
    """An ANOVA that was not asked for, and that the runs cannot give, leaves a note and stops nothing."""
    small = len(dataset.space) <= MOST_UNASKED_FACTORS and len(dataset.table) <= MOST_UNASKED_ROWS
    if file.analysis is None and not (small and (file.data is not None or file.design.kind in CLASSICAL)):
        return Analyses()
    from surrofem.surrogate.analysis.regression import Means
    from surrofem.surrogate.analysis.result import Analysis

    spec, analyses, notes = file.analysis or AnalysisSpec(), [], []
    for name in dataset.responses if spec.responses is None else spec.responses:
        try:
            means = Means(spec.error_sd[name], spec.observations) if spec.observations else None
            analyses.append(Analysis(dataset, name, spec.model, means))
        except InputError as error:
            if file.analysis is not None:
                raise InputError(f"{file.path}: analysis: {error}") from None
            notes.append(f"There is no analysis of {name}: {error}")
    return Analyses(tuple(analyses), tuple(notes))


def suspect_values(file: StudyFile, dataset: Dataset, goal: OptimizeSpec, made: Analyses) -> tuple[str, ...]:
    """A sentence for each suspect value among the runs of the model that led to the optimum."""
    analyses = made.analyses
    used = [name for name in dataset.responses if name in goal.names]
    if file.data is not None:  # `optimize` makes no analyses, and `[analysis]` may leave a response out
        for asked in (file, replace(file, analysis=None)):
            if not set(used) <= {one.response for one in analyses}:
                with suppress(InputError):
                    analyses += analyze_runs(asked, dataset).analyses
    named = {}
    for name, analysis in {one.response: one for one in reversed(analyses) if one.response in used}.items():
        for row, line in analysis.outliers.iterrows():
            named[name, str(row)] = f"{name} is {line.observed:g} in row {row}, where the ANOVA has {line.fitted:.4g}."
    for note in dataset.notes:  # values far out of range, which a model with few runs to spare may follow
        if (far := re.match(r"(.+) is \S+ in (.+?), far from [^;]+", note)) and far[1] in (*used, *dataset.space):
            named.setdefault((far[1], far[2].split()[-1]), f"{far[0]}.")
    return tuple(named.values())
