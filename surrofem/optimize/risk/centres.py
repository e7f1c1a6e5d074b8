"""Where importance samples should lie.

With many inputs, a single failure is mostly chance in those that do not matter, and samples about it miss the likeliest
failures by orders of magnitude. So failures are also averaged, and followed down the margins' slopes.
"""

from collections.abc import Callable

import numpy as np
from scipy.spatial.distance import cdist

from surrofem.optimize.risk.sampling import Samples, effective, resample

CENTRES = 48
FEW_INPUTS = 5  # up to which the failures themselves serve
SHIFTS, STEPS = 8, 2
NUDGE = 0.25  # standard deviations, for a slope
FURTHEST = 12.0


def centres_of(
    rng: np.random.Generator, samples: Samples, failing: np.ndarray, designs: np.ndarray | None = None
) -> np.ndarray | None:
    """Failures by their probability, of which half move by mean shift to the middle of their side, and `designs`."""
    mass, size = samples.weights * failing, samples.points.shape[1]
    if not mass.sum() > 0:
        return None
    if size <= FEW_INPUTS:
        return samples.points[resample(rng, mass, CENTRES)]
    points, mass = samples.points[mass > 0], _tempered(mass[mass > 0], min(5 * size, failing.sum() / 2))
    centres = points[resample(rng, mass, CENTRES)]
    for _ in range(SHIFTS):
        near = mass * (centres[::2] @ points.T >= 0)
        centres[::2] = near @ points / near.sum(axis=1, keepdims=True)
    if designs is None or not len(designs):
        return centres
    return np.vstack([centres, np.resize(designs, (CENTRES, size))])


def _tempered(mass: np.ndarray, least: float) -> np.ndarray:
    """The highest power of `mass`, up to 1, that is still worth `least` equal samples."""
    for power in 0.8 ** np.arange(25):
        if effective(flatter := (mass / mass.max()) ** power) >= least:
            break
    return flatter


def design_points(
    margins_at: Callable[[np.ndarray], np.ndarray], points: np.ndarray, margins: np.ndarray, runs: int
) -> tuple[np.ndarray, int]:
    """The likeliest failure of each region, and the runs spent on them, which are at most `runs`.

    Hasofer and Lind's iteration starts from `points` that break a limit, with every broken limit taking its turn.
    """
    size, (rows, limits) = points.shape[1], np.nonzero(margins < 0)
    turn = (margins < 0).cumsum(axis=0)[rows, limits]
    chosen = np.argsort(turn, kind="stable")[: min(CENTRES, runs // (STEPS * (size + 1))) * (size > FEW_INPUTS)]
    points, limits, spent = points[rows[chosen]], limits[chosen], 0
    for _ in range(STEPS):
        if not len(points):
            break
        around = (points[:, None] + NUDGE * np.eye(size + 1, size, -1)).reshape(-1, size)
        values = margins_at(around).reshape(len(points), size + 1, -1)[np.arange(len(points)), :, limits]
        with np.errstate(all="ignore"):  # where a run fails or the margin is flat, there is no such point
            slopes = (values[:, 1:] - values[:, :1]) / NUDGE
            points = slopes * ((np.vecdot(slopes, points) - values[:, 0]) / np.vecdot(slopes, slopes))[:, None]
            found = np.linalg.norm(points, axis=1) < FURTHEST
        points, limits, spent = points[found], limits[found], spent + len(around)
    return points, spent


def unseen(designs: np.ndarray) -> float:
    """Good and Turing's share of the failures in regions that no start led to: that of the points found only once.

    If none was found twice, the limit is taken to be curved, and not to have many regions.
    """
    alone = (cdist(designs, designs) < 1).sum(axis=1) == 1
    return 0.0 if alone.all() else float(alone.mean())
