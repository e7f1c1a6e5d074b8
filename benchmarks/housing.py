"""`surrofem run housing` beside one layout in CalculiX, and how near its answer is to the converged value."""

import json
import sys
import tempfile
from pathlib import Path

import surrofem
from benchmarks.fixtures import study_of
from benchmarks.measure import measure_command
from benchmarks.page import duration, table, verdict
from benchmarks.solids import calculix
from surrofem.study.cases import CASES, STUDY_FILE

RESPONSE, SIZES = "surface_error_um", (6, 4, 3)

TEXT = """
## The housing

`surrofem run housing` on two cores, as a whole process, with an empty cache of factors and with compiled kernels. It
has {unknowns:,} unknowns and {states} states. CalculiX solves the best layout's linear deck on one core, timed as for
[solids](#solids). That layout is also solved with cells of {sizes} mm. The converged value is extrapolated from the
finest two, for an error in proportion to the size.

{rows}
"""


def run() -> str:
    case = surrofem.load("housing")
    case.simulate(case.design()[:1], workers=1)  # compiles the kernels
    with tempfile.TemporaryDirectory() as scratch:
        command = [sys.executable, "-m", "surrofem", "run", "housing", "--workers", "2", "-o", "out"]
        job = measure_command(command, 2, Path(scratch), {"SURROFEM_CACHE": scratch})
        best = json.loads(Path(scratch, "out", "summary.json").read_text(encoding="utf-8"))["best"]
    values = {name: best[name] for name in case.space}
    solution, text = case.solve(values), (CASES / "housing" / STUDY_FILE).read_text(encoding="utf-8")
    theirs = calculix(solution)[0]
    found = [
        study_of(text.replace("size = 4\n", f"size = {size}\n")).solve(values).responses[RESPONSE] for size in SIZES
    ]
    converged = found[-1] + (found[-1] - found[-2]) / (SIZES[-2] / SIZES[-1] - 1)
    error = best[RESPONSE] / converged - 1
    rows = [
        ["One layout in CalculiX", duration(theirs), ""],
        ["The job", f"{duration(job.seconds)}, {job.peak_gb:.2f} GB", verdict("less time", job.seconds < theirs)],
        ["Surface error on each mesh", ", ".join(f"{one:.2f}" for one in found) + " um", ""],
        ["The job's, from converged", f"{100 * error:+.1f} %", verdict("within 3 %", abs(error) <= 0.03)],
    ]
    states, nodes, _ = solution.displacements.shape
    sizes = ", ".join(map(str, SIZES))
    return TEXT.format(unknowns=3 * nodes, states=states, sizes=sizes, rows=table(["", "Measured", "Target"], rows))
