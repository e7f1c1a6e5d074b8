"""Runs' fields made comparable entry for entry: on one mesh, and on one axis.

Beside its field `U`, a run may have `U@axis`, the values along the field's first axis, and `U@mesh`, the `marks` of
its mesh. The mesh itself reaches the store as `U@mesh:nodes` and so on, and is kept there once.
"""

import hashlib
from collections.abc import Mapping, Sequence

import numpy as np

AXIS, MESH = "@axis", "@mesh"
NODES = "_nodes"  # ends the name of the field that holds the nodes of a mesh, where these move with the factors


def marks(mesh: Mapping[str, np.ndarray]) -> tuple[float, float]:
    """Digests, which a float holds exactly, of the numbering and connectivity, and of these with the coordinates."""
    digest = hashlib.sha256()
    for key in sorted(mesh.keys() - {"nodes"}):
        digest.update(f"{key}{mesh[key].shape}".encode() + mesh[key].astype("<i8").tobytes())
    numbering = digest.hexdigest()
    digest.update(np.asarray(mesh.get("nodes", ()), "<f8").tobytes())
    return float(int(numbering[:13], 16)), float(int(digest.hexdigest()[:13], 16))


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
