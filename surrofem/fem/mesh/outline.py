"""Closed loops of straight sides and arcs: a part's outline and its holes."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from surrofem.core.errors import InputError
from surrofem.fem.mesh.segments import cross, distances, encloses, meeting, place
from surrofem.fem.spec.geometry import Loop

CLOSENESS = 2e-5  # of a part's extent: places nearer than this are one place
EXTENTS = (1e-3, 1e6)  # mm


class Side(NamedTuple):
    start: np.ndarray
    end: np.ndarray
    turn: float  # radians, anticlockwise; 0 if straight

    @property
    def radius(self) -> float:
        return float(np.hypot(*(self.end - self.start)) / (2 * abs(np.sin(self.turn / 2))))

    @property
    def centre(self) -> np.ndarray:
        x, y = (self.end - self.start) / 2
        return (self.start + self.end) / 2 + np.array([-y, x]) / np.tan(self.turn / 2)

    def points(self, pieces: int) -> np.ndarray:
        """The starts of that many equal pieces of the side, (pieces, 2)."""
        share = np.arange(pieces) / pieces
        if self.turn:
            share = np.expm1(1j * self.turn * share) / np.expm1(1j * self.turn)
        offsets = complex(*(self.end - self.start)) * share
        return self.start + np.column_stack([offsets.real, offsets.imag])


def is_rectilinear(loop: Loop | np.ndarray) -> bool:
    """Whether every side is straight, and along x or y."""
    corners = np.array([point[:2] for point in loop])
    straight = not any(any(point[2:]) for point in loop)
    slants = np.abs(np.roll(corners, -1, axis=0) - corners).min(axis=1)
    return straight and bool((slants <= 1e-9 * np.ptp(corners, axis=0).max()).all())


class Shape:
    """An outline and its holes, checked. `loops` holds the sides of each, anticlockwise, the outline first."""

    def __init__(self, outline: Loop, holes: Sequence[Loop] = (), key: str = "outline") -> None:
        self._keys = [key, *(f"holes[{number}]" for number in range(1, len(holes) + 1))]
        self.extent = max(max(point[axis] for point in outline) - min(p[axis] for p in outline) for axis in (0, 1))
        if not EXTENTS[0] <= self.extent <= EXTENTS[1]:
            raise self._error(0, f"it spans {self.extent:g} mm, and must span from 0.001 to 1,000,000 mm")
        self.tolerance = CLOSENESS * self.extent
        self.loops = [list(self._sides(number, loop)) for number, loop in enumerate((outline, *holes))]
        self.polygons = [self._polygon(number) for number in range(len(self.loops))]
        counts = np.array([len(polygon) for polygon in self.polygons])
        self._corners, self._following = np.concatenate(self.polygons), np.arange(counts.sum()) + 1
        self._following[counts.cumsum() - 1] -= counts
        self._refuse_contact(np.arange(len(counts)).repeat(counts))
        self._refuse_stray_holes()
        areas = np.array([cross(one - one[0], np.roll(one, -1, axis=0) - one[0]).sum() / 2 for one in self.polygons])
        self.area = float(2 * abs(areas[0]) - np.abs(areas).sum())
        for number in np.flatnonzero(areas < 0):
            self.loops[number] = [Side(side.end, side.start, -side.turn) for side in self.loops[number][::-1]]
        self._senses = [1] + [-1] * len(holes)  # 1 if the material is on the left

    def arcs(self) -> Iterator[tuple[Side, bool]]:
        """Each arc, and whether it is concave, as a hole's or a fillet's is."""
        for sides, sense in zip(self.loops, self._senses, strict=True):
            yield from ((side, side.turn * sense < 0) for side in sides if side.turn)

    def inside_corners(self) -> Iterator[np.ndarray]:
        """The corners at which the material spans more than 210 degrees."""
        for sides, sense in zip(self.loops, self._senses, strict=True):
            for before, after in zip([sides[-1], *sides], sides, strict=False):
                chords = complex(*(after.end - after.start)) / complex(*(before.end - before.start))
                if sense * np.angle(chords * np.exp(-0.5j * (before.turn + after.turn))) < -np.pi / 6 - 1e-6:
                    yield after.start

    def gap(self, point: np.ndarray) -> float:
        """The distance from a point to the nearest edge, in mm."""
        return float(distances(point, self._corners, self._corners[self._following]).min())

    def _error(self, loop: int | np.integer, cause: str) -> InputError:
        return InputError(f"simulator.part.{self._keys[loop]}: {cause}.")

    def _sides(self, number: int, loop: Loop) -> Iterator[Side]:
        """A point that repeats the next, as when a loop is closed by hand, is passed over."""
        corners = np.array([point[:2] for point in loop])
        if np.abs(corners).max() > 1e3 * EXTENTS[1]:
            raise self._error(number, "it lies too far from the origin")
        if np.ptp(corners, axis=0).max() > 1e3 * self.extent:
            raise self._error(number, "it is larger than the part")
        chords = np.hypot(*(np.roll(corners, -1, axis=0) - corners).T)
        kept = np.flatnonzero(chords > self.tolerance)
        for index, following in zip(kept, np.roll(kept, -1), strict=True):
            turn, radius, half = 0.0, sum(loop[index][2:]), chords[index] / 2
            if radius:
                if abs(radius) < half - self.tolerance:
                    cause = f"the arc after point {index + 1} needs a radius of at least {half:g}, not {abs(radius):g}"
                    raise self._error(number, cause)
                turn = float(np.sign(radius) * 2 * np.arcsin(min(half / abs(radius), 1)))
            yield Side(corners[index], corners[following], turn if abs(turn) > 1e-5 else 0.0)

    def _polygon(self, number: int) -> np.ndarray:
        """The loop with its arcs as chords that stray by at most a quarter of the tolerance."""
        points = [
            side.points(int(abs(side.turn) * np.sqrt(side.radius / (2 * self.tolerance))) + 1 if side.turn else 1)
            for side in self.loops[number]
        ]
        polygon = np.concatenate([np.empty((0, 2)), *points])
        if len(polygon) < 3 or np.linalg.matrix_rank(polygon - polygon[0], tol=self.tolerance) < 2:
            raise self._error(number, "it encloses no area, or is too small beside the part")
        return polygon

    def _refuse_contact(self, loop: np.ndarray) -> None:
        if met := meeting(self._corners, np.column_stack([np.arange(len(loop)), self._following]), self.tolerance):
            pair, point = met
            one, other = np.sort(loop[pair])
            what = "crosses itself, or touches itself," if one == other else f"touches or crosses {self._name(one)}"
            raise self._error(other, f"it {what} near {place(point)}")

    def _refuse_stray_holes(self) -> None:
        probes = np.array([polygon[0] for polygon in self.polygons])
        for number, polygon in enumerate(self.polygons):
            inside = ((probes >= polygon.min(axis=0)) & (probes <= polygon.max(axis=0))).all(axis=1)
            inside[inside] = encloses(polygon, probes[inside])
            stray = inside if number else ~inside
            stray[[0, number]] = False
            if stray.any():
                raise self._error(stray.argmax(), f"it lies {'inside' if number else 'outside'} {self._name(number)}")

    def _name(self, loop: int) -> str:
        return f"hole {loop}" if loop else "the outline"
