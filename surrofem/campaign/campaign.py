"""A campaign: solve what the store lacks, and store each run as it ends."""

import functools
import logging
import tempfile
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack
from pathlib import Path
from typing import Any, Self

import numpy as np
import pandas as pd

from surrofem.campaign.editions import Editions
from surrofem.campaign.external.spec import CommandSpec
from surrofem.campaign.folders import FolderSimulator, unpack
from surrofem.campaign.keys import repeats, run_keys
from surrofem.campaign.parallel.cluster import Cluster
from surrofem.campaign.parallel.dispatch import Dispatch
from surrofem.campaign.parallel.workers import Processes, Solved, Workers, cores
from surrofem.campaign.results import Results
from surrofem.campaign.runs import ABSENT, FAILED, OK, TIMEOUT, StoredRuns
from surrofem.campaign.store import Store
from surrofem.campaign.watch import Watch
from surrofem.core.errors import InputError, SurrofemError
from surrofem.core.factors import Space
from surrofem.core.progress import progress_bar
from surrofem.core.protocols import Advance, Outcome, Simulator

TRIAL_RUNS = 8  # if the first to start, this many, all fail before any works, the campaign stops

log = logging.getLogger("surrofem")
Blocks = Callable[[], Iterable[pd.DataFrame]]


class Campaign:
    """A simulator, its workers and a folder's store, held for the length of a `with` block.

    Without a folder nothing outlives the block. With `fresh`, the first work retires all the model's stored runs.
    """

    def __init__(
        self,
        simulator: Simulator,
        space: Space,
        folder: Path | None = None,
        workers: int | None = None,
        scheduler: str | None = None,
        progress: bool = False,
        *,
        fresh: bool = False,
    ) -> None:
        self.simulator, self.space, self.folder, self.progress = simulator, space, folder, progress
        self._count, self._scheduler = workers, scheduler
        self._exits = ExitStack()
        self.solved = 0  # runs solved so far, as against found in the store
        self.fresh = fresh
        self._retired: StoredRuns | None = None  # by `fresh`
        self._watch: Watch | None = None
        self._notes: list[str] = []
        self._reused = np.zeros(0, bool)  # of the runs that were in the store at the start

    def __enter__(self) -> Self:
        if self.folder is not None:
            _ = self._store
        return self

    def __exit__(self, *error: Any) -> None:
        self._exits.close()

    def declare(
        self, blocks: Iterable[pd.DataFrame], about: dict[str, Any], recipe: str | None = None
    ) -> dict[str, Any]:
        """Make a plan the folder's current one. `about` goes into the manifest, which is returned."""
        manifest = about | {
            "plan": self._store.add_plan(blocks, recipe),
            "fingerprint": self.fingerprint,
            "noisy": self.simulator.noisy,
            "factors": {name: factor.model_dump(exclude_defaults=True) for name, factor in self.space.items()},
            "declared": list(self.simulator.responses),
            "margins": dict(self.simulator.margins),
            "units": dict(self.simulator.responses),
        }
        self._store.add_manifest(manifest)
        return manifest

    def run(
        self,
        blocks: Iterable[pd.DataFrame],
        about: dict[str, Any],
        recipe: str | None = None,
        fields: bool = False,
    ) -> Results:
        """Declare a plan and finish it."""
        manifest = self.declare(blocks, about, recipe)
        plan = manifest["plan"]
        keys = run_keys(self._store.plan(plan), self.simulator.noisy)
        self._complete(lambda: self._store.plan(plan), keys, fields, "Simulating")
        results = Results(self._store, manifest, self._runs, self._runs.find(keys))
        if self._retired is not None:
            results.differences = results.compare(self._retired, self._retired.find(keys))
        return results

    def evaluate(self, points: pd.DataFrame, fields: bool = False, label: str = "", keep: bool = True) -> Outcome:
        """`points` with their results, leaving the folder's current plan as it is. A `label` shows progress.

        With `keep` false, the runs of our own solver, which cost less than storing them would, bypass the store.
        """
        points = points.reset_index(drop=True)
        if not isinstance(self.simulator, FolderSimulator) and not (keep and self.folder):
            outcome = self._in_memory(points, fields, label)
        else:
            keys = run_keys([points], self.simulator.noisy)
            self._complete(lambda: [points], keys, fields, label)
            places = self._runs.find(keys)
            arrays = self._runs.fields(places, self._runs.field_shapes(places)) if fields else {}
            outcome = Outcome(self._runs.table(points, places), arrays)
        return Outcome(pd.concat([points, outcome.table], axis=1), outcome.fields)

    @property
    def fingerprint(self) -> str:
        """What the runs are stored under: the simulator's fingerprint, or another once its runs have been retired."""
        return self._editions.stamp(self.simulator.fingerprint)

    def reuse_notes(self) -> list[str]:
        """Sentences on why stored runs were retired, and on how many were reused so far and from when."""
        if not len(places := np.flatnonzero(self._reused)):
            return list(self._notes)
        times = [self._runs.stored_at(place) for place in places[[0, -1]]]
        first, last = (time.strftime("%Y-%m-%d %H:%M", time.localtime(seconds)) for seconds in times)
        when = f"on {first}" if first == last else f"between {first} and {last}"
        return [*self._notes, f"Reused {len(places):,} stored run{'s' * (len(places) > 1)}, solved {when}."]

    @functools.cached_property
    def _store(self) -> Store:
        scratch = functools.partial(tempfile.TemporaryDirectory, prefix="surrofem-", ignore_cleanup_errors=True)
        store = Store(self.folder or Path(self._exits.enter_context(scratch())))
        self._exits.enter_context(store.locked())
        return store

    @functools.cached_property
    def _editions(self) -> Editions:
        """Settles which stored runs count."""
        store, simulator = self._store, self.simulator
        solver = (
            simulator.external.solve_fingerprint if isinstance(simulator, FolderSimulator) else simulator.fingerprint
        )
        editions, manifest = store.editions(solver), store.manifest()
        before = editions.stamp(simulator.fingerprint)
        if self.fresh:
            self._retired = self._stored(before)
        if isinstance(simulator, FolderSimulator) and self.folder:
            times = store.times(before)
            if times is None and manifest and (store.folder / "runs" / solver[:12]).exists():
                times = store.times(manifest["fingerprint"])  # only `outputs` changed, so kept files may be read again
            self._watch = Watch(simulator.external, editions, self.fresh)
            if changed := list(dict.fromkeys(self._watch.choose(times))):
                more = f" and {len(changed) - 3:,} more" * (len(changed) > 3)
                self._notes.append(
                    f"{', '.join(changed[:3])}{more} changed, so the runs from before that are not used."
                )
        elif self.fresh:
            editions.begin({}, fresh=True)
        if manifest and manifest["fingerprint"] == before != (now := editions.stamp(simulator.fingerprint)):
            store.add_manifest(manifest | {"fingerprint": now})  # for those who only read the folder
        if isinstance(simulator, FolderSimulator):
            simulator.root = store.folder.resolve() / "runs" / editions.stamp(solver)[:12]
        return editions

    def _stored(self, fingerprint: str) -> StoredRuns:
        return self._store.runs(fingerprint, list(self.space), list(self.simulator.responses))

    @functools.cached_property
    def _runs(self) -> StoredRuns:
        runs = self._stored(self.fingerprint)
        self._reused = np.zeros(runs.count, bool)
        return runs

    @functools.cached_property
    def _workers(self) -> Workers:
        workers: Workers
        if self._scheduler is not None:
            workers = Cluster(self.simulator, self._scheduler)
        elif self._count is not None and self._count < 1:
            raise InputError(f"workers must be at least 1, not {self._count}.")
        else:
            workers = (Workers if self.simulator.shares_memory else Processes)(self.simulator, self._count or cores())
        self._exits.callback(workers.stop, [])
        if isinstance(self.simulator, FolderSimulator) and self._scheduler is None:
            self.simulator.external.check()
        return workers

    def _in_memory(self, points: pd.DataFrame, fields: bool, label: str) -> Outcome:
        chunks: list[tuple[pd.Index, Outcome]] = []
        with progress_bar(label, len(points), self.progress and bool(label)) as advance:

            def receive(chunk: pd.DataFrame, solved: Solved) -> None:
                chunks.append((chunk.index, solved.outcome))
                advance(len(chunk))

            Dispatch(self._workers, [self._grouped(points)], len(points), fields).run(receive)
        self.solved += len(points)
        if not chunks:
            return self.simulator.simulate(points, fields)
        chunks.sort(key=lambda chunk: chunk[0][0])
        table = pd.concat([outcome.table.set_axis(rows) for rows, outcome in chunks]).sort_index()
        names = chunks[0][1].fields  # there are fields only where rows are not regrouped
        arrays = {name: np.concatenate([outcome.fields[name] for _, outcome in chunks]) for name in names}
        return Outcome(table.reset_index(drop=True), arrays)

    def _grouped(self, block: pd.DataFrame) -> pd.DataFrame:
        return block.sort_values(list(self.simulator.grouping), kind="stable") if self.simulator.grouping else block

    def _complete(self, blocks: Blocks, keys: np.ndarray, fields: bool, label: str) -> None:
        """Solve the rows that have no usable run: first those never tried, then those that failed."""
        if fields and (layout := self.simulator.field_layout()) is not None:
            self._store.add_field_layout(self.fingerprint, layout)
        self._settle()
        places = self._runs.find(keys)
        status = self._runs.status(places)
        retry = (status == FAILED) | (status == TIMEOUT)
        wanted = retry | (status == ABSENT)
        if fields:
            wanted |= (status == OK) & ~self._runs.has_fields(places)

        def rows(chosen: np.ndarray) -> Iterator[pd.DataFrame]:
            for block in blocks() if chosen.any() else ():
                span = slice(block.index.start, block.index.stop)
                yield self._grouped(block.set_axis(pd.Index(keys[span]))[chosen[span]])

        if isinstance(self.simulator, FolderSimulator) and isinstance(self.simulator.external.spec, CommandSpec):
            for block in rows(self._runs.undated(places) & ~wanted):
                if len(wrong := self.simulator.miswritten(block)):
                    wanted |= np.isin(keys, wrong)
                    self._notes.append(
                        f"Stored runs that are not used, as their inputs were written wrongly: {len(wrong):,}."
                    )
        if len(self._reused):
            self._reused[places[~wanted & (places < len(self._reused))]] = True
        del places
        wanted[repeats(keys)[0]] = False
        if isinstance(self.simulator, FolderSimulator) and wanted.any():
            for block in rows(wanted & np.isin(keys, self.simulator.kept_keys())):
                reread, outcome = self.simulator.reread(block, fields)
                if len(reread):
                    self._runs.append(reread, outcome, fields)
                    wanted &= ~np.isin(keys, reread.index.to_numpy())
                    self._notes.append(f"Read the kept outputs of {len(reread):,} runs again, without solving.")
        if total := int(np.count_nonzero(wanted)):
            proven = not isinstance(self.simulator, FolderSimulator) or self._runs.any_ok
            todo = (block for chosen in (wanted & ~retry, wanted & retry) for block in rows(chosen))
            trial: list[int] = []
            dispatch = Dispatch(self._workers, todo if proven else _spread_first(todo, trial), total, fields)
            with progress_bar(label, total, self.progress and bool(label)) as advance:
                dispatch.run(_Receiver(self, advance, trial, total, fields))
        self._settle()
        if total:
            self._look(last=True)

    def _settle(self) -> None:
        if isinstance(self.simulator, FolderSimulator):
            self._runs.settle()

    def _look(self, last: bool = False) -> None:
        if self._watch:
            self._watch.look(self.solved, max(1, self._workers.capacity()), last)

    def _keep(self, chunk: pd.DataFrame, outcome: Outcome, fields: bool) -> None:
        self._store.lock.confirm()
        self._look()
        self._runs.append(chunk, outcome, fields)


class _Receiver:
    """Stores each chunk, and stops a campaign whose `trial` runs all fail.

    These are the first to start, not the first to end: failures tend to end sooner than good runs.
    """

    def __init__(self, campaign: Campaign, advance: Advance, trial: list[int], total: int, fields: bool) -> None:
        self._campaign, self._advance = campaign, advance
        self._trial, self._total, self._fields = trial, total, fields
        self._proven, self._done, self._failed = False, 0, 0

    def __call__(self, chunk: pd.DataFrame, solved: Solved) -> None:
        simulator, table = self._campaign.simulator, solved.outcome.table
        self._campaign._keep(chunk, solved.outcome, self._fields)
        if solved.files and isinstance(simulator, FolderSimulator):
            try:
                unpack(solved.files, simulator.root)
            except OSError as error:
                raise SurrofemError(f"{simulator.root}: cannot write there: {error.strerror}.") from None
        self._campaign.solved += len(chunk)
        self._done += len(chunk)
        self._advance(len(chunk))
        self._proven = self._proven or bool((table["status"] == "ok").any())
        if self._trial and not self._proven:
            self._failed += len(set(self._trial).intersection(chunk.index.tolist()))
            if self._failed >= TRIAL_RUNS and self._done < self._total:
                raise SurrofemError(
                    f"the first {TRIAL_RUNS} runs all failed, so the campaign stopped; running it again tries others. "
                    f"The last one: {table['reason'].iloc[-1]}"
                )


def _spread_first(blocks: Iterator[pd.DataFrame], trial: list[int]) -> Iterator[pd.DataFrame]:
    """Begin with rows from all over a block, so that one bad corner of an ordered plan does not stop it.

    Their keys are added to `trial`.
    """
    for block in blocks:
        if count := min(len(block), TRIAL_RUNS - len(trial)):
            picked = np.zeros(len(block), dtype=bool)
            picked[np.linspace(0, len(block) - 1, count).round().astype(int)] = True
            trial += block.index[picked].tolist()
            yield from (block.iloc[[row]] for row in np.flatnonzero(picked))
            block = block[~picked]
        yield block
