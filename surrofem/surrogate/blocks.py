"""Row-wise work in bounded memory."""

from collections.abc import Callable, Iterator

import numpy as np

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
