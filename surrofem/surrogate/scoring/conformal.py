"""Intervals from held-out errors, for models that have none of their own."""

import math

import numpy as np
from scipy.special import stdtrit


def half_width(errors: np.ndarray) -> float:
    """The size that a new error stays within, 95 times in 100, if it is like these. NaN errors are ignored.

    Fewer than 19 errors have no such rank, and are taken to be normal.
    """
    sizes = np.sort(np.abs(errors[~np.isnan(errors)]))
    rank = math.ceil(0.95 * (len(sizes) + 1) - 1e-9)
    if rank <= len(sizes):
        return float(sizes[rank - 1])
    return float(max(sizes[-1], stdtrit(len(sizes), 0.975) * np.sqrt(np.mean(sizes**2))))
