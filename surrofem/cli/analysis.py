"""The command that analyses a table of runs."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from surrofem.cli.options import BlockColumn, Factors, Force, Json, SheetName
from surrofem.cli.printing import factor_advice, show
from surrofem.core.errors import InputError


def analyze(
    table: Annotated[Path, Argument(metavar="TABLE", help="CSV, xlsx or Parquet.")],
    response: Annotated[list[str], Option(metavar="Y", help="A column to explain. Repeat it for more.")],
    factor: Factors = None,
    model: Annotated[
        str | None,
        Option(metavar="NAME", help="linear, interactions, quadratic or cubic. [default: what the runs support]"),
    ] = None,
    term: Annotated[list[str] | None, Option(metavar="A*B", help="Instead of --model; repeat it. A^2 too.")] = None,
    block: BlockColumn = None,
    sheet: SheetName = None,
    error_sd: Annotated[
        list[float] | None,
        Option(metavar="SD", help="If rows are means: the SD of one observation, for each response."),
    ] = None,
    observations: Annotated[int | None, Option(metavar="N", help="If rows are means: of how many each.")] = None,
    output: Annotated[Path | None, Option("-o", "--output", metavar="DIR", help="Write the plots there.")] = None,
    as_json: Json = False,
    force: Force = False,
) -> None:
    """Find what matters in a table of runs: effects, ANOVA, lack of fit and plots."""
    if model is not None and term:
        raise InputError("give either --model or --term, not both.")

    from surrofem.report.text.analysis import analysis_text, conclusions
    from surrofem.study.models.analysis import analyze_each, write_plots

    analyses = analyze_each(table, response, factor or None, term or model, block, sheet, error_sd or (), observations)
    files = [str(path) for path in write_plots(analyses, output, force)] if output else []
    notes = [*analyses[0].notes, *factor_advice(analyses[0].notes)]
    responses = {one.response: {"findings": conclusions(one), **one.summary()} for one in analyses}
    parts = ["\n".join(notes), *map(analysis_text, analyses), f"Wrote {len(files)} plots to {output}." if files else ""]
    show({"responses": responses, "notes": notes, "files": files}, "\n\n".join(filter(None, parts)), as_json)
