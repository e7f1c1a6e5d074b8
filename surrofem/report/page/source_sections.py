"""Sections on where the runs came from: the plan, the paper that a study follows, and how to reproduce it."""

from collections.abc import Iterator, Mapping
from typing import Any

from surrofem.core.wording import count, some
from surrofem.doe.spec import roman
from surrofem.report.blocks import Block, Cell, Content, bullets, fold, section, subheading, table
from surrofem.report.findings import Findings
from surrofem.report.words import number, quantity, with_unit

_MOST_LISTED, _MOST_RUNS = 24, 100


def paper(findings: Findings) -> Content:
    if (source := findings.paper) is None:
        return None
    blocks: list[Block | str] = [source.citation + f" doi:{source.doi}" * bool(source.doi)]
    if len(figures := source.figures):
        notes = list(dict.fromkeys(filter(None, figures["note"])))
        rows = [
            [
                with_unit(row.label, row.unit) + (f" [{notes.index(row.note) + 1}]" if row.note else ""),
                number(row.published, 6),
                number(row.by_protocol),
                Cell(number(row.honest), "strong"),
            ]
            for row in figures.itertuples()
        ]
        caption = (
            "Ours, its way: worked out as the paper does it. Ours, honestly: on runs that the model had not seen, "
            "or as confirmed by a run. A dash means that there is no such figure."
        )
        headings = ["Figure", "The paper", "Ours, its way", "Ours, honestly"]
        shown = len(rows) if len(rows) <= 1.5 * _MOST_LISTED else _MOST_LISTED
        blocks.append(table(headings, rows[:shown], caption))
        if rest := rows[shown:]:
            blocks.append(fold(f"{len(rest):,} more figures", [table(headings, rest)]))
        blocks += [Block("footnotes", "", notes)] * bool(notes)
    if source.notes:
        blocks += [subheading("Assumptions and differences"), bullets(source.notes)]
    return section("Beside the paper", blocks)


def plan(findings: Findings) -> Content:
    return section("The plan", () if findings.plan is None else _plan(findings, findings.plan))


def _plan(findings: Findings, found: Mapping[str, Any]) -> Iterator[Block | str]:
    runs, repeats = count(found["runs"], "run"), found.get("pure_error_df")
    text = f"The table has {runs}" if found["kind"] == "table" else f"The plan ({found['kind']}) has {runs}"
    yield text + (f", of which {repeats:,} repeat an earlier setting." if repeats else ".")
    narrowed = {name: " to ".join(map(number, ends)) for name, ends in found.get("narrowed", {}).items()}
    levels = (
        [findings.heading(name), Cell(_levels(values), "words"), narrowed.get(name, "")]
        for name, values in found["levels"].items()
    )
    yield table(["Factor", "Values", "Narrowed to"], levels)
    yield bullets([*_diagnostics(found), *found.get("notes", ())])
    yield fold("Aliases in the cube", [bullets(" = ".join(c[:_MOST_LISTED]) for c in found.get("aliases", [])[:200])])
    given = findings.results if findings.results is not None or not findings.trained else findings.trained.dataset.table
    if given is not None and len(given) <= _MOST_RUNS:
        names = [name for name in (*findings.space, *findings.units) if name in given]
        tags = given.reindex(columns=["holds"])["holds"].eq(False).map({True: "does not hold", False: ""})
        if "status" in given:
            tags = given["status"].astype(str).where(given["status"] != "ok", tags)
        lines = enumerate(zip(tags, given[names].itertuples(index=False), strict=True), 1)
        rows = ([Cell(str(run), tag=tag), *map(number, row)] for run, (tag, row) in lines)
        yield fold("Every run", [table(["Run", *(findings.heading(name) for name in names)], rows)])


def _diagnostics(found: Mapping[str, Any]) -> Iterator[str]:
    if found.get("resolution"):
        yield f"Its two-level runs have resolution {roman(found['resolution'])}."
    if "alpha" in found:
        yield f"The axial runs are at alpha = {number(found['alpha'])}."
    if "estimable" not in found:
        return
    model = f"the {found['model']} model" if isinstance(found["model"], str) else "the listed model"
    model += f" ({count(found['coefficients'], 'coefficient')})"
    if lost := found["not_estimable"]:
        yield f"Of {model}, it cannot estimate {some(lost, _MOST_LISTED)}."
        return
    variance, spare = found["prediction_variance"], found["residual_df"]
    yield f"It can estimate every term of {model}, with {count(spare, 'run')} to spare."
    yield (
        f"For that model its D-efficiency is {quantity(found['d_efficiency'], '%', 3)}. A prediction's variance is "
        f"{number(variance['mean'], 3)} times that of one run on average, and {number(variance['max'], 3)} at most."
    )


def _levels(levels: list[Any] | Mapping[str, Any]) -> str:
    if isinstance(levels, Mapping):
        return f"{levels['count']:,} values from {number(levels['low'])} to {number(levels['high'])}"
    return some([number(level, 6) for level in levels], _MOST_LISTED, "; ")


def reproduce(findings: Findings) -> Content:
    values = findings.best
    return {"heading": "Reproduce it", "exact": [f"{name}={values[name]}" for name in findings.space if name in values]}
