"""Scores of predictions. docs/validation.md defines each one."""

import math
from collections.abc import Iterator

import numpy as np
import pandas as pd
from scipy.special import stdtrit

from surrofem.surrogate.learner import Training

MISS = 0.05  # the share of runs that an interval may miss
ERRORS = (
    *("rows", "rmse", "mse", "nrmse", "mae", "mean_relative_error", "worst_error"),
    *("mean_error", "error_sd", "sem", "r2", "adjusted_r2", "correlation", "squared_correlation"),
)


def error_scores(actual: np.ndarray, predicted: np.ndarray, factors: int = 0) -> dict[str, float]:
    """The `ERRORS` of (rows,) predictions, where an error is predicted minus actual. One without meaning is NaN."""
    scores = dict.fromkeys(ERRORS, np.nan) | {"rows": (rows := len(actual))}
    if not rows:
        return scores
    error = predicted - actual
    size, mse = np.abs(error), np.mean(error**2)
    scores |= {"rmse": np.sqrt(mse), "mse": mse, "mae": size.mean(), "worst_error": size.max()}
    scores["mean_error"] = error.mean()
    zero = 1e-12 * np.abs(actual).max()  # a solver's zero comes with round-off
    if actual.min() > zero or actual.max() < -zero:
        scores["mean_relative_error"] = np.mean(size / np.abs(actual))
    if rows > 1:
        scores |= {"error_sd": error.std(ddof=1), "sem": error.std(ddof=1) / np.sqrt(rows)}
    if np.ptp(actual) > 0:
        scores |= {"nrmse": np.sqrt(mse) / np.ptp(actual), "r2": 1 - mse / actual.var()}
        if rows > factors + 1:
            scores["adjusted_r2"] = 1 - mse / actual.var() * (rows - 1) / (rows - factors - 1)
        if np.ptp(predicted) > 0:
            correlation = np.corrcoef(actual, predicted)[0, 1]
            scores |= {"correlation": correlation, "squared_correlation": correlation**2}
    return scores


def interval_scores(actual: np.ndarray, low: np.ndarray, high: np.ndarray) -> dict[str, float]:
    """Coverage, and the interval score of Gneiting and Raftery: the width plus 40 times any miss. Less is better."""
    if not len(actual) or np.isnan(low + high).any():
        return {"coverage": np.nan, "interval_score": np.nan}
    miss = np.maximum(low - actual, 0) + np.maximum(actual - high, 0)
    covered = miss <= 1e-12 * np.abs(actual)
    return {"coverage": float(covered.mean()), "interval_score": float(np.mean(high - low + 2 / MISS * miss))}


def counting_rows(actual: np.ndarray, holds: np.ndarray | None) -> np.ndarray:
    """The rows on which a response is scored: those with a value that also hold.

    A magnitude, such as a deformation, is not physical in a row that does not hold. A response that changes sign,
    such as a reaction, is what tells such rows apart, so it is scored on them as well.
    """
    known = ~np.isnan(actual)
    return known if holds is None or ((actual < 0).any() and (actual > 0).any()) else known & holds


def pure_error(values: np.ndarray, settings: np.ndarray) -> float:
    """The pooled standard deviation within replicates, which no model can get under. NaN without replicates."""
    counts = np.bincount(settings)
    if (freedom := len(values) - np.count_nonzero(counts)) == 0:
        return np.nan
    means = np.bincount(settings, values) / np.maximum(counts, 1)
    return float(np.sqrt(np.sum((values - means[settings]) ** 2) / freedom))


def mean_of_others(values: np.ndarray, groups: np.ndarray) -> np.ndarray:
    """For each row, the mean of the rows outside its group: what the mean-only model predicts for it."""
    others = len(values) - np.bincount(groups)[groups]
    return (values.sum() - np.bincount(groups, values)[groups]) / np.where(others > 0, others, np.nan)


def cv_scores(data: Training, predicted: np.ndarray, groups: np.ndarray | None = None) -> pd.DataFrame:
    """A row per response: the `ERRORS` of held-out predictions, `mean_only_rmse` and `noise_sd`.

    `predicted` is (rows, responses), NaN where a row was not held out. The mean-only model leaves out one of the
    `groups` at a time, by default one setting.
    """
    return pd.DataFrame(score_rows(data, predicted, groups), index=pd.Index(data.responses, name="response"))


def score_rows(data: Training, predicted: np.ndarray, groups: np.ndarray | None) -> list[dict[str, float]]:
    """The rows of `cv_scores`."""
    scores = []
    for actual, guess in zip(data.targets.T, predicted.T, strict=True):
        rows = counting_rows(actual, data.holds)
        actual, guess, settings = actual[rows], guess[rows], data.settings[rows]
        held = ~np.isnan(guess)
        mean = mean_of_others(actual, settings if groups is None else groups[rows])
        baseline = np.sqrt(np.mean((mean - actual)[held] ** 2)) if held.any() else np.nan
        beside = {"mean_only_rmse": baseline if len(actual) and np.ptp(actual) else 0.0}
        beside["noise_sd"] = pure_error(actual, settings)
        scores.append(error_scores(actual[held], guess[held], len(data.space)) | beside)
    return scores


def no_better_than_mean(scores: pd.DataFrame) -> Iterator[str]:
    """A plain sentence for each response whose model is of no use."""
    for name, score in scores.iterrows():
        if score["rmse"] >= score["mean_only_rmse"] > 0:
            yield (
                f"The model of {name} does not beat the mean: it misses by {score['rmse']:.3g} (RMS), and always "
                f"guessing the mean misses by {score['mean_only_rmse']:.3g}. Do not rely on it."
            )


def half_width(errors: np.ndarray) -> float:
    """The size that a new error stays within, 95 times in 100, if it is like these. NaN errors are ignored.

    Fewer than 19 errors have no such rank, and are taken to be normal.
    """
    sizes = np.sort(np.abs(errors[~np.isnan(errors)]))
    rank = math.ceil(0.95 * (len(sizes) + 1) - 1e-9)
    if rank <= len(sizes):
        return float(sizes[rank - 1])
    return float(max(sizes[-1], stdtrit(len(sizes), 0.975) * np.sqrt(np.mean(sizes**2))))
