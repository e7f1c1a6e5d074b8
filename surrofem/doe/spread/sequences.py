"""Endless sequences of points in the unit cube, and filters that keep some of their points."""

import itertools
import warnings
from collections.abc import Callable, Iterator

import numpy as np

from surrofem.core.errors import InputError
from surrofem.doe.feasible import no_room
from surrofem.doe.spread.cube import Cube

Draw = Callable[[int], np.ndarray]
"""Gives the next (runs, factors) points of the unit cube."""

MAX_REJECTED = 20_000  # points tried for each one that is allowed
MAX_GAP_RUNS = 1024  # added runs that are each put in a gap; later ones follow the sequence
CANDIDATES = 32  # for each gap


def sobol(factors: int, rng: np.random.Generator) -> Draw:
    """A scrambled Sobol sequence: best balanced when the number of runs is a power of two."""
    from scipy.stats import qmc

    engine = qmc.Sobol(factors, rng=rng)

    def draw(runs: int) -> np.ndarray:
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "The balance properties of Sobol", UserWarning)
            return engine.random(runs)

    return draw


def random(factors: int, rng: np.random.Generator) -> Draw:
    """Independent uniform points."""
    return lambda runs: rng.random((runs, factors))


def buffered(blocks: Iterator[np.ndarray]) -> Draw:
    """Draws of any size from an endless supply of blocks."""
    left: list[np.ndarray] = []

    def draw(runs: int) -> np.ndarray:
        count = sum(map(len, left))
        while count < runs:
            left.append(next(blocks))
            count += len(left[-1])
        points = left[0] if len(left) == 1 else np.concatenate(left)
        left[:] = [points[runs:]]
        return points[:runs]

    return draw


def allowed_points(cube: Cube, draw: Draw) -> Iterator[np.ndarray]:
    """The points of a sequence that meet the constraints, in blocks."""
    size, found = max(256, 2**16 // len(cube.space)), 0
    for tried in itertools.count(size, size):
        points = draw(size)
        good = points[cube.shortfall(points) == 0]
        found += len(good)
        if tried > MAX_REJECTED * (found + 20):
            raise no_room(cube.constraints, cube.space.from_unit(points))
        yield good


def fresh_points(cube: Cube, draw: Draw) -> Iterator[np.ndarray]:
    """The points of a sequence that repeat no run already made, in blocks."""
    idle = 0
    while idle < 20 * len(cube.made) + 4096:
        points = draw(1024)
        new = points[~cube.repeats(points)]
        idle = 0 if len(new) else idle + len(points)
        yield new
    raise InputError("design: the runs already made cover every allowed setting; add levels or use finer steps.")


def gap_points(cube: Cube, draw: Draw, taken: np.ndarray) -> Iterator[np.ndarray]:
    """Of every few points of a sequence, the one farthest from all runs so far (Mitchell's best candidate)."""
    for _ in range(min(MAX_GAP_RUNS, 20_000_000 // (taken.size + MAX_GAP_RUNS * len(cube.space)))):
        for _ in range(16):
            candidates = draw(CANDIDATES)
            room = cube.apart(candidates, taken).min(axis=1, initial=np.inf)
            if room.max() > 0:
                break
        taken = np.vstack([taken, candidates[room.argmax()]])
        yield taken[-1:]
    while True:
        yield draw(1024)
