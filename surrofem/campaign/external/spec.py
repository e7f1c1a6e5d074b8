"""The `[simulator]` section of a study file, for the kinds `command` and `python`."""

import re
from typing import Any, Literal, Self

from pydantic import Field, field_validator, model_validator

from surrofem.core.errors import InputError
from surrofem.core.schema import Section

LOG = "log.txt"
INPUTS = "inputs.json"
OUTPUTS = "outputs.json"


class Output(Section):
    """A number, curve or field in a file of the run's folder: a `pattern`'s group, a `field` or a table's `column`."""

    file: str = Field(LOG, min_length=1)
    pattern: str | None = None
    field: str | None = Field(None, min_length=1)
    column: str | None = Field(None, min_length=1)
    steps: Literal["last", "all"] | None = None
    along: str | None = Field(None, min_length=1)
    set: str | None = Field(None, min_length=1)
    node: int | None = Field(None, strict=True, ge=1)
    component: int | None = Field(None, strict=True, ge=1)

    @property
    def every(self) -> bool:
        """Whether all steps are read."""
        return self.steps == "all" or (self.steps is None and self.column is not None)

    @property
    def identity(self) -> list[Any]:
        more = self.model_dump(exclude={"file", "pattern"}, exclude_none=True)
        return [self.file, self.pattern, *[more] * bool(more)]

    @model_validator(mode="before")
    @classmethod
    def _read_bare_pattern(cls, data: Any) -> Any:
        return {"pattern": data} if isinstance(data, str) else data

    @field_validator("file")
    @classmethod
    def _check_file(cls, file: str) -> str:
        parts = file.replace("\\", "/").split("/")
        if not parts[0] or ":" in parts[0] or ".." in parts:
            raise InputError(f"'{file}' is outside the run's own folder, where runs would read one another's results.")
        return "/".join(part for part in parts if part != ".")

    @model_validator(mode="after")
    def _check_keys(self) -> Self:
        if [self.pattern, self.field, self.column].count(None) != 2:
            raise InputError("give one of pattern, field and column.")
        if self.pattern is None and "file" not in self.model_fields_set:
            raise InputError('name the file that holds it, such as file = "job.frd".')
        if self.field is None and (self.node or self.component):
            raise InputError("node and component choose from a field; they have no effect on a pattern or a column.")
        if self.set and not (self.field and self.file.lower().endswith(".dat")):
            raise InputError("set chooses among the tables of a field in a .dat file; it has no effect here.")
        if self.along and not self.every:
            raise InputError('along gives the axis of a curve, so it needs steps = "all".')
        if self.pattern and re.compile(self.pattern).groups == 2 and (self.along or not self.every):
            raise InputError(
                "a pattern needs one group in round brackets, around the number; this has 2. "
                'With steps = "all" and without along, the first of two is the axis.'
            )
        return self

    @field_validator("pattern")
    @classmethod
    def _check_pattern(cls, pattern: str | None) -> str | None:
        try:
            groups = 1 if pattern is None else re.compile(pattern).groups
        except re.error as error:
            raise InputError(f"this is not a regular expression: {error}.") from None
        if groups not in (1, 2):
            raise InputError(f"a pattern needs one group in round brackets, around the number; this has {groups}.")
        return pattern


class _External(Section):
    files: tuple[str, ...] = ()
    timeout: float | None = Field(None, strict=True, gt=0, le=1e8)  # seconds for each attempt
    retries: int = Field(0, strict=True, ge=0, le=100)
    noisy: bool = Field(False, strict=True)


class CommandSpec(_External):
    """A program, started without a shell in a folder of its own for each run."""

    kind: Literal["command"] = "command"
    command: tuple[str, ...] = Field(min_length=1)
    templates: tuple[str, ...] = ()
    outputs: dict[str, Output] = Field(default_factory=dict)
    keep: tuple[str, ...] = ("*",)
    install: str = ""

    @field_validator("outputs")
    @classmethod
    def _check_axes(cls, outputs: dict[str, Output]) -> dict[str, Output]:
        curves = [name for name, output in outputs.items() if output.every]
        for name, output in outputs.items():
            if "@" in name and (output.every or output.field):
                raise InputError(f"the name '{name}' may not hold an @.")
            if output.along and not output.column and output.along not in set(curves) - {name}:
                raise InputError(f'{name}: along must name another output that has steps = "all", not {output.along}.')
        return outputs

    @field_validator("command", mode="before")
    @classmethod
    def _refuse_one_string(cls, command: Any) -> Any:
        if isinstance(command, str):
            raise InputError('give the program and its arguments as a list, such as ["python", "solver.py"].')
        return command


class PythonSpec(_External):
    """A function in a Python file, called in a process of its own."""

    kind: Literal["python"] = "python"
    function: str
    vectorized: bool = Field(False, strict=True)

    @field_validator("function")
    @classmethod
    def _check_function(cls, function: str) -> str:
        file, _, name = function.rpartition(":")
        if not file.endswith(".py") or not name.isidentifier():
            raise InputError(f"expected a file and a function in it, such as 'model.py:simulate', not '{function}'.")
        return function
