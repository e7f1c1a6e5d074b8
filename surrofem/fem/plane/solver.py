"""Solving batches of layouts on one geometry, from the cheaper source of influence fields that fits in memory."""

import threading
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from functools import cached_property
from typing import Any

from surrofem.fem.elastic.free_body import FreeBody
from surrofem.fem.kernel.regions import Regions
from surrofem.fem.model import Model
from surrofem.fem.plane.influence import Influence
from surrofem.fem.solved import Solved
from surrofem.fem.spec.loading import Loading

_CHUNK_BYTES = 2**20  # of amplitudes or fields per kernel call, to stay in cache
_PADS_AT_ONCE = 64  # columns per back-substitution
_MOST_FACTORISERS = 4  # each needs memory of its own
_CALL_COST = 16  # the overhead of one back-substitution, in columns


class PlaneSolver:
    """Thread-safe. `source` is "auto", "table" or "back-substitution"; `memory` limits what is kept, in bytes."""

    def __init__(self, model: Model, source: str, memory: float) -> None:
        self.model, self._source, self._memory = model, source, memory
        self._stages = range(model.machining.stages)
        self._table: Influence | None = None
        self._bodies: dict[int, FreeBody] = {}
        self._spent = 0  # columns back-substituted so far, for each stage
        self._lock = threading.Lock()

    @cached_property
    def _tree(self) -> Regions:
        return Regions(self.model.mesh.nodes, subdivide=True)

    @cached_property
    def _flat(self) -> Regions:
        return Regions(self.model.mesh.nodes, subdivide=False)

    @property
    def tabulated(self) -> bool:
        return self._table is not None

    @property
    def least_batch(self) -> int:
        """The fewest layouts that are worth a call: many, if each call has to factorise again."""
        if self.tabulated:  # a few milliseconds of work
            return min(max(2**15 // (len(self.model.states) * len(self.model.channels.contact)), 32), 256)
        guess = 600 * self.model.mesh.nodes.size * len(self._stages)  # bytes in all the factorisations
        return 64 if guess < self._memory else 4096

    @property
    def nbytes(self) -> int:
        """About how much memory the solver holds on to."""
        table = self._table_size(len(self._stages)) if self.tabulated else 0
        return table + sum(body.nbytes for body in list(self._bodies.values())) + 40 * self.model.mesh.cells.size * 8

    def prepare(self, layouts: int, workers: int = 1) -> None:
        """Build the table of all states, if it fits and these layouts, with those so far, repay it."""
        with self._lock:
            if self.tabulated or not self._table_pays(layouts, self._spent, len(self._stages)):
                return
            table = Influence(self.model, self._tree, self.model.track_loads, self._stages)
            _ = self.model.elasticity
            _each(lambda stage: table.fill(stage, self._body(stage)), self._stages, min(workers, _MOST_FACTORISERS))
            self._bodies.clear()
            self._table = table

    def solve(
        self, loading: Loading, fields: bool = False, workers: int = 1, peak: bool = True, stuck: bool = False
    ) -> Solved:
        """Without `peak`, which is most of the work, there is no largest displacement, and contact forces are kept.

        With `stuck`, every contact is taken to press and stick, so that all results are linear in the loads.
        """
        solved = Solved.empty(self.model, len(loading.at), fields, peak, stuck)
        self.prepare(len(loading.at), workers)
        if self._table is not None:
            self._from_table(self._table, loading, solved, 1)
        else:
            with self._lock:
                self._stage_by_stage(loading, solved, workers)
            if len(rows := solved.let_go_after_moving()):  # only now is it known that these have no lawful solution
                solved.take(rows, self.solve(loading.rows(rows), fields, workers, peak, stuck=True))
        solved.blank_invalid()
        return solved

    def _table_size(self, stages: int) -> int:
        states = (
            len(self.model.states)
            if stages > 1
            else 3 * max((cut.angles for cut in self.model.geometry.cuts), default=1)
        )
        return Influence.size(
            self._tree, self.model.track_loads.shape[1], stages, states, self.model.geometry.cut_loads
        )

    def _table_pays(self, layouts: int, spent: int, stages: int) -> bool:
        cost = spent + layouts * len(self.model.channels.contact)
        wanted = (
            cost > self.model.track_loads.shape[1] + _CALL_COST if self._source == "auto" else self._source == "table"
        )
        return wanted and self._table_size(stages) <= self._memory

    def _body(self, stage: int) -> FreeBody:
        return self._bodies.get(stage) or FreeBody(self.model.elasticity, self.model.machining.live(stage))

    def _stage_by_stage(self, loading: Loading, solved: Solved, workers: int) -> None:
        """One factorisation at a time, kept for the next batch while there is room."""
        layouts, contacts = len(loading.at), len(self.model.channels.contact)
        self._spent += layouts * contacts + _CALL_COST
        for stage in self._stages:
            body = self._body(stage)
            if stage not in self._bodies and self.nbytes + body.nbytes <= self._memory:
                self._bodies[stage] = body
            if self._table_pays(layouts, 0, 1):
                table = Influence(self.model, self._tree, self.model.track_loads, [stage])
                table.fill(stage, body)
                self._from_table(table, loading, solved, workers)
                del table
            else:
                self._back_substitute(stage, body, loading, solved, workers)
            del body

    def _from_table(self, table: Influence, loading: Loading, solved: Solved, workers: int) -> None:
        def chunk(rows: slice) -> None:
            some = loading.rows(rows)
            table.superpose(self.model.pads(some), some, solved, rows)

        numbers = len(self.model.channels.contact) + table.table.cut_loads + len(table.table.motions)
        if "displacement" in solved.arrays:
            numbers += self.model.mesh.nodes.size
        _each(chunk, _slices(len(loading.at), _CHUNK_BYTES // (8 * numbers * len(table.table.case))), workers)

    def _back_substitute(self, stage: int, body: FreeBody, loading: Loading, solved: Solved, workers: int) -> None:
        def chunk(rows: slice) -> None:
            some, unit_loads = loading.rows(rows), self.model.track_loads
            pads = self.model.pads(some)
            table = Influence(self.model, self._flat, unit_loads @ pads.as_matrix(unit_loads.shape[1]), [stage])
            table.fill(stage, body)
            table.superpose(pads.as_own_columns(), some, solved, rows)

        _each(chunk, _slices(len(loading.at), _PADS_AT_ONCE // len(self.model.channels.contact)), workers)


def _slices(count: int, size: int) -> list[slice]:
    return [slice(start, start + max(size, 1)) for start in range(0, count, max(size, 1))]


def _each(function: Callable[[Any], None], items: Iterable[Any], workers: int) -> None:
    if workers == 1:
        for item in items:
            function(item)
    else:
        with ThreadPoolExecutor(workers) as pool:
            list(pool.map(function, items))
