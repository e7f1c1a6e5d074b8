"""Spreading each contact's unit force over the nodes under its pad."""

from typing import NamedTuple

import numpy as np
import scipy.sparse as sp

from surrofem.fem.contact.problems import CONTACTS, KINDS, OFF_EDGE, OK, ON_CUT, OVERLAP
from surrofem.fem.contact.tracks import Tracks
from surrofem.fem.lanes import compiled


class Pads(NamedTuple):
    """Each pad as weights on consecutive columns. The weights also give the mean displacement under the pad."""

    first: np.ndarray  # (layouts, contacts) the first column
    span: np.ndarray  # (layouts, contacts) how many columns
    weight: np.ndarray  # (layouts, contacts, most columns under any pad)
    problem: np.ndarray  # (layouts,) see `problems`

    def as_matrix(self, columns: int) -> sp.csc_array:
        """The weights, (columns, layouts x contacts); empty for the layouts that have a problem."""
        count = np.where(self.problem[:, None] == OK, self.span, 0)
        used = np.arange(self.weight.shape[2]) < count[:, :, None]
        rows = (self.first[:, :, None] + np.arange(self.weight.shape[2]))[used]
        return sp.csc_array((self.weight[used], rows, np.append(0, count.cumsum())), shape=(columns, count.size))

    def as_own_columns(self, layouts: np.ndarray) -> "Pads":
        """The pads of some layouts, for a table whose columns are those of `as_matrix`."""
        first = np.arange(self.first.size).reshape(self.first.shape)[layouts]
        return Pads(first, np.ones_like(first), np.ones((*first.shape, 1)), self.problem[layouts])


def place_pads(tracks: Tracks, at: np.ndarray, width: np.ndarray) -> Pads:
    """Pads centred on `at`, (layouts, contacts) in mm. A width of 0 is a point."""
    shortest = np.min(tracks.high - tracks.low, initial=np.inf)
    facets = int(min(width.max(initial=0) / shortest + 2, (tracks.stop - tracks.first).max()))
    first, count = np.zeros((2, *at.shape), dtype=np.int64)
    pads = Pads(first, count, np.zeros((*at.shape, facets * tracks.order + 1)), np.zeros(len(at), dtype=np.int64))
    _place(tracks, at, width, pads)
    return pads


@compiled
def _place(tracks: Tracks, at: np.ndarray, width: np.ndarray, pads: Pads) -> None:
    first, stop, origin, sense, length, _, low, high, column, order, tolerance, element = tracks
    pad_first, pad_count, weight, problem = pads
    for layout in range(at.shape[0]):
        for contact in range(at.shape[1]):
            half = width[layout, contact] / 2
            centre = origin[contact] + sense[contact] * at[layout, contact]
            point = half <= 2 * tolerance
            # A pad needs the facets that it overlaps; a point takes any uncut facet that it touches.
            begin, end = (centre - tolerance, centre) if point else (centre - half + tolerance, centre + half)
            facet, remaining = first[contact], stop[contact] - first[contact]
            while remaining > 1:  # a search without branches, since layouts are unpredictable
                step = remaining // 2
                facet += step * (high[facet + step - 1] < begin)
                remaining -= step
            if point and facet + 1 < stop[contact] and column[facet] < 0 and low[facet + 1] <= centre + tolerance:
                facet += 1

            inside = half - tolerance <= at[layout, contact] <= length[contact] - half + tolerance
            kind = OK if inside and remaining and high[facet] >= begin else OFF_EDGE
            reached, slot, total = (centre if point else centre - half), 0, 0.0
            while kind == OK:
                if facet == stop[contact] or low[facet] > reached + tolerance:
                    kind = OFF_EDGE
                elif column[facet] < 0:
                    kind = ON_CUT
                else:
                    # The means of t and t^2 over the covered stretch of the facet, where t runs from 0 to 1.
                    size = high[facet] - low[facet]
                    t0 = (reached - low[facet]) / size
                    reached = min(end, high[facet])
                    t1 = (reached - low[facet]) / size
                    t, tt = (t0 + t1) / 2, (t0 * t0 + t0 * t1 + t1 * t1) / 3
                    share = 1.0 if point else (t1 - t0) * size
                    if order == 1:
                        weight[layout, contact, slot] += share * (1 - t)
                        weight[layout, contact, slot + 1] += share * t
                    else:
                        weight[layout, contact, slot] += share * (1 - 3 * t + 2 * tt)
                        weight[layout, contact, slot + 1] += share * 4 * (t - tt)
                        weight[layout, contact, slot + 2] += share * (2 * tt - t)
                    pad_first[layout, contact] = column[facet] - slot
                    facet, slot, total = facet + 1, slot + order, total + share
                    if reached >= end - tolerance:
                        pad_count[layout, contact] = slot + 1
                        for node in range(slot + 1):
                            weight[layout, contact, node] /= total
                        break

            for other in range(contact):
                if kind == OK and first[other] == first[contact] and element[other] != element[contact]:
                    apart = abs(origin[other] + sense[other] * at[layout, other] - centre)
                    if apart < half + width[layout, other] / 2 - tolerance:
                        kind = OVERLAP + KINDS * CONTACTS * other
            if kind != OK:
                problem[layout] = kind + KINDS * contact
                break
