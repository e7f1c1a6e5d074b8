"""Solving batches of layouts on one solid."""

import threading
from collections.abc import Iterator
from functools import cached_property

import numpy as np
import psutil
import scipy.sparse as sp
from threadpoolctl import threadpool_limits

from surrofem.fem.contact.pads import Pads
from surrofem.fem.contact.problems import OK
from surrofem.fem.elastic.elasticity import rigid_motions, unknowns_of
from surrofem.fem.elastic.factors import Factors
from surrofem.fem.kernel.table import Table as Readings
from surrofem.fem.lanes import WIDTH, compiled
from surrofem.fem.model import Model
from surrofem.fem.solid.flexibility import Flexibilities, Positions, Table, directly
from surrofem.fem.solid.reach import Reach
from surrofem.fem.solid.warping import Warping
from surrofem.fem.solved import Solved
from surrofem.fem.spec.loading import Loading

_PADS_AT_ONCE = 400  # columns that pass through the factors together
_FIELD_BYTES = 2e8  # of the displacements that are solved at once
_CALL_COST = 100  # of one pass through the factors, in columns
_REMEMBERED = 64  # layouts whose flexibilities are kept, since answers solve one layout under many forces
_TABLE_SHARE = 0.15  # of the machine's memory; building it takes three times that


class SolidSolver:
    """Thread-safe. `source` is "auto", "table" or "back-substitution"."""

    least_batch = 16

    def __init__(self, model: Model, source: str, bounds: Loading | None = None, margin: float = 0.0) -> None:
        """The pads of `bounds` span the places that a table must serve, give or take `margin` mm."""
        self.model, self._source, self._bounds, self._margin = model, source, bounds, margin
        self._table: Table | None = None
        self._reach: Reach | None = None
        self._recent: dict[bytes, Flexibilities] = {}
        self._warped: dict[bytes, Warping] = {}
        self._spent, self._lock = 0, threading.RLock()  # columns that have passed through the factors

    @cached_property
    def factors(self) -> Factors:
        return Factors(self.model.elasticity, self.model.machining.gone_at, self.model.machining.stages + 1)

    @cached_property
    def _positions(self) -> Positions:
        return Positions(self.model)

    @cached_property
    def _motions(self) -> np.ndarray:
        return rigid_motions(self.model.mesh)

    @cached_property
    def _cutter_resultants(self) -> np.ndarray:
        return (self._positions.loads.T @ self._motions).reshape(-1, self._positions.width, 6)

    @property
    def tabulated(self) -> bool:
        return self._table is not None and self._table.nbytes > 0

    @property
    def nbytes(self) -> int:
        """About how much memory the solver holds on to."""
        factors = self.factors.file_bytes if "factors" in vars(self) else 0
        return factors + (self._table.nbytes if self._table else 0) + 1000 * self.model.mesh.nodes.size

    def prepare(self, layouts: int, workers: int = 1, sample: Loading | None = None) -> None:
        """Build the table, if it fits and these layouts, with those so far, repay it."""
        with self._lock, threadpool_limits(workers):
            bounds = sample if self._bounds is None else self._bounds
            cost = self._spent + layouts * len(self.model.channels.contact)
            if self.tabulated or self._source == "back-substitution" or bounds is None:
                return
            if self._table is None or self._bounds is None:
                self._reach = Reach(self.model, bounds, self._margin)
                self._table = Table(self.factors, self._positions, self._reach.columns)
            columns = self._table.columns.shape[1]
            pays = self._source == "table" or cost > 2 * columns + 5 * _CALL_COST or self._table.is_cached
            if pays and 0 < 8 * columns**2 <= _TABLE_SHARE * psutil.virtual_memory().total:
                self.factors.factorise()
                self._table.fill()

    def solve(
        self, loading: Loading, fields: bool = False, workers: int = 1, peak: bool = True, stuck: bool = False
    ) -> Solved:
        """As in the plane. Consecutive layouts with the same pads share their flexibilities."""
        layouts, channels = len(loading.at), len(self.model.channels.contact)
        solved = Solved.empty(self.model, layouts, fields, peak, stuck)
        places = np.dstack([loading.at, loading.width]).reshape(layouts, loading.at.shape[1] * 5)
        starts = loading.placings()
        if stressed := loading.stress.size > 0:  # it acts as one more clamp, of unit force
            solved.responses["flatness_um"] = np.zeros(layouts)
            loading = loading._replace(clamp_force=np.column_stack([loading.clamp_force, np.ones(layouts)]))
        if not self.tabulated:
            self.prepare(len(starts), workers, loading if layouts else None)
        ends, step = np.append(starts, layouts), max(_PADS_AT_ONCE // channels, 1)
        for first in range(0, len(starts), step):
            some = starts[first : first + step]
            loads, problem = self.model.pad_loads(loading.rows(some))
            solved.problem[some[0] : ends[first + len(some)]] = problem.repeat(
                np.diff(ends[first : first + len(some) + 1])
            )
            valid = np.flatnonzero(problem == OK)
            loads = loads[:, (channels * valid[:, None] + np.arange(channels)).ravel()]
            resultants = (loads.T @ self._motions).reshape(len(valid), channels, 6)
            keys, causes = [places[row].tobytes() for row in some[valid]], []
            for place, found in enumerate(self._flexibilities(loads, keys, workers)):
                first_row, stop, warping = some[valid[place]], ends[first + valid[place] + 1], None
                if stressed:
                    warping, own = (
                        self._warping(loading.stress[first_row]),
                        loads[:, channels * place : channels * (place + 1)],
                    )
                    solved.responses["flatness_um"][first_row:stop] = warping.flatness * loading.scale[first_row:stop]
                warped = warping and warping.readings(self.model, self._positions, own, resultants[place])
                readings = self._readings(found, resultants[place], warped)
                size = max(2**19 // readings.readings[:, 0].size, 1)
                for rows in (slice(start, min(start + size, stop)) for start in range(first_row, stop, size)):
                    columns = np.tile(np.arange(channels + stressed), (rows.stop - rows.start, 1))
                    pads = Pads(
                        columns, np.ones_like(columns), np.ones((*columns.shape, 1)), solved.problem[rows].copy()
                    )
                    amplitudes = solved.balance(readings, range(len(self.model.states)), pads, loading.rows(rows), rows)
                    if "max_deformation_um" in solved.responses:
                        causes += [
                            (row, place, one, warping)
                            for row, one in enumerate(solved.by_state(amplitudes, readings), rows.start)
                        ]
            self._displace([one for one in causes if solved.problem[one[0]] == OK], loads, loading.scale, solved)
        solved.blank_invalid()
        return solved

    def _flexibilities(self, loads: sp.csc_array, keys: list[bytes], workers: int) -> Iterator[Flexibilities]:
        """For each layout in turn, without the first axis."""
        channels, found = len(self.model.channels.contact), {key: self._recent.get(key) for key in keys}

        def note(which: np.ndarray, some: Flexibilities) -> None:
            for at, place in enumerate(which):
                found[keys[place]] = Flexibilities(some.pads[at], some.cross[at], some.cutter)

        def columns(which: np.ndarray) -> np.ndarray:
            return (channels * which[:, None] + np.arange(channels)).ravel()

        if self._table and self._reach and self.tabulated and keys:
            weights, within = self._reach.weights(loads)
            if len(which := np.flatnonzero(within)):
                note(which, self._table.of(weights[:, columns(which)], channels))
        if len(which := np.flatnonzero([found[key] is None for key in keys])):
            with self._lock, threadpool_limits(workers):
                self.factors.factorise()
                self._spent += len(which) * channels + _CALL_COST
                note(which, directly(self.factors, self._positions, loads[:, columns(which)], channels))
                self._recent = dict([*self._recent.items(), *found.items()][-_REMEMBERED:])  # type: ignore[arg-type]
        return (one for key in keys if (one := found[key]) is not None)

    def _warping(self, profile: np.ndarray) -> Warping:
        with self._lock:
            key = profile.tobytes()
            found = self._warped.pop(key, None) or Warping.of(self.model, self.factors, self._positions, profile)
            self._warped = dict([*self._warped.items(), (key, found)][-3:])
            return found

    def _readings(self, found: Flexibilities, resultants: np.ndarray, warped: np.ndarray | None) -> Readings:
        """One layout's flexibilities as the kernels read them."""
        positions, states, channels = self._positions, self.model.states, len(resultants)
        lanes = np.minimum(np.arange(WIDTH * -(-len(states) // WIDTH)), len(states) - 1)
        loads = positions.cut_loads
        readings = np.block(
            [
                [
                    found.pads[positions.stage],
                    found.cross[:, :, :loads],
                    np.broadcast_to(resultants, (len(found.cross), channels, 6)),
                ],
                [found.cross.mT, found.cutter[:, :, :loads], self._cutter_resultants],
            ]
        )
        if warped is not None:
            readings = np.insert(np.insert(readings, channels, warped, axis=2), channels, 0, axis=1)
        readings = readings[positions.of_state[lanes]]
        readings = np.ascontiguousarray(np.moveaxis(readings.reshape(-1, WIDTH, *readings.shape[1:]), 1, 3))
        cases = np.array([state.case for state in states])[lanes]
        return Readings(readings, cases, len(states), tuple(range(6)), positions.gauges, loads)

    def _displace(
        self,
        causes: list[tuple[int, int, np.ndarray, Warping | None]],
        pads: sp.csc_array,
        scale: np.ndarray,
        solved: Solved,
    ) -> None:
        """Back-substitute the summed load of each state. A cause is a row, its place in `pads`, its amplitudes and its
        warping.
        """
        if not causes:
            return
        with self._lock:
            self.factors.factorise()
        model, positions, rank = self.model, self._positions, self.factors.rank
        channels, nodes = len(model.channels.contact), len(rank)
        by_rank, last_stage = unknowns_of(np.argsort(rank), 3), np.zeros(nodes, dtype=np.int64)
        np.maximum.at(last_stage, rank[model.mesh.cells], model.machining.gone_at[:, None] - 1)
        loads, motions = sp.csr_array(sp.hstack([pads, positions.loads]))[by_rank], self._motions[by_rank]
        rows, places, amplitudes = (np.array([cause[part] for cause in causes]) for part in range(3))
        if causes[0][3] is not None:
            amplitudes = np.delete(amplitudes, channels, axis=2)
        columns = max(int(_FIELD_BYTES / (24 * nodes)), 2 * WIDTH)
        loaded = np.flatnonzero(np.diff(loads.indptr))
        loads, room = loads[loaded], np.empty(3 * nodes * min(2 * columns, len(rows) * len(model.states)))
        together = -(-len(rows) // -(-len(rows) * len(model.states) // columns))
        for first in range(0, len(rows), together):
            state, cause = np.mgrid[: len(model.states), first : min(first + together, len(rows))].reshape(2, -1)
            for some in np.array_split(np.arange(len(state)), max(round(len(state) / columns), 1)):
                forces, position = amplitudes[cause[some], state[some]], positions.of_state[state[some]]
                acting = np.hstack(
                    [
                        channels * places[cause[some], None] + np.arange(channels),
                        pads.shape[1] + positions.width * position[:, None] + np.arange(positions.cut_loads),
                    ]
                )
                sums = np.zeros((loads.shape[1], len(some)))
                sums[acting, np.arange(len(some))[:, None]] = forces[:, : acting.shape[1]]
                moved, stage = room[: 3 * nodes * len(some)].reshape(nodes, 3, -1), positions.stage[position]
                moved[:] = 0
                moved.reshape(3 * nodes, -1)[loaded] = loads @ sums
                self.factors.solve(moved, stage)
                for column, number in enumerate(cause[some]):
                    if (warping := causes[number][3]) is not None:
                        moved[rank, :, column] += warping.moved[:, stage[column]].reshape(nodes, 3)
                turns, peaks = forces[:, acting.shape[1] : acting.shape[1] + 6].T.copy(), np.zeros(len(some))
                _seat(moved, motions, turns, stage, last_stage, peaks)
                row = rows[cause[some]]
                np.maximum.at(solved.responses["max_deformation_um"], row, np.sqrt(peaks) * scale[row])
                if "displacement" in solved.arrays:
                    solved.arrays["displacement"][row, state[some]] = np.moveaxis(moved[rank] * scale[row], 2, 0)


@compiled
def _seat(
    moved: np.ndarray,
    motions: np.ndarray,
    turns: np.ndarray,
    stage: np.ndarray,
    last_stage: np.ndarray,
    peaks: np.ndarray,
) -> None:
    """Add each column's rigid motion at its live nodes, and find the square of its largest displacement."""
    for node in range(len(moved)):
        for axis in range(3):
            for motion in range(6):
                share = motions[3 * node + axis, motion]
                for column in range(len(peaks) if share != 0 else 0):
                    moved[node, axis, column] += share * turns[motion, column] * (stage[column] <= last_stage[node])
        for column in range(len(peaks)):
            square = moved[node, 0, column] ** 2 + moved[node, 1, column] ** 2 + moved[node, 2, column] ** 2
            peaks[column] = max(peaks[column], square)
