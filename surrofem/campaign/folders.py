"""An outside solver as a batch simulator, with a folder for each run."""

import hashlib
import io
import threading
import time
import zipfile
from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from surrofem.campaign.external.outputs import Run
from surrofem.campaign.external.simulator import ExternalSimulator
from surrofem.core.errors import SurrofemError, suggest
from surrofem.core.fields import FieldLayout, Reduction, stack_padded
from surrofem.core.protocols import Cost, Outcome

BATCH_SECONDS = 0.25  # a batch hands back what it has after this long, so a slow run is stored as soon as it ends


class FolderSimulator:
    """Runs are named by the index of their points, which also seeds them. `whole` are the factors given as integers.

    `reductions` are the responses that are computed here, from the solver's lists.
    """

    shares_memory = True
    declares_all = False
    release = None
    grouping = probabilities = notes = ()

    def __init__(
        self,
        external: ExternalSimulator,
        responses: Mapping[str, str],
        whole: Collection[str],
        reductions: Mapping[str, Reduction] | None = None,
    ) -> None:
        self.external, self.responses, self._whole = external, responses, set(whole)
        self.fingerprint, self.noisy = external.fingerprint, external.noisy
        self.margins: dict[str, str] = {}
        self.cost = Cost(cheap=external.vectorized and not external.noisy)
        self._reductions = dict(reductions or {})
        if self._reductions:
            rules = sorted((name, one.field, one.kind) for name, one in self._reductions.items())
            self.fingerprint = hashlib.sha256(ascii([self.fingerprint, rules]).encode()).hexdigest()
        self.root = Path()  # where the runs' folders go
        self.stopping = threading.Event()

    def __reduce__(self) -> tuple[Any, ...]:
        return FolderSimulator, (self.external, self.responses, self._whole, self._reductions)

    def prepare(self, runs: int, workers: int = 1) -> int:
        return 1

    def field_layout(self) -> FieldLayout | None:
        return FieldLayout(self._reductions)

    def field_values(self) -> int:
        return 0

    def simulate(self, points: pd.DataFrame, fields: bool = False, root: Path | None = None) -> Outcome:
        folders = [(root or self.root) / folder_name(key) for key in points.index]
        seeds = [int(key) % 2**31 for key in points.index]
        if self.external.vectorized:
            solved = self.external.solve_many(self._records(points), folders, seeds)
            return _outcome([self._reduced(run) for run in solved], fields)
        runs, deadline = [], time.monotonic() + BATCH_SECONDS
        for point, folder, seed in zip(self._records(points), folders, seeds, strict=True):
            runs.append(self._reduced(self.external.solve(point, folder, seed)))
            if time.monotonic() > deadline or self.stopping.is_set():
                break
        return _outcome(runs, fields)

    def reread(self, points: pd.DataFrame, fields: bool) -> tuple[pd.DataFrame, Outcome]:
        """The points whose kept files give all their outputs without solving again, and those outputs."""
        rows = zip(points.index, self._records(points), strict=True)
        found = {key: self.external.reread(self.root / folder_name(key), point) for key, point in rows}
        reduced = {key: self._reduced(run) for key, run in found.items() if run is not None}
        good = {key: run for key, run in reduced.items() if run.status == "ok"}
        return points[points.index.isin(np.array(list(good), np.uint64))], _outcome(list(good.values()), fields)

    def miswritten(self, points: pd.DataFrame) -> np.ndarray:
        """The keys of the points whose input files or arguments release 0.1.0 wrote wrongly."""
        return points.index.to_numpy()[np.array([*map(self.external.miswritten, self._records(points))], dtype=bool)]

    def kept_keys(self) -> np.ndarray:
        """The keys of the runs that have a folder."""
        names = {path.name[:16] for path in self.root.glob("[0-9a-f]" * 16 + "*")}
        return np.array([int(name, 16) for name in names], dtype=np.uint64)

    def close(self) -> None:
        self.external.close()

    def _reduced(self, run: Run) -> Run:
        """The run with the responses that are extremes of its lists; failed if it has no such list."""
        if run.status != "ok" or not self._reductions:
            return run
        values = dict(run.values)
        for name, reduction in self._reductions.items():
            vector, need = run.vectors.get(reduction.field), f"'{name}' needs the list '{reduction.field}', which is"
            if reduction.field in run.values:
                return Run("failed", f"{need} a single number")
            if vector is None:
                lists = [one for one in run.vectors if "@" not in one]
                hint = suggest(reduction.field, lists).rstrip(".") if lists else "the run gave no lists"
                return Run("failed", f"{need} missing; {hint}")
            if not vector.size:
                return Run("failed", f"{need} empty")
            values[name] = float(reduction(vector[None])[0])
        return replace(run, values=values)

    def _records(self, points: pd.DataFrame) -> list[dict[str, Any]]:
        columns = [
            [int(value) if name in self._whole and value == int(value) else value for value in column.tolist()]
            for name, column in points.items()
        ]
        return [dict(zip(points.columns, row, strict=True)) for row in zip(*columns, strict=True)]


def folder_name(key: int) -> str:
    return f"{key:016x}"


def pack(root: Path) -> bytes:
    """The files under `root`, to travel from a worker that shares no disk with us."""
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w", zipfile.ZIP_DEFLATED, compresslevel=1, strict_timestamps=False) as archive:
        for path in root.rglob("*"):
            if path.is_file():
                archive.write(path, path.relative_to(root))
    return buffer.getvalue()


def unpack(packed: bytes, root: Path) -> None:
    """The reverse of `pack`. Folders of earlier attempts move aside, under a longer name."""
    try:
        with zipfile.ZipFile(io.BytesIO(packed)) as archive:
            for name in {entry.split("/")[0] for entry in archive.namelist()}:
                if (root / name).exists():
                    (root / name).rename(root / f"{name}-before-{time.time_ns()}")
            archive.extractall(root)
    except OSError as error:
        raise SurrofemError(f"{root}: cannot write there: {error.strerror}.") from None


def _outcome(runs: Sequence[Run], fields: bool) -> Outcome:
    values = pd.DataFrame([run.values if run.status == "ok" else {} for run in runs], dtype=float)
    if "holds" in values:
        values["holds"] = values.pop("holds").astype("Float64") != 0  # null where a run left it out
    table = values.assign(
        status=pd.array([run.status for run in runs], dtype="str"),
        reason=pd.array([run.reason for run in runs], dtype="str"),
    )
    arrays = {}
    for name in dict.fromkeys(name for run in runs if fields and run.status == "ok" for name in run.vectors):
        given = {row: run.vectors[name] for row, run in enumerate(runs) if run.status == "ok" and name in run.vectors}
        arrays[name] = stack_padded(given, len(runs))
    return Outcome(table, arrays)
