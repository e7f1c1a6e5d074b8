"""The walls and floors that a tool's path leaves, for a mesh to follow. Places in plan are complex numbers."""

from collections.abc import Iterator, Sequence
from functools import lru_cache
from itertools import groupby, pairwise
from typing import NamedTuple

import numpy as np
from scipy.optimize import linear_sum_assignment
from scipy.spatial import KDTree

from surrofem.fem.mesh.outline import Side
from surrofem.fem.spec.paths import ToolPath, gaps, simplified

PLAY = 0.005  # of the diameter: a face this near to a wall or floor follows it
MAX_FLOORS = 20
_SHORT = 0.2  # of the radius: a shorter side would cost tiny cells


class Level(NamedTuple):
    """What a tool clears from one floor upward."""

    floor: float
    moves: np.ndarray  # (moves, 2): the starts and ends of its axis
    radius: float
    loops: list[list[Side]]  # each with the cleared side on its left, so clockwise round an island


class _Piece(NamedTuple):
    start: complex
    end: complex
    turn: float

    @property
    def chord(self) -> complex:
        return self.end - self.start

    def at(self, shares: np.ndarray) -> np.ndarray:
        turn = 1j * self.turn
        return self.start + self.chord * (np.expm1(turn * shares) / np.expm1(turn) if turn else shares)

    def heading(self, shares: np.ndarray | float) -> np.ndarray:
        return self.chord / abs(self.chord) * np.exp(1j * self.turn * (shares - 0.5))


@lru_cache(maxsize=16)
def levels_of(path: ToolPath, bottom: float = 0.0, top: float = 1.0) -> list[Level]:
    """In a solid between those heights, from the lowest up. There are none if it has too many floors to follow.

    A ramp counts to the floor at or below its lower end, and a pass that a lower one repeats leaves no floor.
    """
    if path.finishing:
        return []
    tips, radius = path.tips(bottom, top), path.diameter / 2
    lows = np.minimum(tips[:-1, 2], tips[1:, 2]).clip(min=bottom)
    floors = np.unique([lows.min(), *lows[tips[:-1, 2] == tips[1:, 2]]])
    runs: dict[float, list[np.ndarray]] = {}
    places = np.where(lows < top, floors[np.searchsorted(floors, lows, side="right") - 1], np.inf).tolist()
    for floor, run in groupby(range(len(lows)), places.__getitem__):
        first, *_, last = 2 * list(run)
        line = simplified(tips[first : last + 2, :2], PLAY * radius / 2) @ [1, 1j]
        runs.setdefault(floor, []).append(np.column_stack([line[:-1], line[1:]]))
    levels: list[Level] = []
    for floor in sorted(runs.keys() - {np.inf}):
        moves = np.concatenate(runs[floor])
        if levels:
            lower = np.concatenate([level.moves for level in levels])
            spots = moves @ np.linspace([1, 0], [0, 1], 33).T
            moves = moves[_apart(spots.ravel(), lower).reshape(spots.shape).max(axis=1) > PLAY * path.diameter]
        if len(moves) and len(levels) == MAX_FLOORS:
            return []
        if len(moves):
            loops = [_tidied(loop, radius) for loop in _loops(list(_rim(moves, radius)))]
            levels.append(Level(floor, moves, radius, [[as_side(*one) for one in loop] for loop in loops if loop[2:]]))
    return levels


def within(levels: Sequence[Level], points: np.ndarray) -> np.ndarray:
    """How far the points, (..., axes), are inside what the tool clears; negative outside."""
    plan, found = points[..., :2].reshape(-1, 2) @ [1, 1j], np.full(points.shape[:-1], -np.inf)
    for level in levels:
        above = points[..., 2] - level.floor if points.shape[-1] == 3 else np.inf
        found = np.maximum(found, np.minimum(level.radius - _apart(plan, level.moves).reshape(found.shape), above))
    return found


def _apart(points: np.ndarray, moves: np.ndarray) -> np.ndarray:
    """From each point to the nearest move."""
    nearest, block = np.full(len(points), np.inf), 1 + 100_000 // max(len(points), 1)
    for first in range(0, len(moves), block):
        nearest = np.minimum(nearest, gaps(points[:, None], *moves[first : first + block].T).min(axis=1))
    return nearest


def _rim(moves: np.ndarray, radius: float) -> Iterator[_Piece]:
    """Of the rim of each move's sweep, what no other move clears and no earlier one has left."""
    corners = np.stack([moves.real, moves.imag], axis=2)
    low, high = corners.min(axis=1), corners.max(axis=1) + 2.001 * radius
    axis = KDTree(corners.reshape(-1, 2))
    for number, (start, end) in enumerate(moves.tolist()):
        near = np.flatnonzero(((low <= high[number]) & (high >= low[number])).all(axis=1))
        ahead = radius * np.exp(1j * np.angle(end - start))
        rim = [*(end + ahead * np.array([-1j, 1, 1j])), *(start + ahead * np.array([1j, -1, -1j]))]
        for ends, turn in zip(pairwise([*rim, rim[0]]), [np.pi / 2, np.pi / 2, 0.0] * 2, strict=True):
            if abs(ends[1] - ends[0]) > 1e-6 * radius:
                yield from _left(
                    _Piece(*ends, turn), moves[near[near < number]], moves[near[near > number]], axis, radius
                )


def _left(piece: _Piece, earlier: np.ndarray, later: np.ndarray, axis: KDTree, radius: float) -> Iterator[_Piece]:
    """`axis` holds the ends of all moves, which rule out most places quickly."""

    def stands(shares: np.ndarray) -> np.ndarray:
        places, outward = piece.at(shares), -1e-9j * radius * piece.heading(shares)
        free = np.isinf(axis.query(np.c_[places.real, places.imag], distance_upper_bound=radius * (1 - 1e-8))[0])
        if free.any():
            inner, outer = (places - outward)[free], (places + outward)[free]
            free[free] = np.minimum(_apart(inner, earlier), _apart(outer, np.concatenate([earlier, later]))) > radius
        return free

    shares = np.linspace(0, 1, int(min(40 * abs(piece.chord) / radius, 2000)) + 3)
    standing = stands(shares)
    changes = np.flatnonzero(standing[:-1] != standing[1:])
    before, after = shares[changes], shares[changes + 1]
    for _ in range(5 * bool(len(changes))):
        tried = np.linspace(before, after, 33, axis=1)
        first = (stands(tried.ravel()).reshape(tried.shape) != standing[changes, None]).argmax(axis=1).clip(min=1)
        before, after = tried[np.arange(len(first)), [first - 1, first]]
    for span in np.array([*[0.0] * int(standing[0]), *before, *[1.0] * int(standing[-1])]).reshape(-1, 2):
        if np.ptp(span) * abs(piece.chord) > 1e-3 * radius:
            start, end = piece.at(span)
            yield _Piece(start, end, piece.turn * np.ptp(span))


def _loops(pieces: list[_Piece]) -> Iterator[list[_Piece]]:
    starts, ends, _ = np.array(pieces).T
    following = dict(enumerate(linear_sum_assignment(np.abs(ends[:, None] - starts))[1].tolist()))
    while following:
        loop, here = [], next(iter(following))
        while here in following:
            loop.append(pieces[here])
            here = following.pop(here)
        yield loop


def _tidied(loop: list[_Piece], radius: float) -> list[_Piece]:
    """The loop closed, in few sides: runs of pieces become one arc, and those still short give way to a corner."""
    longest = int(np.argmax([abs(piece.chord) for piece in loop]))
    sides: list[_Piece] = []
    run: list[_Piece] = []
    for piece in loop[longest:] + loop[:longest]:
        if run and (joined := _joined([*run, piece], radius)):
            run, sides[-1] = [*run, piece], joined
        else:
            run = [piece]
            sides.append(piece)
    while len(sides) > 2 and abs((short := min(sides, key=lambda side: abs(side.chord))).chord) < _SHORT * radius:
        index = sides.index(short)
        after, *rest, before = sides[index + 1 :] + sides[:index]
        into, out, gap = before.heading(1), after.heading(0), after.start - before.end
        reach = (gap / out).imag / ((into / out).imag or np.inf)
        corner = before.end + (reach * into if 0 < reach < abs(gap) else gap / 2)
        sides = [after._replace(start=corner), *rest, before._replace(end=corner)]
    # Where two sides nearly meet, a straight one keeps its line.
    corners = [after.start if before.turn else before.end for before, after in pairwise([sides[-1], *sides])]
    return [_Piece(*ends, side.turn) for side, ends in zip(sides, pairwise([*corners, corners[0]]), strict=True)]


def _joined(run: list[_Piece], radius: float) -> _Piece | None:
    """One side in place of the run, if it stays near. A long straight wall stays straight."""
    start, end = run[0].start, run[-1].end
    if abs(end - start) < 1e-3 * radius:
        return None
    places = np.concatenate([piece.at(np.linspace(0, 1, 5)) for piece in run])
    if (strays := gaps(places, np.array(start), np.array(end))).max() < 1e-5 * radius:
        return _Piece(start, end, 0.0)
    lengths = [abs(piece.chord) for piece in run if not piece.turn]
    if max(lengths, default=0) > radius:
        return None
    apex = places[strays.argmax()]
    arc = _Piece(start, end, 2 * np.angle((end - apex) * np.conj(apex - start)))
    if not 1e-3 < abs(arc.turn) < 0.6 * np.pi:
        return None
    centre = (start + end) / 2 + 0.5j * arc.chord / np.tan(arc.turn / 2)
    return arc if np.abs(np.abs(places - centre) - abs(start - centre)).max() < PLAY * radius else None


def as_side(start: complex, end: complex, turn: float) -> Side:
    return Side(np.r_[start.real, start.imag], np.r_[end.real, end.imag], float(turn))
