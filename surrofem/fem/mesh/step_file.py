"""A part from CAD: reading a STEP file, and meshing one of its bodies, alone or within its stock."""

import hashlib
import os
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import pairwise
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np

import surrofem
from surrofem.core.errors import InputError, require
from surrofem.core.files import readable
from surrofem.fem.cache import cached_file, digest
from surrofem.fem.mesh.cells import least_unknowns, most_unknowns, too_large
from surrofem.fem.mesh.elements import ELEMENTS
from surrofem.fem.mesh.free_mesh import draw_loop, gmsh_model
from surrofem.fem.mesh.mesh import Mesh
from surrofem.fem.mesh.outline import CLOSENESS, EXTENTS, Side
from surrofem.fem.mesh.segments import cross, encloses, place
from surrofem.fem.mesh.solid_cells import SolidCells
from surrofem.fem.mesh.swept import PLAY, Level, levels_of, within
from surrofem.fem.spec.geometry import Geometry
from surrofem.fem.spec.paths import ToolPath

MAX_BYTES = 50_000_000
MAX_FACES = 5_000
_TET = ELEMENTS["tet10"]
_PURPOSE = "a part from a STEP file"
_LISTED = 6  # bodies in a message
_VOLUME_ERROR = 0.01  # the most by which a mesh may miss the body's volume
_DEAR = 3_000  # cells and faces, from which a mesh is kept for the next command
# Sides to a full circle, the least size as a share of the usual one, and gmsh's algorithm for surfaces.
_ATTEMPTS = ((8, 1 / 3, 6), (12, 1 / 6, 1), (18, 1 / 20, 6))
_THIN_STOCK = ((30, 1 / 3, 6), (48, 1 / 6, 6))  # for an allowance that a path leaves on a curved wall
_OPTIONS: dict[str, float | str] = {
    "General.Terminal": 0,
    "General.NumThreads": 1,
    "General.AbortOnError": 2,
    "Geometry.OCCParallel": 0,
    "Geometry.OCCTargetUnit": "MM",
    "Geometry.OCCScaling": 1,
    "Geometry.OCCImportLabels": 0,
    "Geometry.ToleranceBoolean": 0,
    "Mesh.Algorithm3D": 1,
    "Mesh.RandomSeed": 1,
    "Mesh.MeshSizeFactor": 1,
    "Mesh.MeshSizeExtendFromBoundary": 0,
    "Mesh.MinimumCirclePoints": 7,
    "Mesh.RecombineAll": 0,
    "Mesh.SubdivisionAlgorithm": 0,
    "Mesh.Optimize": 1,
    "Mesh.ElementOrder": 1,
    "Mesh.SecondOrderLinear": 0,
    "Mesh.HighOrderOptimize": 0,
}


@dataclass(frozen=True)
class StepFile:
    """One body of a STEP file, held in memory. Its digest leaves out the file's header, with its name and date."""

    digest: str
    content: bytes = field(compare=False, repr=False)
    body: int = field(compare=False)  # from 0
    box: np.ndarray = field(compare=False)  # its lowest and highest corner, (2, 3), mm
    volume: float = field(compare=False)
    area: float = field(compare=False)
    faces: int = field(compare=False)


def read_step(path: Path, body: int | None) -> StepFile:
    """`body` counts from 1, and is needed only if there are several."""
    with readable(path, MAX_BYTES):
        content = path.read_bytes().removeprefix(b"\xef\xbb\xbf").replace(b"\r\n", b"\n")
    if b"ISO-10303-21" not in content[:1000]:
        raise InputError("it is no STEP file; export the part as STEP, or name a mesh under simulator.mesh.file.")
    if b"END-ISO-10303-21" not in content:
        raise InputError("it ends too soon; export or copy it again.")
    with _imported(content, {"Geometry.OCCBoundsUseStl": 1}) as (model, bodies):
        if not bodies:
            raise InputError("it has no solid body, or a damaged one; in CAD, join its surfaces and export it again.")
        if (body is None and len(bodies) > 1) or (body or 1) > len(bodies):
            raise InputError(
                f"it has {len(bodies)} {'bodies' if bodies[1:] else 'body'}; choose one with simulator.part.body: "
                f"{_largest(model.occ, bodies)}."
            )
        index = (body or 1) - 1
        faces = model.occ.getSurfaceLoops(bodies[index][1])[1]
        if (count := sum(map(len, faces))) > MAX_FACES:
            raise InputError(
                f"it has {count:,} faces, and the limit is {MAX_FACES:,}; leave out threads and lettering."
            )
        box, volume = _box(model.occ, bodies[index]), abs(model.occ.getMass(*bodies[index]))
        area = sum(model.occ.getMass(2, abs(face)) for face in np.concatenate(faces))
    if not EXTENTS[0] <= (extent := np.ptp(box, axis=0).max()) <= EXTENTS[1]:
        raise InputError(f"it spans {extent:g} mm, and must span from 0.001 to 1,000,000 mm.")
    summed = hashlib.sha256(content.split(b"ENDSEC;", 1)[-1] + str(index).encode())
    return StepFile(summed.hexdigest(), content, index, box, volume, area, count)


def step_mesh(geometry: Geometry) -> Mesh:
    """Tetrahedra whose faces follow the body's, within any stock, each step of a front and what each path leaves."""
    part: StepFile = geometry.cad
    box, volume, area = part.box, part.volume, part.area
    if geometry.stock:
        box = np.array(geometry.stock)
        spans = box[1] - box[0]
        volume, area = spans.prod(), max(area, 2 * spans @ np.roll(spans, 1))
    extent = float(np.ptp(box, axis=0).max())

    def size_for(cells: float) -> float:  # a bulky part's cells go with its volume, and a thin one's with its area
        return float(max(np.cbrt(4.5 * volume / cells), np.sqrt(2 * area / cells)))

    size = min(geometry.size or float(f"{size_for(_TET.default_cells / 2):.2g}"), extent)
    tiny = max(size, 1e-9 * extent)
    cells = max(4.5 * volume / tiny**3, 2 * area / tiny**2)
    if (unknowns := least_unknowns(_TET, cells * geometry.refine**3)) > most_unknowns():
        raise too_large(unknowns, float(f"{size_for(most_unknowns() / 10) * geometry.refine:.2g}"))
    slabs = list(_slabs(geometry, box[:, 2]))
    paths = [replace(cut, steps=1) for cut in geometry.cuts if isinstance(cut, ToolPath) and not cut.finishing]

    def write(file: BinaryIO) -> None:
        np.savez(file, *_sound_cells(geometry, slabs, paths, size))

    key = digest(surrofem.__version__, part.digest, geometry.stock, size, *slabs, *paths)
    with cached_file(f"mesh-{key}", 400 * cells, write, cells + 30 * part.faces > _DEAR) as file, np.load(file) as kept:
        found = SolidCells(*kept.values())
    return found.split(geometry.refine).mesh("tet10", CLOSENESS * extent)


@contextmanager
def _imported(content: bytes, options: dict[str, float]) -> Iterator[tuple[Any, list[tuple[int, int]]]]:
    """A gmsh model with the file's shapes, in mm, and its bodies."""
    with gmsh_model(_OPTIONS | options, _PURPOSE) as model, _off_stdout(), tempfile.TemporaryDirectory() as folder:
        (path := Path(folder) / "part.step").write_bytes(content)
        try:
            model.occ.importShapes(str(path))
        except Exception:  # gmsh raises the bare class
            raise InputError(
                "it is damaged, or holds no shape; export it again as STEP AP203, AP214 or AP242."
            ) from None
        yield model, model.occ.getEntities(3)


@contextmanager
def _off_stdout() -> Iterator[None]:
    """Send to stderr what OpenCASCADE prints of a file's flaws. Before gmsh 5, no option silences it."""
    with ExitStack() as stack:
        with suppress(OSError):  # a process may have neither stream
            stack.callback(os.close, kept := os.dup(1))
            stack.callback(os.dup2, kept, 1)
            os.dup2(2, 1)
        yield


def _box(occ: Any, entity: tuple[int, int]) -> np.ndarray:
    return np.reshape(occ.getBoundingBox(*entity), (2, 3)).round(5) + 0.0


def _largest(occ: Any, bodies: list[tuple[int, int]]) -> str:
    order = sorted(range(len(bodies)), key=lambda index: -round(abs(occ.getMass(*bodies[index])), 3))
    boxes = {index + 1: _box(occ, bodies[index]).round(2) + 0.0 for index in order[:_LISTED]}
    listed = [f"{number} reaches from {place(low)} to {place(high)}" for number, (low, high) in boxes.items()]
    return "; ".join(listed + ["the others are no larger"] * (len(bodies) > _LISTED))


def _slabs(geometry: Geometry, heights: np.ndarray) -> Iterator[np.ndarray]:
    """The floor of what each step of each straight cut removes: its four corners, (4, 3)."""
    for cut in geometry.cuts:
        floor = max(heights[1] - cut.depth, heights[0] - 1)
        for before, after in pairwise(cut.lines()[:-2]):
            across, along = before[1] - before[0], after[0] - before[0]
            if across[0] * along[1] != across[1] * along[0]:
                yield np.column_stack([[*before, *after[::-1]], np.full(4, floor)])


def _straddle(cells: SolidCells, levels: list[Level], play: float) -> bool:
    """Whether any cell lies partly inside what a tool clears, and partly outside, by `play` of its diameter."""
    if not levels:
        return False
    depths = within(levels, np.hstack([cells.points, cells.points.mean(axis=1, keepdims=True)]))
    return bool((np.minimum(depths.max(axis=1), -depths.min(axis=1)) > 2 * play * levels[0].radius).any())


def _sound_cells(geometry: Geometry, slabs: list[np.ndarray], paths: list[ToolPath], size: float) -> SolidCells:
    """Cells stay large at small features unless that fails, so that a fillet does not cost thousands of them."""
    box = np.array(geometry.stock or geometry.cad.box)
    attempt = partial(_attempt, geometry, slabs, size, CLOSENESS * float(np.ptp(box, axis=0).max()))
    for settings in _ATTEMPTS:
        if isinstance(plain := attempt([], *settings), SolidCells):
            break
    else:
        raise InputError(
            f"simulator.part.file: it cannot be meshed: {plain}. Mend that in CAD, or try a smaller mesh.size."
        )
    # A path that clears the stock up to the part's own faces would only add slivers along them.
    sweeps = [levels for path in paths if _straddle(plain, levels := levels_of(path, *box[:, 2]), PLAY)]
    sound = []
    for settings in _ATTEMPTS + _THIN_STOCK if sweeps else ():
        with suppress(InputError):  # of OpenCASCADE, or of too many cells
            if isinstance(found := attempt(sweeps, *settings), SolidCells):
                if not any(_straddle(found, levels, 3 * PLAY) for levels in sweeps):
                    return found
                sound.append(found)
    return [*sound, plain][0]  # the cut is refused later if these miss its walls


def _attempt(
    geometry: Geometry,
    slabs: list[np.ndarray],
    size: float,
    tolerance: float,
    sweeps: list[list[Level]],
    sides: int,
    least: float,
    algorithm: int,
) -> SolidCells | str:
    options = {
        "Geometry.ToleranceBoolean": tolerance,
        "Mesh.Algorithm": algorithm,
        "Mesh.MeshSizeMax": size,
        "Mesh.MeshSizeMin": size * least,
        "Mesh.MeshSizeFromCurvature": sides,
    }
    with _imported(geometry.cad.content, options) as (model, bodies):
        return _generate(model, _draw(model.occ, bodies, geometry, slabs, sweeps))


def _draw(
    occ: Any, bodies: list[tuple[int, int]], geometry: Geometry, slabs: list[np.ndarray], sweeps: list[list[Level]]
) -> float:
    """Leave the body and its stock, divided by the slabs and by what each path sweeps. Returns their volume."""
    solids, top = [bodies[geometry.cad.body]], geometry.cad.box[1, 2]
    occ.remove([body for body in bodies if body not in solids], recursive=True)
    if geometry.stock:
        low, high = np.array(geometry.stock)
        solids, top = [*solids, (3, occ.addBox(*low, *(high - low)))], high[2]
    tools = []
    for slab in slabs:
        corners = [occ.addPoint(*corner) for corner in slab]
        floor = occ.addPlaneSurface([occ.addCurveLoop(list(map(occ.addLine, corners, np.roll(corners, -1))))])
        tools += [one for one in occ.extrude([(2, floor)], 0, 0, top + 1 - slab[0, 2]) if one[0] == 3]
    for levels in sweeps:
        first, *others = (prism for level in levels for prism in _prisms(occ, level, top + 1))
        tools += occ.fuse([first], others)[0] if others else [first]
    if tools or geometry.stock:
        pieces, children = occ.fragment(solids[:1], solids[1:] + tools)
        solids = children[len(solids) - 1]
        for piece in set(children[0]) - set(solids):
            (low, high), outside = geometry.cad.box, np.round(occ.getCenterOfMass(*piece), 2)
            raise InputError(
                f"simulator.part.stock: the part sticks out of it near {place(outside)}; "
                f"it reaches from {place(low)} to {place(high)}."
            )
        occ.remove([piece for piece in pieces if piece not in solids], recursive=True)
    for dimension in (2, 1):  # only what bounds no body can be removed: construction surfaces and sketches
        occ.remove(occ.getEntities(dimension), recursive=True)
    occ.synchronize()
    return sum(abs(occ.getMass(*solid)) for solid in solids)


def _prisms(occ: Any, level: Level, top: float) -> Iterator[tuple[int, int]]:
    """What a tool clears from one floor up to `top`: a solid for each outer loop, less the islands within it."""

    def prism(loop: list[Side]) -> tuple[int, int]:
        floor = occ.addPlaneSurface([draw_loop(occ, loop, lambda at: occ.addPoint(*at, level.floor))])
        return next(one for one in occ.extrude([(2, floor)], 0, 0, top - level.floor) if one[0] == 3)

    polygons = [np.concatenate([side.points(8) for side in loop]) for loop in level.loops]
    outer = [cross(one - one[0], np.roll(one, -1, axis=0) - one[0]).sum() > 0 for one in polygons]
    for number in np.flatnonzero(outer):
        islands = [
            prism(loop)
            for loop, polygon, clears in zip(level.loops, polygons, outer, strict=True)
            if not clears and encloses(polygons[number], polygon[0])
        ]
        solid = prism(level.loops[number])
        yield from occ.cut([solid], islands)[0] if islands else [solid]


def _generate(model: Any, volume: float) -> SolidCells | str:
    """The cells, or else what went wrong and where."""
    try:
        model.mesh.generate(2)
        if (unknowns := least_unknowns(_TET, len(model.mesh.getElementsByType(2)[0]))) > most_unknowns():
            raise too_large(unknowns)
        # If gmsh raises while it fills a volume, it keeps the error, and fails on every later part in this process.
        require("gmsh", "gmsh", _PURPOSE).option.setNumber("General.AbortOnError", 1)
        model.mesh.generate(3)
        if not all(len(model.mesh.getElementTypes(*solid)) for solid in model.getEntities(3)):
            return f"its faces cross or do not close, and {_suspect(model)}"
        model.mesh.setOrder(2)
    except Exception as error:
        if type(error) is not Exception:  # gmsh raises the bare class
            raise
        return f"gmsh says '{error}', and {_suspect(model)}"
    tags, coordinates, _ = model.mesh.getNodes()
    cells = model.mesh.getElementsByType(11)[1].astype(np.int64).reshape(-1, 10)[:, [*range(8), 9, 8]]
    if not len(cells):
        return f"its faces do not close, and {_suspect(model)}"
    nodes = np.zeros((int(tags.max()) + 1, 3))
    nodes[tags] = coordinates.reshape(-1, 3)
    _unfold(nodes, cells)
    found = SolidCells.of(cells[:, :4], nodes[cells])
    if (soundness := found.soundness()).min() <= 0:
        return f"it has a sliver near {place(found.points[soundness.argmin()].mean(axis=0).round(2))}"
    if abs((share := found.mesh("tet10", 0).volumes.sum() / volume) - 1) > _VOLUME_ERROR:
        return f"the cells fill {share:.0%} of its volume, and {_suspect(model)}"
    return found


def _suspect(model: Any) -> str:
    """The place at which gmsh failed, if it tells; or else the likeliest one."""
    for node in model.mesh.getLastNodeError()[:1]:
        return f"the fault is near {place(model.mesh.getNode(node)[0].round(2))}"
    for entity in [one for one in model.mesh.getLastEntityError() if one[0] < 3][:1]:
        return f"the fault is near {place(_box(model.occ, entity).mean(axis=0).round(2))}"
    area, face = min((model.occ.getMass(*face), face) for face in model.getEntities(2))
    return f"its smallest face, of {area:.2g} mm2, is near {place(_box(model.occ, face).mean(axis=0).round(2))}"


def _unfold(nodes: np.ndarray, cells: np.ndarray) -> None:
    """Straighten the edges of cells that a curved face folds or nearly folds, by halves and then wholly."""
    slopes, active = _TET.slopes(np.vstack([_TET.places, _TET.rule[0]])), cells
    for turn in range(100):
        points = nodes[active] - nodes[active[:, :1]]
        straight = np.linalg.det(points[:, 1:4])[:, None]
        folded = active[(np.linalg.det(slopes @ points[:, None]) * straight < 0.1 * straight**2).any(axis=1)]
        if not len(folded):
            return
        middles, chords = folded[:, 4:], nodes[folded[:, _TET.edges]].mean(axis=2)
        nodes[middles] = (nodes[middles] + chords) / 2 if turn < 3 else chords
        active = cells[np.isin(cells, middles).any(axis=1)]
