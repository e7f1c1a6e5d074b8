"""The polynomial response surface."""

from dataclasses import dataclass
from functools import cached_property
from typing import ClassVar

import numpy as np
from pydantic import Field, field_validator
from scipy.special import stdtrit

from surrofem.core.errors import InputError, suggest
from surrofem.core.factors import Space
from surrofem.core.terms import MODELS, Polynomial, Term, model_terms
from surrofem.surrogate.blocks import in_blocks, slices
from surrofem.surrogate.learner import Learner, OptionGrid, Predictor, Training
from surrofem.surrogate.scaling import Scaling

BLOCK_VALUES = 2**20
MOST_LEVERAGE = 4  # how far one blend of coefficients may magnify the noise's variance between the runs
RIDGES = np.logspace(-12, 4, 129)


@dataclass(frozen=True, eq=False)
class FittedSurface(Predictor):
    """`coefficients` multiply the columns of `polynomial`, at points that `coding` takes to -1 to 1.

    Least squares with residual `freedom` has a `noise` standard deviation and a `root`, whose product with its
    transpose is the coefficients' covariance.
    """

    space: Space
    terms: tuple[Term, ...]
    coding: Scaling
    coefficients: np.ndarray
    ridge: float = 0.0
    freedom: int = 0
    noise: float = 0.0
    root: np.ndarray | None = None

    @cached_property
    def polynomial(self) -> Polynomial:
        return Polynomial(self.space, self.terms)

    def predict(self, points: np.ndarray) -> np.ndarray:
        rows = BLOCK_VALUES // len(self.coefficients)
        return in_blocks(lambda block: self._matrix(block) @ self.coefficients, points, rows)[:, None]

    def interval(self, points: np.ndarray) -> np.ndarray | None:
        if self.root is None:
            return None

        def value_and_error(block: np.ndarray) -> np.ndarray:
            matrix = self._matrix(block)
            return np.column_stack([matrix @ self.coefficients, np.linalg.norm(matrix @ self.root, axis=1)])

        middle, spread = in_blocks(value_and_error, points, BLOCK_VALUES // len(self.coefficients)).T[:, :, None]
        half = stdtrit(self.freedom, 0.975) * np.hypot(spread, self.noise)
        return np.array([middle, middle - half, middle + half])

    def describe(self) -> str:
        method = f"a ridge of {self.ridge:.2g}" if self.ridge else "least squares"
        return f"a polynomial of {len(self.coefficients):,} coefficients, by {method}"

    def _matrix(self, points: np.ndarray) -> np.ndarray:
        return self.polynomial.matrix(self.coding(points))


class ResponseSurface(Learner):
    """`terms` is a named model or a list of terms. `ridge` weighs the squared coefficients of the coded factors.

    Without a `ridge`, the fit is by least squares on what the runs can show; a saturated plan gets the likeliest ridge.
    """

    grid: ClassVar[OptionGrid] = {"terms": tuple(MODELS)[:3], "ridge": (None, 0.01, 0.1, 1.0)}

    terms: str | tuple[str, ...] = "quadratic"
    ridge: float | None = Field(default=None, ge=0)

    @field_validator("terms")
    @classmethod
    def _known_name(cls, terms: str | tuple[str, ...]) -> str | tuple[str, ...]:
        if isinstance(terms, str) and terms not in MODELS:
            raise InputError(f"there is no polynomial '{terms}'; {suggest(terms, MODELS)}")
        return terms

    def fit(self, data: Training, rng: np.random.Generator) -> FittedSurface:
        terms = tuple(model_terms(data.space, self.terms))
        polynomial = Polynomial(data.space, terms)
        bounds = [(-1.0, 1.0) if factor.categorical else factor.bounds for factor in data.space.values()]
        coding = Scaling.of(np.array(bounds).T, "range")
        coded = coding(data.points)
        system = _System(polynomial, coded, data.targets[:, 0])
        ridge = self.ridge
        if ridge is None and system.freedom:
            system.drop_noise(_between(polynomial, coded, rng))
        elif ridge is None:
            ridge = system.likeliest_ridge()
        ridge = ridge or 0.0
        coefficients = system.coefficients(ridge)
        if ridge or not system.freedom:
            return FittedSurface(data.space, terms, coding, coefficients, ridge)
        return FittedSurface(data.space, terms, coding, coefficients, 0.0, system.freedom, *system.uncertainty())


def _between(polynomial: Polynomial, coded: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """The model matrix at the middle of the runs, and halfway from there to some of them."""
    middle = coded.mean(axis=0)
    runs = coded[rng.choice(len(coded), min(len(coded), 256), replace=False)]
    probes = [np.where(polynomial.categorical, runs, point) for point in (middle, (middle + runs) / 2)]
    return polynomial.matrix(np.vstack(probes))


class _System:
    """The singular value decomposition of the centred model matrix, which is built a block of rows at a time."""

    def __init__(self, polynomial: Polynomial, coded: np.ndarray, values: np.ndarray) -> None:
        width, self.rows = len(polynomial.orders), len(values)
        triangle, step = np.empty((0, width + 1)), max(BLOCK_VALUES // width, 2 * width)
        for rows in slices(self.rows, step):
            block = np.column_stack([polynomial.matrix(coded[rows]), values[rows] - values[0]])
            triangle = np.asarray(np.linalg.qr(np.vstack([triangle, block]), mode="r"))
        # The first column is the intercept, so the first row holds the means and the rest is centred.
        self.means, self.mean = triangle[0, 1:-1] / triangle[0, 0], triangle[0, -1] / triangle[0, 0] + values[0]
        centred, targets = triangle[1:, 1:-1], triangle[1:, -1]
        left, sizes, right = np.linalg.svd(centred)
        rank = int(np.count_nonzero(sizes > 1e-11 * max(np.sqrt(self.rows), sizes.max(initial=0))))
        self.sizes, self.seen, self.unseen = sizes[:rank], right[:rank].T, right[rank:].T
        self.effects, rest = np.split(left.T @ targets, [rank])
        self.residual, self.freedom = rest @ rest, self.rows - 1 - rank

    def coefficients(self, ridge: float) -> np.ndarray:
        slopes = self.seen @ (self.effects * self.sizes / (self.sizes**2 + ridge))
        return np.append(self.mean - self.means @ slopes, slopes)

    def drop_noise(self, matrix: np.ndarray) -> None:
        """Leave out blends of coefficients that may be noise, yet would swamp predictions at `matrix`.

        The more a blend magnifies noise, the more significant it must be, so that its expected harm stays small.
        """
        leverage = (((matrix[:, 1:] - self.means) @ self.seen / self.sizes) ** 2).max(axis=0)
        tail = 0.005 * MOST_LEVERAGE / np.maximum(leverage, MOST_LEVERAGE)
        chance = -stdtrit(self.freedom, tail) * np.sqrt(self.residual / self.freedom)
        weak = (leverage > MOST_LEVERAGE) & (abs(self.effects) < chance)
        self.residual += self.effects[weak] @ self.effects[weak]
        self.freedom += int(weak.sum())
        self.unseen = np.hstack([self.unseen, self.seen[:, weak]])
        self.sizes, self.seen, self.effects = self.sizes[~weak], self.seen[:, ~weak], self.effects[~weak]

    def likeliest_ridge(self) -> float:
        """By the marginal likelihood, with the noise's variance profiled out."""
        if not self.effects.any():
            return 0.0
        growth = 1 + self.sizes**2 / RIDGES[:, None]
        misfit = self.residual + (self.effects**2 / growth).sum(axis=1)
        loss = (self.rows - 1) * np.log(misfit) + np.log(growth).sum(axis=1)
        return float(RIDGES[np.argmax(loss <= loss.min() + 1e-9)])  # an orthogonal, saturated plan ties

    def uncertainty(self) -> tuple[float, np.ndarray]:
        """The noise and the covariance's root. What the runs cannot show is taken to be as large as what they do."""
        noise = float(np.sqrt(self.residual / self.freedom))
        typical = np.linalg.norm(self.effects / self.sizes) / np.sqrt(max(len(self.sizes), 1))
        slopes = np.hstack([np.zeros((len(self.means), 1)), noise * self.seen / self.sizes, typical * self.unseen])
        root = np.vstack([-self.means @ slopes, slopes])
        root[0, 0] = noise / np.sqrt(self.rows)
        return noise, root
