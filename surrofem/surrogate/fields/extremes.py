"""Which entries of a field can be its extreme. Values are (rows, entries, components), and live."""

from collections.abc import Iterator

import numpy as np

MARGIN = 0.2  # of a row's range, within which an entry comes near its extreme
RUNNERS_UP = 16


def standing(kind: str, values: np.ndarray) -> np.ndarray:
    """(rows, entries), largest where the reduction finds its value."""
    if kind == "max_norm":
        square = np.square(values[..., 0])
        for component in range(1, values.shape[-1]):
            square += np.square(values[..., component])
        return np.sqrt(square, out=square)
    if kind == "min":
        return -values.min(axis=-1)
    return (np.abs(values) if kind == "max_abs" else values).max(axis=-1)


def extreme(kind: str, values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The reduction of each row, and the entry that gives it."""
    scores = standing(kind, values)
    where = scores.argmax(axis=1)
    return scores[np.arange(len(scores)), where] * (-1 if kind == "min" else 1), where


def candidate_entries(kind: str, rows: Iterator[np.ndarray]) -> tuple[np.ndarray, np.ndarray]:
    """The entries that come near the extreme in some row, and the few that come nearest. `rows` yields blocks."""
    near, nearest = False, []
    for values in rows:
        scores = standing(kind, values)
        top = scores.max(axis=1, keepdims=True)
        close = scores >= top - MARGIN * (top - scores.min(axis=1, keepdims=True))
        near, some = near | close.any(axis=0), np.flatnonzero(close.any(axis=0))
        count = min(RUNNERS_UP, len(some))
        nearest.append(some[np.argpartition(scores[:, some], -count, axis=1)[:, -count:]].ravel())
    return np.flatnonzero(near), np.unique(np.concatenate(nearest))
