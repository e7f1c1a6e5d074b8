"""A geometry made ready to solve: meshed, stepped through its cuts, with tracks for its contacts."""

from functools import cached_property

import numpy as np

from surrofem.fem.contact.clearance import Barriers
from surrofem.fem.contact.pads import Pads, place_pads
from surrofem.fem.contact.problems import describe
from surrofem.fem.contact.tracks import lay_tracks, with_shear
from surrofem.fem.elastic.elasticity import Elasticity
from surrofem.fem.machining.states import plan_machining
from surrofem.fem.mesh.build import build_mesh
from surrofem.fem.spec.geometry import Geometry
from surrofem.fem.spec.loading import Loading


class Model:
    """Building one checks the geometry, and is cheap: nothing is assembled or factorised yet."""

    def __init__(self, geometry: Geometry) -> None:
        self.geometry = geometry
        self.mesh = build_mesh(geometry)
        self.machining = plan_machining(self.mesh, geometry.cuts)
        self.states = self.machining.states
        self.tracks, self.track_loads = lay_tracks(self.mesh, geometry.contacts, self.machining.uncut)
        self.channels = geometry.channels
        self.track_loads, self._shifts = with_shear(self.tracks, self.track_loads, self.channels)
        self._barriers = Barriers(geometry, self.mesh.tolerance)

    def pads(self, loading: Loading) -> Pads:
        """The pad of each channel, as weights on the columns of `track_loads`."""
        pads = place_pads(self.tracks, loading.at, loading.width)
        self._barriers.mark(loading.at, loading.width, pads.problem)
        if len(self.channels.contact) == loading.at.shape[1]:
            return pads
        first, span, weight = (np.take(array, self.channels.contact, axis=1) for array in pads[:3])
        return Pads(first + self._shifts, span, weight, pads.problem)

    def describe(self, problem: int) -> str:
        """Why a layout is invalid, in words."""
        return describe(
            int(problem), [one.name for one in self.geometry.contacts] + [one.name for one in self.geometry.zones]
        )

    @cached_property
    def elasticity(self) -> Elasticity:
        return Elasticity(self.mesh, self.geometry.poisson_ratio)
