"""The window of clamp force between letting go and missing the tolerance."""

import numpy as np

from surrofem.fem.answers.assessment import Window
from surrofem.fem.contact.margins import holds
from surrofem.fem.solution import Layout
from surrofem.fem.solver import Solver
from surrofem.fem.spec.strain import overstrained

_OCTAVES = 6  # searched on either side of the set forces, and of the cutter's force
_ROUNDS, _PARTS = 4, 6
_FAULTS = ("", "misses the tolerance", "lets go", "is overstrained")


def clamp_window(solver: Solver, layout: Layout) -> Window | None:
    """Of the multiples of the set forces that are good, the unbroken range nearest to 1. None if no force is set."""
    spec, present = layout.spec, layout.loading.clamp_force[0]
    if not present.any():
        return None

    def faults(multiples: np.ndarray) -> np.ndarray:
        rows = layout.loading.rows(np.zeros(2 * len(multiples), dtype=int))
        cutter = np.repeat([1, spec.safety_factor], len(multiples))[:, None, None]
        rows = rows._replace(clamp_force=np.outer(np.tile(multiples, 2), present), cut_force=cutter * rows.cut_force)
        responses = solver.solve(rows, peak=False).responses
        missed = responses["surface_error_um"][: len(multiples)] > (spec.tolerance_um or np.inf)
        crushed = overstrained(spec, layout.values, rows)[: len(multiples)]
        return np.where(crushed, 3, np.where(holds(spec, responses).reshape(2, -1).all(axis=0), missed, 2))

    cutting = np.log2(np.abs(layout.loading.cut_force[..., : spec.dimension]).max(initial=0) / present.sum() or 1)
    tried = 2.0 ** np.arange(round(min(cutting, 0)) - _OCTAVES, round(max(cutting, 0)) + _OCTAVES + 1)
    found = faults(tried)
    for _ in range(_ROUNDS):
        if len(edges := np.flatnonzero(np.diff(found))):
            more = np.geomspace(tried[edges], tried[edges + 1], _PARTS + 1)[1:-1].ravel()
            order = np.argsort(tried := np.append(tried, more))
            tried, found = tried[order], np.append(found, faults(more))[order]
    good, bad = np.flatnonzero(found == 0), np.flatnonzero(found)
    if not len(good):
        return Window(spec.safety_factor, None, None, "", _FAULTS[found.min()])
    nearest = good[np.abs(np.log(tried[good])).argmin()]
    below, above = bad[bad < nearest][-1:], bad[bad > nearest][:1]
    return Window(
        spec.safety_factor,
        float(tried[below[0] + 1 if len(below) else 0]),
        float(tried[above[0] - 1 if len(above) else -1]),
        *(_FAULTS[found[end].sum()] for end in (below, above)),
    )
