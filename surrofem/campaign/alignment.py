"""Runs' fields made comparable entry for entry: on one mesh, and on one axis.

Beside its field `U`, a run may have `U@axis`, the values along the field's first axis, and `U@mesh`, the `marks` of
its mesh. The mesh itself reaches the store as `U@mesh:nodes` and so on, and is kept there once. Mode shapes, whose
signs are arbitrary, have `U@modes`: each step's mode number, or 0 for a step that is no mode.
"""

import hashlib
from collections.abc import Iterable, Iterator, Mapping, Sequence

import numpy as np

AXIS, MESH, MODES = BESIDE = "@axis", "@mesh", "@modes"
NODES = "_nodes"  # ends the name of the field that holds the nodes of a mesh, where these move with the factors
SAME_PLACE = 1e-6  # of a mesh's size
ALIKE, MOST_SHAPES = 0.9, 16  # the cosine between two shapes that are alike; the unlike shapes kept of each mode


def marks(mesh: Mapping[str, np.ndarray]) -> tuple[float, float]:
    """Digests, which a float holds exactly, of the numbering and connectivity, and of these with the coordinates."""
    digest = hashlib.sha256()
    for key in sorted(mesh.keys() - {"nodes"}):
        digest.update(f"{key}{mesh[key].shape}".encode() + mesh[key].astype("<i8").tobytes())
    numbering = digest.hexdigest()
    digest.update(np.asarray(mesh.get("nodes", ()), "<f8").tobytes())
    return float(int(numbering[:13], 16)), float(int(digest.hexdigest()[:13], 16))


def has_elements(mesh: Mapping[str, np.ndarray]) -> bool:
    """Whether its numbering shows a change in the order of its nodes, which that of bare points does not."""
    return bool(mesh.keys() - {"nodes", "numbers", "cells_vertex"})


def matching_rows(own: np.ndarray, nodes: np.ndarray) -> np.ndarray | None:
    """The row of `own` that lies at each of `nodes`; None unless they are the same places, each taken once."""
    slack = SAME_PLACE * np.ptp(nodes, axis=0).max()
    if own.shape != nodes.shape or np.abs(np.sort(own, axis=0) - np.sort(nodes, axis=0)).max() > slack:
        return None
    from scipy.spatial import KDTree

    distances, rows = KDTree(own).query(nodes, p=np.inf)
    return rows if distances.max() <= slack and len(np.unique(rows)) == len(rows) else None


def signed_alike(runs: Iterable[np.ndarray], modes: np.ndarray) -> Iterator[np.ndarray]:
    """Each run, with every mode given the sign of the most similar shape that it had in the runs before."""
    known: dict[int, list[np.ndarray]] = {int(step): [] for step in np.flatnonzero(modes)}
    for run in runs:
        steps = run.reshape(len(modes), -1).copy()
        for step, shapes in known.items():
            shape = steps[step] / (np.linalg.norm(steps[step]) or 1)
            cosine = max((float(one @ shape) for one in shapes), key=abs, default=0.0)
            sign = -1 if cosine < 0 else 1
            steps[step] *= sign
            if abs(cosine) < ALIKE and len(shapes) < MOST_SHAPES:
                shapes.append(sign * shape)
        yield steps.reshape(run.shape)


def runs_one_way(axis: np.ndarray) -> bool:
    return axis.ndim == 1 and len(axis) > 0 and bool((np.diff(axis) > 0).all() or (np.diff(axis) < 0).all())


def common_axis(axes: Sequence[np.ndarray]) -> np.ndarray:
    """Increasing values within the range of every run: all their steps, if these are few.

    Otherwise those that most runs share, such as the ends of load steps, and more where the runs have more.
    """
    low, high = max(axis.min() for axis in axes), min(axis.max() for axis in axes)
    pooled = np.concatenate(axes)
    pooled = pooled[(low <= pooled) & (pooled <= high)]
    steps, counts = np.unique(pooled, return_counts=True)
    if len(steps) <= (most := 2 * max(map(len, axes))):
        return steps
    return np.union1d(steps[2 * counts > len(axes)], np.quantile(pooled, np.linspace(0, 1, most), method="nearest"))


def on_axis(values: np.ndarray, own: np.ndarray, axis: np.ndarray) -> np.ndarray:
    """A run's values, linear between its `own` steps and NaN beyond them."""
    order = np.argsort(own)
    own, slack = own[order], 1e-6 * np.ptp(own)  # solvers print about seven digits
    place = np.interp(axis, own, np.arange(len(own)))
    below = place.astype(int)
    share = (place - below).reshape(-1, *[1] * (values.ndim - 1))
    result = (1 - share) * values[order[below]] + share * values[order[np.minimum(below + 1, len(own) - 1)]]
    result[(axis < own[0] - slack) | (axis > own[-1] + slack)] = np.nan
    return result
