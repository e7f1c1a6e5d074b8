"""The butterfly optimisation algorithm (Arora and Singh 2019, doi:10.1007/s00500-018-3102-4).

Fragrance is c I^a, with a rising from 0.1 to 0.3. The paper ties the intensity I to the objective; we take its size
over the population's mean size, so that units do not matter, and 1 where a point is infeasible. Also our choices: a
butterfly does not move to a worse place, and c grows from 0.01 by 0.025 / (c generations) each generation, without
which it would hardly move. The moves pull towards the middle of the ranges, so optima far from it are found badly.
"""

import math

import numpy as np

from surrofem.optimize.merit import COST, ranking
from surrofem.optimize.method import Population

SWITCH = 0.8
FIRST_MODALITY = 0.01


class Butterflies(Population):
    def move(self) -> np.ndarray:
        here, best = self.kept, self.kept[ranking(self.kept_merit)[0]]
        draws = self.rng.random((4, self.size))
        choice, share = draws[:2, :, None]
        one, other = here.take((self.size * draws[2:]).astype(np.intp), 0)
        step = np.where(choice < SWITCH, share**2 * best - here, share**2 * one - other)
        return here + step * self._fragrance()[:, None]

    def _fragrance(self) -> np.ndarray:
        sizes, progress = np.abs(self.kept_merit[:, COST]), self.progress()
        known, intensity = np.isfinite(sizes), np.ones(self.size)
        if total := sizes[known].sum():
            intensity[known] = sizes[known] / total * np.count_nonzero(known)
        return math.sqrt(FIRST_MODALITY**2 + 0.05 * progress) * intensity ** (0.1 + 0.2 * progress)
