"""Solid parts beside CalculiX, and how the set-up grows with the mesh."""

import os
import tempfile
import time
from pathlib import Path
from typing import Any

import numpy as np

from benchmarks.measure import measure_call, measure_command
from benchmarks.page import duration, figure, table, verdict
from benchmarks.solid_parts import PARTS, solid_text

BATCH, PEAK_BATCH, STEPS = 1000, 60, 3
TARGETS = {"cold": 20, "each": 2000, "contacts": 20_000}
FINER = 1.68  # gives the bulky part over 500,000 unknowns

TEXT = """
## Solids

The two parts of `benchmarks/solid_parts.py`, with friction and {states} states, on one core. CalculiX solves the
exported linear deck. It factorises afresh in every step, so the first {steps} are run, and their time is scaled to all.
"From cold" is a fresh process with an empty cache of factors: imports, meshing, factorising and every response.
The set-up of a campaign also has the table of flexibilities; "again" is the next command's, from the cache.

{times}

{setups}

The bulky part on a finer mesh, from cold. A sparse factorisation's work grows with the square of the unknowns.

{growth}
"""


def run() -> str:
    measure_call(ours, "bulky", 0.3, 100)  # fills the cache of compiled kernels
    times, setups, colds = [], [], {}
    for part, (_, element, _) in PARTS.items():
        with tempfile.TemporaryDirectory() as cache:
            os.environ["SURROFEM_CACHE"] = cache
            cold = colds[part] = measure_call(ours, part, 1, 0)
            study, points = _study(part, 1, 0)
            theirs, difference = calculix(study.solve(points.iloc[0].to_dict()))
            campaign, again = (measure_call(ours, part, 1, runs) for runs in (BATCH, 16))
        own = campaign.output | {"cold": cold.seconds}
        cells = [
            f"{duration(own[key])}, {figure(ratio)} times ({verdict(f'{goal:,}', ratio >= goal)})"
            for key, goal in TARGETS.items()
            for ratio in [theirs / own[key]]
        ]
        times.append([f"{part}, `{element}`", f"{own['unknowns']:,}", duration(theirs), *cells, f"{difference:.0e}"])
        setup, peak = cold.seconds + own["setup"], max(cold.peak_gb, campaign.peak_gb)
        setups.append(
            [part, duration(setup), duration(again.output["setup"]), f"{peak:.2f} GB ({verdict('4', peak < 4)})"]
        )
    with tempfile.TemporaryDirectory() as cache:
        os.environ["SURROFEM_CACHE"] = cache
        large = measure_call(ours, "bulky", FINER, 0)
    del os.environ["SURROFEM_CACHE"]
    power = np.log(large.seconds / colds["bulky"].seconds) / np.log(
        large.output["unknowns"] / colds["bulky"].output["unknowns"]
    )
    memory = f"{large.peak_gb:.2f} GB ({verdict('12', large.peak_gb < 12)})"
    return TEXT.format(
        states=own["states"],
        steps=STEPS,
        times=table(
            [
                "Part",
                "Unknowns",
                "CalculiX",
                "From cold",
                "Each further layout",
                "Without the largest displacement",
                "Difference",
            ],
            times,
        ),
        setups=table(["Part", "Set-up of a campaign", "Again", "Peak memory"], setups),
        growth=table(
            ["Unknowns", "Time", "Power of the unknowns", "Peak memory"],
            [
                [
                    f"{large.output['unknowns']:,}",
                    duration(large.seconds),
                    f"{power:.2f} ({verdict('2', power <= 2)})",
                    memory,
                ]
            ],
        ),
    )


def _study(part: str, finer: float, runs: int) -> tuple[Any, Any]:
    from benchmarks.fixtures import random_points, study_of

    study = study_of(solid_text(part, finer))
    return study, random_points(study, max(runs, 1), np.random.default_rng(0))


def ours(part: str, finer: float, runs: int) -> dict[str, float]:
    """One layout or, with `runs`, the seconds of a campaign's set-up and of each layout with and without the peak."""
    start = time.perf_counter()
    study, points = _study(part, finer, runs)
    simulator = study.simulator
    simulator.prepare(runs)
    assert study.simulate(points[:1], workers=1)["status"][0] == "ok"
    model = simulator.solver({}).model
    found = {"setup": time.perf_counter() - start, "unknowns": model.mesh.nodes.size, "states": len(model.states)}
    for key, solver, some in (
        ("each", simulator, points[:PEAK_BATCH]),
        ("contacts", simulator.variant(None, False), points),
    ):
        if runs:
            start = time.perf_counter()
            assert set(solver.simulate(some).table["status"]) == {"ok"}
            found[key] = (time.perf_counter() - start) / len(some)
    return found


def calculix(solution: Any) -> tuple[float, float]:
    """Its seconds for one layout, and the largest difference from our displacements, as a share of the largest."""
    from surrofem.fem.calculix import calculix_deck

    states, nodes, _ = solution.displacements.shape
    with tempfile.TemporaryDirectory() as folder:
        steps = calculix_deck(solution.layout, frd=False).split("*END STEP\n")[:STEPS]
        Path(folder, "job.inp").write_text("*END STEP\n".join([*steps, ""]), encoding="ascii")
        seconds = measure_command(["ccx", "job"], folder=Path(folder)).seconds
        printed = (
            Path(folder, "job.dat").read_text(encoding="ascii").split("displacements")[-1].splitlines()[2 : 2 + nodes]
        )
    ours_mm = solution.displacements[STEPS - 1] / 1000
    gaps = np.abs(np.loadtxt(printed)[:, 1:] - ours_mm)[ours_mm.any(axis=1)]
    return seconds * states / STEPS, float(gaps.max() / np.abs(ours_mm).max())
