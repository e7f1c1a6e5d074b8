"""A campaign: solve what the store lacks, and store each run as it ends."""

import functools
import tempfile
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager, ExitStack, nullcontext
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
from surrofem.campaign.trial import Trial
from surrofem.campaign.watch import Watch
from surrofem.core.errors import InputError
from surrofem.core.factors import Space
from surrofem.core.fields import FieldLayout
from surrofem.core.progress import progress_bar
from surrofem.core.protocols import Outcome, Simulator
from surrofem.core.wording import count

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
        self._outside = simulator if isinstance(simulator, FolderSimulator) else None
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

    def beside(self, simulator: Simulator) -> AbstractContextManager["Campaign"]:
        """This campaign if the simulator is its own, and otherwise one like it that stores nothing."""
        if simulator is self.simulator:
            return nullcontext(self)
        return Campaign(simulator, self.space, None, self._count, self._scheduler, self.progress)

    def expect(self, runs: int) -> None:
        """Do now the set-up that so many coming runs repay, so that the first of them gain by it too."""
        if not self._outside and self._scheduler is None:
            self._workers.prepare(runs)
            self._workers.rest()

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
        self, blocks: Iterable[pd.DataFrame], about: dict[str, Any], recipe: str | None = None, fields: bool = False
    ) -> Results:
        """Declare a plan and finish it."""
        manifest = self.declare(blocks, about, recipe)
        plan = manifest["plan"]
        keys = run_keys(self._store.plan(plan), self.simulator.noisy)
        self._complete(lambda: self._store.plan(plan), keys, fields, "Simulating")
        results = Results(self._store, manifest, self._runs, self._runs.find(keys))
        if self._retired is not None:
            results.differences = results.compare(self._retired, self._retired.find(keys))
        if self._outside and (layout := results.field_layout()):
            self._notes += [note for note in layout.notes if note not in self._notes]
        return results

    def evaluate(
        self,
        points: pd.DataFrame,
        fields: bool = False,
        label: str = "",
        keep: bool = True,
        layout: FieldLayout | None = None,
    ) -> Outcome:
        """`points` with their results, leaving the folder's current plan as it is. A `label` shows progress.

        With `keep` false, the runs of our own solver, which cost less than storing them would, bypass the store.
        Fields are put on the meshes and axes of `layout`, or where it has none, on those that these runs share.
        """
        points = points.reset_index(drop=True)
        if not self._outside and not (keep and self.folder):
            outcome = self._in_memory(points, fields, label)
        else:
            keys = run_keys([points], self.simulator.noisy)
            self._complete(lambda: [points], keys, fields, label)
            places = self._runs.find(keys)
            outcome = Outcome(self._runs.table(points, places))
            if fields:
                layout = self._runs.field_layout(places, layout or self._store.field_layout(self.fingerprint))
                arrays = self._runs.fields(places, self._runs.field_shapes(places, layout), layout)
                outcome = Outcome(outcome.table, arrays, layout)
        return Outcome(pd.concat([points, outcome.table], axis=1), outcome.fields, outcome.layout)

    def largest(self, points: pd.DataFrame, name: str) -> np.ndarray:
        """The largest absolute value of a field, in each of these stored runs."""
        return self._runs.largest(self._runs.find(run_keys([points], self.simulator.noisy)), name)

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
        return [*self._notes, f"Reused {count(len(places), 'stored run')}, solved {when}."]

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
        solver = self._outside.external.solve_fingerprint if self._outside else simulator.fingerprint
        editions, manifest = store.editions(solver), store.manifest()
        before = editions.stamp(simulator.fingerprint)
        if self.fresh:
            self._retired = self._stored(before)
        if self._outside and self.folder:
            times = store.times(before)
            if times is None and manifest and (store.folder / "runs" / solver[:12]).exists():
                times = store.times(manifest["fingerprint"])  # only `outputs` changed, so kept files may be read again
            self._watch = Watch(self._outside.external, editions, self.fresh)
            if changed := list(dict.fromkeys(self._watch.choose(times))):
                more = f" and {len(changed) - 3:,} more" * (len(changed) > 3)
                self._notes.append(
                    f"{', '.join(changed[:3])}{more} changed, so the runs from before that are not used."
                )
        elif self.fresh:
            editions.begin({}, fresh=True)
        if manifest and manifest["fingerprint"] == before != (now := editions.stamp(simulator.fingerprint)):
            store.add_manifest(manifest | {"fingerprint": now})  # for those who only read the folder
        if self._outside:
            self._outside.root = store.folder.resolve() / "runs" / editions.stamp(solver)[:12]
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
        if self._outside and self._scheduler is None:
            self._outside.external.check()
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
        fields = fields or bool(self._outside and self._outside.external.gives_fields)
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

        if self._outside and isinstance(self._outside.external.spec, CommandSpec):
            for block in rows(self._runs.undated(places) & ~wanted):
                if len(wrong := self._outside.miswritten(block)):
                    wanted |= np.isin(keys, wrong)
                    self._notes.append(
                        f"Stored runs that are not used, as their inputs were written wrongly: {len(wrong):,}."
                    )
        if len(self._reused):
            self._reused[places[~wanted & (places < len(self._reused))]] = True
        del places
        wanted[repeats(keys)[0]] = False
        if self._outside and wanted.any():
            for block in rows(wanted & np.isin(keys, self._outside.kept_keys())):
                reread, outcome = self._outside.reread(block, fields)
                if len(reread):
                    self._runs.append(reread, outcome, fields)
                    wanted &= ~np.isin(keys, reread.index.to_numpy())
                    self._notes.append(f"Read the kept outputs of {len(reread):,} runs again, without solving.")
        if total := int(np.count_nonzero(wanted)):
            todo = (block for chosen in (wanted & ~retry, wanted & retry) for block in rows(chosen))
            self._solve(todo, total, fields, label)
        self._settle()
        if total:
            self._look(last=True)

    def _solve(self, blocks: Iterator[pd.DataFrame], total: int, fields: bool, label: str) -> None:
        """Solve `total` rows, and store each chunk as it ends."""
        trial = Trial(total)
        if self._outside and not self._runs.any_ok:
            blocks = trial.first(blocks)
        dispatch = Dispatch(self._workers, blocks, total, fields)
        with progress_bar(label, total, self.progress and bool(label)) as advance:

            def receive(chunk: pd.DataFrame, solved: Solved) -> None:
                self._store.lock.confirm()
                self._look()
                self._runs.append(chunk, solved.outcome, fields)
                if solved.files and self._outside:
                    unpack(solved.files, self._outside.root)
                self.solved += len(chunk)
                advance(len(chunk))
                trial.judge(chunk.index, solved.outcome.table)

            dispatch.run(receive)

    def _settle(self) -> None:
        if self._outside:
            self._runs.settle()

    def _look(self, last: bool = False) -> None:
        if self._watch:
            self._watch.look(self.solved, max(1, self._workers.capacity()), last)
