"""The command that makes plans."""

from pathlib import Path
from typing import Annotated, Any

from typer import Option

from surrofem.cli.options import Force, Json, Runs, Seed, StudyName, Workers
from surrofem.cli.printing import show
from surrofem.core.wording import some
from surrofem.report.terminal import listing

LISTED = 16  # terms in a line, and alias chains; --json has them all


def design(
    study: StudyName,
    output: Annotated[Path, Option("-o", "--output", metavar="TABLE")] = Path("plan.csv"),
    runs: Runs = None,
    augment: Annotated[Path | None, Option(metavar="TABLE", help="Add to these runs, keeping their results.")] = None,
    seed: Seed = 0,
    workers: Workers = None,
    as_json: Json = False,
    force: Force = False,
) -> None:
    """Write the plan in real units, and print its diagnostics."""
    from surrofem.core.files import check_replaceable
    from surrofem.core.tables import check_table_path, write_table
    from surrofem.study.study import load

    opened = load(study)
    check_table_path(output)
    check_replaceable(output, force)
    sheet = opened.sheet(runs, seed, augment, stream=True, folder=opened.default_folder, workers=workers)
    check_table_path(output, sheet.runs)
    found = sheet.diagnose()
    write_table(sheet.blocks, output, force)
    show(found | {"plan": str(output)}, _text(found, output), as_json)


def _text(found: dict[str, Any], output: Path) -> str:
    from surrofem.doe.spec import roman

    new = f", {found['new_runs']:,} of them new" if "new_runs" in found else ""
    lines = [f"Wrote {found['runs']:,} runs to {output}{new}."]
    if "sampled_runs" in found:
        lines.append(f"These figures come from a sample of {found['sampled_runs']:,} runs.")
    if "narrowed" in found:
        ranges = {name: f"{low:.6g} to {high:.6g}" for name, (low, high) in found["narrowed"].items()}
        lines += ["Ranges after the trials", listing(ranges)]
    lines += ["Levels", listing({name: _levels(levels) for name, levels in found["levels"].items()})]
    lines += [f"Plan: {found['kind']}", listing(_figures(found))]
    if found.get("resolution"):
        chains = [" = ".join(chain[:LISTED]) + " = ..." * (len(chain) > LISTED) for chain in found["aliases"]]
        lines.append(f"Resolution {roman(found['resolution'])}" + ", with these aliases in the cube" * bool(chains))
        lines += [f"  {chain}" for chain in chains[:LISTED]]
        lines += [f"  and {len(chains) - LISTED:,} more"] * (len(chains) > LISTED)
    return "\n".join([*lines, *found["notes"]])


def _figures(found: dict[str, Any]) -> dict[str, str]:
    model = found["model"] if isinstance(found["model"], str) else "as listed"
    figures = {"alpha": f"{found['alpha']:.4g}"} if "alpha" in found else {}
    figures["model"] = f"{model}, {found['coefficients']:,} coefficients"
    if "estimable" not in found:
        return figures | {"estimable": "not checked, for a model this large"}
    if found["not_estimable"]:
        figures["estimable"] = some(found["estimable"], LISTED) or "no term"
        figures["not estimable"] = some(found["not_estimable"], LISTED)
    else:
        variance = found["prediction_variance"]
        figures["estimable"] = "every term"
        figures["D-efficiency"] = f"{found['d_efficiency']:.1f} %"
        figures["prediction variance"] = f"mean {variance['mean']:.3g}, largest {variance['max']:.3g} (one run's is 1)"
    pure = f", {found['pure_error_df']:,} of them from repeated runs" if found.get("pure_error_df") else ""
    return figures | {"error": f"{found['residual_df']:,} degrees of freedom{pure}"}


def _levels(levels: list[Any] | dict[str, Any]) -> str:
    if isinstance(levels, dict):
        return f"{levels['count']:,} values from {levels['low']:.6g} to {levels['high']:.6g}"
    return ", ".join(level if isinstance(level, str) else f"{level:.6g}" for level in levels)
