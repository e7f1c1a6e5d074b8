"""The flexibilities of a layout's pads and of the cutter in every stage, straight from the factors or from a table.

The table has the mutual flexibilities of all nodes that a pad can reach, in the uncut part. Machining changes them by a
matrix of low rank, since it acts on the pads only through the material between. So each stage needs a few rows only.
"""

from collections.abc import Iterator
from typing import BinaryIO, NamedTuple

import numpy as np
import scipy.linalg
import scipy.sparse as sp

from surrofem.core.progress import progress_bar
from surrofem.fem.cache import cache_path, cached_file, digest
from surrofem.fem.elastic.elasticity import unknowns_of
from surrofem.fem.elastic.factors import Factors
from surrofem.fem.lanes import compiled
from surrofem.fem.model import Model

_CUTTER_COLUMNS = 384  # solved at once
_NEGLIGIBLE = 1e-14  # of the largest flexibility


class Flexibilities(NamedTuple):
    """For unit Young's modulus. The cutter's columns are its unit loads, then its gauges on the finished surface."""

    pads: np.ndarray  # (layouts, stages, channels, channels)
    cross: np.ndarray  # (layouts, positions, channels, cutter's columns)
    cutter: np.ndarray  # (positions, cutter's columns, cutter's columns)


class Positions:
    """The cutter's positions, the first being under the clamps alone. States that differ in its angle share one."""

    def __init__(self, model: Model) -> None:
        fronts = {id(state.front): state for state in model.states}
        numbers = {key: number for number, key in enumerate(fronts)}
        self.of_state = np.array([numbers[id(state.front)] for state in model.states])
        self.stage = np.array([state.stage for state in fronts.values()])
        self.cut_loads = model.geometry.cut_loads
        self.gauges = model.machining.gauges
        self.width, columns = self.cut_loads + self.gauges, list[tuple[np.ndarray, np.ndarray]]()
        for front in (state.front for state in fronts.values()):
            if front is None:
                columns += [(np.zeros(0, dtype=int), np.zeros(0))] * self.width
            else:
                readers = front.readers[np.arange(self.gauges) % len(front.gauges)]
                columns += [(front.unknowns, load.ravel()) for load in (*front.loads[: self.cut_loads], *readers)]
        rows, values = zip(*columns, strict=True)
        entries = (np.concatenate(values), np.concatenate(rows), np.cumsum([0, *map(len, rows)]))
        self.loads = sp.csc_array(entries, shape=(model.mesh.nodes.size, len(columns)))
        self.loads.eliminate_zeros()

    def chunks(self) -> Iterator[tuple[slice, sp.csc_array]]:
        """Some positions at a time, with their columns."""
        step = max(_CUTTER_COLUMNS // self.width, 1)
        for start in range(0, len(self.stage), step):
            yield slice(start, start + step), self.loads[:, start * self.width : (start + step) * self.width]


def directly(factors: Factors, positions: Positions, loads: sp.csc_array, channels: int) -> Flexibilities:
    """Of the layouts whose pads are the columns of `loads`."""
    layouts, width, count = loads.shape[1] // channels, positions.width, len(positions.stage)
    found = Flexibilities(
        np.empty((layouts, positions.stage[-1] + 1, channels, channels)),
        np.empty((layouts, count, channels, width)),
        np.empty((count, width, width)),
    )
    own = np.arange(loads.shape[1]).reshape(layouts, channels)
    for some, columns in positions.chunks():
        stages, stage_of = np.unique(positions.stage[some], return_inverse=True)
        shared, rest = factors.flexibilities(sp.hstack([loads, columns], format="csc"), stages.tolist())
        for at, stage in enumerate(stages):
            whole = shared + rest[at] if len(rest) else shared
            found.pads[:, stage] = whole[own[:, :, None], own[:, None]]
            for place in np.flatnonzero(stage_of == at):
                cut = slice(own.size + place * width, own.size + (place + 1) * width)
                found.cross[:, some.start + place], found.cutter[some.start + place] = whole[own, cut], whole[cut, cut]
    return found


class Table:
    """`columns` are unit loads, (unknowns, columns), of which every pad within their reach is a sum."""

    def __init__(self, factors: Factors, positions: Positions, columns: sp.csc_array) -> None:
        self._factors, self._positions, self.columns = factors, positions, columns
        described = (array for one in (columns, positions.loads) for array in (one.indptr, one.indices, one.data))
        self._name, self.nbytes = f"table-{digest(factors.key, positions.stage, *described)}", 0

    @property
    def is_cached(self) -> bool:
        return cache_path(self._name).is_file()

    def fill(self) -> None:
        size = 8 * self.columns.shape[1] * (self.columns.shape[1] + self._positions.loads.shape[1])
        with cached_file(self._name, size, self._write, self._factors.dear) as file:
            arrays = [np.lib.format.read_array(file) for _ in range(6)]
        self._uncut, self._basis, self._changes, self._ends, self._cross, self._cutter = arrays
        self.nbytes = sum(array.nbytes for array in arrays)

    def of(self, weights: sp.csc_array, channels: int) -> Flexibilities:
        """Of the layouts whose pads are these sums of the columns, (columns, layouts x channels)."""
        layouts, (count, width, _) = weights.shape[1] // channels, self._cutter.shape
        pads = np.zeros((layouts, len(self._ends), channels, channels))
        _project(self._uncut, weights.indptr.astype(np.int64), weights.indices.astype(np.uint64), weights.data, pads)
        changes = ((weights.T @ self._basis) @ self._changes.T).reshape(layouts, channels, -1)
        for stage in range(1, len(self._ends)):
            own = changes[:, :, self._ends[stage - 1] : self._ends[stage]]
            pads[:, stage] = pads[:, stage - 1] + own @ own.mT
        cross = (weights.T @ self._cross).reshape(layouts, channels, count, width).transpose(0, 2, 1, 3)
        return Flexibilities(pads, cross, self._cutter)

    def _write(self, file: BinaryIO) -> None:
        factors, positions, columns = self._factors, self._positions, self.columns
        last = int(positions.stage[-1])
        with progress_bar("Tabulating the part", len(positions.stage) * 3, factors.dear) as advance:
            uncut, rest = factors.flexibilities(columns, sorted({0, last}))
            advance(len(positions.stage))
            basis, changes = np.zeros((len(uncut), 0)), [np.zeros((0, 0))] * (last + 1)
            if last:
                uncut += rest[0]
                rest[1] -= rest[0]
                basis = _range_of(rest[1], _NEGLIGIBLE * (uncut.diagonal() + rest[1].diagonal()).max())
                rest = factors.flexibilities(sp.csc_array(columns @ sp.csc_array(basis)), range(last + 1))[1]
                changes = [changes[0].reshape(0, basis.shape[1]), *map(_root, np.diff(rest, axis=0))]
            advance(len(positions.stage))
            cross, cutter = np.empty((len(uncut), positions.loads.shape[1])), []
            by_rank = unknowns_of(np.argsort(factors.rank), 3)
            reader = sp.csr_array(columns)[by_rank].T
            for some, loads in positions.chunks():
                loads = sp.csr_array(loads)[by_rank]
                moved = loads.toarray()
                factors.solve(moved.reshape(len(factors.rank), 3, -1), positions.stage[some].repeat(positions.width))
                cross[:, some.start * positions.width : some.stop * positions.width] = reader @ moved
                own = np.arange(moved.shape[1]).reshape(-1, positions.width)
                cutter.append((loads.T @ moved)[own[:, :, None], own[:, None]])
                advance(len(own))
        ends = np.cumsum([len(rows) for rows in changes])
        for array in (uncut, basis, np.vstack(changes), ends, cross, np.concatenate(cutter)):
            np.lib.format.write_array(file, np.ascontiguousarray(array))


def _range_of(matrix: np.ndarray, negligible: float) -> np.ndarray:
    """Orthonormal columns that span all but a `negligible` part of a matrix that is not negative. Overwrites it."""
    factor, order, rank, _ = scipy.linalg.lapack.dpstrf(matrix.T, tol=negligible, lower=1, overwrite_a=1)
    return scipy.linalg.qr(np.tril(factor[:, : max(rank, 1)])[np.argsort(order)], mode="economic")[0]


def _root(matrix: np.ndarray) -> np.ndarray:
    """Few rows R for which R'R is the matrix."""
    values, vectors = np.linalg.eigh(matrix)
    kept = values > 1e-13 * values[-1]
    return (vectors[:, kept] * np.sqrt(values[kept])).T


@compiled
def _project(table: np.ndarray, starts: np.ndarray, rows: np.ndarray, weights: np.ndarray, pads: np.ndarray) -> None:
    """The first stage of `pads`: the table between each two pads of a layout."""
    channels = pads.shape[2]
    for layout in range(len(pads)):
        for one in range(channels):
            for entry in range(starts[layout * channels + one], starts[layout * channels + one + 1]):
                line = table[rows[entry]]
                for other in range(one + 1):
                    total, first = 0.0, layout * channels + other
                    for second in range(np.uint64(starts[first]), np.uint64(starts[first + 1])):
                        total += weights[second] * line[rows[second]]
                    pads[layout, 0, one, other] += weights[entry] * total
            for other in range(one):
                pads[layout, 0, other, one] = pads[layout, 0, one, other]
