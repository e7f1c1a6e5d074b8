import contextlib
import io
import json
import os
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path

import pytest

os.environ["SURROFEM_CACHE"] = str(Path(tempfile.gettempdir()) / "surrofem-test-cache")
os.environ.setdefault("OMP_NUM_THREADS", "1")  # tests run side by side, one to a core

REFERENCE = Path(__file__).parent / "reference"


@dataclass
class Finished:
    code: int
    out: str
    err: str

    @property
    def json(self):
        return json.loads(self.out)

    @property
    def said(self):
        """The output without its line breaks."""
        return " ".join(self.out.split())


@pytest.fixture
def cli(tmp_path, monkeypatch):
    """Runs a surrofem command in this process, in an empty working folder."""
    from surrofem.cli import main

    monkeypatch.chdir(tmp_path)

    def run(*words):
        monkeypatch.setattr(sys, "argv", ["surrofem", *map(str, words)])
        out, err = io.StringIO(), io.StringIO()
        with contextlib.redirect_stdout(out), contextlib.redirect_stderr(err), pytest.raises(SystemExit) as stop:
            main()
        return Finished(stop.value.code or 0, out.getvalue(), err.getvalue())

    return run


@pytest.fixture
def plate(tmp_path):
    """Writes the 42-element plate's study with some of its text replaced, and returns the path."""

    def write(*replacements, name="plate.toml", extra=""):
        text = (REFERENCE / "plate-42.toml").read_text(encoding="utf-8")
        for old, new in replacements:
            assert old in text
            text = text.replace(old, new, 1)
        (tmp_path / name).write_text(text + extra, encoding="utf-8")
        return tmp_path / name

    return write
