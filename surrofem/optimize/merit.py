"""Which of two points is better.

A merit is a pair (violation, cost) on an array's last axis, compared in that order. Violation is zero for a
feasible point, and infinite for one that has no usable result. Cost is infinite unless the point is feasible, so
that a search does not chase the unphysical values of points that miss equally.
"""

import numpy as np

VIOLATION, COST = 0, 1


def ranking(merit: np.ndarray) -> np.ndarray:
    """Indices from best to worst, for merits shaped (..., points, 2)."""
    return np.lexsort((merit[..., COST], merit[..., VIOLATION]))


def beats(one: np.ndarray, other: np.ndarray) -> np.ndarray:
    """Where `one` is strictly better than `other`."""
    tied = one[..., VIOLATION] == other[..., VIOLATION]
    return np.where(tied, one[..., COST] < other[..., COST], one[..., VIOLATION] < other[..., VIOLATION])
