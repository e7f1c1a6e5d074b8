"""`surrofem run fixture`: how long it takes, and how good its answer is."""

import json
import sys
import tempfile
import tomllib
from pathlib import Path
from statistics import median

from benchmarks import contenders
from benchmarks.measure import measure_command
from benchmarks.page import duration, table, verdict
from benchmarks.plates import read_plate, remeshed
from surrofem.study.cases import CASES, STUDY_FILE

BEST_KNOWN_UM = 1.012  # on 43,008 bilinear elements
CORNER_RATE = 2 * 0.5445  # twice the exponent of the displacement at a free corner of 270 degrees
ROUNDS = 5
MOST_SOLVES = 35, 25  # of CalculiX, for the first run and a later one
RESPONSE = "max_deformation_um"

TEXT = """
## The main job

`surrofem run fixture` on two cores, as a whole process: plan, campaign, surrogate, validation, search and report. The
first run after installing also compiles the kernels; an empty `NUMBA_CACHE_DIR` stands in for it. The yardstick is
a CalculiX solve of the plate on 1,050 elements, {solve}. Times are medians of {rounds} rounds.

{times}

The job's best layout is {layout} (mm).
It is solved again on three nested meshes of quadratic elements. The converged value is extrapolated from the finest two
(Richardson), at the rate h^1.09 that the cut's re-entrant corner allows. The best layout known gives {best_known} um on
43,008 bilinear elements, so ours is solved on that mesh too.

{accuracy}
"""


def run() -> str:
    measured, solves = {"First": [], "Later": []}, []
    for _ in range(ROUNDS):
        with tempfile.TemporaryDirectory() as scratch:
            folder = Path(scratch)
            command = [sys.executable, "-m", "surrofem", "run", "fixture", "--workers", "2", "-o"]
            for name, runs in measured.items():
                runs.append(measure_command([*command, name], 2, folder, {"NUMBA_CACHE_DIR": str(folder / "kernels")}))
            best = json.loads((folder / "Later" / "summary.json").read_text(encoding="utf-8"))["best"]
        solves.append(contenders.calculix(1050, 5).seconds)
    solve, times = median(solves), []
    for (name, runs), most in zip(measured.items(), MOST_SOLVES, strict=True):
        seconds, peak_gb = median(one.seconds for one in runs), max(one.peak_gb for one in runs)
        target = verdict(f"{most}", seconds < most * solve)
        times.append([name, duration(seconds), f"{peak_gb:.2f} GB", f"{seconds / solve:.1f}", target])
    case = tomllib.loads((CASES / "fixture" / STUDY_FILE).read_text(encoding="utf-8"))
    values = {name: best[name] for name in case["factors"]}
    return TEXT.format(
        rounds=ROUNDS,
        solve=duration(solve),
        times=table(["Run", "Time", "Peak memory", "In CalculiX solves", "Target"], times),
        layout=", ".join(f"{name} = {value:.2f}" for name, value in values.items()),
        best_known=BEST_KNOWN_UM,
        accuracy=table(
            ["", "Largest deformation", "Difference", "Target"], _accuracy(case["simulator"], values, best[RESPONSE])
        ),
    )


def _accuracy(section: dict, values: dict[str, float], reported: float) -> list[list[str]]:
    nested = [remeshed(section, {"element": "quad8", "size": 5, "refine": refine}, values) for refine in (1, 2, 4)]
    coarse, fine = (found[RESPONSE] for found in nested[-2:])
    converged = fine + (fine - coarse) / (2**CORNER_RATE - 1)
    plate = read_plate(1050)["simulator"]
    bilinear = remeshed(plate, plate["mesh"] | {"refine": 32}, values)
    error, excess = reported / converged - 1, bilinear[RESPONSE] / BEST_KNOWN_UM - 1
    return [
        *([f"{found['elements']:,} quadratic elements", f"{found[RESPONSE]:.4f} um", "", ""] for found in nested),
        ["Converged", f"{converged:.4f} um", "", ""],
        [
            "Reported by the job",
            f"{reported:.4f} um",
            f"{100 * error:+.2f} % from converged",
            verdict("within 2 %", abs(error) <= 0.02),
        ],
        [
            f"{bilinear['elements']:,} bilinear elements",
            f"{bilinear[RESPONSE]:.4f} um",
            f"{100 * excess:+.2f} % from the best known",
            verdict("at most 2 % above", excess <= 0.02 and bilinear["holds"]),
        ],
    ]
