"""Predictions for rows that a model has not seen. Table sizes decide the folds, never the clock."""

import itertools
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any

import numpy as np
import pandas as pd

from surrofem.core.errors import InputError
from surrofem.core.protocols import random_stream
from surrofem.surrogate.block_effects import fold_of
from surrofem.surrogate.blocks import BLOCK_ROWS, in_blocks
from surrofem.surrogate.learner import Learner, Training
from surrofem.surrogate.registry import QUICK, name_of
from surrofem.surrogate.scoring.metrics import score_rows

FOLDS = 5
MOST_SINGLE_SETTINGS = 32  # a quick learner leaves out one setting at a time, up to this many
MOST_TEN_FOLD_ROWS = 128
MOST_FOLDED_ROWS = 2000  # larger tables, or more field values, get one split and so cost one more fit
MOST_FOLDED_FIELD_VALUES = 10_000_000
MOST_TEST_ROWS = 5000  # of that split

Predictions = dict[str, np.ndarray]  # of each response in the rows that have it; NaN where a row was not held out
Map = Callable[[Callable[[Any], Any], Iterable[Any]], Iterable[Any]]  # `map`, or the like on several processes


def fold_count(data: Training, quick: bool = False) -> int:
    """How many folds a table of this size gets; 1 stands for a single split."""
    settings = int(data.settings.max()) + 1
    if len(data) > MOST_FOLDED_ROWS or sum(array.size for array in data.fields.values()) > MOST_FOLDED_FIELD_VALUES:
        return 1 if settings > MOST_SINGLE_SETTINGS else min(settings, FOLDS)
    if quick and len(data) <= MOST_TEN_FOLD_ROWS:
        return settings if settings <= MOST_SINGLE_SETTINGS else 10
    return min(settings, FOLDS)


def default_folds(learner: Learner, data: Training) -> int:
    return fold_count(data, name_of(learner) in QUICK)


def deal(groups: np.ndarray, folds: int, rng: np.random.Generator) -> np.ndarray:
    """Each row's fold, shared by the rows of a group. With one fold, the rows that are only trained on get -1."""
    count = int(groups.max()) + 1
    places = rng.permutation(count)[groups]
    if folds > 1:
        return places % folds
    return np.where(places < max(1, min(count // FOLDS, MOST_TEST_ROWS * count // len(groups))), 0, -1)


def split(groups: np.ndarray, tested: int, rng: np.random.Generator) -> np.ndarray:
    """0 for whole random groups of up to `tested` rows in all, or else for one larger group; -1 for the other rows."""
    sizes = np.bincount(groups)
    order = np.lexsort((rng.permutation(len(sizes)), sizes > tested))
    taken = order[: max(1, int(np.searchsorted(np.cumsum(sizes[order]), tested, "right")))]
    return np.where(np.isin(groups, taken), 0, -1)


def predict_folds(learner: Learner, data: Training, fold: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Each fold's rows, predicted by a model that was chosen, tuned and fitted on the other rows alone."""
    return _predict_dealings(learner, data, [fold], rng)[0][1]


def _predict_dealings(
    learner: Learner, data: Training, dealings: Iterable[np.ndarray], rng: np.random.Generator
) -> list[tuple[np.ndarray, np.ndarray]]:
    """Each dealing of the rows into folds, with its `predict_folds`. The learner may make all the fits together."""
    results, waiting = [], deque[tuple[np.ndarray, np.ndarray, np.ndarray]]()

    def parts() -> Iterator[Training]:
        for fold in dealings:
            results.append((fold, predicted := np.full(data.targets.shape, np.nan)))
            for number in np.unique(fold[fold >= 0]):
                if len(train := np.flatnonzero(fold != number)):
                    part, shifts = fold_of(data, train)
                    waiting.append((predicted, np.flatnonzero(fold == number), shifts))
                    yield part

    for predictor in learner.fit_each(parts(), rng):
        predicted, test, shifts = waiting.popleft()
        values = in_blocks(predictor.predict, data.points[test], BLOCK_ROWS)
        # NaN means "not held out", so a prediction that failed must not pass for one.
        predicted[test] = np.nan_to_num(values, nan=1e150) + shifts[test]
    return results


def held_out(learner: Learner, data: Training, rng: np.random.Generator, folds: int | None = None) -> np.ndarray:
    """(rows, responses) predicted with replicates kept together; NaN in the rows that were not held out.

    As many `folds` as there are settings, or more, leave out one setting at a time.
    """
    return predict_folds(learner, data, deal(data.settings, folds or default_folds(learner, data), rng), rng)


def held_out_of(
    learner: Learner, sets: Sequence[Training], seed: int, folds: int | None, each: Map = map
) -> Predictions:
    """`held_out` of every response. One seed deals the same `folds` to every learner."""
    stream = "cross-validation" if folds else "folds"
    tables = each(lambda data: held_out(learner, data, random_stream(seed, stream), folds), sets)
    columns = (zip(data.responses, table.T, strict=True) for data, table in zip(sets, tables, strict=True))
    return dict(itertools.chain.from_iterable(columns))


def describe_folds(data: Training, folds: int) -> str:
    if folds == 1:
        return "one split, replicates together"
    return "one setting left out at a time" if folds > data.settings.max() else f"{folds} folds, replicates together"


def paper_scores(
    learner: Learner,
    data: Training,
    rng: np.random.Generator,
    folds: int | None,
    share: float | None,
    repeats: int,
    together: bool = False,
) -> pd.DataFrame:
    """Median scores over random row-wise `folds`, or over splits that test a `share` of the rows.

    Papers often validate so. It ignores replicates, so a tested row may have a twin among those trained on, unless
    `together`: the copies of one run of a deterministic solver are no replicates, and must not be divided.
    """
    groups = data.settings if together else np.arange(len(data))
    tested = max(1, round((share or 0) * len(data)))
    if len(data) - tested < 2:
        raise InputError(f"testing {tested} of {len(data)} rows leaves too few to train on; test a smaller share.")
    dealings = (deal(groups, folds, rng) if folds else split(groups, tested, rng) for _ in range(repeats))
    predicted = _predict_dealings(learner, data, dealings, rng)
    rows = [row for fold, found in predicted for row in score_rows(data, found, fold + 1)]
    table = pd.DataFrame(rows, index=pd.Index(data.responses * repeats, name="response"))
    return table.groupby("response", sort=False).median()
