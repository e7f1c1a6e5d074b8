"""The fixture solver as a simulator: tables of factors in, tables of responses out."""

import hashlib
import json
import threading
from collections.abc import Iterator, Mapping
from functools import cache, cached_property
from typing import Any

import numpy as np
import pandas as pd
import psutil

from surrofem.core.errors import InputError
from surrofem.core.factors import Space
from surrofem.core.fields import FieldLayout, Reduction
from surrofem.core.protocols import Cost, Outcome
from surrofem.fem.answers.assessment import Assessment
from surrofem.fem.answers.release import FixtureRelease
from surrofem.fem.answers.scatter import probabilities
from surrofem.fem.contact import problems
from surrofem.fem.contact.margins import holds
from surrofem.fem.cost import cost_of
from surrofem.fem.mesh.mesh_file import with_cells
from surrofem.fem.model import Model
from surrofem.fem.plane.rehearsal import rehearsing
from surrofem.fem.solution import Layout, Solution
from surrofem.fem.solved import Solved
from surrofem.fem.solver import Solver, new_solver
from surrofem.fem.spec.fixture import FixtureSpec, ScatterSpec
from surrofem.fem.spec.geometry import Geometry, geometry_at, geometry_factors
from surrofem.fem.spec.loading import Loading, loading_at
from surrofem.fem.spec.plausible import TRIED, spanning_points
from surrofem.fem.spec.rules import loading_rules
from surrofem.fem.spec.strain import TOO_LARGE, nominal_strain, overstrained, strain_factors, strain_message
from surrofem.fem.steps import with_twice_the_steps

REDUCTIONS = {
    "max_deformation_um": Reduction("displacement_um", "max_norm"),
    "surface_error_um": Reduction("surface_um", "max_abs"),
    "min_reaction_N": Reduction("reaction_N", "min"),
    "slip_margin_N": Reduction("slip_N", "min"),
    "min_clamp_force_N": Reduction("clamp_N", "min"),
    "hold_margin_N": Reduction("hold_N", "min"),
}
REVISION = 2  # raise it with any change that alters results, so that stored runs are not taken for current ones
_MAX_GEOMETRIES_KEPT = 64


class FixtureSimulator:
    """Rows that share a geometry share its mesh, factorisations and table, also from one batch to the next."""

    noisy, declares_all = False, True
    notes: tuple[str, ...] = ()

    def __init__(self, spec: FixtureSpec, peak: bool = True, space: Space | None = None) -> None:
        """Without `peak` there is no largest displacement, which is most of the work. `space` sizes a solid's table."""
        spec = with_cells(spec)
        self.spec, self._peak, self._space = spec, peak, space
        self.responses = {name: unit for name, unit in spec.responses.items() if peak or name != "max_deformation_um"}
        self._reductions = {name: REDUCTIONS[name] for name in self.responses if name in REDUCTIONS}
        if not spec.determinate:  # `reaction_N` has the true reactions
            self._reductions["min_reaction_N"] = Reduction("stuck_reaction_N", "min")
        self.grouping = sorted(geometry_factors(spec))
        self.margins, self.probabilities = spec.margins, spec.chances
        self._solvers: dict[Geometry, Solver] = {}
        self._finer: FixtureSimulator | None = None
        self._lock = threading.Lock()
        self.workers = 1  # as last prepared for
        for rule in loading_rules(spec):
            if not rule.varies and not rule.met({}):
                raise InputError(f"simulator: {rule.message}, not {rule.expression.text}.")
        self._rules = [rule for rule in loading_rules(spec) if rule.varies]
        self._strain_varies = bool(strain_factors(spec))  # if not, the study is checked as a whole

    def __reduce__(self) -> tuple[Any, ...]:
        return FixtureSimulator, (self.spec, self._peak, self._space)

    @cached_property
    def cost(self) -> Cost:
        return cost_of(self.spec, None if self.grouping else self.solver({}).model)

    @property
    def release(self) -> FixtureRelease | None:
        return FixtureRelease(self) if self.spec.release_checks else None

    def finer(self, values: Mapping[str, Any]) -> "FixtureSimulator | None":
        """The same fixture with twice the steps; None if no cut can take more in the layout `values`."""
        if self._finer is None:
            if (spec := with_twice_the_steps(self.spec)) is None:
                return None
            if spec.influence == "table":  # it may well solve just one layout
                spec = spec.model_copy(update={"influence": "auto"})
            self._finer = FixtureSimulator(spec, space=self._space)
        self._finer.workers = self.workers
        try:
            self._finer.solver(values)
        except InputError:
            return None
        return self._finer

    def variant(self, scatter: ScatterSpec | None, peak: bool) -> "FixtureSimulator":
        """The same fixture with other scatter. It shares the meshes and tables."""
        other = FixtureSimulator(self.spec.model_copy(update={"scatter": scatter}), peak, self._space)
        other._solvers, other._lock, other.workers = self._solvers, self._lock, self.workers
        return other

    @property
    def shares_memory(self) -> bool:
        return not self.grouping

    @cached_property
    def fingerprint(self) -> str:
        return hashlib.sha256(json.dumps([REVISION, self.spec.deciding], sort_keys=True).encode()).hexdigest()

    def check(self) -> None:
        """Mesh the part, if all layouts share it, so that a mistake in the geometry shows before any work starts."""
        if not self.grouping:
            self.solver({})

    def prepare(self, runs: int, workers: int = 1) -> int:
        if self.grouping:
            return 1
        self.workers, solver = workers, self.solver({})
        alone = self.spec.dimension == 3 or workers == 1 or runs <= solver.least_batch or solver.tabulated
        if alone or not self._space:
            solver.prepare(runs, workers)
        else:
            middle = self._space.from_unit(np.full((1, len(self._space)), 0.5))
            loading = loading_at(self.spec, {name: middle[name].to_numpy() for name in middle}, 1)
            with rehearsing(solver.model, loading):
                solver.model.pads(loading)
                solver.prepare(runs, workers)
        return solver.least_batch

    def field_layout(self) -> FieldLayout | None:
        if self.grouping:
            return None
        model = self.solver({}).model
        live_cells = np.array([model.machining.live(state.stage) for state in model.states])
        mesh = {
            "nodes_mm": model.mesh.nodes,
            "cells": model.mesh.cells,
            "live_cells": live_cells,
            "state_names": np.array([state.name for state in model.states]),
            "locator_names": np.array([locator.name for locator in self.spec.locators]),
        }
        live_nodes = np.array([model.mesh.live_nodes(live) for live in live_cells])
        return FieldLayout(
            self._reductions,
            {"displacement_um": live_nodes},
            mesh,
        )

    def field_values(self) -> int:
        if self.grouping:
            return 0
        model = self.solver({}).model
        per_state = model.mesh.nodes.size + 4 * len(self.spec.contacts) + 1 + model.machining.gauges  # with the margins
        return len(model.states) * per_state

    def simulate(self, points: pd.DataFrame, fields: bool = False) -> Outcome:
        count = len(points)
        values = {name: points[name].to_numpy() for name in points.columns}
        loading = loading_at(self.spec, values, count)
        extremes = np.full((len(self.responses), count), np.nan)
        reasons, reason_of = [""], np.zeros(count, dtype=np.int64)
        arrays: dict[str, np.ndarray] = {}

        def refuse(rows: np.ndarray, reason: str) -> None:
            reason_of[rows] = len(reasons)
            reasons.append(reason)

        if self._strain_varies:
            refuse(overstrained(self.spec, values, loading), TOO_LARGE)
        for rule in self._rules:
            refuse(~rule.met(values), rule.message)
        for shape, rows in self.groups(points, np.flatnonzero(reason_of == 0)):
            try:
                solver = self.solver(shape)
            except InputError as error:
                if not shape:
                    raise
                refuse(rows, str(error).removeprefix("simulator").lstrip(".: ").rstrip("."))
                continue
            which = slice(None) if len(rows) == count else rows
            some = loading.rows(which)
            solved = self._solve(solver, some, fields and not shape)
            extremes[:, which] = [solved.responses[name] for name in self.responses]
            for problem in np.unique(solved.problem[solved.problem != problems.OK]):
                refuse(rows[solved.problem == problem], solver.model.describe(problem))
            arrays = {name: _spread(array, rows, count) for name, array in self._fields(solved).items()}

        if not np.isfinite(extremes.sum()):
            refuse((reason_of == 0) & ~np.isfinite(extremes).all(axis=0), "its numbers are too large or small to solve")
            extremes[:, reason_of > 0] = np.nan

        table = dict(zip(self.responses, extremes, strict=True))
        table["holds"] = holds(self.spec, table)
        table["status"] = pd.array(["ok", "invalid"], dtype="str").take(np.minimum(reason_of, 1))
        table["reason"] = pd.array(reasons, dtype="str").take(reason_of)
        return Outcome(pd.DataFrame(table, copy=False), arrays)

    def layout(self, values: Mapping[str, Any]) -> Layout:
        """The layout for one value of each factor. Raises if the geometry or the loading means nothing."""
        for rule in self._rules:
            if not rule.met(values):
                raise InputError(f"simulator: {rule.message}, not {float(rule.expression(values)):g}.")
        return Layout(self.spec, dict(values), self.solver(values).model, loading_at(self.spec, values, 1))

    def solve(self, values: Mapping[str, Any]) -> Solution:
        """Solve one layout, keeping every state's displacements and reactions."""
        layout = self.layout(values)
        if self._strain_varies and overstrained(self.spec, values, layout.loading)[0]:
            raise InputError(strain_message(nominal_strain(self.spec, values, layout.loading)[0]))
        solved = self._solve(self.solver(values), layout.loading, True)
        arrays = {name: array[0] for name, array in solved.arrays.items()}
        states = pd.Index([state.name for state in layout.model.states], name="state")
        names = [contact.name for contact in self.spec.contacts]
        normal, shear = (pd.DataFrame(one, states, names) for one in (arrays["normal"], arrays["shear"]))
        movement = arrays.get("movement", np.zeros((len(states), layout.model.channels.supports)))
        margin = pd.Series(arrays.get("hold_margin_N", arrays["min_reaction_N"].min(axis=1)), states)
        responses = {name: float(solved.responses[name][0]) for name in self.responses}
        reason = layout.model.describe(solved.problem[0]) if solved.problem[0] != problems.OK else ""
        surface, moved, gauges = arrays["surface"], arrays["displacement"], arrays.get("gauges")
        return Solution(layout, reason, responses, normal, shear, surface, moved, movement, margin, gauges)

    def assess(self, solution: Solution, estimate_error: bool = True, space: Space | None = None) -> Assessment:
        """The answers for a valid layout. The estimates of the error take a few further factorisations."""
        from surrofem.fem.answers.assessing import assess

        values, twice = solution.layout.values, None
        if estimate_error and self._finer is not None and (finer := self.finer(values)):  # the release has solved it
            twice = finer.solver(values), finer.layout(values).loading
        return assess(self.solver(values), solution, estimate_error, self.workers, space or {}, twice)

    def _solve(self, solver: Solver, loading: Loading, fields: bool) -> Solved:
        solved = solver.solve(loading, fields, self.workers, self._peak)
        if self.spec.scatter is not None:
            chances = probabilities(solver, self.spec, loading, self.workers)
            solved.responses |= {
                name: np.where(solved.problem == problems.OK, one, np.nan) for name, one in chances.items()
            }
        return solved

    def _fields(self, solved: Solved) -> dict[str, np.ndarray]:
        if "displacement" not in (arrays := solved.arrays):
            return {}
        fields = {"displacement_um": arrays["displacement"], "surface_um": arrays.get("gauges", arrays["surface"])}
        fields["reaction_N"] = arrays["normal"][:, :, : len(self.spec.locators)]
        return fields | {one.field: arrays[name] for name, one in self._reductions.items() if name in arrays}

    def groups(self, points: pd.DataFrame, rows: np.ndarray) -> Iterator[tuple[dict[str, float], np.ndarray]]:
        """Each distinct value of the factors that shape the part, with those of `rows` that have it."""
        if not self.grouping:
            yield {}, rows
            return
        shapes = points[self.grouping].iloc[rows]
        for members in shapes.groupby(self.grouping, sort=False, dropna=False).indices.values():
            yield shapes.iloc[members[0]].to_dict(), rows[members]

    def solver(self, values: Mapping[str, Any]) -> Solver:
        """The solver of the geometry that these values give."""
        geometry, memory = geometry_at(self.spec, values), self.spec.memory_limit_gb * 1e9
        with self._lock:
            solver = self._solvers.pop(geometry, None) or self._new_solver(Model(geometry), memory)
            room = (memory if self.spec.dimension == 2 else _machine_memory()) / 4  # for the other solvers
            while len(self._solvers) >= _MAX_GEOMETRIES_KEPT or sum(s.nbytes for s in self._solvers.values()) > room:
                del self._solvers[next(iter(self._solvers))]
            self._solvers[geometry] = solver
        return solver

    def _new_solver(self, model: Model, memory: float) -> Solver:
        spanned = self._space if model.mesh.dimension == 3 else None
        bounds = loading_at(self.spec, spanning_points(spanned), TRIED) if spanned else None
        margin = 4 * self.spec.scatter.position if self.spec.scatter else 0
        return new_solver(model, self.spec.influence, memory, bounds, margin)


@cache
def _machine_memory() -> int:
    return psutil.virtual_memory().total


def _spread(array: np.ndarray, rows: np.ndarray, count: int) -> np.ndarray:
    if len(rows) == count:
        return array
    whole = np.full((count, *array.shape[1:]), np.nan)
    whole[rows] = array
    return whole
