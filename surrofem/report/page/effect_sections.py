"""Sections on what the factors do: the analysis of variance, the explanations and the response surfaces."""

import itertools
from collections.abc import Iterator

from surrofem.report.analysis_figures import analysis_figures
from surrofem.report.blocks import Block, Cell, Content, Gallery, bullets, code, fold, section, subheading, table
from surrofem.report.explanation_figures import explanation_figures, surface_figure
from surrofem.report.findings import Findings
from surrofem.report.page.model_sections import model_name
from surrofem.report.text import analysis as analysis_text
from surrofem.report.words import number, percent, response_heading, response_name
from surrofem.surrogate.analysis.regression import ALPHA
from surrofem.surrogate.analysis.result import Analysis
from surrofem.surrogate.explain import Explanation


def analyses(findings: Findings) -> Content:
    gallery = Gallery()
    blocks = [block for place, one in enumerate(findings.analyses) for block in _analysis(one, gallery, not place)]
    return section("Analysis of variance", [*blocks, gallery.remark()])


def _analysis(analysis: Analysis, gallery: Gallery, first: bool) -> Iterator[Block | str]:
    name = response_heading(analysis.response)
    yield subheading(name)
    places = list(analysis_text.stationary_points(analysis)) if len(analysis.stationary) > 2 else []
    yield bullets(sentence for sentence in analysis_text.conclusions(analysis) if sentence not in places)
    figures = analysis_figures(analysis)
    yield from gallery.draw(itertools.islice(figures, int(first)), name)
    rows = (
        [
            Cell(str(source), "strong" * bool(line["p"] < ALPHA)),
            number(line["df"], 12),
            *(number(line[column]) for column in ("sum_of_squares", "mean_square", "F")),
            analysis_text.p_value(line["p"]),
        ]
        for source, line in analysis.anova.iterrows()
    )
    caption = f"Model: {analysis.model}. Sums of squares are adjusted; bold marks p < {ALPHA}."
    anova = table(["Source", "DF", "Sum of squares", "Mean square", "F", "p"], rows, caption)
    yield fold("The stationary point of each combination of categories", [bullets(places)])
    yield fold("The table of variance", [anova])
    yield fold("Plots of effects, residuals and the fitted surface", gallery.draw(figures, name))
    yield fold("Coefficients, aliases and any runs to add", [code("\n\n".join(analysis_text.details(analysis)))])


def explanations(findings: Findings) -> Content:
    gallery, blocks = Gallery(), list[Block | str]()
    for name, explanation in findings.explanations.items():
        blocks += [subheading(f"According to {model_name(name)}")] * (len(findings.explanations) > 1)
        blocks += _explanation(findings, explanation, gallery, findings.trained is not None and name == "surrogate")
    return section("What matters most", [*blocks, gallery.remark()])


def _explanation(findings: Findings, explanation: Explanation, gallery: Gallery, own: bool) -> Iterator[Block | str]:
    importance, shap = explanation.importance, explanation.shap
    sobol = importance[importance["measure"] == "sobol-total"]
    if len(sobol):
        shares = sobol.pivot(index="factor", columns="response", values="importance")[sobol["response"].unique()]
        shares = shares.loc[shares.mean(axis=1).sort_values(ascending=False).index].clip(lower=0).round(3)
        rows = (
            [str(factor), *(Cell(percent(v), "strong" * bool(0 < v == shares[name].max())) for name, v in row.items())]
            for factor, row in shares.iterrows()
        )
        caption = (
            "Each factor's share of the variation in the model's predictions, with its interactions (total Sobol "
            "index), so a column may add up to more than 100 %."
        )
        yield table(["Factor", *map(response_heading, shares.columns)], rows, caption)
    if own and (useless := _useless(findings)):
        yield f"The model does not beat the mean for {', '.join(useless)}, so what it depends on there may be noise."
    yield from explanation.notes
    only_sobol = importance["measure"].str.startswith("sobol").all()
    for place, name in enumerate(importance["response"].unique()):
        if only_sobol and name not in _featured(findings):
            continue
        row = findings.explained_row if len(shap) and (shap["row"] == findings.explained_row).any() else None
        pictures = gallery.draw(explanation_figures(explanation, name, row), response_heading(name))
        if not place:
            yield from itertools.islice(pictures, 1)
        yield fold(f"{'Plots' if place else 'SHAP plots'} for {response_name(name)}", pictures)
    yield fold("Methods that do not apply", [bullets(f"{name}: {why}" for name, why in explanation.skipped.items())])


def surfaces(findings: Findings) -> Content:
    gallery, blocks = Gallery(), list[Block | str]()
    for place, one in enumerate(one for one in findings.surfaces if one.response in _featured(findings)):
        drawn = gallery.draw(((" and ".join(s.space), surface_figure(s)) for s in [one]), one.response)
        blocks += [fold(findings.heading(one.response), drawn)] if place else drawn
    lead = "The surrogate's predictions over the two factors that matter most to a response."
    if findings.results is not None and "holds" in findings.results:
        lead += " They span the whole of the ranges, also where runs do not hold."
    return section("Response surfaces", [lead * bool(blocks), *blocks, gallery.remark()])


def _featured(findings: Findings) -> list[str]:
    """The responses to draw: those that the goal names, if there is one."""
    named = [name for name in findings.units if findings.goal is not None and name in findings.goal.names]
    return named if named and findings.confirmed else list(findings.units)


def _useless(findings: Findings) -> list[str]:
    scores = None if findings.trained is None else findings.trained.model.scores
    return [] if scores is None else scores.index[scores["rmse"] >= scores["mean_only_rmse"]].tolist()
