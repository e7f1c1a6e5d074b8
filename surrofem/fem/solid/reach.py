"""The unit loads of which the pads of every layout within some bounds are sums."""

import numpy as np
import scipy.sparse as sp

from surrofem.fem.contact.problems import OK
from surrofem.fem.model import Model
from surrofem.fem.spec.loading import Loading

_PLACED = 64  # layouts that show which faces each pad can lie on


class Reach:
    """`columns` has a load for each channel that never moves, then one for each unknown under others."""

    def __init__(self, model: Model, sample: Loading, margin: float) -> None:
        """The pads of `sample` span the bounds, and may stray by a further `margin` in mm."""
        skin, channels = model.faces.skin, model.channels
        patches = model.faces.place(sample.at[:_PLACED], sample.width[:_PLACED])
        valid = np.flatnonzero(patches.problem == OK)
        self._fixed = np.array(
            [model.geometry.contacts[contact].fixed and len(valid) > 0 for contact in channels.contact]
        )
        reached = np.zeros(model.mesh.nodes.shape, dtype=bool)
        for contact, direction in np.column_stack([channels.contact, channels.direction])[~self._fixed]:
            axes, at = np.abs(patches.axes[:, contact]), sample.at[:, contact]
            sides = 0.505 + np.abs(model.geometry.contacts[contact].shift)
            half = (sample.width[:, contact].max(axis=0) * sides + margin) @ axes[:, 1:].max(axis=0)
            half += skin.near * axes[:, 0].max(axis=0)
            near = ((skin.box[:, 1] > at.min(axis=0) - half) & (skin.box[:, 0] < at.max(axis=0) + half)).all(axis=1)
            faces = patches.face[axes.any(axis=(1, 2)), contact]
            reached[skin.facets[near & skin.usable & np.isin(skin.face, faces)]] |= axes[:, direction].any(axis=0)
        unknowns, fixed = np.flatnonzero(reached), np.flatnonzero(self._fixed)
        self._column = np.full(reached.size, -1)
        self._column[unknowns] = len(fixed) + np.arange(len(unknowns))
        own = patches.loads(channels)[:, valid[:1].sum() * len(self._fixed) + fixed]
        self.columns = sp.csc_array(sp.hstack([own, sp.eye_array(reached.size, format="csc")[:, unknowns]]))

    def weights(self, loads: sp.csc_array) -> tuple[sp.csc_array, np.ndarray]:
        """Pads, (unknowns, layouts x channels), as sums of the columns; and which layouts are within reach."""
        entries, channels = loads.tocoo(), len(self._fixed)
        moving = ~self._fixed[entries.col % channels]
        row, column = self._column[entries.row[moving]], entries.col[moving]
        layouts = loads.shape[1] // channels
        within = np.bincount(column[row < 0] // channels, minlength=layouts) == 0
        fixed = np.flatnonzero(np.tile(self._fixed, layouts))
        places = np.append(np.maximum(row, 0), np.tile(np.arange(self._fixed.sum()), layouts)), np.append(column, fixed)
        values = np.append(entries.data[moving], np.ones(len(fixed)))
        return sp.csc_array((values, places), shape=(max(self.columns.shape[1], 1), loads.shape[1])), within
