"""Pads on the arcs of a plane part. An arc is unrolled into a track, with a load along x and y at each node."""

import numpy as np
import scipy.sparse as sp

from surrofem.fem.contact.pads import Pads
from surrofem.fem.contact.problems import BARRED, CONTACTS, KINDS, OK
from surrofem.fem.contact.tracks import LEAD, Tracks
from surrofem.fem.mesh.mesh import Mesh
from surrofem.fem.mesh.segments import distances, encloses
from surrofem.fem.spec.geometry import Geometry


class Arcs:
    """`nodes` are those of the arcs' tracks. Their `loads` follow `columns` others."""

    def __init__(self, mesh: Mesh, geometry: Geometry, tracks: Tracks, nodes: np.ndarray, columns: int) -> None:
        self._geometry, self._places, self._columns = geometry, mesh.nodes[nodes], columns
        self._circles = {index: np.array(one.circle) for index, one in enumerate(geometry.contacts) if one.circle}
        self._sense, self._slack = tracks.normal[:, 0], 4 * mesh.tolerance
        self.loads = sp.eye_array(mesh.nodes.size, format="csc")[:, (2 * nodes[:, None] + [0, 1]).ravel()]

    def on_tracks(self, at: np.ndarray) -> np.ndarray:
        """From distances round each circle to those along its track."""
        at = at.copy()
        for contact, (_, _, radius) in self._circles.items():
            at[:, contact] = at[:, contact] % (2 * np.pi * radius) + LEAD * radius
        return at

    def seat(self, contact: int, at: float) -> tuple[np.ndarray, np.ndarray]:
        """A pad's middle, and its inward normal."""
        circle = self._circles[contact]
        radial = np.array([np.cos(at / circle[2]), np.sin(at / circle[2])])
        return circle[:2] + circle[2] * radial, self._sense[contact] * radial

    def aim(self, pads: Pads) -> Pads:
        """Turn each channel's weights on an arc's nodes into weights on their loads.

        A normal force passes through the circle's centre exactly, so that a smooth disc is free to turn on any mesh.
        """
        channels, most = self._geometry.channels, pads.weight.shape[2]
        first, span, weight = pads.first, pads.span, np.pad(pads.weight, ((0, 0), (0, 0), (0, most)))
        for channel, contact in enumerate(channels.contact):
            if contact in self._circles:
                own = pads.weight[:, channel]
                under = np.take(self._places, first[:, channel, None] + np.arange(most), axis=0, mode="clip")
                radial = (own[:, :, None] * (under - self._circles[contact][:2])).sum(axis=1).view(complex)
                along = self._sense[contact] * np.exp(1j * np.angle(radial)) * (-1j) ** channels.direction[channel]
                weight[:, channel] = (own * along).view(float)
                first[:, channel], span[:, channel] = self._columns + 2 * first[:, channel], 2 * span[:, channel]
        return Pads(first, span, weight, pads.problem)

    def mark(self, at: np.ndarray, width: np.ndarray, problem: np.ndarray) -> None:
        """Give a problem to each layout that has none yet, and a pad in a zone."""
        for number, zone in enumerate(self._geometry.zones, at.shape[1]):
            corners = np.array(zone.outline)
            for contact, (x, y, radius) in self._circles.items():
                round_it = at[:, contact, None] + width[:, contact, None] * np.linspace(-0.499, 0.499, 9)
                points = np.stack([x + radius * np.cos(round_it / radius), y + radius * np.sin(round_it / radius)], 2)
                apart = distances(points[..., None, :], corners, np.roll(corners, -1, axis=0)).min(axis=-1)
                inside = ((apart < zone.margin - self._slack) | encloses(corners, points)).any(axis=1)
                problem[inside & (problem == OK)] = BARRED + KINDS * (contact + CONTACTS * number)
