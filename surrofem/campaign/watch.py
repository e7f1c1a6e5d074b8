"""Noticing that a program or file which an outside solver uses in place has changed since its runs were stored."""

import hashlib
import time
from collections import Counter
from pathlib import Path
from typing import Any

from surrofem.campaign.editions import Editions
from surrofem.campaign.external.inputs import MODULE, PACKAGE, PROGRAM, listing
from surrofem.campaign.external.meaning import digest
from surrofem.campaign.external.simulator import ExternalSimulator
from surrofem.core.errors import SurrofemError

MOST_READ = 2e9  # bytes at one look; a file beyond them is known by its size and time of change
SMALL = 2**24  # bytes; in such a file, line endings and Python's comments do not count
WRITTEN = "written by the solver"
SEEN = "seen "  # begins the label of a file that a function was seen to open

States = dict[str, list[Any]]  # by label: the path, its size and times, and its digest or WRITTEN


class Watch:
    """Compares the solver's inputs with the records of its editions, and keeps the record up as runs end."""

    def __init__(self, solver: ExternalSimulator, editions: Editions, fresh: bool) -> None:
        self._solver, self._editions, self._fresh = solver, editions, fresh
        self._known = {state[0]: state for inputs in editions.inputs.values() for state in inputs.values() if not fresh}
        self._written: set[str] = set()
        self._read = 0
        self._found = self._states(solver.inputs())
        self._start: States = {}
        self._latest: dict[str, list[int] | None] = {}
        self._changes: Counter[str] = Counter()
        self._looks, self._next_look = 0, 0.0

    def choose(self, times: tuple[float, float, float] | None) -> list[str]:
        """Take up the edition that suits today's inputs, or begin one. Returns the paths that have changed.

        `times` are those of `Store.times`, for runs that have no record of their inputs.
        """
        changed: list[str] = []
        editions: dict[str, States | None] = {**self._editions.inputs} or {"": None}
        for edition, recorded in () if self._fresh else reversed(editions.items()):
            seen = {label: Path(state[0]) for label, state in (recorded or {}).items() if label.startswith(SEEN)}
            now = self._found | self._states(seen)
            differing = _differing(recorded, now) if recorded is not None else _younger(now, times)
            changed = changed or differing
            if not differing or not self._solver.installed():
                self._start = (recorded or {}) | ({} if differing else now)
                if times or self._editions.inputs:
                    self._editions.resume(edition, self._start)
                return [] if differing else changed
        self._start = dict(self._found)
        self._editions.begin(self._start, self._fresh)
        return changed

    def look(self, solved: int, workers: int, last: bool = False) -> None:
        """Bring the record up to date before runs are stored. `solved` are stored already, by so many `workers`.

        What changes with run after run is the solver's own output. What changes once was edited, and `last` says so.
        """
        read, written = self._solver.take_seen()
        began = time.monotonic()
        self._written |= written
        recorded = self._editions.inputs.get(self._editions.current, {})
        news = self._states({SEEN + name: Path(name) for name in read - self._written if SEEN + name not in recorded})
        self._start |= news
        if not (last or self._looks < 3 or began > self._next_look):
            if news:
                self._editions.resume(self._editions.current, news)
            return
        self._read, self._looks = 0, self._looks + 1
        first_wave = self._looks == 1 or solved <= 2 * workers  # so far, all runs may have written at one time
        record, edited = {}, []
        for label, (name, stamp, content) in self._start.items():
            if name in self._written:
                self._start[label] = self._known[name] = [name, None, WRITTEN]
            record[label] = self._start[label]
            if record[label][2] == WRITTEN:
                continue
            if (now := _stamp(Path(name))) != self._latest.get(label, stamp):
                self._changes[label] += 1
            self._latest[label] = now
            if (count := self._changes[label]) >= 2 and 3 * count * workers >= self._looks:
                record[label] = [name, None, WRITTEN]
            elif count and (state := self._states({label: Path(name)}).get(label)):
                if first_wave or Path(name).is_dir() or _begins_with(Path(name), stamp[0], content):
                    record[label] = state
                elif state[2] != content:
                    edited.append(name)
        self._editions.resume(self._editions.current, record)
        self._next_look = began + 20 * (time.monotonic() - began)
        if edited and last:
            raise SurrofemError(f"{edited[0]} changed during the campaign; the same command solves its runs again.")

    def _states(self, paths: dict[str, Path]) -> States:
        states = {}
        for label, path in paths.items():
            name, stamp = str(path), _stamp(path)
            known = self._known.get(name)
            if known and (known[2] == WRITTEN or known[1] == stamp):
                states[label] = known
            elif stamp is not None:
                try:
                    states[label] = self._known[name] = [name, stamp, self._digest(path, stamp, known)]
                except OSError:
                    states[label] = [name, stamp, f"at {stamp[:2]}"]
        return states

    def _digest(self, path: Path, stamp: list[int], known: list[Any] | None) -> str:
        if path.is_dir():
            return digest("", ascii([one.name for kind in listing(path) for one in kind]).encode())
        if stamp[0] <= SMALL and self._read < MOST_READ:
            self._read += stamp[0]
            return digest(path.name, path.read_bytes())
        if self._read + stamp[0] > MOST_READ or (known and known[2].startswith("at ")):
            return f"at {stamp[:2]}"
        self._read += stamp[0]
        with path.open("rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest()


def _stamp(path: Path) -> list[int] | None:
    try:
        status = path.stat()
    except OSError:
        return None
    return [status.st_size, status.st_mtime_ns, status.st_ctime_ns, status.st_ino]


def _begins_with(path: Path, size: int, content: str) -> bool:
    """Whether a file has only grown, as a log does."""
    if size > SMALL or path.suffix == ".py":
        return False
    with path.open("rb") as file:
        return digest(path.name, file.read(size)) == content


def _differing(recorded: States, now: States) -> list[str]:
    """A file that comes or goes shows in its folder's listing. A module that does so replaces another."""
    both = recorded | now
    return [
        both[label][0]
        for label in both
        if (
            WRITTEN not in (contents := {recorded[label][2], now[label][2]}) and len(contents) > 1
            if label in recorded and label in now
            else label.startswith(MODULE)
        )
    ]


def _younger(now: States, times: tuple[float, float, float] | None) -> list[str]:
    """The files that changed after the first run began, but for those that the last campaign may have written."""
    if times is None:
        return []
    first, resumed, ended = times
    younger = []
    for label, (name, stamp, _) in now.items():
        if stamp and not label.startswith(PACKAGE) and not Path(name).is_dir():
            changed = max(stamp[1] / 1e9, Path(name).lstat().st_mtime)
            written = resumed <= changed <= ended and not label.startswith((MODULE, PROGRAM))
            if changed > first and not written:
                younger.append(name)
    return younger
