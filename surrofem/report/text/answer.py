"""The opening of a report: the answer in plain words, and how far to trust it."""

from collections.abc import Iterator

import numpy as np

from surrofem.core.expression import Expression
from surrofem.core.wording import count
from surrofem.optimize.objectives import Distance
from surrofem.report.blocks import Remark
from surrofem.report.findings import Findings
from surrofem.report.fixture.text import contact_check, finish_check, model_limits
from surrofem.report.text.models import printable_scores
from surrofem.report.text.search import cautions
from surrofem.report.words import number, percent, quantity, response_name

_ROUGH = 0.1  # a surrogate that misses by more than this fraction gets a warning
_POOR_R2 = 0.9
_POOR_COVERAGE = 0.8


def headline(findings: Findings) -> str:
    """The answer in one sentence."""
    goal, thing = findings.goal, findings.subject
    if findings.optimum is None:
        if findings.solution is not None:
            return "This layout holds the part." if findings.succeeded else "This layout does not hold the part."
        if findings.results is None and (trained := findings.trained) and trained.model.scores is not None:
            scores, runs = trained.model.scores, count(len(trained.dataset.table), "run")
            good = int((scores["rmse"] < scores["mean_only_rmse"]).sum())
            return f"From {runs}, the surrogate beats the mean for {good} of {count(len(scores), 'response')}."
        if findings.results is None:
            return "This study has no results yet."
        return f"The campaign has {count(len(findings.results), 'run')}. No optimum was sought."
    if not findings.succeeded:
        verb = "was found that meets" if findings.confirmed else "is predicted to meet"
        return f"No {thing} {verb} every requirement."
    if goal is None:
        return f"The search found a {thing} that meets every requirement."
    values = findings.best
    if findings.front is not None:
        names = [name for aim, _ in goal.aims for name in aim.names]
        parts = " and ".join(f"{_the(name)} at {quantity(values[name], findings.unit(name))}" for name in names)
        verb = "has" if findings.confirmed else "is predicted to have"
        return f"Of {count(len(findings.front), thing)} on the Pareto front, the compromise {verb} {parts}."
    aim = goal.objective
    if isinstance(aim, Distance):
        value, target = (quantity(one, findings.unit(aim.name)) for one in (values[aim.name], aim.target))
        verb, rest = "bring", f"{_the(aim.name)} to {value}, for a target of {target}"
    else:
        name = _the(aim.text) if isinstance(aim, Expression) else f"the {aim.text}"
        verb = "lower" if goal.sign > 0 else "raise"
        rest = f"{name} to {quantity(float(aim(values)), findings.unit(aim.text))}"
    return f"The best {thing} found {f'{verb}s' if findings.confirmed else f'is predicted to {verb}'} {rest}."


def trust(findings: Findings) -> list[Remark]:
    """The grounds for the answer and its limits, the weightiest first."""
    parts = (_unconfirmed, _cautions, outdone, contact_check, finish_check, _requirements, _search, _surrogate)
    return [
        point for part in (*parts, _fields, _cross_validation, later_runs, model_limits) for point in part(findings)
    ]


def is_rough(findings: Findings, name: str) -> bool:
    """Whether a response's surrogate is only a rough guide: at the optimum, or on runs that it has not seen."""
    predicted, actual = (findings.predicted or {}).get(name, np.nan), findings.best.get(name, np.nan)
    if abs(predicted - actual) > _ROUGH * abs(actual):
        return True
    if findings.validation is not None:
        score = printable_scores(findings.validation).reindex([name]).iloc[0]
        return bool(
            score["mean_relative_error"] > _ROUGH or score["r2"] < _POOR_R2 or score["coverage"] < _POOR_COVERAGE
        )
    scores = findings.trained.model.scores if findings.trained else None
    return scores is not None and name in scores.index and bool(scores["r2"][name] < _POOR_R2)


def _unconfirmed(findings: Findings) -> Iterator[Remark]:
    if findings.optimum is None or findings.confirmed or findings.goal is None:
        return
    spans = [
        f"{_the(name)} from {number(low)} to {quantity(high, findings.unit(name))}"
        for name, (low, high) in (findings.interval or {}).items()
        if name in findings.goal.names and np.isfinite(high - low)
    ]
    expected = f" With 95 % confidence it gives {'; '.join(spans)}." if spans else ""
    yield Remark("warning", "This is a prediction.", f"Make a run at this setting before you rely on it.{expected}")
    if findings.extrapolated:
        yield Remark(
            "warning", "It is outside the tested region,", "where the surrogate and its interval may be far off."
        )


def _cautions(findings: Findings) -> Iterator[Remark]:
    return (Remark("warning", *words) for words in cautions(findings))


def outdone(findings: Findings) -> Iterator[Remark]:
    """Says so if a run that was made did better than the optimum is predicted to."""
    goal, trained = findings.goal, findings.trained
    if goal is None or trained is None or findings.optimum is None or findings.confirmed or findings.front is not None:
        return
    runs = trained.dataset.table
    if not findings.succeeded or not set(goal.names) <= set(runs):
        return
    allowed = np.ones(len(runs), dtype=bool)
    for constraint in goal.subject_to:
        allowed &= np.asarray(constraint.margin(runs) >= 0)
    costs = goal.sign * np.broadcast_to(goal.objective(runs), len(runs))
    better = allowed & (costs < goal.sign * float(goal.objective(findings.optimum.best)))
    if better.any():
        place = int(np.where(better, costs, np.inf).argmin())
        value = quantity(goal.sign * costs[place], findings.unit(goal.objective.text))
        text = f"Row {runs.index[place]} of the table reached {value}. That may be noise, or a fault of the surrogate."
        yield Remark("note", "A run has already done better than this prediction.", text)


def _requirements(findings: Findings) -> Iterator[Remark]:
    if findings.goal is None or findings.optimum is None:
        return
    values = findings.best
    meets, misses = ("meets", "misses") if findings.confirmed else ("is predicted to meet", "is predicted to miss")
    for constraint in findings.goal.subject_to:
        margin = float(constraint.margin(values))
        names = sorted(constraint.names)
        found = ", ".join(f"{_the(name)} is {quantity(values[name], findings.unit(name))}" for name in names)
        if margin >= 0:
            tight = margin <= 1e-3 * max((abs(values[name]) for name in names), default=0)
            warning = " That leaves next to nothing to spare, so a small change can break it." if tight else ""
            yield Remark("good", f"It {meets} {constraint.text}:", f"{found}.{warning}")
        elif margin < 0:
            yield Remark("warning", f"It {misses} {constraint.text}", f"by {number(-margin)}: {found}.")
        else:
            yield Remark("warning", f"{constraint.text} cannot be checked,", "because the run gave no value for it.")


def _search(findings: Findings) -> Iterator[Remark]:
    if findings.optimum is None:
        return
    tried = f"The search compared {count(findings.optimum.evaluations, findings.subject)}"
    tried += "" if findings.confirmed else " on the surrogate"
    if findings.succeeded:
        yield Remark("note", "Best found, not proven best.", f"{tried}; others may do as well, or better.")
    else:
        yield Remark("note", "Try wider ranges or looser requirements.", f"{tried}; this page shows the nearest miss.")


def _surrogate(findings: Findings) -> Iterator[Remark]:
    validation, goal, values = findings.validation, findings.goal, findings.best
    wanted = set() if goal is None else set().union(*(aim.names for aim, _ in goal.aims))
    known = list(findings.predicted or ()) if validation is None else list(validation.scores.index)
    for name in [name for name in known if name in wanted] or known[:3]:
        unit, sentences, rough = findings.unit(name), [], is_rough(findings, name)
        if validation is not None:
            score = printable_scores(validation).loc[name]
            if not score["rows"]:
                yield Remark("warning", f"The surrogate of {_the(name)} is untested:", "no fresh run could be scored.")
                continue
            relative = score["mean_relative_error"]
            miss = f"{percent(relative)} on average"
            if not np.isfinite(relative):
                miss = f"{quantity(score['rmse'], unit, 3)} (RMS)"
            sentences.append(f"On {count(int(score['rows']), 'fresh run')} it misses by {miss}.")
        if findings.predicted and name in findings.predicted and np.isfinite(values.get(name, np.nan)):
            predicted, actual = findings.predicted[name], values[name]
            sentences.append(
                f"For this {findings.subject} it predicts {quantity(predicted, unit)}, "
                f"where the solver gives {quantity(actual, unit)}."
            )
        if sentences and rough and values:
            sentences.append("The figures above are the solver's, and do not share this error.")
        if sentences:
            tone, verdict = ("warning", "is only a rough guide") if rough else ("good", "follows the solver")
            yield Remark(tone, f"The surrogate of {_the(name)} {verdict}.", " ".join(sentences))


def _fields(findings: Findings) -> Iterator[Remark]:
    for name, one in findings.trained.model.fields.items() if findings.trained else ():
        if one.rough and one.relative_error is not None:
            text = f"On held-out runs it misses by {percent(one.relative_error)} of its RMS value."
            yield Remark("warning", f"The predicted field {name} is only a rough guide.", text)


def _cross_validation(findings: Findings) -> Iterator[Remark]:
    if findings.validation is not None or findings.trained is None or findings.trained.model.scores is None:
        return
    for name, score in findings.trained.model.scores.dropna(subset=["rmse", "mean_only_rmse"]).iterrows():
        own, mean, noise = (
            quantity(score[key], findings.unit(name), 3) for key in ("rmse", "mean_only_rmse", "noise_sd")
        )
        text = f"On settings that it had not seen it misses by {own} (RMS), and the mean alone by {mean}."
        text += f" Repeated runs scatter by {noise}." if np.isfinite(score["noise_sd"]) else ""
        tone, verdict = "warning", "is only a rough guide"
        if score["rmse"] >= score["mean_only_rmse"]:
            verdict = "does not beat the mean"
        elif not is_rough(findings, name):
            tone, verdict = "good", "follows the runs"
        yield Remark(tone, f"The surrogate of {_the(name)} {verdict}.", text)


def later_runs(findings: Findings) -> Iterator[Remark]:
    if (later := findings.confirmation) is None:
        return
    scores = later.scores.dropna(subset="coverage")
    if total := int(scores["rows"].sum()):
        inside = round((scores["rows"] * scores["coverage"]).sum())
        text = f"Of {count(total, 'measured value')}, {inside:,} fell inside the surrogate's 95 % intervals."
        tone = "note" if inside >= _POOR_COVERAGE * total else "warning"  # wide intervals are easy to hit
        yield Remark(tone, f"It was checked against {count(len(later.points), 'later run')}.", text)


def _the(name: str) -> str:
    return name if response_name(name) == name else f"the {response_name(name)}"
