"""A failure probability with its 95 % interval, by sampling the solver or a model that is refined near the limit."""

import math
from collections.abc import Callable
from dataclasses import replace

import numpy as np
from scipy.spatial.distance import cdist
from scipy.special import ndtr, ndtri

from surrofem.optimize.risk.border import Border
from surrofem.optimize.risk.centres import FEW_INPUTS, centres_of, design_points, unseen
from surrofem.optimize.risk.kriging import Kriging
from surrofem.optimize.risk.sampling import (
    WIDTHS,
    Estimate,
    Samples,
    binomial_interval,
    draw,
    effective,
    resample,
    share,
)

Margins = Callable[[np.ndarray], tuple[np.ndarray, np.ndarray]]
"""Points to their margins (points, limits), NaN where unknown, and each one's chance of failing in any other way."""

LEAST_WEIGHTED = 2000  # runs, for importance sampling of the solver itself
LEAST_EFFECTIVE = 30  # failures, for their weights to give an interval
MOST_MODELLED = 1000  # runs
TOLERANCE = 0.1  # runs stop once the model's 95 % interval is within this share of the estimate
SMALL, NEGLIGIBLE = 1e-3, 1e-9
FORM_ERROR = 0.06  # of the estimate, allowed in the interval for limits that are less smooth than the model
FIRST_RADIUS = 4.0
JUMP, BESIDE = 0.3, 0.5  # a share of a margin's range, and the standard deviations within which that is a jump
POOL, LAST_POOL, DOUBTFUL, DRAWS = 4096, 2**16, 256, 400


def sample(solve: Margins, size: int, budget: int, rng: np.random.Generator, outward: bool = False) -> Estimate:
    """Every sample is solved. Three small rounds find the failures, and a last, independent one counts them.

    If none fails, the bound is for a region of any shape, or for a flat limit if failure is taken to reach `outward`.
    """

    def solved(samples: Samples) -> tuple[np.ndarray, np.ndarray]:
        margins, broken = solve(samples.points)
        return margins, np.where((margins >= 0).all(axis=1), broken, 1.0)

    if budget < LEAST_WEIGHTED:
        samples = Samples(rng.standard_normal((budget, size)), np.full(budget, 1 / budget))
        margins, failing = solved(samples)
        low, high = binomial_interval(failing.sum(), budget)
        return Estimate(float(failing.mean()), low, high, budget, samples, margins, failing)
    margins, failing = solved(samples := draw(rng, small := budget // 10, size))
    widest = failing[len(WIDTHS) - 1 :: len(WIDTHS)]
    designs, spent = design_points(lambda points: solve(points)[0], samples.points, margins, 2 * small)
    for count in (small, small, budget - 3 * small - spent):
        margins, failing = solved(samples := draw(rng, count, size, centres_of(rng, samples, failing, designs)))
    mean, error = share(samples, failing)
    if outward and mean == 0:
        high = max(_flat_bound(np.zeros(count // len(WIDTHS))), NEGLIGIBLE)
        return Estimate(0.0, 0.0, high, budget, samples, margins, failing)
    # As many plain samples as would give this error. Without any, a region can only have escaped the narrowest.
    plain = round(mean * (1 - mean) / error**2) + 1 if 0 < mean < 1 and error > 0 else count // 3
    low, high = binomial_interval(mean * plain, plain)
    escaped = binomial_interval(0, count // 10)[1]  # a likelier region would have been met by the narrowest samples
    high = min(high / (1 - unseen(designs)), high + escaped, 1.0)
    if effective(samples.weights * failing) < LEAST_EFFECTIVE:  # a few weights say nothing of their own error
        high = max(high, min(_flat_bound(widest), escaped))
    return Estimate(mean, low, high, budget, samples, margins, failing)


def _flat_bound(widest: np.ndarray) -> float:
    """The most that a flat limit fails, given which of the widest samples do."""
    return float(ndtr(WIDTHS[-1] * ndtri(binomial_interval(widest.sum(), len(widest))[1])))


def refine(
    solve: Margins, size: int, budget: int, rng: np.random.Generator, batch: int | None = None, limit: float = 0
) -> Estimate:
    """Batches of runs go where the model is least sure of failure. It stops only after runs in the directions that
    are furthest from any other have left it sure, or sure on which side of a `limit` the chance lies.
    """
    if budget < size + 4:
        return sample(solve, size, budget, rng)
    budget, points = min(budget, MOST_MODELLED), np.zeros((1, size))
    if budget > 2 * size:  # a second way to fail is most often the work of one input
        points = np.vstack([points, FIRST_RADIUS * np.eye(size), -FIRST_RADIUS * np.eye(size)])
    points = np.vstack([points, _remote(rng, points, min(size + 7, budget) - len(points), FIRST_RADIUS)])
    first_runs = len(points)
    margins, broken = solve(points)
    model, centres, checked = _Model(margins.shape[1]), None, False
    while True:
        if not model.fit(points, margins, broken):  # no run worked
            plain = Samples(points, np.full(len(points), 1 / len(points)))
            return Estimate(1.0, 0.0, 1.0, len(points), plain, margins, np.ones(len(points)), True)
        designs = None
        if centres is None or size > FEW_INPUTS:
            first = draw(rng, POOL, size)
            designs, _ = design_points(model.margins, first.points, model.margins(first.points), POOL)
            centres = centres_of(rng, first, model.failing(first.points), designs) if centres is None else centres
        found, doubtful = model.estimate(rng, draw(rng, POOL, size, centres))
        centres, left = centres_of(rng, found.samples, found.failing, designs), budget - len(points)
        sure = max(found.high - found.probability, found.probability - found.low) <= TOLERANCE * found.probability
        sure = sure or found.high < max(NEGLIGIBLE, limit / 10) or 0 < 10 * limit < found.low
        if not left or (sure and checked):
            break
        count = min(left, batch or max(2, len(points) // 8))
        if sure:
            radius = np.clip(1 - ndtri(np.clip(found.probability, NEGLIGIBLE, 0.5) / 10), 3, 6)
            new = _remote(rng, points, min(left, max(count, 4)), radius)
            if found.high <= (limit or SMALL):  # a claim that one missed way to fail would overturn
                for reach, number in ((radius, size), (radius / 3, 2), (radius / 2, 2), (radius / 1.5, 2)):
                    new = np.vstack([new, _remote(rng, np.vstack([points, new]), number, reach)])[:left]
        else:
            new = model.choose(doubtful, count)
        more, failed = solve(new)
        model.score(new, more)
        points, margins, broken = np.vstack([points, new]), np.vstack([margins, more]), np.r_[broken, failed]
        checked = sure
    if not (sure and checked):  # the model's own doubt has not been put to the test
        model.untested = True
    found, _ = model.estimate(rng, draw(rng, LAST_POOL, size, centres), sampling_error=True)
    chance = found.probability
    below, above = np.hypot(
        [chance - found.low, found.high - chance], (1 + model.bordered) * FORM_ERROR * min(chance, 1 - chance)
    )
    low = max(chance - below, 0.0) if len(points) > first_runs and chance > NEGLIGIBLE else 0.0
    return replace(found, runs=len(points), low=float(low), high=float(np.clip(chance + above, NEGLIGIBLE, 1)))


def _remote(rng: np.random.Generator, points: np.ndarray, count: int, radius: float) -> np.ndarray:
    """Points on a sphere, each as far as can be from `points` and from those before it."""
    sphere = rng.standard_normal((1024, points.shape[1]))
    sphere *= radius / np.linalg.norm(sphere, axis=1, keepdims=True)
    if points.shape[1] == 1:  # whose sphere has only two points
        sphere *= rng.random((len(sphere), 1)) ** 0.5
    distance, chosen = cdist(sphere, points).min(axis=1), []
    for _ in range(count):
        chosen.append(sphere[distance.argmax()])
        distance = np.minimum(distance, np.linalg.norm(sphere - chosen[-1], axis=1))
    return np.reshape(chosen, (-1, points.shape[1]))


def _measures(points: np.ndarray, values: np.ndarray) -> bool:
    """Whether a margin says how near failure is. One that is flat until it fails, or jumps past 0, does not."""
    passing = values >= 0
    if (values == 0).sum() > 1 or (passing.sum() > 1 and np.ptp(values[passing]) == 0):
        return False
    if passing.all() or not passing.any():
        return True
    gap = values[passing].min() - values[~passing].max()
    return gap < JUMP * np.ptp(values) or cdist(points[passing], points[~passing]).min() > BESIDE


class _Model:
    """Every margin's model. `caution` widens a Kriging's doubt by as much as it fell short on the latest runs."""

    def __init__(self, limits: int) -> None:
        self._limits, self.caution, self.untested = limits, 1.0, False
        self._parts: list[Kriging | Border] = []
        self._measured = np.ones(limits, bool)
        self._misses: list[float] = []

    def fit(self, points: np.ndarray, margins: np.ndarray, broken: np.ndarray) -> bool:
        known = np.isfinite(margins).all(axis=1)
        if not (working := known & (broken < 0.5)).any():
            return False
        starts = [one.parameters if isinstance(one, Kriging) else None for one in self._parts] or [None] * self._limits
        self._measured = np.array([_measures(points[known], values) for values in margins[known].T], bool)
        self._parts = [
            Kriging(points[known], values if measured else np.ones(len(values)), start)
            if measured or (values >= 0).all()
            else Border(points[known], values >= 0)
            for values, measured, start in zip(margins[known].T, self._measured, starts, strict=False)
        ]
        if not working.all():
            self._parts.append(Border(points, working))
        self._freedom = max(2, int(known.sum()) - points.shape[1] - 1)
        return True

    @property
    def bordered(self) -> bool:
        return any(isinstance(part, Border) for part in self._parts)

    def score(self, points: np.ndarray, margins: np.ndarray) -> None:
        mean, deviation = self._moments(points)
        misses = ((margins - mean[:, : self._limits]) / deviation[:, : self._limits] * self.caution) ** 2
        self._misses += list(np.nan_to_num(misses[:, self._measured]).max(axis=1, initial=0).clip(max=25))
        kinked = max(self._misses) > 16  # a smooth model is too sure beside a kink, even once it has learnt of it
        self.caution = max(1.5 if kinked else 1.0, math.sqrt(np.mean(self._misses[-10:])))

    def _moments(self, points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Each shaped (points, parts). Without parts, nothing is known to fail."""
        if not self._parts:
            return np.ones((len(points), 1)), np.full((len(points), 1), 1e-9)
        blocks = np.array_split(points, len(points) // 1024 + 1)
        mean, deviation = np.stack([np.hstack([part.moments(one) for one in blocks]) for part in self._parts], axis=2)
        wider = [self.caution if isinstance(part, Kriging) else 1.0 for part in self._parts]
        return mean, deviation * wider * (2 if self.untested else 1)

    def margins(self, points: np.ndarray) -> np.ndarray:
        return self._moments(points)[0]

    def failing(self, points: np.ndarray) -> np.ndarray:
        mean, deviation = self._moments(points)
        return 1 - ndtr(mean / deviation).prod(axis=1)

    def estimate(
        self, rng: np.random.Generator, samples: Samples, sampling_error: bool = False
    ) -> tuple[Estimate, np.ndarray]:
        """Joint draws of the margins at a sample of the doubtful points, which is also returned, give the interval."""
        mean, deviation = self._moments(samples.points)
        failing = (mean < 0).any(axis=1).astype(float)
        probability, error = share(samples, failing)
        chance = 1 - ndtr(mean / deviation / 1.3).prod(axis=1)  # wider, for the tails of Student's distribution
        doubt = np.abs(chance - failing) ** 0.75 + 1e-300
        rows = resample(rng, samples.weights * doubt, DOUBTFUL)
        worth = samples.weights @ doubt / DOUBTFUL / doubt[rows]
        fails = np.zeros((DOUBTFUL, DRAWS), bool)
        for at, part in enumerate(self._parts):
            root = np.linalg.cholesky(part.correlation(samples.points[rows]) + 1e-3 * np.eye(DOUBTFUL))
            errors = root @ rng.standard_normal(fails.shape) / np.sqrt(rng.chisquare(self._freedom, DRAWS))
            fails |= mean[rows, at, None] + deviation[rows, at, None] * errors * math.sqrt(self._freedom) < 0
        draws = probability + worth @ (fails - failing[rows, None]) + sampling_error * error * rng.normal(size=DRAWS)
        low, high = np.quantile(draws, [0.025, 0.975]).clip(0, 1)
        low, high = min(low, max(probability - 2 * error * sampling_error, 0)), max(high, probability)
        kept = failing if sampling_error else chance
        margins = np.where(self._measured, mean[:, : self._limits], np.copysign(np.inf, mean[:, : self._limits]))
        found = Estimate(probability, float(low), float(high), 0, samples, margins, kept, True)
        return found, samples.points[np.unique(rows)]

    def choose(self, doubtful: np.ndarray, count: int) -> np.ndarray:
        """The points that would each settle most of the others, given those chosen before."""
        mean, deviation = self._moments(doubtful)
        deciding = (mean / deviation).argmin(axis=1)
        related = np.zeros((len(doubtful),) * 2)
        for at, part in enumerate(self._parts):
            related += part.correlation(doubtful) * np.outer(deciding == at, deciding == at)
        chosen: list[int] = []
        for _ in range(min(count, len(doubtful))):
            gain = (related**2).sum(axis=1) / (related.diagonal() + 1e-3)
            gain[chosen] = -1
            chosen.append(best := int(gain.argmax()))
            related = related - np.outer(related[best], related[best]) / (related[best, best] + 1e-3)
        return doubtful[chosen]
