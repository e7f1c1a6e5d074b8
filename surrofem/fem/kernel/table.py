"""The responses to unit loads, laid out for the kernels."""

from typing import NamedTuple

import numpy as np


class Table(NamedTuple):
    """The arrays that the kernels read, for unit Young's modulus and thickness.

    A stage's rows are its contact columns, the three rigid motions, then the cut loads of each of its states.
    In `readings`, the causes are the contact columns, the cut loads and the rigid motions; what is read is the work
    of each contact column and cut load, then the surface's displacement across the feed.
    """

    readings: np.ndarray  # (blocks of 8 states, columns + cut loads + 1, columns + cut loads + 3, 8)
    fields: np.ndarray  # (rows, 2, nodes in leaf order)
    bounds: np.ndarray  # (rows, parent regions, terms, 8)
    stage_row: np.ndarray  # (states,) the first row of the state's stage
    cut_row: np.ndarray  # (states,) the row of its first cut load
    case: np.ndarray  # (blocks x 8,) each lane's case of cut loads; -1 under the clamps alone
    states: int
    motions: tuple[int, ...]  # their numbers, in a tuple so that kernels are compiled for that many
    gauges: int  # points of the finished surface that each state reads
    leaf_size: int
    cut_loads: int  # unit forces along x and y, and maybe a unit torque
