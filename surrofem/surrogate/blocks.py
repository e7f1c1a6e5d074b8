"""Row-wise work in bounded memory."""

from collections.abc import Callable, Iterator

import numpy as np
import pandas as pd

BLOCK_ROWS = 4096  # sent to a predictor at once
BLOCK_VALUES = 2**17  # a block's temporaries stay in the processor's cache


def slices(count: int, size: int) -> Iterator[slice]:
    """`count` rows, `size` at a time."""
    return (slice(start, start + size) for start in range(0, count, size))


def in_blocks(function: Callable[[np.ndarray], np.ndarray], points: np.ndarray, rows: int) -> np.ndarray:
    """`function` of `points`, called on `rows` at a time."""
    rows = max(rows, 1)
    if len(points) <= rows:
        return function(points)
    return np.concatenate([function(points[some]) for some in slices(len(points), rows)])


def row_numbers(points: np.ndarray) -> np.ndarray:
    """A number from 0 for each row, in order of appearance, shared by equal rows."""
    rows = np.ascontiguousarray(points + 0.0)  # which also makes the two zeros one
    return pd.factorize(rows.view(f"V{rows.itemsize * rows.shape[1]}").ravel().astype(object))[0]


def each_once(function: Callable[[np.ndarray], np.ndarray], points: np.ndarray) -> np.ndarray:
    """`function` of `points`, called on the distinct rows alone."""
    numbers = row_numbers(points)
    rows = np.empty(numbers.max(initial=-1) + 1, np.intp)
    rows[numbers] = np.arange(len(points))
    return function(points[rows])[numbers]
