"""The runs of a search, kept as a table and as a plan that `status`, `export` and `fit` can read."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
import pandas as pd

from surrofem.campaign.campaign import Campaign
from surrofem.campaign.folders import FolderSimulator
from surrofem.campaign.keys import run_keys
from surrofem.core.fields import FieldLayout
from surrofem.core.protocols import Outcome

MOST_LISTED = 1_000_000  # runs; a longer search lists its first
CHECKPOINT_SECONDS = 5


class ListingCampaign(Campaign):
    """A campaign that can list what it is asked to evaluate."""

    _listed: list[pd.DataFrame] | None = None

    def current_manifest(self) -> dict[str, Any] | None:
        """That of the folder's campaign, if its runs still answer for this solver."""
        if self.folder is None or self.fresh or (manifest := self._store.manifest()) is None:
            return None
        same = manifest["fingerprint"] == self.fingerprint and set(manifest["factors"]) == set(self.space)
        return manifest if same and self._runs.count else None

    def retired(self) -> bool:
        """Whether a change of the solver has left the folder's campaign without runs."""
        if self.folder is None or self._runs.count:
            return False
        return (self._store.manifest() or {}).get("fingerprint") == self.fingerprint

    @contextmanager
    def listing(self, about: dict[str, Any] | None) -> Iterator[None]:
        """With `about`, for the manifest, the runs become the folder's current plan, even if the search is stopped."""
        self._listed, self._rows, self._about, self._due = [], 0, about, 0.0
        state = "unfinished"
        try:
            yield
            state = "finished"
        finally:
            if self._listed and about is not None:
                self._declare(state)
            self._listed = None

    def evaluate(
        self,
        points: pd.DataFrame,
        fields: bool = False,
        label: str = "",
        keep: bool = True,
        layout: FieldLayout | None = None,
    ) -> Outcome:
        if self._listed is None or self._rows >= MOST_LISTED:
            return super().evaluate(points, fields, label, keep, layout)
        self._listed.append(points)  # listed first, so that what a stop leaves undone counts as remaining
        if self._about is not None and isinstance(self.simulator, FolderSimulator) and time.monotonic() > self._due:
            self._declare("unfinished")
            self._due = time.monotonic() + CHECKPOINT_SECONDS
        outcome = super().evaluate(points, fields, label, keep, layout)
        self._listed[-1], self._rows = outcome.table, self._rows + len(points)
        return outcome

    def listed(self, more: pd.DataFrame | None = None) -> pd.DataFrame:
        """Each run once, in order, with its latest result. `more` are runs that bypassed `evaluate`."""
        assert self._listed is not None
        tables, noisy, names = [table for table in self._listed if len(table)], self.simulator.noisy, list(self.space)
        table = pd.concat(tables or [pd.DataFrame(columns=[*names, "status", "reason"])], ignore_index=True)
        keys = run_keys([table[names]], False)
        if noisy and tables:  # a point's repeats are counted within each batch
            keys = np.concatenate([run_keys([one[names]], True) for one in tables])
        latest = pd.Series(np.arange(len(keys))).groupby(keys, sort=False).last().to_numpy()
        table = table.iloc[latest]
        if more is not None:
            extra = more[~np.isin(run_keys([more[names]], False), run_keys([table[names]], False))]
            self._listed += [extra.drop_duplicates(names)] * bool(len(extra))
            return self.listed()
        return table.reset_index(drop=True)

    def _declare(self, state: str) -> None:
        assert self._about is not None
        table, names = self.listed(), list(self.space)
        if not isinstance(self.simulator, FolderSimulator) and "status" in table:  # these runs bypass the store
            keyed = table.set_axis(pd.Index(run_keys([table[names]], self.simulator.noisy)))
            new = keyed[(self._runs.find(keyed.index.to_numpy()) < 0) & keyed["status"].notna()]
            if len(new):
                self._runs.append(new[names], Outcome(new.drop(columns=names).reset_index(drop=True), {}), False)
        self.declare([table[names]], self._about | {"search": state})
