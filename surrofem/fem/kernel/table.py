"""The responses to unit loads, for unit Young's modulus and thickness, laid out for the kernels."""

from typing import NamedTuple

import numpy as np


class Table(NamedTuple):
    """The causes are the contact columns, the cut loads and the rigid motions. What is read is the work of each contact
    column and cut load, then the gauges: displacements of the finished surface across the feed.
    """

    readings: np.ndarray  # (blocks of 8 states, columns + cut loads + gauges, columns + cut loads + motions, 8)
    case: np.ndarray  # (blocks x 8,) each lane's case of cut loads; -1 under the clamps alone
    states: int
    motions: tuple[int, ...]  # their numbers, in a tuple so that kernels are compiled for that many
    gauges: int
    cut_loads: int  # unit forces along each axis, and maybe a unit torque


class Fields(NamedTuple):
    """A plane part's displacements. A stage's rows are its contact columns, the rigid motions, then its states' cut
    loads. The region comes first, so that what the search reads for one pad lies together in memory.
    """

    values: np.ndarray  # (leaves, rows, 2, nodes of a leaf)
    bounds: np.ndarray  # (parent regions, rows, terms, 8)
    stage_row: np.ndarray  # (states,) the first row of the state's stage
    cut_row: np.ndarray  # (states,) the row of its first cut load
