"""How near adaptive search comes to the optimum in 52 solver runs, beside scalar constrained expected improvement."""

import time

import numpy as np
import pandas as pd
from threadpoolctl import threadpool_limits

import surrofem
from benchmarks.expected_improvement import expected_improvement
from benchmarks.fixtures import fixture_text, study_of
from benchmarks.page import duration, table, verdict
from benchmarks.plates import plate_path
from surrofem.optimize.search import search
from surrofem.study.search.adaptive import adaptive_optimum
from surrofem.study.study import Study

RESPONSE, BUDGET, TRIALS = "max_deformation_um", 52, 10
DIRECT_BUDGET = 30_000  # layouts, for the optimum of a fixture with friction

TEXT = """
## Adaptive search

The gap is how far the best feasible run of {budget} lies above the optimum, which direct search finds. The plate has
seeds 0 to {last}; the fixtures are seeds 0 to {last} of `benchmarks/fixtures.py`, searched once each. The peer is
constrained expected improvement on the scalars: scikit-learn's Matern 5/2 processes of the logarithm of the deformation
and of the least reaction, refitted after every run, from a Latin hypercube as large as ours. Times are CPU times of a
whole search. The fixtures with friction are those of [field models](#field-models). Their constraint is on the hold
margin, and their optimum is the best of {direct:,} layouts of direct search.

{gaps}
"""


def optimum(study: Study, budget: int | None = None) -> float:
    assert study.file.optimize is not None
    with study.campaign(None, 1) as campaign:
        found = search(lambda points: campaign.evaluate(points).table, study.space, study.file.optimize, budget=budget)
    return float(found.best[RESPONSE])


def trial(study: Study, least: float, seed: int) -> dict[str, float]:
    assert study.file.optimize is not None
    start = time.process_time()
    with study.campaign(None, 1) as campaign:
        found = adaptive_optimum(study.file, campaign, study.file.optimize, BUDGET, None, seed).optimum
    ours, middle = found.best[RESPONSE] if found.feasible else np.inf, time.process_time()
    peer = expected_improvement(study, BUDGET, seed)
    least = min(least, ours, peer)
    seconds = {"ours time": middle - start, "peer time": time.process_time() - middle}
    return {"ours": 100 * (ours / least - 1), "peer": 100 * (peer / least - 1)} | seconds


def _cells(trials: pd.DataFrame) -> list[str]:
    return [
        f"{trials[one].median():.2f} %, {trials[one].max():.2f} %, {duration(trials[f'{one} time'].median())}"
        for one in ("ours", "peer")
    ]


def run() -> str:
    with threadpool_limits(1):
        plate = surrofem.load(plate_path(1050))
        least = optimum(plate)
        plates = pd.DataFrame([trial(plate, least, seed) for seed in range(TRIALS)])
        studies = (study_of(fixture_text(seed)) for seed in range(TRIALS))
        fixtures = pd.DataFrame([trial(study, optimum(study), seed) for seed, study in enumerate(studies)])
        studies = (study_of(fixture_text(seed, friction=True)) for seed in range(TRIALS))
        sliding = pd.DataFrame([trial(one, optimum(one, DIRECT_BUDGET), seed) for seed, one in enumerate(studies)])
    near = plates["ours"].median() <= 0.5 and plates["ours"].max() <= 2
    rows = [
        ["plate-1050", *_cells(plates), verdict("median 0.5 %, worst 2 %", near)],
    ]
    for name, trials in (("fixtures", fixtures), ("with friction", sliding)):
        ahead = trials["ours"].median() <= trials["peer"].median() / 5
        rows.append([f"{TRIALS} {name}", *_cells(trials), verdict("a fifth of the peer's median", ahead)])
    header = ["Study", "Adaptive search: median gap, worst gap, time", "Expected improvement", "Target"]
    return TEXT.format(budget=BUDGET, direct=DIRECT_BUDGET, last=TRIALS - 1, gaps=table(header, rows))
