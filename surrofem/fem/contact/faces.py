"""Pads on a solid: finding the face under each, and spreading its unit force over the nodes there."""

from typing import NamedTuple

import numpy as np
import scipy.sparse as sp
from scipy.sparse.csgraph import connected_components

from surrofem.fem.contact.clearance import in_zone
from surrofem.fem.contact.patches import RIM, Skin, spread
from surrofem.fem.contact.problems import BARRED, CONTACTS, KINDS, OK, OVERLAP
from surrofem.fem.mesh.mesh import Mesh
from surrofem.fem.spec.channels import Channels
from surrofem.fem.spec.geometry import Geometry

_CREASE = np.cos(np.radians(15))  # facets that meet at a sharper angle belong to different faces


class Patches(NamedTuple):
    """The pads of some layouts. A pad's weights also give the mean displacement under it."""

    weights: sp.csc_array  # (nodes, layouts x contacts)
    centre: np.ndarray  # (layouts, contacts, 3), mm, on the face
    axes: np.ndarray  # (layouts, contacts, 3, 3): the inward normal, then the face's two axes
    face: np.ndarray  # (layouts, contacts)
    problem: np.ndarray  # (layouts,) see `problems`

    def loads(self, channels: Channels) -> sp.csc_array:
        """Each channel's unit force as nodal loads, (unknowns, layouts x channels)."""
        layouts, contacts = self.face.shape
        weights = self.weights[:, (contacts * np.arange(layouts)[:, None] + channels.contact).ravel()]
        along = (
            self.axes[:, channels.contact, channels.direction].reshape(-1, 3).repeat(np.diff(weights.indptr), axis=0)
        )
        if channels.jaw:
            along = along * np.tile(np.array(channels.jaw) <= 0, layouts).repeat(np.diff(weights.indptr))[:, None]
        entries = (
            (weights.data[:, None] * along).ravel(),
            (3 * weights.indices[:, None] + [0, 1, 2]).ravel(),
            3 * weights.indptr,
        )
        loads = sp.csc_array(entries, shape=(3 * weights.shape[0], weights.shape[1]))
        loads.eliminate_zeros()
        return loads


class Faces:
    """The boundary of the uncut part, as smooth faces."""

    def __init__(self, mesh: Mesh, geometry: Geometry, uncut: np.ndarray) -> None:
        self._mesh, self._zones = mesh, geometry.zones
        self.round = np.array([contact.round for contact in geometry.contacts])
        self._element = np.unique([contact.element for contact in geometry.contacts], return_inverse=True)[1]
        self._guides = np.array([[*one.shift, *np.ravel(one.frame or np.zeros(9))] for one in geometry.contacts])
        self._guides[np.abs(self._guides) < 1e-12] = 0
        self.skin = skin_of(mesh, mesh.facets[mesh.boundary], uncut[mesh.facet_cells[mesh.boundary, 0]])

    def place(self, at: np.ndarray, size: np.ndarray) -> Patches:
        """Pads at `at`, (layouts, contacts, 3), with sides or diameters `size`, (layouts, contacts, 2), in mm."""
        shape, is_round = at.shape[:2], np.tile(self.round, len(at))
        guides, sides = np.tile(self._guides, (len(at), 1)), size.reshape(-1, 2)
        guides[:, :2] *= sides
        weights, centre, axes, face, kinds = spread(self.skin, at.reshape(-1, 3), sides, is_round, guides)
        kinds, problem = kinds.reshape(shape), np.zeros(len(at), dtype=np.int64)
        for contact in reversed(range(shape[1])):
            problem = np.where(kinds[:, contact] == OK, problem, kinds[:, contact] + KINDS * contact)
        patches = Patches(weights, centre.reshape(*shape, 3), axes.reshape(*shape, 3, 3), face.reshape(shape), problem)
        self._mark_overlaps(patches, size)
        self._mark_zones(patches, size)
        return patches

    def rims(self, patches: Patches, size: np.ndarray) -> np.ndarray:
        """Points round each pad, (layouts, contacts, points, 3)."""
        outline = np.where(self.round[:, None, None], RIM, RIM / np.abs(RIM).max(axis=1, keepdims=True))
        return patches.centre[:, :, None] + (outline * size[:, :, None] / 2) @ patches.axes[:, :, 1:]

    def _mark_overlaps(self, patches: Patches, size: np.ndarray) -> None:
        """A pad is a rectangle widened by a radius, one of which is zero."""
        half, radius = size / 2 * ~self.round[:, None], size[:, :, 0] / 2 * self.round
        one, other = np.nonzero(np.triu(self._element != self._element[:, None]))
        axes, slack = patches.axes[:, one], 4 * self._mesh.tolerance
        apart = np.abs(axes @ (patches.centre[:, other] - patches.centre[:, one])[..., None])[..., 0]
        gaps = apart[..., 1:] - half[:, one] - half[:, other]
        gap = np.where((gaps < 0).all(axis=2), gaps.max(axis=2), np.linalg.norm(np.maximum(gaps, 0), axis=2))
        alike = (patches.face[:, one] == patches.face[:, other]) & (
            (axes[:, :, 0] * patches.axes[:, other, 0]).sum(axis=2) > 0.5
        )
        meet = alike & (gap < radius[:, one] + radius[:, other] - slack) & (apart[..., 0] < size[:, one].max(axis=2))
        for layout in np.flatnonzero(meet.any(axis=1) & (patches.problem == OK)):
            pair = meet[layout].argmax()
            patches.problem[layout] = OVERLAP + KINDS * (other[pair] + CONTACTS * one[pair])

    def _mark_zones(self, patches: Patches, size: np.ndarray) -> None:
        if not self._zones:
            return
        centre, slack = patches.centre[:, :, None], 4 * self._mesh.tolerance
        rims = self.rims(patches, np.maximum(size - 2 * slack, 0))
        points = np.concatenate([centre, rims, (centre + rims) / 2], axis=2)
        for number, zone in enumerate(self._zones, len(self.round)):
            inside = in_zone(zone, points, self._mesh.nodes[:, 2].max() + slack)
            barred = inside.any(axis=1) & (patches.problem == OK)
            patches.problem[barred] = BARRED + KINDS * (inside[barred].argmax(axis=1) + CONTACTS * number)


def skin_of(mesh: Mesh, facets: np.ndarray, usable: np.ndarray) -> Skin:
    """Of some facets, (facets, nodes), whose nodes run anticlockwise seen from outside."""
    element, points = mesh.element.facet, mesh.nodes[facets]
    tangents = (
        element.slopes(np.vstack([element.places.mean(axis=0), element.places[element.corners :]])) @ points[:, None]
    )
    normals = np.cross(tangents[:, :, 1], tangents[:, :, 0])  # inward; at the centre, then at each mid-side node
    normals /= np.linalg.norm(normals, axis=2, keepdims=True)
    order = np.argsort(middles := facets[:, element.corners :].ravel(), kind="stable")
    shared = np.flatnonzero(np.diff(middles[order]) == 0)
    one, other, at_middles = order[shared], order[shared + 1], normals[:, 1:].reshape(-1, 3)
    smooth = (at_middles[one] * at_middles[other]).sum(axis=1) > _CREASE
    joined = (one[smooth] // element.corners, other[smooth] // element.corners)
    face = connected_components(
        sp.coo_array((np.ones(smooth.sum()), joined), shape=(len(facets),) * 2), directed=False
    )[1]
    warp = np.abs((points - points[:, :1]) @ normals[:, 0, :, None]).max(axis=(1, 2))
    flat = warp <= 2 * mesh.tolerance
    low, high = points.min(axis=1) - warp[:, None], points.max(axis=1) + warp[:, None]
    return Skin(
        nodes=len(mesh.nodes),
        facets=np.ascontiguousarray(facets, dtype=np.int64),
        polynomials=np.ascontiguousarray(element.coefficients @ points),
        outlines=np.ascontiguousarray(points[:, np.arange(element.nodes).reshape(2, -1).T.ravel()]),
        box=np.stack([low, high], axis=1),
        normal=np.ascontiguousarray(normals[:, 0]),
        face=face.astype(np.int64),
        flat=flat,
        usable=usable,
        powers=element.powers,
        coefficients=element.coefficients,
        tolerance=mesh.tolerance,
        near=1e-3 * mesh.extent,
    )
