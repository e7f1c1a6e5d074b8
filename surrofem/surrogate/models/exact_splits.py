"""Least-squares boosting on exact splits, in one compiled loop. On a small table a tree takes microseconds."""

import numpy as np

from surrofem.core.compiling import compiler

TIE = 1 + 1e-9  # gains within this ratio differ by round-off alone
LEAST_GAIN = 1e-16  # of standardised targets
# The right child comes next after the `left`, which is 0 for a leaf.
NODE = np.dtype([("input", np.intp), ("left", np.intp), ("threshold", float), ("value", float), ("gain", float)])
# A node's rows and their residuals' total; the same of those that a sweep has passed; and the input of the last one.
_TALLY = np.dtype([(name, float) for name in ("rows", "total", "count", "summed", "last")])
compiled = compiler()


def boost(
    inputs: np.ndarray, residuals: np.ndarray, turns: np.ndarray, depth: int, leaf_rows: int, rate: float
) -> tuple[np.ndarray, np.ndarray]:
    """The trees' roots, and their `NODE`s.

    `turns` has for each tree the order in which the inputs are tried. Of equal splits, the first wins.
    """
    columns, width = inputs.T.astype(float, order="C"), min(2 ** (depth + 1), 2 * len(inputs))
    roots, nodes = np.empty(len(turns), np.intp), np.zeros(len(turns) * width, NODE)
    work = np.empty(len(inputs), np.intp), np.empty(width, _TALLY)
    count = _grow(columns, columns.argsort(), residuals.copy(), turns, depth, leaf_rows, rate, roots, nodes, *work)
    return roots, nodes[:count]


@compiled
def _grow(
    columns: np.ndarray,
    order: np.ndarray,
    residuals: np.ndarray,
    turns: np.ndarray,
    depth: int,
    leaf_rows: int,
    rate: float,
    roots: np.ndarray,
    nodes: np.ndarray,
    node_of: np.ndarray,
    tallies: np.ndarray,
) -> int:
    """Returns the number of nodes. Those from `start` to `end` are a level, which is split in one sweep per input."""
    end = 0
    for tree in range(len(roots)):
        roots[tree] = start = end
        end += 1
        for row in range(len(residuals)):
            node_of[row] = start
        for level in range(depth + 1):
            for at in range(end - start):
                tallies[at].rows = tallies[at].total = 0
            for row in range(len(residuals)):
                if node_of[row] >= start:
                    tallies[node_of[row] - start].rows += 1
                    tallies[node_of[row] - start].total += residuals[row]
            for at in range(end - start):
                nodes[start + at].value = rate * tallies[at].total / tallies[at].rows
            if level == depth or start == end:
                break
            for turn in range(len(columns)):
                column = turns[tree, turn]
                for at in range(end - start):
                    tallies[at].count = tallies[at].summed = 0
                for rank in range(len(residuals)):
                    row = order[column, rank]
                    if node_of[row] < start:
                        continue
                    node, tally, here = nodes[node_of[row]], tallies[node_of[row] - start], columns[column, row]
                    if leaf_rows <= tally.count <= tally.rows - leaf_rows and here > tally.last:
                        excess = tally.summed * tally.rows - tally.total * tally.count
                        gain = excess * excess / (tally.rows * tally.count * (tally.rows - tally.count))
                        if gain > TIE * node.gain + LEAST_GAIN:
                            node.input, node.threshold, node.gain = column, (tally.last + here) / 2, gain
                    tally.count, tally.summed, tally.last = tally.count + 1, tally.summed + residuals[row], here
            first, start = start, end
            for at in range(first, start):
                if nodes[at].gain > 0:
                    nodes[at].left, end = end, end + 2
            for row in range(len(residuals)):
                node = nodes[node_of[row]]
                if node.left:
                    node_of[row] = node.left + (columns[node.input, row] > node.threshold)
        for row in range(len(residuals)):
            residuals[row] -= nodes[node_of[row]].value
    return end
