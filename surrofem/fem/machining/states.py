"""The states that a part goes through: clamped, then each step and the exit of each cut."""

from dataclasses import dataclass, replace

import numpy as np
import scipy.sparse as sp
from scipy.sparse.csgraph import connected_components

from surrofem.core.errors import InputError
from surrofem.fem.elastic.elasticity import facet_load
from surrofem.fem.machining.fronts import Front, equivalent_loads
from surrofem.fem.machining.paths import follow
from surrofem.fem.mesh.mesh import Mesh
from surrofem.fem.spec.cuts import Cut
from surrofem.fem.spec.paths import ToolPath

MAX_CELL_STEPS = 100_000_000  # each step factorises the whole mesh
MAX_STATES = 20_000


@dataclass(frozen=True)
class State:
    name: str
    stage: int  # how many layers are gone; states of one stage share their stiffness
    front: Front | None
    case: int = -1  # its place among the loading's `cut_force`

    @property
    def position(self) -> str:
        """The name without the cutter's angle."""
        return self.name.partition(", cutter angle")[0]


@dataclass(frozen=True)
class Machining:
    """The states, and for each cell the first stage without it (`uncut` cells have none)."""

    states: tuple[State, ...]
    gone_at: np.ndarray
    uncut: np.ndarray

    @property
    def stages(self) -> int:
        return self.states[-1].stage + 1

    @property
    def gauges(self) -> int:
        """The most gauges that a front has."""
        return max((len(state.front.surface_nodes) for state in self.states if state.front), default=1)

    def live(self, stage: int) -> np.ndarray:
        """Which cells are present at a stage."""
        return self.gone_at > stage


def plan_machining(mesh: Mesh, cuts: tuple[Cut | ToolPath, ...]) -> Machining:
    """Step each cut through the mesh. A cell dies when the front has swept its centre."""
    never = np.iinfo(np.int32).max
    gone_at = np.full(len(mesh.cells), never)
    if (pieces := _pieces(mesh, gone_at > 0)) != 1:
        raise InputError(f"simulator.part: the outline or mesh is in {pieces} pieces, and must be in one.")
    states, stage = [State("clamps only", 0, None)], 0
    first_case = 0
    if (count := sum((cut.steps + 1) * cut.angles for cut in cuts)) > MAX_STATES:
        raise InputError(f"simulator.cuts: their steps and angles make {count:,} states; the limit is {MAX_STATES:,}.")
    steps = sum(cut.steps for cut in cuts if not (isinstance(cut, ToolPath) and cut.finishing))
    if len(mesh.cells) * steps > MAX_CELL_STEPS:
        raise InputError(
            f"simulator.cuts: {steps:,} steps on {len(mesh.cells):,} cells are too much work, since cells times steps "
            f"may be {MAX_CELL_STEPS:,}; use fewer steps or a coarser mesh."
        )
    for number, cut in enumerate(cuts):
        if mesh.dimension == 3 and (height := np.ptp(mesh.nodes[:, 2])) + 2 * mesh.tolerance < cut.depth < np.inf:
            raise InputError(
                f"simulator.cuts[{number + 1}].depth: it is {cut.depth:g}, and the part is only {height:g} mm high; "
                "leave it out to cut right through."
            )
        if isinstance(cut, ToolPath):
            for step, (live, touch) in enumerate(follow(mesh, cut, number, gone_at == never)):
                gone_at[~live & (gone_at == never)] = stage + 1
                if touch:
                    stage += bool((gone_at == stage + 1).any())
                    states += _turning(f"cut {number + 1}, step {step + 1}", stage, touch, cut, first_case, step)
            first_case += cut.rows * cut.angles
            continue
        swept_by = _steps_to_sweep(mesh, cut, number)
        left = (gone_at == never) & (swept_by == 0)
        runs_out = _runs_out(mesh, cut, left)
        for step in range(cut.steps + 1):
            name = f"cut {number + 1}, " + (f"step {step + 1}" if step < cut.steps else "exit")
            if 0 < step < cut.steps or (step == 0 and number > 0):
                stage += 1
            front = _front(mesh, cut, number, step, gone_at > stage)
            if runs_out:
                front = _spare_the_stub(mesh, cut, step, front, swept_by > 0, left)
            states += _turning(name, stage, front, cut, first_case, step)
            gone_at[(swept_by == step + 1) & (gone_at == never)] = stage + 1
            if step < cut.steps and (pieces := _pieces(mesh, gone_at == never)) != 1:
                effect = f"frees a piece, leaving {pieces} pieces" if pieces else "removes the last of the part"
                raise InputError(f"simulator.cuts[{number + 1}]: step {step + 1} {effect}.")
        first_case += cut.rows * cut.angles
        if not swept_by.any():
            raise InputError(f"simulator.cuts[{number + 1}]: it runs outside the part, and removes nothing.")
        if cut.angles > 1 and _walls(mesh, cut, gone_at == never) == (False, True):
            raise InputError(
                f"simulator.cuts[{number + 1}].front: its first point must be the one on the finished surface, "
                "which settles up and down milling; swap its two points."
            )
    return Machining(tuple(states), gone_at, gone_at == never)


def _turning(name: str, stage: int, front: Front, cut: Cut | ToolPath, first_case: int, step: int) -> list[State]:
    """A state for each of the cutter's angles."""
    names = [f"{name}, cutter angle {angle + 1} of {cut.angles}" for angle in range(cut.angles)]
    case = first_case + min(step, cut.rows - 1)
    return [State(one, stage, front, case + angle) for angle, one in enumerate(names if cut.angles > 1 else [name])]


def floor_of(mesh: Mesh, cut: Cut) -> float:
    """The z down to which a cut reaches."""
    heights = mesh.nodes[:, 2:]
    return max(heights.max() - cut.depth, heights.min()) if heights.size else -np.inf


def _steps_to_sweep(mesh: Mesh, cut: Cut, number: int) -> np.ndarray:
    """After how many steps the front has passed each cell's centre; 0 if it never does."""
    start, end = np.array(cut.front)
    axes = np.array([end - start, cut.feed])
    if abs(np.linalg.det(axes)) <= mesh.tolerance * np.hypot(*axes.T).max():
        raise InputError(f"simulator.cuts[{number + 1}]: it sweeps no area; the feed must run across the front.")
    along, fed = np.linalg.solve(axes.T, (mesh.centres[:, :2] - start).T)
    swept = (along > 0) & (along < 1) & (fed > 0) & (fed < 1) & (mesh.centres[:, 2:] > floor_of(mesh, cut)).all(axis=1)
    return np.where(swept, np.floor(fed * cut.steps) + 1, 0).astype(int)


def _walls(mesh: Mesh, cut: Cut, live: np.ndarray) -> tuple[bool, ...]:
    """Whether the cut leaves a surface along the path of each end of its front."""
    paths = (mesh.facets_along(np.array([end, np.add(end, cut.feed)]), floor_of(mesh, cut))[0] for end in cut.front)
    return tuple(bool(_touch(mesh, path, live).any()) for path in paths)


def fits(mesh: Mesh, cut: Cut) -> bool:
    """Whether the mesh has edges along the front at every step."""
    return all(len(_facets_of(mesh, cut, step)) for step in range(1, cut.steps + 1))


def _facets_of(mesh: Mesh, cut: Cut, step: int) -> np.ndarray:
    """Those that make up a front exactly, or none."""
    ends, floor = cut.front_at(step), floor_of(mesh, cut)
    (facets, spans), length = mesh.facets_along(ends, floor), np.linalg.norm(ends[1] - ends[0])
    if not len(facets) or max(abs(spans.min()), abs(spans.max() - length)) > 2 * mesh.tolerance:
        return facets[:0]
    height = mesh.nodes[:, 2].max() - floor if mesh.dimension == 3 else 1
    covered = facet_load(mesh, facets, lambda *_: [1 / height]).sum()
    return (
        facets
        if abs(covered - length) <= 4 * mesh.tolerance * (1 + length / height * (mesh.dimension == 3))
        else facets[:0]
    )


def _front(mesh: Mesh, cut: Cut, number: int, step: int, live: np.ndarray) -> Front:
    ends = cut.front_at(step)
    length = float(np.hypot(*(ends[1] - ends[0])))
    facets = _facets_of(mesh, cut, step)
    (x0, y0), (x1, y1) = ends
    place = f"simulator.cuts[{number + 1}]: the front from ({x0:g}, {y0:g}) to ({x1:g}, {y1:g})"
    if (ends < mesh.nodes.min(axis=0)[:2] - mesh.tolerance).any() or (
        ends > mesh.nodes.max(axis=0)[:2] + mesh.tolerance
    ).any():
        raise InputError(f"{place} reaches outside the part.")
    if not len(facets) and mesh.dimension == 3:
        raise InputError(
            f"{place} misses the cells' faces, or leaves the material; a solid's mesh needs faces that make up every "
            f"step's front exactly, from the part's highest point, z = {mesh.nodes[:, 2].max():g}, down to "
            f"z = {floor_of(mesh, cut):g}. Where the part is lower, give the cut as a path."
        )
    if not len(facets):
        raise InputError(
            f"{place} misses the grid lines, or leaves the material; a mesh needs edges along every step's front."
        )
    if not _touch(mesh, facets, live).all():
        raise InputError(f"{place} passes through material that an earlier cut has removed.")
    nodes, tangent = np.unique(mesh.facets[facets]), (ends[1] - ends[0]) / length

    def even_and_rising(x: np.ndarray, y: np.ndarray, *_: np.ndarray) -> tuple[float, np.ndarray]:
        return 1, 12 * ((x - (x0 + x1) / 2) * tangent[0] + (y - (y0 + y1) / 2) * tangent[1]) / length**2

    shares, axes = facet_load(mesh, facets, even_and_rising)[nodes].T, np.eye(mesh.dimension)
    even, rising = shares / shares[0].sum()
    loads = np.array([*(np.outer(even, axis) for axis in axes), np.outer(rising, [-tangent[1], tangent[0]] @ axes[:2])])
    across = [-cut.feed[1], cut.feed[0]] @ axes[:2] / np.hypot(*cut.feed)
    gaps = np.linalg.norm(mesh.nodes[nodes, :2] - ends[0], axis=1)
    surface = nodes[gaps <= gaps.min() + mesh.tolerance]
    surface, travel = surface[np.argsort(-mesh.nodes[surface, -1])], float(np.hypot(*(ends[0] - cut.front[0])))
    gauges = 1.0 * (surface[:, None] == nodes)
    return Front(number, ends, nodes, loads, axes, travel, mesh.nodes[surface], gauges, surface, across)


def _runs_out(mesh: Mesh, cut: Cut, left: np.ndarray) -> bool:
    """Whether some of the last front has nothing beyond it, among the cells that the cut has `left`."""
    return not _touch(mesh, mesh.facets_along(cut.front_at(cut.steps), floor_of(mesh, cut))[0], left).all()


def _touch(mesh: Mesh, facets: np.ndarray, live: np.ndarray) -> np.ndarray:
    """Which facets belong to a live cell."""
    cells = mesh.facet_cells[facets]
    return (live[cells] & (cells >= 0)).any(axis=1)


def _spare_the_stub(mesh: Mesh, cut: Cut, step: int, front: Front, swept: np.ndarray, left: np.ndarray) -> Front:
    """A stub thinner than the front is wide takes a share of the load that falls faster than its stiffness.

    The finished surface from two widths behind it takes the rest, with the same resultant force and moment.
    """
    span, feed = front.ends[1] - front.ends[0], np.array(cut.feed)
    width, length = float(np.linalg.norm(span)), float(np.linalg.norm(feed))
    stock = abs(np.linalg.det([span, feed])) / width
    share = ((1 - step / cut.steps) * stock / min(width, stock)) ** 4
    if share > 1 - 1e-9:
        return front
    # The finished surface is what the cut's cells share with those that it leaves.
    cells, fed = mesh.facet_cells, length * step / cut.steps
    facets = np.flatnonzero(_touch(mesh, np.arange(len(cells)), left) & _touch(mesh, np.arange(len(cells)), swept))
    along = np.linalg.solve(np.array([span, feed / length]).T, (mesh.nodes[:, :2] - cut.front[0]).T)[1]
    spans = np.sort(along[mesh.facets[facets]], axis=1)[:, [0, -1]]
    near = (spans[:, 1] > fed - 2 * width + mesh.tolerance) & (spans[:, 1] - spans[:, 0] > mesh.tolerance)
    if not near.any():
        return front
    low, high, inverse = spans[near].min(), spans[near].max(), np.linalg.inv([span, feed / length])[:, 1]

    def parabola(x: np.ndarray, y: np.ndarray, *_: np.ndarray) -> list[np.ndarray]:
        """A jump in the pressure would tilt the stub without limit."""
        at = (x - cut.front[0][0]) * inverse[0] + (y - cut.front[0][1]) * inverse[1]
        return [(at - low) * (high - at)]

    nodes, loads = equivalent_loads(front, mesh.nodes, facet_load(mesh, facets[near], parabola)[:, 0])
    loads *= 1 - share
    loads[:, np.searchsorted(nodes, front.nodes)] += share * front.loads
    return replace(front, nodes=nodes, loads=loads, gauges=1.0 * (front.surface_nodes[:, None] == nodes))


def _pieces(mesh: Mesh, live: np.ndarray) -> int:
    """How many pieces the live cells make. Cells that meet only at a corner are not joined."""
    first, second = mesh.facet_cells.T
    joined = (second >= 0) & live[first] & live[second]
    graph = sp.coo_array((np.ones(joined.sum()), (first[joined], second[joined])), shape=(len(live), len(live)))
    return connected_components(graph, directed=False)[0] - np.count_nonzero(~live)
