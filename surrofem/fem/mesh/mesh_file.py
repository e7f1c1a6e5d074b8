"""The user's own mesh, from gmsh or an Abaqus or CalculiX deck: read rightly, or refused with the cause."""

import hashlib
import re
import tempfile
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
from scipy.spatial import KDTree

from surrofem.core.errors import InputError, blame
from surrofem.fem.mesh.cells import MAX_CELLS, Cells, check_count, quartered
from surrofem.fem.mesh.deck_file import MAX_BYTES, read_deck
from surrofem.fem.mesh.mesh import Mesh
from surrofem.fem.mesh.outline import CLOSENESS, EXTENTS
from surrofem.fem.mesh.segments import meeting, place
from surrofem.fem.spec.fixture import FixtureSpec

Blocks = list[tuple[str, np.ndarray]]
_SHAPES = {"triangle": (3, 3), "triangle6": (3, 6), "quad": (4, 4), "quad8": (4, 8), "quad9": (4, 8)}  # corners, nodes


@dataclass(frozen=True)
class MeshFile:
    """A checked mesh, held in memory. Two are equal if their cells are, whatever their files were called."""

    digest: str
    cells: Cells = field(compare=False, repr=False)
    tolerance: float = field(compare=False)  # mm

    def mesh(self, refine: int) -> Mesh:
        return self.cells.split(refine).mesh(self.cells.element, self.tolerance)


def with_cells(spec: FixtureSpec) -> FixtureSpec:
    """`spec` with the cells of its mesh file, if it names one, in the place of the path."""
    if not isinstance(spec.mesh.file, Path):
        return spec
    with blame("simulator.mesh"):
        file = read_mesh(spec.mesh.file)
        if "element" in spec.mesh.model_fields_set and spec.mesh.element != file.cells.element:
            raise InputError(f"the file's elements are {file.cells.element}, not {spec.mesh.element}.")
    return spec.model_copy(update={"mesh": spec.mesh.model_copy(update={"file": file, "element": file.cells.element})})


def read_mesh(path: Path) -> MeshFile:
    with blame(path.name):
        points, blocks = _read(path)
        kinds = _plane_cells(points, blocks)
        cells = kinds[0] if len(kinds) == 1 else quartered(kinds)
        check_count(len(cells.corners))
        tolerance = _tolerance(cells, np.concatenate([kind.points.reshape(-1, 2) for kind in kinds]))
        _refuse_folds(cells)
        _refuse_seams(cells, tolerance)
    digest = hashlib.sha256(f"{cells.element} {len(cells.corners)}".encode())
    digest.update(cells.points.astype("<f8").tobytes())
    return MeshFile(digest.hexdigest(), cells, tolerance)


def _read(path: Path) -> tuple[np.ndarray, Blocks]:
    reader = {".msh": _read_gmsh, ".inp": read_deck}.get(path.suffix.lower())
    if reader is None:
        raise InputError("a mesh must be a gmsh file (.msh), or an Abaqus or CalculiX deck (.inp).")
    try:
        if not path.is_file():
            raise InputError(f"there is no such file in {path.parent}.")
        if path.stat().st_size > MAX_BYTES:
            raise InputError(f"it is larger than the limit of {MAX_BYTES // 10**6} MB.")
        return reader(path)
    except OSError as error:
        raise InputError(f"it cannot be read: {error.strerror}.") from None


def _read_gmsh(path: Path) -> tuple[np.ndarray, Blocks]:
    """meshio is shown only nodes and elements: it fails on files in which only some entities are in named groups."""
    from meshio import gmsh

    content, sections = path.read_bytes(), []
    for name in ("MeshFormat", "Nodes", "Elements"):
        starts = [found.start() for found in re.finditer(rb"\$%b\r?\n" % name.encode(), content)]
        end = content.find(closing := f"$End{name}".encode())
        if len(starts) != 1 or end < starts[0]:
            raise InputError(
                f"it needs one whole ${name} section; save it from gmsh in format 4.1 or 2.2, without parametric nodes."
            )
        sections.append(content[starts[0] : end] + closing + b"\n")
    with tempfile.TemporaryDirectory() as folder:
        (bare := Path(folder) / "bare.msh").write_bytes(b"".join(sections))
        try:
            mesh = gmsh.read(bare)
        except Exception:  # a damaged file can fail anywhere in meshio, in any way
            raise InputError(
                "it is damaged, or has parametric nodes or unusual elements; save it from gmsh in format 4.1 or 2.2."
            ) from None
    return mesh.points, [(block.type, block.data) for block in mesh.cells]


def _plane_cells(points: np.ndarray, blocks: Blocks) -> list[Cells]:
    """The triangles and the quads, each once and anticlockwise. Lines, points and unused nodes are left out."""
    blocks = [(name, rows) for name, rows in blocks if len(rows) and not name.startswith(("line", "vertex"))]
    names = sorted({name for name, _ in blocks})
    if not names:
        raise InputError("it has no triangles or quads; in gmsh, mesh in 2D and put the surface in a physical group.")
    if solid := [name for name in names if not name.startswith(("triangle", "quad"))]:
        raise InputError(f"it has 3D elements ({solid[0]}); give a plane mesh of triangles or quads.")
    if unknown := [name for name in names if name not in _SHAPES]:
        raise InputError(f"its elements ({unknown[0]}) are not of first or second order.")
    if len({_SHAPES[name][1] // _SHAPES[name][0] for name in names}) > 1:
        raise InputError(f"it mixes elements of first and second order ({' and '.join(names)}); mesh it in one order.")
    if (count := sum(len(rows) for _, rows in blocks)) > 4 * MAX_CELLS:
        raise InputError(f"it has {count:,} elements, and the limit is {MAX_CELLS:,}.")
    by_corners: dict[int, list[np.ndarray]] = {3: [], 4: []}
    for name, rows in blocks:
        corners, nodes = _SHAPES[name]
        rows = rows[:, :nodes].astype(np.int64)
        if rows.min() < 0 or rows.max() >= len(points):
            raise InputError("an element uses a node that is not defined.")
        if corners == 4:  # ANSYS and others write a triangle as a quad whose last two corners are one node
            collapsed = rows[:, 2] == rows[:, 3]
            by_corners[3].append(rows[collapsed][:, [0, 1, 2, 4, 5, 7][: 3 * nodes // 4]])
            rows = rows[~collapsed]
        by_corners[corners].append(rows)
    kinds = {corners: np.concatenate(some) for corners, some in by_corners.items() if sum(map(len, some))}
    for corners, rows in kinds.items():  # format 2.2 repeats an element for each group that it is in
        kinds[corners] = rows[np.sort(np.unique(np.sort(rows, axis=1), axis=0, return_index=True)[1])]
    used = points[np.unique(np.concatenate([rows.ravel() for rows in kinds.values()]))]
    if not (np.abs(used) <= 1e3 * EXTENTS[1]).all():
        raise InputError("a node's coordinates are not finite, or are too large.")
    spans = np.ptp(used, axis=0)
    if spans[2] > CLOSENESS * spans.max():
        raise InputError(f"it is not flat in the x-y plane: z runs from {used[:, 2].min():g} to {used[:, 2].max():g}.")
    if not EXTENTS[0] <= spans.max() <= EXTENTS[1]:
        raise InputError(f"it spans {spans.max():g} mm, and must span from 0.001 to 1,000,000 mm.")
    return [Cells(rows[:, :corners], points[rows, :2]).anticlockwise() for corners, rows in kinds.items()]


def _tolerance(cells: Cells, points: np.ndarray) -> float:
    """Room for `points` saved with six digits, or with two to four decimals, but far less than any cell's side."""
    extent, largest = np.ptp(points, axis=0).max(), np.abs(points).max()
    decimals = next((n for n in range(5) if np.abs(points.round(n) - points).max() <= 1e-14 * largest), 0)
    rounding = max(CLOSENESS * max(extent, largest), 1.5 * 10.0**-decimals if decimals >= 2 else 0)
    corners = cells.points[:, : cells.corners.shape[1]]
    return float(min(rounding, np.linalg.norm(corners - np.roll(corners, 1, axis=1), axis=2).min() / 20))


def _refuse_folds(cells: Cells) -> None:
    soundness = cells.soundness()
    if soundness.min() <= 0:
        centre = place(cells.points[soundness.argmin()].mean(axis=0))
        raise InputError(f"the element near {centre} is inverted, collapsed or not convex.")
    # Neighbours run along their common side in opposite directions, unless one lies on top of the other.
    directed = 2 * cells.sides() + (cells.corners < np.roll(cells.corners, -1, axis=1))
    if (twice := (np.bincount(directed.ravel())[directed] > 1).sum(axis=1)).any():
        centre = place(cells.points[twice.argmax()].mean(axis=0))
        raise InputError(f"the element near {centre} is inverted, or overlaps its neighbour.")


def _refuse_seams(cells: Cells, tolerance: float) -> None:
    """Cells that touch without sharing their nodes would act as a crack, which may or may not be meant."""
    count, sides = cells.corners.shape[1], cells.sides()
    points = cells.corner_points()
    segments = np.stack([cells.corners, np.roll(cells.corners, -1, axis=1)], axis=2)
    outer = np.bincount(sides.ravel())[sides] == 1
    rim = points[np.unique(segments[outer])]
    gaps = KDTree(rim).query(rim, k=2)[0][:, 1]
    if gaps.min() <= tolerance:
        raise InputError(f"two nodes lie at {place(rim[gaps.argmin()])}; merge duplicate nodes.")
    segments = segments[outer]
    if cells.points.shape[1] > count:
        middles = np.empty((sides.max() + 1, 2))
        middles[sides] = cells.points[:, count:]
        if (apart := np.abs(middles[sides] - cells.points[:, count:]).max(axis=2) > tolerance).any():
            raise InputError(f"two elements differ in their mid-side node near {place(middles[sides[apart][0]])}.")
        between = len(points) + sides[outer]
        points = np.concatenate([points, middles])
        segments = np.column_stack([segments.T.ravel(), np.tile(between, 2)])
    if met := meeting(points, segments, tolerance):
        raise InputError(f"elements touch or overlap near {place(met[1])} without sharing their nodes.")
