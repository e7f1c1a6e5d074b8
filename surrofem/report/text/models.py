"""A surrogate's scores as text for the terminal."""

from collections.abc import Iterator, Mapping

import pandas as pd

from surrofem.core.wording import number, percent, without_round_off
from surrofem.report.terminal import indented
from surrofem.surrogate.fields.scoring import FieldScore
from surrofem.surrogate.trained import Trained
from surrofem.surrogate.validation import Validation

_SHOWN = {
    "rows": "runs scored",
    "rmse": "RMS error",
    "mean_only_rmse": "  of the mean alone",
    "noise_sd": "  noise floor",
    "mae": "mean absolute error",
    "mean_relative_error": "mean relative error",
    "worst_error": "worst error",
    "r2": "R2",
    "squared_correlation": "squared correlation",
    "coverage": "inside the 95 % interval",
    "interval_score": "interval score",
}
_OF_FIELDS = {
    "relative_error": "RMS error over RMS value",
    "mean_only_relative_error": "  of the mean alone",
    "coverage": _SHOWN["coverage"],
}
_FRACTIONS = ("mean_relative_error", *_OF_FIELDS)


def training_text(trained: Trained) -> str:
    model = trained.model
    lines = [f"Model {trained.name}, from {len(trained.dataset.table):,} runs. Factors: {', '.join(model.space)}."]
    alike: dict[str, list[str]] = {}
    for name, fitted in trained.descriptions.items():
        alike.setdefault(fitted, []).append(name)
    for fitted, names in alike.items():
        lines.append(f"  {'Every response' if 1 < len(names) == len(model.units) else ', '.join(names)}: {fitted}")
    if model.fields:
        lines.append(f"  Whole fields and curves: {', '.join(model.fields)}")
    if trained.ranking is not None:
        table = trained.ranking.rename(columns={"times_best": "times the best"})
        lines += ["Every model by RMS error, best first:", indented(table.map(number, digits=3))]
        lines += [f"Skipped {name}: {why}" for name, why in trained.skipped.items()]
    if model.scores is not None:
        lines += [f"Cross-validation ({trained.protocol}):", _table(model.scores)]
    if trained.paper_scores is not None:
        lines += [f"By a paper's protocol ({trained.paper_protocol}):", _table(trained.paper_scores)]
    return "\n".join([*lines, *model.notes])


def validation_text(validation: Validation) -> str:
    runs = "fresh solver runs" if "status" in validation.points else "runs of the table"
    lines = [f"Against {len(validation.points):,} {runs}:"]
    if len(validation.scores):
        lines.append(_table(printable_scores(validation)))
    if fields := validation.fields:
        scores = pd.DataFrame([score.figures for score in fields.values()], index=list(fields))
        lines += ["Whole fields and curves:", _table(scores, _OF_FIELDS), *worst_places(fields)]
    return "\n".join([*lines, *remarks(validation)])


def worst_places(fields: Mapping[str, FieldScore]) -> Iterator[str]:
    for name, score in fields.items():
        at = score.figures
        text = f"{name} is worst in run {at['worst_run']}, off by {number(at['worst_error'], 3)} at {at['worst_at']}."
        if "worst_step" in at:
            text += f" For its size, {at['worst_step']} is worst: {percent(at['worst_step_relative_error'], 3)}."
        yield text


def printable_scores(validation: Validation) -> pd.DataFrame:
    """The scores, with 0 for errors that are only the round-off of their response."""
    scores = validation.scores.copy()
    sizes = validation.points[scores.index].astype(float).abs().max()
    for key in scores.columns.intersection(["rmse", "mean_only_rmse", "mae", "worst_error", "interval_score"]):
        scores[key] = without_round_off(scores[key], sizes)
    return scores


def remarks(validation: Validation, timed: bool = True) -> Iterator[str]:
    """What the scores do not say. Times, which differ from run to run, are left out unless `timed`."""
    if validation.lifting is not None:
        yield holding_text(validation.lifting)
    yield from speed_text(validation, timed)
    yield from validation.warnings()


def holding_text(lifting: Mapping[str, int]) -> str:
    return (
        f"Of {lifting['lift_off']:,} runs that do not hold, {lifting['predicted_to_hold']:,} were predicted to "
        f"hold. Of {lifting['hold']:,} that hold, {lifting['predicted_to_lift']:,} were predicted not to."
    )


def speed_text(validation: Validation, timed: bool = True) -> Iterator[str]:
    if validation.seconds is not None and timed:
        model, solver = (f"{number(1000 * validation.seconds[one], 3)} ms" for one in ("model", "solver"))
        yield f"One prediction takes {model}, and one solver run {solver}."
    if validation.slower_than_solver:
        yield "The model is slower than the solver that it stands in for, so use the solver where you have it."


def _table(scores: pd.DataFrame, shown: Mapping[str, str] = _SHOWN) -> str:
    cells = {label: [_cell(key, value) for value in scores[key]] for key, label in shown.items() if key in scores}
    return indented(pd.DataFrame(cells, index=list(scores.index)).T)


def _cell(key: str, value: float) -> str:
    if pd.isna(value):
        return "no replicates" if key == "noise_sd" else "-"
    if key in _FRACTIONS:
        return percent(value, 3)
    return f"{value:,.0f}" if key == "rows" else number(value)
