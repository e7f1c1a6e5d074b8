"""What a fixture's optimum must pass before it goes to the shop."""

import math
from collections.abc import Collection, Iterator, Mapping
from typing import Any, Protocol

import numpy as np
import pandas as pd

from surrofem.core.factors import Factor, Space
from surrofem.core.protocols import MOST_SWING, SAFE, SWING, Simulator
from surrofem.core.wording import number, percent
from surrofem.fem.answers.scatter import fresh_probabilities
from surrofem.fem.solver import Solver
from surrofem.fem.spec.fixture import FixtureSpec, ScatterSpec
from surrofem.fem.spec.loading import loading_at
from surrofem.fem.spec.numbers import names_in

CLAMP_OFF, CUTTER_OFF = 0.05, 0.2
RESERVE = 1e-3  # on the loads, for the last digit of what the sheet derives from the factors, such as x and y
NEGLIGIBLE_UM = 0.01  # a smaller deformation is compared as if it were this large
UNCHECKED = 20.0  # the swing of a layout that is not worth checking, and the most of any other
_DEFORMATIONS = ("max_deformation_um", "surface_error_um")


class Fixture(Protocol):
    """What the checks need of the fixture's simulator."""

    spec: FixtureSpec
    workers: int

    def solver(self, values: Mapping[str, Any]) -> Solver: ...
    def groups(self, points: pd.DataFrame, rows: np.ndarray) -> Iterator[tuple[dict[str, float], np.ndarray]]: ...
    def finer(self, values: Mapping[str, Any]) -> Simulator | None: ...
    def variant(self, scatter: ScatterSpec | None, peak: bool) -> Simulator: ...


class FixtureRelease:
    """See `core.protocols.Release`. Each check is made if `release_checks` lists it."""

    def __init__(self, simulator: Fixture) -> None:
        self._simulator, self._spec = simulator, simulator.spec
        self._checks = set(self._spec.release_checks)
        tolerance = self._spec.tolerance_um if "tolerance" in self._checks and self._spec.cuts else None
        self.limits = [f"surface_error_um <= {tolerance:.15g}"] if tolerance else []
        self.resamples = "samples" in self._checks

    def written(self, space: Space) -> Space:
        """Four digits, as the set-up sheet gives forces; positions get a fifth if it is no finer than 0.01."""
        factors, places = dict(space), names_in([contact.at for contact in self._spec.contacts])
        for name, factor in space.items():
            if factor.count is None and "rounding" in self._checks:
                low, high = factor.bounds
                decimals = max(0, 3 - math.floor(math.log10(max(abs(low), abs(high)))))
                per_unit = 10 ** (decimals + (name in places and decimals < 2))
                first, last = math.ceil(low * per_unit - 1e-6), math.floor(high * per_unit + 1e-6)
                if first < last < first + 1e9:
                    factors[name] = Factor(low=first / per_unit, high=last / per_unit, step=1 / per_unit)
        return Space(factors)

    def watched(self, objective: Collection[str]) -> list[str]:
        return [name for name in _DEFORMATIONS if name in objective and "cancellation" in self._checks]

    def checked(self, table: pd.DataFrame, watched: Collection[str], lazy: bool = False) -> pd.DataFrame:
        (margin,), clamps = self._spec.margins, len(self._spec.clamps)
        safe, swing = table[margin].to_numpy(float, copy=True), np.where(table["status"] == "ok", 1.0, np.nan)
        ways = np.vstack([np.eye(clamps), -np.eye(clamps)])
        if "safety" in self._checks:
            cases = 1 + (CLAMP_OFF + RESERVE) * ways if clamps else np.ones((1, 0))
            cutter = np.full(len(cases), self._spec.safety_factor * (1 + RESERVE))
            rows = np.flatnonzero(np.isfinite(safe))
            safe[rows] = np.minimum(safe[rows], self._cases(table, rows, cases, cutter, [margin])[0].min(axis=1))
        if watched:
            cases = np.vstack([1 + CLAMP_OFF * ways, np.ones((2, clamps))])
            cutter = np.concatenate([np.ones(len(ways)), [1 - CUTTER_OFF, 1 + CUTTER_OFF]])
            rows = np.flatnonzero(safe >= 0 if lazy else np.isfinite(safe))
            worst = self._cases(table, rows, cases, cutter, list(watched)).max(axis=2)
            nominal = np.maximum([table[name].to_numpy(float)[rows] for name in watched], NEGLIGIBLE_UM)
            swing *= UNCHECKED
            swing[rows] = np.minimum((worst / nominal).max(axis=0), UNCHECKED)
        return table.assign(**{SAFE: safe, SWING: swing})

    def _cases(
        self, table: pd.DataFrame, rows: np.ndarray, clamps: np.ndarray, cutter: np.ndarray, names: list[str]
    ) -> np.ndarray:
        """Responses, (names, rows, cases), under factors on the clamps' forces and on the cutter's loads."""
        simulator, found = self._simulator, np.empty((len(names), len(table), len(cutter)))
        loading = loading_at(self._spec, {name: table[name].to_numpy() for name in table}, len(table))
        for shape, members in simulator.groups(table, rows) if len(rows) else ():
            some, case = loading.rows(members.repeat(len(cutter))), np.tile(np.arange(len(cutter)), len(members))
            shared = len(some.cut_force) == 1 and np.ptp(cutter) == 0
            cut_force = some.cut_force * (cutter[0] if shared else cutter[case, None, None])
            some = some._replace(clamp_force=some.clamp_force * clamps[case], cut_force=cut_force)
            solved = simulator.solver(shape).solve(some, workers=simulator.workers, peak=_DEFORMATIONS[0] in names)
            found[:, members] = [solved.responses[name].reshape(len(members), -1) for name in names]
        return found[:, rows]

    def resampled(self, table: pd.DataFrame, count: int, seed: int) -> pd.DataFrame:
        simulator, table = self._simulator, table.copy()
        loading = loading_at(self._spec, {name: table[name].to_numpy() for name in table}, len(table))
        for shape, rows in simulator.groups(table, np.flatnonzero(table["status"] == "ok")):
            solver, some = simulator.solver(shape), loading.rows(rows)
            for name, shares in fresh_probabilities(solver, self._spec, some, count, seed, simulator.workers).items():
                table.loc[table.index[rows], name] = shares
        return table

    def for_search(self, needed: Collection[str] | None, widening: float) -> Simulator:
        scatter = self._spec.scatter
        if needed is not None and not set(needed) & set(self._spec.chances):
            scatter = None
        elif scatter is not None:
            deviations = scatter.model_dump(exclude={"samples"})
            scatter = scatter.model_copy(update={key: one * widening for key, one in deviations.items()})
        return self._simulator.variant(scatter, needed is None or _DEFORMATIONS[0] in needed)

    def finer(self, values: Mapping[str, Any]) -> Simulator | None:
        return self._simulator.finer(values) if "steps" in self._checks else None

    def account(self, row: dict[str, Any], watched: Collection[str]) -> list[str]:
        said = []
        if "safety" in self._checks:
            loads = [f"at {self._spec.safety_factor:g} times the cutter's loads"] * bool(self._spec.cuts)
            loads += [f"with any one clamp {percent(CLAMP_OFF)} off"] * bool(self._spec.clamps)
            verdict = "holds {}, by {} N" if row[SAFE] >= 0 else "lets go {}: it is {} N short"
            said.append(f"The layout {verdict.format(' '.join(loads) or 'as loaded', number(abs(row[SAFE]), 3))}.")
        if watched:
            times = f"{'over ' * (row[SWING] >= UNCHECKED)}{number(row[SWING], 3)} times"
            said.append(
                f"With a clamp {percent(CLAMP_OFF)} or the cutter's loads {percent(CUTTER_OFF)} off, "
                f"{' or '.join(watched)} reaches {times} its value; {MOST_SWING:g} is allowed."
            )
        return said
