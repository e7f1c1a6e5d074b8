"""The store in an output folder: its lock, manifests, plans and models. Files are added whole, and never changed."""

import hashlib
import itertools
import json
import logging
import uuid
import zipfile
import zlib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from datetime import datetime
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from surrofem.campaign import parts
from surrofem.campaign.editions import Editions
from surrofem.campaign.lock import Lock
from surrofem.campaign.runs import StoredRuns
from surrofem.core.errors import InputError
from surrofem.core.fields import FieldLayout
from surrofem.core.files import MANIFESTS, PARTIAL, STORE, atomic, blame_unreadable, check_folder, read_arrays

BLOCK = 2**16  # rows of a plan in memory at once

log = logging.getLogger("surrofem")


class Store:
    """Anyone may read at any time; writing needs `locked`."""

    def __init__(self, folder: Path) -> None:
        self.folder, self._root = folder, folder / STORE
        self.manifests = folder / MANIFESTS
        self.lock = Lock(self._root)

    @contextmanager
    def locked(self) -> Iterator[None]:
        """Hold the folder against other commands."""
        check_folder(self._root)
        entered = False
        new = [path for path in (self._root, *self._root.parents) if not path.exists()]
        try:
            with self.lock.holding():
                entered = True
                self.manifest()  # refuses a newer format
                for leftover in [*self.folder.glob(PARTIAL + "*"), *self._root.rglob(PARTIAL + "*")]:
                    leftover.unlink()
                yield
        finally:
            with suppress(OSError):  # a command that stored nothing leaves no empty folder behind
                if entered and new and all(path.name == "lock" for path in self._root.iterdir()):
                    (self._root / "lock").unlink(missing_ok=True)
                    for path in new:
                        path.rmdir()

    @property
    def busy(self) -> bool:
        """Whether a command is at work in the folder now."""
        return self.lock.busy

    def manifest(self) -> dict[str, Any] | None:
        """The latest campaign's manifest."""
        for path, manifest in parts.records(self.manifests, newest_first=True):
            if manifest is not None:
                return manifest
            self._set_aside(path)
        return None

    def add_manifest(self, manifest: dict[str, Any]) -> None:
        parts.add_record(self.manifests, manifest)

    def editions(self, fingerprint: str) -> Editions:
        return Editions(self._root / "editions" / fingerprint[:32])

    def times(self, fingerprint: str) -> tuple[float, float, float] | None:
        """When a model's first campaign began, and when the last one that stored a run began and ended."""
        stored = [path.stat().st_mtime for path in self._model(fingerprint).glob("*/*.parquet")]
        if not stored:
            return None
        manifests = [one for _, one in parts.records(self.manifests) if one and "started" in one]
        begun = [
            datetime.fromisoformat(one["started"]).timestamp() for one in manifests if one["fingerprint"] == fingerprint
        ]
        # A manifest's time is cut to the second. It also outlasts a copy of the folder, which a file's does not.
        first = min([*stored, *(seconds + 1 for seconds in begun)])
        last = max([seconds for seconds in begun if seconds <= max(stored)], default=first)
        return first, last, max(stored)

    def add_plan(self, blocks: Iterable[pd.DataFrame], recipe: str | None) -> str:
        """Store a plan and return its name. If its `recipe` was followed before, that plan stands instead."""
        name = hashlib.sha256(recipe.encode()).hexdigest()[:32] if recipe else None
        if name and self._whole_plan(name):
            return name
        draft = self._plan_path(PARTIAL + uuid.uuid4().hex)
        tables = (pa.Table.from_pandas(block, preserve_index=False).replace_schema_metadata() for block in blocks)
        first = next(tables)
        with parts.writing(draft, first.schema, {}) as writer:
            for table in itertools.chain([first], tables):
                writer.write_table(table.cast(first.schema), row_group_size=BLOCK)
        if name is None:
            with draft.open("rb") as file:
                name = hashlib.file_digest(file, "sha256").hexdigest()[:32]
        draft.replace(self._plan_path(name))
        return name

    def plan(self, name: str, rows: int = BLOCK) -> Iterator[pd.DataFrame]:
        """A stored plan in one or more blocks, each indexed by its rows' numbers in the plan."""
        with parts.reading(self._plan_path(name)) as (file, _):
            start = 0
            for group in range(max(file.num_row_groups, 1)):
                table = file.read_row_groups([group][: file.num_row_groups], use_threads=False)
                for offset in range(0, max(len(table), 1), rows):
                    block = table.slice(offset, rows).to_pandas()
                    yield block.set_axis(pd.RangeIndex(start, start := start + len(block)))

    def runs(self, fingerprint: str, factors: list[str], declared: list[str]) -> StoredRuns:
        names = hashlib.sha256(json.dumps(sorted(factors)).encode()).hexdigest()[:8]  # keys are relative to these
        return StoredRuns(self._model(fingerprint) / names, factors, declared, self._set_aside)

    def add_field_layout(self, fingerprint: str, layout: FieldLayout) -> None:
        if self.field_layout(fingerprint) is None:
            with atomic(self._model(fingerprint) / "layout.npz") as scratch:
                np.savez(scratch, allow_pickle=False, **layout.to_arrays())  # packed, masks can expand past the bound

    def field_layout(self, fingerprint: str) -> FieldLayout | None:
        path = self._model(fingerprint) / "layout.npz"
        try:
            return FieldLayout.from_arrays(read_arrays(path))
        except FileNotFoundError:
            return None
        except (
            zipfile.BadZipFile,
            zlib.error,
            ValueError,
            EOFError,
            LookupError,
            TypeError,
            AttributeError,
            RuntimeError,
        ):
            self._set_aside(path)
            return None

    def _model(self, fingerprint: str) -> Path:
        return self._root / "models" / fingerprint[:32]

    def _plan_path(self, name: str) -> Path:
        return self._root / "plans" / f"{name}.parquet"

    def _whole_plan(self, name: str) -> bool:
        try:
            return self._plan_path(name).exists() and sum(len(block) for block in self.plan(name)) >= 0
        except parts.DamagedFileError:
            self._set_aside(self._plan_path(name))
            return False

    def _set_aside(self, path: Path) -> None:
        if self.lock.held:
            path.replace(path.with_suffix(".damaged"))
        log.warning("%s is damaged, and is left out. The campaign makes what it held again.", path)


def open_campaign(folder: Path) -> tuple[Store, dict[str, Any]]:
    """The store in a folder and its latest manifest, for reading."""
    with blame_unreadable(folder):
        if folder.is_file():
            raise InputError(f"{folder} is a file, where a campaign's folder is needed.")
    store = Store(folder)
    if (manifest := store.manifest()) is None:
        raise InputError(f"{folder} holds no campaign; start one with 'surrofem simulate STUDY -o {folder}'.")
    return store, manifest
