"""Sections on the models: the surrogate's cross-validation, fresh and later runs, the trials and equations."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from surrofem.core.wording import count
from surrofem.report.blocks import (
    MOST_PICTURES,
    Block,
    Cell,
    Content,
    Gallery,
    bullets,
    code,
    embed_figure,
    fold,
    section,
    subheading,
    table,
)
from surrofem.report.findings import Findings, Trial
from surrofem.report.model_figures import held_out_figure, ranking_figure, validation_figure
from surrofem.report.text.models import printable_scores, remarks
from surrofem.report.words import number, percent, response_name
from surrofem.surrogate.trained import Trained

_LONGEST_EQUATION = 100_000  # characters
_ERRORS = {"rmse": "RMS error", "mean_only_rmse": "Mean alone", "noise_sd": "Noise floor", "worst_error": "Worst error"}
_MORE = {
    "rows": "Runs scored",
    "mae": "Mean absolute error",
    "squared_correlation": "Squared correlation",
    "interval_score": "Interval score",
}
_MEAN = "A useful model misses by less than always guessing the mean does."
_FLOOR = " None can be expected to beat the noise floor, which is the scatter of repeated runs."


def learning(findings: Findings) -> Content:
    return section("What was learnt", () if findings.trained is None else _learning(findings, findings.trained))


def _learning(findings: Findings, trained: Trained) -> Iterator[Block | str]:
    model, gallery = trained.model, Gallery()
    runs = count(len(trained.dataset.table), "run")
    yield f"The model ({trained.name}) learnt from {runs}, with the factors {', '.join(model.space)}."
    fitted = trained.descriptions
    alike = {text: [response_name(name) for name in fitted if fitted[name] == text] for text in fitted.values()}
    yield bullets(f"For {', '.join(names)}: {text}" for text, names in alike.items())
    yield from model.notes
    if model.scores is not None:
        yield subheading("Cross-validation")
        floor = _FLOOR * bool(model.scores["noise_sd"].count())
        yield from _scores(findings, model.scores, f"{trained.protocol.capitalize()}. {_MEAN}{floor}")
    if trained.paper_scores is not None:
        yield subheading("By a paper's protocol")
        yield from _scores(findings, trained.paper_scores, f"{trained.paper_protocol.capitalize()}.")
    if findings.validation is None and model.held_out:  # fresh runs are the better test
        yield subheading("Predicted against actual")
        yield "Each run is predicted by a model that had not seen its setting. Residuals should show no pattern."
        yield from gallery.draw(((name, held_out_figure(model, name)) for name in model.held_out), "Held-out runs")
    if (ranking := trained.ranking) is not None:
        names = [name for name in trained.descriptions if name in ranking]
        rows = [
            [Cell(str(model), "strong" * (model == trained.name)), *(number(row[n], 3) for n in [*names, "times_best"])]
            for model, row in ranking.iterrows()
        ]
        noise = pd.Series(dtype=float) if model.scores is None else model.scores["noise_sd"].dropna()
        rows += [["noise floor", *(number(noise.get(name), 3) for name in names), ""]] * bool(len(noise))
        yield subheading("Every model")
        figures = ((name, ranking_figure(ranking[name], name, model.units[name], noise.get(name))) for name in names)
        yield from gallery.draw(figures, "The models by RMS error")
        headings = ["Model", *(findings.heading(name) for name in names), "Times the best"]
        yield table(headings, rows, "RMS errors on the same folds, the best first.")
        yield bullets(f"Skipped {name}: {why}" for name, why in trained.skipped.items())
    yield gallery.remark()


def _scores(findings: Findings, scores: pd.DataFrame, caption: str) -> Iterator[Block | str]:
    rows = (
        [
            findings.heading(str(name)),
            *(number(score.get(column), 3) for column in _ERRORS),
            percent(score["mean_relative_error"]),
            number(score["r2"], 3),
        ]
        for name, score in scores.iterrows()
    )
    yield table(["", *_ERRORS.values(), "Mean relative error", "R²"], rows, caption)
    more = (
        [
            findings.heading(str(name)),
            *(number(score.get(column), 3) for column in _MORE),
            percent(score.get("coverage", np.nan)),
        ]
        for name, score in scores.iterrows()
    )
    yield fold("More scores", [table(["", *_MORE.values(), "Inside the 95 % interval"], more)])


def surrogate(findings: Findings) -> Content:
    if (validation := findings.validation) is None:
        return None
    names = validation.scores.index[:MOST_PICTURES]
    return {
        "heading": "The surrogate",
        "runs": len(validation.points),
        "has_holds": "holds" in validation.points,
        "remarks": list(remarks(validation, timed=False)),
        "scores": printable_scores(validation).to_dict("index"),
        "pictures": {name: embed_figure(validation_figure(validation, findings.units, [name])) for name in names},
    }


def confirmation(findings: Findings) -> Content:
    if (ours := findings.confirmation) is None:
        return None
    theirs = pd.DataFrame() if findings.published_confirmation is None else findings.published_confirmation.points
    rows = []
    for name in ours.scores.index:
        for place, (index, run) in enumerate(ours.points.iterrows(), 1):
            low, high = run.get(f"{name}_low", np.nan), run.get(f"{name}_high", np.nan)
            span = f"{number(low, 3)} to {number(high, 3)}" if np.isfinite(high - low) else ""
            actual = Cell(number(run[name]), "strong", "outside" * bool(run[name] < low or run[name] > high))
            published = number(theirs.get(f"{name}_predicted", {}).get(index))
            rows.append([findings.heading(name), str(place), actual, number(run[f"{name}_predicted"]), span, published])
    blocks: list[Block | str] = [
        f"The surrogate against {count(len(ours.points), 'later run')}.",
        table(["", "Run", "Measured", "Predicted", "95 % interval", "Published prediction"], rows),
        *_scores(findings, printable_scores(ours), "The errors on the later runs."),
        bullets(remarks(ours, timed=False)),
    ]
    return section("Later runs", blocks)


def trials(findings: Findings) -> Content:
    return section("Other models", _trials(findings) if findings.trials else ())


def _trials(findings: Findings) -> Iterator[Block | str]:
    gallery = Gallery()
    yield (
        "Honest scores come from cross-validation in which any tuning is repeated inside each fold. "
        "A paper's protocol may let a model see the runs that it is scored on, or their repeats."
    )
    if findings.best_trial:
        yield f"The best of the trials is {findings.best_trial}."
    own = Trial("the surrogate", "", trained=findings.trained, validation=findings.confirmation or findings.validation)
    for name in findings.units:
        scored = [(one, _score(one.trained and one.trained.model.scores, name)) for one in (own, *findings.trials)]
        scored = [(one, score) for one, score in scored if one.trained and name in one.trained.model.responses]
        if all(one is own for one, _ in scored):
            continue
        scored.sort(key=lambda pair: np.nan_to_num(pair[1].get("rmse", np.nan), nan=np.inf))
        floors = pd.DataFrame([score for _, score in scored]).reindex(columns=["mean_only_rmse", "noise_sd"]).median()
        errors = pd.Series({one.name: score.get("rmse", np.nan) for one, score in scored})
        errors["mean only"] = floors["mean_only_rmse"]
        yield subheading(findings.heading(name))
        lazily = ((n, ranking_figure(errors, n, findings.units[n], floors["noise_sd"])) for n in [name])
        yield from gallery.draw(lazily, "The models by RMS error")
        rows = [_trial_row(one, name, score) for one, score in scored]
        rows += [["mean only", number(floors["mean_only_rmse"], 3), *[""] * 4]]
        rows += [["noise floor", number(floors["noise_sd"], 3), *[""] * 4]] * bool(np.isfinite(floors["noise_sd"]))
        later = "RMS error on later runs" if findings.confirmation else "RMS error on fresh runs"
        yield table(["Model", "Honest RMS error", "Honest R²", "Protocol's RMS error", "Protocol's R²", later], rows)
    yield bullets(f"Skipped {one.name}: {one.skipped}" for one in findings.trials if one.trained is None)
    yield fold("How each was fitted and scored", [bullets(_ways(one) for one in findings.trials if one.trained)])
    yield gallery.remark()


def _trial_row(trial: Trial, name: str, honest: pd.Series) -> list[Cell | str]:
    paper = _score(trial.trained and trial.trained.paper_scores, name)
    later = _score(trial.validation and trial.validation.scores, name)
    values = [*(score.get(column) for score in (honest, paper) for column in ("rmse", "r2")), later.get("rmse")]
    return [Cell(trial.name, tag="baseline" * trial.baseline), *(number(value, 3) for value in values)]


def _score(scores: pd.DataFrame | None, name: str) -> pd.Series:
    return pd.Series(dtype=float) if scores is None or name not in scores.index else scores.loc[name]


def _ways(trial: Trial) -> str:
    trained = trial.trained
    assert trained is not None
    text = f"{trial.name}: {'; '.join(dict.fromkeys(trained.descriptions.values()))}"
    text += f", tuned by {trial.tuner}" * bool(trial.tuner) + f". Honest: {trained.protocol}."
    text += f" Protocol: {trained.paper_protocol}." * bool(trained.paper_protocol)
    return " ".join([text, *(note for note in trained.model.notes if note not in trained.dataset.notes)])


def equations(findings: Findings) -> Content:
    cut = "\n... and more, which is too long for a page."
    texts = {name: t[:_LONGEST_EQUATION] + cut * (len(t) > _LONGEST_EQUATION) for name, t in findings.equations.items()}
    return section("Equations", (fold(f"The equations of {model_name(name)}", [code(texts[name])]) for name in texts))


def model_name(name: str) -> str:
    return "the surrogate" if name == "surrogate" else name
