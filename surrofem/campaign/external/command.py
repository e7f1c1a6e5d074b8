"""One attempt of a `command` simulator."""

import json
import os
import shutil
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from surrofem.campaign.external.attempts import new_attempt
from surrofem.campaign.external.host import Reply, lay_out
from surrofem.campaign.external.hosts import Host
from surrofem.campaign.external.shells import argument_languages
from surrofem.campaign.external.snapshot import Snapshot
from surrofem.campaign.external.spec import INPUTS, LOG, CommandSpec
from surrofem.campaign.external.templates import FIELD, Template
from surrofem.core.errors import InputError

START_SECONDS = 0.5
"""Added to the time-out of a host's first run, for the host's own start."""


class Command:
    """`identity` is all that decides what the command computes."""

    def __init__(self, spec: CommandSpec, folder: Path, factors: Sequence[str]) -> None:
        names = [*factors, "seed"]
        self._install = spec.install
        self._snapshot = snapshot = Snapshot(folder, [output.file for output in spec.outputs.values()])
        snapshot.add_templates(spec.templates, names)
        snapshot.add_files(spec.files)
        command, portable = snapshot.add_command(spec.command)
        snapshot.add_imports()
        if INPUTS not in snapshot.templates:  # one left by a trial by hand is no part of the model
            snapshot.files.pop(INPUTS, None)
            snapshot.digests.pop(INPUTS, None)
        self._program = command[0]
        self._arguments = [Template(text, names, "simulator.command") for text in command]
        languages = argument_languages([shutil.which(command[0]) or command[0], *command[1:]])
        for text, argument, language in zip(command, self._arguments, languages, strict=True):
            if language != "sh file":
                argument.read_as(language)
            elif (script := snapshot.templates.get(text.removeprefix("./"))) is not None:
                script.read_as("sh")
        self.identity = ["command", portable, snapshot.digests]

    def check(self) -> None:
        if not FIELD.search(self._program):
            self._locate(self._program, Path())

    def miswritten(self, point: dict[str, Any]) -> bool:
        """Whether this point's run in a store of format 1 had a number cut, a column shifted or a level split."""
        values = {"seed": 0} | point
        return any(argument.miswritten(values, self._program != "python") for argument in self._arguments) or any(
            template.miswritten(values, not name.endswith((".py", ".json", ".toml", ".yaml", ".yml")))
            for name, template in self._snapshot.templates.items()
        )

    def attempt(self, host: Host, point: dict[str, Any], folder: Path, seed: int) -> tuple[Reply, Path | None]:
        """The host's reply and the attempt's folder."""
        values = {"seed": seed} | point
        files = {INPUTS: (json.dumps(point).encode(), False)} | self._snapshot.files
        try:
            self._check_outside()
            program, *arguments = (argument.fill(values) for argument in self._arguments)
            for name, template in self._snapshot.templates.items():
                files[name] = (template.fill(values).replace("\n", os.linesep).encode(), files[name][1])
            attempt = new_attempt(folder)
            command = [self._locate(program, attempt), *arguments]
        except InputError as error:
            return {"error": str(error).rstrip(".")}, None
        lay_out(attempt, files)
        grace, host.loaded = 0 if host.loaded else START_SECONDS, True
        return host.ask("start", command, str(attempt), LOG, seed, grace=grace), attempt

    def _locate(self, program: str, attempt: Path) -> str:
        if program == "python":
            return sys.executable
        name = program.removeprefix("./")
        if name in self._snapshot.files and self._snapshot.files[name][1]:
            return str(attempt / name)
        if (found := shutil.which(program)) is not None:
            return str(Path(found).absolute())
        if name in self._snapshot.files:
            raise InputError(f"simulator.command: '{program}' is not executable; put its interpreter in front of it.")
        raise InputError(f"simulator.command: the program '{program}' was not found. {self._install}".strip())

    def _check_outside(self) -> None:
        for name, changed in self._snapshot.outside.items():
            if not Path(name).is_file() or Path(name).stat().st_mtime_ns != changed:
                raise InputError(f"{name} changed or went missing during the campaign; list it in simulator.files")
