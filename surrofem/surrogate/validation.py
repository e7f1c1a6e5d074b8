"""A model against runs that it has not seen."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Protocol

import numpy as np
import pandas as pd

from surrofem.core.errors import InputError
from surrofem.core.reading.columns import find_column, numbers
from surrofem.surrogate.fields.scoring import FieldScore
from surrofem.surrogate.model import SUFFIXES
from surrofem.surrogate.scoring.metrics import counting_rows, error_scores, interval_scores, no_better_than_mean

LEAST_RUNS_FOR_MEAN = 8  # the mean of fewer runs fits them too well to be a fair rival


class Predicting(Protocol):
    """Ours or the user's own."""

    @property
    def responses(self) -> Sequence[str]: ...

    def predict(self, table: pd.DataFrame) -> pd.DataFrame:
        """`table`, plus `Y_predicted` for each response Y, and `Y_low` and `Y_high` if there is an interval."""


@dataclass(frozen=True)
class Validation:
    """`points` has every run with its predictions and `Y_error`; `scores` has a row per response.

    `scored` has a column per response, true in the rows that count. `lifting` counts the runs that `lift_off`, those of
    them `predicted_to_hold`, the runs that `hold` and those of them `predicted_to_lift`. `seconds` is the time per
    point of the `model` and of the `solver`, where both were timed. `fields` scores whole fields and curves.
    """

    points: pd.DataFrame
    scores: pd.DataFrame
    scored: pd.DataFrame
    lifting: dict[str, int] | None = None
    seconds: dict[str, float] | None = None
    notes: tuple[str, ...] = ()
    fields: Mapping[str, FieldScore] = field(default_factory=dict)

    @property
    def slower_than_solver(self) -> bool | None:
        return None if self.seconds is None else self.seconds["model"] > self.seconds["solver"]

    def warnings(self) -> Iterator[str]:
        yield from self.notes
        yield from no_better_than_mean(self.scores) if len(self.scores) else ()

    def summary(self) -> dict[str, Any]:
        return {
            "runs": len(self.points),
            "responses": self.scores,
            "fields": {name: score.figures for name, score in self.fields.items()},
            "lifting": self.lifting,
            "seconds_per_point": self.seconds,
            "slower_than_solver": self.slower_than_solver,
            "notes": list(self.warnings()),
        }


def validate(model: Predicting, solved: pd.DataFrame, factors: int = 0, margins: Sequence[str] = ()) -> Validation:
    """Score each response on its `metrics.counting_rows` among the runs whose `status`, if given, is ok.

    A run holds where none of the responses in `margins` is negative. The number of `factors` adjusts R2.
    """
    points, ok = model.predict(solved), _equals(solved, "status", "ok")
    holds = _equals(solved, "holds", True) if "holds" in solved else None
    scored, scores = {}, []
    for response in model.responses:
        actual = np.where(ok, numbers(solved[find_column(solved, response)]), np.nan)
        ends = points.reindex(columns=[f"{response}_{suffix}" for suffix in SUFFIXES]).to_numpy(dtype=float).T
        points[response], points[f"{response}_error"] = actual, ends[0] - actual
        scored[response] = rows = counting_rows(actual, holds)
        if missing := np.count_nonzero(~np.isfinite(ends[0][rows])):
            raise InputError(f"the model gives no finite {response} for {missing:,} of the {rows.sum():,} runs.")
        actual, (predicted, low, high) = actual[rows], ends[:, rows]
        spread = {"mean_only_rmse": actual.std() if len(actual) >= LEAST_RUNS_FOR_MEAN else np.nan}
        scores.append(error_scores(actual, predicted, factors) | interval_scores(actual, low, high) | spread)
    lifting = None
    if holds is not None and margins and set(margins) <= set(model.responses):
        least = points[[f"{margin}_predicted" for margin in margins]].to_numpy(dtype=float).min(axis=1)
        lifting = _lifting(holds[ok], least[ok] >= 0)
    table = pd.DataFrame(scores, index=pd.Index(model.responses, name="response"))
    return Validation(points, table, pd.DataFrame(scored, index=points.index), lifting)


def _equals(table: pd.DataFrame, column: str, value: object) -> np.ndarray:
    if column not in table:
        return np.ones(len(table), dtype=bool)
    return (table[column] == value).to_numpy(dtype=bool, na_value=False)


def _lifting(holds: np.ndarray, predicted: np.ndarray) -> dict[str, int]:
    rows = {"lift_off": ~holds, "predicted_to_hold": ~holds & predicted}
    rows |= {"hold": holds, "predicted_to_lift": holds & ~predicted}
    return {name: int(chosen.sum()) for name, chosen in rows.items()}
