"""Regression trees on binned inputs. scikit-learn grows such trees too, but has no public way to read them."""

import numpy as np

from surrofem.core.compiling import compiler

BINS = 255
compiled = compiler()


def bin_edges(values: np.ndarray) -> np.ndarray:
    """Where one input may be split: between its values if they are few, and else at quantiles. Padded to `BINS`."""
    distinct = np.unique(values).astype(float)
    if len(distinct) <= BINS:
        edges = (distinct[:-1] + distinct[1:]) / 2
    else:
        edges = np.unique(np.quantile(values.astype(float), np.arange(1, BINS) / BINS, method="midpoint"))
    return np.pad(edges, (0, BINS - len(edges)), constant_values=np.inf)


@compiled
def grow(bins: np.ndarray, targets: np.ndarray, depth: int, leaf_rows: int) -> tuple[np.ndarray, ...]:
    """A least-squares tree on `bins`, (rows, inputs).

    For each node: its input, the last bin that goes left, its left child and the split's gain. The right child comes
    next after the left, and a leaf has 0 for a child. Last, the leaf of each row.
    """
    most = min(2 ** (depth + 1), 2 * len(bins))
    column, last, left = np.zeros(most, np.intp), np.zeros(most, np.intp), np.zeros(most, np.intp)
    gain, leaf_of, count = np.zeros(most), np.zeros(len(bins), np.intp), 1
    everything = np.arange(len(bins))
    waiting = [(0, 0, everything, _histogram(bins, targets, everything))]
    while waiting:
        node, level, rows, histogram = waiting.pop()
        column[node], last[node], gain[node] = _best_split(histogram, leaf_rows)
        if gain[node] == 0:
            continue
        left[node], count = count, count + 2
        sides, sizes = np.empty((2, len(rows)), np.intp), np.zeros(2, np.intp)
        for row in rows:
            side = int(bins[row, column[node]] > last[node])
            sides[side, sizes[side]], leaf_of[row] = row, left[node] + side
            sizes[side] += 1
        if level + 1 < depth:
            small = int(sizes[1] < sizes[0])  # only the smaller side is summed; the other has what is left
            fewer, more = sides[small, : sizes[small]], sides[1 - small, : sizes[1 - small]]
            summed = _histogram(bins, targets, fewer)
            histogram -= summed
            waiting.append((left[node] + 1 - small, level + 1, more, histogram))
            waiting.append((left[node] + small, level + 1, fewer, summed))
    return column[:count].copy(), last[:count].copy(), left[:count].copy(), gain[:count].copy(), leaf_of


@compiled
def _histogram(bins: np.ndarray, targets: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """(inputs, bins, 2): the number of `rows` in each bin, and the sum of their targets."""
    histogram = np.zeros((bins.shape[1], BINS, 2))
    for row in rows:
        target = targets[row]
        for column in range(bins.shape[1]):
            at = bins[row, column]
            histogram[column, at, 0] += 1
            histogram[column, at, 1] += target
    return histogram


@compiled
def _best_split(histogram: np.ndarray, leaf_rows: int) -> tuple[int, int, float]:
    """The input, the last bin on the left, and the fall in squared error, which is 0 if no split helps."""
    rows, total = histogram[0, :, 0].sum(), histogram[0, :, 1].sum()
    best = 0, 0, 0.0
    for column in range(len(histogram)):
        count = summed = 0.0
        for last in range(BINS):
            count, summed = count + histogram[column, last, 0], summed + histogram[column, last, 1]
            if histogram[column, last, 0] and leaf_rows <= count <= rows - leaf_rows:
                gain = (summed * rows - total * count) ** 2 / (rows * count * (rows - count))
                if gain > best[2]:
                    best = column, last, gain
    return best
