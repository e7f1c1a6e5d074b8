"""The mechanistic force model of peripheral milling with straight teeth (Altintas, Manufacturing Automation, ch. 2).

A tooth at the angle t from the finished surface cuts a chip of thickness feed_per_tooth x sin t. Per unit of axial
depth it drags the part along its own path with kt x chip + kte, and pushes it from the axis with kr x chip + kre.
It lifts the part with ka x chip + kae.
"""

from typing import NamedTuple

import numpy as np

_NUDGE = 1e-9  # radians, to be on one side of a tooth's entry or exit


class Mill(NamedTuple):
    """Numbers are (layouts, 1) in mm, N and MPa; directions are unit vectors, (layouts, 1, 2)."""

    diameter: np.ndarray
    teeth: np.ndarray
    feed_per_tooth: np.ndarray
    axial_depth: np.ndarray
    radial_depth: np.ndarray
    kt: np.ndarray
    kr: np.ndarray
    kte: np.ndarray
    kre: np.ndarray
    ka: np.ndarray
    kae: np.ndarray
    forward: np.ndarray  # along the feed
    outward: np.ndarray  # from the finished surface towards the cutter's axis
    up: bool  # teeth enter at the finished surface; otherwise they leave there

    @property
    def engagement(self) -> np.ndarray:
        """The angle over which a tooth cuts."""
        return np.arccos(np.clip(1 - 2 * self.radial_depth / self.diameter, -1, 1))


def cutter_loads(mill: Mill, angles: np.ndarray) -> np.ndarray:
    """Fx, Fy and Fz on the part in N, and their torque about the middle of the front in N mm: (layouts, angles, 4).

    `angles` are those of any one tooth, in radians. The flat front stands at the mean position of the engaged arc.
    """
    pitch, engagement, radius = 2 * np.pi / mill.teeth, mill.engagement, mill.diameter / 2
    loads = np.zeros((*np.broadcast_shapes(np.shape(angles), pitch.shape), 4))
    for tooth in range(int(np.nan_to_num(engagement / pitch).clip(0, 500).max(initial=0)) + 1):
        angle = angles % pitch + tooth * pitch
        sin, cos, depth = np.sin(angle), np.cos(angle), mill.axial_depth * (angle <= engagement)
        drag = depth * (mill.kt * mill.feed_per_tooth * sin + mill.kte) * (1 if mill.up else -1)
        push = depth * (mill.kr * mill.feed_per_tooth * sin + mill.kre)
        force = _vector(mill, drag * cos + push * sin, drag * sin - push * cos)
        arm = _vector(mill, radius * sin - mill.radial_depth / engagement, radius * (1 - cos) - mill.radial_depth / 2)
        loads[..., :2] += force
        loads[..., 2] += depth * (mill.ka * mill.feed_per_tooth * sin + mill.kae)
        loads[..., 3] += arm[..., 0] * force[..., 1] - arm[..., 1] * force[..., 0]
    return loads


def sampled_angles(mill: Mill, count: int) -> np.ndarray:
    """Angles that span a tooth period, (layouts, count), with both sides of every jump in the force among them.

    A period has an arc in which one more tooth cuts, then an arc without it. One angle serves an arc without teeth.
    """
    pitch = 2 * np.pi / mill.teeth
    always = np.ceil(mill.engagement / pitch - 4 * _NUDGE) - 1  # teeth that cut throughout
    jump = mill.engagement - always * pitch
    after = np.where(always == 0, 1, np.clip(np.round(count * (1 - jump / pitch)), 2, count - 2))
    after = np.where(jump > pitch - 4 * _NUDGE, 0, after)
    before, place = count - after, np.arange(count)
    first = _NUDGE + (np.minimum(jump, pitch) - 2 * _NUDGE) * place / (before - 1)
    second = jump + _NUDGE + (pitch - jump - 2 * _NUDGE) * (place - before) / np.maximum(after - 1, 1)
    return np.where(place < before, first, second)


def _vector(mill: Mill, forward: np.ndarray, outward: np.ndarray) -> np.ndarray:
    return forward[..., None] * mill.forward + outward[..., None] * mill.outward
