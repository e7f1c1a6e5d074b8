"""The user's own solver, as the campaign sees it: a point in, a judged run out."""

import hashlib
import json
import os
import re
import threading
import weakref
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from surrofem.campaign.external.attempts import finish, last_finished
from surrofem.campaign.external.command import Command
from surrofem.campaign.external.function import Function
from surrofem.campaign.external.hosts import STOPPED, Hosts
from surrofem.campaign.external.inputs import Inputs
from surrofem.campaign.external.outputs import OutputError, Run, explain, judge, named, read_outputs
from surrofem.campaign.external.spec import INPUTS, LOG, OUTPUTS, CommandSpec, PythonSpec
from surrofem.core.errors import InputError, SurrofemError

Point = dict[str, Any]


class ExternalSimulator:
    """A snapshot of a `command` or `python` simulator. It can be pickled, and called from many threads.

    `solve_fingerprint` covers what the solver computes, and `fingerprint` also how its outputs are read.
    `threads` is the number of threads that a solver's numerical libraries may use.
    """

    def __init__(
        self, spec: CommandSpec | PythonSpec, study_folder: Path, factors: Sequence[str], required: Sequence[str]
    ) -> None:
        self.spec, self._folder = spec, study_folder.absolute()
        self.noisy = spec.noisy
        self.vectorized = isinstance(spec, PythonSpec) and spec.vectorized
        self.threads = 1
        self._factors, self._required = frozenset(factors), list(required)
        self._patterns = spec.outputs if isinstance(spec, CommandSpec) else {}
        self.gives_fields = any(
            output.every or (output.field and not output.node) for output in self._patterns.values()
        )
        for name in self._factors & self._patterns.keys():
            raise InputError(f"simulator.outputs.{name}: a factor has this name; give the output another.")
        self._solver = (
            Command(spec, study_folder, factors)
            if isinstance(spec, CommandSpec)
            else Function(spec, study_folder, factors)
        )
        self.solve_fingerprint = _digest(self._solver.identity)
        reading = {name: output.identity for name, output in self._patterns.items()}
        self.fingerprint = _digest([self.solve_fingerprint, reading])
        self._hosts: Hosts | None = None
        self._lock = threading.Lock()

    def __getstate__(self) -> dict[str, Any]:
        return self.__dict__ | {"_hosts": None, "_lock": None}

    def __setstate__(self, state: dict[str, Any]) -> None:
        self.__dict__.update(state, _lock=threading.Lock())

    def check(self) -> None:
        """Raise InputError if, on this machine, the program is not found or the function cannot be imported."""
        if isinstance(self._solver, Command):
            self._solver.check()
            return
        with self._open().borrow(self.threads) as host:
            reply = self._solver.load(host)
        if "error" in reply:
            raise InputError(f"simulator.function: {reply['error']}")

    def installed(self) -> bool:
        """False where the command's program is missing, as on a laptop that only reads a cluster's runs."""
        try:
            if isinstance(self._solver, Command):
                self._solver.check()
        except InputError:
            return False
        return True

    def inputs(self) -> dict[str, Path]:
        """The programs, files and folders that the solver uses in place, as far as its command and files tell."""
        named = [] if isinstance(self.spec, PythonSpec) else self.spec.command
        snapshot = self._solver._snapshot
        return Inputs(self._folder, snapshot.origins, [*named, *snapshot.outside]).found

    def take_seen(self) -> tuple[set[str], set[str]]:
        """The files that a function has read, and those that it has written, since the last call."""
        seen = self._solver.seen if isinstance(self._solver, Function) else []
        taken = [seen.pop() for _ in range(len(seen))]
        written = {name for name, writes in taken if writes}
        return {name for name, writes in taken if not writes}, written

    def miswritten(self, point: Point) -> bool:
        return isinstance(self._solver, Command) and self._solver.miswritten(point)

    def solve(self, point: Point, folder: Path, seed: int) -> Run:
        """Run one point, with retries. Each attempt that leaves files has a new subfolder of `folder`."""
        return self._solve(self._open(), point, folder, seed)

    def solve_many(self, points: Sequence[Point], folders: Sequence[Path], seeds: Sequence[int]) -> list[Run]:
        """One call of a vectorized function, in the first folder. If that fails, or otherwise, a run at a time."""
        hosts = self._open()
        runs = self._attempt(hosts, points, folders[0], seeds) if self.vectorized and len(points) > 1 else []
        if len(runs) != len(points):
            return [self._solve(hosts, *job) for job in zip(points, folders, seeds, strict=True)]
        for index, run in enumerate(runs):
            if run.status != "ok" and self.spec.retries:
                runs[index] = self._solve(hosts, points[index], folders[index], seeds[index], spent=1)
        return runs

    def reread(self, folder: Path, point: Point | None = None) -> Run | None:
        """A command's latest finished attempt, read with today's `outputs`. None if there is none left to read."""
        if not isinstance(self._solver, Command):
            return None
        needed = [OUTPUTS, *(output.file for output in self._patterns.values())]
        needed += [one.file[:-3] + "frd" for one in self._patterns.values() if one.field and one.file.endswith(".dat")]
        attempt = last_finished(folder, self.solve_fingerprint, needed, point is not None and self.miswritten(point))
        return None if attempt is None else self._read(attempt)

    def close(self) -> None:
        """End every process now. Calls in flight return as failed; later calls start new processes."""
        with self._lock:
            hosts, self._hosts = self._hosts, None
        if hosts is not None:
            hosts.close()

    def _open(self) -> Hosts:
        with self._lock:
            if self._hosts is None:
                self._hosts = Hosts(self.spec.timeout)
                weakref.finalize(self, self._hosts.close)
            return self._hosts

    def _solve(self, hosts: Hosts, point: Point, folder: Path, seed: int, spent: int = 0) -> Run:
        for _ in range(spent, self.spec.retries + 1):
            (run,) = self._attempt(hosts, [point], folder, [seed])
            if run.status == "ok" or hosts.closed:
                break
        return run if run.status != "failed" else Run("failed", self._left_behind(run.reason) + run.reason)

    def _left_behind(self, reason: str) -> str:
        """Advice, where a failure names a file that lies in the study's folder but is not copied to a run's."""
        snapshot = self._solver._snapshot
        for word in re.findall(r"[\w./-]+\.\w+", reason.replace("\\", "/")):
            name = word.removeprefix("./")
            known = name in (*snapshot.files, INPUTS, LOG, OUTPUTS, *(one.file for one in self._patterns.values()))
            if not (known or name.startswith("/")) and os.path.isfile(self._folder / name):  # noqa: PTH113
                return f"if the solver reads '{name}', list it in simulator.files: "
        return ""

    def _attempt(self, hosts: Hosts, points: Sequence[Point], folder: Path, seeds: Sequence[int]) -> list[Run]:
        """A run for each point, or one failure for them all."""
        inputs: Point
        seed: Any
        if self.vectorized:
            inputs = {name: [_native(point[name]) for point in points] for name in points[0]}
            seed = [int(one) for one in seeds]
        else:
            inputs, seed = {name: _native(value) for name, value in points[0].items()}, int(seeds[0])
        try:
            with hosts.borrow(self.threads) as host:
                reply, attempt = self._solver.attempt(host, inputs, folder, seed)
            if "error" in reply:
                return [Run("timeout" if "timeout" in reply else "failed", explain(reply["error"], attempt))]
            if isinstance(self.spec, CommandSpec):
                assert attempt is not None
                run = self._read(attempt)
                finish(attempt, self.solve_fingerprint, self.spec.keep if run.status == "ok" else ("*",))
                return [run]
            rows = _rows(named(reply["outputs"], self._required), len(points)) if self.vectorized else None
            return [self._judge(outputs, attempt) for outputs in rows or [reply["outputs"]]]
        except OutputError as error:
            return [Run("failed", explain(str(error), attempt))]
        except InterruptedError:
            return [Run("failed", STOPPED)]
        except OSError as error:
            raise SurrofemError(f"{error.filename or folder}: cannot write it: {error.strerror or error}.") from None

    def _read(self, attempt: Path) -> Run:
        try:
            return self._judge(read_outputs(attempt, self._patterns), attempt)
        except OutputError as error:
            return Run("failed", explain(str(error), attempt))

    def _judge(self, outputs: Any, attempt: Path | None) -> Run:
        try:
            return judge(outputs, self._factors, self._required)
        except OutputError as error:
            return Run("failed", explain(str(error), attempt))


def _rows(columns: dict[str, Any], count: int) -> list[dict[str, Any]]:
    """A vectorized call's outputs by run. One value for many runs is refused: it may be a sum over them."""
    split = {}
    for name, column in columns.items():
        if isinstance(column, np.ndarray) and column.ndim < 2:
            column = column.tolist()
        if not isinstance(column, list | np.ndarray):
            column = [column]
        if len(column) != count:
            raise OutputError(f"the output '{name}' has {len(column)} rows for {count} runs")
        split[name] = column
    return [{name: column[row] for name, column in split.items()} for row in range(count)]


def _native(value: Any) -> Any:
    return value.item() if isinstance(value, np.generic) else value


def _digest(identity: Any) -> str:
    return hashlib.sha256(json.dumps(identity, sort_keys=True).encode()).hexdigest()
