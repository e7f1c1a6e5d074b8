"""The Cholesky factors of a part in every stage of its machining, for unit Young's modulus.

A spring for each rigid motion stops it, and loads that are in equilibrium leave them slack. Large factors lie in a file
that is mapped into memory, so the next command finds them, and they need not all be in memory at once.
"""

import io
import mmap
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import accumulate, pairwise, starmap
from typing import BinaryIO
from weakref import WeakValueDictionary

import numpy as np
import psutil
import scipy.sparse as sp
from scipy.linalg import blas, lapack

from surrofem.core.errors import InputError
from surrofem.core.progress import progress_bar
from surrofem.fem.cache import cached_file, digest
from surrofem.fem.elastic.elasticity import Elasticity, pins, unknowns_of
from surrofem.fem.elastic.substructures import Tree, Version
from surrofem.fem.lanes import callee, compiled

FORMAT = 1  # raise it with any change to what the file holds
_PANEL = 192  # rows of a factor that are stored, and applied, together
_MAPPED_BYTES = 2e9  # of the file stay in this process's memory
_UNFILED_BYTES = 2e8  # smaller factors need no file, unless they are dear
_DEAR = 5e10  # operations that are worth a progress bar, and keeping the result
# By key, since more steps may leave the factors as they are.
_IN_USE = WeakValueDictionary[str, mmap.mmap | memoryview]()


class Factors:
    """Making one only plans the work; the first solve does it. Vectors have their nodes in the order of `rank`."""

    def __init__(self, elasticity: Elasticity, gone_at: np.ndarray, stages: int) -> None:
        self._elasticity, mesh, tree = elasticity, elasticity.mesh, Tree(elasticity.mesh, gone_at, stages)
        self.rank, self._versions, self._axes = tree.rank, tree.versions, mesh.dimension
        self._in_time = sorted(self._versions, key=lambda version: version.first)
        self.key = digest(
            FORMAT, mesh.nodes, mesh.cells, np.minimum(gone_at, stages), elasticity.poisson_ratio, self.rank
        )
        self._pins = unknowns_of(self.rank, self._axes)[pins(mesh, mesh.live_nodes(gone_at >= stages))]
        sizes = [sum(rows * columns for rows, columns in _panel_shapes(version)) for version in self._in_time]
        self._extents = dict(zip(self._in_time, starmap(range, pairwise(accumulate([0, *sizes]))), strict=True))
        self._views: dict[Version, list[tuple[int, int, np.ndarray, np.ndarray]]] = {}
        self._lives = np.array([(one.first, one.stop if one.inner else one.first) for one in self._versions])
        self.file_bytes, self.work = 8 * sum(sizes), sum(version.work for version in self._versions)
        self.dear = self.work > _DEAR
        self._map: mmap.mmap | memoryview | None = None
        self._mapped = 0
        if (needed := self.memory_bytes) > 0.8 * (memory := psutil.virtual_memory().total):
            raise InputError(
                f"simulator.mesh: factorising its {mesh.nodes.size:,} unknowns takes {needed / 1e9:.0f} GB, "
                f"and this machine has {memory / 1e9:.0f}; "
                f"make the cells {1.1 * (needed / (0.8 * memory)) ** (0.5 / (self._axes - 1)):.2g} times as large."
            )

    @property
    def memory_bytes(self) -> int:
        """The most that factorising holds at once."""
        held = most = 0
        for version, done in _sweep(self._in_time):
            most = max(most, held + len(version.nodes) ** 2)
            held += len(version.interface) ** 2 - sum(len(child.interface) ** 2 for child in done)
        return 8 * self._axes**2 * most

    def factorise(self) -> None:
        if self._map is None:
            self._map = _IN_USE.get(self.key)
        if self._map is None and not self.dear and self.file_bytes < _UNFILED_BYTES:
            self._write(unfiled := io.BytesIO())
            self._map = _IN_USE[self.key] = unfiled.getbuffer()
        if self._map is None:
            with cached_file(f"factors-{self.key}", self.file_bytes, self._write, self.dear) as file:
                self._map = _IN_USE[self.key] = mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)

    def solve(self, vectors: np.ndarray, stage: np.ndarray) -> None:
        """Turn loads, (nodes, axes, columns), into displacements in place. Each column has a `stage`, rising."""
        loaded = (vectors.reshape(len(vectors), -1) != 0).any(axis=1)
        ends = stage.searchsorted(self._lives)
        used = np.flatnonzero(ends[:, 0] < ends[:, 1])
        spans = [(self._versions[at], slice(*span)) for at, span in zip(used, ends[used].tolist(), strict=True)]
        room, more = np.empty((2, self._axes * max(len(one.nodes) * (span.stop - span.start) for one, span in spans)))

        def gathered(version: Version, span: slice) -> tuple[np.ndarray, np.ndarray]:
            shape = self._axes * len(version.nodes), span.stop - span.start
            _copy_rows(vectors, version.nodes, span.start, rows := np.ndarray(shape, float, room), False)
            return rows, np.ndarray(shape, float, more)

        for version, span in spans:
            if np.count_nonzero(loaded[version.nodes[: version.inner]]):
                rows, spare = gathered(version, span)
                self._forward(version, rows, spare)
                _copy_rows(vectors, version.nodes, span.start, rows, True)
                loaded[version.nodes] = True
        for version, span in reversed(spans):
            rows, spare = gathered(version, span)
            for start, stop, inverse, beyond in reversed(self._panels(version)):
                pushed = np.matmul(beyond, rows[stop:], out=spare[start:stop])
                np.matmul(inverse, np.subtract(rows[start:stop], pushed, out=pushed), out=rows[start:stop])
            _copy_rows(vectors, version.nodes[: version.inner], span.start, rows, True)

    def flexibilities(self, loads: sp.csc_array, stages: Sequence[int]) -> tuple[np.ndarray, np.ndarray]:
        """The work of each load on the displacements of each other: the part that the `stages` share, and each one's
        rest.

        `loads` has the mesh's own order. A load costs work only in the substructures that hold it, and no
        back-substitution.
        """
        by_rank, count = sp.csr_array(loads)[unknowns_of(np.argsort(self.rank), self._axes)], loads.shape[1]
        shared, rest = np.zeros((count, count)), np.zeros((len(stages) * (len(stages) > 1), count, count))
        covered = {
            one: [at for at, stage in enumerate(stages) if one.first <= stage < one.stop] for one in self._in_time
        }
        reduced: dict[Version, tuple[np.ndarray, np.ndarray]] = {}
        has_load = np.diff(by_rank.indptr[:: self._axes]) > 0
        for version, done in _sweep([version for version in self._in_time if covered[version]]):
            inner = version.nodes[: version.inner]
            own = by_rank[unknowns_of(inner, self._axes)].tocoo() if has_load[inner].any() else None
            parts = [(child, *reduced[child]) for child in version.children if child in reduced]
            if parts or own is not None:
                columns = np.unique(
                    np.concatenate([*(some for _, some, _ in parts), *([] if own is None else [own.col])])
                )
                block = np.zeros((self._axes * len(version.nodes), len(columns)))
                if own is not None:
                    block[own.row, columns.searchsorted(own.col)] = own.data
                for child, some, values in parts:
                    _add_block(
                        block,
                        unknowns_of(version.nodes.searchsorted(child.interface), self._axes),
                        columns.searchsorted(some),
                        values,
                    )
                self._forward(version, block, np.empty_like(block))
                work, reduced[version] = (
                    block[: self._axes * len(inner)],
                    (columns, block[self._axes * len(inner) :].copy()),
                )
                work, columns = work.T @ work, columns.astype(np.int64)
                for total in (
                    [shared] if len(covered[version]) == len(stages) else [rest[at] for at in covered[version]]
                ):
                    _add_block(total, columns, columns, work)
            for child in done:
                reduced.pop(child, None)
        return shared, rest

    def _forward(self, version: Version, rows: np.ndarray, spare: np.ndarray) -> None:
        for start, stop, inverse, beyond in self._panels(version):
            rows[start:stop] = np.matmul(inverse.T, rows[start:stop], out=spare[start:stop])
            rows[stop:] -= np.matmul(beyond.T, rows[start:stop], out=spare[stop:])

    def _panels(self, version: Version) -> list[tuple[int, int, np.ndarray, np.ndarray]]:
        """Each panel's rows, the inverse of its triangle on the diagonal, and what lies to the right of that."""
        if version not in self._views:
            self.factorise()
            views, offset, start = [], self._extents[version].start, 0
            for rows, columns in _panel_shapes(version):
                panel = np.ndarray((rows, columns), float, self._map, 8 * offset)
                views.append((start, start + rows, panel[:, :rows], panel[:, rows:]))
                offset, start = offset + rows * columns, start + rows
            self._views[version] = views
        if self.file_bytes > _MAPPED_BYTES and isinstance(self._map, mmap.mmap) and hasattr(mmap, "MADV_DONTNEED"):
            self._mapped += 8 * len(self._extents[version])
            if self._mapped > _MAPPED_BYTES:
                self._mapped = 8 * len(self._extents[version])
                self._map.madvise(mmap.MADV_DONTNEED)  # the system keeps the pages for as long as it has room
        return self._views[version]

    def _write(self, file: BinaryIO) -> None:
        stiffness: dict[Version, np.ndarray] = {}  # on the interface; only the upper triangle
        room = np.empty(max(self._axes**2 * version.inner * len(version.nodes) for version in self._versions))
        is_pinned = np.isin(np.arange(self._axes * len(self.rank)), self._pins)
        with progress_bar("Factorising the part", len(self._versions), self.dear) as advance:
            for version, done in _sweep(self._in_time):
                inner, outer = self._axes * version.inner, self._axes * len(version.interface)
                room[: inner * (inner + outer)], rest = 0, np.zeros((outer, outer))
                own, coupling = (
                    room[: inner**2].reshape(inner, inner),
                    room[inner**2 : inner * (inner + outer)].reshape(inner, outer),
                )
                for child in version.children:
                    places = version.nodes.searchsorted(child.interface)
                    _add_upper(own, coupling, rest, places, stiffness[child], tuple(range(self._axes)))
                for child in done:
                    del stiffness[child]
                if len(version.cells):
                    places = version.nodes.searchsorted(self.rank[self._elasticity.mesh.cells[version.cells]])
                    _add_cells(
                        own, coupling, rest, unknowns_of(places, self._axes), self._elasticity.matrices(version.cells)
                    )
                pinned = np.flatnonzero(is_pinned[unknowns_of(version.nodes[: version.inner], self._axes)])
                own[pinned, pinned] *= 2
                if inner:
                    _eliminate(own, coupling, rest)
                for start in range(0, inner, _PANEL):
                    panel = np.hstack([own[start : start + _PANEL, start:], coupling[start : start + _PANEL]])
                    panel[:, : len(panel)] = lapack.dtrtri(panel[:, : len(panel)].T, lower=1)[0].T
                    file.write(panel.data)
                stiffness[version] = rest
                advance(1)


def _eliminate(own: np.ndarray, coupling: np.ndarray, rest: np.ndarray) -> None:
    """In place. LAPACK reads the transposes, and so lower triangles."""
    if lapack.dpotrf(own.T, lower=1, clean=0, overwrite_a=1)[1]:
        raise InputError("simulator.mesh: the stiffness is singular; look for cells that hang by an edge or a corner.")
    if len(rest):
        blas.dtrsm(1.0, own.T, coupling.T, side=1, lower=1, trans_a=1, overwrite_b=1)
        blas.dsyrk(-1.0, coupling.T, 1.0, rest.T, lower=1, overwrite_c=1)


def _panel_shapes(version: Version) -> list[tuple[int, int]]:
    inner = version.axes * version.inner
    return [
        (min(_PANEL, inner - start), version.axes * len(version.nodes) - start) for start in range(0, inner, _PANEL)
    ]


def _sweep(versions: list[Version]) -> Iterator[tuple[Version, list[Version]]]:
    """Each version, with those of its children that no later one needs."""
    uses = Counter(child for version in versions for child in version.children)
    for version in versions:
        uses.subtract(version.children)
        yield version, [child for child in version.children if not uses[child]]


@compiled
def _add_upper(
    own: np.ndarray,
    coupling: np.ndarray,
    rest: np.ndarray,
    places: np.ndarray,
    added: np.ndarray,
    axes: tuple[int, ...],
) -> None:
    """Add an upper triangle on the nodes at the rising `places` of a substructure. A node has so many `axes`."""
    inner, split = len(own), 0
    while split < len(places) and len(axes) * places[split] < inner:
        split += 1
    for row in range(len(added)):
        node, source = row // len(axes), added[row]
        place = len(axes) * places[node] + row % len(axes)
        if node < split:
            own[place, place] += source[row]
            for column in range(row + 1, len(axes) * node + len(axes)):
                own[place, place + column - row] += source[column]
            _add_nodes(own[place], 0, places, source, node + 1, split, axes)
            _add_nodes(coupling[place], inner, places, source, split, len(places), axes)
        else:
            _add_nodes(rest[place - inner], inner, places, source, node, len(places), axes)


@callee
def _add_nodes(
    target: np.ndarray, shift: int, places: np.ndarray, source: np.ndarray, start: int, stop: int, axes: tuple[int, ...]
) -> None:
    for node in range(np.uint64(start), np.uint64(stop)):
        place = len(axes) * places[node] - shift
        for axis in range(len(axes)):
            target[np.uint64(place + axis)] += source[np.uint64(len(axes) * np.int64(node) + axis)]


@compiled
def _add_cells(
    own: np.ndarray, coupling: np.ndarray, rest: np.ndarray, places: np.ndarray, matrices: np.ndarray
) -> None:
    inner = len(own)
    for cell in range(len(places)):
        for one, row in enumerate(places[cell]):
            for other, column in enumerate(places[cell]):
                if row >= inner and column >= row:
                    rest[row - inner, column - inner] += matrices[cell, one, other]
                elif row < inner <= column:
                    coupling[row, column - inner] += matrices[cell, one, other]
                elif row <= column < inner:
                    own[row, column] += matrices[cell, one, other]


@compiled
def _copy_rows(vectors: np.ndarray, nodes: np.ndarray, first: int, rows: np.ndarray, back: bool) -> None:
    """Between `rows` and as many columns of `vectors`, from `first` on, at some nodes."""
    axes = vectors.shape[1]
    for node in range(len(nodes)):
        for axis in range(axes):
            source, target = vectors[nodes[node], axis, first:], rows[axes * node + axis]
            if back:
                source, target = target, source
            for column in range(rows.shape[1]):
                target[column] = source[column]


@compiled
def _add_block(target: np.ndarray, rows: np.ndarray, columns: np.ndarray, added: np.ndarray) -> None:
    for row in range(len(rows)):
        line = target[rows[row]]
        for column in range(len(columns)):
            line[np.uint64(columns[column])] += added[row, column]
