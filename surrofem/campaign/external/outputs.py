"""Reading what a run left behind, and judging it."""

import codecs
import json
import math
import os
import re
import tempfile
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import chain
from pathlib import Path
from typing import Any, Literal

import numpy as np

from surrofem.campaign.alignment import AXIS, BESIDE, MESH, MODES, marks
from surrofem.campaign.external.spec import LOG, OUTPUTS, Output
from surrofem.campaign.readers.calculix import check_finished, read_dat, read_frd
from surrofem.campaign.readers.mesh_files import read_mesh_file
from surrofem.campaign.readers.series import Series
from surrofem.core.errors import InputError, suggest
from surrofem.core.files import decode
from surrofem.core.tables import read_table

WINDOW = 1 << 20
"""Files are searched this many bytes at a time, with as many of overlap: the longest match that is sure."""

_FRAMES = re.compile(r'(?m)^Traceback \(most recent call last\):\n|^  File ".*", line \d+, in .*\n(?:    .*\n)*')
_SCRATCH = r"[/\\]+surrofem-\w+[/\\]+tmp\w+[/\\]+(?:source|spare)"  # a host's, below the temporary folder
_FORTRAN = re.compile(r"([-+]?(?:\d+\.?\d*|\.\d+))[dDqQ]([-+]?\d+)|([-+]?\d*\.\d+)([-+]\d{3})")


@dataclass(frozen=True)
class Run:
    """One run's outcome. Unless it is `ok`, it has a one-line reason and no values."""

    status: Literal["ok", "failed", "timeout"]
    reason: str = ""
    values: dict[str, float] = field(default_factory=dict)
    vectors: dict[str, np.ndarray] = field(default_factory=dict)


class OutputError(Exception):
    """The outputs are missing or unusable. The message is the run's reason."""


def read_outputs(folder: Path, patterns: Mapping[str, Output]) -> Any:
    """What `outputs.json` holds, and what `[simulator.outputs]` asks for."""
    found: Any = {}
    try:
        found = json.loads(decode((folder / OUTPUTS).read_bytes()))
    except FileNotFoundError:
        if not patterns:
            raise OutputError(f"the command left no {OUTPUTS}") from None
    except (OSError, ValueError, RecursionError) as error:
        if not patterns or OUTPUTS not in (output.file for output in patterns.values()):
            raise OutputError(f"{OUTPUTS} cannot be read as JSON: {error}") from None
    if not patterns:
        return found
    matched: dict[str, Any] = {}
    curves = {name for name, output in patterns.items() if output.every}
    for name, output in patterns.items():
        matched |= _read(folder, name, output, curves - {name})
    own = dict(matched)
    for name, output in patterns.items():
        if (along := output.along) and along in curves - {name}:
            times = [own[one + AXIS] for one in (name, along) if one + AXIS in own]
            if own[along].ndim > 1:
                raise OutputError(f"the axis '{along}' has more than one value a step; choose a node and a component")
            if len(own[along]) != len(own[name]) or (times and not np.allclose(times[0], times[-1], 1e-4, 0)):
                raise OutputError(f"the output '{name}' and its axis '{along}' are not written at the same steps")
            matched[name + AXIS] = own[along]
    return (found if isinstance(found, dict) else {}) | matched


def judge(outputs: Any, factors: Collection[str], required: Sequence[str]) -> Run:
    """A good run from raw outputs, or OutputError."""
    values: dict[str, float] = {}
    vectors: dict[str, np.ndarray] = {}
    for name, value in named(outputs, required).items():
        if name in factors:
            continue
        if name in ("status", "reason"):
            raise OutputError(f"surrofem writes a column '{name}'; give the output another name")
        if type(value) is not float or not math.isfinite(value):
            value = _finite(name, value)
        if name == "holds" and (np.ndim(value) or value not in (0, 1)):
            raise OutputError("the output 'holds' must be true or false")
        if isinstance(value, float):
            values[name] = value
        else:
            vectors[name] = value
    lists = [name for name in vectors if not any(ending in name for ending in BESIDE)]
    for name in lists:
        if name + AXIS in vectors and vectors[name + AXIS].shape != vectors[name].shape[:1]:
            raise OutputError(f"the output '{name}{AXIS}' must have one number for each row of '{name}'")
        if name + MODES in vectors and vectors[name + MODES].shape not in ((1,), vectors[name].shape[:1]):
            raise OutputError(f"the output '{name}{MODES}' must list one mode number, or one for each row of '{name}'")
    for name in required:
        if name in vectors:
            raise OutputError(f"the output '{name}' is a list, and a response is one number; lists need no declaring")
        if name not in values:
            raise OutputError(f"the output '{name}' is missing; {suggest(name, [*values, *lists]).rstrip('.')}")
    if not values and not vectors:
        raise OutputError("the run gave no outputs")
    return Run("ok", "", values, vectors)


def named(outputs: Any, required: Sequence[str]) -> dict[str, Any]:
    """Outputs by name. A bare value is the one required response."""
    if isinstance(outputs, dict):
        return outputs
    if outputs is None or len(required) != 1:
        raise OutputError(f"expected outputs by name, such as {{'stress': 1.5}}, not {outputs!r:.60}")
    return {required[0]: outputs}


def explain(cause: str, folder: Path | None, traceback: bool = False) -> str:
    """One line: the cause, then the last lines of the log in `folder`. Runs that fail alike get the same line.

    A Python `traceback` is wanted only where the log is not kept.
    """
    tail, cause = "", _relative(cause, folder)
    if folder is not None and (folder / LOG).is_file():
        log = _relative("".join(_pieces(folder / LOG, last=4096)), folder)
        log = log if traceback else _FRAMES.sub("", log)
        lines = [line.strip() for line in log.splitlines() if line.strip(" \t^~") and line.strip() != cause]
        tail = " | ".join(lines[-5:])[-400:]
    text = f"{cause[:400]}; the log ends: {tail}" if tail else cause[:400]
    return " ".join("".join(letter if letter.isprintable() else " " for letter in text).split())


def _relative(text: str, folder: Path | None) -> str:
    """The text with the files of a run's `folder`, and of a worker's temporary one, named relative to it."""
    for place, below in ((folder, ""), (Path(tempfile.gettempdir()), _SCRATCH)):
        for path in (place.resolve(), place.absolute()) if place else ():
            text = re.sub(r"[/\\]+".join(map(re.escape, str(path).split(os.sep))) + below + r"[/\\]+", "", text)  # noqa: PTH206
    return text


def _finite(name: str, value: Any) -> float | np.ndarray:
    try:
        array = np.asarray(value)
    except ValueError:
        raise OutputError(f"the output '{name}' has rows of different lengths") from None
    if array.dtype.kind not in "biuf":
        raise OutputError(f"the output '{name}' is not a number: {value!r:.60}")
    if not np.isfinite(array).all():
        raise OutputError(f"the output '{name}' is not finite: {array[~np.isfinite(array)][0]}")
    return array.astype(float) if array.ndim else float(array)


def _read(folder: Path, name: str, output: Output, others: Collection[str]) -> dict[str, Any]:
    """One output, with its axis and mesh if it has them."""
    path = folder / output.file
    try:
        if (output.field or output.every) and path.suffix.lower() in (".frd", ".dat"):
            check_finished(path, "".join(_pieces(folder / LOG, last=WINDOW)) if (folder / LOG).is_file() else "")
        if output.pattern is not None:
            if not (matches := _matches(path, output.pattern, output.every)):
                raise OutputError(f"the output '{name}' is missing: its pattern matches nothing in {output.file}")
            if not output.every:
                return {name: _number((matches[0][0] or "").strip())}
            *axis, values = (_numbers(name, texts) for texts in zip(*matches, strict=True))
            series = Series(values[:, None, None], axis[0] if axis else None)
        elif output.column is not None:
            path.stat()
            table = read_table(path)
            wanted = [output.column, *([output.along] if output.along and output.along not in others else [])]
            for column in wanted:
                if column not in table:
                    raise InputError(f"it has no column '{column}'; {suggest(column, table.columns)}")
            values, *axis = (_numbers(name, table[column].tolist()) for column in wanted)
            series = Series(values[:, None, None], axis[0] if axis else None)
        else:
            series = _field(path, output)
        values = series.chosen(output.node, output.component)
        found = {name: values if output.every else values[-1]}
    except OSError as error:
        raise OutputError(f"the output '{name}' is missing: {output.file}: {error.strerror}") from None
    except (InputError, ValueError, LookupError, SyntaxError) as error:
        raise OutputError(f"the output '{name}' cannot be read: {output.file}: {str(error).rstrip('.')}") from None
    mesh = series.mesh if output.node is None and series.values.shape[1] > 1 else {}
    if output.every and series.times is not None:
        found[name + AXIS] = series.times
    elif output.every and not output.along:
        mesh = {"numbers": np.arange(1, len(values) + 1)}  # without an axis, only the count of steps can be compared
    if series.modes is not None and np.ndim(found[name]):
        found[name + MODES] = series.modes
    if mesh:
        found |= {name + MESH: np.array(marks(mesh))} | {f"{name}{MESH}:{key}": part for key, part in mesh.items()}
    return found


def _field(path: Path, output: Output) -> Series:
    name = output.field or ""
    if path.suffix.lower() not in (".frd", ".dat"):
        return read_mesh_file(path, name, output.every)
    if not path.stat().st_size:
        raise InputError("it is empty")
    if path.suffix.lower() == ".frd":
        return read_frd(path, name, output.every)
    return read_dat(path, name, output.set, output.every)


def _matches(path: Path, pattern: str, every: bool) -> list[tuple[str, ...]]:
    """The groups of the last match, or of `every` one."""
    compiled = re.compile(pattern, re.MULTILINE)
    found: list[tuple[str, ...]] = []
    carried, end = "", 0
    for block in chain(_pieces(path), [""]):
        for match in compiled.finditer(carried + block, end):
            if block and match.start() >= len(carried):
                break  # it may go on in the next block
            found.append(match.groups())
            end = match.end()
        carried, end = block, max(0, end - len(carried))
        found = found if every else found[-1:]
    return found


def _numbers(name: str, cells: Sequence[Any]) -> np.ndarray:
    with suppress(ValueError, TypeError):
        if len(cells):
            return np.array(cells, dtype=float)
    numbers = [_number(str(cell).strip()) for cell in cells]
    for cell in numbers:
        if isinstance(cell, str):
            raise OutputError(f"the output '{name}' is not a number: {cell!r:.60}")
    if not numbers:
        raise InputError("it has no rows")
    return np.array(numbers)


def _pieces(path: Path, last: float = math.inf) -> Iterator[str]:
    """The text of a file of any size, or of its `last` bytes, in pieces that end with a line."""
    with path.open("rb") as file:
        mark = file.read(2)
        mark *= mark in (codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)  # each piece needs it, and an even length
        start = int(max(0, file.seek(0, os.SEEK_END) - last)) // 2 * 2
        file.seek(max(start, len(mark)))
        while data := file.read(WINDOW) + file.readline(WINDOW):
            if mark:
                data += file.read(len(data) % 2)
            elif start:
                data = data.lstrip(bytes(range(0x80, 0xC0)))  # the rest of a letter that was cut
            yield decode(mark + data).replace("\r\n", "\n").replace("\r", "\n")


def _number(text: str) -> float | str:
    if fortran := _FORTRAN.fullmatch(text):
        return float("e".join(filter(None, fortran.groups())))
    try:
        return float(text)
    except ValueError:
        return {"true": 1.0, "false": 0.0}.get(text.lower(), text)
