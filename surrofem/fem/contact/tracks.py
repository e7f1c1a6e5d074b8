"""Tracks: the straight stretches of boundary along which contacts sit, cut into facets."""

from typing import NamedTuple

import numpy as np
import scipy.sparse as sp

from surrofem.core.errors import InputError
from surrofem.fem.mesh.mesh import Mesh
from surrofem.fem.spec.channels import Channels
from surrofem.fem.spec.contacts import ContactEdge


class Tracks(NamedTuple):
    """Contacts on one line share a track. Each node that a pad may press has a column: a unit load along the normal.

    Positions on a track are measured along its tangent. A facet's columns are consecutive.
    """

    first: np.ndarray  # (contacts,) the track's first facet
    stop: np.ndarray  # (contacts,) one past its last
    origin: np.ndarray  # (contacts,) the position where `at` is 0
    sense: np.ndarray  # (contacts,) +1 or -1: how the position grows with `at`
    length: np.ndarray  # (contacts,) of the contact's edge
    normal: np.ndarray  # (contacts, 2) into the part
    low: np.ndarray  # (facets,) where each starts
    high: np.ndarray  # (facets,) and ends
    column: np.ndarray  # (facets,) its first column; -1 if a cut removes the facet
    order: int
    tolerance: float


def lay_tracks(mesh: Mesh, contacts: tuple[ContactEdge, ...], uncut: np.ndarray) -> tuple[Tracks, sp.csc_array]:
    """The tracks, and their columns as nodal loads, (unknowns, columns)."""
    located = [_locate(mesh, contact) for contact in contacts]
    normals = np.array([normal for normal, _ in located])
    tangents = normals @ [[0.0, -1.0], [1.0, 0.0]]
    starts, ends = np.array([contact.edge for contact in contacts]).transpose(1, 0, 2)
    same_line = (normals @ normals.T > 1 - 1e-12) & (
        np.abs(np.einsum("ik,ijk->ij", normals, starts - starts[:, None])) <= 2 * mesh.tolerance
    )
    leaders = same_line.argmax(axis=1)

    first, stop = np.zeros((2, len(contacts)), dtype=np.int64)
    spans: list[np.ndarray] = []
    columns: list[int] = []
    pressed: list[tuple[int, int]] = []  # each column's node and leading contact
    for leader in np.unique(leaders):
        members = np.flatnonzero(leaders == leader)
        facets = np.unique(np.concatenate([located[member][1] for member in members]))
        positions = mesh.nodes[mesh.facets[facets]] @ tangents[leader]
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
        origin=(starts * tangents[leaders]).sum(axis=1),
        sense=np.sign(((ends - starts) * tangents).sum(axis=1)),
        length=np.hypot(*(ends - starts).T),
        normal=normals,
        low=low,
        high=high,
        column=np.array(columns, dtype=np.int64),
        order=mesh.element.order,
        tolerance=mesh.tolerance,
    )
    node, leader = np.array(pressed, dtype=int).reshape(-1, 2).T
    entries = (normals[leader].ravel(), (2 * node[:, None] + [0, 1]).ravel(), 2 * np.arange(len(node) + 1))
    return tracks, sp.csc_array(entries, shape=(mesh.nodes.size, len(node)))


def with_shear(tracks: Tracks, loads: sp.csc_array, channels: Channels) -> tuple[sp.csc_array, np.ndarray]:
    """`loads` and, for each track with friction, its columns turned clockwise; and how far on each channel's are."""
    blocks, shifts = [loads], {}
    for contact in channels.rough:
        columns = tracks.column[tracks.first[contact] : tracks.stop[contact]]
        if tracks.first[contact] not in shifts and (columns := columns[columns >= 0]).size:
            shifts[tracks.first[contact]] = sum(block.shape[1] for block in blocks) - columns[0]
            blocks.append(loads[:, columns[0] : columns[-1] + tracks.order + 1].copy())
            blocks[-1].data = (blocks[-1].data.reshape(-1, 2)[:, ::-1] * [1, -1]).ravel()
    by_channel = [shifts.get(tracks.first[contact], 0) for contact in channels.contact]
    return sp.hstack(blocks, format="csc") if shifts else loads, np.array(by_channel) * channels.direction


def _locate(mesh: Mesh, contact: ContactEdge) -> tuple[np.ndarray, np.ndarray]:
    """A contact's inward normal, and the boundary facets within its reach."""
    start, end = np.array(contact.edge)
    length = np.hypot(*(end - start))
    if length <= mesh.tolerance:
        raise InputError(f"simulator: the edge of {contact.name} has no length; give two different points.")
    facets, spans = mesh.facets_along(contact.edge)
    outer = mesh.facet_cells[facets, 1] < 0
    facets, spans = facets[outer], spans[outer]
    normal = np.array([start[1] - end[1], end[0] - start[0]]) / length
    sides = set(np.sign((mesh.centres[mesh.facet_cells[facets, 0]] - start) @ normal))
    if len(sides) != 1:
        raise InputError(f"simulator: the edge of {contact.name} does not run along one side of the part's outline.")
    if contact.reach is not None:
        low, high = contact.reach
        facets = facets[(spans[:, 1] >= low - mesh.tolerance) & (spans[:, 0] <= high + mesh.tolerance)]
    return normal * sides.pop(), facets
