"""Which of a model's stored runs count. Retiring them all is one small file, which starts a new edition."""

import hashlib
import uuid
from pathlib import Path
from typing import Any

from surrofem.campaign.parts import add_record, records


class Editions:
    """The records of one solver. The latest names the edition in use; the first edition's name is empty.

    An edition has the `inputs` that its runs were solved with; each record holds only what is new about them.
    """

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self.inputs: dict[str, dict[str, Any]] = {}  # of each edition that may be taken up again, the current one last
        for path, record in records(folder):
            # A damaged record may have retired the runs before it, so it stands for an edition without any.
            self._note(record or {"edition": path.name, "fresh": True, "inputs": {}})

    @property
    def current(self) -> str:
        return next(reversed(self.inputs), "")

    def stamp(self, fingerprint: str) -> str:
        """The name under which this edition's runs are stored."""
        edition = self.current
        return hashlib.sha256(f"{fingerprint} {edition}".encode()).hexdigest() if edition else fingerprint

    def begin(self, inputs: dict[str, Any], fresh: bool) -> None:
        """After a `fresh` one, no earlier edition is taken up again."""
        self._add({"edition": uuid.uuid4().hex, "fresh": fresh, "inputs": inputs})

    def resume(self, edition: str, inputs: dict[str, Any]) -> None:
        recorded = self.inputs.get(edition, {})
        news = {label: state for label, state in inputs.items() if recorded.get(label) != state}
        if news or edition != self.current or not self.inputs:
            self._add({"edition": edition, "inputs": news})

    def _add(self, record: dict[str, Any]) -> None:
        add_record(self._folder, record)
        self._note(record)

    def _note(self, record: dict[str, Any]) -> None:
        if record.get("fresh"):
            self.inputs.clear()
        self.inputs[record["edition"]] = self.inputs.pop(record["edition"], {}) | record["inputs"]
