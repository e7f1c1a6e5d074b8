"""Run the named benchmarks, by default all, and rewrite their sections of docs/benchmarks.md."""

import argparse
import importlib
import shutil

from benchmarks.measure import ROOT
from benchmarks.page import machine, with_section

# Each is a module here, whose `run()` returns its section in Markdown.
BENCHMARKS = [
    "solver",
    "contacts",
    "bracket",
    "solids",
    "housing",
    "large_mesh",
    "main_job",
    "cases",
    "paths",
    "campaign",
    "optimal_plans",
    "field_models",
    "solver_fields",
    "tables",
    "scalar_models",
    "default_search",
    "adaptive",
    "calibration",
    "search_methods",
    "risk",
]
PAGE = ROOT / "docs" / "benchmarks.md"


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    parser.add_argument("names", nargs="*", metavar="NAME", help=", ".join(BENCHMARKS))
    names = parser.parse_args().names or BENCHMARKS
    if unknown := [name for name in names if name not in BENCHMARKS]:
        parser.error(f"there is no benchmark '{unknown[0]}'; choose from {', '.join(BENCHMARKS)}.")
    if not shutil.which("ccx"):
        parser.error("CalculiX (ccx) is not on PATH; on Debian, install calculix-ccx.")
    measured_on = machine()
    for name in names:
        section = importlib.import_module(f"benchmarks.{name}").run().strip()
        section += f"\n\n`python -m benchmarks {name}`"
        print(section, end="\n\n", flush=True)
        page = with_section(PAGE.read_text(encoding="utf-8"), name, section)
        PAGE.write_text(with_section(page, "machine", measured_on), encoding="utf-8")


if __name__ == "__main__":
    main()
