"""Small dense matrices, eight at a time."""

import numpy as np

from surrofem.fem.lanes import callee, fill, largest, load, maximum, root, store


@callee
def invert(matrix: np.ndarray, start: int, stop: int, floor: np.ndarray) -> int:
    """Invert the definite block of rows and columns from `start` to `stop` in place. No pivot is less than `floor`.

    Returns the first row whose pivot had to be raised to that, or -1.
    """
    singular = -1
    for pivot in range(start, stop):
        value = load(matrix, (pivot, pivot))
        if singular < 0 and largest(load(floor, (0,)) - value) >= 0:
            singular = pivot
        inverse = 1.0 / maximum(value, load(floor, (0,)))
        store(matrix, (pivot, pivot), fill(1.0))
        for column in range(start, stop):
            store(matrix, (pivot, column), load(matrix, (pivot, column)) * inverse)
        for row in range(start, stop):
            if row != pivot:
                multiple = load(matrix, (row, pivot))
                store(matrix, (row, pivot), fill(0.0))
                for column in range(start, stop):
                    store(matrix, (row, column), load(matrix, (row, column)) - multiple * load(matrix, (pivot, column)))
    return singular


@callee
def least_eigenvalue(
    matrix: np.ndarray, motions: tuple, floor: np.ndarray, work: np.ndarray, found: np.ndarray
) -> None:
    """Of a matrix that is not negative, with a row for each of `motions`, by Laguerre's steps from below."""
    size, value = len(motions), fill(0.0)
    for _ in range(3):
        for row in range(size):
            for column in range(size):
                store(work, (row, column), load(matrix, (row, column)) - value * (1.0 if row == column else 0.0))
        invert(work, 0, size, floor)
        trace = squares = fill(0.0)
        for row in range(size):
            trace += load(work, (row, row))
            for column in range(size):
                squares += load(work, (row, column)) * load(work, (row, column))
        value += (size - 1e-6) / (trace + root(maximum((size - 1.0) * (size * squares - trace * trace), 0.0)))
    store(found, (0,), maximum(value - 8.0 * load(floor, (0,)), 0.0))
