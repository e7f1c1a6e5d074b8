"""A drawing to scale: the part in mm, with arrows and labels whose size is in points."""

from typing import Any

import numpy as np
from matplotlib.patches import FancyArrowPatch, Polygon
from matplotlib.transforms import Bbox

from surrofem.report.style import FONT, INK, WIDTH, label_axes, new_figure

_ROOM = np.array([WIDTH * 72 - 50, 330.0])  # points that the axes may fill
_MARGIN = np.array([110.0, 100.0])  # of which symbols and labels take about this much
_MOST_NUDGES = 12


class ScaleDrawing:
    """`point` is about one point of the figure, in mm. `finish` fits the figure to what was drawn."""

    def __init__(self, nodes: np.ndarray, width: float = WIDTH) -> None:
        self.figure = new_figure(3, width)
        self.axes = self.figure.add_subplot(aspect="equal")
        self.axes.update_datalim([nodes.min(axis=0), nodes.max(axis=0)])
        self.point = float((np.ptp(nodes, axis=0) / (_ROOM - _MARGIN)).max())
        self._labels: list[Bbox] = []

    def polygon(self, corners: Any, colour: str) -> None:
        self.axes.add_patch(Polygon(corners, facecolor=colour, edgecolor="none", zorder=4))

    def line(self, points: np.ndarray, colour: str, width: float) -> None:
        self.axes.plot(*points.T, color=colour, linewidth=width, solid_joinstyle="round", zorder=5)

    def arrow(self, tip: np.ndarray, direction: np.ndarray, length: float, colour: str) -> np.ndarray:
        """An arrow of `length` points that arrives at `tip` along a unit vector. Returns its tail."""
        tail = tip - direction * length * self.point
        style: dict[str, Any] = {"arrowstyle": "-|>", "mutation_scale": 12, "shrinkA": 0, "shrinkB": 0}
        self.axes.add_artist(FancyArrowPatch(tuple(tail), tuple(tip), color=colour, linewidth=1.6, zorder=5, **style))
        self.axes.update_datalim([tail, tip])
        return tail

    def label(self, text: str, anchor: np.ndarray, away: np.ndarray, colour: str = INK) -> None:
        """Write `text` beside `anchor`, towards the unit vector `away`, and further if another label is there."""
        lines = text.split("\n")
        half = np.array([0.31 * max(map(len, lines)), 0.62 * len(lines)]) * FONT * self.point
        centre = anchor + away * (3 * self.point + (half / np.maximum(np.abs(away), 1e-9)).min())
        nudges = 0
        while Bbox([centre - half, centre + half]).count_overlaps(self._labels) and nudges < _MOST_NUDGES:
            centre, nudges = centre + away * FONT * self.point, nudges + 1
        if nudges:
            end = anchor + away * nudges * FONT * self.point
            self.axes.plot(*np.transpose([anchor, end]), color=colour, linewidth=0.5, zorder=3)
        self._labels.append(Bbox([centre - half, centre + half]))
        written = self.axes.text(centre[0], centre[1], text, ha="center", va="center", fontsize=FONT, color=colour)
        written.set(zorder=6, bbox={"boxstyle": "round,pad=0.1", "facecolor": "#ffffffc0", "linewidth": 0})
        self.axes.update_datalim(self._labels[-1].get_points())

    def finish(self, title: str, below: float) -> None:
        """Label the axes, and leave `below` inches for a key."""
        box = self.axes.dataLim.padded(7 * self.point)
        label_axes(self.axes, "x (mm)", "y (mm)")
        if title:
            self.figure.suptitle(title, fontsize=FONT + 0.5, color=INK)
        self.axes.set(xlim=box.intervalx, ylim=box.intervaly)
        wider = self.figure.get_figwidth() / WIDTH
        height = wider * min(_ROOM[0] * box.height / box.width, _ROOM[1] + 30) / 72
        self.figure.set_figheight(height + 0.55 + 0.22 * len(title.splitlines()) + below)
