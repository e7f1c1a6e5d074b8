"""An analysis in words: what matters first, then the tables."""

import math
import textwrap
from collections.abc import Iterable, Iterator, Mapping

import pandas as pd

from surrofem.core.terms import Term, term_name
from surrofem.core.wording import count, some
from surrofem.surrogate.analysis.anova import LACK_OF_FIT, MODEL, PURE_ERROR
from surrofem.surrogate.analysis.matrix import BLOCKS, CURVATURE
from surrofem.surrogate.analysis.regression import ALPHA
from surrofem.surrogate.analysis.result import Analysis
from surrofem.surrogate.analysis.stationary import StationaryPoint

_WIDTH = 110
_MOST_NAMED = 8
_MOST_INFLATION = 10
_R2 = ("r2", "r2_predicted")
_SCORES = ("Noise SD", "R2", "adjusted R2", "predicted R2")
_PURPOSES = {
    "aliases": "Runs that would separate the aliased terms",
    "curvature": "Runs that would show which factors curve",
    "noise": "Runs to repeat, to measure the noise",
}


def conclusions(analysis: Analysis) -> list[str]:
    """What a reader should take away, a sentence or two each."""
    parts = (_effects, _quality, _noise, _curvature, _aliases, _stationary, _rows, _cautions)
    return [sentence for part in parts for sentence in part(analysis)]


def analysis_text(analysis: Analysis) -> str:
    """The whole analysis for a terminal."""
    why = ", the richest up to quadratic that these runs support" if analysis.chosen else ""
    heading = f"{analysis.response}: {count(len(analysis.rows), 'row')}. Model: {analysis.model}{why}."
    wrapper = textwrap.TextWrapper(_WIDTH, "- ", "  ", break_long_words=False, break_on_hyphens=False)
    return "\n\n".join(["\n".join([heading, *map(wrapper.fill, conclusions(analysis))]), *details(analysis)])


def details(analysis: Analysis) -> list[str]:
    """The coding, the tables, the aliases and the runs to add, each as aligned lines."""
    scores = (f"{name} {_cell(value)}" for name, value in zip(_SCORES, analysis.scores.values(), strict=True))
    sections = [
        "\n".join(_factors(analysis)),
        _table("Coefficients in coded units (from -1 to +1 the response changes by twice as much)", analysis.coded),
        _table("Coefficients in real units", analysis.real, digits=10),
        _table("Analysis of variance (adjusted sums of squares)", analysis.anova) + "\n  " + ", ".join(scores),
    ]
    if analysis.aliases:
        lines = [f"  {name}: {_some(others) or 'never varied'}" for name, others in analysis.aliases.items()]
        sections.append("\n".join(["Aliased terms, and the estimates that contain them", *lines]))
    for reason, runs in analysis.next_runs.items():
        where = ", if made in the first block" * bool(analysis.runs.block and reason == "aliases")
        sections.append(_table(_PURPOSES[reason] + where, runs.set_axis(range(1, len(runs) + 1)), digits=10))
    return sections


def _effects(analysis: Analysis) -> Iterator[str]:
    p, terms = analysis.anova["p"], analysis.terms
    if analysis.fit.noise in ("exact", "unknown"):
        yield f"The largest terms, untested: {_some(_effect(analysis, term) for term in terms[:3]) or 'none'}."
    elif strong := [term for term in terms if p[term_name(term)] < ALPHA]:
        yield f"What matters (p < {ALPHA}), strongest first: {_some(_effect(analysis, term) for term in strong)}."
        unknown = {*analysis.fit.layout.unknown, *(name.removesuffix("^2") for name in analysis.aliases)}
        known = [name for name in dict.fromkeys(sum(terms, ())) if name not in unknown]
        if idle := [name for name in known if not any(name in term for term in strong)]:
            yield f"No effect stands out from the noise for {_some(idle)}."
    elif p.get(MODEL, 1) < ALPHA:
        yield f"The model as a whole stands out from the noise ({_p(p[MODEL])}), but no single term does."
    else:
        yield f"No term stands out from the noise (p < {ALPHA})."
    if p.get(BLOCKS, 1) < ALPHA:
        yield f"The blocks differ ({_p(p[BLOCKS])}); the effects are corrected for that."


def _effect(analysis: Analysis, term: Term) -> str:
    name = term_name(term)
    if len(term) > 1 or analysis.runs.space[name].categorical:
        return name
    low, high = analysis.runs.space[name].bounds
    change = f"{2 * analysis.coded['coefficient'][name]:+.4g} {analysis.unit}".strip()
    return f"{name} ({change} from {low:.6g} to {high:.6g})"


def _quality(analysis: Analysis) -> Iterator[str]:
    scores, table = analysis.scores, analysis.anova
    if analysis.fit.noise != "residuals":
        return
    fitted, predicted = (f"{math.floor(1000 * scores[key]) / 10:g} %" if scores[key] > 0 else "none" for key in _R2)
    ahead = "" if math.isnan(scores["r2_predicted"]) else f", and {predicted} in observations left out of the fit"
    yield f"The model explains {fitted} of the variation{ahead}."
    if scores["r2_adjusted"] - scores["r2_predicted"] > 0.2:
        yield "It predicts much worse than it fits: confirm any prediction by a run."
    if LACK_OF_FIT in table.index:
        p = table["p"][LACK_OF_FIT]
        if not table["sum_of_squares"][PURE_ERROR]:
            yield "Repeated runs agree exactly, so the residuals are all lack of fit and p values only rank the terms."
        elif p < ALPHA:
            yield f"The model misses something: it is further from the data than repeats are from each other ({_p(p)})."
        else:
            yield f"There is no sign of lack of fit ({_p(p)})."


def _noise(analysis: Analysis) -> Iterator[str]:
    fit, saturated = analysis.fit, "The model is saturated: it has a coefficient for every run, so R2 says nothing."
    if fit.noise == "lenth":
        yield f"{saturated} Errors and p values are by Lenth's method, which takes the smaller effects for noise."
    elif fit.noise == "unknown":
        yield f"{saturated} Nothing can be tested without fewer terms or the repeats listed below."
    elif fit.noise == "exact":
        yield "The model fits every row exactly, so there is no noise to test against."
    elif fit.df < 3:
        yield f"The noise rests on {count(int(fit.df), 'spare run')}, so real effects may well be missed."
    if means := analysis.means:
        yield f"Each row counts as the mean of {means.observations} observations with an error SD of {means.sd:g}."


def _curvature(analysis: Analysis) -> Iterator[str]:
    if CURVATURE not in analysis.coded.index:
        return
    line = analysis.coded.loc[CURVATURE]
    offset = f"{abs(line['coefficient']):.4g} {analysis.unit}".strip()
    side = "above" if line["coefficient"] > 0 else "below"
    verdict = "untested" if math.isnan(line["p"]) else "significant" if line["p"] < ALPHA else "within the noise"
    p = "" if math.isnan(line["p"]) else f" ({_p(line['p'])})"
    yield (
        f"Curvature is {verdict}{p}: the centre lies {offset} {side} what the corners predict. This plan cannot "
        f"assign curvature to a factor; the {len(analysis.next_runs['curvature'])} runs listed below would."
    )


def _aliases(analysis: Analysis) -> Iterator[str]:
    layout = analysis.fit.layout
    if not analysis.aliases:
        if analysis.chosen and analysis.interactions_left_out:
            yield "Interactions that these runs cannot estimate clearly are left out, and taken to be small."
        return
    for name in layout.unknown:
        along = layout.kept[layout.weights[:, layout.sources[layout.lost] == name].any(axis=1)]
        others = ("the blocks" if one == BLOCKS else one for one in dict.fromkeys(layout.sources[along[along > 0]]))
        yield f"{name} changes only along with {_some(others)}, so its own effect is unknown."
    p = analysis.coded["p"]
    copies = [(others[0], name) for name, others in analysis.aliases.items() if len(others) == 1]
    aliased = [f"{kept} may be {name}" for kept, name in copies if kept != "intercept" and p.get(kept, 1) < ALPHA]
    runs = len(analysis.next_runs["aliases"])
    yield (
        f"The plan cannot tell {count(len(analysis.aliases), 'term')} from others (aliases, listed below)"
        + (f": {_some(aliased)}." if aliased else ".")
        + (f" It would take {count(runs, 'more run')} to separate them." if runs else "")
    )


def stationary_points(analysis: Analysis) -> Iterator[str]:
    """Those of the `conclusions` that place a stationary point, one for each combination of categories."""
    for found in filter(_worth_placing, analysis.stationary):
        start = f"With {_settings(found.held)}, the" if found.held else "The"
        value = f"{found.value:.5g} {analysis.unit}".strip()
        place = _settings(found.point)
        if found.inside:
            yield f"{start} surface has a {found.nature} of {value} inside the tested region, at {place}."
        else:
            yield f"{start} surface's {found.nature} is outside the tested region, and so a guess: {place}."


def _worth_placing(found: StationaryPoint) -> bool:
    """Outside the runs, only a well-curved peak or trough says where to try next."""
    return found.inside or not (found.nature == "saddle" or found.ridge)


def _stationary(analysis: Analysis) -> Iterator[str]:
    yield from stationary_points(analysis)
    if analysis.stationary and not any(map(_worth_placing, analysis.stationary)):
        yield "The surface has no peak or trough inside the tested region, so the best settings there lie on its edge."
    elif analysis.stationary:
        if analysis.stationary[0].nature == "saddle":
            yield "A saddle is neither a minimum nor a maximum: the best settings lie on the edge of the region."
        squares = [term_name((name, name)) for name in analysis.stationary[0].point]
        if (analysis.anova["p"][squares] >= ALPHA).all():
            yield "No square is significant, so the place and nature of the stationary point are uncertain."
        elif analysis.stationary[0].ridge:
            yield "The surface is a ridge, nearly straight in some direction, so the stationary point is poorly placed."


def _rows(analysis: Analysis) -> Iterator[str]:
    if len(outliers := analysis.outliers):
        named = (
            f"row {line.Index} ({line.observed:.5g} where the model has {line.fitted:.5g}, t = {line.studentised:.3g})"
            for line in outliers.itertuples()
        )
        yield f"{count(len(outliers), 'suspected outlier')}, kept in the fit: {_some(named)}."
    if analysis.missing:
        yield f"Left out, as they have no response: {count(len(analysis.missing), 'row')} ({_some(analysis.missing)})."
    if "holds" in analysis.runs.table:
        holding = int(analysis.runs.table["holds"].eq(True).sum())
        rest = "; the others are not physical, and are fitted too" if holding < len(analysis.rows) else ""
        yield f"{holding:,} of the {count(len(analysis.rows), 'row')} hold{rest}."
    if analysis.constant:
        yield f"Left out, as they do not vary in the rows with a response: {_some(analysis.constant)}."


def _cautions(analysis: Analysis) -> Iterator[str]:
    if inflated := analysis.coded.index[analysis.coded["vif"] > _MOST_INFLATION].tolist():
        yield f"These terms move together (VIF over {_MOST_INFLATION}), which blurs their effects: {_some(inflated)}."
    terms = analysis.fit.layout.polynomial.terms
    parents = (term[:at] + term[at + 1 :] for term in terms for at in range(len(term)))
    if absent := [term_name(term) for term in dict.fromkeys(parents) if term not in terms]:
        yield f"The model lacks {_some(absent)}, so it depends on the coding: its products are of coded values."


def _factors(analysis: Analysis) -> Iterator[str]:
    runs = analysis.runs
    yield "Factors" + (" (a composite plan: -1 and +1 are its cube, not its axial runs)" if runs.composite else "")
    width = max(map(len, runs.space))
    for name, factor in runs.space.items():
        tested = runs.tested[name]
        if factor.categorical:
            meaning = f"{_some(tested)}; each against the mean of all, and {tested[0]} has minus their sum"
        else:
            meaning = f"-1 = {factor.low:.10g}, +1 = {factor.high:.10g} {factor.unit}".strip()
            if factor.bounds != (tested[0], tested[-1]):
                meaning += f"; tested from {tested[0]:.10g} to {tested[-1]:.10g}"
        yield f"  {name:<{width}}  {meaning}"
    if runs.block:
        yield f"  Blocks: {runs.block}"


def _table(title: str, table: pd.DataFrame, digits: int = 5) -> str:
    tests = "coefficient" in table or "mean_square" in table  # and not runs, in which a factor may be named p or t
    short = {"t": 4, "F": 4, "vif": 3, "error": 4, "df": 12} if tests else {}
    columns = [["", *map(str, table.index)]]
    for name, values in table.items():
        if tests and name == "p":
            cells = list(map(p_value, values))
        else:
            cells = [_cell(value, short.get(str(name), digits), "") for value in values]
        columns.append([str(name), *cells])
    widths = [max(map(len, column)) for column in columns]
    lines = (
        "  ".join(["", row[0].ljust(widths[0]), *map(str.rjust, row[1:], widths[1:])]).rstrip()
        for row in zip(*columns, strict=True)
    )
    return "\n".join([title, *lines])


def _cell(value: float | str, digits: int = 5, missing: str = "undefined") -> str:
    return value if isinstance(value, str) else missing if math.isnan(value) else f"{value + 0.0:.{digits}g}"


def _settings(values: Mapping[str, float | str]) -> str:
    return ", ".join(f"{name} = {_cell(value)}" for name, value in values.items())


def p_value(p: float) -> str:
    """For a table."""
    return "" if math.isnan(p) else "<0.0001" if p < 0.0001 else f"{p:.4f}"


def _p(p: float) -> str:
    return "p < 0.0001" if p < 0.0001 else f"p = {p:.2g}"


def _some(items: Iterable[object]) -> str:
    return some(items, _MOST_NAMED)
