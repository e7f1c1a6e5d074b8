"""A geometry made ready to solve: meshed, stepped through its cuts, with tracks or faces for its contacts."""

from functools import cached_property

import numpy as np
import scipy.sparse as sp

from surrofem.fem.contact.arcs import Arcs
from surrofem.fem.contact.clearance import Barriers
from surrofem.fem.contact.faces import Faces
from surrofem.fem.contact.pads import Pads, place_pads
from surrofem.fem.contact.problems import describe
from surrofem.fem.contact.tracks import lay_tracks, with_shear
from surrofem.fem.elastic.elasticity import Elasticity
from surrofem.fem.machining.residual import ResidualStress
from surrofem.fem.machining.states import plan_machining
from surrofem.fem.mesh.build import build_mesh
from surrofem.fem.spec.geometry import Geometry
from surrofem.fem.spec.loading import Loading


class Model:
    """Building one checks the geometry, and is cheap: nothing is assembled or factorised yet."""

    def __init__(self, geometry: Geometry) -> None:
        self.geometry, self.channels = geometry, geometry.channels
        self.mesh = build_mesh(geometry)
        self.machining = plan_machining(self.mesh, geometry.cuts)
        self.states = self.machining.states
        if self.mesh.dimension == 3:
            self.faces = Faces(self.mesh, geometry, self.machining.uncut)
        else:
            self.tracks, loads, curved = lay_tracks(self.mesh, geometry.contacts, self.machining.uncut)
            rough = [contact for contact in self.channels.rough if geometry.contacts[contact].edge]
            self.track_loads, self._shifts = with_shear(self.tracks, loads, self.channels, rough)
            self.arcs = None
            if any(contact.circle for contact in geometry.contacts):
                self.arcs = Arcs(self.mesh, geometry, self.tracks, curved, self.track_loads.shape[1])
                self.track_loads = sp.hstack([self.track_loads, self.arcs.loads], format="csc")
            self._barriers = Barriers(geometry, self.mesh.tolerance)

    def pads(self, loading: Loading) -> Pads:
        """In the plane, the pad of each channel, as weights on the columns of `track_loads`."""
        pads = place_pads(self.tracks, self.arcs.on_tracks(loading.at) if self.arcs else loading.at, loading.width)
        self._barriers.mark(loading.at, loading.width, pads.problem)
        if len(self.channels.contact) > loading.at.shape[1]:
            first, span, weight = (np.take(array, self.channels.contact, axis=1) for array in pads[:3])
            pads = Pads(first + self._shifts, span, weight, pads.problem)
        if self.channels.jaw:
            pads.weight[:, np.array(self.channels.jaw) > 0] = 0
        if self.arcs:
            self.arcs.mark(loading.at, loading.width, pads.problem)
        return self.arcs.aim(pads) if self.arcs else pads

    def axes(self, loading: Loading) -> np.ndarray:
        """Each contact's inward normal and its directions of shear, in the first layout: (contacts, axes, axes)."""
        if self.mesh.dimension == 3:
            return self.faces.place(loading.at[:1], loading.width[:1]).axes[0]
        normals = self.tracks.normal.copy()
        for index, contact in enumerate(self.geometry.contacts):
            if self.arcs and contact.circle:
                normals[index] = self.arcs.seat(index, loading.at[0, index])[1]
        return np.stack([normals, normals[:, ::-1] * [1, -1]], axis=1)

    def pad_loads(self, loading: Loading) -> tuple[sp.csc_array, np.ndarray]:
        """Each channel's unit force as nodal loads, (unknowns, layouts x channels); and each layout's problem."""
        if self.mesh.dimension == 3:
            patches = self.faces.place(loading.at, loading.width)
            return patches.loads(self.channels), patches.problem
        pads = self.pads(loading)
        return self.track_loads @ pads.as_matrix(self.track_loads.shape[1]), pads.problem

    def describe(self, problem: int) -> str:
        """Why a layout is invalid, in words."""
        names = [one.element for one in self.geometry.contacts] + [zone.name for zone in self.geometry.zones]
        return describe(int(problem), names, "face" if self.mesh.dimension == 3 else "edge")

    @cached_property
    def elasticity(self) -> Elasticity:
        return Elasticity(self.mesh, self.geometry.poisson_ratio)

    @cached_property
    def residual_stress(self) -> ResidualStress:
        return ResidualStress(self.mesh, self.machining)
