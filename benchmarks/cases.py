"""`surrofem run` on the bundled cases that have no section of their own."""

import sys
import tempfile
from pathlib import Path

from benchmarks.measure import measure_command
from benchmarks.page import duration, table

CASES = ["bracket", "calculix-bracket", "fixture-paper", "bimetal", "thermoforming", "laser-bending", "spif-pillow"]

TEXT = """
## The bundled cases

`surrofem run NAME` as a whole process on two cores, with compiled kernels.

{}
"""


def run() -> str:
    rows = []
    with tempfile.TemporaryDirectory() as scratch:
        for name in CASES:
            seconds, peak_gb, _ = measure_command([sys.executable, "-m", "surrofem", "run", name], 2, Path(scratch))
            rows.append([f"`{name}`", duration(seconds), f"{peak_gb:.2f} GB"])
    return TEXT.format(table(["Case", "Time", "Peak memory"], rows))
