"""Where pads may not sit: in keep-out zones, and in the cutter's way."""

from collections.abc import Iterator

import numpy as np

from surrofem.fem.contact.problems import BARRED, CONTACTS, KINDS, OK
from surrofem.fem.mesh.segments import distances, encloses
from surrofem.fem.spec.cuts import Zone
from surrofem.fem.spec.geometry import Geometry


class Barriers:
    """The stretches of each contact's edge that a zone covers. A pad may touch a zone, but not enter it."""

    def __init__(self, geometry: Geometry, tolerance: float) -> None:
        self._stretches = [
            (contact, BARRED + KINDS * (contact + CONTACTS * (len(geometry.contacts) + number)), low, high)
            for contact, place in enumerate(geometry.contacts)
            if place.edge
            for number, zone in enumerate(geometry.zones)
            for low, high in _merged(sorted(_covered(zone, np.array(place.edge), tolerance)))
        ]
        self._slack = 4 * tolerance

    def mark(self, at: np.ndarray, width: np.ndarray, problem: np.ndarray) -> None:
        """Give a problem to each layout that has none yet, and a pad in a zone."""
        for contact, code, low, high in self._stretches:
            reach = (high - low + width[:, contact]) / 2 - self._slack
            problem[(np.abs(at[:, contact] - (low + high) / 2) < reach) & (problem == OK)] = code


def in_zone(zone: Zone, points: np.ndarray, top: float) -> np.ndarray:
    """Which pads of a solid have one of their points, (..., points, 3), in a zone."""
    corners, plan = np.array(zone.outline), points[..., :2]
    above = points[..., 2] > max(top - zone.depth, zone.floor + 1e-9 * zone.margin) - zone.below
    close = above & (
        np.abs(plan - (corners.max(axis=0) + corners.min(axis=0)) / 2) <= np.ptp(corners, axis=0) / 2 + zone.margin
    ).all(axis=-1)
    some, inside = plan[close], np.zeros(close.shape, dtype=bool)
    found = encloses(corners, some)
    for start, end in zip(corners, np.roll(corners, -1, axis=0), strict=True):
        found |= distances(some, start, end) < zone.margin
    inside[close] = found
    return np.asarray(inside.any(axis=-1))


def _covered(zone: Zone, edge: np.ndarray, tolerance: float) -> Iterator[tuple[float, float]]:
    """Stretches of the edge's line that are inside the zone's polygon, or within its margin of a corner or side."""
    tangent = (edge[1] - edge[0]) / np.hypot(*(edge[1] - edge[0]))
    corners = (np.array(zone.outline) - edge[0]) @ np.array([tangent, [-tangent[1], tangent[0]]]).T  # the line is y = 0
    margin, crossings = zone.margin + tolerance, []
    for start, end in zip(corners, np.roll(corners, -1, axis=0), strict=True):
        if (start[1] > 0) != (end[1] > 0):
            crossings.append(start[0] + (end[0] - start[0]) * start[1] / (start[1] - end[1]))
        if abs(start[1]) < zone.margin - tolerance:
            half = np.sqrt(zone.margin**2 - start[1] ** 2)
            yield start[0] - half, start[0] + half
        if (length := np.hypot(*(end - start))) > tolerance:
            along = (end - start) / length
            across = np.array([-along[1], along[0]])
            slabs = [_slab(along, start, 0, length), _slab(across, start, -margin, margin)]
            yield max(low for low, _ in slabs), min(high for _, high in slabs)
    crossings.sort()
    yield from zip(crossings[::2], crossings[1::2], strict=True)


def _slab(direction: np.ndarray, origin: np.ndarray, low: float, high: float) -> tuple[float, float]:
    """The x for which (x, 0) lies from `low` to `high` beyond `origin` along `direction`."""
    offset = float(origin @ direction)
    if abs(direction[0]) < 1e-12:
        return (-np.inf, np.inf) if low <= -offset <= high else (np.inf, -np.inf)
    first, second = (low + offset) / direction[0], (high + offset) / direction[0]
    return min(first, second), max(first, second)


def _merged(stretches: list[tuple[float, float]]) -> list[tuple[float, float]]:
    merged: list[tuple[float, float]] = []
    for low, high in stretches:
        if merged and low <= merged[-1][1]:
            merged[-1] = merged[-1][0], max(high, merged[-1][1])
        elif high > low:
            merged.append((low, high))
    return merged
