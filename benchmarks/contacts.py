"""Contacts that open and slide: random layouts against the law, and the time that a layout takes."""

import os
import subprocess
import tempfile
import time
import tomllib
from collections import Counter
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.contact_law import MOST_FORCE, MOST_MOVEMENT, examine, jumps
from benchmarks.measure import ROOT, measure_call
from benchmarks.page import duration, figure, table, verdict
from surrofem.core.schema import parse
from surrofem.fem.calculix import calculix_deck
from surrofem.fem.simulator import FixtureSimulator
from surrofem.fem.spec.fixture import FixtureSpec

FIXTURES, LAYOUTS = 200, 500
SWEPT_FIXTURES, SWEPT_LAYOUTS, JUMP = 27, 20, 0.01


def run() -> str:
    results = [examine(seed, LAYOUTS, searches=LAYOUTS) for seed in range(FIXTURES)]
    return "\n\n".join(["## Contacts that open and slide", law(results), sweeps(), speed()])


def law(results: list[tuple]) -> str:
    counts, breach = sum((one[0] for one in results), Counter()), max(one[1] for one in results)
    broken = sum(fault[0] == "breach" for one in results for fault in one[2])
    rows = [
        ("Undecided", counts["undecided"], verdict("none", not counts["undecided"])),
        ("Invalid", counts["invalid"], ""),
        ("Hold", counts["held"], ""),
        ("- with a pad that opens or slides", counts["moved"], ""),
        (f"- off the law by over 1e-6 N (at most {breach:.1e} N)", broken, verdict("none", not broken)),
        ("Let go", counts["gone"], ""),
        ("- no balance within the friction cones", counts["unbalanced"], ""),
        ("- a balance, but the search finds no lawful one", counts["none"], ""),
        ("- a balance, and the search finds a lawful one", counts["found"], verdict("none", not counts["found"])),
        ("- a balance, and the search did not finish", counts["unfinished"], ""),
    ]
    return f"""\
{counts["layouts"]:,} random layouts of {len(results)} plane fixtures on 48 elements: 4 to 12 pads, rigid or of 10 to
10,000 N/um, friction up to 0.6, screw and constant clamps, opposed pads, and six states whose forces change direction.
The checks use the mesh's stiffness and the pads' weights, and no code of the contact solver.

- **Where a layout holds,** each gap and slide is taken from the displacement fields. In every state, every pad must
  obey the law and every node must balance. A length counts as the force that moves that pad and the part so far.
- **Where it lets go,** a linear programme looks for any balance within the friction cones in the first state that
  fails. If there is none, that is a proof. If there is one, a mixed-integer programme searches all combinations of
  open, stuck and sliding pads, with that state's flexibilities and the slides so far. It covers forces up to
  {MOST_FORCE} times the sum of the loads, and movements up to a tenth of the part's length or, if that is less,
  {MOST_MOVEMENT:,} times what that sum does to the softest pad. A solution that it finds is one that we miss.

{table(["Layouts", "Count", "Target"], [(name, f"{count:,}", target) for name, count, target in rows])}"""


def sweeps() -> str:
    steps = np.concatenate([jumps(seed, SWEPT_LAYOUTS) for seed in range(SWEPT_FIXTURES)])
    smooth, target = (steps < JUMP).sum(), verdict("continuous", steps.max() < JUMP)
    return f"""\
In {len(steps)} layouts, the cutter's loads were scaled by up to 100 and bisected to the point of letting go. In
{smooth} of them, `hold_margin_N` passes through zero with a step of under {JUMP} N. The largest step is
{figure(steps.max())} N ({target})."""


def speed() -> str:
    rows = []
    for name in ("lifting", "sliding"):
        ours, theirs = measure_call(seconds, name).output
        ratio = theirs / ours
        rows.append((f"`{name}`", duration(theirs), duration(ours), figure(ratio), verdict("5,000", ratio >= 5000)))
    return f"""\
Processor time per layout on one core, after set-up, for the rows of `tests/reference` that hold while a pad opens or
slides. Each is the median of five runs. CalculiX solves the exported linear deck, which is given the gaps and slides.

{table(["Study", "CalculiX", "surrofem", "Times faster", "Target"], rows)}"""


def seconds(name: str) -> tuple[float, float]:
    """Our processor time for a layout, and CalculiX's."""
    path = ROOT / "tests" / "reference" / name
    study, rows = tomllib.loads(path.with_suffix(".toml").read_text("utf-8")), pd.read_csv(path.with_suffix(".csv"))
    simulator = FixtureSimulator(parse(FixtureSpec, study["simulator"], "simulator"))
    rows = rows.loc[rows.holds & (rows.opens | rows.slides), list(study["factors"])]
    batch, ours, theirs = pd.concat([rows] * (5000 // len(rows))), [], []  # no row follows its like, to share its work
    simulator.simulate(batch)
    with tempfile.TemporaryDirectory() as folder:
        for row in rows[:5].to_dict("records"):
            Path(folder, "job.inp").write_text(calculix_deck(simulator.layout(row), frd=False), encoding="ascii")
            start = sum(os.times()[2:4])
            subprocess.run(["ccx", "job"], cwd=folder, check=True, capture_output=True)
            theirs.append(sum(os.times()[2:4]) - start)
            start = time.process_time()
            simulator.simulate(batch)
            ours.append((time.process_time() - start) / len(batch))
    return float(np.median(ours)), float(np.median(theirs))
