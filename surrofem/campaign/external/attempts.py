"""A run's folder: one numbered subfolder for each attempt, so that none can see another's outputs."""

import fnmatch
import json
from collections.abc import Collection, Sequence
from pathlib import Path

RECEIPT = ".finished.json"
_PREFIX = "attempt-"


def new_attempt(folder: Path) -> Path:
    number = max(_numbers(folder), default=0)
    while True:
        number += 1
        attempt = folder.absolute() / f"{_PREFIX}{number}"
        try:
            attempt.mkdir(parents=True)
        except FileExistsError:
            if not attempt.exists():
                raise
        else:
            return attempt


def finish(attempt: Path, fingerprint: str, keep: Sequence[str] = ("*",)) -> None:
    """Record that the command exited with code 0, and remove the files that match none of `keep`."""
    names = [] if "*" in keep else [path.relative_to(attempt) for path in attempt.rglob("*") if not path.is_dir()]
    removed = [name.as_posix() for name in names if not _kept(name, keep)]
    for name in removed:
        (attempt / name).unlink()
    receipt = {"fingerprint": fingerprint, "removed": removed, "inputs_checked": True}
    (attempt / RECEIPT).write_text(json.dumps(receipt), encoding="utf-8")


def last_finished(folder: Path, fingerprint: str, needed: Collection[str], miswritten: bool = False) -> Path | None:
    """The latest attempt, if it finished on this model and `keep` removed none of the `needed` files.

    For a `miswritten` point (see `Command.miswritten`), an attempt from a store of format 1 does not count.
    """
    attempt = folder / f"{_PREFIX}{max(_numbers(folder), default=0)}"
    try:
        receipt = json.loads((attempt / RECEIPT).read_bytes())
    except (OSError, ValueError):
        return None
    if miswritten and not receipt.get("inputs_checked"):
        return None
    return attempt if receipt["fingerprint"] == fingerprint and set(needed).isdisjoint(receipt["removed"]) else None


def _kept(name: Path, keep: Sequence[str]) -> bool:
    spellings = [name.name, name.as_posix(), *(parent.as_posix() for parent in name.parents[:-1])]
    return any(fnmatch.filter(spellings, pattern.rstrip("/")) for pattern in keep)


def _numbers(folder: Path) -> list[int]:
    try:
        ends = [path.name.removeprefix(_PREFIX) for path in folder.iterdir()]
    except (FileNotFoundError, NotADirectoryError):
        return []
    return [int(end) for end in ends if end.isdecimal()]
