"""CalculiX's results: the fixed columns of an ASCII `.frd` file, and the tables of a `.dat` file."""

import hashlib
import mmap
import re
from dataclasses import replace
from pathlib import Path

import numpy as np

from surrofem.campaign.readers.series import Series
from surrofem.core.errors import InputError, suggest

_CELLS = {  # meshio's name and order of nodes; a `.frd` file has the top face's midside nodes last
    1: ("hexahedron", range(8)),
    2: ("wedge", range(6)),
    3: ("tetra", range(4)),
    4: ("hexahedron20", [*range(12), *range(16, 20), *range(12, 16)]),
    5: ("wedge15", [*range(9), *range(12, 15), *range(9, 12)]),
    6: ("tetra10", range(10)),
    7: ("triangle", range(3)),
    8: ("triangle6", range(6)),
    9: ("quad", range(4)),
    10: ("quad8", range(8)),
    11: ("line", range(2)),
    12: ("line3", range(3)),
}
_HEADING = re.compile(rb" *([a-zA-Z][^(]*?) *(?:\(.*\))? *for (?:set (\S+)|all contact elements) and time +(\S+)")
_MODE = re.compile(rb" *E I G E N V A L U E +N U M B E R +(\d+)")
_FREQUENCY, _BUCKLING = 2, 4  # kinds of step in a `.frd` file; a buckling step starts with its base state, at 0
_REMARK = re.compile(rb"(?m) (?!NaN|Inf)[A-Za-z_]\S* *$")  # L for local axes, or an orientation's name
_BARE_EXPONENT = re.compile(rb"(?<=\d)(?=[-+]\d{3})")


def check_finished(path: Path, log: str) -> None:
    """Refuse the results of a job that stopped short. A script around CalculiX may hide its exit code, and its log."""
    at_work = max(log.rfind("CalculiX Version"), log.rfind(" cpu(s) for "))
    if at_work >= 0 and log.rfind("Job finished") < max(at_work, log.rfind("*ERROR")):
        raise InputError("CalculiX stopped short")
    if (last := _last_words(path.with_suffix(".sta"))) and len(last) == 7 and last[2].endswith(b"U"):
        raise InputError("CalculiX stopped short: its last increment did not converge")
    frd = path if path.suffix.lower() == ".frd" else path.with_suffix(".frd")
    if _last_words(frd) not in ([], [b"9999"]):
        raise InputError(f"{frd.name} lacks its last line, so the analysis stopped short")


def _last_words(path: Path) -> list[bytes]:
    if not path.is_file():
        return []
    with path.open("rb") as file:
        file.seek(max(0, path.stat().st_size - 200))
        return file.read().rstrip().rpartition(b"\n")[2].split()


def read_frd(path: Path, name: str, every: bool) -> Series:
    """A nodal result such as DISP, at its last increment or at `every` one, in the order of the nodes' numbers."""
    with path.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as data:
        head = data.find(b"\n    2C")
        if head < 0 or data[head + 1 : data.find(b"\n", head + 1)].split()[-1] != b"1":
            raise InputError("it is not an ASCII result file; use *NODE FILE and *EL FILE, not *NODE OUTPUT")
        found: dict[str, list[int]] = {}
        for match in re.finditer(rb"\n -4  (\S+)", data):
            found.setdefault(match[1].decode("latin-1"), []).append(match.start())
        if not (starts := found.get(name.upper())):
            raise InputError(f"it has no {name}; {suggest(name.upper(), found) if found else 'it has no results'}")
        headings = [data[data.rfind(b"\n", 0, start) + 1 : start] for start in starts]
        times, kinds = np.array([(float(line[12:24]), int(line[56:58].strip() or 0)) for line in headings]).T
        modal = (kinds == _FREQUENCY) | ((kinds == _BUCKLING) & (times != 0))
        wanted = slice(None if every else -1, None)
        starts, times, modes = starts[wanted], times[wanted], (modal * np.cumsum(modal))[wanted]
        steps = [_records(_block(data, start)) for start in starts]
        series = Series.of([values for _, values in steps], times, [{"numbers": numbers} for numbers, _ in steps])
        numbers, (known, nodes) = series.mesh["numbers"], _records(_block(data, head))
        if not np.isin(numbers, known).all():
            raise InputError(f"its {name} lies on nodes that are not in its mesh")
        head = data.find(b"\n    3C")
        cells = _cells(_block(data, head), numbers) if head >= 0 else {}
    cells = cells or {"cells_vertex": np.arange(len(numbers))[:, None]}
    mesh = series.mesh | {"nodes": nodes[np.searchsorted(known, numbers)]} | cells
    return replace(series, mesh=mesh).with_modes(modes.tolist())


def _block(data: mmap.mmap, head: int) -> bytes:
    """The records under a heading."""
    end = data.find(b"\n -3", head)
    if (start := data.find(b"\n -1", head, end)) < 0:
        raise InputError("it has a block without values")
    return data[start + 1 : end + 1].replace(b"\r", b"")


def _records(block: bytes) -> tuple[np.ndarray, np.ndarray]:
    """Nodes' numbers, in order, and their values. A line has 13 columns of label, then values of 12 with no gaps."""
    length = block.find(b"\n -1") + 1 or len(block)
    letters = np.frombuffer(block, np.uint8)
    if len(block) % length or (letters[length - 1 :: length] != ord("\n")).any():
        raise InputError("its columns are not those of CalculiX")
    letters = letters.reshape(-1, length)
    ends = np.flatnonzero(letters[0] == ord("\n"))
    values = np.hstack([letters[:, start + 14 : end] for start, end in zip([-1, *ends], ends, strict=False)])
    numbers = np.ascontiguousarray(letters[:, 3:13]).view("S10")[:, 0].astype(np.int64)
    order = np.argsort(numbers)
    return numbers[order], values.view("S12").astype(float)[order]


def _cells(block: bytes, numbers: np.ndarray) -> dict[str, np.ndarray]:
    """The elements whose nodes are all among `numbers`, as rows of these."""
    words = np.fromstring(block, np.int64, sep=" ")
    words = words[words != -2]  # leaves -1, number, type, group, material and nodes
    starts = np.flatnonzero(words == -1)
    starts = starts[np.argsort(words[starts + 1])]
    cells = {}
    for kind in np.unique(words[starts + 2]):
        name, order = _CELLS[kind]
        nodes = words[starts[words[starts + 2] == kind, None] + 5 + np.array(order)]
        rows = np.searchsorted(numbers, nodes).clip(max=len(numbers) - 1)
        if (whole := (numbers[rows] == nodes).all(axis=1)).any():
            cells[f"cells_{name}"] = rows[whole]
    return cells


def read_dat(path: Path, name: str, group: str | None, every: bool) -> Series:
    """The table under a heading such as `total force (fx,fy,fz) for set ROOT and time 1.0`."""
    paragraphs = re.split(rb"\n(?: *\n)+", path.read_bytes().replace(b"\r", b"").strip(b"\n"))
    found: dict[str, dict[str, list[tuple[bytes, bytes, int]]]] = {}
    mode = 0
    for heading, body in zip(paragraphs, [*paragraphs[1:], b""], strict=True):
        if match := _MODE.match(heading[:300]):
            mode = int(match[1])
        elif match := _HEADING.match(heading[:300]):
            sets = found.setdefault(match[1].decode("latin-1").lower(), {})
            earlier = sets.setdefault((match[2] or b"").decode("latin-1"), [])
            # No heading ends the last mode, but each table is printed once for every mode.
            before = next((number for *_, number in reversed(earlier) if number), 0)
            earlier.append((match[3], body, mode if mode == before + 1 or mode == 1 < before else 0))
    if not (sets := found.get(name.lower(), {})):
        raise InputError(f"it has no '{name}'; {suggest(name.lower(), found) if found else 'it has no tables'}")
    if group is None and len(sets) > 1:
        raise InputError(f"it has '{name}' for the sets {', '.join(sets)}; choose one with set = \"{min(sets)}\"")
    if not (tables := sets.get(min(sets) if group is None else group.upper())):
        raise InputError(f"it has no '{name}' for the set {group}; {suggest(str(group).upper(), sets)}")
    tables = tables if every else tables[-1:]
    steps = [_table(body) for _, body, _ in tables]
    elements = _elements(path.with_suffix(".frd"))
    meshes = [{"numbers": numbers} | elements for numbers, _ in steps]
    series = Series.of([values for _, values in steps], [float(time) for time, _, _ in tables], meshes)
    return series.with_modes([number for _, _, number in tables])


def _elements(path: Path) -> dict[str, np.ndarray]:
    """A digest of the job's elements, if its `.frd` file has them: two meshes may use the same numbers."""
    if not _last_words(path):
        return {}
    with path.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as data:
        if (head := data.find(b"\n    3C")) < 0:
            return {}
        block = data[head : data.find(b"    1P", head)].partition(b"\n -3")[0].replace(b"\r", b"")
    return {"connectivity": np.frombuffer(hashlib.sha256(block).digest(), np.uint8)}


def _table(body: bytes) -> tuple[np.ndarray, np.ndarray]:
    """The whole numbers that start each row (a node, or an element and its point) and the values, in their order."""
    body = body.rstrip()
    try:
        table = np.loadtxt(body.split(b"\n"), ndmin=2) if body else np.empty((0, 0))
    except ValueError:
        table = np.loadtxt(_BARE_EXPONENT.sub(b"E", _REMARK.sub(b"", body)).split(b"\n"), ndmin=2)
    labels = sum(word.isdigit() for word in body.partition(b"\n")[0].split())
    if table.shape[1] <= labels:
        raise InputError("it has a table without values")
    if not labels:
        return np.zeros(len(table), np.int64), table
    table = table[np.lexsort(table[:, :labels].T[::-1])]
    return (table[:, 0] if labels == 1 else table[:, :labels]).astype(np.int64), table[:, labels:]
