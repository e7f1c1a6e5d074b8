"""Straight segments in the plane: where they meet, and what they enclose."""

from collections.abc import Iterator

import numpy as np

_BLOCK = 128


def cross(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    return first[..., 0] * second[..., 1] - first[..., 1] * second[..., 0]


def encloses(polygon: np.ndarray, points: np.ndarray) -> np.ndarray:
    """Which of the points, (..., 2), lie inside."""
    inside = np.zeros(points.shape[:-1], dtype=bool)
    for first in range(0, len(polygon), _BLOCK):
        start, end = (
            corners[first : first + _BLOCK] - points[..., None, :]
            for corners in (polygon, np.roll(polygon, -1, axis=0))
        )
        passes = (start[..., 1] > 0) != (end[..., 1] > 0)
        inside ^= np.logical_xor.reduce(passes & ((cross(start, end) > 0) == (end[..., 1] > 0)), axis=-1)
    return inside


def distances(points: np.ndarray, starts: np.ndarray, ends: np.ndarray) -> np.ndarray:
    """From points to segments. All three broadcast, with x and y along the last axis."""
    along, offsets = ends - starts, points - starts
    shares = ((offsets * along).sum(axis=-1) / np.square(along).sum(axis=-1)).clip(0, 1)
    return np.linalg.norm(offsets - shares[..., None] * along, axis=-1)


def place(point: np.ndarray) -> str:
    """A point as messages show it."""
    return f"({', '.join(f'{one:.6g}' for one in np.round(point, 6) + 0.0)})"


def meeting(points: np.ndarray, segments: np.ndarray, tolerance: float) -> tuple[np.ndarray, np.ndarray] | None:
    """Two segments that cross or touch, other than at a shared end, and the place; None if there are none.

    `segments`, (segments, 2), holds numbers of `points`, (points, 2).
    """
    ends = points[segments]
    for pairs in _overlapping(ends.min(axis=1), ends.max(axis=1) + tolerance):
        # Each segment of a pair in turn, against both ends of the other: (pairs, 2 segments, 2 ends).
        own, others = ends[pairs], ends[pairs[:, ::-1]]
        shared = (segments[pairs[:, ::-1], :, None] == segments[pairs][:, :, None]).any(axis=3)
        touching = (distances(others, own[:, :, :1], own[:, :, 1:]) <= tolerance) & ~shared
        if touching.any():
            return pairs[touching.any(axis=(1, 2)).argmax()], others[touching][0]
        along = own[:, :, 1:] - own[:, :, :1]
        heights = cross(along, others - own[:, :, :1])
        astride = (heights.prod(axis=2) < 0) & (np.abs(heights) > 1e-9 * np.square(along).sum(axis=3)).all(axis=2)
        if (crossing := astride.all(axis=1)).any():
            (first, last), (before, after) = others[crossing][0, 0], heights[crossing][0, 0]
            return pairs[crossing][0], first + (last - first) * before / (before - after)
    return None


def _overlapping(low: np.ndarray, high: np.ndarray) -> Iterator[np.ndarray]:
    """The pairs of boxes that overlap, (pairs, 2), a batch at a time."""
    order = np.argsort(low[:, 0], kind="stable")
    low, high = low[order], high[order]
    for start in range(0, len(order), _BLOCK):
        few = slice(start, start + _BLOCK)
        rest = slice(start, int(np.searchsorted(low[:, 0], high[few, 0].max(), side="right")))
        meet = (low[rest, 0] <= high[few, :1]) & (low[rest, 1] <= high[few, 1:]) & (high[rest, 1] >= low[few, 1:])
        yield order[start + np.argwhere(np.triu(meet, 1))]
