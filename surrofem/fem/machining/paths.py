"""Following a tool's path through a mesh: the cells that it removes, and its front at each position."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import pairwise

import numpy as np
import scipy.sparse as sp
from scipy.sparse.csgraph import connected_components
from scipy.spatial import KDTree

from surrofem.core.errors import InputError
from surrofem.fem.machining.fronts import Front, equivalent_loads
from surrofem.fem.machining.touch import Surface, Touch
from surrofem.fem.mesh.mesh import Mesh
from surrofem.fem.mesh.segments import place
from surrofem.fem.mesh.swept import levels_of
from surrofem.fem.spec.paths import ToolPath

_SLENDER = 0.1  # of the part's extent: a wall or floor thinner than this gives way by bending
_MISFIT = 0.05, 0.25  # of its thickness, by which the cells may miss a slender wall or floor, and any other
_RAGGED = 0.02  # of the diameter: a wall whose gaps to the tool scatter by more is left in spikes
_GOUGE = 0.2  # of the diameter: the most that a finishing pass may lie within the part, for the stock that it takes


def follow(mesh: Mesh, path: ToolPath, number: int, live: np.ndarray) -> Iterator[tuple[np.ndarray, Front | None]]:
    """For each of the tool's positions, the cells that are left, and its front unless it is in the air."""
    key, corners, travel = f"simulator.cuts[{number + 1}]", tips_of(mesh, path), path.travel
    stations = np.linspace(0, travel[-1], path.steps + 1)
    tips = np.column_stack([np.interp(stations, travel, axis) for axis in corners.T])
    forwards = _forwards(corners, travel, stations)
    lefts = np.zeros_like(forwards)
    lefts[:, :2] = forwards[:, 1::-1] * [-1, 1]
    gone_at = _removal(mesh, path, live, stations, tips, key)
    heights = (mesh.nodes[:, 2].min(), mesh.nodes[:, 2].max()) if mesh.dimension == 3 else ()
    finished = Surface(mesh, gone_at > path.steps, path.diameter, levels_of(path, *heights))
    walls = {
        side: [finished.wall(*one) for one in zip(tips, forwards, side * lefts, strict=True)]
        for side in ([path.wall] if path.wall else [-1, 1])
    }
    touching = np.array([[touch is not None for touch in touches] for touches in walls.values()])
    if not path.wall and 2 * touching.all(axis=0).sum() > touching.any(axis=0).sum():
        raise InputError(
            f'{key}: the tool has a wall on both sides; name the one to judge, as wall = "left" or "right".'
        )
    sides, misfits = sorted(walls, key=lambda side: -sum(touch is not None for touch in walls[side])), []
    scatters = [touch.loaded.gaps.std() for touch in walls[sides[0]] if touch]
    spiky = mesh.element.simplex and mesh.dimension == 3 and not path.finishing
    ragged = spiky and scatters and np.median(scatters) > _RAGGED * path.diameter
    for step, (tip, forward, left) in enumerate(zip(tips, forwards, lefts, strict=True)):
        side = next((side for side in sides if walls[side][step]), sides[0])
        touch, judged = walls[side][step], True
        if not touch and mesh.dimension == 3 and not (path.finishing and path.wall):
            touch = finished.floor(tip, forward)
        if touch:
            within = -touch.loaded.gaps.mean() / (_GOUGE * path.diameter)
            misfits.append(within if path.finishing else _misfit(mesh, finished, touch))
        elif (gone_at == step).any():  # in stock that the same path removes later
            stock, judged = Surface(mesh, gone_at > step, path.diameter), False
            touch = stock.wall(tip, forward, side * left) or stock.wall(tip, forward, -side * left)
            touch = touch or (stock.floor(tip, forward) if mesh.dimension == 3 else None)
        frame = np.array([forward, side * left, *np.eye(mesh.dimension)[2:]])
        front = touch and _front(mesh, number, touch, tip, frame, stations[step], judged)
        if touch and front and spiky and not judged and np.abs(touch.loaded.gaps).max() > _RAGGED * path.diameter:
            front = _spare_the_spikes(mesh, front, gone_at > step, path.diameter)
        yield gone_at > step, front
    if not misfits and (cause := _too_high(mesh, path, tips)):
        raise InputError(f"{key}: {cause}")
    if not misfits:
        raise InputError(
            f"{key}: the tool touches no wall or floor at any of its {path.steps + 1} positions. Its path is that of "
            "its axis, half a diameter from the wall; and to remove cells, it must be wider than they are."
        )
    if path.finishing and np.quantile(misfits, 0.75) > 1:
        raise InputError(
            f"{key}: the tool runs up to {max(misfits) * _GOUGE * path.diameter:.3g} mm inside the part, too deep for "
            "a finishing pass. Its path is that of its tip's centre, half a diameter from the wall."
        )
    if ragged:
        raise InputError(
            f"{key}: the tetrahedra have no faces along the wall that the tool leaves, so it would end in spikes; give "
            "a mesh with faces there or a simpler path, or draw the finished part and set finishing = true."
        )
    if np.quantile(misfits, 0.75) > 1:
        raise InputError(
            f"{key}: the cells are too large to follow the wall or floor that the tool leaves, so its stiffness would "
            "be wrong; give a finer mesh or one with faces there, or draw the finished part and set finishing = true. "
            "Check too that the path stays out of the finished part."
        )


def tips_of(mesh: Mesh, path: ToolPath) -> np.ndarray:
    """The path's points, (points, axes)."""
    heights = mesh.nodes[:, -1]
    return path.tips(heights.min(), heights.max())[:, : mesh.dimension]


def _too_high(mesh: Mesh, path: ToolPath, tips: np.ndarray) -> str:
    """In words, that the tool passes over the part, if it does."""
    if mesh.dimension == 2:
        return ""
    under = mesh.nodes[KDTree(tips[:, :2]).query(mesh.nodes[:, :2])[0] < path.diameter / 2, 2]
    if not len(under) or under.max() >= tips[:, 2].min() - mesh.tolerance:
        return ""
    top = mesh.nodes[:, 2].max()
    return (
        f"the tool's tip stays at z = {tips[:, 2].min():.6g} or higher, and the part below it ends at z = "
        f"{under.max():.6g}."
        + f" Its depth counts from the part's highest point, z = {top:.6g}."
        * (path.depth < np.inf)
    )


def _forwards(corners: np.ndarray, travel: np.ndarray, stations: np.ndarray) -> np.ndarray:
    """The feed's direction in plan at each station. In a plunge it is that of the next move."""
    moves = np.diff(corners, axis=0) * (np.arange(corners.shape[1]) < 2)
    if not len(level := np.flatnonzero(moves.any(axis=1))):
        return np.tile(np.eye(corners.shape[1])[0], (len(stations), 1))
    moves = moves[level[np.searchsorted(travel[level + 1], stations + 1e-9 * travel[-1]).clip(max=len(level) - 1)]]
    return moves / np.linalg.norm(moves, axis=1, keepdims=True)


def _met_at(mesh: Mesh, path: ToolPath) -> np.ndarray:
    """How far the tool has travelled when it first holds each cell's centre; infinite if it never does."""
    met, radius = np.full(len(mesh.cells), np.inf), path.diameter / 2
    for (start, end), (before, after) in zip(pairwise(tips_of(mesh, path)), pairwise(path.travel), strict=True):
        offsets, move = mesh.centres - start, end - start
        square = max(move[:2] @ move[:2], 1e-18 * radius**2)
        middle = offsets[:, :2] @ move[:2] / square
        room = radius**2 - np.square(offsets[:, :2] - np.outer(middle, move[:2])).sum(axis=1)
        half = np.sqrt(room.clip(min=0) / square)
        first, last = (middle - half).clip(min=0), (middle + half).clip(max=1)
        if mesh.dimension == 3 and move[2] < 0:
            first = np.maximum(first, offsets[:, 2] / move[2])
        elif mesh.dimension == 3:
            last = np.minimum(last, offsets[:, 2] / max(move[2], 1e-12 * radius))
        met = np.minimum(met, np.where(first < last, before + first * (after - before), np.inf))
    return met


def _removal(
    mesh: Mesh, path: ToolPath, live: np.ndarray, stations: np.ndarray, tips: np.ndarray, key: str
) -> np.ndarray:
    """The first position without each cell. Spikes and crumbs that the tool leaves go with their neighbours."""
    never = len(stations)
    gone_at = np.where(live, never if path.finishing else np.searchsorted(stations, _met_at(mesh, path)), -1)
    if not (swept := live & (gone_at < never)).any():
        return gone_at
    first, second = mesh.facet_cells[mesh.facet_cells[:, 1] >= 0].T
    joints = sp.csr_array((np.ones(len(first)), (first, second)), shape=(len(live),) * 2)
    joints += joints.T
    grazed = mesh.live_nodes(swept)[mesh.cells].any(axis=1)
    for _ in range(2 * mesh.element.simplex):
        spikes = (gone_at == never) & (joints @ (gone_at == never) <= 1) & (joints @ (live & (gone_at < never)) > 1)
        gone_at[spikes] = (joints[spikes] * np.where(gone_at < never, gone_at, 0)).max(axis=1).toarray().ravel()
    for step in np.unique(gone_at[swept]):
        if not len(cells := np.flatnonzero(gone_at > step)):
            raise InputError(f"{key}: it removes the last of the part.")
        pieces = connected_components(joints[cells][:, cells], directed=False)[1]
        loose = cells[pieces != np.bincount(pieces, 1e-9 + (gone_at[cells] == never)).argmax()]
        if ((gone_at[loose] == never) & ~grazed[loose]).any():
            raise InputError(
                f"{key}: it frees a piece of the part, by the time that the tool is at {place(tips[step])}."
            )
        gone_at[loose] = step
    return gone_at


def _misfit(mesh: Mesh, surface: Surface, touch: Touch) -> float:
    """By how much the cells miss the tool, as a share of what they may."""
    if (gap := float(min(abs(touch.loaded.gaps.mean()), abs(touch.gauges.gaps.mean())))) <= mesh.tolerance:
        return 0.0
    thickness = surface.thickness(touch)
    return gap / thickness / _MISFIT[thickness > _SLENDER * mesh.extent]


def _front(
    mesh: Mesh, number: int, touch: Touch, tip: np.ndarray, frame: np.ndarray, travel: float, judged: bool
) -> Front:
    nodes, element = np.union1d(touch.loaded.facets, touch.gauges.facets), mesh.element.facet
    forces = touch.loaded.on(nodes).mean(axis=0)[:, None] * frame[:, None]
    # A torque is spread over whole facets, since on an edge the touch has no width.
    facets, values, torque = np.unique(touch.loaded.facets, axis=0), element.values(element.gauss(2)[0]), 0 * forces[0]
    arms = (values @ mesh.nodes[facets])[:, :, :2]
    arms -= arms.mean(axis=(0, 1))
    np.add.at(
        torque[:, :2], np.searchsorted(nodes, facets), values.T @ (arms[:, :, ::-1] * [-1, 1]) / np.square(arms).sum()
    )
    gauges, points = touch.gauges.on(nodes), touch.gauges.points
    nearest = nodes[np.linalg.norm(mesh.nodes[nodes] - points[:, None], axis=2).argmin(axis=1)]
    ends, loads = np.array([points[0, :2], tip[:2]]), np.concatenate([forces, torque[None]])
    return Front(number, ends, nodes, loads, frame, float(travel), points, gauges * judged, nearest, -touch.inward)


def _spare_the_spikes(mesh: Mesh, front: Front, live: np.ndarray, diameter: float) -> Front:
    """Stock that no face bounds is left in spikes, which a force would bend. The sound cells behind them take it."""
    cells = np.flatnonzero(live & ~mesh.live_nodes(~live)[mesh.cells].any(axis=1))
    if not len(cells):
        return front
    apart = np.linalg.norm(mesh.centres[cells] - front.points.mean(axis=0), axis=1)
    shares = mesh.volumes[cells].sum(axis=1) * (1 - (apart / (apart.min() + diameter)) ** 2).clip(min=0)
    weights = np.bincount(mesh.cells[cells].ravel(), shares.repeat(mesh.element.nodes), len(mesh.nodes))
    nodes, loads = equivalent_loads(front, mesh.nodes, weights)
    return replace(front, nodes=nodes, loads=loads, gauges=np.zeros((len(front.gauges), len(nodes))))
