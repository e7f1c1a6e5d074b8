"""The fixed kernels that every field's covariance is a weighted sum of, so that one evaluation serves all fields."""

from collections.abc import Iterator

import numpy as np

from surrofem.surrogate.blocks import slices

SHORT, LONG = 0.5, 1.5  # length scales, for inputs that span [-1, 1]
MOST_PAIRED = 12  # inputs, for each pair to have a kernel
LEAST_POOLED = 9  # inputs, for each to have one kernel for all of its pairs
BLOCK_VALUES = 250_000  # of the kernels of a block of points, so that they stay in the cache


def kernel_count(inputs: int) -> int:
    return 5 + 2 * inputs + inputs * (inputs >= LEAST_POOLED) + inputs * (inputs - 1) // 2 * (inputs <= MOST_PAIRED)


def kernels(left: np.ndarray, right: np.ndarray) -> np.ndarray:
    """Each kernel between inputs that broadcast to (inputs, ...), as (kernels, ...).

    In order: a constant, a linear trend, three kernels of all inputs at once, a rough and a smooth one for each
    input, and products of two smooth ones.
    """
    distance, inputs = np.abs(left - right), len(left)
    values = np.empty((kernel_count(inputs), *distance.shape[1:]))
    _, rough, smooth, pairs = split(values, inputs)
    square = np.einsum("i...,i...->...", distance, distance) / inputs
    values[0], values[1] = 1, np.einsum("i...,i...->...", left, right) / inputs
    np.exp(square * (-1 / LONG**2), out=values[2])
    _matern(np.sqrt(square), LONG, values[3])
    _matern(np.sqrt(square), SHORT, values[4])
    _matern(distance, LONG, smooth)
    distance *= -(3**0.5) / SHORT
    np.exp(distance, out=rough)
    rough *= np.subtract(1, distance, out=distance)
    if inputs >= LEAST_POOLED:
        np.multiply(smooth, (smooth.sum(axis=0) - smooth) / (inputs - 1), out=pairs[:inputs])
        pairs = pairs[inputs:]
    if inputs <= MOST_PAIRED:
        for one in range(1, inputs):
            np.multiply(smooth[:one], smooth[one], out=pairs[one * (one - 1) // 2 :][:one])
    return values


def split(values: np.ndarray, inputs: int) -> tuple[np.ndarray, ...]:
    """The kernels of all inputs at once, the rough ones, the smooth ones and those of pairs."""
    return values[:5], values[5 : 5 + inputs], values[5 + inputs : 5 + 2 * inputs], values[5 + 2 * inputs :]


def between(inputs: np.ndarray, centres: np.ndarray) -> np.ndarray:
    """The kernels between two sets of rows, (kernels, inputs' rows, centres' rows)."""
    return kernels(np.ascontiguousarray(inputs.T)[:, :, None], np.ascontiguousarray(centres.T)[:, None, :])


def blocks(rows: int, centres: np.ndarray) -> Iterator[slice]:
    """Slices of `rows` points, whose kernels with `centres` take a bounded amount of memory."""
    step = max(16, BLOCK_VALUES // (len(centres) * kernel_count(centres.shape[1])))
    return slices(max(rows, 1), step)


def _matern(distance: np.ndarray, length: float, out: np.ndarray) -> None:
    """Matern 5/2."""
    scaled = distance * (-(5**0.5) / length)
    np.multiply(scaled, 1 / 3, out=out)
    out -= 1
    out *= scaled
    out += 1
    out *= np.exp(scaled, out=scaled)
