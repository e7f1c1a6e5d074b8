"""Solving batches of layouts on one geometry, from the cheaper source of influence fields that fits in memory."""

import threading
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cached_property
from typing import Any

import numpy as np

from surrofem.fem.elastic.blas import one_blas_thread
from surrofem.fem.elastic.factors import Factors
from surrofem.fem.elastic.free_body import FreeBody
from surrofem.fem.kernel.regions import Regions
from surrofem.fem.model import Model
from surrofem.fem.plane.influence import Influence
from surrofem.fem.solved import Solved
from surrofem.fem.spec.loading import Loading

_CHUNK_BYTES = 2**20  # of amplitudes or fields per kernel call, to stay in cache
_PADS_AT_ONCE = 64  # columns per back-substitution
_CALL_COST = 16  # the overhead of one back-substitution, in columns


class PlaneSolver:
    """Thread-safe. `source` is "auto", "table" or "back-substitution"; `memory` limits what is kept, in bytes."""

    def __init__(self, model: Model, source: str, memory: float) -> None:
        self.model, self._source, self._memory = model, source, memory
        self._stages = range(model.machining.stages)
        self._table: Influence | None = None
        self._recent: tuple[bytes | None, dict[int, Influence]] = None, {}  # the last pads, and their fields by stage
        self._spent = 0  # columns back-substituted so far, for each stage
        self._lock = threading.Lock()

    @cached_property
    def _factors(self) -> Factors:
        factors = Factors(self.model.elasticity, self.model.machining.gone_at, len(self._stages))
        factors.factorise()
        return factors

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
        """The fewest layouts that are worth a call: many, if each call has to tabulate its stages again."""
        if self.tabulated:  # a few milliseconds of work
            each = len(self.model.states) * len(self.model.channels.contact) * len(self.model.mesh.nodes) ** 0.5
            return min(max(int(4e5 / each), 32), 256)
        return 64 if self._table_size(len(self._stages)) <= self._memory else 4096

    @property
    def nbytes(self) -> int:
        """About how much memory the solver holds on to."""
        table = self._table_size(len(self._stages)) if self.tabulated else 0
        factors = self._factors.file_bytes if "_factors" in vars(self) else 0
        return table + factors + self._own_size * bool(self._recent[0]) + 320 * self.model.mesh.cells.size

    def prepare(self, layouts: int, workers: int = 1) -> None:
        """Build the table of all states, if it fits and these layouts, with those so far, repay it."""
        with self._lock, one_blas_thread:
            if self.tabulated or not self._table_pays(layouts, self._spent, len(self._stages)):
                return
            table = Influence(self.model, self._tree, self.model.track_loads, self._stages)
            _ = self._factors
            _each(lambda stage: table.fill(stage, self._body(stage)), self._stages, workers)
            self._recent = None, {}
            del self._factors
            self._table = table

    def solve(
        self, loading: Loading, fields: bool = False, workers: int = 1, peak: bool = True, stuck: bool = False
    ) -> Solved:
        """Without `peak`, which is most of the work, there is no largest displacement.

        With `stuck`, every contact is taken to press and stick, so that all results are linear in the loads; without
        `peak`, the contact forces are then kept.
        """
        solved = Solved.empty(self.model, len(loading.at), fields, peak, stuck)
        if self._table is None:
            self.prepare(len(loading.at if peak else loading.placings()), workers)
        if self._table is not None:
            self._from_table(self._table, loading, solved, workers if fields else 1)
        else:
            with self._lock, one_blas_thread:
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

    @cached_property
    def _own_size(self) -> int:
        """The bytes of the fields of one layout's own pads."""
        model = self.model
        sizes = len(model.channels.contact), len(self._stages), len(model.states), model.geometry.cut_loads
        return Influence.size(self._flat, *sizes)

    def _body(self, stage: int) -> FreeBody:
        return FreeBody(self.model.elasticity, self._factors, stage, self.model.machining.live(stage))

    def _stage_by_stage(self, loading: Loading, solved: Solved, workers: int) -> None:
        """Consecutive rows with the same pads share their fields, which are kept if the batch has no other pads."""
        starts, contacts = loading.placings(), len(self.model.channels.contact)
        key = loading.at[:1].tobytes() + loading.width[:1].tobytes() if len(starts) == 1 else None
        if key is None or key != self._recent[0]:
            self._spent += len(starts) * contacts + _CALL_COST
            fits = self._own_size <= self._memory / 4
            self._recent = (key if fits else None), {}
        for stage in self._stages:
            if self._table_pays(len(starts), 0, 1):
                table = Influence(self.model, self._tree, self.model.track_loads, [stage])
                table.fill(stage, self._body(stage))
                self._from_table(table, loading, solved, workers)
                del table
            else:
                self._back_substitute(stage, loading, starts, solved, workers)

    def _from_table(self, table: Influence, loading: Loading, solved: Solved, workers: int) -> None:
        def chunk(rows: slice) -> None:
            some = loading.rows(rows)
            table.superpose(self.model.pads(some), some, solved, rows)

        _each(chunk, _slices(0, len(loading.at), self._rows_at_once(table, solved)), workers)

    def _back_substitute(self, stage: int, loading: Loading, starts: np.ndarray, solved: Solved, workers: int) -> None:
        (key, kept), ends = self._recent, np.append(starts, len(loading.at))
        body = None if stage in kept else self._body(stage)

        def chunk(some: slice) -> None:
            pads, unit_loads = self.model.pads(loading.rows(starts[some])), self.model.track_loads
            if body is None:
                table = kept[stage]
            else:
                table = Influence(self.model, self._flat, unit_loads @ pads.as_matrix(unit_loads.shape[1]), [stage])
                table.fill(stage, body)
                kept.update({stage: table} if key else {})
            for rows in _slices(ends[some.start], ends[some.stop], self._rows_at_once(table, solved)):
                placing = starts[some].searchsorted(np.arange(rows.start, rows.stop), "right") - 1
                table.superpose(pads.as_own_columns(placing), loading.rows(rows), solved, rows)

        _each(chunk, _slices(0, len(starts), _PADS_AT_ONCE // len(self.model.channels.contact)), workers)

    def _rows_at_once(self, table: Influence, solved: Solved) -> int:
        numbers = len(self.model.channels.contact) + table.table.cut_loads + len(table.table.motions)
        if "displacement" in solved.arrays:
            numbers += self.model.mesh.nodes.size
        return _CHUNK_BYTES // (8 * numbers * len(table.table.case))


def _slices(start: int, stop: int, size: int) -> list[slice]:
    return [slice(first, min(first + max(size, 1), stop)) for first in range(start, stop, max(size, 1))]


def _each(function: Callable[[Any], None], items: Sequence[Any], workers: int) -> None:
    if min(workers, len(items)) <= 1:
        for item in items:
            function(item)
    else:
        with ThreadPoolExecutor(workers) as pool:
            list(pool.map(function, items))
