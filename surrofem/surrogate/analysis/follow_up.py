"""The further runs that would settle what a plan leaves open. All of them stay within the tested ranges."""

import numpy as np
import pandas as pd
from scipy import linalg

from surrofem.surrogate.analysis.matrix import BLOCKS, ModelMatrix
from surrofem.surrogate.analysis.runs import CodedRuns

_REPEATS = 4
_CANDIDATES = 1500


def for_aliases(layout: ModelMatrix) -> pd.DataFrame:
    """The fewest runs that part the aliased columns: one for each, picked to stand out most from the runs made."""
    runs, generator = layout.runs, np.random.default_rng(0)
    degree = layout.polynomial.orders.max(axis=0)
    candidates = np.column_stack(
        [
            generator.choice(
                np.arange(factor.count or 0) if factor.categorical else np.linspace(-1, 1, max(power, 1) + 1),
                _CANDIDATES + len(layout.lost),
            )
            for factor, power in zip(runs.space.values(), degree, strict=True)
        ]
    )
    matrix = layout.columns(candidates)
    matrix[:, layout.sources == BLOCKS] = -1  # in the first block
    news = matrix[:, layout.lost] - matrix[:, layout.kept] @ layout.weights
    triangle, order = linalg.qr(news.T, mode="r", pivoting=True)
    return runs.real(candidates[order[: np.count_nonzero(np.abs(np.diag(triangle)) > 1e-7)]])


def for_curvature(runs: CodedRuns) -> pd.DataFrame:
    """The axial runs of a face-centred composite plan, and two centre runs that tie them to the earlier ones."""
    centre = runs.table.loc[runs.centres, list(runs.space)].iloc[0].to_dict()
    axial = [centre | {name: value} for name in runs.centred for value in runs.space[name].bounds]
    return pd.DataFrame([*axial, centre, centre])


def for_noise(runs: CodedRuns) -> pd.DataFrame:
    """Repeats of runs spread over the table, which give pure error."""
    rows = np.linspace(0, len(runs.table) - 1, _REPEATS).round().astype(int)
    return runs.table.iloc[rows][list(runs.space)].reset_index(drop=True)
