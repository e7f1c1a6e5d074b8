"""The stored runs of one model: appended in parts, found by key."""

from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any
from zipfile import BadZipFile

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from surrofem.campaign import parts
from surrofem.campaign.alignment import (
    AXIS,
    BESIDE,
    MESH,
    MODES,
    NODES,
    common_axis,
    has_elements,
    marks,
    matching_rows,
    on_axis,
    runs_one_way,
)
from surrofem.campaign.parts import KEY, DamagedFileError, add_record, records
from surrofem.core.errors import SurrofemError
from surrofem.core.fields import FieldLayout, place_padded
from surrofem.core.files import atomic, read_arrays
from surrofem.core.protocols import Outcome
from surrofem.core.wording import count

STATUSES = ("ok", "invalid", "failed", "timeout")
OK, INVALID, FAILED, TIMEOUT, ABSENT = range(5)
_SMALL_PART = 4096  # rows; such parts stay in memory


@dataclass
class _Part:
    path: Path
    keys: np.ndarray
    status: np.ndarray
    holds: np.ndarray | None
    gaps: dict[str, np.ndarray]  # for each response, the ok rows that lack it
    shapes: Mapping[str, Sequence[int]] | None  # None unless fields were asked for
    table: pa.Table | None
    beside: dict[str, np.ndarray] | None = None  # the fields' axes and marks, once read

    @cached_property
    def stored(self) -> float | None:
        return parts.stored_at(self.path)

    def lacking(self, name: str) -> np.ndarray:
        """The rows that the solver finished without this output."""
        return self.gaps[name] if name in self.gaps else np.flatnonzero(self.status == OK)


def _unpadded(array: np.ndarray) -> np.ndarray:
    return array[~np.isnan(array).all(axis=tuple(range(1, array.ndim)))]


class StoredRuns:
    """A run's place is its row among all parts, in the order written. Of runs with one key, the latest counts.

    `declared` are the responses that a run must have. If there are none, it must have those that most runs had
    when it was stored; see `settle`.
    `damaged` is told of each part that cannot be read.
    """

    def __init__(
        self, folder: Path, factors: Sequence[str], declared: Sequence[str], damaged: Callable[[Path], None]
    ) -> None:
        self._folder, self._factors, self._declared, self._damaged = folder, list(factors), list(declared), damaged
        self._parts: list[_Part] = []
        self._reordered: dict[tuple[float, float], bool] = {}  # by the marks of a run's mesh and of another
        self._rules = [rule for _, rule in records(folder / "required") if rule]
        self._next = 1 + max((int(path.name[:9]) for path in folder.glob("[0-9]" * 9 + ".*")), default=0)
        self._unsettled = self._next if self._rules else 0
        for path in sorted(folder.glob("[0-9]" * 9 + ".parquet")):
            try:
                self._note(path, *parts.read_part(path))
            except DamagedFileError:
                damaged(path)

    @property
    def count(self) -> int:
        return int(self._starts[-1])

    def stored_at(self, place: int) -> float:
        """When a run was stored, in seconds since 1970."""
        part = self._parts[np.searchsorted(self._starts, place, side="right") - 1]
        return part.stored or part.path.stat().st_mtime

    def undated(self, places: np.ndarray) -> np.ndarray:
        """Which of these runs were stored by release 0.1.0."""
        undated = np.zeros(len(places), bool)
        for part, rows, _ in self._by_part(places):
            undated[rows] = part.stored is None
        return undated

    def settle(self) -> None:
        """Fix the outputs that the runs stored since the last call must have, so that no later run alters a status."""
        if self._unsettled < self._next and any(part.gaps for part in self._parts):
            last = self._rules[-1] if self._rules else {"outputs": None, "enforced": []}
            outputs = list(dict.fromkeys([*last["enforced"], *self._usual]))
            first = self._unsettled if self._rules else 0
            judged = [part for part in self._parts if int(part.path.stem) >= first]
            # An output for which a run has failed stays required, or that run would pass when it is tried again.
            enforced = [n for n in outputs if n in last["enforced"] or any(len(part.lacking(n)) for part in judged)]
            if (outputs, enforced) != (last["outputs"], last["enforced"]):
                self._rules.append({"first_part": first, "outputs": outputs, "enforced": enforced})
                add_record(self._folder / "required", self._rules[-1])
                self.__dict__.pop("_statuses", None)
        self._unsettled = self._next

    @property
    def any_ok(self) -> bool:
        return bool((self._statuses == OK).any())

    def append(self, points: pd.DataFrame, outcome: Outcome, fields: bool) -> None:
        """Put finished runs on disk. The index of `points` holds their keys."""
        path = self._folder / f"{self._next:09}.parquet"
        self._next += 1
        self._note(path, *parts.write_part(path, points, self._without_meshes(outcome), fields))

    def find(self, keys: np.ndarray) -> np.ndarray:
        """Each key's place, or -1."""
        places = np.full(len(keys), -1, dtype=np.int32 if self._starts[-1] < 2**31 else np.int64)
        if self._parts:
            known, order = self._sorted
            for start in range(0, len(keys), 2**20):
                rows = start + np.argsort(keys[start : start + 2**20])  # in order, the search stays in cache
                found = np.searchsorted(known, keys[rows], side="right") - 1
                places[rows] = np.where(known[found] == keys[rows], order[found], -1)
        return places

    def status(self, places: np.ndarray) -> np.ndarray:
        """The number in `STATUSES` of each run, or ABSENT."""
        return self._statuses[places]

    def holds(self, places: np.ndarray) -> np.ndarray | None:
        """Which runs hold; None if the simulator has no such notion."""
        if not self._has_holds:
            return None
        known = [np.zeros(len(part.keys), bool) if part.holds is None else part.holds for part in self._parts]
        return np.concatenate([*known, [False]])[places] & (self.status(places) == OK)

    @property
    def _has_holds(self) -> bool:
        return any(part.holds is not None for part in self._parts)

    def has_fields(self, places: np.ndarray) -> np.ndarray:
        stored = [part.shapes is not None for part in self._parts]
        return np.repeat([*stored, False], [*np.diff(self._starts), 1])[places]

    @property
    def responses(self) -> list[str]:
        found = (name for part in self._parts for name in part.gaps if name != "holds")
        return list(dict.fromkeys([*self._declared, *found]))

    def field_layout(self, places: np.ndarray, given: FieldLayout | None = None) -> FieldLayout:
        """The `given` layout, with the meshes and axes that these runs share where it has none."""
        given = given or FieldLayout()
        meshes, axes, notes = dict(given.meshes), dict(given.axes), list(given.notes)
        for name, found in self._beside(places, MESH).items():
            if name in meshes:
                continue
            mesh = self._mesh((first := found[min(found)])[1])
            if all(mark[0] == first[0] or self._is_reordered(mark, mesh, first) for mark in found.values()):
                meshes[name] = mesh
            elif "nodes" in mesh or len(self._stored_shapes(places)[name]) > 1:
                kinds = len({mark[0] for mark in found.values()})
                notes.append(f"The runs are meshed in {kinds} different ways, so the field {name} is left out.")
            else:
                notes.append(f"The list {name} is left out: its rows differ from run to run, and it has no axis.")
        for name, found in self._beside(places, AXIS).items():
            if name in axes:
                continue
            own = list(found.values())
            if turning := sum(not runs_one_way(axis) for axis in own):
                notes.append(f"{name} is left out: its axis stands still or turns back in {count(turning, 'run')}.")
            elif not len(axis := common_axis(own)):
                notes.append(f"{name} is left out: the runs have no part of its axis in common.")
            else:
                axes[name] = axis
                low, high = min(map(np.min, own)), max(map(np.max, own))
                if (low, high) != (axis[0], axis[-1]):
                    notes.append(
                        f"{name} is kept from {axis[0]:g} to {axis[-1]:g} on its axis, which every run covers; "
                        f"together they reach from {low:g} to {high:g}."
                    )
        return replace(given, meshes=meshes, axes=axes, notes=tuple(dict.fromkeys(notes)))

    def field_shapes(self, places: np.ndarray, layout: FieldLayout | None = None) -> dict[str, tuple[int, ...]]:
        """The largest shape, on the `layout`, of each field that these runs share."""
        layout, stored = self.field_layout(places, layout), self._stored_shapes(places)
        meshed, shapes = self._beside(places, MESH), {}
        for name, shape in stored.items():
            curve, mesh = name + AXIS in stored, layout.meshes.get(name, {})
            if name.endswith(BESIDE) or (name in meshed and not mesh) or (curve and name not in layout.axes):
                continue
            steps = (len(layout.axes[name]),) if curve else ()
            rows = (len(mesh["numbers"]),) if name in meshed else ()
            shapes[name] = (*steps, *rows, *shape[len(steps + rows) :])
            if rows and "nodes" in mesh:
                own = marks(mesh)
                if any(mark[1] != own[1] and not self._is_reordered(mark, mesh, own) for mark in meshed[name].values()):
                    shapes.setdefault(name + NODES, mesh["nodes"].shape)
        return shapes

    def modes(self, places: np.ndarray) -> dict[str, np.ndarray]:
        """For each field of mode shapes, the mode numbers of the steps that all these runs have."""
        return {name: min(found.values(), key=len) for name, found in self._beside(places, MODES).items()}

    def table(self, points: pd.DataFrame | None, places: np.ndarray) -> pd.DataFrame:
        """Responses, `holds`, `status` and `reason` of these runs, checked to be those of `points` if given."""
        pieces, order = [], [np.empty(0, int)]
        for part, rows, within in self._by_part(places):
            pieces.append((part.table or self._guarded(parts.read_part, part.path)[0]).take(within))
            order.append(rows)
        columns = [*self.responses, *["holds"] * self._has_holds, "status", "reason"]
        if not pieces:
            return pd.DataFrame(columns=columns)
        joined = pa.concat_tables(pieces, promote_options="permissive")
        stored = joined.take(np.argsort(np.concatenate(order))).to_pandas()
        if points is not None and any((stored[name].to_numpy() != points[name].to_numpy()).any() for name in points):
            raise SurrofemError(f"{self._folder}: two different points have the same key; use another seed or folder.")
        table = stored.reindex(columns=columns)
        lacking = (self.status(places) == FAILED) & (table["status"] == "ok").to_numpy()
        if lacking.any():
            for part, rows, within in self._by_part(np.where(lacking, places, -1)):
                for name in reversed(self._required(part)):
                    table.loc[rows[np.isin(within, part.lacking(name))], "reason"] = f"the output '{name}' is missing"
            table.loc[lacking, "status"] = "failed"
            table.loc[lacking, self.responses] = np.nan
        if self._has_holds:
            table["holds"] = table["holds"].eq(True).to_numpy(dtype=bool, na_value=False) & ~lacking
        return table

    def fields(
        self, places: np.ndarray, shapes: Mapping[str, Sequence[int]], layout: FieldLayout | None = None
    ) -> dict[str, np.ndarray]:
        """The named fields of these runs on the `layout`, padded to `shapes`. They are NaN where a run is not on it."""
        layout, meshed, stepped = (
            self.field_layout(places, layout),
            *(self._beside(places, end) for end in (MESH, AXIS)),
        )
        arrays = {name: np.full((len(places), *shape), np.nan) for name, shape in shapes.items()}
        orders = {
            name: self._orders(found, layout.meshes[name]) if name in layout.meshes else {}
            for name, found in meshed.items()
            if name in shapes or name + NODES in shapes
        }
        for name in (name for name in orders if name + NODES in shapes):
            for row, order in orders[name].items():
                if "nodes" in (mesh := self._mesh(meshed[name][row][1])):
                    arrays[name + NODES][row] = mesh["nodes"][order]
        for part, rows, within in self._by_part(places):
            for name, array in self._guarded(parts.read_fields, part.path, list(shapes)).items():
                if name not in meshed and name not in stepped:
                    place_padded(arrays[name], rows, array[within])
                    continue
                for row, values in zip(rows, array[within], strict=True):
                    if name in meshed:
                        if row not in orders[name]:
                            continue
                        values = values[:, orders[name][row]] if name in stepped else values[orders[name][row]]
                    if name in stepped:
                        if name not in layout.axes or not runs_one_way(own := stepped[name].get(row, np.empty(0))):
                            continue
                        values = on_axis(values, own, np.asarray(layout.axes[name], dtype=float))
                    place_padded(arrays[name], [row], values[(None, *map(slice, shapes[name]))])
        return arrays

    def largest(self, places: np.ndarray, name: str) -> np.ndarray:
        """Each run's largest absolute value in a field as it was stored, before it is cut to a common axis."""
        found = np.full(len(places), np.nan)
        for part, rows, within in self._by_part(places):
            for array in self._guarded(parts.read_fields, part.path, [name]).values():
                found[rows] = [np.fmax.reduce(np.abs(array[row]), axis=None, initial=np.nan) for row in within]
        return found

    def _orders(self, found: Mapping[int, np.ndarray], mesh: Mapping[str, np.ndarray]) -> dict[int, Any]:
        """For each run that is on `mesh`, by its marks, the index that puts its rows in the order of that mesh."""
        own, orders = marks(mesh), dict[int, Any]()
        for row, mark in found.items():
            if self._is_reordered(mark, mesh, own):
                orders[row] = matching_rows(self._mesh(mark[1])["nodes"], mesh["nodes"])
            elif mark[0] == own[0]:
                orders[row] = slice(None)
        return orders

    def _is_reordered(
        self, mark: np.ndarray, mesh: Mapping[str, np.ndarray], own: Sequence[float] | np.ndarray
    ) -> bool:
        """Whether the run with this `mark` lists the nodes of `mesh`, whose marks are `own`, in an order of its own."""
        if mark[1] == own[1] or "nodes" not in mesh or (mark[0] == own[0] and has_elements(mesh)):
            return False
        if (key := (mark[1], own[1])) not in self._reordered:
            nodes = self._mesh(mark[1]).get("nodes")
            self._reordered[key] = nodes is not None and matching_rows(nodes, mesh["nodes"]) is not None
        return self._reordered[key]

    def _stored_shapes(self, places: np.ndarray) -> dict[str, tuple[int, ...]]:
        shapes: dict[str, tuple[int, ...]] = {}
        for part, _, _ in self._by_part(places):
            for name, shape in (part.shapes or {}).items():
                shapes[name] = tuple(map(max, shape, shapes.get(name, shape)))
        return shapes

    def _beside(self, places: np.ndarray, ending: str) -> dict[str, dict[int, np.ndarray]]:
        """Each field's axis, marks or mode numbers, by the rows among `places` that have them."""
        found: dict[str, dict[int, np.ndarray]] = {}
        for part, rows, within in self._by_part(places):
            if part.beside is None:
                names = [name for name in part.shapes or () if name.endswith(BESIDE)]
                part.beside = self._guarded(parts.read_fields, part.path, names) if names else {}
            for name, array in part.beside.items():
                for row, values in zip(rows, array[within], strict=True) if name.endswith(ending) else ():
                    if len(values := _unpadded(values)):
                        found.setdefault(name.removesuffix(ending), {})[int(row)] = values
        return found

    def _mesh_path(self, mark: float) -> Path:
        return self._folder / "meshes" / f"{int(mark):013x}.npz"

    def _mesh(self, mark: float) -> dict[str, np.ndarray]:
        try:
            return read_arrays(path := self._mesh_path(mark))
        except (OSError, ValueError, EOFError, BadZipFile):
            raise SurrofemError(f"{path} is missing or damaged; simulate again with --fresh.") from None

    def _without_meshes(self, outcome: Outcome) -> Outcome:
        """The outcome less its meshes, each of which is put in a file of its own unless it is there already."""
        for name in (name for name in outcome.fields if name.endswith(MESH)):
            given = {key[len(name) + 1 :]: one for key, one in outcome.fields.items() if key.startswith(name + ":")}
            for row, (_, mark) in enumerate(outcome.fields[name]):
                if np.isnan(mark) or self._mesh_path(mark).exists():
                    continue
                mesh: dict[str, Any] = {key: _unpadded(array[row]) for key, array in given.items()}
                mesh = {key: one if key == "nodes" else one.astype(np.int32) for key, one in mesh.items() if len(one)}
                with atomic(self._mesh_path(mark)) as scratch:
                    np.savez(scratch, **mesh)
        return replace(outcome, fields={name: one for name, one in outcome.fields.items() if MESH + ":" not in name})

    def _guarded(self, read: Callable[..., Any], path: Path, *arguments: Any) -> Any:
        try:
            return read(path, *arguments)
        except DamagedFileError:
            self._damaged(path)
            raise

    def _note(self, path: Path, table: pa.Table, shapes: Mapping[str, Sequence[int]] | None) -> None:
        status = pc.index_in(table["status"], pa.array(STATUSES)).to_numpy().astype(np.uint8)
        responses = [
            name for name in table.column_names if name not in (KEY, *self._factors, "holds", "status", "reason")
        ]
        gaps = {name: np.flatnonzero(np.isnan(table[name].to_numpy()) & (status == OK)) for name in responses}
        small = table if len(table) <= _SMALL_PART else None
        holds = None
        if "holds" in table.column_names:
            holds = np.array(table["holds"].fill_null(False))
            gaps["holds"] = np.flatnonzero(np.array(table["holds"].is_null()) & (status == OK))
        self._parts.append(_Part(path, np.array(table[KEY]), status, holds, gaps, shapes, small))
        for stale in ("_sorted", "_starts", "_statuses", "_usual"):
            self.__dict__.pop(stale, None)

    def _by_part(self, places: np.ndarray) -> Iterator[tuple[_Part, np.ndarray, np.ndarray]]:
        """Each part that has some of these runs, with their rows among `places` and in the part."""
        order = np.argsort(places, kind="stable")
        bounds = np.searchsorted(places, self._starts, sorter=order)
        for number in np.flatnonzero(np.diff(bounds)):
            rows = order[bounds[number] : bounds[number + 1]]
            yield self._parts[number], rows, places[rows] - self._starts[number]

    @cached_property
    def _starts(self) -> np.ndarray:
        return np.cumsum([0, *(len(part.keys) for part in self._parts)])

    @cached_property
    def _sorted(self) -> tuple[np.ndarray, np.ndarray]:
        keys = np.concatenate([part.keys for part in self._parts])
        order = np.argsort(keys)
        keys.sort()
        tied = np.flatnonzero(keys[1:] == keys[:-1])
        tied = np.union1d(tied, tied + 1)
        order[tied] = order[tied][np.lexsort((order[tied], keys[tied]))]  # the latest last; faster than a stable sort
        return keys, order.astype(np.min_scalar_type(-len(order)))

    def _required(self, part: _Part) -> list[str]:
        rules = (rule["outputs"] for rule in reversed(self._rules) if rule["first_part"] <= int(part.path.stem))
        usual = self._usual if (settled := next(rules, None)) is None else settled
        return [*self._declared, *["holds"] * ("holds" in usual)] if self._declared else usual

    @cached_property
    def _usual(self) -> list[str]:
        """The outputs that at least half of the points have, each by its latest run, and `holds` if any has that."""
        holds = ["holds"] * self._has_holds
        if self._declared or not self._parts:
            return [*self._declared, *holds]
        known, order = self._sorted
        latest = np.zeros(len(known), bool)
        latest[order[np.append(known[1:] != known[:-1], True)]] = True
        having: Counter[str] = Counter()
        solved = 0
        for part, start in zip(self._parts, self._starts, strict=False):
            counted = latest[start : start + len(part.keys)]
            solved += (count := int(np.count_nonzero(counted & (part.status == OK))))
            having.update({name: count - int(np.count_nonzero(counted[gaps])) for name, gaps in part.gaps.items()})
        return [name for name in self.responses if 2 * having[name] >= solved] + holds

    @cached_property
    def _statuses(self) -> np.ndarray:
        """Every place's status, and ABSENT last, where the place -1 finds it."""
        statuses = np.concatenate([*(part.status for part in self._parts), np.array([ABSENT], np.uint8)])
        for part, start in zip(self._parts, self._starts, strict=False):
            for name in self._required(part):
                statuses[start + part.lacking(name)] = FAILED
        return statuses
