"""Tracks: the straight stretches of boundary along which contacts sit, cut into facets."""

from typing import NamedTuple

import numpy as np
import scipy.sparse as sp

from surrofem.core.errors import InputError
from surrofem.fem.mesh.mesh import Mesh
from surrofem.fem.spec.channels import Channels
from surrofem.fem.spec.contacts import ContactEdge

LEAD = np.pi / 4  # radians by which an arc's track runs on past each end of a whole turn


class Tracks(NamedTuple):
    """Contacts on one line share a track. Each node that a pad may press has a column: a unit load along the normal.

    Positions on a track are measured along its tangent. A facet's columns are consecutive.
    """

    first: np.ndarray  # (contacts,) the track's first facet
    stop: np.ndarray  # (contacts,) one past its last
    origin: np.ndarray  # (contacts,) the position where `at` is 0
    sense: np.ndarray  # (contacts,) +1 or -1: how the position grows with `at`
    length: np.ndarray  # (contacts,) of the contact's edge
    normal: np.ndarray  # (contacts, 2) into the part; on an arc, at the angle 0
    low: np.ndarray  # (facets,) where each starts
    high: np.ndarray  # (facets,) and ends
    column: np.ndarray  # (facets,) its first column; -1 if a cut removes the facet
    order: int
    tolerance: float
    element: np.ndarray  # (contacts,) the same for the pads of one fixture element


def lay_tracks(
    mesh: Mesh, contacts: tuple[ContactEdge, ...], uncut: np.ndarray
) -> tuple[Tracks, sp.csc_array, np.ndarray]:
    """The tracks; the straight ones' columns as nodal loads, (unknowns, columns); and the nodes of those on arcs."""
    located = [_locate_arc(mesh, contact) if contact.circle else _locate(mesh, contact) for contact in contacts]
    circles = np.array([contact.circle or (0, 0, 0) for contact in contacts], dtype=float)
    radii = circles[:, 2]
    normals = np.array([normal for normal, _ in located])
    tangents = normals @ [[0.0, -1.0], [1.0, 0.0]]
    starts, ends = np.array([contact.edge or ((0, 0), (0, 0)) for contact in contacts]).transpose(1, 0, 2)
    same_line = (normals @ normals.T > 1 - 1e-12) & (
        np.abs(np.einsum("ik,ijk->ij", normals, starts - starts[:, None])) <= 2 * mesh.tolerance
    )
    same_line &= (circles == circles[:, None]).all(axis=2)
    leaders = same_line.argmax(axis=1)

    first, stop = np.zeros((2, len(contacts)), dtype=np.int64)
    spans: list[np.ndarray] = []
    columns: list[int] = []
    straight: list[tuple[int, int]] = []  # each column's node and leading contact
    curved: list[tuple[int, int]] = []
    for leader in np.unique(leaders):
        members = np.flatnonzero(leaders == leader)
        facets = np.unique(np.concatenate([located[member][1] for member in members]))
        positions = mesh.nodes[mesh.facets[facets]] @ tangents[leader]
        pressed = curved if radii[leader] else straight
        if radii[leader]:
            facets, positions = _unrolled(mesh, facets, circles[leader])
        first[members], stop[members] = len(columns), len(columns) + len(facets)
        for index in np.argsort(positions.min(axis=1)):
            spans.append(np.sort(positions[index])[[0, -1]])
            if not uncut[mesh.facet_cells[facets[index], 0]]:
                columns.append(-1)
                continue
            nodes = [(node, leader) for node in mesh.facets[facets[index]][np.argsort(positions[index])]]
            pressed += nodes[1:] if pressed[-1:] == nodes[:1] else nodes
            columns.append(len(pressed) - len(nodes))

    low, high = np.reshape(spans, (-1, 2)).T.copy()
    tracks = Tracks(
        first=first,
        stop=stop,
        origin=(starts * tangents[leaders]).sum(axis=1) - LEAD * radii,
        sense=np.sign(((ends - starts) * tangents).sum(axis=1) + radii),
        length=np.hypot(*(ends - starts).T) + 2 * (np.pi + LEAD) * radii,
        normal=normals,
        low=low,
        high=high,
        column=np.array(columns, dtype=np.int64),
        order=mesh.element.order,
        tolerance=mesh.tolerance,
        element=np.unique([one.element or one.name for one in contacts], return_inverse=True)[1],
    )
    node, leader = np.array(straight, dtype=int).reshape(-1, 2).T
    entries = (normals[leader].ravel(), (2 * node[:, None] + [0, 1]).ravel(), 2 * np.arange(len(node) + 1))
    return tracks, sp.csc_array(entries, shape=(mesh.nodes.size, len(node))), np.array([one for one, _ in curved], int)


def with_shear(
    tracks: Tracks, loads: sp.csc_array, channels: Channels, rough: list[int]
) -> tuple[sp.csc_array, np.ndarray]:
    """`loads`, then the columns of the `rough` contacts' tracks turned clockwise; and each channel's offset."""
    blocks, shifts = [loads], {}
    for contact in rough:
        columns = tracks.column[tracks.first[contact] : tracks.stop[contact]]
        if tracks.first[contact] not in shifts and (columns := columns[columns >= 0]).size:
            shifts[tracks.first[contact]] = sum(block.shape[1] for block in blocks) - columns[0]
            blocks.append(loads[:, columns[0] : columns[-1] + tracks.order + 1].copy())
            blocks[-1].data = (blocks[-1].data.reshape(-1, 2)[:, ::-1] * [1, -1]).ravel()
    by_channel = [shifts.get(tracks.first[contact], 0) for contact in channels.contact]
    return sp.hstack(blocks, format="csc") if shifts else loads, np.array(by_channel) * channels.direction


def _unrolled(mesh: Mesh, facets: np.ndarray, circle: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The facets along an arc's track, some of them twice, and their nodes' positions."""
    points = (mesh.nodes[mesh.facets[facets]] - circle[:2]) @ [1, 1j]
    angles = np.angle(points[:, :1]) + np.angle(points / points[:, :1])
    angles = np.vstack([angles + 2 * np.pi * turn for turn in (-1, 0, 1, 2)])
    kept = (angles.max(axis=1) > -LEAD) & (angles.min(axis=1) < 2 * np.pi + LEAD)
    return np.tile(facets, 4)[kept], circle[2] * angles[kept]


def _locate_arc(mesh: Mesh, contact: ContactEdge) -> tuple[np.ndarray, np.ndarray]:
    """The inward normal at the angle 0, and the boundary facets on a contact's circle."""
    x, y, radius = np.array(contact.circle)
    points = (mesh.nodes[mesh.facets[mesh.boundary]] - [x, y]) @ [1, 1j]
    on_circle = (np.abs(np.abs(points) - radius) <= mesh.tolerance + 1e-3 * radius).all(axis=1)
    facets, middles = mesh.boundary[on_circle], points[on_circle][:, [0, -1]].mean(axis=1)
    cells = (mesh.centres[mesh.facet_cells[facets, 0]] - [x, y]) @ [1, 1j]
    if len(sides := set(np.sign((cells / middles).real - 1))) != 1:
        raise InputError(
            f"simulator: the part has no arc of diameter {2 * radius:g} round ({x:g}, {y:g}), "
            f"where {contact.element} is to sit."
        )
    return np.array([sides.pop(), 0.0]), facets


def _locate(mesh: Mesh, contact: ContactEdge) -> tuple[np.ndarray, np.ndarray]:
    """A contact's inward normal, and the boundary facets within its reach."""
    start, end = np.array(contact.edge)
    length = np.hypot(*(end - start))
    if length <= mesh.tolerance:
        raise InputError(f"simulator: the edge of {contact.element} has no length; give two different points.")
    facets, spans = mesh.facets_along([start, end])
    outer = mesh.facet_cells[facets, 1] < 0
    facets, spans = facets[outer], spans[outer]
    normal = np.array([start[1] - end[1], end[0] - start[0]]) / length
    sides = set(np.sign((mesh.centres[mesh.facet_cells[facets, 0]] - start) @ normal))
    if len(sides) != 1:
        raise InputError(f"simulator: the edge of {contact.element} does not run along one side of the part's outline.")
    if contact.reach is not None:
        low, high = contact.reach
        facets = facets[(spans[:, 1] >= low - mesh.tolerance) & (spans[:, 0] <= high + mesh.tolerance)]
    return normal * sides.pop(), facets
