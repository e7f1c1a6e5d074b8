"""A stored plan with its stored runs, read a block at a time so that memory does not grow with the plan."""

import math
from collections import Counter
from collections.abc import Iterable, Iterator
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from surrofem.campaign.keys import run_keys
from surrofem.campaign.runs import ABSENT, OK, STATUSES, StoredRuns
from surrofem.campaign.store import BLOCK, Store, open_campaign
from surrofem.core.dataset import declared_space
from surrofem.core.errors import InputError
from surrofem.core.factors import Space
from surrofem.core.fields import FieldLayout
from surrofem.core.protocols import Outcome

FIELD_BYTES = 2**26  # of fields in memory at once


class Results:
    """The rows of a plan that have been run, in the plan's order. `places` has each row's run, or -1."""

    def __init__(self, store: Store, manifest: dict[str, Any], runs: StoredRuns, places: np.ndarray) -> None:
        self.store, self.manifest, self.runs, self.places = store, manifest, runs, places
        self.differences: dict[str, Any] | None = None  # from the earlier runs, after solving afresh

    @classmethod
    def open(cls, folder: Path) -> "Results":
        """The latest campaign in a folder, finished or not."""
        store, manifest = open_campaign(folder)
        runs = store.runs(manifest["fingerprint"], list(manifest["factors"]), manifest["declared"])
        return cls(store, manifest, runs, runs.find(run_keys(store.plan(manifest["plan"]), manifest["noisy"])))

    @cached_property
    def space(self) -> Space:
        return declared_space(self.manifest)

    @cached_property
    def field_shapes(self) -> dict[str, tuple[int, ...]]:
        """The shape of one run's fields; empty unless every ok run has its fields stored."""
        solved = self.places[self.runs.status(self.places) == OK]
        return self.runs.field_shapes(solved, self._layout) if self.runs.has_fields(solved).all() else {}

    def field_layout(self) -> FieldLayout | None:
        """With the meshes and axes that the plan's ok runs share."""
        return self._layout

    @cached_property
    def _layout(self) -> FieldLayout | None:
        stored = self.store.field_layout(self.manifest["fingerprint"])
        return stored and self.runs.field_layout(self.places[self.runs.status(self.places) == OK], stored)

    def blocks(self, fields: Iterable[str] = ()) -> Iterator[Outcome]:
        """Tables of factors and results, indexed by the rows' numbers in the plan; with the named fields."""
        shapes = {name: self.field_shapes[name] for name in fields}
        rows = min(BLOCK, 1 + FIELD_BYTES // (1 + 8 * sum(map(math.prod, shapes.values()))))
        for block in self.store.plan(self.manifest["plan"], rows):
            places = self.places[block.index.start : block.index.stop]
            if (places < 0).any():
                block, places = block[places >= 0], places[places >= 0]
            table = pd.concat([block, self.runs.table(block, places).set_axis(block.index)], axis=1)
            yield Outcome(table, self.runs.fields(places, shapes, self._layout) if shapes else {})

    def table(self) -> pd.DataFrame:
        return pd.concat([block.table for block in self.blocks()])

    def require_runs(self) -> None:
        if not (self.places >= 0).any():
            raise InputError(
                f"{self.store.folder}: none of the campaign's {len(self.places):,} runs has finished; "
                "run the command that began it again, and it carries on."
            )

    def counts(self) -> dict[str, int]:
        """How many rows there are, how many of each status, how many hold, and how many remain."""
        by_status = np.bincount(self.runs.status(self.places), minlength=ABSENT + 1).tolist()
        counts = {"runs": len(self.places), **dict(zip((*STATUSES, "remaining"), by_status, strict=True))}
        holds = self.runs.holds(self.places)
        return counts if holds is None else counts | {"hold": int(holds.sum())}

    def reasons(self, most: int = 5) -> dict[str, int]:
        """The commonest reasons why rows are not ok."""
        places = self.places[~np.isin(self.runs.status(self.places), (OK, ABSENT))]
        reasons: Counter[str] = Counter()
        for start in range(0, len(places), BLOCK):
            reasons.update(self.runs.table(None, places[start : start + BLOCK])["reason"].value_counts().to_dict())
        return dict(reasons.most_common(most))

    def compare(self, retired: StoredRuns, earlier: np.ndarray) -> dict[str, Any]:
        """How the runs differ from the `retired` ones at the `earlier` places, by over 1e-9 of a response's size."""
        compared = np.flatnonzero(earlier >= 0)
        largest = dict.fromkeys(self.runs.responses, 0.0)
        changed = [np.empty(0, int)]
        for start in range(0, len(compared), BLOCK):
            rows = compared[start : start + BLOCK]
            old, new = retired.table(None, earlier[rows]), self.runs.table(None, self.places[rows])
            old = old.reindex(columns=new.columns)
            differs = (old["status"] != new["status"]).to_numpy(copy=True)
            for name in largest:
                change = (new[name] - old[name]).abs().fillna(0)
                differs |= (change > 1e-9 * (old[name].abs() + 1e-3 * old[name].abs().median())).to_numpy()
                largest[name] = max(largest[name], float(change.max()))
            changed.append(rows[differs])
        rows = np.concatenate(changed) + 1
        return {"compared": len(compared), "differ": len(rows), "first_rows": rows[:20], "largest_change": largest}
