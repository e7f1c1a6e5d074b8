"""The commands that run campaigns and read their stores."""

import sys
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from surrofem.cli.options import Folder, Force, Json, Runs, Scheduler, Seed, StudyName, Workers
from surrofem.cli.printing import run_counts, show
from surrofem.core.errors import SurrofemError
from surrofem.core.wording import count
from surrofem.report.terminal import listing

CampaignFolder = Annotated[Path, Argument(metavar="DIR", help="A campaign's folder.")]


def simulate(
    study: StudyName,
    plan: Annotated[Path | None, Option(metavar="TABLE", help="[default: the study's own plan]")] = None,
    output: Folder = None,
    runs: Runs = None,
    until_holding: Annotated[bool, Option("--until-holding", help="Draw until that many runs hold.")] = False,
    fields: Annotated[bool, Option("--fields", help="Store fields and vector outputs too.")] = False,
    fresh: Annotated[bool, Option("--fresh", help="Solve everything again, and report what differs.")] = False,
    workers: Workers = None,
    scheduler: Scheduler = None,
    seed: Seed = 0,
    as_json: Json = False,
    force: Force = False,
) -> None:
    """Solve every row of a plan. Run it again to resume."""
    from surrofem.study.runs import campaigns
    from surrofem.study.study import load

    opened = load(study)
    folder = output or opened.default_folder
    request = opened.request(plan, runs, until_holding, seed=seed, fields=fields, force=force)
    with opened.campaign(folder, workers, scheduler, progress=True, fresh=fresh) as campaign:
        results = campaigns.simulate(opened.file, campaign, request)
        counts, reasons = results.counts(), results.reasons()
        reuse = campaign.reuse_notes()
    lines = [f"{run_counts(counts)} Solved now: {campaign.solved:,}.", *_reason_lines(reasons), *opened.mesh_notes]
    if (differences := results.differences) is not None:
        lines.append(f"{differences['differ']:,} of the {differences['compared']:,} runs stored before differ now.")
        if differences["differ"]:
            rows = ", ".join(map(str, differences["first_rows"]))
            lines += [f"The first rows: {rows}. The largest changes:", listing(differences["largest_change"])]
    data = counts | {"solver_runs": campaign.solved, "reasons": reasons, "differences": differences, "reuse": reuse}
    show(data, "\n".join([*lines, f"Results: {folder / campaigns.RESULTS}"]), as_json, reuse)
    if counts["runs"] and not counts["ok"] + counts["invalid"]:
        raise SurrofemError(f"every run failed: {next(iter(reasons))}")


def status(folder: CampaignFolder, as_json: Json = False) -> None:
    """Count a campaign's done, failed and remaining runs, also while it runs."""
    from surrofem.campaign.results import Results

    results = Results.open(folder)
    counts, reasons, running = results.counts(), results.reasons(), results.store.busy
    unfinished = counts["remaining"] + counts["failed"] + counts["timeout"]
    if "search" in results.manifest:  # a search goes round its failed runs
        unfinished = counts["remaining"] or results.manifest["search"] != "finished"
    state = "It is running." if running else "Run the same command again to go on." if unfinished else "It is finished."
    data = counts | {
        "done": counts["ok"] + counts["invalid"],
        "running": running,
        "finished": not unfinished,
        "reasons": reasons,
    }
    show(data, "\n".join([f"{run_counts(counts)} {state}", *_reason_lines(reasons)]), as_json)


def export(
    folder: CampaignFolder,
    output: Annotated[Path, Option("-o", "--output", metavar="FILE")] = Path("data.npz"),
    holding: Annotated[bool, Option("--holding", help="Only the runs that hold.")] = False,
    fields: Annotated[bool, Option(help="Include the fields, if they were stored.")] = True,
    as_json: Json = False,
    force: Force = False,
) -> None:
    """Write a campaign as training data that NumPy alone reads."""
    from rich.filesize import decimal

    from surrofem.campaign.export import Export
    from surrofem.campaign.results import Results
    from surrofem.core.files import check_replaceable

    check_replaceable(output, force)
    data = Export(Results.open(folder), holding, fields)
    print(f"Writing {data.rows:,} runs, {decimal(data.nbytes)}.", file=sys.stderr, flush=True)
    data.write(output, force)
    lines = [listing({name: " x ".join(map(str, shape)) for name, shape in data.shapes.items()}), f"Wrote {output}."]
    if fields and not data.field_shapes:
        lines.append("It has no fields. To store them, repeat 'surrofem simulate' with --fields.")
    show({"rows": data.rows, "bytes": data.nbytes, "arrays": data.shapes}, "\n".join(lines), as_json)


def _reason_lines(reasons: dict[str, int]) -> list[str]:
    return [f"  {count(runs, 'run')}: {reason}" for reason, runs in reasons.items()]
