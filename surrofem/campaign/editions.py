"""Which of a model's stored runs count. Retiring them all is one small file, which starts a new edition."""

import hashlib
import uuid
from pathlib import Path
from typing import Any

from surrofem.campaign.parts import add_record, records


class Editions:
    """The records of one solver. The latest names the edition in use; the first edition's name is empty.

    A record also has the `inputs` that the edition's runs were solved with, and whether it was begun `fresh`.
    """

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self.records: list[dict[str, Any]] = [
            # A damaged record may have retired the runs before it, so it stands for an edition without any.
            record or {"edition": path.name, "fresh": True}
            for path, record in records(folder)
        ]
        self.current: dict[str, Any] = self.records[-1] if self.records else {"edition": ""}

    def stamp(self, fingerprint: str) -> str:
        """The name under which this edition's runs are stored."""
        edition = self.current["edition"]
        return hashlib.sha256(f"{fingerprint} {edition}".encode()).hexdigest() if edition else fingerprint

    def open_ones(self) -> list[dict[str, Any]]:
        """The latest record of each edition that may be taken up again, newest first."""
        found: dict[str, dict[str, Any]] = {}
        for record in reversed(self.records):
            found.setdefault(record["edition"], record)
            if record.get("fresh"):
                break
        return list(found.values())

    def begin(self, inputs: dict[str, Any], fresh: bool) -> None:
        self._add({"edition": uuid.uuid4().hex, "fresh": fresh, "inputs": inputs})

    def resume(self, edition: str, inputs: dict[str, Any]) -> None:
        if (edition, inputs) != (self.current["edition"], self.current.get("inputs")):
            self._add({"edition": edition, "inputs": inputs})

    def _add(self, record: dict[str, Any]) -> None:
        add_record(self._folder, record)
        self.records.append(record)
        self.current = record
