"""One attempt of a `python` simulator."""

import contextlib
import shutil
import time
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from surrofem.campaign.external.attempts import new_attempt
from surrofem.campaign.external.host import Reply
from surrofem.campaign.external.hosts import Host
from surrofem.campaign.external.outputs import explain
from surrofem.campaign.external.snapshot import Snapshot
from surrofem.campaign.external.spec import INPUTS, LOG, PythonSpec

IMPORT_SECONDS = 120
"""Added to the time-out while the function's module is imported."""

QUICK_SECONDS = 0.05


class Function:
    """`identity` is all that decides what the function computes.

    Making a folder costs more than a quick function does. So while calls are quick and leave nothing, they share
    their host's spare folder, which becomes the run's own if a call does leave something.
    """

    def __init__(self, spec: PythonSpec, folder: Path, factors: Sequence[str]) -> None:
        file, _, self._name = spec.function.rpartition(":")
        self._snapshot = snapshot = Snapshot(folder)
        self._file = snapshot.add_files([file], "function")[0]
        snapshot.add_files(spec.files)
        snapshot.add_imports()
        self._files, self._factors = snapshot.files, list(factors)
        self._quick = False
        self.seen: list[tuple[str, bool]] = []  # files that calls opened, and whether they wrote them
        self.identity = ["python", self._file, self._name, snapshot.digests]

    def load(self, host: Host) -> Reply:
        if host.loaded:
            return {}
        home = host.scratch / "source"
        home.mkdir()
        arguments = (str(home), self._files, self._file, self._name, self._factors, LOG, INPUTS)
        reply = host.ask("load", *arguments, grace=IMPORT_SECONDS)
        host.loaded = "error" not in reply
        if not host.loaded:
            host.end()
            reply["error"] = explain(
                f"{self._file}:{self._name} cannot be used: {reply['error']}", home, traceback=True
            )
        return reply

    def attempt(self, host: Host, point: dict[str, Any], folder: Path, seed: Any) -> tuple[Reply, Path | None]:
        """The host's reply and the attempt's folder, if it left one. With a list of seeds, `point` holds columns."""
        if "error" in (reply := self.load(host)):
            return reply, None
        attempt = None if self._quick else new_attempt(folder)
        place = str(attempt) if attempt else f"{host.scratch}/spare"
        start = time.monotonic()
        reply = host.ask("call", point, place, seed)
        self.seen.extend(reply.get("seen", ()))
        self._quick = not reply["touched"] and time.monotonic() - start < QUICK_SECONDS
        if attempt and not reply["touched"]:
            shutil.rmtree(attempt, ignore_errors=True)
            with contextlib.suppress(OSError):
                folder.rmdir()
            return reply, None
        if not attempt and reply["touched"] and Path(place).exists():
            attempt = new_attempt(folder)
            for path in Path(place).iterdir():
                shutil.move(path, attempt)
        return reply, attempt
