"""Every model on the same folds, best first, and the honest score of taking the best."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache

import numpy as np
import pandas as pd

from surrofem.core.dataset import Dataset
from surrofem.core.protocols import random_stream
from surrofem.surrogate.blocks import row_numbers
from surrofem.surrogate.learner import Learner, Training
from surrofem.surrogate.scoring.crossvalidation import FOLDS, Predictions, deal, predict_folds
from surrofem.surrogate.scoring.metrics import cv_scores
from surrofem.surrogate.training import points_of

SHORTLISTED = 1.5  # a model that misses by more than so many times the best is not refitted to see whether it wins


@dataclass(frozen=True)
class Candidate:
    """A model, what it learns from, and its held-out predictions."""

    learner: Learner
    sets: Sequence[Training]
    predicted: Predictions

    @property
    def scores(self) -> pd.DataFrame:
        alone = (data.alone(name) for data in self.sets for name in data.responses if name in self.predicted)
        return pd.concat(cv_scores(data, self.predicted[data.responses[0]][:, None]) for data in alone)


def standing(candidates: Mapping[str, Candidate]) -> pd.Series:
    """Each candidate's `times_best`, the best first."""
    order = ranked({name: one.scores for name, one in candidates.items()})["times_best"]
    return order[order.index.isin(list(candidates))]


def choice_held_out(
    candidates: Mapping[str, Candidate], dataset: Dataset, responses: Collection[str], seed: int
) -> Predictions:
    """Held-out predictions of `responses`, each fold's from the candidate that is best without sight of that fold.

    The other folds' predictions cannot judge, as their models learnt from this one. So the best few are refitted
    without each pair of folds, which serves the choice for both. After a single split, no model has seen a tested row.
    """
    settings = row_numbers(points_of(dataset.table, dataset.space))
    dealt = deal(settings, FOLDS, random_stream(seed, "cross-validation"))
    fold = {name: dealt[dataset.table[name].notna().to_numpy()] for name in dataset.responses}
    folds = np.unique(dealt).tolist()
    split = all(np.isnan(one.predicted[name]).mean() > 0.5 for one in candidates.values() for name in responses)

    @cache
    def without(model: str, *pair: int) -> Predictions:
        found, one = Predictions(), candidates[model]
        for data in (data for data in one.sets if set(data.responses) & set(responses)):
            left = np.where(np.isin(fold[data.responses[0]], pair), 0, -1)
            columns = predict_folds(one.learner, data, left, random_stream(seed, f"choice {pair}")).T
            found |= dict(zip(data.responses, columns, strict=True))
        return found

    def outside(model: str, tested: int, refit: bool) -> Candidate:
        one, found = candidates[model], {name: np.full(len(fold[name]), np.nan) for name in responses}
        for other in (other for other in folds if other != tested):
            predicted = without(model, *sorted((tested, other))) if refit else one.predicted
            for name in responses:
                np.copyto(found[name], predicted[name], where=fold[name] == other)
        return replace(one, predicted=found)

    chosen = {name: np.full(len(fold[name]), np.nan) for name in responses}
    for tested in folds:
        order = standing({model: outside(model, tested, False) for model in candidates})
        shortlist = order.index[order <= SHORTLISTED * order.iloc[0]]
        if len(shortlist) > 1 and not split:
            order = standing({model: outside(model, tested, True) for model in candidates if model in shortlist})
        for name in responses:
            np.copyto(chosen[name], candidates[order.index[0]].predicted[name], where=fold[name] == tested)
    return chosen


def ranked(scores: Mapping[str, pd.DataFrame]) -> pd.DataFrame:
    """A row per model: each response's RMS error, and `times_best`, its geometric mean as a multiple of the least.

    The mean-only model is ranked with the others.
    """
    baseline = next(iter(scores.values()))["mean_only_rmse"]
    errors = pd.DataFrame({name: table["rmse"] for name, table in scores.items()} | {"mean only": baseline}).T
    floored = errors + (1e-9 * baseline).where(baseline > 0, 1.0)  # exact fits tie, whatever their round-off
    errors["times_best"] = np.exp(np.log(floored / floored.min()).mean(axis=1))
    return errors.sort_values("times_best", kind="stable").rename_axis(index="model", columns=None)
