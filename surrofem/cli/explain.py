"""The command that explains a model."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from surrofem.cli.options import Force, Json, Seed
from surrofem.cli.printing import show
from surrofem.core.files import check_replaceable, discard

if TYPE_CHECKING:
    from surrofem.surrogate.explain import Explanation

_METHODS = "sobol, permutation, shap, gain, garson, connection-weights or most-squares"


def explain(
    model: Annotated[Path, Argument(metavar="MODEL", help="A .sfm file.")],
    method: Annotated[
        list[str] | None, Option(metavar="NAME", help=f"{_METHODS}. Repeat it for more. [default: all that apply]")
    ] = None,
    table: Annotated[
        Path | None, Option("--table", metavar="TABLE", help="The rows to explain. [default: the model's own runs]")
    ] = None,
    row: Annotated[int | None, Option(min=1, metavar="N", help="Break down this data row of the table.")] = None,
    output: Annotated[
        Path | None, Option("-o", "--output", metavar="DIR", help="Write tables and plots there.")
    ] = None,
    seed: Seed = 0,
    as_json: Json = False,
    force: Force = False,
) -> None:
    """Find which factors a model depends on: Sobol indices, permutation importance, SHAP and more."""
    from surrofem.core.tables import read_table
    from surrofem.surrogate.explain import explain as explain_model
    from surrofem.surrogate.model import load_model

    surrogate, rows = load_model(model), read_table(table) if table else None
    found = explain_model(surrogate, method, rows, seed, row=row, source=str(table))
    files = _write(found, output, row, force) if output else []
    notes = [*surrogate.notes, *found.notes]
    data = {
        "importance": found.importance.to_dict("records"),
        "shap": (found.shap if row is None else found.shap[found.shap["row"] == row]).to_dict("records"),
        "skipped": dict(found.skipped),
        "notes": notes,
        "files": [str(path) for path in files],
    }
    parts = [
        *(_text(found, response, row) for response in surrogate.responses),
        "\n".join([*notes, *(f"No {name}: {reason}" for name, reason in found.skipped.items())]),
        f"Wrote {len(files)} files to {output}." if files else "",
    ]
    show(data, "\n\n".join(filter(None, parts)), as_json)


def _text(found: "Explanation", response: str, row: int | None) -> str:
    own = found.importance[found.importance["response"] == response]
    sizes = own.pivot(index="factor", columns="measure", values="importance")[own["measure"].unique()]
    ranked = sizes.sort_values("sobol-total" if "sobol-total" in sizes else sizes.columns[0], key=abs, ascending=False)
    formats = {name: ("{:.3g}" if name in ("permutation", "shap") else "{:z.3f}").format for name in ranked}
    lines = [response, ranked.rename_axis(index=None, columns=None).to_string(formatters=formats)]
    if len(errors := own.loc[own["measure"].str.startswith("sobol"), "error"]):
        lines.append(f"The Sobol indices' sampling errors are at most {errors.max():.1g}.")
    if len(steps := found.shap[(found.shap["response"] == response) & (found.shap["row"] == row)]):
        first = steps.iloc[0]
        lines.append(f"\nRow {row}: from the mean prediction {first['base']:.6g} to {first['prediction']:.6g}")
        for step in steps.sort_values("shap", key=abs, ascending=False).itertuples():
            value = step.value if isinstance(step.value, str) else f"{step.value:.6g}"
            lines.append(f"  {step.shap:>+11.4g}  {step.factor} = {value}")
    return "\n".join(lines)


def _write(found: "Explanation", folder: Path, row: int | None, force: bool) -> list[Path]:
    """Write the tables and plots, and remove those of ours that no longer apply."""
    from surrofem.core.tables import write_table
    from surrofem.report.explanation_figures import PLOTS, explanation_figures
    from surrofem.report.style import save_plots

    tables = {folder / "importance.csv": found.importance, folder / "shap.csv": found.shap.astype({"value": str})}
    for path in tables:
        check_replaceable(path, force)
    figures = {name: explanation_figures(found, name, row) for name in found.importance["response"].unique()}
    plots = save_plots(figures, PLOTS, folder, force)
    for path, table in tables.items():
        if len(table):
            write_table(table, path, force)
        else:
            discard(path)
    return [path for path, table in tables.items() if len(table)] + plots
