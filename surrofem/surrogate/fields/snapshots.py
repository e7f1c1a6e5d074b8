"""One field of every training run, read in blocks so that a large one is never copied whole."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Self

import numpy as np

from surrofem.surrogate.learner import Training

BLOCK_VALUES = 1_000_000
SMALL = 512  # values; a field up to this size is kept whole, and may drive the others


@dataclass(frozen=True, eq=False)
class Snapshots:
    """An entry is one number, or one vector where the last axis holds components."""

    name: str
    shape: tuple[int, ...]  # of one run's field
    array: np.ndarray  # (all runs, entries, components)
    rows: np.ndarray  # the runs to learn from
    live: np.ndarray  # the entries that the mask leaves
    kinds: dict[str, str]  # the kind of reduction, by response

    @classmethod
    def of(cls, data: Training, name: str, rows: np.ndarray) -> Self:
        assert data.layout is not None
        array, mask, reductions = data.fields[name], data.layout.masks.get(name), data.layout.reductions.items()
        kinds: dict[str, str] = {
            key: one.kind for key, one in reductions if one.field == name and key in data.responses
        }
        vectors = "max_norm" in kinds.values() or (mask is not None and mask.ndim < array.ndim - 1)
        entries = array.reshape(len(array), -1, array.shape[-1] if vectors else 1)
        live = np.arange(entries.shape[1]) if mask is None else np.flatnonzero(mask)
        return cls(name, array.shape[1:], entries, rows, live, kinds)

    @property
    def components(self) -> int:
        return self.array.shape[2]

    @property
    def small(self) -> bool:
        return len(self.live) * self.components <= SMALL

    def sheets(self, entries: np.ndarray) -> np.ndarray:
        """The place of live entries on the first of their axes, such as the state; 0 if they have only one."""
        count = self.array.shape[1]
        return self.live[entries] // (count // self.shape[0] if count > self.shape[0] else count)

    def at(self, entries: np.ndarray) -> np.ndarray:
        """Some of the live entries, by their place among these, as (rows, entries * components)."""
        columns = (self.live[entries, None] * self.components + np.arange(self.components)).ravel()
        flat = self.array.reshape(len(self.array), -1)
        return np.array([flat[row].take(columns) for row in self.rows], dtype=float)

    def by_entries(self, entries: np.ndarray) -> Iterator[np.ndarray]:
        step = max(1, BLOCK_VALUES // (len(self.rows) * self.components))
        return (self.at(entries[start : start + step]) for start in range(0, len(entries), step))

    def by_rows(self) -> Iterator[np.ndarray]:
        """Blocks of (rows, live entries, components)."""
        step = max(1, BLOCK_VALUES // 8 // self.array[0].size)
        for start in range(0, len(self.rows), step):
            yield self.array[self.rows[start : start + step]].take(self.live, axis=1)
