"""Particle swarm optimisation (Kennedy and Eberhart 1995, doi:10.1109/ICNN.1995.488968).

Both pulls are 2, as there. The inertia weight is that of Shi and Eberhart (1998, doi:10.1109/ICEC.1998.699146).
Our choices: it is 0.4, since with these pulls a swarm contracts only between 1/3 and 1/2; particles start at rest,
cross at most a tenth of a range in a step, and lose the part of their velocity that a bound stops.
"""

import numpy as np

from surrofem.optimize.merit import ranking
from surrofem.optimize.method import Population, Setup

PULL = 2.0
INERTIA = 0.4
TOP_SPEED = 0.2


class ParticleSwarm(Population):
    def __init__(self, setup: Setup) -> None:
        super().__init__(setup)
        self._before = self.positions

    def move(self) -> np.ndarray:
        here, best = self.positions, self.kept[ranking(self.kept_merit)[0]]
        own, social = PULL * self.rng.random((2, *here.shape))
        velocity = INERTIA * (here - self._before) + own * (self.kept - here) + social * (best - here)
        self._before = here
        return here + np.minimum(np.maximum(velocity, -TOP_SPEED), TOP_SPEED)
