"""The chance that the factors' scatter breaks a study's limits at one point."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import ndtr

from surrofem.campaign.campaign import Campaign
from surrofem.core.errors import InputError, SurrofemError
from surrofem.core.expression import Excess
from surrofem.core.progress import progress_bar
from surrofem.core.protocols import Simulator, random_stream
from surrofem.core.wording import count
from surrofem.optimize.risk.estimating import LEAST_WEIGHTED, NEGLIGIBLE, TOLERANCE, refine, sample
from surrofem.optimize.risk.sampling import Estimate, drivers
from surrofem.study.file.references import among
from surrofem.study.file.study_file import StudyFile

SAMPLED_RUNS = 40_000  # of a cheap solver, or as many as take `PATIENCE_S`
PATIENCE_S = 20
ROUND_OFF = 1e-14  # of the values in a limit, by which it may be missed
OTHER = "the run fails, is invalid or does not hold"


@dataclass(frozen=True)
class Risk:
    """`drivers` has each scattered factor's `share` and `mean_when_failing`; `causes` each limit's share."""

    failure_probability: float
    interval: tuple[float, float]
    solver_runs: int
    route: str
    point: Mapping[str, Any]
    drivers: Mapping[str, Mapping[str, float]]
    causes: Mapping[str, float]
    notes: tuple[str, ...]
    estimate: Estimate = field(repr=False)
    reuse: tuple[str, ...] = ()

    def summary(self) -> dict[str, Any]:
        return {key: value for key, value in vars(self).items() if key not in ("estimate", "reuse")}

    @property
    def sentence(self) -> str:
        (low, high), runs = self.interval, count(self.solver_runs, "solver run")
        source = f"from a model of {runs}" if self.route == "adaptive" else f"in {runs}"
        return f"Failure probability {self.failure_probability:.3g} (95 % interval {low:.3g} to {high:.3g}), {source}."


def check_risk(file: StudyFile, simulator: Simulator, limits: Sequence[Excess]) -> None:
    if not any(factor.sd for factor in file.space.values()):
        raise InputError(
            f"{file.path}: no factor has scatter; give one an sd, as in {{ low = 4, high = 7, sd = 0.1 }}."
        )
    if not limits and not simulator.margins:
        raise InputError(f"{file.path}: nothing says what failure is; list limits in optimize.subject_to.")


def risk_at(
    file: StudyFile,
    campaign: Campaign,
    point: Mapping[str, Any],
    limits: Sequence[Excess],
    budget: int | None,
    seed: int,
    cheap: bool | None = None,
    batch: int | None = None,
    most: float = 0,
) -> Risk:
    """`limits` are broken where they are negative. Runs may stop once the chance is far from `most`."""
    simulator, names = campaign.simulator, [name for name, factor in file.space.items() if factor.sd]
    centre, deviations = np.array([[point[name], file.space[name].sd] for name in names], dtype=float).T
    cost, reasons = simulator.cost, list[str]()
    direct = (cost.cheap if cheap is None else cheap) and (budget is None or budget >= LEAST_WEIGHTED)
    needed = sorted(set[str]().union(*(limit.names for limit in limits)))
    worked = False

    def solve(errors: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        nonlocal worked
        points = pd.DataFrame({**point, **dict(zip(names, (centre + errors * deviations).T, strict=True))})
        # Not through a listing campaign's own method: these runs are no candidates of its search.
        table = Campaign.evaluate(campaign, points[list(file.space)], keep=not (direct and cost.repeatable)).table
        ok, margins = (table["status"] == "ok").to_numpy(), np.full((len(table), len(limits)), np.nan)
        reasons.extend(table["reason"][~ok])
        advance(len(table))
        if ok.any():
            worked = True
            for name in needed:
                among(name, list(table), f"{file.path}: optimize.subject_to", "factor or response")
            for at, limit in enumerate(limits):
                sizes = table.loc[ok, sorted(limit.names)].to_numpy(float)
                excess = np.broadcast_to(limit(table[ok]), ok.sum())
                margins[ok, at] = np.where(abs(excess) < ROUND_OFF * abs(sizes).sum(axis=1), 0, excess)
        # The simulator's own scatter has its chance of passing at each of these points.
        passing = table[simulator.probabilities[-1]] if simulator.probabilities else table.get("holds", ok)
        return margins, np.where(ok, 1 - np.nan_to_num(pd.Series(passing).to_numpy(float, na_value=0)), 1.0)

    affordable = int(PATIENCE_S / max(cost.seconds(cost.dear), 1e-9))
    runs = budget or (min(SAMPLED_RUNS, max(affordable, LEAST_WEIGHTED)) if direct else 60 + 15 * len(names))
    rng = random_stream(seed, "risk")
    with progress_bar("Estimating risk", runs, campaign.progress) as advance:
        if direct or simulator.noisy or simulator.probabilities:
            found = sample(solve, len(names), runs, rng, outward=most > 0)
        else:
            found = refine(solve, len(names), runs, rng, batch, most)
    if not worked:
        raise SurrofemError(f"no run could be solved; the last one: {reasons[-1]}.")

    notes = []
    for name, value, deviation in zip(names, centre, deviations, strict=True):
        low, high = file.space[name].bounds
        beyond = ndtr((low - value) / deviation) + ndtr((value - high) / deviation)
        if beyond > max(TOLERANCE * found.probability, NEGLIGIBLE) and low < high:
            notes.append(f"Scatter takes {name} past its bounds with a chance of {beyond:.2g}; it is not cut off.")
    if reasons:
        notes.append(f"{count(len(reasons), 'run')} gave no result, which counts as failure; the last: {reasons[-1]}.")
    if not most and found.high > max((1 + 2 * TOLERANCE) * found.probability, NEGLIGIBLE):
        notes.append("These runs do not resolve the chance: go by the interval, or allow a larger budget.")
    mass = found.samples.weights * found.failing
    breaking = {limit.breach: one < 0 for limit, one in zip(limits, found.margins.T, strict=True)}
    breaking |= {OTHER: ~(found.margins < 0).any(axis=1)}
    shares, means = drivers(found)
    driving = {
        names[at]: {"share": float(shares[at]), "mean_when_failing": float(centre[at] + means[at] * deviations[at])}
        for at in np.argsort(-shares)
        if shares.any()
    }
    return Risk(
        found.probability,
        (found.low, found.high),
        found.runs,
        "adaptive" if found.modelled else "direct",
        point,
        driving,
        {text: float(mass[rows].sum() / mass.sum()) for text, rows in breaking.items() if mass @ rows > 0},
        tuple(notes),
        found,
    )
