"""Importance sampling of standard normal scatter, and what is read from the samples."""

import math
from dataclasses import dataclass

import numpy as np
from scipy.spatial.distance import cdist
from scipy.special import betaincinv, logsumexp

WIDTHS = np.array([1.0, 1.6, 2.5])  # of the samples that look everywhere
EVERYWHERE = 0.4  # the share of such samples, once failures have been seen


@dataclass(frozen=True)
class Samples:
    """The sum of `weights` over any set of `points` estimates that set's probability."""

    points: np.ndarray
    weights: np.ndarray


@dataclass(frozen=True)
class Estimate:
    """`margins` (samples, limits) are solved or predicted, and `failing` is each sample's chance of failing."""

    probability: float
    low: float
    high: float
    runs: int
    samples: Samples
    margins: np.ndarray
    failing: np.ndarray
    modelled: bool = False


def draw(rng: np.random.Generator, count: int, size: int, centres: np.ndarray | None = None) -> Samples:
    """Normal samples of several widths about the origin, and of unit width about any `centres`."""
    centres = np.zeros((0, size)) if centres is None else centres
    means = np.vstack([np.zeros((len(WIDTHS), size)), centres])
    widths = np.r_[WIDTHS, np.ones(len(centres))]
    each = int(count * (1 - EVERYWHERE) / len(centres)) if len(centres) else 0
    which = np.r_[
        np.arange(count - each * len(centres)) % len(WIDTHS), len(WIDTHS) + np.repeat(np.arange(len(centres)), each)
    ]
    points = means[which] + widths[which, None] * rng.standard_normal((count, size))
    shares = np.bincount(which, minlength=len(means)) / count
    ratios = (np.vecdot(points, points)[:, None] - cdist(points, means, "sqeuclidean") / widths**2) / 2
    return Samples(points, np.exp(-logsumexp(ratios + np.log(shares) - size * np.log(widths), axis=1)) / count)


def resample(rng: np.random.Generator, mass: np.ndarray, count: int) -> np.ndarray:
    """So many indices, in proportion to `mass`."""
    total = np.cumsum(mass)
    return np.searchsorted(total, (np.arange(count) + rng.random()) / count * total[-1]).clip(max=len(mass) - 1)


def effective(mass: np.ndarray) -> float:
    """How many equal samples these are worth."""
    return float(1 / np.sum((mass / mass.sum()) ** 2)) if mass.any() else 0.0


def share(samples: Samples, failing: np.ndarray) -> tuple[float, float]:
    """The probability of failing, and its standard error."""
    weights = samples.weights / samples.weights.sum()
    mean = min(float(weights @ failing), 1.0)
    return mean, math.sqrt(np.sum((weights * (failing - mean)) ** 2))


def binomial_interval(failures: float, count: int) -> tuple[float, float]:
    """Clopper and Pearson's 95 % interval."""
    low = betaincinv(failures, count - failures + 1, 0.025) if failures > 0 else 0.0
    return float(low), float(betaincinv(failures + 1, count - failures, 0.975)) if failures < count else 1.0


def drivers(estimate: Estimate) -> tuple[np.ndarray, np.ndarray]:
    """Each input's share in the failures, and its mean among them. For one flat limit, shares are FORM's alpha^2."""
    points, mass = estimate.samples.points, estimate.samples.weights * estimate.failing
    if not 0 < estimate.probability < 1 or not mass.any():
        return np.zeros(points.shape[1]), np.zeros(points.shape[1])
    mean = mass @ points / mass.sum()
    moved = np.abs(mass @ points**2 / mass.sum() - 1) + mean**2
    return moved / moved.sum(), mean
