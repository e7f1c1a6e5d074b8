"""The nodes and elements of an Abaqus or CalculiX deck. Materials, sets, loads and steps are passed over."""

import math
import re
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from functools import lru_cache
from pathlib import Path

import numpy as np
from scipy.spatial.transform import Rotation

from surrofem.core.errors import InputError

MAX_INCLUDES = 100
MAX_BYTES = 300_000_000

_PLANE = re.compile(r"(?:CPS|CPEG?|CAX|STRI|S|M3D|R3D|DC2D)([34689])\w*")
_SOLID = re.compile(r"(?:[DFA]?C3D|SC|F3D)(4|5|6|8|10|15|20|27)(?:[A-Z]\w*)?")
_LINE_OR_POINT = re.compile(r"(?:T[23]D|B[23]\d|R2D|RB[23]D|SPRING|DASHPOT|GAP|MASS|ROTARYI|DCOUP|CONN)\w*")
_MAKE_OR_MOVE = {"NGEN", "NFILL", "NCOPY", "NMAP", "ELGEN", "ELCOPY", "IMPORT"}
_NAMES = {3: "triangle", 6: "triangle6", 4: "quad", 8: "quad8", 9: "quad9"}
_SOLID_NAMES = {4: "tetra", 10: "tetra10", 8: "hexahedron", 20: "hexahedron20", 27: "hexahedron27"}
_SOLID_NAMES |= {5: "pyramid", 6: "wedge", 15: "wedge15"}


def read_deck(path: Path) -> tuple[np.ndarray, list[tuple[str, np.ndarray]]]:
    """The points, (points, 3), and the blocks of cells: meshio's name for them, and their rows in the points."""
    deck = _Deck()
    for place, line in _lines(path, path.parent, []):
        try:
            deck.keyword(*_keyword(line)) if line.startswith("*") else deck.data(line)
        except InputError as error:
            raise InputError(f"{place}: {error}") from None
        except ValueError:
            raise InputError(f"{place}: expected numbers with commas between them.") from None
    deck.keyword("", {})
    body = deck.workpiece()
    rows = {number: row for row, number in enumerate(body.nodes)}
    blocks: dict[str, list[list[int]]] = {}
    for number, (name, nodes) in body.elements.items():
        try:
            blocks.setdefault(name, []).append([rows[node] for node in nodes])
        except KeyError as missing:
            raise InputError(f"element {number} uses node {missing}, which is not defined.") from None
    points = _placed(np.reshape(list(body.nodes.values()), (-1, 3)), body.placing)
    return points, [(name, np.array(cells)) for name, cells in blocks.items()]


@dataclass
class _Body:
    """A part, an instance of one, or all that stands outside both. Each numbers its own nodes and elements."""

    name: str = ""
    nodes: dict[int, list[float]] = field(default_factory=dict)
    elements: dict[int, tuple[str, list[int]]] = field(default_factory=dict)  # each with its shape
    placing: list[list[float]] = field(default_factory=list)  # the data lines of its *INSTANCE
    rigid: bool = False


class _Deck:
    def __init__(self) -> None:
        self._body = self._outside = _Body()
        self._parts: dict[str, _Body] = {}
        self._instances: list[_Body] = []
        self._block, self._shape, self._count = "", "", 0
        self._pending: list[int] = []  # an element's numbers so far; they may run over several lines
        self._system: list[float] = []  # the data of the *SYSTEM in force
        self._kind = "R"  # of the coordinates in this *NODE block

    def workpiece(self) -> _Body:
        """The one body with a mesh. Tools and fixtures, which are rigid or have none, are passed over."""
        bodies = [body for body in self._instances or self._parts.values() if body.elements]
        bodies = [body for body in bodies if not body.rigid] or bodies or [self._outside]
        if len(bodies) > 1:
            names = ", ".join(body.name for body in bodies[:5])
            raise InputError(f"it has {len(bodies)} meshed bodies ({names}); save the workpiece alone.")
        return bodies[0]

    def keyword(self, name: str, options: dict[str, str]) -> None:
        if self._pending:
            raise InputError(f"element {self._pending[0]} has {len(self._pending) - 1} of its {self._count} nodes.")
        self._block, label = name, options.get("NAME", "")
        if name in ("SYSTEM", "PART", "ENDPART", "INSTANCE", "ENDINSTANCE"):
            self._system = []
        if name == "PART":
            self._body = self._parts[label.upper()] = _Body(label)
        elif name == "INSTANCE":
            if (part := self._parts.get(options.get("PART", "").upper())) is None:
                raise InputError(f"the *INSTANCE is of the part '{options.get('PART', '')}', which is not defined.")
            # A part that has a mesh shares it; otherwise the mesh follows inside the instance.
            self._body = replace(part if part.elements else _Body(), name=label or part.name, placing=[])
            self._instances.append(self._body)
        elif name in ("ENDPART", "ENDINSTANCE"):
            self._body = self._outside
        elif name == "NODE":
            if (kind := options.get("SYSTEM", "R").upper()) not in ("R", "C"):
                raise InputError("these nodes are neither rectangular nor cylindrical; save the deck with x and y.")
            self._kind = kind
        elif name == "ELEMENT":
            self._shape, self._count = _shape(kind := options.get("TYPE", "").upper())
            self._body.rigid |= kind.startswith("R3D")

    def data(self, line: str) -> None:
        fields = line.rstrip(", \t").split(",")
        if self._block == "NODE":
            x, y, z = [*map(_real, fields[1:4]), 0.0, 0.0, 0.0][:3]
            if self._kind == "C":
                x, y = x * math.cos(math.radians(y)), x * math.sin(math.radians(y))
            place = _from_system([x, y, z], tuple(self._system)) if self._system else [x, y, z]
            _define(self._body.nodes, "node", int(fields[0]), place)
        elif self._block == "ELEMENT" and self._count:
            self._pending += map(int, fields)
            number, *nodes = self._pending
            if len(nodes) > self._count or (len(nodes) < self._count < 16 and not line.endswith(",")):
                raise InputError(f"element {number} has {len(nodes)} nodes, and its type has {self._count}.")
            if len(nodes) == self._count:
                _define(self._body.elements, "element", number, (self._shape, nodes))
                self._pending = []
        elif self._block == "INSTANCE":
            self._body.placing.append([*map(_real, fields)])
        elif self._block == "SYSTEM":
            self._system += [*map(_real, fields), 0.0, 0.0][: 3 * math.ceil(len(fields) / 3)]
        elif self._block in _MAKE_OR_MOVE:
            raise InputError(f"*{self._block} makes or moves nodes or elements; save the deck with all written out.")


def _placed(points: np.ndarray, lines: list[list[float]]) -> np.ndarray:
    """An instance is moved by its first data line, then turned about the axis and by the degrees on its second."""
    shift, turn = (np.array([*line, *[0.0] * 7]) for line in [*lines, [], []][:2])
    points, axis = points + shift[:3], turn[3:6] - turn[:3]
    if not turn[6]:
        return points
    if not axis.any():
        raise InputError("the *INSTANCE is turned about an axis without a length.")
    rotation = Rotation.from_rotvec(turn[6] * axis / np.linalg.norm(axis), degrees=True)
    return rotation.apply(points - turn[:3]) + turn[:3]


def _from_system(local: list[float], system: tuple[float, ...]) -> list[float]:
    return (system[:3] + local @ _axes(system)).tolist()


@lru_cache(maxsize=1)
def _axes(system: tuple[float, ...]) -> np.ndarray:
    """A *SYSTEM has an origin, maybe a point on its x axis, and maybe one in its x-y plane. Else z stays as it is."""
    origin, *others = np.reshape(system, (-1, 3))
    if not np.any(np.subtract(others, origin) if others else 0):
        return np.eye(3)
    x = (others[0] - origin) * [1, 1, len(others) > 1]
    z = np.cross(x, others[1] - origin) if len(others) > 1 else np.array([0, 0, 1.0])
    if not (x.any() and z.any()):
        raise InputError("the points of the *SYSTEM above define no axes.")
    axes = np.array([x, np.cross(z, x), z])
    return axes / np.linalg.norm(axes, axis=1, keepdims=True)


def _real(text: str) -> float:
    return float(text.strip().upper().replace("D", "E") or 0)


def _define(known: dict, kind: str, number: int, value: list | tuple) -> None:
    if known.setdefault(number, value) != value:
        raise InputError(f"{kind} {number} is defined twice, in different ways.")


def _shape(kind: str) -> tuple[str, int]:
    """meshio's name for an element type, and its number of nodes; 0 for lines and points."""
    for pattern, names in ((_SOLID, _SOLID_NAMES), (_PLANE, _NAMES)):
        if found := pattern.fullmatch(kind):
            return names[int(found[1])], int(found[1])
    if _LINE_OR_POINT.fullmatch(kind):
        return "", 0
    raise InputError(f"the element type '{kind}' is not known; use CPS3, CPS4, CPS6 or CPS8, or C3D10 or C3D20.")


def _keyword(line: str) -> tuple[str, dict[str, str]]:
    name, *rest = line[1:].split(",")
    options = {key.strip().upper(): value.strip().strip('"') for key, _, value in (one.partition("=") for one in rest)}
    return "".join(name.split()).upper(), options


def _lines(path: Path, folder: Path, sizes: list[int]) -> Iterator[tuple[str, str]]:
    """Each line that is no comment, with its place. Files named by INPUT are found from the main deck's folder."""
    prefix = f"{path.name}, " if sizes else ""
    sizes.append(path.stat().st_size)
    if len(sizes) > MAX_INCLUDES + 1 or sum(sizes) > MAX_BYTES:
        raise InputError(f"its *INCLUDE lines loop, or bring over {MAX_INCLUDES} files or {MAX_BYTES // 10**6} MB.")
    begun = ""
    for number, text in enumerate(path.read_text(encoding="utf-8-sig", errors="replace").split("\n"), 1):
        line, place = text.strip(), f"{prefix}line {number}"
        if not line or line.startswith("**"):
            continue
        if begun and "=" in line and not line.startswith("*"):
            line = begun + line
        elif begun:
            yield from _expanded(place, begun, folder, sizes)
        begun = line if line.startswith("*") and line.endswith(",") else ""  # its options may go on below
        if not begun:
            yield from _expanded(place, line, folder, sizes)
    if begun:
        yield from _expanded(place, begun, folder, sizes)


def _expanded(place: str, line: str, folder: Path, sizes: list[int]) -> Iterator[tuple[str, str]]:
    name, options = _keyword(line) if line.startswith("*") else ("", {})
    if name != "INCLUDE":
        yield place, line
    if name == "INCLUDE" or (name in ("NODE", "ELEMENT") and "INPUT" in options):
        included = folder / options.get("INPUT", "").replace("\\", "/")
        if not included.is_file():
            raise InputError(f"{place}: the included file '{options.get('INPUT', '')}' does not exist.")
        yield from _lines(included, folder, sizes)
