"""The user's own mesh, from gmsh or an Abaqus or CalculiX deck: read rightly, or refused with the cause."""

import hashlib
import re
import tempfile
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
from scipy.spatial import KDTree

from surrofem.core.errors import InputError, blame
from surrofem.core.expression import Expression
from surrofem.core.files import readable
from surrofem.fem.mesh.cells import MAX_CELLS, Cells, check_count, quartered
from surrofem.fem.mesh.deck_file import MAX_BYTES, read_deck
from surrofem.fem.mesh.elements import ELEMENTS
from surrofem.fem.mesh.mesh import Mesh
from surrofem.fem.mesh.outline import CLOSENESS, EXTENTS
from surrofem.fem.mesh.segments import meeting, place
from surrofem.fem.mesh.solid_cells import SolidCells, touching
from surrofem.fem.mesh.step_file import read_step
from surrofem.fem.spec.fixture import FixtureSpec

Blocks = list[tuple[str, np.ndarray]]
_SHAPES = {"triangle": (3, 3), "triangle6": (3, 6), "quad": (4, 4), "quad8": (4, 8), "quad9": (4, 8)}  # corners, nodes
_SOLIDS = {"tetra": (4, 4), "tetra10": (4, 10), "hexahedron": (8, 8), "hexahedron20": (8, 20), "hexahedron27": (8, 20)}


@dataclass(frozen=True)
class MeshFile:
    """A checked mesh, held in memory. Two are equal if their cells are, whatever their files were called."""

    digest: str
    cells: Cells | SolidCells = field(compare=False, repr=False)
    tolerance: float = field(compare=False)  # mm

    def mesh(self, refine: int) -> Mesh:
        return self.cells.split(refine).mesh(self.cells.element, self.tolerance)


def with_cells(spec: FixtureSpec) -> FixtureSpec:
    """`spec` with the cells of its mesh file, if it names one, in the place of the path; likewise a STEP file."""
    if isinstance(spec.part.file, Path):
        return _with_body(spec, spec.part.file)
    if not isinstance(spec.mesh.file, Path):
        return spec
    with blame("simulator.mesh"):
        file = read_mesh(spec.mesh.file)
        element = file.cells.element
        if ELEMENTS[element].dimension != spec.dimension:
            raise InputError(
                f"{spec.mesh.file.name} is a plane mesh, but the pads are at points [x, y, z]; mesh the volume."
                if spec.dimension == 3
                else f"{spec.mesh.file.name} has 3D elements, so each pad needs a point [x, y, z], and no edge."
            )
        if "element" in spec.mesh.model_fields_set and spec.mesh.element != element:
            raise InputError(f"the file's elements are {element}, not {spec.mesh.element}.")
    part = spec.part
    if spec.dimension == 3:  # a cut without a depth goes through the whole height
        height, given = float(np.ptp(file.cells.points[..., 2])), part.thickness
        if "thickness" in part.model_fields_set and (given.names or abs(given({}) - height) > 2 * file.tolerance):
            raise InputError(f"simulator.part.thickness: the mesh is {height:g} mm high; leave the thickness out.")
        part = part.model_copy(update={"thickness": Expression(height)})
    return spec.model_copy(
        update={"part": part, "mesh": spec.mesh.model_copy(update={"file": file, "element": element})}
    )


def _with_body(spec: FixtureSpec, path: Path) -> FixtureSpec:
    with blame(f"simulator.part.file: {path.name}"):
        file = read_step(path, spec.part.body)
    low, high = [corner[2].text for corner in spec.part.stock] if spec.part.stock else file.box[:, 2].tolist()
    part = spec.part.model_copy(update={"file": file, "body": None, "thickness": Expression(f"({high}) - ({low})")})
    return spec.model_copy(update={"part": part})


def read_mesh(path: Path) -> MeshFile:
    with blame(path.name):
        points, blocks = _read(path)
        kinds, used = _cells(points, blocks)
        cells = kinds[0] if len(kinds) == 1 else quartered([kind for kind in kinds if isinstance(kind, Cells)])
        check_count(len(cells.corners))
        tolerance = _tolerance(cells, used)
        _refuse_folds(cells)
        _refuse_seams(cells, tolerance)
    digest = hashlib.sha256(f"{cells.element} {len(cells.corners)}".encode())
    digest.update(cells.points.astype("<f8").tobytes())
    return MeshFile(digest.hexdigest(), cells, tolerance)


def _read(path: Path) -> tuple[np.ndarray, Blocks]:
    if path.suffix.lower() in (".step", ".stp"):
        raise InputError("a STEP file is no mesh; name it under simulator.part.file.")
    reader = {".msh": _read_gmsh, ".inp": read_deck}.get(path.suffix.lower())
    if reader is None:
        raise InputError("a mesh must be a gmsh file (.msh), or an Abaqus or CalculiX deck (.inp).")
    with readable(path, MAX_BYTES):
        return reader(path)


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


def _cells(points: np.ndarray, blocks: Blocks) -> tuple[list[Cells | SolidCells], np.ndarray]:
    """The cells of each shape, each once and the right way round, and the points that they use.

    Lines and points are left out, and so are a solid's surface elements.
    """
    blocks = [(name, rows) for name, rows in blocks if len(rows) and not name.startswith(("line", "vertex"))]
    solid = [(name, rows) for name, rows in blocks if not name.startswith(("triangle", "quad"))]
    blocks, shapes = (solid, _SOLIDS) if solid else (blocks, _SHAPES)
    names = sorted({name for name, _ in blocks})
    if not names:
        raise InputError(
            "it has no triangles or quads, and no solid elements; in gmsh, mesh the surface or the volume, "
            "and put it in a physical group."
        )
    if solid and any(name.startswith(("wedge", "pyramid")) or name[:3] != names[0][:3] for name in names):
        raise InputError(f"it has {' and '.join(names)} elements; mesh it in tetrahedra alone, or hexahedra alone.")
    if unknown := [name for name in names if name not in shapes]:
        raise InputError(f"its elements ({unknown[0]}) are not of first or second order.")
    if len({shapes[name][1] // shapes[name][0] for name in names}) > 1:
        raise InputError(f"it mixes elements of first and second order ({' and '.join(names)}); mesh it in one order.")
    if (count := sum(len(rows) for _, rows in blocks)) > 4 * MAX_CELLS:
        raise InputError(f"it has {count:,} elements, and the limit is {MAX_CELLS:,}.")
    by_corners: dict[int, list[np.ndarray]] = {3: [], 4: [], 8: []}
    for name, rows in blocks:
        corners, nodes = shapes[name]
        rows = rows[:, :nodes].astype(np.int64)
        if rows.min() < 0 or rows.max() >= len(points):
            raise InputError("an element uses a node that is not defined.")
        if corners == 4 and not solid:  # ANSYS writes a triangle as a quad whose last two corners are one node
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
    if not solid and spans[2] > CLOSENESS * spans.max():
        raise InputError(
            f"it is not flat in the x-y plane: z runs from {used[:, 2].min():g} to {used[:, 2].max():g}. "
            "For a solid, mesh the volume, and put it in a physical group."
        )
    if not EXTENTS[0] <= spans.max() <= EXTENTS[1]:
        raise InputError(f"it spans {spans.max():g} mm, and must span from 0.001 to 1,000,000 mm.")
    if solid:
        return [SolidCells.of(rows[:, :corners], points[rows]) for corners, rows in kinds.items()], used
    return [Cells(rows[:, :corners], points[rows, :2]).anticlockwise() for corners, rows in kinds.items()], used[:, :2]


def _tolerance(cells: Cells | SolidCells, points: np.ndarray) -> float:
    """Room for `points` saved with six digits, or with two to four decimals, but far less than any cell's side."""
    extent, largest = np.ptp(points, axis=0).max(), np.abs(points).max()
    decimals = next((n for n in range(5) if np.abs(points.round(n) - points).max() <= 1e-14 * largest), 0)
    rounding = max(CLOSENESS * max(extent, largest), 1.5 * 10.0**-decimals if decimals >= 2 else 0)
    edges = np.diff(cells.points[:, ELEMENTS[cells.element].edges], axis=2)
    return float(min(rounding, np.linalg.norm(edges, axis=3).min() / 20))


def _refuse_folds(cells: Cells | SolidCells) -> None:
    soundness = cells.soundness()
    if soundness.min() <= 0:
        centre = place(cells.points[soundness.argmin()].mean(axis=0))
        raise InputError(f"the element near {centre} is inverted, collapsed or not convex.")
    # Neighbours run along their common side in opposite directions, unless one lies on top of the other.
    directed = cells.directed_sides()
    if (twice := (np.bincount(directed.ravel())[directed] > 1).sum(axis=1)).any():
        centre = place(cells.points[twice.argmax()].mean(axis=0))
        raise InputError(f"the element near {centre} is inverted, or overlaps its neighbour.")


def _refuse_seams(cells: Cells | SolidCells, tolerance: float) -> None:
    """Cells that touch without sharing their nodes would act as a crack, which may or may not be meant."""
    mesh, count = cells.mesh(cells.element, tolerance), cells.corners.shape[1]
    outer = mesh.facets[mesh.boundary]
    rim = mesh.nodes[np.intersect1d(outer, mesh.cells[:, :count])]
    gaps = KDTree(rim).query(rim, k=2)[0][:, 1]
    if gaps.min() <= tolerance:
        raise InputError(f"two nodes lie at {place(rim[gaps.argmin()])}; merge duplicate nodes.")
    if (apart := np.abs(mesh.nodes[mesh.cells] - cells.points).max(axis=2) > tolerance).any():
        raise InputError(f"two elements differ in their mid-side node near {place(cells.points[apart][0])}.")
    if mesh.dimension == 3:
        places = [*touching(mesh)]
    else:
        met = meeting(mesh.nodes, np.stack([outer[:, :-1].ravel(), outer[:, 1:].ravel()], axis=1), tolerance)
        places = [met[1]] if met else []
    if places:
        raise InputError(f"elements touch or overlap near {place(places[0])} without sharing their nodes.")
