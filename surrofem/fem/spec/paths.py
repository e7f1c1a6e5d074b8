"""The path of a tool's tip: a list of points, or the offset of an outline. Places in plan are complex numbers."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache
from itertools import pairwise

import numpy as np

_PIECE = np.radians(1)  # of an arc
_STAIRS = 4  # that stand for a ramp in a mesh of layers


@dataclass(frozen=True)
class ToolPath:
    points: tuple[tuple[float, ...], ...]  # each (x, y), or each (x, y, z)
    diameter: float
    steps: int
    rows: int = 1  # of its table of loads
    angles: int = 1  # of the cutter, at each position
    depth: float = np.inf  # of the tip below the top of a solid, where the points have no z
    finishing: bool = False  # it removes nothing
    wall: int = 0  # 1 on the left of the feed, -1 on the right, 0 wherever the tool touches
    sides: tuple[
        tuple[complex, complex, float], ...
    ] = ()  # of the wall that it leaves along an outline; see `sides_of`

    @property
    def travel(self) -> np.ndarray:
        """The distance along the path to each point, in mm."""
        return np.append(0, np.linalg.norm(np.diff(self.points, axis=0), axis=1).cumsum())

    def tips(self, bottom: float, top: float) -> np.ndarray:
        """The points, (points, 3), in a part between those heights."""
        points = np.array(self.points)
        return np.column_stack([points, np.full(len(points), max(top - self.depth, bottom))])[:, :3]

    def lines(self) -> list[np.ndarray]:
        """A path has no straight fronts for a mesh to follow."""
        return []

    def floors(self, top: float) -> set[float]:
        """The z of each floor that the path leaves, for a mesh to follow. A ramp below them all leaves stairs."""
        moves = [(start, end) for start, end in pairwise([] if self.finishing else self.points) if start[2:]]
        level = {start[2] for start, end in moves if start[2] == end[2]}
        above = min([top, *level])
        lower = [(start, end) for start, end in moves if min(start[2], end[2]) < above]
        if not lower:
            return level
        stairs = _STAIRS if any(start[:2] != end[:2] for start, end in lower) else 1
        return level | set(np.linspace(min(point[2] for point in self.points), above, stairs, endpoint=False).tolist())

    def flanks(self) -> list[np.ndarray]:
        """The walls that the path leaves along x or y, each (2, 2), for a grid to follow."""
        flanks = []
        for ends in map(np.array, pairwise([] if self.finishing else [point[:2] for point in self.points])):
            run = np.abs(ends[1] - ends[0])
            if run.max() > self.diameter / 2 and run.min() < 1e-9 * run.max():
                ends = ends + np.outer([-1, 1], ends[1] - ends[0]) / run.max() * self.diameter / 2
                flanks += [ends + side * self.diameter / 2 * np.eye(2)[run.argmin()] for side in (-1, 1)]
        return flanks


def sides_of(loop: Sequence[Sequence[float]], shift: float = 0.0) -> Iterator[tuple[complex, complex, float]]:
    """Each side's start, its end and the angle through which it turns, moved by `shift` to its left."""
    for point, following in pairwise([*loop, loop[0]]):
        start, end = complex(*point[:2]), complex(*following[:2])
        if chord := end - start:
            turn = 2 * np.arcsin(np.clip(abs(chord) / 2 / point[2], -1, 1)) if any(point[2:]) else 0.0
            left = 1j * shift * chord / abs(chord)
            if not turn or shift / point[2] < 1:
                yield start + left * np.exp(-0.5j * turn), end + left * np.exp(0.5j * turn), float(turn)


@lru_cache(maxsize=256)  # a search asks for the geometry with every batch
def offset_path(loop: tuple[tuple[float, ...], ...], offset: float, outside: bool) -> tuple[np.ndarray, int]:
    """The closed path at `offset` from a loop, (points, 2), and the side on which the loop lies (1 for the left).

    It rolls round outer corners, and stops short of inner ones. It is empty if the tool does not fit all the way round.
    """
    sides = []
    for start, end, turn in sides_of(loop):
        chord = end - start
        share = np.linspace(0, 1, 2 + int(max(abs(turn) / _PIECE, min(8 * abs(chord) / abs(offset), 200))))
        places = start + chord * (np.expm1(1j * turn * share) / np.expm1(1j * turn) if turn else share)
        sides.append((places, chord / abs(chord) * np.exp(1j * turn * (share - 0.5))))
    if len(sides) < 2:
        return np.zeros((0, 2)), 0
    edge = np.concatenate([places[:-1] for places, _ in sides])
    wall = 1 if ((edge.conj() * np.roll(edge, -1)).imag.sum() > 0) == outside else -1
    pieces = []
    for (places, headings), (_, following) in pairwise([*sides, sides[0]]):
        turn = np.angle(following[0] / headings[-1])
        rolled = headings[-1] * np.exp(1j * np.linspace(0, turn, 1 + int(abs(turn) / _PIECE))[1:-1])
        pieces += [places - 1j * wall * offset * headings, places[-1] - 1j * wall * offset * rolled]
    path = np.concatenate(pieces)
    path = path[np.abs(path - np.roll(path, 1)) > 1e-7 * abs(offset)]
    ends = np.roll(edge, -1)
    sag = np.abs(ends - edge).max() * _PIECE / 4
    kept = np.flatnonzero([gaps(point, edge, ends).min() > abs(offset) * (1 - 1e-6) - sag for point in path])
    if len(kept) < 3:
        return np.zeros((0, 2)), wall
    joined = []
    for before, here, following, after in zip(*(np.roll(kept, shift) for shift in (1, 0, -1, -2)), strict=True):
        joined.append(path[here])
        if (following - here) % len(path) > 1:  # an inner corner, where the two sides' paths meet
            first, second, gap = path[here] - path[before], path[after] - path[following], path[following] - path[here]
            if abs(gap) > abs(offset):
                return np.zeros((0, 2)), wall
            if abs(sine := (first.conjugate() * second).imag) > 0.1 * abs(first * second):
                joined.append(path[here] + first * (gap.conjugate() * second).imag / sine)
    joined = joined if joined[-1] == path[kept[-1]] else [joined[-1], *joined[:-1]]  # start in the first corner
    closed = np.array([*joined, joined[0]])
    return simplified(np.column_stack([closed.real, closed.imag]), 1e-6 * abs(offset)), wall


def simplified(points: np.ndarray, tolerance: float) -> np.ndarray:
    """Few of the points, (points, 2), whose path stays within `tolerance` of them all (Douglas and Peucker)."""
    places, kept, spans = points @ [1, 1j], {0, len(points) - 1}, [(0, len(points) - 1)]
    while spans:
        first, last = spans.pop()
        if (strays := gaps(places[first:last], places[first], places[last])).max() > tolerance:
            kept.add(furthest := first + int(strays.argmax()))
            spans += [(first, furthest), (furthest, last)]
    return points[sorted(kept)]


def gaps(points: np.ndarray, starts: np.ndarray, ends: np.ndarray) -> np.ndarray:
    """From points to segments."""
    along = ends - starts
    shares = ((points - starts) / np.where(along == 0, 1, along)).real.clip(0, 1)
    return np.abs(points - starts - shares * along)
