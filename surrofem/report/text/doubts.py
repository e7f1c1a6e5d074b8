"""Every reason to doubt a study's answer, for the terminal. Each kind is said once, however many names it has."""

from collections.abc import Iterator

from surrofem.core.wording import some
from surrofem.report.findings import Findings
from surrofem.report.fixture.terminal import doubtful_sentences
from surrofem.report.fixture.text import finish_check
from surrofem.report.terminal import MOST_NAMED, merged
from surrofem.report.text.answer import is_rough, later_runs, outdone
from surrofem.report.text.models import holding_text
from surrofem.report.text.search import by_relevance, cautions
from surrofem.surrogate.scoring.metrics import no_better_than_mean

_MOST_OUTLIERS, _MOST_REASONS = 2, 2
_UNTYPESET = {"\N{NO-BREAK SPACE}\N{MICRO SIGN}m": " um", "\N{NO-BREAK SPACE}": " ", "\N{MINUS SIGN}": "-"}


def doubts(findings: Findings) -> Iterator[str]:
    """The weightiest first. No note is left out, as any may bear on the answer."""
    parts = (_source, _optimum, _model, _notes, _skipped)
    return merged((text for part in parts for text in part(findings) if text), [*findings.space, *findings.units])


def _source(findings: Findings) -> Iterator[str]:
    yield findings.synthetic
    yield from map(" ".join, cautions(findings, _MOST_OUTLIERS))


def _optimum(findings: Findings) -> Iterator[str]:
    if findings.extrapolated:
        yield "It is outside the tested region."
    if findings.optimum is not None and findings.optimum.feasible and not findings.confirmed:
        yield "Make a confirmation run at this setting, and check it against the intervals."
    warnings = (one for one in (*finish_check(findings), *later_runs(findings)) if one.tone == "warning")
    for remark in (*outdone(findings), *warnings):
        text = f"{remark.lead} {remark.text}"
        for typeset, plain in _UNTYPESET.items():
            text = text.replace(typeset, plain)
        yield text
    if findings.assessment is not None:
        yield from doubtful_sentences(findings.assessment)


def _model(findings: Findings) -> Iterator[str]:
    tests = [test for test in (findings.validation, findings.confirmation) if test is not None]
    tables = [findings.trained.model.scores if findings.trained else None, *(test.scores for test in tests)]
    useless, untested = set[str](), list[str]()
    for scores in (one for one in tables if one is not None and len(one)):
        for name in by_relevance(findings, scores.index):
            for sentence in no_better_than_mean(scores.loc[[name]]):
                useless.add(name)
                yield sentence
            untested += [name] * (scores is not tables[0] and not scores["rows"][name])
    names = by_relevance(findings, (name for name in findings.units if name not in useless))
    if rough := [name for name in names if is_rough(findings, name)]:
        solved = "; the figures above are the solver's" * findings.confirmed
        yield f"The model is only a rough guide to {some(rough, MOST_NAMED)}{solved}."
    if untested:
        yield f"No further run could test the model of {some(dict.fromkeys(untested), MOST_NAMED)}."
    for test in tests:
        if test.lifting is not None and (test.lifting["predicted_to_hold"] or test.lifting["predicted_to_lift"]):
            yield holding_text(test.lifting)


def _notes(findings: Findings) -> Iterator[str]:
    model = findings.trained.model if findings.trained else None
    for source in (findings, model, findings.validation, findings.confirmation):
        yield from () if source is None else source.notes


def _skipped(findings: Findings) -> Iterator[str]:
    reasons = dict(findings.trained.skipped) if findings.trained else {}
    reasons |= {one.name: one.skipped for group in (findings.trials, findings.searches) for one in group}
    names: dict[str, list[str]] = {}
    for name, why in reasons.items():
        names.setdefault(why, []).append(name)
    names.pop("", None)
    groups = list(names.items())
    yield from (f"Skipped {some(alike, MOST_NAMED)}: {why}" for why, alike in groups[:_MOST_REASONS])
    if rest := [name for _, alike in groups[_MOST_REASONS:] for name in alike]:
        yield f"Also skipped, for reasons that the report gives: {some(rest, MOST_NAMED)}."
