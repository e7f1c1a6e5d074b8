"""Where a tool touches the surface of some cells, which need not follow its path."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.spatial.distance import cdist

from surrofem.fem.mesh.mesh import Mesh
from surrofem.fem.mesh.swept import Level, within

GAUGES = 5  # up a wall, or on a floor
_WIDTH = 0.25  # of the diameter: that of the strip of wall that takes the force
_PLAY = 0.02  # of the diameter: a tool that comes this near to a face touches it
_STRIP, _HEIGHTS = (np.arange(4) - 1.5) / 4, (np.arange(24) + 0.5) / 24
_DISC = np.outer(np.sqrt((np.arange(4) + 0.5) / 4), np.exp(2j * np.pi * np.arange(12) / 12)).ravel()


class Spots(NamedTuple):
    """Places on a surface."""

    facets: np.ndarray  # (places, nodes of a facet)
    weights: np.ndarray  # the shape functions there
    points: np.ndarray  # (places, axes), mm
    gaps: np.ndarray  # mm from the tool to the surface; negative where the tool is within the cells

    def only(self, chosen: np.ndarray | slice) -> "Spots":
        return Spots(*(array[chosen] for array in self))

    def on(self, nodes: np.ndarray) -> np.ndarray:
        """The weights of some sorted nodes, (places, nodes)."""
        weights = np.zeros((len(self.facets), len(nodes)))
        np.put_along_axis(weights, np.searchsorted(nodes, self.facets), self.weights, axis=1)
        return weights


class Touch(NamedTuple):
    loaded: Spots  # each takes an equal share of the force
    gauges: Spots
    inward: np.ndarray  # the unit vector from the tool into the surface


class Surface:
    """The boundary of the `live` cells. Where cells have gone, it may miss the tool by about half of one.

    That holds unless a facet lies on a wall or floor of the `levels` that the tool clears.
    """

    def __init__(self, mesh: Mesh, live: np.ndarray, diameter: float, levels: Sequence[Level] = ()) -> None:
        self._element, self._diameter = mesh.element.facet, diameter
        alive = live[mesh.facet_cells] & (mesh.facet_cells >= 0)
        exposed = np.flatnonzero(alive.sum(axis=1) == 1)
        self._facets, cells = mesh.facets[exposed], mesh.facet_cells[exposed]
        self._points = mesh.nodes[self._facets]
        self._low, self._high = self._points.min(axis=1), self._points.max(axis=1)
        self._places = self._element.gauss(4)[0]
        self._samples = self._element.values(self._places) @ self._points
        tangents = self._element.slopes(self._element.places.mean(axis=0)[None]) @ self._points
        normals = np.cross(tangents[:, 0], tangents[:, 1]) if mesh.dimension == 3 else tangents[:, 0, ::-1] * [1, -1]
        self._outward = normals / np.linalg.norm(normals, axis=1, keepdims=True) * np.where(alive[exposed, :1], 1, -1)
        # The centre of a cell that has gone was within the tool, which bounds how far its facets are from it.
        gone = np.where(alive[exposed, 0], cells[:, 1], cells[:, 0])
        rough = gone >= 0
        rough[rough] = np.abs(within(levels, self._points[rough])).max(axis=1) > _PLAY * diameter / 2
        arms = (mesh.centres[gone, None] - self._points) * rough[:, None, None]
        self._rough = np.linalg.norm(arms, axis=2).max(axis=1) * (1 + mesh.element.simplex)
        self._behind = (arms @ self._outward[:, :, None]).max(axis=(1, 2))

    def wall(self, tip: np.ndarray, forward: np.ndarray, inward: np.ndarray) -> Touch | None:
        """The strip of wall on the `inward` side of the tool, from its tip upward."""
        flank = tip + inward * self._diameter / 2
        strip = flank + np.outer(_STRIP * _WIDTH * self._diameter, forward)
        line = flank[None]
        if len(tip) == 3:
            line = _raised(line, np.linspace(tip[2], max(self._high[:, 2].max(), tip[2]), 13))
        gauges = self._nearest(line, inward, upright=True)
        if len(tip) == 3 and len(gauges.points):
            low, high = max(gauges.points[:, 2].min(), tip[2]), gauges.points[:, 2].max()
            if high - low < 1e-3 * self._diameter:
                return None
            gauges = self._nearest(_raised(flank[None], np.linspace(high, low, GAUGES)), inward)
            strip = _raised(strip, low + (high - low) * _HEIGHTS)
        loaded = self._nearest(strip, inward) if len(gauges.points) else gauges
        return Touch(loaded, gauges, inward) if len(loaded.points) else None

    def floor(self, tip: np.ndarray, forward: np.ndarray) -> Touch | None:
        """What lies under the tool's end."""
        disc = _DISC * complex(*forward[:2]) * self._diameter / 2
        down = np.array([0, 0, -1.0])
        loaded = self._nearest(tip + np.column_stack([disc.real, disc.imag, 0 * disc.real]), down)
        loaded = loaded.only(np.hypot(*(loaded.points - tip)[:, :2].T) <= (0.5 + _PLAY) * self._diameter)
        if not len(loaded.points):
            return None
        arms = loaded.points - loaded.points.mean(axis=0)
        ways = np.array([forward, np.cross(forward, down)])
        rim = [*(arms @ ways.T + 1e-6 * arms @ ways[::-1].T).argmax(axis=0), *(arms @ ways.T).argmin(axis=0)]
        centre = self._nearest(loaded.points.mean(axis=0)[None], down)
        return Touch(loaded, Spots(*map(np.concatenate, zip(centre, loaded.only(np.array(rim)), strict=True))), down)

    def thickness(self, touch: Touch) -> float:
        """About that of the material behind a touch."""
        offsets = self._samples[self._outward @ touch.inward > 0.5] - touch.loaded.points.mean(axis=0)
        depths, distances = offsets @ touch.inward, np.linalg.norm(offsets, axis=2)
        behind = depths > 0.3 * distances
        return float(depths[behind][distances[behind].argmin()]) if behind.any() else np.inf

    def _nearest(self, targets: np.ndarray, inward: np.ndarray, upright: bool = False) -> Spots:
        """The nearest place that faces the tool, for each of the targets that touches. `upright` ignores heights."""
        element, square = self._element, self._outward @ inward < -0.9999
        play = _PLAY * self._diameter + np.where(square, self._behind, self._rough)
        reach = np.maximum(play, self._diameter / 2)
        near = (self._low - reach[:, None] <= targets.max(axis=0)) & (
            self._high + reach[:, None] >= targets.min(axis=0)
        )
        facing = np.flatnonzero(near.all(axis=1) & (self._outward @ inward < -0.01))
        if not len(facing):
            return Spots(self._facets[:0], self._facets[:0], targets[:0], targets[:0, 0])
        apart = cdist(targets, self._samples[facing].reshape(-1, len(inward))).reshape(len(targets), len(facing), -1)
        tried = np.argsort(apart.min(axis=2), axis=1, kind="stable")[:, :4]
        rows, facets = np.arange(len(targets)).repeat(tried.shape[1]), facing[tried.ravel()]
        places, nodes = self._places[apart[rows, tried.ravel()].argmin(axis=1)], self._points[facets]
        for _ in range(3):  # Gauss and Newton
            tangents = element.slopes(places) @ nodes
            misses = targets[rows, None] - element.values(places)[:, None] @ nodes
            metric = tangents @ tangents.mT
            places = self._within(places + np.linalg.solve(metric, tangents @ misses.mT)[:, :, 0], metric)
        weights = element.values(places)
        points = (weights[:, None] @ nodes)[:, 0]
        misses = points - targets[rows]
        best = np.linalg.norm(misses, axis=1).reshape(tried.shape).argmin(axis=1)
        best += tried.shape[1] * np.arange(len(targets))
        facets, misses = facets[best], misses[best]
        gaps = (misses @ inward).round(6)  # so that round-off cannot part the points of one face at the limit of play
        aside = misses - np.outer(gaps, inward)
        # A stepped or curved surface is nearest along its own normal.
        lean = np.linalg.norm(aside[:, :2] if upright else aside, axis=1) - np.abs(gaps) / 2 * ~square[facets]
        flush = (np.abs(gaps) < _PLAY * self._diameter) & square[facets]
        touching = (gaps <= play[facets]) & (gaps >= -reach[facets])
        touching &= lean <= _PLAY * self._diameter + self._rough[facets] / 2 * ~flush
        return Spots(self._facets[facets], weights[best], points[best], gaps).only(touching)

    def _within(self, places: np.ndarray, metric: np.ndarray) -> np.ndarray:
        """The nearest places of the reference facet, by each one's own lengths."""
        if self._element.dimension == 1:
            return places.clip(0, 1)
        starts = self._element.places[: self._element.corners]
        edges, offsets = np.roll(starts, -1, axis=0) - starts, places[:, None] - starts
        shares = ((offsets @ metric * edges).sum(axis=2) / (edges @ metric * edges).sum(axis=2)).clip(0, 1)
        moves = shares[:, :, None] * edges - offsets
        nearest = moves[np.arange(len(places)), (moves @ metric * moves).sum(axis=2).argmin(axis=1)]
        outside = (edges[:, 0] * offsets[:, :, 1] < edges[:, 1] * offsets[:, :, 0]).any(axis=1)
        return places + nearest * outside[:, None]


def _raised(points: np.ndarray, heights: np.ndarray) -> np.ndarray:
    """Each point at each height."""
    return np.column_stack([np.tile(points[:, :2], (len(heights), 1)), heights.repeat(len(points))])
